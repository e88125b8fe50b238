"""The corrections file: a table with the columns row (from 0), label and truth.

Row numbers alone would fit any data. So the file's ids and texts must be those of the rows that it names. If they
do not tell the rows from those of other data, its scores must match too.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.corrections import Corrections, correctable, corrected, truth_at, uncorrected
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.row_values import values_at
from cutline.data.truth import is_number, places_of
from cutline.errors import InputError, located
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.formats.registry import read_tables
from cutline.reading.joining import counts_up, id_texts, without_padding
from cutline.reading.loading import Frame, files_of
from cutline.reading.source import Source, damage_as, head_of
from cutline.reading.table import Field, Table
from cutline.rule.names import NO, YES, name_key, place_of_class

ROW, LABEL, TRUTH, SCORE, TRUE_CLASS = "row", "label", "truth", "score", "true class"
NEEDED = (ROW, LABEL, TRUTH)
FEWEST_DECIMALS = 2  # a spreadsheet may round the scores, and leave out the zeros at their end
LARGEST_GUESSED_FILE = 2**24  # bytes. A larger upload is taken for data without a look.
COMPARED_LETTERS = 40
ROWS_OF_A_DATA_FILE = 5  # fewer rows may be numbered without a gap by chance
FOR_OTHER_ROWS = "These corrections seem to be for other data, or for the same rows in another order."


def with_corrections_from(dataset: Dataset, given: Any) -> Dataset:
    """Return `dataset` with the corrections in `given`: a path, an open file, an upload or a pandas data frame."""
    (source,) = files_of([given])
    with located(source.name):
        data, table = correctable(dataset), _table_in(source)
        rows = _row_numbers(_needed(table, ROW), data)
        labels, is_other_class = _labels(_needed(table, LABEL), data)
        truth = _yes_or_no(_needed(table, TRUTH), rows)
        corrections = Corrections.of(rows, labels, truth ^ is_other_class)
        has_ids, has_texts = _check_ids(table, data, rows), _check_texts(table, data, rows)
        if not (has_texts or (has_ids and has_telling_ids(data))) and (scores := _field(table, SCORE)):
            _check_scores(scores.take(~is_other_class), data, corrections.where(~is_other_class))
        result = corrected(data, corrections.where(~_repeats_the_file(data, corrections)))
        if isinstance(result, MulticlassDataset) and (classes := _field(table, TRUE_CLASS)):
            _refuse_edited_classes(classes, rows, data, result)
        return result


def has_telling_ids(data: Dataset) -> bool:
    """Return whether the ids tell these rows from any others. They do not if they repeat, or only count the rows."""
    if data.id_column is None:
        return False
    ids = id_texts(data.columns[data.id_column])
    return bool(ids.is_unique) and not counts_up(ids)


def _repeats_the_file(data: MatrixDataset, given: Corrections) -> Array:
    """Return a mask of the lines that give an already corrected label the truth of the user's file.

    Those are untouched lines in an older list of errors, and must not take the corrections back.
    """
    from_file = truth_at(uncorrected(data), given)
    return np.asarray((given.truth == from_file) & (truth_at(data, given) != from_file))


def may_hold_corrections(source: Source) -> bool:
    """Return whether an uploaded file may hold corrections, and not predictions or truth with a line for each cell.

    Such data can have the same columns. It usually has every row, though, or the same number of lines for each row.
    """
    if len(source.data) > LARGEST_GUESSED_FILE:
        return False
    head = head_of(source.data).replace(b"\0", b"").lower()  # without its zeros, UTF-16 reads as ASCII
    if source.suffix != ".xlsx" and not all(name.encode() in head for name in NEEDED):  # this spares others a parse
        return False
    try:
        table = _table_in(source)
    except InputError:
        return False
    rows = pd.to_numeric(_texts(_needed(table, ROW)), errors="coerce")
    lines = rows.value_counts()
    has_every_row = rows.min() <= 1 and rows.max() - rows.min() + 1 == len(lines)
    return len(lines) > 0 and (
        len(lines) < ROWS_OF_A_DATA_FILE or not (has_every_row or 1 < lines.min() == lines.max())
    )


def is_meant_for(source: Source, data: Dataset) -> bool:
    """Return whether a file that `may_hold_corrections` is meant as corrections of `data`, even if they do not fit.

    A file with scores could be opened as predictions. It counts only if it looks like a list of the errors in `data`.
    """
    table = _table_in(source)
    if not any(field.has_fractions and column_names.suggests_scores(field.name) for field in table.fields):
        return True
    label, truth = _needed(table, LABEL), _needed(table, TRUTH)
    label_is_a_decision = label.content == "yes-no" and not label.is_constant
    is_laid_out_like_the_data = ROW in map(name_key, data.columns) and not _field(table, f"{ROW} (saved)")
    if not _field(table, SCORE) or truth.content != "yes-no" or label_is_a_decision or is_laid_out_like_the_data:
        return False
    return max(places_of(label.distinct, data.names), default=-1) >= 0


def _table_in(source: Source | Frame) -> Table:
    """Return the first table, or sheet, that has the needed columns."""
    with damage_as("data"):
        tables = [source.table] if isinstance(source, Frame) else read_tables(source)
    for table in tables:
        if all(_field(table, name) for name in NEEDED):
            return table
    found = listing((field.name for field in tables[0].fields), 8)
    raise InputError(f"a file of corrections needs the columns {listing(NEEDED)}, and this one has {found}.")


def _field(table: Table, name: str) -> Field | None:
    """Return the column with this name, which may be written in another letter case."""
    alike = (field for field in table.vectors if name_key(field.name) == name_key(name))
    return min(alike, key=lambda field: field.name != name, default=None)


def _needed(table: Table, name: str) -> Field:
    field = _field(table, name)
    assert field is not None
    return field


def _texts(field: Field) -> Any:
    """Return a column as a pandas Series of text, as close to what the file holds as the parser kept it."""
    values = next(part for part in (field.exact, field.written, field.values) if part is not None)
    return id_texts(values).fillna("").str.strip()


def _cell_text(text: str) -> str:
    return quoted(text) if text else "blank"


def _row_numbers(field: Field, data: Dataset) -> Array:
    texts = _texts(field)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
    if len(wrong := np.flatnonzero(~(numbers >= 0) | (numbers != np.floor(numbers)))):
        raise InputError(
            f"the column {quoted(ROW)} must hold row numbers from 0, but one is {_cell_text(texts[wrong[0]])}."
        )
    if numbers.max() >= data.rows:
        raise InputError(
            f"there is no row {texts[numbers.argmax()]}: the data has {data.rows:,} rows, counted from 0. "
            + FOR_OTHER_ROWS
        )
    return np.asarray(numbers.astype(np.int64))


def _labels(field: Field, data: Dataset) -> tuple[Array, Array]:
    """Return each line's label, and a mask of the lines that name the negative class of a binary task."""
    codes, names = pd.factorize(_texts(field))
    places, head = np.array(places_of(list(names), data.names)), data.spec.head
    is_other_class = np.zeros(len(names), bool)
    for position in np.flatnonzero(places < 0):
        place = place_of_class(names[position], head.classes) if head else None
        if head is None or place is None:
            raise InputError(f"there is no label {quoted(names[position])}. The labels are {listing(data.names, 12)}.")
        places[position], is_other_class[position] = 0, place != head.positive
    return places[codes], is_other_class[codes]


