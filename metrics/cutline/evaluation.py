"""Every figure at one set of thresholds."""

from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import RATES, Counts, ratio
from cutline.core.dataset import Dataset, Finding
from cutline.core.matrix import MatrixDataset
from cutline.core.spans import SpanDataset
from cutline.core.summary import Summary
from cutline.diagnosis.findings import findings_at
from cutline.diagnosis.verdicts import Bands, verdicts
from cutline.errors import InputError
from cutline.predictions import Predictions, dataset_of
from cutline.rule.thresholds import resolve

if TYPE_CHECKING:
    import pandas as pd

AREAS = ("roc_auc", "average_precision")


def or_none(values: Array) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


class Evaluation:
    """What `cutline.evaluate` returns. Figures that need a pass over the rows are computed when asked for."""

    __module__ = "cutline"

    def __init__(
        self, dataset: Dataset, thresholds: Array, cuts: Array, weight: Any = None, prevalence: Any = None
    ) -> None:
        weights = dataset.weights(weight)
        ranking = dataset.ranking if weights is None else dataset.rank(None, weights)
        self._dataset, self._cuts, self._weights, self._ranking = dataset, cuts, weights, ranking
        snapped = dataset.scale.edges is not None
        self._thresholds = dataset.scale.thresholds(dataset.scale.effective(cuts)).round(14) if snapped else thresholds
        self._counts = ranking.counts(cuts)
        if prevalence is not None:
            from cutline.tuning.tune import negative_factors

            self._counts = self._counts.with_negatives_times(negative_factors(dataset, self._counts, prevalence))

    @cached_property
    def _areas(self) -> Array:
        return (
            self._dataset.areas if self._weights is None else self._dataset.weighted_areas(self._weights, self._ranking)
        )

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        dataset, counts = self._dataset, self._counts
        spans = isinstance(dataset, SpanDataset)
        arrays = {
            "threshold": self._thresholds,
            "support": counts.support,
            "tp": counts.tp,
            "fp": counts.fp,
            "fn": counts.fn,
        }
        arrays |= {"token_tn": dataset.token_tn(self._cuts)} if isinstance(dataset, SpanDataset) else {"tn": counts.tn}
        arrays |= dict(zip(RATES, counts.rates(), strict=True))
        arrays["accuracy"] = ratio(counts.tp, counts.flagged + counts.fn) if spans else counts.accuracy
        columns = {"name": list(dataset.names), **{key: values.tolist() for key, values in arrays.items()}}
        columns |= dict(zip(AREAS, map(or_none, self._areas), strict=True))
        if isinstance(dataset, Summary):
            columns |= {f"{key}_error": or_none(errors) for key, errors in zip(AREAS, dataset.area_errors, strict=True)}
        columns["verdict"] = verdicts(counts, Bands(), dataset.has_negatives).tolist()
        return columns

    @property
    def per_label(self) -> "pd.DataFrame":
        """One row for each label, indexed by name."""
        import pandas as pd

        frame = pd.DataFrame(self._columns, index=list(self._dataset.names))
        return frame.astype(dict.fromkeys(AREAS, float))

    @cached_property
    def _findings(self) -> list[Finding]:
        plain = self._ranking is self._dataset.ranking and self._counts.fp.dtype.kind == "i"
        return findings_at(self._dataset, self._counts if plain else self._dataset.ranking.counts(self._cuts))

    def _averages(self) -> dict[str, dict[str, Any]]:
        averages: dict[str, dict[str, Any]] = dict(self._counts.averages())
        for key, values in zip(AREAS, self._areas, strict=True):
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
            **overall(dataset, self._counts),
            "reading": dict(dataset.reading),
            "findings": [finding.to_dict() for finding in self._findings],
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
        dataset.need_rows("The exact-match rate")
        if isinstance(dataset, MatrixDataset):
            return dataset.exact_match(self._cuts)
        counts = dataset.tally(self._cuts, dataset.every_row, dataset.rows).sum()
        return float(np.mean(counts.fp + counts.fn == 0))

    @property
    def confusion(self) -> "pd.DataFrame":
        """True labels down, flagged labels across. The last row and column are for none."""
        from cutline.diagnosis.confusion import confusion

        return confusion(self._dataset, self._cuts).frame()

    def curve(self, label: str | None = None) -> "pd.DataFrame":
        """The precision-recall and ROC curves of `label` (None: the micro average), a row for each distinct score."""
        import pandas as pd

        ranking = self._dataset.curve_ranking
        if self._dataset.kind is None:
            raise InputError("these predictions have no scores, so they have no curves.")
        sweep = (ranking.pooled if label is None else ranking[self._dataset.index(label)]).full_sweep()
        counts = sweep.counts
        columns = {
            "lowest_flagged": sweep.lowest,
            "tp": counts.tp,
            "fp": counts.fp,
            **dict(zip(RATES, counts.rates(), strict=True)),
        }
        return pd.DataFrame(columns | ({"fpr": counts.fpr} if self._dataset.has_negatives else {}))

    def __repr__(self) -> str:
        averages = self._counts.averages()
        return f"<Evaluation: macro-F1 {averages['macro']['f1']:.3f}, micro-F1 {averages['micro']['f1']:.3f}>"


def overall(dataset: Dataset, counts: Counts) -> dict[str, float]:
    """The figures for the whole that follow from the counts and suit the task."""
    total = counts.sum()
    if dataset.task == "multiclass":
        answered = {"coverage": ratio(total.flagged, total.support), "accuracy_when_answered": total.precision}
        return {key: float(value) for key, value in {"accuracy": total.recall, **answered}.items()}
    return {"hamming_loss": float(ratio(total.fp + total.fn, total.total))} if dataset.has_negatives else {}


def evaluate(
    predictions: Predictions, thresholds: Any = None, *, weight: Any = None, prevalence: Any = None
) -> Evaluation:
    """Score `predictions` where `score > threshold`.

    `thresholds` is None (0.5; argmax for multi-class), one number, one for each label, a {label: threshold} mapping
    (others take its "*", or the default), or `Thresholds`. `weight` is a column's name, or a weight for each row.
    `prevalence`, one share or a mapping, rescales the negatives to what production will see.
    """
    return Evaluation(*resolve(dataset_of(predictions), thresholds), weight, prevalence)
