"""How much evidence the tuning rows gave, as far as a thresholds file shows it.

A threshold that met `precision>=0.9` on few rows may truly have a precision of 0.85, and a check must allow for that.
The evidence is counted in *trials*, which are the rows in a metric's denominator. With weights, a prevalence or groups,
they are counted by their effective sample size. The new rows cannot show that size, because they may have other weights
or another class balance. So it is worked out from the file: `tuned_on` has the unweighted counts, and the histogram has
the weighted ones.
"""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.measures.counts import FN, FP, TN, TP, Counts, ratio
from cutline.measures.metrics import FLAGGED, Metric
from cutline.monitoring.flag_rates import baselines_of, label_records
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import Histogram
from cutline.stats.intervals import CountsWithVariance

# A threshold that is tuned in each slice is a little optimistic in each. Those errors do not cancel in the total, as
# chance does. This is their size in trials, for each slice after the first. Budgets need no such allowance.
OPTIMISM_PER_SLICE = 0.5


@dataclass(frozen=True, eq=False)
class TuningEvidence:
    """What the file shows of one label's tuning rows.

    Attributes:
        histogram: None if the file has no usable one, or if the label's threshold has been edited since tuning.
        has_stated_prevalence: Whether the thresholds were tuned for a prevalence.
        lacks_groups: Whether the new rows have groups, and the file says nothing about those of the tuning rows.
        review_cut: The label's review cut in log-odds, if the evidence is for that cut and not the one that flags.
    """

    record: LabelRecord
    histogram: Histogram | None
    has_stated_prevalence: bool
    lacks_groups: bool
    review_cut: float | None

    @classmethod
    def of_labels(cls, decisions: Decisions, chosen: Thresholds, level: str) -> list["TuningEvidence"]:
        """Return the evidence for each of the dataset's labels. `decisions` must be those of `level`."""
        dataset, settings = decisions.dataset, chosen.record.settings
        records = label_records(decisions, chosen)
        try:
            histograms = baselines_of(chosen, decisions.places)
        except InputError:  # a check with true labels can do without a damaged histogram
            histograms = [None] * len(records)
        cuts = dataset.scale.to_log_odds(decisions.cuts).tolist() if level == "review" else [None] * len(records)
        return [
            cls(
                record,
                histogram,
                has_stated_prevalence=settings.prevalence is not None,
                lacks_groups=dataset.group_of_row is not None and not (settings.groups and record.histogram),
                review_cut=cut if record.histogram else None,
            )
            for record, histogram, cut in zip(records, histograms, cuts, strict=True)
        ]

    @property
    def weighted_counts(self) -> Counts | None:
        """The counts at the cuts that flag, with the weights and the prevalence applied. None without a histogram."""
        return None if self.histogram is None else _counts_from_bin(self.histogram, self.histogram.bins.flagged_from)

    def trials(self, metric: Metric, efficiency_now: float) -> float:
        """Return the effective sample size of `metric` on the tuning rows.

        `efficiency_now` is the effective sample size of one new row. Where the file says too little, a tuning row is
        assumed to have been worth the same.
        """
        counts = Counts(*np.array(self.record.tuned_on.counts, np.float64).clip(0)[:, None])
        histogram, weighted = self.histogram, self.weighted_counts
        if histogram is None or weighted is None or not counts.total.any():
            return float(metric.fraction(counts)[1].item()) * efficiency_now
        mean_weights = _mean_weights(weighted, counts)

        def trials_at(counts_at_cut: Counts, share: Metric) -> float:
            """Return the effective sample size if rows were independent, and each had its count's mean weight."""
            products = np.diagflat(np.array(list(counts_at_cut)) * mean_weights)[None]
            evidence = CountsWithVariance(counts_at_cut, products, mean_weights, self.has_stated_prevalence)
            return float(evidence.effective_trials(share).item())

        # Groups, and weights that differ within a count, are assumed to cost any metric what they cost the flag rate.
        efficiency = efficiency_now if self.lacks_groups else 1.0
        if self.record.histogram is not None:
            rows_with_truth = histogram.effective_rows * ratio(weighted.total.item(), histogram.weights.sum())
            efficiency *= min(float(ratio(rows_with_truth, trials_at(weighted, FLAGGED))), 1)
        if self.review_cut is not None:
            edges = histogram.bins.edges
            weighted = _counts_from_bin(histogram, float(np.interp(self.review_cut, edges, np.arange(len(edges)) + 1)))
        return trials_at(weighted, metric) * efficiency


def _counts_from_bin(histogram: Histogram, first_bin: float) -> Counts:
    """Return the weighted counts if the bins from `first_bin` on were flagged. A fraction divides a bin."""
    flagged = np.clip(np.arange(len(histogram.bins)) + 1 - first_bin, 0, 1)
    by_truth = np.array([histogram.positives, histogram.negatives], np.float64)
    return Counts(*np.concatenate([by_truth @ flagged, by_truth @ (1 - flagged)])[:, None])


def _mean_weights(weighted: Counts, unweighted: Counts) -> Array:
    """Return the mean weight of a row in each of one label's four counts, as 4 x 1."""
    means = ratio(np.array(list(weighted)), np.array(list(unweighted)))
    means = np.where(means > 0, means, means[[FN, TN, TP, FP]])  # an empty count copies the one with the same truth
    return np.where(means > 0, means, means.max() or 1)


def optimism_of_slices(chosen: Thresholds) -> float:
    """Return by how many trials a share on all tuning rows may be optimistic because it was tuned in each slice."""
    return OPTIMISM_PER_SLICE * max(len(chosen.rule.slices) - 1, 0)


def slice_shares_then_to_now(decisions: Decisions, chosen: Thresholds, slicing: Slicing) -> Array:
    """Return each slice's share of the tuning rows, divided by its share of the new rows.

    The result starts with the rows that are in no slice. It is 1 where either share is not known, as for slices that
    the thresholds were not tuned for.
    """
    recorded, rows = chosen.record.expected.slices, chosen.record.data.rows
    if recorded is None or not rows or decisions.slice_of_row is None or slicing.column != decisions.rule.by:
        return np.ones(len(slicing.names) + 1)
    now = np.bincount(slicing.of_row, minlength=len(slicing.names) + 1) / len(slicing.of_row)
    then = np.array([0, *(recorded.each[name].rows if name in recorded.each else 0 for name in slicing.names)]) / rows
    return np.where((then > 0) & (now > 0), ratio(then, now), 1)


def worth_at_the_present_mix(decisions: Decisions, chosen: Thresholds) -> float:
    """Return the share of the tuning rows' effective size that is left if the slices are mixed as in the new rows.

    It is 1 if the mix is the same. If a small slice has grown, all rows together inherit the noise of its threshold.
    """
    rule, slice_of_row = decisions.rule, decisions.slice_of_row
    if slice_of_row is None:
        return 1.0
    then_to_now = slice_shares_then_to_now(decisions, chosen, Slicing(rule.by, rule.slices, slice_of_row))
    return 1 / max(float(np.mean(1 / then_to_now[slice_of_row])), 1)
