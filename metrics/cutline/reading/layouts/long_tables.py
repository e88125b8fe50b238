"""Pivot a long table, which has a row for each id and label, into a wide one with a row for each id."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, objects
from cutline.data.sparse_matrix import Sparse
from cutline.data.truth import yes_or_no
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.column_names import has_word, suggests_scores, suggests_truth
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

LABEL_WORDS = column_names.TRUTH - {"y"} | {"variable", "finding", "task", "target", "emotion", "topic", "code", "term"}
MOST_COLUMNS = 40
# A long table has at most this ratio of distinct ids to rows. Above it, repeated ids are taken as duplicate rows.
MOST_IDS_PER_ROW = 0.75
MOST_DUPLICATES = 0.02  # if a larger share of (id, label) pairs is repeated, the table is not long at all


def with_long_headings(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Name the columns of long tables that have no header. Any other tables are returned unchanged.

    The scores' columns are id, label and score. The truth's are id and label, with or without a yes or no.
    """
    has_header = all(field.named for field in scores.fields)
    if not has_header and not _is_keyed_by_pairs(scores):
        return scores, truth
    has_every_pair = not has_header and scores.rows == len(scores.fields[0].distinct) * len(scores.fields[1].distinct)
    if scores is not truth:
        return _name_two_files(scores, truth, has_header, has_every_pair)
    if has_every_pair or (not has_header and len(scores.fields) == 3 and scores.fields[1].is_text):
        scores = _name_columns(scores)
    return scores, scores


def _name_two_files(scores: Table, truth: Table, has_header: bool, has_every_pair: bool) -> tuple[Table, Table]:
    """Do the work of `with_long_headings` when the scores and the truth are in separate files.

    `has_header` is whether the scores' file has a header. `has_every_pair` is whether it has a row for every
    combination of the values in its first two columns.
    """
    if any(field.named or not field.is_vector for field in truth.fields) or len(truth.fields) not in (2, 3):
        return (_name_columns(scores) if len(truth.fields) > 1 and not has_header else scores), truth
    if len(truth.fields) == 3 and truth.fields[2].distinct == ["1"]:  # it lists only the positive pairs
        truth = truth.with_fields(truth.fields[:2])
    if has_header:
        return scores, _name_columns(truth) if "long" in pivot_if_long(scores).facts else truth
    if has_every_pair or len(truth.fields) == 2:
        return _name_columns(scores), _name_columns(truth)
    pair = ("first id", "second id")  # verification trials, such as a speaker and an utterance
    return _name_columns(scores, pair), _name_columns(truth, pair)


def _is_keyed_by_pairs(table: Table) -> bool:
    """Return whether the first two columns identify a row only together, and one other column holds fractions."""
    keys, rest = table.fields[:2], table.fields[2:]
    if len(rest) not in (1, 2) or not table.is_flat or sum(field.has_fractions for field in rest) != 1:
        return False
    if not all(key.content in ("text", "integers") and len(key.distinct) < table.rows for key in keys):
        return False
    return not pd.DataFrame(dict(enumerate(key.values for key in keys))).duplicated().any()


def _name_columns(table: Table, keys: tuple[str, str] = ("id", "label")) -> Table:
    """Name the first two columns `keys`. Name each other column "score" if it holds fractions, or else "truth"."""
    names = [*keys, *("score" if field.has_fractions else "truth" for field in table.fields[2:])]
    return Table.of(replace(field, name=name, named=True) for field, name in zip(table.fields, names, strict=True))


def pivot_if_long(table: Table, is_truth: bool = False) -> Table:
    """Pivot a long table so that it has one row for each id. Any other table is returned unchanged.

    After a pivot, `facts["long"]` is the name of the column that held the labels. `is_truth` is True for a file that
    holds only truth, so that no column of scores is expected.
    """
    fields = table.fields
    if not 1 < len(fields) < MOST_COLUMNS or not all(field.named for field in fields) or not table.is_flat:
        return table
    label_columns = list(filter(_is_label_column, fields))
    scores = [field for field in fields if field not in label_columns and _could_be_scores(field)]
    if len(scores) > 1 and sum(suggests_scores(field.name) for field in scores) not in (1, 2):
        return table  # it is already wide
    ids = [field for field in fields if _is_id_name(field.name)]
    if ids and (scores or is_truth):
        label_columns += [field for field in fields if field not in (*label_columns, *ids) and _could_be_labels(field)]
    for label in label_columns:
        columns, names = pd.factorize(label.values)
        if len(names) < 2 or columns.min() < 0:
            continue
        if (rows := _wide_rows(table, ids, label, columns, is_truth) if ids or scores else None) is not None:
            return _pivot(table, label, rows, columns, [value_text(name) for name in names])
    return table


def _is_label_column(field: Field) -> bool:
    """Return whether a column's name and values say that it holds each row's label."""
    name = field.name
    if not has_word(name, LABEL_WORDS) or has_word(name, column_names.PREDICTED | column_names.SURELY_TRUTH):
        return False
    may_be_numbered = has_word(name, column_names.TRUTH | {"code", "term"})
    if field.has_fractions:  # codes such as 401.9
        return may_be_numbered and not field.is_text and not suggests_scores(name) and bool(field.sample.min() > 1)
    return field.content == "text" or (field.content == "integers" and may_be_numbered)


