"""Writes and reads a summary as an NPZ file. docs/scale.md describes the format."""

import json
import os
import zipfile
from typing import Any

import numpy as np

from cutline.data.reading import NO_TRUTH, Reading
from cutline.data.summary import FOLDS, Summary, summary_class
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.reading.formats.tensors import npz_arrays
from cutline.reading.source import Source, damage_as
from cutline.rule.scale import Scale
from cutline.rule.spec import BinaryHead, ScoreSpec
from cutline.writing import atomically

# The newest format version. A summary with truth is still written as version 1, so that older releases can read it.
# A summary without truth is written as version 2, because older releases would take all of its rows as negatives.
VERSION = 2
MARK = "cutline_summary"  # the name of the array that holds the JSON metadata, and that marks an NPZ file as a summary


def write_summary(summary: Summary, path: str | os.PathLike[str]) -> None:
    """Write `summary` to `path`. An existing file is replaced completely, or not at all."""
    about = {"version": 1 if summary.has_truth else VERSION, "names": summary.names, "units": summary.scale.units}
    about |= {name: getattr(summary, name) for name in ("task", "kind", "named", "rows", "default")}
    about["reading"] = summary.reading.to_dict()
    about["positive_column"] = summary.spec.head and summary.spec.head.positive_column
    about["findings"] = [note.to_dict() for note in summary.notes]
    arrays = {MARK: np.array(json.dumps(about)), "edges": summary.scale.edges, "bins": summary.bins}
    if summary.curve_bins is not None:
        arrays["curve_bins"] = summary.curve_bins
    with atomically(path) as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def is_summary(source: Source) -> bool:
    """Return whether `source` is a summary file."""
    if source.data[:2] != b"PK":
        return False
    with damage_as("zip"), source.open() as file, zipfile.ZipFile(file) as archive:
        return f"{MARK}.npy" in archive.namelist()


def read_summary(source: Source) -> Summary:
    """Read a summary file, and refuse one that is damaged or from a newer version."""
    arrays = npz_arrays(source)
    with damage_as("summary"):
        about = json.loads(arrays[MARK].item())
        if about["version"] > VERSION:
            raise InputError(f"this summary has format version {about['version']}. Upgrade cutline to open it.")
        edges, bins, curves = arrays["edges"], arrays["bins"], arrays.get("curve_bins")
        shape = (FOLDS, 2, len(about["names"]), len(edges))
        if bins.shape != shape or bins.min() < 0 or (curves is not None and curves.shape != shape[1:]):
            raise ValueError("its counts do not fit its labels and bins")
        reading = Reading.from_dict(about["reading"])
        return summary_class(has_truth=about["reading"].get("truth") != NO_TRUTH)(
            spec=_spec(about, reading),
            scale=Scale(about["units"], edges=edges),
            rows=about["rows"],
            default=about["default"],
            reading=reading,
            notes=tuple(map(Finding.from_dict, about.get("findings", ()))),
            bins=bins,
            curve_bins=curves,
        )


def _spec(about: dict[str, Any], reading: Reading) -> ScoreSpec:
    """Rebuild the description of the scores from `about`, the JSON metadata of a summary file."""
    head = None
    if about["task"] == "binary":
        first, second = [*reading.classes, ""][:2]
        columns = 1 if about["positive_column"] is None else 2
        head = BinaryHead((first, second), int(reading.positive != first), columns, bool(reading.turned))
    return ScoreSpec(about["task"], about["kind"], tuple(about["names"]), about["named"], head=head)
