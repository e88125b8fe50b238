"""`cutline sample`: choose the rows that are most worth labelling, and write them to a file."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments, inputs, printing
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.monitoring.sampling import (
    check_destination,
    decisions_to_sample,
    labelling_instructions,
    sample_frame,
    write_sample,
)
from cutline.phrases import counted, shell_word
from cutline.render.blocks import Facts, Findings, Paragraph


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scores", metavar="SCORES", help="scores with no truth, with their ids and texts")
    parser.add_argument("--thresholds", metavar="FILE", help="those in use; without any, the rows suit tuning for F1")
    parser.add_argument("--rows", metavar="N", type=int, default=500, help="how many to pick (default 500)")
    parser.add_argument("--out", metavar="FILE", required=True, help=".csv, .tsv or .parquet")
    parser.add_argument("--by", metavar="COLUMN", help="the slices, if the thresholds name no column for theirs")
    parser.add_argument("--weight", metavar="COLUMN", help="in place of the weights that the file records")
    parser.add_argument("--seed", metavar="N", type=int, default=0)
    arguments.add_reading(parser)


def run(args: Namespace) -> int:
    inputs.guard_output(args)
    check_destination(args.out)
    chosen = inputs.thresholds_of(args)
    dataset = inputs.study_of(args, chosen, truth="ignored").data
    with located(args.scores):
        decisions = decisions_to_sample(dataset, chosen, args.by, args.weight).settled()
        frame = sample_frame(decisions, chosen, args.rows, args.seed)
    write_sample(frame, args.out)
    written = f"Wrote {counted(len(frame), 'row')} to {args.out}. {labelling_instructions(dataset)} Then run:"
    findings = Findings([*decisions.notes, *dataset.notes])
    printing.show([Facts(how_read(decisions.dataset)), findings, Paragraph(written)])
    out = shell_word(args.out)
    command = f"cutline check {out} --thresholds {shell_word(args.thresholds)}" if chosen else f"cutline tune {out}"
    printing.say(f"  {command}")
    return 0
