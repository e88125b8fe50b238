"""`cutline tune`: choose thresholds for a goal, and print the metrics to expect on new data."""

from argparse import ArgumentParser, Namespace

from cutline.api.tune import tuning_of
from cutline.cli import arguments, inputs, printing
from cutline.diagnosis.evaluation import Evaluation
from cutline.diagnosis.file_metrics import FileMetrics
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.phrases import counted
from cutline.render.blocks import Facts, Findings, Paragraph
from cutline.render.stacked_files import file_blocks
from cutline.render.tuning import tuning_blocks
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import DEFAULT_GOAL, EXAMPLES, parse_goal, recorded_goals
from cutline.tuning.request import Request
from cutline.writing import refuse_overwriting


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    arguments.add_files(parser)
    goals = f"{EXAMPLES.replace('%', '%%')}. The default is f1. Given twice, it asks for both"
    parser.add_argument("--goal", action="append", help=goals)
    parser.add_argument("--label-goal", nargs=2, metavar=("LABEL", "GOAL"), action="append", default=[])
    parser.add_argument(
        "--review",
        metavar="GOAL",
        action="append",
        help="the goal of a second, lower threshold, from which rows go to a person: 'recall>=0.95', or 'flagged<=5%%' "
        "for the size of the queue",
    )
    parser.add_argument("--by", metavar="COLUMN", help="thresholds for each value of this column, such as a language")
    parser.add_argument(
        "--confidence", metavar="C", type=float, help="each constraint holds on new rows with this probability"
    )
    parser.add_argument("--shared", action="store_true", default=None, help="one threshold for all labels")
    parser.add_argument(
        "--method", choices=("robust", "exact"), help="robust (default), or exact for the in-sample optimum"
    )
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument(
        "--like", metavar="FILE", help="earlier thresholds, whose goals, locks and options are used again"
    )
    parser.add_argument("--out", metavar="FILE", help="where to write thresholds.json")
    arguments.add_companions(parser, training=False)
    for add in (arguments.add_folding, arguments.add_weighing, arguments.add_json):
        add(parser)
    parser.set_defaults(seed=None)  # so that --like can tell that none was given


def run(args: Namespace) -> int:
    """Tune, print the result, and return the exit code: 1 if some label's goal cannot be met."""
    inputs.guard_output(args)
    refuse_overwriting(args.out, [args.like])
    old = Thresholds.load(args.like) if args.like else None
    study = inputs.study_of(args, truth="required" if _needs_truth(args, old) else "optional", like=old)
    with located(args.scores):
        chosen, decisions, moves = tuning_of(study.data, _request(args), old)
    on_test = None if study.test is None else study.on_test(decisions)
    by_file = FileMetrics.of(decisions)
    findings = [*chosen.record.findings, *(note for note in study.data.notes if note not in chosen.record.findings)]
    if args.out:
        chosen.save(args.out)
    findings += study.findings_from_other_files(decisions)
    if args.json:
        document = chosen.to_dict() | {
            "reading": study.data.reading.to_dict(),
            "unmet": chosen.unmet,
            "findings": [finding.to_dict() for finding in findings],
        }
        if on_test is not None:
            document["test"] = Evaluation(on_test).to_dict()
        if by_file is not None:
            document["files"] = by_file.to_dict()
        if moves is not None:
            document["moved"] = moves.to_dict()
        printing.as_json(document)
    else:
        saved = Paragraph(f"Wrote {args.out}." if args.out else "Add --out thresholds.json to keep these.")
        results = [*tuning_blocks(chosen, on_test, moves), *file_blocks(by_file)]
        printing.show([Facts(how_read(decisions.dataset)), *results, Findings(findings), saved])
    if chosen.unmet:
        printing.complain(f"cutline: the goal cannot be met for {counted(len(chosen.unmet), 'label')}.")
    return 1 if chosen.unmet else 0


def _needs_truth(args: Namespace, old: Thresholds | None) -> bool:
    """Return whether the file must have true labels. It need not if every goal is a budget, such as `flagged<=5%`.

    The goals are those of `--goal`, or else those recorded in `old` (from `--like`), or else the default. The tuner
    checks the goals of `--label-goal` later.
    """
    if args.goal:
        return any(parse_goal(text).needs_truth for text in args.goal)
    return any(goal.needs_truth for goal in (recorded_goals(old.record.labels) if old else [DEFAULT_GOAL]))


def _request(args: Namespace) -> Request:
    """Collect the command's options in a tuning `Request`. Several goals for the same label are joined with "and"."""
    by_label: dict[str, list[str]] = {"*": args.goal} if args.goal else {}
    for name, goal in args.label_goal:
        by_label.setdefault(name, []).append(goal)
    names = ("by", "confidence", "shared", "method", "seed", "weight", "amount", "groups")
    return Request(
        {name: " and ".join(goals) for name, goals in by_label.items()},
        args.review and " and ".join(args.review),
        prevalence=inputs.prevalence_of(args),
        **{name: getattr(args, name) for name in names},
    )
