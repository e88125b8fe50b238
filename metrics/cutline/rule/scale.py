"""How a threshold becomes a cut in the scores' own units, and the one comparison of a score with a cut."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

KINDS = ("logits", "probabilities", "raw", "logprobs")

# No probability is above a threshold of 0 if it is exactly 0, so flagging everything takes a threshold of its own.
FLAG_EVERYTHING = -1.0
LOG_OF_ZERO = -1e30  # stands for -inf among log-probabilities; float32 holds it
FAR = 1e300  # stands for infinity among raw thresholds, which JSON must hold
CLOSE_ENOUGH = 0.02  # in log-odds: half a point of probability at most
BELOW_THE_LOWEST = 4.0  # in log-odds: where a probability of 0 is taken to lie, so that a cut above it is not 1e-15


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


def exceeds(scores: Array, limits: Array) -> Array:
    """The whole decision rule. `limits` come from `Scale.limits`; a ranking counts the same cells by binary search."""
    return scores > limits


@dataclass(frozen=True, eq=False)
class Scale:
    """The units of the ranked scores, in which higher always means more likely positive.

    Where `lower_is_positive`, ranked scores and cuts are the negated distances, and thresholds are plain distances.
    `edges`, for a summary, are the only cuts at which counts are known.
    """

    units: str
    precision: str = "float64"
    edges: Array | None = None
    lower_is_positive: bool = False

    def cuts(self, thresholds: Any) -> Array:
        values = np.asarray(thresholds, np.float64)
        if self.units == "raw":
            if not np.isfinite(values).all():
                raise InputError(f"a threshold is a finite number, not {values[~np.isfinite(values)].flat[0]:g}.")
            return np.asarray(0.0 - values) if self.lower_is_positive else values
        everything = values == FLAG_EVERYTHING
        bad = ~(((values >= 0) & (values <= 1)) | everything)
        if bad.any():
            raise InputError(f"a threshold is a probability from 0 to 1, for logits too, not {values[bad].flat[0]:g}.")
        if self.units == "probabilities":
            return values
        if self.units == "logits":
            return logit(np.maximum(values, 0))
        with np.errstate(divide="ignore"):
            return np.where(everything, -np.inf, np.maximum(np.log(np.maximum(values, 0)), LOG_OF_ZERO))

    def thresholds(self, cuts: Any) -> Array:
        """Cuts, or scores, as people read them. For a threshold to show or to store, use `stated`."""
        values = np.asarray(cuts, np.float64)
        if self.units == "logits":
            return sigmoid(values)
        if self.units == "raw":
            return np.asarray((0.0 - values if self.lower_is_positive else values).clip(-FAR, FAR))
        if self.units == "logprobs":
            return np.where(values < LOG_OF_ZERO, FLAG_EVERYTHING, np.exp(np.minimum(values, 0)))
        return np.where(values < 0, FLAG_EVERYTHING, np.minimum(values, 1))

    def stated(self, cuts: Any) -> Array:
        """The shortest thresholds that give these very cuts; where none does, the nearest from above."""
        wanted = np.asarray(cuts, np.float64).reshape(-1)
        found = self.thresholds(wanted).copy()
        if self.units in ("logits", "logprobs"):
            waiting = np.arange(len(wanted))
            for digits in (12, 15, 16):  # the way to a cut and back disturbs only the last few digits
                short = np.array([float(f"{value:.{digits}g}") for value in found[waiting].tolist()])
                same = self.cuts(short) == wanted[waiting]
                found[waiting[same]] = short[same]
                waiting = waiting[~same]
            while len(waiting := waiting[(self.cuts(found[waiting]) < wanted[waiting]) & (found[waiting] < 1)]):
                found[waiting] = np.nextafter(found[waiting], 1)
        return found.reshape(np.shape(cuts))

    def effective(self, cuts: Any) -> Array:
        """Cuts as they act: on a summary's bin edge, or rounded as NumPy and torch round 0.3 in `probs > 0.3`."""
        values = np.asarray(cuts, np.float64)
        if self.edges is not None:
            return np.asarray(self.edges[np.searchsorted(self.bin_centres, values, side="right")])
        return values if self.units in ("logits", "logprobs") else rounded(values, self.precision)

    def limits(self, cuts: Any, dtype: Any) -> Array:
        """What scores of this `dtype` are compared with."""
        return floored(self.effective(cuts), dtype)

    def flags(self, scores: Array, cuts: Any) -> Array:
        return exceeds(scores, self.limits(cuts, scores.dtype))

    @property
    def bin_centres(self) -> Array:
        assert self.edges is not None
        edges = self.edges.clip(-38, 38)
        return np.asarray((edges[:-1] + edges[1:]) / 2)

    def to_log_odds(self, scores: Any) -> Array:
        """Scores on an unbounded axis, where a sigmoid is a fair model of them."""
        values = np.asarray(scores, np.float64)
        if self.units in ("logits", "raw"):
            return values
        return logit((np.exp(values) if self.units == "logprobs" else values).clip(1e-30, 1 - 1e-15))

    def from_log_odds(self, values: Any) -> Array:
        if self.units == "logprobs":
            return np.asarray(-np.logaddexp(0, -np.asarray(values, np.float64)))
        return sigmoid(values) if self.units == "probabilities" else np.asarray(values, np.float64)

    def between(self, lower: float, upper: float, near: float | None = None) -> float:
        """A cut that flags `upper` and not `lower`, clear of both, close to `near` or the middle.

        Wherever one fits, it is the cut of a short threshold, so that the number people copy is the one that decides.
        """
        if near is None and upper == math.inf:
            return math.inf if self.units == "raw" else float(self.cuts(1.0))
        if near is None and lower == -math.inf:
            return -math.inf if self.units == "raw" else self._under(upper)
        for cut in self._candidates(lower, upper, near):
            effective = float(self.effective(cut))
            if lower <= effective < upper:
                return cut if self.edges is None else effective
        return lower if self.edges is None else float(self.effective(lower))

    @property
    def everything(self) -> float:
        """The cut that flags any score."""
        return -math.inf if self.units == "raw" else float(self.cuts(FLAG_EVERYTHING))

    def _under(self, lowest: float) -> float:
        at_zero = float(self.cuts(0.0))
        return at_zero if at_zero < lowest else self.everything

    def _candidates(self, lower: float, upper: float, near: float | None) -> Iterator[float]:
        """Cuts to try between two scores, the best first."""
        window = self._window(lower, upper, near)
        one_end, aim, other_end = self.thresholds(window).tolist()
        least, most = sorted((one_end, other_end))
        shorter = (float(f"{aim:.{digits}g}") for digits in range(1, 18))
        threshold = next((one for one in shorter if least <= one <= most), None)
        if threshold is not None:
            yield float(self.cuts(threshold))
        for middle in (lower / 2 + upper / 2, lower + (upper / 4 - lower / 4)):
            if math.isfinite(middle):
                yield float(self.cuts(self.thresholds(middle)))
        yield from (float(window[1]), lower / 2 + upper / 2)  # no probability can name a logit of 40

    def _window(self, lower: float, upper: float, near: float | None) -> Array:
        """The least, the best and the greatest cut that keep a quarter of the gap, in log-odds, from both scores."""
        low, high = (float(self.to_log_odds(end)) if math.isfinite(end) else end for end in (lower, upper))
        is_zero = (self.units == "probabilities" and lower <= 0) or (self.units == "logprobs" and lower <= LOG_OF_ZERO)
        if is_zero and math.isfinite(upper):
            low = high - BELOW_THE_LOWEST
        quarter = min(high / 4 - low / 4, math.inf if near is None else CLOSE_ENOUGH)
        centre = low / 2 + high / 2 if near is None else float(self.to_log_odds(near))
        centre = min(max(centre, low + 2 * quarter), high - 2 * quarter)
        return self.from_log_odds([centre - quarter, centre, centre + quarter])
