"""The layout with the positives' scores in one file or array, and the negatives' scores in another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cutline.errors import AmbiguityError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.stacking import stacked
from cutline.reading.table import Field, Table
from cutline.rule.read_options import ReadOptions

POSITIVE = column_names.vocabulary(
    "genuine pos positive positives target targets match matches matched mated same client clients member members "
    "true signal actives cases anomaly anomalies anomalous abnormal outliers fraud attack attacks malicious"
)
NEGATIVE = column_names.vocabulary(
    "impostor impostors imposter imposters neg negative negatives non not nontarget nontargets nonmatch mismatch "
    "mismatches nonmated different diff nonmember nonmembers false background decoy decoys controls normal inliers "
    "legit benign"
)
TRUTH = "(the file)"  # the name of the column that is added


class StackedClasses(NamedTuple):
    """The rows of the positives and of the negatives, combined into one table.

    Attributes:
        table: All the rows, with an added truth column that says which file each row came from.
        options: The user's options, changed so that they select the added column as the truth.
        truth_description: A phrase for the user, such as "yes for the rows of 'genuine.txt'".
    """

    table: Table
    options: ReadOptions
    truth_description: str


def stack_classes(files: Sequence[list[Table]], names: Sequence[str], options: ReadOptions) -> StackedClasses | None:
    """Stack two files that have the same columns and no truth, or the two arrays of one file. Otherwise return None.

    `files` holds the tables of each file, and `names` the files' names.
    """
    if any(len(tables) > 1 for tables in files) or options.truth_above is not None or options.truth_column:
        return None
    if len(files) == 2:
        return _stack(files[0][0], files[1][0], names, options)
    arrays = files[0][0].fields
    if not _are_one_array_per_class(arrays, options):
        return None
    first, second = (Table.of([replace(array, name="scores")]) for array in arrays)
    return _stack(first, second, [array.name for array in arrays], options)


def _are_one_array_per_class(arrays: Sequence[Field], options: ReadOptions) -> bool:
    if len(arrays) != 2 or _positive_index([array.name for array in arrays], options.positive) is None:
        return False
    # Equally long arrays are usually scores and truth, so they are two classes only if the user says so.
    is_requested = options.positive is not None and all(array.has_fractions for array in arrays)
    return is_requested or len(arrays[0]) != len(arrays[1])


def _stack(first: Table, second: Table, names: Sequence[str], options: ReadOptions) -> StackedClasses | None:
    """Concatenate two tables of scores and add the truth, or return None if they are not one table for each class."""
    if first.by_name.keys() != second.by_name.keys() or not (_has_only_scores(first) and _has_only_scores(second)):
        return None
    positive = _positive_index(names, options.positive)
    if positive is None:
        have_fractions = all(any(field.has_fractions for field in table.fields) for table in (first, second))
        if not have_fractions or first.rows == second.rows:  # the second file may be the truth, or soft truth
            return None
        raise AmbiguityError("both files hold scores and no truth. The positives' file could be", "positive", names)
    table = stacked([first, second])
    truth = Field(TRUTH, np.repeat([positive == 0, positive == 1], [first.rows, second.rows]))
    column = options.column or (table.fields[0].name if len(table.fields) == 1 else None)
    options = replace(options, positive=None, column=column, truth_column=TRUTH)
    description = f"yes for the rows of {quoted(names[positive])}"
    return StackedClasses(table.with_fields([*table.fields, truth]), options, description)


def _has_only_scores(table: Table) -> bool:
    has_numbers = any(field.content in ("fractions", "integers") for field in table.fields)
    has_truth = any(field.named and column_names.suggests_truth(field.name) for field in table.fields)
    return has_numbers and not has_truth and all(field.is_vector for field in table.fields)


def _positive_index(names: Sequence[str], requested: object) -> int | None:
    """Return the position (0 or 1) of the positives' file or array in `names`, or None if that is not clear.

    `requested` is the user's option `positive`. If it is None, words such as "genuine" and "impostor" decide.
    """
    paths = [Path(name) for name in names]
    if requested is not None:
        matches = [index for index, path in enumerate(paths) if str(requested) in (names[index], path.name, path.stem)]
        return matches[0] if len(matches) == 1 else None
    first, second = (set(column_names.words(str(path))) for path in paths)
    for index, (words, other_words) in enumerate(((first, second), (second, first))):
        if words & POSITIVE and (other_words - words) & NEGATIVE and not (words - other_words) & NEGATIVE:
            return index
    return None
