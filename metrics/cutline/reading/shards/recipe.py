"""How some first rows were read, so that every batch, on any machine, is read as one whole file would be."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.score_kinds import BY_RANGE
from cutline.data.summary import FOLDS, Summary
from cutline.data.truth import BLANK, IGNORED
from cutline.data.unlabelled import without_truth
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import listing
from cutline.reading import ranker
from cutline.reading.assembly import assemble, assemble_scores
from cutline.reading.joining import id_texts
from cutline.reading.layouts.long_tables import widened
from cutline.reading.layouts.proposal import Proposal, Tables
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import naming_columns
from cutline.reading.options import ReadOptions
from cutline.reading.table import Table
from cutline.rule.names import value_text

LONG_TABLES = "a long table's ids may straddle shards. Save one row for each id, and a column a label."
YES_AND_NO = ("0", "1")
AS_LOGITS = Finding(
    BY_RANGE,
    "The scores' range is that of raw scores, which a summary cannot hold, so they are read as logits. If they are "
    "not, scale them to 0 to 1 first.",
    severity="warning",
)


@dataclass(frozen=True)
class Recipe:
    """What a value of the truth means can depend on the others: -1 is no, unless there is a 0. Hence `seen`."""

    proposal: Proposal  # with no rows in it
    options: ReadOptions
    groups: str | None
    columns: tuple[str, ...] | None  # to read; None for all
    classes: int  # so many distinct values leave no doubt about what each means; 0 if none can be in doubt
    seen: tuple[str, ...] = ()
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, first: Table, options: ReadOptions, groups: str | None) -> "Recipe":
        table = reshaped(first)
        if "long" in widened(table).facts:
            raise InputError(LONG_TABLES)
        choice = ranker.choose(Tables(table, table, options))
        scores, truth = choice.proposal.sides
        holds_lists = truth.first.values.dtype == object and not truth.first.is_text  # pandas 2 keeps text as objects
        is_listed = truth.convert is not None or holds_lists or truth.first.is_sparse
        is_by_class = truth.first.is_vector and not truth.is_group
        is_named = choice.proposal.by_name and is_by_class and truth.first.content == "text" and scores.width > 2
        is_plain = is_listed or is_named or options.truth_above is not None
        used = [one.name for one in (*scores.fields, *truth.fields)]
        return cls(
            choice.proposal.with_fields(lambda one: replace(one, values=np.empty(0), exact=None, written=None)),
            replace(options, blank=options.blank or Tables(table, table, options).usual_blank),
            groups,
            tuple(dict.fromkeys([*used, *filter(None, [groups])])) if table is first else None,
            0 if is_plain else max(2, scores.width if is_by_class else 2),
            notes=choice.notes,
        )

    @property
    def is_settled(self) -> bool:
        return len({value.lower() for value in self.seen} - BLANK - {"-1"}) >= self.classes

    def values_in(self, table: Table) -> set[str]:
        """Those of the truth."""
        truth = self._on(reshaped(table)).sides[1]
        return {value_text(value) for one in truth.fields for value in pd.unique(_as_written(one.array))}

    def seeing(self, values: set[str]) -> "Recipe":
        return replace(self, seen=tuple(sorted({*self.seen, *values})))

    def with_kind_of(self, table: Table) -> "Recipe":
        """With the kind of score that these rows show. A batch on its own might suggest another."""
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
        """`offset` numbers the first row. It decides the folds, so they do not depend on who reads the batch."""
        table = reshaped(table)
        return Summary.of(self._dataset(table).with_reading(self.notes), self._folds(table, offset))

    def _on(self, table: Table) -> Proposal:
        needed = [one.name for side in self.proposal.sides for one in side.fields] + [self.groups] * bool(self.groups)
        if missing := [name for name in needed if name not in table.by_name]:
            raise InputError(f"it has no column {listing(missing)}. Every shard needs the same columns.")
        return self.proposal.with_fields(lambda one: table.by_name[one.name])

    def _dataset(self, table: Table) -> Dataset:
        proposal, is_soft = self._on(table), self.options.truth_above is not None
        with naming_columns(proposal):
            dataset = assemble(
                proposal, Tables(table, table, self.options), self.seen or (YES_AND_NO if is_soft else (str(IGNORED),))
            )
        if dataset.open_labels and not self.options.names:
            raise InputError("a batch of top scores cannot show which labels there are. List them with --names.")
        return dataset

    def _folds(self, table: Table, offset: int) -> Array:
        keys = np.arange(offset, offset + table.rows)
        if self.groups:
            keys = id_texts(table.by_name[self.groups].values).to_numpy(object)
        return np.asarray(pd.util.hash_array(keys) % FOLDS, np.int8)


def _as_written(truth: Array) -> Array:
    return (truth.view(np.int8) if truth.dtype == bool else truth).reshape(-1)


@dataclass(frozen=True)
class UnlabelledRecipe(Recipe):
    @classmethod
    def of(cls, first: Table, options: ReadOptions, groups: str | None) -> "UnlabelledRecipe":
        table = reshaped(first)
        if "long" in widened(table).facts:
            raise InputError(LONG_TABLES)
        proposal = ranker.choose_scores(Tables(table, table, options))
        used = [*(one.name for one in proposal.scores.fields), *filter(None, [groups])]
        with naming_columns(proposal):
            task = assemble_scores(proposal.scores, Tables(table, table, options), may_stay_sparse=False).spec.task
        return cls(
            proposal.with_fields(lambda one: replace(one, values=np.empty(0), exact=None, written=None)),
            replace(options, task=task),
            groups,
            tuple(dict.fromkeys(used)) if table is first else None,
            classes=0,
        )

    def _dataset(self, table: Table) -> Dataset:
        proposal = self._on(table)
        with naming_columns(proposal):
            scores = assemble_scores(proposal.scores, Tables(table, table, self.options), may_stay_sparse=False)
        if scores.spec.open_labels and not self.options.names:
            raise InputError("a batch of top scores cannot show which labels there are. List them with --names.")
        return without_truth(scores).with_reading(
            [note for note in scores.notes if note.code == BY_RANGE], scores=str(proposal.scores)
        )
