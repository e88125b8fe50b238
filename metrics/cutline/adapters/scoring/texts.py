"""Opens the data that a model will score, and finds its texts."""

from collections.abc import Collection, Sequence
from typing import Any

from cutline.arrays import Array, is_sequence, objects
from cutline.errors import AmbiguityError, InputError, located
from cutline.messages import Option
from cutline.phrases import listing, quoted
from cutline.reading import column_names, refusals
from cutline.reading.layouts.entities import TOKENS
from cutline.reading.loading import Frame, source_of, tables_in
from cutline.reading.source import Source
from cutline.reading.table import Field, Table, has_items
from cutline.rule.names import positions_of
from cutline.rule.read_options import ReadOptions

TEXT = Option("text")


def source_of_texts(data: Any) -> Source | Frame:
    """Open a path, an open file, a data frame, an Arrow table or a `datasets.Dataset`."""
    if hasattr(data, "features") and hasattr(data, "with_format") and hasattr(data, "shape"):
        return Frame.of(data.with_format("arrow")[:])
    if any(hasattr(data, member) for member in ("iloc", "to_arrow", "to_batches")) and len(data.shape) == 2:
        return Frame.of(data)
    if isinstance(data, Collection) and not isinstance(data, str):
        raise InputError(
            f"a path, a data frame or one split of a dataset is needed, not {type(data).__name__}. "
            'For a list of texts, give pd.DataFrame({"text": texts}).'
        )
    return source_of(data)


def table_in(source: Source | Frame, sheet: str | None) -> Table:
    """Return the one table of `source`, or its sheet or split `sheet`. It has only the fields with a value a row."""
    table, *others = tables_in(source, ReadOptions(sheet=sheet))
    with located(source.name):
        if others:
            raise AmbiguityError("it has several sheets or splits", "sheet", [part.title for part in (table, *others)])
        if sheet is not None and not table.title:
            raise InputError("it has no sheets or splits. Leave ", Option("sheet"), " out.")
    return table.take(slice(None))


def field_named(table: Table, name: str) -> Field:
    """Return the field that the user named, in any letter case."""
    (position,) = positions_of([name], list(table.by_name))
    if position < 0:
        raise refusals.no_such_column(name, table)
    return table.fields[position]


def text_fields(table: Table, requested: Sequence[str], used: Collection[Field]) -> list[Field]:
    """Return the `requested` fields, or else the only one that could hold the texts. `used` are those of the truth."""
    if len(requested) > 2:
        raise InputError("a model takes one text or a pair, and ", TEXT, f" names {len(requested)} columns.")
    fields = [field_named(table, name) for name in requested]
    if wrong := [field.name for field in fields if not field.is_text]:
        raise InputError(f"the column {listing(wrong)} does not hold texts. Name another with ", TEXT, ".")
    if fields:
        return fields
    possible = [field for field in table.fields if field.is_text and field not in used and field.content != "blank"]
    likely = [field for field in possible if field.is_prose or _is_named_as_text(field.name)]
    fields = likely or [field for field in possible if not column_names.is_id(field.name)]
    if not fields:
        raise InputError(f"no column holds texts. The columns are {listing(table.by_name, 20)}.")
    if not fields[0].named:  # its heading may have been read as a text, or its sentences split at their commas
        raise InputError(
            'no header was recognized. Start the file with a line of column names, in which the texts are "text". '
            "If the first line is a row of data, set ",
            Option("text", fields[0].name),
            ".",
        )
    if not likely:
        raise AmbiguityError("no column clearly holds the texts. It could be", "text", [field.name for field in fields])
    if len(fields) > 1:
        cause = "several columns could be the text (for a model of pairs, name two, in the order that it takes them)"
        raise AmbiguityError(cause, "text", [field.name for field in fields])
    return fields


def _is_named_as_text(name: str) -> bool:
    """Return whether a name is like "text", "review_text" or "sentence1", and not like "label_text" or "text_id"."""
    has_another_role = column_names.has_role(name) or column_names.is_id(name)
    return column_names.has_word(name, frozenset(column_names.TEXTS)) and not has_another_role


def texts_of(field: Field) -> Array:
    """Return a field's texts as they were written, since spaces around a text can change its tokens."""
    return field.array if field.written is None else objects(field.written.fillna("").tolist())


def word_field(table: Table, requested: Sequence[str]) -> Field:
    """Return the field that has a list of words in each row, for a model that tags tokens."""
    if len(requested) > 1:
        raise InputError("a model that tags tokens takes no pair of texts. Name one column with ", TEXT, ".")
    named = (field for name in TOKENS for field in table.fields if field.name.lower() == name)
    field = field_named(table, requested[0]) if requested else next(named, None)
    if field is None or field.is_vector:
        raise InputError(
            "this model tags tokens, so it needs CoNLL, or a column with a list of words in each row. "
            'Call that column "tokens", or name it with ',
            TEXT,
            ".",
        )
    for row, cell in enumerate(field.values, 1):
        if not is_sequence(cell) or (has_items(cell) and not all(isinstance(word, str) for word in cell)):
            raise InputError(f"row {row} of {quoted(field.name)} is not a list of words. Correct or remove that row.")
    return field