def _yes_or_no(field: Field, rows: Array) -> Array:
    texts = _texts(field)
    words = without_padding(texts).str.lower()
    is_yes, is_no = words.isin(YES).to_numpy(), words.isin(NO - {"-1"}).to_numpy()  # -1 often means unknown
    if len(wrong := np.flatnonzero(~is_yes & ~is_no)):
        found = _cell_text(texts[wrong[0]])
        raise InputError(
            f"the truth of row {rows[wrong[0]]} is {found}. Write 1 if the line's label applies to the row, and 0 if "
            "it does not."
        )
    return np.asarray(is_yes)


def _check_ids(table: Table, data: Dataset, rows: Array) -> bool:
    """Refuse ids that differ from the data's. Return whether there were any to compare. A blank id is not compared."""
    pairs = {name: field for name in data.columns if column_names.is_id(name) and (field := _field(table, name))}
    if not pairs and (ids := [field for field in table.vectors if column_names.is_id(field.name)]):
        if data.id_column is None:
            raise InputError(f"it has the ids {quoted(ids[0].name)}, but the data has no ids. {FOR_OTHER_ROWS}")
        pairs = {data.id_column: ids[0]}
    for name, field in pairs.items():
        given, own = _texts(field), id_texts(values_at(data.columns[name], rows)).fillna("").str.strip()
        differs = (without_padding(given) != without_padding(own)) & (given != "")
        if len(wrong := np.flatnonzero(differs)):
            line = wrong[0]
            raise InputError(
                f"it gives row {rows[line]} the {name} {quoted(given[line])}, but in the data that row has "
                f"{quoted(own[line])}. Rows are counted from 0. {FOR_OTHER_ROWS}"
            )
    return bool(pairs)


