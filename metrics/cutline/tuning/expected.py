"""Builds the `expected` part of a thresholds file: the held-out estimates, beside simpler rules to compare them with.

`held_out` explains the method, and `rule.expected` defines the fields.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.data.summary import FOLDS
from cutline.measures.counts import Z_95, Counts
from cutline.measures.joint_metrics import ANY, SAMPLES, JointMetric, joint_metric
from cutline.measures.metrics import F1, FLAGGED, FPR, MAIN_METRICS, RECALL, Metric
from cutline.rule.expected import (
    Baseline,
    Expected,
    ExpectedGoal,
    ExpectedMetrics,
    ExpectedReview,
    ExpectedSlice,
    ExpectedSlicing,
    GoalMetric,
    Interval,
    MetGoal,
    MetricValues,
)
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.folds import RowBlocks
from cutline.stats.joint_counts import JointCounts, has_whole_rows
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.stats.sample_size import effective_size
from cutline.stats.significance import binomial_tail
from cutline.tuning import shared_threshold
from cutline.tuning.estimates import NO_ESTIMATE, Estimates, share_in_review
from cutline.tuning.goals import Goal, joint_metrics_of, leading_goal
from cutline.tuning.held_out import HeldOut, correction_from_fold, training_sets, within_range
from cutline.tuning.joint.estimates import JointEstimates
from cutline.tuning.metrics_at_cuts import MetricsAtCuts, Review
from cutline.tuning.procedure import ChosenCuts
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.review import without_its_budget
from cutline.tuning.undefined import has_no_value

SHARED_TOLERANCE = 1e-3  # of macro-F1; the best shared threshold is only a baseline, so it need not be exact
FALSE_ALARMS = 0.05  # the risk of wrongly saying that some slice breaks a constraint, over all slices and labels


def stored(value: float | None, digits: int = 6) -> float | None:
    """Round a value for the thresholds file, and turn NaN into None.

    The value gets `digits` decimal places. A value under 0.01, such as a small cost, is instead rounded to `digits - 2`
    significant digits.
    """
    if value is None or math.isnan(value):
        return None
    return round(float(value), digits) if abs(value) >= 0.01 else float(f"{value:.{digits - 2}g}")


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A tuning on all rows, together with the same tuning repeated on each fold's training rows.

    Attributes:
        chosen, decisions: The final cuts, and their decisions on all rows.
        blocks: The division of the rows into folds, or None for a summary, which stores its own folds.
        seed: The seed of the bootstrap.
        fold_cuts: Folds x slices x levels (flag, review) x labels. The cuts that were chosen without each fold.
        shared_correction: What takes the optimism off the counts at the best single threshold, which is a baseline.
    """

    chosen: ChosenCuts
    decisions: Decisions
    blocks: RowBlocks | None
    seed: int
    fold_cuts: Array
    shared_correction: Counts

    @classmethod
    def of(cls, chosen: ChosenCuts, decisions: Decisions, blocks: RowBlocks | None, seed: int) -> "CrossValidation":
        """Run the procedure of `chosen`, and the search for a shared threshold, on each fold's training rows."""
        procedure, fold_cuts, shared = chosen.procedure_for_folds(), [], []
        folds = FOLDS if blocks is None else blocks.folds
        for rows in training_sets(decisions.dataset, blocks):
            fold_cuts.append(ChosenCuts(procedure, rows).cuts)
            shared.append(correction_from_fold(rows, np.array([_best_shared_cut(rows)]), folds))
        return cls(chosen, decisions, blocks, seed, np.array(fold_cuts), sum(shared[1:], shared[0]))

    def by_label(self) -> list[ExpectedMetrics]:
        """Return each label's expected metrics on new rows, with their intervals."""
        plans = self.chosen.procedure.plans
        flagged = _by_label(self._flagged, plans[FLAG].goals)
        if not self.decisions.rule.has_review:
            return flagged
        caught = _by_label(self._caught, list(map(without_its_budget, plans[REVIEW].goals)))
        return [replace(label, with_review=with_review) for label, with_review in zip(flagged, caught, strict=True)]

    def overall(self, unmet: Collection[int]) -> Expected:
        """Return the expected metrics over all labels, with the baselines and any results for slices and review.

        `unmet` holds the labels whose goal could not be met, overall or in some slice.
        """
        dataset, estimates = self.decisions.dataset, self._flagged
        labels, cells = np.arange(len(dataset.names)), self.chosen.procedure.cells
        in_sample, at_default = MetricsAtCuts.of(self.decisions), MetricsAtCuts.of(Decisions.of(dataset))
        shared = Decisions.at_cuts(dataset, np.full(len(labels), _best_shared_cut(self.chosen.rows)))
        at_shared = MetricsAtCuts(dataset, shared.row_cuts(), within_range(shared.counts + self.shared_correction))
        of_the_task = dataset.overall(estimates.held_out.outcome.counts) if dataset.has_truth else {}
        expected = Expected(
            goal=self._of_the_goal(in_sample, at_default, unmet),
            macro=_expected_metrics({metric.key: estimates.macro(metric, labels) for metric in MAIN_METRICS}),
            micro=_expected_metrics({metric.key: estimates.micro(metric, labels) for metric in MAIN_METRICS}),
            any=self._of_whole_rows(),
            samples=self._of_samples(),
            coverage=stored(of_the_task.get("coverage")),
            accuracy_when_answered=stored(of_the_task.get("accuracy_when_answered")),
            in_sample=_baseline(in_sample),
            default=_baseline(at_default, dataset.default),
            shared=_baseline(at_shared, float(shared.thresholds[0])),
            slices=None if cells is None else self._of_the_slices(cells.slicing),
        )
        if not self.decisions.rule.has_review:
            return expected
        review = self._of_the_review()
        if not dataset.has_truth:  # the file then has only the share in review, even if that is unknown
            return replace(expected, review=review.review, extra={"review": None})
        return replace(expected, review=review.review, review_metrics=review)

    def _estimates(self, level: int) -> Estimates:
        """Return the held-out estimates for the cuts of one level, `FLAG` or `REVIEW`."""
        cuts = self.decisions.row_cuts(level)
        return Estimates(HeldOut(self.decisions.dataset, self.blocks, cuts, self.fold_cuts[:, :, level]), self.seed)

    @cached_property
    def _flagged(self) -> Estimates:
        return self._estimates(FLAG)

    @cached_property
    def _caught(self) -> Estimates:
        """The held-out estimates when the rows that go to review are counted as flagged."""
        return self._estimates(REVIEW)

    @cached_property
    def _joint(self) -> JointEstimates:
        return JointEstimates(self._flagged)

    def _of_whole_rows(self) -> ExpectedMetrics | None:
        """Estimate the metrics of whole rows, if the data has any."""
        dataset = self.decisions.dataset
        metrics = filter(dataset.supports, (*MAIN_METRICS, FPR, FLAGGED) if has_whole_rows(dataset) else ())
        estimates = {metric.key: self._joint.of(joint_metric(ANY, metric)) for metric in metrics}
        return _expected_metrics(estimates) if estimates else None

    def _of_samples(self) -> ExpectedMetrics | None:
        """Estimate samples-F1, but only if that is the goal, because it takes longer than the others."""
        joint, metric = leading_goal(self.chosen.search.plan.goals)[0].joint, joint_metric(SAMPLES, F1)
        return _expected_metrics({F1.key: self._joint.of(metric)}) if joint and joint.objective == metric else None

    def _of_a_joint_goal(self, joint: Goal, in_sample: JointCounts, at_default: JointCounts) -> ExpectedGoal:
        dataset, bounded = self.decisions.dataset, [constraint.metric for constraint in joint.constraints]

        def of_metric(metric: JointMetric) -> GoalMetric:
            on_these_rows = in_sample.known_value(metric)
            estimate = NO_ESTIMATE if np.isnan(on_these_rows) else self._joint.of(metric)
            return GoalMetric(
                metric.key,
                metric.title,
                *_stored_estimate(estimate),
                in_sample=stored(on_these_rows),
                default=stored(at_default.known_value(metric)),
                trials=round(in_sample.effective_trials(metric), 1) if metric in bounded else None,
            )

        metrics = tuple(of_metric(metric) for metric in joint_metrics_of(joint) if dataset.supports(metric))
        return ExpectedGoal(joint.text, len(dataset.names), 0, metrics)

    def _of_the_goal(self, in_sample: MetricsAtCuts, at_default: MetricsAtCuts, unmet: Collection[int]) -> ExpectedGoal:
        """Estimate the most common goal's metrics, beside their in-sample values and those at the default threshold."""
        goals = self.chosen.search.plan.goals
        goal, covered = leading_goal(goals)
        if goal.joint:
            return self._of_a_joint_goal(goal.joint, self._flagged.held_out.in_sample.joint, at_default.joint)
        metrics = tuple(filter(self.decisions.dataset.supports, goal.metrics))

        def of_metric(metric: Metric, labels: Array) -> GoalMetric:
            average = self._flagged.micro if goal.micro_averages(metric) else self._flagged.macro
            estimate, no_model = average(metric, labels), in_sample.without_a_model(metric, labels)
            return GoalMetric(
                metric.key,
                goal.title_over_labels(metric, len(labels)),
                *_stored_estimate(estimate),
                in_sample=stored(in_sample.over_labels(goal, metric, labels)),
                default=stored(at_default.over_labels(goal, metric, labels)),
                no_model=stored(no_model),
                extra=None if no_model is None else {"no_model": None},  # a cost has this key even if it is unknown
            )

        def lacks_a_default(metric: Metric, labels: Array) -> bool:
            return bool(has_no_value(metric, at_default.of_rows)[labels].any()) and not goal.micro_averages(metric)

        def without_zeros(metric: Metric, labels: Array) -> GoalMetric:
            estimate = of_metric(metric, labels)
            return replace(estimate, default=None) if lacks_a_default(metric, labels) else estimate

        is_left_out = np.isin(np.arange(len(goals)), list(unmet))
        for metric in metrics:
            is_left_out |= metric.is_undefined(in_sample.of_rows) | self._flagged.is_undefined(metric)
            if not goal.micro_averages(metric):
                is_left_out |= self._flagged.is_withheld(metric)
        kept, met = covered[~is_left_out[covered]], None
        if len(kept) < len(covered) or any(lacks_a_default(metric, kept) for metric in metrics):
            names = tuple(self.decisions.dataset.names[label] for label in kept.tolist())
            met = MetGoal(names, tuple(without_zeros(metric, kept) for metric in metrics if len(kept)))
        of_all = tuple(of_metric(metric, covered) for metric in metrics if len(covered))
        return ExpectedGoal(goal.text, len(covered), len(goals) - len(covered), of_all, met)

    def _of_the_review(self) -> ExpectedReview:
        """Estimate the share of rows in review, the precision of automatic flags, and the positives that are missed."""
        acted, caught = self._flagged.held_out.outcome, self._caught.held_out.outcome
        review, interval = Review.between(acted, caught, count_rows=False), None
        estimate = share_in_review(self._flagged, self._caught)
        review = replace(review, automatic=1 - estimate.value, review=estimate.value)
        if not np.isnan(estimate.value):
            interval = stored(estimate.low, 4), stored(estimate.high, 4)
        automatic, share, precision, missed, missed_share = map(stored, astuple(review))
        return ExpectedReview(automatic, share, precision, missed, missed_share, interval)

    def _of_the_slices(self, slicing: Slicing) -> ExpectedSlicing:
        """Compare thresholds by slice with the overall ones, in the metric that the goal optimises.

        The gain's interval comes from a paired bootstrap: the sliced and the unsliced rule use the same resamples.
        """
        dataset, sliced = self.decisions.dataset, self._flagged
        overall_cuts, fold_cuts = RowCuts(sliced.held_out.cuts.table[[OVERALL]]), self.fold_cuts[:, [OVERALL], FLAG]
        unsliced = Estimates(HeldOut(dataset, self.blocks, overall_cuts, fold_cuts), self.seed)
        goal, labels = leading_goal(self.chosen.search.plan.goals)
        each = _each_slice(sliced.held_out, unsliced.held_out, slicing, goal, labels)
        if not dataset.has_truth:
            return ExpectedSlicing(each=each)
        metric = goal.optimised or goal.metrics[-1]
        value, baseline = (variant.held_out.outcome.over_labels(goal, metric, labels) for variant in (sliced, unsliced))
        draws = [variant.bootstrap(metric, labels, goal.micro_averages(metric)) for variant in (sliced, unsliced)]
        gain = baseline - value if metric.lower_is_better else value - baseline
        margin = Z_95 * (draws[0] - draws[1]).std()
        broken = _slices_breaking_a_constraint(unsliced.held_out, slicing, goal, labels)
        return ExpectedSlicing(
            key=metric.key,
            title=goal.title_over_labels(metric, len(labels)),
            value=stored(value),
            unsliced=stored(baseline),
            gain=stored(gain),
            interval=None if np.isnan(gain) else (stored(gain - margin), stored(gain + margin)),
            broken_unsliced=broken,
            helps=bool(broken) or bool(gain > margin),
            each=each,
        )


