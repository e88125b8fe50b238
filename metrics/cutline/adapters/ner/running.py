"""Run a spaCy pipeline on gold documents, score every span that it considers, and write the results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import spacy
from scipy.special import logsumexp
from spacy.pipeline import EntityRecognizer, SpanCategorizer
from spacy.pipeline._parser_internals._beam_utils import BeamBatch
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from cutline.adapters.ner.gold import GoldDocuments
from cutline.adapters.ner.scorer import OUTSIDE, REJECTED, Entity, EntityCounts, gold_entity
from cutline.arrays import Array
from cutline.errors import InputError
from cutline.messages import Option
from cutline.phrases import quoted
from cutline.progress import report
from cutline.render.charts.confusion_png import confusion_png
from cutline.writing import atomically, csv_text, write_text

BEAM_WIDTH = 16
LOWEST_SCORE = 0.001  # a candidate with a lower score is not written

SpanScores = dict[Entity, float]


@dataclass(frozen=True)
class PipelineRun:
    """The contents of metrics.json, the counts behind them, and the rows of predictions.jsonl."""

    metrics: dict[str, Any]
    counts: EntityCounts
    records: list[dict[str, Any]]


def load_pipeline(model: str, gpu: int | None) -> Any:
    """Load a spaCy pipeline by name or from a folder, on the GPU with this number if one is given."""
    try:
        if gpu is not None:
            spacy.require_gpu(gpu)
    except Exception as error:
        raise InputError(
            f"GPU {gpu} cannot be used ({error}). Install CuPy, or leave ", Option("gpu"), " out."
        ) from None
    try:
        return spacy.load(model)
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200]
        raise InputError(
            f"{model}: this spaCy pipeline cannot be loaded ({cause}). Give an installed name, or a folder such "
            "as model-best."
        ) from None


def _scoring_pipe(nlp: Any, spans_key: str | None) -> Any:
    """Return the `ner` or `spancat` component that can give scores, or None."""
    pipes = [pipe for _, pipe in nlp.pipeline]
    spancats = [pipe for pipe in pipes if isinstance(pipe, SpanCategorizer) and spans_key in (None, pipe.key)]
    recognizers = [pipe for pipe in pipes if isinstance(pipe, EntityRecognizer) and spans_key is None]
    return next(iter(recognizers + spancats), None)


def _valid_moves(moves: Any, names: Array, state: Any) -> Array:
    """Return a mask of the moves that spaCy's transition-based entity recognizer may make in `state`.

    `moves` is its transition system, and `names` holds the moves' names, such as "B-PER". Only a few moves are tested
    and the rest are inferred, because asking spaCy about every move is 10 times slower.
    """
    if not state.entity_is_open():
        is_valid = np.zeros(len(names), bool)
        for role in ("B", "U", "O"):
            has_role = np.char.startswith(names, role)
            is_valid |= has_role & (has_role.any() and moves.is_valid(state, str(names[has_role][0])))
        return is_valid
    last = next((name for name in names.tolist() if name.startswith("L-") and moves.is_valid(state, name)), None)
    if last is None:
        return np.char.startswith(names, "I-")
    return np.asarray((names == last) | ((names == f"I{last[1:]}") & moves.is_valid(state, f"I{last[1:]}")))


def _beam_scores(ner: Any, docs: list[Any]) -> list[SpanScores]:
    """Run a beam search, and return for each document {(first token, end token, type): probability}.

    spaCy's `beam_parse` adds up raw scores, which suits only a model that was trained with a beam. A greedy model was
    trained with a softmax over the valid moves, so that softmax is applied here before each move. Without it, the beam
    favours long, wrong entities.
    """
    if ner.cfg.get("beam_width", 1) > 1:
        return list(ner.scored_ents(ner.beam_parse(docs, BEAM_WIDTH)))
    names = np.array([ner.moves.get_class_name(number) for number in range(ner.moves.n_moves)])
    beams, step = (
        BeamBatch(ner.moves, ner.moves.init_batch(docs), None, BEAM_WIDTH, density=0.0),
        ner.model.predict(docs),
    )
    while not beams.is_done and (states := beams.get_unfinished_states()):
        scores = ner.model.ops.to_numpy(step.predict(states))
        is_valid = np.array([_valid_moves(ner.moves, names, state) for state in states])
        is_valid[~is_valid.any(axis=1)] = True
        scores = scores - logsumexp(np.where(is_valid, scores, -np.inf), axis=1, keepdims=True)
        beams.advance(np.ascontiguousarray(scores, np.float32))
    step.clear_memory()
    return list(ner.scored_ents(list(beams)))


def _candidates(pipe: Any, docs: list[Any]) -> list[SpanScores]:
    """Return, for each document, {(first token, end token, type): score} for the spans that `pipe` considers.

    Call this before `pipe` has set its spans on `docs`, because a beam search would treat those spans as fixed.
    """
    if isinstance(pipe, EntityRecognizer):
        non_empty = [doc for doc in docs if len(doc)]
        beams = iter(_beam_scores(pipe, non_empty) if non_empty else ())
        return [dict(next(beams)) if len(doc) else {} for doc in docs]
    suggested, scores = pipe.predict(docs)
    edges, scores = pipe.model.ops.to_numpy(suggested.dataXd), pipe.model.ops.to_numpy(scores)
    doc_of_span = np.repeat(np.arange(len(docs)), pipe.model.ops.to_numpy(suggested.lengths))
    candidates: list[SpanScores] = [{} for _ in docs]
    for span, label in zip(*np.nonzero(scores[:, : len(pipe.labels)] >= LOWEST_SCORE), strict=True):
        candidates[doc_of_span[span]][int(edges[span, 0]), int(edges[span, 1]), pipe.labels[label]] = float(
            scores[span, label]
        )
    return candidates


def _spans_of(doc: Any, key: str | None) -> list[Entity]:
    """Return the spans in `doc.spans[key]`, or those in `doc.ents` if there is no `key`."""
    return [(span.start, span.end, span.label_) for span in (doc.spans.get(key, ()) if key else doc.ents)]


def _predict(nlp: Any, scoring_pipe: Any, key: str | None, gold: list[Any]) -> Iterator[tuple[Any, SpanScores]]:
    """Run the pipeline on the texts of `gold`, and return each processed document with its candidate spans' scores.

    The scores come from `scoring_pipe`. They are keyed by (start character, end character, type), because a later
    component may merge tokens and so change the token indices.
    """
    # As in `spacy evaluate`: a document saved without its spaces has no true text, so it keeps its own tokens.
    docs = [
        Doc(nlp.vocab, [token.text for token in doc]) if doc.has_unknown_spaces else nlp.make_doc(doc.text)
        for doc in gold
    ]
    scores_by_offsets: list[SpanScores] = [{} for _ in docs]
    for _, pipe in nlp.pipeline:
        candidates = _candidates(pipe, docs) if pipe is scoring_pipe else None
        docs = list(pipe.pipe(docs, batch_size=len(docs)) if hasattr(pipe, "pipe") else map(pipe, docs))
        for doc, scores, by_offsets in zip(docs, candidates or (), scores_by_offsets, strict=False):
            for (start, end, label), score in {**dict.fromkeys(_spans_of(doc, key), 0.0), **scores}.items():
                by_offsets[doc[start:end].start_char, doc[start:end].end_char, label] = min(float(score), 1.0)
    return zip(docs, scores_by_offsets, strict=True)


def _annotated_tokens(gold: Any, key: str | None) -> list[int]:
    """Return the indices of the tokens whose truth is known."""
    if key and REJECTED not in gold.user_data:
        return list(range(len(gold)))
    rejected = {token for start, end, _ in gold.user_data.get(REJECTED, ()) for token in range(start, end)}
    return [token.i for token in gold if token.ent_iob or token.i in rejected]


def _offsets(gold: Any, entity: Entity) -> dict[str, Any]:
    """Convert an entity from the token indices of `gold` to a JSON object with character offsets."""
    span = gold[entity[0] : entity[1]]
    return {"start": span.start_char, "end": span.end_char, "label": entity[2]}


def _judge(example: Any, key: str | None, scores: SpanScores | None, counts: EntityCounts) -> dict[str, Any]:
    """Add one document to `counts`, and return its row of predictions.jsonl.

    `scores` holds the candidate spans' scores from `_predict`, or is None if the pipeline gives no scores.
    """
    doc, gold = example.predicted, example.reference
    true, known = _spans_of(gold, key), _annotated_tokens(gold, key)
    predicted_spans = [Span(doc, *entity) for entity in dict.fromkeys(_spans_of(doc, key))]
    predicted = [entity for span in predicted_spans if (entity := gold_entity(example, span, bool(key)))]
    counts.add(true, predicted, known)

    # A span that another component added, such as a rule, gets a score of 1.
    candidates = {(span.start_char, span.end_char, span.label_): 1.0 for span in predicted_spans} | (scores or {})
    best: SpanScores = {}
    for offsets, score in sorted(candidates.items(), key=lambda item: item[1]):
        span = doc.char_span(*offsets)
        entity = None if span is None else gold_entity(example, span, bool(key))
        if entity and (score >= LOWEST_SCORE or entity in predicted):
            best[entity] = score
    return {
        "text": gold.text,
        "tokens": [{"start": gold[token].idx, "end": gold[token].idx + len(gold[token])} for token in known],
        "spans": [_offsets(gold, entity) for entity in true],
        "predictions": [
            _offsets(gold, entity) | ({} if scores is None else {"score": best[entity], "kept": entity in predicted})
            for entity in sorted(best)
        ],
    }


def run_pipeline(model: str, data: Path, gpu: int | None, batch_size: int, spans_key: str | None) -> PipelineRun:
    """Run the pipeline `model` on the documents in `data`. With `spans_key`, judge `doc.spans` and not `doc.ents`."""
    if batch_size < 1:
        raise InputError(f"the batch size is 1 or more, not {batch_size}.")
    nlp = load_pipeline(model, gpu)
    scoring_pipe = _scoring_pipe(nlp, spans_key)
    key = spans_key or getattr(scoring_pipe, "key", None)
    gold, counts, records = GoldDocuments(data, nlp, key), EntityCounts(), []
    for batch in minibatch(gold, batch_size):
        for reference, (doc, scores) in zip(batch, _predict(nlp, scoring_pipe, key, batch), strict=True):
            if key and key not in doc.spans and len(doc):
                cause = f"{model}: this pipeline sets no spans under {quoted(key)}. "
                raise InputError(cause, "Check ", Option("spans_key"), ".")
            records.append(_judge(Example(doc, reference), key, None if scoring_pipe is None else scores, counts))
        report("Predicting", len(records) / len(gold))
    report("Predicting", 1)
    left_out = {name: count for name, count in gold.left_out.items() if count}
    if not records:
        raise InputError(
            f"{data}: no document can be judged ({left_out}). Give accepted ones that have a list of spans."
        )
    metrics = counts.scores()
    if key:
        metrics |= {f"spans_{key}_{name}": metrics[f"ents_{name}"] for name in ("p", "r", "f", "per_type")}
    source = None if scoring_pipe is None else "spancat" if key else "beam search"
    metrics.update(documents=len(records), scores_from=source, left_out=left_out, misaligned_spans=gold.misaligned)
    return PipelineRun(metrics, counts, records)


def write_outputs(run: PipelineRun, folder: Path) -> None:
    """Write metrics.json, predictions.jsonl, confusion.csv and confusion.png into `folder`."""
    names = [*(name for name in run.counts.types if name != OUTSIDE), OUTSIDE]
    cells = [[run.counts.confusion[true, predicted] for predicted in names] for true in names]
    confusion = pd.DataFrame(cells, names, names)
    picture = confusion_png(confusion)
    write_text(folder / "metrics.json", json.dumps(run.metrics, indent=2, ensure_ascii=False) + "\n")
    write_text(folder / "predictions.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in run.records))
    write_text(folder / "confusion.csv", csv_text(confusion.reset_index(names="TARGETS", allow_duplicates=True)))
    with atomically(folder / "confusion.png") as file:
        file.write(picture)
