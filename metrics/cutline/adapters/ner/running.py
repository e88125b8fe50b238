"""Running a pipeline over gold documents, keeping a score for every span that it considered."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.pipeline import EntityRecognizer, SpanCategorizer
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from cutline.adapters.ner.beam import scored_entities
from cutline.adapters.ner.gold import Gold
from cutline.adapters.ner.scorer import REJECTED, Entity, Tally, aligned
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.progress import report

LEAST_SCORE = 0.001

Scores = dict[Entity, float]


@dataclass(frozen=True)
class PipelineRun:
    metrics: dict[str, Any]
    tally: Tally
    records: list[dict[str, Any]]


def load_pipeline(model: str, gpu: int | None) -> Any:
    try:
        if gpu is not None:
            spacy.require_gpu(gpu)
    except Exception as error:
        raise InputError(f"GPU {gpu} cannot be used ({error}). Install CuPy, or leave --gpu out.") from None
    try:
        return spacy.load(model)
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200]
        raise InputError(
            f"{model}: this spaCy pipeline cannot be loaded ({cause}). Give an installed name, or a folder such "
            "as model-best."
        ) from None


def _scoring_pipe(nlp: Any, spans_key: str | None) -> Any:
    pipes = [pipe for _, pipe in nlp.pipeline]
    spancats = [pipe for pipe in pipes if isinstance(pipe, SpanCategorizer) and spans_key in (None, pipe.key)]
    recognizers = [pipe for pipe in pipes if isinstance(pipe, EntityRecognizer) and spans_key is None]
    return next(iter(recognizers + spancats), None)


def _candidates(pipe: Any, docs: list[Any]) -> list[Scores]:
    """Called before `pipe` has set its spans, which a beam would take as given."""
    if isinstance(pipe, EntityRecognizer):
        filled = [doc for doc in docs if len(doc)]
        beams = iter(scored_entities(pipe, filled) if filled else ())
        return [dict(next(beams)) if len(doc) else {} for doc in docs]
    places, scores = pipe.predict(docs)
    edges, scores = pipe.model.ops.to_numpy(places.dataXd), pipe.model.ops.to_numpy(scores)
    owners = np.repeat(np.arange(len(docs)), pipe.model.ops.to_numpy(places.lengths))
    found: list[Scores] = [{} for _ in docs]
    for at, label in zip(*np.nonzero(scores[:, : len(pipe.labels)] >= LEAST_SCORE), strict=True):
        found[owners[at]][int(edges[at, 0]), int(edges[at, 1]), pipe.labels[label]] = float(scores[at, label])
    return found


def _own_spans(doc: Any, key: str | None) -> list[Entity]:
    return [(span.start, span.end, span.label_) for span in (doc.spans.get(key, ()) if key else doc.ents)]


def _predict(
    nlp: Any, scoring: Any, key: str | None, gold: list[Any]
) -> Iterator[tuple[Any, dict[tuple[int, int, str], float]]]:
    """Each processed document, and its candidates' scores by character offsets, which outlast any merging of tokens."""
    # As in `spacy evaluate`: a document saved without its spaces has no true text, so it keeps its own tokens.
    docs = [
        Doc(nlp.vocab, [token.text for token in doc]) if doc.has_unknown_spaces else nlp.make_doc(doc.text)
        for doc in gold
    ]
    scored: list[Scores] = [{} for _ in docs]
    for _, pipe in nlp.pipeline:
        found = _candidates(pipe, docs) if pipe is scoring else None
        docs = list(pipe.pipe(docs, batch_size=len(docs)) if hasattr(pipe, "pipe") else map(pipe, docs))
        for doc, scores, kept in zip(docs, found or (), scored, strict=False):
            for (start, end, label), score in {**dict.fromkeys(_own_spans(doc, key), 0.0), **scores}.items():
                kept[doc[start:end].start_char, doc[start:end].end_char, label] = min(float(score), 1.0)
    return zip(docs, scored, strict=True)


def _record(example: Any, key: str | None, scores: Scores | None, tally: Tally) -> dict[str, Any]:
    doc, gold = example.predicted, example.reference
    true = _own_spans(gold, key)
    is_partial = REJECTED in gold.user_data
    in_rejected = {at for start, end, _ in gold.user_data.get(REJECTED, ()) for at in range(start, end)}
    known = [token.i for token in gold if (key and not is_partial) or token.ent_iob or token.i in in_rejected]
    own = [Span(doc, *entity) for entity in dict.fromkeys(_own_spans(doc, key))]
    predicted = [entity for span in own if (entity := aligned(example, span, bool(key)))]
    tally.add(true, predicted, known)

    # A span that another component added, such as a rule, has no doubt about it.
    candidates = {(span.start_char, span.end_char, span.label_): 1.0 for span in own} | (scores or {})
    best: Scores = {}
    for offsets, score in sorted(candidates.items(), key=lambda item: item[1]):
        span = doc.char_span(*offsets)
        if (
            span is not None
            and (entity := aligned(example, span, bool(key)))
            and (score >= LEAST_SCORE or entity in predicted)
        ):
            best[entity] = score

    def told(entity: Entity) -> dict[str, Any]:
        span = gold[entity[0] : entity[1]]
        return {"start": span.start_char, "end": span.end_char, "label": entity[2]}

    return {
        "text": gold.text,
        "tokens": [{"start": gold[at].idx, "end": gold[at].idx + len(gold[at])} for at in known],
        "spans": list(map(told, true)),
        "predictions": [
            told(entity) | ({} if scores is None else {"score": best[entity], "kept": entity in predicted})
            for entity in sorted(best)
        ],
    }


def run_pipeline(model: str, data: Path, gpu: int | None, batch_size: int, spans_key: str | None) -> PipelineRun:
    if batch_size < 1:
        raise InputError(f"the batch size is 1 or more, not {batch_size}.")
    nlp = load_pipeline(model, gpu)
    scoring = _scoring_pipe(nlp, spans_key)
    key = spans_key or getattr(scoring, "key", None)
    gold, tally, records = Gold(data, nlp, key), Tally(), []
    for batch in minibatch(gold, batch_size):
        for reference, (doc, scores) in zip(batch, _predict(nlp, scoring, key, batch), strict=True):
            if key and key not in doc.spans and len(doc):
                raise InputError(f"{model}: this pipeline sets no spans under {quoted(key)}. Check --spans-key.")
            records.append(_record(Example(doc, reference), key, None if scoring is None else scores, tally))
        report("Predicting", len(records) / len(gold))
    report("Predicting", 1)
    left_out = {name: count for name, count in gold.left_out.items() if count}
    if not records:
        raise InputError(
            f"{data}: no document can be judged ({left_out}). Give accepted ones that have a list of spans."
        )
    metrics = tally.scores()
    if key:
        metrics |= {f"spans_{key}_{name}": metrics[f"ents_{name}"] for name in ("p", "r", "f", "per_type")}
    source = None if scoring is None else "spancat" if key else "beam search"
    return PipelineRun(
        metrics
        | {"documents": len(records), "scores_from": source, "left_out": left_out, "misaligned_spans": gold.misaligned},
        tally,
        records,
    )
