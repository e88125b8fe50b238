"""The columns of a sample, which holds the rows that `cutline sample` picked for someone to label.

The column names encode the task and the kind of score, so the file is read correctly whatever truth is filled in.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cutline.data.building import made_up_names
from cutline.rule.spec import BinaryHead, ScoreSpec
from cutline.rule.thresholds_file import implied_head

ROW, TRUTH = "row", "true_"
DISTANCE, MULTICLASS = "distance_", "class_"
KIND_PREFIXES = {"logits": "logit_", "probabilities": "prob_", "logprobs": "logprob_", "raw": "score_"}
UNNAMED = "positive"  # the label of a binary task that has no name


class Prefix(NamedTuple):
    """What the prefix of a score column's name says about the scores."""

    kind: str
    is_multiclass: bool = False
    lower_is_positive: bool = False


PREFIXES = {
    **{prefix: Prefix(kind) for kind, prefix in KIND_PREFIXES.items()},
    **{MULTICLASS + prefix: Prefix(kind, is_multiclass=True) for kind, prefix in KIND_PREFIXES.items()},
    DISTANCE: Prefix("raw", lower_is_positive=True),
}


def score_columns(spec: ScoreSpec) -> list[str]:
    """Return the names that a sample gives to the model's score columns, such as "prob_fraud".

    The prefix encodes the kind of score. In a binary task, the positive class's column takes the label's name.
    """
    meaning = Prefix(str(spec.kind), spec.classes_compete, spec.lower_is_positive)
    prefix = next(prefix for prefix in PREFIXES if PREFIXES[prefix] == meaning)
    head = spec.head
    if head is None:
        return [prefix + name for name in spec.names]
    label, other = spec.names[0], head.classes[1 - head.positive]
    other = f"not_{label}" if other in ("", label) else other
    classes = (other, label) if head.positive else (label, other)
    return [prefix + name for name in (classes if head.columns == 2 else [classes[head.scored]])]


def is_taken(name: str) -> bool:
    """Return whether a user's column called `name` could be mistaken for a column that the sample itself writes."""
    return name == ROW or name.startswith((TRUTH, *PREFIXES))


def read_columns(columns: Sequence[str]) -> tuple[ScoreSpec, list[str]] | None:
    """Recover the spec of the scores and the names of the score columns from a sample's column names.

    This is the inverse of `score_columns`. Return None if `columns` are not those of a sample.
    """
    labels = tuple(name.removeprefix(TRUTH) for name in columns if name.startswith(TRUTH))
    for prefix, meaning in PREFIXES.items():
        scored = [name.removeprefix(prefix) for name in columns if name.startswith(prefix)]
        head = _head(labels[0], scored) if len(labels) == 1 else None
        if head is None and (len(labels) < 2 or set(scored) != set(labels)):
            continue
        task = "binary" if head else "multiclass" if meaning.is_multiclass else "multilabel"
        names = labels if head else tuple(scored)
        is_named = names != (UNNAMED,) and list(names) != made_up_names(task, len(names))
        spec = ScoreSpec(task, meaning.kind, names, is_named, head=head, lower_is_positive=meaning.lower_is_positive)
        return spec, [prefix + name for name in scored]
    return None


def _head(label: str, scored: list[str]) -> BinaryHead | None:
    """Return the `BinaryHead` of a sample whose only label is `label`, or None if its columns are not binary.

    `scored` holds the names of the score columns without their prefix.
    """
    others = [name for name in scored if name != label]
    if not scored or len(others) > 1:
        return None
    implied = implied_head(label, label != UNNAMED, None, False)
    if not others:
        return implied
    positive = scored.index(label) if label in scored else implied.positive
    classes = (others[0], implied.positive_class) if positive else (implied.positive_class, others[0])
    return BinaryHead(classes, positive, len(scored), turned=label not in scored)
