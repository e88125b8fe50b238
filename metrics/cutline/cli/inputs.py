"""From parsed arguments to loaded files."""

import os
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.reading.options import ReadOptions, read_names
from cutline.reading.training_files import load_history, load_training
from cutline.rule.thresholds import Thresholds
from cutline.study import Study


def options_of(args: Namespace) -> ReadOptions:
    given = {one.name: getattr(args, one.name) for one in fields(ReadOptions)}
    return ReadOptions(**{**given, "names": read_names(args.names)})


def study_of(args: Namespace, chosen: Thresholds | None = None) -> Study:
    options = options_of(args)
    data = load_dataset(args.scores, args.truth, options)
    if chosen is not None and data.has_rows:  # the file records how its scores were read
        if chosen.task == "binary" and data.task == "binary" and chosen.named and options.positive is None:
            if data.names != chosen.names:
                data = load_dataset(args.scores, args.truth, options := replace(options, positive=chosen.names[0]))
        elif chosen.task not in (None, data.task) and options.task is None and "spans" not in (chosen.task, data.task):
            data = load_dataset(args.scores, args.truth, options := replace(options, task=chosen.task))
        data = data.as_kind(chosen.kind) if chosen.kind else data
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


def refuse_overwriting(out: str | None, inputs: Iterable[Any]) -> None:
    for path in inputs:
        if (
            out
            and isinstance(path, str | Path)
            and os.path.isfile(path)
            and os.path.isfile(out)
            and os.path.samefile(path, out)
        ):
            raise InputError(f"{out}: this is also an input, and writing would destroy it. Choose another --out.")


def guard_output(args: Namespace) -> None:
    names = ("scores", "truth", "names", "thresholds", "test", "test_truth", "train", "train_truth", "history")
    refuse_overwriting(args.out, map(vars(args).get, names))
