"""Which fields of a table hold predicted and true entities, as spans, tags or token logits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array, is_sequence, objects
from cutline.data.building import ArrayHints, build
from cutline.data.spans import SpanDataset
from cutline.data.tags import SKIP, TAG, Tagged, are_bare_tags, decode, from_tags, holds_tokens
from cutline.data.truth import IGNORED, NoTruthError
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.assembly import other_columns
from cutline.reading.column_names import Claim
from cutline.reading.layouts import prodigy
from cutline.reading.layouts.offsets import SCORES, Span, from_offsets, parse_spans, token_edges, trimmed
from cutline.reading.options import ReadOptions
from cutline.reading.table import Field, Table

TOKENS = ("tokens", "words", "token", "word")
NOT_ENTITIES = frozenset({"relations", "tokens", "words", "sents", "sentences", "offsets", "mask", prodigy.REJECTED})
SPAN_WORDS = frozenset({"spans", "ents", "entities", "ner"})


def _is_token_scores(one: Field) -> bool:
    if one.values.ndim == 3:
        return bool(
            one.values.shape[1] > 1 and one.content in ("fractions", "integers") and not column_names.is_other(one.name)
        )
    return one.content == "lists" and column_names.says_scores(one.name) and holds_tokens(one.values)


def _is_entities(one: Field) -> bool:
    return (one.content in ("spans", "tags") and one.name.lower() not in NOT_ENTITIES) or _is_token_scores(one)


def by_sentence(table: Table) -> Table:
    """A table of one token a row as one of a sentence a row; any other table as it is."""

    has_tokens = any(name.lower() in TOKENS for name in table.by_name)

    def holds_tags(one: Field) -> bool:
        cells = [cell for cell in one.sample if cell] if one.is_text else []
        are_prefixed = "O" in cells and all(map(TAG.fullmatch, cells)) and any(len(cell) > 2 for cell in cells)
        return are_prefixed or (has_tokens and are_bare_tags(cells))

    if not any(map(holds_tags, table.fields)) or any(len(one) != table.rows for one in table.fields):
        return table
    keys = [
        one for one in table.fields if column_names.has(one.name, frozenset({"sentence", "sent", "doc", "document"}))
    ]
    keys += [one for one in table.fields if column_names.is_id(one.name) and len(one.distinct) < table.rows]
    starts = np.array([], np.int64)
    if keys:
        codes = pd.factorize(pd.Series(keys[0].array).replace("", None).ffill())[0]
        starts = np.flatnonzero(np.diff(codes)) + 1
    kept = [one for one in table.fields if one.is_vector and one not in keys]
    fields = (replace(one, values=objects([part.tolist() for part in np.split(one.array, starts)])) for one in kept)
    return replace(table, fields=tuple(fields))


def with_tags_spelled(table: Table, options: ReadOptions) -> Table:
    """Predicted tag numbers as tags, where the names are tags and there are no token scores."""
    names = options.names or table.names or ()
    if "O" not in names or not all(map(TAG.fullmatch, names)) or any(map(_is_token_scores, table.fields)):
        return table

    def spelled_out(one: Field) -> Field:
        numbered = not one.is_vector and one.content in ("lists", "integers", "yes-no")
        if not numbered or (one.named and not column_names.says_scores(one.name)):
            return one
        tagged = Tagged.of(one.values, names)
        flat = np.array(["O" if tag == SKIP else tag for tag in tagged.tags], object)[tagged.codes]
        return replace(one, values=objects([row.tolist() for row in np.split(flat, tagged.lengths.cumsum()[:-1])]))

    return replace(table, fields=tuple(map(spelled_out, table.fields)))


def holds_entities(table: Table, options: ReadOptions) -> bool:
    """Scores for whole rows win over spans that a file merely also has."""
    if options.task is not None and not any(map(_is_token_scores, table.fields)):
        return options.task == "spans"
    found = [one for one in table.fields if _is_entities(one)]
    scored = any(
        one.content == "fractions" and one.values.ndim < 3 and column_names.says_scores(one.name)
        for one in table.fields
    )
    return bool(found) and (not scored or any(column_names.says_scores(one.name) for one in found))


def _has_scores(one: Field) -> bool:
    items = (item for cell in one.values[:200] if is_sequence(cell) for item in cell)
    return one.content == "spans" and any(isinstance(item, dict) and item.keys() & set(SCORES) for item in items)


def is_predicted(one: Field) -> bool:
    """Whether these entities are plainly a model's."""
    return _is_entities(one) and (_is_token_scores(one) or column_names.says_scores(one.name) or _has_scores(one))


def _pick(found: list[Field], merit: Any, asked: str | None, table: Table, option: str, what: str) -> Field:
    if asked is not None:
        if asked not in table.by_name:
            raise InputError(f"there is no column {quoted(asked)}. The columns are {listing(table.by_name, 20)}.")
        return table.by_name[asked]
    if not found:
        raise (NoTruthError if what == "true" else InputError)(
            f"no {what} entities were found among {listing(table.by_name, 12)}. Give the predictions first and the "
            "truth second, or name the column with ",
            Option(option),
            ". `cutline ner` makes predictions.",
        )
    best = [one for one in found if merit(one) == max(map(merit, found))]
    if len(best) > 1 and best[0].named:
        raise AmbiguityError(f"several columns could be the {what} entities", option, [one.name for one in best])
    return best[-1]  # CoNLL puts the prediction last, and the truth before it


