"""A probability for every entity that a stock `ner` considers."""

from typing import Any

import numpy as np
from scipy.special import logsumexp
from spacy.pipeline._parser_internals._beam_utils import BeamBatch

from cutline.arrays import Array

WIDTH = 16


def _possible(moves: Any, names: Array, state: Any) -> Array:
    """Which moves compete in this state. Asking about every one would take ten times as long."""
    if not state.entity_is_open():
        roles = np.zeros(len(names), bool)
        for role in ("B", "U", "O"):
            alike = np.char.startswith(names, role)
            roles |= alike & (alike.any() and moves.is_valid(state, str(names[alike][0])))
        return roles
    last = next((name for name in names.tolist() if name.startswith("L-") and moves.is_valid(state, name)), None)
    if last is None:
        return np.char.startswith(names, "I-")
    return np.asarray((names == last) | ((names == f"I{last[1:]}") & moves.is_valid(state, f"I{last[1:]}")))


def scored_entities(ner: Any, docs: list[Any]) -> list[dict[tuple[int, int, str], float]]:
    """For each document, each (first token, stop, type) with its share of the beam's probability.

    spaCy's `beam_parse` adds up raw scores, which suits only a model trained with a beam. A greedy one was trained
    on a softmax at each step, so that is applied here; without it the beam favours long, wrong entities.
    """
    if ner.cfg.get("beam_width", 1) > 1:
        return list(ner.scored_ents(ner.beam_parse(docs, WIDTH)))
    names = np.array([ner.moves.get_class_name(at) for at in range(ner.moves.n_moves)])
    beams, step = BeamBatch(ner.moves, ner.moves.init_batch(docs), None, WIDTH, density=0.0), ner.model.predict(docs)
    while not beams.is_done and (states := beams.get_unfinished_states()):
        scores = ner.model.ops.to_numpy(step.predict(states))
        possible = np.array([_possible(ner.moves, names, state) for state in states])
        possible[~possible.any(axis=1)] = True
        scores = scores - logsumexp(np.where(possible, scores, -np.inf), axis=1, keepdims=True)
        beams.advance(np.ascontiguousarray(scores, np.float32))
    step.clear_memory()
    return list(ner.scored_ents(list(beams)))
