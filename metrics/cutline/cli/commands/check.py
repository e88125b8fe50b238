"""`cutline check`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from cutline.api.check import Asked
from cutline.cli import arguments, printing, watch_printing
from cutline.cli.printing import facts, findings, paragraph, say, table
from cutline.cli.unlabelled import study_with_or_without_truth
from cutline.diagnosis.study import how_read
from cutline.errors import located
from cutline.monitoring.checks_without_truth import THE_QUEUE
from cutline.monitoring.conditions import ConditionResult
from cutline.monitoring.constraints import ConstraintResult
from cutline.monitoring.periods import DAYS_IN
from cutline.monitoring.result import CheckResult
from cutline.phrases import listing
from cutline.rule.thresholds import Thresholds
from cutline.tuning.outcome import review_sentence


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser)
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    forms = "'macro-f1>=0.6', 'LABEL:recall>=0.9', 'cost<=0.4', or 'precision>=0.8' for every label"
    parser.add_argument("--require", metavar="CONDITION", action="append", default=[], help=forms)
    parser.add_argument("--by", metavar="COLUMN", help="conditions and floors must hold in each of its slices too")
    parser.add_argument("--weight", metavar="COLUMN", help="in place of the weights that the file records")
    parser.add_argument("--groups", metavar="COLUMN", help="in place of the groups that the file records")
    parser.add_argument("--time", metavar="COLUMN", help="dates or timestamps: check each period's flag rates too")
    parser.add_argument("--every", choices=tuple(DAYS_IN), help="the period (default: a day, up to 45 of them)")
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    chosen = Thresholds.load(args.thresholds)
    data = study_with_or_without_truth(args, chosen).data
    asked = Asked(args.require, args.by, args.weight, args.groups, args.time, args.every)
    with located(args.scores):
        decisions = asked.decisions(data, chosen).settled()
        result = asked.result(decisions, chosen)
    if args.json:
        printing.as_json(result.to_dict())
    else:
        _show(how_read(decisions.dataset), result)
    return 0 if result.passed else 1


def _condition_row(one: ConditionResult) -> list[Any]:
    where = f" in {listing(one.failing_slices)}" if one.failing_slices else ""
    return [one.condition, one.value, "ok" if one.passed else f"FAILED {listing(one.failing_labels)}".strip() + where]


def _floor_row(one: ConstraintResult, figures: Mapping[str, Any]) -> list[Any]:
    where = "" if one.slice is None else f" in {one.slice or '(blank)'}"
    outcome = "FAILED" if not one.passed else "ok" if one.p_value == 1 else "ok (missed, but within chance)"
    outcome += watch_printing.in_periods(figures, one.label, one.goal) if one.slice is None else ""
    return [
        f"{one.label}{where}: {one.goal}{' with review' * (one.level is not None and one.label != THE_QUEUE)}",
        one.value,
        outcome,
    ]


def _show(told: Mapping[str, str], result: CheckResult) -> None:
    facts(told)
    if "goal" in result.figures:
        say()
        paragraph(result.figures["goal"]["message"])
    is_labelled = result.figures.get("labelled", True)
    if "review" in result.figures and is_labelled:
        paragraph(review_sentence(result.figures["review"]))
    if "estimates" in result.figures:
        watch_printing.show_estimates(result.figures["estimates"])
    if "labels" in result.figures:
        watch_printing.show(result.figures, is_labelled)
    worth_a_row = [one for one in result.floors if one.slice is None or not one.passed]
    if rows := [*map(_condition_row, result.conditions), *(_floor_row(one, result.figures) for one in worth_a_row)]:
        table(["condition", "value", "result"], rows)
    if unlisted := len(result.floors) - len(worth_a_row):
        say(f"Floors in slices that hold, or fall short within chance: {unlisted:,}.")
    findings([one.to_dict() for one in dict.fromkeys((result.diagnosis, *result.findings)) if one])
    say()
    if not result.passed:
        say("Failed.")
    elif not is_labelled:
        say("Passed, as far as scores with no truth can tell.")
    else:
        say("Passed." if rows else "Passed, but with no floor to check. Add --require.")
