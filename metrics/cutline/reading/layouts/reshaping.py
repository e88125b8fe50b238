"""Rearrange a table into ordinary fields before its columns are paired."""

from dataclasses import replace
from typing import Any

from cutline.arrays import is_sequence
from cutline.reading import column_names
from cutline.reading.column_names import has_word
from cutline.reading.formats.cells import matrix_from_dicts
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

TOP_K = frozenset({"top", "topk", "indices"})


def reshaped(table: Table) -> Table:
    """Return the table after two changes, each of which is made only if it applies.

    A column with lists of labels and a column with lists of their scores become one matrix. A field that only lists the
    label names moves from `fields` to `Table.names`.
    """
    return _extract_label_names(_merge_labels_with_scores(table))


def without_batch_axis(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Reshape scores and yes-or-no truth that both have shape (batches, rows, labels) to (all rows, labels)."""
    batched = [field for table in {scores, truth} for field in table.fields if field.values.ndim == 3]
    truths = [field for field in batched if field.content == "yes-no" and not column_names.is_metadata(field.name)]
    if not (shapes := {field.values.shape for field in truths}):
        return scores, truth

    def flatten(field: Field) -> Field:
        shape = field.values.shape
        return replace(field, values=field.values.reshape(-1, shape[2])) if shape in shapes else field

    flat_scores = scores.with_fields(map(flatten, scores.fields))
    return flat_scores, flat_scores if truth is scores else truth.with_fields(map(flatten, truth.fields))


def _extract_label_names(table: Table) -> Table:
    """Move a field of distinct strings to `Table.names`, if it has one string for each column of some matrix."""
    widths = {field.values.shape[-1] for field in table.fields if field.values.ndim > 1}
    for field in table.fields if table.names is None else ():
        if field.is_text and len(field) in widths and len(field) != table.rows and field.values.is_unique:
            others = tuple(other for other in table.fields if other is not field)
            return replace(table, fields=others, names=tuple(field.array))
    return table


def _merge_labels_with_scores(table: Table) -> Table:
    """Make one matrix from zero-shot or top-k output, in which each row has a list of labels and a list of scores."""
    plain = [field for field in table.fields if field.keys is None and not field.is_sparse]
    lists = [field for field in plain if field.content == "lists" or field.values.ndim == 2]
    for scores in (field for field in lists if has_word(field.name, column_names.SCORES)):
        for labels in (field for field in lists if field is not scores and _are_labels_of(field, scores)):
            matrix = matrix_from_dicts(scores.name, map(_scores_by_label, labels.values, scores.values))
            return table.with_fields([*(field for field in table.fields if field not in (scores, labels)), matrix])
    return table


def _scores_by_label(labels: Any, scores: Any) -> dict[str, Any]:
    are_lists = is_sequence(labels) and is_sequence(scores)
    return dict(zip(map(value_text, labels), scores, strict=True)) if are_lists else {}


def _are_labels_of(labels: Field, scores: Field) -> bool:
    """Return whether a field lists, for each row, the label of each of its scores."""
    is_named = has_word(labels.name, column_names.TRUTH | column_names.PREDICTED | TOP_K | {"names"})
    if not is_named or labels.has_fractions or has_word(labels.name, column_names.SURELY_TRUTH):
        return False
    is_text = any(isinstance(item, str) for cell in labels.sample[:50] if is_sequence(cell) for item in cell)
    is_predicted = has_word(labels.name, column_names.PREDICTED) and labels.content != "yes-no"
    return (is_text or is_predicted or has_word(labels.name, TOP_K)) and _lengths(labels) == _lengths(scores)


def _lengths(field: Field) -> list[int]:
    return [len(cell) if is_sequence(cell) else 0 for cell in field.values]
