"""Entities given by their offsets, as Prodigy, spaCy, GLiNER and Hugging Face pipelines write them."""

import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cutline import limits
from cutline.arrays import is_sequence
from cutline.data.span_matching import Spans
from cutline.data.spans import SpanDataset
from cutline.data.tags import END, INSIDE, OUTSIDE, SINGLE, TAG, split_tag
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, quoted
from cutline.reading.table import END_KEYS, LABEL_KEYS, SCORE_KEYS, START_KEYS
from cutline.rule.spec import could_be_probabilities

WORD = re.compile(r"\S+")


class Span(NamedTuple):
    """One entity in a row. `end` is exclusive."""

    start: int
    end: int
    label: str
    score: float | None = None


def parse_spans(cell: Any, row: int) -> list[Span]:
    """Parse a row's list of entities. `row` counts from 0, and is only used in errors."""
    spans = []
    for item in cell if is_sequence(cell) else ():
        try:
            spans.append(_parse_span(item))
        except (ValueError, TypeError, KeyError, IndexError, OverflowError, StopIteration):
            raise InputError(
                f"row {row + 1} has the span {quoted(item, 90)}. A span needs a label, and whole numbers for its "
                "start and end. Its score, if it has one, must be a number."
            ) from None
    are_tokens = spans and all(isinstance(item, dict) and TAG.fullmatch(str(item.get("entity", ""))) for item in cell)
    may_be_a_type = all(span.label.upper() == "PAD" for span in spans)  # a pipeline lists no padding by itself
    return _merge_tokens(spans, cell) if are_tokens and not may_be_a_type else spans


def _parse_span(item: Any) -> Span:
    """Parse a dictionary, or a list such as [0, 3, "PER", 0.9] in which the label may be in any position."""
    if isinstance(item, dict):
        item = {str(key).lower(): value for key, value in item.items()}
        start, end, label, score = (_first_value(item, keys) for keys in (START_KEYS, END_KEYS, LABEL_KEYS, SCORE_KEYS))
        if start is None and "token_start" in item:  # Prodigy's token_end is inclusive
            start, end = item["token_start"], item["token_end"] + 1
    else:
        label = next(part for part in item if isinstance(part, str))
        start, end, score = [*(part for part in item if not isinstance(part, str)), None][:3]
    label = label[0] if isinstance(label, list) else label
    score = None if score is None else float(score)
    if label is None or int(start) != float(start) or int(end) != float(end) or not math.isfinite(score or 0):
        raise ValueError
    return Span(int(start), int(end), unicodedata.normalize("NFC", str(label)).strip(), score)


