"""The sentences and tables that show tuned thresholds, in the terminal, a notebook, the dashboard and the report.

They are built from the estimates stored in `Thresholds.record`. Any estimate can be missing, for example if the user
edited the thresholds file. A missing estimate is left out of what is shown.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import unit_of
from cutline.measures.joint_metrics import ANSWERED, find_joint_metric, goal_value_text
from cutline.measures.metrics import COST, F1, MAIN_METRICS, NPV, PRECISION, Metric
from cutline.phrases import counted, estimate_text, listing, metric_text, quoted, rough_text, threshold_text
from cutline.render.blocks import Block, Findings, Paragraph, ResultTable, TableColumn
from cutline.render.evaluation import review_mistake_sentences, review_share_sentence
from cutline.rule.expected import Expected, ExpectedMetrics, GoalMetric
from cutline.rule.record import LabelRecord
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import DEFAULT_GOAL, leading_goal, recorded_goals
from cutline.tuning.headline import GoalEstimates
from cutline.tuning.like import Moves
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.shortfalls import LIKELY_TO_MISS, has_a_joint_goal, label_shortfall
from cutline.tuning.undefined import estimate_of, had_no_value_when_tuned, has_no_value, why_no_value

METRICS_PER_LABEL = 3  # if the goals have fewer metrics than this, precision and recall are shown too
MOST_SLICES = 15
# Maps a status as stored in JSON, or the code of a finding that replaces it, to the words that tables show.
STATUS_WORDS = {
    "fixed": "not tuned",
    "borrowed": "few positives, pooled",
    "few-positives": "few positives",
    "unmet": "goal unmet",
    LIKELY_TO_MISS: "likely to miss",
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
    """Return a few sentences on the metrics to expect on new data, or "" if the file records no estimates.

    They count the labels that meet the goal, and average only those. `GoalEstimates` chooses the labels.
    """
    expected, estimates = chosen.record.expected, _goal_estimates(chosen)
    sentences = list(_goal_sentences(chosen, estimates)) if estimates else []
    shown = {metric.key for metric in estimates.metrics} if estimates else set()
    if expected.coverage is not None and expected.accuracy_when_answered is not None and ANSWERED.key not in shown:
        right = f", and {expected.accuracy_when_answered:.1%} of those answers are right" if expected.coverage else ""
        sentences.append(f"{expected.coverage:.1%} of rows get an answer{right}.")
    if review := expected.review_metrics:
        if review.review is None:
            sentences.append("There is no estimate of the share of rows that go to review.")
        else:
            sentences.append(review_share_sentence(review.review))
        if review.precision is not None and review.missed is not None:
            sentences += review_mistake_sentences(review)
    return " ".join(sentences)


def _goal_estimates(chosen: Thresholds) -> GoalEstimates | None:
    """Return the estimates for the most common goal.

    Older thresholds files record no estimates for a goal. For those, return the estimate of macro-F1, if there is one.
    """
    expected, labels = chosen.record.expected, list(range(len(chosen.names)))
    if expected.goal or not expected.macro:
        return GoalEstimates.of(chosen)
    macro_f1 = _average_f1(expected, "macro", F1.title_over(len(labels)))
    return GoalEstimates(DEFAULT_GOAL, labels, [], labels, (macro_f1,))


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


def _goal_sentences(chosen: Thresholds, estimates: GoalEstimates) -> Iterator[str]:
    """Yield how many labels meet the goal, each metric's expected value, and the values to compare them with."""
    if estimates.unmet:
        yield _unmet_sentence(chosen, estimates)
    known = [metric for metric in estimates.metrics if metric.value is not None]
    scope = f" on new data{_scope(chosen, estimates)}"
    for metric in known:
        text = partial(_value_text, metric)
        interval = f" (95% interval {' to '.join(map(text, metric.interval))})" if metric.interval else ""
        yield f"Expected {metric.title}{unit_of(metric.key)}{scope}: {text(metric.value)}{interval}."
        scope = ""
    yield from _baseline_sentences(chosen, estimates, known)
    if known and (left_out := set(estimates.covered) - {*estimates.labels, *estimates.unmet}):
        yield f"There is no estimate for {listing([chosen.names[label] for label in sorted(left_out)], 3)}."
    unknown = []
    for metric in (metric for metric in estimates.metrics if metric.value is None):
        if reason := _why_none_has_a_value(chosen, estimates.labels, metric.key):
            subject = "the label" if len(estimates.labels) == 1 else "every label"
            yield f"There is no {metric.title}, because {subject} {reason}."
        else:
            unknown.append(metric.title)
    if unknown:
        yield f"There is no estimate of {' or '.join(unknown)}: these rows cannot support one."


