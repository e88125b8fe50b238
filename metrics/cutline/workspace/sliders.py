"""Thresholds as a person sets them: a global one, and the labels that have left it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.dataset import Dataset
from cutline.rule.thresholds import Thresholds, hand_set, matched, resolve


@dataclass(frozen=True, eq=False)
class Sliders:
    shared: float
    own: Array  # which labels have their own threshold
    thresholds: Array
    cuts: Array

    @classmethod
    def at(cls, dataset: Dataset, threshold: float) -> "Sliders":
        _, thresholds, cuts = resolve(dataset, threshold)
        return cls(threshold, np.zeros(len(cuts), bool), thresholds, cuts)

    @classmethod
    def of(cls, dataset: Dataset, chosen: Thresholds) -> "Sliders":
        _, thresholds, cuts = resolve(dataset, chosen)
        if (cuts == cuts[0]).all():
            return cls(float(thresholds[0]), np.zeros(len(cuts), bool), thresholds, cuts)
        return cls(dataset.default, cuts != dataset.scale.cuts(dataset.default), thresholds, cuts)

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


def as_thresholds(dataset: Dataset, thresholds: Array, cuts: Array, tuned: Thresholds | None) -> Thresholds:
    """For export. What tuning said is kept only for the labels that have not moved since."""
    plain = hand_set(dataset, cuts, thresholds)
    if tuned is None or tuned.units != dataset.scale.units:
        return plain
    _, labels, tuned_cuts = matched(tuned, dataset)
    unmoved = tuned_cuts == cuts
    kept = tuple(
        replace(old, name=new.name) if same else new
        for old, new, same in zip(labels, plain.labels, unmoved, strict=True)
    )
    if unmoved.all():
        return replace(tuned, labels=kept, named=plain.named)
    return replace(plain, labels=kept, settings=tuned.settings if unmoved.any() else {})
