"""How to read shards of scores that have no truth."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.core.checking_scores import BY_RANGE
from cutline.core.dataset import Dataset
from cutline.core.unlabelled import without_truth
from cutline.errors import InputError
from cutline.reading import ranker
from cutline.reading.assembly import assemble_scores
from cutline.reading.layouts.long_tables import widened
from cutline.reading.layouts.proposal import Tables
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import naming_columns
from cutline.reading.options import ReadOptions
from cutline.reading.table import Table
from cutline.streaming.recipe import LONG_TABLES, Recipe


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
        return without_truth(scores).described(
            [note for note in scores.notes if note.code == BY_RANGE], scores=str(proposal.scores)
        )
