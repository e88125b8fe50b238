"""`cutline report`."""

from argparse import ArgumentParser, Namespace

from cutline.api.report import check_name, for_the_report
from cutline.cli import arguments, inputs
from cutline.cli.printing import say
from cutline.errors import located
from cutline.render.report import report_html
from cutline.writing import write_text


def add_arguments(parser: ArgumentParser) -> None:
    for add in (arguments.add_files, arguments.add_thresholds, arguments.add_companions):
        add(parser)
    parser.add_argument(
        "--weight", metavar="COLUMN", help="a weight for each row, in place of any that the file records"
    )
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--examples", action="store_true", help="include the most confident mistakes, with their texts")


def run(args: Namespace) -> int:
    check_name(args.out)
    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.thresholds or args.scores):
        decisions = for_the_report(study.data, chosen or args.threshold, args.weight)
    write_text(args.out, report_html(study, decisions, chosen, with_examples=args.examples))
    say(f"Wrote {args.out}.")
    return 0
