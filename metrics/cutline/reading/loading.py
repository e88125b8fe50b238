"""Reads files and data frames into a dataset, or into scores alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from typing import Any, TypeVar

import pyarrow as pa

from cutline.data.dataset import Dataset
from cutline.data.population import Population
from cutline.data.scores import Scores
from cutline.data.spans import SpanDataset
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import NO_ROWS
from cutline.errors import AmbiguityError, InputError, located, message_of, reword
from cutline.messages import Option
from cutline.phrases import listing, quoted
from cutline.reading import refusals, summary_file
from cutline.reading.column_names import is_metadata, suggests_scores, suggests_truth
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.formats.registry import read_tables
from cutline.reading.interpreting import dataset_from_tables, prepared, read_prepared, scores_from_table
from cutline.reading.label_names import HeadedNames, is_model_config, read_names
from cutline.reading.layouts import entities
from cutline.reading.layouts.file_per_class import stack_classes
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.layouts.samples import weighted_if_a_sample
from cutline.reading.parts import SAME_LAYOUT, Parts, each_part_looks_whole
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.spec import ScoreSpec
from cutline.stats.areas import mean_auc

Result = TypeVar("Result")

MOST_SHEETS_PAIRED = 6
SEVERAL_SHEETS = "several sheets or parts hold predictions"
SUMMARY_TAKES_NOTHING = "a summary already holds its truth and how it was read. Give it alone, with no options."


@dataclass(frozen=True)
class Frame:
    """A data frame that is given in place of a file. `table` is what the same data would give as a Parquet file."""

    table: Table
    name: str = "the data frame"

    @classmethod
    def of(cls, frame: Any) -> "Frame":
        """Convert a pandas or Polars data frame, or an Arrow table. A pandas index is kept if it has a name."""
        if 0 in frame.shape:
            raise InputError(NO_ROWS)
        if not hasattr(frame, "iloc"):
            return cls(from_arrow(frame if isinstance(frame, pa.Table) else frame.to_arrow()))
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        columns = [_arrow_column(frame.iloc[:, position]) for position in range(frame.shape[1])]
        return cls(from_arrow(pa.Table.from_arrays(columns, list(map(str, frame.columns)))))


def _arrow_column(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # the values have mixed types, as ids can
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def source_of(given: Any) -> Source | Frame:
    """Open a path or a file object. A `Source` or a `Frame` is returned as it is."""
    return given if isinstance(given, Frame) else Source.of(given)


def files_of(given: Iterable[Any]) -> list[Source | Frame]:
    """Open paths, open files and pandas data frames, in any mix."""
    return [Frame.of(item) if hasattr(item, "iloc") else source_of(item) for item in given]


def summary_in(source: Source | Frame, options: ReadOptions) -> Dataset | None:
    """Return the summary that `source` holds, or None for any other input."""
    with located(source.name):
        if isinstance(source, Frame) or not summary_file.is_summary(source):
            return None
        if options != NO_OPTIONS:
            raise InputError(SUMMARY_TAKES_NOTHING)
        return summary_file.read_summary(source).with_reading(files=(source.name,))


def with_origin(dataset: Dataset, sources: Sequence[Source | Frame], options: ReadOptions) -> Dataset:
    """Return `dataset` with the names of its files and the options that were used recorded in `dataset.reading`."""
    names, classes = options.names, (*dataset.names, *dataset.reading.classes)
    if isinstance(names, HeadedNames) and not dataset.has_spans and names[0] not in classes:
        names = names[1:]  # the first name was only the header of the names file
    files = tuple(source.name for source in sources if isinstance(source, Source))
    return dataset.with_reading(files=files, options=replace(options, names=names, tuned_column=None))


def load_dataset(scores: Any, truth: Any = None, options: ReadOptions = NO_OPTIONS) -> Dataset:
    """Read scores and truth from one file or several.

    Args:
        scores: A file, or a list of files whose roles are worked out: parts of one set, or scores and truth.
        truth: A file that gives only the truth, even if it holds scores too. It is stacked only if it is clearly
            another part: each file's scores predict its own truth, and not the other's.

    Raises:
        NoTruthError: There is no truth, or all of it is blank.
    """
    listed = scores if isinstance(scores, list | tuple) else [scores]
    sources = [source_of(given) for given in (*listed, truth) if given is not None]
    if not sources:
        raise InputError("a file of scores is needed.")
    if (summary := summary_in(sources[0], options)) is not None:
        with located(sources[0].name):
            summary.need_truth()
            if len(sources) > 1:
                raise InputError(SUMMARY_TAKES_NOTHING, " To add summaries up, use `cutline summarize`.")
        return summary
    if config := next((file for file in sources[1:] if isinstance(file, Source) and is_model_config(file)), None):
        options, truth = replace(options, names=options.names or read_names(config)), None
        sources = [source for source in sources if source is not config]
    if truth is not None and len(sources) > 2:
        raise InputError(f"a file of truth goes with one file of scores. {SAME_LAYOUT}")
    files = [source.name for source in sources]
    parsed = [_tables_and_sheets(source, options, is_truth=position > 0) for position, source in enumerate(sources)]
    tables, sheets = [tables for tables, _ in parsed], max((sheets for _, sheets in parsed), key=len)
    with located(_files_in_words(files)), damage_as("data"):
        dataset, is_reversed = _from_files(tables, files, options, has_truth_file=truth is not None)
        dataset = with_origin(dataset.with_reading(sheets=sheets), sources[:: -1 if is_reversed else 1], options)
        return weighted_if_a_sample(dataset).with_population(Population())


def _files_in_words(files: Sequence[str]) -> str:
    """Name one or more files, for the start of an error."""
    return " and ".join(files) if len(files) <= 2 else f"{files[0]} and {len(files) - 1:,} more files"


def _from_files(
    tables: list[list[Table]], files: Sequence[str], options: ReadOptions, has_truth_file: bool
) -> tuple[Dataset, bool]:
    """Read the `tables` of each file. Also return whether a file of truth came before its file of scores.

    `has_truth_file` says that the user named the second file as the truth.
    """
    question = None
    try:
        if len(files) <= 2 and (both := stack_classes(tables, files, options)):
            dataset = dataset_from_tables(both.table, both.table, both.options)
            return dataset.with_reading(truth=both.truth_description, truth_column=None), False
    except AmbiguityError as error:  # the files may turn out to have truth after all
        question = error
    outcome = _as_parts_unless_a_pair(tables, files, options, has_truth_file) if len(files) > 1 else ""
    if not isinstance(outcome, str):
        return outcome
    if question is not None:
        raise question
    if len(files) > 2:
        raise InputError(f"these files are not parts of one set, because {outcome}. {SAME_LAYOUT}")
    return _paired(tables, options) if len(files) == 1 else _paired_with_care(tables, options, obstacle=outcome)


def _as_parts_unless_a_pair(
    tables: list[list[Table]], files: Sequence[str], options: ReadOptions, has_truth_file: bool
) -> tuple[Dataset, bool] | str:
    """Return the result of `_from_files` for files that pass for parts of one set, or else why they do not.

    Two files can pass for parts, and yet be one model's output and a truth that has a column of scores too.
    """
    try:
        outcome = _as_parts(tables, files, options)
    except InputError:
        if len(files) == 2 and (pair := _paired_if_predicted(tables, options, always=has_truth_file)):
            return pair
        raise
    if isinstance(outcome, str):
        return outcome
    if len(files) > 2:
        return outcome, False
    looks_whole = each_part_looks_whole(outcome)
    if looks_whole and not has_truth_file:
        return outcome, False
    return _paired_if_predicted(tables, options, always=has_truth_file and not looks_whole) or (outcome, False)


def _paired_with_care(tables: list[list[Table]], options: ReadOptions, obstacle: str) -> tuple[Dataset, bool]:
    """Return `_paired` for two files that `obstacle` keeps from being stacked. Refuse them if they seem to be folds."""
    try:
        dataset, is_reversed = _paired(tables, options)
    except InputError as error:
        if not isinstance(error, AmbiguityError) and all(likeness_to_scores(sheets) == 2 for sheets in tables):
            reword(error, message_of(error), f" If the files are parts of one set, they cannot be stacked: {obstacle}.")
        raise
    if not options.truth_column and _each_has_its_own_truth(tables, dataset, options):
        raise InputError(
            "each file holds its own scores and truth, and the scores of one do not predict the truth of the other. "
            f"They cannot be stacked, because {obstacle}. {SAME_LAYOUT} To take the truth from the second file anyway, "
            "name its column with ",
            Option("truth_column"),
            ".",
        )
    return dataset, is_reversed


def _paired(tables: list[list[Table]], options: ReadOptions) -> tuple[Dataset, bool]:
    """Read one file, or a file of scores and a file of truth in either order. The result is that of `_from_files`."""
    is_reversed = len(tables) > 1 and likeness_to_scores(tables[1]) > likeness_to_scores(tables[0])
    rounds = _pairs_of_parts(*(tables[::-1] if is_reversed else tables))
    title, dataset = _from_one_part(rounds, partial(dataset_from_tables, options=options))
    return dataset.with_reading(sheet=title or None), is_reversed


def _paired_if_predicted(tables: list[list[Table]], options: ReadOptions, always: bool) -> tuple[Dataset, bool] | None:
    """Return `_paired` if that works and, unless `always` is set, its scores clearly predict its truth."""
    try:
        dataset, is_reversed = _paired(tables, options)
    except InputError:
        return None
    return (dataset, is_reversed) if always or not dataset.has_score_matrix or mean_auc(dataset).is_clear else None


def _as_parts(tables: list[list[Table]], files: Sequence[str], options: ReadOptions) -> Dataset | str:
    """Read files as parts of one set, or return why they are not. Of several sheets, those of one title are stacked."""
    by_title = [{table.title if len(tables[0]) > 1 else "": table for table in sheets} for sheets in tables]
    found, obstacle = {}, "they have no sheet in common"
    for title in (title for title in by_title[0] if all(title in sheets for sheets in by_title)):
        parts = Parts.of(files, [prepared(sheets[title], sheets[title], options) for sheets in by_title])
        if reason := parts.obstacle():
            obstacle = reason
            continue
        try:
            found[title] = parts.read(read_prepared)
        except (NoTruthError, refusals.NoScoresError):
            obstacle = "they do not hold both scores and truth"
    if len(found) > 1:
        raise AmbiguityError(SEVERAL_SHEETS, "sheet", list(found))
    return next((dataset.with_reading(sheet=title or None) for title, dataset in found.items()), obstacle)


def _each_has_its_own_truth(tables: list[list[Table]], paired: Dataset, options: ReadOptions) -> bool:
    """Return whether each file's scores predict its own truth, though those in `paired` do not predict the other's."""
    if not paired.has_score_matrix or not all(map(likeness_to_scores, tables)) or not mean_auc(paired).is_chance:
        return False
    try:
        alone = [_paired([sheets], options)[0] for sheets in tables]
    except InputError:
        return False
    return all(dataset.has_score_matrix and mean_auc(dataset).is_clear for dataset in alone)


def load_scores(
    file: Any, options: ReadOptions = NO_OPTIONS, wanted: ScoreSpec | None = None, may_stay_sparse: bool = False
) -> Scores | SpanDataset:
    """Read the scores of a file, and ignore any truth. A file of entities gives a `SpanDataset` with no true spans.

    Args:
        wanted: The task and labels of the thresholds that will be applied. This only helps to choose the columns. The
            caller must still match the labels, with `ScoreSpec.align`.
        may_stay_sparse: Whether a large file with only each row's top scores may give a `Sparse` matrix in place of an
            array.
    """
    source = source_of(file)
    with located(source.name):
        if isinstance(source, Source) and summary_file.is_summary(source):
            raise InputError("a summary holds counts, not each row's scores. Give one of its shards.")
    parts = [(table, table) for table in tables_in(source, options)]
    with located(source.name), damage_as("data"):
        return _from_one_part([parts], lambda table, _: scores_from_table(table, options, wanted, may_stay_sparse))[1]


def tables_in(source: Source | Frame, options: ReadOptions) -> list[Table]:
    """Parse `source` into tables: one table, or one for each sheet or part, or only the one of `options.sheet`."""
    return _tables_and_sheets(source, options)[0]


def _tables_and_sheets(
    source: Source | Frame, options: ReadOptions, is_truth: bool = False
) -> tuple[list[Table], tuple[str, ...]]:
    """Return the result of `tables_in`, and the titles of all the sheets or parts of `source`.

    A missing sheet is an error, except in a separate file of truth (`is_truth`), for which all sheets are returned.
    """
    with located(source.name), damage_as("data"):
        tables = [source.table] if isinstance(source, Frame) else read_tables(source)
        titles = tuple(table.title for table in tables if table.title)
        if options.sheet is not None and titles:
            if options.sheet not in titles and not is_truth:
                raise InputError(f"there is no sheet or part {quoted(options.sheet)}. It has {listing(titles, 12)}.")
            tables = [table for table in tables if table.title == options.sheet] or tables
        return [reshaped(entities.by_sentence(table)) for table in tables], titles


def likeness_to_scores(tables: list[Table]) -> int:
    """Rate how much a file looks like the file of scores, so that two files can be given in either order.

    The rating is 2 if the file has predicted entities or fractional numbers, and 0 if it has neither. It is only 1 if
    the fractional columns are not named as scores and the file also has a yes-or-no column that is named as the truth.
    """
    fields = [field for table in tables for field in table.fields]
    fractions = [field for field in fields if field.content == "fractions" and not is_metadata(field.name)]
    if any(map(entities.is_predicted, fields)) or any(suggests_scores(field.name) for field in fractions):
        return 2
    has_truth = any(field.content == "yes-no" and suggests_truth(field.name) for field in fields)
    if not fractions:
        return 0
    return 1 if has_truth else 2


def _pairs_of_parts(
    score_parts: list[Table], truth_parts: list[Table] | None = None
) -> list[list[tuple[Table, Table]]]:
    """Return the (scores, truth) pairs of sheets to try, as a list of rounds for `_from_one_part`.

    With two files, the only round pairs each sheet of scores with each sheet of truth. With one file, the first round
    looks for both in the same sheet, and the second round looks in two different sheets.
    """
    if truth_parts:
        return [list(product(score_parts, truth_parts))]
    across = list(permutations(score_parts, 2)) if len(score_parts) <= MOST_SHEETS_PAIRED else []
    return [[(part, part) for part in score_parts], across]


def _from_one_part(
    rounds: list[list[tuple[Table, Table]]], read: Callable[[Table, Table], Result]
) -> tuple[str, Result]:
    """Call `read(scores, truth)` on pairs of sheets, and return (sheet title, result) for the one pair that works.

    A round of pairs is tried only if every pair in the earlier rounds failed. If several sheets work, the user is asked
    to choose. If none works, the most useful error is raised: an `AmbiguityError` if there was one, and otherwise the
    error about the largest sheet.
    """
    refused = []
    for pairs in rounds:
        found = {}
        for scores, truth in pairs:
            try:
                found[scores.title or truth.title] = read(scores, truth)
            except InputError as refusal:
                refused.append((isinstance(refusal, AmbiguityError), scores.rows, refusal))
        if len(found) > 1:
            raise AmbiguityError(SEVERAL_SHEETS, "sheet", list(found))
        if found:
            return found.popitem()
    raise max(refused, key=lambda item: item[:2])[2]
