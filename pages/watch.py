"""The Watch page: compare scores from production with the tuning rows, and label a sample of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.drift_findings import drift_alarms, drift_findings
from cutline.monitoring.periods import DAYS_IN_PERIOD, window_phrase
from cutline.monitoring.sampling import check_can_sample, labelling_instructions, sample_frame
from cutline.phrases import counted
from cutline.reading.source import Source
from cutline.render import monitoring as blocks
from cutline.render.blocks import Paragraph
from cutline.render.charts import drift as charts
from cutline.render.short_names import menu_entries
from cutline.rule.read_options import ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_writing import to_text
from cutline.workspace.production import LabelledSample, Production
from cutline.workspace.wording import FIELDS
from pages.common.blocks import show_blocks
from pages.common.demos import DEMOS, demo
from pages.common.display import show_text
from pages.common.downloads import download_csv
from pages.common.findings import show_findings
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import bound_widget, choose_option, progress_and_errors, run_action, show_chart

DEMO_TITLE, DEMO_SECTION = next(iter(DEMOS)), "games"
NO_TIME, AUTOMATIC_PERIOD = "(none)", "automatic"
DEFAULT_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 500, 100_000
MAX_BUDGET_SENTENCES = 3

workspace = open_page()
choices = workspace.view.choices
production: Production | None = workspace.production


def slider_thresholds() -> Thresholds:
    """Return the thresholds on the sliders. The same object is returned until the workspace's state changes."""
    return workspace.cached("watched thresholds", workspace.state, workspace.thresholds)


def set_production(new: Production | None) -> None:
    """Store the production scores in the workspace, with a note of which data is open now. None removes them."""
    if new is None or production is None or new.dataset is not production.dataset:
        choices.pop("watched label", None)  # so that the label that moved most is shown first
    workspace.production = new and replace(new, open_dataset=workspace.state.study.data)


def add_scores(sources: Sequence[Source], options: ReadOptions) -> None:
    set_production(Production.from_uploads(sources, options, slider_thresholds(), production))


def add_sample(sources: Sequence[Source], options: ReadOptions) -> None:
    assert production is not None
    set_production(production.with_sample(sources, options, slider_thresholds()))


def use_the_demo() -> None:
    set_production(Production.from_demo(demo(DEMO_TITLE).study, workspace.state.study, DEMO_SECTION))


def open_sample(production: Production, sample: LabelledSample, chosen: Thresholds) -> None:
    """Open the labelled sample as the data to tune on. This page continues to monitor the `chosen` thresholds."""
    thresholds_file = Source("thresholds.json", to_text(chosen.rule, chosen.record).encode())
    workspace.open([sample.source, thresholds_file], sample.options)
    title = production.shipped_title or "the sliders before the sample was opened"
    set_production(replace(production, shipped=chosen, shipped_title=title))
    state = workspace.state
    if state.settings.confidence is not None and not state.can_guarantee:
        notice = "Opened the sample. Its rows are weighted, so constraints are tuned with no guarantee."
        without_guarantee = replace(state, settings=replace(state.settings, confidence=None))
        workspace.commit("switch the guarantee off", without_guarantee, notice)


def show_production(production: Production) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label_menu = st.container(width=240)
        time, every = choose_periods(production)
    sliders = slider_thresholds()
    # The key uses `id(sliders)`. Caching `sliders` too keeps it alive, so that Python cannot reuse that id.
    _, drift = workspace.cached(
        "watch", (production, id(sliders), time, every), lambda: (sliders, production.check_drift(sliders, time, every))
    )
    names = [drift.names[label] for label in drift.shifts.most_moved(drift.focus)]
    with label_menu:
        entries = menu_entries(drift.names)
        name = choose_option("Label", names, "watched label", format_func=entries.get) if len(names) > 1 else names[0]
    with summary_column:
        show_verdict(production, drift)
    show_charts(drift, drift.names.index(name))
    show_sample_controls(drift)
    if production.sample is not None:
        show_sample_result(production, production.sample, drift.chosen)


def choose_periods(production: Production) -> tuple[str | None, str | None]:
    """Show the menus for the column of times and the length of a period, and return both choices."""
    columns = production.time_columns
    time = choose_option(FIELDS["time"], [*columns, NO_TIME], "watched time", width=200) if columns else NO_TIME
    if time == NO_TIME:
        return None, None
    every = choose_option(FIELDS["every"], [AUTOMATIC_PERIOD, *DAYS_IN_PERIOD], "watched period", width=200)
    return time, None if every == AUTOMATIC_PERIOD else every