def _first_value(item: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _merge_tokens(tokens: list[Span], items: Sequence[dict[str, Any]]) -> list[Span]:
    """Merge tokens with tags such as B-PER and I-PER into whole entities, each with the mean score of its tokens.

    A Hugging Face pipeline gives such tokens when it has no aggregation strategy. `items` has the original dictionary
    of each token.
    """
    entities: list[list[Span]] = []
    is_open = False  # whether the last entity may still grow
    for position, token in enumerate(tokens):
        role, label = split_tag(token.label)
        if role == OUTSIDE:
            is_open = False
            continue
        continues = role in (INSIDE, END) or str(items[position].get("word", "")).startswith("##")
        index, previous_index = items[position].get("index"), items[position - 1].get("index")
        if isinstance(index, int) and isinstance(previous_index, int):
            is_adjacent = index == previous_index + 1
        else:
            is_adjacent = token.start <= tokens[position - 1].end + 1
        if not (is_open and is_adjacent and continues and label == entities[-1][-1].label):
            entities.append([])
        entities[-1].append(token._replace(label=label))
        is_open = role not in (END, SINGLE)
    return [Span(entity[0].start, entity[-1].end, entity[0].label, _mean_score(entity)) for entity in entities]


def _mean_score(tokens: list[Span]) -> float | None:
    return None if tokens[0].score is None else sum(token.score or 0 for token in tokens) / len(tokens)


def trim_spaces(spans: list[Span], text: str) -> list[Span]:
    """Remove the spaces at the edges of each span. SentencePiece and BPE tokens include the space before a word."""

    def trim(span: Span) -> Span:
        covered = text[span.start : span.end]
        if not covered.strip() or not 0 <= span.start < span.end <= len(text):
            return span
        return span._replace(start=span.end - len(covered.lstrip()), end=span.start + len(covered.rstrip()))

    return list(map(trim, spans))


def token_edges(text: str, tokens: Any, spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    """Return the character offsets at which the tokens start, and those at which they end.

    If `tokens` is missing or does not fit the text, the text is split at whitespace and at the edges of `spans`.
    """
    offsets = _locate_tokens(text, tokens) if is_sequence(tokens) else []
    if not offsets:
        edges = sorted({0, len(text), *(edge for span in spans for edge in (span.start, span.end))})
        offsets = [word.span() for start, end in pairwise(edges) for word in WORD.finditer(text, start, end)]
    return [start for start, _ in offsets], [end for _, end in offsets]


def _locate_tokens(text: str, tokens: Any) -> list[tuple[int, int]]:
    """Return each token's (start, end), or an empty list if some token cannot be found."""
    offsets: list[tuple[int, int]] = []
    for token in tokens:
        if isinstance(token, dict) and isinstance(token.get("start"), int) and isinstance(token.get("end"), int):
            offsets.append((token["start"], token["end"]))
        elif isinstance(token, str) and (start := text.find(token, offsets[-1][1] if offsets else 0)) >= 0:
            offsets.append((start, start + len(token)))
        else:
            return []
    return offsets


def from_offsets(
    predicted: list[list[Span]], true: list[list[Span]], texts: list[str] | None, tokens: Any, kind: str | None
) -> SpanDataset:
    """Build a dataset from the predicted and the true spans of each row.

    Offsets count characters if there are `texts`, and tokens otherwise. `tokens` holds each row's tokens, or is None.
    `kind` is the kind of score, or None to work it out from the values.
    """
    names = sorted({span.label for spans in (*predicted, *true) for span in spans})
    if not names:
        raise InputError("no row has a true or a predicted entity, so there is nothing to evaluate.")
    limits.check_labels(len(names))
    label_numbers = {name: number for number, name in enumerate(names)}
    predicted_records: list[tuple[float, ...]] = []
    true_records: list[tuple[float, ...]] = []
    token_counts, earlier_tokens, misaligned = [], 0, 0
    for row, (predicted_spans, true_spans) in enumerate(zip(predicted, true, strict=True)):
        text, row_tokens = texts[row] if texts else None, None if tokens is None else tokens[row]
        starts, ends = _row_token_edges(row, text, row_tokens, predicted_spans + true_spans)
        for records, spans in ((predicted_records, predicted_spans), (true_records, true_spans)):
            for span in spans:
                first = bisect_right(ends, span.start)
                stop = max(first, bisect_left(starts, span.end))
                label, score = label_numbers[span.label], 1.0 if span.score is None else span.score
                records.append((row, span.start, span.end, label, earlier_tokens + first, earlier_tokens + stop, score))
                if records is true_records and (first == stop or (starts[first], ends[stop - 1]) != span[:2]):
                    misaligned += 1
        earlier_tokens += len(starts)
        token_counts.append(len(starts))
    proposed = _as_arrays(predicted_records)
    message = f"{counted(misaligned, 'true span')} start or end inside a token. They match by their own offsets."
    return SpanDataset.of(
        names,
        _kind_of_scores(predicted, proposed, kind),
        guessed=kind is None,
        rows=len(true),
        true=_as_arrays(true_records).distinct(),
        proposed=proposed.distinct(),
        tokens_in_row=np.array(token_counts, np.int64),
        documents=texts or (() if tokens is None else tokens),
        notes=(Finding("misaligned-spans", message),) if misaligned else (),
    )


def _row_token_edges(row: int, text: str | None, tokens: Any, spans: list[Span]) -> tuple[Sequence[int], Sequence[int]]:
    """Check that the spans lie inside a row, and return where its tokens start and end, in the spans' own units."""
    most_tokens = len(tokens) if is_sequence(tokens) else limits.ROWS
    size, unit = (most_tokens, "tokens") if text is None else (len(text), "characters")
    for span in spans:
        if not 0 <= span.start < span.end <= size:
            raise InputError(
                f"row {row + 1} has a {quoted(span.label)} span from {span.start} to {span.end}, which is empty or "
                f"lies outside its {size:,} {unit}. Correct the offsets."
            )
    if text is not None:
        return token_edges(text, tokens, spans)
    if is_sequence(tokens):
        return range(size), range(1, size + 1)
    # With neither a text nor tokens, each stretch between two span edges counts as a token.
    edges = sorted({edge for span in spans for edge in (span.start, span.end)})
    return edges[:-1], edges[1:]


def _as_arrays(records: list[tuple[float, ...]]) -> Spans:
    """Convert records of (row, start, end, label number, first token, token after the last, score) to `Spans`."""
    *integers, scores = np.array(records, np.float64).reshape(-1, 7).T
    row, start, end, label, first, stop = (column.astype(np.int64) for column in integers)
    return Spans(row, start, end, label, scores.copy(), first, stop)


def _kind_of_scores(predicted: Sequence[list[Span]], proposed: Spans, requested: str | None) -> str | None:
    """Return the kind of the spans' scores, or None if they have no scores.

    `predicted` and `proposed` are the same spans, as lists by row and as arrays. The kind is `requested` if the user
    gave one, and is otherwise inferred from the range. Probabilities in `proposed` are clipped to 0 to 1 in place.
    """
    unscored_rows = [row for row, spans in enumerate(predicted) for span in spans if span.score is None]
    if len(unscored_rows) == len(proposed):
        return None
    if unscored_rows:
        raise InputError(
            f"a predicted span in row {unscored_rows[0] + 1} has no score, but others do. Score all or none."
        )
    are_in_unit_range = could_be_probabilities(proposed.score.min(), proposed.score.max())
    if requested == "probabilities" and not are_in_unit_range:
        logits, raw = Option("scores_are", "logits"), Option("scores_are", "raw")
        raise InputError("some span scores lie outside 0 to 1. Set ", logits, " or ", raw, ".")
    kind = requested or ("probabilities" if are_in_unit_range else "logits")
    if kind == "probabilities":
        proposed.score.clip(0, 1, out=proposed.score)
    return kind
