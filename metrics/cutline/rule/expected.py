"""The metrics that tuned thresholds are expected to reach on new rows. docs/tuning.md lists the keys.

A value is None where the tuning data could not estimate it, such as a precision when no row has a truth.
"""

# ruff: noqa: RUF009, RUF012  # `optional` returns a dataclass field, and `JSON_KEYS` is a class variable

from collections.abc import Mapping
from dataclasses import dataclass, field

from cutline.rule.codec import JsonRecord, optional

Interval = tuple[float, float]  # the ends of a 95% interval
MetricValues = Mapping[str, float | None]  # by the metric's key, such as "f1"


@dataclass(frozen=True)
class ExpectedMetrics(JsonRecord):
    """Held-out estimates for one label, or for an average of the labels.

    Attributes:
        metrics: Precision, recall, F1 and the metrics of the label's goal.
        intervals: The 95% interval of each metric.
        with_review: The same estimates if the rows that go to review are counted as flagged.
    """

    metrics: MetricValues = field(default_factory=dict)
    intervals: Mapping[str, Interval | None] = field(default_factory=dict)
    with_review: "ExpectedMetrics | None" = optional(None)

    def value(self, key: str) -> float | None:
        """Return the estimate of a metric, or None if there is none."""
        return self.metrics.get(key)

    def interval(self, key: str) -> Interval | None:
        """Return the 95% interval of a metric, or None if there is none."""
        return self.intervals.get(key)


@dataclass(frozen=True)
class Baseline(JsonRecord):
    """Average precision, recall and F1 to compare the estimates with. `threshold` is set if all labels share one."""

    macro: MetricValues
    micro: MetricValues
    threshold: float | None = optional(None)


@dataclass(frozen=True)
class GoalMetric(JsonRecord):
    """One metric of the leading goal, over the labels that `ExpectedGoal` covers.

    Attributes:
        key, title: The metric's key, and its name in a sentence, such as "mean recall".
        value, interval: The held-out estimate and its 95% interval.
        in_sample: The value on the tuning rows, which is optimistic.
        default: The value with every label at the default threshold.
        no_model: For a cost, the lower cost of flagging every row or none.
        trials: For a constraint of a joint goal, the effective size of its denominator on the tuning rows.
    """

    key: str
    title: str
    value: float | None = None
    interval: Interval | None = None
    in_sample: float | None = None
    default: float | None = None
    no_model: float | None = optional(None)
    trials: float | None = optional(None)


@dataclass(frozen=True)
class MetGoal(JsonRecord):
    """The estimates for those labels that meet the leading goal, and have an estimate of each of its metrics.

    A label that flags nothing has no precision, for example. `labels` holds the names of the labels that remain. If
    there are none, `goal_metrics` is empty. A metric's `default` is None if one of them has no value there.
    """

    JSON_KEYS = {"goal_metrics": "figures"}

    labels: tuple[str, ...]
    goal_metrics: tuple[GoalMetric, ...]


@dataclass(frozen=True)
class ExpectedGoal(JsonRecord):
    """The estimates for the leading goal, which is the most common goal among the labels.

    `text` is the goal as written. `labels` is the number of labels that the estimates cover: those with this goal, and
    those with a fixed threshold. `other_labels` is the number of the rest. `goal_metrics` holds an estimate for each
    metric of the goal. In these, an undefined value counts as 0. If that happens, or if some of the labels do not meet
    the goal, `met` holds the same estimates for the other labels.
    """

    JSON_KEYS = {"goal_metrics": "figures"}

    text: str
    labels: int
    other_labels: int
    goal_metrics: tuple[GoalMetric, ...]
    met: MetGoal | None = optional(None)


@dataclass(frozen=True)
class ExpectedReview(JsonRecord):
    """What to expect of review, in which a person decides the rows between the review cut and the flag cut.

    Attributes:
        automatic, review: The shares of rows that are decided without a person, and that go to one.
        precision: The precision of what is flagged without review.
        missed, missed_share: The number and the share of positives that pass neither cut.
        interval: The 95% interval of `review`.
    """

    automatic: float | None = None
    review: float | None = None
    precision: float | None = None
    missed: float | None = None
    missed_share: float | None = None
    interval: tuple[float | None, float | None] | None = None


@dataclass(frozen=True)
class ExpectedSlice(JsonRecord):
    """Held-out estimates for one slice.

    Attributes:
        rows: The number of tuning rows in the slice.
        most_positives: The number of positives of the label that has the most in this slice.
        metrics, unsliced: The goal's metrics with the slice's own thresholds, and with the overall ones.
    """

    rows: int
    most_positives: float | None = None
    metrics: MetricValues = field(default_factory=dict)
    unsliced: MetricValues = field(default_factory=dict)


@dataclass(frozen=True)
class ExpectedSlicing(JsonRecord):
    """How much better separate thresholds for each slice do than one threshold for each label.

    If the tuning rows had no truth, only the field `each` is set.

    Attributes:
        key, title: The metric in which the gain is measured.
        value, unsliced: Its held-out estimate with slices, and without them.
        gain, interval: The improvement and its 95% interval.
        broken_unsliced: The slices in which one threshold for each label would break a constraint.
        helps: Whether slicing repairs a constraint, or gains more than chance explains.
        each: The estimates for each slice, by name.
    """

    JSON_KEYS = {"broken_unsliced": "floor_broken_unsliced"}

    key: str | None = None
    title: str | None = None
    value: float | None = None
    unsliced: float | None = None
    gain: float | None = None
    interval: tuple[float | None, float | None] | None = None
    broken_unsliced: tuple[str, ...] | None = None
    helps: bool | None = None
    each: Mapping[str, ExpectedSlice] = field(default_factory=dict)


@dataclass(frozen=True)
class Expected(JsonRecord):
    """The estimates for all labels together.

    If any threshold was changed after tuning, every field is None and `bool(record)` is False. A trimmed or older file
    may lack any part.

    Attributes:
        goal: The estimates in the metrics of the leading goal.
        macro, micro: The estimates of average precision, recall and F1.
        any: For multi-label data, the estimates for whole rows, where a row is flagged if any label is.
        samples: If the goal is samples-F1, its estimate.
        coverage, accuracy_when_answered: For multi-class data, the share of rows that get an answer, and the share of
            those answers that are right.
        in_sample, default, shared: The averages on the tuning rows, at the default threshold, and at the best
            threshold that all labels share.
        review, review_metrics: The share of rows that go to review, and the other estimates for the review band.
        slices: What slicing gains.
    """

    JSON_KEYS = {"review_metrics": "review_figures"}

    goal: ExpectedGoal | None = optional(None)
    macro: ExpectedMetrics | None = optional(None)
    micro: ExpectedMetrics | None = optional(None)
    any: ExpectedMetrics | None = optional(None)
    samples: ExpectedMetrics | None = optional(None)
    coverage: float | None = optional(None, written_with=("accuracy_when_answered",))
    accuracy_when_answered: float | None = optional(None, written_with=("coverage",))
    in_sample: Baseline | None = optional(None)
    default: Baseline | None = optional(None)
    shared: Baseline | None = optional(None)
    review: float | None = optional(None, written_with=("review_metrics",))
    review_metrics: ExpectedReview | None = optional(None)
    slices: ExpectedSlicing | None = optional(None)
