"""Metrics of all labels together. Each is an entry of the table in `metrics.py`, applied to other counts.

| average | what is counted |
|---|---|
| any | Rows. A row is positive ("harmful") if any label is true, and flagged if any label is flagged. |
| micro | All labels' decisions, added together. |
| samples | Each row's own labels. The metric is computed for each row, and then averaged over the rows. |
| answers | The rows that a multi-class model answers. Its only metric is the coverage. |

`stats.joint_counts` makes these counts from a dataset.
"""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from cutline.measures.metrics import COVERAGE, FLAGGED, FPR, PRECISION, RECALL, Metric, find_metric, metric_named
from cutline.phrases import metric_text, share_text

ANY, MICRO, SAMPLES, ANSWERS = "any", "micro", "samples", "answers"
HARMLESS_IN_WORDS = (
    "A row counts as harmful if it has any true label, and as harmless if it has none. It is blocked if any label "
    "flags it."
)
# The title, the short title and the description of those metrics of whole rows that have a name in plain words.
_WORDS_FOR_ROWS = {
    FPR.key: (
        "share of harmless rows blocked",
        "harmless blocked",
        "Of the rows with no true label, the share that any label flags.",
    ),
    RECALL.key: (
        "share of harmful rows caught",
        "harmful caught",
        "Of the rows with some true label, the share that any label flags.",
    ),
    FLAGGED.key: ("share of rows with any flag", "rows flagged", "The share of rows that any label flags."),
    PRECISION.key: (
        "share of blocked rows that are harmful",
        "blocked rightly",
        "Of the rows that any label flags, the share that has some true label.",
    ),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class JointMetric(Metric):
    """The metric `base` under an `average` over all labels. Its key joins the two, as in "any_fpr"."""

    average: str
    base: Metric

    @property
    def name(self) -> str:
        return self.key.replace("_", "-")

    @property
    def formula_key(self) -> str:
        return self.base.formula_key

    @property
    def traded_off(self) -> "JointMetric":
        return ANSWERED_RIGHT if self.average == ANSWERS else joint_metric_named(str(self.trade_off))

    @property
    def counts_rows(self) -> bool:
        """Whether it must know which decisions share a row. The labels' own counts are then not enough."""
        return self.average in (ANY, SAMPLES)

    def title_over(self, labels: int) -> str:
        return self.title

    def __reduce__(self) -> tuple[Any, ...]:
        return joint_metric_named, (self.key,)


def _from_the_table(average: str, base: Metric, **changes: Any) -> JointMetric:
    settings = {field.name: getattr(base, field.name) for field in fields(Metric)}
    settings |= {"key": f"{average}_{base.key}", "title": f"{average}-{base.short_title or base.title}"}
    settings |= {"short_title": "", "synonyms": (), "formula": base.of}
    settings |= {"trade_off": base.trade_off and f"{average}_{base.traded_off.key}"}
    return JointMetric(**settings | changes, average=average, base=base)


@cache
def joint_metric(average: str, metric: Metric) -> JointMetric:
    """Return `metric`, which must be one of the four counts, under the average `ANY`, `MICRO` or `SAMPLES`."""
    if metric.name != metric.key:  # a synonym
        return joint_metric(average, metric_named(metric.key))
    if average == SAMPLES:  # The rows' values are added up in TP, and what they lack of 1 in FN.
        description = f"The {metric.title} of each row's own labels, averaged over the rows."
        return _from_the_table(average, metric, description=description, share=RECALL.share, formula=RECALL.of)
    if average == MICRO:
        description = f"The {metric.title} of all labels' decisions together."
        return _from_the_table(average, metric, description=description)
    if metric.key not in _WORDS_FOR_ROWS:
        description = f"The {metric.title} of whole rows. {HARMLESS_IN_WORDS}"
        return _from_the_table(average, metric, description=description)
    words = dict(zip(("title", "short_title", "description"), _WORDS_FOR_ROWS[metric.key], strict=True))
    rows = _from_the_table(average, metric, **words, unit="percent")
    return replace(rows, trade_off=f"{ANY}_{FPR.key}") if metric == RECALL else rows


ANY_FPR, ANY_RECALL, ANY_FLAGGED = (joint_metric(ANY, metric) for metric in (FPR, RECALL, FLAGGED))
MICRO_PRECISION = joint_metric(MICRO, PRECISION)
ANSWERED = _from_the_table(
    ANSWERS,
    COVERAGE,
    key=COVERAGE.key,
    title=COVERAGE.title,
    short_title="rows answered",
    unit="percent",
    truth_needed="none",
    trade_off=MICRO_PRECISION.key,
    asks_for_flags=True,
)
# What micro-precision means for a multi-class model, which gives at most one answer for each row.
ANSWERED_RIGHT = replace(
    MICRO_PRECISION,
    title="share of answers that are right",
    short_title="answered right",
    description="The share of answered rows whose class is right.",
    unit="percent",
    trade_off=ANSWERED.key,
)


def find_joint_metric(key: str) -> JointMetric | None:
    """Return the joint metric with this key, such as "any_fpr" or "coverage", or None if there is none."""
    if key == ANSWERED.key:
        return ANSWERED
    average, _, name = key.partition("_")
    metric = find_metric(name)
    return joint_metric(average, metric) if metric and average in (ANY, MICRO, SAMPLES) else None


def goal_value_text(key: str, title: str, value: float | None) -> str:
    """Write the value of a goal's metric, which has this `key` and `title`. A joint share of rows is a percentage."""
    metric = ANSWERED_RIGHT if title == ANSWERED_RIGHT.title else find_joint_metric(key)
    return share_text(value) if value is not None and metric and metric.unit == "percent" else metric_text(value)


def joint_metric_named(key: str) -> JointMetric:
    """Return the joint metric with this key. Raise KeyError if there is none."""
    if (metric := find_joint_metric(key)) is None:
        raise KeyError(key)
    return metric
