"""Finds the true labels of whole texts, and matches them to a model's outputs.

Names match in any order and letter case. Whatever has to be matched by position or by meaning gives a warning.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cutline.adapters.scoring.head import Head
from cutline.adapters.scoring.truth import (
    SET_ID2LABEL,
    Truth,
    assumed_meanings,
    assumed_names,
    only_truth,
    question_about,
    without_options,
)
from cutline.arrays import Array, is_sequence
from cutline.data.binary import NEGATED
from cutline.data.building import build
from cutline.data.dense import MatrixDataset
from cutline.data.hints import ArrayHints
from cutline.data.truth import BLANK, IGNORED, ClassCodes, NoTruthError, is_number, places_of
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.candidates import truth_candidates
from cutline.reading.column_names import Rating
from cutline.reading.layouts.class_column import classes_by_name, classes_by_position, split_cells
from cutline.reading.layouts.label_columns import columns_by_position
from cutline.reading.proposal import ColumnCandidate, InputTables
from cutline.reading.table import Field, Table
from cutline.rule.names import NO, YES, positions_of, value_text
from cutline.rule.read_options import ReadOptions

SOFTMAX = (
    "The truth is multi-label, so the thresholds will be for a sigmoid on each label, but this model's pipeline "
    'applies a softmax. Set "problem_type": "multi_label_classification" in its config.json, or call the pipeline '
    'with function_to_apply="sigmoid".'
)


def true_labels(table: Table, head: Head, requested: str | None) -> Truth:
    """Return the truth in the column or group `requested`, or else find it. The result may have no `values`."""
    table = table.with_fields(_with_names_of(table, field) for field in table.fields)
    tables = InputTables(table, table, ReadOptions(truth_column=requested))
    found = truth_candidates(tables)
    by_label = _widest(list(_label_columns(found, head, tables)))
    taken = {field for group in by_label for field in group.fields}
    singles = [single for single in found if not single.is_group and single.first not in taken]
    likely = [*by_label, *(single for single in singles if _is_surely_truth(single, head, tables))]
    read = partial(_read, head=head, tables=tables)
    if likely or requested is not None:
        truth = only_truth(likely or found, read, head)
        _refuse_unread_label_columns(table, truth)
        return truth
    if possible := [single for single in singles if _could_be_truth(single.first, head)]:
        raise question_about(possible)
    return Truth(head.task, head.names)


def _with_names_of(table: Table, field: Field) -> Field:
    """Give a field of numbers that is named as the truth the label names that its file lists, as a JSON file may."""
    has_class_labels = any(other.class_names for other in table.fields)
    if not table.names or has_class_labels or field.keys or not column_names.suggests_truth(field.name):
        return field
    if field.content == "yes-no" and field.width == len(table.names) > 1:
        return replace(field, keys=table.names)
    return replace(field, class_names=table.names)


def _outputs(head: Head) -> ColumnCandidate:
    """Return a stand-in for the model's scores, for the layouts. Its row sums to 1 unless the model is multi-label."""
    row = np.full((1, head.width), 2.0 if head.is_multilabel else 1 / head.width)
    return ColumnCandidate.of(Field("logits", row, keys=head.names), Rating.REQUESTED)


def _label_columns(found: Sequence[ColumnCandidate], head: Head, tables: InputTables) -> Iterator[ColumnCandidate]:
    """Yield the candidates that have a yes-or-no column for each label, or for some. Their `names` say for which."""
    for columns in found:
        field = columns.first
        if not columns.names and field.content == "yes-no" and field.is_vector and columns.rating >= Rating.NEUTRAL:
            for name in (field.title, column_names.subject(field.title) or ""):  # toxic, or is_toxic
                if head.is_named and positions_of([name], head.names)[0] >= 0:
                    yield replace(columns, names=(name,))
        elif columns.names:
            matching = [place for place, label in enumerate(positions_of(columns.names, head.names)) if label >= 0]
            if matching and not columns.is_group:
                yield columns
            elif len(matching) > 1 and columns.rating >= Rating.NEUTRAL:
                yield columns.select(matching)
            elif not head.is_named and (proposal := columns_by_position(_outputs(head), columns, tables)):
                yield proposal.sides[1]


def _widest(groups: Sequence[ColumnCandidate]) -> list[ColumnCandidate]:
    """Return each distinct group of columns that is not a part of another."""
    distinct = {group.members: group for group in reversed(groups)}
    return [group for members, group in distinct.items() if not any(members < other for other in distinct)]


def _is_surely_truth(single: ColumnCandidate, head: Head, tables: InputTables) -> bool:
    """Return whether a column is named as the truth, or holds the model's label names and no model's output."""
    if single.rating >= Rating.NAMED:
        return True
    named = replace(single, fields=(single.first.with_classes_named(),))
    return single.rating > Rating.UNLIKELY and classes_by_name(_outputs(head), named, tables) is not None


