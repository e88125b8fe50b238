"""From arrays to a dataset: decides the task and the kind of score, and validates once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline import limits
from cutline.arrays import Array, as_numbers, unbatched
from cutline.core import tags
from cutline.core import truth as truths
from cutline.core.dataset import Dataset
from cutline.core.finding import Finding
from cutline.core.matrix import MatrixDataset, MulticlassDataset
from cutline.core.scores import Scores
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import NO, YES, class_of_column, classes_of_columns, place_of_class, positions_of, spelled
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS, BinaryHead, ScoreSpec


@dataclass(frozen=True)
class ArrayHints:
    """What the caller, or the file's own names, say about the arrays."""

    names: Sequence[str] | None = None
    kind: str | None = None
    task: str | None = None
    positive: object = None
    truth_above: float | None = None
    strict: bool = False
    overlap: bool = False
    subject: str | None = None  # what a yes-or-no truth column is about, such as "fraud"
    scored_class: str | None = None  # the class that a single score column names
    lower_is_positive: bool = False
    guessed: frozenset[str] = frozenset()  # "kind" or "direction", if only a name suggests it: a rule may overrule that

    def __post_init__(self) -> None:
        if self.kind not in (None, *KINDS):
            raise InputError(f"the kind of score is one of {listing(KINDS)}, not {quoted(self.kind)}.")
        if self.task not in (None, *TASKS):
            raise InputError(f"the task is one of {listing(TASKS)}, not {quoted(self.task)}.")
        if self.names is not None and len(set(self.names)) < len(self.names):
            twice = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"the label {listing(twice)} is named more than once. Give each label its own name.")


def build(scores: Array, truth: Array, hints: ArrayHints) -> Dataset:
    if scores.ndim == 0 or truth.ndim == 0:
        raise InputError("scores and truth must each be an array, a tensor, a data frame or a list, one entry a row.")
    if scores.size == 0 or len(truth) == 0:
        raise InputError(f"there is nothing to evaluate: the scores are empty (shape {scores.shape}). Save some rows.")
    if hints.lower_is_positive and hints.kind is None:
        hints = replace(hints, kind="raw")
    if scores.ndim == 3 and scores.shape[1] == 1 and truth.shape != scores.shape[:2]:
        scores, truth = scores[:, 0], truth[:, 0] if truth.ndim == 3 else truth
    if scores.ndim == 3 and scores.shape == truth.shape:  # batches x rows x labels
        scores, truth = (side.reshape(-1, side.shape[2]) for side in (scores, truth))
    if tags.holds_tokens(scores):
        _check_rows(scores, truth)
        if hints.task not in (None, "spans"):
            raise InputError(f"scores for each token make the task spans, not {hints.task}. Leave --task out.")
        if hints.lower_is_positive:
            raise InputError("lower cannot be positive for the scores of tokens. Leave --lower-is-positive out.")
        return tags.build_spans(scores, truth, hints.names, hints.kind, hints.strict, hints.overlap)
    if hints.task == "spans":
        raise InputError(f"spans need tags, offsets or rows x tokens x tags scores, not shape {scores.shape}.")
    if (whole := unbatched(scores)) is not scores or len(scores) != len(truth):
        scores, truth = whole, unbatched(truth)
    if (
        truth.ndim == 2 and len(truth) != len(scores) == truth.size and len(truth) > 1
    ):  # equally long batches of classes
        truth = truth.reshape(-1)
    scores = as_numbers(scores, "scores")
    if scores.ndim > 2 or truth.ndim > 2:
        raise InputError(f"scores of shape {scores.shape} and truth of shape {truth.shape} are not rows x labels.")
    _check_rows(scores, truth)
    scores = scores.reshape(len(scores), -1)
    limits.check_shape(*scores.shape)
    return _build_grid(scores, truths.cut_soft(truth, hints.truth_above), hints)


def _check_rows(scores: Array, truth: Array) -> None:
    if len(scores) != len(truth):
        turned = scores.ndim == 2 and scores.shape[1] == len(truth)
        remedy = "Transpose the scores" if turned else "If the last batch was dropped, save both in the same loop"
        raise InputError(f"{counted(len(scores), 'row')} of scores but {len(truth):,} of truth. {remedy}.")


