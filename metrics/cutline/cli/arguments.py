"""Every command's arguments."""

from argparse import ArgumentParser
from collections.abc import Callable
from importlib.metadata import version

from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS


def _reading(parser: ArgumentParser, several_columns: bool = False) -> None:
    add = parser.add_argument_group("how to read the files (worked out when left out)").add_argument
    add("--names", metavar="FILE", help="label names: one a line, a JSON list, or a model's config.json")
    add(
        "--column",
        metavar="NAME",
        action="append" if several_columns else "store",
        help="which column holds the scores",
    )
    add("--truth-column", metavar="NAME", help="which column holds the truth")
    add("--positive", metavar="CLASS", help="the positive class of a binary task")
    add("--truth-above", metavar="X", type=float, help="soft truth counts as yes above this")
    add("--scores-are", choices=KINDS)
    add("--lower-is-positive", action="store_true", help="for distances: a score under the threshold is flagged")
    add("--task", choices=TASKS)
    add("--sheet", metavar="NAME", help="which sheet of a workbook, or part of a JSON file")
    add("--join", metavar="COLUMN", help="what matches the rows of two files: a column, or 'position'")
    add("--strict", action="store_true", help="spans: drop ill-formed tag sequences, such as a stray I-")
    add("--overlap", action="store_true", help="spans: any overlap of the right type is a match")


def _files(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "scores", metavar="SCORES", nargs="?" if optional else None, help="saved predictions, or a summary"
    )
    parser.add_argument("truth", metavar="TRUTH", nargs="?", help="the true labels, if they are in a file of their own")
    _reading(parser)


def _companions(parser: ArgumentParser, training: bool = True) -> None:
    parser.add_argument("--test", metavar="FILE", help="predictions on other rows, to report on but never tune on")
    parser.add_argument("--test-truth", metavar="FILE", help="their truth, if it is in a file of its own")
    if training:
        parser.add_argument("--train", metavar="FILE", help="predictions on training rows, or just their ids or texts")
        parser.add_argument("--train-truth", metavar="FILE", help="their truth, if it is in a file of its own")
        parser.add_argument("--history", metavar="FILE", help="a trainer_state.json, or a CSV of losses")


def _thresholds(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--threshold", metavar="X", type=float, help="one for all labels (default 0.5; multi-class 0)")
    either.add_argument("--thresholds", metavar="FILE", help="from `cutline tune`, or a plain {label: threshold} file")


def _weighing(parser: ArgumentParser) -> None:
    parser.add_argument("--weight", metavar="COLUMN", help="a weight for each row")
    parser.add_argument(
        "--prevalence", metavar="[LABEL=]SHARE", action="append", help="the share of positives in production"
    )


def _folding(parser: ArgumentParser) -> None:
    parser.add_argument("--groups", metavar="COLUMN", help="rows of one group, such as a patient, stay in one fold")
    parser.add_argument("--seed", metavar="N", type=int, default=0)


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def _app(parser: ArgumentParser) -> None:
    _files(parser, optional=True)
    _companions(parser)
    parser.add_argument("--thresholds", metavar="FILE", help="where the sliders start")
    parser.add_argument("--port", type=int, help="default: 8501, or the next free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def _evaluate(parser: ArgumentParser) -> None:
    for add in (_files, _thresholds, _companions, _weighing, _json):
        add(parser)


def _tune(parser: ArgumentParser) -> None:
    _files(parser)
    goals = (
        "f1 (default), f2, mcc, youden, micro-f1, 'precision>=0.9', 'recall>=0.95', 'fpr<=0.01', 'flagged<=2%%', "
        "cost:fp=1,fn=20, fixed:0.35"
    )
    parser.add_argument("--goal", default="f1", help=goals)
    parser.add_argument("--label-goal", nargs=2, metavar=("LABEL", "GOAL"), action="append", default=[])
    parser.add_argument(
        "--confidence", metavar="C", type=float, help="each floor holds on new rows with this probability"
    )
    parser.add_argument("--shared", action="store_true", help="one threshold for all labels")
    parser.add_argument(
        "--method", choices=("robust", "exact"), default="robust", help="exact is the in-sample optimum"
    )
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument("--out", metavar="FILE", help="where to write thresholds.json")
    _companions(parser, training=False)
    for add in (_folding, _weighing, _json):
        add(parser)


def _apply(parser: ArgumentParser) -> None:
    parser.add_argument("scores", metavar="SCORES")
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    parser.add_argument(
        "--out", metavar="FILE", required=True, help=".csv, .tsv, .jsonl, .json, .parquet, .npy or .npz"
    )
    _reading(parser)


def _check(parser: ArgumentParser) -> None:
    _files(parser)
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    forms = "'macro-f1>=0.6', 'LABEL:recall>=0.9', or 'precision>=0.8' for every label"
    parser.add_argument("--require", metavar="CONDITION", action="append", default=[], help=forms)
    _json(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="FILE", nargs="+", help="the baseline first; or one file and --column for each model"
    )
    parser.add_argument("--truth", metavar="TRUTH")
    _reading(parser, several_columns=True)
    _folding(parser)
    _json(parser)


def _report(parser: ArgumentParser) -> None:
    for add in (_files, _thresholds, _companions):
        add(parser)
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--examples", action="store_true", help="include the most confident mistakes, with their texts")


def _ner(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a spaCy pipeline's name or folder")
    parser.add_argument("data", metavar="DATA", help="Prodigy JSONL, a .spacy file, or a folder of them")
    parser.add_argument("out", metavar="OUT", help="the folder to write")
    parser.add_argument("--gpu", action="store_true", help="run on a GPU")
    parser.add_argument("--gpu-id", metavar="N", type=int, help="run on this GPU")
    parser.add_argument("--batch-size", metavar="N", type=int, default=64)
    parser.add_argument("--spans-key", metavar="KEY", help="judge doc.spans[KEY], not doc.ents")


def _summarize(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shards", metavar="SHARDS", nargs="+", help="a folder, a glob or files: Parquet, CSV, or summaries"
    )
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers can read the shards")
    parser.add_argument("--groups", metavar="COLUMN", help="rows of one group stay in one fold")
    _reading(parser)


COMMANDS: dict[str, tuple[Callable[[ArgumentParser], None], str]] = {
    "app": (_app, "open the dashboard (the default); with no file, on the demo"),
    "evaluate": (_evaluate, "print every figure at given thresholds"),
    "tune": (_tune, "choose thresholds, and say what they will score on new rows"),
    "apply": (_apply, "write decisions for unlabelled scores"),
    "check": (_check, "a CI gate: exit with 1 if thresholds no longer deliver"),
    "compare": (_compare, "compare models on the same rows"),
    "report": (_report, "write one self-contained HTML report"),
    "ner": (_ner, "run a spaCy pipeline, and write its counts, confusion matrix and scores"),
    "summarize": (_summarize, "fold shards of any size into a small summary"),
}


def make_parser(command: str | None) -> ArgumentParser:
    """One command's parser, or with None the one that lists them all."""
    if command is not None:
        add_arguments, purpose = COMMANDS[command]
        parser = ArgumentParser(
            f"cutline {command}", description=purpose[0].upper() + purpose[1:] + ".", allow_abbrev=False
        )
        add_arguments(parser)
        return parser
    statuses = "Exit status: 0; 1 when a check fails or a goal cannot be met; 2 for bad input."
    parser = ArgumentParser("cutline", description="Choose a classifier's decision thresholds.", epilog=statuses)
    parser.add_argument("--version", action="version", version=version("cutline"))
    listed = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (_, purpose) in COMMANDS.items():
        listed.add_parser(name, help=purpose)
    return parser
