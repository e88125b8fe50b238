"""Which candidate is the scores and which the truth. Names and values both count; a tie is put to the user."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Array, is_sequence
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.candidates import (
    LIKELY,
    NUMERIC,
    POSSIBLE,
    SURE,
    UNLIKELY,
    Candidate,
    score_candidates,
    single,
    truth_candidates,
)
from cutline.reading.options import ReadOptions
from cutline.reading.table import Field, Table
from cutline.rule.names import YES, positions_of, spelled

JOINERS = ("|", ";", ",", " ", "+", "/")
MOST_PAIRS = 60  # candidates a side; a file with more has wide groups, which come first


@dataclass(frozen=True)
class Pairing:
    scores: Candidate
    truth: Candidate
    joiner: str | None = None  # what separates the labels in a truth cell; "" for a string of 0s and 1s
    left_out: tuple[str, ...] = ()  # labels with scores or truth, but not both
    by_name: bool = False


def pair(scores: Table, truth: Table, options: ReadOptions) -> tuple[Pairing, list[str], list[str]]:
    """The reading, and the titles of all that could have been the scores and the truth."""
    all_scores, all_truth = score_candidates(scores), truth_candidates(truth)
    if truth is not scores:  # a file given as the truth, or as the scores, needs no telling name
        if len(truth.fields) == 1 or not all_truth or options.truth_above is not None:
            all_truth += _soft_or_sole(truth, all_truth)
        if len(scores.fields) == 1 and not all_scores and scores.fields[0].content in ("integers", "blank", "lists"):
            all_scores.append(single(scores.fields[0], POSSIBLE))
    ours, theirs = asked_for(options.column, all_scores, scores), asked_for(options.truth_column, all_truth, truth)
    if not ours:
        raise no_scores(scores)

    def fitting(left: list[Candidate], right: list[Candidate]) -> list[Pairing]:
        return [one for s in _foremost(left) for t in _foremost(right) if (one := _fit(s, t, scores, truth, options))]

    # Columns that pair up by name as a group are not also tried one by one.
    groups = fitting(*([one for one in side if len(one.fields) > 1] for side in (ours, theirs)))
    scored = {(name,) for one in groups if one.by_name for name in one.scores.fields}
    judged = {(name,) for one in groups if one.by_name for name in one.truth.fields}
    found = _widest(fitting([s for s in ours if s.fields not in scored], [t for t in theirs if t.fields not in judged]))
    if not found:
        raise _no_fit(ours, theirs, scores, truth)
    menus = [list(dict.fromkeys(one.scores.title for one in found)), list(dict.fromkeys(p.truth.title for p in found))]
    chosen = _choose(found, scores, truth)
    if scores is truth and chosen.truth.strength <= POSSIBLE and _is_thresholded(chosen, scores):
        raise InputError(
            f"{quoted(chosen.truth.title)} is just the scores cut at 0.5, like a model's own predictions. "
            f"Give the true labels; or, if this is the truth, add --truth-column {quoted(chosen.truth.title)}."
        )
    return chosen, menus[0], menus[1]


def _soft_or_sole(truth: Table, known: list[Candidate]) -> list[Candidate]:
    fields = [one for one in truth.fields if len(truth.fields) == 1 or not column_names.is_other(one.name)]
    if len(fields) == 1:
        return [] if any(one.fields == (fields[0].name,) for one in known) else [single(fields[0], POSSIBLE)]
    numeric = [one for one in fields if one.is_vector and one.content in NUMERIC]
    names = tuple(one.title for one in numeric) if numeric and numeric[0].named else None
    return [Candidate("the columns", tuple(one.name for one in numeric), POSSIBLE, names, True)] if numeric else []


def _foremost(found: list[Candidate]) -> list[Candidate]:
    if len(found) <= MOST_PAIRS:
        return found
    groups = sorted((one for one in found if len(one.fields) > 1), key=lambda one: -len(one.fields))[: MOST_PAIRS // 3]
    grouped = {name for one in groups if not one.loose for name in one.fields}
    singles = [one for one in found if len(one.fields) == 1]
    return groups + sorted(singles, key=lambda one: (one.fields[0] in grouped, -one.strength))[: MOST_PAIRS // 2]


def asked_for(name: str | None, found: list[Candidate], table: Table) -> list[Candidate]:
    if name is None:
        return found
    chosen = [one for one in found if one.title == name]
    at = positions_of([name], [one.name for one in table.fields])[0]
    if not chosen and at >= 0:
        chosen = [single(table.fields[at], SURE)]
    chosen = chosen or [
        one
        for one in found
        if column_names.words(name) and set(column_names.words(name)) <= set(column_names.words(one.title))
    ]
    if not chosen:
        raise InputError(f"there is no column {quoted(name)}. The columns are {listing(table.by_name, 20)}.")
    return [replace(one, strength=SURE) for one in chosen]


def no_scores(table: Table) -> InputError:
    hard = [one.name for one in table.fields if column_names.has(one.name, column_names.PREDICTED) or not one.named]
    hint = f"{listing(hard)}: hard predictions or classes, with nothing to threshold. " if hard else ""
    return InputError(
        f"no scores were found among {listing(table.by_name, 12) or 'its values'}. {hint}Save the logits or "
        "probabilities, or name their column with --column."
    )


def _fit(s: Candidate, t: Candidate, scores: Table, truth: Table, options: ReadOptions) -> Pairing | None:
    if scores is truth and set(s.fields) & set(t.fields):
        if not s.loose or len(t.fields) > 1:
            return None
        s = _members(s, lambda name: name != t.fields[0])
    if len(s.fields) > 1 and scores is truth and len(scores.by_name[s.fields[0]]) != len(truth.by_name[t.fields[0]]):
        return None
    field = truth.by_name[t.fields[0]]
    if field.stacked and field.values.size == len(scores.by_name[s.fields[0]]):  # batches of classes
        return Pairing(s, t)
    if len(t.fields) > 1 or (
        field.values.ndim == 2 and (field.content != "integers" or t.width(truth) == s.width(scores))
    ):
        return _fit_columns(s, t, scores, truth, options.names)
    if s.width(scores) == 1:
        two = field.is_vector and (t.strength > POSSIBLE or field.content == "yes-no" or len(set(field.sample)) == 2)
        return Pairing(s, t) if two or (field.is_vector and not field.named) else None
    return _fit_classes(s, t, scores, field, options.names or scores.names)


def _members(group: Candidate, keep: Callable[[str], bool]) -> Candidate:
    places = [at for at, name in enumerate(group.fields) if keep(name)] or [0]
    return group.only(places) if group.names else replace(group, fields=tuple(group.fields[at] for at in places))


def _is_numbered(names: Sequence[str] | None) -> bool:
    """No names, or only placeholders such as 0, 1, 2 or LABEL_0."""
    numbers = [re.fullmatch(r"(?:label|class|c)?[ _]?(\d+)", name, re.IGNORECASE) for name in names or ()]
    return all(numbers) and (not numbers or sorted(int(n[1]) for n in numbers if n)[-1] <= len(numbers))


def _fit_columns(
    s: Candidate, t: Candidate, scores: Table, truth: Table, given: Sequence[str] | None
) -> Pairing | None:
    ours, theirs = s.names or scores.names or given, t.names
    if ours and theirs and len(ours) == s.width(scores):
        places = positions_of(ours, theirs)
        shared = [at for at, place in enumerate(places) if place >= 0]
        if len(shared) > 1 or (shared and not s.loose and not t.loose):
            if len(shared) < len(ours) and len(s.fields) == 1:
                return Pairing(s, t, by_name=True)
            taken = set(places)
            spare = [name for name, place in zip(ours, places, strict=True) if place < 0]
            unscored = [name for at, name in enumerate(theirs) if at not in taken]
            lost = [] if s.loose and scores is truth else spare
            lost += [] if t.loose and scores is truth else unscored
            s = s.only(shared) if len(s.fields) > 1 else s
            t = t.only([places[at] for at in shared]) if len(t.fields) > 1 else t
            return Pairing(s, t, None, tuple(name for name in lost if not column_names.is_other(name)), True)
        if not (_is_numbered(ours) or _is_numbered(theirs) or not s.names):
            return None
    if s.loose and s.names:
        s = _members(s, lambda name: not column_names.is_other(name))
    if t.loose:
        said = (0,) if scores is truth else (0, 1, 2)  # beside the scores, a column with a role is no mere label
        t = _members(
            t, lambda name: truth.by_name[name].content != "integers" and column_names.truth_strength(name) in said
        )
    named_loosely = s.loose and t.loose and s.names and t.names and scores is truth
    return Pairing(s, t) if s.width(scores) == t.width(truth) > 1 and not named_loosely else None


def split_labels(cell: str, joiner: str) -> list[str]:
    return [part.strip() for part in cell.split(joiner) if part.strip()]


def _listed(field: Field, names: Sequence[str], width: int) -> tuple[list[str], str | None]:
    """The labels that a truth column mentions, and what joins them within a cell."""
    if not field.is_vector:
        return list({spelled(item) for cell in field.values if is_sequence(cell) for item in cell}), None
    cells = field.distinct if len(set(field.sample[:500].tolist())) < 450 or width > 400 else field.distinct[:2000]
    if field.content != "text" or min(positions_of(cells, names), default=0) >= 0:
        return cells, None
    if all(len(cell) == width and set(cell) <= {"0", "1"} for cell in cells):
        return [], ""

    def merit(parts: list[str]) -> float:
        known = sum(at >= 0 or part.isdecimal() for part, at in zip(parts, positions_of(parts, names), strict=True))
        return known / max(len(parts), 1) if names or known else -abs(len(parts) - width)

    splits = {j: list({part for cell in cells for part in split_labels(cell, j)}) for j in JOINERS}
    joiner = max(JOINERS, key=lambda one: merit(splits[one]))
    return (splits[joiner], joiner) if merit(splits[joiner]) > merit(cells) else (cells, None)


def sums_to_one(sample: Array) -> bool:
    return bool(len(sample) and sample.min() >= 0 and (abs(sample.sum(axis=1) - 1) < 0.02).all())


def _fit_classes(
    s: Candidate, t: Candidate, scores: Table, field: Field, given: Sequence[str] | None
) -> Pairing | None:
    """Several score columns beside one column of classes, or of label lists."""
    labels, joiner = _listed(field, s.names or given or (), s.width(scores))
    names = s.names or given or ()
    matched = {at for at in positions_of(labels, names) if at >= 0}
    by_name = 2 * len(matched) >= min(len(labels), len(names)) and bool(matched)
    if s.loose and s.names:
        s = _without_strangers(s, scores, matched if by_name else set())
    sample, width = s.sample(scores), s.width(scores)
    plural = column_names.words(field.name)[-1:] in (("labels",), ("tags",), ("categories",), ("targets",))
    if (
        joiner is None
        and field.is_text
        and by_name
        and plural
        and (field.sample == "").any()
        and not sums_to_one(sample)
    ):
        joiner = "|"
    if width < 2 or (t.strength == UNLIKELY and not (by_name and field.is_text)):
        return None
    if by_name or (len(s.fields) == 1 and (t.strength > POSSIBLE or field.content != "text" or not field.named)):
        return Pairing(s, t, joiner, by_name=by_name)
    # Several columns beside class numbers are one model's classes, or several models: the values tell.
    numbers = all(re.fullmatch(r"-?\d+", label) for label in labels) or field.content == "yes-no"
    if len(s.fields) == 1 or (not numbers and s.names and not _is_numbered(s.names)):
        return None
    opposed = width == 2 and len(sample) > 2 and sample.std(axis=0).all() and np.corrcoef(sample.T)[0, 1] < -0.5
    many = len(labels) > 2 and (not s.loose or len(labels) == width or not s.names)
    listed = joiner is not None or not field.is_vector
    return Pairing(s, t, joiner) if sums_to_one(sample) or opposed or many or (listed and not s.loose) else None


def _without_strangers(s: Candidate, table: Table, matched: set[int]) -> Candidate:
    """A column that the truth never names is still a label if its name and its values look like one."""
    plain = {name for name in s.fields if not column_names.is_other(name) and not column_names.says_scores(name)}
    if matched:
        known = s.only(sorted(matched))
        sample = known.sample(table)
        if sums_to_one(sample) or not len(sample):
            return known
        low, high = (0, 1) if sample.min() >= 0 and sample.max() <= 1 else (sample.min() - 20, sample.max())
        values = {name: table.by_name[name].sample for name in plain}
        plain = {n for n, v in values.items() if v.dtype != object and not ((v < low) | (v > high)).any()}
        plain |= set(known.fields)
    return _members(s, plain.__contains__)


def _widest(found: list[Pairing]) -> list[Pairing]:
    """Without readings that use only part of what a wider one does, or just the same columns."""
    found = sorted(
        found,
        key=lambda p: (-len(p.scores.fields) - len(p.truth.fields), -p.by_name, -p.scores.strength, -p.truth.strength),
    )
    kept: list[tuple[Pairing, set[str], set[str]]] = []
    for one in found:
        ours, theirs = set(one.scores.fields), set(one.truth.fields)
        inside = (
            (ours <= s and theirs <= t) or (other.by_name and not one.by_name and (ours < s or theirs < t))
            for other, s, t in kept
        )
        if not any(inside):
            kept.append((one, ours, theirs))
    return [one for one, _, _ in kept]


def _best(found: list[Pairing], merit: Callable[[Pairing], float]) -> list[Pairing]:
    merits = [merit(one) for one in found]
    return [one for one, value in zip(found, merits, strict=True) if value == max(merits)]


def _choose(found: list[Pairing], scores: Table, truth: Table) -> Pairing:
    def in_step(p: Pairing) -> bool:
        return scores is not truth or len(scores.by_name[p.scores.fields[0]]) == len(truth.by_name[p.truth.fields[0]])

    def shared_words(p: Pairing) -> float:
        common = set(column_names.words(p.scores.title)) & set(column_names.words(p.truth.title))
        return len(common - column_names.TRUTH)

    found = _best(found, lambda p: p.by_name and p.scores.width(scores) > 2)
    found = _best(found, lambda p: max(p.scores.strength, LIKELY * p.by_name, LIKELY * (len(p.scores.fields) > 1)))
    strongest = _best(found, lambda p: p.truth.strength)
    found = _best(found if any(map(in_step, found)) and strongest[0].truth.strength <= POSSIBLE else strongest, in_step)
    found = _best(found, lambda p: p.truth.strength)
    options = {one.scores.title: one.scores for one in found}
    if len(options) > 1:
        chosen = same_model(list(options.values()), scores)
        if chosen is None:
            raise AmbiguityError("several columns could be the scores", "column", list(options))
        found = [one for one in found if one.scores.title == chosen.title]
    found = _best(_best(found, shared_words), lambda p: len(p.scores.fields))
    if scores is truth:
        found = _best(found, lambda p: not _follows_from_scores(p, scores))
    titles = list(dict.fromkeys(one.truth.title for one in found))
    if len(titles) > 1 and not _same_truth([one.truth for one in found], truth):
        raise AmbiguityError("several columns could be the truth", "truth_column", titles)
    return _best(found, lambda p: p.by_name)[0]


def same_model(found: list[Candidate], table: Table) -> Candidate | None:
    """The logits, if the other candidates are only their sigmoid or softmax."""
    samples = [one.sample(table) for one in found]
    first = max(range(len(found)), key=lambda at: column_names.kind_named(found[at].title) == "logits")
    logits = samples[first]
    if not logits.size or any(sample.shape != logits.shape for sample in samples):
        return None
    if len({len(table.by_name[one.fields[0]]) for one in found}) > 1:
        return None
    shifted = np.exp(logits - logits.max(axis=1, keepdims=True))
    forms = (logits, 1 / (1 + np.exp(-logits.clip(-700))), shifted / shifted.sum(axis=1, keepdims=True))
    same = all(any(np.allclose(sample, form, atol=6e-3) for form in forms) for sample in samples)
    return found[first] if same else None


def splits_cleanly(scores: Array, classes: Array) -> bool:
    """Whether some threshold on `scores` gives exactly these two classes."""
    sides = [scores[classes == value] for value in set(classes.tolist()) if value == value]
    return len(sides) == 2 and bool(sides[0].max() <= sides[1].min() or sides[1].max() <= sides[0].min())


def _follows_from_scores(p: Pairing, table: Table) -> bool:
    """Whether this truth is what the scores would predict: a model's own hard predictions, under any name."""
    sample, fields = p.scores.sample(table), [table.by_name[name] for name in p.truth.fields]
    if len(sample) != len(fields[0].sample) or fields[0].content not in ("yes-no", "integers", "text"):
        return False
    given = np.column_stack([one.sample for one in fields])
    if given.shape == sample.shape:
        return all(splits_cleanly(s, t) or len(set(t)) == 1 for s, t in zip(sample.T, given.T, strict=True))
    pairs = set(zip(sample.argmax(axis=1).tolist(), given[:, 0].tolist(), strict=True))
    return given.shape[1] == 1 and len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _is_thresholded(p: Pairing, table: Table) -> bool:
    sample, given = p.scores.sample(table), p.truth.sample(table)
    alike = sample.shape == given.shape and sample.size >= 50 and table.by_name[p.truth.fields[0]].named
    return bool(alike and given.any() and np.array_equal(sample > 0.5 * (sample.min() >= 0), given))


