"""The report: one self-contained HTML file, for a colleague who does not have the data or cutline."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files

import numpy as np
from plotly.offline import get_plotlyjs

from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.diagnosis.evaluation import USUAL_BANDS, Evaluation
from cutline.diagnosis.examples import examples
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import SliceMetrics
from cutline.diagnosis.overfitting import parting_step
from cutline.diagnosis.study import Study, how_read
from cutline.diagnosis.verdicts import Bands
from cutline.finding import Finding, most_severe_first
from cutline.phrases import listing, rough_text
from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable, TableColumn, cell_text
from cutline.render.charts import bars, curves, heatmaps
from cutline.render.charts.style import Chart
from cutline.render.charts.trade_off import trade_off_chart
from cutline.render.evaluation import (
    MAIN_METRICS_IN_WORDS,
    averages_note,
    averages_table,
    check_table,
    result_sentences,
    review_table,
    slice_table,
    training_table,
    verdict_rules,
    verdict_sentence,
    verdict_table,
)
from cutline.render.html import csv_link, report_html
from cutline.render.stacked_files import file_blocks
from cutline.render.tuning import baseline_table, headline, tuned_label_table
from cutline.render.whole_rows import (
    CONTRIBUTIONS_IN_WORDS,
    TOGETHER,
    contribution_table,
    rows_table,
    whole_rows_note,
    whole_rows_sentence,
)
from cutline.rule.thresholds import Thresholds
from cutline.stats.joint_counts import JointCounts
from cutline.tuning.current import CurrentTuning
from cutline.tuning.goals import joint_goal_among
from cutline.tuning.joint.trade_off import TradeOff, has_a_trade_off

POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
MOST_BARS, MOST_CURVES, MOST_SLICE_ROWS = 30, 6, 60  # as many as fit on a printed page
LABELS_WITH_EXAMPLES, EXAMPLES_OF_EACH = 10, 5
FINDINGS_THAT_QUOTE_ROWS = ("unmatched-rows",)


def report_page(study: Study, current: CurrentTuning, with_examples: bool, bands: Bands = USUAL_BANDS) -> str:
    """Return the whole report as the text of an HTML file.

    Args:
        study: The predictions, with any test, training and history files.
        current: The decisions that the thresholds make on the rows of `study`, and the tuning that chose them, if any.
        with_examples: Whether to list the most confident mistakes. If False, the report quotes no row of the data.
        bands: The metric values that separate the verdicts "good", "in between" and "poor".
    """
    decisions, chosen = current.decisions, current.thresholds
    evaluation = study.evaluate(decisions, GoalResults.of_current(current), bands)
    on_test = study.evaluate_test(evaluation)
    has_more_labels = len(decisions.dataset.names) >= MOST_CURVES
    blocks = [
        Heading(study.title, level=1),
        Facts(how_read(decisions.dataset)),
        *_verdict_section(evaluation, on_test, chosen),
        *_findings_section(evaluation, chosen, with_examples),
        *([check_table(study.checks(decisions))] if study.has_other_files else ()),
        *_expected_section(current, on_test.decisions if on_test else None),
        *_label_sections(study, evaluation),
        Heading("Charts"),
        Paragraph("Only the labels with the most positives are drawn." if has_more_labels else "", "aside"),
    ]
    body = [
        report_html(blocks),
        *(_chart_html(chart, number) for number, chart in enumerate(_charts(study, current))),
        report_html(examples_section(decisions) if with_examples else ()),
    ]
    css, script = (
        files("cutline.render").joinpath(name).read_text(encoding="utf-8") for name in ("report.css", "report.js")
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}">'
        f"<title>cutline: {escape(study.title)}</title><style>{css}</style><script>{get_plotlyjs()}</script></head>"
        f"<body>{''.join(body)}<script>{script}</script></body></html>"
    )


def _verdict_section(evaluation: Evaluation, on_test: Evaluation | None, chosen: Thresholds) -> Iterator[Block]:
    """Yield the report's opening section: the main results in sentences, and the table of averages."""
    yield Heading("Verdict")
    expected = headline(chosen)
    yield Paragraph(expected, "lead")
    for sentence in result_sentences(evaluation):
        yield Paragraph(sentence, "aside" if expected else "lead")
    yield Paragraph(verdict_sentence(evaluation), "lead")
    yield averages_table(evaluation, on_test)
    yield Paragraph(averages_note(evaluation, on_test), "aside")
    yield Paragraph(" ".join(_explanation(evaluation)), "aside")


