"""The layout that saves only each row's predicted class and the model's confidence in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from cutline.arrays import Array
from cutline.reading import column_names
from cutline.reading.column_names import Rating, has_word
from cutline.reading.formats.cells import matrix_from_dicts
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.table import Field
from cutline.rule.names import name_key, positions_of, value_text
from cutline.rule.spec import OVERSHOOT

MIN_AGREEMENT = 0.15  # a column with a higher Cohen's kappa (or correlation) with the truth may be the predicted class
# Real confidences exceed this in some row. Scores that went through a sigmoid twice are also all above 0.5, and so look
# like confidences, but they stay below this.
HIGH_CONFIDENCE = 0.9
ENOUGH_ROWS = 20  # with fewer rows, scores may all be above 0.5 by chance


def top_class(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Propose `true_label, predicted, confidence`, where the score belongs to whichever class was predicted."""
    true = truth.first
    if truth.is_group or not true.is_vector or true.has_fractions or true.is_prose:
        return None
    is_multiclass = true.content != "yes-no" and true.usual_classes > 2
    for candidate in _with_each_class_column(scores, tables, is_multiclass):
        confidence, predicted = candidate.fields
        if _is_a_shared_key(predicted, confidence, true, tables):
            return None
        if predicted is not true and _predicts(predicted, confidence, truth):
            # If the predicted class has a name like "label", this reading must not lose to one that takes it as truth.
            if truth.rating in (Rating.UNUSUAL, Rating.NEUTRAL) and column_names.suggests_truth(predicted.name):
                truth = truth.rated_at_least(Rating.NAMED)
            return Proposal(candidate, truth, max(positions_of(predicted.distinct, true.distinct, shared=True)) >= 0)
    return None


def _is_a_shared_key(predicted: Field, confidence: Field, true: Field, tables: InputTables) -> bool:
    """Return whether `predicted` and `true` are one key or feature that two files share.

    A perfect model's predictions equal the truth too, but then a name says what the column is, or the score is
    called a confidence, or the file of truth has nothing else to offer.
    """
    if tables.is_one_file:
        return False
    has_no_role = not column_names.has_role(predicted.name) and not column_names.has_role(true.name)
    has_no_role = has_no_role and "confidence" not in column_names.words(confidence.name)
    others = [field.name for field in tables.truth.fields if field is not true and not field.is_prose]
    has_another_truth = not all(column_names.is_id(name) or column_names.is_index(name) for name in others)
    return has_no_role and has_another_truth and _class_keys(predicted).equals(_class_keys(true))


def top_class_without_truth(scores: ColumnCandidate, tables: InputTables) -> ColumnCandidate | None:
    """Return the scores paired with a column whose name marks it as the predicted class, if there is one."""
    is_multiclass = tables.wanted is not None and tables.wanted.task == "multiclass"
    candidates = _with_each_class_column(scores, tables, is_multiclass)
    return next((pair for pair in candidates if _is_named_as_prediction(pair, tables, is_multiclass)), None)


def _with_each_class_column(
    scores: ColumnCandidate, tables: InputTables, is_multiclass: bool
) -> Iterator[ColumnCandidate]:
    """If the scores could be confidences, yield them paired with each column that could be the predicted class."""
    if scores.width != 1 or not len(scores.sample):
        return
    confidence, probabilities = scores.first, _as_probabilities(scores.sample)
    if not (0 if is_multiclass else 0.5) <= probabilities.min() <= probabilities.max() <= 1 + OVERSHOOT:
        return
    vectors = [field for field in tables.scores.vectors if len(field) == len(confidence)]
    for field in sorted(vectors, key=lambda field: not has_word(field.name, column_names.PREDICTED)):
        is_truth = has_word(field.name, column_names.SURELY_TRUTH)
        if field is confidence or is_truth or field.content in ("fractions", "blank"):
            continue
        if is_multiclass or (field.classes <= 2 and not _is_thresholded(confidence, field)):
            yield replace(scores, fields=(confidence, field), convert=_top_scores)


