"""The table of metrics. Goals, conditions, intervals, tables and sliders all look a metric up here.

To add a metric, add an entry to `METRICS`, and give the browser the same formula under the same key.
"""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts, ratio

Formula = Callable[[Counts], Array]


class Synonym(NamedTuple):
    """Another name for a metric, such as "sensitivity" for recall.

    If the user writes `name`, then `title` and `trade_off` replace the fields of the same names in the `Metric`.
    """

    name: str
    title: str
    trade_off: str | None = None


@dataclass(frozen=True, repr=False)
class Metric:
    """One metric, with everything that the rest of the package needs to know about it.

    Attributes:
        key: Its name in JSON, in tables, in goals and in conditions.
        title: Its name inside a sentence.
        description: One sentence that explains it, for a tooltip.
        short_title: Its name in a narrow column, if `title` is too long for one.
        synonyms: The other names that a user may write.
        share: For a metric that is a proportion of rows, such as precision: a function that returns its numerator
            and its denominator.
        formula: For any other metric of the four counts: a function that returns its value.
        source: What it is computed from: one label's "counts" at a threshold, one label's "ranking" at every
            threshold, or whole "rows" over all labels.
        lower_is_better: Whether a smaller value is better, as for a cost.
        limits: Its least and its greatest possible value.
        unit: How a slider writes its value.
        needs_negatives: Whether it counts true negatives, which spans do not have.
        truth_needed: Which rows must have true labels for it to be computed.
        interval: For a metric of the counts, how `stats.intervals` computes its interval; None if it has none. The
            usual interval is Wilson's for a share, and comes from the delta method for any other formula.
        is_reported: Whether `evaluate` gives it for every label without being asked.
        is_objective: Whether a goal may ask for its best value. It must then never get worse with one more true
            positive, nor better with one more false positive.
        trade_off: The name of the metric that gets worse when the threshold moves to meet a constraint on this one.
            For precision, it is recall. Only a share that has a trade-off can be used in a constraint.
        asks_for_flags: True if flagging more rows helps to meet a constraint on it, as for recall. False if flagging
            fewer rows helps.
    """

    key: str
    title: str
    description: str
    _: KW_ONLY
    short_title: str = ""
    synonyms: tuple[Synonym, ...] = ()
    share: Callable[[Counts], tuple[Array, Array]] | None = None
    formula: Formula | None = None
    source: Literal["counts", "ranking", "rows"] = "counts"
    lower_is_better: bool = False
    limits: tuple[float, float] = (0.0, 1.0)
    unit: Literal["rate", "percent", "amount"] = "rate"
    needs_negatives: bool = False
    truth_needed: Literal["none", "flagged", "unflagged", "all"] = "all"
    interval: Literal["usual", "jaccard", "fisher"] | None = "usual"
    is_reported: bool = False
    is_objective: bool = False
    trade_off: str | None = None
    asks_for_flags: bool = False

    @property
    def name(self) -> str:
        """The name that `metric_named` finds it by: the synonym that the user wrote, or else its key."""
        return next((synonym.name for synonym in self.synonyms if synonym.title == self.title), self.key)

    @property
    def formula_key(self) -> str:
        """The key under which the dashboard's JavaScript defines the same formula."""
        return self.key

    @property
    def needs_truth(self) -> bool:
        return self.truth_needed != "none"

    @property
    def is_constraint(self) -> bool:
        """Whether a goal may put a bound on it."""
        return self.trade_off is not None

    @property
    def traded_off(self) -> "Metric":
        """The metric that `trade_off` names."""
        return metric_named(str(self.trade_off))

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        """Return its value, in the shape of `counts`. The value is 0 wherever its denominator is 0.

        `by_amount` holds the same counts with each positive weighted by its amount. Only a cost uses it.
        """
        return ratio(*self.fraction(counts)) if self.formula is None else np.asarray(self.formula(counts))

    def fraction(self, counts: Counts) -> tuple[Array, Array]:
        """Return the numerator and the denominator of a metric that is a share."""
        if self.share is None:
            raise TypeError(f"{self.key} is not a share of the four counts")
        return self.share(counts)

    def is_undefined(self, counts: Counts) -> Array:
        """Return a mask of where a share has a denominator of 0. It is all False for any other metric."""
        return np.zeros(np.shape(counts.tp), bool) if self.share is None else np.asarray(self.share(counts)[1] == 0)

    def objective(self, counts: Counts) -> Array:
        """Return the number that a search maximises when this metric is its goal."""
        return -self.of(counts) if self.lower_is_better else self.of(counts)

    def without_a_model(self, counts: Counts, by_amount: Counts | None = None) -> Array | None:
        """Return a baseline for the metric: the better of flagging every row and flagging no row.

        Only a cost has this baseline. Every other metric returns None.
        """
        return None

    def over_labels(self, values: Array) -> Array:
        """Combine the labels' values, which run along the last axis, into one value."""
        return np.asarray(values.mean(axis=-1))

    def title_over(self, labels: int) -> str:
        """Return the title of what `over_labels` gives for that many labels, such as "mean recall"."""
        return self.title if labels == 1 else f"mean {self.title}"

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return metric_named, (self.name,)  # its formula is a lambda, which pickle cannot store


