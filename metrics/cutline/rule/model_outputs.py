"""From whatever a model hands back to the names of the flagged labels."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array, as_numbers
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.batch import batch_of
from cutline.rule.deciding import Decider
from cutline.rule.names import place_of_class, positions_of
from cutline.rule.rule import FLAG
from cutline.rule.spec import MANY_SCORES, OVERSHOOT, ScoreSpec


def flagged_names(decider: Decider, scores: Any, kind: str | None, by: Any) -> list[list[str]]:
    spec = decider.rule.spec
    if spec.task == "spans":
        return _entity_types(decider, scores, kind, by)
    if (logits := _logits_of(scores, spec)) is not None:
        scores, kind = logits, kind or (None if spec.kind == "raw" else "logits")
    elif (rows := pipeline_rows(scores, spec)) is not None:
        return _named(spec, _flags_of_a_pipeline(decider, rows, kind, by))
    elif _is_a_list_of(Mapping, scores):
        scores = _by_label(scores)
    flags = decider.passing(scores, kind, by, (FLAG,))[0]
    if kind is None and isinstance(scores, Mapping):
        _warn_of_probabilities(scores, spec)
    return _named(spec, flags)


def _warn_of_probabilities(scores: Mapping[str, Any], spec: ScoreSpec) -> None:
    """Dictionaries mostly hold probabilities, so even a few are doubted. `passing` doubts many by itself."""
    values = batch_of(scores, spec).values
    if spec.kind == "logits" and 0 < values.size < MANY_SCORES and 0 <= values.min() <= values.max() <= 1:
        message = (
            "The thresholds are for logits, but these scores all lie within 0 to 1. They are read as logits. "
            'Say what they are with kind="probabilities" or kind="logits".'
        )
        warnings.warn(message, UserWarning, stacklevel=4)


def _named(spec: ScoreSpec, flags: Array) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(len(flags))]
    for row, label in np.argwhere(flags).tolist():
        names[row].append(spec.names[label])
    return names


def _is_a_list_of(kinds: Any, value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(one, kinds) for one in value)


def _logits_of(output: Any, spec: ScoreSpec) -> Any:
    """Of a model's output, or of what `Trainer.predict` returns; None for anything else."""
    if isinstance(output, Mapping):
        return output["logits"] if "logits" in output and "logits" not in spec.names else None
    if isinstance(output, tuple) and hasattr(output, "predictions"):
        return output.predictions[0] if isinstance(output.predictions, tuple) else output.predictions
    return None if hasattr(output, "iloc") else getattr(output, "logits", None)


