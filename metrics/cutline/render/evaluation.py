"""The sentences and tables of an evaluation, for the terminal, the notebook, the pages and the report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.out_of_scope import OUT_OF_SCOPE
from cutline.data.score_levels import flagged_levels, level_table
from cutline.diagnosis.checks import Check
from cutline.diagnosis.evaluation import Evaluation
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import KEYS_WITH_A_FIXED_PLACE, LabelMetrics, SliceResult, nan_as_none
from cutline.diagnosis.overfitting import training_gaps
from cutline.diagnosis.verdicts import CANNOT_TELL, GOOD, IN_BETWEEN, MEETS, MISSES, NEAR, NO_POSITIVES, POOR
from cutline.measures.joint_metrics import SAMPLES
from cutline.measures.metrics import (
    ACCURACY,
    AREA_KEYS,
    AVERAGE_PRECISION,
    MAIN_KEYS,
    MAIN_METRICS,
    PRECISION,
    RECALL,
    metric_named,
)
from cutline.messages import in_a_document, spell
from cutline.phrases import counted, heading, metric_text, threshold_text
from cutline.render.blocks import Block, Facts, Findings, Paragraph, ResultTable, TableColumn, cell_text, stacked
from cutline.render.stacked_files import file_blocks
from cutline.render.whole_rows import whole_rows_sentence
from cutline.rule.expected import ExpectedReview
from cutline.tuning.metrics_at_cuts import Review
from cutline.tuning.undefined import has_no_value, values_or_nan, why_no_value

MOST_LEVEL_TABLES = 3  # with more labels than this, the labels do not each get a `levels_table`

# The words after each verdict's count in `verdict_sentence`, as in "3 good". The sentence lists them in this order.
VERDICT_WORDS = {
    GOOD: "good",
    MEETS: "at their goal",
    IN_BETWEEN: "in between",
    NEAR: "near their goal",
    POOR: "poor",
    MISSES: "short of their goal",
    CANNOT_TELL: "that cannot be judged",
    NO_POSITIVES: "with no positives",
}

MAIN_METRICS_IN_WORDS = (
    "Precision is the share of flags that are right; recall is the share of true cases that are found. "
    "F1 balances the two."
)
_TRAINING_HEADINGS = {
    "train_f1": "F1 on training rows",
    "f1": "F1 here",
    "f1_gap": "difference",
    "train_cross_entropy": "cross-entropy on training rows",
    "cross_entropy": "cross-entropy here",
    "beyond_chance": "F1 lower beyond chance?",
}

# The metrics in `paper_table`, named as in clinical papers. Spans get fewer, because they have no true negatives.
PAPER_METRICS = ("sensitivity", "specificity", "ppv", "npv", "f1", "mcc", *AREA_KEYS)
PAPER_METRICS_FOR_SPANS = (*MAIN_KEYS, AVERAGE_PRECISION.key)


def evaluation_blocks(
    evaluation: Evaluation, on_test: Evaluation | None = None, train: Dataset | None = None
) -> Iterator[Block]:
    """Yield the blocks that show an evaluation in the terminal or in a notebook.

    `on_test` is the evaluation of the same thresholds on a test file, and `train` holds the predictions on the training
    rows. If either is given, its metrics are shown too.
    """
    dataset = evaluation.decisions.dataset
    yield from map(Paragraph, result_sentences(evaluation))
    if on_test and on_test.goals:
        yield Paragraph(f"On the test file. {on_test.goals.summary.message}")
    if evaluation.goals and _has_goals_of_labels(evaluation.goals) and len(dataset.names) > 1:
        at_default = TableColumn("at the default", evaluation.goals.known_at_default())
        yield ResultTable([TableColumn("label", dataset.names), *_goal_columns(evaluation.goals), at_default])
    yield _label_table(evaluation)
    if evaluation.labels.review:
        yield review_table(evaluation.labels)
    if evaluation.labels.intervals:
        yield _paper_rows(evaluation.labels, dataset)
    yield from _level_tables(evaluation.decisions)
    if on_test or len(dataset.names) > 1:
        yield averages_table(evaluation, on_test)
        yield Paragraph(averages_note(evaluation, on_test), "aside")
    yield _overall_metrics(evaluation)
    yield Paragraph(whole_rows_sentence(evaluation))
    yield from file_blocks(evaluation.files)
    yield _without_empty_rows(slice_table(evaluation.slices), evaluation.slices)
    if train is not None:
        yield training_table(evaluation.decisions, train)
    yield Findings(evaluation.findings)


def _has_goals_of_labels(goals: GoalResults) -> bool:
    """Return whether any label has a goal of its own other than F1. A joint goal has one result, and needs no table."""
    return any(is_other and not goal.joint for goal, is_other in zip(goals.goals, goals.is_not_f1, strict=True))


def result_sentences(evaluation: Evaluation) -> list[str]:
    """Return up to two texts: how the thresholds do on their goal, and how many rows go to review.

    Each is left out if there is no goal, or no review threshold.
    """
    sentences = [evaluation.goals.summary.message] if evaluation.goals else []
    if evaluation.review:
        sentences.append(review_sentence(evaluation.review))
    return sentences


def review_sentence(review: Review | ExpectedReview) -> str:
    """Return a few sentences on the share of rows that go to review, and on the mistakes that review cannot catch."""
    if review.review is None:
        shares = "The rows that go to review cannot be counted from a summary, or with a prevalence for each label."
    else:
        shares = review_share_sentence(review.review)
    return " ".join([shares, *review_mistake_sentences(review)])


def review_share_sentence(share: float) -> str:
    """Return a sentence on the `share` of rows that go to review."""
    return f"{1 - share:.1%} of rows are decided without a person, and {share:.1%} go to review."


def review_mistake_sentences(review: Review | ExpectedReview) -> Iterator[str]:
    """Yield sentences on the wrong flags and the missed positives, which no person sees."""
    if review.precision == 0:  # which is also the stored precision if nothing is flagged
        yield "No positive is flagged without review."
    elif review.precision is not None:
        yield f"What is flagged without review has a precision of {review.precision:.3f}."
    if review.missed is None or review.missed_share is None:
        yield "The rows with truth cannot say how many positives both thresholds miss."
    else:
        yield f"Both thresholds miss {review.missed:,.0f} positives ({review.missed_share:.1%})."


def verdict_sentence(evaluation: Evaluation) -> str:
    """Return a sentence that counts the labels with each verdict, such as "good" or "poor".

    If some labels are "poor" or "in between" by F1, a second sentence counts those that another threshold would make
    "good".
    """
    verdicts, advice = evaluation.verdicts, evaluation.good_thresholds
    fixable = sum(threshold is not None for threshold in advice.values())
    if len(verdicts) == 1:
        sentence = f"The verdict is: {verdicts[0]}."
        remedy = f"{'Another' if fixable else 'No'} threshold would make it good on these rows."
    else:
        tally = Counter(verdicts)
        parts = [f"{tally[verdict]:,} {words}" for verdict, words in VERDICT_WORDS.items() if verdict in tally]
        sentence = f"Of {counted(len(verdicts), 'label')}: {', '.join(parts)}."
        if GOOD in tally and MEETS in tally:
            sentence = sentence.replace(VERDICT_WORDS[MEETS], f"more {VERDICT_WORDS[MEETS]}")
        remedy = f"Another threshold would make {f'{fixable:,} more' if fixable else 'no more'} good on these rows."
    return f"{sentence} {remedy}" if advice else sentence


def verdict_rules(evaluation: Evaluation) -> str:
    """Return sentences that say what earns each verdict."""
    bands = evaluation.bands
    accuracy = f", and accuracy above {bands.accuracy:g}" if evaluation.decisions.dataset.has_negatives else ""
    by_goal = evaluation.goals and evaluation.goals.is_not_f1.any()
    return (
        f"Good: precision, recall and F1 above {bands.good:g}{accuracy}. "
        f"Poor: precision, recall or F1 under {bands.poor:g}."
        + (" A label with another goal than F1 is judged by that goal." if by_goal else "")
    )


def verdict_table(evaluation: Evaluation) -> ResultTable:
    """Return a table with each label's verdict, threshold, support and metrics.

    Where they apply, more columns give the label's goal, and a threshold at which the verdict would be "good".
    """
    labels, goals, dataset = evaluation.labels, evaluation.goals, evaluation.decisions.dataset
    columns = [TableColumn("label", labels.names), TableColumn("verdict", evaluation.verdicts)]
    if goals and _has_goals_of_labels(goals):
        columns += _goal_columns(goals)
    if evaluation.good_thresholds:
        advice = [""] * len(labels.names)
        for label, threshold in evaluation.good_thresholds.items():
            advice[label] = "no" if threshold is None else f"yes, {threshold_text(threshold)}"
        columns.append(TableColumn("good at another threshold?", advice))
    thresholds = _threshold_column(labels, dataset, blank="").texts()
    for label, levels in enumerate(labels.flagged_levels or ()):
        thresholds[label] += f" ({levels})" if levels else ""
    columns += [TableColumn("threshold", thresholds), TableColumn("positives", labels.counts.support, key="support")]
    keys = [key for key in _usual_keys(labels) if dataset.has_negatives or not metric_named(key).needs_negatives]
    return ResultTable([*columns, *(_metric_column(labels, key) for key in keys)], "verdicts")


def _goal_columns(goals: GoalResults) -> list[TableColumn]:
    """Return two columns: each label's goal, and the current value of that goal's main metric.

    Both are blank for a label whose threshold is fixed. A joint goal has no value for one label.
    """
    texts, results = [], []
    counts = goals.decisions.counts
    for label, (goal, value) in enumerate(zip(goals.goals, nan_as_none(goals.values.now), strict=True)):
        metric = goal.main_metric
        shown = why_no_value(metric) if has_no_value(metric, counts[label]) else f"{metric.title} {metric_text(value)}"
        texts.append("" if goal.is_fixed else goal.text)
        results.append("" if goal.is_fixed or goal.joint else shown)
    return [TableColumn("goal", texts), TableColumn("goal's metric", results, key="its figure")]


def _label_table(evaluation: Evaluation) -> ResultTable:
    """Return the main table of an evaluation: each label's threshold, confusion counts, metrics and verdict."""
    labels = evaluation.labels
    columns = [TableColumn("label", labels.names), _threshold_column(labels, evaluation.decisions.dataset)]
    if labels.flagged_levels is not None:
        columns.append(TableColumn("flags", labels.flagged_levels))
    columns += [TableColumn(heading(key), values, key=key) for key, values in labels.count_columns.items()]
    columns += [_metric_column(labels, key) for key in _usual_keys(labels)]
    if labels.by_amount is not None:
        columns += [TableColumn("amount found", labels.by_amount.tp), TableColumn("amount missed", labels.by_amount.fn)]
    return ResultTable([*columns, TableColumn("verdict", evaluation.verdicts)], "labels")


