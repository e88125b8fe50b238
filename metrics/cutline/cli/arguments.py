"""The arguments that several commands share."""

from argparse import ArgumentParser

from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS


def add_reading(parser: ArgumentParser, several_columns: bool = False) -> None:
    """Add the options that say how to read the input files. With `several_columns`, `--column` can be repeated."""
    add = parser.add_argument_group("how to read the files (detected if not given)").add_argument
    add("--names", metavar="FILE", help="label names: one per line, a JSON list, or a model's config.json")
    add(
        "--column",
        metavar="NAME",
        action="append" if several_columns else "store",
        help="which column holds the scores",
    )
    add("--truth-column", metavar="NAME", help="which column holds the truth")
    add("--positive", metavar="CLASS", help="the positive class of a binary task")
    add("--truth-above", metavar="X", type=float, help="soft truth counts as yes above this")
    add("--scores-are", choices=KINDS, help="the kind of score")
    add("--blank", choices=("no", "unknown"), help="what a blank in the truth means")
    add("--out-of-scope", metavar="VALUE", help="the truth that means none of the classes, such as -1")
    add("--lower-is-positive", action="store_true", help="for distances: a score under the threshold is flagged")
    add("--task", choices=TASKS, help="the kind of model")
    add("--sheet", metavar="NAME", help="which sheet of a workbook, or part of a JSON file")
    add("--join", metavar="COLUMN", help="how to match the rows of two files: by a column, or by 'position'")
    add("--strict", action="store_true", help="spans: drop ill-formed tag sequences, such as a stray I-")
    add("--overlap", action="store_true", help="spans: any overlap of the right type is a match")


def add_files(parser: ArgumentParser, optional: bool = False) -> None:
    """Add the positional arguments SCORES and TRUTH, and the reading options. With `optional`, SCORES may be absent."""
    parser.add_argument(
        "scores", metavar="SCORES", nargs="?" if optional else None, help="saved predictions, or a summary"
    )
    more = "the true labels, if they are in a file of their own; or more files like the first, such as folds, to stack"
    parser.add_argument("truth", metavar="TRUTH", nargs="*", default=[], help=more)
    corrections = "true labels that replace those in SCORES or TRUTH: a table with the columns row, label and truth"
    parser.add_argument("--corrections", metavar="FILE", help=corrections)
    add_reading(parser)


def add_companions(parser: ArgumentParser, training: bool = True) -> None:
    """Add the options that name a test file. With `training`, also add those for a training file and a loss log."""
    parser.add_argument("--test", metavar="FILE", help="predictions on other rows, to report on but never tune on")
    parser.add_argument("--test-truth", metavar="FILE", help="their truth, if it is in a file of its own")
    if training:
        parser.add_argument("--train", metavar="FILE", help="predictions on training rows, or just their ids or texts")
        parser.add_argument("--train-truth", metavar="FILE", help="their truth, if it is in a file of its own")
        parser.add_argument("--history", metavar="FILE", help="a trainer_state.json, or a CSV of losses")


def add_thresholds(parser: ArgumentParser) -> None:
    """Add `--threshold` (a number) and `--thresholds` (a file), of which the user may give only one."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--threshold", metavar="X", type=float, help="one threshold for all labels (default 0.5; multi-class 0)"
    )
    either.add_argument("--thresholds", metavar="FILE", help="from `cutline tune`, or a plain {label: threshold} file")


def add_weighing(parser: ArgumentParser) -> None:
    """Add `--weight` and `--prevalence`, which weight the rows so that they represent the production data."""
    parser.add_argument("--weight", metavar="COLUMN", help="a weight for each row")
    parser.add_argument(
        "--prevalence", metavar="[LABEL=]SHARE", action="append", help="the share of positives in production"
    )


def add_folding(parser: ArgumentParser) -> None:
    """Add `--groups` and `--seed`, which control how rows are split into cross-validation folds."""
    parser.add_argument("--groups", metavar="COLUMN", help="rows of one group, such as a patient, stay in one fold")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the seed for folds and resampling")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