def _build_grid(scores: Array, truth: Array, hints: ArrayHints) -> MatrixDataset:
    width, notes = scores.shape[1], []
    if hints.names is not None and len(hints.names) != width and (width, len(hints.names)) != (1, 2):
        raise InputError(f"{counted(len(hints.names), 'name')} for {width} score columns. Give one name a column.")
    if truth.ndim == 2 and truth.dtype.kind in "OU" and truth.shape[1] > 1 and _names_labels(truth, hints):
        truth = np.fromiter(map(list, truth), object, len(truth))
    listed = truths.is_label_lists(truth)
    if listed:
        truth, names, unscored = truths.from_label_lists(truth, hints.names, width)
        hints = replace(hints, names=names)
        if unscored:
            message = f"The truth also lists {listing(unscored)}, with no score column, so no figure counts that."
            notes.append(Finding("labels-left-out", message, severity="warning"))
    elif truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    if truth.ndim == 2 and truth.shape[1] != width:
        raise InputError(
            f"{counted(width, 'column')} of scores but {truth.shape[1]} of truth. Save one truth column for each label."
        )
    task = hints.task or ("multilabel" if truth.ndim == 2 else "binary" if width <= 2 else "multiclass")
    if task == "binary" and width > 2:
        raise InputError(f"a binary task has one or two score columns, not {width}. Choose one with --column.")
    if task == "multiclass" and width < 2:
        raise InputError("a multi-class task needs a score column for each class, and there is only one.")
    if hints.positive is not None and task != "binary":
        raise InputError(f"--positive chooses a class of a binary task, and this task is {task}. Leave it out.")
    if truth.ndim == 2 and task != "multilabel":
        truth = truth[:, 0] if width == 1 else _one_class_a_row(truth, hints)
    grid = {"multilabel": _multilabel, "binary": _binary, "multiclass": _multiclass}[task](scores, truth, hints)
    return grid.described([*notes, *_unknown_truth(grid)])


def _names_labels(truth: Array, hints: ArrayHints) -> bool:
    """Whether a block of words is label lists that happen to be equally long, rather than yes and no."""
    words = {spelled(cell) for cell in truth[:100].flat}
    return bool(words & set(hints.names or ())) and not {w.lower() for w in words} <= YES | NO


def _one_class_a_row(matrix: Array, hints: ArrayHints) -> Array:
    names = hints.names or [str(at) for at in range(matrix.shape[1])]
    truth = truths.yes_or_no(matrix, names)
    held, unknown = (truth == 1).sum(axis=0), (truth < 0).any(axis=0)
    bad = np.flatnonzero((held > 1) | ((held == 0) & ~unknown))
    if len(bad):
        raise InputError(f"row {bad[0] + 1} has {held[bad[0]]} true labels, not one. Use --task multilabel.")
    return np.array([*names, ""], object)[np.where(held, truth.argmax(axis=0), -1)]


def _dataset(
    scores: Array, truth: Array, hints: ArrayHints, task: str, names: Sequence[str], named: bool, guess: str | None
) -> MatrixDataset:
    spec = _spec(hints, task, names, named)
    shape = MulticlassDataset if task == "multiclass" else MatrixDataset
    return shape.of(Scores.of(scores, spec), truth, notes=_guess_note(guess))


def _spec(hints: ArrayHints, task: str, names: Sequence[str], named: bool) -> ScoreSpec:
    unstated = {"positive"} if hints.positive is None else set()
    unstated |= set() if hints.lower_is_positive else {"direction"}
    guessed = hints.guessed | unstated
    return ScoreSpec(task, hints.kind, tuple(names), named, lower_is_positive=hints.lower_is_positive, guessed=guessed)


def _guess_note(guess: str | None) -> tuple[Finding, ...]:
    return (
        (Finding("class-order", f"Assumed: {guess}. If not, list them with --names.", severity="warning"),)
        if guess
        else ()
    )


def _one_hot(indices: Array, width: int) -> Array:
    truth = np.zeros((width, len(indices)), np.int8)
    truth[indices, np.arange(len(indices))] = 1
    truth[:, indices < 0] = -1
    return truth


def _multilabel(scores: Array, truth: Array, hints: ArrayHints) -> MatrixDataset:
    width, guess = scores.shape[1], None
    names = list(hints.names or (f"label_{at}" for at in range(width)))[-width:]
    if truth.ndim == 1 and width > 1:
        indices, names, guess = truths.class_indices(truths.Classes.of(truth), hints.names, width)
        known = _one_hot(indices, width)
    else:
        known = truths.yes_or_no(truth.reshape(len(truth), width), names)
    return _dataset(scores, known, hints, "multilabel", names, hints.names is not None, guess)


def _multiclass(scores: Array, truth: Array, hints: ArrayHints) -> MatrixDataset:
    width = scores.shape[1]
    indices, names, guess = truths.class_indices(truths.Classes.of(truth), hints.names, width)
    named = names != [str(at) for at in range(width)]
    return _dataset(scores, _one_hot(indices, width), hints, "multiclass", names, named, guess)


