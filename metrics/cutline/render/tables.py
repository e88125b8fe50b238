# TRANSITIONAL: the whole file
from typing import Any

import numpy as np
import pandas as pd

from cutline.diagnosis.evaluation import Evaluation
from cutline.render import evaluation


def verdict_table(decisions: Any, bands: Any, goals: Any = None, unmet: Any = ()) -> Any:
    result = Evaluation(decisions, goals, bands=bands)
    result.verdicts[:] = ["misses its goal" if at in unmet else one for at, one in enumerate(result.verdicts)]
    frame = evaluation.verdict_table(result).frame()
    frame.attrs["sentence"] = evaluation.verdict_sentence(result)
    return frame


def verdict_sentence(table: Any) -> Any:
    return table.attrs["sentence"]


def levels_table(dataset: Any, label: int, cut: float) -> Any:
    table = evaluation.levels_table(dataset, label, cut)
    return table and table.as_text().frame()


def difference_table(difference: Any, figure: Any) -> Any:
    """One model minus the baseline, for each label, in the `figure` that they compete in."""
    columns: dict[str, Any] = {"label": [label["name"] for label in difference["labels"]]}
    for key, part in ((figure.key, "goal"), ("average_precision", "average_precision")):
        found = [label[part] for label in difference["labels"]]
        low, high = np.array([one["interval"] or [np.nan, np.nan] for one in found]).T
        values = np.array([one["difference"] for one in found], np.float64)
        columns |= {
            key: values,
            f"{key}_low": low,
            f"{key}_high": high,
            f"{key}_verdict": [one["verdict"] for one in found],
        }
    return pd.DataFrame(columns).sort_values(figure.key, ascending=figure.lower_is_better, kind="stable")
