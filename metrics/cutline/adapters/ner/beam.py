"""Get a probability for every entity that spaCy's `ner` component considers, by beam search."""

from typing import Any

import numpy as np
from scipy.special import logsumexp
from spacy.pipeline._parser_internals._beam_utils import BeamBatch

from cutline.arrays import Array

WIDTH = 16


def _valid_moves(moves: Any, names: Array, state: Any) -> Array:
    """Return a mask of the parser's moves that are valid in a state. Asking spaCy about each is 10 times slower."""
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


def scored_entities(ner: Any, docs: list[Any]) -> list[dict[tuple[int, int, str], float]]:
    """Return, for each document, the probability of each entity (first token, end token, type) in the beam.

    spaCy's `beam_parse` adds up raw scores, which suits only a model that was trained with a beam. A greedy model was
    trained with a softmax at each step, so that is applied here. Without it, the beam favours long, wrong entities.
    """
    if ner.cfg.get("beam_width", 1) > 1:
        return list(ner.scored_ents(ner.beam_parse(docs, WIDTH)))
    names = np.array([ner.moves.get_class_name(number) for number in range(ner.moves.n_moves)])
    beams, step = BeamBatch(ner.moves, ner.moves.init_batch(docs), None, WIDTH, density=0.0), ner.model.predict(docs)
    while not beams.is_done and (states := beams.get_unfinished_states()):
        scores = ner.model.ops.to_numpy(step.predict(states))
        is_valid = np.array([_valid_moves(ner.moves, names, state) for state in states])
        is_valid[~is_valid.any(axis=1)] = True
        scores = scores - logsumexp(np.where(is_valid, scores, -np.inf), axis=1, keepdims=True)
        beams.advance(np.ascontiguousarray(scores, np.float32))
    step.clear_memory()
    return list(ner.scored_ents(list(beams)))
