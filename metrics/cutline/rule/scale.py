"""Convert between thresholds, which people read, and cuts, which are in the scores' own units.

Cuts are compared with *ranked scores*: the model's scores after `ScoreSpec.ranked` has converted them to one score for
each label, where higher always means more likely positive.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

KINDS = ("logits", "probabilities", "raw", "logprobs")

# A threshold of 0 does not flag a probability of exactly 0, so flagging everything needs a special threshold.
FLAG_EVERYTHING = -1.0
LOG_OF_ZERO = -1e30  # replaces -inf among log-probabilities; float32 holds it
FAR = 1e300  # replaces infinity among raw thresholds, because JSON cannot hold it
# How far, in log-odds, a cut may move to get a threshold with fewer digits. It is at most 0.005 in probability.
CLOSE_ENOUGH = 0.02
# When a cut is placed between a probability of 0 and the next score, the 0 is treated as lying this far under that
# score, in log-odds. Otherwise the middle of the two would be an extreme threshold such as 1e-15.
BELOW_THE_LOWEST = 4.0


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
    """Round `values` to the nearest numbers that `precision` can hold, and return them as float64."""
    with np.errstate(over="ignore"):
        if precision != "bfloat16":
            return values.astype(precision).astype(np.float64)
        bits = np.atleast_1d(values).astype(np.float32).view(np.uint32)
    nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000  # ties to even
    return np.asarray(nearest.view(np.float32), np.float64).reshape(values.shape)


def floored(cuts: Array, dtype: Any) -> Array:
    """Convert cuts to `dtype`, the type of the scores, rounding down.

    The result flags exactly the same scores as `cuts`, and the scores need not be copied to float64 to be compared.
    """
    with np.errstate(over="ignore"):
        near = np.asarray(cuts).astype(dtype)
        return np.where(near > cuts, np.nextafter(near, np.array(-np.inf, dtype)), near)


def exceeds(scores: Array, limits: Array) -> Array:
    """Return which scores are flagged: those strictly above their limit, which comes from `Scale.limits`."""
    return scores > limits


@dataclass(frozen=True, eq=False)
class Scale:
    """The units and the precision of ranked scores, in which higher always means more likely positive.

    Attributes:
        units: One of `KINDS`.
        precision: The float type in which the scores were stored.
        edges: For a summary, the only cuts at which counts are known.
        lower_is_positive: Whether the thresholds are distances. The ranked scores and the cuts are then negated.
    """

    units: str
    precision: str = "float64"
    edges: Array | None = None
    lower_is_positive: bool = False

    def cuts(self, thresholds: Any) -> Array:
        """Convert thresholds to cuts of the same shape. Refuse a threshold that is outside its range."""
        values = np.asarray(thresholds, np.float64)
        if self.units == "raw":
            if not np.isfinite(values).all():
                raise InputError(f"a threshold is a finite number, not {values[~np.isfinite(values)].flat[0]:g}.")
            return np.asarray(0.0 - values) if self.lower_is_positive else values
        flags_everything = values == FLAG_EVERYTHING
        is_invalid = ~(((values >= 0) & (values <= 1)) | flags_everything)
        if is_invalid.any():
            raise InputError(
                f"a threshold is a probability from 0 to 1, for logits too, not {values[is_invalid].flat[0]:g}."
            )
        if self.units == "probabilities":
            return values
        if self.units == "logits":
            return logit(np.maximum(values, 0))
        with np.errstate(divide="ignore"):
            return np.where(flags_everything, -np.inf, np.maximum(np.log(np.maximum(values, 0)), LOG_OF_ZERO))

    def thresholds(self, cuts: Any) -> Array:
        """Convert cuts or scores to the units that people read. To show or store a threshold, use `stated`."""
        values = np.asarray(cuts, np.float64)
        if self.units == "logits":
            return sigmoid(values)
        if self.units == "raw":
            return np.asarray((0.0 - values if self.lower_is_positive else values).clip(-FAR, FAR))
        if self.units == "logprobs":
            return np.where(values < LOG_OF_ZERO, FLAG_EVERYTHING, np.exp(np.minimum(values, 0)))
        return np.where(values < 0, FLAG_EVERYTHING, np.minimum(values, 1))

    def stated(self, cuts: Any) -> Array:
        """Convert cuts to the thresholds that are shown to the user and saved in the file. The shape is kept.

        Unlike `thresholds`, this removes the rounding error of the conversion, so the cut of 0.3 gives exactly 0.3. If
        no threshold converts back to exactly the same cut, one that gives a slightly higher cut is returned.
        """
        flat_cuts = np.asarray(cuts, np.float64).reshape(-1)
        thresholds = self.thresholds(flat_cuts).copy()
        if self.units in ("logits", "logprobs"):
            unsettled = np.arange(len(flat_cuts))
            for digits in (12, 15, 16):  # converting to a cut and back changes only the last few digits
                short = np.array([float(f"{value:.{digits}g}") for value in thresholds[unsettled].tolist()])
                is_exact = self.cuts(short) == flat_cuts[unsettled]
                thresholds[unsettled[is_exact]] = short[is_exact]
                unsettled = unsettled[~is_exact]
            while len(unsettled):
                is_too_low = (self.cuts(thresholds[unsettled]) < flat_cuts[unsettled]) & (thresholds[unsettled] < 1)
                unsettled = unsettled[is_too_low]
                thresholds[unsettled] = np.nextafter(thresholds[unsettled], 1)
        return thresholds.reshape(np.shape(cuts))

    def effective(self, cuts: Any) -> Array:
        """Return the cuts that are really applied.

        For a summary, those are the nearest bin edges. Probabilities and raw scores are compared with a cut that is
        rounded to their own precision, as NumPy and PyTorch round 0.3 in `probs > 0.3`.
        """
        values = np.asarray(cuts, np.float64)
        if self.edges is not None:
            return np.asarray(self.edges[np.searchsorted(self.bin_centres, values, side="right")])
        return rounded(values, self.precision) if self.rounds_cuts else values

    @property
    def rounds_cuts(self) -> bool:
        """Whether a cut is rounded to the precision of the scores before they are compared."""
        return self.units not in ("logits", "logprobs") and self.precision != "float64"

    def limits(self, cuts: Any, dtype: Any) -> Array:
        """Return the `effective` cuts as numbers of type `dtype`. A score of that type is flagged if it is higher."""
        return floored(self.effective(cuts), dtype)

    def flags(self, scores: Array, cuts: Any) -> Array:
        """Return which ranked `scores` pass the `cuts`, which are broadcast against them."""
        return exceeds(scores, self.limits(cuts, scores.dtype))

    @property
    def bin_centres(self) -> Array:
        """The middle of each of a summary's bins."""
        assert self.edges is not None
        edges = self.edges.clip(-38, 38)
        return np.asarray((edges[:-1] + edges[1:]) / 2)

    def to_log_odds(self, scores: Any) -> Array:
        """Convert probabilities or log-probabilities to finite log-odds. Logits and raw scores stay as they are."""
        values = np.asarray(scores, np.float64)
        if self.units in ("logits", "raw"):
            return values
        return logit((np.exp(values) if self.units == "logprobs" else values).clip(1e-30, 1 - 1e-15))

    def from_log_odds(self, values: Any) -> Array:
        """Invert `to_log_odds`: convert log-odds back to ranked scores in this scale's units."""
        if self.units == "logprobs":
            return np.asarray(-np.logaddexp(0, -np.asarray(values, np.float64)))
        return sigmoid(values) if self.units == "probabilities" else np.asarray(values, np.float64)

    def between(self, lower: float, upper: float, near: float | None = None) -> float:
        """Return a cut that flags the score `upper` but not the score `lower`.

        The cut lies close to the preferred cut `near`, or by default to the middle of the two scores in log-odds. If
        possible, its threshold has few digits, so that a user who copies the threshold gets the same decisions. `lower`
        is -inf to flag every score, and `upper` is inf to flag none.
        """
        if near is None and upper == math.inf:
            return self.nothing
        if near is None and lower == -math.inf:
            return -math.inf if self.units == "raw" else self._under(upper)
        for cut in self._candidates(lower, upper, near):
            effective = float(self.effective(cut))
            if lower <= effective < upper:
                return cut if self.edges is None else effective
        return lower if self.edges is None else float(self.effective(lower))

    def halfway(self, lower: float, upper: float) -> float:
        """Return a cut like that of `between`, but sooner, as its threshold may have many digits."""
        if math.isfinite(lower) and math.isfinite(upper):
            is_log_odds = self.units in ("logits", "raw")
            cut = lower / 2 + upper / 2 if is_log_odds else float(self._window(lower, upper, None)[1])
            if self.edges is None and lower <= self.effective(cut) < upper:
                return cut
        return self.between(lower, upper)

    @property
    def everything(self) -> float:
        """The cut that flags every score."""
        return -math.inf if self.units == "raw" else float(self.cuts(FLAG_EVERYTHING))

    @property
    def nothing(self) -> float:
        """The cut that flags no score."""
        return math.inf if self.units == "raw" else float(self.cuts(1.0))

    def _under(self, lowest: float) -> float:
        """Return a cut that flags the score `lowest`: the cut of threshold 0 if that is enough, else `everything`."""
        at_zero = float(self.cuts(0.0))
        return at_zero if at_zero < lowest else self.everything

    def _candidates(self, lower: float, upper: float, near: float | None) -> Iterator[float]:
        """Yield cuts for `between` to try, best first: the one with the shortest threshold, and then midpoints."""
        window = self._window(lower, upper, near)
        first_end, target, second_end = self.thresholds(window).tolist()
        least, most = sorted((first_end, second_end))
        shorter = (float(f"{target:.{digits}g}") for digits in range(1, 18))
        threshold = next((candidate for candidate in shorter if least <= candidate <= most), None)
        if threshold is not None:
            yield float(self.cuts(threshold))
        for middle in (lower / 2 + upper / 2, lower + (upper / 4 - lower / 4)):
            if math.isfinite(middle):
                yield float(self.cuts(self.thresholds(middle)))
        yield from (float(window[1]), lower / 2 + upper / 2)  # no probability can express a logit of 40

    def _window(self, lower: float, upper: float, near: float | None) -> Array:
        """Return the range in which `between` looks for a short threshold, as the cuts [lowest, ideal, highest].

        In log-odds, the range stays at least a quarter of the gap away from both `lower` and `upper`. If `near` is
        given, the range instead lies as close to `near` as it can, and reaches at most `CLOSE_ENOUGH` from its centre.
        """
        low, high = (float(self.to_log_odds(end)) if math.isfinite(end) else end for end in (lower, upper))
        is_zero = (self.units == "probabilities" and lower <= 0) or (self.units == "logprobs" and lower <= LOG_OF_ZERO)
        if is_zero and math.isfinite(upper):
            low = high - BELOW_THE_LOWEST
        quarter = min(high / 4 - low / 4, math.inf if near is None else CLOSE_ENOUGH)
        centre = low / 2 + high / 2 if near is None else float(self.to_log_odds(near))
        centre = min(max(centre, low + 2 * quarter), high - 2 * quarter)
        return self.from_log_odds([centre - quarter, centre, centre + quarter])
