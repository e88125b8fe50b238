"""The sentences and tables that show tuned thresholds, in the terminal, a notebook, the dashboard and the report.

They are built from the estimates stored in `Thresholds.record`. Any estimate can be missing, for example if the user
edited the thresholds file. A missing estimate is left out of what is shown.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import unit_of
from cutline.diagnosis.label_metrics import nan_as_none
from cutline.measures.metrics import COST, F1, MAIN_METRICS, PRECISION, Metric
from cutline.phrases import counted, estimate_text, metric_text, rough_text, threshold_text
from cutline.render.blocks import Block, Findings, Paragraph, ResultTable, TableColumn
from cutline.render.evaluation import review_sentence
from cutline.rule.expected import Expected, ExpectedMetrics, GoalMetric
from cutline.rule.record import LabelRecord
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import leading_goal, recorded_goals
from cutline.tuning.like import Moves
from cutline.tuning.metrics_at_cuts import MetricsAtCuts

METRICS_PER_LABEL = 3  # if the goals have fewer metrics than this, precision and recall are shown too
MOST_SLICES = 15
# Maps a status as stored in JSON to the words that tables show.
STATUS_WORDS = {
    "fixed": "not tuned",
    "borrowed": "few positives, pooled",
    "few-positives": "few positives",
    "unmet": "goal unmet",
}


def tuning_blocks(chosen: Thresholds, on_test: Decisions | None = None, moves: Moves | None = None) -> Iterator[Block]:
    """Yield the blocks that `cutline tune` prints before its findings.

    `on_test` holds the decisions on the test file, if any. `moves` says what changed from the earlier thresholds that
    `--like` named, if any.
    """
    yield Paragraph(headline(chosen), "lead")
    yield tuned_label_table(chosen)
    yield tuned_slice_table(chosen)
    yield baseline_table(chosen, on_test)
    if moves is not None:
        yield _moves_table(moves)


def thresholds_blocks(chosen: Thresholds) -> Iterator[Block]:
    """Yield what a notebook shows for `Thresholds`, whether or not they were tuned."""
    has_estimates = any(label.expected for label in chosen.record.labels)
    yield Paragraph(headline(chosen), "lead")
    if has_estimates:
        yield tuned_label_table(chosen)
    if not has_estimates or chosen.rule.slices:
        yield _rule_table(chosen.rule)
    yield baseline_table(chosen)
    yield Findings(chosen.record.findings)


def headline(chosen: Thresholds) -> str:
    """Return a few sentences on the metrics to expect on new data, over all labels, or "" if there is no estimate."""
    expected, metrics = chosen.record.expected, _goal_metrics(chosen)
    known = [metric for metric in metrics if metric.value is not None]
    unknown = [metric.title for metric in metrics if metric.value is None]
    sentences = [*_estimate_sentences(expected, known), *_baseline_sentences(chosen, known)]
    if unknown:
        sentences.append(f"The rows with truth cannot say what {_joined(unknown)} to expect.")
    if expected.coverage is not None and expected.accuracy_when_answered is not None:
        sentences.append(
            f"{expected.coverage:.1%} of rows get an answer, and {expected.accuracy_when_answered:.1%} of those "
            "answers are right."
        )
    if review := expected.review_metrics:
        if review.precision is not None and review.missed is not None:
            sentences.append(review_sentence(review))
        elif review.review is not None:
            sentences.append(f"{review.review:.1%} of rows go to review.")
    return " ".join(sentences)


def _goal_metrics(chosen: Thresholds) -> Sequence[GoalMetric]:
    """Return the estimate of each metric in the most common goal.

    Older thresholds files record no estimates for a goal. For those, return the estimate of macro-F1, if there is one.
    """
    expected = chosen.record.expected
    if expected.goal:
        return expected.goal.goal_metrics
    return [_average_f1(expected, "macro", F1.title_over(len(chosen.names)))] if expected.macro else []


def _average_f1(expected: Expected, average: str, title: str) -> GoalMetric:
    """Return the expected F1, with its interval, its in-sample value and its value at the default threshold.

    `average` is "macro" or "micro", and `title` is the name to show.
    """
    estimates = getattr(expected, average) or ExpectedMetrics()
    in_sample, default = (
        getattr(baseline, average).get(F1.key) if baseline else None
        for baseline in (expected.in_sample, expected.default)
    )
    return GoalMetric(F1.key, title, estimates.value(F1.key), estimates.interval(F1.key), in_sample, default)


def _estimate_sentences(expected: Expected, metrics: Sequence[GoalMetric]) -> Iterator[str]:
    """Yield a sentence with each metric's expected value. Only the first says which data and labels are meant."""
    scope = " on new data"
    if expected.goal and expected.goal.other_labels:
        scope += f", for the {counted(expected.goal.labels, 'label')} with the goal {expected.goal.text}"
    for metric in metrics:
        interval = f" (95% interval {' to '.join(map(metric_text, metric.interval))})" if metric.interval else ""
        yield f"Expected {metric.title}{unit_of(metric.key)}{scope}: {metric_text(metric.value)}{interval}."
        scope = ""


