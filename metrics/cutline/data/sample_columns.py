"""The columns of a sample: rows that `cutline sample` picked, for someone to label.

Their names say all that the scores are, so that the file opens as it was meant whatever truth is filled in.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cutline.data.building import made_up_names
from cutline.rule.spec import BinaryHead, ScoreSpec
from cutline.rule.thresholds_file import implied_head

ROW, TRUTH = "row", "true_"
DISTANCE, ONE_OF_MANY = "distance_", "class_"
KIND_PREFIXES = {"logits": "logit_", "probabilities": "prob_", "logprobs": "logprob_", "raw": "score_"}
UNNAMED = "positive"  # the label of a binary task that has no name


class Prefix(NamedTuple):
    kind: str
    is_multiclass: bool = False
    lower_is_positive: bool = False


PREFIXES = {
    **{prefix: Prefix(kind) for kind, prefix in KIND_PREFIXES.items()},
    **{ONE_OF_MANY + prefix: Prefix(kind, is_multiclass=True) for kind, prefix in KIND_PREFIXES.items()},
    DISTANCE: Prefix("raw", lower_is_positive=True),
}


def score_columns(spec: ScoreSpec) -> list[str]:
    """A name for each of the model's own columns. A binary task's positive class goes by the label's name."""
    meaning = Prefix(str(spec.kind), spec.task == "multiclass", spec.lower_is_positive)
    prefix, head = next(prefix for prefix, one in PREFIXES.items() if one == meaning), spec.head
    if head is None:
        return [prefix + name for name in spec.names]
    label, other = spec.names[0], head.classes[1 - head.positive]
    other = f"not_{label}" if other in ("", label) else other
    classes = (other, label) if head.positive else (label, other)
    return [prefix + name for name in (classes if head.columns == 2 else [classes[head.scored]])]


def is_taken(name: str) -> bool:
    """Whether another column of this name could be mistaken for one of the sample's own."""
    return name == ROW or name.startswith((TRUTH, *PREFIXES))


def read_columns(columns: Sequence[str]) -> tuple[ScoreSpec, list[str]] | None:
    """What `score_columns` was given, and its result; None unless these columns are a sample's."""
    labels = tuple(name.removeprefix(TRUTH) for name in columns if name.startswith(TRUTH))
    for prefix, meaning in PREFIXES.items():
        scored = [name.removeprefix(prefix) for name in columns if name.startswith(prefix)]
        head = _head(labels[0], scored) if len(labels) == 1 else None
        if head is None and (len(labels) < 2 or set(scored) != set(labels)):
            continue
        task = "binary" if head else "multiclass" if meaning.is_multiclass else "multilabel"
        names = labels if head else tuple(scored)
        is_named = names != (UNNAMED,) and not _are_made_up(names, task)
        spec = ScoreSpec(task, meaning.kind, names, is_named, head=head, lower_is_positive=meaning.lower_is_positive)
        return spec, [prefix + name for name in scored]
    return None


def _are_made_up(names: Sequence[str], task: str) -> bool:
    return list(names) == made_up_names(task, len(names))


def _head(label: str, scored: list[str]) -> BinaryHead | None:
    others = [name for name in scored if name != label]
    if not scored or len(others) > 1:
        return None
    implied = implied_head(label, label != UNNAMED, None, False)
    if not others:
        return implied
    positive = scored.index(label) if label in scored else implied.positive
    classes = (others[0], implied.positive_class) if positive else (implied.positive_class, others[0])
    return BinaryHead(classes, positive, len(scored), turned=label not in scored)
