"""Reads files and data frames that may have no truth, and decides whether they have any."""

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
from cutline.reading.column_names import Rating
from cutline.reading.layouts.long_tables import pivot_if_long
from cutline.reading.loading import Frame, load_scores, source_of, summary_in, tables_in, with_origin
from cutline.reading.proposal import ColumnCandidate, InputTables
from cutline.reading.proposal_check import ProposalCheck
from cutline.reading.source import Source, damage_as
from cutline.reading.summary_file import is_summary
from cutline.reading.table import Table
from cutline.rule.names import positions_of
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import ScoreSpec


@dataclass(frozen=True)
class FileContext:
    """What the caller knows about a file before it is read, which helps to decide whether the file has truth.

    Attributes:
        wanted: The task and labels of the thresholds that will be applied to the file, if there are any.
        other_columns: The names of columns that cannot be the truth because they have another use, such as slicing.
        needs_truth: Whether the caller has a constraint to check against the truth. If so, a column that only might be
            the truth raises an `AmbiguityError`. If not, such a column is ignored.
    """

    wanted: ScoreSpec | None = None
    other_columns: Collection[object] = ()
    needs_truth: bool = False

    def is_named_as_truth(self, name: str) -> bool:
        """Return whether a column `name` indicates the truth, by a word such as "label" or by a label of `wanted`."""
        rating, subject = column_names.truth_rating(name), column_names.subject(name)
        is_a_label = bool(self.wanted and subject and positions_of([subject], self.wanted.names)[0] >= 0)
        if rating is None or name in self.other_columns:
            return False
        return rating >= Rating.NAMED or (is_a_label and not column_names.suggests_scores(name))

    def names_a_truth(self, table: Table) -> bool:
        """Return whether some column of `table` is named as the truth, and does not hold fractions."""
        could_be_truth = (field for field in table.fields if field.named and field.content != "fractions")
        return any(self.is_named_as_truth(field.name) for field in could_be_truth)

    def holds_truth(self, table: Table, options: ReadOptions) -> bool:
        """Return whether `table` has truth.

        A column that is named as the truth always counts. Another column counts if the ranker chooses it, and either
        its labels match the scores' by name, or it has no name, or the scores clearly predict it.
        """
        if self.names_a_truth(table):
            return True
        table = replace(table, fields=tuple(field for field in table.fields if field.name not in self.other_columns))
        tables = InputTables(table, table, options)
        try:
            proposal = ranker.choose(tables).proposal
        except InputError:
            return False
        truth = proposal.sides[1]
        if proposal.by_name or not truth.first.named:
            return True
        if not self._has_the_wanted_classes(truth):
            return False
        is_predicted = ProposalCheck(proposal, tables).skill.is_clear
        if self.needs_truth and not is_predicted:
            cause = f"the scores do not predict {quoted(truth.title)}, so either the model is broken or the truth is"
            raise AmbiguityError(cause, "truth_column", [truth.title, NO_TRUTH])
        return is_predicted

    def _has_the_wanted_classes(self, truth: ColumnCandidate) -> bool:
        """Return False only if the truth holds text, and none of its values is a label or class of `wanted`."""
        if self.wanted is None or truth.first.content != "text":
            return True
        classes = (*self.wanted.names, *(self.wanted.head.classes if self.wanted.head else ()))
        return max(positions_of(truth.first.distinct, classes), default=-1) >= 0


def load_unlabelled(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    """Read the scores of a file as a dataset, and ignore any truth. `wanted` is as for `load_scores`.

    A file of entities gives a dataset with no true spans. A summary is returned unchanged, even if it has truth.
    """
    source = source_of(file)
    if options.truth_column == NO_TRUTH:
        options = options.without("truth_column")
    if (summary := summary_in(source, options)) is not None:
        return summary
    scores = load_scores(source, options, wanted, may_stay_sparse=True)
    with located(source.name):
        dataset = scores if isinstance(scores, Dataset) else without_truth(scores)
    return with_origin(dataset, [source], options.without("truth_column"))


def load_with_any_truth(
    source: Source | Frame, options: ReadOptions, context: FileContext, load_labelled: Callable[[], Dataset]
) -> Dataset:
    """Return a dataset with truth if `source` has truth, and otherwise a dataset of its scores alone.

    `load_labelled` is a function that reads `source` with its truth.
    """

    def scores_alone() -> Dataset:
        dataset = load_unlabelled(source, options, context.wanted)
        with located(source.name):
            return without_truth(dataset)

    if options.truth_column is not None:
        return scores_alone() if options.truth_column == NO_TRUTH else load_labelled()
    try:
        dataset = load_labelled()
    except NoTruthError as refusal:
        unlabelled = scores_alone()
        needs_truth = context.needs_truth or SAMPLE_WEIGHT in unlabelled.columns
        if needs_truth and unlabelled.has_rows and any(map(context.names_a_truth, tables_in(source, options))):
            raise _with_remedy(refusal) from None  # a blank truth column may come from a join that failed
        return unlabelled
    except InputError as refusal:
        is_for_spans = context.wanted is not None and context.wanted.scores_spans
        if is_for_spans or (isinstance(source, Source) and is_summary(source)):
            raise
        if not _holds_truth(source, options, context):
            return scores_alone()
        raise _with_remedy(refusal) from None
    column = dataset.reading.truth_column
    is_certain = not dataset.has_score_matrix or (column is not None and context.is_named_as_truth(column))
    if is_certain or _holds_truth(source, options, context):  # the first test spares most files a second reading
        return dataset
    if column in context.other_columns:
        return scores_alone()
    message = Message(
        f"Assumed: these rows have no truth. If {dataset.reading.truth} is their truth, name it with ",
        Option("truth_column"),
        ".",
    )
    return scores_alone().with_reading([Finding("truth-passed-over", message, severity="warning")])


def _with_remedy(refusal: InputError) -> InputError:
    """Extend an error about the truth with a sentence on how to read only the scores, and return that error."""
    reword(refusal, message_of(refusal), " To use the scores alone, set ", Option("truth_column", NO_TRUTH), ".")
    return refusal


def _holds_truth(source: Source | Frame, options: ReadOptions, context: FileContext) -> bool:
    """Return whether `source` has truth. Several sheets, or a long table, are assumed to have it."""
    tables = tables_in(source, options)
    with located(source.name), damage_as("data"):
        is_one_plain_table = len(tables) == 1 and "long" not in pivot_if_long(tables[0]).facts
        return not is_one_plain_table or context.holds_truth(tables[0], options)
