"""Read named entities: find the predicted and the true ones, as spans, tags or token scores, and build the dataset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array, is_sequence, objects
from cutline.data.building import build
from cutline.data.hints import ArrayHints
from cutline.data.spans import SpanDataset
from cutline.data.tags import SKIP, TAG, Tagged, are_bare_tags, decode, from_tags, holds_tokens
from cutline.data.truth import IGNORED, NoTruthError
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names, refusals
from cutline.reading.assembly import other_columns
from cutline.reading.column_names import Rating, has_word, suggests_scores
from cutline.reading.layouts import prodigy
from cutline.reading.layouts.offsets import Span, from_offsets, parse_spans, token_edges, trim_spaces
from cutline.reading.table import SCORE_KEYS, Field, Table, has_items
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import OVERSHOOT

TOKENS = ("tokens", "words", "token", "word")
NOT_ENTITIES = frozenset({"relations", "tokens", "words", "sents", "sentences", "offsets", "mask", prodigy.REJECTED})
ENTITY_WORDS = frozenset({"spans", "ents", "entities", "ner"})
SENTENCE_WORDS = frozenset({"sentence", "sent", "doc", "document"})


def by_sentence(table: Table) -> Table:
    """Group a table that has a row for each token into a row for each sentence. Any other table is unchanged."""
    has_tokens = any(name.lower() in TOKENS for name in table.by_name)
    if not any(_is_tag_column(field, has_tokens) for field in table.fields) or len(set(map(len, table.fields))) > 1:
        return table
    keys = [field for field in table.fields if has_word(field.name, SENTENCE_WORDS)]
    keys += [field for field in table.fields if column_names.is_id(field.name) and len(field.distinct) < len(field)]
    starts = np.array([], np.int64)
    if keys:  # the sentence's id may be written only on its first token
        sentences = pd.factorize(pd.Series(keys[0].array).replace("", None).ffill())[0]
        starts = np.flatnonzero(np.diff(sentences)) + 1
    kept = [field for field in table.vectors if field not in keys]
    return table.with_fields(replace(field, values=_split_into_lists(field.array, starts)) for field in kept)


def _is_tag_column(field: Field, has_tokens: bool) -> bool:
    """Return whether each cell holds one tag such as B-PER. If the table `has_tokens`, a bare PER counts too."""
    cells = [cell for cell in field.sample if cell] if field.is_text else []
    are_prefixed = "O" in cells and all(map(TAG.fullmatch, cells)) and any(len(cell) > 2 for cell in cells)
    return are_prefixed or (has_tokens and are_bare_tags(cells))


def _split_into_lists(values: Array, starts: Array) -> Array:
    return objects([part.tolist() for part in np.split(values, starts)])


def with_tags_spelled(table: Table, options: ReadOptions) -> Table:
    """Replace predicted tag numbers such as 1 by tag names such as B-PER.

    The table is unchanged unless the label names are tags and the table has no scores for each token and tag.
    """
    names = options.names or table.names or ()
    if "O" not in names or not all(map(TAG.fullmatch, names)) or any(map(_is_token_scores, table.fields)):
        return table

    def spell(field: Field) -> Field:
        if not _could_number_tokens(field) or (field.named and not suggests_scores(field.name)):
            return field
        tagged = Tagged.of(field.values, names)
        tags = np.array(["O" if tag == SKIP else tag for tag in tagged.tags], object)[tagged.codes]
        return replace(field, values=_split_into_lists(tags, tagged.lengths.cumsum()[:-1]))

    return table.with_fields(map(spell, table.fields))


def _could_number_tokens(field: Field) -> bool:
    """Return whether each row could hold one whole number for each token, as tag numbers and attention masks do."""
    return not field.is_vector and field.content in ("lists", "integers", "yes-no")


def _is_token_scores(field: Field) -> bool:
    """Return whether a field has a score for each row, token and tag."""
    if field.values.ndim == 3:
        are_scores = field.content in ("fractions", "integers") and not column_names.is_metadata(field.name)
        return are_scores and field.width > 1
    return field.content == "lists" and suggests_scores(field.name) and holds_tokens(field.values)


def _is_entities(field: Field) -> bool:
    return (field.content in ("spans", "tags") and field.name.lower() not in NOT_ENTITIES) or _is_token_scores(field)


def _has_scored_spans(field: Field) -> bool:
    items = (item for cell in field.values[:200] if is_sequence(cell) for item in cell)
    return field.content == "spans" and any(isinstance(item, dict) and item.keys() & set(SCORE_KEYS) for item in items)


def _is_surely_true(field: Field) -> bool:
    """Return whether a field's name clearly marks it as the truth, with a word such as "gold" or "target"."""
    is_named = (column_names.truth_rating(field.name) or 0) >= Rating.NAMED
    return is_named and has_word(field.name, column_names.SURELY_TRUTH | column_names.TARGETS)


