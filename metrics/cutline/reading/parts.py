"""Several files that each hold scores and truth in the same layout, such as the folds of a cross-validation.

They are *parts* of one set. Their tables are stacked before the columns are chosen, so that all parts are read in the
same way, even if one is tiny or lacks a class.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.reading import FILE
from cutline.errors import InputError, message_of, reword
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.reading import column_names, ranker
from cutline.reading.joining import join
from cutline.reading.layouts import entities
from cutline.reading.proposal import InputTables
from cutline.reading.stacking import stacked
from cutline.reading.table import Field, Table
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import kind_in_doubt

PART = "(the part)"  # a column of tables of entities, from which reading may drop rows
ROUNDING = 0.01  # saving scores again may change them by this share of their range
SAME_LAYOUT = "To stack files, save scores and truth in each, in the same columns."


@dataclass(frozen=True)
class Parts:
    """One table from each of several files, which may be parts of one set.

    Attributes:
        files: The name of each file.
        tables: Each file's table, with one row for each example.
        options: The user's options, completed with what the files record about themselves.
    """

    files: tuple[str, ...]
    tables: tuple[Table, ...]
    options: ReadOptions

    @classmethod
    def of(cls, files: Sequence[str], inputs: Sequence[InputTables]) -> "Parts":
        options = inputs[0].options
        for other in inputs[1:]:
            options = options.with_defaults(other.options)
        return cls(tuple(files), tuple(tables.scores for tables in inputs), options)

    @property
    def shared(self) -> list[str]:
        """The names of the columns that every file has."""
        return [name for name in self.tables[0].by_name if all(name in table.by_name for table in self.tables)]

    def _in_each_file(self, name: str) -> list[Field]:
        return [table.by_name[name] for table in self.tables]

    @property
    def score_columns(self) -> list[str]:
        """The shared columns that look like scores in every file. If some are named as scores, only those."""
        found = [name for name in self.shared if all(map(self._looks_like_scores, self._in_each_file(name)))]
        if sum(self.tables[0].by_name[name].content == "tags" for name in self.shared) > 1 and not found:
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
        if self.options.truth_above is not None and not any(map(self._is_named_as_truth, self.shared)):
            return "they have no column of truth in common"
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
        for first, second in combinations(range(len(self.files)), 2):
            if self._hold_the_same_scores(self.tables[first], self.tables[second]):
                return f"{self.files[first]} and {self.files[second]} hold the same scores"
        return None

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

    def _hold_the_same_scores(self, first: Table, second: Table) -> bool:
        """Return whether most rows of the smaller table are in the other one, with the same scores.

        Of more than two files, only exact copies are looked for, because joining every pair would be slow.
        """
        names = self.score_columns
        if len(self.files) == 2:
            try:
                joined = join(first, second, (), self.options.join)
            except InputError:
                return False
            fewest = min(first.rows, second.rows)
            first, second = (
                table.with_fields(table.by_name[name] for name in names).take(rows)
                for table, rows in ((first, joined.score_rows), (second, joined.truth_rows))
            )
            if 2 * first.rows < fewest:
                return False
        return all(_are_equal(first.by_name.get(name), second.by_name.get(name)) for name in names)

    def read(self, read_table: Callable[[InputTables], Dataset]) -> Dataset:
        """Stack the tables, read them with `read_table`, and add the column `FILE`."""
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
        have_other_scores = [part.min() < 0 or part.max() > 1 for part in by_file]
        if dataset.kind == "logits" and any(are_probabilities) and any(have_other_scores):
            raise InputError(
                f"{self.files[are_probabilities.index(True)]} seems to hold probabilities, and "
                f"{self.files[have_other_scores.index(True)]} logits. Save the same kind of score in every file."
            )

    def _note(self, titles: Sequence[str]) -> Finding:
        shared = set(self.shared)
        dropped = dict.fromkeys(name for table in self.tables for name in table.by_name if name not in shared)
        left_out = f" Columns that only some files have were left out: {listing(dropped)}." if dropped else ""
        message = Message(
            f"{listing(titles)} each hold scores and truth, so they were stacked as parts of one set. The column "
            f"{quoted(FILE)} says which a row is from.{left_out} A file that must not be tuned on belongs under ",
            Option("test"),
            ".",
        )
        return Finding("files-stacked", message)


def _are_equal(first: Field | None, second: Field | None) -> bool:
    """Return whether two columns hold the same values. Fractions may have been rounded."""
    if first is None or second is None or first.values.shape != second.values.shape or first.keys != second.keys:
        return False
    if first.is_sparse and second.is_sparse:
        left, right = first.values.values, second.values.values
    else:
        left, right = first.sample, second.sample
    if left.dtype.kind != "f" or right.dtype.kind != "f" or left.shape != right.shape:
        return list(map(str, left)) == list(map(str, right))
    finite = left[np.isfinite(left)]
    return np.allclose(left, right, rtol=0, atol=ROUNDING * float(np.ptp(finite)) if finite.size else 0, equal_nan=True)


def short_titles(files: Sequence[str]) -> tuple[str, ...]:
    """Return a distinct title for each file: its name, with as many of its folders as it takes."""
    paths = [Path(file).parts for file in files]
    for depth in range(1, max(map(len, paths)) + 1):
        titles = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(titles)) == len(titles):
            return tuple(titles)
    times = Counter(titles)
    return tuple(f"{title} ({number})" if times[title] > 1 else title for number, title in enumerate(titles, 1))
