"""The test vectors of a thresholds file: made-up rows of scores near the cuts, each with the correct decisions.

A service that implements the rule itself can test its code against them. They contain none of the user's data.
`edits.py` compares them with those in released files, so the way in which the rows are made must not change.
"""

from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.rule.deciding import Decider
from cutline.rule.rule import FLAG, REVIEW, Rule
from cutline.rule.spec import ScoreSpec

SLICES_WITH_VECTORS = 3  # test vectors are written for the overall cuts and for this many slices


def vectors_of(rule: Rule) -> list[dict[str, Any]]:
    """Return the test vectors as the file stores them."""
    decider, (slice_names, rows) = Decider(rule), vector_inputs(rule)
    return [_test_vector(decider, row, name) for name, row in zip(slice_names, rows.tolist(), strict=True)]


def vector_inputs(rule: Rule) -> tuple[list[str], Array]:
    """Return each test vector's slice ("" for none), and the scores as vectors x the model's columns."""
    spec, slice_names, rows = rule.spec, [], []
    for name, cuts_by_level in zip(["", *rule.slices[:SLICES_WITH_VECTORS]], rule.cuts_on(spec.scale()), strict=False):
        rows.append(np.vstack([_as_model_columns(spec, _rows_around(spec, cuts)) for cuts in cuts_by_level]))
        slice_names += [name] * len(rows[-1])
    return slice_names, np.vstack(rows)


def _test_vector(decider: Decider, row: list[float], slice_name: str) -> dict[str, Any]:
    """Return one test vector: a `row` of the model's scores, its slice if any, and the decisions as 0 or 1."""
    rule, spec = decider.rule, decider.rule.spec
    scores: list[Any] = [float(f"{value:.7g}") for value in row]
    if spec.scores_spans:
        scores = [{"label": label, "score": score} for label, score in zip(spec.names, scores, strict=True)]
    batch, kind = (scores, spec.units) if spec.scores_spans else ([scores], spec.kind)
    by = [slice_name] * len(batch) if rule.slices else None
    passed = decider.passing(batch, kind, by, (FLAG, REVIEW) if rule.has_review else (FLAG,))
    flags = {"flagged": passed[FLAG]} | ({"review": passed[REVIEW] & ~passed[FLAG]} if rule.has_review else {})
    inputs = {"scores": scores} | ({"slice": slice_name} if rule.slices else {})
    return inputs | {key: values.reshape(-1).astype(int).tolist() for key, values in flags.items()}


def _rows_around(spec: ScoreSpec, cuts: Array) -> Array:
    """Make up three rows of ranked scores (see `ScoreSpec.ranked`), as 3 x labels, from one cut for each label.

    The first row is just above the cuts, and the second is just below them. The third is further away: above the first
    label's cut, below the second label's, and so on.
    """
    scale, finite = spec.scale(), np.nan_to_num(cuts, posinf=0, neginf=0)
    centre = finite if scale.units in ("logits", "raw") else scale.to_log_odds(finite).clip(-13, 13)
    alternating = np.where(np.arange(len(cuts)) % 2, -1, 1)
    margin = np.maximum(0.02, abs(centre) / 1000)
    return scale.from_log_odds([centre + margin, centre - margin, centre + alternating * 20 * margin])


def _as_model_columns(spec: ScoreSpec, ranked: Array) -> Array:
    """Roughly invert `ScoreSpec.ranked`: turn rows x labels of ranked scores into rows x the model's columns.

    For a multi-class task, each row keeps the score of only one class, which is made its top class. The other classes
    share the remaining probability equally.
    """
    if spec.classes_compete:
        count = ranked.shape[1]
        tops = np.arange(len(ranked)) % count
        top = ranked[range(len(ranked)), tops].clip(1.01 / count, 0.9999)[:, None]
        rows = np.where(np.arange(count) == tops[:, None], top, (1 - top) / (count - 1))
        return np.log(rows) if spec.kind in ("logits", "logprobs") else rows
    rows, head = -ranked if spec.lower_is_positive else ranked, spec.head
    if head is None or (head.columns == 1 and not head.turned):
        return rows
    if spec.kind == "logprobs":
        other = np.log(-np.expm1(rows))
    elif spec.kind == "probabilities":
        other = 1 - rows
    else:
        other = -rows if head.turned else 0 * rows
    return other if head.turned else np.hstack([other, rows] if head.positive else [rows, other])
