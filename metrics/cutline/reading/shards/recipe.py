"""Fixes how shards are read, so that every batch, on any machine, is read as one whole file would be."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.scores import BY_RANGE
from cutline.data.summary import FOLDS, Summary
from cutline.data.truth import BLANK, IGNORED
from cutline.data.unlabelled import without_truth
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import listing
from cutline.reading import ranker
from cutline.reading.assembly import assemble, assemble_scores
from cutline.reading.joining import id_texts
from cutline.reading.layouts.long_tables import pivot_if_long
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import naming_columns
from cutline.reading.proposal import InputTables, Proposal
from cutline.reading.table import Table
from cutline.rule.names import value_text
from cutline.rule.read_options import ReadOptions

YES_AND_NO = ("0", "1")
AS_LOGITS = Finding(
    BY_RANGE,
    "The scores' range is that of raw scores, which a summary cannot hold, so they are read as logits. If they are "
    "not, scale them to 0 to 1 first.",
    severity="warning",
)


@dataclass(frozen=True)
class Recipe:
    """How to read every batch. It is worked out once, from the first rows.

    Attributes:
        proposal: The columns of scores and of truth, with their values removed.
        groups: The column whose rows must stay in one fold.
        columns: The columns to read, or None for all.
        classes: The number of distinct truth values that removes any doubt about their meaning, or 0 if there is none.
        seen: The truth values found so far. One value's meaning can depend on the others: -1 is no, unless there is a
            0.
    """

    proposal: Proposal
    options: ReadOptions
    groups: str | None
    columns: tuple[str, ...] | None
    classes: int
    seen: tuple[str, ...] = ()
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, first: Table, options: ReadOptions, groups: str | None) -> "Recipe":
        """Work out the recipe from the `first` rows."""
        table = _wide_table(first)
        choice = ranker.choose(InputTables(table, table, options))
        scores, truth = choice.proposal.sides
        holds_lists = truth.first.values.dtype == object and not truth.first.is_text  # pandas 2 keeps text as objects
        is_listed = truth.convert is not None or holds_lists or truth.first.is_sparse
        is_by_class = truth.first.is_vector and not truth.is_group
        is_named = choice.proposal.by_name and is_by_class and truth.first.content == "text" and scores.width > 2
        is_plain = is_listed or is_named or options.truth_above is not None
        used = [field.name for field in (*scores.fields, *truth.fields)]
        return cls(
            _without_rows(choice.proposal),
            replace(options, blank=options.blank or InputTables(table, table, options).default_blank),
            groups,
            tuple(dict.fromkeys([*used, *filter(None, [groups])])) if table is first else None,
            0 if is_plain else max(2, scores.width if is_by_class else 2),
            notes=choice.notes,
        )

    @property
    def is_settled(self) -> bool:
        """Whether enough truth values have been seen to know what each means."""
        return len({value.lower() for value in self.seen} - BLANK - {"-1"}) >= self.classes

    def values_in(self, table: Table) -> set[str]:
        """Return the distinct truth values in `table`, as text."""
        truth = self._on(reshaped(table)).sides[1]
        return {value_text(value) for field in truth.fields for value in pd.unique(_as_written(field.array))}

    def with_seen(self, values: set[str]) -> "Recipe":
        """Return this recipe with more truth values in `seen`."""
        return replace(self, seen=tuple(sorted({*self.seen, *values})))

    def with_kind_of(self, table: Table) -> "Recipe":
        """Fix the task and the kind of score that these rows show. A single batch might suggest others."""
        dataset = self._dataset(reshaped(table))
        kind, notes = dataset.kind, [note for note in dataset.notes if note.code == BY_RANGE]
        if kind == "raw" and "kind" in dataset.spec.guessed and not dataset.spec.lower_is_positive:
            low, high = dataset.curve_ranking.score_range
            if low >= 0 and high <= 1:
                kind = "probabilities"
            elif notes:  # no name says that they are cosines
                kind, notes = "logits", [AS_LOGITS]
        options = replace(self.options, scores_are=kind, task=dataset.task)
        return replace(self, options=options, notes=(*self.notes, *notes))

    def summarize(self, table: Table, offset: int) -> Summary:
        """Summarize one batch. `offset` numbers its first row, so that the folds do not depend on the worker."""
        table = reshaped(table)
        return Summary.of(self._dataset(table).with_reading(self.notes), self._folds(table, offset))

    def _on(self, table: Table) -> Proposal:
        """Return the proposal with the columns of `table` in it."""
        needed = [field.name for side in self.proposal.sides for field in side.fields] + [self.groups] * bool(
            self.groups
        )
        if missing := [name for name in needed if name not in table.by_name]:
            raise InputError(f"it has no column {listing(missing)}. Every shard needs the same columns.")
        return self.proposal.with_fields(lambda field: table.by_name[field.name])

    def _dataset(self, table: Table) -> Dataset:
        proposal, is_soft = self._on(table), self.options.truth_above is not None
        seen = self.seen or (
            YES_AND_NO if is_soft else (str(IGNORED),)
        )  # never empty, which marks these rows as a batch
        with naming_columns(proposal):
            dataset = assemble(proposal, InputTables(table, table, self.options), seen)
        return self._with_all_labels(dataset)

    def _with_all_labels(self, dataset: Dataset) -> Dataset:
        """Return `dataset`, unless it may lack labels that other batches have."""
        if dataset.open_labels and not self.options.names:
            raise InputError(
                "a batch of top scores cannot show which labels there are. List them with ", Option("names"), "."
            )
        return dataset

    def _folds(self, table: Table, offset: int) -> Array:
        """Return each row's fold, from a hash of its group or of its number."""
        keys = np.arange(offset, offset + table.rows)
        if self.groups:
            keys = id_texts(table.by_name[self.groups].values).to_numpy(object)
        return np.asarray(pd.util.hash_array(keys) % FOLDS, np.int8)


def _wide_table(first: Table) -> Table:
    table = reshaped(first)
    if "long" in pivot_if_long(table).facts:
        raise InputError(
            "the rows of one id in a long table may lie in different shards. "
            "Save one row for each id, with a column for each label."
        )
    return table


def _without_rows(proposal: Proposal) -> Proposal:
    return proposal.with_fields(lambda field: replace(field, values=np.empty(0), exact=None, written=None))


def _as_written(truth: Array) -> Array:
    return (truth.view(np.int8) if truth.dtype == bool else truth).reshape(-1)


class UnlabelledRecipe(Recipe):
    """A recipe for shards that have no truth."""

    @classmethod
    def of(cls, first: Table, options: ReadOptions, groups: str | None) -> "UnlabelledRecipe":
        table = _wide_table(first)
        proposal = ranker.choose_scores(InputTables(table, table, options))
        used = [*(field.name for field in proposal.scores.fields), *filter(None, [groups])]
        with naming_columns(proposal):
            task = assemble_scores(proposal.scores, InputTables(table, table, options), may_stay_sparse=False).spec.task
        return cls(
            _without_rows(proposal),
            replace(options, task=task),
            groups,
            tuple(dict.fromkeys(used)) if table is first else None,
            classes=0,
        )

    def _dataset(self, table: Table) -> Dataset:
        proposal = self._on(table)
        with naming_columns(proposal):
            scores = assemble_scores(proposal.scores, InputTables(table, table, self.options), may_stay_sparse=False)
        notes = [note for note in scores.notes if note.code == BY_RANGE]
        return self._with_all_labels(without_truth(scores)).with_reading(notes, scores=str(proposal.scores))
