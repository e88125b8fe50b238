"""`cutline compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, paragraph, say, table
from cutline.core.dataset import Dataset
from cutline.diagnosis import comparison
from cutline.phrases import counted
from cutline.reading.loading import load_dataset
from cutline.study import how_read


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="FILE", nargs="+", help="the baseline first; or one file and --column for each model"
    )
    parser.add_argument("--truth", metavar="TRUTH")
    arguments.add_reading(parser, several_columns=True)
    arguments.add_folding(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> int:

    options, columns = inputs.options_of(args), args.column or [None]
    models: dict[str, Dataset] = {}
    for path in args.models:
        for column in columns:
            name = path if len(columns) == 1 else column if len(args.models) == 1 else f"{path}: {column}"
            name = f"{name} ({len(models) + 1})" if name in models else name
            models[name] = load_dataset(path, args.truth, replace(options, column=column))
    result = comparison.compare(models, args.groups, args.seed).to_dict()
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(next(iter(models.values()))), result)
    return 0


def _show(told: Mapping[str, str], result: Mapping[str, Any]) -> None:
    def difference(one: Mapping[str, Any]) -> str | None:
        return one["interval"] and f"{one['difference']:+.3f} ({one['interval'][0]:+.3f} to {one['interval'][1]:+.3f})"

    facts(told)
    rows = [
        [
            one["name"],
            one["macro"]["f1"],
            one["micro"]["f1"],
            one["macro"]["roc_auc"],
            one["macro"]["average_precision"],
        ]
        for one in result["models"]
    ]
    table(["model, at its own cross-fitted thresholds", "macro-F1", "micro-F1", "roc_auc", "average_precision"], rows)
    for one in result["differences"]:
        rows = [
            [
                label["name"],
                *(
                    cell
                    for key in ("f1", "average_precision")
                    for cell in (difference(label[key]), label[key]["verdict"])
                ),
            ]
            for label in one["labels"]
        ]
        say()
        say(f"{one['model']} minus {one['baseline']}:")
        table(["label", "F1 (95% interval)", "", "AP (95% interval)", ""], rows)
        say()
        paragraph(f"{one['message']} They disagree on {counted(one['rows_that_disagree'], 'row')}.")