def is_predicted(field: Field) -> bool:
    """Return whether a field holds entities that clearly come from a model."""
    return _is_entities(field) and (_is_token_scores(field) or suggests_scores(field.name) or _has_scored_spans(field))


def holds_entities(table: Table, options: ReadOptions) -> bool:
    """Return whether the table should be read as entities (the spans task), and not as classification.

    If the table has both entities and scores for whole rows, the entities count only if they are named as predictions.
    """
    if options.task is not None and not any(map(_is_token_scores, table.fields)):
        return options.task == "spans"
    entities = list(filter(_is_entities, table.fields))
    row_fractions = [field for field in table.fields if field.has_fractions and field.values.ndim < 3]
    if any(suggests_scores(field.name) for field in row_fractions):
        return any(suggests_scores(field.name) for field in entities)
    return bool(entities)


def _entity_fields(table: Table) -> list[Field]:
    """Return the fields of entities, including those with a fitting name whose lists are all empty."""

    def is_empty_entities(field: Field) -> bool:
        is_named = has_word(field.name, ENTITY_WORDS | column_names.PREDICTED)
        return field.content == "lists" and is_named and not any(map(has_items, field.values))

    return [field for field in table.fields if _is_entities(field) or is_empty_entities(field)]


def predicted_field(table: Table, options: ReadOptions, alone: bool) -> Field:
    """Return the field of predicted entities.

    `alone` is True if the table is not expected to hold the truth too. If it is False and the table has only one field
    of entities, that field must clearly come from a model.
    """

    def rank(field: Field) -> tuple[int, ...]:
        is_named = has_word(field.name, column_names.PREDICTED | column_names.SCORES)
        return _is_token_scores(field), is_named, _has_scored_spans(field)

    entities = _entity_fields(table)
    if not alone and len(entities) == 1:
        entities = list(filter(is_predicted, entities))
    not_true = [field for field in entities if not (field.named and _is_surely_true(field))]
    fields = [field for field in not_true if field.name != options.truth_column]
    return _choose("predicted", fields, rank, table, options.column)


def true_field(table: Table, predicted: Field, options: ReadOptions) -> Field:
    """Return the field of true entities: spans or tags if there are any, and otherwise tag numbers."""

    def rank(field: Field) -> tuple[int, ...]:
        return _is_surely_true(field), has_word(field.name, ENTITY_WORDS), column_names.truth_rating(field.name) or 0

    def is_true_tag_numbers(field: Field) -> bool:
        is_by_token = field.content == "lists" or (field.values.ndim == 2 and not field.has_fractions)
        return is_by_token and (not field.named or column_names.suggests_truth(field.name))

    fields = [field for field in _entity_fields(table) if field is not predicted and not _is_token_scores(field)]
    fields = fields or [field for field in table.fields if field is not predicted and is_true_tag_numbers(field)]
    fields = [field for field in fields if not has_word(field.name, column_names.PREDICTED)]
    return _choose("true", fields, rank, table, options.truth_column)


def _choose(role: str, fields: list[Field], rank: Callable[[Field], Any], table: Table, requested: str | None) -> Field:
    """Return the field that the user `requested` for `role` ("true" or "predicted"), or else the best of `fields`."""
    option = "truth_column" if role == "true" else "column"
    if requested is not None:
        if requested not in table.by_name:
            raise refusals.no_such_column(requested, table)
        return table.by_name[requested]
    if not fields:
        cause = f"no {role} entities were found among {listing(table.by_name, 12)}."
        advice = " Give the predictions first and the truth second, or name the column with "
        error = NoTruthError if role == "true" else refusals.NoScoresError
        raise error(cause, advice, Option(option), ". `cutline ner` makes predictions.")
    highest = max(map(rank, fields))
    best = [field for field in fields if rank(field) == highest]
    if len(best) > 1 and best[0].named:
        raise AmbiguityError(f"several columns could be the {role} entities", option, [field.name for field in best])
    return best[-1]  # CoNLL puts the predictions last, and the truth just before them


