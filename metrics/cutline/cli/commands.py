"""One function a command. Each returns the exit status."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from cutline.cli import inputs, printing
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions, as_recorded
from cutline.core.population import Population
from cutline.errors import InputError, located, missing_extra
from cutline.evaluation import Evaluation
from cutline.phrases import counted
from cutline.reading.loading import load_dataset
from cutline.rule.thresholds import Thresholds
from cutline.study import how_read
from cutline.writing import refuse_overwriting


def app(args: Namespace) -> int:
    from cutline.cli.launching import serve

    return serve(args)


def evaluate(args: Namespace) -> int:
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
        printing.evaluation(how_read(data), result, exact)
    return 0


def tune(args: Namespace) -> int:
    from cutline.tuner import grave_findings
    from cutline.tuning.tune import tune_dataset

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
        printing.tuning(how_read(study.data), result, args.out)
    if chosen.unmet:
        printing.complain(f"cutline: the goal cannot be met for {counted(len(chosen.unmet), 'label')}.")
    return 1 if chosen.unmet else 0


def apply(args: Namespace) -> int:
    from cutline.applying import decide, write_decisions

    inputs.guard_output(args)
    frame, decided = decide(args.scores, Thresholds.load(args.thresholds), inputs.options_of(args))
    write_decisions(frame, decided, args.out)
    printing.say(f"Wrote decisions for {counted(len(frame), 'row')} to {args.out}.")
    return 0


def check(args: Namespace) -> int:
    from cutline.diagnosis import gate

    chosen = Thresholds.load(args.thresholds)
    data = inputs.study_of(args, chosen).data
    with located(args.thresholds):
        decisions = as_recorded(data, chosen)
    result = gate.check(decisions, chosen, args.require) | {"reading": dict(data.reading)}
    if args.json:
        printing.as_json(result)
    else:
        printing.gate(how_read(data), result)
    return 0 if result["passed"] else 1


def compare(args: Namespace) -> int:
    from cutline.diagnosis import comparison

    options, columns = inputs.options_of(args), args.column or [None]
    models: dict[str, Dataset] = {}
    for path in args.models:
        for column in columns:
            name = path if len(columns) == 1 else column if len(args.models) == 1 else f"{path}: {column}"
            name = f"{name} ({len(models) + 1})" if name in models else name
            models[name] = load_dataset(path, args.truth, replace(options, column=column))
    result = comparison.compare(models, args.groups, args.seed).to_dict()
    if args.json:
        printing.as_json(result)
    else:
        printing.comparison(how_read(next(iter(models.values()))), result)
    return 0


def report(args: Namespace) -> int:
    from cutline.figures.report import report_html
    from cutline.writing import write_text

    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.thresholds or args.scores):
        decisions = as_recorded(study.data, chosen) if chosen else Decisions.of(study.data, args.threshold)
    write_text(args.out, report_html(study, decisions, chosen, with_examples=args.examples))
    printing.say(f"Wrote {args.out}.")
    return 0


def ner(args: Namespace) -> int:
    try:
        from cutline.adapters.ner.outputs import write_outputs
        from cutline.adapters.ner.running import run_pipeline
    except ImportError:
        raise missing_extra("running a pipeline needs spaCy", "ner") from None

    out = Path(args.out)
    if out.is_file():
        raise InputError(f"{out}: this is a file, and OUT is a folder. Choose another.")
    refuse_overwriting(str(out / "predictions.jsonl"), [args.data])
    gpu = args.gpu_id if args.gpu_id is not None and args.gpu_id >= 0 else 0 if args.gpu else None
    run = run_pipeline(args.model, Path(args.data), gpu, args.batch_size, args.spans_key)
    write_outputs(run, out)
    printing.entities(run.metrics, out)
    return 0


def summarize(args: Namespace) -> int:
    from cutline.reading.summary_file import write_summary
    from cutline.streaming.shards import find_shards
    from cutline.streaming.summarizing import summarize_shards

    paths = find_shards(args.shards)
    refuse_overwriting(args.out, paths)
    summary = summarize_shards(paths, inputs.options_of(args), args.groups, args.scheduler)
    write_summary(summary, args.out)
    printing.facts(how_read(summary))
    printing.say(f"Wrote {args.out}.")
    return 0