def _as_probabilities(confidences: Array) -> Array:
    """Divide percentages by 100, and return other confidences unchanged."""
    return confidences / 100 if confidences.max() > 10 else confidences


def _is_thresholded(scores: Field, classes: Field) -> bool:
    """Return whether some threshold on the scores separates the two classes exactly."""
    values = [value for value in set(classes.sample.tolist()) if not pd.isna(value)]
    if len(values) != 2:
        return False
    first, second = (scores.sample[classes.sample == value] for value in values)
    return bool(first.max() <= second.min() or second.max() <= first.min())


def _predicts(predicted: Field, confidence: Field, truth: ColumnCandidate) -> bool:
    """Return whether a column holds predictions of the truth, judging by how well it agrees and then by its name."""
    true = truth.first
    if len(predicted) != len(true) or predicted.is_constant or (true.is_identifying and len(true) > ENOUGH_ROWS):
        return False
    is_surely_predicted = has_word(predicted.name, column_names.SURELY_PREDICTED)
    if true.usual_classes > 2 >= predicted.classes and not is_surely_predicted:
        return False
    guesses, answers = _class_keys(predicted), _class_keys(true)
    by_chance = (guesses.value_counts(normalize=True) * answers.value_counts(normalize=True)).sum()
    is_confident = true.classes > 2 or _as_probabilities(confidence.sample).max() > HIGH_CONFIDENCE
    can_trust_values = len(true) >= ENOUGH_ROWS and is_confident
    if can_trust_values and (guesses == answers).mean() > by_chance + MIN_AGREEMENT * (1 - by_chance):
        return True
    if true.classes <= 2:
        is_plausible = truth.rating >= Rating.NAMED or (can_trust_values and _are_correlated(guesses, answers))
        is_named_as_class = has_word(predicted.name, column_names.TRUTH)
        return has_word(predicted.name, column_names.PREDICTED) or (is_named_as_class and is_plausible)
    is_regression = not predicted.is_text and not true.is_text and true.classes > ENOUGH_ROWS
    has_other_spelling = not by_chance and predicted.classes > 2 and has_word(predicted.name, column_names.LABELS)
    return not is_regression and (is_surely_predicted or has_other_spelling)


def _class_keys(field: Field) -> Any:
    """Return the sampled values of a field as a Series of normalized text, so that "Cat" and "cat" compare equal."""
    return pd.Series([name_key(value_text(cell)) for cell in field.sample])


def _are_correlated(first: Any, second: Any) -> bool:
    """Return whether two Series of two classes each are related, even if they spell the classes differently."""
    both_vary = first.nunique() > 1 and second.nunique() > 1
    return bool(both_vary and abs((first == first[0]).corr(second == second[0])) > MIN_AGREEMENT)


def _is_named_as_prediction(candidate: ColumnCandidate, tables: InputTables, is_multiclass: bool) -> bool:
    """Return whether the names are like `predicted, confidence`, or like a pipeline's `label, score`."""
    confidence, classes = candidate.fields
    has_enough_rows = is_multiclass or len(classes) >= ENOUGH_ROWS
    if has_word(classes.name, column_names.SURELY_PREDICTED):
        return has_enough_rows or "confidence" in column_names.words(confidence.name)
    has_other_truth = any(column_names.suggests_truth(name) for name in tables.scores.by_name if name != classes.name)
    is_a_class = has_word(classes.name, column_names.LABELS | {"class"}) and (classes.is_text or has_other_truth)
    return has_enough_rows and is_a_class and column_names.subject(confidence.name) is None


def _top_scores(confidence: Field, predicted: Field) -> Field:
    """Return a sparse field of shape (rows, classes), in which only each row's predicted class has a score."""
    pairs = zip(predicted.array, _as_probabilities(confidence.values).tolist(), strict=True)
    return matrix_from_dicts(confidence.name, [{value_text(label): score} for label, score in pairs], sparse=True)
