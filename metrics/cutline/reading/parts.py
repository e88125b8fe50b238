"""Several files that each hold scores and truth in the same layout, such as the folds of a cross-validation.

They are *parts* of one set. Their tables are stacked before the columns are chosen, so that all parts are read in the
same way, even if one is tiny or lacks a class.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset
from cutline.data.reading import FILE
from cutline.errors import InputError, message_of, reword
from cutline.finding import Finding
from cutline.phrases import listing, quoted
from cutline.reading import column_names, ranker
from cutline.reading.column_names import suggests_scores
from cutline.reading.joining import join
from cutline.reading.layouts import entities
from cutline.reading.layouts.mask_arrays import shape_of_masks
from cutline.reading.proposal import InputTables
from cutline.reading.stacking import shared_names, stacked
from cutline.reading.table import Field, Table
from cutline.rule.names import positions_of
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import could_be_probabilities, kind_in_doubt
from cutline.stats.areas import mean_auc

PART = "(the part)"  # a column of tables of entities, from which reading may drop rows
MOST_DECIMALS = 6
SAME_SHARE = 0.9  # in a copy of a file, at least this share of the scores are unchanged
SAME_LAYOUT = "To stack files, save scores and truth in each, in the same columns."


@dataclass(frozen=True)
class Parts:
    """One table from each of several files, which may be parts of one set.

    Attributes:
        files: The name of each file.
        tables: Each file's table, with one row for each example.
        own_options: The user's options, completed with what each file records about itself.
    """

    files: tuple[str, ...]
    tables: tuple[Table, ...]
    own_options: tuple[ReadOptions, ...]

    @classmethod
    def of(cls, files: Sequence[str], inputs: Sequence[InputTables]) -> "Parts":
        first, *others = (part.scores for part in inputs)
        tables = (first, *(_spelled_like(first, table) for table in others))
        return cls(tuple(files), tables, tuple(part.options for part in inputs))

    @cached_property
    def options(self) -> ReadOptions:
        """The options for reading all the files together."""
        return reduce(ReadOptions.with_defaults, self.own_options)

    @cached_property
    def shared(self) -> list[str]:
        """The names of the columns that every file has."""
        return shared_names(self.tables)

    def _in_each_file(self, name: str) -> list[Field]:
        return [table.by_name[name] for table in self.tables]

    @cached_property
    def score_columns(self) -> list[str]:
        """The shared columns that look like scores in every file. If some are named as scores, only those."""
        found = [name for name in self.shared if all(map(self._looks_like_scores, self._in_each_file(name)))]
        if not found and any(map(_has_two_columns_of_the_same_tags, self.tables)):
            return [name for name in self.shared if name in entities.TOKENS]  # in CoNLL, these tell the files apart
        return list(filter(column_names.suggests_scores, found)) or found

    def _looks_like_scores(self, field: Field) -> bool:
        if field.name == self.options.column or entities.is_predicted(field):
            return True
        if column_names.suggests_scores(field.name):
            return field.content != "blank"
        return field.has_fractions and not column_names.is_metadata(field.name)

    def obstacle(self) -> str | None:
        """Return why the files are not parts of one set, or None if they may be."""
        if len(self.shared) < 2 or not self.score_columns:
            return "they have no columns of scores and truth in common"
        are_scores_named = any(name == self.options.column or suggests_scores(name) for name in self.score_columns)
        if self.options.truth_above is not None and not (
            are_scores_named and any(map(self._is_named_as_truth, self.shared))
        ):
            return "their columns' names do not tell the scores from the soft truth"
        for name in self.shared:
            contents = {field.content for field in self._in_each_file(name) if not field.is_constant}
            if {"fractions", "yes-no"} <= contents and not self._is_named_as_truth(name, surely=True):
                return f"{quoted(name)} holds scores in one file and truth in another"
        for file, table in zip(self.files, self.tables, strict=True):
            truths = [field for field in table.fields if self._is_named_as_truth(field.name)]
            if truths and all(field.content == "blank" for field in truths):
                return f"the truth in {file} is blank"
            if lacking := self._needed_but_not_shared(table):
                return f"not every file has {listing(lacking)}, as {file} does"
        copies = self._copies()
        return f"{' and '.join(copies)} hold the same scores" if copies else None

    def _is_named_as_truth(self, name: str, surely: bool = False) -> bool:
        is_named = (
            column_names.has_word(name, column_names.SURELY_TRUTH) if surely else column_names.suggests_truth(name)
        )
        return is_named or (name == self.options.truth_column and not surely)

    def _needed_but_not_shared(self, table: Table) -> list[str]:
        """Return the columns of `table` that some other file lacks, and that may be its scores or its truth."""
        shared = set(self.shared)
        if not (own := [name for name in table.by_name if name not in shared]):
            return []
        try:
            proposal = ranker.choose(InputTables(table, table, self.options)).proposal
        except InputError:
            return list(filter(column_names.has_role, own)) if any(map(column_names.has_role, shared)) else own
        return [field.name for side in proposal.sides for field in side.fields if field.name not in shared]

    def _copies(self) -> tuple[str, ...]:
        """Return two files that hold the same scores, or nothing. Among more than two, only exact copies are found."""
        if len(self.files) == 2:
            return self.files if self._hold_the_same_scores(*self.tables) else ()
        seen: dict[tuple[object, ...], str] = {}
        for file, table in zip(self.files, self.tables, strict=True):
            scores = (table.by_name[name] for name in self.score_columns)
            digest = tuple((len(field), field.keys, hash(str(field.sample.tolist()))) for field in scores)
            if digest in seen:
                return seen[digest], file
            seen[digest] = file
        return ()

    def _hold_the_same_scores(self, first: Table, second: Table) -> bool:
        """Return whether most rows of the smaller table are in the other one, with the same scores."""
        try:
            joined = join(first, second, (), self.options.join)
        except InputError:
            return False
        for name in self.score_columns:
            left, right = first.by_name[name], second.by_name[name]
            if not joined.by_position:
                left, right = left.take(joined.score_rows), right.take(joined.truth_rows)
            if 2 * len(left) < min(len(first.by_name[name]), len(second.by_name[name])) or not _are_equal(left, right):
                return False
        return True

    def read(self, read_table: Callable[[InputTables], Dataset]) -> Dataset:
        """Stack the tables, read them with `read_table`, and add the column `FILE`."""
        self._refuse_conflicts()
        sizes = [len(table.by_name[self.score_columns[0]]) for table in self.tables]
        table, part_of_row = stacked(self._with_the_same_names()), np.repeat(np.arange(len(sizes)), sizes)
        if entities.holds_entities(table, self.options):
            table = table.with_fields([*table.fields, Field(PART, part_of_row)])
        try:
            dataset = read_table(InputTables(table, table, self.options))
        except InputError as error:
            if " row " in f" {error}":
                starts = (
                    f"{file} from row {start + 1:,}"
                    for file, start in zip(self.files, np.cumsum([0, *sizes]), strict=False)
                )
                reword(error, message_of(error), f" Rows are counted through all the files: {', '.join(starts)}.")
            raise
        columns = dict(dataset.columns)
        part_of_row = columns.pop(PART, part_of_row)
        if len(part_of_row) != dataset.rows:  # batches of rows were flattened
            part_of_row = part_of_row.repeat(dataset.rows // len(part_of_row))
        self._refuse_mixed_kinds(dataset, part_of_row)
        titles = short_titles(self.files)
        dataset = replace(dataset, columns=columns).with_column(FILE, np.array(titles, object)[part_of_row])
        return dataset.with_reading([self._note(titles)], parts=titles)

    def _refuse_conflicts(self) -> None:
        """Refuse files that were saved with different settings, or whose masks have different sizes."""
        settings: dict[str, Collection[object]] = {
            "the kind of score": {options.scores_are for options in self.own_options} - {None},
            "the task": {options.task for options in self.own_options} - {None},
            "whether lower scores are positive": {options.lower_is_positive for options in self.own_options},
            "the size of their masks": {shape[1:] for table in self.tables if (shape := shape_of_masks(table, table))},
        }
        if differing := [name for name, values in settings.items() if len(values) > 1]:
            raise InputError(f"the files differ in {differing[0]}, so they cannot be stacked. Save them in one way.")

    def _with_the_same_names(self) -> list[Table]:
        """Return the tables, each with the label names that any of them lists. Refuse lists that differ."""
        listed = {table.names: file for file, table in zip(self.files, self.tables, strict=True) if table.names}
        if len(listed) > 1:
            (names, file), (other_names, other_file), *_ = listed.items()
            raise InputError(
                f"the labels of {file} are {listing(names)}, but those of {other_file} are {listing(other_names)}. "
                "Save the same labels in the same order in every file."
            )
        return [replace(table, names=next(iter(listed), None)) for table in self.tables]

    def _refuse_mixed_kinds(self, dataset: Dataset, part_of_row: Array) -> None:
        """Refuse files of which some hold probabilities and others do not, since one threshold cannot fit both."""
        if not isinstance(dataset, MatrixDataset) or not isinstance(scores := dataset.given.values, np.ndarray):
            return
        by_file = np.split(scores, np.flatnonzero(np.diff(part_of_row)) + 1, axis=1)
        are_probabilities = [kind_in_doubt("logits", part.min(), part.max(), part.size) is not None for part in by_file]
        have_other_scores = [not could_be_probabilities(part.min(), part.max()) for part in by_file]
        if dataset.kind == "logits" and any(are_probabilities) and any(have_other_scores):
            raise InputError(
                f"{self.files[are_probabilities.index(True)]} seems to hold probabilities, and "
                f"{self.files[have_other_scores.index(True)]} logits. Save the same kind of score in every file."
            )

    def _note(self, titles: Sequence[str]) -> Finding:
        shared = set(self.shared)
        dropped = dict.fromkeys(name for table in self.tables for name in table.by_name if name not in shared)
        left_out = f" Columns that only some files have were left out: {listing(dropped)}." if dropped else ""
        message = (
            f"{listing(titles)} each hold scores and truth, so they were stacked as parts of one set. The column "
            f"{quoted(FILE)} says which a row is from.{left_out} Tuning uses all of them, so keep any test file apart."
        )
        return Finding("files-stacked", message)


def _spelled_like(model: Table, table: Table) -> Table:
    """Return `table` with its columns' names in the letter case and separators that `model` uses for them."""
    names = list(model.by_name)
    places = positions_of(list(table.by_name), names)
    fields = zip(table.fields, places, strict=True)
    return table.with_fields(field if place < 0 else replace(field, name=names[place]) for field, place in fields)