def _usual_keys(labels: LabelMetrics) -> list[str]:
    """Return the keys of the metrics that the tables of labels show.

    Clinical metrics, such as specificity, are left out. They appear only in `paper_table`.
    """
    return [*MAIN_KEYS, ACCURACY.key, *AREA_KEYS, *_added_keys(labels)]


def _added_keys(labels: LabelMetrics) -> list[str]:
    """Return the keys of the computed metrics that are not in the standard set, `KEYS_WITH_A_FIXED_PLACE`."""
    return [key for key in labels.values if key not in KEYS_WITH_A_FIXED_PLACE]


def _metric_heading(name: str) -> str:
    metric = metric_named(name)
    return metric.short_title or metric.title


def _metric_column(labels: LabelMetrics, name: str, with_intervals: bool = False) -> TableColumn:
    key = metric_named(name).key
    intervals = labels.intervals.get(key) if with_intervals else None
    return TableColumn(_metric_heading(name), labels.known_values(key), key=key, intervals=intervals)


def _threshold_column(labels: LabelMetrics, dataset: Dataset, blank: str = "-") -> TableColumn:
    """Return the column of thresholds. If the dataset has no scores, every row shows `blank`."""
    thresholds = labels.thresholds if dataset.kind else np.full(len(labels.names), np.nan)
    return TableColumn("threshold", thresholds, threshold_text, blank=blank)


