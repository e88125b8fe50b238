"""The rows that a model will score, and the file that holds them with their logits."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from cutline import limits
from cutline.adapters.scoring import texts
from cutline.adapters.scoring.head import Head
from cutline.adapters.scoring.labels import true_labels
from cutline.adapters.scoring.tags import check_tag_names, true_tags
from cutline.adapters.scoring.truth import Truth
from cutline.api.inputs import open_data
from cutline.api.save import TAKEN_NAMES, main_arrays, write_arrays
from cutline.arrays import Array, objects
from cutline.data.dataset import Dataset
from cutline.data.reading import NO_TRUTH
from cutline.data.row_values import numbered_name
from cutline.phrases import counted, quoted
from cutline.reading import column_names
from cutline.reading.assembly import other_columns
from cutline.reading.formats.packed_text import text_arrays
from cutline.reading.layouts.entities import TOKENS
from cutline.reading.source import Source
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text


@dataclass(frozen=True, eq=False)
class Examples:
    """Everything that a file of predictions holds, except the logits.

    Attributes:
        name: What to call the data in a message.
        read_from: The names of the columns that the model reads.
        inputs: A vector for each of those columns, with each row's text or list of words.
        columns: The columns to keep beside the scores and the truth, by name.
    """

    name: str
    read_from: tuple[str, ...]
    inputs: tuple[Array, ...]
    truth: Truth
    columns: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, table: Table, head: Head, text: Sequence[str], truth_column: str | None) -> "Examples":
        """Find the texts and the truth in a table, and refuse what does not fit the model's `head`."""
        truth, has_truth = Truth(head.task, head.names), truth_column != NO_TRUTH
        if head.tags_tokens:
            fields = [texts.word_field(table, text)]
            words = objects(list(map(list, fields[0].values)))
            limits.check_cells(len(words), max(map(len, words)) * head.width)
            truth = true_tags(_without(table, fields), head, words, truth_column) if has_truth else truth
            check_tag_names(replace(head, names=truth.names))
            inputs, extra = [words], {TOKENS[0]: objects([json.dumps(row, ensure_ascii=False) for row in words])}
        else:
            fields = texts.text_fields(table, text, ()) if text else []
            truth = true_labels(_without(table, fields), head, truth_column) if has_truth else truth
            fields = fields or texts.text_fields(table, (), [table.by_name[field.name] for field in truth.fields])
            inputs, extra = list(map(texts.texts_of, fields)), {}
        # The numbers of a ClassLabel are written out, or a later command could match them to the wrong outputs.
        others = table.with_fields(map(Field.with_classes_named, _without(table, truth.fields).fields))
        columns = {**other_columns([others], table.rows, ())["columns"], **extra}
        return cls(name, tuple(field.name for field in fields), tuple(inputs), truth, columns)

    def write(self, file: IO[bytes], logits: Array) -> None:
        """Write the NPZ file. A column whose name the format has taken is renamed: "task" becomes "task (2)"."""
        arrays = main_arrays(logits, self.truth.values, self.truth.names, self.truth.task, "logits")
        taken = {*arrays, *TAKEN_NAMES, "lower_is_positive"}
        for name, values in self.columns.items():
            key = numbered_name(name, self.columns) if name in taken else name
            if isinstance(values, np.ndarray) and values.dtype != object:
                arrays[key] = values
            else:
                arrays |= text_arrays(key, [cell if isinstance(cell, str) else value_text(cell) for cell in values])
        write_arrays(file, arrays)

    def dataset(self, logits: Array) -> Dataset:
        """Return what `load` would read from the file, so that the function and the command cannot differ."""
        file = io.BytesIO()
        self.write(file, logits)
        source = Source(self.name, file.getvalue())
        return open_data(source, truth="ignored" if self.truth.values is None else "required")

    def rehearse(self) -> None:
        """Write and read the file with made-up logits, so that whatever would be refused is refused before the run."""
        words = [max(map(len, self.inputs[0]))] if self.truth.task == "spans" else []
        shape = (len(self.inputs[0]), *words, len(self.truth.names))
        self.dataset(np.random.default_rng(0).standard_normal(shape, np.float32))

    def doubts(self) -> Iterator[str]:
        """Yield a warning for whatever was assumed about the data."""
        yield from self.truth.warnings
        for name, cells in zip(self.read_from, self.inputs, strict=True):
            if empty := sum(not "".join(cell).strip() for cell in cells):
                yield f"{quoted(name)} is empty in {counted(empty, 'row')}. The model scores an empty text there."

    def unread_columns(self) -> list[str]:
        """Return the names of the columns that are neither texts nor ids."""
        known = {*self.read_from, TOKENS[0]}
        return [name for name in self.columns if name not in known and not column_names.is_metadata(name)]


def _without(table: Table, fields: Sequence[Field]) -> Table:
    names = {field.name for field in fields}
    return table.with_fields(field for field in table.fields if field.name not in names)