def _baseline_sentences(chosen: Thresholds, metrics: Sequence[GoalMetric]) -> Iterator[str]:
    """Yield sentences with the values to compare the estimates with: at the default threshold, and with no model."""
    default = chosen.record.expected.default
    if default and default.threshold is not None and any(metric.default is not None for metric in metrics):
        values = _joined([metric_text(metric.default) for metric in metrics])
        yield f"With {'the' if len(chosen.names) == 1 else 'every'} threshold at {default.threshold:g}: {values}."
    if metrics and metrics[0].no_model is not None:
        yield f"With no model: {'a cost of ' if len(metrics) > 1 else ''}{metric_text(metrics[0].no_model)}."


def _joined(parts: Sequence[str]) -> str:
    """Join words as "a, b and c"."""
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def tuned_label_table(chosen: Thresholds) -> ResultTable:
    """Return a table of each label's goal, threshold, band, expected metrics on new data, and tuning status."""
    labels, rule = chosen.record.labels, chosen.rule
    columns = [TableColumn("label", chosen.names), TableColumn("goal", [label.goal for label in labels], blank="")]
    if any(label.flags for label in labels):
        columns.append(TableColumn("flags scores of", [label.flags for label in labels], blank=""))
    columns += _threshold_columns(rule.thresholds[OVERALL])
    columns.append(TableColumn("about as good", [" to ".join(map(rough_text, label.band or ())) for label in labels]))
    for metric in _metrics_to_show(chosen):
        estimates = [_estimate(label, metric.key) for label in labels]
        columns.append(TableColumn(f"expected {metric.title}", estimates))
    statuses = [label.status for label in labels]
    columns.append(TableColumn("result", statuses, lambda status: STATUS_WORDS.get(status, status)))
    return ResultTable(columns, "tuned")


def _threshold_columns(thresholds: Array) -> list[TableColumn]:
    """Return a column of the thresholds that flag, and a column of the review thresholds if there are any.

    `thresholds` has the shape (1 or 2, rows of the table). The review thresholds are at index 1.
    """
    headings = ("threshold", "review from")
    return [TableColumn(heading, values, threshold_text) for heading, values in zip(headings, thresholds, strict=False)]


def _metrics_to_show(chosen: Thresholds) -> list[Metric]:
    """Return the metrics that `tuned_label_table` shows: every metric that appears in some label's goal.

    Precision and recall are added while there are fewer than `METRICS_PER_LABEL` metrics.
    """
    by_key: dict[str, Metric] = {}
    for goal in recorded_goals(chosen.record.labels):
        by_key |= {metric.key: metric for metric in goal.metrics if metric.key not in by_key}
    if list(by_key) == [F1.key]:
        return list(MAIN_METRICS)
    others = [metric for metric in MAIN_METRICS if metric.key not in by_key and metric != F1]
    return [*by_key.values(), *others[: max(METRICS_PER_LABEL - len(by_key), 0)]]


def _flags_nothing(label: LabelRecord) -> bool:
    return bool(label.tuned_on) and not sum(label.tuned_on.counts[:2])


def _estimate(label: LabelRecord, key: str) -> str:
    """Format the expected value and interval of the metric `key`, or return "" if they were not recorded."""
    expected = label.expected
    if expected and key == PRECISION.key and _flags_nothing(label):
        return "flags nothing"
    return estimate_text(expected.value(key), expected.interval(key)) if expected and key in expected.metrics else ""


def tuned_slice_table(chosen: Thresholds) -> ResultTable:
    """Return a table of each slice's expected metrics, starting with the largest slice.

    Each metric is given twice: with the slice's own thresholds, and with the overall thresholds.
    """
    rule, slicing, has_one_label = chosen.rule, chosen.record.expected.slices, len(chosen.names) == 1
    estimates = slicing.each if slicing else {}
    names = sorted((name for name in estimates if name in rule.slices), key=lambda name: -estimates[name].rows)
    slices = [estimates[name] for name in names]
    columns = [TableColumn(rule.by or "slice", names), TableColumn("rows", [estimate.rows for estimate in slices])]
    if has_one_label:
        columns += _threshold_columns(rule.thresholds[[rule.slices.index(name) + 1 for name in names], :, 0].T)
    for metric in leading_goal(recorded_goals(chosen.record.labels))[0].metrics:
        average = "" if has_one_label or metric.key == COST.key else "micro-"
        sliced = [metric_text(estimate.metrics.get(metric.key)) for estimate in slices]
        unsliced = [metric_text(estimate.unsliced.get(metric.key)) for estimate in slices]
        columns += [
            TableColumn(f"expected {average}{metric.title}", sliced),
            TableColumn(f"{metric.title} without slices", unsliced),
        ]
    return ResultTable(columns, "slices", most_rows=MOST_SLICES)


