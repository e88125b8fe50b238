"""`cutline sample`."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments, inputs
from cutline.cli.printing import facts, findings, paragraph, say
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.monitoring.sample_file import check_destination, how_to_fill_in, sample_frame, sampled_from, write_sample
from cutline.phrases import counted, shell_word
from cutline.reading.optional_truth import file_alone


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
    data = file_alone(args.scores, inputs.options_of(args, chosen), chosen.rule.spec if chosen else None)
    with located(args.scores):
        decisions = sampled_from(data, chosen, args.by, args.weight).settled()
        frame = sample_frame(decisions, chosen, args.rows, args.seed)
    write_sample(frame, args.out)
    facts(how_read(decisions.dataset))
    findings([one.to_dict() for one in (*decisions.notes, *data.notes)])
    say()
    paragraph(f"Wrote {counted(len(frame), 'row')} to {args.out}. {how_to_fill_in(data)} Then run:")
    out = shell_word(args.out)
    say(f"  cutline check {out} --thresholds {shell_word(args.thresholds)}" if chosen else f"  cutline tune {out}")
    return 0
