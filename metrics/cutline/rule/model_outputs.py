"""Turn a model's or a Hugging Face pipeline's output into the names of the flagged labels, for `labels_for`."""

import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cutline.arrays import Array, as_array, as_numbers
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.activations import (
    ROUNDING_ERROR,
    SOFTMAX_ERROR,
    check_activation,
    has_one_class_per_row,
    warn_of_raw_outputs,
)
from cutline.rule.batch import NOT_SPANS, SPLIT_WORDS, batch_of, length_of, spans_of
from cutline.rule.deciding import Decider
from cutline.rule.names import place_of_class, positions_of
from cutline.rule.record import Record
from cutline.rule.rule import FLAG
from cutline.rule.spec import MANY_SCORES, ScoreSpec

Row = dict[str, Any]  # one text's scores, by label

ASK_FOR_ALL = "Call the pipeline with a list of texts and top_k=None."


def flagged_names(decider: Decider, record: Record, scores: Any, kind: str | None, by: Any) -> list[list[str]]:
    """Return the names of the flagged labels of each row. The arguments are those of `Thresholds.labels_for`."""
    spec = decider.rule.spec
    if spec.scores_spans:
        return _entity_types(decider, scores, kind, by)
    if (logits := _logits_of(scores, spec)) is not None:
        scores, kind = logits, kind or (None if spec.kind == "raw" else "logits")
    elif (rows := _pipeline_rows(scores, spec)) is not None:
        return _names_by_row(spec, _pipeline_flags(decider, record, rows, kind, by))
    elif _is_a_list_of(Mapping, scores):
        scores = _scores_by_label(scores)
    flags = decider.passing(scores, kind, by, (FLAG,))[0]
    if kind is None and isinstance(scores, Mapping):
        _warn_if_probabilities(scores, spec)
    return _names_by_row(spec, flags)


def _warn_if_probabilities(scores: Mapping[str, Any], spec: ScoreSpec) -> None:
    """Warn if a few scores for a rule of logits lie within 0 to 1, since dicts usually hold probabilities.

    `Decider.passing` gives this warning itself for larger batches.
    """
    values = batch_of(scores, spec).values
    if spec.kind == "logits" and 0 < values.size < MANY_SCORES and 0 <= values.min() <= values.max() <= 1:
        message = (
            "The thresholds are for logits, but these scores all lie within 0 to 1. They are read as logits. "
            'Say what they are with kind="probabilities" or kind="logits".'
        )
        warnings.warn(message, UserWarning, stacklevel=4)


def _names_by_row(spec: ScoreSpec, flags: Array) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(len(flags))]
    for row, label in np.argwhere(flags).tolist():
        names[row].append(spec.names[label])
    return names


def _is_a_list_of(types: Any, value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(item, types) for item in value)


def _logits_of(output: Any, spec: ScoreSpec) -> Any:
    """Return the logits in a model's output or in the result of `Trainer.predict`, and None for anything else."""
    if isinstance(output, Mapping):
        return output["logits"] if "logits" in output and positions_of(["logits"], spec.names) == [-1] else None
    if isinstance(output, tuple) and hasattr(output, "predictions"):
        return output.predictions[0] if isinstance(output.predictions, tuple) else output.predictions
    return None if hasattr(output, "iloc") else getattr(output, "logits", None)


