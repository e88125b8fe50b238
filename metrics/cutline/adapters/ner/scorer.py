"""Compute spaCy's entity metrics, together with the counts that spaCy does not report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

Entity = tuple[int, int, str]  # the first token, one past the last, and the type

OUTSIDE = "O"
# A binary answer is a Prodigy annotation that accepts or rejects one span, and says nothing about the rest of the text.
REJECTED = "cutline.rejected"  # the key in `Doc.user_data` for the entities that binary answers rejected


def gold_entity(example: Any, span: Any, whole_tokens: bool) -> Entity | None:
    """Convert a predicted span to the gold document's token indices. Return None if spaCy's scorer would skip it.

    spaCy's `ner` scorer skips spans over unannotated tokens. With `whole_tokens`, the rule of the `spancat` scorer is
    used instead, which skips spans that do not align with whole gold tokens.
    """
    if REJECTED in example.reference.user_data:
        return _judged_by_answers(example, span)
    if whole_tokens:
        found = example.get_aligned_spans_x2y([span], allow_overlap=True)
        return (found[0].start, found[0].end, span.label_) if found else None
    gold_tokens = example.alignment.x2y[span.start : span.end]
    if not len(gold_tokens) or any(
        token.ent_iob == 0 for token in example.reference[gold_tokens[0] : gold_tokens[-1] + 1]
    ):
        return None
    return int(gold_tokens[0]), int(gold_tokens[-1]) + 1, span.label_


def _judged_by_answers(example: Any, span: Any) -> Entity | None:
    """Do what `gold_entity` does, for a document that has only binary answers (see `REJECTED`).

    A span can be judged only if an answer rejected exactly that span, or accepted a span that overlaps it. Any other
    span gives None.
    """
    gold_tokens, gold = example.alignment.x2y[span.start : span.end], example.reference
    if not len(gold_tokens):
        return None
    entity = int(gold_tokens[0]), int(gold_tokens[-1]) + 1, span.label_
    is_judged = entity in gold.user_data[REJECTED] or any(token.ent_iob for token in gold[entity[0] : entity[1]])
    return entity if is_judged else None


def _typed_tokens(entities: Iterable[Entity]) -> list[tuple[int, str]]:
    """Return (token index, entity type) for every token of these entities."""
    return [(token, name) for start, end, name in entities for token in range(start, end)]


@dataclass
class EntityCounts:
    """Running counts of entities and tokens, over the documents that were added."""

    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)  # (type, tp / fp / fn)
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)  # tokens by (true, predicted) type
    covered: Counter[str] = field(default_factory=Counter)  # tokens in a true or a predicted span of a type
    tokens: int = 0

    def add(self, true: Iterable[Entity], predicted: Sequence[Entity], known: Sequence[int]) -> None:
        """Add one document. `known` holds the indices of its annotated tokens."""
        gold = list(dict.fromkeys(true))
        unmatched = set(gold)
        for entity in predicted:
            self.outcomes[entity[2], "tp" if entity in unmatched else "fp"] += 1
            unmatched.discard(entity)
        self.outcomes.update((entity[2], "fn") for entity in unmatched)
        true_tokens, predicted_tokens = _typed_tokens(gold), _typed_tokens(predicted)
        true_type, predicted_type = dict(true_tokens), dict(predicted_tokens)
        self.confusion.update((true_type.get(token, OUTSIDE), predicted_type.get(token, OUTSIDE)) for token in known)
        annotated = set(known)
        self.covered.update(name for token, name in {*true_tokens, *predicted_tokens} if token in annotated)
        self.tokens += len(known)

    @property
    def types(self) -> list[str]:
        return sorted({name for name, _ in self.outcomes})

    def _metrics_of(self, types: Sequence[str]) -> dict[str, Any]:
        """Return the metrics of some entity types together, under spaCy's keys."""
        tp, fp, fn = (sum(self.outcomes[name, outcome] for name in types) for outcome in ("tp", "fp", "fn"))
        precision, recall = tp / max(tp + fp, 1), tp / max(tp + fn, 1)
        f1 = 2 * (precision * recall / (precision + recall)) if tp else 0.0  # spaCy's formula, to the last digit
        return {"p": precision, "r": recall, "f": f1, "tp": tp, "fp": fp, "fn": fn, "support": tp + fn}

    def scores(self) -> dict[str, Any]:
        """Return the metrics in the form that a spaCy scorer gives. With no entities at all, the rates are None."""
        total, has_entities = self._metrics_of(self.types), bool(self.outcomes)
        by_type = {
            name: {**self._metrics_of([name]), "token_tn": self.tokens - self.covered[name]} for name in self.types
        }
        return {
            **{
                f"ents_{key}": value if has_entities or key not in ("p", "r", "f") else None
                for key, value in total.items()
            },
            "ents_acc": total["tp"] / (total["tp"] + total["fp"] + total["fn"]) if has_entities else None,
            "ents_per_type": by_type if has_entities else None,
        }


def score(examples: Iterable[Any], **_: Any) -> dict[str, Any]:
    """Score spaCy `Example` objects, as the scorer of a `ner` component does."""
    counts = EntityCounts()
    for example in examples:
        gold = example.reference
        if gold.has_annotation("ENT_IOB"):
            predicted = [entity for span in example.predicted.ents if (entity := gold_entity(example, span, False))]
            true = [(span.start, span.end, span.label_) for span in gold.ents]
            counts.add(true, predicted, [token.i for token in gold if token.ent_iob])
    return counts.scores()


def make_scorer() -> Callable[..., dict[str, Any]]:
    """Return the scorer. This function is registered with spaCy as `cutline.ner_scorer.v1`."""
    return score
