"""What some decisions truly score on a whole population. To judge cutline, it uses none of its formulas."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.simulation.population import Population
from cutline.arrays import Array


@dataclass(frozen=True)
class TrueValues:
    """The metrics of `flags`, a mask of the population's rows x labels. `rows` limits them to one slice."""

    population: Population
    flags: Array
    rows: Array | slice

    @cached_property
    def _counts(self) -> Array:
        """TP, FP, FN, TN and the missed amount, as 5 x labels."""
        population, rows = self.population, self.rows
        truth, flags, weights = population.truth[rows], self.flags[rows], population.cell_weights[rows]
        amounts = population.columns["amount"][rows, None] if population.combination.amounts else 1
        missed = ~flags & truth
        outcomes = (flags & truth, flags & ~truth, missed, ~flags & ~truth, missed * amounts)
        return np.array([np.einsum("rl,rl->l", weights, outcome) for outcome in outcomes])

    def by_label(self, key: str) -> Array:
        return self._metric(key, self._counts)

    def micro(self, key: str, labels: Array) -> float:
        return float(self._metric(key, self._counts[:, labels].sum(axis=1)))

    def macro(self, key: str, labels: Array) -> float:
        """Return the mean over `labels`, or the sum for a cost."""
        values = self.by_label(key)[labels]
        return float(values.sum() if key == "cost" else values.mean())

    def share_of_rows(self) -> float:
        """Return the share of rows that have any flag. Under a prevalence, that has a meaning only for one label."""
        return float(np.average(self.flags[self.rows].any(axis=1), weights=self.population.cell_weights[self.rows, 0]))

    def joint(self, key: str) -> float:
        """Return a metric of all labels together, such as "any_fpr"."""
        population, rows = self.population, self.rows
        return joint_value(key, self.flags[rows], population.truth[rows], population.cell_weights[rows, 0])

    def _metric(self, key: str, counts: Array) -> Array:
        tp, fp, fn, tn, missed_amount = counts
        prices = {name: float(price) for name, price in re.findall(r"(fp|fn)=(\d+)", self.population.combination.goal)}
        if key == "cost":
            return _share(prices.get("fp", 0) * fp + prices.get("fn", 0) * missed_amount, tp + fp + fn + tn)
        return _of_counts(key, tp, fp, fn, tn)


def joint_value(key: str, flags: Array, truth: Array, weights: Array | None = None) -> float:
    """Return a metric of all labels together, such as "any_fpr". `flags` and `truth` are masks of rows x labels."""
    average, _, metric = ("any_flagged" if key == "coverage" else key).partition("_")
    right, flagged, true = (mask.view(np.uint8) @ np.ones(mask.shape[1]) for mask in (flags & truth, flags, truth))
    cells = flags.shape[1]
    if average == "any":
        right, flagged, true, cells = (flagged * true).clip(0, 1), flagged.clip(0, 1), true.clip(0, 1), 1
    by_row = np.array([right, flagged - right, true - right, cells - flagged - true + right])
    if average == "samples":
        return float(np.average(_of_counts(metric, *by_row), weights=weights))
    return float(_of_counts(metric, *np.average(by_row, axis=1, weights=weights)))


def _of_counts(key: str, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    top, bottom = {
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "f2": (5 * tp, 5 * tp + fp + 4 * fn),
        "specificity": (tn, tn + fp),
        "fpr": (fp, tn + fp),
        "npv": (tn, tn + fn),
        "flagged": (tp + fp, tp + fp + fn + tn),
        "mcc": (tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }[key]
    return _share(top, bottom)


def _share(top: Array, bottom: Array) -> Array:
    return np.asarray(top / np.where(bottom > 0, bottom, 1))
