"""Choose a goal, and the tuner's thresholds land on the sliders."""

from typing import Any

import pandas as pd
import streamlit as st

from cutline.core.decisions import Decisions
from cutline.core.finding import Finding
from cutline.core.population import Population
from cutline.evaluation import Evaluation
from cutline.figures import tables
from cutline.tuning.goals import EXAMPLES, Fixed
from cutline.tuning.tune import tune_dataset
from pages.common.navigation import open_page, page_file
from pages.common.widgets import need_scores, say, show_findings, show_table, working

# In the user's terms: the goal, and the number to ask for.
GOALS: dict[str, tuple[str, str | None, float]] = {
    "Balance misses and false alarms, for each label (F1)": ("f1", None, 0),
    "Balance them over all decisions together (micro-F1)": ("micro-f1", None, 0),
    "A false alarm is costly, as with spam": ("precision>={:g}%", "At least this % of flags must be right", 90),
    "A miss is costly, as with fraud or a diagnosis": ("recall>={:g}%", "Find at least this % of true cases", 95),
    "We can review only a share of the rows": ("flagged<={:g}%", "Flag at most this % of rows, for each label", 2),
    "Few innocent rows may be flagged": ("fpr<={:g}%", "Flag at most this % of negatives", 1),
    "We know what each mistake costs": ("cost:fp=1,fn={:g}", "A miss costs as much as this many false alarms", 20),
    "Favour recall, or precision (F-beta)": ("f{:g}", "Recall matters this many times as much", 2),
    "Matthews correlation": ("mcc", None, 0),
    "Youden's J: recall minus the false-positive rate": ("youden", None, 0),
}

workspace = open_page()
need_scores(workspace)
data, sliders = workspace.data, workspace.sliders


def ask_goals() -> dict[str, Any]:
    offered = [
        name
        for name, (form, _, _) in GOALS.items()
        if data.has_negatives or not form.startswith(("fpr", "mcc", "youden"))
    ]
    form, question, usual = GOALS[st.selectbox("What matters most?", offered)]
    goals: dict[str, Any] = {
        "*": form.format(st.number_input(question, 0.0, value=float(usual), step=1.0, format="%g"))
        if question
        else form
    }
    if len(data.names) > 1:
        with st.expander("Other goals for some labels, and locks"):
            blank = pd.DataFrame({"label": data.names, "goal": "", "locked": False})
            config = {
                "goal": st.column_config.TextColumn(help=f"`{EXAMPLES}`"),
                "locked": st.column_config.CheckboxColumn(help="Keep its threshold where it is"),
            }
            edited = st.data_editor(
                blank,
                hide_index=True,
                disabled=["label"],
                column_config=config,
                key=f"goals-{workspace.board.key}",
                height=280,
            )
        for at, (name, goal, locked) in enumerate(edited.itertuples(index=False)):
            threshold = float(sliders.thresholds[at])
            if locked or (isinstance(goal, str) and goal.strip()):
                goals[name] = Fixed(f"fixed:{threshold!r}", threshold, float(sliders.cuts[at])) if locked else goal
    return goals


def ask_settings(goals: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    has_floor = any(isinstance(goal, str) and ("<=" in goal or ">=" in goal) for goal in goals.values())
    if has_floor and st.toggle(
        "Promise it on new rows",
        True,
        help="A floor that is only just met here is missed on new rows half of the time.",
    ):
        settings["confidence"] = (
            st.number_input("With this % confidence, for each label", 50.0, 99.9, 90.0, 1.0, "%g") / 100
        )
    settings["shared"] = len(data.names) > 1 and st.toggle("One threshold for all labels")
    with st.expander("More settings"):
        settings["method"] = (
            "exact"
            if st.toggle("Use the plain in-sample optimum", help="It scores more here, and less on new rows.")
            else "robust"
        )
        numbers = [
            name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") in ("i", "u", "f")
        ]
        for key, title, columns in (
            ("groups", "Keep rows together that share", list(data.columns)),
            ("weight", "Row weight", numbers),
            ("amount", "Amount at stake, which scales the cost of a miss", numbers),
        ):
            settings[key] = st.selectbox(title, columns, None, placeholder="none") if columns else None
        if data.has_negatives:
            share = st.number_input(
                "% of rows that are positive in production",
                0.0,
                100.0,
                None,
                format="%g",
                placeholder="as in this file",
                help="For every label. It moves precision and costs.",
            )
            settings["prevalence"] = None if share is None else share / 100
        settings["seed"] = st.number_input("Seed", 0, value=0)
    return settings


form, results = st.columns([1, 2.1], gap="large")
with form:
    chosen_goals = ask_goals()
    chosen_settings = ask_settings(chosen_goals)
    if st.button("Tune", type="primary", width="stretch"):
        with working():
            stands_for = {key: chosen_settings.pop(key, None) for key in ("weight", "prevalence", "amount", "groups")}
            workspace.adopt(tune_dataset(data.standing_for(Population(**stands_for)), chosen_goals, **chosen_settings))

with results:
    tuned = workspace.tuned
    if tuned is None or "macro" not in tuned.expected:
        say(
            "Tuning moves the sliders, and says what the thresholds will score on rows that they were not tuned on.",
            "note",
        )
        st.stop()
    at_tuned = Decisions.of(data, tuned)
    moved = (at_tuned.cuts != workspace.cuts).any()
    say(f"Expect a {'macro ' * (len(data.names) > 1)}F1 of {tuned.expected['macro']['f1']:.3f} on new rows", "title")
    if not moved:
        st.page_link(
            page_file("thresholds"),
            label="These thresholds are on the sliders. See them there",
            icon=":material/arrow_forward:",
        )
    elif st.button("The sliders have moved since. Put these thresholds back"):
        workspace.adopt(tuned)
        st.rerun()
    show_table(
        tables.expected_table(
            tuned, Evaluation(workspace.study.on_test(at_tuned)).to_dict() if workspace.study.test else None
        ),
        "expected",
    )
    show_findings(map(Finding.from_dict, tuned.findings))
    show_table(tables.tuned_table(tuned), "tuned thresholds")
