"""Thresholds as a person sets them: a global one, and the labels that have left it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.rule.thresholds import Thresholds


@dataclass(frozen=True, eq=False)
class Sliders:
    shared: float
    own: Array  # which labels have their own threshold
    thresholds: Array
    cuts: Array

    @classmethod
    def at(cls, dataset: Dataset, threshold: float) -> "Sliders":
        at = Decisions.of(dataset, threshold)
        return cls(threshold, np.zeros(len(at.cuts), bool), at.thresholds, at.cuts)

    @classmethod
    def of(cls, dataset: Dataset, chosen: Thresholds) -> "Sliders":
        decisions = Decisions.of(dataset, chosen)
        thresholds, cuts = decisions.thresholds, decisions.cuts
        if (cuts == cuts[0]).all():
            return cls(float(thresholds[0]), np.zeros(len(cuts), bool), thresholds, cuts)
        return cls(dataset.default, cuts != dataset.scale.cuts(dataset.default), thresholds, cuts)

    def on(self, dataset: Dataset) -> Decisions:
        return Decisions.at_cuts(dataset, self.cuts, self.thresholds)

    def with_shared(self, dataset: Dataset, threshold: float) -> "Sliders":
        cut = dataset.scale.cuts(threshold)
        return Sliders(
            threshold, self.own, np.where(self.own, self.thresholds, threshold), np.where(self.own, self.cuts, cut)
        )

    def with_own(self, labels: Any, thresholds: Any, cuts: Any) -> "Sliders":
        moved = Sliders(self.shared, self.own.copy(), self.thresholds.copy(), self.cuts.copy())
        moved.own[labels], moved.thresholds[labels], moved.cuts[labels] = True, thresholds, cuts
        return moved

    def following(self, dataset: Dataset, label: int) -> "Sliders":
        own = self.own & (np.arange(len(self.own)) != label)
        return replace(self, own=own).with_shared(dataset, self.shared)

    def same_as(self, other: "Sliders") -> bool:
        return (
            self.shared == other.shared
            and np.array_equal(self.own, other.own)
            and np.array_equal(self.cuts, other.cuts)
        )
