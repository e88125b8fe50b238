"""Decide once how to interpret the shards, so that all batches of rows are interpreted in the same way.

When cutline reads a single file, it infers the columns, the task and the kind of score from the data. Different batches
could lead to different answers. So these decisions are made once, stored in a `Recipe`, and sent to every worker.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.out_of_scope import is_marker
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
from cutline.reading.interpreting import naming_columns
from cutline.reading.joining import id_texts
from cutline.reading.layouts.long_tables import pivot_if_long
from cutline.reading.layouts.reshaping import reshaped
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
    """The decisions on how to read every batch: the columns, the task, the kind of score and the truth's values.

    Build one in three stages. `of` chooses the columns. `with_seen` collects truth values until `is_settled` is true.
    `with_kind_of` then fixes the task and the kind of score. After that, `summarize` can be called on any batch.

    Attributes:
        proposal: The columns of scores and of truth. Their values are removed, so that the object is cheap to send.
        options: The user's options, completed with what was inferred from the first rows.
        groups: The name of the column of group ids, or None. All rows of a group go to the same cross-validation fold.
        columns: The names of the columns to read, or None for all.
        classes: How many distinct truth values must be found before the meaning of each value is certain. It is 0 if
            the meaning does not depend on which values occur.
        seen: The distinct truth values found so far, as text. The meaning of a value can depend on the other values.
            For example, -1 means "no" in a column of -1 and 1, but "unknown" in a column that also has 0.
        notes: Findings about these decisions, which are attached to each summary.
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
        """Choose the columns of scores and of truth from `first`, a table of the first rows of a few shards."""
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
        """Whether `seen` has enough distinct values to know what each means, so that no more shards need scanning."""
        classes = {value.lower() for value in self.seen if not is_marker(value, self.options.out_of_scope)}
        return len(classes - BLANK - {"-1"}) >= self.classes

    def values_in(self, table: Table) -> set[str]:
        """Return the distinct truth values in `table`, as text."""
        truth = self._proposal_for(reshaped(table)).sides[1]
        return {value_text(value) for field in truth.fields for value in pd.unique(_flat_values(field.array))}

    def with_seen(self, values: set[str]) -> "Recipe":
        """Return a copy in which these truth `values` are added to `seen`."""
        return replace(self, seen=tuple(sorted({*self.seen, *values})))

    def with_kind_of(self, table: Table) -> "Recipe":
        """Return a copy whose options hold the task and the kind of score that are inferred from the rows of `table`.

        Every batch then uses this task and kind, even if the batch's own values would suggest different ones. A summary
        cannot hold raw scores, so scores that were only guessed to be raw are read as probabilities or logits if
        possible.
        """
        dataset = self._dataset(reshaped(table))
        kind, notes = dataset.kind, [note for note in dataset.notes if note.code == BY_RANGE]
        if kind == "raw" and "kind" in dataset.spec.guessed and not dataset.spec.lower_is_positive:
            low, high = dataset.curve_ranking.score_range
            if low >= 0 and high <= 1:
                kind = "probabilities"
            elif notes:  # "raw" was guessed from the range of the values, and not from the column's name
                kind, notes = "logits", [AS_LOGITS]
        options = replace(self.options, scores_are=kind, task=dataset.task)
        return replace(self, options=options, notes=(*self.notes, *notes))

    def summarize(self, table: Table, offset: int) -> Summary:
        """Return the summary of one batch of rows.

        `offset` is the number given to the batch's first row. A row's cross-validation fold comes from the row's
        number, so the row gets the same fold whichever worker reads it.
        """
        table = reshaped(table)
        return Summary.of(self._dataset(table).with_reading(self.notes), self._folds(table, offset))

    def _proposal_for(self, table: Table) -> Proposal:
        """Return `self.proposal` filled with the values of the batch `table`. Raise an error if a column is missing."""
        needed = [field.name for part in self.proposal.sides for field in part.fields] + [self.groups] * bool(
            self.groups
        )
        if missing := [name for name in needed if name not in table.by_name]:
            raise InputError(f"it has no column {listing(missing)}. Every shard needs the same columns.")
        return self.proposal.with_fields(lambda field: table.by_name[field.name])

    def _dataset(self, table: Table) -> Dataset:
        """Return the dataset for the rows of one batch."""
        proposal, is_soft = self._proposal_for(table), self.options.truth_above is not None
        # `seen` must not be empty, because that is how `assemble` knows that these rows are only part of the data.
        seen = self.seen or (YES_AND_NO if is_soft else (str(IGNORED),))
        with naming_columns(proposal):
            dataset = assemble(proposal, InputTables(table, table, self.options), seen)
        return self._with_all_labels(dataset)

    def _with_all_labels(self, dataset: Dataset) -> Dataset:
        """Return `dataset` unchanged, or raise an error if other batches could have labels that this batch lacks.

        This happens when the shards hold only each row's top scores, and the user did not list the label names.
        """
        if dataset.open_labels and not self.options.names:
            raise InputError(
                "a batch of top scores cannot show which labels there are. List them with ", Option("names"), "."
            )
        return dataset

    def _folds(self, table: Table, offset: int) -> Array:
        """Return each row's cross-validation fold, of shape (rows,).

        The fold is a hash of the row's group id. Without groups, it is a hash of `offset` plus the row's position.
        """
        keys = np.arange(offset, offset + table.rows)
        if self.groups:
            keys = id_texts(table.by_name[self.groups].values).to_numpy(object)
        return np.asarray(pd.util.hash_array(keys) % FOLDS, np.int8)


def _wide_table(first: Table) -> Table:
    """Return `first` after `reshaped`, and refuse a long table (one with a row for each id and label)."""
    table = reshaped(first)
    if "long" in pivot_if_long(table).facts:
        raise InputError(
            "the rows of one id in a long table may lie in different shards. "
            "Save one row for each id, with a column for each label."
        )
    return table


def _without_rows(proposal: Proposal) -> Proposal:
    """Return `proposal` with empty fields, which keep their names but hold no values."""
    return proposal.with_fields(lambda field: replace(field, values=np.empty(0), exact=None, written=None))


def _flat_values(truth: Array) -> Array:
    """Return the truth as a flat vector, in which True and False become 1 and 0."""
    return (truth.view(np.int8) if truth.dtype == bool else truth).reshape(-1)


class UnlabelledRecipe(Recipe):
    """A `Recipe` for shards that have scores but no truth."""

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
        proposal = self._proposal_for(table)
        with naming_columns(proposal):
            scores = assemble_scores(proposal.scores, InputTables(table, table, self.options), may_stay_sparse=False)
        notes = [note for note in scores.notes if note.code == BY_RANGE]
        return self._with_all_labels(without_truth(scores)).with_reading(notes, scores=str(proposal.scores))
