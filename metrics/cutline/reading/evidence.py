"""What names and values say about a proposal. Values are heard by reading some of its rows in earnest."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.reading import column_names
from cutline.reading.assembly import assemble
from cutline.reading.column_names import Claim
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.rule.names import YES, value_text
from cutline.rule.scale import sigmoid, softmax
from cutline.stats.areas import Skill, skill_of

TRIAL_ROWS, TRIAL_CELLS = 20_000, 2_000_000
FEWEST_ROWS, FEWEST_OF_A_CLASS = 30, 5  # under these, a fair model often separates the classes by luck
TIES = 0.05  # the share of rows that rounding may put on both sides of a cut
ROUNDING = 6e-3  # of scores that were saved with two digits


class Trial:
    """A proposal with its truth, and what speaks for it. Nothing is measured until the ranker asks."""

    def __init__(self, proposal: Proposal, tables: Tables, score_titles: Sequence[str] = ()) -> None:
        self.proposal, self.tables, (self.scores, self.truth) = proposal, tables, proposal.sides
        self.shared_subject = column_names.shared_subject(self.scores.title, self.truth.title)
        is_scored = any(column_names.shared_subject(self.truth.title, title) for title in score_titles)
        is_hinted = is_scored and self.truth.first.named and not self.truth.loose  # as churned is by churn_score
        self.said = max(self.truth.claim, Claim.HINTED) if is_hinted else self.truth.claim
        self.points_by_name = self.scores.claim + self.said

    @property
    def points(self) -> int:
        return self.scores.claim + self.standing

    @property
    def could_be_output(self) -> bool:
        """A model's own classes get saved as label, or even as target; never as true."""
        return self.truth.claim < Claim.ASKED and not column_names.has(self.truth.title, column_names.SURELY_TRUTH)

    @property
    def is_named_in_passing(self) -> bool:
        """As prior_label is: the name is about something that no score's is about."""
        is_about_something = column_names.subject(self.truth.title) is not None and not self.truth.is_group
        return self.truth.claim == Claim.NAMED and is_about_something and not self.shared_subject

    @cached_property
    def standing(self) -> Claim:
        """The truth's claim once its values are heard: a constant, or a cut of the scores, says nothing."""
        is_named = self.truth.claim >= Claim.NAMED
        if self.truth.is_constant:  # a file may well hold only one class
            return Claim.HINTED if is_named and self.truth.first.content == "yes-no" else Claim.HOLLOW
        if self.could_be_output and self.margin is not None:  # a model may well be flawless
            return Claim.HINTED if is_named else Claim.HOLLOW
        return self.said

    @cached_property
    def dataset(self) -> Dataset | None:
        """None if these rows are refused. Should the proposal win, reading all of them will say why."""
        scores = self.scores
        step = max(1, len(scores.first) // TRIAL_ROWS, len(scores.first) * scores.width // TRIAL_CELLS)
        try:
            return assemble(self.proposal.with_fields(lambda one: one.take(slice(None, None, step))), self.tables)
        except InputError:
            return None

    @cached_property
    def skill(self) -> Skill:
        return skill_of(self.dataset) if self.dataset else Skill(np.nan, np.inf, False)

    @cached_property
    def margin(self) -> float | None:
        """If cutting the scores gives this very truth, the empty share of their range around the cut; else None.

        Hard predictions leave next to no margin. A flawless model may leave a wide one.
        """
        dataset = self.dataset
        if dataset is None or dataset.rows < FEWEST_ROWS:
            return None
        margins, positives, negatives = [], 0, 0
        for label in range(len(dataset.names)):
            cells = dataset.cells(label)
            true, false = cells.scores[cells.truth == 1], cells.scores[cells.truth == 0]
            positives, negatives = positives + len(true), negatives + len(false)
            if len(true) and len(false):
                margins.append(_margin(true, false))
                if margins[-1] is None:
                    return None
        is_telling = margins and min(positives, negatives) >= FEWEST_OF_A_CLASS
        return min(filter(None, margins), default=0.0) if is_telling else None

    @property
    def is_default_decision(self) -> bool:
        """Whether this truth is just what the default threshold flags."""
        if self.dataset is None or self.margin is None:
            return False
        counts = Decisions.of(self.dataset).counts
        return not (counts.fp + counts.fn).any()


def _margin(true: Array, false: Array) -> float | None:
    if true.min() > -np.inf and np.isneginf(false).all():  # only a row's top class has a score
        return float(max(2 * true.min() - 1, 0))
    low, high = (false, true) if false.max() <= true.min() else (true, false)
    tied = (low == high.min()).sum() + (high == low.max()).sum()
    if low.max() > high.min() or tied > TIES * (len(low) + len(high)) or np.isneginf(low).any():
        return None
    return float((high.min() - low.max()) / (high.max() - low.min()))


def same_model(sides: Sequence[Side]) -> Side | None:
    """The most telling of these, if the others are only its sigmoid, softmax, logarithm, percentage or confidence."""
    if len({len(side.first) for side in sides}) > 1 or not all(side.sample.size for side in sides):
        return None
    preferred = sorted(sides, key=lambda side: (column_names.kind_named(side.title) != "logits", -side.width))
    return next((side for side in preferred if all(_follows(other, side) for other in sides)), None)


def _follows(other: Side, side: Side) -> bool:
    values = side.sample
    chances = [values, sigmoid(values), softmax(values, axis=1)]
    forms = [*chances, *(np.maximum(p, 1 - p) if side.width == 1 else p.max(axis=1, keepdims=True) for p in chances)]
    forms += [p[:, 1:] for p in chances if side.width == 2]
    theirs = (other.sample, other.sample / 100, np.exp(other.sample.clip(max=1)))
    return any(a.shape == b.shape and np.allclose(a, b, atol=ROUNDING) for a in forms for b in theirs)


def same_truth(first: Side, second: Side) -> bool:
    """Whether these are one truth in two spellings, such as class numbers beside class names."""
    if first.members == second.members:
        return True
    ours, theirs = first.first, second.first
    if first.is_group or second.is_group or not (ours.is_vector and theirs.is_vector) or len(ours) != len(theirs):
        return False
    (left, left_values), (right, right_values) = (
        pd.factorize(one.values, use_na_sentinel=False) for one in (ours, theirs)
    )
    if not np.array_equal(left, right):  # both number their values in the order of first appearance
        return False
    pairs = zip(map(value_text, left_values), map(value_text, right_values), strict=True)
    are_opposed = ours.content == theirs.content == "yes-no" and any(
        (a.lower() in YES) != (b.lower() in YES) for a, b in pairs
    )
    return not are_opposed
