"""Why values rule a reading out, and what is said when none is left: the closest columns, and a remedy that fits."""

from cutline.data.truth import NoTruthError
from cutline.errors import InputError
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.column_names import Claim
from cutline.reading.layouts.proposal import Proposal, Side, Tables

GENERATED_TEXT = (
    "this is generated text beside references, with nothing to threshold. BLEU (sacrebleu) or ROUGE (rouge-score) "
    "suit it. A column of such scores beside a yes-or-no truth can be thresholded here."
)


def softness(truth: Side, tables: Tables) -> str | None:
    """The objection to a truth of fractions, unless the user has said where to cut it."""
    is_soft = any(one.content == "fractions" and not one.is_text and one.usual_classes > 2 for one in truth.fields)
    if not is_soft or tables.options.truth_above is not None:
        return None
    said = Message(
        "truth must be 0 or 1, and this one holds fractions. To cut soft truth, set ", Option("truth_above", 0.5), "."
    )
    return (
        said
        if tables.is_one_file
        else Message(
            said, " If each file holds one class's scores, name the positives' file with ", Option("positive"), "."
        )
    )


def sortedness(scores: Side) -> str | None:
    """The objection to scores that are listed best first, and so belong to other classes in every row."""
    sample = scores.sample
    is_telling = scores.claim < Claim.ASKED and scores.width > 2 and len(sample) >= 30
    if not is_telling or not (sample[:, :-1] >= sample[:, 1:]).all() or (sample[:, 1:] == sample[0, 1:]).all():
        return None
    return Message(
        "every row's scores are sorted, best first, so a column is not one class. Save a score for each class in a "
        "fixed order, or each row's labels as a list beside its scores. If the order is fixed, name them with ",
        Option("column"),
        ".",
    )


def truth_objection(scores: Side, truth: Side, tables: Tables) -> str | None:
    """To one column of classes: it is soft, or has more classes than these scores can tell apart."""
    field, is_cut = truth.first, tables.options.truth_above is not None and not truth.first.is_text
    if is_cut or field.content == "yes-no" or scores.first.is_sparse:
        return None
    # A column that is named as the truth may have a few damaged cells, which its own refusal will point out.
    classes = field.usual_classes if truth.claim >= Claim.NAMED else field.classes
    if classes <= scores.width + 1:  # one score tells two classes apart; beside several, one more may be "unknown"
        return softness(truth, tables)
    cut = "" if field.is_text or scores.width > 2 else Message(", or cut the truth with ", Option("truth_above"))
    return softness(truth, tables) or Message(
        f"the truth has {len(field.distinct):,} classes ({listing(field.distinct)}), but a row has only "
        f"{counted(scores.width, 'score')}. Save a score for every class",
        cut,
        ".",
    )


def check_both_are_there(scores: list[Side], truths: list[Side], tables: Tables) -> None:
    if not scores:
        raise no_scores(tables)
    named = [side for side in truths if side.claim >= Claim.NAMED]
    if named and all(one.content == "blank" for side in named for one in side.fields):
        raise NoTruthError(
            f"all of the truth ({named[-1]}) is blank. To flag unlabelled scores, use `cutline apply`; or name "
            "another column with ",
            Option("truth_column"),
            ".",
        )


def _is_generated_text(tables: Tables) -> bool:
    fields = {*tables.scores.fields, *tables.truth.fields}
    prose = [one.name for one in fields if one.is_prose]
    written = column_names.PREDICTED | {"generated", "generation", "candidate", "response", "summary", "translation"}
    has_both = any(column_names.has(name, written) or column_names.says_truth(name) for name in prose)
    answers = [one for one in fields if one.is_text and one.is_identifying and column_names.has(one.name, written)]
    return bool(prose and answers) or (len(prose) > 1 and (has_both or not tables.is_one_file))


def no_scores(tables: Tables) -> InputError:
    if _is_generated_text(tables):
        return InputError(GENERATED_TEXT)
    table = tables.scores
    hard = [one.name for one in table.fields if column_names.has(one.name, column_names.PREDICTED) or not one.named]
    hint = f"{listing(hard)}: hard predictions or classes, with nothing to threshold. " if hard else ""
    return InputError(
        f"no scores were found among {listing(table.by_name, 12) or 'its values'}. {hint}Save the logits or "
        "probabilities, or name their column with ",
        Option("column"),
        ".",
    )


def no_truth(tables: Tables) -> InputError:
    found = f"no truth was found among {listing(tables.truth.by_name, 12)}."
    if not tables.is_one_file:
        return InputError(f"{found} Name its column with ", Option("truth_column"), ".")
    return NoTruthError(
        f"{found} Give a file of true labels after the scores, or name their column with ", Option("truth_column"), "."
    )


def own_predictions(truth: Side) -> InputError:
    return NoTruthError(
        f"{quoted(truth.title)} is just the scores cut at the default threshold, like a model's own predictions. "
        "Give the true labels. If this column is the truth, set ",
        Option("truth_column", truth.title),
        ".",
    )


def as_read(proposal: Proposal) -> str:
    """The sentence that ends a refusal."""
    truth = f", and the truth from {proposal.truth}" if proposal.truth else ""
    return f"The scores were taken from {proposal.scores}{truth}."


def objected(proposal: Proposal, tables: Tables) -> InputError:
    if proposal.truth and proposal.truth.first.is_prose and _is_generated_text(tables):
        return InputError(GENERATED_TEXT)
    return InputError(proposal.objection or "", " ", as_read(proposal))


def nothing_fits(proposed: list[Proposal], ours: list[Side], theirs: list[Side], tables: Tables) -> InputError:
    def is_meant(truth: Side | None) -> bool:
        return truth is not None and (truth.claim >= Claim.NAMED or not truth.first.named or not tables.is_one_file)

    scores = max(ours, key=lambda side: (side.claim, len(side.fields)))
    meant = [one for one in proposed if is_meant(one.truth) or one.by_name]
    theirs = [side for side in theirs if is_meant(side) and side.members.isdisjoint(scores.members)]
    truth = max(theirs, key=lambda side: (side.claim, len(side.fields)), default=None)
    closest = max(meant, key=lambda one: (one.points, len(one.scores.fields)), default=None)
    is_only_a_part = closest and scores.is_group and not scores.loose and not closest.scores.is_group
    if closest and not (is_only_a_part and truth):
        return objected(closest, tables)
    if truth is None:
        return no_truth(tables)

    def told(side: Side) -> str:
        held = side.names or (side.first.distinct if side.first.is_vector and side is truth else ())
        return f"{quoted(side.title)}, {side.width} wide" + (f": {listing(held)}" if held else "")

    return InputError(
        f"the scores ({told(scores)}) do not match the truth ({told(truth)}). Give each label one name in both, list "
        "the classes in column order with ",
        Option("names"),
        ", or choose other columns with ",
        Option("column"),
        " and ",
        Option("truth_column"),
        ".",
    )
