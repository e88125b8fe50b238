"""The results of multi-label thresholds for whole rows, and what each label adds to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.joint_metrics import ANY, ANY_FLAGGED, ANY_RECALL, SAMPLES, joint_metric
from cutline.measures.metrics import ACCURACY, FLAGGED, MAIN_METRICS, reported_metrics
from cutline.stats.joint_counts import JointCounts, truth_of_rows


class LabelContributions(NamedTuple):
    """The weight of the rows that each label flags and no other does. Switching it off would leave them unflagged."""

    harmful: Array
    harmless: Array


@dataclass(frozen=True, eq=False)
class WholeRows:
    """The averages "any" and "samples" at one set of thresholds. `measures.joint_metrics` defines them."""

    joint: JointCounts

    @cached_property
    def counts(self) -> Counts:
        """The four counts of rows, each a single number."""
        return self.joint.counts(ANY_RECALL)

    @property
    def rows_left_out(self) -> int:
        """The number of rows that are not in `counts`, because some label's truth is unknown."""
        return int(np.count_nonzero(truth_of_rows(self.joint.dataset) < 0))

    @cached_property
    def contributions(self) -> LabelContributions:
        """What each label alone adds."""
        dataset, truth = self.joint.dataset, truth_of_rows(self.joint.dataset)
        rows = np.flatnonzero((self.joint.flags == 1) & (truth >= 0))
        weights, by_label = None if dataset.weights is None else dataset.weights[rows], []
        for label in range(len(dataset.names)):
            flags = self.joint.cuts.flags(dataset.scale, dataset.cells(label).scores[rows], label, rows)
            by_label.append(np.bincount(truth[rows[flags]], None if weights is None else weights[flags], 2))
        harmless, harmful = np.array(by_label).T
        return LabelContributions(harmful, harmless)

    def to_dict(self, with_intervals: bool = False) -> dict[str, dict[str, Any]]:
        """Return the keys "samples" and "any" of an evaluation's JSON."""
        metrics = (*reported_metrics(has_negatives=True), ACCURACY)
        of_rows = {name: count.item() for name, count in zip(("tp", "fp", "fn", "tn"), self.counts, strict=True)}
        of_rows |= {metric.key: float(metric.of(self.counts)) for metric in metrics}
        if self.rows_left_out:  # those rows can be flagged too
            of_rows[FLAGGED.key] = self.joint.value(ANY_FLAGGED)
        if with_intervals:
            with_truth, of_all = self.joint.evidence(ANY_RECALL), self.joint.evidence(ANY_FLAGGED)
            of_rows["intervals"] = {
                metric.key: (of_all if metric == FLAGGED else with_truth).interval(metric)[:, 0].tolist()
                for metric in metrics
                if metric.interval
            }
        return {SAMPLES: self.samples, ANY: of_rows}

    @cached_property
    def samples(self) -> dict[str, float]:
        """Precision, recall and F1 of each row's own labels, averaged over the rows."""
        metrics = {metric.key: joint_metric(SAMPLES, metric) for metric in MAIN_METRICS}
        return {key: float(metric.of(self.joint.counts(metric))) for key, metric in metrics.items()}
