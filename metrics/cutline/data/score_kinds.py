"""From a matrix to `Scores`: what kind they are where nobody says, and what an unsaved score counts as."""

from dataclasses import replace

import numpy as np

from cutline.arrays import Array
from cutline.data.scores import Scores
from cutline.data.sparse import SparseScores
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import counted, rough_text
from cutline.rule.spec import OVERSHOOT, ScoreSpec

ENOUGH = 30  # scores, to tell their kind by their range
STRAYS = 0.02  # the share of scores outside 0 to 1 under which the rest are plainly probabilities
NEARLY_CERTAIN = -0.05  # a log-probability that a fair model reaches, and logits that stay under 0 do not
LOPSIDED = 1.5  # cosines reach so much further above 0 than under it; a weak model's logits do not
BY_RANGE = "scores-not-logits"  # the finding that says which kind their range suggested
NEVER = -1000.0  # a logit whose probability is 0
DENSE_CELLS, DENSE_SHARE = 2**22, 0.2  # under this size, or over this share saved, a dense matrix is no burden


def checked_scores(matrix: Array | Sparse, spec: ScoreSpec, may_stay_sparse: bool = False) -> Scores:
    """`matrix` is rows x columns."""
    if isinstance(matrix, Sparse):
        return _from_sparse(matrix, spec, may_stay_sparse)
    scores = Scores.of(matrix, spec)
    return _with_likeliest_kind(scores) if spec.kind is None and scores.spec.kind == "logits" else scores


def stays_sparse(matrix: Array | Sparse) -> bool:
    return isinstance(matrix, Sparse) and matrix.size > max(DENSE_CELLS, len(matrix.values) / DENSE_SHARE)


def _with_likeliest_kind(scores: Scores) -> Scores:
    """Scores outside 0 to 1 are logits, unless their range is one that logits do not keep to."""
    spec, low, high, values = scores.spec, scores.low, scores.high, scores.values
    if low >= 0 and high <= 1 + OVERSHOOT:
        return scores.read_as(replace(spec, kind="probabilities"))
    if values.size < ENOUGH:
        return scores
    if low <= -1 or high > 1:
        _refuse_strays(values)
    takes_a_softmax = spec.task == "multiclass" or spec.width > len(spec.names)
    are_percentages = low >= 0 and np.allclose(values[:, :1000].sum(axis=0), 100, atol=2)
    are_like_cosines = LOPSIDED * -low < high and 0.5 <= high <= 1
    if takes_a_softmax and not are_percentages:
        return scores
    if NEARLY_CERTAIN < high <= 0 and low < -1:
        kind, told = "logprobs", "log-probabilities"
    elif low >= 0 or are_like_cosines:
        kind, told = "raw", "raw scores, with thresholds in their own units"
    else:
        return scores
    message = f"The scores run from {low:.3g} to {high:.3g}, so they are read as {told}. If not, add --scores-are."
    return replace(scores.read_as(replace(spec, kind=kind)), notes=(Finding(BY_RANGE, message, severity="warning"),))


def _refuse_strays(values: Array) -> None:
    sample = values[:: max(1, len(values) // 100), :: max(1, values.shape[1] // 1000)]
    if ((sample < 0) | (sample > 1)).sum() > max(1, STRAYS * sample.size):
        return
    outside = (values < 0) | (values > 1)
    column, row = np.unravel_index(outside.argmax(), outside.shape)
    raise InputError(
        f"the scores look like probabilities, but for {counted(outside.sum(), 'stray value')} outside 0 to 1, such as "
        f"{values[column, row]:.6g} in row {row + 1}. Correct that, or add --scores-are logits or --scores-are raw."
    )


def _from_sparse(matrix: Sparse, spec: ScoreSpec, may_stay_sparse: bool) -> Scores:
    """What was not saved is under every threshold."""
    saved = matrix.values.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    if not np.isfinite(saved).all():
        at = int(np.isfinite(saved).argmin())
        raise InputError(f"a score in row {matrix.lines[at] + 1} is missing (NaN) or infinite. Score it again.")
    low, high = float(saved.min(initial=1)), float(saved.max(initial=0))
    is_at_zero = low >= 0 and spec.kind != "logits" and (high <= 1 or spec.kind in ("raw", "probabilities"))
    fill = high - NEVER if spec.lower_is_positive else 0.0 if is_at_zero else NEVER + min(low, 0)
    filled, spec = replace(matrix, values=saved, fill=fill), replace(spec, open_labels=True)
    is_sparse = may_stay_sparse and stays_sparse(matrix)
    scores = SparseScores.from_saved(filled, spec) if is_sparse else Scores.of(np.asarray(filled), spec)
    message = (
        f"Only the top scores were saved ({100 * len(saved) / matrix.size:.2g}% of all, the lowest {rough_text(low)}), "
        "and a missing one counts as 0. Lower thresholds cannot be judged, and AUC and AP understate the model. "
        "Save every score to see it all."
    )
    return replace(scores, notes=(Finding("truncated-scores", message, severity="warning"),))
