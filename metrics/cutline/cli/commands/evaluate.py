"""`cutline evaluate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from cutline.api.evaluate import Evaluation, evaluation_of
from cutline.cli import arguments, inputs, printing
from cutline.cli.printing import facts, findings, paragraph, say, table
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.data.score_levels import level_table
from cutline.diagnosis.label_metrics import AREAS
from cutline.diagnosis.overfitting import gaps
from cutline.diagnosis.study import Study, how_read
from cutline.errors import located
from cutline.measures.counts import RATES
from cutline.phrases import threshold_text
from cutline.render.paper_table import estimate, metric_or_none, paper_table, writer_for
from cutline.tuning.outcome import review_sentence
from cutline.writing import write_text

Result = Mapping[str, Any]

MOST_LEVEL_TABLES = 3  # labels; with more, each label's own line says what it flags


def add_arguments(parser: ArgumentParser) -> None:
    for add in (arguments.add_files, arguments.add_thresholds, arguments.add_companions, arguments.add_weighing):
        add(parser)
    parser.add_argument("--amount", metavar="COLUMN", help="what is at stake in each row; it scales the cost of a miss")
    parser.add_argument("--intervals", action="store_true", help="add 95%% intervals, and the clinical figures")
    parser.add_argument("--groups", metavar="COLUMN", help="for the intervals: rows of one patient belong together")
    parser.add_argument("--by", metavar="COLUMN", help="also give the figures of each of its slices")
    parser.add_argument("--out", metavar="FILE", help="write a table for a paper: .csv, .md or .tex")
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    writer = writer_for(args.out) if args.out else None
    inputs.guard_output(args)
    chosen = inputs.thresholds_of(args)
    study = inputs.study_of(args, chosen)
    with located(args.scores):
        population = Population(args.weight, inputs.prevalence_of(args), args.amount, args.groups)
        decisions = Decisions.of(study.data, chosen or args.threshold, args.by)
        evaluation = evaluation_of(
            decisions, chosen, population, args.by, args.intervals, study.of_companions(decisions)
        )
        result = evaluation.to_dict() | _of_companions(study, evaluation)
    if writer:
        write_text(args.out, writer(paper_table(result)))
    if args.json:
        printing.as_json(result)
    else:
        _show(evaluation, result)
        if writer:
            say()
            say(f"Wrote {args.out}.")
    return 0


def _of_companions(study: Study, evaluation: Evaluation) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if study.test is not None:
        found["test"] = study.evaluate_test(evaluation).to_dict()
    if study.training and study.training.dataset:
        frame = gaps(evaluation.decisions, study.training.dataset)
        found["train"] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return found


def _show(evaluation: Evaluation, result: Result) -> None:
    decisions = evaluation.decisions
    facts(how_read(decisions.dataset))
    _show_goal(result)
    _show_labels(result)
    if "intervals" in result["labels"][0]:
        headings, rows = paper_table({key: value for key, value in result.items() if key != "slices"})
        _show_wide(headings, rows)
    _show_levels(decisions)
    _show_averages(result)
    _show_overall(evaluation, result)
    _show_slices(result)
    if "train" in result:
        keys = ["label", "train_f1", "f1", "train_cross_entropy", "cross_entropy"]
        headings = ["label", "training F1", "F1", "training cross-entropy", "cross-entropy"]
        table(headings, [[row[key] for key in keys] for row in result["train"]])
    findings(result["findings"])


def _show_goal(result: Result) -> None:
    sentences = [result["goal"]["message"]] if "goal" in result else []
    if "goal" in result.get("test", ()):
        sentences.append(f"On the test file. {result['test']['goal']['message']}")
    if "review" in result:
        sentences.append(review_sentence(result["review"]))
    for sentence in sentences:
        say()
        paragraph(sentence)
    goals = [(label["name"], label["goal"]) for label in result["labels"] if label.get("goal")]
    if len(result["labels"]) > 1 and any(goal["goal"] != "f1" for _, goal in goals):
        rows = [[name, goal["goal"], goal["title"], goal["value"], goal["default"]] for name, goal in goals]
        table(["label", "goal", "figure", "value", "at the default"], rows)


def _show_labels(result: Result) -> None:
    first = result["labels"][0]
    counts = [key for key in ("support", "tp", "fp", "fn", "tn", "token_tn") if key in first]
    figures = [*RATES, "accuracy", *AREAS]
    flags = ["flags"] * ("flags" in first)
    rows = [
        [
            label["name"],
            threshold_text(label["threshold"]) if result["score_kind"] else None,
            *(label[key] for key in (*flags, *counts)),
            *(metric_or_none(label, key) for key in figures),
            label["verdict"],
        ]
        for label in result["labels"]
    ]
    table(["label", "threshold", *flags, *counts, *figures, "verdict"], rows)
    if "review_threshold" in first:
        keys = ["review_positives", "review_negatives", "missed"]
        rows = [
            [one["name"], threshold_text(one["review_threshold"]), *(one[key] for key in keys)]
            for one in result["labels"]
        ]
        table(["label", "review threshold", "positives in review", "negatives in review", "missed by both"], rows)
    if "amount_found" in first:
        keys = ["name", "amount_found", "amount_missed"]
        table(["label", *keys[1:]], [[one[key] for key in keys] for one in result["labels"]])


def _show_wide(headings: list[str], rows: list[list[str]]) -> None:
    """Figures with intervals are too wide for one table. One label's stand under each other."""
    if len(rows) == 1:
        table(
            ["figure", "value (95% interval)"],
            [[title.partition(" (")[0], cell] for title, cell in zip(headings[3:], rows[0][3:], strict=True)],
        )
        return
    for start in range(3, len(headings), 4):
        table(["label", *headings[start : start + 4]], [[row[0], *row[start : start + 4]] for row in rows])


