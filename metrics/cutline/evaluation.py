"""Every figure at one set of thresholds."""

import warnings
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import RATES, ratio
from cutline.core.decisions import Decisions, ThresholdsLike
from cutline.core.levels import flagged_levels, levels_of
from cutline.core.population import Column, Population, Prevalence
from cutline.diagnosis.findings import findings_at
from cutline.diagnosis.verdicts import Bands, verdicts
from cutline.errors import InputError
from cutline.predictions import Predictions, dataset_of

if TYPE_CHECKING:
    import pandas as pd

AREAS = ("roc_auc", "average_precision")


def or_none(values: Array) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


class Evaluation:
    """What `cutline.evaluate` returns. Figures that need a pass over the rows are computed when asked for."""

    __module__ = "cutline"

    def __init__(self, decisions: Decisions) -> None:
        self._decisions, self._dataset, self._counts = decisions, decisions.dataset, decisions.counts

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        decisions, dataset, counts = self._decisions, self._dataset, self._counts
        arrays = {
            "threshold": decisions.thresholds,
            "support": counts.support,
            "tp": counts.tp,
            "fp": counts.fp,
            "fn": counts.fn,
            **dataset.true_negatives(decisions.row_cuts(), counts),
            **dict(zip(RATES, counts.rates(), strict=True)),
            "accuracy": dataset.accuracy(counts),
        }
        columns = {"name": list(dataset.names), **{key: values.tolist() for key, values in arrays.items()}}
        columns |= dict(zip(AREAS, map(or_none, dataset.areas), strict=True))
        if dataset.area_errors is not None:
            columns |= {f"{key}_error": or_none(errors) for key, errors in zip(AREAS, dataset.area_errors, strict=True)}
        if levels_of(dataset.raw) is not None:
            columns["flags"] = [flagged_levels(dataset.raw, at, cut) for at, cut in enumerate(decisions.cuts)]
        columns["verdict"] = verdicts(counts, Bands(), dataset.has_negatives).tolist()
        return columns

    @property
    def per_label(self) -> "pd.DataFrame":
        """One row for each label, indexed by name."""
        import pandas as pd

        frame = pd.DataFrame(self._columns, index=list(self._dataset.names))
        return frame.astype(dict.fromkeys(AREAS, float))

    def _averages(self) -> dict[str, dict[str, Any]]:
        averages: dict[str, dict[str, Any]] = dict(self._counts.averages())
        for key, values in zip(AREAS, self._dataset.areas, strict=True):
            defined = ~np.isnan(values)
            known, support = values[defined], self._counts.support[defined]
            averages["macro"][key] = float(known.mean()) if len(known) else None
            averages["weighted"][key] = float((known * support).sum() / support.sum()) if len(known) else None
        return averages

    def to_dict(self) -> dict[str, Any]:
        """What `cutline evaluate --json` prints."""
        dataset, columns = self._dataset, self._columns
        return {
            "task": dataset.task,
            "rows": dataset.rows,
            "score_kind": dataset.kind,
            "labels": list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True)))),
            **self._averages(),
            **dataset.overall(self._counts),
            "reading": dict(dataset.reading),
            "findings": [finding.to_dict() for finding in findings_at(self._decisions)],
        }

    @property
    def hamming_loss(self) -> float:
        """The share of known cells that are wrong."""
        total = self._counts.sum()
        return float(ratio(total.fp + total.fn, total.total))

    @cached_property
    def exact_match(self) -> float:
        """The share of rows with every label right."""
        dataset = self._dataset
        if dataset.population.shares and len(dataset.names) > 1:
            message = "A prevalence for each label says nothing of whole rows, so the exact-match rate is without it."
            warnings.warn(message, UserWarning, stacklevel=3)
        return dataset.exact_match(self._decisions.row_cuts())

    @property
    def confusion(self) -> "pd.DataFrame":
        """True labels down, flagged labels across. The last row and column are for none."""
        return self._decisions.confusion().frame()

    def curve(self, label: str | None = None) -> "pd.DataFrame":
        """The precision-recall and ROC curves of `label` (None: the micro average), a row for each distinct score."""
        import pandas as pd

        dataset = self._dataset
        if dataset.kind is None:
            raise InputError("these predictions have no scores, so they have no curves.")
        ranking = dataset.curve_ranking
        sweep = (ranking.pooled if label is None else ranking[dataset.index(label)]).full_sweep()
        counts = sweep.counts
        last = (
            {"highest_flagged": -sweep.lowest} if dataset.spec.lower_is_positive else {"lowest_flagged": sweep.lowest}
        )
        columns = {**last, "tp": counts.tp, "fp": counts.fp, **dict(zip(RATES, counts.rates(), strict=True))}
        return pd.DataFrame(columns | ({"fpr": counts.fpr} if dataset.has_negatives else {}))

    def __repr__(self) -> str:
        averages = self._counts.averages()
        return f"<Evaluation: macro-F1 {averages['macro']['f1']:.3f}, micro-F1 {averages['micro']['f1']:.3f}>"


def with_warnings(decisions: Decisions) -> Decisions:
    """A Python caller may never read the findings, so what matching had to assume is a warning too."""
    for finding in decisions.notes:
        if finding.severity != "note":
            warnings.warn(finding.message, UserWarning, stacklevel=3)
    return decisions


def evaluate(
    predictions: Predictions,
    thresholds: ThresholdsLike = None,
    *,
    weight: Column | None = None,
    prevalence: Prevalence | None = None,
) -> Evaluation:
    """Score `predictions` where `score > threshold`.

    `thresholds` is None (0.5; argmax for multi-class), one number, one for each label, a {label: threshold} mapping
    (others take its "*", or the default), or `Thresholds`. `weight` is a column's name, or a weight for each row.
    `prevalence`, one share or a mapping, rescales the negatives to what production will see.
    """
    decisions = with_warnings(Decisions.of(dataset_of(predictions), thresholds))
    return Evaluation(decisions.standing_for(Population(weight, prevalence)))