def _moves_table(moves: Moves) -> ResultTable:
    """Return a table of each label's old and new thresholds, with the metrics of both, for `cutline tune --like`.

    The old threshold is measured on the new rows, and the new threshold is cross-validated, so neither is in-sample.
    """
    rows = []
    for move in moves.labels:
        thresholds = [", review from ".join(map(threshold_text, levels)) for levels in (move.before, move.now)]
        before = ", ".join(f"{metric.title} {metric_text(metric.before)}" for metric in move.metrics.values())
        expected = ", ".join(f"{metric.title} {metric_text(metric.expected)}" for metric in move.metrics.values())
        rows.append([move.name, *thresholds, before, expected, move.changed])
    headings = ["label", "old threshold", "new", "the old one here", "expected of the new", "decisions changed"]
    return ResultTable.from_rows(headings, rows)


def _rule_table(rule: Rule) -> ResultTable:
    """Return a table of thresholds: for each label, the overall one, and then that of each slice where it differs."""
    is_listed = (rule.thresholds != rule.thresholds[OVERALL]).any(axis=1)
    is_listed[OVERALL] = True
    labels, slices = np.nonzero(is_listed.T)
    columns = [TableColumn("label", [rule.spec.names[label] for label in labels])]
    if rule.slices:
        slice_names = ("overall", *rule.slices)
        columns.append(TableColumn(rule.by or "slice", [slice_names[number] for number in slices]))
    return ResultTable([*columns, *_threshold_columns(rule.thresholds[slices, :, labels].T)])


def baseline_table(chosen: Thresholds, on_test: Decisions | None = None) -> ResultTable:
    """Return a table with one column for each of the goal's metrics, whose first row is the value expected on new data.

    The other rows give values to compare it with, where they are known: on the test file, in-sample, at the default
    threshold, at the best shared threshold, and with no model. The table is empty if there are no estimates.
    """
    expected, metrics = chosen.record.expected, _goal_metrics(chosen)
    if not metrics:
        return ResultTable([])
    is_average_f1 = [metric.title for metric in metrics] in (["macro-F1"], ["micro-F1"])
    if is_average_f1:  # Show both averages, because raising one can lower the other.
        metrics = [_average_f1(expected, average, f"{average}-F1") for average in ("macro", "micro")]
    rows: dict[str, Sequence[float | None]] = {}
    if on_test is not None:
        rows["on the test file"] = nan_as_none(np.array(_values_on(on_test, chosen, metrics, is_average_f1)))
    rows["on these rows (optimistic)"] = [metric.in_sample for metric in metrics]
    if expected.default and expected.default.threshold is not None:
        rows[f"at the default, {expected.default.threshold:g}"] = [metric.default for metric in metrics]
    if is_average_f1 and (shared := expected.shared) and shared.threshold is not None:
        title = f"best shared threshold, {threshold_text(shared.threshold)}"
        rows[title] = [shared.macro.get(F1.key), shared.micro.get(F1.key)]
    texts = {title: list(map(metric_text, values)) for title, values in rows.items()}
    if any(metric.no_model is not None for metric in metrics):
        texts["with no model"] = ["" if metric.no_model is None else metric_text(metric.no_model) for metric in metrics]
    estimates = [estimate_text(metric.value, metric.interval) for metric in metrics]
    return ResultTable.from_rows(
        ["", *(_heading(metric, chosen) for metric in metrics)],
        [["expected on new data", *estimates], *([title, *cells] for title, cells in texts.items())],
        name="expected",
    )


def _heading(metric: GoalMetric, chosen: Thresholds) -> str:
    """Return the metric's title. That of a mean precision says so if labels that flag nothing count as 0 in it."""
    records = chosen.record.labels
    covered = leading_goal(recorded_goals(records))[1].tolist()
    silent = sum(_flags_nothing(records[label]) for label in covered)
    if metric.key != PRECISION.key or len(covered) == 1 or not silent:
        return metric.title
    return f"{metric.title}, with 0 for {counted(silent, 'label that flags', 'labels that flag')} nothing"


def _values_on(decisions: Decisions, chosen: Thresholds, shown: Sequence[GoalMetric], both_f1s: bool) -> list[float]:
    """Return the value of each metric in `shown`, measured on `decisions` (the test file), or NaN if it is unknown.

    If `both_f1s` is set, `shown` is macro-F1 and micro-F1. Otherwise, it holds the metrics of the most common goal.
    """
    measured, labels = MetricsAtCuts.of(decisions), np.arange(len(decisions.dataset.names))
    if both_f1s:
        return [measured.macro(F1, labels), measured.micro(F1, labels)]
    goal, with_this_goal = leading_goal(recorded_goals(chosen.record.labels))
    labels = labels[np.isin(decisions.places, with_this_goal)]
    values = {metric.key: measured.over_labels(goal, metric, labels) for metric in goal.metrics}
    if chosen.record.settings.amount is not None and decisions.dataset.amounts is None:
        values.pop(COST.key, None)  # a cost needs the amounts that it was tuned with
    return [values.get(metric.key, np.nan) for metric in shown]
