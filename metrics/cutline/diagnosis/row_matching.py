"""Which of one model's rows are which of another's."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.joining import counts_up, id_texts


class Rows(Protocol):
    """A dataset, or scores with no truth."""

    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> Mapping[str, Any]: ...
    @property
    def id_column(self) -> str | None: ...


class Matching(NamedTuple):
    places: Array  # the other's row for each of the first's
    how: str


class _Key(NamedTuple):
    names: list[str]
    ours: Any
    theirs: Any

    @property
    def is_unique(self) -> bool:
        return bool(self.ours.is_unique and self.theirs.is_unique)


def _keys(first: Rows, other: Rows) -> Iterator[_Key]:
    """What may name a row, the likeliest first: each id, all ids together, then a text."""
    shared = [name for name in first.columns if name in other.columns]
    pairs = [(name, name) for name in shared if column_names.is_id(name)]
    if not pairs and first.id_column and other.id_column:
        pairs = [(first.id_column, other.id_column)]
    ids = [_Key([ours], id_texts(first.columns[ours]), id_texts(other.columns[theirs])) for ours, theirs in pairs]
    yield from sorted(ids, key=lambda key: counts_up(key.ours) and counts_up(key.theirs))  # row numbers prove nothing
    if len(ids) > 1:
        ours, theirs = (pd.MultiIndex.from_arrays(side) for side in zip(*(key[1:] for key in ids), strict=True))
        yield _Key([name for name, _ in pairs], ours, theirs)
    for name in (name for name in shared if name.lower() in column_names.TEXTS):
        key = _Key([name], id_texts(first.columns[name]), id_texts(other.columns[name]))
        if key.is_unique and key.ours.isin(key.theirs).all():  # each model may have saved its own cleaning of a text
            yield key


def match_rows(first: Rows, other: Rows) -> Matching:
    if first.rows != other.rows:
        raise InputError(
            f"it has {other.rows:,} rows, and the first model {first.rows:,}. Score the same rows with each."
        )
    repeating = []
    for key in _keys(first, other):
        if key.is_unique:
            return Matching(_places(key), f"by {listing(key.names)}")
        repeating.append(key)
    if not repeating:
        return Matching(np.arange(first.rows), "by position, as the files have no id in common")
    if differing := next((key for key in repeating if not key.ours.equals(key.theirs)), None):
        raise InputError(
            f"its rows stand in another order than the first model's, and {listing(differing.names)} repeats, so it "
            "cannot match them. Save an id that names each row once."
        )
    return Matching(np.arange(first.rows), f"by position, as {listing(repeating[0].names)} repeats")


def _places(key: _Key) -> Array:
    theirs = key.theirs if isinstance(key.theirs, pd.Index) else pd.Index(key.theirs)
    places = np.asarray(theirs.get_indexer(key.ours))
    if places.min() < 0:
        missing = key.ours[int(places.argmin())]
        raise InputError(f"it has no row with the id {quoted(missing)}. Score the same rows with each.")
    return places
