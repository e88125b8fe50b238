"""Tuning on scores with no truth, which can meet a budget and claim nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cutline.core.dataset import Dataset
from cutline.core.finding import Finding
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import Goal

NEEDS_NO_TRUTH = {"flagged", "threshold", "review", "coverage"}
NO_TRUTH = Finding(
    "no-truth",
    "These scores have no truth, so nothing is known of precision or recall. `cutline sample` picks rows to label.",
)


def refuse_what_needs_truth(dataset: Dataset, goals: Iterable[Goal]) -> None:
    for goal in goals:
        if goal.needs_truth:
            raise InputError(
                f"the goal {quoted(goal.text)} needs truth, and these scores have none. Give the truth, label a few "
                "rows with `cutline sample`, or tune for a budget such as flagged<=3%."
            )
    if dataset.population.shares:
        raise InputError("a prevalence rescales the negatives, and these scores have no truth. Leave it out.")


def without_claims(tuned: Thresholds) -> Thresholds:
    """`tuned` on a dataset from `without_truth`, less all that rests on the truth that stood in."""
    record = replace(
        tuned.record,
        labels=tuple(map(_label, tuned.record.labels)),
        expected={key: _unknown(key, value) for key, value in tuned.record.expected.items()},
        data={key: value for key, value in tuned.record.data.items() if key != "fingerprint"},
        findings=(*tuned.record.findings, NO_TRUTH.to_dict()),
    )
    return Thresholds(tuned.rule, record)


def _label(label: LabelRecord) -> LabelRecord:
    more = dict(label.more)
    if histogram := more.get("histogram"):
        more["histogram"] = {"unknown" if key == "negatives" else key: value for key, value in histogram.items()}
    return replace(label, band=None, expected=_unknown("", label.expected), tuned_on={}, more=more)


def _unknown(key: str, value: Any) -> Any:
    """The same keys, with None for each figure that needs truth."""
    if key == "goal":
        return value | {"figures": [figure for figure in value["figures"] if figure["key"] in NEEDS_NO_TRUTH]}
    if isinstance(value, dict):
        return {inner: _unknown(inner, part) for inner, part in value.items()}
    return value if key in NEEDS_NO_TRUTH else None
