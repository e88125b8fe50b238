"""Finds the rows that two files share, from their ids, their texts and their scores.

Equal values alone prove nothing: each file may number its rows from 0, many rows may come from one shop, and rounded
scores repeat. So each kind of match is weighed against how often it would occur by chance.
"""

import re
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.masks import IMAGE
from cutline.data.population import Population
from cutline.data.reading import FILE, ROWS_RECUR
from cutline.diagnosis.file_findings import BY_CHANCE
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.joining import id_texts
from cutline.stats.significance import binomial_tail

TEXT_COLUMNS = (*column_names.TEXTS, "title", "description", "comment", "comment_text")
LONG_TEXT = 50  # characters; two people seldom write the same text of this length
FEW_VALUES = 20  # a column that repeats this many values or fewer is a category, unless it decides the truth
LARGE_GROUP = 20  # rows; a few values with this many rows each are more like countries than patients
GROUPED = 0.1  # an id that repeats in a larger share of rows belongs to a group, and not to a row
SMALL_GROUP = 5  # rows; an id with so few is more like a patient's than a shop's
SCORES = "scores"
FEWEST_ROWS = 100  # in a smaller file, even a fifth of the rows could match by their scores and not prove a leak
COARSE = 0.05  # if this share of rows repeat their scores, a leak could hide among the chance matches
MOST_LABELS = 16  # the scores and truth of this many labels are enough to tell rows apart
ROWS_AT_ONCE = 20_000  # texts are hashed in parts of this size, so that no long column is copied whole
ROWS_FOR_PATTERNS = 2_000  # enough to see that a file is sorted by its truth, or that its classes take turns

# What a match means, from the most serious to the least:
#   copies          The same rows are in both files.
#   telling groups  Rows of one group, such as a patient, are in both files, and the group nearly decides the truth.
#   close groups    The same, but the evidence is weaker, as when the groups are small and no truth can be compared.
#   groups          Rows of one group are in both files, with no sign that this gives the truth away.
#   common texts    Short texts are in both files, no more often than they repeat within each.
#   row numbers     Ids that may only number each file's rows are in both, and the truth cannot settle whether they do.
Meaning = Literal["copies", "telling groups", "close groups", "groups", "common texts", "row numbers"]


class Match(NamedTuple):
    """The rows (a mask) whose value of `key` is in the other file. `key` is a quoted column name, or `SCORES`."""

    key: str
    rows: Array
    meaning: Meaning


@dataclass(frozen=True)
class SharedRows:
    """What one file shares with another.

    Attributes:
        keys: The keys by which a shared row would have been noticed. If there are none, nothing was checked.
        matches: One for each key by which some rows match.
    """

    keys: tuple[str, ...]
    matches: tuple[Match, ...]


class _Values:
    """One key's values in the two files, as numbers that are equal where the values are. A blank is -1."""

    def __init__(self, here: Any, there: Any) -> None:
        codes, distinct = pd.factorize(pd.concat([pd.Series(here), pd.Series(there)]))
        self.here, self.there = codes[: len(here)], codes[len(here) :]
        self.times_here, self.times_there = (
            np.bincount(side[side >= 0], minlength=len(distinct)) for side in (self.here, self.there)
        )
        self.is_shared = (self.times_here > 0) & (self.times_there > 0)
        self.shared_rows = np.append(self.is_shared, False)[self.here]

    @property
    def repeated_share(self) -> float:
        """The share of rows whose value recurs in their own file, in the file where that share is larger.

        It estimates how often a new row would match by chance (Good 1953).
        """
        shares = [times[times > 1].sum() / max(times.sum(), 1) for times in (self.times_here, self.times_there)]
        return float(max(shares))

    @property
    def is_a_category(self) -> bool:
        """Whether there are only a few values, which repeat. A column that is blank in one file counts too."""
        is_blank = not (self.times_here.any() and self.times_there.any())
        return is_blank or (len(self.is_shared) <= FEW_VALUES and self.repeated_share > 0.5)

    @property
    def match_beyond_chance(self) -> bool:
        """Whether values recur between the files more often than their recurrence within the files explains.

        Take the values that occur exactly twice in all. If the files are independent samples, the two rows fall on
        different sides with a probability that follows from the files' sizes. Copied rows always do.
        """
        twice = self.times_here + self.times_there == 2
        rows_here, rows_there = float(self.times_here.sum()), float(self.times_there.sum())
        rows = rows_here + rows_there
        across = 2 * rows_here * rows_there / (rows * (rows - 1))
        return bool(binomial_tail((twice & self.is_shared).sum(), twice.sum(), across) < BY_CHANCE)

    def pairs(self) -> tuple[Array, Array]:
        """Return, for each shared value, the position of its first row here and of its first row there."""
        firsts = (np.unique(side, return_index=True) for side in (self.here, self.there))
        here, there = (rows[np.append(self.is_shared, False)[codes]] for codes, rows in firsts)
        return here, there

    def random_pairs(self) -> tuple[Array, Array]:
        """Return the position of each shared row here, and of a random row there that has the same value."""
        here = np.flatnonzero(self.shared_rows)
        codes = self.here[here]
        by_value = np.argsort(self.there, kind="stable")
        offsets = np.random.default_rng(0).integers(self.times_there[codes])
        return here, by_value[self.there[by_value].searchsorted(codes) + offsets]


