"""The metrics of each of several stacked files, with their mean and standard deviation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.reading import FILE
from cutline.measures.metrics import MAIN_KEYS
from cutline.stats.missing_truth import labels_with_biased_truth

AVERAGES = ("macro", "micro")


@dataclass(frozen=True)
class FileMetrics:
    """Precision, recall and F1 in each file, at the same thresholds.

    Attributes:
        names, rows: Each file's title, and its number of rows.
        values: The metrics, of shape (files, `AVERAGES`, `MAIN_KEYS`).
        has_one_label: Whether there is only one label, so that both averages are that label's metrics.
    """

    names: tuple[str, ...]
    rows: Array
    values: Array
    has_one_label: bool

    @classmethod
    def of(cls, decisions: Decisions) -> "FileMetrics | None":
        """Return None unless the rows come from at least two stacked files, that can be compared."""
        dataset = decisions.dataset
        if not dataset.reading.parts or not dataset.has_truth or labels_with_biased_truth(dataset):
            return None
        file_of_row, names = pd.factorize(dataset.column(FILE))
        if len(names) < 2:
            return None
        counts = dataset.tally(decisions.row_cuts(), file_of_row, len(names))
        totals = counts.sum()
        if (totals.tp == 0).any() and (totals.fp + totals.fn == 0).any():  # successes and errors, as Rasa writes them
            return None
        averages = [dataset.averages(counts[file]) for file in range(len(names))]
        values = np.array([[[file[average][key] for key in MAIN_KEYS] for average in AVERAGES] for file in averages])
        return cls(tuple(names), np.bincount(file_of_row), values, len(dataset.names) == 1)

    @property
    def mean(self) -> Array:
        """The mean over the files, each of which counts once, of shape (`AVERAGES`, `MAIN_KEYS`)."""
        return np.asarray(self.values.mean(axis=0))

    @property
    def standard_deviation(self) -> Array:
        """The sample standard deviation over the files, which divides by one less than their number."""
        return np.asarray(self.values.std(axis=0, ddof=1))

    def to_dict(self) -> dict[str, Any]:
        """Return the object `files` of the JSON output."""
        files = zip(self.names, self.rows.tolist(), self.values, strict=True)
        return {
            "each": [{"name": name, "rows": rows, **_by_name(values)} for name, rows, values in files],
            "mean": _by_name(self.mean),
            "standard_deviation": _by_name(self.standard_deviation),
        }


def _by_name(values: Array) -> dict[str, dict[str, float]]:
    return {name: dict(zip(MAIN_KEYS, row.tolist(), strict=True)) for name, row in zip(AVERAGES, values, strict=True)}
