"""Layouts that become ordinary fields first: long tables, and labels listed beside their scores."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, is_sequence, objects
from cutline.core.truth import yes_or_no
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.formats.cells import keyed
from cutline.reading.table import Field, Table
from cutline.rule.names import spelled

LABEL_WORDS = column_names.TRUTH - {"y"} | {"variable", "finding", "task", "target", "emotion", "topic", "code", "term"}


def reshaped(table: Table, truth_only: bool = False) -> Table:
    table = _names_from_short_field(_zip_labels_with_scores(table))
    return _widened(table, truth_only) or table


def without_batch_axis(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Scores and truth of one shape, batches x rows x labels, as rows x labels."""
    cubes = [one for table in {scores, truth} for one in table.fields if one.values.ndim == 3]
    shapes = {one.values.shape for one in cubes if one.content == "yes-no" and not column_names.is_other(one.name)}
    if not shapes:
        return scores, truth
    flat = {
        one: replace(one, values=one.values.reshape(-1, one.values.shape[2]))
        for one in cubes
        if one.values.shape in shapes
    }
    tables = {
        table: replace(table, fields=tuple(flat.get(one, one) for one in table.fields)) for table in (scores, truth)
    }
    return tables[scores], tables[truth]


def _names_from_short_field(table: Table) -> Table:
    """In an archive, a list of distinct texts as long as the matrix is wide names its columns."""
    widths = {one.values.shape[-1] for one in table.fields if one.values.ndim > 1}
    for one in table.fields if table.names is None else ():
        if one.is_text and len(one) in widths and len(one) != table.rows and one.values.is_unique:
            others = tuple(other for other in table.fields if other is not one)
            return replace(table, fields=others, names=tuple(one.array))
    return table


def _zip_labels_with_scores(table: Table) -> Table:
    """Zero-shot and top-k output lists each row's labels best first, beside a list of their scores."""

    def sizes(one: Field) -> list[int]:
        return [len(cell) if is_sequence(cell) else 0 for cell in one.values]

    nested = [one for one in table.fields if one.keys is None and (one.content == "lists" or one.values.ndim == 2)]
    for scores in (one for one in nested if column_names.has(one.name, column_names.SCORES)):
        for labels in nested:
            textual = any(isinstance(item, str) for cell in labels.sample[:50] if is_sequence(cell) for item in cell)
            ranked = column_names.has(labels.name, frozenset({"top", "topk", "indices"})) or (
                scores.content == "lists" and column_names.has(labels.name, column_names.PREDICTED)
            )
            if labels is scores or not (textual or ranked) or column_names.truth_strength(labels.name) > 1:
                continue
            if column_names.has(labels.name, column_names.TRUTH | column_names.PREDICTED | {"indices"}) and sizes(
                labels
            ) == sizes(scores):
                rows = zip(labels.values, scores.values, strict=True)
                merged = keyed(
                    scores.name,
                    (
                        dict(zip(map(spelled, a), b, strict=True)) if is_sequence(a) and is_sequence(b) else {}
                        for a, b in rows
                    ),
                )
                others = tuple(one for one in table.fields if one is not scores and one is not labels)
                return replace(table, fields=(*others, merged))
    return table