@dataclass(frozen=True, repr=False)
class FBeta(Metric):
    """The F-score in which recall matters `beta` times as much as precision. `f_beta` makes one."""

    beta: float = 1.0

    @property
    def formula_key(self) -> str:
        return "fbeta"

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        weight = self.beta * self.beta
        return ratio((1 + weight) * counts.tp, (1 + weight) * counts.tp + weight * counts.fn + counts.fp)

    def title_over(self, labels: int) -> str:
        return self.title if labels == 1 else f"macro-{self.title}"

    def __reduce__(self) -> tuple[Any, ...]:
        return f_beta, (self.beta,)


def f_beta(beta: float) -> FBeta:
    """Return the F-score for this beta. Its key is "f1", "f2", "f0.5" and so on."""
    if beta == 1:
        description = "The harmonic mean of precision and recall."
        return FBeta("f1", "F1", description, interval="jaccard", is_reported=True, is_objective=True)
    description = f"An F-score in which recall matters {beta:g} times as much as precision."
    return FBeta(f"f{beta:g}", f"F{beta:g}", description, beta, is_objective=True)


@dataclass(frozen=True, repr=False)
class Cost(Metric):
    """The cost per row, given a price for each of the four outcomes. `cost` makes one."""

    tp: float = 0.0
    fp: float = 0.0
    fn: float = 0.0
    tn: float = 0.0

    def total(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        """Return the cost of all rows together. With `by_amount`, a miss costs its price times its amount."""
        missed = (counts if by_amount is None else by_amount).fn
        return np.asarray(self.tp * counts.tp + self.fp * counts.fp + self.fn * missed + self.tn * counts.tn)

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        return ratio(self.total(counts, by_amount), counts.total)

    def objective(self, counts: Counts) -> Array:
        return -self.total(counts)

    def objective_by_amount(self, mean_amounts: Array) -> Formula:
        """Return the function that a search maximises when the cost of a miss depends on the row's amount.

        The function takes counts in which every positive is weighted by its amount. The price of a true positive does
        not depend on the amount, so TP is first divided by `mean_amounts`, to turn it back into a number of rows.
        """
        other_prices = replace(self, tp=0.0)
        return lambda counts: other_prices.objective(counts) - self.tp * ratio(counts.tp, mean_amounts)

    def without_a_model(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        at_stake = (counts if by_amount is None else by_amount).support
        flag_none = self.fn * at_stake + self.tn * counts.negatives
        flag_all = self.tp * counts.support + self.fp * counts.negatives
        return ratio(np.minimum(flag_none, flag_all), counts.total)

    def over_labels(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=-1))

    def title_over(self, labels: int) -> str:
        return self.title

    def __reduce__(self) -> tuple[Any, ...]:
        return cost, (self.tp, self.fp, self.fn, self.tn)


def cost(tp: float = 0.0, fp: float = 0.0, fn: float = 0.0, tn: float = 0.0) -> Cost:
    """Return the cost at these prices. A negative price is a gain."""
    return Cost(
        "cost",
        "cost",
        "The cost per row, at the goal's prices.",
        tp=tp,
        fp=fp,
        fn=fn,
        tn=tn,
        lower_is_better=True,
        limits=(-np.inf if min(tp, tn) < 0 else 0.0, np.inf),
        unit="amount",
        needs_negatives=tn != 0,
        is_objective=True,
    )


@dataclass(frozen=True, repr=False)
class Coverage(Metric):
    """The share of rows that a multi-class model answers. For one class, it is the share that gets that answer."""

    def over_labels(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=-1).round(12))  # rounded, so that shares which add up to 1 give exactly 1


