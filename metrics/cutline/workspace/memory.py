"""Measures the memory that a workspace holds, keeps large uploads out of it, and returns what is free to the system."""

import ctypes
import gc
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cutline.data.dataset import Dataset
from cutline.reading.source import BLOCK_BYTES, Source

Buffers = dict[int, int]  # The size in bytes of each buffer, by its `id`. Shared buffers are thus counted once.

SMALLEST_BUFFER = 2**12
LARGEST_MICRO_RANKING = 10**8
SAMPLE_SIZE = 200  # The size of a longer collection of Python objects is estimated from this many of them.

_uploads_on_disk: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def buffers_of(root: object) -> Buffers:
    """Find the arrays and bytes that `root` holds, through containers and the attributes of cutline's own objects."""
    buffers, seen, waiting = Buffers(), set[int](), [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray) and isinstance(item.base, np.ndarray | bytes):
            waiting.append(item.base)  # A view keeps all of its base alive.
        elif (size := _own_size(item)) is not None:
            if size >= SMALLEST_BUFFER:
                buffers[id(item)] = size
        elif isinstance(item, dict):
            waiting += list(item.values())
        elif isinstance(item, list | tuple):
            waiting += item
        elif type(item).__module__.startswith(("cutline.", "scipy.sparse")):
            waiting += list(getattr(item, "__dict__", {}).values())
    return buffers


def _own_size(item: Any) -> int | None:
    """Return the bytes in an array, a text or a long list, or None for anything that must be looked into."""
    if isinstance(item, np.ndarray):
        return item.nbytes + (_estimated_size(item.ravel()) if item.dtype == object else 0)
    if isinstance(item, bytes | str):
        return len(item)
    if isinstance(item, list | tuple | dict):
        return _estimated_size(item) if len(item) > SAMPLE_SIZE else None
    return (
        int(item.nbytes)
        if type(item).__module__.startswith(("pandas", "pyarrow")) and hasattr(item, "nbytes")
        else None
    )


def _estimated_size(items: Collection[object]) -> int:
    sizes = [sys.getsizeof(item) for item in islice(items, SAMPLE_SIZE)]
    return sum(sizes) * len(items) // max(len(sizes), 1)


def upload_source(name: str, data: bytes) -> Source:
    """Return the source for an upload. A large one is moved to a temporary file, which is mapped into memory.

    An upload is kept so that it can be read again with other options. The file has no name, and the system deletes it
    when the source is no longer in use or the server stops.
    """
    if len(data) < BLOCK_BYTES:
        return Source(name, data)
    try:
        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.flush()
            mapped, descriptor = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), os.dup(file.fileno())
    except OSError:  # The disk is full, or read-only.
        return Source(name, data)
    weakref.finalize(mapped, os.close, descriptor)
    _uploads_on_disk.add(mapped)
    path = Path(f"/proc/self/fd/{descriptor}")  # On Linux, this lets a reader stream the file instead of copying it.
    return Source(name, mapped, path if path.exists() else None)


def forget_micro_ranking(data: Dataset) -> None:
    """Drop the cached ranking of the micro average, if it is large. It is one more copy of all the scores.

    Only one view and the report use it, so they sort the scores again each time.
    """
    for ranking in filter(None, map(vars(data).get, ("ranking", "curve_ranking"))):
        if sum(buffers_of(vars(ranking).get("micro")).values()) > LARGEST_MICRO_RANKING:
            vars(ranking).pop("micro", None)


def return_free_memory(before: Buffers, after: Buffers) -> None:
    """Give unused memory back to the system, if much was allocated or freed between these two measurements.

    Reading a file needs several times its size for a moment, and the allocators would keep that for later use.
    """
    if sum((before | after)[key] for key in before.keys() ^ after.keys()) < BLOCK_BYTES:
        return
    gc.collect()
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapped in list(_uploads_on_disk):
            mapped.madvise(mmap.MADV_DONTNEED)
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):  # Only glibc has it.
        trim(0)
