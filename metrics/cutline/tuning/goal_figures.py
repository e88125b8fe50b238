"""TRANSITIONAL: use cutline.measures.metrics."""

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures import metrics
from cutline.measures.counts import Counts

Figure = metrics.Metric
FBeta = metrics.FBeta
Merit = metrics.Formula
PRECISION, RECALL, F1_FIGURE = metrics.MAIN_METRICS


Cost = metrics.Cost


def with_rows_as_total(dataset: Dataset, counts: Counts, rows: float | Array | None = None) -> Counts:
    """Counts whose total is the rows, as a flagged share and a cost for each row need.

    Spans have no true negatives, so the rows stand in for them; other counts come back as they are.
    `rows` is the weight of the rows that were counted, if not all were.
    """
    if dataset.has_negatives:
        return counts
    if rows is None:
        rows = dataset.rows if dataset.weights is None else float(dataset.weights.sum())
    return Counts(counts.tp, counts.fp, counts.fn, np.asarray(rows - counts.flagged - counts.fn))