def review_table(labels: LabelMetrics) -> ResultTable:
    """Return a table of each label's review threshold, the rows that go to review, and the positives still missed.

    Call this only if the rule has review thresholds.
    """
    headings = ("review threshold", "positives in review", "negatives in review", "missed by both")
    texts = (threshold_text, cell_text, cell_text, cell_text)
    columns = list(map(TableColumn, headings, labels.review.values(), texts))
    return ResultTable([TableColumn("label", labels.names), *columns], "review")


def paper_table(evaluation: Evaluation) -> ResultTable:
    """Return a table to publish in a research paper: each label's metrics, with 95% intervals if they were computed.

    If the evaluation has slices, the results on all rows come first, followed by the results on each slice.
    """
    dataset = evaluation.decisions.dataset
    if evaluation.slicing is None:
        return _paper_rows(evaluation.labels, dataset)
    parts = [("(all rows)", evaluation.labels), *((name or "(blank)", labels) for name, _, labels in evaluation.slices)]
    tables = [
        ResultTable([TableColumn("Slice", [name] * len(labels.names)), *_paper_rows(labels, dataset).as_text().columns])
        for name, labels in parts
    ]
    return replace(stacked(tables), naming_columns=2)


def _paper_rows(labels: LabelMetrics, dataset: Dataset) -> ResultTable:
    """Return the part of `paper_table` for one set of rows, which is the whole dataset or one slice."""
    columns = [
        TableColumn("Label", labels.names),
        replace(_threshold_column(labels, dataset), heading="Threshold"),
        TableColumn("Positives", labels.counts.support, "{:.10g}".format),
    ]
    for name in (*(PAPER_METRICS if dataset.has_negatives else PAPER_METRICS_FOR_SPANS), *_added_keys(labels)):
        title = _metric_heading(name)
        title = title[0].upper() + title[1:] + (" (95% CI)" if labels.intervals else "")
        if metric_named(name).key in labels.values:
            columns.append(replace(_metric_column(labels, name, with_intervals=True), heading=title))
        else:  # ROC-AUC and average precision are not computed for a slice.
            columns.append(TableColumn(title, [None] * len(labels.names)))
    return ResultTable(columns)


