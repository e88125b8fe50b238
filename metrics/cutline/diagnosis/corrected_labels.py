"""What corrections of the true labels did: the finding about them, and the tables that the user takes away."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline import limits
from cutline.data.corrections import as_listed, correctable, is_corrected, number_corrected, uncorrected
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.row_values import values_at
from cutline.data.sparse_matrix import Sparse
from cutline.diagnosis.goal_results import GoalResults
from cutline.errors import InputError
from cutline.finding import LABELS_CORRECTED, Finding
from cutline.measures.metrics import F1
from cutline.phrases import counted, metric_text

if TYPE_CHECKING:
    import pandas as pd

WHY_OPTIMISTIC = (
    "If only the model's errors were reviewed, the result is optimistic, because wrong labels that agree with the "
    "model are still wrong. For a fair result, also review a random sample of rows, or use a test file that was not "
    "corrected in this way."
)
MOST_LABEL_COLUMNS = 1_000  # with more labels, the corrected truth lists each row's labels in one column


def corrected_label_findings(
    decisions: Decisions, goals: GoalResults | None, for_a_tuning: bool = False
) -> Iterator[Finding]:
    """If labels were corrected, yield a warning with the headline metric before and after, at the same thresholds.

    `for_a_tuning` words it for the thresholds file, where it must stay true after a threshold is moved.
    """
    dataset = decisions.dataset
    if not is_corrected(dataset):
        return
    before = replace(decisions, dataset=uncorrected(dataset))
    goals_before = goals and GoalResults(before, goals.goals, goals.missing_amount)
    changes = [
        f"the {title} is {metric_text(old)} without the corrections and {metric_text(new)} with them"
        for (title, old), (_, new) in zip(_headline(before, goals_before), _headline(decisions, goals), strict=True)
    ]
    number = number_corrected(dataset)
    corrected = f"{counted(number, 'true label')} {'was' if number == 1 else 'were'} corrected"
    when = " before tuning. At the tuned thresholds" if for_a_tuning else ". At these thresholds"
    message = f"{corrected}{when}, {', and '.join(changes)}. {WHY_OPTIMISTIC}"
    yield Finding(LABELS_CORRECTED, message, severity="warning", summary=f"{corrected}: results may be optimistic")


def _headline(decisions: Decisions, goals: GoalResults | None) -> list[tuple[str, float | None]]:
    """Return the title and the value of each metric of the leading goal, or of macro-F1 if there is no goal."""
    if goals is not None and not all(goal.is_fixed for goal in goals.goals):
        return [(metric.title, metric.value) for metric in goals.summary.metrics]
    dataset = decisions.dataset
    return [(F1.title_over(len(dataset.names)), dataset.averages(decisions.counts)["macro"][F1.key])]


def corrections_frame(dataset: Dataset) -> "pd.DataFrame":
    """Return the corrections as a corrections file has them, with the ids or scores that identify the rows."""
    import pandas as pd

    from cutline.reading.corrections_file import LABEL, ROW, SCORE, TRUTH, has_telling_ids

    data, cells = correctable(dataset), as_listed(dataset)
    columns: dict[str, Any] = {ROW: cells.rows, LABEL: np.array(data.names, object)[cells.labels], TRUTH: cells.truth}
    if not has_telling_ids(data):
        columns[SCORE] = data.scale.thresholds(data.scores[cells.labels, cells.rows])
    if data.id_column is not None:
        columns[data.id_column] = np.asarray(values_at(data.columns[data.id_column], cells.rows))
    return pd.DataFrame(columns)


def corrected_truth_frame(dataset: Dataset) -> "pd.DataFrame":
    """Return the truth of every row, in a layout that opens as a file of truth. Unknown truth is blank."""
    import pandas as pd

    data = correctable(dataset)
    ids = {data.id_column: np.asarray(data.columns[data.id_column])} if data.id_column else {"row": data.every_row}
    return pd.concat([pd.DataFrame(ids), pd.DataFrame(_truth_columns(data))], axis=1)


def _truth_columns(data: MatrixDataset) -> dict[str, Any]:
    if isinstance(data, MulticlassDataset):
        no_class = data.reading.options.out_of_scope
        return {"truth": np.array([*data.names, "none" if no_class is None else no_class, ""], object)[data.classes]}
    if head := data.spec.head:
        classes = [head.classes[1 - head.positive], head.positive_class]
        return {"truth": np.array([*(classes if all(classes) else "01"), ""], object)[data.truth[0]]}
    if len(data.names) <= MOST_LABEL_COLUMNS:
        limits.check_cells(data.rows, len(data.names), limits.RECORD_CELLS)
        texts = np.array(["0", "1", ""], object)
        return {name: texts[data.truth[label]] for label, name in enumerate(data.names)}
    if data.truth_by_row(-1).any():
        raise InputError(
            f"with over {MOST_LABEL_COLUMNS:,} labels, the truth is saved as a list for each row, which cannot say "
            "that some of it is unknown. Download the corrections instead."
        )
    by_row = (data.truth if isinstance(data.truth, Sparse) else Sparse.from_dense(data.truth)).T
    saved = map(by_row.saved, range(data.rows))
    return {"labels": [json.dumps([data.names[label] for label in labels[truth == 1]]) for labels, truth in saved]}