def _same_truth(found: list[Candidate], table: Table) -> bool:
    """Whether these are one truth spelled in several ways, such as class numbers beside class names."""
    fields = [table.by_name[one.fields[0]] for one in found]
    if not all(
        len(c.fields) == 1 and f.is_vector and len(f) == len(fields[0]) for c, f in zip(found, fields, strict=True)
    ):
        return False
    rows = set(zip(*(map(spelled, one.array) for one in fields), strict=True))
    opposed = sum(one.content == "yes-no" for one in fields) > 1 and any(
        len({c.lower() in YES for c in row}) > 1 for row in rows
    )
    return not opposed and all(len(rows) == len({row[at] for row in rows}) for at in range(len(fields)))


def _no_fit(ours: list[Candidate], theirs: list[Candidate], scores: Table, truth: Table) -> InputError:
    s = max(ours, key=lambda one: (one.strength, len(one.fields)))
    theirs = [one for one in theirs if scores is not truth or not set(one.fields) & set(s.fields)]
    theirs = [one for one in theirs if one.strength > UNLIKELY and not (one.loose and scores is truth)]
    if not theirs:
        return InputError(
            f"no truth was found among {listing(truth.by_name, 12)}. Give a file of true labels after the scores, "
            "or name their column with --truth-column."
        )
    t = max(theirs, key=lambda one: (one.strength, len(one.fields)))

    def told(one: Candidate, table: Table) -> str:
        return f"{quoted(one.title)}, {one.width(table)} wide" + (f": {listing(one.names)}" if one.names else "")

    return InputError(
        f"the columns of the scores ({told(s, scores)}) do not match those of the truth ({told(t, truth)}). Save one "
        "truth column for each label, under the same name, or choose others with --column and --truth-column."
    )
