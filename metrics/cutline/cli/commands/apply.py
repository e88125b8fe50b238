"""The command `cutline apply`, which writes the decisions, or the probabilities, for a file of scores."""

from argparse import ArgumentParser, Namespace

from cutline.api.apply import DecisionTable, calibrate, decide, write_decisions
from cutline.cli import arguments, inputs
from cutline.cli.printing import complain, say
from cutline.errors import InputError
from cutline.monitoring.drift_findings import shift_warnings
from cutline.phrases import counted
from cutline.rule.rule import VERDICTS
from cutline.rule.thresholds import Thresholds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scores", metavar="SCORES")
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    parser.add_argument(
        "--out", metavar="FILE", required=True, help=".csv, .tsv, .jsonl, .json, .parquet, .npy or .npz"
    )
    parser.add_argument("--by", metavar="COLUMN", help="each row's slice, if not in the column that was tuned by")
    parser.add_argument(
        "--probabilities", action="store_true", help="write calibrated probabilities in place of the decisions"
    )
    arguments.add_reading(parser)


def _flag_rate_warnings(table: DecisionTable, chosen: Thresholds) -> list[str]:
    """Return warnings about the labels that flag a much larger or smaller share of rows than when they were tuned."""
    if tuple(table.decision_columns) != chosen.names:  # spans have no flag rate
        return []
    flagged = table.frame[table.decision_columns] == (VERDICTS[-1] if chosen.rule.has_review else 1)
    return shift_warnings(chosen, flagged.sum().tolist(), len(flagged))


def run(args: Namespace) -> int:
    inputs.guard_output(args)
    chosen = Thresholds.load(args.thresholds)
    if args.probabilities:
        if args.by is not None:
            raise InputError("probabilities are the same in every slice, so --by would change nothing. Leave it out.")
        table, rate_warnings = calibrate(args.scores, chosen, inputs.options_of(args)), []
    else:
        table = decide(args.scores, chosen, inputs.options_of(args), args.by)
        rate_warnings = _flag_rate_warnings(table, chosen)
    for warning in table.warnings + write_decisions(table, args.out) + rate_warnings:
        complain("cutline: warning: " + warning)
    written = "probabilities" if args.probabilities else "decisions"
    say(f"Wrote {written} for {counted(len(table.frame), 'row')} to {args.out}.")
    return 0