def _scores_by_label(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turn one {label: score} for each row into {label: scores of all rows}. All rows need the same labels."""
    for number, row in enumerate(rows, 1):
        if row.keys() != rows[0].keys():
            raise InputError(f"row {number} scores {listing(row)}, and row 1 {listing(rows[0])}. Give each the same.")
    return {name: [row[name] for row in rows] for name in rows[0]}


def _pipeline_flags(decider: Decider, record: Record, rows: list[Row], stated_kind: str | None, by: Any) -> Array:
    """Return the flags (rows x labels) for a pipeline's output, given as one {label: score} for each text.

    Here and below, `stated_kind` is the `kind` argument that the user passed to `labels_for`, or None.
    """
    spec, kind = decider.rule.spec, stated_kind or "probabilities"
    if stated_kind is None and spec.kind == "raw":
        raise InputError(
            "the thresholds are for raw scores, and a pipeline gives probabilities. Call it with "
            'function_to_apply="none", and add kind="raw".'
        )
    table, missing = _score_table(rows, spec, stated_kind)
    if stated_kind is None:
        check_activation(table, missing, spec)
        warn_of_raw_outputs(table, spec, record)
    flags = decider.passing(table, kind, by, (FLAG,))[0]
    _check_no_flag_was_cut_off(flags, missing, spec)
    return flags


def _entity_types(decider: Decider, output: Any, kind: str | None, by: Any) -> list[list[str]]:
    """Return the types of each text's flagged spans, without repeats and in order of first appearance.

    `output` is the list of one text's spans, or a list with one such list for each text.
    """
    texts = output if _is_a_list_of(list | tuple, output) else [output]
    try:
        spans = [span for text in texts for span in text]
        is_from_pipeline = any("entity_group" in span for span in spans)
    except TypeError:
        raise InputError(NOT_SPANS) from None
    text_of_span = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    if by is not None and (slices := as_array(by)).ndim:
        if len(slices) != len(texts):
            raise InputError(f"by= takes one value, or one for each of the {len(texts):,} texts, not {len(slices):,}.")
        by = slices[text_of_span]
    flags = decider.passing(spans, kind or ("probabilities" if is_from_pipeline else None), by, (FLAG,))[0]
    spec = decider.rule.spec
    if spec.from_tokens and is_from_pipeline and any(_split_a_word(*pair) for text in texts for pair in pairwise(text)):
        warnings.warn(SPLIT_WORDS, UserWarning, stacklevel=4)
    labels = np.array(positions_of(spans_of(spans)[0], spec.names, shared=True), np.int64)
    types_by_text: list[dict[str, None]] = [{} for _ in texts]
    for text, label in zip(text_of_span[flags].tolist(), labels[flags].tolist(), strict=True):
        types_by_text[text][spec.names[label]] = None
    return [list(types) for types in types_by_text]


def _split_a_word(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Return whether two of a pipeline's spans in one text meet between two letters of a word.

    Only letters that have a case count, because in scripts such as Chinese, words touch. Some tokenizers include the
    space before a word in its offsets, so the second span must be exactly as long as its text.
    """
    before, after = str(first.get("word", "")), str(second.get("word", ""))
    do_touch = first.get("end") == second.get("start") and len(after) == length_of(second)
    return do_touch and all(letter.lower() != letter.upper() for letter in (before[-1:], after[:1]))


def _pipeline_rows(output: Any, spec: ScoreSpec) -> list[Row] | None:
    """Return one {label: score} for each text in a pipeline's output, or None if `output` is something else."""
    items = [output] if isinstance(output, Mapping) else output
    if not isinstance(items, list | tuple) or not items:
        return None
    if all(_has_keys(item, "labels", "scores") for item in items):  # zero-shot
        return [_row(item["labels"], item["scores"]) for item in items]
    if _are_scored_labels(items):
        if not _is_one_row(items, spec):
            return [_row_of([item]) for item in items]
        _warn_if_several_texts(items, spec)
        return [_row_of(items)]
    return [_row_of(item) for item in items] if all(map(_are_scored_labels, items)) else None


def _has_keys(item: Any, *keys: str) -> bool:
    return isinstance(item, Mapping) and all(key in item for key in keys)


def _are_scored_labels(items: Any) -> bool:
    """Return whether `items` is a non-empty list of {"label": ..., "score": ...}."""
    return (
        isinstance(items, list | tuple) and len(items) > 0 and all(_has_keys(item, "label", "score") for item in items)
    )


def _row_of(items: Sequence[Mapping[str, Any]]) -> Row:
    return _row([item["label"] for item in items], [item["score"] for item in items])


def _row(labels: Sequence[Any], scores: Sequence[Any]) -> Row:
    row = dict(zip(map(str, labels), scores, strict=False))
    if not len(row) == len(labels) == len(scores) > 0:
        raise InputError(f"a row needs one score for each label, and one has {len(scores):,} for {listing(labels)}.")
    return row


def _is_one_row(items: Sequence[Mapping[str, Any]], spec: ScoreSpec) -> bool:
    """Return whether a flat list of {"label": ..., "score": ...} holds the scores of a single text.

    A pipeline also returns such a list for several texts, with only the top label of each. Raise `InputError` if the
    list lacks some labels and could be read in both ways.
    """
    if len(items) == 1 or len({str(item["label"]) for item in items}) < len(items):
        return False
    scores = _scores_of(items)
    has_every_label = len(items) >= (2 if spec.head else spec.width)
    if not has_one_class_per_row(spec):
        could_be_one = has_every_label or bool((np.diff(scores) <= 0).all())
    elif has_every_label:
        return bool(scores.min() < 1 / len(scores) or scores.sum() <= 1 + SOFTMAX_ERROR)  # a top score is >= 1/n
    else:
        could_be_one = bool((np.diff(scores) <= 0).all() and scores.sum() <= 1 + SOFTMAX_ERROR)
    if could_be_one and not has_every_label:
        raise InputError(f"these {len(items)} scores may be one text's top labels, or one for each text. {ASK_FOR_ALL}")
    return could_be_one


def _scores_of(items: Sequence[Mapping[str, Any]]) -> Array:
    return as_numbers(np.array([item["score"] for item in items], object), "scores")


def _warn_if_several_texts(items: Sequence[Mapping[str, Any]], spec: ScoreSpec) -> None:
    """Warn if a flat list that is read as one text's scores is not sorted, as a pipeline would have sorted it."""
    scores = _scores_of(items)
    is_one_softmax = has_one_class_per_row(spec) and abs(scores.sum() - 1) <= ROUNDING_ERROR
    if (np.diff(scores) > 0).any() and not is_one_softmax:
        message = (
            f"These {len(items)} scores are read as one text's, but they may be the top label of {len(items)} texts, "
            f"since a pipeline sorts one text's scores from the highest down. {ASK_FOR_ALL} "
            "If they are one text's, put the list inside another list."
        )
        warnings.warn(message, UserWarning, stacklevel=5)


def _score_table(rows: Sequence[Row], spec: ScoreSpec, stated_kind: str | None) -> tuple[Array, Array]:
    """Arrange a pipeline's scores as rows x the model's columns.

    Returns:
        The table, and a mask of the cells that the pipeline left out because of `top_k`. Those cells are filled in.
        With two classes, the value is 1 minus the other class's score. With more classes it is 0, since only the top
        class can be flagged. For multi-label scores it is the row's lowest given score, which is an upper bound.
    """
    labels = list(dict.fromkeys(label for row in rows for label in row))
    width, places = _columns_of(labels, max(map(len, rows)), spec, stated_kind)
    column_of = dict(zip(labels, places, strict=True))
    sizes = [len(row) for row in rows]
    row_of_cell = np.repeat(np.arange(len(rows)), sizes)
    columns = np.array([column_of[label] for row in rows for label in row])
    scores = as_numbers(np.array([score for row in rows for score in row.values()], object), "scores")

    fill = np.minimum.reduceat(scores, np.cumsum(sizes) - sizes)
    if has_one_class_per_row(spec):  # two classes sum to 1; of more, only the top one can be flagged
        fill = 1 - fill if width == 2 else np.zeros(len(rows))
    table, missing = np.repeat(fill[:, None], width + 1, axis=1), np.ones((len(rows), width + 1), bool)
    table[row_of_cell, columns], missing[row_of_cell, columns] = scores, False  # unknown labels go in the extra column
    table, missing = table[:, :width], missing[:, :width]

    if missing.any() and min(places) < 0:
        spare = [label for label, place in column_of.items() if place < 0]
        raise InputError(
            f"labels do not match: the pipeline gives {listing(spare)}, and the thresholds are for "
            f"{listing(spec.column_names)}. Its order says nothing, so tune with names=model.config.id2label."
        )
    if missing.any() and has_one_class_per_row(spec) and stated_kind not in (None, "probabilities"):
        raise InputError(f"scores that are not probabilities are needed for every class. {ASK_FOR_ALL}")
    return table, missing


def _columns_of(labels: list[str], longest_row: int, spec: ScoreSpec, stated_kind: str | None) -> tuple[int, list[int]]:
    """Return the number of the model's columns, and the column of each of a pipeline's `labels` (-1 if none).

    `longest_row` is the largest number of scores that the pipeline gave for one text.
    """
    numbers = [int(match[1]) if (match := re.fullmatch(r"LABEL_(\d{1,9})", label)) else -1 for label in labels]
    head = spec.head
    if head is None:
        width, places = spec.width, positions_of(labels, spec.names)
    elif head.columns == 1 and longest_row == 1 and _is_only_output(labels, spec, stated_kind):
        return 1, [0]
    else:
        width, places = 2, [_column_of_class(label, spec) for label in labels]
    has_an_order = not spec.is_plain  # the order of a plain file means nothing
    if has_an_order and min(places) < 0 <= min(numbers) and max(numbers) < width:
        places = numbers  # a model that was given no id2label
    known = [place for place in places if place >= 0]
    if len(set(known)) < len(known):
        raise InputError(f"labels do not match: two of {listing(labels)} mean the same label. Rename one.")
    return width, places


def _is_only_output(labels: list[str], spec: ScoreSpec, stated_kind: str | None) -> bool:
    """Return whether a pipeline's one score for each text comes from a model with a single output.

    The score could instead be that of the top class of a model with two outputs. Raise `InputError` if the labels
    LABEL_0 and LABEL_1 leave this unclear.
    """
    assert spec.head is not None
    could_be_half_a_softmax = spec.kind != "logits" and stated_kind is None
    if "LABEL_1" in labels or (labels == ["LABEL_0"] and could_be_half_a_softmax):
        raise InputError(
            f"the thresholds are for one score a row, and this may be the top one of two. {ASK_FOR_ALL} "
            'If the model has only one output, add kind="probabilities".'
        )
    return labels == ["LABEL_0"] or [_column_of_class(label, spec) for label in labels] == [spec.head.scored]


def _column_of_class(label: str, spec: ScoreSpec) -> int:
    """Return the position among a binary rule's two classes of a pipeline's `label`, or -1 if it is neither."""
    assert spec.head is not None
    place = place_of_class(label, spec.head.classes)
    if place is None:
        return spec.head.positive if positions_of([label], spec.names)[0] == 0 else -1
    return place


def _check_no_flag_was_cut_off(flags: Array, missing: Array, spec: ScoreSpec) -> None:
    """Refuse the output if a score that the pipeline left out could be above its threshold."""
    doubtful = np.argwhere(flags & missing)
    if has_one_class_per_row(spec) or not doubtful.size:
        return
    row, label = doubtful[0]
    raise InputError(
        f"row {row + 1} has no score for {quoted(spec.names[label])}, which could be above its threshold. {ASK_FOR_ALL}"
    )
