"""From parsed arguments to loaded files."""

from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path

from cutline.data.dataset import Dataset
from cutline.data.decisions import read_for
from cutline.diagnosis.study import Study
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.reading.options import ReadOptions, read_names
from cutline.reading.source import Source
from cutline.reading.training_files import load_history, load_training
from cutline.rule.thresholds import Thresholds
from cutline.writing import refuse_overwriting


def options_of(args: Namespace, chosen: Thresholds | None = None) -> ReadOptions:
    given = {one.name: getattr(args, one.name) for one in fields(ReadOptions) if one.name in args}
    return ReadOptions(
        **{**given, "names": read_names(args.names)}, tuned_column=chosen.record.column if chosen else None
    )


def data_of(scores: str | Source, args: Namespace, chosen: Thresholds | None) -> tuple[Dataset, ReadOptions]:
    """With the options that read it."""
    options = options_of(args, chosen)
    data = load_dataset(scores, args.truth, options)
    task = chosen.task if chosen else None
    only_guessed_another = options.task is None and task not in (None, data.task) and "spans" not in (task, data.task)
    if only_guessed_another and data.has_rows:
        data = load_dataset(scores, args.truth, options := replace(options, task=task))
    if chosen is not None:
        with located(args.thresholds):
            data = read_for(data, chosen)
    return data, options


def study_of(args: Namespace, chosen: Thresholds | None = None) -> Study:
    data, options = data_of(args.scores, args, chosen)
    given = vars(args)
    return Study(
        Path(args.scores).name,
        data,
        load_dataset(args.test, args.test_truth, options) if given.get("test") else None,
        load_training(args.train, args.train_truth, options) if given.get("train") else None,
        load_history(args.history) if given.get("history") else None,
    )


def thresholds_of(args: Namespace) -> Thresholds | None:
    return Thresholds.load(args.thresholds) if args.thresholds else None


def prevalence_of(args: Namespace) -> dict[str, float] | None:
    shares = {}
    for text in args.prevalence or ():
        label, _, share = text.rpartition("=")
        try:
            shares[label or "*"] = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            raise InputError(f"--prevalence takes a share such as 0.002, or LABEL=0.002, not {quoted(text)}.") from None
    return shares or None


def guard_output(args: Namespace) -> None:
    names = ("scores", "truth", "names", "thresholds", "test", "test_truth", "train", "train_truth", "history")
    refuse_overwriting(args.out, map(vars(args).get, names))
