"""A matrix of which few entries were saved, such as a model's top five scores among thousands of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cutline import limits
from cutline.arrays import Array


@dataclass(frozen=True, eq=False)
class Sparse:
    """Entry k is `values[k]`, at (`lines[k]`, `places[k]`); every other entry is `fill`. `lines` ascend.

    It is indexed as a NumPy matrix is, and only what is asked for becomes dense.
    """

    shape: tuple[int, int]
    lines: Array
    places: Array
    values: Array
    fill: float = np.nan

    ndim: ClassVar[int] = 2

    @classmethod
    def of(cls, shape: tuple[int, int], lines: Any, places: Any, values: Array, fill: float = np.nan) -> "Sparse":
        """From entries in any order. Of repeats, the first stays."""
        keys, first = np.unique(np.asarray(lines, np.int64) * shape[1] + places, return_index=True)
        lines, places = np.divmod(keys.astype(np.int64), max(shape[1], 1))
        return cls(shape, lines, places, values[first], fill)

    @classmethod
    def from_dense(cls, matrix: Array) -> "Sparse":
        lines, places = np.nonzero(matrix)
        return cls(matrix.shape, lines, places, matrix[lines, places], 0)

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Sparse":
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        return cls.of(entries.shape, entries.row, entries.col, entries.data, 0)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @cached_property
    def starts(self) -> Array:
        """Where each line's entries begin, and where the last one's end."""
        return self.lines.searchsorted(np.arange(len(self) + 1))

    @cached_property
    def T(self) -> "Sparse":
        return Sparse.of(self.shape[::-1], self.places, self.lines, self.values, self.fill)

    def saved(self, line: int) -> tuple[Array, Array]:
        """One line's places and values."""
        part = slice(self.starts[line], self.starts[line + 1])
        return self.places[part], self.values[part]

    def take_lines(self, index: Any) -> "Sparse":
        begins, ends = np.atleast_1d(self.starts[:-1][index], self.starts[1:][index])
        sizes = ends - begins
        lines = np.repeat(np.arange(len(sizes)), sizes)
        picked = np.arange(len(lines)) + (begins - (np.cumsum(sizes) - sizes))[lines]
        return Sparse((len(sizes), self.shape[1]), lines, self.places[picked], self.values[picked], self.fill)

    def take_places(self, places: Any) -> "Sparse":
        """These columns, in this order; -1 gives an empty one."""
        moved = np.full(self.shape[1] + 1, -1)
        moved[places] = np.arange(len(places))
        kept = moved[self.places] >= 0
        shape = (len(self), len(places))
        return Sparse.of(shape, self.lines[kept], moved[self.places[kept]], self.values[kept], self.fill)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        limits.check_cells(*self.shape)
        dense = np.full(self.shape, self.fill, dtype or self.dtype)
        dense[self.lines, self.places] = self.values
        return dense

    def __getitem__(self, key: Any) -> Array:
        lines, places = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(lines, int | np.integer):
            dense = np.full(self.shape[1], self.fill, self.dtype)
            at, values = self.saved(int(lines))
            dense[at] = values
            return np.asarray(dense[places])
        if isinstance(places, slice) and places == slice(None):
            return np.asarray(self.take_lines(lines))
        if isinstance(lines, slice):
            return self.T[places][..., lines].T
        return self._at(np.asarray(lines), np.asarray(places))

    def _at(self, lines: Array, places: Array) -> Array:
        keys, wanted = np.append(self.lines * self.shape[1] + self.places, self.size), lines * self.shape[1] + places
        found = keys.searchsorted(wanted)
        return np.where(keys[found] == wanted, np.append(self.values, 0)[found], self.fill).astype(self.dtype)

    def min(self) -> Any:
        return self.values.min(initial=self.fill) if len(self.values) < self.size else self.values.min()