def _widened(table: Table, truth_only: bool) -> Table | None:
    """One row for each id, from one row for each id and label."""
    fields = table.fields
    if not 1 < len(fields) < 40 or not all(one.is_vector and one.named and len(one) == table.rows for one in fields):
        return None
    scored = [one for one in fields if one.content == "fractions" and not column_names.is_other(one.name)]
    if len(scored) > 1 and sum(column_names.says_scores(one.name) for one in scored) not in (1, 2):
        return None
    labels = [
        one
        for one in fields
        if (one.content == "text" or (one.content == "integers" and column_names.has(one.name, column_names.TRUTH)))
        and column_names.has(one.name, LABEL_WORDS)
        and not column_names.has(one.name, column_names.PREDICTED | column_names.SURELY_TRUTH - {"target"})
    ]
    ids = [
        one
        for one in fields
        if column_names.is_id(one.name)
        or column_names.is_index(one.name)
        or one.name.lower() in ("text", "sample", "example")
    ]
    # Under any other name, a column holds the labels only if every id has each of its values.
    unsaid = [
        one
        for one in fields
        if one.content == "text" and one not in (*labels, *ids) and column_names.truth_strength(one.name) == 0
    ]
    for label in labels + (unsaid if scored or truth_only else []):
        truthful = [one for one in fields if one is not label and column_names.truth_strength(one.name) > 0]
        if not ids and label in unsaid:
            continue
        places, names = pd.factorize(label.values)
        if len(names) < 2 or places.min() < 0:
            continue
        for key in ids:
            rows, keys = pd.factorize(key.values)
            spread_out = len(keys) <= 0.75 * table.rows or (truth_only and len(fields) == 2 and label.is_text)
            if key is label or rows.min() < 0 or len(keys) == table.rows or not spread_out:
                continue
            if label in unsaid and len(keys) * len(names) != table.rows:
                continue
            repeated = pd.Series(rows * len(names) + places).duplicated().to_numpy()
            if not repeated.any():
                return _pivot(table, label, rows, places, [spelled(name) for name in names])
            if repeated.mean() < 0.02 and truthful:
                at = int(repeated.argmax())
                raise InputError(
                    f"{key.name} {quoted(key.array[at])} has {quoted(label.array[at])} more than once (row {at + 1}). "
                    "Keep one row for each id and label."
                )
        sizes = np.bincount(places)
        if (
            not ids
            and truthful
            and scored
            and (sizes == sizes[0]).all()
            and column_names.has(label.name, column_names.TRUTH)
        ):
            rows = pd.Series(places).groupby(places).cumcount().to_numpy()
            if all(one.content == "yes-no" for one in truthful) and not column_names.has(
                label.name, frozenset({"category"})
            ):
                return _pivot(table, label, rows, places, [spelled(name) for name in names])
    return None


def _pivot(table: Table, label: Field, rows: Array, places: Array, names: list[str]) -> Table:
    height = int(rows.max()) + 1
    limits.check_shape(height, len(names))
    firsts = np.unique(rows, return_index=True)[1]
    fields, sparse = [], len(rows) < height * len(names)
    for one in table.fields:
        codes = pd.factorize(one.values)[0]
        steady = bool((codes == codes[firsts][rows]).all())
        per_label = column_names.says_scores(one.name) and one.content == "fractions"
        if one is label:
            continue
        if steady and not per_label:
            fields.append(one.take(firsts))
        elif one.content in ("fractions", "yes-no", "integers"):
            cells: Any = np.full(
                (height, len(names)), np.nan, object if one.is_text else np.result_type(one.values, np.float16)
            )
            cells[rows, places] = one.array
            if one.is_text:
                cells = _text_cells_as_numbers(cells, one, names)
            elif sparse and one.content == "fractions" and np.isnan(one.values).any():
                raise InputError(f"row {np.isnan(one.values).argmax() + 1} of {quoted(one.name)} is missing (NaN).")
            fields.append(Field(one.name, cells, keys=tuple(names), sparse=sparse and one.content == "fractions"))
    if not any(one.keys for one in fields):  # the rows only list which labels hold
        lists: list[list[str]] = [[] for _ in range(height)]
        for row, place in zip(rows.tolist(), places.tolist(), strict=True):
            lists[row].append(names[place])
        fields.append(Field(label.name, objects(lists)))
    return replace(table, fields=tuple(fields), facts={**table.facts, "long": label.name})


def _text_cells_as_numbers(cells: Array, one: Field, names: list[str]) -> Array:
    if one.content != "yes-no":
        one.numbers()  # refuses, naming the cell
        return cells.astype(np.float64)
    truth = yes_or_no(cells, names).T
    return np.where(truth < 0, np.nan, truth)