class _Agreement(NamedTuple):
    """How well the truth agrees in pairs of rows: how many pairs differ, and how many would if paired at random."""

    pairs: int = 0
    differing: int = 0
    by_chance: float = 0.0

    @classmethod
    def of(cls, here: Array, there: Array) -> "_Agreement":
        truths = _Values(here, there)
        equal_by_chance = float(truths.times_here @ truths.times_there) / len(here)
        return cls(len(here), int((here != there).sum()), len(here) - equal_by_chance)

    @classmethod
    def of_sequences(cls, here: Array, there: Array) -> "_Agreement":
        """Like `of`, for rows in the order of their numbers, where the truth may follow from a row's position.

        Two unrelated files agree if both are sorted by class, or if their classes take turns. They then agree as well
        after one is shifted, so chance is the best agreement at any shift.
        """
        here, there = here[:ROWS_FOR_PATTERNS], there[:ROWS_FOR_PATTERNS]
        shares = ((here[shift:] != there[:-shift]).mean() for shift in range(1, len(here) // 2))
        return cls(len(here), int((here != there).sum()), len(here) * min(shares, default=0.0))

    @property
    def is_strong(self) -> bool:
        return self.is_beyond_chance and not self.is_poor

    @property
    def is_beyond_chance(self) -> bool:
        if not self.by_chance:
            return False
        return bool(binomial_tail(self.pairs - self.differing, self.pairs, 1 - self.by_chance / self.pairs) < BY_CHANCE)

    @property
    def is_poor(self) -> bool:
        """Whether several pairs differ, and over half as many as by chance (a Cohen's kappa under 0.5)."""
        return self.differing > max(2, self.by_chance / 2)


def shared_rows(dataset: Dataset, other_columns: Mapping[str, Any], other: Dataset | None) -> SharedRows:
    """Compare the rows of `dataset` with those of another file.

    Args:
        other_columns: The other file's ids and texts, by name.
        other: The other file's scores and truth, if it has them.
    """
    if not dataset.has_rows:
        return SharedRows((), ())
    if other is not None and (once := _each_example_once(other)):
        return shared_rows(dataset, once[0].columns, once[0])
    if once := _each_example_once(dataset):
        found = shared_rows(once[0], other_columns, other)
        return SharedRows(found.keys, tuple(match._replace(rows=match.rows[once[1]]) for match in found.matches))
    made_up = {FILE if dataset.reading.parts else None, IMAGE if dataset.reading.groups == IMAGE else None}
    names = [name for name in dataset.columns if name in other_columns and name not in made_up]
    texts = {
        name: _Values(_text_hashes(dataset.columns[name]), _text_hashes(other_columns[name]))
        for name in names
        if name.lower() in TEXT_COLUMNS
    }
    scores, truths = row_digests(dataset, other) if other is not None and other.has_rows else (None, None)
    matches = [
        *(
            match
            for name in filter(column_names.is_id, names)
            for match in _by_id(name, _ids(dataset.columns[name]), _ids(other_columns[name]), texts, truths)
        ),
        *(match for name, values in texts.items() for match in _by_text(name, values, dataset.columns[name])),
    ]
    if scores and not any(match.meaning == "copies" and match.rows.any() for match in matches):
        matches += _by_scores(scores)  # Ids and texts come first, as some equal scores are a coincidence.
    keys = tuple(dict.fromkeys(match.key for match in matches if match.meaning == "copies"))
    return SharedRows(keys, tuple(match for match in matches if match.rows.any()))


def _each_example_once(dataset: Dataset) -> tuple[Dataset, Array] | None:
    """If stacked files repeat their examples, return the first copy of each, and each row's position among those."""
    if dataset.reading.groups is None or not any(note.code == ROWS_RECUR for note in dataset.notes):
        return None
    examples = dataset.with_population(Population()).group_of_row
    assert examples is not None
    firsts = np.sort(np.unique(examples, return_index=True)[1])
    positions = np.empty(examples.max() + 1, np.int64)
    positions[examples[firsts]] = np.arange(len(firsts))
    return dataset.unweighted.with_reading(groups=None).subset(firsts), positions[examples]


def _ids(values: Any) -> Any:
    """Return a column as a Series of stripped text, in which a blank is missing."""
    texts = id_texts(values).str.strip().reset_index(drop=True)
    return texts.where(texts != "")


def _plain_texts(values: Any) -> Iterator[str]:
    """Yield each text of a column in lower case and with single spaces. A blank is ""."""
    for start in range(0, len(values), ROWS_AT_ONCE):
        for text in id_texts(values[start : start + ROWS_AT_ONCE]).fillna("").tolist():
            yield " ".join(text.lower().split())


def _text_hashes(values: Any) -> Any:
    """Return a number for each of the `_plain_texts`. A blank is missing."""
    hashes = np.fromiter(map(hash, _plain_texts(values)), np.int64, len(values))
    return pd.arrays.IntegerArray(hashes, hashes == hash(""))


def row_digests(dataset: Dataset, other: Dataset) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Return a number for each row's scores and one for its truth, as (scores, truths), each for (dataset, other).

    Rows with the same values for the commonest labels get the same number.
    """
    aligned = Decisions.of(dataset).on(other)
    common = np.flatnonzero(aligned.places >= 0)
    labels = common[np.argsort(-dataset.ranking.positives.total[aligned.places[common]], kind="stable")[:MOST_LABELS]]

    def digests(file: Dataset, positions: Array) -> Array:
        sums = np.zeros((2, file.rows), np.uint64)
        for number, label in enumerate(positions.tolist()):
            cells = file.scored_cells(label)
            # One file may hold in 64 bits what the other holds in 32.
            for total, values in zip(sums, (cells.scores.astype(np.float32), cells.truth == 1), strict=True):
                np.add.at(total, cells.rows, pd.util.hash_array(values) * np.uint64(2 * number + 1))
        return sums

    here, there = digests(dataset, aligned.places[labels]), digests(aligned.dataset, labels)
    return (here[0], there[0]), (here[1], there[1])


def _by_scores(scores: tuple[Array, Array]) -> Iterator[Match]:
    """Match rows by their scores, which one model repeats for the same row. Coarse scores cannot tell rows apart."""
    values = _Values(*scores)
    if values.match_beyond_chance:
        is_single = (values.times_here + values.times_there == 2)[values.here]
        yield Match(SCORES, values.shared_rows & is_single, "copies")
    elif values.repeated_share < COARSE and min(map(len, scores)) >= FEWEST_ROWS:
        yield Match(SCORES, np.zeros(len(values.here), bool), "copies")


def _by_text(name: str, values: _Values, texts: Any) -> Iterator[Match]:
    """Match rows by their `texts`. Short texts such as "thanks" count only if they match beyond chance."""
    if values.is_a_category:
        return
    is_telling = values.shared_rows.copy()
    if not values.match_beyond_chance:
        is_telling[values.shared_rows] = [len(text) >= LONG_TEXT for text in _plain_texts(texts[values.shared_rows])]
    yield Match(quoted(name), is_telling, "copies")
    yield Match(quoted(name), values.shared_rows & ~is_telling, "common texts")


def _by_id(
    name: str, here: Any, there: Any, texts: Mapping[str, _Values], truths: tuple[Array, Array] | None
) -> Iterator[Match]:
    """Match rows by a column that identifies either a row or a group of rows.

    Nothing is yielded if each file has its own numbering, which shows in the ids or in the rows that share them.
    """
    values = _Values(here, there)
    if values.is_a_category:
        yield from _by_few_ids(name, values, truths)
        return
    if not values.is_shared.any():
        if _row_numbers(here) is None or _row_numbers(there) is None:  # such as val_0 and train_0, whatever the rows
            yield Match(quoted(name), values.shared_rows, "copies")
        return
    rows_here, rows_there = values.pairs()
    truth = _Agreement.of(truths[0][rows_here], truths[1][rows_there]) if truths else _Agreement()
    repeats = values.repeated_share
    if repeats > GROUPED or (repeats > 0 and not values.match_beyond_chance):
        yield Match(quoted(name), values.shared_rows, _meaning_of_groups(values, truth))
        return
    if any((text.here[rows_here] != text.there[rows_there]).mean() > 0.5 for text in texts.values()):
        return
    if (numbers := _row_numbers(here)) is not None and _row_numbers(there) is not None:
        order = np.argsort(numbers[rows_here])
        if truths and _Agreement.of_sequences(truths[0][rows_here[order]], truths[1][rows_there[order]]).is_strong:
            yield Match(quoted(name), values.shared_rows, "copies")
        elif not truth.is_poor:
            yield Match(quoted(name), values.shared_rows, "row numbers")
    elif not truth.is_poor:
        yield Match(quoted(name), values.shared_rows, "copies")
    elif truth.pairs < min(len(here), len(there)) / 2:  # With separate numberings, most of the ids would match.
        yield Match(quoted(name), values.shared_rows, "close groups")


def _by_few_ids(name: str, values: _Values, truths: tuple[Array, Array] | None) -> Iterator[Match]:
    """Match rows by an id with few values, which may be a category or the patients of a small study.

    One pair of rows for each value would prove little, so every row gets a partner.
    """
    if not values.is_shared.any():
        return
    rows_here, rows_there = values.random_pairs()
    if truths and _Agreement.of(truths[0][rows_here], truths[1][rows_there]).is_strong:
        yield Match(quoted(name), values.shared_rows, "telling groups")
    elif len(values.here) <= LARGE_GROUP * np.count_nonzero(values.times_here):
        yield Match(quoted(name), values.shared_rows, "groups")


def _meaning_of_groups(values: _Values, truth: _Agreement) -> Meaning:
    if truth.is_beyond_chance:
        return "close groups" if truth.is_poor else "telling groups"
    are_small = np.median(values.times_here[values.is_shared]) <= SMALL_GROUP
    return "close groups" if are_small and not truth.is_poor else "groups"


def _row_numbers(ids: Any) -> Array | None:
    """Return the number in each of ids such as 7, row_7 or 007.png, or None unless they look like row numbers.

    Row numbers count from the start, in any order and with few gaps. A blank id gets 0.
    """
    first = re.fullmatch(r"(.*?)[0-9]+[^0-9]*", ids.loc[ids.first_valid_index()])
    if first is None:
        return None
    digits = ids.dropna().str.removeprefix(first[1]).str.rstrip(string.ascii_letters + string.punctuation + " ")
    if not digits.str.fullmatch("[0-9]{1,15}").all():
        return None
    numbers = digits.astype("Int64")
    if numbers.min() >= 10 or numbers.nunique() < 0.9 * numbers.max():
        return None
    return np.asarray(numbers.reindex(ids.index, fill_value=0), np.int64)
