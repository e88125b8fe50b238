"""`cutline report`: write the metrics, findings and charts to one self-contained HTML file."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments, inputs
from cutline.cli.printing import say
from cutline.errors import located
from cutline.sharing.report import check_name, page_of, report_decisions
from cutline.writing import write_text


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    for add in (arguments.add_files, arguments.add_thresholds, arguments.add_companions):
        add(parser)
    parser.add_argument(
        "--weight", metavar="COLUMN", help="a weight for each row, in place of any that the file records"
    )
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--examples", action="store_true", help="include the most confident mistakes, with their texts")
    parser.add_argument(
        "--sliders",
        action="store_true",
        help="write a small page in which anyone can move the thresholds and save them",
    )


def run(args: Namespace) -> int:
    """Write the report, and return the exit code."""
    check_name(args.out)
    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.thresholds or args.scores):
        decisions = report_decisions(study.data, chosen or args.threshold, args.weight)
    write_text(args.out, page_of(study, decisions, chosen, args.examples, args.sliders))
    say(f"Wrote {args.out}.")
    return 0
