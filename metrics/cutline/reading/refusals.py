"""The error messages for files whose columns cannot be read as scores and truth.

An *objection* is a message that says why one proposal is invalid. It is stored in `Proposal.objection`, and is shown
only if no better proposal is found. The other functions build the errors for that case.
"""

from collections.abc import Sequence

from cutline.data.truth import NoTruthError
from cutline.errors import InputError
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.column_names import Rating, has_word
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.table import Table

COLUMN, TRUTH_COLUMN = Option("column"), Option("truth_column")
GENERATED = column_names.PREDICTED | {"generated", "generation", "candidate", "response", "summary", "translation"}
GENERATED_TEXT = (
    "this is generated text beside references, with nothing to threshold. Use BLEU (sacrebleu) or ROUGE (rouge-score) "
    "for it. A column of such scores beside a yes-or-no truth can be thresholded here."
)


class NoScoresError(InputError):
    """No column could hold the scores. The file may be the truth of another file."""


def soft_truth_objection(truth: ColumnCandidate, tables: InputTables) -> str | None:
    """Return an objection if the truth has soft values such as 0.7 and `truth_above` is not set, or else None."""
    is_soft = any(field.has_fractions and not field.is_text and field.usual_classes > 2 for field in truth.fields)
    if not is_soft or tables.options.truth_above is not None:
        return None
    cause = "truth must be 0 or 1, and this one holds fractions."
    message = Message(cause, " To cut soft truth, set ", Option("truth_above", 0.5), ".")
    hint = Message(" If each file holds one class's scores, name the positives' file with ", Option("positive"), ".")
    return message if tables.is_one_file else message + hint


def sorted_scores_objection(scores: ColumnCandidate) -> str | None:
    """Return an objection if every row's scores are in descending order, and otherwise None.

    Such scores are a top-k list, in which a column does not belong to one fixed class.
    """
    sample = scores.sample
    if scores.rating == Rating.REQUESTED or scores.width <= 2 or len(sample) < 30:
        return None
    if not (sample[:, :-1] >= sample[:, 1:]).all() or (sample[:, 1:] == sample[0, 1:]).all():
        return None
    advice = (
        "every row's scores are sorted, best first, so a column is not one class. Save a score for each class in a "
        "fixed order, or each row's labels as a list beside its scores. If the order is fixed, name them with "
    )
    return Message(advice, COLUMN, ".")


