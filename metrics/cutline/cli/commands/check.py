"""`cutline check`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, findings, say, table
from cutline.core.decisions import as_recorded
from cutline.diagnosis import gate
from cutline.errors import located
from cutline.phrases import listing
from cutline.rule.thresholds import Thresholds
from cutline.study import how_read


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser)
    parser.add_argument("--thresholds", metavar="FILE", required=True)
    forms = "'macro-f1>=0.6', 'LABEL:recall>=0.9', or 'precision>=0.8' for every label"
    parser.add_argument("--require", metavar="CONDITION", action="append", default=[], help=forms)
    arguments.add_json(parser)


def run(args: Namespace) -> int:

    chosen = Thresholds.load(args.thresholds)
    data = inputs.study_of(args, chosen).data
    with located(args.thresholds):
        decisions = as_recorded(data, chosen)
    result = gate.check(decisions, chosen, args.require) | {"reading": dict(data.reading)}
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(data), result)
    return 0 if result["passed"] else 1


def _show(told: Mapping[str, str], result: Mapping[str, Any]) -> None:
    facts(told)
    rows = [
        [one["condition"], one["value"], "ok" if one["passed"] else f"FAILED {listing(one['failing_labels'])}"]
        for one in result["conditions"]
    ]
    for one in result["floors"]:
        outcome = "FAILED" if not one["passed"] else "ok" if one["p_value"] == 1 else "ok (short, but within chance)"
        rows.append([f"{one['label']}: {one['goal']}", one["value"], outcome])
    if rows:
        table(["condition", "value", "result"], rows)
    say()
    if result["diagnosis"]:
        findings([result["diagnosis"]])
    say(
        "Passed."
        if result["passed"] and rows
        else "Failed."
        if rows
        else "Nothing to check: the file has no floors. Add --require."
    )