def _best_shared_cut(rows: RankedRows) -> float:
    """Return the one cut for all labels that has the best macro-F1, and is not below the saved scores."""
    ranking, labels, floor = rows.ranking, np.arange(len(rows.ranking)), float(rows.floors.max())
    cuts = shared_threshold.candidate_cuts(ranking, labels)
    cuts = cuts[cuts >= floor]
    cut = shared_threshold.best_of(ranking, cuts, lambda counts: counts.f1.mean(axis=1), SHARED_TOLERANCE)
    return max(shared_threshold.clear_of_scores(ranking, labels, cut), floor)


def _stored_estimate(estimate: Sequence[float]) -> tuple[float | None, Interval | None]:
    """Round (value, low, high) for the file. The interval gets four digits, and still contains the rounded value."""
    value, low, high = stored(estimate[0]), estimate[1], estimate[2]
    if value is None:
        return None, None
    return value, (min(stored(low, 4) or 0.0, value or 0.0), max(stored(high, 4) or 0.0, value or 0.0))


def _expected_metrics(estimates: Mapping[str, Sequence[float]]) -> ExpectedMetrics:
    """Convert a mapping from metric key to (value, low, high) into the rounded form that the file stores."""
    values, intervals = {}, {}
    for key, estimate in estimates.items():
        values[key], intervals[key] = _stored_estimate(estimate)
    return ExpectedMetrics(values, intervals)


