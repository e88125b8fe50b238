"""Tests whether a labelled sample was drawn from a given file of scores.

A sample holds each row's position and scores, so it needs no other record of where it came from.
"""

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.sample_columns import ROW
from cutline.errors import InputError
from cutline.monitoring.check import decisions_to_check
from cutline.phrases import quoted
from cutline.rule.thresholds import Thresholds

# A spreadsheet may have rounded the scores, and someone may have typed over a few of them.
MOST_DECIMALS = 12
RELATIVE_ERROR = 0.005  # a spreadsheet writes a small number with three digits, as in 1.23E-05
MAX_SHARE_OF_SPREAD = 0.02  # of the range that holds the middle 90% of a label's scores
MIN_SHARE_MATCHING = 0.9


def refuse_sample_of_other_rows(sample: Dataset, scores: Dataset, chosen: Thresholds, title: str) -> None:
    """Raise InputError unless the sample's rows are in `scores`, the file called `title`, at the positions it gives."""
    if ROW not in sample.columns:
        raise InputError(f"it has no column {quoted(ROW)}, which shows that its rows come from {title}. Keep it.")
    positions = pd.to_numeric(pd.Series(sample.columns[ROW]), errors="coerce").to_numpy(float, na_value=np.nan)
    matches = (positions >= 0) & (positions < scores.rows)
    rows = np.where(matches, positions, 0).astype(np.int64)
    step = _rounding_step(sample.given.values) if isinstance(sample, MatrixDataset) else 0.0
    sample, scores = (decisions_to_check(dataset, chosen).settled().dataset for dataset in (sample, scores))
    for label, name in enumerate(sample.names):
        original = scores.scored_cells(scores.index(name)).scores[rows]
        matches &= _are_alike(sample.scored_cells(label).scores, original, step)
    if matches.mean() < MIN_SHARE_MATCHING:
        raise InputError(
            f"this is not a sample of {title}: {np.count_nonzero(~matches):,} of its {sample.rows:,} rows have other "
            "scores there. First upload the scores that it was drawn from, or download a new sample."
        )


def _rounding_step(scores: Array) -> float:
    """Return 0.01 if all `scores` have two decimals at most, and so on. Return 0 if they do not look rounded."""
    for decimals in range(MOST_DECIMALS + 1):
        if np.array_equal(scores, scores.round(decimals)):
            return 10.0**-decimals
    return 0.0


def _are_alike(copied: Array, original: Array, rounding_step: float) -> Array:
    """Return a mask of the rows whose `copied` score equals the `original` one, apart from rounding."""
    finite = original[np.isfinite(original)].astype(np.float64)
    spread = np.ptp(np.percentile(finite, [5, 95])) if len(finite) else 0
    # Scores such as grades only look rounded, and there a difference of one step is real.
    return np.isclose(copied, original, rtol=RELATIVE_ERROR, atol=min(rounding_step, MAX_SHARE_OF_SPREAD * spread))
