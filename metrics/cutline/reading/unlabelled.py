"""Files and data frames of scores that may have no truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from cutline.core.dataset import Dataset
from cutline.core.finding import Finding
from cutline.core.population import SAMPLE_WEIGHT
from cutline.core.truth import NoTruthError
from cutline.core.unlabelled import NO_ROWS, NO_TRUTH, without_truth
from cutline.errors import InputError, located
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.layouts.long_tables import widened
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import load_dataset, load_scores, read_scores, tables_in
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source, damage_as
from cutline.reading.summary_file import is_summary, read_summary
from cutline.reading.truth_or_none import Expecting
from cutline.rule.spec import ScoreSpec


def file_alone(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    """As `without_truth` gives it. `wanted` is what some thresholds are for."""
    source = Source.of(file)
    with located(source.name):
        if not is_summary(source):
            scores = load_scores(source, options, wanted, may_stay_sparse=True)
            return without_truth(scores).described(files=[source.name])
        if options != ReadOptions():
            raise InputError("a summary already holds its reading. Give it with no options.")
        return read_summary(source).described(files=[source.name])


def labelled_or_not(
    file: Any, options: ReadOptions, expecting: Expecting, read: Callable[[Source], Dataset] | None = None
) -> Dataset:
    """`read` stands in for `load_dataset`. With the truth's column given as "none", there is none."""
    source, read = Source.of(file), read or (lambda source: load_dataset(source, None, options))
    is_for_spans = expecting.wanted is not None and expecting.wanted.task == "spans"
    if options.truth_column == NO_TRUTH:
        return file_alone(source, replace(options, truth_column=None), expecting.wanted)
    if options.truth_column is not None:
        return read(source)
    try:
        dataset = read(source)
    except NoTruthError as refusal:
        alone = file_alone(source, options, expecting.wanted)
        needs_it = expecting.has_a_use_for_truth or SAMPLE_WEIGHT in alone.columns
        if needs_it and alone.has_rows and _names_a_truth(source, options, expecting):  # as after a join that failed
            raise _with_a_way_out(refusal) from None
        return alone
    except InputError as refusal:
        if is_for_spans or is_summary(source):
            raise
        if not _holds_truth(source, options, expecting):
            return file_alone(source, options, expecting.wanted)
        raise _with_a_way_out(refusal) from None
    truth = str(dataset.reading.get("truth"))
    is_plain = not (dataset.has_rows and dataset.has_negatives) or expecting.is_named_as_truth(truth.strip("'"))
    if is_plain or _holds_truth(source, options, expecting):  # the first spares most files a second reading
        return dataset
    message = f"Assumed: these rows have no truth. If {truth} is their truth, name it with --truth-column."
    is_another_column = truth.strip("'") in expecting.spoken_for
    notes = [] if is_another_column else [Finding("truth-passed-over", message, severity="warning")]
    return file_alone(source, options, expecting.wanted).described(notes)


def _with_a_way_out(refusal: InputError) -> InputError:
    refusal.args = (f"{refusal} To go by the scores alone, add --truth-column {NO_TRUTH}.",)
    return refusal


def _names_a_truth(source: Source, options: ReadOptions, expecting: Expecting) -> bool:
    return any(map(expecting.names_a_truth, tables_in(source, options)))


def _holds_truth(source: Source, options: ReadOptions, expecting: Expecting) -> bool:
    tables = tables_in(source, options)
    with located(source.name), damage_as("data"):
        is_one_plain_table = len(tables) == 1 and "long" not in widened(tables[0]).facts
        return not is_one_plain_table or expecting.holds_truth(tables[0], options)


def frame_alone(frame: Any, options: ReadOptions, wanted: ScoreSpec | None) -> Dataset:
    """Its scores are found as a file's are, and its other columns are kept."""
    if frame.empty:
        raise InputError(NO_ROWS)
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    columns = [_as_arrow(frame.iloc[:, at]) for at in range(frame.shape[1])]
    table = from_arrow(pa.Table.from_arrays(columns, list(map(str, frame.columns))))
    return without_truth(read_scores(reshaped(table), options, wanted))


def _as_arrow(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # of mixed types, as ids can be
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)
