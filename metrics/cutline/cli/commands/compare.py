"""`cutline compare`: tune several models on the same rows, and print how each differs from the first."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from cutline.api.inputs import open_data
from cutline.cli import arguments, inputs, printing
from cutline.data.dataset import Dataset
from cutline.data.population import Population
from cutline.diagnosis.compare_models import compare_models
from cutline.diagnosis.study import how_read
from cutline.render.blocks import Facts
from cutline.render.comparison import comparison_blocks


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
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
    """Print how each model differs from the first, and return the exit code."""
    goal = " and ".join(args.goal or ["f1"])
    comparison = compare_models(_open_models(args), goal, Population(groups=args.groups), seed=args.seed)
    if args.json:
        printing.as_json(comparison.to_dict())
    else:
        printing.show([Facts(how_read(comparison.models[0].dataset)), *comparison_blocks(comparison)])
    return 0


def _open_models(args: Namespace) -> dict[str, Dataset]:
    """Return each model's dataset, keyed by the name to show. Each `--column` of each file is one model.

    A model whose file has no truth uses the truth of the first model.
    """
    columns = args.column or [None]  # In this command alone, `--column` is a list.
    options = inputs.options_of(Namespace(**{**vars(args), "column": None}))
    models: dict[str, Dataset] = {}
    for path in args.models:
        for column in columns:
            name = path
            if len(columns) > 1:
                name = column if len(args.models) == 1 else f"{path}: {column}"
            if name in models:
                name = f"{name} ({len(models) + 1})"
            first = next(iter(models.values()), None)
            models[name] = open_data(path, args.truth, replace(options, column=column), truth_from=first)
    return models