def show_verdict(production: Production, drift: DriftCheck) -> None:
    source = f"those of {production.shipped_title}" if production.shipped else "those on the sliders"
    rows = counted(production.dataset.rows, "row")
    findings = drift_findings(drift)
    show_blocks([blocks.no_drift(findings) if drift.passed else blocks.DRIFTED])
    show_text(f"{production.title}: {rows}. The thresholds are {source}. {production.demo_note}".strip(), "aside")
    alarms = drift_alarms(drift)
    for alarm in alarms:
        show_text(alarm.message, "error")
    show_findings([finding for finding in findings if finding not in alarms])
    if periods := drift.periods:
        sentences = blocks.overflow_sentences(drift.overflows(), len(periods.starts), periods.every)
        for sentence in sentences[:MAX_BUDGET_SENTENCES]:
            show_text(sentence, "note")


def show_charts(drift: DriftCheck, label: int) -> None:
    names, baseline = drift.names, drift.baselines[label]
    label_charts = [charts.flag_rate_over_time(drift, label)] if drift.periods else []
    if baseline and len(baseline.bins) > 2:  # an older file has only two bins, which show nothing new
        label_charts.append(charts.scores_then_and_now(drift, label))
    shows_all_labels = len(names) > 1 or not drift.periods
    columns = st.columns(len(label_charts) + shows_all_labels, gap="medium")
    if shows_all_labels:
        with columns[0]:
            overview = charts.most_moved_labels(drift)
            show_chart(overview, "most-moved", lambda clicked: choices.update({"watched label": names[clicked]}))
    for number, chart in enumerate(label_charts):
        with columns[number + shows_all_labels]:
            show_chart(chart, f"watch-{number}")
    show_text("The usual range allows for chance and for small changes. It is wider with fewer rows.", "aside")
    window, when = drift.window_result(drift.focus), window_phrase(drift.focus, drift.periods)
    with st.expander("Each label's numbers, and a guess at its precision"):
        show_blocks([Paragraph(blocks.likely_precision_sentence(window.labels[label], when))])
        show_blocks([replace(blocks.flag_rate_table(window), title=f"Share of rows flagged{when}:")])


def show_sample_controls(drift: DriftCheck) -> None:
    dataset = drift.decisions.dataset
    show_text("Measure precision and recall: label a sample", "lead")
    if not dataset.has_rows:
        show_text("A sample needs the rows, and a summary holds only counts. Upload one of its shards.", "note")
        return
    download_column, upload_column = st.columns(2, gap="large")
    with download_column:
        show_text(f"Step 1: download the rows that are most worth labelling. {labelling_instructions(dataset)}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            size = bound_widget(
                st.number_input,
                "Rows in the sample",
                choices.get("sample rows", DEFAULT_SAMPLE_ROWS),
                lambda new: choices.update({"sample rows": new}),
                min_value=1,
                max_value=MAX_SAMPLE_ROWS,
                step=100,
                width=160,
            )
            check_can_sample(dataset, size)
            make_sample = partial(sample_frame, drift.decisions, drift.chosen, size, seed=0)
            download_csv(make_sample, "todo", "sample", "Download the sample", "primary")
    with upload_column:
        upload_box("Step 2: upload the sample, filled in wholly or in part", "filled-sample", add_sample)


def show_sample_result(production: Production, sample: LabelledSample, chosen: Thresholds) -> None:
    result, expected = sample.check(chosen)
    assert result.metrics is not None and result.metrics.estimates is not None
    show_blocks([blocks.verdict(result, can_add_conditions=False), blocks.findings_block(result)])
    show_blocks(blocks.requirement_blocks(result))
    show_blocks([blocks.estimates_table(result.metrics.estimates, expected)])
    st.button("Open the sample, to tune again", on_click=run_action, args=(open_sample, production, sample, chosen))


summary_column, upload_column = st.columns([2.2, 1], gap="large")
with upload_column:
    upload_box("Production scores (and their thresholds.json, if any)", "production", add_scores)
    if production is None:
        st.button("Show it on the demo", on_click=run_action, args=(use_the_demo,))
    else:
        st.button("Remove these scores", type="tertiary", on_click=set_production, args=(None,))
if production is None:
    with summary_column:
        show_text("Do the thresholds still fit? Drop in scores from production: they need no true labels.", "lead")
        show_text(
            "You will see whether each label still flags the same share of rows as when it was tuned, day by day if "
            "there is a column of dates. You can then label a small sample, to measure precision and recall."
        )
elif not production.fits(workspace.state.study.data):
    with summary_column:
        show_text(f"{production.title} was added while other data was open, so it may be another model's.", "note")
        st.button("Watch it under these sliders", on_click=set_production, args=(production,))
else:
    with progress_and_errors():
        show_production(production)
