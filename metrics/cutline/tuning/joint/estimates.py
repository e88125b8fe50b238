"""What the metrics of all labels together will be on new rows. `tuning.held_out` explains the method."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Z_95, Counts, wilson
from cutline.measures.joint_metrics import MICRO, SAMPLES, JointMetric
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.joint_counts import JointCounts, from_summed_counts, summed_in_buckets, truth_of_rows
from cutline.tuning.estimates import FEWEST_POSITIVES, NO_ESTIMATE, Estimate, Estimates
from cutline.tuning.held_out import within_range


@dataclass(frozen=True, eq=False)
class JointEstimates:
    """Computes the expected value of any joint metric, with its 95% interval, beside the labels' own `estimates`."""

    estimates: Estimates
    _by_metric: dict[str, Estimate] = field(default_factory=dict, init=False)
    _whole_rows: dict[bool, tuple[CountsWithVariance, CountsWithVariance]] = field(default_factory=dict, init=False)

    def of(self, metric: JointMetric) -> Estimate:
        """Return the estimate. Its value is NaN if the rows cannot give one."""
        if metric.key not in self._by_metric:
            self._by_metric[metric.key] = self._estimate(metric)
        return self._by_metric[metric.key]

    def _estimate(self, metric: JointMetric) -> Estimate:
        if np.isnan(self._final.value(metric)):
            return NO_ESTIMATE
        if metric.average == MICRO:
            return self.estimates.micro(metric.base, np.arange(len(self._final.dataset.names)))
        if not metric.counts_rows:
            return self._coverage(metric)
        positives = np.count_nonzero(truth_of_rows(self._final.dataset) == 1)
        counts_negatives_only = metric.share is not None and not metric.fraction(Counts.of(1, 0, 2, 0))[1]
        if positives < FEWEST_POSITIVES and metric.needs_truth and not counts_negatives_only:
            return NO_ESTIMATE
        value, low, high = self._of_samples(metric) if metric.average == SAMPLES else self._of_whole_rows(metric)
        return Estimate(value, max(min(low, value), metric.limits[0]), min(max(high, value), metric.limits[1]))

    @cached_property
    def _final(self) -> JointCounts:
        return self.estimates.held_out.in_sample.joint

    @cached_property
    def _by_fold(self) -> list[JointCounts]:
        return [JointCounts(self._final.dataset, cuts) for cuts in self.estimates.held_out.cuts_by_fold]

    @cached_property
    def _flag_corrections(self) -> Array:
        """What takes the optimism off each row's being flagged."""
        by_fold = np.array([counts.is_flagged for counts in self._by_fold])
        return self.estimates.held_out.correction(by_fold, self._final.dataset.every_row)

    def _by_block(self, by_row: Counts) -> Counts:
        blocks = self.estimates.held_out.blocks
        assert blocks is not None
        return summed_in_buckets(by_row, blocks.of_row, blocks.count, self._final.dataset.row_weights())

    def _of_whole_rows(self, metric: JointMetric) -> Estimate:
        """Estimate a metric of the average `ANY`. As for one label, the interval also covers the in-sample one."""
        if metric.needs_truth not in self._whole_rows:
            in_sample, by_row, change = self._final.evidence(metric), self._final.by_row(metric), self._flag_corrections
            corrections = self._by_block(Counts.of(change * by_row.support, change * by_row.negatives, 0, 0))[:, None]
            expected = in_sample.corrected(within_range(in_sample.counts + corrections.sum(axis=0)), corrections)
            self._whole_rows[metric.needs_truth] = in_sample, expected
        in_sample, expected = self._whole_rows[metric.needs_truth]
        if metric.is_undefined(expected.counts)[0]:
            return NO_ESTIMATE
        ends = np.vstack([evidence.cautious_interval(metric.base) for evidence in (in_sample, expected)])
        return Estimate(float(metric.of(expected.counts)[0]), float(ends.min()), float(ends.max()))

    def _of_samples(self, metric: JointMetric) -> Estimate:
        """Estimate a mean over rows. Its standard error comes from how much the blocks of rows differ.

        The optimism is measured on few rows, and may be too large. So the interval also covers the in-sample one.
        """
        by_row, every_row = self._final.by_row(metric), self._final.dataset.every_row
        by_fold = np.array([counts.by_row(metric).tp for counts in self._by_fold])
        values = by_row.tp + self.estimates.held_out.correction(by_fold, every_row)
        blocks = self._by_block(Counts.of(values, by_row.fp, by_row.support, 0.0))
        total = within_range(blocks.sum())
        value, count = float(metric.of(total)), len(blocks.tp)
        error = np.sqrt(((blocks.tp - value * blocks.support) ** 2).sum() * count / (count - 1)) / total.support
        margin = Z_95 * float(np.hypot(error, 1 / self.estimates.effective_rows))  # it is never 0, even if all agree
        in_sample = float(metric.of(self._by_block(by_row).sum()))
        return Estimate(value, value - margin, max(value, in_sample) + margin)

    def _coverage(self, metric: JointMetric) -> Estimate:
        held_out, labels = self.estimates.held_out, len(self._final.dataset.names)
        value = float(metric.of(from_summed_counts(metric, held_out.outcome.counts.sum(), labels)).clip(0, 1))
        trials = self._final.effective_trials(metric)
        low, high = wilson(np.array([value, self._final.value(metric)]) * trials, trials)
        return Estimate(value, float(low.min()), float(high.max()))
