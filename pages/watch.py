"""Production's scores beside those that the thresholds were chosen on, and the rows that are worth labelling."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cutline.api.check import sample_estimates
from cutline.finding import Finding
from cutline.measures.counts import RATES
from cutline.monitoring import alarms
from cutline.monitoring.checks import check_labelled
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.sample_file import check_sample, how_to_fill_in, sample_frame
from cutline.phrases import counted, heading
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.render.charts import drift as charts
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_writing import to_text
from cutline.tuning.headline import estimate_text
from cutline.workspace.production import Production
from pages.common.demos import DEMOS, demo
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import act, bound, download, pick, say, show_chart, show_findings, show_table, working

DEMO_TITLE, DEMO_SECTION = next(iter(DEMOS)), "games"
NO_TIME, USUAL_PERIOD = "(none)", "as suits the dates"
USUAL_ROWS, MOST_ROWS = 500, 100_000
MOST_BUDGETS = 3
COMMAND = re.compile(r" \(`cutline [a-z -]+`\)| Run `cutline [a-z -]+`\.")  # which a finding names for the terminal

workspace = open_page()
picks = workspace.view.picks
production: Production | None = workspace.production


def on_the_sliders() -> Thresholds:
    return workspace.board.kept("watched thresholds", workspace.work, workspace.thresholds)


def hold(new: Production | None) -> None:
    if new is None or production is None or new.dataset is not production.dataset:
        picks.pop("watched label", None)  # so that the label that moved most comes first
    workspace.production = new and replace(new, beside=workspace.work.study.data)


def show_without_commands(findings: Iterable[Finding]) -> None:
    show_findings(replace(one, message=COMMAND.sub("", one.message)) for one in findings)


def add_scores(sources: Sequence[Source], options: ReadOptions) -> None:
    hold(Production.dropped(sources, options, on_the_sliders(), production))


def add_labels(sources: Sequence[Source], options: ReadOptions) -> None:
    assert production is not None
    hold(production.with_labels(sources, options, on_the_sliders()))


def show_the_demo() -> None:
    hold(Production.of_the_demo(demo(DEMO_TITLE).study, workspace.work.study, DEMO_SECTION))


def open_the_sample(held: Production, chosen: Thresholds) -> None:
    assert held.labelled is not None
    thresholds = Source("thresholds.json", to_text(chosen.rule, chosen.record).encode())
    workspace.open([held.labelled.source, thresholds], held.labelled.options)
    hold(replace(held, shipped=chosen, shipped_title=held.shipped_title or "the sliders before the sample was opened"))
    work, told = workspace.work, "Opened the sample. Its rows are weighted, so floors are tuned with no promise."
    if work.aim.confidence is not None:
        workspace.take("switch the promise off", replace(work, aim=replace(work.aim, confidence=None)), told)


def show_verdict(held: Production, watch: DriftCheck) -> None:
    whose = f"those of {held.shipped_title}" if held.shipped else "those on the sliders"
    say(f"{held.title}: {counted(held.dataset.rows, 'row')}. The thresholds are {whose}. {held.remark}".strip())
    if watch.passed:
        say("No flag rate has shifted, and no budget is broken.", "lead")
    show_without_commands(watch.findings)
    if periods := watch.periods:
        for sentence in alarms.overflows_in_words(watch.overflows, len(periods.starts), periods.every)[:MOST_BUDGETS]:
            say(sentence, "note")


def show_charts(watch: DriftCheck, label: int) -> None:
    names, then = watch.rates.names, watch.rates.then[label]
    shown = [charts.over_time(watch, label)] if watch.periods else []
    shown += [charts.then_and_now(watch, label)] if then and len(then.bins) > 2 else []
    lists_labels = len(names) > 1 or not watch.periods
    columns = iter(st.columns(len(shown) + lists_labels, gap="medium"))
    if lists_labels:
        with next(columns):
            show_chart(charts.most_moved(watch), "most-moved", lambda at: picks.update({"watched label": names[at]}))
    for chart, column in zip(shown, columns, strict=True):
        with column:
            show_chart(chart, f"watch-{shown.index(chart)}")
    if sentence := alarms.likely_in_words(watch.labels_in(watch.focus)[label], alarms.when(watch.focus, watch.periods)):
        say(sentence, "note")
    if len(names) > 1:
        with st.expander("Every label"):
            show_table(charts.moves_table(watch), "flag rates")


def show_sample_box(held: Production, watch: DriftCheck) -> None:
    say("Label a few", "lead")
    if not held.dataset.has_rows:
        say("A sample needs the rows, and a summary holds only counts. Drop one of its shards.", "note")
        return
    asking, taking_back = st.columns(2, gap="large")
    with asking:
        say(f"These are the rows whose truth tells the most. {how_to_fill_in(watch.decisions.dataset)}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            wanted, limits = picks.get("sample rows", USUAL_ROWS), {"min_value": 1, "max_value": MOST_ROWS, "step": 100}
            rows = bound(
                st.number_input, "Rows", wanted, lambda n: picks.update({"sample rows": n}), width=160, **limits
            )
            check_sample(watch.decisions.dataset, rows)
            download(
                lambda: sample_frame(watch.decisions, watch.chosen, rows, 0),
                "todo",
                "sample",
                "Download the sample",
                "primary",
            )
    with taking_back:
        upload_box("The sample, filled in wholly or in part", "filled-sample", add_labels)


def show_labelled(held: Production, chosen: Thresholds) -> None:
    decisions = held.on_the_sample(chosen)
    result = check_labelled(decisions, chosen)
    show_without_commands(dict.fromkeys(one for one in (result.diagnosis, *result.findings) if one))
    if result.floors and result.passed:
        say("Every floor holds, or is missed by no more than chance explains.")
    rows = [
        {"label": label["name"], **{heading(rate): _estimate(label, rate) for rate in RATES}}
        | {"F1 expected when tuned": _estimate(chosen.record.labels[place].expected or {}, "f1")}
        for label, place in zip(sample_estimates(decisions), decisions.places, strict=True)
    ]
    show_table(pd.DataFrame(rows).replace("", None).dropna(axis=1, how="all"), "sample figures")
    assert held.labelled is not None
    st.button("Open the sample, to tune again", on_click=act, args=(open_the_sample, held, chosen))


def _estimate(figures: Any, rate: str) -> str:
    return estimate_text(figures[rate], figures["intervals"].get(rate)) if rate in figures else ""


def show_production(held: Production) -> None:
    with menus:
        label_menu = st.container(width=240)
        time = pick("Time", [*held.time_columns, NO_TIME], "watched time", width=200) if held.time_columns else NO_TIME
        every = pick("By", [USUAL_PERIOD, "day", "week"], "watched period", width=200) if time != NO_TIME else None
    asked = on_the_sliders(), None if time == NO_TIME else time, None if every == USUAL_PERIOD else every
    watch = workspace.board.kept("watch", (held, id(asked[0]), *asked[1:]), lambda: (asked[0], held.watch(*asked)))[1]
    names = [watch.rates.names[at] for at in watch.rates.most_moved(watch.focus)]
    with label_menu:
        name = pick("Label", names, "watched label") if len(names) > 1 else names[0]
    with summary:
        show_verdict(held, watch)
    show_charts(watch, watch.rates.names.index(name))
    show_sample_box(held, watch)
    if held.labelled is not None:
        show_labelled(held, watch.chosen)


summary, boxes = st.columns([2.2, 1], gap="large")
with boxes:
    upload_box("Production's scores, and their thresholds.json if you have one", "production", add_scores)
    with st.container(horizontal=True):
        st.button(
            "Show it on the demo", on_click=act, args=(show_the_demo,), type="tertiary" if production else "secondary"
        )
        if production is not None:
            st.button("Remove these scores", type="tertiary", on_click=hold, args=(None,))
if production is None:
    with summary:
        say("Do the thresholds still fit? Drop in scores from production: they need no truth.", "lead")
        say(
            "You will see each label's share of flags beside the one that it was tuned to, over time if there is a "
            "column of dates, and get the few rows that are most worth labelling."
        )
elif not production.fits(workspace.work.study.data):
    with summary:
        say(f"{production.title} was added beside other data than is open now, so it may be another model's.", "note")
        st.button("Watch it under these sliders", on_click=hold, args=(production,))
else:
    menus = st.container(horizontal=True, vertical_alignment="bottom")
    with working():
        show_production(production)
