"""Long tables, with one row for each id and label, made wide."""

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
from cutline.reading.column_names import has, says_scores, says_truth
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

LABEL_WORDS = column_names.TRUTH - {"y"} | {"variable", "finding", "task", "target", "emotion", "topic", "code", "term"}
MOST_COLUMNS = 40
REPEATING = 0.75  # the most distinct ids for each row; with more, repeats are duplicates and not labels
STRAY_REPEATS = 0.02  # a larger share of repeated pairs shows that the table is not long at all


def with_long_headings(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Names for headerless rows of id, label and score; and of id and label, with or without a yes or no."""
    is_headed = all(one.named for one in scores.fields)
    if not is_headed and not _is_keyed_by_pairs(scores):
        return scores, truth
    is_full = not is_headed and scores.rows == len(scores.fields[0].distinct) * len(scores.fields[1].distinct)
    if scores is truth:
        is_long = is_full or (not is_headed and len(scores.fields) == 3 and scores.fields[1].is_text)
        return (_headed(scores, "id", "label"),) * 2 if is_long else (scores, truth)
    if any(one.named or not one.is_vector for one in truth.fields) or len(truth.fields) not in (2, 3):
        return (_headed(scores, "id", "label") if len(truth.fields) > 1 and not is_headed else scores), truth
    if len(truth.fields) == 3 and truth.fields[2].distinct == ["1"]:  # it lists only the pairs that hold
        truth = replace(truth, fields=truth.fields[:2])
    if is_headed:
        return scores, _headed(truth, "id", "label") if "long" in widened(scores).facts else truth
    keys = ("id", "label") if is_full or len(truth.fields) == 2 else ("first id", "second id")  # else: pairs on trial
    return _headed(scores, *keys), _headed(truth, *keys)


def _is_keyed_by_pairs(table: Table) -> bool:
    keys, rest = table.fields[:2], table.fields[2:]
    if len(rest) not in (1, 2) or not all(one.is_vector and len(one) == table.rows for one in table.fields):
        return False
    if any(one.content not in ("text", "integers") for one in keys) or sum(f.content == "fractions" for f in rest) != 1:
        return False
    pairs = pd.DataFrame({at: one.values for at, one in enumerate(keys)})
    return all(len(one.distinct) < table.rows for one in keys) and not pairs.duplicated().any()


def _headed(table: Table, *keys: str) -> Table:
    names = [*keys, *("score" if one.content == "fractions" else "truth" for one in table.fields[2:])]
    return Table.of(replace(one, name=name, named=True) for one, name in zip(table.fields, names, strict=True))


def widened(table: Table, is_truth: bool = False) -> Table:
    """One row for each id; any table that is not long stays as it is."""
    fields = table.fields
    if not 1 < len(fields) < MOST_COLUMNS or not all(f.is_vector and f.named and len(f) == table.rows for f in fields):
        return table
    labels = [one for one in fields if _names_labels(one)]
    scored = [f for f in fields if f.content == "fractions" and f not in labels and not column_names.is_other(f.name)]
    if len(scored) > 1 and sum(says_scores(one.name) for one in scored) not in (1, 2):
        return table
    ids = [one for one in fields if _names_rows(one.name)]
    # Under any other name, a column holds the labels only if every id has each of its values.
    unsaid = [
        f for f in fields if f.content == "text" and f not in (*labels, *ids) and not column_names.has_role(f.name)
    ]
    for label in labels + (unsaid if ids and (scored or is_truth) else []):
        if label in unsaid and label.is_identifying:
            continue
        places, names = pd.factorize(label.values)
        if len(names) < 2 or places.min() < 0:
            continue
        if ids:
            found = (_rows_by_id(table, key, label, places, label in unsaid, is_truth) for key in ids)
            rows = next((rows for rows in found if rows is not None), None)
        else:
            rows = _rows_by_turn(table, label, places) if scored else None
        if rows is not None:
            return _pivot(table, label, rows, places, [value_text(name) for name in names])
    return table


def _names_labels(one: Field) -> bool:
    is_numbered = one.content in ("integers", "fractions") and has(one.name, column_names.TRUTH | {"code", "term"})
    is_a_code = one.content != "fractions" or (not one.is_text and not says_scores(one.name) and one.sample.min() > 1)
    is_a_verdict = has(one.name, column_names.PREDICTED | column_names.SURELY_TRUTH)
    return (one.content == "text" or (is_numbered and is_a_code)) and has(one.name, LABEL_WORDS) and not is_a_verdict


def _names_rows(name: str) -> bool:
    return column_names.is_id(name) or column_names.is_index(name) or name.lower() in ("text", "sample", "example")


def _truths_beside(table: Table, label: Field) -> list[Field]:
    return [one for one in table.fields if one is not label and says_truth(one.name)]


def _rows_by_id(
    table: Table, key: Field, label: Field, places: Array, must_be_full: bool, is_truth: bool
) -> Array | None:
    rows, keys = pd.factorize(key.values)
    width = int(places.max()) + 1
    lists_positives = (
        is_truth
        and all(one.is_constant and one.distinct == ["1"] for one in table.fields if one not in (key, label))
        and label.content != "yes-no"
        and (label.is_text or width > 2)
    )
    is_repeating = len(keys) < table.rows if lists_positives else len(keys) <= REPEATING * table.rows
    if key is label or rows.min() < 0 or not is_repeating or (must_be_full and len(keys) * width != table.rows):
        return None
    repeated = pd.Series(rows * width + places).duplicated().to_numpy()
    if repeated.any() and repeated.mean() < STRAY_REPEATS and _truths_beside(table, label):
        at = int(repeated.argmax())
        raise InputError(
            f"{key.name} {quoted(key.array[at])} has {quoted(label.array[at])} more than once (row {at + 1}). "
            "Keep one row for each id and label."
        )
    return None if repeated.any() else np.asarray(rows)


def _rows_by_turn(table: Table, label: Field, places: Array) -> Array | None:
    """With no id, each label's nth row is one example, if all labels have equally many."""
    truths, sizes = _truths_beside(table, label), np.bincount(places)
    is_a_label = has(label.name, column_names.TRUTH - {"category"})
    if is_a_label and truths and all(one.content == "yes-no" for one in truths) and (sizes == sizes[0]).all():
        return np.asarray(pd.Series(places).groupby(places).cumcount())
    return None


def _pivot(table: Table, label: Field, rows: Array, places: Array, names: list[str]) -> Table:
    shape = (int(rows.max()) + 1, len(names))
    limits.check_labels(len(names))
    firsts, fields = np.unique(rows, return_index=True)[1], []
    for one in (one for one in table.fields if one is not label):
        codes = pd.factorize(one.values)[0]
        is_per_row = (codes == codes[firsts][rows]).all() and not (says_scores(one.name) and one.content == "fractions")
        if is_per_row and not (says_truth(one.name) and one.content == "yes-no"):
            fields.append(one.take(firsts))
        elif one.content in ("fractions", "yes-no", "integers"):
            cells = Sparse.of(shape, rows, places, _as_floats(one))
            fields.append(Field(one.name, cells if len(rows) < cells.size else np.asarray(cells), keys=tuple(names)))
    if not any(one.keys for one in fields):  # the rows only list which labels hold
        lists: list[list[str]] = [[] for _ in range(shape[0])]
        for row, place in zip(rows.tolist(), places.tolist(), strict=True):
            lists[row].append(names[place])
        fields.append(Field(label.name if says_truth(label.name) else "labels", objects(lists)))
    return replace(table, fields=tuple(fields), facts={**table.facts, "long": label.name})


def _as_floats(one: Field) -> Array:
    if one.is_text and one.content == "yes-no":
        truth = yes_or_no(one.array[:, None], [one.name])[0]
        return np.where(truth < 0, np.nan, truth)
    numbers = one.numbers()
    return numbers.astype(np.result_type(numbers, np.float16), copy=False)
