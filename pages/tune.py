"""The Tune page: the tuner's settings on the left, and the metrics to expect on new rows on the right."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cutline.render.blocks import Findings
from cutline.render.tuning import baseline_table, tuned_label_table, tuned_slice_table
from cutline.tuning.goals import EXAMPLES
from cutline.workspace.displayed_metrics import LabelCosts
from cutline.workspace.goal_settings import DEFAULT_CONFIDENCE, DEFAULT_REVIEW_GOAL, form_of, forms_for
from cutline.workspace.status_line import tuning_status
from cutline.workspace.wording import FIELDS, as_a_sentence
from pages.common.blocks import show_blocks
from pages.common.display import require_scores, show_text
from pages.common.downloads import download_thresholds
from pages.common.navigation import open_page, page_file
from pages.common.widgets import bound_widget, progress_and_errors, run_action, watch_widget

PERCENT_BOX: dict[str, Any] = {"min_value": 0.0, "max_value": 100.0, "format": "%g"}

workspace = open_page()
require_scores(workspace)
state = workspace.state
data, settings, sliders = state.data, state.settings, state.sliders


def setter(name: str, convert: Callable[[Any], object] = lambda value: value) -> Callable[[Any], None]:
    """Return a widget callback that sets the field `name` of the `GoalSettings` to `convert(value)`."""
    return lambda value: workspace.change_settings(**{name: convert(value)})


def ask_goal() -> None:
    forms = forms_for(data)
    bound_widget(
        st.selectbox,
        "What matters most?",
        form_of(settings.goal, forms)[0],
        lambda index: workspace.fill_goal_form(index or 0, None),
        options=list(forms),
        format_func=lambda index: forms[index].title,
        placeholder="A goal that you typed",
    )
    bound_widget(st.text_input, "The goal as text", settings.goal, setter("goal", str.strip), help=f"`{EXAMPLES}`")
    if error := settings.first_error(data):
        show_text(as_a_sentence(error), "error")


def ask_guarantee() -> None:
    if data.weights is not None:
        show_text("The rows are weighted, so the constraint is met on these rows but cannot be guaranteed.", "aside")
        return
    help_text = "A constraint that is only just met on these rows is missed on new rows half of the time."
    on_change = setter("confidence", lambda on: DEFAULT_CONFIDENCE if on else None)
    bound_widget(st.toggle, "Guarantee it on new rows", settings.confidence is not None, on_change, help=help_text)
    if settings.confidence is not None:
        label = f"{FIELDS['confidence']}, in %, for each label"
        on_change = setter("confidence", lambda percent: percent / 100)
        bound_widget(st.number_input, label, round(100 * settings.confidence, 9), on_change, step=1.0, **PERCENT_BOX)


def ask_own_goals() -> None:
    """Draw the editable table of each label's own goal and lock.

    Streamlit's data editor reports edits relative to the table that it was first given. So if the goals or locks are
    changed elsewhere, as by undo, the editor is replaced by a new one, whose key has the next `version`.
    """

    def snapshot() -> tuple[object, ...]:
        return workspace.data_id, dict(workspace.state.settings.own_goals), workspace.state.sliders.locked.tolist()

    version, initial, last_snapshot = st.session_state.get("goals-editor", (0, None, None))
    if snapshot() != last_snapshot or f"goals-{version}" not in st.session_state:
        goals = [settings.own_goals.get(label, "") for label in range(len(data.names))]
        version, initial = version + 1, pd.DataFrame({"label": data.names, "goal": goals, "locked": sliders.locked})
        st.session_state["goals-editor"] = version, initial, snapshot()

    def apply_edits(edits: dict[str, Any]) -> None:
        table = initial.copy()
        for label, changes in edits["edited_rows"].items():
            table.loc[int(label), list(changes)] = list(changes.values())
        workspace.set_goals_and_locks(table.goal.fillna("").tolist(), table.locked.tolist())
        st.session_state["goals-editor"] = version, initial, snapshot()

    config = {
        "goal": st.column_config.TextColumn(help=f"`{EXAMPLES}`"),
        "locked": st.column_config.CheckboxColumn(help="Keep this label's threshold where it is."),
    }
    key = f"goals-{version}"
    st.data_editor(initial, hide_index=True, disabled=["label"], column_config=config, key=key, height=280)
    watch_widget(key, apply_edits)


def ask_rule() -> None:
    """Draw the settings for review thresholds, slices, and one shared threshold for all labels."""

    def switch_review(on: bool) -> None:
        workspace.set_review(DEFAULT_REVIEW_GOAL if on else None)

    if data.allows_review:
        bound_widget(st.toggle, "Send doubtful rows to review", sliders.rule.has_review, switch_review)
    if sliders.rule.has_review:
        help_text = "What flags and review must catch together (`recall>=95%`), or the share in review (`flagged<=5%`)."
        bound_widget(st.text_input, FIELDS["review"], settings.review, workspace.set_review, help=help_text)
    help_text = "Each value, such as a language, gets its own thresholds. Using a protected attribute may be unlawful."
    ask_column("by", sliders.rule.by, list(data.columns), workspace.slice_by, help_text)
    if len(data.names) > 1:
        bound_widget(st.toggle, FIELDS["shared"], settings.shared, setter("shared"))


def ask_population() -> None:
    """Draw the settings that describe the rows: their weights, amounts and groups, and the prevalence in production."""
    population = data.population
    numeric = [name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") in ("i", "u", "f")]

    def change(**fields: Any) -> None:
        workspace.set_population(replace(workspace.state.data.population, **fields))

    help_text = "The number of rows that each row represents."
    ask_column("weight", population.weight, numeric, lambda name: change(weight=name), help_text)
    if LabelCosts.of(settings) or population.amount is not None:
        help_text = "The cost of a miss is multiplied by it."
        ask_column("amount", population.amount, numeric, lambda name: change(amount=name), help_text)
    help_text = "Rows with the same value, such as a patient's id, are not independent."
    ask_column("groups", population.groups, list(data.columns), lambda name: change(groups=name), help_text)
    if data.has_negatives:
        prevalence = population.shares.get("*")
        bound_widget(
            st.number_input,
            f"{FIELDS['prevalence']}, in %",
            prevalence and round(100 * prevalence, 12),
            lambda percent: change(prevalence=None if percent is None else percent / 100),
            placeholder="as in this file",
            help="It applies to every label, and changes precision and costs.",
            **PERCENT_BOX,
        )


def ask_column(
    option: str, value: object, columns: list[str], on_change: Callable[[Any], None], help_text: str
) -> None:
    """Draw the menu for an option that names a column, if there is any column to choose."""
    if columns:
        bound_widget(
            st.selectbox,
            FIELDS[option],
            value if isinstance(value, str) else None,
            on_change,
            options=[None, *columns],
            format_func=lambda name: "none" if name is None else name,
            help=help_text,
            key=f"{option}-{workspace.data_id}",
        )


def ask_method() -> None:
    label, help_text = "Use the exact optimum on these rows", "It scores higher on these rows, but lower on new rows."
    on_change = setter("method", lambda on: "exact" if on else "robust")
    bound_widget(st.toggle, label, settings.method == "exact", on_change, help=help_text)
    bound_widget(st.number_input, FIELDS["seed"], settings.seed, setter("seed"), min_value=0)


def show_results() -> None:
    status = tuning_status(state)
    if status is None:
        show_text("Tuning moves the sliders, and estimates what the thresholds will score on new rows.", "note")
        return
    show_text(status.text, "warning" if status.tone == "warning" else "lead")
    if not state.current_tuning.is_same_data:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        download_thresholds(workspace)
        st.page_link(page_file("thresholds"), label="See them on the sliders", icon=":material/arrow_forward:")
        if not all(state.current_tuning.records):
            st.button("Restore the tuned thresholds", on_click=run_action, args=(workspace.restore_tuned_thresholds,))
    thresholds = workspace.thresholds()
    show_blocks([baseline_table(thresholds, workspace.test_decisions()), Findings(thresholds.record.findings)])
    show_blocks([tuned_slice_table(thresholds), tuned_label_table(thresholds)])


form_column, results_column = st.columns([1, 2.1], gap="large")
with form_column:
    # The containers keep the sections below at fixed positions, so that an open section stays open.
    with st.container():
        ask_goal()
        if state.has_constraint:
            ask_guarantee()
    with st.container():
        if st.button("Tune", type="primary", width="stretch"):
            with progress_and_errors():
                workspace.tune()
                st.rerun()
    if len(data.names) > 1:
        with st.expander("Goals and locks for single labels"):
            ask_own_goals()
    with st.expander("Review, slices, or one threshold for all"):
        ask_rule()
    with st.expander("Row weights and class balance"):
        ask_population()
    with st.expander("Method"):
        ask_method()
with results_column:
    show_results()
