"""Turns any input into a dataset. The Python functions, the commands and the dashboard all go through here."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from cutline.api.predictions import Predictions, dataset_of
from cutline.arrays import as_array, as_numbers, column_names
from cutline.data.building import build_scores, with_truth
from cutline.data.dataset import Dataset
from cutline.data.hints import ArrayHints
from cutline.data.scores import Scores
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import NO_ROWS, SPANS_NEED_TRUTH, without_truth
from cutline.diagnosis.recurring_rows import grouped_if_rows_recur
from cutline.diagnosis.row_matching import match_rows
from cutline.errors import InputError, located
from cutline.finding import Finding
from cutline.phrases import listing
from cutline.reading.loading import Frame, load_dataset, load_scores, source_of, with_origin
from cutline.reading.optional_truth import FileContext, load_unlabelled, load_with_any_truth
from cutline.reading.source import Source
from cutline.rule.batch import batch_of, spec_of_columns
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.spec import ScoreSpec, kind_in_doubt
from cutline.rule.thresholds import ScoresLike, Thresholds
from cutline.tuning.goals import recorded_goals

AnyScores = Predictions | ScoresLike | str | os.PathLike[str]
TruthUse = Literal["required", "optional", "ignored"]
Result = TypeVar("Result")

ROUNDING = 1e-3  # a row of saved probabilities may miss a sum of 1 by this much
FILE_OPTIONS = ("column", "truth_column", "sheet", "join")  # these describe one file; the others describe the model


def open_data(
    given: Any,
    truth_file: Any = None,
    options: ReadOptions = NO_OPTIONS,
    *,
    truth: TruthUse = "required",
    thresholds: Thresholds | None = None,
    like: Thresholds | None = None,
    other_columns: Iterable[object] = (),
    truth_from: Dataset | None = None,
) -> Dataset:
    """Turn any input into a dataset.

    Args:
        given: A path, an open file, an upload, a data frame, an array of scores, or `Predictions`. A pandas frame
            is read as its file would be, and so is any other frame that has a column named as the truth. A list of
            files holds parts of one set, or scores and truth.
        truth_file: A second file, if the truth is apart from the scores.
        options: The reading options that the user set. Arrays and `Predictions` take only `scores_are`.
        truth: "required" refuses scores that have no truth. "optional" uses the truth if there is any. "ignored"
            looks only for scores, though `Predictions` and summaries keep the truth that they have.
        thresholds: The thresholds that will be applied. They supply the task, the labels and the score column where
            the input leaves those open. `Decisions.of` then applies their kind of score and their positive class.
        like: Earlier thresholds that are being tuned again. Their recorded reading options fill in for unset ones.
            Those that do not fit this input are dropped, with a warning.
        other_columns: The columns that the user gave another role, such as the slices. They are not taken for the
            truth. Entries that are not names are skipped.
        truth_from: Another model's dataset for the same rows. Its truth is used if `given` has none.
    """
    if isinstance(given, Predictions):
        return _from_predictions(given, options.scores_are, truth)
    ArrayHints(kind=options.scores_are)  # refuses an unknown kind
    given, *more = given if _is_list_of_files(given) else [given]
    known = thresholds or like
    context = _context(known, other_columns, will_be_checked=thresholds is not None and truth == "optional")
    is_frame = _is_read_as_a_file(given, context, truth)
    if not _is_file(given) and not is_frame:
        if truth == "required":
            return dataset_of(given)  # refuses it, and says how to add the truth
        return without_truth(_scores_from_array(given, known.rule.spec if known else None, options.scores_are))

    # A pipe or an open file can be read only once, so keep its bytes for every attempt.
    source = Frame.of(given) if is_frame else source_of(given)
    sources, truth_source = [source, *map(source_of, more)], None if truth_file is None else Source.of(truth_file)
    if known is not None:
        options = replace(options, tuned_column=known.record.column)

    def read(options: ReadOptions) -> Dataset:
        labelled = partial(_labelled, sources, truth_source, options, thresholds.task if thresholds else None)
        if truth_from is not None:
            return _own_or_shared_truth(labelled, source, options, truth_from)
        if truth == "ignored":
            return load_unlabelled(source, options, context.wanted)
        if truth == "optional" and truth_source is None and not more:
            return load_with_any_truth(source, options, context, labelled)
        return labelled()

    if like is None:
        # Without the recorded marker of out-of-scope rows, those rows would be left out, and precision overstated.
        marker = thresholds.record.reading.out_of_scope if thresholds else None
        return read_leniently(read, options, ReadOptions(out_of_scope=marker))[0]
    recorded = like.record.reading
    dataset, used = read_leniently(read, options, recorded)
    if options.scores_are is None and _recorded_kind_is_wrong(dataset, like):
        dataset, used = read_leniently(read, options, recorded.without("scores_are"))
    if dropped := [name for name in recorded.stated if name not in used.stated]:
        warnings.warn(_dropped_options_warning(source.name, dropped), UserWarning, stacklevel=3)
    return dataset


def read_leniently(
    read: Callable[[ReadOptions], Result], options: ReadOptions, suggested: ReadOptions
) -> tuple[Result, ReadOptions]:
    """Call `read` with the user's `options`, filled in with as many of the `suggested` options as work.

    The suggested options were recorded for another file, so some may not fit this one. Smaller sets of them are tried
    until `read` raises no `InputError`.

    Returns:
        What `read` returned, and the options that it was called with.
    """
    model_options = suggested.without(*FILE_OPTIONS)
    attempts = [
        suggested,
        *(suggested.without(name) for name in FILE_OPTIONS),
        model_options,
        *(suggested.without(name) for name in model_options.stated),
        NO_OPTIONS,
    ]
    refusals = {}
    for attempt in dict.fromkeys(options.with_defaults(defaults) for defaults in attempts):
        try:
            return read(attempt), attempt
        except InputError as refusal:
            refusals[attempt] = refusal
    raise refusals[options.with_defaults(model_options)]


def _recorded_kind_is_wrong(dataset: Dataset, like: Thresholds) -> bool:
    """Return whether the option `scores_are="logits"`, which the thresholds `like` record, is wrong for `dataset`.

    It is wrong if the new scores look like probabilities, unless the scores that `like` was tuned on looked so too.
    """
    if like.record.reading.scores_are != "logits" or not dataset.has_score_matrix:
        return False
    looked_the_same = any(finding.code == "scores-not-logits" for finding in like.record.findings)
    return not looked_the_same and kind_in_doubt("logits", *dataset.curve_ranking.score_range, dataset.rows) is not None


def _dropped_options_warning(place: str, names: Sequence[str]) -> str:
    options = listing((name.replace("_", "-") for name in names), len(names))
    return (
        f"{place} does not fit the reading options that the earlier thresholds record. It was read without {options}."
    )


def _is_file(given: object) -> bool:
    return isinstance(given, str | os.PathLike | Source | Frame) or hasattr(given, "read")


def _is_list_of_files(given: object) -> bool:
    return isinstance(given, list) and bool(given) and all(isinstance(item, Source | Frame) for item in given)


def _is_read_as_a_file(given: object, context: FileContext, truth: TruthUse) -> bool:
    """Return whether `given` is a data frame that must be searched for its score and truth columns, like a file.

    A pandas frame with named columns always is. If the truth is not required, a Polars frame or an Arrow table is
    searched only if a column's name suggests truth. Otherwise, all of its columns are scores.
    """
    is_arrow_table = type(given).__module__.startswith("pyarrow") and hasattr(given, "to_batches")
    is_polars_frame = hasattr(given, "to_arrow") and hasattr(given, "columns")  # a series of structs is only scores
    if not (hasattr(given, "iloc") or is_polars_frame or is_arrow_table):
        return False
    if (names := column_names(given)) is None:
        return False
    if hasattr(given, "iloc") or truth == "required":
        return True
    labels = context.wanted.names if context.wanted else ()
    return any(map(FileContext(other_columns=[*context.other_columns, *labels]).is_named_as_truth, names))


def _context(known: Thresholds | None, other_columns: Iterable[object], will_be_checked: bool) -> FileContext:
    """Collect what the thresholds `known` and the user's `other_columns` say about a file before it is read.

    `will_be_checked` says that the thresholds will be applied to the file, and not only used as a model for tuning.
    """
    if known is None:
        return FileContext(other_columns=_names_among(other_columns))
    settings = known.record.settings
    taken = _names_among([known.rule.by, settings.groups, settings.weight, settings.amount, *other_columns])
    goals = recorded_goals(known.record.labels) if will_be_checked else []
    needs_truth = any(constraint.metric.needs_truth for goal in goals for constraint in goal.all_constraints)
    return FileContext(known.rule.spec, taken, needs_truth)


def _names_among(columns: Iterable[object]) -> list[str]:
    return [column for column in columns if isinstance(column, str)]


def _from_predictions(predictions: Predictions, kind: str | None, truth: TruthUse) -> Dataset:
    """Return the dataset inside `predictions`. Refuse a `kind` of score that differs from theirs."""
    if kind not in (None, predictions.kind):
        raise InputError(f"these Predictions are {predictions.kind}, not {kind}. Give their kind when you make them.")
    return dataset_of(predictions, needs_truth=truth == "required")


def _labelled(
    sources: list[Source | Frame], truth_source: Source | None, options: ReadOptions, task: str | None
) -> Dataset:
    """Read scores with their truth. `task` is the task of the thresholds that will be applied, if there are any.

    If the user gave no task and the guessed one differs from `task`, the file is read again as `task`.
    """
    dataset = load_dataset(sources, truth_source, options)
    is_guess_overruled = options.task is None and task not in (None, dataset.task, "spans")
    if is_guess_overruled and dataset.has_score_matrix:
        dataset = load_dataset(sources, truth_source, replace(options, task=task))
    return grouped_if_rows_recur(dataset)


def _own_or_shared_truth(
    load_labelled: Callable[[], Dataset], source: Source | Frame, options: ReadOptions, first: Dataset
) -> Dataset:
    """Read a second model's file with `load_labelled`. If the file has no truth, use the truth of the `first` model."""
    try:
        return load_labelled()
    except NoTruthError:
        if not first.has_score_matrix:
            raise
    head = first.spec.head and replace(first.spec.head, turned=False)
    labels_only = replace(first.spec, kind=None, lower_is_positive=False, head=head)  # its scores may be of any kind
    scores = load_scores(source, options.without("truth_column"), labels_only)
    assert isinstance(scores, Scores)
    with located(source.name):
        spec, labels, _ = labels_only.align(scores.spec)
        match = match_rows(first, scores, options.join)
        rows = np.argsort(match.places)
        truth = np.array([first.cells(label).truth[rows] for label in labels])
        dataset = with_truth(scores.read_as(spec), truth, scores.notes)
        dataset = dataset.with_reading(joined=match.how, joined_by_position=match.by_position)
        return with_origin(dataset, [source], options)