def _could_be_truth(field: Field, head: Head) -> bool:
    """Return whether a column with an unclear name has values that the model's truth could have."""
    if field.class_names or (field.named and column_names.suggests_truth(field.name)):
        return True
    if field.content == "integers" and field.is_vector:
        return all(0 <= float(value) < head.width for value in field.distinct)
    return field.content == "yes-no" and (head.width <= 2 or field.width == head.width)


def _read(columns: ColumnCandidate, head: Head, tables: InputTables) -> Truth:
    """Return the truth in `columns`. A model with unnamed outputs takes its names from them, if they have any."""
    own_names = columns.first.class_names or columns.names or ()
    if not head.is_named and len(own_names) == head.width > 1 and max(positions_of(own_names, head.names)) < 0:
        truth = _read(columns, replace(head, names=own_names), tables)
        return replace(truth, warnings=(assumed_names(own_names), *truth.warnings))
    if columns.names:
        return _from_label_columns(columns, head)
    named = replace(columns, fields=(columns.first.with_classes_named(),), rating=Rating.REQUESTED)
    proposal = classes_by_name(_outputs(head), named, tables) or classes_by_position(_outputs(head), named, tables)
    convert = proposal.sides[1].convert if proposal else None  # this splits a cell such as "joy|fear"
    field = convert(named.first) if convert else named.first
    if head.is_multilabel and field.is_text and (delimiter := _delimiter_in_unknown_cells(field, head)):
        field = split_cells(delimiter, head.width, field)
    return _from_classes(field.array, columns, head) if field.is_vector else _from_lists(field.array, columns, head)


def _delimiter_in_unknown_cells(field: Field, head: Head) -> str | None:
    """Return the delimiter in a cell such as "joy|neutral", which is not a label of the model but holds one."""
    unknown = [
        cell for cell, place in zip(field.distinct, places_of(field.distinct, head.names), strict=True) if place < 0
    ]
    for delimiter in "|;,":
        parts = [part.strip() for cell in unknown for part in cell.split(delimiter)]
        if max(places_of(parts, head.names), default=-1) >= 0:
            return delimiter
    return None


def _refuse_unread_label_columns(table: Table, truth: Truth) -> None:
    """Refuse a column that is named after a label with no other truth, but does not hold yes or no."""
    if truth.task != "multilabel" or truth.values is None:
        return
    lacking = [name for name, column in zip(truth.names, truth.values.T, strict=True) if (column == IGNORED).all()]
    for field in table.vectors:
        names = [field.title, *([column_names.subject(field.title) or ""] * column_names.suggests_truth(field.title))]
        if max(positions_of(names, lacking)) >= 0:
            for value in field.distinct:
                if value.lower() not in YES | NO | BLANK:
                    raise InputError(
                        f"the column {quoted(field.title)} holds {quoted(value)}, and a label's truth must be 0 or 1. "
                        "Correct it, or rename the column if it is not the truth."
                    )


def _checked(values: Array, names: Sequence[str] | None, width: int, task: str) -> tuple[MatrixDataset, list[str]]:
    """Read true `values` beside scores of zero, as `Predictions` would. Also return the warnings about them."""
    dataset = build(np.zeros((len(values), width), np.float32), values, ArrayHints(names, "logits", task))
    assert isinstance(dataset, MatrixDataset)
    return dataset, [without_options(note.message) for note in dataset.notes if note.severity != "note"]


def _from_label_columns(columns: ColumnCandidate, head: Head) -> Truth:
    """Read a yes-or-no column for each label. The truth of a label that has no column is unknown."""
    names = columns.names or ()
    places = np.array(positions_of(names, head.names))
    if places.max() < 0:
        raise InputError(f"it is for {listing(names)}, and the model's labels are {listing(head.names)}.")
    given = np.column_stack([field.array for field in columns.fields])
    dataset, warnings = _checked(given, names, len(names), "multilabel" if len(names) > 1 else "binary")
    known = np.asarray(dataset.truth)
    matrix = np.full((head.width, len(given)), -1, np.int8)
    matrix[places[places >= 0]] = known[places >= 0]
    if head.task == "binary" and head.width == 2 and len(names) == 1:  # a no for one class is a yes for the other
        matrix[1 - places[0]] = np.where(known[0] < 0, -1, 1 - known[0])
    elif lacking := [name for place, name in enumerate(head.names) if place not in places]:
        warnings.append(f"No column holds the truth of {listing(lacking)}, so it is unknown in every row.")
    if unscored := [name for name, place in zip(names, places, strict=True) if place < 0]:
        warnings.append(f"The model has no output for {listing(unscored)}, so no metric includes that.")
    return _from_matrix(matrix, columns, head, warnings)


