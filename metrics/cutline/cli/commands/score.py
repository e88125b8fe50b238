"""`cutline score`: run a Hugging Face model on texts, and save its logits with their truth."""

from argparse import ArgumentParser, Namespace

from cutline.adapters.scoring.score import Job
from cutline.cli.printing import say, show
from cutline.errors import InputError
from cutline.paths import local_path
from cutline.phrases import counted, listing, shell_word
from cutline.render.blocks import Facts
from cutline.writing import atomically, refuse_overwriting


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a text or token classifier's folder, or its name on the Hugging Face Hub")
    add("data", metavar="DATA", help="a table of texts, a folder that `datasets` saved, or CoNLL")
    add("--out", metavar="FILE", required=True, help="the NPZ file to write")
    add("--text", metavar="COLUMN", action="append", help="which column holds the texts; give it twice for pairs")
    add("--truth-column", metavar="NAME", help="which column holds the truth, or 'none' for the scores alone")
    add("--sheet", metavar="NAME", help="which split of a dataset, sheet of a workbook, or part of a JSON file")
    add("--batch-size", metavar="N", type=int, help="the most texts to score at once (default 32)")
    add("--device", metavar="DEVICE", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def run(args: Namespace) -> int:
    refuse_overwriting(args.out, [args.data])
    if (out := local_path(args.out)).suffix.lower() != ".npz" or out.is_dir():
        raise InputError(f"{args.out}: the scores are written as an NPZ file. Name one, such as val.npz.")
    job = Job.checked(args.model, args.data, args.text, args.truth_column, args.sheet, args.batch_size, args.device)
    with atomically(args.out) as file:  # It is opened first, so that a place that cannot be written costs no run.
        outcome = job.run()
        job.examples.write(file, outcome.logits)
    has_truth = job.truth.values is not None
    facts = {
        "task": f"{job.truth.task}, {counted(len(job.truth.names), 'output')}",
        "texts": f"{len(outcome.logits):,} in {listing(job.examples.read_from)}",
        "truncated": f"{outcome.truncated:,}",
        "truth": str(job.truth.columns) if has_truth else "none",
        "device": outcome.device,
    }
    show([Facts(facts)])
    path = shell_word(args.out)
    next_step = f"Open it with: cutline {path}" if has_truth else "It has no truth, so it is for `cutline apply`."
    say(f"Wrote {args.out}. {next_step}")
    return 0