def _scores_from_array(given: Any, wanted: ScoreSpec | None, kind: str | None) -> Scores:
    """Read scores from an array, a tensor, a list or a {label: scores} mapping.

    `wanted` is the spec of the thresholds that the scores are for, if any. `kind` is the kind that the user gave.
    """
    if wanted is not None:
        return _scores_as_apply_reads_them(given, wanted, kind)
    names: Sequence[str] | None = column_names(given)
    if isinstance(given, Mapping):
        given, names = batch_of(given, ScoreSpec(None, None, tuple(map(str, given))))
    matrix = as_numbers(as_array(given), "scores")
    if not matrix.ndim or not matrix.size:
        raise InputError(NO_ROWS)
    sums_to_one = matrix.ndim == 2 and matrix.shape[1] > 1 and bool(np.all(abs(matrix.sum(axis=1) - 1) < ROUNDING))
    return build_scores(matrix, ArrayHints(names, kind), None, sums_to_one)


def _scores_as_apply_reads_them(given: Any, wanted: ScoreSpec, kind: str | None) -> Scores:
    """Match an array's columns to the thresholds with the spec `wanted`, as `Thresholds.apply` does."""
    if wanted.scores_spans:
        raise InputError(SPANS_NEED_TRUTH)
    values, columns = batch_of(given, wanted)
    if not values.size:
        raise InputError(NO_ROWS)
    if wanted.is_plain:  # a plain {label: threshold} file does not record the task or the kind of score
        return build_scores(values, ArrayHints(columns or wanted.names, kind), wanted, sums_to_one=False)
    # For a rule on logits, the kind is guessed from the range, so that probabilities given by mistake are noticed.
    recorded = None if wanted.kind == "logits" else wanted.kind
    spec, doubts = spec_of_columns(wanted, values.shape[1], columns, kind or "raw", kind is None)
    assumed = tuple(Finding("assumed-match", doubt, severity="warning") for doubt in doubts)
    return replace(Scores.of(values, replace(spec, kind=kind or recorded)), notes=assumed)