def _by_label(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    for at, row in enumerate(rows):
        if row.keys() != rows[0].keys():
            raise InputError(f"row {at + 1} scores {listing(row)}, and row 1 {listing(rows[0])}. Give each the same.")
    return {name: [row[name] for row in rows] for name in rows[0]}


def _flags_of_a_pipeline(decider: Decider, rows: list[dict[str, Any]], stated: str | None, by: Any) -> Array:
    spec, kind = decider.rule.spec, stated or "probabilities"
    if stated is None and spec.kind == "raw":
        raise InputError(
            "the thresholds are for raw scores, and a pipeline gives probabilities. Call it with "
            'function_to_apply="none", and add kind="raw".'
        )
    table, hidden = table_of(rows, spec, stated)
    if stated is None:
        check_activation(table, hidden, spec)
    flags = decider.passing(table, kind, by, (FLAG,))[0]
    check_nothing_hidden(flags, hidden, spec)
    return flags


def _entity_types(decider: Decider, output: Any, kind: str | None, by: Any) -> list[list[str]]:
    """One text's spans, or a list of such. Each type is named once, in the order of the text."""
    texts = output if _is_a_list_of(list | tuple, output) else [output]
    try:
        spans = [span for text in texts for span in text]
        is_a_pipelines = any("entity_group" in span for span in spans)
    except TypeError:
        raise InputError('thresholds for spans apply to lists of {"label": ..., "score": ...}.') from None
    text_of_span = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    if np.ndim(by) and len(by) != len(texts):
        raise InputError(f"by= takes one value, or one for each of the {len(texts):,} texts, not {len(by):,}.")
    slices = np.asarray(by, object)[text_of_span] if np.ndim(by) else by
    flags = decider.passing(spans, kind or ("probabilities" if is_a_pipelines else None), slices, (FLAG,))[0]
    found: list[dict[str, None]] = [{} for _ in texts]
    for at in np.flatnonzero(flags).tolist():
        found[text_of_span[at]][str(spans[at].get("label", spans[at].get("entity_group")))] = None
    return [list(types) for types in found]


Row = dict[str, Any]  # label: score

ASK_FOR_ALL = "Call the pipeline with a list of texts and top_k=None."
SOFTMAX_ERROR = 2e-6  # by which the sum of a float32 softmax may miss 1
ROUNDING_ERROR = 0.02  # and by which it may, once the scores were rounded for sending
SATURATED = 0.99  # sigmoids that are this sure of one label, and as sure against the rest, also sum to 1


def pipeline_rows(output: Any, spec: ScoreSpec) -> list[Row] | None:
    """None if `output` is not a pipeline's."""
    items = [output] if isinstance(output, Mapping) else output
    if not isinstance(items, list | tuple) or not items:
        return None
    if all(_has(item, "labels", "scores") for item in items):  # zero-shot
        return [_row(item["labels"], item["scores"]) for item in items]
    if _are_scored_labels(items):
        return [_row_of(items)] if _is_one_row(items, spec) else [_row_of([item]) for item in items]
    return [_row_of(item) for item in items] if all(map(_are_scored_labels, items)) else None


def _has(item: Any, *keys: str) -> bool:
    return isinstance(item, Mapping) and all(key in item for key in keys)


def _are_scored_labels(items: Any) -> bool:
    return isinstance(items, list | tuple) and len(items) > 0 and all(_has(item, "label", "score") for item in items)


def _row_of(items: Sequence[Mapping[str, Any]]) -> Row:
    return _row([item["label"] for item in items], [item["score"] for item in items])


def _row(labels: Sequence[Any], scores: Sequence[Any]) -> Row:
    row = dict(zip(map(str, labels), scores, strict=False))
    if not len(row) == len(labels) == len(scores) > 0:
        raise InputError(f"a row needs one score for each label, and one has {len(scores):,} for {listing(labels)}.")
    return row


def _one_class_a_row(spec: ScoreSpec) -> bool:
    return spec.task in ("binary", "multiclass")


def _is_one_row(items: Sequence[Mapping[str, Any]], spec: ScoreSpec) -> bool:
    """A flat list is one text's labels, or the top label of each of several texts."""
    if len(items) == 1 or len({str(item["label"]) for item in items}) < len(items):
        return False
    scores = as_numbers(np.array([item["score"] for item in items], object), "scores")
    has_every_label = len(items) >= (2 if spec.head else spec.width)
    if not _one_class_a_row(spec):
        could_be_one = has_every_label or bool((np.diff(scores) <= 0).all())
    elif has_every_label:
        return bool(scores.min() < 1 / len(scores) or scores.sum() <= 1 + SOFTMAX_ERROR)  # no top score is so low
    else:
        could_be_one = bool((np.diff(scores) <= 0).all() and scores.sum() <= 1 + SOFTMAX_ERROR)
    if could_be_one and not has_every_label:
        raise InputError(f"these {len(items)} scores may be one text's top labels, or one for each text. {ASK_FOR_ALL}")
    return could_be_one


def table_of(rows: Sequence[Row], spec: ScoreSpec, stated: str | None) -> tuple[Array, Array]:
    """Rows x the model's columns, and which cells were left out. Those hold what they must, or the most they can.

    `stated` is the kind of score, if the caller gave one.
    """
    labels = list(dict.fromkeys(label for row in rows for label in row))
    width, places = _columns_of(labels, max(map(len, rows)), spec, stated)
    column_of = dict(zip(labels, places, strict=True))
    sizes = [len(row) for row in rows]
    row_of_cell = np.repeat(np.arange(len(rows)), sizes)
    columns = np.array([column_of[label] for row in rows for label in row])
    scores = as_numbers(np.array([score for row in rows for score in row.values()], object), "scores")

    least = np.minimum.reduceat(scores, np.cumsum(sizes) - sizes)
    if _one_class_a_row(spec):  # of two classes the other follows, and of more only the top one can be flagged
        least = 1 - least if width == 2 else np.zeros(len(rows))
    table, hidden = np.repeat(least[:, None], width + 1, axis=1), np.ones((len(rows), width + 1), bool)
    table[row_of_cell, columns], hidden[row_of_cell, columns] = scores, False  # spare labels land in the last column
    table, hidden = table[:, :width], hidden[:, :width]

    if hidden.any() and min(places) < 0:
        spare = [label for label, place in column_of.items() if place < 0]
        raise InputError(
            f"labels do not match: the pipeline gives {listing(spare)}, and the thresholds are for "
            f"{listing(spec.column_names)}. Its order says nothing, so tune with names=model.config.id2label."
        )
    if hidden.any() and _one_class_a_row(spec) and stated not in (None, "probabilities"):
        raise InputError(f"scores that are not probabilities are needed for every class. {ASK_FOR_ALL}")
    return table, hidden


def _columns_of(labels: list[str], longest_row: int, spec: ScoreSpec, stated: str | None) -> tuple[int, list[int]]:
    """How many columns the model has, and which one each label is; -1 if none."""
    numbers = [int(match[1]) if (match := re.fullmatch(r"LABEL_(\d{1,9})", label)) else -1 for label in labels]
    head = spec.head
    if head is None:
        width, places = spec.width, positions_of(labels, spec.names)
    elif head.columns == 1 and longest_row == 1 and _is_the_lone_column(labels, spec, stated):
        return 1, [0]
    else:
        width, places = 2, [_column_of_class(label, spec) for label in labels]
    has_an_order = spec.task is not None  # that of a plain file means nothing
    if has_an_order and min(places) < 0 <= min(numbers) and max(numbers) < width:
        places = numbers  # a model that was given no id2label
    known = [place for place in places if place >= 0]
    if len(set(known)) < len(known):
        raise InputError(f"labels do not match: two of {listing(labels)} stand for one label. Rename one.")
    return width, places


def _is_the_lone_column(labels: list[str], spec: ScoreSpec, stated: str | None) -> bool:
    """Whether a model with one output gave these, and not one with two classes that gave only its top one."""
    assert spec.head is not None
    could_be_half_a_softmax = spec.kind != "logits" and stated is None
    if "LABEL_1" in labels or (labels == ["LABEL_0"] and could_be_half_a_softmax):
        raise InputError(
            f"the thresholds are for one score a row, and this may be the top one of two. {ASK_FOR_ALL} "
            'If the model has only one output, add kind="probabilities".'
        )
    return labels == ["LABEL_0"] or [_column_of_class(label, spec) for label in labels] == [spec.head.scored]


def _column_of_class(label: str, spec: ScoreSpec) -> int:
    assert spec.head is not None
    place = place_of_class(label, spec.head.classes)
    if place is None:
        return spec.head.positive if positions_of([label], spec.names)[0] == 0 else -1
    return place


def check_activation(table: Array, hidden: Array, spec: ScoreSpec) -> None:
    """A pipeline picks a sigmoid or a softmax by the model's `problem_type`, which is easily left unset."""
    if table.min() < 0 or table.max() > 1 + OVERSHOOT:
        raise InputError('a pipeline gives probabilities, and these lie outside 0 to 1. For logits, add kind="logits".')
    whole = table[~hidden.any(axis=1)]
    if len(whole) == 0 or table.shape[1] == 1:
        return
    misses = np.abs(whole.sum(axis=1) - 1)
    if _one_class_a_row(spec):
        if spec.kind == "logits" and spec.width > 1 and (misses > ROUNDING_ERROR).any():
            raise InputError(
                "the thresholds were tuned on a softmax, and these scores do not sum to 1. "
                'Call the pipeline with function_to_apply="softmax".'
            )
    elif (misses <= SOFTMAX_ERROR).all():
        message = (
            "these scores sum to 1, as a softmax does, and the thresholds are for a sigmoid on each label. Call the "
            'pipeline with function_to_apply="sigmoid" (zero-shot: multi_label=True). If they were tuned on such '
            'scores, add kind="probabilities".'
        )
        telling = np.unique(whole[whole.max(axis=1) < SATURATED], axis=0)
        if len(telling) > 1:  # one row may sum to 1 by chance, and a service should not fail for that
            raise InputError(message)
        warnings.warn(message[0].upper() + message[1:], UserWarning, stacklevel=5)


def check_nothing_hidden(flags: Array, hidden: Array, spec: ScoreSpec) -> None:
    """`flags` are those of `table_of`'s table, so a flag on a hidden cell is one that may have been cut off."""
    if _one_class_a_row(spec) or not (doubtful := np.argwhere(flags & hidden)).size:
        return
    row, label = doubtful[0]
    raise InputError(
        f"row {row + 1} has no score for {quoted(spec.names[label])}, which could be above its threshold. {ASK_FOR_ALL}"
    )