def _binary(scores: Array, truth: Array, hints: ArrayHints) -> MatrixDataset:
    classes, width = truths.two_classes(truth), scores.shape[1]
    if len(classes.names) > 2:
        raise InputError(
            f"the truth has {len(classes.names):,} classes ({listing(classes.names)}), but there "
            f"{'is one score' if width == 1 else 'are two scores'} a row. Save a score for every class, or cut the "
            "truth with --truth-above X."
        )
    plain = all(name.lower() in YES | NO for name in classes.names)
    pair = hints.names if hints.names and len(hints.names) == 2 else None
    pair = _classes_in_column_order(pair, classes.names, plain)
    codes, names, guess = (
        _in_column_order(classes, pair, plain) if width == 2 or pair else _both_classes(classes, plain)
    )
    scored = hints.scored_class or (hints.names[0] if hints.names and not pair else None)
    at = _positive(names, hints.positive, scored, numbered=plain)
    known = (codes == at).view(np.int8)[None]
    if codes.min() < 0:
        known[0, codes < 0] = -1
    anonymous = names[at].lower() in YES and not pair
    name = (hints.names[0] if hints.names else hints.subject or "positive") if anonymous else names[at]
    spec = _spec(hints, "binary", [name], not anonymous)
    both = (names[0], names[1] if len(names) > 1 else "")
    scored_place = _scored_place(scored, both) if width == 1 and not hints.lower_is_positive else None
    head = BinaryHead(both, at, width, turned=scored_place == 1 - at)
    spec = replace(spec, head=head, guessed=spec.guessed | ({"scored"} if scored_place is None else set()))
    return MatrixDataset.of(Scores.of(scores, spec), known, notes=_guess_note(guess))


def _classes_in_column_order(pair: Sequence[str] | None, classes: list[str], plain: bool) -> Sequence[str] | None:
    """Columns called prob_1 and prob_0 stand for the classes 1 and 0. Other names are kept as they are."""
    both = ["0", "1"] if plain else classes
    if pair is None or len(both) < 2 or any(place_of_class(name, both) is not None for name in pair):
        return pair
    order = classes_of_columns(pair, both)
    is_as_expected = order == (0, 1) and plain
    return pair if order is None or is_as_expected else [both[at] for at in order]


def _in_column_order(
    classes: truths.Classes, pair: Sequence[str] | None, plain: bool
) -> tuple[Array, list[str], str | None]:
    """Each row's class as a column number, the two columns' classes, and how they were matched if it was a guess."""
    if not plain or (pair and min(positions_of(classes.names, pair), default=0) >= 0):
        return truths.class_indices(classes, pair, 2)
    yes_first = pair is not None and pair[0].lower() in YES
    columns = np.array([(name.lower() in YES) != yes_first for name in classes.names] + [-1], np.int8)
    return columns[classes.codes], list(pair or ("0", "1")), None


def _both_classes(classes: truths.Classes, plain: bool) -> tuple[Array, list[str], None]:
    """For a lone score column. A yes-or-no truth has two classes even if only one occurs."""
    names = list(classes.names)
    if plain and len(names) < 2:
        names.append("1" if not names or names[0].lower() in NO else "0")
    return classes.codes, names, None


def _scored_place(scored: str | None, classes: Sequence[str]) -> int | None:
    return None if scored is None else class_of_column(scored, classes)


def _positive(names: list[str], asked: object, scored: str | None, numbered: bool) -> int:
    """Which of the one or two classes is positive."""
    yes = [at for at, name in enumerate(names) if name.lower() in YES]
    if asked is not None:
        word = spelled(asked)
        at = positions_of([word], names)[0]
        if at < 0 and word.lower() in YES | NO and (numbered or yes):
            at = yes[0] if yes else 1
            return at if word.lower() in YES else 1 - at
        if at < 0 and len(names) < 2:
            names.append(word)
            return len(names) - 1
        if at < 0:
            raise InputError(f"the positive class {quoted(word)} is not in the truth, which has {listing(names)}.")
        return at
    if yes or numbered:
        return yes[0] if yes else 1
    if (place := _scored_place(scored, names)) is not None:
        return place
    if len(names) < 2:
        raise InputError(f"the truth has only the class {listing(names)}. Name the positive class with --positive.")
    return max(range(2), key=lambda at: float(names[at]) if all(map(truths.is_number, names)) else names[at])


def _unknown_truth(grid: MatrixDataset) -> list[Finding]:
    if grid.truth.min() >= 0:
        return []
    unknown = (grid.truth < 0).sum(axis=1)
    if unknown.sum() == grid.truth.size:
        raise InputError("all of the truth is blank or unknown. To flag unlabelled scores, use `cutline apply`.")
    names = tuple(name for name, count in zip(grid.names, unknown, strict=True) if count)
    what = counted(unknown[0], "row") if grid.task != "multilabel" else f"{counted(unknown.sum(), 'cell')}"
    where = f" of {listing(names)}, each left out for its own label only" if grid.task == "multilabel" else ", left out"
    return [Finding("unknown-truth", f"The truth is unknown in {what}{where}.", names)]
