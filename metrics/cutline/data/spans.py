"""A dataset of entity spans. Predicted spans are matched to true ones once, and each span is then a cell.

`dataset.py` defines cells, and `span_matching.py` defines proposed and flagged spans.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import Cells, RowCuts
from cutline.data.dataset import Dataset
from cutline.data.row_values import values_at
from cutline.data.span_matching import SpanOutcomes, Spans, exact_partners, overlap_partners
from cutline.data.sparse_matrix import Sparse
from cutline.errors import AmbiguityError
from cutline.measures.confusion import Confusion, pair_counts
from cutline.measures.counts import Counts, ratio
from cutline.measures.ranking import SortedByLabel, SortedScores
from cutline.rule.spec import ScoreSpec, check_range, kind_in_doubt


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SpanDataset(Dataset):
    """The true and the predicted entity spans of some texts.

    Attributes:
        true, proposed: The true and the predicted spans, as `Spans.distinct` returns them.
        tokens_in_row: The number of tokens in each row.
        documents: Each row's text, its list of tokens, or None. It is empty if no row has any.
        overlap: Whether a predicted span need only overlap a true one to match it.
    """

    true: Spans
    proposed: Spans
    tokens_in_row: Array
    documents: Sequence[Any] = field(default=())
    overlap: bool = False

    has_negatives: ClassVar[bool] = False
    has_spans: ClassVar[bool] = True
    unit: ClassVar[str] = "entities"

    @classmethod
    def of(
        cls, names: Sequence[str], kind: str | None, guessed: bool = False, from_tokens: bool = False, **rest: Any
    ) -> Self:
        """Build a dataset whose entity types are `names`. `rest` sets the other fields.

        `guessed` says that the `kind` of score was guessed, and not given by the user. `from_tokens` says that each
        span's score is the mean probability of its tokens.
        """
        guesses = frozenset({"kind"} if guessed else ())
        spec = ScoreSpec("spans", kind, tuple(names), open_labels=True, from_tokens=from_tokens, guessed=guesses)
        return cls(spec=spec, scale=spec.scale(), **rest)

    @property
    def tokens(self) -> int:
        return int(self.tokens_in_row.sum())

    def _score_range(self) -> tuple[float, float]:
        return float(self.proposed.score.min()), float(self.proposed.score.max())

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        return None if spec.kind == self.kind else kind_in_doubt(spec.kind, *self._score_range(), len(self.proposed))

    def _read_as(self, spec: ScoreSpec) -> Self:
        check_range(spec.kind, *self._score_range())
        return replace(self, spec=spec, scale=spec.scale())

    def _fields_for_rows(self, rows: Array) -> dict[str, Any]:
        before, after = self.tokens_in_row, self.tokens_in_row[rows]
        shift = (np.cumsum(after) - after) - (np.cumsum(before) - before)[rows]  # tokens are numbered through all rows

        def take(spans: Spans) -> Spans:
            numbers = np.arange(len(spans))
            taken = Sparse.of((self.rows, max(len(spans), 1)), spans.row, numbers, numbers).take_lines(rows)
            kept, moved = spans[taken.values], shift[taken.lines]
            return replace(kept, row=taken.lines, first=kept.first + moved, stop=kept.stop + moved).distinct()

        documents = values_at(self.documents, rows) if len(self.documents) else ()
        spans = {"true": take(self.true), "proposed": take(self.proposed)}
        return spans | {"tokens_in_row": after, "documents": documents}

    @cached_property
    def partners(self) -> Array:
        """For each proposed span, the position of the true span that it matches, or -1."""
        return (overlap_partners if self.overlap else exact_partners)(self.true, self.proposed)

    @cached_property
    def _never_proposed(self) -> Spans:
        """The true spans that no proposed span matches. They are missed at every threshold."""
        missed = np.ones(len(self.true), bool)
        missed[self.partners[self.partners >= 0]] = False
        return self.true[missed]

    def spans_of(self, label: int) -> tuple[Spans, Spans]:
        """Return the label's proposed spans, and its unmatched true spans. Joined, they line up with `cells(label)`."""
        return self.proposed[_part(self.proposed, label)], self._never_proposed[_part(self._never_proposed, label)]

    def cells(self, label: int) -> Cells:
        proposed, missed = self.spans_of(label)
        return Cells(
            np.concatenate([proposed.row, missed.row]),
            np.concatenate([proposed.score, np.full(len(missed), -np.inf)]),
            np.concatenate([self.partners[_part(self.proposed, label)] >= 0, np.ones(len(missed), bool)]).view(np.int8),
        )

    @cached_property
    def areas(self) -> Array:
        undefined = np.full(len(self.names), np.nan)
        return np.array([undefined, self.ranking.areas[1] if self.kind else undefined])

    @cached_property
    def outside_tokens(self) -> SortedByLabel:
        """For each type, the sorted scores of the tokens that lie outside all true spans of that type.

        A token's score is the highest score among the type's proposed spans that cover it. A token that none covers has
        no score, and counts only in the total. `true_negatives` is computed from this.
        """
        runs = []
        for label in range(len(self.names)):
            inside = np.unique(self.true[_part(self.true, label)].tokens()[0])
            proposed = self.proposed[_part(self.proposed, label)]
            proposed = proposed[np.argsort(-proposed.score)]
            covered, owner = proposed.tokens()
            covered, best = np.unique(covered, return_index=True)
            scores = proposed.score[owner[best]][~np.isin(covered, inside, assume_unique=True)]
            runs.append(SortedScores(np.sort(scores), self.tokens - len(inside)))
        return SortedByLabel.of(runs)

    def true_negatives(self, cuts: RowCuts, counts: Counts) -> dict[str, Array]:
        """Return, for each type, the number of tokens in neither a true nor a flagged span. It is never weighted."""
        if cuts.line_of_row is None:
            outside = self.outside_tokens
            return {"token_tn": outside.total - outside.above(self.scale.effective(cuts.table[0]))}
        span_sets = (self.true, self.proposed[self.kept(cuts)])
        covered = [
            len(np.unique(np.concatenate([spans[_part(spans, label)].tokens()[0] for spans in span_sets])))
            for label in range(len(self.names))
        ]
        return {"token_tn": self.tokens - np.array(covered)}

    def with_rows_as_total(self, counts: Counts, rows: float | Array | None = None) -> Counts:
        if rows is None:
            rows = self.rows if self.weights is None else float(self.weights.sum())
        return Counts(counts.tp, counts.fp, counts.fn, np.asarray(rows - counts.flagged - counts.fn))

    def accuracy(self, counts: Counts) -> Array:
        return ratio(counts.tp, counts.flagged + counts.fn)

    def overall(self, counts: Counts) -> dict[str, float]:
        return {}

    def kept(self, cuts: RowCuts) -> Array:
        """Return a mask of the proposed spans that are flagged."""
        return cuts.flags(self.scale, self.proposed.score, self.proposed.label, self.proposed.row)

    def matched(self, overlap: bool) -> Self:
        matched = replace(self.unweighted, overlap=overlap).with_reading(matching="overlap" if overlap else "exact")
        return matched.with_population(self.population)

    def judged(self, cuts: RowCuts) -> SpanOutcomes:
        """Return the outcome of each flagged and each missed span at these cuts."""
        kept = self.kept(cuts)
        return SpanOutcomes.of(self.true, self.proposed[kept], self.partners[kept], len(self.names))

    def _token_labels(self, cuts: RowCuts) -> tuple[Array, Array]:
        """Return two vectors: each token's true type and flagged type. A token in no span gets `len(self.names)`.

        Where spans overlap, the one with the higher score wins.
        """

        def token_types(spans: Spans) -> Array:
            spans = spans[np.argsort(spans.score, kind="stable")]
            labels = np.full(self.tokens, len(self.names))
            covered, owner = spans.tokens()
            labels[covered] = spans.label[owner]
            return labels

        return token_types(self.true), token_types(self.proposed[self.kept(cuts)])

    @cached_property
    def row_of_token(self) -> Array:
        return np.repeat(self.every_row, self.tokens_in_row)

    def _pairs(self, cuts: RowCuts, tokens: bool) -> tuple[Array, Array, Array]:
        """Return what `confusion` counts: the true type, flagged type and row of each entity, or of each token."""
        return (*self._token_labels(cuts), self.row_of_token) if tokens else self.judged(cuts).cells()

    def confusion(self, cuts: RowCuts, tokens: bool = False) -> Confusion:
        true, flagged, rows = self._pairs(cuts, tokens)
        matrix = pair_counts(true, flagged, len(self.names) + 1, None if self.weights is None else self.weights[rows])
        return Confusion(matrix, self.names, *(("O", "O") if tokens else ("(spurious)", "(missed)")))

    def rows_in_cell(self, cuts: RowCuts, true: int, flagged: int, tokens: bool = False) -> Array:
        true_types, flagged_types, rows = self._pairs(cuts, tokens)
        return np.unique(rows[(true_types == true) & (flagged_types == flagged)])

    def cell_details(self, label: int, picked: Array) -> dict[str, Any]:
        rows, starts, ends = (
            np.concatenate([getattr(spans, part) for spans in self.spans_of(label)]) for part in ("row", "start", "end")
        )
        return {"span": [self.text_of(rows[cell], starts[cell], ends[cell]) for cell in picked]}

    def row_details(self, rows: Array) -> dict[str, Any]:
        has_token_lists = len(self.documents) > 0 and not isinstance(self.documents[0], str)
        return {"tokens": [" ".join(map(str, self.documents[row])) for row in rows]} if has_token_lists else {}

    def preview_columns(self, rows: Array, labels: int) -> dict[str, Any]:
        def listed(spans: Spans) -> str:
            each = zip(spans.row, spans.start, spans.end, spans.label, strict=True)
            return "; ".join(
                f"{self.text_of(row, start, end)} ({self.names[label]})" for row, start, end, label in each
            )

        span_sets = {"true spans": self.true, "predicted spans": self.proposed}
        return {title: [listed(spans[spans.row == row]) for row in rows] for title, spans in span_sets.items()}

    def marked_row(self, cuts: RowCuts, row: int) -> list[list[tuple[str, str]]]:
        """Return a row's text twice: with its true spans marked, and with its flagged spans marked.

        Each version is a list of (text, tag) pieces, where the tag is empty outside the spans.
        """
        flagged = self.proposed[(self.proposed.row == row) & self.kept(cuts)]
        return [self._marked(row, self.true[self.true.row == row], False), self._marked(row, flagged, bool(self.kind))]

    def _marked(self, row: int, spans: Spans, scored: bool) -> list[tuple[str, str]]:
        """Split a row's text into (text, tag) pieces. A tag names a span's type, and also its score if `scored`."""
        edges = list(zip(spans.start.tolist(), spans.end.tolist(), strict=True))
        tags = [self.names[label] for label in spans.label]
        if scored:
            tags = [f"{tag} {score:.2f}" for tag, score in zip(tags, self.scale.thresholds(spans.score), strict=True)]

        def tags_over(start: int, end: int) -> str:
            return ", ".join(tag for (low, high), tag in zip(edges, tags, strict=True) if low <= start and end <= high)

        return [(text, tags_over(start, end)) for text, start, end in self.pieces(row, edges)]

    def pieces(self, row: int, marks: Sequence[tuple[int, int]]) -> list[tuple[str, int, int]]:
        """Split a row's text at each (start, end) offset in `marks`, and return the pieces as (text, start, end)."""
        document = self.documents[row] if len(self.documents) else None
        size = len(document) if document is not None else max((end for _, end in marks), default=0)
        words = document if document is not None else [f"[{token}]" for token in range(size)]
        edges = sorted({0, size, *(edge for mark in marks for edge in mark)})
        if isinstance(words, str):
            return [(words[start:end], start, end) for start, end in pairwise(edges)]
        return [("".join(f"{word} " for word in words[start:end]), start, end) for start, end in pairwise(edges)]

    def text_of(self, row: int, start: int, end: int) -> str:
        """Return the text of one span."""
        return next((text for text, edge, _ in self.pieces(row, [(start, end)]) if edge == start), "").strip()


def _part(spans: Spans, label: int) -> slice:
    """Return the slice of `spans` that holds the spans of the type `label`. `spans` must be sorted by type."""
    return slice(*spans.label.searchsorted([label, label + 1]))
