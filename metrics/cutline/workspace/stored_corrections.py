"""The corrections of true labels, in the form that the browser keeps with the rest of the work.

The work is stored under the data's fingerprint, which ignores the order of the rows. Corrections name rows by their
position, so they are stored with a digest of those rows, and restored only onto the same rows.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline.caching import cached_per_object
from cutline.data.corrections import Corrections, correctable, corrections_in, truth_at, uncorrected, with_only
from cutline.data.dataset import Dataset
from cutline.data.row_values import values_at
from cutline.reading.joining import id_texts

MOST_STORED = 20_000  # cells. The work is sent to the browser after every move, and its storage is small.
NOT_STORED = f"The browser does not keep more than {MOST_STORED:,} corrections."


def warnings_if_not_stored(data: Dataset) -> list[str]:
    is_too_many = len(corrections_in(data).rows) > MOST_STORED
    return [f"{NOT_STORED} Download them on the Errors page before you leave."] if is_too_many else []


@cached_per_object
def to_stored(data: Dataset) -> dict[str, Any] | None:
    """Return the corrections as JSON data, or None if there are none. Of too many, only the number is kept."""
    cells = corrections_in(data)
    if len(cells.rows) > MOST_STORED:
        return {"left_out": len(cells.rows)}
    if not len(cells.rows):
        return None
    return {name: part.tolist() for name, part in cells._asdict().items()} | {"digest": _digest(data, cells)}


def restored(data: Dataset, stored: Mapping[str, Any] | None) -> tuple[Dataset, list[str]]:
    """Return `data` with exactly the corrections that `to_stored` gave, and any warnings for the user."""
    if stored is None:
        return uncorrected(data), []
    if "left_out" in stored:
        return data, [f"{NOT_STORED} Drop your file of corrections to apply them again."]
    cells = Corrections.of(*(stored[name] for name in Corrections._fields))
    if _digest(data, cells) != stored["digest"]:
        return data, [
            "The corrected labels were not restored, because they were made on these rows in another order, or with "
            "other ids. Open the file that you corrected to get them back."
        ]
    return with_only(data, cells), []


def _digest(data: Dataset, cells: Corrections) -> str:
    """Return a hash of the scores, the uncorrected truth and the ids of these cells."""
    from_file = correctable(uncorrected(data.unweighted))
    saved_scores = from_file.given.values[cells.labels, cells.rows]
    digest = hashlib.sha256(np.array([saved_scores, truth_at(from_file, cells)], "<f8").tobytes())
    if data.id_column is not None:
        ids = id_texts(values_at(data.columns[data.id_column], cells.rows)).fillna("")
        digest.update("\0".join(ids).encode(errors="replace"))
    return digest.hexdigest()[:16]
