"""The table of each stacked file's metrics, for the terminal, the notebook, the pages and the report."""

from collections.abc import Iterator

import numpy as np

from cutline.diagnosis.file_metrics import AVERAGES, FileMetrics
from cutline.measures.metrics import F1, MAIN_METRICS
from cutline.render.blocks import Block, Paragraph, ResultTable, TableColumn

EXPLANATION = (
    "Each file is measured at the same thresholds, and counts once in the mean. If the thresholds were tuned on these "
    "rows, these metrics are optimistic."
)


def file_blocks(files: FileMetrics | None) -> Iterator[Block]:
    """Yield a table with a row for each file, then their mean and standard deviation. None yields nothing."""
    if files is None:
        return
    values = np.concatenate([files.values, [files.mean, files.standard_deviation]])
    columns = [
        TableColumn("file", [*files.names, "mean", "standard deviation"]),
        TableColumn("rows", [*files.rows.tolist(), None, None], blank=""),
    ]
    shown = [("macro", metric) for metric in MAIN_METRICS] + ([] if files.has_one_label else [("micro", F1)])
    for average, metric in shown:
        title = metric.title if files.has_one_label else f"{average}-{metric.title}"
        columns.append(TableColumn(title, values[:, AVERAGES.index(average), MAIN_METRICS.index(metric)]))
    yield ResultTable(columns, "files")
    yield Paragraph(EXPLANATION, "aside")