def _has_two_columns_of_the_same_tags(table: Table) -> bool:
    """Return whether the last two columns of tags could be true and predicted ones, unlike chunks and entities."""
    columns = [field for field in table.fields if field.content == "tags"][-2:]
    tags = [{tag for cell in field.sample for tag in cell} - {"O"} for field in columns]
    return len(tags) == 2 and not tags[0].isdisjoint(tags[1])


def _are_equal(first: Field, second: Field) -> bool:
    """Return whether two columns hold the same values. Fractions may have been sorted, rounded, or edited in places."""
    if first.values.shape != second.values.shape or first.keys != second.keys:
        return False
    left, right = first.sample, second.sample
    if left.dtype.kind != "f" or right.dtype.kind != "f" or left.shape != right.shape:
        return list(map(str, left)) == list(map(str, right))
    if not first.is_sparse and np.array_equal(np.sort(first.values, axis=0), np.sort(second.values, axis=0)):
        return len(np.unique(left)) > left.size / 10  # two sets of a few grades can be equal by chance
    rounding = 0.51 * 10.0 ** -min(_decimals(left), _decimals(right))
    if np.allclose(left, right, rtol=1e-3, atol=rounding, equal_nan=True):
        return True
    # Two confident models agree wherever both round to 0, so the lowest and the highest score prove nothing.
    is_telling = (left > np.nanmin(left) + 2 * rounding) & (left < np.nanmax(left) - 2 * rounding)
    return bool(is_telling.any() and np.isclose(left, right, atol=rounding)[is_telling].mean() >= SAME_SHARE)


def _decimals(values: Array) -> int:
    """Return the number of decimal places that nearly all `values` were rounded to, at most `MOST_DECIMALS`."""
    places = range(1, MOST_DECIMALS)
    return next((count for count in places if (values.round(count) == values).mean() >= SAME_SHARE), MOST_DECIMALS)


def each_part_looks_whole(dataset: Dataset) -> bool:
    """Return whether each stacked file's scores predict its truth, clearly but not without any mistake.

    If not, one file may hold only a model's output under the name "label", and the other only the truth.
    """
    if not dataset.has_score_matrix:
        return True
    parts = [dataset.subset(dataset.columns[FILE] == title) for title in dataset.reading.parts]
    return all(mean_auc(part).is_clear and Decisions.of(part).counts.hamming_loss > 0 for part in parts)


def short_titles(files: Sequence[str]) -> tuple[str, ...]:
    """Return a distinct title for each file: its name, with as many of its folders as it takes."""
    paths = [Path(file).parts for file in files]
    for depth in range(1, max(map(len, paths)) + 1):
        titles = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(titles)) == len(titles):
            return tuple(titles)
    times = Counter(titles)
    return tuple(f"{title} ({number})" if times[title] > 1 else title for number, title in enumerate(titles, 1))