def levels_table(dataset: Dataset, label: int, cut: float) -> ResultTable | None:
    """Return a table of every possible threshold for a label whose scores take only a few distinct values.

    An example is grades from 1 to 10 (see `data/score_levels.py`). Each row gives the counts and metrics of one choice,
    such as "6 or more", and the choice that matches `cut` is marked "(now)". For other scores, return None.
    """
    if (found := level_table(dataset, label)) is None:
        return None
    rules, cuts, counts = found
    current = flagged_levels(dataset, label, cut)
    columns = [
        TableColumn("flag", [f"{rule} (now)" if rule == current else rule for rule in rules]),
        TableColumn("threshold", dataset.scale.stated(cuts), threshold_text),
        *(TableColumn(heading(key), getattr(counts, key), key=key) for key in ("tp", "fp", "fn")),
        *(TableColumn(metric.title, values_or_nan(metric, counts), key=metric.key) for metric in MAIN_METRICS),
    ]
    return ResultTable(columns, "levels")


def _level_tables(decisions: Decisions) -> Iterator[ResultTable]:
    """Yield each label's `levels_table`, if it has one. Yield nothing if there are over `MOST_LEVEL_TABLES` labels."""
    names = decisions.dataset.names
    for label, name in enumerate(names if len(names) <= MOST_LEVEL_TABLES else ()):
        if table := levels_table(decisions.dataset, label, decisions.cuts[label]):
            yield replace(table, title=name if len(names) > 1 else "")


