"""Tuning on scores with no truth, which can meet a budget and claim nothing else."""

from dataclasses import replace
from typing import Any

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import F1, goals_for
from cutline.tuning.request import Request
from cutline.tuning.review import NO_REVIEW
from cutline.tuning.tune import tune_dataset

NEED_NO_TRUTH = {"flagged", "threshold", "review", "rows"}  # keys of `expected`
SAID_OF_THE_TRUTH = ("review_figures", "coverage", "accuracy_when_answered")  # told in sentences that need them all
FINDINGS_OF_THE_TRUTH = ("slicing-helps", "slicing-does-not-help")
NO_TRUTH = Finding(
    "no-truth",
    "These scores have no truth, so nothing is known of precision or recall. `cutline sample` picks rows to label.",
)


def tune_budgets(dataset: Dataset, request: Request) -> Thresholds:
    """`dataset` is from `without_truth`. The tuner sees only negatives, and all that rests on those is taken out."""
    _refuse_what_needs_truth(dataset, request)
    assumed = [note for note in dataset.notes if note.severity != "note"]
    tuned = tune_dataset(dataset, findings=assumed, **request.for_tuning())
    expected = {key: value for key, value in tuned.record.expected.items() if key not in SAID_OF_THE_TRUTH}
    record = replace(
        tuned.record,
        labels=tuple(map(_label, tuned.record.labels)),
        expected=_without_figures("", expected),
        data={key: value for key, value in tuned.record.data.items() if key != "fingerprint"},
        findings=(*(one for one in tuned.findings if one["code"] not in FINDINGS_OF_THE_TRUTH), NO_TRUTH.to_dict()),
    )
    return Thresholds(tuned.rule, record)


def _refuse_what_needs_truth(dataset: Dataset, request: Request) -> None:
    locked = request.locks.labels if request.locks else ()
    for level in goals_for(dataset, request.goal or F1), goals_for(dataset, request.review or NO_REVIEW, NO_REVIEW):
        if goal := next((one for at, one in enumerate(level) if one.needs_truth and at not in locked), None):
            raise InputError(
                f"no truth was found, and the goal {quoted(goal.text)} needs it. Give a file of true labels, or name "
                "their column with --truth-column; label a few rows with `cutline sample`; or tune for a budget, such "
                "as flagged<=3%. In Python, truth comes with cutline.Predictions(scores, truth)."
            )


def _label(label: LabelRecord) -> LabelRecord:
    more = dict(label.more)
    if histogram := more.get("histogram"):
        more["histogram"] = {"unknown" if key == "negatives" else key: value for key, value in histogram.items()}
    return replace(label, band=None, expected=_without_figures("", label.expected), tuned_on={}, more=more)


def _without_figures(key: str, value: Any) -> Any:
    """The same keys, with None for each figure that needs truth."""
    if key == "goal" and "figures" in value:
        return value | {"figures": [figure for figure in value["figures"] if figure["key"] in NEED_NO_TRUTH]}
    if isinstance(value, dict):
        return {inner: _without_figures(inner, part) for inner, part in value.items()}
    return value if key in NEED_NO_TRUTH else None
