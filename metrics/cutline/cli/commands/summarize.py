"""`cutline summarize`: reduce predictions that are too large for memory to a small summary file of counts."""

from argparse import ArgumentParser, Namespace

from cutline.api.summarize import summary_of
from cutline.cli import arguments, inputs
from cutline.cli.printing import show
from cutline.diagnosis.study import how_read
from cutline.render.blocks import Facts, Paragraph


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shards", metavar="SHARDS", nargs="+", help="a folder, a glob or files: Parquet, CSV, JSON Lines, or summaries"
    )
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers can read the shards")
    parser.add_argument("--groups", metavar="COLUMN", help="rows of one group stay in one fold")
    arguments.add_reading(parser)


def run(args: Namespace) -> int:
    inputs.guard_output(args)
    summary = summary_of(args.shards, inputs.options_of(args), args.groups, args.scheduler, args.out)
    show([Facts(how_read(summary)), Paragraph(f"Wrote {args.out}.")])
    return 0
