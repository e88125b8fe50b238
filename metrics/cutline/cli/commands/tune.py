"""`cutline tune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, findings, paragraph, say, table
from cutline.core.decisions import Decisions
from cutline.core.population import Population
from cutline.errors import located
from cutline.evaluation import Evaluation
from cutline.phrases import counted
from cutline.rule.thresholds import Thresholds
from cutline.study import how_read
from cutline.tuner import grave_findings
from cutline.tuning.goals import EXAMPLES
from cutline.tuning.headline import headline
from cutline.tuning.result_tables import label_table, rival_table, slice_table
from cutline.tuning.tune import tune_dataset


def add_arguments(parser: ArgumentParser) -> None:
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
        "--confidence", metavar="C", type=float, help="each floor holds on new rows with this probability"
    )
    parser.add_argument("--shared", action="store_true", help="one threshold for all labels")
    parser.add_argument(
        "--method", choices=("robust", "exact"), default="robust", help="exact is the in-sample optimum"
    )
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument("--out", metavar="FILE", help="where to write thresholds.json")
    arguments.add_companions(parser, training=False)
    for add in (arguments.add_folding, arguments.add_weighing, arguments.add_json):
        add(parser)


def run(args: Namespace) -> int:

    inputs.guard_output(args)
    study = inputs.study_of(args)
    keywords = {name: getattr(args, name) for name in ("confidence", "shared", "method", "seed", "by")}
    review = args.review and _joined(args.review)
    with located(args.scores):
        data = study.data.standing_for(Population(args.weight, inputs.prevalence_of(args), args.amount, args.groups))
        chosen = tune_dataset(data, _goals(args), review=review, findings=grave_findings(data), **keywords)
    result: dict[str, Any] = chosen.to_dict() | {"reading": dict(study.data.reading), "unmet": chosen.unmet}
    result["findings"] += [note.to_dict() for note in study.data.notes]
    on_test = None if study.test is None else study.on_test(Decisions.of(data, chosen))
    if on_test is not None:
        result["test"] = Evaluation(on_test).to_dict()
    if args.out:
        chosen.save(args.out)
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(study.data), chosen, on_test)
        findings(result["findings"])
        say()
        say(f"Wrote {args.out}." if args.out else "Add --out thresholds.json to keep these.")
    if chosen.unmet:
        printing.complain(f"cutline: the goal cannot be met for {counted(len(chosen.unmet), 'label')}.")
    return 1 if chosen.unmet else 0


def _joined(goals: Sequence[str]) -> str:
    return " and ".join(goals)


def _goals(args: Namespace) -> dict[str, str]:
    """A goal that is given twice, for all labels or for one, asks for both."""
    by_label: dict[str, list[str]] = {"*": args.goal or ["f1"]}
    for name, goal in args.label_goal:
        by_label.setdefault(name, []).append(goal)
    return {name: _joined(goals) for name, goals in by_label.items()}


def _show(told: Mapping[str, str], chosen: Thresholds, on_test: Decisions | None) -> None:
    facts(told)
    say()
    paragraph(headline(chosen.expected))
    table(*label_table(chosen))
    if chosen.rule.slices:
        table(*slice_table(chosen))
    table(*rival_table(chosen, on_test))