def _check_texts(table: Table, data: Dataset, rows: Array) -> bool:
    """Refuse a file in which most texts differ from the data's. Return whether there were any to compare.

    A few may have been edited, and a spreadsheet may have changed their spaces, quotes or accents.
    """

    def starts(texts: Any) -> Any:
        return texts.fillna("").str.lower().str.replace("[^a-z0-9]", "", regex=True).str[:COMPARED_LETTERS]

    were_compared = False
    for name in data.columns:
        if name.lower() in column_names.TEXTS and (field := _field(table, name)):
            given, own = starts(_texts(field)), starts(id_texts(values_at(data.columns[name], rows)))
            is_compared = (given != "") & (own != "")
            if 2 * len(wrong := np.flatnonzero(is_compared & (given != own))) > is_compared.sum():
                raise InputError(f"its {name} for row {rows[wrong[0]]} is not the one in the data. {FOR_OTHER_ROWS}")
            were_compared |= bool(is_compared.any())
    return were_compared


def _check_scores(field: Field, data: MatrixDataset, cells: Corrections) -> None:
    """Refuse scores that the rows do not have. Any label's score will do, since the user may have changed the label."""
    texts = _texts(field).str.replace(",", ".")
    given = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
    rounding = np.array([_rounding_of(text) if is_number(text) else 0 for text in texts])

    def matches(scores: Array, lines: Any) -> Array:
        return np.asarray(np.isclose(data.scale.thresholds(scores), given[lines], rtol=1e-6, atol=rounding[lines]))

    for line in np.flatnonzero(~matches(data.scores[cells.labels, cells.rows], slice(None)) & ~np.isnan(given)):
        row = cells.rows[line]
        if not matches(data.scores[:, [row]], line).any():
            raise InputError(
                f"it gives row {row} the score {given[line]:.4g}, which that row does not have in the data. "
                f"{FOR_OTHER_ROWS} If only the model is another one, remove the column {quoted(SCORE)}."
            )


def _rounding_of(number: str) -> float:
    """Return how far a number may have moved when it was rounded to the digits that it has."""
    last_digit = min(int(Decimal(number).as_tuple().exponent), -FEWEST_DECIMALS)
    return float(10.0**last_digit / 2)


def _refuse_edited_classes(field: Field, rows: Array, before: Dataset, after: MulticlassDataset) -> None:
    """Refuse an edit in the column "true class" of a list of errors, which would otherwise be lost without a word."""
    named = np.array(places_of(_texts(field).tolist(), after.names))
    is_edited = named >= 0
    for data in (uncorrected(before), before, after):
        assert isinstance(data, MulticlassDataset)
        is_edited &= named != data.classes[rows]
    if len(edited := rows[is_edited]):
        raise InputError(
            f"the column {quoted(TRUE_CLASS)} was changed for row {edited[0]}, but it is only there to be read. To "
            f"correct a row, put its right class in {quoted(LABEL)}, and 1 in {quoted(TRUTH)}."
        )
