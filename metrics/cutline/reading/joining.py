"""Match the rows of two files: by an id if both have one, or else by position.

The names here are for a file of scores and a file of truth. The files of two models are matched in the same way.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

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
JOIN_BY_POSITION = Option("join", POSITION)
ALL_ROWS = slice(None)
Sides = tuple[str, str]  # what messages call the two tables
SCORES_AND_TRUTH = ("scores", "truth")
PROBES = 50  # the values of a column that are looked up, to see whether it may hold another column's ids
MOST_KEYS = 25  # once this many pairs of columns are known to match, more would add nothing


@dataclass(frozen=True)
class Join:
    """The rows of two tables that belong together.

    Attributes:
        how: The method in words, such as "by 'id'".
        score_rows, truth_rows: The rows to take from each table, so that they correspond.
        by_position: Whether the rows were matched by their order.
        left_out: The number of rows, in both tables together, that have no partner.
        notes: A finding about those rows, if there are any.
    """

    how: str
    score_rows: Array | slice
    truth_rows: Array | slice
    by_position: bool = False
    left_out: int = 0
    notes: tuple[Finding, ...] = ()


class JoinKey(NamedTuple):
    """A column of the scores' table, and a column of the truth's table that may hold the same ids."""

    in_scores: Field
    in_truth: Field

    @property
    def name(self) -> str:
        return self.in_scores.name

    def texts(self) -> tuple[Any, Any]:
        """Return both columns as Series of text. 7, 7.0 and 007 become the same id, if that merges no two rows."""
        left, right = id_texts(self.in_scores.values), id_texts(self.in_truth.values)
        if not left.equals(right) and all(ids.str.fullmatch(r"\d+(\.0)?").all() for ids in (left, right)):
            plain_left, plain_right = without_padding(left), without_padding(right)
            if plain_left.nunique() == left.nunique() and plain_right.nunique() == right.nunique():
                return plain_left, plain_right
        return left, right

    def mostly_matches(self) -> bool:
        """Return whether more than half of the ids in the scores' table also occur in the truth's table."""
        left, right = self.texts()
        return bool(left.isin(right).mean() > 0.5)

    def pairs_every_row(self) -> bool:
        """Return whether both tables hold the same ids, each exactly once."""
        left, right = self.texts()
        return bool(len(left) == len(right) and left.is_unique and left.isin(right).all())

    def counts_up(self) -> bool:
        """Return whether the key only numbers the rows of both tables, in order."""
        return all(map(counts_up, self.texts()))

    def holds_row_numbers(self) -> bool:
        """Return whether the scores' column holds the row numbers in any order, as a rank does."""
        numbers = pd.to_numeric(id_texts(self.in_scores.values), errors="coerce")
        return bool(numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all())


def id_texts(values: Any) -> Any:
    """Return a vector of ids as a Series of text, so that ids of different types can be compared."""
    if isinstance(values, pd.Series) or values.dtype.kind in "iuU":
        ids = pd.Series(values)
        return ids.astype("str").where(ids.notna())
    return pd.Series([value_text(value) for value in values], dtype="str")


def without_padding(ids: Any) -> Any:
    """Return a Series from `id_texts` with 007 and 7.0 written as 7."""
    return ids.str.replace(r"^0+(\d)|\.0$", r"\1", regex=True)


def counts_up(ids: Any) -> bool:
    """Return whether a Series from `id_texts` only numbers the rows, from 0 or from 1."""
    return any(ids.equals(id_texts(np.arange(start, start + len(ids)))) for start in (0, 1))


def _usable_keys(keys: list[JoinKey]) -> list[JoinKey]:
    """Return the keys to try on a file of scores and a file of truth, in order.

    If the first only numbers the rows, each file may have been numbered afresh after a shuffle. A key that pairs every
    row by its content then goes before it.
    """
    keys = [key for key in keys if not any(column.has_fractions for column in key) or key.pairs_every_row()]
    if len(keys) < 2 or not keys[0].counts_up():
        return keys
    others = (key for key in keys[1:] if not column_names.is_index(key.name))
    real_ids = (key for key in others if key.pairs_every_row() and not key.holds_row_numbers())
    return [*islice(real_ids, 1), *keys]


