"""Decodes entity spans from token tags (IOB1, IOB2, BILOU, IOBES) and from token logits."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from cutline import limits
from cutline.arrays import Array, as_array, as_numbers, is_sequence
from cutline.data.span_matching import Spans
from cutline.data.spans import SpanDataset
from cutline.data.truth import IGNORED
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, listing, quoted
from cutline.rule.scale import softmax
from cutline.rule.spec import could_be_probabilities

# The tags that fill a row up to the length of its batch, or that mark its start and its end.
PADDING = re.compile(r"(?i:_*pad_*|\[(?:pad|cls|sep)\]|<(?:pad|cls|sep|bos|eos|start|stop|/?s)>)")
TAG = re.compile(rf"O|[BIELSU][-_].+|[BIES]|{PADDING.pattern}")
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
ROLES = {"O": OUTSIDE, "B": BEGIN, "I": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
UNTYPED, SKIP = "ENTITY", str(IGNORED)


@dataclass(frozen=True)
class Tagged:
    """The tags of all rows' tokens, joined end to end.

    Attributes:
        tags: The distinct tags.
        codes: Each token's position in `tags`.
        lengths: The number of tokens in each row.
        scores: The probability of each token's tag, if there is one.
    """

    tags: Sequence[str]
    codes: Array
    lengths: Array
    scores: Array | None = None

    @classmethod
    def of(cls, rows: Any, names: Sequence[str] | None = None) -> "Tagged":
        """Read a list for each row, which holds tags, or tag numbers that index `names`."""
        try:
            lengths = np.fromiter(map(len, rows), np.int64, len(rows))
            flat = list(chain.from_iterable(rows))
            places = {tag: position for position, tag in enumerate(dict.fromkeys(flat))}
        except TypeError:
            raise InputError("every row needs a list of tags, one for each token.") from None
        tags = [tag if isinstance(tag, str) else _tag_named(tag, names) for tag in places]
        return cls(tags, np.fromiter(map(places.__getitem__, flat), np.int64, len(flat)), lengths)

    def only(self, kept: Array) -> "Tagged":
        """Return only the tokens where the mask `kept` is true. A kept token whose tag says to skip it becomes O."""
        owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        tags = ["O" if is_skipped(self.tags[position]) else self.tags[position] for position in used]
        scores = None if self.scores is None else self.scores[kept]
        return Tagged(tags, codes, np.bincount(owners[kept], minlength=len(self.lengths)), scores)

    def types(self) -> set[str]:
        """Return the entity types that occur in the tags."""
        return {name for role, name in map(split_tag, self.tags) if role != OUTSIDE}


def is_skipped(tag: str) -> bool:
    """Return whether a tag marks a token that is not judged: -100, or padding such as <PAD>."""
    return tag == SKIP or PADDING.fullmatch(tag) is not None


def _tag_named(number: Any, names: Sequence[str] | None) -> str:
    """Return the name of the tag with this number. The number -100, which marks a token to skip, gives `SKIP`."""
    if number == IGNORED:
        return SKIP
    if names is None or number not in range(len(names)):
        raise InputError(
            f"the tag {number} has no name. List the tags in order (O, B-PER, ...) with ", Option("names"), "."
        )
    return names[int(number)]


def are_bare_tags(tags: Sequence[str]) -> bool:
    """Return whether these tokens' tags look like IO tagging, where a tag is just a type such as PER, or O.

    That is so if O is common, the other tags are a few distinct words, and none has a prefix such as B- or I-.
    """
    tags = [tag for tag in tags if not PADDING.fullmatch(tag)]
    counts = Counter(tags)
    types = [tag for tag in counts if tag != "O"]
    is_outside_usual = counts["O"] >= max(len(tags) / 5, *(counts[tag] / 2 for tag in types), 1)
    are_words = all(re.fullmatch(r"[^\W\d][\w./-]+", tag) for tag in types) and 0 < len(types) <= 3 + len(tags) / 10
    return is_outside_usual and are_words and not any(map(TAG.fullmatch, types))


def split_tag(tag: str) -> tuple[int, str]:
    """Split a tag into its role (one of `ROLES`) and its entity type: "B-PER" gives (BEGIN, "PER").

    A tag with no prefix, as in IO tagging, has the role INSIDE. Padding is OUTSIDE.
    """
    if is_skipped(tag):
        return OUTSIDE, UNTYPED
    return (ROLES[tag[0]], tag[2:] or UNTYPED) if TAG.fullmatch(tag) else (INSIDE, tag)


def decode(tagged: Tagged, types: Sequence[str], required: frozenset[int] = frozenset()) -> tuple[Spans, int]:
    """Convert tags to entity spans. Return the spans, and the number of ill-formed ones that were dropped.

    A span's label is its position in `types`, and its score is the mean of its tokens' scores. `required` holds BEGIN
    if an entity must start with a B- tag, and END if it must end with an E- or L- tag. By default nothing is required,
    and an I- tag with no B- before it starts an entity, as in conlleval.
    """
    parts = [split_tag(tag) for tag in tagged.tags]
    places = {name: position for position, name in enumerate(types)}
    role = np.array([role for role, _ in parts], np.int8)[tagged.codes]
    label = np.array([-1 if role == OUTSIDE else places[name] for role, name in parts], np.int64)[tagged.codes]
    offsets = np.cumsum(tagged.lengths) - tagged.lengths
    continues = np.zeros(len(role) + 1, bool)
    open_before, inner = (role[:-1] == BEGIN) | (role[:-1] == INSIDE), (role[1:] == INSIDE) | (role[1:] == END)
    continues[1:-1] = open_before & inner & (label[:-1] == label[1:])
    continues[offsets] = False
    first = np.flatnonzero((role != OUTSIDE) & ~continues[:-1])
    stop = np.flatnonzero((role != OUTSIDE) & ~continues[1:]) + 1
    score = np.ones(len(first))
    if tagged.scores is not None and len(first):
        sums = np.add.reduceat(np.append(tagged.scores, 0), np.column_stack([first, stop]).ravel())[::2]
        score = sums / (stop - first)
    row = offsets.searchsorted(first, side="right") - 1
    spans = Spans(row, first - offsets[row], stop - offsets[row], label[first], score, first, stop)
    is_well_formed = np.ones(len(first), bool)
    for mark, position in ((BEGIN, first), (END, stop - 1)):
        if mark in required:
            is_well_formed &= (role[position] == mark) | (role[position] == SINGLE)
    return spans[is_well_formed], int((~is_well_formed).sum())


def _marks_of_scheme(tags: Sequence[str]) -> frozenset[int]:
    """Work out the tagging scheme, and return which of BEGIN and END it requires of every entity, for `decode`.

    IOB2 requires BEGIN, IOE2 requires END, and BILOU and IOBES require both. Tags with no prefix require neither.
    """
    roles = {split_tag(tag)[0] for tag in tags}
    if SINGLE in roles:
        return frozenset({BEGIN, END})
    has_prefixes = any(TAG.fullmatch(tag) and tag != "O" for tag in tags)
    return frozenset(roles & {BEGIN, END} or {BEGIN} if has_prefixes else ())


def from_tags(proposed: Tagged, true: Tagged, strict: bool, overlap: bool, **rest: Any) -> SpanDataset:
    """Build a dataset from the predicted and the true tags of the same tokens. `rest` sets its other fields."""
    differing = np.flatnonzero(proposed.lengths != true.lengths)
    if len(differing):
        row = differing[0]
        raise InputError(
            f"row {row + 1} has {proposed.lengths[row]} predicted tags but {true.lengths[row]} true ones. "
            "Save one of each for every token."
        )
    notes = _padding_left_out(true)
    if any(map(is_skipped, (*true.tags, *proposed.tags))):
        kept = ~np.array(list(map(is_skipped, true.tags)), bool)[true.codes]
        proposed, true = proposed.only(kept), true.only(kept)
    types = sorted(proposed.types() | true.types())
    if not types:
        raise InputError("no row has a true or a predicted entity, so there is nothing to evaluate.")
    limits.check_labels(len(types))
    required = _marks_of_scheme([*proposed.tags, *true.tags]) if strict else frozenset()
    (proposed_spans, dropped), (true_spans, dropped_true) = (decode(tags, types, required) for tags in (proposed, true))
    message = f"Strict decoding dropped {counted(dropped, 'predicted span')} and {dropped_true:,} true, as ill-formed."
    notes += [Finding("ill-formed-spans", message)] if dropped or dropped_true else []
    return SpanDataset.of(
        types,
        None if proposed.scores is None else "probabilities",
        rows=len(true.lengths),
        true=true_spans.distinct(),
        proposed=proposed_spans.distinct(),
        tokens_in_row=true.lengths,
        notes=tuple(notes),
        **rest,
    ).matched(overlap)


def _padding_left_out(true: Tagged) -> list[Finding]:
    """Return a finding if some true tags are padding, since a tag such as PAD could be meant as an entity type."""
    counts = np.bincount(true.codes, minlength=len(true.tags))
    padding = {tag: count for tag, count in zip(true.tags, counts, strict=True) if count and PADDING.fullmatch(tag)}
    message = f"Left out as padding: {counted(sum(padding.values()), 'token')} with the true tag {listing(padding)}."
    return [Finding("unknown-truth", message)] if padding else []


def holds_tokens(scores: Array) -> bool:
    """Return whether `scores` are token logits or tags, and not one score for each label."""
    if scores.ndim == 3 or (scores.ndim == 2 and scores.dtype.kind in "OU" and _is_tag(scores.flat[0])):
        return True
    if scores.dtype != object or scores.ndim != 1:
        return False
    first = next((row[0] for row in scores[:1000] if is_sequence(row) and len(row)), None)
    return _is_tag(first) or is_sequence(first)


def _is_tag(value: object) -> bool:
    return isinstance(value, str) and TAG.fullmatch(value) is not None


def build_spans(
    scores: Array, truth: Array, names: Sequence[str] | None, kind: str | None, strict: bool, overlap: bool
) -> SpanDataset:
    """Build a dataset from lists of predicted tags, or from rows x tokens x tags of scores."""
    if _is_tag(next((row[0] for row in scores if is_sequence(row) and len(row)), None)):
        return from_tags(Tagged.of(scores), Tagged.of(truth, names), strict, overlap)
    if names is None:
        raise InputError(
            "scores of rows x tokens x tags need the tags' names. List them in order (O, B-PER, ...) with ",
            Option("names"),
            ", or give the model's config.json.",
        )
    if "O" not in names:
        raise InputError(
            f"the tags {listing(names)} have no 'O', so they mark no entities. Check ", Option("names"), "."
        )
    flat, numbers, lengths = _token_table(scores, truth, names)
    kept = numbers != IGNORED
    lengths = np.bincount(np.repeat(np.arange(len(lengths)), lengths)[kept], minlength=len(lengths))
    flat, numbers = flat[kept], numbers[kept]
    if not len(flat) or not np.isfinite(flat).all():
        bad_token = np.argmin(np.isfinite(flat).all(axis=1)) if len(flat) else -1
        row = np.cumsum(lengths).searchsorted(bad_token, "right")
        raise InputError(f"row {row + 1} has no token with finite scores, or has a NaN score. Score it again.")
    is_in_unit_range = could_be_probabilities(flat.min(), flat.max())
    if kind == "raw" or (kind == "probabilities" and not is_in_unit_range):
        raise InputError(
            "token scores must be logits, or probabilities from 0 to 1. If they are logits, set ",
            Option("scores_are", "logits"),
            ".",
        )
    kind = kind or ("probabilities" if is_in_unit_range else "logits")
    confidence = (softmax(flat, axis=1) if kind == "logits" else flat).max(axis=1).astype(np.float64).clip(max=1)
    proposed = Tagged(names, flat.argmax(axis=1), lengths, confidence)
    spans = from_tags(proposed, Tagged(names, numbers, lengths), strict, overlap, default=0.0)
    return spans.with_spec(kind=kind, from_tokens=True)


def _token_table(scores: Array, truth: Array, names: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return the scores as tokens x tags, each token's true tag number, and the number of tokens in each row."""
    if scores.ndim == 3 and truth.ndim == 2 and truth.dtype.kind in "iuf" and scores.shape[:2] == truth.shape:
        flat, numbers = scores.reshape(-1, scores.shape[2]), truth.reshape(-1)
        lengths = np.full(len(truth), truth.shape[1])
    else:
        if truth.ndim == 1 and truth.dtype != object:
            raise InputError(f"scores of shape {scores.shape} need a true tag for each token, not {truth.shape}.")
        rows = [as_array(row) for row in scores]
        lengths = np.array([len(row) if is_sequence(row) else -1 for row in truth])
        for position, (row, length) in enumerate(zip(rows, lengths, strict=True)):
            if row.shape != (length, len(names)) and (length or row.size):
                raise InputError(
                    f"row {position + 1} has scores of shape {row.shape} for {length} tokens, {len(names)} tags."
                )
        flat = np.concatenate([row.reshape(-1, len(names)) for row in rows])
        numbers = np.array([_tag_number(tag, names) for row in truth for tag in row], np.int64)
    if flat.shape[1] != len(names):
        raise InputError(f"{counted(len(names), 'name')} for {flat.shape[1]} tags. Give one name a tag.")
    bad = numbers[~np.isin(numbers, [IGNORED, *range(len(names))])]
    if len(bad):
        raise InputError(f"the truth holds tag {bad[0]}, but tags run from 0 to {len(names) - 1}. Use -100 to skip.")
    return as_numbers(flat, "scores"), numbers.astype(np.int64), lengths


def _tag_number(tag: Any, names: Sequence[str]) -> int:
    """Return the position in `names` of a true tag, which is a name or a number. The number -100 stays as it is."""
    if isinstance(tag, str) and tag in names:
        return names.index(tag)
    if isinstance(tag, str) and is_skipped(tag):
        return IGNORED
    if isinstance(tag, str) or not (tag == IGNORED or tag in range(len(names))):
        raise InputError(f"the true tag {quoted(tag)} is not among {listing(names)}. Check ", Option("names"), ".")
    return int(tag)
