"""`cutline tune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, findings, say, table
from cutline.core.counts import RATES
from cutline.core.decisions import Decisions
from cutline.core.population import Population
from cutline.errors import located
from cutline.evaluation import Evaluation
from cutline.phrases import counted, rough_text, threshold_text, with_interval
from cutline.study import how_read
from cutline.tuner import grave_findings
from cutline.tuning.tune import tune_dataset


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser)
    goals = (
        "f1 (default), f2, mcc, youden, micro-f1, 'precision>=0.9', 'recall>=0.95', 'fpr<=0.01', 'flagged<=2%%', "
        "cost:fp=1,fn=20, fixed:0.35"
    )
    parser.add_argument("--goal", default="f1", help=goals)
    parser.add_argument("--label-goal", nargs=2, metavar=("LABEL", "GOAL"), action="append", default=[])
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
    keywords = {name: getattr(args, name) for name in ("confidence", "shared", "method", "seed")}
    with located(args.scores):
        data = study.data.standing_for(Population(args.weight, inputs.prevalence_of(args), args.amount, args.groups))
        goals = {"*": args.goal, **dict(args.label_goal)}
        chosen = tune_dataset(data, goals, findings=grave_findings(data), **keywords)
    result: dict[str, Any] = chosen.to_dict() | {"reading": dict(study.data.reading), "unmet": chosen.unmet}
    result["findings"] += [note.to_dict() for note in study.data.notes]
    if study.test is not None:
        result["test"] = Evaluation(study.on_test(Decisions.of(data, chosen))).to_dict()
    if args.out:
        chosen.save(args.out)
    if args.json:
        printing.as_json(result)
    else:
        _show(how_read(study.data), result, args.out)
    if chosen.unmet:
        printing.complain(f"cutline: the goal cannot be met for {counted(len(chosen.unmet), 'label')}.")
    return 1 if chosen.unmet else 0


def _show(told: Mapping[str, str], result: Mapping[str, Any], out: str | None) -> None:
    facts(told)
    rows = [
        [
            label["name"],
            label["goal"],
            threshold_text(label["threshold"]),
            label["band"] and " to ".join(map(rough_text, label["band"])),
            *(with_interval(label["expected"], rate) for rate in RATES),
            label["status"],
        ]
        for label in result["labels"]
    ]
    table(
        ["label", "goal", "threshold", "band", "expected precision", "expected recall", "expected F1", "status"], rows
    )
    expected, means = result["expected"], ("macro", "micro")
    rivals = {
        "on these rows (flatters)": expected["in_sample"],
        f"at the default, {expected['default']['threshold']:g}": expected["default"],
        f"best shared threshold, {threshold_text(expected['shared']['threshold'])}": expected["shared"],
        **({"on the test file": result["test"]} if "test" in result else {}),
    }
    ours = ["expected on new rows", *(with_interval(expected[mean], "f1") for mean in means)]
    table(
        ["", "macro-F1", "micro-F1"],
        [ours, *([name, *(one[mean]["f1"] for mean in means)] for name, one in rivals.items())],
    )
    findings(result["findings"])
    say()
    say(f"Wrote {out}." if out else "Add --out thresholds.json to keep these.")