def assemble_entities(
    scores: Table, truth: Table, predicted_name: str, true_name: str | None, options: ReadOptions
) -> SpanDataset:
    """Return the dataset for two tables whose rows correspond. If `true_name` is None, it has no true entities."""
    if options.lower_is_positive or options.blank:
        raise InputError(
            "entities take neither ", Option("lower_is_positive"), " nor ", Option("blank"), ". Leave them out."
        )
    notes: list[Finding] = []
    rows = len(scores.by_name[predicted_name])
    if true_name is not None:
        is_annotated, notes = _annotated_rows(truth, truth.by_name[true_name], rows)
        if notes:
            scores, truth = scores.take(is_annotated), truth.take(is_annotated)
    if prodigy.REJECTED in truth.by_name:
        notes.append(prodigy.NOTE)
    predicted, true = scores.by_name[predicted_name], None if true_name is None else truth.by_name[true_name]
    _check_same_texts(scores, truth)
    dataset = _with_documents(_build(scores, truth, predicted, true, options), _token_field(truth, scores))
    dataset = replace(dataset.matched(options.overlap), **other_columns((scores, truth), dataset.rows, {predicted}))
    left_out = rows - dataset.rows
    return dataset.with_reading(notes, scores=quoted(predicted_name), truth=quoted(true_name), rows_left_out=left_out)


def _annotated_rows(truth: Table, true: Field, rows: int) -> tuple[Array, list[Finding]]:
    """Return a mask of the rows that have truth, and a finding about the other rows if there are any.

    A row has no truth if it was rejected or ignored in Prodigy, or if its cell in the field `true` is missing. (An
    empty list is truth: it means no entities.) `rows` is the number of rows of predictions, which must match.
    """
    if rows != len(true):
        raise InputError(
            f"{counted(rows, 'row')} of predictions but {len(true):,} of truth. "
            "Save the same rows in both, or give both an id."
        )
    answers = truth.by_name["answer"].array if "answer" in truth.by_name else np.full(rows, "")
    is_rejected = np.isin(answers, ["reject", "ignore"])
    is_missing = ~is_rejected & (answers != "accept") & np.array([not is_sequence(cell) for cell in true.values])
    counts = {
        "rejected or ignored": is_rejected.sum(),
        "not annotated (an empty list would mean no entities)": is_missing.sum(),
    }
    reasons = "; ".join(f"{counted(count, 'row')} {reason}" for reason, count in counts.items() if count)
    if (is_rejected | is_missing).all():
        raise (InputError if is_rejected.any() else NoTruthError)(f"no row can be judged: {reasons}.")
    return ~(is_rejected | is_missing), [Finding("unknown-truth", f"Left out: {reasons}.")] if reasons else []


def _fields_named(names: Sequence[str], tables: Sequence[Table]) -> Iterator[Field]:
    return (field for name in names for table in tables for field in table.fields if field.name.lower() == name)


def _text_field(*tables: Table) -> Field | None:
    return next((field for field in _fields_named(column_names.TEXTS, tables) if field.is_text), None)


def _token_field(*tables: Table) -> Field | None:
    fields = _fields_named(TOKENS, tables)
    return next((field for field in fields if not field.is_text and field.values.dtype == object), None)


def _check_same_texts(scores: Table, truth: Table) -> None:
    """Raise an error if a row's text differs between the two files. For CoNLL with no header, compare tokens."""
    for find in (_text_field, _token_field) if scores is not truth else ():
        left, right = find(scores), find(truth)
        if left is None or right is None or left is right:
            continue
        if left.is_text or (left.content == right.content == "lists" and not left.named):
            for row, (predicted, true) in enumerate(zip(left.array, right.array, strict=False), 1):
                if predicted != true:
                    raise InputError(
                        f"row {row} is {quoted(predicted)} in the predictions but {quoted(true)} in the truth. "
                        "Save the same texts in the same order, or give both files an id."
                    )


def _with_documents(dataset: SpanDataset, tokens: Field | None) -> SpanDataset:
    """If the dataset has no texts to show in examples, use the file's `tokens`, as long as their count is right."""
    if len(dataset.documents) or tokens is None:
        return dataset
    count = sum(len(row) for row in tokens.values if is_sequence(row))
    return replace(dataset, documents=tokens.values if count == dataset.tokens else ())


