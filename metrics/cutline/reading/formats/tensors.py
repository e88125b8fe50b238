"""NPY, NPZ, safetensors and torch files. Python objects in them are never unpickled."""

import json
import math
import pickle
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

import numpy as np

from cutline import limits
from cutline.arrays import BFLOAT16, Array
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError, missing_extra
from cutline.progress import report
from cutline.reading.formats.nested import from_tree
from cutline.reading.formats.packed_text import with_texts_unpacked
from cutline.reading.source import Source, check_archive, damage_as
from cutline.reading.table import Field, Table

SAFETENSORS_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"} | {
    f"{sign}{8 * size}": f"<{sign.lower()}{size}" for sign in "IU" for size in (1, 2, 4, 8)
}


def pickle_refusal(loader: str) -> InputError:
    """Return the error for a pickle. `loader` is the Python call with which the user could open it."""
    return InputError(
        "this holds a pickle, which can run code when opened, so cutline never opens one. If you trust it, load it "
        f"yourself ({loader}) and save it safely: cutline.save('val.npz', scores, truth, names=names)"
    )


def _check_shape(shape: Sequence[int]) -> None:
    if shape:
        limits.check_cells(shape[0], math.prod(shape[1:]))


def _read_array(file: IO[bytes], size: int) -> Array:
    """Read one NPY array from a file of `size` bytes. Its header is checked before any memory is allocated."""
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise pickle_refusal("np.load(path, allow_pickle=True)")
    _check_shape(shape)
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise InputError(f"this NumPy file is cut off: it is too short for its shape, {shape}. Save or copy it again.")
    file.seek(0)
    array = np.lib.format.read_array(file, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def npy_array(source: Source) -> Array:
    """Return the array in an NPY file."""
    with damage_as("NumPy"), source.open() as file:
        return _read_array(file, len(source.data))


def read_npy(source: Source) -> list[Table]:
    array = npy_array(source)
    return from_tree({name: array[name] for name in array.dtype.names} if array.dtype.names else array)


def npz_arrays(source: Source) -> dict[str, Array]:
    """Return the arrays in an NPZ file by name."""
    arrays = {}
    with damage_as("NumPy"), source.open() as packed, zipfile.ZipFile(packed) as archive:
        check_archive(archive, limits.FILE_BYTES)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        for done, member in enumerate(members):
            report(f"Reading {source.name}", done / len(members))
            with archive.open(member) as file:
                arrays[member.filename[:-4]] = _read_array(file, member.file_size)
    return arrays


def read_npz(source: Source) -> list[Table]:
    arrays = npz_arrays(source)
    if {"format", "shape", "data"} <= arrays.keys() and "cutline_predictions" not in arrays:
        return [Table.of([_scipy_matrix(source, arrays["shape"])])]
    (table,) = from_tree(with_texts_unpacked(arrays))
    if table.facts.get("precision") == "bfloat16":  # cutline.save stores these as float32
        table = table.with_fields(
            replace(field, values=field.values.view(BFLOAT16)) if field.values.dtype == np.float32 else field
            for field in table.fields
        )
    return [table]


def _scipy_matrix(source: Source, shape: Array) -> Field:
    """Read a matrix from `scipy.sparse.save_npz`. An omitted entry means no, or a score that was too low to save."""
    import scipy.sparse

    with damage_as("scipy.sparse"), source.open() as file:
        limits.check_cells(int(shape[0]), 1)
        limits.check_labels(int(shape[1]))
        matrix = scipy.sparse.load_npz(file)
        if hasattr(matrix, "check_format"):  # converting would follow damaged indices out of bounds
            matrix.check_format(full_check=True)
        return Field("array", Sparse.from_scipy(matrix), named=False)


def read_safetensors(source: Source) -> list[Table]:
    import safetensors

    arrays = {}
    with damage_as("safetensors"):
        header_end = 8 + int.from_bytes(source.data[:8], "little")
        for name, declared in json.loads(source.data[8:header_end]).items():
            _check_shape(() if name == "__metadata__" else declared["shape"])
        for name, tensor in sorted(safetensors.deserialize(source.data[:]), key=lambda item: item[0]):
            array = np.frombuffer(tensor["data"], SAFETENSORS_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
            arrays[name] = (array.astype(np.uint32) << 16).view(BFLOAT16) if tensor["dtype"] == "BF16" else array
    return from_tree(arrays)


def read_torch(source: Source) -> list[Table]:
    """Read a file from `torch.save`, allowing only tensors and plain containers."""
    try:
        import torch
    except ImportError:
        raise missing_extra("opening a .pt file needs PyTorch", "torch") from None
    if torch.__version__ < "2.10":  # compares as a version
        raise InputError(
            "PyTorch before 2.10 can run code from a file even with weights_only. Upgrade it to open this."
        )
    with damage_as("PyTorch"), source.open() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            refusal = pickle_refusal("torch.load(path, weights_only=False)")
            raise InputError(f"it is damaged, or has more than tensors, lists and dicts in it: {refusal}") from None
        return from_tree(tree)