def _matthews_correlation(counts: Counts) -> Array:
    tp, fp, fn, tn = (np.asarray(count, np.float64) for count in counts)  # the product would overflow integers
    return ratio(tp * tn - fp * fn, np.sqrt(np.maximum((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn), 0)))


# Results list the reported metrics in this order.
METRICS: tuple[Metric, ...] = (
    PRECISION := Metric(
        "precision",
        "precision",
        "The share of flagged rows that are positive.",
        synonyms=(Synonym("ppv", "PPV", trade_off="sensitivity"),),
        share=lambda counts: (counts.tp, counts.flagged),
        truth_needed="flagged",
        is_reported=True,
        trade_off="recall",
    ),
    RECALL := Metric(
        "recall",
        "recall",
        "The share of positives that are flagged.",
        synonyms=(Synonym("sensitivity", "sensitivity", trade_off="specificity"),),
        share=lambda counts: (counts.tp, counts.support),
        is_reported=True,
        trade_off="precision",
        asks_for_flags=True,
    ),
    F1 := f_beta(1),
    SPECIFICITY := Metric(
        "specificity",
        "specificity",
        "The share of negatives that are not flagged.",
        share=lambda counts: (counts.tn, counts.negatives),
        needs_negatives=True,
        is_reported=True,
        trade_off="sensitivity",
    ),
    NPV := Metric(
        "npv",
        "NPV",
        "The negative predictive value: the share of unflagged rows that are negative.",
        share=lambda counts: (counts.tn, counts.tn + counts.fn),
        needs_negatives=True,
        truth_needed="unflagged",
        is_reported=True,
        trade_off="specificity",
        asks_for_flags=True,
    ),
    FPR := Metric(
        "fpr",
        "false-positive rate",
        "The false-positive rate: the share of negatives that are flagged.",
        short_title="FPR",
        share=lambda counts: (counts.fp, counts.negatives),
        lower_is_better=True,
        unit="percent",
        needs_negatives=True,
        is_reported=True,
        trade_off="recall",
    ),
    Metric(
        "mcc",
        "MCC",
        "Matthews correlation between the flags and the truth.",
        formula=_matthews_correlation,
        limits=(-1.0, 1.0),
        needs_negatives=True,
        interval="fisher",
        is_reported=True,
        is_objective=True,
    ),
    FLAGGED := Metric(
        "flagged",
        "flagged share",
        "The share of rows that are flagged.",
        short_title="flagged",
        share=lambda counts: (counts.flagged, counts.total),
        lower_is_better=True,
        unit="percent",
        truth_needed="none",
        is_reported=True,
        trade_off="recall",
    ),
    ACCURACY := Metric(
        "accuracy",
        "accuracy",
        "The share of decisions that are right, which for a rare label is high even if nothing is flagged.",
        share=lambda counts: (counts.tp + counts.tn, counts.total),
        needs_negatives=True,
        interval=None,
        is_reported=True,
    ),
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        "The mean of recall and specificity.",
        # As in scikit-learn, a class that has no rows is left out of the mean.
        formula=lambda counts: ratio(
            RECALL.of(counts) + SPECIFICITY.of(counts), np.add(counts.support > 0, counts.negatives > 0, dtype=int)
        ),
        needs_negatives=True,
        is_reported=True,
        is_objective=True,
    ),
    Metric(
        "youden",
        "Youden's J",
        "Recall minus the false-positive rate.",
        formula=lambda counts: RECALL.of(counts) - FPR.of(counts),
        limits=(-1.0, 1.0),
        needs_negatives=True,
        is_objective=True,
    ),
    COST := cost(),  # a goal gives it its prices
    ROC_AUC := Metric(
        "roc_auc",
        "ROC-AUC",
        "The chance that a positive scores above a negative, whatever the threshold.",
        synonyms=(Synonym("auc", "AUC"),),
        source="ranking",
        needs_negatives=True,
        is_reported=True,
    ),
    AVERAGE_PRECISION := Metric(
        "average_precision",
        "average precision",
        "Average precision: the area under the precision-recall curve.",
        short_title="AP",
        synonyms=(Synonym("ap", "AP"),),
        source="ranking",
        is_reported=True,
    ),
    REVIEW_SHARE := Metric(
        "review",
        "share in review",
        "The share of rows that go to a person.",
        short_title="in review",
        source="rows",
        lower_is_better=True,
        unit="percent",
        truth_needed="none",
    ),
    COVERAGE := Coverage(
        "coverage",
        "coverage",
        "The share of rows that a multi-class model answers; it abstains on the rest.",
        share=lambda counts: (counts.flagged, counts.total),
        source="rows",
    ),
)

