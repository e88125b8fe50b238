"""Read annotated ("gold") documents from Prodigy JSONL or from spaCy's DocBin files."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.util import filter_spans

from cutline.adapters.ner.scorer import REJECTED
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.reading.formats.nested import as_records, parse_json
from cutline.reading.layouts.offsets import Span, parse_spans, token_edges
from cutline.reading.layouts.prodigy import merge_answers
from cutline.reading.source import Source, damage_as

SPAN_KEYS = ("spans", "entities", "ents", "gold_spans", "label")


class GoldDocuments:
    """The annotated documents of a file or folder. Iterating gives spaCy `Doc` objects, and fills the attributes.

    Attributes:
        left_out: How many documents and spans were left out, by reason.
        misaligned: The spans that do not start and end at token boundaries.
    """

    def __init__(self, path: Path, nlp: Any, spans_key: str | None) -> None:
        self.nlp, self.spans_key, self.path = nlp, spans_key, path
        self.left_out: Counter[str] = Counter()
        self.misaligned: list[dict[str, Any]] = []
        self.bins, self.records = [], []
        if path.is_dir() or path.suffix == ".spacy":
            for file in sorted(path.rglob("*.spacy")) if path.is_dir() else [path]:
                source = Source.of(file)
                with located(str(file)), damage_as("DocBin"):
                    self.bins.append(DocBin().from_bytes(source.data[:]))
        else:
            source = Source.of(path)
            with located(str(path)):
                values, _ = parse_json(source.unpacked())
                self.records = as_records(values[0] if len(values) == 1 and isinstance(values[0], list) else values)
        if not len(self):
            raise InputError(f"{path}: there are no documents in it. Give Prodigy JSONL, or .spacy files.")

    def __len__(self) -> int:
        return len(self.records) + sum(map(len, self.bins))

    def __iter__(self) -> Iterator[Any]:
        with located(str(self.path)):
            for doc in (doc for doc_bin in self.bins for doc in doc_bin.get_docs(self.nlp.vocab)):
                if self.spans_key in doc.spans if self.spans_key else doc.has_annotation("ENT_IOB"):
                    yield doc
                else:
                    self.left_out["unannotated_documents"] += 1
            for row, record in enumerate(self.records):
                if not isinstance(record, dict) or not isinstance(record.get("text"), str):
                    raise InputError(f'row {row + 1} has no "text". Each line is {{"text": ..., "spans": [...]}}.')
            for row, accepted, rejected in merge_answers(self.records):
                record = self.records[row]
                spans = next((record[key] for key in SPAN_KEYS if isinstance(record.get(key), list)), None)
                answer = record.get("answer")
                if accepted is not None:
                    yield self._annotated(self._tokenized(record), accepted, row, parse_spans(rejected, row))
                elif answer in ("reject", "ignore"):
                    self.left_out["rejected_documents" if answer == "reject" else "ignored_documents"] += 1
                elif spans is None and answer != "accept":
                    self.left_out["unannotated_documents"] += 1
                else:
                    yield self._annotated(self._tokenized(record), spans or [], row)

    def _tokenized(self, record: dict[str, Any]) -> Any:
        """Return the record's text as a `Doc`. Use the record's own tokens if it has any, as its spans follow them."""
        text = record["text"]
        if len(text) > self.nlp.max_length:
            raise InputError(f"a text of {len(text):,} characters is past this pipeline's limit. Split it up.")
        if not record.get("tokens"):
            return self.nlp.make_doc(text)
        starts, ends = token_edges(text, record["tokens"], ())
        edges = sorted({0, len(text), *(edge for edge in (*starts, *ends) if 0 <= edge <= len(text))})
        words: list[str] = []
        spaces: list[bool] = []
        for start, end in pairwise(edges):
            piece = text[start:end]
            if piece.isspace() and piece[0] == " " and words and not spaces[-1]:
                spaces[-1], piece = True, piece[1:]
            if piece:
                words.append(piece)
                spaces.append(False)
        return Doc(self.nlp.vocab, words=words, spaces=spaces)

    def _annotated(self, doc: Any, items: list[Any], row: int, wrong: list[Span] | None = None) -> Any:
        """Set the spans in `items` as the entities of `doc`, and return `doc`. `row` is the record's position, from 0.

        If a span does not start and end at token boundaries, its tokens count as unannotated, as in spaCy. `wrong` is
        given only for a record with Prodigy's binary (accept or reject) answers, and holds the rejected spans. All
        tokens outside the accepted spans then count as unannotated too.
        """
        kept = [item for item in items if not (isinstance(item, dict) and item.get("answer") in ("reject", "ignore"))]
        self.left_out["rejected_spans"] += len(items) - len(kept)
        text, aligned_spans, unknown_tokens = doc.text, [], list[Any]()
        for start, end, label, _ in dict.fromkeys(parse_spans(kept, row)):
            if not 0 <= start < end <= len(text):
                raise InputError(
                    f"row {row + 1} has a {quoted(label)} span from {start} to {end}, outside its text. Correct "
                    "the offsets."
                )
            if (span := doc.char_span(start, end, label)) is not None:
                aligned_spans.append(span)
                continue
            self.left_out["misaligned_spans"] += 1
            self.misaligned.append(
                {"row": row + 1, "start": start, "end": end, "label": label, "text": text[start:end]}
            )
            unknown_tokens += doc.char_span(start, end, alignment_mode="expand") or []
        entities = filter_spans(aligned_spans)
        if self.spans_key:
            doc.spans[self.spans_key] = aligned_spans
        else:
            self.left_out["overlapping_spans"] += len(aligned_spans) - len(entities)
        inside = {token.i for span in entities for token in span}
        missing = [doc[index : index + 1] for index in {token.i for token in unknown_tokens} - inside]
        doc.set_ents(entities, missing=missing, default="outside" if wrong is None else "missing")
        if wrong is not None:
            spans = (doc.char_span(*span[:3]) for span in wrong)
            doc.user_data[REJECTED] = {(span.start, span.end, span.label_) for span in spans if span is not None}
        return doc
