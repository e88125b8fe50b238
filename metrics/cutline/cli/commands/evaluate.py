"""`cutline evaluate`: print the metrics, verdicts and findings at given thresholds."""

from argparse import ArgumentParser, Namespace
from typing import Any

from cutline.api.evaluate import evaluation_of
from cutline.cli import arguments, inputs, printing
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.evaluation import Evaluation
from cutline.diagnosis.overfitting import training_gaps
from cutline.diagnosis.study import Study, how_read
from cutline.errors import located
from cutline.render.blocks import Facts, Paragraph
from cutline.render.evaluation import evaluation_blocks, paper_table
from cutline.render.table_files import writer_for
from cutline.writing import write_text


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    for add in (arguments.add_files, arguments.add_thresholds, arguments.add_companions, arguments.add_weighing):
        add(parser)
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument("--intervals", action="store_true", help="add 95%% intervals, and the clinical metrics")
    parser.add_argument("--groups", metavar="COLUMN", help="for the intervals: rows of one patient belong together")
    parser.add_argument("--by", metavar="COLUMN", help="also give the metrics for each of its values")
    parser.add_argument("--out", metavar="FILE", help="write a table for a paper: .csv, .md or .tex")
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    """Print the metrics, verdicts and findings at the given thresholds, and return the exit code."""
    writer = writer_for(args.out) if args.out else None
    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.scores):
        population = Population(args.weight, inputs.prevalence_of(args), args.amount, args.groups)
        decisions = Decisions.of(study.data, chosen or args.threshold, args.by)
        notes = study.findings_from_other_files(decisions)
        evaluation = evaluation_of(decisions, chosen, population, args.by, args.intervals, notes)
        on_test = study.evaluate_test(evaluation)
        if args.json:
            document = _document(study, evaluation, on_test)
        else:
            facts = Facts(how_read(evaluation.decisions.dataset))
            blocks = [facts, *evaluation_blocks(evaluation, on_test, study.train)]
    if writer:
        write_text(args.out, writer(paper_table(evaluation)))
    if args.json:
        printing.as_json(document)
    else:
        printing.show([*blocks, Paragraph(f"Wrote {args.out}." if writer else "")])
    return 0


def _document(study: Study, evaluation: Evaluation, on_test: Evaluation | None) -> dict[str, Any]:
    """Return what `--json` prints: the evaluation, with the keys "test" and "train" if those files were given."""
    document = evaluation.to_dict()
    if on_test is not None:
        document["test"] = on_test.to_dict()
    if study.train is not None:
        gaps = training_gaps(evaluation.decisions, study.train)
        document["train"] = gaps.astype(object).where(gaps.notna(), None).to_dict("records")
    return document