def averages_table(evaluation: Evaluation, on_test: Evaluation | None = None) -> ResultTable:
    """Return a table of the metrics averaged over the labels, followed by the same for the test file if given.

    If there is only one label, the table gives that label's own metrics.
    """
    keys, has_one_label = (*MAIN_KEYS, *AREA_KEYS), len(evaluation.labels.names) == 1
    rows: dict[str, Mapping[str, float | None]] = {}
    for name, prefix, result in (("these rows", "", evaluation), ("test file", "test ", on_test)):
        if result is None:
            continue
        if has_one_label:
            rows[name] = {key: result.labels.known_values(key)[0] for key in keys}
        elif not result.labels.unsupported:
            rows |= {prefix + average: values for average, values in result.averages.items()}
            rows |= {prefix + SAMPLES: result.whole_rows.samples} if result.whole_rows else {}
    columns = [TableColumn("" if has_one_label else "average", list(rows), key="figures of")]
    columns += [TableColumn(_metric_heading(key), [row.get(key) for row in rows.values()], key=key) for key in keys]
    return ResultTable(columns, "averages")


def averages_note(evaluation: Evaluation, on_test: Evaluation | None = None) -> str:
    """Return sentences that count the labels which enter `averages_table` as 0 because they have no value, or ""."""
    sentences = []
    for where, result in (("In the macro", evaluation), ("In the test file's macro", on_test)):
        if result is None or len(result.labels.names) == 1 or result.labels.unsupported:
            continue
        counts = result.labels.counts
        is_averaged = result.decisions.dataset.in_macro(counts)
        for metric, averages in ((PRECISION, " and weighted"), (RECALL, "")):  # a label with no positives weighs 0
            if labels := int((has_no_value(metric, counts) & is_averaged).sum()):
                subject = f"{counted(labels, 'label')} that {why_no_value(metric, labels)}"
                verb = "counts" if labels == 1 else "count"
                sentences.append(f"{where}{averages} {metric.title}, {subject} {verb} as 0.")
    return " ".join(sentences)


def _overall_metrics(evaluation: Evaluation) -> Facts:
    """Return the metrics that describe all labels together, such as the Hamming loss. One label has none."""
    dataset = evaluation.decisions.dataset
    overall = dataset.overall(evaluation.decisions.counts) if len(dataset.names) > 1 else {}
    if "hamming_loss" in overall and dataset.has_rows and not dataset.population.shares:
        overall = {"exact_match": evaluation.exact_match, **overall}
    headings = {key: heading(key) for key in overall}
    if "accuracy" in overall and any(note.code == OUT_OF_SCOPE for note in dataset.notes):
        headings["accuracy"] = "accuracy on the rows that have a class"
    return Facts({headings[key]: f"{value:.4f}" for key, value in overall.items()})


def slice_table(slices: Sequence[SliceResult], unnamed: str = "(blank)") -> ResultTable:
    """Return a table with one row for each pair of a slice and a label, giving the metrics with their intervals.

    `unnamed` is the text to show for the slice whose name is empty.
    """

    def rows_of(name: str, rows: int, labels: LabelMetrics) -> ResultTable:
        columns = [
            TableColumn("slice", [name or unnamed] * len(labels.names)),
            TableColumn("label", labels.names),
            TableColumn("threshold", labels.thresholds, threshold_text),
            TableColumn("support", labels.counts.support),
            *(_metric_column(labels, key, with_intervals=True).as_text() for key in MAIN_KEYS),
            TableColumn("rows", [rows] * len(labels.names)),
        ]
        return ResultTable(columns, "slices", naming_columns=2)

    return stacked([rows_of(*result) for result in slices])


def _without_empty_rows(table: ResultTable, slices: Sequence[SliceResult]) -> ResultTable:
    """Drop the rows of a `slice_table` that have neither positives nor flags. With one label, keep every row."""
    if not slices or len(slices[0].labels.names) == 1:
        return table
    occurrences = np.concatenate([labels.counts.support + labels.counts.fp for _, _, labels in slices])
    return table.take(np.flatnonzero(occurrences))


def training_table(decisions: Decisions, train: Dataset) -> ResultTable:
    """Return a table that compares each label's F1 and cross-entropy on the training rows and the evaluated rows."""
    return ResultTable.from_frame(training_gaps(decisions, train), "training gaps").with_headings(_TRAINING_HEADINGS)


def check_table(checks: Sequence[Check]) -> ResultTable:
    """Return a table of what was looked for in the test, training and loss files, and what came of it."""
    rows = ((check.problem, check.outcome, spell(check.how, in_a_document)) for check in checks)
    return ResultTable.from_rows(("looked for", "result", "how, or why not"), rows, name="checks")
