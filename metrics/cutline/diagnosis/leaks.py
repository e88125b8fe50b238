"""Reports data leakage: rows that are in two of the open file, the test file and the training file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.corrections import uncorrected
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.checks import Check
from cutline.diagnosis.shared_rows import SCORES, Meaning, SharedRows
from cutline.finding import Finding, Severity
from cutline.phrases import counted
from cutline.rule.names import order_of_same_labels

NOTHING_TO_COMPARE = "No id, text or score tells the rows of both files apart. Save an id or the text of each row."
ONLY_SCORES = (
    "Compared only the scores, which can miss a few rows, or any that another checkpoint scored. Save an id to be sure."
)
IDS_IGNORED = "The ids match, but were ignored, as each file may number its own rows. Save the text or a unique id."
SPLIT_BY_GROUP = "If the model must work on new ones, split the data by that column."
SAME_ROWS = Finding(
    "test-not-held-out",
    "The test file holds the same rows that the thresholds are set on, so it tests nothing. Give others.",
    severity="grave",
)


class _Report(NamedTuple):
    """How to report a kind of match with the training file. `line` follows "120 rows" on a page."""

    code: str
    severity: Severity
    line: str
    advice: str


_REPORTS: dict[Meaning, _Report] = {
    "copies": _Report(
        "possible-leakage",
        "grave",
        "also in the training file",
        "Split the data so that no such row is on both sides.",
    ),
    "telling groups": _Report(
        "possible-leakage",
        "grave",
        "closely related to training rows",
        f"Rows with the same value mostly have the same truth, so the model may just recognise them. {SPLIT_BY_GROUP}",
    ),
    "close groups": _Report(
        "possible-leakage",
        "warning",
        "possibly related to training rows",
        f"Rows with the same value may be alike, as a patient's are, so the model may recognise them. {SPLIT_BY_GROUP}",
    ),
    "groups": _Report(
        "shared-values",
        "note",
        "from groups that the training file has too",
        f"A random split does that, and there is no sign that it gives the truth away. {SPLIT_BY_GROUP}",
    ),
    "common texts": _Report(
        "shared-values",
        "note",
        "with a short text that the training file has too",
        "That many short texts can recur by chance. If they are copies of the same rows, remove them from one file.",
    ),
    "row numbers": _Report(
        "shared-values",
        "note",
        "numbered like training rows, which may or may not be a leak",
        "These ids were ignored: they count from the start in both files, as row numbers do, and no truth shows "
        "whether the rows are the same. If an id means the same row in both files, this is a leak.",
    ),
}


def training_leak_check(problem: str, shared: SharedRows, decisions: Decisions | None, noun: str) -> Check:
    """Report the rows that a file shares with the training file.

    Args:
        decisions: The unweighted decisions on that file, to say what F1 would be without those rows.
        noun: What to call one of its rows: "row" or "test row".
    """
    findings = []
    for meaning, rows, keys in _by_meaning(shared):
        report = _REPORTS[meaning]
        message = f"{_share(rows, noun, keys)} the training file. {_f1_without(rows, decisions)}{report.advice}"
        summary = f"{counted(rows.sum(), f'{noun} is', f'{noun}s are')} {report.line}"
        findings.append(Finding(report.code, message, (), report.severity, summary))
    return _check(problem, shared, findings)


def held_out_check(problem: str, shared: SharedRows, on_test: Decisions | None) -> Check:
    """Report test rows that are also in the open file. Shared groups do no harm there, as no model learns from them."""
    findings = []
    for meaning, rows, keys in _by_meaning(shared):
        if meaning == "copies":
            message = (
                f"{_share(rows, 'test row', keys)} the rows that the thresholds are set on, so the test is not "
                f"independent. {_f1_without(rows, on_test)}Remove them from one of the files."
            )
            summary = f"{counted(rows.sum(), 'test row is', 'test rows are')} also in the open file"
            findings.append(Finding("test-not-held-out", message, (), "grave", summary))
    return _check(problem, shared, findings)


def _check(problem: str, shared: SharedRows, findings: list[Finding]) -> Check:
    how = f"Compared the rows by their {' and '.join(shared.keys)}." if shared.keys else NOTHING_TO_COMPARE
    if shared.keys == (SCORES,) and not findings:
        how = ONLY_SCORES
    if set(shared.keys) <= {SCORES} and any(match.meaning == "row numbers" for match in shared.matches):
        return Check(problem, IDS_IGNORED, tuple(findings), was_made=False)
    return Check(problem, how, tuple(findings), was_made=bool(shared.keys))


def _by_meaning(shared: SharedRows) -> Iterator[tuple[Meaning, Array, list[str]]]:
    """Yield each meaning that adds rows to the more serious ones, with a mask of its rows and the keys that matched."""
    reported = np.False_
    for meaning in _REPORTS:
        if matches := [match for match in shared.matches if match.meaning == meaning]:
            rows = np.any([match.rows for match in matches], axis=0)
            if (rows & ~reported).any():
                yield meaning, rows, [match.key for match in matches]
            reported = reported | rows


def _share(rows: Array, noun: str, keys: list[str]) -> str:
    """Return the start of a sentence, such as "12 of 800 rows share their 'id' with"."""
    return f"{rows.sum():,} of {counted(len(rows), noun)} share their {' or '.join(keys)} with"


def _f1_without(rows: Array, decisions: Decisions | None) -> str:
    """Return a sentence on F1 without the masked rows, with a trailing space, or "" if no row would be left."""
    if decisions is None or rows.all():
        return ""
    dataset = decisions.dataset
    now = dataset.averages(decisions.counts)
    clean = dataset.averages(dataset.tally(decisions.row_cuts(), rows.astype(np.int64), 2)[0])
    if len(dataset.names) == 1:
        return f"Without them, F1 is {clean['macro']['f1']:.3f}, not {now['macro']['f1']:.3f}. "
    return (
        f"Without them, macro-F1 is {clean['macro']['f1']:.3f}, not {now['macro']['f1']:.3f}, and micro-F1 "
        f"{clean['micro']['f1']:.3f}, not {now['micro']['f1']:.3f}. "
    )


def is_the_same_data(dataset: Dataset, other: Dataset) -> bool:
    """Return whether both hold the same scores and truth, in any order and under any names."""
    if (dataset.rows, len(dataset.names)) != (other.rows, len(other.names)):
        return False
    labels = np.array(order_of_same_labels(dataset.names, other.names) or range(len(other.names)))
    return uncorrected(other).fingerprint_as(dataset.names, labels) == uncorrected(dataset).fingerprint