def _value_text(metric: GoalMetric, value: float | None) -> str:
    return goal_value_text(metric.key, metric.title, value)


def _unmet_sentence(chosen: Thresholds, estimates: GoalEstimates) -> str:
    """Return a sentence such as "4 of 26 labels meet the goal precision>=0.9, and the other 22 flag nothing."."""
    records, unmet, goal = chosen.record.labels, len(estimates.unmet), estimates.goal.text
    if estimates.goal.joint:
        return f"The goal {goal} cannot be met."
    tuned = sum(records[label].status != "fixed" for label in estimates.covered)
    met = tuned - unmet
    unmet_records = [records[label] for label in estimates.unmet]
    does = next((metric for metric in (PRECISION, NPV) if had_no_value_when_tuned(metric, unmet_records).all()), None)
    if tuned == 1:
        return f"The goal {goal} cannot be met" + (f", so the threshold {why_no_value(does)}." if does else ".")
    if not met:
        effect = f", so they {why_no_value(does, unmet)}" if does else ""
        return f"{'Neither label' if tuned == 2 else f'None of the {tuned:,} labels'} meets the goal {goal}{effect}."
    others = f", and the other {'one' if unmet == 1 else f'{unmet:,}'} {why_no_value(does, unmet)}" if does else ""
    where = "" if chosen.record.settings.confidence else " on the tuning rows"
    return f"{met:,} of {tuned:,} labels {'meets' if met == 1 else 'meet'} the goal {goal}{where}{others}."


def _scope(chosen: Thresholds, estimates: GoalEstimates) -> str:
    """Return the words that say which labels the estimates are for, or "" if they are for all labels."""
    labels, covered = estimates.labels, estimates.covered
    if len(labels) == len(chosen.names):
        return ""
    if len(labels) == 1:
        return f", for {quoted(chosen.names[labels[0]])}"
    if labels == covered:
        return f", for the {len(labels):,} labels with the goal {estimates.goal.text}"
    if estimates.unmet and set(labels) == set(covered) - set(estimates.unmet):
        fixed = sum(chosen.record.labels[label].status == "fixed" for label in labels)
        those = "that label" if len(labels) - fixed == 1 else f"those {len(labels) - fixed:,} labels"
        return f", for {those}" + (f" and {fixed:,} with a fixed threshold" if fixed else "")
    with_the_goal = "" if len(covered) == len(chosen.names) else f" with the goal {estimates.goal.text}"
    return f", for {len(labels):,} of the {len(covered):,} labels{with_the_goal}"


def _why_none_has_a_value(chosen: Thresholds, labels: Sequence[int], key: str) -> str:
    """Return words such as "flags nothing" if none of `labels` had a value of the metric `key`, or else ""."""
    metrics = {metric.key: metric for goal in recorded_goals(chosen.record.labels) for metric in goal.metrics}
    if key in metrics and had_no_value_when_tuned(metrics[key], chosen.record.labels)[labels].all():
        return why_no_value(metrics[key])
    return ""


