"""Adapts messages to the dashboard, where an option is named by the label of its form field and not by a flag."""

import re

from cutline.errors import message_of
from cutline.messages import Option, in_a_command, spell

# The label of each option's field. The forms take their labels from here, so a message always names a real field.
FIELDS = {
    "task": "Task",
    "scores_are": "Kind of score",
    "lower_is_positive": "Lower scores are positive",
    "column": "Scores",
    "truth_column": "Truth",
    "positive": "Positive class",
    "truth_above": "Truth counts as yes above",
    "blank": "Blank truth means",
    "names": "Label names",
    "sheet": "Sheet",
    "join": "Match two files by",
    "strict": "Drop ill-formed tag sequences",
    "overlap": "Match spans by overlap",
    "weight": "Row weight",
    "prevalence": "Share of positives in production",
    "amount": "Amount at stake",
    "groups": "Rows that belong together",
    "confidence": "Confidence",
    "shared": "One threshold for all labels",
    "review": "Send rows to review",
    "by": "Slice by",
    "method": "Use the exact optimum on these rows",
    "seed": "Random seed",
    "time": "Time",
    "every": "By",
}


def on_a_page(option: Option) -> str:
    """Return the words that name `option` in the dashboard, such as `“Kind of score” to logits` after "set".

    An option that has no form field can be set only on the command line, so its flag is given instead.
    """
    if option.name not in FIELDS:
        return f"the command-line option {in_a_command(option)}"
    label = f"“{FIELDS[option.name]}”"
    return label if option.value is None or option.value is True else f"{label} to {option.value}"


def for_a_page(message: str) -> str:
    """Return `message` as plain text, in which each `Option` is replaced by the label of its form field."""
    return spell(message, on_a_page)


def as_a_sentence(message: str) -> str:
    """Return `for_a_page(message)` with a capital first letter.

    Errors start in lower case so that they can follow a file's name. If the message starts with a file's name, that
    name keeps its case.
    """
    text = for_a_page(message)
    starts_with_a_word = re.match(r"[a-z]+ (?!and |\+ )", text)
    return text[0].upper() + text[1:] if starts_with_a_word else text


def error_sentence(error: BaseException) -> str:
    """Return the sentence that a page shows for an `InputError` or a `MemoryError`."""
    return as_a_sentence(message_of(error)) or "There is not enough memory for this."
