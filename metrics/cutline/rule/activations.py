"""Notice when a Hugging Face pipeline applied another activation than the thresholds were tuned for.

A pipeline chooses a sigmoid, a softmax or no activation from the model's `problem_type`, which is often not what the
user expects. Its output does not say which it chose, so the evidence is in the values.
"""

import warnings

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.rule.record import Record
from cutline.rule.scale import sigmoid
from cutline.rule.spec import MANY_SCORES, OVERSHOOT, ScoreSpec

SOFTMAX_ERROR = 2e-6  # the sum of a float32 softmax may miss 1 by this much
ROUNDING_ERROR = 0.02  # and by this much if the scores were rounded before they were sent
# A row with a score this high is no evidence of a softmax: one sigmoid near 1 and the rest near 0 also sum to 1.
SATURATED = 0.99
UNLIKELY = 0.01  # warn if sigmoids would look so much like a softmax with less than about this chance
MOST_CHANCE = 0.8  # the top sigmoids of a row fit a softmax at most about this often, so 21 such rows are unlikely
# The outputs of a regression on 0 and 1 lie within this range. A trained classifier's logits go far beyond it.
REGRESSION_RANGE = (-1.25, 2.25)

SOFTMAX_ADVICE = (
    'the thresholds are for a sigmoid on each label. Call the pipeline with function_to_apply="sigmoid" (zero-shot: '
    'multi_label=True). If they were tuned on such scores, add kind="probabilities".'
)


def has_one_class_per_row(spec: ScoreSpec) -> bool:
    """Return whether a row's probabilities sum to 1 over its classes."""
    return spec.task in ("binary", "multiclass")


def check_activation(table: Array, missing: Array, spec: ScoreSpec) -> None:
    """Refuse a pipeline's scores if they come from a sigmoid and the rule was tuned on a softmax, or the reverse.

    The test is whether the rows can sum to 1. If the evidence is weak, only warn. `table` holds the scores as rows x
    columns, and `missing` marks the cells that `top_k` cut off.
    """
    if table.min() < 0 or table.max() > 1 + OVERSHOOT:
        raise InputError(
            'a pipeline usually gives probabilities, and these lie outside 0 to 1. For logits, add kind="logits". '
            'A pipeline gives those if the model\'s problem_type is "regression".'
        )
    if table.shape[1] == 1:
        return
    given = np.where(missing, 0, table)
    least = given.sum(axis=1)  # the least and the most that each whole row can sum to
    most = least + missing.sum(axis=1) * np.where(missing, 1, table).min(axis=1)
    if has_one_class_per_row(spec):
        is_filled_to_one = missing.any(axis=1) & (table.shape[1] == 2)  # one class of two is enough, top or not
        misses_one = ((least > 1 + ROUNDING_ERROR) | (most < 1 - ROUNDING_ERROR)) & ~is_filled_to_one
        if spec.kind == "logits" and spec.width > 1 and misses_one.any():
            raise InputError(
                "the thresholds were tuned on a softmax, and these scores do not sum to 1. "
                'Call the pipeline with function_to_apply="softmax".'
            )
    elif ((least <= 1 + SOFTMAX_ERROR) & (most >= 1 - SOFTMAX_ERROR)).all():
        _object_to_a_softmax(given, least, most)


def _object_to_a_softmax(given: Array, least: Array, most: Array) -> None:
    """Refuse or warn of scores for a multi-label rule whose rows can all sum to 1, unless that may well be chance.

    `given` is rows x labels, with 0 for a score that was cut off. `least` and `most` bound the sum of each whole row.
    """
    top = given.max(axis=1)
    if (sums_to_one := least >= 1 - SOFTMAX_ERROR).all():
        if len(np.unique(given[top < SATURATED], axis=0)) > 1:  # a service should not fail for one row's chance
            raise InputError(f"these scores sum to 1, as a softmax does, and {SOFTMAX_ADVICE}")
        warnings.warn(f"These scores sum to 1, as a softmax does, and {SOFTMAX_ADVICE}", UserWarning, stacklevel=6)
        return
    # The other scores must make up what the top one leaves. The narrower their range, the rarer that is by chance.
    widths = np.where(sums_to_one, 0, most - least) + 2 * SOFTMAX_ERROR
    chances = np.minimum(widths / np.maximum(1 - top, SOFTMAX_ERROR), MOST_CHANCE)
    # A lone top score fits a softmax in any case, and so do a few low scores among very many labels.
    is_evidence = (np.count_nonzero(given, axis=1) > 1) & (least > 0.5)
    _, distinct_rows = np.unique(top[is_evidence], return_index=True)
    if chances[is_evidence][distinct_rows].prod() < UNLIKELY:
        message = f"These scores look like the top of a softmax that top_k cut short, and {SOFTMAX_ADVICE}"
        warnings.warn(message, UserWarning, stacklevel=6)


def warn_of_raw_outputs(table: Array, spec: ScoreSpec, record: Record) -> None:
    """Warn if a pipeline's scores within 0 to 1 may be the model's own outputs, and not their sigmoids.

    Training a model with one output sets its `problem_type` to "regression", and a pipeline then applies no sigmoid.
    The sign is that the "logits" which were tuned on lie near 0 to 1 themselves, and that these scores fit among them.
    """
    if spec.kind != "logits" or spec.ends_in_a_softmax or (tuned := _range_of_a_regression(record)) is None:
        return
    margin = (tuned[1] - tuned[0]) / 4
    low, high = tuned[0] - margin, tuned[1] + margin
    could_be_raw = low <= table.min() and table.max() <= high
    could_be_sigmoids = sigmoid(low) <= table.min() and table.max() <= sigmoid(high)
    if could_be_raw and not (could_be_sigmoids and table.size >= MANY_SCORES):
        message = (
            "These scores are read as probabilities, but they look like the outputs that the thresholds were tuned on. "
            'A pipeline applies no sigmoid if the model\'s problem_type is "regression", which training sets for a '
            'model with one output. If so, add kind="logits". If not, add kind="probabilities".'
        )
        warnings.warn(message, UserWarning, stacklevel=5)


def _range_of_a_regression(record: Record) -> tuple[float, float] | None:
    """Return the range of the scores that were tuned on, if it lies within `REGRESSION_RANGE`, and otherwise None."""
    edges: list[float] = []
    for label in record.labels:
        own = label.histogram.edges if label.histogram else ()
        if own and not REGRESSION_RANGE[0] <= min(own) <= max(own) <= REGRESSION_RANGE[1]:
            return None
        edges += own
    return (min(edges), max(edges)) if edges else None
