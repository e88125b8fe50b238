"""Converts tensors, data frames and lists to NumPy arrays, without importing their libraries."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike as NumpyArrayLike
from numpy.typing import NDArray

from cutline import limits
from cutline.errors import InputError

Array = NDArray[Any]
ArrayLike = NumpyArrayLike  # this also covers tensors and data frames

# NumPy has no bfloat16. Such values are kept as float32, and the dtype records what they were.
BFLOAT16 = np.dtype(np.float32, metadata={"precision": "bfloat16"})


def is_tensor(value: object) -> bool:
    """Return whether `value` is a PyTorch tensor."""
    return hasattr(value, "detach") and hasattr(value, "cpu")


def precision_of(array: Array) -> str:
    """Return the name of the floating-point format in which these values were stored, such as "float16"."""
    if array.dtype.metadata:
        return str(array.dtype.metadata.get("precision", array.dtype.name))
    return array.dtype.name if array.dtype.name in ("float16", "float32") else "float64"


def as_array(value: Any) -> Array:
    """Convert `value` to an array. A list of batches is joined, and any other ragged list gives a vector of objects.

    A null or masked cell becomes NaN or None. A table, or a column of structs, gives rows x columns.
    """
    if isinstance(value, float | int | str | np.generic):  # first, as a service may convert one for each label
        return np.asarray(value)
    if is_tensor(value):
        return _from_tensor(value)
    if type(value) is not np.ndarray and not isinstance(value, list | tuple):
        value = _from_library(value)
    if isinstance(value, np.ndarray):
        if not value.dtype.isnative:
            return value.astype(value.dtype.newbyteorder("="))
        if value.dtype.name == "bfloat16":
            return value.astype(np.float32).view(BFLOAT16)
        holds_rows = value.dtype == object and value.ndim == 1 and len(value) > 0
        if not (holds_rows and (is_sequence(value[0]) or _is_array(value[0]))):
            return value
    return _from_parts(list(value))


def _from_library(value: Any) -> Array:
    """Convert a container that is not a plain NumPy array, a list or a PyTorch tensor."""
    library = _library_of(value)
    if (fields := _struct_fields(value)) is not None:
        return side_by_side([as_array(field) for field in fields.values()])
    if library == "pyarrow":
        return _from_arrow(value)
    if library == "datasets" and hasattr(value, "column_name") and hasattr(value, "__len__"):
        return as_array(value[:])  # a column is lazy, and a slice reads all of its rows at once
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    elif hasattr(value, "toarray"):
        limits.check_cells(value.shape[0], math.prod(value.shape[1:]))
        value = value.toarray()
    if _library_of(value) == "cupy":
        value = value.get()  # CuPy copies from the GPU only when it is asked to
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked(value)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return _from_parts(list(value))
    return np.asarray(value)


def _library_of(value: object) -> str:
    """Return the name of the package that defines the class of `value`."""
    return type(value).__module__.partition(".")[0]


def _is_array(value: object) -> bool:
    """Return whether `value` is an array or a tensor of any library, such as NumPy, PyTorch, JAX or CuPy."""
    if isinstance(value, np.ndarray) or is_tensor(value):
        return True
    return hasattr(value, "shape") and hasattr(value, "dtype") and not (np.isscalar(value) or _struct_fields(value))


def is_sequence(value: object) -> bool:
    """Return whether `value` is a list, a tuple, a set, an array or a tensor."""
    return isinstance(value, list | tuple | set | frozenset | np.ndarray) or is_tensor(value)


def objects(items: Any) -> Array:
    """Return a vector with one object for each item. Unlike `np.array`, it does not unpack nested lists."""
    return np.fromiter(items, dtype=object, count=len(items))


def _from_tensor(tensor: Any) -> Array:
    if tensor.ndim:  # a view can have a huge shape over a few stored bytes
        limits.check_cells(len(tensor), tensor.numel() // max(len(tensor), 1))
    tensor = tensor.detach().cpu()
    if str(tensor.layout) != "torch.strided":
        tensor = tensor.to_dense()
    name = str(tensor.dtype)
    array: Array = tensor.float().numpy() if "bfloat16" in name or "float8" in name else tensor.numpy()
    return array.view(BFLOAT16) if "bfloat16" in name else array


def _from_arrow(value: Any) -> Array:
    if hasattr(value, "column_names"):
        return side_by_side([_from_arrow(column) for column in value.columns])
    if not hasattr(value, "null_count"):
        return np.asarray(value.as_py() if hasattr(value, "as_py") else value)
    # A dictionary's `to_numpy` makes a null the last category, and older releases refuse polars' unsigned codes.
    if hasattr(value.type, "index_type") and (value.null_count or str(value.type.index_type).startswith("u")):
        return _from_parts(value.to_pylist())
    return np.asarray(value.to_numpy(zero_copy_only=False))


def _from_masked(masked: Any) -> Array:
    """Convert a masked array. A masked number becomes NaN, a masked time NaT, and anything else None."""
    kind = masked.dtype.kind
    if kind == "V" or not masked.mask.any():
        return np.asarray(masked.data)
    if kind in "biuf":
        return np.asarray((masked if kind == "f" else masked.astype(np.float64)).filled(np.nan))
    blank: Any = masked.dtype.type("NaT") if kind in "mM" else None
    return np.asarray(np.where(masked.mask, blank, masked.data))


def _struct_fields(value: Any) -> dict[str, Any] | None:
    """Return the fields of a polars or Arrow column of structs, as {name: column}. Return None for anything else."""
    library = _library_of(value)
    if library == "polars" and hasattr(getattr(value, "dtype", None), "fields"):
        return {field.name: field for field in value.struct.unnest()} or None
    if library == "pyarrow" and hasattr(value, "flatten") and str(getattr(value, "type", "")).startswith("struct<"):
        return {field.name: column for field, column in zip(value.type, value.flatten(), strict=True)} or None
    return None


def side_by_side(columns: list[Array]) -> Array:
    """Stack equally long vectors as rows x columns. Numbers stay numbers beside a column of text or times."""
    if len({column.shape for column in columns}) != 1:
        raise InputError("each label needs one score, or equally many as the other labels.")
    are_numbers = all(column.dtype.kind in "biuf" for column in columns)
    return np.stack(columns if are_numbers else [column.astype(object) for column in columns], axis=1)


def _from_parts(parts: list[Any]) -> Array:
    """Convert a list of batches, of rows or of plain values to one array."""
    if parts and all(map(_is_array, parts)):
        arrays = [as_array(part) for part in parts]
        first = arrays[0]
        if first.ndim > 1 and all(array.shape[1:] == first.shape[1:] for array in arrays):
            limits.check_cells(sum(map(len, arrays)), math.prod(first.shape[1:]))
            return joined(arrays)
        if first.ndim > 1 and all(array.ndim == first.ndim for array in arrays):  # each batch padded on its own
            return objects([row for array in arrays for row in array])
        if all(array.shape == first.shape for array in arrays):
            limits.check_cells(len(arrays), first.size)
            return joined([array[None] for array in arrays])
        return objects(arrays)
    try:
        array = np.asarray(parts)
    except (ValueError, TypeError, RuntimeError):
        return objects(parts)
    # Beside strings, NumPy would turn numbers and NaN into text.
    return np.asarray(parts, dtype=object) if array.dtype.kind == "U" else array


def joined(arrays: list[Array]) -> Array:
    """Concatenate arrays. If they came from bfloat16, the result records that too."""
    whole = np.concatenate(arrays)
    return whole.view(BFLOAT16) if precision_of(arrays[0]) == "bfloat16" and whole.dtype == np.float32 else whole


def unbatched(array: Array) -> Array:
    """Concatenate an object vector of 1-D numeric batches that are equally long, except for a shorter last one.

    Any other array is returned as it is.
    """
    if array.dtype != object or array.ndim != 1 or len(array) < 2:
        return array
    if not all(isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype.kind in "biuf" for part in array):
        return array
    sizes = [len(part) for part in array]
    return joined(list(array)) if len(set(sizes[:-1])) == 1 and sizes[-1] < sizes[0] else array


def positive_columns(scores: Any, rows: int, labels: int) -> Array | None:
    """Convert the output of a multi-output `predict_proba` to rows x labels. Return None for any other scores.

    That output has an array of rows x (no, yes) for each label. A label that was never true in training has only the
    column for no.
    """
    is_listed = isinstance(scores, list | tuple) or getattr(scores, "ndim", 0) == 3
    if (
        not is_listed
        or len(scores) != labels
        or any(getattr(part, "shape", ()) not in ((rows, 2), (rows, 1)) for part in scores)
    ):
        return None
    parts = list(map(as_array, scores))
    return np.column_stack([part[:, 1] if part.shape[1] == 2 else 1 - part[:, 0] for part in parts])


def column_names(value: object) -> list[str] | None:
    """Return the names of a table's columns or a struct's fields, or None if there are none but the default 0, 1, 2."""
    columns = list(_struct_fields(value) or getattr(value, "column_names", None) or getattr(value, "columns", ()))
    return [str(name) for name in columns] if columns and columns != list(range(len(columns))) else None


def series_name(value: object) -> str | None:
    """Return the name of a single column, such as a pandas or polars series or a `datasets` column, or else None."""
    name = getattr(value, "column_name" if _library_of(value) == "datasets" else "name", None)
    return name if isinstance(name, str) and name else None


def as_numbers(array: Array, what: str) -> Array:
    """Convert `array` to numbers, with NaN for blanks. `what` names the values in an error, as in "scores"."""
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == object and array.size and is_sequence(array.flat[0]):
        width = len(array.flat[0])
        for row, cell in enumerate(array.flat):
            if not is_sequence(cell) or len(cell) != width:
                found = len(cell) if is_sequence(cell) else "none"
                raise InputError(f"row 1 has {width} {what} but row {row + 1} has {found}. Save one for every label.")
    if array.dtype.kind in "OUS":
        try:
            return array.astype(np.float64)
        except (ValueError, TypeError, OverflowError):
            pass
    return _cell_by_cell(array, what)


def _cell_by_cell(array: Array, what: str) -> Array:
    """Convert each cell separately. This is slow, but it can name the row that is not a number."""
    numbers = np.empty(array.shape)
    for index, cell in np.ndenumerate(array.astype(object)):
        try:
            numbers[index] = np.nan if str(cell).strip() in ("", "None", "<NA>") else float(cell)
        except (ValueError, TypeError, OverflowError):
            row = index[0] + 1 if index else 1
            raise InputError(f"{what} must be numbers, but row {row} holds {str(cell)[:40]!r}. Correct it.") from None
    return numbers
