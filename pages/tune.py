"""The tuner's every setting, and what its thresholds should score."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cutline.finding import Finding
from cutline.tuning.goals import EXAMPLES
from cutline.tuning.result_tables import Table, label_table, rival_table, slice_table
from cutline.workspace.displayed_metrics import LabelCosts
from cutline.workspace.goal_settings import DEFAULT_CONFIDENCE, DEFAULT_REVIEW_GOAL, GOAL_FORMS, form_of, forms_for
from cutline.workspace.state import can_be_reviewed
from cutline.workspace.status_line import on_the_tuning
from cutline.workspace.wording import FIELDS, as_a_sentence
from pages.common.downloads import download_thresholds
from pages.common.navigation import open_page, page_file
from pages.common.widgets import act, bound, follow_widget, need_scores, say, show_findings, show_table, working

workspace = open_page()
need_scores(workspace)
state = workspace.state
data, settings, sliders = state.data, state.settings, state.sliders


def ask_goal() -> None:
    forms = forms_for(data)
    form = form_of(settings.goal, forms)[0]
    menu = {"options": forms, "format_func": lambda at: GOAL_FORMS[at].title, "placeholder": "A goal of your own"}
    bound(
        st.selectbox,
        "What matters most?",
        form if form in forms else None,
        lambda at: workspace.fill_goal_form(at or 0, None),
        **menu,
    )
    bound(
        st.text_input,
        "The goal, to edit",
        settings.goal,
        lambda goal: workspace.change_settings(goal=goal.strip()),
        help=f"`{EXAMPLES}`",
    )
    if first_error := settings.first_error(data):
        say(as_a_sentence(first_error), "error")


def ask_own_goals() -> None:
    """The editor holds changes to the table that it began with, so it begins anew when the work changes elsewhere."""
    session, now = st.session_state, (workspace.data_id, dict(settings.own_goals), sliders.locked.tolist())
    turn, start, last = session.get("goals-editor", (0, None, None))
    if now != last or f"goals-{turn}" not in session:
        goals = [settings.own_goals.get(label, "") for label in range(len(data.names))]
        turn, start = turn + 1, pd.DataFrame({"label": data.names, "goal": goals, "locked": sliders.locked})
        session["goals-editor"] = turn, start, now

    def edited(edits: dict[str, Any]) -> None:
        table = start.copy()
        for label, changes in edits["edited_rows"].items():
            table.loc[int(label), list(changes)] = list(changes.values())
        workspace.set_goals_and_locks(table.goal.fillna("").tolist(), table.locked.tolist())
        after = workspace.state
        session["goals-editor"] = (
            turn,
            start,
            (workspace.data_id, dict(after.settings.own_goals), after.sliders.locked.tolist()),
        )

    config = {
        "goal": st.column_config.TextColumn(help=f"`{EXAMPLES}`"),
        "locked": st.column_config.CheckboxColumn(help="Keep its threshold where it is"),
    }
    st.data_editor(start, hide_index=True, disabled=["label"], column_config=config, key=f"goals-{turn}", height=280)
    follow_widget(f"goals-{turn}", edited)


def ask_promise() -> None:
    about = "A floor that is only just met here is missed on new rows half of the time."
    if bound(
        st.toggle,
        "Promise it on new rows",
        settings.confidence is not None,
        lambda on: workspace.change_settings(confidence=DEFAULT_CONFIDENCE if on else None),
        help=about,
    ):
        percent, limits = (
            round(100 * (settings.confidence or 0), 9),
            {"min_value": 0.0, "max_value": 100.0, "step": 1.0, "format": "%g"},
        )
        bound(
            st.number_input,
            f"{FIELDS['confidence']}, in %, for each label",
            percent,
            lambda new: workspace.change_settings(confidence=new / 100),
            **limits,
        )


def ask_column(label: str, now: object, columns: list[str], change: Any, about: str) -> None:
    if columns:
        menu = {
            "options": [None, *columns],
            "format_func": lambda name: "none" if name is None else name,
            "help": about,
        }
        bound(
            st.selectbox,
            label,
            now if isinstance(now, str) else None,
            change,
            key=f"{label}-{workspace.data_id}",
            **menu,
        )


def ask_review() -> None:
    if bound(
        st.toggle,
        "Send doubtful rows to review",
        sliders.rule.has_review,
        lambda on: workspace.set_review(DEFAULT_REVIEW_GOAL if on else None),
    ):
        about = "What flags and review must catch together (`recall>=95%`), or the queue's size (`flagged<=5%`)"
        bound(st.text_input, FIELDS["review"], settings.review or DEFAULT_REVIEW_GOAL, workspace.set_review, help=about)


def ask_rule() -> None:
    if can_be_reviewed(data):
        ask_review()
    about = "Thresholds for each language or site, say. By a protected attribute, they may be unlawful."
    ask_column(FIELDS["by"], sliders.rule.by, list(data.columns), workspace.slice_by, about)
    if len(data.names) > 1:
        bound(st.toggle, FIELDS["shared"], settings.shared, lambda on: workspace.change_settings(shared=on))


def set_population(**change: Any) -> None:
    workspace.set_population(replace(workspace.state.data.population, **change))


def ask_population() -> None:
    population = data.population
    numbers = [name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") in ("i", "u", "f")]
    ask_column(
        FIELDS["weight"],
        population.weight,
        numbers,
        lambda name: set_population(weight=name),
        "How many rows each stands for",
    )
    if LabelCosts.of(settings) or population.amount is not None:
        ask_column(
            FIELDS["amount"],
            population.amount,
            numbers,
            lambda name: set_population(amount=name),
            "It scales the cost of a miss",
        )
    ask_column(
        FIELDS["groups"],
        population.groups,
        list(data.columns),
        lambda name: set_population(groups=name),
        "Such as a patient's id",
    )
    if data.has_negatives:
        share = population.shares.get("*")
        box = {
            "min_value": 0.0,
            "max_value": 100.0,
            "format": "%g",
            "placeholder": "as in this file",
            "help": "For every label. It moves precision and costs.",
        }
        bound(
            st.number_input,
            f"{FIELDS['prevalence']}, in %",
            share and round(100 * share, 12),
            lambda new: set_population(prevalence=None if new is None else new / 100),
            **box,
        )


def ask_method() -> None:
    about = "It scores more here, and less on new rows."
    bound(
        st.toggle,
        "Use the plain in-sample optimum",
        settings.method == "exact",
        lambda on: workspace.change_settings(method="exact" if on else "robust"),
        help=about,
    )
    bound(st.number_input, "Seed", settings.seed, lambda seed: workspace.change_settings(seed=seed), min_value=0)


def show_results() -> None:
    remark, tuned = on_the_tuning(state), state.tuned
    if remark is None or tuned is None:
        say(
            "Tuning moves the sliders, and says what the thresholds will score on rows that they were not tuned on.",
            "note",
        )
        return
    say(remark.text, "warning" if remark.tone == "warning" else "lead")
    if not state.current_tuning.is_same_data:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        download_thresholds(workspace, primary=False)
        st.page_link(page_file("thresholds"), label="See them on the sliders", icon=":material/arrow_forward:")
        if not all(state.current_tuning.records):
            st.button("Put the tuned thresholds back", on_click=act, args=(workspace.restore_tuned_thresholds,))
    chosen = workspace.thresholds()
    if "macro" in chosen.expected:
        _show_texts(rival_table(chosen, workspace.test_decisions()), "expected")
    show_findings(map(Finding.from_dict, chosen.findings))
    if "slices" in chosen.expected:
        _show_texts(slice_table(chosen), "slices")
    _show_texts(label_table(chosen), "tuned thresholds")


def _show_texts(table: Table, name: str) -> None:
    """A heading that comes twice gets a space, since a table's columns must differ."""
    headings, rows = table
    show_table(
        pd.DataFrame(rows, columns=[one + " " * headings[:at].count(one) for at, one in enumerate(headings)]),
        name,
        ours=False,
    )


form, results = st.columns([1, 2.1], gap="large")
with form:
    # In containers, so that the sections below keep their places, and stay open.
    with st.container():
        ask_goal()
        if state.has_constraint and data.weights is None:
            ask_promise()
        elif state.has_constraint:
            say("The floor is met on these rows, but not promised: a promise cannot rest on weighted rows.", "aside")
    with st.container():
        if st.button("Tune", type="primary", width="stretch"):
            with working():
                workspace.tune()
                st.rerun()
    sections = {
        **({"Other goals for some labels, and locks": ask_own_goals} if len(data.names) > 1 else {}),
        "Review, slices, or one threshold for all": ask_rule,
        "Whom the rows stand for: weights and prevalence": ask_population,
        "Method": ask_method,
    }
    for title, ask in sections.items():
        with st.expander(title):
            ask()
with results:
    show_results()
