"""Finds the true tag of each word, and matches the tags to a model's outputs."""

from dataclasses import replace
from functools import partial

import numpy as np

from cutline.adapters.scoring.head import Head
from cutline.adapters.scoring.texts import field_named
from cutline.adapters.scoring.truth import SET_ID2LABEL, Truth, assumed_meanings, assumed_names, only_truth
from cutline.arrays import Array, is_sequence
from cutline.data.tags import Tagged, is_skipped
from cutline.data.truth import IGNORED, NoTruthError
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.column_names import Rating, has_word
from cutline.reading.layouts.entities import ENTITY_WORDS
from cutline.reading.proposal import ColumnCandidate
from cutline.reading.table import Field, Table, has_items
from cutline.rule.names import positions_of

OUTSIDE = "O"


def true_tags(table: Table, head: Head, words: Array, requested: str | None) -> Truth:
    """Return the truth in the column `requested`, or else find it. `words` has each row's list of words."""
    fields = [field_named(table, requested)] if requested is not None else _possible_fields(table, head)
    if not fields:
        return Truth(head.task, head.names)
    candidates = [ColumnCandidate.of(field, Rating.NAMED) for field in fields]
    return only_truth(candidates, partial(_read, head=head, words=words, listed=table.names or ()), head)


def _possible_fields(table: Table, head: Head) -> list[Field]:
    """Return the fields that could hold the truth. Entities are preferred to parts of speech and to chunks."""

    def is_possible(field: Field) -> bool:
        is_named = column_names.suggests_truth(field.name) or has_word(field.name, ENTITY_WORDS)
        holds_lists = not field.is_vector and (is_named or field.content == "tags")
        return holds_lists and not has_word(field.name, column_names.PREDICTED)

    def shares_a_tag(field: Field) -> bool:
        tags = field.class_names or {str(tag) for cell in field.sample if is_sequence(cell) for tag in cell}
        return max(positions_of(list(set(tags) - {OUTSIDE}), head.names, shared=True), default=-1) >= 0

    possible = list(filter(is_possible, table.fields))
    named = [field for field in possible if has_word(field.name, ENTITY_WORDS)]
    return list(filter(shares_a_tag, possible)) or named or possible


def _read(columns: ColumnCandidate, head: Head, words: Array, listed: tuple[str, ...]) -> Truth:
    """Return the truth as rows x words of tag numbers, padded with -100. `listed` are the tags that the file lists."""
    field, warnings = columns.first, []
    if field.is_vector or field.content == "spans":
        raise InputError("it must list one tag for each word, such as B-PER or O.")
    if not any(map(has_items, field.values)):
        raise NoTruthError
    own_names = field.class_names or listed
    if not head.is_named and len(own_names) == head.width:
        head = replace(head, names=own_names)
        warnings.append(assumed_names(own_names))
    check_tag_names(head)
    tagged, lengths = Tagged.of(field.values, own_names or head.names), np.array(list(map(len, words)))
    if len(differing := np.flatnonzero(tagged.lengths != lengths)):
        row = differing[0]
        raise InputError(f"row {row + 1} has {tagged.lengths[row]} tags for {lengths[row]} words. Give one tag a word.")
    places = positions_of(tagged.tags, head.names, shared=True)
    numbers = [IGNORED if is_skipped(tag) else place for tag, place in zip(tagged.tags, places, strict=True)]
    if -1 in numbers:
        unknown = quoted(tagged.tags[numbers.index(-1)])
        raise InputError(f"it has the tag {unknown}, and the model's tags are {listing(head.names, 12)}.")
    if not own_names and not isinstance(next(filter(has_items, field.values))[0], str):
        warnings.append(assumed_meanings(columns, {str(place): name for place, name in enumerate(head.names)}))
    values = np.full((len(lengths), lengths.max()), IGNORED, np.int32)
    values[np.arange(lengths.max()) < lengths[:, None]] = np.take(numbers, tagged.codes)
    return Truth(head.task, head.names, values, columns, tuple(warnings))


def check_tag_names(head: Head) -> None:
    """Refuse a model whose tags cannot be decoded into entities."""
    if OUTSIDE not in head.names:
        raise InputError(
            f"the model's tags, {listing(head.names)}, have no {OUTSIDE!r}, so they mark no entities. "
            f"If they should, {SET_ID2LABEL}."
        )
