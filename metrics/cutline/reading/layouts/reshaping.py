"""Layouts that become ordinary fields first: batches, lists of names, and labels listed beside their scores."""

from dataclasses import replace

from cutline.arrays import is_sequence
from cutline.reading import column_names
from cutline.reading.column_names import has
from cutline.reading.formats.cells import keyed
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

RANKED = frozenset({"top", "topk", "indices"})


def reshaped(table: Table) -> Table:
    return _names_from_short_field(_zip_labels_with_scores(table))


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
    nested = [
        one
        for one in table.fields
        if one.keys is None and not one.is_sparse and (one.content == "lists" or one.values.ndim == 2)
    ]
    for scores in (one for one in nested if has(one.name, column_names.SCORES)):
        for labels in (one for one in nested if one is not scores and _lists_the_labels_of(scores, one)):
            pairs = zip(labels.values, scores.values, strict=True)
            rows = (
                dict(zip(map(value_text, a), b, strict=True)) if is_sequence(a) and is_sequence(b) else {}
                for a, b in pairs
            )
            others = tuple(one for one in table.fields if one is not scores and one is not labels)
            return replace(table, fields=(*others, keyed(scores.name, rows)))
    return table


def _lists_the_labels_of(scores: Field, labels: Field) -> bool:
    is_named = has(labels.name, column_names.TRUTH | column_names.PREDICTED | RANKED | {"names"})
    if not is_named or labels.content == "fractions" or has(labels.name, column_names.SURELY_TRUTH):
        return False
    is_text = any(isinstance(item, str) for cell in labels.sample[:50] if is_sequence(cell) for item in cell)
    is_predicted = has(labels.name, column_names.PREDICTED) and labels.content != "yes-no"
    if not (is_text or is_predicted or has(labels.name, RANKED)):
        return False
    ours, theirs = ([len(cell) if is_sequence(cell) else 0 for cell in one.values] for one in (scores, labels))
    return ours == theirs