def _baseline_sentences(chosen: Thresholds, estimates: GoalEstimates, metrics: Sequence[GoalMetric]) -> Iterator[str]:
    """Yield sentences with the values to compare `metrics` with: at the default threshold, and with no model."""
    default, at_default = chosen.record.expected.default, [metric for metric in metrics if metric.default is not None]
    if default and default.threshold is not None and at_default:
        titled = len(at_default) < len(metrics)
        values = _joined([f"{metric.title} " * titled + _value_text(metric, metric.default) for metric in at_default])
        whose = "every threshold" if len(estimates.labels) == len(chosen.names) else "their thresholds"
        yield f"With {'the threshold' if len(estimates.labels) == 1 else whose} at {default.threshold:g}: {values}."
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
    if any(label.band or not has_a_joint_goal(label) for label in labels):  # under a joint goal, no label has a band
        bands = [" to ".join(map(rough_text, label.band or ())) for label in labels]
        columns.append(TableColumn("about as good", bands))
    for metric in _metrics_to_show(chosen):
        columns.append(TableColumn(f"expected {metric.title}", _estimate_texts(metric, labels)))
    statuses = [
        LIKELY_TO_MISS if label.status != "unmet" and label_shortfall(label) else label.status for label in labels
    ]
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


def _estimate_texts(metric: Metric, labels: Sequence[LabelRecord]) -> list[str]:
    """Format each label's expected value and interval of `metric`, or say why it has none.

    The text is "" if the metric was not recorded for the label.
    """

    def text(expected: ExpectedMetrics | None, had_no_value: bool) -> str:
        if expected is None or metric.key not in expected.metrics:
            return ""
        if had_no_value:
            return why_no_value(metric)
        return estimate_text(estimate_of(metric, expected), expected.interval(metric.key))

    return list(map(text, (label.expected for label in labels), had_no_value_when_tuned(metric, labels).tolist()))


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
        sliced = [estimate_text(estimate.metrics.get(metric.key), None) for estimate in slices]
        unsliced = [estimate_text(estimate.unsliced.get(metric.key), None) for estimate in slices]
        columns += [
            TableColumn(f"expected {average}{metric.title}", sliced),
            TableColumn(f"{metric.title} without slices", unsliced),
        ]
    return ResultTable(columns, "slices", most_rows=MOST_SLICES)


def _moves_table(moves: Moves) -> ResultTable:
    """Return a table of each label's old and new thresholds, with the metrics of both, for `cutline tune --like`.

    The old threshold is measured on the new rows, and the new threshold is cross-validated, so neither is in-sample.
    """
    records, rows = moves.chosen.record.labels, []
    goals, old = recorded_goals(records), MetricsAtCuts.of(moves.before)
    metrics = {metric for goal in goals for metric in goal.metrics}
    old_values = {
        metric: np.where(has_no_value(metric, old.counts), np.nan, old.by_label(metric)) for metric in metrics
    }
    had_no_value = {metric: had_no_value_when_tuned(metric, records) for metric in metrics}
    for label, (move, goal) in enumerate(zip(moves.labels, goals, strict=True)):
        thresholds = [", review from ".join(map(threshold_text, levels)) for levels in (move.before, move.now)]
        before, expected = [], []
        for metric in goal.metrics:
            value, estimate = old_values[metric][label], estimate_of(metric, records[label].expected)
            before.append(f"no {metric.title}" if np.isnan(value) else f"{metric.title} {metric_text(value)}")
            if had_no_value[metric][label]:
                expected.append(f"no {metric.title}")
            elif estimate is None:
                expected.append(f"no estimate of {metric.title}")
            else:
                expected.append(f"{metric.title} {metric_text(estimate)}")
        rows.append([move.name, *thresholds, ", ".join(before), ", ".join(expected), move.changed])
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
    expected, estimates = chosen.record.expected, _goal_estimates(chosen)
    if estimates is None:
        return ResultTable([])
    is_average_f1 = [metric.key for metric in estimates.metrics] == [F1.key] and len(chosen.names) > 1
    is_for_all = len(estimates.labels) == len(chosen.names)
    columns = [] if is_average_f1 and is_for_all else list(_goal_columns(chosen, estimates, on_test))
    if is_average_f1:  # Show both averages, because raising one can lower the other.
        columns += _average_f1_columns(expected, on_test)
    rows = {"expected on new data": [column.estimate for column in columns]}
    if on_test is not None:
        rows["on the test file"] = [column.on_test for column in columns]
    others = {"on these rows (optimistic)": [column.metric.in_sample for column in columns]}
    if expected.default and expected.default.threshold is not None:
        others[f"at the default, {expected.default.threshold:g}"] = [column.metric.default for column in columns]
    if expected.shared and expected.shared.threshold is not None:
        title = f"best shared threshold, {threshold_text(expected.shared.threshold)}"
        others[title] = [column.shared for column in columns]
    others["with no model"] = [column.metric.no_model for column in columns]
    for title, values in others.items():
        if any(value is not None for value in values):
            rows[title] = [
                "-" if value is None else _value_text(column.metric, value)
                for column, value in zip(columns, values, strict=True)
            ]
    headings = ["", *(column.metric.title for column in columns)]
    return ResultTable.from_rows(headings, [[title, *cells] for title, cells in rows.items()], name="expected")


