"""Results as tables for people, shared by the pages and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.score_levels import flagged_levels, level_table
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.verdicts import MEETS, MISSES, NEAR, UNKNOWN, Bands, good_threshold, verdicts_at
from cutline.measures.counts import RATES
from cutline.phrases import counted, threshold_text
from cutline.stats.missing_truth import unsupported
from cutline.tuning.goal_figures import Figure
from cutline.tuning.headline import metric_text

REMEDY = "good at another threshold?"
VERDICT_WORDS = {
    "good": "good",
    MEETS: "at their goal",
    "in between": "in between",
    NEAR: "near their goal",
    "poor": "poor",
    MISSES: "short of their goal",
    UNKNOWN: "that cannot be judged",
    "no positives": "with no positives",
}


def verdict_table(
    decisions: Decisions, bands: Bands, goals: GoalResults | None = None, unmet: Sequence[int] = ()
) -> Any:
    """A label with a goal other than F1 is judged by that, and gets no advice about F1.

    The `unmet` labels miss their goal whatever these rows show: the tuner could not promise it.
    """
    dataset, counts = decisions.dataset, decisions.counts
    verdict = verdicts_at(decisions, bands, goals)
    verdict[list(unmet)] = MISSES
    wants_advice = np.isin(verdict, ("poor", "in between")) & (True if goals is None else ~goals.are_not_f1)

    def remedy(label: int) -> str:
        threshold = good_threshold(dataset, label, bands)
        return "no" if threshold is None else f"yes, {threshold_text(threshold)}"

    def threshold(label: int) -> str:
        levels, exact = flagged_levels(dataset, label, cuts[label]), threshold_text(decisions.thresholds[label])
        return f"{exact} ({levels})" if levels else exact

    labels, cuts = range(len(dataset.names)), decisions.cuts
    columns = {
        "label": dataset.names,
        "verdict": verdict,
        **(_goal_columns(goals) if goals and goals.are_not_f1.any() else {}),
        **({REMEDY: [remedy(at) if wants_advice[at] else "" for at in labels]} if wants_advice.any() else {}),
        "threshold": list(map(threshold, labels)) if dataset.kind else "",
        "support": counts.support,
        "precision": np.where(counts.flagged > 0, counts.precision, np.nan),
        "recall": np.where(counts.support > 0, counts.recall, np.nan),
        "f1": counts.f1,
        **({"accuracy": counts.accuracy, "roc_auc": dataset.areas[0]} if dataset.has_negatives else {}),
        "average_precision": dataset.areas[1],
    }
    table = pd.DataFrame(columns)
    for label, keys in unsupported(dataset, decisions.row_cuts()).items():
        table.loc[label, table.columns.intersection(keys)] = np.nan
    return table


def _goal_columns(goals: GoalResults) -> dict[str, list[str]]:
    found = goals.by_label()
    return {
        "goal": [one["goal"] if one else "" for one in found],
        "its figure": [f"{one['title']} {metric_text(one['value'])}" if one else "" for one in found],
    }


def verdict_sentence(table: Any) -> str:
    tally = table.verdict.value_counts()
    fixable = int(table[REMEDY].str.startswith("yes").sum()) if REMEDY in table else None
    if len(table) == 1:
        after = f" {'Another' if fixable else 'No'} threshold would make it good on these rows."
        return f"The verdict is: {table.verdict.iloc[0]}.{'' if fixable is None else after}"
    parts = [f"{tally[name]:,} {words}" for name, words in VERDICT_WORDS.items() if name in tally]
    after = (
        f" Another threshold would make {fixable:,} more good on these rows."
        if fixable
        else " No threshold would make another good."
    )
    return f"Of {counted(len(table), 'label')}: {', '.join(parts)}.{'' if fixable is None else after}"


def levels_table(dataset: Dataset, label: int, cut: float) -> Any:
    """Every rule that scores with few levels allow; None for other scores. `cut` is marked."""
    if (found := level_table(dataset, label)) is None:
        return None
    words, cuts, counts = found
    now = flagged_levels(dataset, label, cut)
    columns = {
        "flag": [f"{one} (now)" if one == now else one for one in words],
        "threshold": list(map(threshold_text, dataset.scale.stated(cuts).tolist())),
        **{name: getattr(counts, name) for name in ("tp", "fp", "fn", *RATES)},
    }
    return pd.DataFrame(columns)


def difference_table(difference: Mapping[str, Any], figure: Figure) -> Any:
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
