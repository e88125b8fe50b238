"""Counts batches of tensors into the bins of a `Summary`, on their own device. Importing this module needs PyTorch.

No function here reads a value of a tensor, because that would make a GPU wait for the CPU.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from cutline.adapters.tensor_scores import ranked, top_class, widest_float
from cutline.adapters.trainer import classes_by_position
from cutline.api.predictions import Predictions, dataset_of
from cutline.arrays import Array
from cutline.data.decisions import Decisions, ThresholdsLike
from cutline.data.summary import FOLDS, Summary, bin_edges
from cutline.data.truth import IGNORED
from cutline.measures.counts import Counts
from cutline.rule.scale import Scale, floored
from cutline.rule.spec import VALID_RANGES, ScoreSpec

PRECISIONS = {torch.float16: "float16", torch.bfloat16: "bfloat16", torch.float32: "float32"}
# The logits are divided into equal steps, each of which has at most one of the `bin_edges` inside it. No finite edge
# lies beyond them. `LOGIT_STEPS` has the upper end of each step.
STEPS_IN_A_LOGIT, FARTHEST_LOGIT = 64, 31
LOGIT_STEPS = np.linspace(-FARTHEST_LOGIT, FARTHEST_LOGIT, 2 * FARTHEST_LOGIT * STEPS_IN_A_LOGIT + 1)
EXAMPLE_SCORES = {"logits": -2.0, "probabilities": 0.1, "logprobs": -2.0}


class Tallies(NamedTuple):
    """All that is known of some rows. Every part holds integers, and adds up over batches and processes.

    Attributes:
        bins: The histogram, as planes x 2 (negatives, positives) x columns x bins. Plane 0 is `Summary.bins`. Plane 1
            is `Summary.curve_bins`, and exists only if the task may be multi-class. A binary task uses column 0.
        outcomes: The exact counts at the thresholds, as 2 (negatives, positives) x columns x 2 (not flagged, flagged).
        rows: The number of rows with any known truth, by the form of their truth: a column for each label, or a class.
        invalid: The numbers of scores and of truths that cannot be counted, such as NaN.
        beyond_0_to_1: The number of scores that cannot be probabilities.
    """

    bins: torch.Tensor
    outcomes: torch.Tensor
    rows: torch.Tensor
    invalid: torch.Tensor
    beyond_0_to_1: torch.Tensor

    @classmethod
    def zeros(cls, columns: int, bins: int, may_be_multiclass: bool) -> "Tallies":
        shapes = (1 + may_be_multiclass, 2, columns, bins), (2, columns, 2), (2,), (2,), ()
        return cls(*(torch.zeros(shape, dtype=torch.int64) for shape in shapes))


class _Limits(NamedTuple):
    """Constants for one device and one type of score.

    `labels` is 0, 1, 2 and so on. For logits, `first_bins` has the lowest bin that each step of `LOGIT_STEPS` reaches.
    """

    edges: torch.Tensor
    cuts: torch.Tensor
    labels: torch.Tensor
    first_bins: torch.Tensor


@dataclass(frozen=True, eq=False)
class BatchCounter:
    """Counts the batches of one task.

    Attributes:
        spec: How the scores are read.
        cuts: Each label's cut.
        default: The task's default threshold.
        positive: For a binary task, the truth that means yes: 0 or 1.
    """

    spec: ScoreSpec
    cuts: Array
    default: float
    positive: int
    _limits: dict[tuple[torch.device, torch.dtype], _Limits] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, decisions: Decisions) -> "BatchCounter":
        """Return the counter that decides as `decisions`, which are for the rows of `on_example_rows`."""
        dataset = decisions.dataset
        positive = int(dataset.cells(0).truth[1] == 1)
        return cls(replace(dataset.spec, guessed=frozenset()), decisions.cuts, dataset.default, positive)

    @cached_property
    def edges(self) -> Array:
        return bin_edges(self.spec.units)

    def __getstate__(self) -> dict[str, object]:
        """Leave the cached tensors out of a pickle, which may be loaded where their device does not exist."""
        return {**vars(self), "_limits": {}}

    def _limits_for(self, scores: torch.Tensor) -> _Limits:
        key = scores.device, scores.dtype
        if key not in self._limits:
            scale, wide = self.spec.scale(PRECISIONS.get(scores.dtype, "float64")), widest_float(scores.device)
            edges, cuts = (
                floored(scale.effective(cuts), PRECISIONS.get(wide, "float64")) for cuts in (self.edges, self.cuts)
            )
            parts = edges, cuts, np.arange(len(cuts)), edges.searchsorted(LOGIT_STEPS - 1 / STEPS_IN_A_LOGIT, "right")
            self._limits[key] = _Limits(*(torch.from_numpy(part).to(scores.device) for part in parts))
        return self._limits[key]

    def add(self, tallies: Tallies, scores: torch.Tensor, truth: torch.Tensor) -> None:
        """Add a batch to `tallies`. `scores` is rows x columns, and `truth` is the same or holds each row's class."""
        edges, cuts, labels, first_bins = self._limits_for(scores)
        is_positive, is_known, is_ignored = self._read_truth(truth, labels)
        values = ranked(self.spec, scores).contiguous()
        is_flagged, are_logits = values > cuts, self.spec.units == "logits"
        bins = _bins_of_logits(values, edges, first_bins) if are_logits else torch.bucketize(values, edges[:-1])

        # `line` indexes the first two axes of a tally together: negative or positive, and the label.
        line, weights = (
            torch.where(is_positive, labels + scores.shape[1], labels),
            is_known.expand_as(values).reshape(-1).long(),
        )
        stride = tallies.bins.shape[-1]
        if self.spec.classes_compete:
            tallies.bins[1].view(-1).scatter_add_(0, (line * stride + bins).view(-1), weights)
            is_top = top_class(self.spec, values)[:, None] == labels
            bins, is_flagged = bins * is_top, is_flagged & is_top
        tallies.bins[0].view(-1).scatter_add_(0, bins.add_(line, alpha=stride).view(-1), weights)
        tallies.outcomes.view(-1).scatter_add_(0, is_flagged.add(line, alpha=2).view(-1), weights)
        tallies.rows[int(truth.ndim == 1)].add_(is_known.any(dim=1).sum())

        largest = torch.finfo(scores.dtype).max
        lowest, highest = VALID_RANGES.get(self.spec.kind, (-largest, largest))
        is_out_of_range = scores.clamp(lowest, highest) != scores  # NaN too
        tallies.invalid[0].add_((is_out_of_range & is_known).sum())
        tallies.invalid[1].add_((is_known == is_ignored).sum())
        tallies.beyond_0_to_1.add_((scores.clamp(0, 1) != scores).sum())

    def _read_truth(self, truth: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return three masks that broadcast to rows x labels: the positives, the valid truths, and the ignored ones."""
        truth = truth[:, None] if truth.ndim == 1 else truth
        if not truth.is_signed():  # -100 would wrap around
            truth = truth.int()
        is_ignored = (truth == IGNORED) | truth.isnan() if truth.is_floating_point() else truth == IGNORED
        if self.spec.classes_compete:
            is_positive = truth == labels
            return is_positive, is_positive.any(dim=1, keepdim=True), is_ignored
        is_zero, is_one = truth == 0, truth == 1
        return is_one if self.spec.head is None or self.positive else is_zero, is_zero | is_one, is_ignored

    def counts(self, tallies: Tallies) -> Counts:
        """Return each label's exact counts at its cut."""
        negatives, positives = tallies.outcomes.cpu().numpy()[:, : len(self.cuts)]
        return Counts(positives[:, 1], negatives[:, 1], positives[:, 0], negatives[:, 0])

    def summary(self, tallies: Tallies) -> Summary:
        """Return the rows as a summary, to tune on.

        The folds are drawn here, by dealing out the rows of each bin at random. So they do not depend on the order of
        the batches, or on how many processes counted them.
        """
        planes = tallies.bins.cpu().numpy()[:, :, : len(self.cuts), : len(self.edges)]
        folds, filled = np.zeros((FOLDS, *planes[0].shape), np.int64), planes[0] > 0
        folds[:, filled] = np.random.default_rng(0).multinomial(planes[0][filled], [1 / FOLDS] * FOLDS).T
        return Summary(
            spec=self.spec,
            scale=Scale(self.spec.units, edges=self.edges),
            rows=int(tallies.rows.sum()),
            default=self.default,
            bins=folds,
            curve_bins=planes[1].copy() if self.spec.classes_compete else None,
        )


def _bins_of_logits(logits: torch.Tensor, edges: torch.Tensor, first_bins: torch.Tensor) -> torch.Tensor:
    """Return the bins that `torch.bucketize` would, but several times faster: one lookup and one comparison."""
    steps = logits.nan_to_num().clamp_(-FARTHEST_LOGIT, FARTHEST_LOGIT).mul_(STEPS_IN_A_LOGIT).ceil_().long()
    bins = first_bins.take(steps.add_(FARTHEST_LOGIT * STEPS_IN_A_LOGIT))
    return bins.add_(logits > edges.take(bins))


def on_example_rows(
    thresholds: ThresholdsLike, columns: int, names: tuple[str, ...] | None, kind: str, task: str
) -> Decisions:
    """Apply the thresholds to made-up rows, whose truth is 0 and then 1.

    That names the labels and matches the thresholds to them exactly as it would for real `Predictions`.
    """
    truth = np.array([[0] * columns, [1] * columns] if task == "multilabel" else [0, 1])
    scores = np.full((2, columns), EXAMPLE_SCORES[kind])
    example = Predictions(scores, classes_by_position(truth, names), names=names, kind=kind, task=task)
    return Decisions.of(dataset_of(example), thresholds)
