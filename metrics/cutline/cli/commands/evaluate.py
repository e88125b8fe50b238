"""`cutline evaluate`."""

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
from cutline.phrases import threshold_text
from cutline.study import how_read


def add_arguments(parser: ArgumentParser) -> None:
    for add in (
        arguments.add_files,
        arguments.add_thresholds,
        arguments.add_companions,
        arguments.add_weighing,
        arguments.add_json,
    ):
        add(parser)


def run(args: Namespace) -> int:
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.thresholds or args.scores):
        decisions = Decisions.of(study.data, chosen or args.threshold)
    with located(args.scores):
        decisions = decisions.standing_for(Population(args.weight, inputs.prevalence_of(args)))
    data, evaluation = decisions.dataset, Evaluation(decisions)
    result = evaluation.to_dict() | {"findings": [finding.to_dict() for finding in study.findings(decisions)]}
    if study.test is not None:
        result["test"] = Evaluation(study.on_test(decisions)).to_dict()
    if study.training and study.training.dataset:
        from cutline.diagnosis.overfitting import gaps

        table = gaps(decisions, study.training.dataset)
        result["train"] = table.astype(object).where(table.notna(), None).to_dict("records")
    if args.json:
        printing.as_json(result)
    else:
        exact = evaluation.exact_match if data.task == "multilabel" and data.has_rows and not args.prevalence else None
        _show(how_read(data), result, exact)
    return 0


def _averages(result: Mapping[str, Any], prefix: str = "") -> list[list[Any]]:
    keys = (*RATES, "roc_auc", "average_precision")
    return [[prefix + mean, *(result[mean].get(key, "") for key in keys)] for mean in ("macro", "micro", "weighted")]


def _show(told: Mapping[str, str], result: Mapping[str, Any], exact_match: float | None) -> None:
    facts(told)
    negatives = "token_tn" if result["task"] == "spans" else "tn"
    keys = ["support", "tp", "fp", "fn", negatives, *RATES, "accuracy", "roc_auc", "average_precision", "verdict"]
    rows = []
    for label in result["labels"]:
        shown = label | {"precision": label["precision"] if label["tp"] + label["fp"] else None}
        shown |= {} if label["support"] else {"recall": None}
        rows.append(
            [
                label["name"],
                threshold_text(label["threshold"]) if result["score_kind"] else None,
                *(shown[key] for key in keys),
            ]
        )
    table(["label", "threshold", *keys], rows)
    averages = _averages(result) + (_averages(result["test"], "test ") if "test" in result else [])
    if len(rows) > 1 or "test" in result:
        table(["average", *RATES, "roc_auc", "average_precision"], averages)
    overall = {
        "exact match": exact_match,
        **{
            key.replace("_", " "): result.get(key)
            for key in ("hamming_loss", "accuracy", "coverage", "accuracy_when_answered")
        },
    }
    if result["task"] in ("multilabel", "multiclass"):
        say()
        facts({name: f"{value:.4f}" for name, value in overall.items() if value is not None})
    if "train" in result:
        keys = ["label", "train_f1", "f1", "train_cross_entropy", "cross_entropy"]
        table(
            ["label", "training F1", "F1", "training cross-entropy", "cross-entropy"],
            [[row[key] for key in keys] for row in result["train"]],
        )
    findings(result["findings"])
