"""`cutline apply`."""

from argparse import ArgumentParser, Namespace

from cutline.applying import decide, write_decisions
from cutline.cli import arguments, inputs
from cutline.cli.printing import say
from cutline.phrases import counted
from cutline.rule.thresholds import Thresholds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scores", metavar="SCORES")
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    parser.add_argument(
        "--out", metavar="FILE", required=True, help=".csv, .tsv, .jsonl, .json, .parquet, .npy or .npz"
    )
    arguments.add_reading(parser)


def run(args: Namespace) -> int:

    inputs.guard_output(args)
    frame, decided = decide(args.scores, Thresholds.load(args.thresholds), inputs.options_of(args))
    write_decisions(frame, decided, args.out)
    say(f"Wrote decisions for {counted(len(frame), 'row')} to {args.out}.")
    return 0
