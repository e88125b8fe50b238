"""The sentences and tables that compare models, for the terminal, the notebook and the Compare page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cutline.diagnosis.comparison import ComparedModel, Comparison, Difference, ModelDifference, Tally, competing_metric
from cutline.measures.metrics import AREA_KEYS, AVERAGE_PRECISION, F1, Metric
from cutline.phrases import counted, heading, quoted
from cutline.render.blocks import Block, Paragraph, ResultTable, TableColumn
from cutline.tuning.undefined import why_no_value


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    """Yield the blocks that show a comparison of models in the terminal or in a notebook."""
    for difference in comparison.differences:
        yield Paragraph(f"{difference.message} They disagree on {counted(difference.rows_that_disagree, 'row')}.")
    yield models_table(comparison)
    yield Paragraph(models_note(comparison), "aside")
    yield Paragraph(" ".join([method_note(comparison), *map(pairing_note, comparison.models[1:])]), "aside")
    for difference in comparison.differences:
        for table in difference_tables(comparison, difference).values():
            yield replace(table, title=f"{difference.model.name} minus {difference.baseline.name}, with 95% intervals:")


def method_note(comparison: Comparison, goal_in_words: str | None = None) -> str:
    """Return a sentence that says how the models were tuned and scored. `goal_in_words` replaces the goal's text."""
    goals = (goal_in_words or comparison.goal.text) if comparison.has_one_goal else "each label's goal"
    return f"Each model gets its own thresholds, tuned for {goals}, and is scored on rows that the tuning did not see."


def pairing_note(model: ComparedModel) -> str:
    """Return a sentence on how a model's rows were paired with the baseline's, and a caution if nothing confirms it."""
    if model.dataset.reading.joined_by_position:
        return (
            f"The scores of {quoted(model.name)} were matched with the true labels by position, not by an id. The "
            "comparison is right only if the files list the rows in the same order."
        )
    return f"The rows of {quoted(model.name)} were matched {model.rows_matched}."


def models_table(comparison: Comparison) -> ResultTable:
    """Return a table with one row for each model: the goal's metrics, F1, ROC-AUC and average precision.

    The last column gives the goal's main metric at the default threshold, to show what tuning gains.
    """
    models, goal, has_one_label = comparison.models, comparison.goal, len(comparison.names) == 1
    columns = [TableColumn("model", [model.name for model in models])]
    for metric in goal.metrics:
        if metric != F1 or not comparison.has_one_goal:  # otherwise the averages below give it
            columns.append(_goal_column(comparison, metric, [model.held_out for model in models]))
    for average, metric_key in (("macro", F1.key), ("micro", F1.key), *(("macro", key) for key in AREA_KEYS)):
        if average == "macro" or not has_one_label:
            key = metric_key if has_one_label else f"{average}_{metric_key}"
            averages = [model.averages[average][metric_key] for model in models]
            columns.append(TableColumn(heading(key), averages, key=key))
    at_default = _goal_column(comparison, goal.main_metric, [model.at_default for model in models])
    title = at_default.heading
    columns.append(replace(at_default, heading=f"{title} before tuning", key=f"{title} at the default"))
    return ResultTable(columns, "models")


def _goal_column(comparison: Comparison, metric: Metric, tallies: Sequence[Tally]) -> TableColumn:
    """Return a column with each model's mean of `metric`, over the labels that have a value of it."""
    means = [comparison.mean_where_defined(metric, tally)[0] for tally in tallies]
    return TableColumn(comparison.title_of(metric), means)


def models_note(comparison: Comparison) -> str:
    """Return sentences that count the labels which the means in `models_table` leave out, or "" if there are none."""
    sentences = []
    goal, models = comparison.goal, comparison.models
    columns = [(metric, "", [model.held_out for model in models]) for metric in goal.metrics]
    columns.append((goal.main_metric, " before tuning", [model.at_default for model in models]))
    for metric, when, tallies in columns if len(comparison.names) > 1 else ():
        sizes = [comparison.mean_where_defined(metric, tally)[1] for tally in tallies]
        parts = [
            f"{counted(size, 'label')} of {quoted(model.name)}"
            for model, size in zip(models, sizes, strict=True)
            if size is not None
        ]
        if parts:
            reason = f"A label that {why_no_value(metric)} has no {metric.title}"
            sentences.append(f"{reason}, so the mean{when} covers only {' and '.join(parts)}.")
    return " ".join(sentences)


def difference_tables(comparison: Comparison, difference: ModelDifference) -> dict[Metric, ResultTable]:
    """Return tables of how one model differs from the baseline model on each label, with the largest gain first.

    Labels may have different goals, and each goal ranks models by one metric (see `competing_metric`). The result maps
    each such metric to the table of the labels that use it. The metric of the most common goal comes first.
    """
    metrics = list(map(competing_metric, comparison.goals))
    tables = {}
    for metric in dict.fromkeys([comparison.metric, *metrics]):
        in_goal = difference.by_label["goal"]
        labels = np.flatnonzero([other == metric for other in metrics])
        values = np.array([in_goal[label].value for label in labels.tolist()], np.float64)
        best_first = np.argsort(values if metric.lower_is_better else -values, kind="stable")
        columns = [
            TableColumn("label", comparison.names),
            *_difference_columns(metric, in_goal),
            *_difference_columns(AVERAGE_PRECISION, difference.by_label[AVERAGE_PRECISION.key]),
        ]
        tables[metric] = ResultTable(columns, "differences").take(labels[best_first])
    return tables


def _difference_columns(metric: Metric, differences: Sequence[Difference]) -> list[TableColumn]:
    """Return two columns for `metric`: each label's difference from the baseline with its interval, and a verdict."""
    title = metric.short_title or metric.title
    values = np.array([difference.value for difference in differences], np.float64)
    intervals = np.array([difference.interval or (np.nan, np.nan) for difference in differences]).T
    verdicts = [difference.verdict for difference in differences]
    return [
        TableColumn(f"{title} difference", values, "{:+.3f}".format, metric.key, intervals),
        TableColumn(f"{title} verdict", verdicts, key=f"{metric.key}_verdict"),
    ]