def _explanation(evaluation: Evaluation) -> Iterator[str]:
    """Yield sentences that explain the metrics and the verdicts to a reader who does not know them."""
    dataset = evaluation.decisions.dataset
    side = "under" if dataset.spec.lower_is_positive else "above"
    yield f"A label is flagged when its score is {side} its threshold."
    yield MAIN_METRICS_IN_WORDS
    if len(dataset.names) > 1:
        yield "Macro is the mean over the labels, and micro counts all their decisions together."
    yield verdict_rules(evaluation)


def findings_to_share(findings: Iterable[Finding], with_examples: bool) -> list[Finding]:
    """Return the findings that may leave the user's machine. Those that quote rows may only `with_examples`."""
    return [finding for finding in findings if with_examples or finding.code not in FINDINGS_THAT_QUOTE_ROWS]


def _findings_section(evaluation: Evaluation, chosen: Thresholds, with_examples: bool) -> Iterator[Block]:
    """Yield the findings, most severe first. Those that quote the data's rows are shown only `with_examples`."""
    found = most_severe_first([*evaluation.findings, *chosen.record.findings])
    shown = findings_to_share(found, with_examples)
    yield Heading("Findings")
    yield Findings(shown) if shown else Paragraph("Nothing stands out.")


def _expected_section(current: CurrentTuning, on_test: Decisions | None) -> Iterator[Block]:
    """Yield the section with the metrics that tuning expects on new data, or with the reason why there are none."""
    chosen = current.thresholds
    has_estimates = any(label.expected for label in chosen.record.labels)
    yield Heading("What to expect on new data")
    if baselines := baseline_table(chosen, on_test):
        yield baselines
    elif has_estimates:
        moved = [name for name, label in zip(chosen.names, chosen.record.labels, strict=True) if not label.expected]
        only_some = f"The estimates below are for the labels that are as they were tuned, and not for {listing(moved)}."
        yield Paragraph(only_some if moved else "")
    elif current.made_estimates and current.changes:
        yield Paragraph(
            f"These thresholds were tuned with {current.changes_in_words}, so their estimates are not repeated here. "
            "The metrics in this report are measured on these rows."
        )
    else:
        yield Paragraph(
            "There is no held-out estimate: these thresholds did not come from tuning, or something has changed since. "
            "If they were chosen by looking at these rows, the metrics here are optimistic."
        )
    if has_estimates:
        yield tuned_label_table(chosen)


def _label_sections(study: Study, evaluation: Evaluation) -> Iterator[Block]:
    """Yield the tables of each label's metrics, and those for review, slices and training rows if there are any."""
    decisions, rule = evaluation.decisions, evaluation.decisions.rule
    yield Heading("Thresholds and metrics")
    yield replace(verdict_table(evaluation), name="labels")
    if evaluation.whole_rows and not evaluation.labels.unsupported:
        yield Heading(TOGETHER)
        yield Paragraph(whole_rows_sentence(evaluation))
        yield rows_table(evaluation.whole_rows)
        yield Paragraph(whole_rows_note(evaluation.whole_rows), "aside")
        yield replace(contribution_table(evaluation.whole_rows), most_rows=MOST_BARS)
        yield Paragraph(CONTRIBUTIONS_IN_WORDS, "aside")
    if rule.has_review:
        yield Heading("Review")
        yield review_table(evaluation.labels)
    if decisions.slice_of_row is not None:
        slices = SliceMetrics(decisions, Slicing(rule.by, rule.slices, decisions.slice_of_row)).results()
        table = slice_table(slices, unnamed="(all others)")
        if len(table) > MOST_SLICE_ROWS:
            positives = np.concatenate([result.labels.counts.support for result in slices])
            table = table.take(np.argsort(-positives, kind="stable"))
        yield Heading(f"By {rule.by or 'slice'}")
        yield replace(table, most_rows=MOST_SLICE_ROWS)
    if evaluation.files:
        yield Heading("By file")
        yield from file_blocks(evaluation.files)
    if study.train is not None:
        yield Heading("Compared with the training rows")
        yield replace(training_table(decisions, study.train), name="training")


