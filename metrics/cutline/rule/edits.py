"""Finds the labels of a thresholds file in which someone changed a threshold and its cut by hand.

The two still agree, so the edit shows only against another part of the file that was written for the old cuts. What
there is depends on the release that wrote the file. A part that is missing or damaged is no sign of an edit.
"""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import FLAG, OVERALL, Rule
from cutline.rule.vectors import vector_inputs

TOLERANCE = 1e-5  # relative. The file rounds bands to six digits, and test vectors to seven.


def cut_checksums(rule: Rule) -> Sequence[str | None]:
    """Return a checksum of each label's cuts. It is None without slices and review, as the histogram then suffices."""
    if rule.cuts is None or not (rule.slices or rule.has_review):
        return [None] * len(rule.spec.names)
    with np.errstate(over="ignore"):  # float32, so that a tool which drops the last digits makes no edit
        cuts = np.moveaxis(rule.cuts, -1, 0).astype("<f4") + 0  # adding 0 turns -0.0 into 0.0
    return [f"{zlib.crc32(of_label.tobytes()):08x}" for of_label in cuts]


def changed_labels(rule: Rule, record: Record, test_vectors: Any) -> list[bool]:
    """Return whether each label's cuts differ from those that its record was written for.

    `test_vectors` is the file's key of that name, not yet validated. A label that is already marked as edited has no
    estimates left to lose, and gives False.
    """
    thresholds, checksums = rule.thresholds[OVERALL, FLAG].tolist(), cut_checksums(rule)
    by_vectors, changed = _differ_from_vectors(rule, test_vectors), []
    for index, (label, threshold) in enumerate(zip(record.labels, thresholds, strict=True)):
        if label.checksum is not None:
            differs = label.checksum != checksums[index]
        elif label.histogram is not None:
            has_other_cuts = checksums[index] is not None
            differs = not _is_close(label.histogram.threshold, threshold) or (has_other_cuts and by_vectors[index])
        else:  # The first release wrote no histograms, and its test vectors show only three competing classes.
            has_own_band = rule.spec.classes_compete and not record.settings.shared
            differs = by_vectors[index] or (has_own_band and _is_outside_its_band(threshold, label))
        changed.append(differs and not label.edited)
    return changed


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=1e-12)


def _is_outside_its_band(threshold: float, label: LabelRecord) -> bool:
    band = label.band or (threshold,)
    return not _is_close(threshold, min(max(threshold, min(band)), max(band)))


def _differ_from_vectors(rule: Rule, test_vectors: Any) -> list[bool]:
    """Return whether each label's scores in the file's test vectors are not those that its cuts would give."""
    spec, (slice_names, wanted) = rule.spec, vector_inputs(rule)
    stored = _stored_scores(test_vectors, slice_names)
    if stored is None or stored.shape != wanted.shape:
        return [False] * len(spec.names)
    differs = ~np.isclose(stored, wanted, rtol=TOLERANCE, atol=1e-9)
    if spec.head is not None:
        return [bool(differs.any())]
    if spec.classes_compete:  # Only the top class of a row follows from its own cut.
        differs &= wanted == wanted.max(axis=1, keepdims=True)
    elif np.allclose(np.sort(stored[::3]), np.sort(wanted[::3]), rtol=TOLERANCE, atol=1e-9):
        return [False] * len(spec.names)  # The cuts are the same, though the labels may have been reordered.
    return [bool(of_label.any()) for of_label in differs.T]


def _stored_scores(test_vectors: Any, slice_names: list[str]) -> Array | None:
    """Return the vectors' scores as vectors x columns, or None if they are damaged or are for other slices."""
    try:
        if [vector.get("slice", "") for vector in test_vectors] != slice_names:
            return None
        rows = (vector["scores"] for vector in test_vectors)
        scores = np.array([[cell["score"] if isinstance(cell, dict) else cell for cell in row] for row in rows], float)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        return None
    return scores if np.isfinite(scores).all() else None