def _could_be_labels(field: Field) -> bool:
    return field.content == "text" and not column_names.has_role(field.name) and not field.is_identifying


def _could_be_scores(field: Field) -> bool:
    return field.has_fractions and not column_names.is_metadata(field.name)


def _is_id_name(name: str) -> bool:
    return column_names.is_id(name) or column_names.is_index(name) or name.lower() in ("text", "sample", "example")


def _truth_columns(table: Table, label: Field) -> list[Field]:
    return [field for field in table.fields if field is not label and suggests_truth(field.name)]


def _wide_rows(table: Table, ids: list[Field], label: Field, columns: Array, is_truth: bool) -> Array | None:
    """Return, for each row of the long table, its row number in the wide table. Return None if the table is not long.

    `ids` are the columns that could hold the id, and `label` is the column of labels. `columns` has shape (long rows,),
    and gives the position of each row's label, which is its column in the wide table.
    """
    if not ids:
        return _rows_by_order(table, label, columns)
    attempts = (_rows_by_id(table, key, label, columns, is_truth) for key in ids if key is not label)
    return next((rows for rows in attempts if rows is not None), None)


def _rows_by_id(table: Table, key: Field, label: Field, columns: Array, is_truth: bool) -> Array | None:
    """Do the work of `_wide_rows` with the column `key` as the id."""
    rows, ids = pd.factorize(key.values)
    width = int(columns.max()) + 1
    if is_truth and _lists_only_positives(table, key, label, width):
        ids_repeat = len(ids) < table.rows
    else:
        ids_repeat = len(ids) <= MOST_IDS_PER_ROW * table.rows
    # A column with some other name holds the labels only if every id has a row for each of its values.
    if rows.min() < 0 or not ids_repeat or not (_is_label_column(label) or len(ids) * width == table.rows):
        return None
    is_duplicate = pd.Series(rows * width + columns).duplicated().to_numpy()
    if 0 < is_duplicate.mean() < MOST_DUPLICATES and _truth_columns(table, label):
        row = int(is_duplicate.argmax())
        raise InputError(
            f"{key.name} {quoted(key.array[row])} has {quoted(label.array[row])} more than once (row {row + 1}). "
            "Keep one row for each id and label."
        )
    return None if is_duplicate.any() else np.asarray(rows)


def _lists_only_positives(table: Table, key: Field, label: Field, width: int) -> bool:
    """Return whether a table of truth lists only the (id, label) pairs that apply. `width` is the number of labels."""
    others = [field for field in table.fields if field not in (key, label)]
    others_are_ones = all(field.is_constant and field.distinct == ["1"] for field in others)
    return others_are_ones and label.content != "yes-no" and (label.is_text or width > 2)


def _rows_by_order(table: Table, label: Field, columns: Array) -> Array | None:
    """Do the work of `_wide_rows` for a table with no id: the nth row of each label belongs to the nth example.

    Return None unless all labels have equally many rows and the table has a yes-or-no truth.
    """
    truths, sizes = _truth_columns(table, label), np.bincount(columns)
    has_yes_or_no_truth = bool(truths) and all(field.content == "yes-no" for field in truths)
    if has_word(label.name, column_names.TRUTH - {"category"}) and has_yes_or_no_truth and (sizes == sizes[0]).all():
        return np.asarray(pd.Series(columns).groupby(columns).cumcount())
    return None


def _pivot(table: Table, label: Field, rows: Array, columns: Array, names: list[str]) -> Table:
    """Return the wide table. Long row i goes to the cell (rows[i], columns[i]) of each matrix."""
    shape = (int(rows.max()) + 1, len(names))
    limits.check_labels(len(names))
    first_rows, fields = np.unique(rows, return_index=True)[1], []
    for field in (field for field in table.fields if field is not label):
        if _describes_the_id(field, rows, first_rows):
            fields.append(field.take(first_rows))
        elif field.content in ("fractions", "yes-no", "integers"):
            matrix = Sparse.of(shape, rows, columns, _as_floats(field))
            values = matrix if len(rows) < matrix.size else np.asarray(matrix)
            fields.append(Field(field.name, values, keys=tuple(names)))
    if not any(field.keys for field in fields):  # the table only lists each id's true labels
        lists: list[list[str]] = [[] for _ in range(shape[0])]
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            lists[row].append(names[column])
        fields.append(Field(label.name if suggests_truth(label.name) else "labels", objects(lists)))
    return replace(table, fields=tuple(fields), facts={**table.facts, "long": label.name})


def _describes_the_id(field: Field, rows: Array, first_rows: Array) -> bool:
    """Return whether a column has the same value in all rows of an id, and is neither scores nor truth.

    `rows` gives the wide row of each long row, and `first_rows` gives the first long row of each wide row.
    """
    is_scores = suggests_scores(field.name) and field.has_fractions
    if is_scores or (suggests_truth(field.name) and field.content == "yes-no"):
        return False
    codes = pd.factorize(field.values)[0]
    return bool((codes == codes[first_rows][rows]).all())


def _as_floats(field: Field) -> Array:
    if field.is_text and field.content == "yes-no":
        truth = yes_or_no(field.array[:, None], [field.name])[0]
        return np.where(truth < 0, np.nan, truth)
    numbers = field.numbers()
    return numbers.astype(np.result_type(numbers, np.float16), copy=False)
