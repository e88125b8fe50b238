"""`cutline tune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cutline.api.evaluate import Evaluation
from cutline.api.tune import tuning_of
from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, findings, paragraph, say, table
from cutline.cli.unlabelled import study_with_or_without_truth
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.unlabelled import has_truth
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.phrases import counted
from cutline.reading.options import HeadedNames, ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import EXAMPLES, F1, parse_goal, recorded_goals
from cutline.tuning.headline import headline
from cutline.tuning.moves import Moves
from cutline.tuning.request import Request
from cutline.tuning.result_tables import label_table, rival_table, slice_table
from cutline.writing import refuse_overwriting

SLICES_SHOWN = 15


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
    parser.add_argument("--shared", action="store_true", default=None, help="one threshold for all labels")
    parser.add_argument(
        "--method", choices=("robust", "exact"), help="robust (default), or exact for the in-sample optimum"
    )
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument(
        "--like", metavar="FILE", help="earlier thresholds, whose goals, locks, settings and reading hold"
    )
    parser.add_argument("--out", metavar="FILE", help="where to write thresholds.json")
    arguments.add_companions(parser, training=False)
    for add in (arguments.add_folding, arguments.add_weighing, arguments.add_json):
        add(parser)
    parser.set_defaults(seed=None)  # so that --like can tell that none was given


def run(args: Namespace) -> int:
    inputs.guard_output(args)
    refuse_overwriting(args.out, [args.like])
    old = Thresholds.load(args.like) if args.like else None
    if old is not None:
        args = _reading_like(args, old)
    study = inputs.study_of(args) if _needs_truth(args, old) else study_with_or_without_truth(args, None, old)
    with located(args.scores):
        chosen, decisions, moves = tuning_of(study.data, _request(args), old)
    chosen = Thresholds(chosen.rule, replace(chosen.record, reading=_reading_to_record(args, study.data)))
    on_test = None if study.test is None else study.on_test(decisions)
    result = _result(study.data, chosen, on_test, moves)
    if args.out:
        chosen.save(args.out)
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(decisions.dataset), chosen, on_test, moves)
        findings(result["findings"])
        say()
        say(f"Wrote {args.out}." if args.out else "Add --out thresholds.json to keep these.")
    if chosen.unmet:
        printing.complain(f"cutline: the goal cannot be met for {counted(len(chosen.unmet), 'label')}.")
    return 1 if chosen.unmet else 0


def _needs_truth(args: Namespace, old: Thresholds | None) -> bool:
    """Judged by the goals for all labels. The tuner refuses the rest, if the truth turns out to be missing."""
    recorded = recorded_goals(old.record.labels) if old else [F1]
    return any(goal.needs_truth for goal in (map(parse_goal, args.goal) if args.goal else recorded))


def _reading_like(args: Namespace, old: Thresholds) -> Namespace:
    """The reading options that `old` records, where none is given now."""
    recorded = ReadOptions.from_record(old.record.reading).to_record()
    given = inputs.options_of(args).to_record()
    return Namespace(**vars(args) | {name: value for name, value in recorded.items() if name not in given})


def _reading_to_record(args: Namespace, data: Dataset) -> dict[str, Any]:
    """A table of names may have had a heading, which is no name."""
    options, head = inputs.options_of(args), data.spec.head
    if isinstance(options.names, HeadedNames) and options.names[0] not in (
        *data.names,
        *(head.classes if head else ()),
    ):
        options = replace(options, names=options.names[1:])
    return (options if has_truth(data) else replace(options, truth_column=None)).to_record()


def _request(args: Namespace) -> Request:
    """A goal that is given twice, for all labels or for one, asks for both."""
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


def _result(data: Dataset, chosen: Thresholds, on_test: Decisions | None, moves: Moves | None) -> dict[str, Any]:
    result: dict[str, Any] = chosen.to_dict() | {"reading": dict(data.reading), "unmet": chosen.unmet}
    result["findings"] += [note.to_dict() for note in data.notes if note.to_dict() not in result["findings"]]
    if on_test is not None:
        result["test"] = Evaluation(on_test).to_dict()
    return result if moves is None else result | {"moved": moves.to_dict()}


def _show(told: Mapping[str, str], chosen: Thresholds, on_test: Decisions | None, moves: Moves | None) -> None:
    facts(told)
    say()
    paragraph(headline(chosen.expected))
    table(*label_table(chosen))
    if chosen.rule.slices:
        headings, rows = slice_table(chosen)
        table(headings, rows[:SLICES_SHOWN])
        if len(rows) > SLICES_SHOWN:
            say(f"--json has {counted(len(rows) - SLICES_SHOWN, 'smaller slice')} more.")
    table(*rival_table(chosen, on_test))
    if moves is not None:
        table(*moves.table())
