"""Columns of long texts in an NPZ file.

An array of NumPy strings gives every text four bytes for each character of the longest one. A packed column NAME is
two arrays instead: NAME.utf8 holds all its texts end to end, and NAME.ends holds the byte at which each text ends.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from cutline.arrays import Array, objects

BYTES, ENDS = ".utf8", ".ends"
LONGEST_UNPACKED = 64  # in characters; ids and slices stay plain arrays, which any program can read


def text_arrays(name: str, texts: Sequence[str]) -> dict[str, Array]:
    """Return the arrays that store the column `name`: one if all its `texts` are short, and otherwise two."""
    if max(map(len, texts)) <= LONGEST_UNPACKED:
        return {name: np.array(texts, str)}
    encoded = [text.encode(errors="replace") for text in texts]
    return {name + BYTES: np.frombuffer(b"".join(encoded), np.uint8), name + ENDS: np.cumsum(list(map(len, encoded)))}


def with_texts_unpacked(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return `arrays` in the same order, with a vector of strings in place of the two arrays of each packed column."""
    packed = {key.removesuffix(BYTES) for key in arrays if key.endswith(BYTES)}
    packed = {name for name in packed if name + ENDS in arrays}
    unpacked = {}
    for key, array in arrays.items():
        if key.endswith(BYTES) and (name := key.removesuffix(BYTES)) in packed:
            content, edges = array.tobytes(), [0, *arrays[name + ENDS].tolist()]
            unpacked[name] = objects([content[start:end].decode() for start, end in pairwise(edges)])
        elif not (key.endswith(ENDS) and key.removesuffix(ENDS) in packed):
            unpacked[key] = array
    return unpacked
