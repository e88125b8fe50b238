"""Files and data frames of scores that may have no truth."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import NO_ROWS, NO_TRUTH, without_truth
from cutline.errors import AmbiguityError, InputError, located, message_of, reword
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import quoted
from cutline.reading import column_names, ranker
from cutline.reading.column_names import Claim
from cutline.reading.evidence import Trial
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.layouts.long_tables import widened
from cutline.reading.layouts.proposal import Side, Tables
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import load_dataset, load_scores, read_scores, tables_in
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source, damage_as
from cutline.reading.summary_file import is_summary, read_summary
from cutline.reading.table import Table
from cutline.rule.names import positions_of
from cutline.rule.spec import ScoreSpec


@dataclass(frozen=True)
class Expecting:
    """What is known of a file before it is read."""

    wanted: ScoreSpec | None = None  # what some thresholds are for
    spoken_for: Collection[object] = ()  # columns with another role, such as the slices
    has_a_use_for_truth: bool = False  # so that a doubt is a question, where it would else be no truth
    tuned_column: str | None = None  # as in `ReadOptions`

    def is_named_as_truth(self, name: str) -> bool:
        claim, subject = column_names.truth_claim(name), column_names.subject(name)
        is_a_label = bool(self.wanted and subject and positions_of([subject], self.wanted.names)[0] >= 0)
        if claim is None or name in self.spoken_for:
            return False
        return claim >= Claim.NAMED or (is_a_label and not column_names.says_scores(name))

    def names_a_truth(self, table: Table) -> bool:
        could_be_truth = (one for one in table.fields if one.named and one.content != "fractions")
        return any(self.is_named_as_truth(one.name) for one in could_be_truth)

    def holds_truth(self, table: Table, options: ReadOptions) -> bool:
        """A column whose name says nothing must have fitting values, and be one that the scores predict."""
        if self.names_a_truth(table):
            return True
        table = replace(table, fields=tuple(one for one in table.fields if one.name not in self.spoken_for))
        tables = Tables(table, table, options)
        try:
            proposal = ranker.choose(tables).proposal
        except InputError:
            return False
        truth = proposal.sides[1]
        if proposal.by_name or not truth.first.named:
            return True
        if not self._has_our_classes(truth):
            return False
        is_predicted = Trial(proposal, tables).skill.is_clear
        if self.has_a_use_for_truth and not is_predicted:
            cause = f"the scores do not predict {quoted(truth.title)}, so either the model is broken or the truth is"
            raise AmbiguityError(cause, "truth_column", [truth.title, NO_TRUTH])
        return is_predicted

    def _has_our_classes(self, truth: Side) -> bool:
        if self.wanted is None or truth.first.content != "text":
            return True
        classes = (*self.wanted.names, *(self.wanted.head.classes if self.wanted.head else ()))
        return max(positions_of(truth.first.distinct, classes), default=-1) >= 0


def file_alone(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    """As `without_truth` gives it. `wanted` is what some thresholds are for."""
    source = Source.of(file)
    with located(source.name):
        if not is_summary(source):
            scores = load_scores(source, options, wanted, may_stay_sparse=True)
            return without_truth(scores).with_reading(files=[source.name])
        if options != ReadOptions():
            raise InputError("a summary already holds its reading. Give it with no options.")
        return read_summary(source).with_reading(files=[source.name])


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
    return file_alone(source, options, expecting.wanted).with_reading(notes)


def _with_a_way_out(refusal: InputError) -> InputError:
    reword(refusal, message_of(refusal), " To use the scores alone, set ", Option("truth_column", NO_TRUTH), ".")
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
