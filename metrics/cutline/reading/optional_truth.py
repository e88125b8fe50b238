"""Files and data frames of scores that may have no truth."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.reading import NO_TRUTH
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import without_truth
from cutline.errors import AmbiguityError, InputError, located, message_of, reword
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import quoted
from cutline.reading import column_names, ranker
from cutline.reading.column_names import Claim
from cutline.reading.evidence import Trial
from cutline.reading.layouts.long_tables import widened
from cutline.reading.layouts.proposal import Side, Tables
from cutline.reading.loading import Frame, load_scores, source_of, summary_in, tables_in, with_origin
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source, damage_as
from cutline.reading.summary_file import is_summary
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


def load_unlabelled(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    """Read the scores of a file, and ignore any truth. `wanted` is the spec of some thresholds.

    Entities give a dataset with no true spans, and a summary is returned as it is.
    """
    source, options = source_of(file), options.without("truth_column") if options.truth_column == NO_TRUTH else options
    if (summary := summary_in(source, options)) is not None:
        return summary
    scores = load_scores(source, options, wanted, may_stay_sparse=True)
    with located(source.name):
        dataset = scores if isinstance(scores, Dataset) else without_truth(scores)
    return with_origin(dataset, [source], options.without("truth_column"))


def file_alone(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:  # TRANSITIONAL
    source = source_of(file)
    dataset = load_unlabelled(source, options, wanted)
    with located(source.name):
        return without_truth(dataset)


def load_with_any_truth(
    source: Source | Frame, options: ReadOptions, expecting: Expecting, load_labelled: Callable[[], Dataset]
) -> Dataset:
    """Return what `load_labelled` reads if `source` has truth, and otherwise its scores alone."""

    def scores_alone() -> Dataset:
        dataset = load_unlabelled(source, options, expecting.wanted)
        with located(source.name):
            return without_truth(dataset)

    if options.truth_column is not None:
        return scores_alone() if options.truth_column == NO_TRUTH else load_labelled()
    try:
        dataset = load_labelled()
    except NoTruthError as refusal:
        unlabelled = scores_alone()
        needs_truth = expecting.has_a_use_for_truth or SAMPLE_WEIGHT in unlabelled.columns
        if needs_truth and unlabelled.has_rows and _names_a_truth(source, options, expecting):
            raise _with_a_way_out(refusal) from None  # a blank truth column may come from a join that failed
        return unlabelled
    except InputError as refusal:
        is_for_spans = expecting.wanted is not None and expecting.wanted.task == "spans"
        if is_for_spans or (isinstance(source, Source) and is_summary(source)):
            raise
        if not _holds_truth(source, options, expecting):
            return scores_alone()
        raise _with_a_way_out(refusal) from None
    column = dataset.reading.truth_column
    is_certain = not dataset.has_score_matrix or (column is not None and expecting.is_named_as_truth(column))
    if is_certain or _holds_truth(source, options, expecting):  # the first test spares most files a second reading
        return dataset
    if column in expecting.spoken_for:
        return scores_alone()
    message = Message(
        f"Assumed: these rows have no truth. If {dataset.reading.truth} is their truth, name it with ",
        Option("truth_column"),
        ".",
    )
    return scores_alone().with_reading([Finding("truth-passed-over", message, severity="warning")])


def _with_a_way_out(refusal: InputError) -> InputError:
    reword(refusal, message_of(refusal), " To use the scores alone, set ", Option("truth_column", NO_TRUTH), ".")
    return refusal


def _names_a_truth(source: Source | Frame, options: ReadOptions, expecting: Expecting) -> bool:
    return any(map(expecting.names_a_truth, tables_in(source, options)))


def _holds_truth(source: Source | Frame, options: ReadOptions, expecting: Expecting) -> bool:
    tables = tables_in(source, options)
    with located(source.name), damage_as("data"):
        is_one_plain_table = len(tables) == 1 and "long" not in widened(tables[0]).facts
        return not is_one_plain_table or expecting.holds_truth(tables[0], options)
