"""Every figure of every label, for all rows and for each slice."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.score_levels import flagged_levels, levels_of
from cutline.data.slicing import Slicing
from cutline.measures.counts import NEED_NEGATIVES, RATES, Counts, wilson
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.areas import area_intervals
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import flagged_of_all_rows, labels_with_biased_truth, unsupported
from cutline.tuning.outcome import Review

AREAS = ("roc_auc", "average_precision")
Columns = dict[str, list[Any]]  # one value a label


def or_none(values: Array) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def records(columns: Columns) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True))))


def flattened(label: dict[str, Any]) -> dict[str, Any]:
    """One of `records` for a table: its goal and intervals as plain columns."""
    flat = {key: value for key, value in label.items() if key not in ("goal", "intervals")}
    if goal := label.get("goal"):
        flat |= {"goal": goal["goal"], goal["figure"]: label.get(goal["figure"], goal["value"])}
    for key, ends in label.get("intervals", {}).items():
        flat[f"{key}_low"], flat[f"{key}_high"] = ends or (np.nan, np.nan)
    return flat


def figure_keys(dataset: Dataset) -> tuple[str, ...]:
    return (*RATES, *NEED_NEGATIVES) if dataset.has_negatives else RATES


def _of_counts(dataset: Dataset, counts: Counts, negatives: dict[str, Array]) -> Columns:
    arrays = {"support": counts.support, "tp": counts.tp, "fp": counts.fp, "fn": counts.fn, **negatives}
    arrays |= {key: counts.figure(key) for key in figure_keys(dataset)} | {"accuracy": dataset.accuracy(counts)}
    return {key: values.tolist() for key, values in arrays.items()}


def label_columns(decisions: Decisions) -> Columns:
    dataset, counts, cuts = decisions.dataset, decisions.counts, decisions.row_cuts()
    columns = {"name": list(dataset.names), "threshold": decisions.thresholds.tolist()}
    columns |= _of_counts(dataset, counts, dataset.true_negatives(cuts, counts))
    if dataset.has_negatives:
        columns["flagged"] = flagged_of_all_rows(dataset, cuts, counts.flagged_share).tolist()
    columns |= dict(zip(AREAS, map(or_none, dataset.areas), strict=True))
    if dataset.area_errors is not None:
        columns |= {f"{key}_error": or_none(errors) for key, errors in zip(AREAS, dataset.area_errors, strict=True)}
    if levels_of(dataset.unweighted) is not None:
        columns["flags"] = [flagged_levels(dataset.unweighted, at, cut) for at, cut in enumerate(decisions.cuts)]
    if doubtful := unsupported(dataset, cuts):
        columns["unsupported"] = [list(doubtful.get(label, ())) for label in range(len(dataset.names))]
    return columns | _amount_columns(decisions) | _review_columns(decisions)


@cached_per_object
def mean_areas(dataset: Dataset) -> dict[str, dict[str, float | None]]:
    """The macro and weighted averages, over the labels for which an area is defined."""
    means: dict[str, dict[str, float | None]] = {"macro": {}, "weighted": {}}
    for key, values in zip(AREAS, dataset.areas, strict=True):
        defined = ~np.isnan(values)
        known, support = values[defined], dataset.ranking.positives.total[defined]
        means["macro"][key] = float(known.mean()) if len(known) else None
        means["weighted"][key] = float((known * support).sum() / support.sum()) if len(known) else None
    return means


def _amount_columns(decisions: Decisions) -> Columns:
    dataset = decisions.dataset
    if dataset.amounts is None:
        return {}
    by_amount = dataset.tally(decisions.row_cuts(), np.zeros(dataset.rows, np.int64), 1, by_amount=True)[0]
    return {"amount_found": by_amount.tp.tolist(), "amount_missed": by_amount.fn.tolist()}


def _review_columns(decisions: Decisions) -> Columns:
    if not decisions.rule.has_review:
        return {}
    band = Review(decisions.counts, decisions.counts_with_review, None).by_label()
    thresholds = decisions.rule.thresholds[OVERALL, REVIEW].tolist()
    columns = {"review_threshold": thresholds, **{key: values.tolist() for key, values in band.items()}}
    for label in labels_with_biased_truth(decisions.dataset):
        columns["missed"][label] = None
    return columns


def label_intervals(decisions: Decisions, columns: Columns) -> list[dict[str, list[float] | None]]:
    """For each label, {figure: [low, high]}; None where the figure is undefined, or the rows cannot support it."""
    dataset = decisions.dataset
    evidence = CountsWithVariance.of(dataset, decisions.row_cuts())
    bounds = {key: evidence.interval(key) for key in figure_keys(dataset)}
    if dataset.has_negatives:
        trials = evidence.effective_trials("flagged") * _rows_for_each_known(dataset)
        bounds["flagged"] = np.array(wilson(trials * columns["flagged"], trials))
    bounds |= dict(zip(AREAS, area_intervals(dataset), strict=True))
    found = _by_position(bounds)
    for one, keys in zip(found, columns.get("unsupported", ()), strict=False):
        one.update(dict.fromkeys(one.keys() & set(keys)))
    return found


def _rows_for_each_known(dataset: Dataset) -> Array:
    ranking = dataset.unweighted.ranking
    known = np.maximum(ranking.positives.total + ranking.negatives.total, 1)
    return np.asarray(dataset.rows / known if dataset.has_rows and dataset.negative_factors is None else known / known)


def _by_position(bounds: dict[str, Array]) -> list[dict[str, list[float] | None]]:
    pairs: Columns = {
        key: [None if np.isnan(pair[0]) else pair for pair in ends.T.tolist()] for key, ends in bounds.items()
    }
    return records(pairs)


@dataclass(frozen=True, eq=False)
class SliceMetrics:
    """Slice 0 holds the rows that are in none of `slicing.names`."""

    decisions: Decisions
    slicing: Slicing

    @cached_property
    def rows(self) -> Array:
        return np.bincount(self.slicing.of_row, minlength=len(self.slicing.names) + 1)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("", *self.slicing.names)

    @cached_property
    def evidence(self) -> list[CountsWithVariance]:
        """For each label, with slices in place of labels."""
        dataset, cuts = self.decisions.dataset, self.decisions.row_cuts()
        labels = range(len(dataset.names))
        return [
            CountsWithVariance.by_slice(dataset, cuts, self.slicing.of_row, len(self.rows), label) for label in labels
        ]

    @cached_property
    def counts(self) -> Counts:
        """Slices x labels."""
        return Counts(*(np.stack(part, axis=1) for part in zip(*(one.counts for one in self.evidence), strict=True)))

    def flagged_shares(self) -> Array:
        """Slices x labels, rows with no truth included."""
        dataset, cuts = self.decisions.dataset, self.decisions.row_cuts()
        return flagged_of_all_rows(dataset, cuts, self.counts.flagged_share, self.slicing.of_row)

    def _thresholds(self, number: int) -> list[float | None]:
        """None where the slice's rows meet different thresholds, as under a rule that is sliced by another column."""
        lines = self.decisions.slice_of_row
        if lines is None:
            return list(self.decisions.thresholds.tolist())
        met = self.decisions.rule.thresholds[np.unique(lines[self.slicing.of_row == number]), FLAG]
        return or_none(np.where((met == met[0]).all(axis=0), met[0], np.nan))

    def to_list(self) -> list[dict[str, Any]]:
        dataset = self.decisions.dataset
        bounds = {key: np.stack([one.interval(key) for one in self.evidence], axis=-1) for key in figure_keys(dataset)}
        flagged, doubtful = self.flagged_shares(), unsupported(dataset, self.decisions.row_cuts())

        def told(number: int) -> dict[str, Any]:
            counts = self.counts[number]
            columns: Columns = {"name": list(dataset.names), "threshold": self._thresholds(number)}
            columns |= _of_counts(dataset, counts, {"tn": counts.tn} if dataset.has_negatives else {})
            columns |= {"flagged": flagged[number].tolist()} if dataset.has_negatives else {}
            columns["intervals"] = _by_position({key: ends[:, number] for key, ends in bounds.items()})
            labels = records(columns)
            for label, keys in doubtful.items():
                labels[label]["unsupported"] = list(keys)
                labels[label]["intervals"].update(dict.fromkeys(bounds.keys() & {*keys, "flagged"}))
            return {
                "name": self.names[number],
                "rows": int(self.rows[number]),
                "labels": labels,
                **dataset.averages(counts),
            }

        by_size = np.argsort(-self.rows, kind="stable")
        return [told(number) for number in by_size.tolist() if self.rows[number]]
