"""Test a proposal by parsing a sample of rows with it, and detect candidates that hold the same information."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.reading import column_names
from cutline.reading.assembly import assemble
from cutline.reading.column_names import Rating
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.rule.names import YES, value_text
from cutline.rule.scale import sigmoid, softmax
from cutline.stats.areas import MeanAuc, mean_auc

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000
MIN_ROWS, MIN_CLASS_SIZE = 30, 5  # with fewer, an ordinary model often separates the classes by luck
MOST_TIES = 0.05  # classes still count as separated if at most this share of rows tie at the score between them
ROUNDING_ERROR = 6e-3  # the tolerance for comparing scores, which may have been saved with two decimals


class ProposalCheck:
    """The evidence for and against one proposal, which the ranker uses to compare it with the others.

    The proposal must have both scores and truth. Some evidence comes from the column names, and is cheap. The rest
    comes from parsing a sample of rows, which happens only when a property first needs it.

    A name's *subject* is what remains without words such as "score" or "label": the subject of churn_score is "churn".

    Args:
        score_titles: The names of all the candidates in the file that are clearly named as scores.

    Attributes:
        shared_subject: How similar the subjects of the scores' name and the truth's name are, from 0 (no word in
            common) to 1 (the same words, as in churn_score and churned).
        name_rating: The rating of the truth candidate, before any rows are parsed. It is raised to HINTED if the
            truth's name shares a subject with one of `score_titles`. So "churned" is a likely truth in a file that has
            churn_score.
    """

    def __init__(self, proposal: Proposal, tables: InputTables, score_titles: Sequence[str] = ()) -> None:
        self.proposal, self.tables = proposal, tables
        self.scores, self.truth = proposal.sides
        self.shared_subject = column_names.shared_subject(self.scores.title, self.truth.title)
        has_named_scores = any(column_names.shared_subject(self.truth.title, title) for title in score_titles)
        is_hinted = has_named_scores and self.truth.first.named and not self.truth.is_loose
        self.name_rating = max(self.truth.rating, Rating.HINTED) if is_hinted else self.truth.rating

    @property
    def points_by_name(self) -> int:
        """The scores' rating plus `name_rating`. This needs no parsing, and `points` is never higher."""
        return self.scores.rating + self.name_rating

    @property
    def points(self) -> int:
        """The scores' rating plus the truth's `final_rating`. The ranker prefers the proposal with the most points."""
        return self.scores.rating + self.final_rating

    @property
    def could_be_predictions(self) -> bool:
        """Whether the truth column might really hold the model's predicted classes, judging by its name.

        A column called "label" or "target" might. One called "true" or "gold", or chosen by the user, cannot.
        """
        is_surely_truth = column_names.has_word(self.truth.title, column_names.SURELY_TRUTH)
        return self.truth.rating < Rating.REQUESTED and not is_surely_truth

    @property
    def names_another_subject(self) -> bool:
        """Whether the truth's name has a subject that the scores' name lacks, as "prior_label" has beside "score".

        Such a column may be the truth of some other task.
        """
        has_subject = column_names.subject(self.truth.title) is not None and not self.truth.is_group
        return self.truth.rating == Rating.NAMED and has_subject and not self.shared_subject

    @property
    def is_plainly_named(self) -> bool:
        """Whether the name leaves no doubt that this is the truth, as "y_true" does, or "is_fraud" beside "fraud_prob".

        The values can still take that away, if they are constant or only repeat the scores.
        """
        if self.final_rating < self.name_rating:
            return False
        return self.shared_subject == 1 or (self.name_rating >= Rating.NAMED and not self.names_another_subject)

    @cached_property
    def final_rating(self) -> Rating:
        """The truth's rating after its values have been checked.

        This is `name_rating`, unless the column is constant or a threshold on the scores reproduces it. Such a column
        is probably not the truth, so it gets a lower rating.
        """
        is_named = self.truth.rating >= Rating.NAMED
        if self.truth.is_constant:  # a real truth may hold only one class
            return Rating.HINTED if is_named and self.truth.first.content == "yes-no" else Rating.UNINFORMATIVE
        if self.could_be_predictions and self.margin is not None:  # a real model may be perfect
            return Rating.HINTED if is_named else Rating.UNINFORMATIVE
        return self.name_rating

    @cached_property
    def dataset(self) -> Dataset | None:
        """The dataset that the proposal gives for a sample of rows, or None if building it raises an `InputError`.

        The error is not lost: if this proposal is chosen, reading all the rows raises it again.
        """
        rows = len(self.scores.first)
        sampled = slice(None, None, max(1, rows // SAMPLE_ROWS, rows * self.scores.width // SAMPLE_CELLS))
        try:
            return assemble(self.proposal.with_fields(lambda field: field.take(sampled)), self.tables)
        except InputError:
            return None

    @cached_property
    def skill(self) -> MeanAuc:
        """The mean ROC-AUC of the scores against this truth, in the sampled rows. It is NaN if `dataset` is None."""
        return mean_auc(self.dataset) if self.dataset else MeanAuc(np.nan, np.inf, False)

    @cached_property
    def margin(self) -> float | None:
        """The gap between the scores of positives and of negatives, if a threshold separates them perfectly.

        The gap is a share of the scores' range, and the smallest gap of any label is returned. The result is None in
        the normal case, where the classes overlap, and also if there are too few rows to tell.

        A tiny gap suggests that the "truth" was made by thresholding the scores. A perfect model may leave a wide gap.
        """
        dataset = self.dataset
        if dataset is None or dataset.rows < MIN_ROWS:
            return None
        margins, positives, negatives = [], 0, 0
        for label in range(len(dataset.names)):
            cells = dataset.cells(label)
            positive_scores, negative_scores = cells.scores[cells.truth == 1], cells.scores[cells.truth == 0]
            positives, negatives = positives + len(positive_scores), negatives + len(negative_scores)
            if len(positive_scores) and len(negative_scores):
                margins.append(_margin(positive_scores, negative_scores))
                if margins[-1] is None:
                    return None
        is_reliable = margins and min(positives, negatives) >= MIN_CLASS_SIZE
        return min(filter(None, margins), default=0.0) if is_reliable else None

    @property
    def is_default_decision(self) -> bool:
        """Whether the truth equals the decisions at the default threshold in every sampled row."""
        if self.dataset is None or self.margin is None:
            return False
        counts = Decisions.of(self.dataset).counts
        return not (counts.fp + counts.fn).any()


def _margin(positives: Array, negatives: Array) -> float | None:
    """Return the gap between one label's positive and negative scores, as a share of the range of all these scores.

    Either class may have the higher scores. Return None if the classes overlap. A score of -inf was not saved.
    """
    if positives.min() > -np.inf and np.isneginf(negatives).all():  # only each row's top class has a score
        return float(max(2 * positives.min() - 1, 0))
    low, high = (negatives, positives) if negatives.max() <= positives.min() else (positives, negatives)
    ties = (low == high.min()).sum() + (high == low.max()).sum()
    if low.max() > high.min() or ties > MOST_TIES * (len(low) + len(high)) or np.isneginf(low).any():
        return None
    return float((high.min() - low.max()) / (high.max() - low.min()))


def original_scores(candidates: Sequence[ColumnCandidate]) -> ColumnCandidate | None:
    """Return the candidate from which all the others were computed, such as logits that are saved beside their sigmoid.

    Return None if there is no such candidate, as when the scores come from different models.
    """
    if len({len(scores.first) for scores in candidates}) > 1 or not all(scores.sample.size for scores in candidates):
        return None
    ranked = sorted(candidates, key=lambda scores: (column_names.kind_named(scores.title) != "logits", -scores.width))
    return next((scores for scores in ranked if all(_is_derived(other, scores) for other in candidates)), None)


def _is_derived(other: ColumnCandidate, original: ColumnCandidate) -> bool:
    """Return whether `other` is the sigmoid, softmax, logarithm, percentage or top confidence of `original`."""
    forms = []
    for scores in (original.sample, sigmoid(original.sample), softmax(original.sample, axis=1)):
        confidence = np.maximum(scores, 1 - scores) if original.width == 1 else scores.max(axis=1, keepdims=True)
        forms += [scores, confidence, scores[:, 1:]] if original.width == 2 else [scores, confidence]
    unscaled = (other.sample, other.sample / 100, np.exp(other.sample.clip(max=1)))
    pairs = product(forms, unscaled)
    return any(form.shape == values.shape and np.allclose(form, values, atol=ROUNDING_ERROR) for form, values in pairs)


def same_truth(first: ColumnCandidate, second: ColumnCandidate) -> bool:
    """Return whether two candidates hold the same truth, even if one has class numbers and the other class names."""
    if first.members == second.members:
        return True
    left, right = first.first, second.first
    if first.is_group or second.is_group or not (left.is_vector and right.is_vector) or len(left) != len(right):
        return False
    # Values are numbered in order of first appearance, so equal codes mean equal classes.
    left_codes, left_values = pd.factorize(left.values, use_na_sentinel=False)
    right_codes, right_values = pd.factorize(right.values, use_na_sentinel=False)
    if not np.array_equal(left_codes, right_codes):
        return False
    if left.content == right.content == "yes-no":  # one may be the negation of the other
        return all(_is_yes(value) == _is_yes(other) for value, other in zip(left_values, right_values, strict=True))
    return True


def _is_yes(value: object) -> bool:
    return value_text(value).lower() in YES
