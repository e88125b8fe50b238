"""spaCy's entity scores, with the counts that spaCy leaves out."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

Entity = tuple[int, int, str]  # first token, one past the last, and type, in the gold document's tokens

OUTSIDE = "O"
REJECTED = "cutline.rejected"  # in the user_data of a document that has only binary answers: its wrong entities


def aligned(example: Any, span: Any, whole_tokens: bool) -> Entity | None:
    """A predicted span in the gold tokens, or None where spaCy's scorer would not judge it.

    For `ner`, that is over unannotated tokens. `spancat`'s scorer instead wants `whole_tokens`.
    """
    if REJECTED in example.reference.user_data:
        return _settled_by_answers(example, span)
    if whole_tokens:
        found = example.get_aligned_spans_x2y([span], allow_overlap=True)
        return (found[0].start, found[0].end, span.label_) if found else None
    places = example.alignment.x2y[span.start : span.end]
    if not len(places) or any(token.ent_iob == 0 for token in example.reference[places[0] : places[-1] + 1]):
        return None
    return int(places[0]), int(places[-1]) + 1, span.label_


def _settled_by_answers(example: Any, span: Any) -> Entity | None:
    """Binary answers judge a span that they rejected, and any that overlaps one which they accepted."""
    places, gold = example.alignment.x2y[span.start : span.end], example.reference
    if not len(places):
        return None
    entity = int(places[0]), int(places[-1]) + 1, span.label_
    is_judged = entity in gold.user_data[REJECTED] or any(token.ent_iob for token in gold[entity[0] : entity[1]])
    return entity if is_judged else None


@dataclass
class Tally:
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)  # (type, tp / fp / fn)
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)  # tokens by (true, predicted) type
    covered: Counter[str] = field(default_factory=Counter)  # tokens in a true or a predicted span of a type
    tokens: int = 0

    def add(self, true: Iterable[Entity], predicted: Sequence[Entity], known: Sequence[int]) -> None:
        """One document, of which the tokens `known` are annotated."""
        gold = list(dict.fromkeys(true))
        unmatched = set(gold)
        for entity in predicted:
            self.outcomes[entity[2], "tp" if entity in unmatched else "fp"] += 1
            unmatched.discard(entity)
        self.outcomes.update((entity[2], "fn") for entity in unmatched)
        sides = [[(at, name) for start, end, name in side for at in range(start, end)] for side in (gold, predicted)]
        down, across = map(dict, sides)
        self.confusion.update((down.get(at, OUTSIDE), across.get(at, OUTSIDE)) for at in known)
        counted = set(known)
        self.covered.update(name for at, name in {*sides[0], *sides[1]} if at in counted)
        self.tokens += len(known)

    @property
    def types(self) -> list[str]:
        return sorted({name for name, _ in self.outcomes})

    def _figures(self, names: Sequence[str]) -> dict[str, Any]:
        tp, fp, fn = (sum(self.outcomes[name, outcome] for name in names) for outcome in ("tp", "fp", "fn"))
        p, r = tp / max(tp + fp, 1), tp / max(tp + fn, 1)
        return {
            "p": p,
            "r": r,
            "f": 2 * (p * r / (p + r)) if tp else 0.0,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "support": tp + fn,
        }

    def scores(self) -> dict[str, Any]:
        total, seen = self._figures(self.types), bool(self.outcomes)
        by_type = {name: {**self._figures([name]), "token_tn": self.tokens - self.covered[name]} for name in self.types}
        return {
            **{f"ents_{key}": value if seen or key not in ("p", "r", "f") else None for key, value in total.items()},
            "ents_acc": total["tp"] / (total["tp"] + total["fp"] + total["fn"]) if seen else None,
            "ents_per_type": by_type if seen else None,
        }


def score(examples: Iterable[Any], **_: Any) -> dict[str, Any]:
    tally = Tally()
    for example in examples:
        gold = example.reference
        if gold.has_annotation("ENT_IOB"):
            predicted = [entity for span in example.predicted.ents if (entity := aligned(example, span, False))]
            true = [(span.start, span.end, span.label_) for span in gold.ents]
            tally.add(true, predicted, [token.i for token in gold if token.ent_iob])
    return tally.scores()


def make_scorer() -> Callable[..., dict[str, Any]]:
    """Registered with spaCy as `cutline.ner_scorer.v1`."""
    return score