def _build(scores: Table, truth: Table, predicted: Field, true: Field | None, options: ReadOptions) -> SpanDataset:
    """Build the dataset from token scores, from tags, or else from span offsets."""
    names = options.names or scores.names or truth.names
    if _is_token_scores(predicted):
        true_tags = _truth_without_entities(scores, predicted, names) if true is None else true.values
        kind = options.scores_are or column_names.kind_named(predicted.name)
        dataset = build(predicted.values, true_tags, ArrayHints(names, kind, options.task, strict=options.strict))
        assert isinstance(dataset, SpanDataset)
        return dataset.with_reading(from_tags=True)
    if predicted.content == "tags" and (true is None or true.content != "spans"):
        tagged = _with_token_confidences(Tagged.of(predicted.values, names), scores)
        all_outside = Tagged(["O"], np.zeros(len(tagged.codes), np.int64), tagged.lengths)
        true_tagged = all_outside if true is None else Tagged.of(true.values, names)
        return from_tags(tagged, true_tagged, options.strict, False).with_reading(from_tags=True)
    return _build_from_offsets((truth, scores), predicted, true, names, options.scores_are)


def _build_from_offsets(
    tables: tuple[Table, Table], predicted: Field, true: Field | None, names: Sequence[str] | None, kind: str | None
) -> SpanDataset:
    """Build the dataset by converting the predicted and the true entities to spans with a start and an end.

    `tables` is (truth table, scores table). Texts and tokens are looked for in that order.
    """
    text_field, token_field = _text_field(*tables), _token_field(*tables)
    texts = None if text_field is None else list(text_field.array)
    tokens = None if token_field is None else token_field.values
    predictions = _as_spans(predicted, texts, tokens, names)
    annotations = [[] for _ in predictions] if true is None else _as_spans(true, texts, tokens, names)
    if texts and tokens is None:  # a token that the file lists may itself be a space, so then spans are not trimmed
        predictions, annotations = (list(map(trim_spaces, spans, texts)) for spans in (predictions, annotations))
    if rejected := tables[0].by_name.get(prodigy.REJECTED):
        rows = range(len(predictions))
        predictions = list(map(prodigy.answered_spans, predictions, annotations, rejected.values, rows))
    return from_offsets(predictions, annotations, texts, tokens, kind)


def _truth_without_entities(table: Table, token_scores: Field, names: Sequence[str] | None) -> Array:
    """Return a placeholder truth with no entities, for token scores that come without truth.

    The result has one tag number for each row and token. It is the number of the tag O, or `IGNORED` for a token that
    the file marks as padding or as a later piece of a word.
    """
    outside = list(names).index("O") if names and "O" in names else 0
    rows = [
        np.where(np.all(np.asarray(row) == IGNORED, axis=-1), IGNORED, outside) if len(row) else np.zeros(0, int)
        for row in token_scores.values
    ]
    lengths = list(map(len, rows))
    for field in (field for field in table.fields if field is not token_scores and _could_number_tokens(field)):
        if [len(row) if is_sequence(row) else -1 for row in field.values] == lengths:
            padding_mark = 0 if {"attention", "mask"} <= set(column_names.words(field.name)) else IGNORED
            for row, marks in zip(rows, field.values, strict=True):
                row[np.asarray(marks) == padding_mark] = IGNORED
    return np.array(rows) if token_scores.values.ndim == 3 else objects(rows)


def _with_token_confidences(tagged: Tagged, table: Table) -> Tagged:
    """Add scores to predicted tags, if the table has a field with one probability for each token."""
    for field in table.fields:
        is_by_token = not field.is_vector and field.content in ("lists", "fractions")
        if is_by_token and has_word(field.name, column_names.SCORES):
            scores = [score for cell in field.values if is_sequence(cell) for score in cell]
            are_probabilities = (isinstance(score, int | float) and 0 <= score <= 1 + OVERSHOOT for score in scores)
            if len(scores) == len(tagged.codes) and all(are_probabilities):
                return replace(tagged, scores=np.array(scores, np.float64).clip(max=1))
    return tagged


def _as_spans(field: Field, texts: list[str] | None, tokens: Any, names: Sequence[str] | None) -> list[list[Span]]:
    """Return the spans of each row. Tags are decoded, into offsets that count characters if there are `texts`."""
    if field.content == "spans" or not any(map(has_items, field.values)):
        return [parse_spans(cell, row) for row, cell in enumerate(field.values)]
    tagged = Tagged.of(field.values, names)
    types = sorted(tagged.types())
    decoded, _ = decode(tagged, types)
    spans: list[list[Span]] = [[] for _ in range(len(field))]
    for row, start, end, label in zip(decoded.row, decoded.start, decoded.end, decoded.label, strict=True):
        if texts:
            starts, ends = token_edges(texts[row], None if tokens is None else tokens[row], ())
            if len(starts) != tagged.lengths[row]:
                raise InputError(f"row {row + 1} has {tagged.lengths[row]} tags for {len(starts)} tokens of its text.")
            start, end = starts[start], ends[end - 1]
        spans[row].append(Span(int(start), int(end), types[label]))
    return spans
