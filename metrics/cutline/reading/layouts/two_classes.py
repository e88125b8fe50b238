"""The scores of the positives in one file or array, and those of the negatives in another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cutline.errors import AmbiguityError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.options import ReadOptions
from cutline.reading.table import Field, Table, stacked

POSITIVE = column_names.vocabulary(
    "genuine pos positive positives target targets match matches matched mated same client clients member members "
    "true signal actives cases anomaly anomalies anomalous abnormal outliers fraud attack attacks malicious"
)
NEGATIVE = column_names.vocabulary(
    "impostor impostors imposter imposters neg negative negatives non not nontarget nontargets nonmatch mismatch "
    "mismatches nonmated different diff nonmember nonmembers false background decoy decoys controls normal inliers "
    "legit benign"
)
TRUTH = "(the file)"


class OneTable(NamedTuple):
    table: Table
    options: ReadOptions
    told: str


def as_one_table(held: Sequence[list[Table]], files: Sequence[str], options: ReadOptions) -> OneTable | None:
    """None unless two files have the same columns, or one has two arrays, with scores and no truth."""
    if any(len(tables) > 1 for tables in held) or options.truth_above is not None or options.truth_column:
        return None
    if len(held) == 1:
        arrays = held[0][0].fields
        is_named = len(arrays) == 2 and _positive_file([one.name for one in arrays], options.positive) is not None
        if not is_named or (len(arrays[0]) == len(arrays[1]) and options.positive is None):
            return None
        if not all(one.content == "fractions" for one in arrays) and len(arrays[0]) == len(arrays[1]):
            return None
        held, files = [[Table.of([replace(one, name="scores")])] for one in arrays], [one.name for one in arrays]
    first, second = (tables[0] for tables in held)
    if first.by_name.keys() != second.by_name.keys() or not all(map(_is_scores_alone, (first, second))):
        return None
    positive = _positive_file(files, options.positive)
    if positive is None:
        are_fractions = all(any(one.content == "fractions" for one in table.fields) for table in (first, second))
        if not are_fractions or first.rows == second.rows:  # the second may be the truth, or soft truth
            return None
        raise AmbiguityError("both files hold scores and no truth. The positives' could be", "positive", files)
    table = stacked([first, second])
    truth = Field(TRUTH, np.repeat([positive == 0, positive == 1], [first.rows, second.rows]))
    told = f"yes for the rows of {quoted(files[positive])}"
    column = options.column or (table.fields[0].name if len(table.fields) == 1 else None)
    options = replace(options, positive=None, column=column, truth_column=TRUTH)
    return OneTable(replace(table, fields=(*table.fields, truth)), options, told)


def _is_scores_alone(table: Table) -> bool:
    numbers = [one for one in table.fields if one.content in ("fractions", "integers")]
    has_truth = any(one.named and column_names.says_truth(one.name) for one in table.fields)
    return bool(numbers) and not has_truth and all(one.is_vector for one in table.fields)


def _positive_file(files: Sequence[str], asked: object) -> int | None:
    paths = [Path(name) for name in files]
    if asked is not None:
        named = [at for at, path in enumerate(paths) if str(asked) in (files[at], path.name, path.stem)]
        return named[0] if len(named) == 1 else None
    first, second = (set(column_names.words(str(path))) for path in paths)
    for at, (ours, theirs) in enumerate(((first, second), (second, first))):
        if ours & POSITIVE and (theirs - ours) & NEGATIVE and not (ours - theirs) & NEGATIVE:
            return at
    return None
