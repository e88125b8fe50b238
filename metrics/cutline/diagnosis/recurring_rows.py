"""Notices that stacked files hold the same examples, as the files of several seeds of a model do.

The copies of one example are not independent evidence, and must stay in one fold. So they become a group.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.reading import FILE, ROWS_RECUR
from cutline.diagnosis.shared_rows import TEXT_COLUMNS, row_digests, shared_rows
from cutline.finding import Finding
from cutline.phrases import quoted
from cutline.reading import column_names

EXAMPLE = "example"  # if the rows have no ids, this column is added, with the position of each row's first copy
FEWEST_CHANGES = 10  # a truth that changes less often from row to row, beyond once for each class, may just be sorted
LONGEST_PERIOD = 200  # classes that take turns repeat after at most this many rows


def grouped_if_rows_recur(dataset: Dataset) -> Dataset:
    """Return stacked files with each example's rows as a group, if examples recur. Otherwise return them unchanged."""
    if not dataset.reading.parts or dataset.reading.groups:
        return dataset
    whole = dataset.unweighted
    part_of_row = pd.factorize(whole.columns[FILE])[0]
    starts = np.flatnonzero(np.diff(part_of_row, prepend=-1))
    parts = [slice(start, stop) for start, stop in zip(starts, [*starts[1:], whole.rows], strict=True)]
    for earlier, later in _parts_with_common_keys(whole, part_of_row):
        if key := _recurring_key(_part(whole, parts[earlier]), _part(whole, parts[later])):
            return _grouped(whole, key, f"The same values of {quoted(key)} recur in the files with the same truth")
    truth, first_copy = row_digests(whole, whole)[1][0], whole.every_row.copy()
    first_with_truth: dict[bytes, slice] = {}
    for rows in parts:
        original = first_with_truth.setdefault(truth[rows].tobytes(), rows)
        if original != rows and not _follows_a_pattern(truth[rows]):
            first_copy[rows] = first_copy[original]
    if np.array_equal(first_copy, whole.every_row):
        return dataset
    return _grouped(whole.with_column(EXAMPLE, first_copy), EXAMPLE, "Files have the same truth in the same order")


def _parts_with_common_keys(whole: Dataset, part_of_row: Array) -> list[tuple[int, int]]:
    """For each file with an id or a text that an earlier file has too, return the positions of the two files."""
    pairs: set[tuple[int, int]] = set()
    for name, values in whole.columns.items():
        if name != FILE and (column_names.is_id(_as_an_id(name)) or name.lower() in TEXT_COLUMNS):
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            first_part = part_of_row[np.unique(codes, return_index=True)[1]][codes]
            recurring = pd.DataFrame({"earlier": first_part, "later": part_of_row})[first_part != part_of_row]
            commonest_first = recurring.value_counts().reset_index()
            best = commonest_first.drop_duplicates("later")
            pairs.update(zip(best["earlier"], best["later"], strict=True))
    return sorted(pairs)


def _part(whole: Dataset, rows: slice) -> Dataset:
    """Return one file's rows. A row index, which a shuffle may have kept, is renamed so that it counts as an id."""
    part = whole.subset(rows)
    return replace(part, columns={_as_an_id(name): values for name, values in part.columns.items() if name != FILE})


def _as_an_id(name: str) -> str:
    return f"{name} id" if column_names.is_index(name) else name


def _recurring_key(first: Dataset, other: Dataset) -> str | None:
    """Return the column by which rows of `first` recur in `other`, or None. A few equal texts are not enough."""
    matches = shared_rows(first, other.columns, other).matches
    shares = {match.key: match.rows.mean() for match in matches if match.meaning == "copies"}
    for name in sorted(first.columns, key=lambda name: (name.lower() in TEXT_COLUMNS, name != first.id_column)):
        if shares.get(quoted(name), 0) > (0.1 if name.lower() in TEXT_COLUMNS else 0):
            return name.removesuffix(" id") if column_names.is_index(name.removesuffix(" id")) else name
    return None


def _follows_a_pattern(truth: Array) -> bool:
    """Return whether the rows are sorted by their truth, or their classes take turns."""
    is_sorted = np.count_nonzero(truth[1:] != truth[:-1]) < FEWEST_CHANGES + min(len(np.unique(truth)), len(truth) // 4)
    periods = range(1, min(LONGEST_PERIOD, len(truth) // 2))
    return bool(is_sorted) or any(np.array_equal(truth[period:], truth[:-period]) for period in periods)


def _grouped(dataset: Dataset, column: str, cause: str) -> Dataset:
    message = (
        f"{cause}, as with several seeds of one model. So the rows of one {quoted(column)} count as a group: they "
        "stay in one fold, and do not narrow the intervals as independent rows would."
    )
    return dataset.with_reading([Finding(ROWS_RECUR, message)], groups=column).with_population(dataset.population)
