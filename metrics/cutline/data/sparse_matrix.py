"""A matrix of which few entries were saved, such as a model's top five scores among thousands of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cutline import limits
from cutline.arrays import Array


@dataclass(frozen=True, eq=False)
class Sparse:
    """A sparse matrix that is indexed like a NumPy one. Only the part that is asked for becomes dense.

    A *line* is an index along the first axis, and a *place* is an index along the second. They are not called rows and
    columns because a matrix may be rows x labels or labels x rows.

    Attributes:
        lines: The index of each saved entry along the first axis, in ascending order.
        places: The index of each saved entry along the second axis.
        values: The value of each saved entry.
        fill: The value of every entry that was not saved.
    """

    shape: tuple[int, int]
    lines: Array
    places: Array
    values: Array
    fill: float = np.nan

    ndim: ClassVar[int] = 2

    @classmethod
    def of(cls, shape: tuple[int, int], lines: Any, places: Any, values: Array, fill: float = np.nan) -> "Sparse":
        """Build a matrix from entries in any order. Of duplicate entries, the first is kept."""
        keys, first = np.unique(np.asarray(lines, np.int64) * shape[1] + places, return_index=True)
        lines, places = np.divmod(keys.astype(np.int64), max(shape[1], 1))
        return cls(shape, lines, places, values[first], fill)

    @classmethod
    def from_dense(cls, matrix: Array) -> "Sparse":
        """Build a matrix from the entries of `matrix` that are not 0."""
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
        """Where the entries of each first-axis index begin in `values`, like `indptr` in SciPy's CSR format.

        The entries of `matrix[i]` are `values[starts[i] : starts[i + 1]]`, so the length is `shape[0] + 1`.
        """
        return self.lines.searchsorted(np.arange(len(self) + 1))

    @cached_property
    def T(self) -> "Sparse":
        return Sparse.of(self.shape[::-1], self.places, self.lines, self.values, self.fill)

    def saved(self, line: int) -> tuple[Array, Array]:
        """Return the saved entries of `matrix[line]`: their indices along the second axis, and their values."""
        part = slice(self.starts[line], self.starts[line + 1])
        return self.places[part], self.values[part]

    def take_lines(self, index: Any) -> "Sparse":
        """Return `matrix[index]`, a selection along the first axis, as a sparse matrix."""
        begins, ends = np.atleast_1d(self.starts[:-1][index], self.starts[1:][index])
        sizes = ends - begins
        lines = np.repeat(np.arange(len(sizes)), sizes)
        picked = np.arange(len(lines)) + (begins - (np.cumsum(sizes) - sizes))[lines]
        return Sparse((len(sizes), self.shape[1]), lines, self.places[picked], self.values[picked], self.fill)

    def take_places(self, places: Any) -> "Sparse":
        """Return `matrix[:, places]` as a sparse matrix. An index of -1 gives a column with no saved entries."""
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
            saved_places, values = self.saved(int(lines))
            dense[saved_places] = values
            return np.asarray(dense[places])
        if isinstance(places, slice) and places == slice(None):
            return np.asarray(self.take_lines(lines))
        if isinstance(lines, slice):
            return self.T[places][..., lines].T
        return self._at(np.asarray(lines), np.asarray(places))

    def _at(self, lines: Array, places: Array) -> Array:
        """Return `matrix[lines, places]` for two arrays of indices, which must broadcast together."""
        keys, wanted = np.append(self.lines * self.shape[1] + self.places, self.size), lines * self.shape[1] + places
        found = keys.searchsorted(wanted)
        return np.where(keys[found] == wanted, np.append(self.values, 0)[found], self.fill).astype(self.dtype)

    def min(self) -> Any:
        return self.values.min(initial=self.fill) if len(self.values) < self.size else self.values.min()
