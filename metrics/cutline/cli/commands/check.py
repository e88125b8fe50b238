"""`cutline check`: test deployed thresholds on new rows, and exit with 1 if they fail."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments, inputs, printing
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.monitoring.check import decisions_to_check, run_check
from cutline.monitoring.periods import DAYS_IN_PERIOD
from cutline.render.blocks import Facts, Paragraph
from cutline.render.monitoring import check_blocks
from cutline.rule.thresholds import Thresholds

# The command to suggest after a failed check, keyed by the code of the diagnosis. The diagnosis's own message names no
# command, because the Python API and the dashboard show that message too.
NEXT_STEPS = {
    "scores-shifted": "`cutline sample` picks the rows to label.",
    "budget-broken": "`cutline tune --like` tunes the same goals again.",
    "stale-thresholds": "`cutline tune --like` tunes the same goals again.",
    "slices-differ": "`cutline tune --by` tunes a threshold for each slice.",
}


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser)
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    examples = "'macro-f1>=0.6', 'LABEL:recall>=0.9', 'cost<=0.4', or 'precision>=0.8' for every label"
    parser.add_argument("--require", metavar="CONDITION", action="append", default=[], help=examples)
    parser.add_argument("--by", metavar="COLUMN", help="conditions and constraints must hold in each of its slices too")
    parser.add_argument("--weight", metavar="COLUMN", help="in place of the weights that the file records")
    parser.add_argument("--groups", metavar="COLUMN", help="in place of the groups that the file records")
    parser.add_argument("--time", metavar="COLUMN", help="dates or timestamps: check each period's flag rates too")
    parser.add_argument("--every", choices=tuple(DAYS_IN_PERIOD), help="the period (default: a day, up to 45 of them)")
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    chosen = Thresholds.load(args.thresholds)
    dataset = inputs.study_of(args, chosen, truth="optional").data
    with located(args.scores):
        decisions = decisions_to_check(dataset, chosen, args.by, args.weight, args.groups).settled()
        result = run_check(decisions, chosen, args.require, args.by, args.time, args.every)
    if args.json:
        printing.as_json(result.to_dict())
    else:
        *details, verdict = check_blocks(result)
        next_step = NEXT_STEPS.get(result.diagnosis.code, "") if result.diagnosis else ""
        printing.show([Facts(how_read(decisions.dataset)), *details, Paragraph(next_step), verdict])
    return 0 if result.passed else 1
