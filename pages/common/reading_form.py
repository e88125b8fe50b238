"""The form that says how to read a file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from cutline.data.dataset import Dataset
from cutline.data.hints import BLANKS
from cutline.data.reading import Reading
from cutline.reading.joining import POSITION
from cutline.rule.names import value_text
from cutline.rule.read_options import ReadOptions
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS
from cutline.workspace.wording import FIELDS, choice_text

AUTOMATIC = "Detect it from the file"
HELP = {
    "task": "How the scores become decisions.",
    "scores_are": "Logits are a neural network's outputs before the sigmoid or softmax. Thresholds are shown as "
    "probabilities for every kind but raw scores.",
    "column": "The column, or the group of columns, with the model's output.",
    "truth_column": "The column, or the group of columns, with the correct answers.",
    "positive": "The class that the model should find, such as fraud.",
    "sheet": "The sheet of a workbook, or the part of a JSON file.",
    "join": "The column that says which row of scores belongs to which true label.",
    "truth_above": "Only for true labels that are numbers such as 0.7, as when several people voted.",
    "blank": "What an empty cell among the true labels means.",
    "out_of_scope": "For a router or an intent model: the true label, such as -1, of rows that no class should get.",
    "names": "In the order of the score columns. You can also drop a file of names into the upload box.",
    "lower_is_positive": "For distances and p-values: a row is flagged if its score is under the threshold.",
    "strict": "An I- tag with no B- tag before it usually starts an entity. Tick this to ignore such entities.",
}


def options_form(options: ReadOptions, data: Dataset | None, key: str) -> ReadOptions | None:
    """Draw the form of reading options, filled in from `options`. Return the new options if it was just submitted.

    Otherwise the result is None. A field that is left blank is detected from the file. If the file could be read, pass
    it as `data`: each blank field then shows what was detected, and fields that do not apply to it are left out.
    """
    reading, other_columns = (data.reading, list(data.columns)) if data else (Reading(), [])
    is_lower_positive = data.spec.lower_is_positive if data else options.lower_is_positive
    shown = _fields_for(data) | options.stated.keys()
    answers: dict[str, Any] = {}

    def menu(name: str, choices: Sequence[str], detected: object, accepts_other: bool = True) -> None:
        current = getattr(options, name)
        entries = list(dict.fromkeys(choices if current is None else [None, *choices, current]))
        if name in shown:
            answers[name] = st.selectbox(
                FIELDS[name],
                entries,
                None if current is None else entries.index(current),
                format_func=lambda entry: AUTOMATIC if entry is None else choice_text(name, entry),
                key=f"{key}-{name}",
                help=HELP[name],
                placeholder=choice_text(name, detected) if detected else AUTOMATIC,
                accept_new_options=accepts_other,
            )

    def field(name: str, widget: Any, value: object, **keywords: Any) -> None:
        if name in shown:
            answers[name] = widget(FIELDS[name], value=value, key=f"{key}-{name}", help=HELP[name], **keywords)

    with st.form(f"form-{key}", border=False):
        left, right = st.columns(2)
        with left:
            menu("task", TASKS, data and data.task, accepts_other=False)
            menu("sheet", reading.sheets, reading.sheet, accepts_other=data is None)
            menu("column", [*reading.could_be_scores, *other_columns], reading.scores)
            menu("scores_are", KINDS, data and data.kind, accepts_other=False)
            field("names", st.text_area, "\n".join(options.names or ()), height=68, placeholder="One name on each line")
            field("lower_is_positive", st.checkbox, is_lower_positive)
            field("strict", st.checkbox, options.strict)
        with right:
            menu("truth_column", [*reading.could_be_truth, *other_columns], reading.truth)
            menu("positive", reading.classes, reading.positive)
            menu("join", [POSITION, *other_columns], reading.joined)
            menu("blank", BLANKS, None, accepts_other=False)
            field("out_of_scope", st.text_input, value_text(options.out_of_scope), placeholder="Such as -1 or other")
            field("truth_above", st.number_input, options.truth_above, placeholder="Not needed for 0 and 1")
        if not st.form_submit_button("Read it this way", type="primary"):
            return None
    answers["names"] = tuple(line.strip() for line in answers["names"].splitlines() if line.strip()) or None
    marker = answers.pop("out_of_scope", "").strip()
    if marker != value_text(options.out_of_scope):  # An empty box may also stand for the marker "", which is kept.
        answers["out_of_scope"] = marker or None
    if answers["names"] == options.names:
        del answers["names"]  # Names from a CSV file remember that the first may be its header.
    if answers.pop("lower_is_positive", is_lower_positive) != is_lower_positive:
        answers |= {"lower_is_positive": not is_lower_positive, "higher_is_positive": is_lower_positive}
    return replace(options, **answers)


def _fields_for(data: Dataset | None) -> set[str]:
    """Return the options that can make a difference to `data`. It is None for a file that could not be read."""
    if data is None:
        return HELP.keys() - {"strict"}
    applies = {
        "sheet": len(data.reading.sheets) > 1,
        "join": data.reading.joined is not None,
        "positive": data.spec.head is not None,
        "scores_are": data.kind is not None,
        "lower_is_positive": data.has_independent_scores,
        "truth_above": not data.has_spans,
        "blank": not data.has_spans,
        "out_of_scope": data.has_exclusive_labels,
        "strict": data.reading.from_tags,
    }
    return {name for name in HELP if applies.get(name, True)}
