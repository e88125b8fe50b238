"""`cutline report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cutline.cli import arguments, inputs
from cutline.cli.printing import say
from cutline.core.decisions import Decisions, as_recorded
from cutline.errors import InputError, located
from cutline.figures.report import report_html
from cutline.writing import write_text

OTHER_FORMATS = (".pdf", ".docx", ".doc", ".pptx", ".xlsx", ".md", ".tex", ".png", ".svg", ".csv", ".json")


def add_arguments(parser: ArgumentParser) -> None:
    for add in (arguments.add_files, arguments.add_thresholds, arguments.add_companions):
        add(parser)
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--examples", action="store_true", help="include the most confident mistakes, with their texts")


def run(args: Namespace) -> int:

    if (suffix := Path(args.out).suffix.lower()) in OTHER_FORMATS:
        raise InputError(
            f"{args.out}: the report is HTML, not {suffix[1:].upper()}. End the name with .html; "
            "a browser can print it to PDF."
        )
    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.thresholds or args.scores):
        decisions = as_recorded(study.data, chosen) if chosen else Decisions.of(study.data, args.threshold)
    write_text(args.out, report_html(study, decisions, chosen, with_examples=args.examples))
    say(f"Wrote {args.out}.")
    return 0