def join(
    scores: Table,
    truth: Table,
    used: Collection[Field],
    requested: str | None,
    sides: Sides = SCORES_AND_TRUTH,
    choose_keys: Callable[[list[JoinKey]], list[JoinKey]] = _usable_keys,
) -> Join:
    """Match the rows of two tables.

    `used` are fields that cannot be ids. `requested` is the user's choice: a column's name, "position" or None.
    `choose_keys` is given the possible keys, and returns those to try, in order.
    """
    if requested == POSITION:
        return _join_by_position(scores, truth)
    if requested is None:
        keys = choose_keys(_find_keys(_key_columns(scores, used), _key_columns(truth, used)))
    elif requested in scores.by_name and requested in truth.by_name:
        keys = [JoinKey(scores.by_name[requested], truth.by_name[requested])]
    else:
        raise InputError(f"both files need a column {quoted(requested)} to join on. Or set ", JOIN_BY_POSITION, ".")
    return _join_by_keys(keys, sides, is_requested=bool(requested)) or _join_by_position(scores, truth)


def _key_columns(table: Table, used: Collection[Field]) -> list[Field]:
    """Return the columns that could hold ids: full-length vectors that are not `used`, blank or scores."""
    rows = table.rows
    vectors = [column for column in table.vectors if len(column) == rows]
    return [column for column in vectors if column not in used and column.content != "blank" and not _is_score(column)]


def _is_score(column: Field) -> bool:
    """Return whether a column holds fractions, and is not plainly an id such as the sentence numbers 1.1 and 1.2."""
    return column.has_fractions and not (column_names.is_id(column.name) and column_names.is_metadata(column.name))


def _find_keys(in_scores: list[Field], in_truth: list[Field]) -> list[JoinKey]:
    """Return the pairs of columns that could join the tables: ids first, then texts, then whole numbers."""
    by_name = {name_key(column.name): column for column in in_truth}
    named = [column for column in in_scores if column.named and name_key(column.name) in by_name]
    same_name = [JoinKey(column, by_name[name_key(column.name)]) for column in named]
    ids = [key for key in same_name if column_names.is_id(key.name)]
    ids = ids or _keys_by_values(in_scores, in_truth, lambda column: column_names.is_id(column.name))
    texts = [key for key in same_name if key not in ids and _is_text_key(*key)]
    numbers = [key for key in same_name if key not in ids and _is_number_key(*key)]
    return ids + texts + numbers or _keys_by_values(in_scores, in_truth, _could_be_unnamed_id)


