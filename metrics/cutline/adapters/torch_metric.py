"""`cutline.ThresholdMetric`. Importing this module needs torchmetrics; optional_metric.py does not."""

import hashlib
import warnings
from collections.abc import Mapping
from numbers import Integral

import torch
from torchmetrics import Metric

from cutline import limits
from cutline.adapters.tensor_counts import EXAMPLE_SCORES, BatchCounter, Tallies, on_example_rows
from cutline.adapters.tensor_scores import widest_float
from cutline.adapters.trainer import metrics_at, tuned_metrics
from cutline.api.evaluate import with_warnings
from cutline.api.predictions import Names, label_names, wrapped
from cutline.api.tune import tune
from cutline.data.decisions import ThresholdsLike, opened
from cutline.data.summary import Summary
from cutline.data.truth import IGNORED
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.spec import MANY_SCORES
from cutline.rule.thresholds import Thresholds
from cutline.tuning.label_goals import goals_for

TASKS = ("multilabel", "binary", "multiclass")
VALID_SCORES = {"logits": "finite", "probabilities": "from 0 to 1", "logprobs": "at most 0"}


class ThresholdMetric(Metric):  # type: ignore[misc]
    """A `torchmetrics.Metric` that gives exact metrics at a threshold for each label, and can tune those thresholds.

    Its state does not grow with the rows, and adds up across processes. docs/training.md describes it.

    Args:
        labels: The number of score columns, or their names: a list or an id2label mapping.
        thresholds: As for `cutline.evaluate`.
        goal: Also report the held-out metrics after tuning for this goal, such as tuned_macro_f1.
        kind: What the scores are: "logits", "probabilities" or "logprobs". It is never guessed.
        task: "multilabel", "binary" or "multiclass". By default, the shape of the truth says.

    Example:
        >>> import torch
        >>> truth = torch.tensor([[1, 0], [0, 1]]).repeat(50, 1)
        >>> metric = cutline.ThresholdMetric(["joy", "fear"], goal="f1")
        >>> metric.update(3.0 * truth - 5, truth)
        >>> result = metric.compute()
        >>> result["macro_f1"].item(), result["tuned_macro_f1"].item()
        (0.0, 1.0)
    """

    __module__ = "cutline"

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        labels: int | Names,
        thresholds: ThresholdsLike = None,
        *,
        goal: str | Mapping[str, str] | None = None,
        kind: str = "logits",
        task: str | None = None,
    ) -> None:
        super().__init__()
        if kind not in EXAMPLE_SCORES:
            raise InputError(
                f"the metric bins {listing(EXAMPLE_SCORES)}, and cannot take scores of the kind {quoted(kind)}."
            )
        self._names = None if isinstance(labels, Integral) else label_names(labels)
        self._columns = int(labels) if isinstance(labels, Integral) else len(self._names or ())
        if not 0 < self._columns <= limits.SUMMARY_LABELS:
            raise InputError(f"the metric takes from 1 to {limits.SUMMARY_LABELS:,} labels, not {self._columns:,}.")
        self._goal, self._kind, self._thresholds = goal, kind, opened(thresholds)
        if isinstance(self._thresholds, Thresholds) and self._thresholds.rule.slices:
            raise InputError("these thresholds differ by slice, and the metric has no slices. Use cutline.evaluate.")
        self._tasks = self._possible_tasks(task)
        self._counters: dict[str, BatchCounter] = {}
        self._chosen: Thresholds | None = None  # from the last call of `compute`

        refusals = []
        for possible in self._tasks:  # refuse bad thresholds or a misspelt goal now, and not after the first epoch
            try:
                self._counter(possible)
            except InputError as refusal:
                refusals.append(refusal)
        if not self._counters:
            raise refusals[0]
        # A MetricCollection lets metrics share one state if theirs are equal after the first batch, which can happen
        # with different thresholds. This constant tells them apart. Older releases compare only the first state.
        settings = [(counter.spec, counter.cuts.tolist()) for counter in self._counters.values()]
        self.add_state("settings", torch.tensor(list(hashlib.sha256(repr(settings).encode()).digest())), "max")
        for name, zeros in self._no_tallies()._asdict().items():
            self.add_state(name, zeros, dist_reduce_fx="sum")

    def _possible_tasks(self, task: str | None) -> tuple[str, ...]:
        """Return the one task, or else the task for a truth with a column for each label and that for classes."""
        if task is None and isinstance(self._thresholds, Thresholds):
            task = self._thresholds.task
        if task is None:
            return (
                ("binary",) if self._columns == 1 else ("multilabel", "binary" if self._columns == 2 else "multiclass")
            )
        if task not in TASKS:
            raise InputError(f"the metric is for the tasks {listing(TASKS)}, not {quoted(task)}.")
        return (task,)

    def _counter(self, task: str) -> BatchCounter:
        if task not in self._counters:
            decisions = with_warnings(on_example_rows(self._thresholds, self._columns, self._names, self._kind, task))
            counter = BatchCounter.of(decisions)
            if self._goal is not None:
                goals_for(counter.summary(Tallies.zeros(len(counter.cuts), len(counter.edges), True)), self._goal)
            self._counters[task] = counter
        return self._counters[task]

    def _no_tallies(self) -> Tallies:
        bins = max(len(counter.edges) for counter in self._counters.values())
        return Tallies.zeros(self._columns, bins, "multiclass" in self._counters)

    @property
    def _tallies(self) -> Tallies:
        return Tallies(*(getattr(self, name) for name in Tallies._fields))

    def update(self, logits: torch.Tensor, truth: torch.Tensor) -> None:
        """Count a batch. The state moves to the tensors' device, and nothing is copied to the CPU.

        Args:
            logits: The scores, as rows x labels. One label may also be a vector.
            truth: 0 or 1 for each row and label, or the index of each row's class. -100 is ignored.

        Example:
            >>> import torch
            >>> metric = cutline.ThresholdMetric(1, 0.9)
            >>> metric.update(torch.tensor([3.0, 1.0, 5.0]), torch.tensor([1, 1, -100]))
            >>> metric.compute()["recall"].item()
            0.5
        """
        counter, scores, truth = self._read_batch(logits, truth)
        if self.bins.device != scores.device:
            with torch.inference_mode(False):  # see `reset`
                self.to(scores.device)
        counter.add(self._tallies, scores, truth)

    def forward(self, logits: torch.Tensor, truth: torch.Tensor) -> dict[str, torch.Tensor]:
        """Call `update` with `logits` and `truth`, and return this batch's own metrics. One batch is not tuned on.

        Example:
            >>> import torch
            >>> cutline.ThresholdMetric(1)(torch.tensor([3.0, -1.0]), torch.tensor([1, 1]))["recall"].item()
            0.5
        """
        self.update(logits, truth)
        counter, scores, truth = self._read_batch(logits, truth)
        tallies = Tallies(*map(torch.zeros_like, self._tallies))
        counter.add(tallies, scores, truth)
        self._refuse_invalid(tallies)
        return self._as_tensors(metrics_at(counter.summary(tallies), counter.counts(tallies), self._names is not None))

    def reset(self) -> None:
        """Forget all rows, as at the end of an epoch.

        Example:
            >>> import torch
            >>> metric = cutline.ThresholdMetric(1)
            >>> metric.update(torch.tensor([-3.0]), torch.tensor([1]))
            >>> metric.reset()
            >>> metric.update(torch.tensor([3.0]), torch.tensor([1]))
            >>> metric.compute()["recall"].item()
            1.0
        """
        with torch.inference_mode(False):  # a tensor that is made in that mode cannot be changed outside it
            super().reset()

    def _read_batch(self, logits: torch.Tensor, truth: torch.Tensor) -> tuple[BatchCounter, torch.Tensor, torch.Tensor]:
        """Check the shapes of a batch. Return its task's counter, the scores as rows x columns, and the truth."""
        if not (isinstance(logits, torch.Tensor) and isinstance(truth, torch.Tensor)):
            found = f"{type(logits).__name__} and {type(truth).__name__}"
            raise InputError(f"the metric takes two tensors, not {found}. Of a model's output, pass its `logits`.")
        if not logits.is_floating_point():
            raise InputError(
                f"the scores must be {self._kind}, not {logits.dtype}. Pass the scores first, then the truth."
            )
        scores = logits.detach()[:, None] if logits.ndim == 1 and self._columns == 1 else logits.detach()
        if scores.ndim != 2 or scores.shape[1] != self._columns:
            raise InputError(f"the scores must have the shape (rows, {self._columns}), not {tuple(logits.shape)}.")
        truth = truth[:, 0] if truth.shape == (len(scores), 1) else truth
        task = self._tasks[-1 if truth.ndim == 1 else 0]
        wanted = scores.shape if task == "multilabel" and self._columns > 1 else scores.shape[:1]
        if truth.shape != wanted:
            raise InputError(
                f"for a {task} task and scores of shape {tuple(logits.shape)}, the truth must have the shape "
                f"{tuple(wanted)}, not {tuple(truth.shape)}."
            )
        return self._counter(task), scores, truth.to(scores.device)

    def compute(self) -> dict[str, torch.Tensor]:
        """Return the metrics of all rows since the last `reset`, with the keys of `cutline.compute_metrics`.

        Example:
            >>> import torch
            >>> metric = cutline.ThresholdMetric(["joy", "fear"], {"joy": 0.2})
            >>> metric.update(torch.tensor([[-1.0, -1.0]]), torch.tensor([[1, 1]]))
            >>> metric.compute()["f1_joy"].item(), metric.compute()["f1_fear"].item()
            (1.0, 0.0)
        """
        counter, summary = self._summary()
        metrics = metrics_at(summary, counter.counts(self._tallies), self._names is not None)
        self._chosen = None if self._goal is None else tune(wrapped(summary), self._goal)
        return self._as_tensors(metrics | (tuned_metrics(self._chosen) if self._chosen else {}))

    def tuned(self) -> Thresholds:
        """Return the thresholds that are tuned on all rows since the last `reset`, for the goal or else for F1.

        With several processes, call it in all of them. If there is a goal, one alone may call it after `compute`.

        Example:
            >>> import torch
            >>> truth = torch.tensor([0, 1]).repeat(50)
            >>> metric = cutline.ThresholdMetric(1)
            >>> metric.update(3.0 * truth - 5, truth)
            >>> metric.tuned().apply([-5.0, -2.0]).tolist()
            [[False], [True]]
        """
        if self._computed is not None and self._chosen is not None:
            return self._chosen
        with self.sync_context(dist_sync_fn=self.dist_sync_fn, should_sync=self.sync_on_compute):
            return tune(wrapped(self._summary()[1]), self._goal)

    def _summary(self) -> tuple[BatchCounter, Summary]:
        """Check what was counted, which `update` cannot do without waiting for the device. Return it as a summary."""
        self._refuse_invalid(self._tallies)
        by_label, by_class = self.rows.tolist()
        if not by_label + by_class:
            raise InputError("the metric has counted no row with a known truth. Call update first, and reset later.")
        if by_label and by_class:
            raise InputError("some batches had a column of truth for each label, and others a class for each row.")
        counter = self._counter(self._tasks[0 if by_label else -1])
        summary = counter.summary(self._tallies)
        if self._kind == "logits" and summary.rows >= MANY_SCORES and not self.beyond_0_to_1:
            message = 'All scores lie within 0 to 1, but are read as logits. If they are not, set kind="probabilities".'
            warnings.warn(message, UserWarning, stacklevel=2)
        return counter, summary

    def _refuse_invalid(self, tallies: Tallies) -> None:
        scores, truths = tallies.invalid.tolist()
        if scores:
            raise InputError(
                f"the metric was given {counted(scores, 'score')} that cannot be {self._kind}, which are "
                f"{VALID_SCORES[self._kind]} and never NaN. Check kind=, and whether half precision has overflowed."
            )
        if truths:
            raise InputError(
                f"the metric was given {counted(truths, 'truth')} other than 0, 1, the index of a class, or {IGNORED} "
                "for unknown. Turn soft or smoothed truth into 0 and 1 first."
            )

    def _as_tensors(self, metrics: Mapping[str, float]) -> dict[str, torch.Tensor]:
        values = torch.tensor(list(metrics.values()), dtype=widest_float(self.bins.device), device=self.bins.device)
        return dict(zip(metrics, values, strict=True))