def _is_surely_true(one: Field) -> bool:
    is_truth = (column_names.truth_claim(one.name) or 0) >= Claim.NAMED
    return is_truth and column_names.has(one.name, column_names.SURELY_TRUTH | column_names.TARGETS)


def _fields(table: Table) -> list[Field]:
    """Fields of entities, and those that would be if any row had one."""
    return [
        one
        for one in table.fields
        if _is_entities(one)
        or (
            one.content == "lists"
            and column_names.has(one.name, SPAN_WORDS | column_names.PREDICTED)
            and not any(is_sequence(c) and len(c) for c in one.values)
        )
    ]


def predicted_field(table: Table, options: ReadOptions, alone: bool) -> Field:
    def merit(one: Field) -> tuple[bool, ...]:
        return (
            _is_token_scores(one),
            column_names.has(one.name, column_names.PREDICTED | column_names.SCORES),
            _has_scores(one),
        )

    found = [one for one in _fields(table) if not one.named or not _is_surely_true(one)]
    found = [one for one in found if one.name != options.truth_column]
    if not alone and len(_fields(table)) == 1:
        found = list(filter(is_predicted, found))
    return _pick(found, merit, options.column, table, "column", "predicted")


def true_field(table: Table, predicted: Field, options: ReadOptions) -> Field:
    def merit(one: Field) -> tuple[int, ...]:
        return (
            _is_surely_true(one),
            column_names.has(one.name, SPAN_WORDS),
            column_names.truth_claim(one.name) or 0,
        )

    found = [one for one in _fields(table) if not _is_token_scores(one)]
    numbered = [
        one for one in table.fields if one.content == "lists" or (one.values.ndim == 2 and one.content != "fractions")
    ]
    if not [one for one in found if one is not predicted]:
        found = [one for one in numbered if not one.named or column_names.says_truth(one.name)]
    found = [one for one in found if one is not predicted and not column_names.has(one.name, column_names.PREDICTED)]
    return _pick(found, merit, options.truth_column, table, "truth_column", "true")


def _named(tables: tuple[Table, ...], names: tuple[str, ...], text: bool) -> Field | None:
    fields = (one for name in names for table in tables for one in table.fields if one.name.lower() == name)
    return next((one for one in fields if one.is_text == text and (text or one.values.dtype == object)), None)


def judged_rows(truth: Table, true: Field) -> tuple[Any, list[Finding]]:
    """Which rows have truth: not those that Prodigy rejected or ignored, nor those with no list at all."""
    answers = truth.by_name.get("answer")
    answered = np.zeros(len(true), bool) if answers is None else answers.array == "accept"
    refused = np.zeros(len(true), bool) if answers is None else np.isin(answers.array, ["reject", "ignore"])
    missing = ~refused & ~answered & np.array([not is_sequence(cell) for cell in true.values])
    told = {"rejected or ignored": refused.sum(), "not annotated (an empty list would mean no entities)": missing.sum()}
    said = "; ".join(f"{counted(count, 'row')} {why}" for why, count in told.items() if count)
    if (refused | missing).all():
        raise (InputError if refused.any() else NoTruthError)(f"no row can be judged: {said}.")
    return ~(refused | missing), [Finding("unknown-truth", f"Left out: {said}.")] if said else []


def assemble_entities(scores: Table, truth: Table, ours: str, theirs: str | None, options: ReadOptions) -> SpanDataset:
    """`scores` and `truth` hold the same rows in the same order. With no `theirs`, no entity is true."""
    if options.lower_is_positive or options.blank:
        raise InputError(
            "entities take neither ", Option("lower_is_positive"), " nor ", Option("blank"), ". Leave them out."
        )
    notes: list[Finding] = []
    rows = len(scores.by_name[ours])
    if theirs is not None:
        if rows != len(truth.by_name[theirs]):
            raise InputError(
                f"{counted(rows, 'row')} of predictions but {len(truth.by_name[theirs]):,} of truth. "
                "Save the same rows in both, or give both an id."
            )
        judged, notes = judged_rows(truth, truth.by_name[theirs])
        if notes:
            scores, truth = scores.take(judged), truth.take(judged)
    predicted, true = scores.by_name[ours], None if theirs is None else truth.by_name[theirs]
    _check_same_text(scores, truth)
    dataset = _dataset(scores, truth, predicted, true, options)
    tokens = _named((truth, scores), TOKENS, False)
    if not len(dataset.documents) and tokens is not None:
        fitting = sum(len(row) for row in tokens.values if is_sequence(row)) == dataset.tokens
        dataset = replace(dataset, documents=tokens.values if fitting else ())
    dataset = replace(dataset.matched(options.overlap), **other_columns((scores, truth), dataset.rows, {predicted}))
    told = {"scores": quoted(ours), "truth": quoted(theirs), "rows_left_out": rows - dataset.rows}
    return dataset.with_reading(notes + [prodigy.NOTE] * (prodigy.REJECTED in truth.by_name), **told)


