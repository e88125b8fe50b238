"""A model's scores without truth. This module validates them, and guesses their kind if the user did not give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array, precision_of
from cutline.data.sparse_matrix import Sparse
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.parallel import by_label
from cutline.phrases import counted, rough_text
from cutline.rule.scale import Scale
from cutline.rule.spec import (
    OVERSHOOT,
    ScoreSpec,
    check_finite,
    check_range,
    could_be_probabilities,
    guessed_kind,
    kind_in_doubt,
)

ENOUGH_SCORES = 30  # with fewer, their range says nothing about their kind
STRAY_SHARE = 0.02  # if a smaller share lies outside 0 to 1, the scores are probabilities with some bad values
NEARLY_CERTAIN = -0.05  # the highest log-probability is usually above this; the highest of all-negative logits is not
COSINE_SKEW = 1.5  # scores look like cosine similarities only if the highest is over this many times minus the lowest
BY_RANGE = "scores-not-logits"  # the code of the warning that the kind of score was guessed from the scores' range
TRUNCATED = "truncated-scores"  # the code of the warnings that low scores are missing
NEVER = -1000.0  # a logit whose probability is 0
DENSE_CELLS, DENSE_SHARE = 2**22, 0.2  # a matrix is made dense if it is smaller, or if a larger share was saved


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """A validated copy of a model's scores, with the `spec` that says what they are.

    Attributes:
        values: The scores, as columns x rows.
        precision: The floating-point format in which they were stored.
        low, high: The lowest and the highest score.
        columns, id_column, notes: As in `Dataset`.
    """

    spec: ScoreSpec
    values: Array
    precision: str
    low: float
    high: float
    columns: Mapping[str, Any] = field(default_factory=dict)
    id_column: str | None = None
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, matrix: Array, spec: ScoreSpec) -> "Scores":
        """Validate and copy a matrix of rows x columns. If `spec` has no kind of score, guess it from the range."""
        precision = precision_of(matrix)
        dtype = np.float64 if precision == "float64" else np.float32
        values, ranges = by_label(matrix, dtype, lambda tile: (tile.min(), tile.max()))
        low, high = (float(np.min(ranges)), float(np.max(ranges))) if ranges else (0.0, 0.0)
        check_finite(matrix, spec.column_names, spec.kind, low, high)
        if spec.kind is None:
            spec = replace(spec, kind=guessed_kind(low, high), guessed=spec.guessed | {"kind"})
        return cls(spec, values, precision, low, high).read_as(spec)

    def read_as(self, spec: ScoreSpec) -> "Scores":
        """Return the same numbers, reinterpreted as `spec` says. Refuse a kind of score that their range rules out."""
        check_finite(self.values.T, spec.column_names, spec.kind, self.low, self.high)
        check_range(spec.kind, self.low, self.high)
        overshoots = spec.kind == "probabilities" and self.high > 1
        return replace(self, spec=spec, values=self._at_most_one() if overshoots else self.values)

    def _at_most_one(self) -> Any:
        return np.minimum(self.values, 1)

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        """Return an error if `spec` replaces the guessed kind of score with one that the scores clearly do not fit.

        The error asks the user which kind they are. Otherwise, return None.
        """
        is_overruled = "kind" in self.spec.guessed and spec.kind != self.spec.kind
        return kind_in_doubt(spec.kind, self.low, self.high, self.values.size) if is_overruled else None

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def scale(self) -> Scale:
        return self.spec.scale(self.precision)

    @cached_property
    def ranked(self) -> Array:
        """The scores that cuts are compared with, as labels x rows."""
        return self.spec.ranked(self.values)


@dataclass(frozen=True, eq=False, repr=False)
class SparseScores(Scores):
    """Scores of which only the top few in each row were saved."""

    values: Any  # a `Sparse` of columns x rows

    @classmethod
    def from_saved(cls, matrix: Sparse, spec: ScoreSpec) -> Scores:
        """Validate a sparse matrix of rows x columns. If `spec` has no kind of score, guess it from the range."""
        low, high = (float(end(matrix.values, initial=matrix.fill)) for end in (np.min, np.max))
        if spec.kind is None:
            spec = replace(spec, kind=guessed_kind(low, high), guessed=spec.guessed | {"kind"})
        return cls(spec, matrix.T, precision_of(matrix.values), low, high).read_as(spec)

    def _at_most_one(self) -> Any:
        return replace(self.values, values=np.minimum(self.values.values, 1))

    @cached_property
    def ranked(self) -> Any:
        saved = self.values
        if self.spec.classes_compete and self.spec.kind == "logits":  # a softmax over each row's saved logits
            top = np.full(self.rows, -np.inf)
            np.maximum.at(top, saved.places, saved.values)
            powers = np.exp(saved.values - top[saved.places])
            return replace(saved, values=powers / np.bincount(saved.places, powers)[saved.places], fill=0.0)
        ranked = self.spec.ranked(np.append(saved.values, saved.dtype.type(saved.fill))[None])[0]
        return replace(saved, values=ranked[:-1], fill=ranked[-1])


def checked_scores(matrix: Array | Sparse, spec: ScoreSpec, may_stay_sparse: bool = False) -> Scores:
    """Check rows x columns of scores, and guess their kind if `spec` has none.

    With `may_stay_sparse`, a large `Sparse` matrix with few entries gives `SparseScores`.
    """
    if isinstance(matrix, Sparse):
        return _from_sparse(matrix, spec, may_stay_sparse)
    scores = Scores.of(matrix, spec)
    return _with_likeliest_kind(scores) if spec.kind is None and scores.spec.kind == "logits" else scores


def _with_likeliest_kind(scores: Scores) -> Scores:
    """Revise the guess that scores are logits, if their range is typical of another kind of score.

    They may become log-probabilities or raw scores, with a warning.
    """
    spec, low, high, values = scores.spec, scores.low, scores.high, scores.values
    if values.size < ENOUGH_SCORES:
        return scores
    if low <= -1 or high > 1:
        _refuse_strays(values)
    are_percentages = low >= 0 and np.allclose(values[:, :1000].sum(axis=0), 100, atol=2)
    are_like_cosines = COSINE_SKEW * -low < high and 0.5 <= high <= 1
    if spec.ends_in_a_softmax and not are_percentages:
        return scores
    if NEARLY_CERTAIN < high <= 0 and low < -1:
        kind, words = "logprobs", "log-probabilities"
    elif low >= 0 or are_like_cosines:
        kind, words = "raw", "raw scores, with thresholds in their own units"
    else:
        return scores
    message = Message(
        f"The scores run from {low:.3g} to {high:.3g}, so they are read as {words}. If not, set ",
        Option("scores_are"),
        ".",
    )
    return replace(scores.read_as(replace(spec, kind=kind)), notes=(Finding(BY_RANGE, message, severity="warning"),))


def _refuse_strays(values: Array) -> None:
    """Refuse scores (columns x rows) that look like probabilities except for a few values outside 0 to 1."""
    sample = values[:: max(1, len(values) // 100), :: max(1, values.shape[1] // 1000)]
    if _are_outside_zero_to_one(sample).sum() > max(1, STRAY_SHARE * sample.size):
        return
    outside = _are_outside_zero_to_one(values)
    column, row = np.unravel_index(outside.argmax(), outside.shape)
    raise InputError(
        f"the scores look like probabilities, except for {counted(outside.sum(), 'stray value')} outside 0 to 1, "
        f"such as {values[column, row]:.6g} in row {row + 1}. Correct that, or set ",
        Option("scores_are", "logits"),
        " or ",
        Option("scores_are", "raw"),
        ".",
    )


def _are_outside_zero_to_one(values: Array) -> Array:
    return (values < 0) | (values > 1 + OVERSHOOT)


def _from_sparse(matrix: Sparse, spec: ScoreSpec, may_stay_sparse: bool) -> Scores:
    """Validate scores of which only each row's top few were saved, as rows x columns.

    Each unsaved cell gets a score that no usual threshold flags. The result carries a warning about that.
    """
    saved = matrix.values.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    if not np.isfinite(saved).all():
        entry = int(np.isfinite(saved).argmin())
        raise InputError(f"a score in row {matrix.lines[entry] + 1} is missing (NaN) or infinite. Score it again.")
    low, high = float(saved.min(initial=1)), float(saved.max(initial=0))
    starts_at_zero = could_be_probabilities(low, high) or (low >= 0 and spec.kind in ("raw", "probabilities"))
    is_at_zero = starts_at_zero and spec.kind != "logits"
    lowest = 0.0 if is_at_zero else NEVER + min(low, 0)
    fill = high - NEVER if spec.lower_is_positive else lowest
    filled, spec = replace(matrix, values=saved, fill=fill), replace(spec, open_labels=True)
    is_sparse = may_stay_sparse and matrix.size > max(DENSE_CELLS, len(saved) / DENSE_SHARE)
    scores = SparseScores.from_saved(filled, spec) if is_sparse else Scores.of(np.asarray(filled), spec)
    message = (
        f"Only the top scores were saved ({100 * len(saved) / matrix.size:.2g}% of all, the lowest {rough_text(low)}), "
        "and a missing one counts as 0. Lower thresholds cannot be judged, and AUC and AP understate the model. "
        f"Save every score to see it all.{_about_top_k(filled, scores.spec)}"
    )
    return replace(scores, notes=(Finding(TRUNCATED, message, severity="warning"),))


def _about_top_k(matrix: Sparse, spec: ScoreSpec) -> str:
    """If most rows kept the same number of scores, say what follows from that. Otherwise return an empty text.

    The cut-off then differs from row to row, so even a threshold above the lowest saved score may flag an unsaved one.
    """
    kept = np.bincount(matrix.lines, minlength=matrix.shape[0])
    most = int(kept.max(initial=0))
    if spec.classes_compete or not 0 < most < matrix.shape[1] or (kept == most).mean() <= 0.5:
        return ""
    return (
        f" Rows kept at most their top {most:,}, so the results hold only if new rows are cut to their top {most:,} "
        "too, before the thresholds are applied."
    )