def _by_label(estimates: Estimates, goals: Sequence[Goal]) -> list[ExpectedMetrics]:
    """Return each label's expected precision, recall and F1, and the expected metrics of the label's own goal."""
    supports = estimates.held_out.dataset.supports
    goal_by_text = {goal.text: goal for goal in goals}
    metrics = {text: (*MAIN_METRICS, *filter(supports, goal.metrics)) for text, goal in goal_by_text.items()}
    tables = {metric: estimates.by_label(metric).T.tolist() for of_goal in metrics.values() for metric in of_goal}
    return [
        _expected_metrics({metric.key: tables[metric][label] for metric in metrics[goal.text]})
        for label, goal in enumerate(goals)
    ]


def _baseline(outcome: MetricsAtCuts, threshold: float | None = None) -> Baseline:
    """Return the macro and micro averages of `outcome`. Give `threshold` if all labels use the same one."""
    labels = np.arange(len(outcome.dataset.names))
    macro = {metric.key: stored(outcome.macro(metric, labels)) for metric in MAIN_METRICS}
    micro = {metric.key: stored(outcome.micro(metric, labels)) for metric in MAIN_METRICS}
    return Baseline(macro, micro, threshold)


def _counts_by_slice(held_out: HeldOut, slicing: Slicing, by_amount: bool = False) -> Counts:
    """Return the held-out counts, slices x labels, without the rows that are in no slice."""
    dataset, size = held_out.dataset, len(slicing.names) + 1
    counts = held_out.tally(slicing.of_row, size, by_amount)
    return dataset.with_rows_as_total(counts, np.bincount(slicing.of_row, dataset.weights, size)[:, None])[1:]


