"""The decision rule: how a threshold becomes a cut in the scores' own units."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

KINDS = ("logits", "probabilities", "raw")


def logit(probability: Any) -> Array:
    p = np.asarray(probability, np.float64)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(p / (1 - p)))


def sigmoid(logits: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-np.asarray(logits, np.float64))))


def softmax(logits: Array, axis: int) -> Array:
    shifted = logits.astype(np.float64)
    shifted -= shifted.max(axis=axis, keepdims=True)
    np.exp(shifted, out=shifted)
    shifted /= shifted.sum(axis=axis, keepdims=True)
    return shifted


def rounded(values: Array, precision: str) -> Array:
    """The nearest values that `precision` can hold, as float64."""
    with np.errstate(over="ignore"):
        if precision != "bfloat16":
            return values.astype(precision).astype(np.float64)
        bits = np.atleast_1d(values).astype(np.float32).view(np.uint32)
    nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000  # ties to even
    return np.asarray(nearest.view(np.float32), np.float64).reshape(values.shape)


def floored(cuts: Array, dtype: Any) -> Array:
    """Cuts in `dtype` that flag the same values, so that comparing does not widen a whole array."""
    with np.errstate(over="ignore"):
        near = np.asarray(cuts).astype(dtype)
        return np.where(near > cuts, np.nextafter(near, np.array(-np.inf, dtype)), near)


@dataclass(frozen=True, eq=False)
class Scale:
    """The units of the ranked scores. `edges`, for a summary, are the only cuts at which counts are known."""

    units: str
    precision: str = "float64"
    edges: Array | None = None

    def cuts(self, thresholds: Any) -> Array:
        values = np.asarray(thresholds, np.float64)
        bad = ~np.isfinite(values) if self.units == "raw" else ~((values >= 0) & (values <= 1))
        if bad.any():
            rule = "a finite number" if self.units == "raw" else "a probability from 0 to 1, for logits too"
            raise InputError(f"a threshold is {rule}, not {values[bad].flat[0]:g}.")
        return logit(values) if self.units == "logits" else values

    def thresholds(self, cuts: Any) -> Array:
        values = np.asarray(cuts, np.float64)
        if self.units == "logits":
            return sigmoid(values)
        return values.clip(-1e300, 1e300) if self.units == "raw" else values.clip(0, 1)  # finite, for JSON

    def effective(self, cuts: Any) -> Array:
        """What scores are compared with: `score > effective(cut)` is the whole rule."""
        values = np.asarray(cuts, np.float64)
        if self.edges is not None:
            return np.asarray(self.edges[np.searchsorted(self.bin_centres, values, side="right")])
        return values if self.units == "logits" else rounded(values, self.precision)

    @property
    def bin_centres(self) -> Array:
        assert self.edges is not None
        edges = self.edges.clip(-38, 38)
        return np.asarray((edges[:-1] + edges[1:]) / 2)

    def to_log_odds(self, scores: Any) -> Array:
        """Scores on an unbounded axis, where a sigmoid is a fair model of them."""
        values = np.asarray(scores, np.float64)
        return logit(values.clip(1e-30, 1 - 1e-15)) if self.units == "probabilities" else values

    def from_log_odds(self, values: Any) -> Array:
        return sigmoid(values) if self.units == "probabilities" else np.asarray(values, np.float64)

    def between(self, lower: float, upper: float, near: float | None = None) -> float:
        """A short cut that flags `upper` and not `lower`, clear of both, and close to `near` or the middle."""
        bounded = self.units == "probabilities"
        if upper == math.inf and near is None:
            return 1.0 if bounded else math.inf
        if lower == -math.inf and near is None:
            return (0.0 if upper > 0 else -1.0) if bounded else -math.inf
        low, high = (float(self.to_log_odds(end)) if math.isfinite(end) else end for end in (lower, upper))
        if bounded and lower <= 0 and math.isfinite(upper):
            low = high - 4
        quarter = min(high / 4 - low / 4, 0.02 if near is not None else math.inf)
        centre = low / 2 + high / 2 if near is None else float(self.to_log_odds(near))
        centre = min(max(centre, low + 2 * quarter), high - 2 * quarter)
        least, aim, most = self.from_log_odds([centre - quarter, centre, centre + quarter]).tolist()
        short = [cut for digits in range(1, 18) if least <= (cut := float(f"{aim:.{digits}g}")) <= most]
        for cut in (*short[:1], lower / 2 + upper / 2, lower + (upper / 4 - lower / 4)):
            effective = float(self.effective(cut))
            if lower <= effective < upper:
                return cut if self.edges is None else effective
        return lower if self.edges is None else float(self.effective(lower))
