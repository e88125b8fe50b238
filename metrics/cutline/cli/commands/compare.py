"""`cutline compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cutline.api.compare import load_rival
from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, paragraph, say, table
from cutline.data.dataset import Dataset
from cutline.diagnosis import comparison
from cutline.diagnosis.study import how_read
from cutline.phrases import counted
from cutline.reading.loading import load_dataset


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="FILE", nargs="+", help="the baseline first; or one file and --column for each model"
    )
    parser.add_argument("--truth", metavar="TRUTH")
    goal = "what each model is tuned for and judged by, as for `cutline tune` (default f1); repeated, it means 'and'"
    parser.add_argument("--goal", action="append", help=goal)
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
            asked, first = replace(options, column=column), next(iter(models.values()), None)
            models[name] = (
                load_rival(first, path, args.truth, asked) if first else load_dataset(path, args.truth, asked)
            )
    result = comparison.compare(models, args.groups, args.seed, " and ".join(args.goal or ["f1"])).to_dict()
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(next(iter(models.values()))), result)
    return 0


def _difference(one: Mapping[str, Any]) -> list[str | None]:
    ends = one["interval"]
    return [ends and f"{one['difference']:+.3f} ({ends[0]:+.3f} to {ends[1]:+.3f})", one["verdict"]]


def _model_cells(model: Mapping[str, Any], is_plain_f1: bool) -> dict[str, Any]:
    cells = {one["title"]: one["value"] for one in model["figures"]}
    cells[f"{model['figures'][0]['title']} at the default"] = model["figures"][0]["default"]
    if is_plain_f1 and len(model["labels"]) > 1:
        cells["micro-F1"] = model["micro"]["f1"]
    return cells | {key: model["macro"][key] for key in ("roc_auc", "average_precision")}


def _show(told: Mapping[str, str], result: Mapping[str, Any]) -> None:
    facts(told)
    for one in result["differences"]:
        say()
        disagree = counted(one["rows_that_disagree"], "row")
        paragraph(f"{one['message']} They disagree on {disagree}, matched {one['rows_matched']}.")
    cells = [_model_cells(model, result["goal"]["goal"] == "f1") for model in result["models"]]
    rows = [[model["name"], *one.values()] for model, one in zip(result["models"], cells, strict=True)]
    table(["model, at its own cross-fitted thresholds", *cells[0]], rows)
    for one in result["differences"]:
        rows = [
            [label["name"], *_difference(label["goal"]), *_difference(label["average_precision"])]
            for label in one["labels"]
        ]
        headings = ["label", f"{result['goal']['title']} (95% interval)", "", "AP (95% interval)", ""]
        table(headings, rows, title=f"{one['model']} minus {one['baseline']}:")
