"""Everything in a table that could be the scores, or the truth."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array, is_sequence
from cutline.reading import column_names
from cutline.reading.table import Field, Table

NUMERIC = ("fractions", "integers", "yes-no", "blank")
SEPARATOR = re.compile(r"[\s_.:\-/|(\[]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d+$)")

# How strongly the name and the values speak for a role.
UNLIKELY, POSSIBLE, DOUBTFUL, LIKELY, SURE = range(5)


@dataclass(frozen=True)
class Candidate:
    """One field, or several vectors side by side. It names its fields, so it can be taken from any like table."""

    title: str
    fields: tuple[str, ...]
    strength: int
    names: tuple[str, ...] | None = None  # of its columns
    loose: bool = False  # a group that no role word holds together, so some members may not belong

    def only(self, places: list[int]) -> "Candidate":
        assert self.names is not None
        fields, names = (tuple(side[at] for at in places) for side in (self.fields, self.names))
        return Candidate(self.title, fields, self.strength, names, self.loose)

    def width(self, table: Table) -> int:
        first = table.by_name[self.fields[0]]
        if len(self.fields) > 1 or first.values.ndim > 1:
            return len(self.fields) if len(self.fields) > 1 else int(first.values.shape[1])
        return 1 if first.is_vector else next((len(cell) for cell in first.values if is_sequence(cell)), 0)

    def sample(self, table: Table) -> Array:
        """Some rows as numbers, rows x columns."""
        fields = [table.by_name[name] for name in self.fields[:2000]]
        if any(one.sample.dtype == object for one in fields):
            return np.zeros((0, self.width(table)))
        return np.nan_to_num(np.column_stack([one.sample for one in fields]).astype(np.float64), posinf=0, neginf=0)


def _splits(title: str) -> Iterator[tuple[str, str]]:
    """Each way to see a name as (pattern, stem): prob_joy gives (prob_*, joy) and (*_joy, prob)."""
    closer = title[-1] if title[-1:] in (")", "]") else ""
    for gap in list(SEPARATOR.finditer(title))[:12]:
        before, after = title[: gap.start()], title[gap.end() :]
        if before and after:
            wrapped = closer and gap[0][-1:] in ("(", "[")
            yield title[: gap.end()] + "*" + (closer if wrapped else ""), after[:-1] if wrapped else after
            yield "*" + title[gap.start() :], before


def _families(fields: list[Field], strength: Callable[[str, list[Field]], int | None]) -> Iterator[Candidate]:
    """Groups of columns that share a prefix or a suffix."""
    groups: dict[tuple[str, int], list[tuple[Field, str, str]]] = defaultdict(list)
    for one in fields:
        for pattern, stem in _splits(one.title) if one.named else ():
            groups[pattern.casefold(), len(one)].append((one, stem, pattern))
    for members in groups.values():
        pattern = members[0][2]
        found = strength(pattern, [member[0] for member in members]) if len(members) > 1 else None
        if found is not None and len({member[1] for member in members}) == len(members):
            names, stems = tuple(member[0].name for member in members), tuple(member[1] for member in members)
            yield Candidate(pattern, names, found, stems, loose=found <= POSSIBLE)


def _bare(title: str, fields: list[Field]) -> Iterator[Candidate]:
    if len(fields) > 1 and len(set(map(len, fields))) == 1:
        names = tuple(one.title for one in fields) if fields[0].named else None
        yield Candidate(title, tuple(one.name for one in fields), POSSIBLE, names, loose=True)


def single(one: Field, strength: int) -> Candidate:
    return Candidate(one.name, (one.name,), strength, one.keys)


def _score_strength(one: Field) -> int | None:
    if one.named and column_names.is_other(one.name):
        return None
    says = one.named and column_names.says_scores(one.name)
    if one.content == "lists":  # ragged; the refusal will name the row
        return LIKELY if says and any(isinstance(x, float) for c in one.sample if is_sequence(c) for x in c) else None
    if one.content != "fractions" and not (one.content in NUMERIC and says and _scored_in_whole_numbers(one)):
        return None
    if one.named and not says and column_names.truth_strength(one.name) > 0:
        return UNLIKELY
    if not one.is_vector or one.is_text:
        return LIKELY if says else POSSIBLE
    seen = one.sample[~np.isnan(one.sample)]
    usual = not len(seen) or seen.min() < 0 or seen.max() <= 1 or column_names.kind_named(one.name)
    return (LIKELY if usual else DOUBTFUL) if says else POSSIBLE if usual or not one.named else None


def _scored_in_whole_numbers(one: Field) -> bool:
    """A risk from 0 to 100, or saturated probabilities; never a model's hard predictions."""
    if column_names.has(one.name, column_names.SCORES):
        varied = one.content != "yes-no" and not column_names.has(one.name, column_names.TRUTH - {"y"})
        return varied or bool(column_names.kind_named(one.name))
    return one.content == "integers" and one.values.dtype.kind == "f" and one.values.ndim > 1


def score_candidates(table: Table) -> list[Candidate]:
    def family(pattern: str, members: list[Field]) -> int | None:
        fractions = any(one.content == "fractions" for one in members)
        if column_names.says_scores(pattern) and (fractions or column_names.has(pattern, column_names.SCORES)):
            return LIKELY
        return (
            POSSIBLE
            if all(one.content == "fractions" for one in members) and not column_names.is_other(pattern)
            else None
        )

    vectors = [one for one in table.fields if one.is_vector and one.content in NUMERIC]
    found = [single(one, strength) for one in table.fields if (strength := _score_strength(one)) is not None]
    found += _families(vectors, family)
    found += _bare("the columns of numbers", [one for one in vectors if one.content == "fractions"])
    if any(one.content == "fractions" for one in vectors):  # a label can score 0 in every row
        flat = [one for one in vectors if one.content != "fractions" and len(set(one.sample[:200].tolist())) == 1]
        if flat and len({one.title for one in vectors}) == len(vectors):
            found += _bare(
                "the columns of numbers", [one for one in vectors if one.content == "fractions" or one in flat]
            )
    return found


def _truth_strength(one: Field) -> int | None:
    said = column_names.truth_strength(one.name) if one.named else 0
    if said < 0 or one.content in ("spans", "other") or (one.content == "blank" and not said):
        return None
    if one.content == "fractions":
        return DOUBTFUL if said else None
    if said:
        return SURE if said > 1 else LIKELY
    if (
        not one.named
        and one.is_vector
        and len(set(one.sample.tolist())) in (1, len(one.sample))
        and one.content != "yes-no"
    ):
        return None  # an id, a text or a constant
    if one.content == "yes-no" or not one.named or one.content == "lists":
        return POSSIBLE
    return UNLIKELY if one.is_vector else None


def truth_candidates(table: Table) -> list[Candidate]:
    def family(pattern: str, members: list[Field]) -> int | None:
        said = column_names.truth_strength(pattern)
        if said > 0:
            soft = any(one.content == "fractions" for one in members)
            return DOUBTFUL if soft else SURE if said > 1 else LIKELY
        return POSSIBLE if said == 0 and all(one.content == "yes-no" for one in members) else None

    vectors = [one for one in table.fields if one.is_vector and one.content in NUMERIC]
    found = [single(one, strength) for one in table.fields if (strength := _truth_strength(one)) is not None]
    found += _families(vectors, family)
    found += _bare("the yes-or-no columns", [one for one in vectors if one.content != "fractions"])
    return found