def _from_lists(values: Array, columns: ColumnCandidate, head: Head) -> Truth:
    """Read a list of labels in each row, or a list with a 0 or 1 for each label."""
    items = {value_text(item) for cell in values if is_sequence(cell) for item in cell} if values.ndim == 1 else set()
    _refuse_unknown_names(sorted(items), head)
    if beyond := [item for item in items if item.isdecimal() and item not in head.names and int(item) >= head.width]:
        raise InputError(f"it lists the label {min(beyond)}, and the model's {head.width} are numbered from 0.")
    dataset, warnings = _checked(values, head.names, head.width, "multilabel")
    is_by_position = values.ndim > 1 or (items and max(places_of(list(items), head.names)) < 0)
    if head.is_named and is_by_position:
        meanings = {f"position {place}": name for place, name in enumerate(head.names)}
        warnings.append(assumed_meanings(columns, meanings))
    return _from_matrix(np.asarray(dataset.truth), columns, head, warnings)


def _from_matrix(matrix: Array, columns: ColumnCandidate, head: Head, warnings: list[str]) -> Truth:
    """Return the truth for labels x rows of 1, 0, or -1 for unknown.

    The task is multi-label if the config says so, or if some row has not exactly one label.
    """
    is_unknown = (matrix < 0).all(axis=0)
    has_one_class = ((matrix == 1).sum(axis=0) == 1) & (matrix >= 0).all(axis=0)
    if head.task != "multilabel" and head.width > 1 and (has_one_class | is_unknown).all():
        values = _classes_to_save(np.where(is_unknown, -1, matrix.argmax(axis=0)), head)
        return Truth(head.task, head.names, values, columns, tuple(warnings))
    values = np.where(matrix < 0, np.int8(IGNORED), matrix).T
    if head.width == 1:
        return Truth("binary", head.names, values[:, 0], columns, tuple(warnings))
    return Truth("multilabel", head.names, values, columns, (*warnings, *([] if head.is_multilabel else [SOFTMAX])))


def _from_classes(values: Array, columns: ColumnCandidate, head: Head) -> Truth:
    """Read one class in each row."""
    classes = ClassCodes.of(values)
    found = [name for name in classes.names if name.lower() not in BLANK or places_of([name], head.names)[0] >= 0]
    if set(found) <= {"-1"} - set(head.names):
        raise NoTruthError
    _refuse_unknown_names(found, head)
    if head.width == 1:
        dataset, warnings = _checked(values, head.names, 1, "binary")
        return _from_matrix(np.asarray(dataset.truth), columns, head, warnings)
    dataset, warnings = _checked(values, head.names, head.width, "binary" if head.width == 2 else "multiclass")
    known = np.asarray(dataset.truth)
    if dataset.spec.head:
        known = np.where(known < 0, -1, known == (np.arange(2) == dataset.spec.head.positive)[:, None]).astype(np.int8)
    has_class, class_of_row = (known == 1).any(axis=0), known.argmax(axis=0)
    codes, first_rows = np.unique(classes.codes[has_class], return_index=True)
    if guess := _guess_behind(np.take(classes.names, codes).tolist(), class_of_row[has_class][first_rows], head):
        # This replaces the warning about a guessed order, and keeps any about classes that have no output.
        warnings = [assumed_meanings(columns, guess), *(text for text in warnings if not text.startswith("Assumed"))]
    if head.task == "multilabel":
        return _from_matrix(known, columns, head, warnings)
    saved = _classes_to_save(np.where(has_class, class_of_row, -1), head)
    if (is_out_of_scope := (known == 0).all(axis=0)).any():
        saved = np.where(is_out_of_scope, np.take(classes.names, classes.codes), saved)
    return Truth(head.task, head.names, saved, columns, tuple(warnings))


def _guess_behind(values: list[str], places: Array, head: Head) -> dict[str, str]:
    """Return {true value: label} for `values` that were matched to the outputs at `places`, unless that was certain.

    It is certain if the values are the outputs' names, or the positions of outputs that have no names.
    """
    positions = [] if head.is_named else list(map(str, range(head.width)))
    is_certain = places.tolist() in (places_of(values, head.names), places_of(values, positions))
    return {} if is_certain else {value: head.names[place] for value, place in zip(values, places, strict=True)}


def _refuse_unknown_names(found: Sequence[str], head: Head) -> None:
    """Refuse a truth that is written in words, if none of them says which of the model's outputs it means."""
    words = [name for name in found if not is_number(name)]
    are_yes_or_no = head.width <= 2 and all(word.lower() in YES | NO for word in words)
    if not words or are_yes_or_no or max(places_of(words, head.names)) >= 0:
        return
    raise InputError(
        f"it has labels such as {quoted(words[0])}, and the model calls its outputs {listing(head.names)}. "
        f"Write those names or their numbers in the truth, or {SET_ID2LABEL}."
    )


def _classes_to_save(class_of_row: Array, head: Head) -> Array:
    """Return each row's class (its position among the outputs, or -1 for unknown) in a form that `load` cannot misread.

    That is its name. But two classes are saved as 0 and 1, which makes the second one positive, unless their names are
    numbers or one of them is like "not toxic".
    """
    if head.width == 2 and not any(is_number(name) or NEGATED.match(name) for name in head.names):
        return np.where(class_of_row < 0, IGNORED, class_of_row).astype(np.int8)
    return np.array([*head.names, ""])[class_of_row]