class _BaselineColumn(NamedTuple):
    """One column of `baseline_table`. `estimate` and `on_test` are texts, and `shared` is for one shared threshold."""

    metric: GoalMetric
    estimate: str
    on_test: str
    shared: float | None = None


def _goal_columns(chosen: Thresholds, estimates: GoalEstimates, on_test: Decisions | None) -> Iterator[_BaselineColumn]:
    """Yield a column for each of the goal's metrics. Its title counts the labels, if they are not all of them."""
    labels = estimates.labels
    scope = "" if len(labels) == len(chosen.names) else f" of {counted(len(labels), 'label')}"
    for metric in estimates.metrics:
        estimate = _why_none_has_a_value(chosen, labels, metric.key) or estimate_text(
            metric.value, metric.interval, partial(_value_text, metric)
        )
        measured = "" if on_test is None else _text_on_test(on_test, chosen, estimates, metric)
        yield _BaselineColumn(replace(metric, title=metric.title + scope), estimate, measured)


def _average_f1_columns(expected: Expected, on_test: Decisions | None) -> Iterator[_BaselineColumn]:
    """Yield a column each for the macro-F1 and the micro-F1 of all labels."""
    for average in ("macro", "micro"):
        metric, measured = _average_f1(expected, average, f"{average}-F1"), ""
        if on_test is not None:
            labels = np.arange(len(on_test.dataset.names))
            measured = _measured_text(getattr(MetricsAtCuts.of(on_test), average)(F1, labels))
        shared = getattr(expected.shared, average).get(F1.key) if expected.shared else None
        yield _BaselineColumn(metric, estimate_text(metric.value, metric.interval), measured, shared)


def _text_on_test(decisions: Decisions, chosen: Thresholds, estimates: GoalEstimates, shown: GoalMetric) -> str:
    """Return one of the goal's metrics on the test file, for those of the estimates' labels that have a value there."""
    key = shown.key
    if estimates.goal.joint and (joint := find_joint_metric(key)):
        value = MetricsAtCuts.of(decisions).joint.known_value(joint)
        return _value_text(shown, None if np.isnan(value) else value)
    metric = next((metric for metric in estimates.goal.metrics if metric.key == key), None)
    lacks_amounts = chosen.record.settings.amount is not None and decisions.dataset.amounts is None
    if metric is None or (key == COST.key and lacks_amounts):  # a cost needs the amounts that it was tuned with
        return _measured_text(np.nan)
    measured, labels = MetricsAtCuts.of(decisions), np.flatnonzero(np.isin(decisions.places, estimates.labels))
    with_a_value = labels[~has_no_value(metric, measured.counts)[labels]]
    if not len(with_a_value):
        return "-"
    text = _measured_text(measured.over_labels(estimates.goal, metric, with_a_value))
    return text if len(with_a_value) == len(labels) else f"{text} ({counted(len(with_a_value), 'label')})"


def _measured_text(value: float) -> str:
    return metric_text(None if np.isnan(value) else value)
