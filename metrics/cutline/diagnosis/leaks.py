"""Rows that stand on both sides of a split."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.finding import Finding
from cutline.phrases import counted, quoted
from cutline.reading import column_names
from cutline.reading.joining import id_texts
from cutline.reading.training_files import Training

TEXTS = (*column_names.TEXTS, "title", "description", "comment", "comment_text")
LEAST_DISTINCT = 0.05  # a column with fewer distinct values a row is a category that is merely called an id


def _is_text(name: str) -> bool:
    return name.lower() in TEXTS


def _comparable(name: str, values: Any) -> Any:
    texts = id_texts(values).str.strip().fillna("")
    return texts.str.lower().str.replace(r"\s+", " ", regex=True) if _is_text(name) else texts


def _numbers_the_rows(ids: Any) -> bool:
    """From 0 or 1, in any order."""
    if not (ids.is_unique and ids.str.fullmatch(r"\d{1,15}").all()):
        return False
    numbers = ids.astype(np.int64)
    return bool(numbers.min() <= 1 and numbers.max() - numbers.min() == len(ids) - 1)


def _restarts(name: str, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """Whether each file numbers its own rows: both count from the start, or one id has different texts in each."""
    if _numbers_the_rows(ours[name]) and _numbers_the_rows(theirs[name]):
        return True
    if not (ours[name].is_unique and theirs[name].is_unique):  # a patient's id, under which texts may well differ
        return False
    places = pd.Index(theirs[name]).get_indexer(ours[name])
    both = places >= 0
    texts = ((ours[text].to_numpy()[both], theirs[text].to_numpy()[places[both]]) for text in ours if _is_text(text))
    return bool(both.any()) and any((here != there).mean() > 0.5 for here, there in texts)


def _telling_columns(dataset: Dataset, others: Mapping[str, Any]) -> dict[str, Array]:
    """For each column that can show a shared row: which of the dataset's rows it shows."""
    names = [name for name in dataset.columns if name in others and (_is_text(name) or column_names.is_id(name))]
    ours, theirs = ({name: _comparable(name, side[name]) for name in names} for side in (dataset.columns, others))

    def tells(name: str) -> bool:
        is_a_category = ours[name].nunique() < LEAST_DISTINCT * dataset.rows
        return _is_text(name) or not (is_a_category or _restarts(name, ours, theirs))

    return {name: (ours[name].isin(theirs[name]) & (ours[name] != "")).to_numpy() for name in filter(tells, names)}


def columns_to_compare(dataset: Dataset, others: Mapping[str, Any]) -> list[str]:
    return list(_telling_columns(dataset, others))


@cached_per_object
def _shared_with(dataset: Dataset, other: Training | Dataset) -> tuple[Array, str]:
    """Which rows have an id or a text that the other file has too, and the columns that showed it."""
    found = {name: rows for name, rows in _telling_columns(dataset, other.columns).items() if rows.any()}
    return np.any([np.zeros(dataset.rows, bool), *found.values()], axis=0), " or ".join(map(quoted, found))


def leakage_findings(decisions: Decisions, training: Training) -> Iterator[Finding]:
    dataset = decisions.dataset
    shared, by = _shared_with(dataset, training)
    if count := int(shared.sum()):
        now = dataset.averages(decisions.counts)
        clean = dataset.averages(dataset.tally(decisions.row_cuts(), shared.astype(np.int64), 2)[0])
        without = (
            f"Without them, macro-F1 is {clean['macro']['f1']:.3f}, not {now['macro']['f1']:.3f}, and micro-F1 "
            f"{clean['micro']['f1']:.3f}, not {now['micro']['f1']:.3f}. "
        )
        message = (
            f"{count:,} of {counted(dataset.rows, 'row')} share their {by} with the training file. "
            f"{without if count < dataset.rows else ''}Split the data so that no such row is on both sides."
        )
        yield Finding("possible-leakage", message, severity="grave")


def is_the_same_data(dataset: Dataset, other: Dataset) -> bool:
    """Whether both hold the same scores and truth, in any order and under any names."""
    if (dataset.rows, len(dataset.names)) != (other.rows, len(other.names)):
        return False
    by_name = set(dataset.names) == set(other.names)
    labels = np.array([other.index(name) for name in dataset.names]) if by_name else np.arange(len(other.names))
    return other.fingerprint_as(dataset.names, labels) == dataset.fingerprint


def test_findings(dataset: Dataset, test: Dataset) -> Iterator[Finding]:
    if is_the_same_data(dataset, test):
        message = "The test file holds the very rows that the thresholds are set on, so it tests nothing. Give others."
        yield Finding("test-not-held-out", message, severity="grave")