def _each_slice(
    sliced: HeldOut, unsliced: HeldOut, slicing: Slicing, goal: Goal, labels: Array
) -> dict[str, ExpectedSlice]:
    """Return each slice's size, and its held-out metrics under per-slice thresholds and under the overall ones."""
    dataset = sliced.dataset
    rows = np.bincount(slicing.of_row, minlength=len(slicing.names) + 1)[1:].tolist()
    most_positives = [None] * len(rows)
    if dataset.has_truth:
        counts = dataset.unweighted.tally(sliced.cuts, slicing.of_row, len(rows) + 1)[1:]
        most_positives = counts.support.max(axis=1).tolist()
    with_slices, without = (_metrics_by_slice(variant, slicing, goal, labels) for variant in (sliced, unsliced))
    return dict(zip(slicing.names, map(ExpectedSlice, rows, most_positives, with_slices, without), strict=True))


def _metrics_by_slice(held_out: HeldOut, slicing: Slicing, goal: Goal, labels: Array) -> list[MetricValues]:
    """Return the goal's held-out metrics in each slice, over `labels`.

    A cost is summed over the labels. Other metrics are micro averages, since most labels may have no positive in a
    slice.
    """
    dataset, counts = held_out.dataset, _counts_by_slice(held_out, slicing)[:, labels]
    by_amount = None if dataset.amounts is None else _counts_by_slice(held_out, slicing, by_amount=True)[:, labels]

    def values(metric: Metric) -> Array:
        unknown = (
            labels_with_unknown_truth(dataset) if metric == FLAGGED else held_out.outcome.unmeasurable_labels(metric)
        )
        if np.isin(unknown, labels).any():
            return np.full(len(slicing.names), np.nan)
        return metric.over_labels(metric.of(counts, by_amount)) if metric == goal.cost else metric.of(counts.sum())

    table = {metric.key: values(metric) for metric in goal.metrics}
    return [{key: stored(column[number]) for key, column in table.items()} for number in range(len(slicing.names))]


def _slices_breaking_a_constraint(unsliced: HeldOut, slicing: Slicing, goal: Goal, labels: Array) -> tuple[str, ...]:
    """Return the slices in which the overall thresholds miss a constraint by more than chance explains."""
    if not goal.constraints:
        return ()
    dataset, counts = unsliced.dataset, _counts_by_slice(unsliced, slicing)[:, labels]
    weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights
    weight_of_a_trial = weights.sum() / effective_size(weights, dataset.group_of_row)
    negative_factors = 1 if dataset.negative_factors is None else np.maximum(dataset.negative_factors[labels], 1)
    is_broken = np.zeros(len(slicing.names), bool)
    for constraint in goal.constraints:
        successes, trials, share = constraint.successes(counts)
        unit = weight_of_a_trial * (1 if constraint.metric.key == RECALL.key else negative_factors)
        p_values = binomial_tail((trials - successes) / unit, trials / unit, 1 - share)
        is_broken |= (p_values < FALSE_ALARMS / p_values.size / len(goal.constraints)).any(axis=1)
    return tuple(slicing.names[number] for number in np.flatnonzero(is_broken))
