"""`cutline apply`."""

from argparse import ArgumentParser, Namespace

from cutline.api.apply import VERDICTS, Applied, decide, write_decisions
from cutline.cli import arguments, inputs
from cutline.cli.printing import complain, say
from cutline.monitoring.alarms import far_from_tuned
from cutline.phrases import counted
from cutline.rule.thresholds import Thresholds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scores", metavar="SCORES")
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    parser.add_argument(
        "--out", metavar="FILE", required=True, help=".csv, .tsv, .jsonl, .json, .parquet, .npy or .npz"
    )
    parser.add_argument("--by", metavar="COLUMN", help="each row's slice, if not in the column that was tuned by")
    arguments.add_reading(parser)


def _about_the_flag_rates(applied: Applied, chosen: Thresholds) -> list[str]:
    if tuple(applied.decided) != chosen.names:  # spans
        return []
    flagged = applied.frame[applied.decided] == (VERDICTS[-1] if chosen.rule.has_review else 1)
    return far_from_tuned(chosen, flagged.sum().tolist(), len(flagged))


def run(args: Namespace) -> int:
    inputs.guard_output(args)
    chosen = Thresholds.load(args.thresholds)
    applied = decide(args.scores, chosen.rule, inputs.options_of(args, chosen), args.by)
    for note in applied.notes + write_decisions(applied, args.out) + _about_the_flag_rates(applied, chosen):
        complain(f"cutline: warning: {note}")
    say(f"Wrote decisions for {counted(len(applied.frame), 'row')} to {args.out}.")
    return 0
