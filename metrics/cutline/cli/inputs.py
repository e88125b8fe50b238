"""Turns the parsed arguments of a command into datasets, thresholds and options."""

from argparse import Namespace
from dataclasses import fields, replace

from cutline.api.inputs import TruthUse, open_data
from cutline.data.decisions import read_as_tuned
from cutline.diagnosis.study import Study, title_of
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.reading.corrections_file import with_corrections_from
from cutline.reading.label_names import read_names
from cutline.reading.loading import files_of
from cutline.reading.training_files import load_history, load_training
from cutline.rule.read_options import ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.writing import refuse_overwriting

COLUMN_FLAGS = ("by", "weight", "amount", "groups", "time")  # each names a column that is neither scores nor truth
INPUT_FLAGS = ("scores", "names", "thresholds", "test", "test_truth", "train", "train_truth", "history", "corrections")


def options_of(args: Namespace) -> ReadOptions:
    """Return the reading options that the command line sets."""
    given = {option.name: getattr(args, option.name) for option in fields(ReadOptions) if option.name in args}
    given["names"] = read_names(args.names)
    return ReadOptions(**given)


def study_of(
    args: Namespace, chosen: Thresholds | None = None, *, truth: TruthUse = "required", like: Thresholds | None = None
) -> Study:
    """Open the file of predictions, and any test, training and loss files that the command line names.

    The arguments after `args` are passed to `open_data`. `chosen` holds the thresholds that will be applied, and `like`
    holds the earlier thresholds of `tune --like`. `truth` says whether true labels are "required", "optional" or
    "ignored". They are always required if there is a test file.

    If a file with true labels clearly holds another kind of score than `chosen` was tuned on, this raises an error that
    asks the user for the kind. The Python API only warns in that case.
    """
    flags, options = vars(args), options_of(args)
    data = open_data(
        files_of([args.scores, *flags.get("truth", ())]),
        None,
        options,
        truth="required" if flags.get("test") else truth,
        thresholds=chosen,
        like=like,
        other_columns=map(flags.get, COLUMN_FLAGS),
    )
    if chosen is not None and data.has_truth and truth != "ignored":
        with located(args.thresholds):
            data = read_as_tuned(data, chosen)
    if flags.get("corrections") is not None:
        data = with_corrections_from(data, args.corrections)
    options = replace(
        options.with_defaults(data.reading.options), tuned_column=chosen.record.column if chosen else None
    )
    return Study(
        title_of(data),
        data,
        open_data(args.test, args.test_truth, options) if flags.get("test") else None,
        load_training(args.train, args.train_truth, options) if flags.get("train") else None,
        load_history(args.history) if flags.get("history") else None,
    )


def thresholds_of(args: Namespace) -> Thresholds | None:
    """Load the file that `--thresholds` names, if any."""
    return Thresholds.load(args.thresholds) if args.thresholds else None


def prevalence_of(args: Namespace) -> dict[str, float] | None:
    """Parse each `--prevalence` into {label: share}, or return None if there is none.

    A share that is given without a label has the key "*", and applies to every label that has no share of its own.
    """
    shares = {}
    for text in args.prevalence or ():
        label, _, share = text.rpartition("=")
        try:
            shares[label or "*"] = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            raise InputError(f"--prevalence takes a share such as 0.002, or LABEL=0.002, not {quoted(text)}.") from None
    return shares or None


def guard_output(args: Namespace) -> None:
    """Refuse an `--out` that would overwrite one of the input files."""
    refuse_overwriting(args.out, [*map(vars(args).get, INPUT_FLAGS), *vars(args).get("truth", ())])
