"""Detects data leakage: rows of the open data that are also in the training file or in the test file."""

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

TEXT_COLUMNS = (*column_names.TEXTS, "title", "description", "comment", "comment_text")
LEAST_DISTINCT = 0.05  # a column with fewer distinct values per row is a category, even if it is called an id


def _is_text(name: str) -> bool:
    return name.lower() in TEXT_COLUMNS


def _normalized(name: str, values: Any) -> Any:
    """Return a column as stripped text. In a column of texts, letter case and runs of spaces are ignored too."""
    texts = id_texts(values).str.strip().fillna("")
    return texts.str.lower().str.replace(r"\s+", " ", regex=True) if _is_text(name) else texts


def _are_row_numbers(ids: Any) -> bool:
    """Return whether the ids are consecutive integers that start at 0 or 1, in any order."""
    if not (ids.is_unique and ids.str.fullmatch(r"\d{1,15}").all()):
        return False
    numbers = ids.astype(np.int64)
    return bool(numbers.min() <= 1 and numbers.max() - numbers.min() == len(ids) - 1)


def _restarts_in_each_file(name: str, here: Mapping[str, Any], there: Mapping[str, Any]) -> bool:
    """Return whether the id column `name` was numbered separately in each file, so that equal ids prove nothing.

    This is assumed if both files hold row numbers, or if most rows with equal ids have different texts. `here` and
    `there` hold the two files' columns by name.
    """
    if _are_row_numbers(here[name]) and _are_row_numbers(there[name]):
        return True
    if not (here[name].is_unique and there[name].is_unique):  # such as a patient's id, whose texts may well differ
        return False
    positions = pd.Index(there[name]).get_indexer(here[name])
    in_both = positions >= 0
    return bool(in_both.any()) and any(
        (here[text].to_numpy()[in_both] != there[text].to_numpy()[positions[in_both]]).mean() > 0.5
        for text in filter(_is_text, here)
    )


def shared_rows_by_column(dataset: Dataset, other_columns: Mapping[str, Any]) -> dict[str, Array]:
    """For each id or text column that both files have, return a mask of the rows whose value is in the other file."""
    names = [name for name in dataset.columns if name in other_columns and (_is_text(name) or column_names.is_id(name))]
    here = {name: _normalized(name, dataset.columns[name]) for name in names}
    there = {name: _normalized(name, other_columns[name]) for name in names}

    def identifies_rows(name: str) -> bool:
        is_a_category = here[name].nunique() < LEAST_DISTINCT * dataset.rows
        return _is_text(name) or not (is_a_category or _restarts_in_each_file(name, here, there))

    return {
        name: (here[name].isin(there[name]) & (here[name] != "")).to_numpy() for name in filter(identifies_rows, names)
    }


@cached_per_object
def _rows_in_training(dataset: Dataset, training: Training) -> tuple[Array, list[str]]:
    """Return a mask of the rows that are also in the training file, and the names of the columns that matched."""
    found = {name: rows for name, rows in shared_rows_by_column(dataset, training.columns).items() if rows.any()}
    return np.any([np.zeros(dataset.rows, bool), *found.values()], axis=0), list(found)


def leakage_findings(decisions: Decisions, training: Training) -> Iterator[Finding]:
    """Report rows that are also in the training file, and what F1 would be without them."""
    dataset = decisions.dataset
    is_shared, columns = _rows_in_training(dataset, training)
    if not (count := int(is_shared.sum())):
        return
    message = (
        f"{count:,} of {counted(dataset.rows, 'row')} share their {' or '.join(map(quoted, columns))} with the "
        "training file. "
    )
    if count < dataset.rows:
        now = dataset.averages(decisions.counts)
        clean = dataset.averages(dataset.tally(decisions.row_cuts(), is_shared.astype(np.int64), 2)[0])
        message += (
            f"Without them, macro-F1 is {clean['macro']['f1']:.3f}, not {now['macro']['f1']:.3f}, and micro-F1 "
            f"{clean['micro']['f1']:.3f}, not {now['micro']['f1']:.3f}. "
        )
    yield Finding("possible-leakage", message + "Split the data so that no such row is on both sides.", (), "grave")


def is_the_same_data(dataset: Dataset, other: Dataset) -> bool:
    """Return whether both hold the same scores and truth, in any order and under any names."""
    if (dataset.rows, len(dataset.names)) != (other.rows, len(other.names)):
        return False
    by_name = set(dataset.names) == set(other.names)
    labels = np.array([other.index(name) for name in dataset.names]) if by_name else np.arange(len(other.names))
    return other.fingerprint_as(dataset.names, labels) == dataset.fingerprint


def held_out_findings(dataset: Dataset, test: Dataset) -> Iterator[Finding]:
    """Report a test file that holds the same rows as the dataset."""
    if is_the_same_data(dataset, test):
        message = "The test file holds the same rows that the thresholds are set on, so it tests nothing. Give others."
        yield Finding("test-not-held-out", message, severity="grave")