def class_column_objection(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> str | None:
    """Return an objection if a column of true classes holds fractions, or has too many classes for the score columns.

    Return None if the column is acceptable.
    """
    field = truth.first
    will_be_cut = tables.options.truth_above is not None and not field.is_text
    if will_be_cut or field.content == "yes-no" or scores.first.is_sparse:
        return None
    if objection := soft_truth_objection(truth, tables):
        return objection
    # A column that is named as the truth may have a few damaged cells, which a later error points out.
    classes = field.usual_classes if truth.rating >= Rating.NAMED else field.classes
    classes -= tables.options.out_of_scope is not None
    if classes <= scores.width + 1:  # one score separates two classes; with several, one more may mean "unknown"
        return None
    cause = (
        f"the truth has {len(field.distinct):,} classes ({listing(field.distinct)}), but a row has only "
        f"{counted(scores.width, 'score')}."
    )
    cut = "" if field.is_text or scores.width > 2 else Message(", or cut the truth with ", Option("truth_above"))
    return Message(cause, " Save a score for every class", cut, ".")


def check_scores_and_truth_exist(
    scores: list[ColumnCandidate], truths: list[ColumnCandidate], tables: InputTables
) -> None:
    """Refuse tables that have no candidate for the scores, or whose columns named as truth are all blank."""
    if not scores:
        raise no_scores(tables)
    named = [truth for truth in truths if truth.rating >= Rating.NAMED]
    if named and all(field.content == "blank" for truth in named for field in truth.fields):
        cause = f"all of the truth ({named[-1]}) is blank. To flag unlabelled scores, use `cutline apply`."
        raise NoTruthError(cause, " If the truth is in another column, name it with ", TRUTH_COLUMN, ".")


def _is_generated_text(tables: InputTables) -> bool:
    """Return whether the tables look like a text generator's output and its references."""
    fields = {*tables.scores.fields, *tables.truth.fields}
    prose = [field.name for field in fields if field.is_prose]
    if prose and any(field.is_text and field.is_identifying and has_word(field.name, GENERATED) for field in fields):
        return True
    prose_has_role = any(has_word(name, GENERATED) or column_names.suggests_truth(name) for name in prose)
    return len(prose) > 1 and (prose_has_role or not tables.is_one_file)


def no_such_column(name: str, table: Table) -> InputError:
    return InputError(f"there is no column {quoted(name)}. The columns are {listing(table.by_name, 20)}.")


def no_scores(tables: InputTables) -> InputError:
    """Return the error for tables in which no column could be the scores."""
    if _is_generated_text(tables):
        return InputError(GENERATED_TEXT)
    table = tables.scores
    if reason := table.facts.get("why_no_scores"):
        return NoScoresError(str(reason))
    cause = f"no scores were found among {listing(table.by_name, 12) or 'its values'}."
    hard = [field.name for field in table.fields if has_word(field.name, column_names.PREDICTED) or not field.named]
    if hard:
        cause += f" {listing(hard)}: hard predictions or classes, with nothing to threshold."
    return NoScoresError(cause, " Save the logits or probabilities, or name their column with ", COLUMN, ".")


def no_truth(tables: InputTables) -> InputError:
    """Return the error for tables in which no column could be the truth. For a single file, it is a `NoTruthError`."""
    cause = f"no truth was found among {listing(tables.truth.by_name, 12)}."
    if not tables.is_one_file:
        return InputError(cause, " Name its column with ", TRUTH_COLUMN, ".")
    advice = " Give a file of true labels after the scores, or name their column with "
    return NoTruthError(cause, advice, TRUTH_COLUMN, ".")


def own_predictions(truth: ColumnCandidate) -> InputError:
    """Return the error for a truth candidate that equals the model's decisions at the default threshold."""
    cause = f"{quoted(truth.title)} is just the scores cut at the default threshold, like a model's own predictions."
    advice = " Give the true labels, or the file with the model's mistakes too. If this column is the truth, set "
    return NoTruthError(cause, advice, Option("truth_column", truth.title), ".")


def columns_used(proposal: Proposal) -> str:
    """Return a sentence that says which columns were being read, for the end of an error."""
    truth = f", and the truth from {proposal.truth}" if proposal.truth else ""
    return f"The scores were taken from {proposal.scores}{truth}."


def objection_error(proposal: Proposal, tables: InputTables) -> InputError:
    """Return an error with the proposal's objection and the names of its columns."""
    if proposal.truth and proposal.truth.first.is_prose and _is_generated_text(tables):
        return InputError(GENERATED_TEXT)
    is_truth_a_guess = (
        proposal.truth is not None and proposal.truth.first.named and proposal.truth.rating < Rating.NAMED
    )
    advice = Message(" If the truth is in another column, name it with ", TRUTH_COLUMN, ".") if is_truth_a_guess else ""
    return InputError(proposal.objection or "", " ", columns_used(proposal), advice)


def nothing_fits(
    proposals: list[Proposal], all_scores: list[ColumnCandidate], all_truths: list[ColumnCandidate], tables: InputTables
) -> InputError:
    """Return the error for tables with no valid proposal. It describes the columns that the user probably meant."""
    scores = max(all_scores, key=_prominence)
    truths = [truth for truth in all_truths if _is_meant_as_truth(truth, tables)]
    truths = [truth for truth in truths if truth.members.isdisjoint(scores.members)]
    meant = [proposal for proposal in proposals if proposal.by_name or _is_meant_as_truth(proposal.sides[1], tables)]
    if closest := max(meant, key=lambda proposal: (proposal.points, len(proposal.scores.fields)), default=None):
        ignores_named_group = scores.is_group and not scores.is_loose and not closest.scores.is_group
        if not (ignores_named_group and truths):
            return objection_error(closest, tables)
    return _labels_differ(scores, max(truths, key=_prominence)) if truths else no_truth(tables)


def _prominence(candidate: ColumnCandidate) -> tuple[int, int]:
    """Return a sort key that is highest for the best-rated candidate, and then for the one with the most fields."""
    return candidate.rating, len(candidate.fields)


def _is_meant_as_truth(truth: ColumnCandidate, tables: InputTables) -> bool:
    """Return whether the user probably meant this as the truth: it is named so, has no name, or has its own file."""
    return truth.rating >= Rating.NAMED or not truth.first.named or not tables.is_one_file


def _labels_differ(scores: ColumnCandidate, truth: ColumnCandidate) -> InputError:
    """Return the error for scores and truth whose labels do not match."""

    def describe(columns: ColumnCandidate, labels: Sequence[str] | None) -> str:
        return f"{quoted(columns.title)}, {columns.width} wide" + (f": {listing(labels)}" if labels else "")

    true_labels = truth.names or (truth.first.distinct if truth.first.is_vector else None)
    cause = f"the scores ({describe(scores, scores.names)}) do not match the truth ({describe(truth, true_labels)})."
    rename = Message(" Give each label the same name in both, list the classes in column order with ", Option("names"))
    return InputError(cause, rename, ", or choose other columns with ", COLUMN, " and ", TRUTH_COLUMN, ".")
