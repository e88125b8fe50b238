"""Finds the columns that hold the rows' texts, and searches the rows."""

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.row_values import values_at
from cutline.data.spans import SpanDataset
from cutline.diagnosis.shared_rows import TEXT_COLUMNS
from cutline.reading.joining import id_texts
from cutline.reading.table import PROSE_WORDS
from cutline.rule.names import value_text

SAMPLED_ROWS = 200
PROSE_CHARACTERS = 12  # for a script that puts no spaces between its words, such as Chinese


@cached_per_object
def text_columns(data: Dataset) -> list[str]:
    """Return the columns that people read as text: those that are named so, and those that hold sentences."""
    rows = data.every_row[:: max(1, data.rows // SAMPLED_ROWS)]

    def is_prose(text: str) -> bool:
        return len(text.split()) >= PROSE_WORDS or sum(ord(letter) > 0xDFF for letter in text) >= PROSE_CHARACTERS

    return [
        name
        for name, values in data.columns.items()
        if values.dtype.kind not in "biuf"
        and (name.lower() in TEXT_COLUMNS or np.mean([is_prose(value_text(v)) for v in values_at(values, rows)]) >= 0.5)
    ]


def saved_values(data: Dataset, row: int) -> dict[str, str]:
    """Return a row's value in each saved column as text, with the id first. Blank values are left out."""
    names = sorted(data.columns, key=lambda name: name != data.id_column)
    texts = {name: value_text(next(iter(values_at(data.columns[name], np.array([row]))))) for name in names}
    return {name: text for name, text in texts.items() if text}


def rows_with(data: Dataset, search: str) -> Array | None:
    """Return a mask of the rows whose id or any text contains `search`, in any letter case. A blank one gives None."""
    if not (search := search.strip()):
        return None
    columns = [
        values for name, values in data.columns.items() if values.dtype.kind not in "biuf" or name == data.id_column
    ]
    if isinstance(data, SpanDataset) and len(data.documents):
        texts = [text if isinstance(text, str | None) else " ".join(map(str, text)) for text in data.documents]
        columns.append(pd.Series(texts, dtype="str"))
    found = np.zeros(data.rows, bool)
    for values in columns:
        found |= id_texts(values).str.contains(search, case=False, regex=False, na=False).to_numpy(bool)
    return found