def _show_levels(decisions: Decisions) -> None:
    dataset = decisions.dataset
    for label, name in enumerate(dataset.names if len(dataset.names) <= MOST_LEVEL_TABLES else ()):
        if (levels := level_table(dataset, label)) is not None:
            words, cuts, counts = levels
            thresholds = map(threshold_text, dataset.scale.stated(cuts).tolist())
            columns = (words, thresholds, counts.tp.tolist(), counts.fp.tolist(), *counts.rates().tolist())
            table(
                ["flags", "threshold", "tp", "fp", *RATES],
                list(zip(*columns, strict=True)),
                title=name * (len(dataset.names) > 1),
            )


def _show_averages(result: Result) -> None:
    """One label has no macro and micro to tell apart."""
    keys, is_one = (*RATES, *AREAS), len(result["labels"]) == 1
    sets = {"": result, **({"test ": result["test"]} if "test" in result else {})}
    if is_one and len(sets) > 1:
        titles = ("these rows", "test file")
        rows = [
            [title, *(metric_or_none(one["labels"][0], key) for key in keys)]
            for title, one in zip(titles, sets.values(), strict=True)
        ]
        table(["", *keys], rows)
    elif not is_one and not any(label.get("unsupported") for label in result["labels"]):
        means = ("macro", "micro", "weighted")
        rows = [
            [prefix + mean, *(one[mean].get(key, "") for key in keys)] for prefix, one in sets.items() for mean in means
        ]
        table(["average", *keys], rows)


def _show_overall(evaluation: Evaluation, result: Result) -> None:
    dataset = evaluation.decisions.dataset
    overall = {key.replace("_", " "): result[key] for key in dataset.overall(evaluation.decisions.counts)}
    if "hamming_loss" in result and dataset.has_rows and not dataset.population.shares:
        overall = {"exact match": evaluation.exact_match, **overall}
    if overall and len(dataset.names) > 1:
        say()
        facts({name: f"{value:.4f}" for name, value in overall.items()})


def _show_slices(result: Result) -> None:
    if "slices" not in result:
        return
    is_one = len(result["labels"]) == 1
    rows = [
        [
            one["name"] or "(blank)",
            one["rows"],
            *[label["name"]] * (not is_one),
            label["support"],
            *(estimate(label, key) for key in RATES),
        ]
        for one in result["slices"]
        for label in one["labels"]
        if is_one or label["support"] or label["fp"]
    ]
    table(["slice", "rows", *["label"] * (not is_one), "support", *RATES], rows)
