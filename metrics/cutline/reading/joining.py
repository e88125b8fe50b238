"""Matching the rows of two files: by an id where both have one, else by position."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.table import Field, Table
from cutline.rule.names import name_key, value_text

POSITION = "position"
BY_POSITION = Option("join", POSITION)


@dataclass(frozen=True)
class Join:
    how: str
    ours: Array | slice
    theirs: Array | slice
    left_out: int = 0
    notes: tuple[Finding, ...] = ()


def id_texts(values: Any) -> Any:
    if isinstance(values, pd.Series) or values.dtype.kind in "iuU":
        return (given := pd.Series(values)).astype("str").where(given.notna())
    return pd.Series([value_text(value) for value in values], dtype="str")


def _comparable(ours: Field, theirs: Field) -> tuple[Any, Any]:
    """Both sides' ids as text. If 7 and 7.0 or 007 are one id written two ways, as the number."""
    left, right = id_texts(ours.values), id_texts(theirs.values)
    if not left.equals(right) and all(side.str.fullmatch(r"\d+(\.0)?").all() for side in (left, right)):
        plain = [side.str.replace(r"^0+(\d)|\.0$", r"\1", regex=True) for side in (left, right)]
        if plain[0].nunique() == left.nunique() and plain[1].nunique() == right.nunique():
            return plain[0], plain[1]
    return left, right


def counts_up(ids: Any) -> bool:
    return any(ids.equals(id_texts(np.arange(start, start + len(ids)))) for start in (0, 1))


def _keys(ours: Table, theirs: Table, used: Collection[Field]) -> list[tuple[Field, Field]]:
    """The pairs of columns that could join the tables, likeliest first."""
    left, right = (
        [
            f
            for f in table.fields
            if f.is_vector and len(f) == table.rows and f not in used and f.content not in ("blank", "fractions")
        ]
        for table in (ours, theirs)
    )
    others = {name_key(one.name): one for one in right}
    same = [(one, others[name_key(one.name)]) for one in left if name_key(one.name) in others and one.named]
    ids = [pair for pair in same if column_names.is_id(pair[0].name)]
    if not ids:
        mine, yours = ([one for one in side if column_names.is_id(one.name)] for side in (left, right))
        ids = [(a, b) for a in mine[:5] for b in yours[:5] if pd.Series.isin(*_comparable(a, b)).mean() > 0.5]
    texts = [pair for pair in same if pair not in ids and pair[0].content == "text"]
    texts = [(a, b) for a, b in texts if a.values.nunique() > 0.9 * len(a) and a.values.isin(b.values).mean() > 0.5]
    numbers = [pair for pair in same if pair not in ids and pair[0].content == "integers"]
    numbers = [
        (a, b)
        for a, b in numbers
        if column_names.is_index(a.name)
        or (pd.Index(a.values).is_unique and pd.Index(b.values).is_unique and np.isin(a.values, b.values).mean() > 0.9)
    ]
    return ids + texts + numbers or _alike_by_values(left, right)


def _alike_by_values(left: list[Field], right: list[Field]) -> list[tuple[Field, Field]]:
    """Under different names or none, two columns of distinct values that largely agree are still an id."""
    ours, theirs = (
        [one for one in side[:5] if (one.is_text or not one.named) and len(one) > 9 and pd.Index(one.values).is_unique]
        for side in (left, right)
    )
    return [(a, b) for a in ours for b in theirs if pd.Series.isin(*_comparable(a, b)).mean() > 0.5]


def join(ours: Table, theirs: Table, used: Collection[Field], asked: str | None) -> Join:
    everything = slice(None)
    keys = [] if asked == POSITION else _keys(ours, theirs, used)
    if asked not in (None, POSITION):
        if asked not in ours.by_name or asked not in theirs.by_name:
            raise InputError(f"both files need a column {quoted(asked)} to join on. Or set ", BY_POSITION, ".")
        keys = [(ours.by_name[asked], theirs.by_name[asked])]
    refusal = None
    for a, b in keys:
        left, right = _comparable(a, b)
        if left.equals(right) and left.is_unique:
            return Join(f"by {quoted(a.name)}", everything, everything)
        if left.equals(right):
            continue
        if not asked and column_names.is_index(a.name) and (counts_up(left) or counts_up(right)):
            if set(left) == set(right):  # a shuffled index beside a fresh one
                raise AmbiguityError(
                    "the files' indexes are in different orders; rows could match by", "join", [a.name, POSITION]
                )
            continue
        if left.is_unique and right.is_unique:
            return _by_key(a.name, left, right)
        side, what = (left, "scores") if not left.is_unique else (right, "truth")
        refusal = refusal or InputError(
            f"{a.name} {quoted(side[side.duplicated()].iloc[0])} stands more than once in the {what}, so rows cannot "
            "be matched. Remove the duplicates, or set ",
            BY_POSITION,
            " if both files are in the same order.",
        )
    ids = [pair for pair in keys if column_names.is_id(pair[0].name)]
    if refusal and len(ids) > 1:  # several ids may be unique together, as a user and an item are
        sides = zip(*(_comparable(a, b) for a, b in ids), strict=True)
        left, right = (side[0].str.cat(list(side[1:]), sep=" / ") for side in sides)
        if left.is_unique and right.is_unique:
            return _by_key(" / ".join(a.name for a, _ in ids), left, right)
    if refusal:
        raise refusal
    extra = ours.rows - theirs.rows
    if abs(extra) == 1 and (ours if extra > 0 else theirs).doubtful_header:
        below = slice(1, None)
        return Join("by position, below a header", *((below, everything) if extra > 0 else (everything, below)))
    return Join("by position", everything, everything)


def _by_key(name: str, left: Any, right: Any) -> Join:
    places = pd.Index(right).get_indexer(left)
    found = np.flatnonzero(places >= 0)
    if not len(found):
        raise InputError(
            f"no {name} of the scores ({listing(left[:3])}) is among the truth's ({listing(right[:3])}). Check that "
            "both files hold the same rows. If they are in the same order, set ",
            BY_POSITION,
            ".",
        )
    lonely = {"scores": left[places < 0], "truth": right[~right.isin(left)]}
    told = [f"{counted(len(ids), 'row')} of {side} ({listing(ids[:3])})" for side, ids in lonely.items() if len(ids)]
    note = Finding(
        "unmatched-rows", f"Left out, with no partner by {quoted(name)}: {' and '.join(told)}.", severity="warning"
    )
    left_out = sum(map(len, lonely.values()))
    return Join(f"by {quoted(name)}", found, places[found], left_out, (note,) if told else ())