def _charts(study: Study, current: CurrentTuning) -> Iterator[Chart]:
    """Yield the charts that suit the dataset, for the labels with the most positives."""
    decisions = current.decisions
    dataset, counts = decisions.dataset, decisions.counts
    most_common = np.argsort(-counts.support, kind="stable")
    yield bars.rate_bars(dataset.names, counts, np.sort(most_common[:MOST_BARS]))
    if dataset.kind is not None:
        labels = [curves.MICRO] * (len(dataset.names) > 1) + most_common[: MOST_CURVES - 1].tolist()
        subjects = [curves.Subject.of(dataset, label, counts) for label in labels]
        yield curves.precision_recall(subjects, 480, no_skill=dataset.has_negatives)
        if dataset.has_negatives:
            yield curves.roc(subjects, 480)
        if has_a_trade_off(dataset) and not decisions.rule.slices:
            yield _trade_off_chart(current)
        elif dataset.has_exclusive_labels:
            yield curves.accuracy_against_coverage(dataset, counts)
        elif len(dataset.names) == 1:
            yield curves.against_threshold(dataset, 0, now=float(decisions.thresholds[0]))
    yield heatmaps.two_by_twos(dataset, counts, np.sort(most_common[: MOST_BARS + 2]), as_share=False)
    if dataset.has_rows and len(dataset.names) > 1:
        yield heatmaps.label_against_label(decisions.confusion(), as_share=False)
    if study.history is not None:
        yield bars.loss_curves(study.history, parting_step(study.history))


def _trade_off_chart(current: CurrentTuning) -> Chart:
    """Draw the trade-off of all labels together. Under a joint goal, the labels that lack that goal keep their cuts."""
    decisions, goal, settings = current.decisions, joint_goal_among(current.goals), current.thresholds.record.settings
    kept = {label: float(decisions.cuts[label]) for label, own in enumerate(current.goals) if goal and not own.joint}
    trade_off = TradeOff.of(decisions.dataset, goal, kept, shared=bool(settings.shared), seed=settings.seed or 0)
    now = JointCounts(decisions.dataset, decisions.row_cuts())
    return trade_off_chart(trade_off, now, goal.all_constraints if goal else ())


def _chart_html(chart: Chart, number: int) -> str:
    """Return a chart as HTML, with links to download it as CSV, SVG and PNG.

    `number` makes the element's id unique in the page. The images are made in the browser, by report.js.
    """
    chart.figure.update_layout(template="plotly_white", width=700)
    chart.figure.update_traces(textfont_color="#1f2430", selector={"type": "heatmap"})
    config = {"displayModeBar": False}
    drawn = chart.figure.to_html(full_html=False, include_plotlyjs=False, div_id=f"chart-{number}", config=config)
    attributes = f'href="#" data-chart="chart-{number}" data-name="{escape(chart.title)}"'
    pictures = "".join(f' <a {attributes} data-format="{kind}">{kind.upper()}</a>' for kind in ("svg", "png"))
    return f"<figure>{drawn}{csv_link(chart.table, chart.title)}{pictures}</figure>"


def examples_section(decisions: Decisions) -> Iterator[Block]:
    """Yield the most confident false positives and false negatives of the labels that have the most mistakes."""
    counts = decisions.counts
    yield Heading("The most confident mistakes")
    for label in np.argsort(-(counts.fp + counts.fn), kind="stable")[:LABELS_WITH_EXAMPLES].tolist():
        for outcome, title in (("fp", "wrongly flagged"), ("fn", "missed")):
            total, frame = examples(decisions, label, outcome, nearest=False, most=EXAMPLES_OF_EACH)
            if total:
                yield Heading(f"{decisions.dataset.names[label]}: {total:,} {title}", level=3)
                texts = (rough_text if name == "score" else _exact_text for name in frame.columns)
                values = (frame[name].tolist() for name in frame.columns)
                yield ResultTable(list(map(TableColumn, frame.columns, values, texts)), title)


def _exact_text(value: object) -> str:
    """Format a value like `cell_text`, but do not round a float. This is for values from the user's own columns."""
    return repr(value) if isinstance(value, float) else cell_text(value)
