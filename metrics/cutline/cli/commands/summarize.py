"""`cutline summarize`: reduce predictions that are too large for memory to a small summary file of counts."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments, inputs
from cutline.cli.printing import show
from cutline.diagnosis.study import how_read
from cutline.reading.shards.discovery import find_shards
from cutline.reading.shards.summarizing import summarize_shards
from cutline.reading.summary_file import write_summary
from cutline.render.blocks import Facts, Paragraph
from cutline.writing import refuse_overwriting


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shards", metavar="SHARDS", nargs="+", help="a folder, a glob or files: Parquet, CSV, or summaries"
    )
    parser.add_argument("--out", metavar="FILE", required=True)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers can read the shards")
    parser.add_argument("--groups", metavar="COLUMN", help="rows of one group stay in one fold")
    arguments.add_reading(parser)


def run(args: Namespace) -> int:
    paths = find_shards(args.shards)
    refuse_overwriting(args.out, [*paths, args.names])
    summary = summarize_shards(paths, inputs.options_of(args), args.groups, args.scheduler)
    write_summary(summary, args.out)
    show([Facts(how_read(summary)), Paragraph(f"Wrote {args.out}.")])
    return 0
