"""A predicted class beside the confidence in it."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from cutline.arrays import Array
from cutline.reading import column_names
from cutline.reading.column_names import Claim, has
from cutline.reading.formats.cells import keyed
from cutline.reading.layouts.proposal import Side, Tables
from cutline.reading.table import Field
from cutline.rule.names import name_key, value_text

ABOVE_CHANCE = 0.15  # by which a column must agree with the truth to show, whatever its name, that it predicts it
SURE = 0.9  # a confidence that any model reaches, and a sigmoid that was applied twice does not
ENOUGH_ROWS = 20  # to believe that scores never fall under 0.5


def with_predicted_class(scores: Side, tables: Tables, is_many: bool) -> Iterator[Side]:
    """This column as a confidence, beside each column that could hold the class which it is about."""
    if scores.width != 1 or not len(scores.sample):
        return
    chances = _as_chances(scores.sample)
    if not (0 if is_many else 0.5) <= chances.min() <= chances.max() <= 1:
        return
    others = [one for one in tables.scores.fields if one.is_vector and len(one) == len(scores.first)]
    for one in sorted(others, key=lambda one: not has(one.name, column_names.PREDICTED)):
        could_be_class = one.content not in ("fractions", "blank") and not has(one.name, column_names.SURELY_TRUTH)
        if (
            could_be_class
            and one is not scores.first
            and (is_many or (one.classes <= 2 and not _is_cut(scores.first, one)))
        ):
            yield replace(scores, fields=(scores.first, one), convert=top_scores)


def _as_chances(confidences: Array) -> Array:
    return confidences / 100 if confidences.max() > 10 else confidences


def _is_cut(scores: Field, classes: Field) -> bool:
    sides = [scores.sample[classes.sample == value] for value in set(classes.sample.tolist()) if value == value]
    return len(sides) == 2 and bool(sides[0].max() <= sides[1].min() or sides[1].max() <= sides[0].min())


def predicts(side: Side, truth: Field, claim: Claim) -> bool:
    """Whether the classes of `side` are predictions of this truth: by agreeing with it, or by their name."""
    confidence, predicted = side.fields
    if len(predicted) != len(truth) or predicted.is_constant or (truth.is_identifying and len(truth) > ENOUGH_ROWS):
        return False
    if truth.usual_classes > 2 >= predicted.classes and not has(predicted.name, column_names.SURELY_PREDICTED):
        return False
    ours, theirs = (pd.Series([name_key(value_text(cell)) for cell in one.sample]) for one in (predicted, truth))
    by_chance = (ours.value_counts(normalize=True) * theirs.value_counts(normalize=True)).sum()
    is_telling = len(truth) >= ENOUGH_ROWS and (truth.classes > 2 or _as_chances(confidence.sample).max() > SURE)
    if is_telling and (ours == theirs).mean() > by_chance + ABOVE_CHANCE * (1 - by_chance):
        return True
    if truth.classes <= 2:
        is_a_class = has(predicted.name, column_names.TRUTH)
        are_both_varied = is_telling and ours.nunique() > 1 and theirs.nunique() > 1
        is_related = (
            are_both_varied and abs((ours == ours[0]).corr(theirs == theirs[0])) > ABOVE_CHANCE
        )  # spelled apart
        return has(predicted.name, column_names.PREDICTED) or (is_a_class and (claim >= Claim.NAMED or is_related))
    is_an_amount = not predicted.is_text and not truth.is_text and truth.classes > ENOUGH_ROWS
    is_spelled_otherwise = not by_chance and predicted.classes > 2 and has(predicted.name, column_names.LABELS)
    return not is_an_amount and (has(predicted.name, column_names.SURELY_PREDICTED) or is_spelled_otherwise)


def is_a_prediction(side: Side, tables: Tables, is_many: bool) -> bool:
    """With no truth to agree with, only names tell: a predicted class, or a pipeline's `label` and `score`."""
    confidence, classes = side.fields
    is_telling = is_many or len(classes) >= ENOUGH_ROWS
    if has(classes.name, column_names.SURELY_PREDICTED):
        return is_telling or "confidence" in column_names.words(confidence.name)
    is_another_the_truth = any(column_names.says_truth(name) for name in tables.scores.by_name if name != classes.name)
    is_a_class = has(classes.name, column_names.LABELS | {"class"}) and (classes.is_text or is_another_the_truth)
    return is_telling and is_a_class and column_names.subject(confidence.name) is None


def top_scores(confidence: Field, predicted: Field) -> Field:
    """Rows x classes in which only each row's predicted class has a score."""
    pairs = zip(predicted.array, _as_chances(confidence.values).tolist(), strict=True)
    return keyed(confidence.name, [{value_text(label): score} for label, score in pairs], sparse=True)