def _keys_by_values(in_scores: list[Field], in_truth: list[Field], accept: Callable[[Field], bool]) -> list[JoinKey]:
    """Return the pairs of columns whose values mostly match, whatever their names. Both must pass the test `accept`.

    A wide table has too many pairs to compare in full. So a few values of each column are looked up first, and only
    the pairs that share some of them are compared.
    """
    left, right = (list(filter(accept, columns)) for columns in (in_scores, in_truth))
    if not left or not right:
        return []
    samples = [column.take(slice(None, None, max(1, len(column) // PROBES))).values for column in left]
    probes = without_padding(pd.concat(map(id_texts, samples), ignore_index=True))
    column_of_probe = np.repeat(np.arange(len(left)), list(map(len, samples)))
    pairs = [
        (position, column)
        for column in right
        for position in np.unique(column_of_probe[probes.isin(without_padding(id_texts(column.values)))])
    ]
    keys = (JoinKey(left[position], column) for position, column in sorted(pairs, key=lambda pair: pair[0]))
    return list(islice(filter(JoinKey.mostly_matches, keys), MOST_KEYS))


def _could_be_unnamed_id(column: Field) -> bool:
    is_text_or_unnamed = column.is_text or not column.named
    return is_text_or_unnamed and len(column) > 9 and column.is_identifying and pd.Index(column.values).is_unique


def _is_text_key(left: Field, right: Field) -> bool:
    """Return whether `left` holds nearly unique texts, most of which also occur in `right`."""
    is_distinct_text = left.content == "text" and left.values.nunique() > 0.9 * len(left)
    return bool(is_distinct_text and left.values.isin(right.values).mean() > 0.5)


def _is_number_key(left: Field, right: Field) -> bool:
    """Return whether two columns of whole numbers are a row index, or hold unique values that nearly all match."""
    if left.content != "integers":
        return False
    if column_names.is_index(left.name):
        return True
    are_unique = pd.Index(left.values).is_unique and pd.Index(right.values).is_unique
    return bool(are_unique and np.isin(left.values, right.values).mean() > 0.9)


def _join_by_keys(keys: list[JoinKey], sides: Sides, is_requested: bool) -> Join | None:
    """Join on the first of `keys` that is unique in both tables, or else on several id columns together.

    Return None if no key is useful, so that the caller matches rows by position. Raise an error if duplicate ids
    prevent the join. `is_requested` is True if the user named the key.
    """
    duplicates_error = None
    for key in keys:
        left, right = key.texts()
        if left.equals(right):
            if left.is_unique:
                return Join(f"by {quoted(key.name)}", ALL_ROWS, ALL_ROWS)
        elif not is_requested and column_names.is_index(key.name) and (counts_up(left) or counts_up(right)):
            if set(left) == set(right):  # one file kept a shuffled index, and the other was numbered afresh
                cause = "the files' indexes are in different orders; rows could match by"
                raise AmbiguityError(cause, "join", [key.name, POSITION])
        elif left.is_unique and right.is_unique:
            return _join_by_ids(key.name, left, right, sides)
        else:
            duplicates_error = duplicates_error or _duplicates_error(key.name, left, right, sides)
    if duplicates_error is None:
        return None
    if joined := _join_by_compound_id([key for key in keys if column_names.is_id(key.name)], sides):
        return joined
    raise duplicates_error


def _duplicates_error(name: str, score_ids: Any, truth_ids: Any, sides: Sides) -> InputError:
    ids, file = (truth_ids, sides[1]) if score_ids.is_unique else (score_ids, sides[0])
    repeated = quoted(ids[ids.duplicated()].iloc[0])
    cause = f"{name} {repeated} occurs more than once in the {file}, so rows cannot be matched."
    return InputError(cause, " Remove the duplicates, or set ", JOIN_BY_POSITION, " if both are in the same order.")


def _join_by_compound_id(keys: list[JoinKey], sides: Sides) -> Join | None:
    """Join on several ids at once, such as a user and an item. Return None unless they are unique together."""
    if len(keys) < 2:
        return None
    left, right = (first.str.cat(rest, sep=" / ") for first, *rest in zip(*map(JoinKey.texts, keys), strict=True))
    name = " / ".join(key.name for key in keys)
    return _join_by_ids(name, left, right, sides) if left.is_unique and right.is_unique else None


def _join_by_ids(name: str, score_ids: Any, truth_ids: Any, sides: Sides) -> Join:
    """Join on two Series of unique ids, keeping the order of the scores."""
    partners = pd.Index(truth_ids).get_indexer(score_ids)
    matched = np.flatnonzero(partners >= 0)
    if not len(matched):
        left, right = listing(score_ids[:3]), listing(truth_ids[:3])
        cause = f"no {name} of the {sides[0]} ({left}) is among the {sides[1]}'s ({right})."
        advice = " Check that both files hold the same rows. If they are in the same order, set "
        raise InputError(cause, advice, JOIN_BY_POSITION, ".")
    alone = {sides[0]: score_ids[partners < 0], sides[1]: truth_ids[~truth_ids.isin(score_ids)]}
    parts = [f"{counted(len(ids), 'row')} of {file} ({listing(ids[:3])})" for file, ids in alone.items() if len(ids)]
    message = f"Left out, with no partner by {quoted(name)}: {' and '.join(parts)}."
    notes = (Finding("unmatched-rows", message, severity="warning"),) if parts else ()
    left_out = sum(map(len, alone.values()))
    return Join(f"by {quoted(name)}", matched, partners[matched], left_out=left_out, notes=notes)


def _join_by_position(scores: Table, truth: Table) -> Join:
    """Match rows in order. If one table has one more row and its first could be a header, that row is skipped."""
    if scores.rows == truth.rows + 1 and scores.doubtful_header:
        return Join("by position, below a header", slice(1, None), ALL_ROWS, by_position=True)
    if truth.rows == scores.rows + 1 and truth.doubtful_header:
        return Join("by position, below a header", ALL_ROWS, slice(1, None), by_position=True)
    return Join("by position", ALL_ROWS, ALL_ROWS, by_position=True)