def _dataset(scores: Table, truth: Table, predicted: Field, true: Field | None, options: ReadOptions) -> SpanDataset:
    names = options.names or scores.names or truth.names
    if _is_token_scores(predicted):
        known = _outside_or_padding(scores, predicted, names) if true is None else true.values
        kind = options.scores_are or column_names.kind_named(predicted.name)
        dataset = build(predicted.values, known, ArrayHints(names, kind, options.task, strict=options.strict))
        assert isinstance(dataset, SpanDataset)
        return dataset
    if predicted.content == "tags" and (true is None or true.content != "spans"):
        tagged = _with_token_scores(Tagged.of(predicted.values, names), scores)
        blank = Tagged(["O"], np.zeros(len(tagged.codes), np.int64), tagged.lengths)
        return from_tags(tagged, blank if true is None else Tagged.of(true.values, names), options.strict, False)
    text, tokens = _named((truth, scores), column_names.TEXTS, True), _named((truth, scores), TOKENS, False)
    texts, cells = None if text is None else list(text.array), None if tokens is None else tokens.values
    ours, theirs = (_spans(one, len(predicted), texts, cells, names) for one in (predicted, true))
    if texts and cells is None:  # given tokens may be spaces, and spans are then meant as they stand
        ours, theirs = (list(map(trimmed, side, texts)) for side in (ours, theirs))
    if rejected := truth.by_name.get(prodigy.REJECTED):
        ours = list(map(prodigy.judged, ours, theirs, rejected.values, range(len(ours))))
    return from_offsets(ours, theirs, texts, cells, options.scores_are)


def _outside_or_padding(table: Table, predicted: Field, names: Sequence[str] | None) -> Array:
    """A truth with no entities, which skips the tokens that the file marks as padding or as pieces of words."""
    outside = list(names).index("O") if names and "O" in names else 0
    lengths = [len(row) for row in predicted.values]
    rows = [
        np.where(np.all(np.asarray(row) == IGNORED, axis=-1), IGNORED, outside) if len(row) else np.zeros(0, int)
        for row in predicted.values
    ]
    for one in table.fields:
        is_mask = {"attention", "mask"} <= set(column_names.words(one.name))
        is_by_token = one is not predicted and not one.is_vector and one.content in ("lists", "integers", "yes-no")
        if is_by_token and [len(row) if is_sequence(row) else -1 for row in one.values] == lengths:
            for row, marks in zip(rows, one.values, strict=True):
                row[np.asarray(marks) == (0 if is_mask else IGNORED)] = IGNORED
    return np.array(rows) if predicted.values.ndim == 3 else objects(rows)


def _check_same_text(scores: Table, truth: Table) -> None:
    for names, text in ((column_names.TEXTS, True), (TOKENS, False)):
        ours, theirs = _named((scores,), names, text), _named((truth,), names, text)
        if scores is not truth and ours is not None and theirs is not None and ours is not theirs:
            for row, (a, b) in enumerate(zip(ours.array, theirs.array, strict=False)):
                if a != b and (text or (ours.content == theirs.content == "lists" and not ours.named)):
                    raise InputError(
                        f"row {row + 1} is {quoted(a)} in the predictions but {quoted(b)} in the truth. "
                        "Save the same texts in the same order, or give both files an id."
                    )


def _with_token_scores(tagged: Tagged, table: Table) -> Tagged:
    for one in table.fields:
        if (
            column_names.has(one.name, column_names.SCORES)
            and not one.is_vector
            and one.content in ("lists", "fractions")
        ):
            flat = [item for cell in one.values if is_sequence(cell) for item in cell]
            if len(flat) == len(tagged.codes) and all(
                isinstance(item, int | float) and 0 <= item <= 1 for item in flat
            ):
                return replace(tagged, scores=np.array(flat, np.float64))
    return tagged


def _spans(one: Field | None, rows: int, texts: list[str] | None, tokens: Any, names: Any) -> list[list[Span]]:
    if one is None:
        return [[] for _ in range(rows)]
    if one.content == "spans" or not any(is_sequence(cell) and len(cell) for cell in one.values):
        return [parse_spans(cell, row) for row, cell in enumerate(one.values)]
    tagged = Tagged.of(one.values, names)
    types = sorted(tagged.types())
    decoded, _ = decode(tagged, types)
    spans: list[list[Span]] = [[] for _ in range(rows)]
    for row, start, end, label in zip(decoded.row, decoded.start, decoded.end, decoded.label, strict=True):
        if texts:  # tags count tokens, and the other side counts characters
            starts, ends = token_edges(texts[row], None if tokens is None else tokens[row], ())
            if len(starts) != tagged.lengths[row]:
                raise InputError(f"row {row + 1} has {tagged.lengths[row]} tags for {len(starts)} tokens of its text.")
            start, end = starts[start], ends[end - 1]
        spans[row].append(Span(int(start), int(end), types[label]))
    return spans