# F1 equals 2J / (1 + J), where J is the Jaccard index. J is a share, so we compute F1's interval from that of J.
# Users cannot ask for this metric.
JACCARD = Metric(
    "jaccard",
    "Jaccard index",
    "The share of true positives among the rows that are flagged or positive.",
    share=lambda counts: (counts.tp, counts.flagged + counts.fn),
)

_BY_NAME = {metric.key: metric for metric in METRICS} | {
    synonym.name: replace(metric, title=synonym.title, trade_off=synonym.trade_off)
    for metric in METRICS
    for synonym in metric.synonyms
}
NAMES = tuple(_BY_NAME)  # every key and synonym

# What every result shows, for each label and on average.
MAIN_METRICS = (PRECISION, RECALL, F1)
MAIN_KEYS = tuple(metric.key for metric in MAIN_METRICS)
# The areas under the curves, in the order of `Dataset.areas`.
AREA_KEYS = (ROC_AUC.key, AVERAGE_PRECISION.key)


def find_metric(name: str) -> Metric | None:
    """Return the metric with this key or synonym, or None if there is none. F-scores such as "f0.5" are found too."""
    if name not in _BY_NAME and re.fullmatch(r"f\d+(\.\d+)?(e-\d+)?", name):
        return f_beta(float(name[1:]))
    return _BY_NAME.get(name)


def metric_named(name: str) -> Metric:
    """Return the metric with this key or synonym. Raise KeyError if there is none."""
    if (metric := find_metric(name)) is None:
        raise KeyError(name)
    return metric


def reported_metrics(has_negatives: bool) -> tuple[Metric, ...]:
    """Return the metrics that `evaluate` computes from each label's four counts and can give an interval for.

    Accuracy, ROC-AUC and average precision are not included, because the dataset computes them. For spans,
    `has_negatives` is false, which leaves out the flagged share and every metric that needs true negatives.
    """
    reported = (metric for metric in METRICS if metric.is_reported and metric.source == "counts" and metric.interval)
    return tuple(metric for metric in reported if has_negatives or not (metric.needs_negatives or metric == FLAGGED))
