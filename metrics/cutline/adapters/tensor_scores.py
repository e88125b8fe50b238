"""`ScoreSpec.ranked` for tensors, which stay on their device. Importing this module needs PyTorch."""

import torch

from cutline.rule.scale import LOG_OF_ZERO
from cutline.rule.spec import BinaryHead, ScoreSpec


def widest_float(device: torch.device) -> torch.dtype:
    """Return float64, or float32 on an Apple GPU, which has no float64."""
    return torch.float32 if device.type == "mps" else torch.float64


def ranked(spec: ScoreSpec, scores: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Turn a model's scores (rows x columns) into the ranked scores that cuts apply to (rows x labels).

    The result has the type `dtype`. By default that is `widest_float`, which holds every narrower score exactly.
    """
    wide = scores.to(dtype or widest_float(scores.device))
    if spec.kind == "logprobs":
        wide = wide.clamp(min=LOG_OF_ZERO)
    elif spec.kind == "probabilities":
        wide = wide.clamp(max=1)  # rounding may leave one just over 1
    if spec.head is not None:
        wide = _of_the_positive_class(spec, spec.head, wide)
    elif spec.classes_compete and spec.kind == "logits":
        wide = wide.softmax(dim=1)
    elif spec.classes_compete and spec.kind == "logprobs":
        wide = wide.exp()
    return -wide if spec.lower_is_positive else wide


def top_class(spec: ScoreSpec, values: torch.Tensor) -> torch.Tensor:
    """Return the top class of each row of ranked scores (rows x classes), as `ScoreSpec.top_class` does."""
    if spec.tie_order is None:
        return values.argmax(dim=1)
    order = torch.tensor(spec.tie_order, device=values.device)
    return order[values[:, order].argmax(dim=1)]


def _of_the_positive_class(spec: ScoreSpec, head: BinaryHead, scores: torch.Tensor) -> torch.Tensor:
    if head.columns == 2:
        positive, other = (scores[:, column : column + 1] for column in (head.positive, 1 - head.positive))
        return positive - other if spec.kind == "logits" else positive
    if not head.turned:
        return scores
    if spec.kind == "logprobs":
        return (-scores.clamp(max=0).expm1()).log().clamp(min=LOG_OF_ZERO)
    return 1 - scores if spec.kind == "probabilities" else -scores
