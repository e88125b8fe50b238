"""Spans given by offsets, as Prodigy, spaCy, GLiNER and Hugging Face pipelines write them."""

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
from cutline.data.tags import END, INSIDE, SINGLE, TAG, split_tag
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, quoted

STARTS, ENDS = ("start", "start_char", "start_offset", "begin"), ("end", "end_char", "end_offset", "stop")
TYPES = ("label", "entity_group", "entity", "entity_type", "tag", "labels", "category", "type")
SCORES = ("score", "confidence", "prob", "probability")


class Span(NamedTuple):
    start: int
    end: int
    label: str
    score: float | None = None


def _first(item: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _span(item: Any) -> Span:
    if isinstance(item, dict):
        item = {str(key).lower(): value for key, value in item.items()}
        start, end, label, score = (_first(item, keys) for keys in (STARTS, ENDS, TYPES, SCORES))
        if start is None and "token_start" in item:
            start, end = item["token_start"], item["token_end"] + 1
    else:
        label = next(part for part in item if isinstance(part, str))
        start, end, score = [*(part for part in item if not isinstance(part, str)), None][:3]
    label = label[0] if isinstance(label, list) else label
    span = Span(
        int(start), int(end), unicodedata.normalize("NFC", str(label)).strip(), None if score is None else float(score)
    )
    if label is None or span.start != float(start) or span.end != float(end) or not math.isfinite(span.score or 0):
        raise ValueError
    return span


def parse_spans(cell: Any, row: int) -> list[Span]:
    spans = []
    for item in cell if is_sequence(cell) else ():
        try:
            spans.append(_span(item))
        except (ValueError, TypeError, KeyError, IndexError, OverflowError, StopIteration):
            raise InputError(
                f"row {row + 1} has the span {quoted(item, 90)}. A span needs a whole start and end and a label, "
                "and its score, if any, must be a number."
            ) from None
    tokenwise = spans and all(
        isinstance(item, dict) and "entity" in item and TAG.fullmatch(str(item["entity"])) for item in cell
    )
    return _merged_tokens(spans, cell) if tokenwise else spans


def _merged_tokens(tokens: list[Span], items: Sequence[dict[str, Any]]) -> list[Span]:
    """Entities from a pipeline that did not aggregate. Each scores the mean of its tokens."""
    groups: list[list[Span]] = []
    closed = True
    for at, token in enumerate(tokens):
        role, name = split_tag(token.label)
        if token.label == "O":
            closed = True
            continue
        last = groups[-1][-1] if groups else token
        index, before = items[at].get("index"), items[at - 1].get("index")
        adjacent = (
            index == before + 1 if isinstance(index, int) and isinstance(before, int) else token.start <= last.end + 1
        )
        piece = str(items[at].get("word", "")).startswith("##")
        if closed or not adjacent or name != last.label or not (role in (INSIDE, END) or piece):
            groups.append([])
        groups[-1].append(token._replace(label=name))
        closed = role in (END, SINGLE)
    return [
        Span(g[0].start, g[-1].end, g[0].label, None if g[0].score is None else sum(t.score or 0 for t in g) / len(g))
        for g in groups
    ]


def trimmed(spans: list[Span], text: str) -> list[Span]:
    """Without spaces at their edges. SentencePiece and BPE count the space before a word into its token."""

    def trim(span: Span) -> Span:
        covered = text[span.start : span.end]
        if not covered.strip() or not 0 <= span.start < span.end <= len(text):
            return span
        return span._replace(start=span.end - len(covered.lstrip()), end=span.start + len(covered.rstrip()))

    return list(map(trim, spans))


def token_edges(text: str, tokens: Any, spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    """Where each token starts and ends: the given ones, else the text split on whitespace and span edges."""
    found: list[tuple[int, int]] = []
    for token in tokens if is_sequence(tokens) else ():
        if isinstance(token, dict) and isinstance(token.get("start"), int) and isinstance(token.get("end"), int):
            found.append((token["start"], token["end"]))
        elif isinstance(token, str) and (at := text.find(token, found[-1][1] if found else 0)) >= 0:
            found.append((at, at + len(token)))
        else:
            found = []
            break
    if not found:
        edges = sorted({0, len(text), *(edge for span in spans for edge in span[:2])})
        word = re.compile(r"\S+")
        found = [match.span() for start, end in pairwise(edges) for match in word.finditer(text, start, end)]
    return [start for start, _ in found], [end for _, end in found]


def from_offsets(
    proposed: Sequence[list[Span]],
    true: Sequence[list[Span]],
    texts: Sequence[str] | None,
    tokens: Any,
    kind: str | None,
) -> SpanDataset:
    """With `texts`, offsets count characters; without, they count tokens."""
    names = sorted({span.label for side in (proposed, true) for spans in side for span in spans})
    if not names:
        raise InputError("no row has a true or a predicted entity, so there is nothing to evaluate.")
    limits.check_labels(len(names))
    places = {name: at for at, name in enumerate(names)}
    sides: tuple[list[tuple[float, ...]], ...] = ([], [])
    total = misaligned = 0
    lengths = []
    for row, both in enumerate(zip(proposed, true, strict=True)):
        given, every = None if tokens is None else tokens[row], [*both[0], *both[1]]
        size = len(texts[row]) if texts else len(given) if is_sequence(given) else limits.ROWS  # type: ignore[arg-type]
        for span in every:
            if not 0 <= span.start < span.end <= size:
                raise InputError(
                    f"row {row + 1} has a {quoted(span.label)} span from {span.start} to {span.end}, which is empty or "
                    f"lies outside its {size:,} {'characters' if texts else 'tokens'}. Correct the offsets."
                )
        starts: Sequence[int]
        ends: Sequence[int]
        if texts:
            starts, ends = token_edges(texts[row], given, every)
        elif is_sequence(given):
            starts, ends = range(size), range(1, size + 1)
        else:  # with no text, the stretches between span edges stand in for tokens
            edges = sorted({edge for span in every for edge in span[:2]})
            starts, ends = edges[:-1], edges[1:]
        for side, spans in zip(sides, both, strict=True):
            for span in spans:
                first = bisect_right(ends, span.start)
                stop = max(first, bisect_left(starts, span.end))
                score = 1.0 if span.score is None else span.score
                side.append((row, span.start, span.end, places[span.label], score, total + first, total + stop))
                if side is sides[1] and (first == stop or (starts[first], ends[stop - 1]) != span[:2]):
                    misaligned += 1
        total += len(starts)
        lengths.append(len(starts))
    ours, theirs = (_arrays(side) for side in sides)
    message = f"{counted(misaligned, 'true span')} start or end inside a token. They match by their own offsets."
    return SpanDataset.of(
        names,
        _kind(proposed, ours, kind),
        guessed=kind is None,
        rows=len(true),
        true=theirs.distinct(),
        proposed=ours.distinct(),
        tokens_in_row=np.array(lengths, np.int64),
        documents=texts or (() if tokens is None else tokens),
        notes=(Finding("misaligned-spans", message),) if misaligned else (),
    )


def _arrays(spans: list[tuple[float, ...]]) -> Spans:
    columns = np.array(spans, np.float64).reshape(-1, 7).T
    return Spans(*(column.copy() if at == 4 else column.astype(np.int64) for at, column in enumerate(columns)))


def _kind(proposed: Sequence[list[Span]], ours: Spans, asked: str | None) -> str | None:
    bare = [row for row, spans in enumerate(proposed) for span in spans if span.score is None]
    if len(bare) == len(ours):
        return None
    if bare:
        raise InputError(f"a predicted span in row {bare[0] + 1} has no score, but others do. Score all or none.")
    inside = ours.score.min() >= 0 and ours.score.max() <= 1 + 1e-6
    if asked == "probabilities" and not inside:
        raise InputError(
            "some span scores lie outside 0 to 1. Set ",
            Option("scores_are", "logits"),
            " or ",
            Option("scores_are", "raw"),
            ".",
        )
    kind = asked or ("probabilities" if inside else "logits")
    if kind == "probabilities":
        ours.score.clip(0, 1, out=ours.score)
    return kind
