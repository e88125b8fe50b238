"""Adapts messages to the dashboard, where an option is named by the label of its form field and not by a flag."""

import re
from collections.abc import Sequence

from cutline.errors import message_of
from cutline.messages import Option, in_a_command, spell

# The label of each option's field. The forms take their labels from here, so a message always names a real field.
FIELDS = {
    "task": "Task",
    "scores_are": "Kind of score",
    "lower_is_positive": "Lower scores are positive",
    "column": "Score column",
    "truth_column": "Truth column",
    "positive": "Positive class",
    "truth_above": "Truth counts as yes above",
    "blank": "Blank truth means",
    "out_of_scope": "Truth that means none of the classes",
    "names": "Label names",
    "sheet": "Sheet",
    "join": "Match two files by",
    "strict": "Ignore entities with broken tags",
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
    "time": "Column of dates",
    "every": "Period",
}

TASK_NAMES = {"binary": "yes or no", "multilabel": "multi-label", "multiclass": "multi-class", "spans": "entities"}
KIND_NAMES = {
    "probabilities": "probabilities",
    "logits": "logits",
    "logprobs": "log-probabilities",
    "raw": "raw scores",
}
# The entries of the menus that say how to read a file, by option and value.
CHOICES = {
    "task": {
        "binary": "Yes or no (binary)",
        "multilabel": "Any number of labels a row (multi-label)",
        "multiclass": "At most one class a row (multi-class)",
        "spans": "Entities in text (spans)",
    },
    "scores_are": {
        "probabilities": "Probabilities, from 0 to 1",
        "logits": "Logits: not yet turned into probabilities",
        "logprobs": "Logarithms of probabilities",
        "raw": "Raw: on a scale of their own",
    },
    "blank": {"no": "No: the label does not apply", "unknown": "Unknown: leave it out"},
    "join": {"position": "Position: both are in the same order"},
}
FILE_ROLES = {
    "data": "predictions and true labels",
    "parts": "parts of one set",
    "test": "test file",
    "scores": "scores",
    "truth": "true labels",
    "class": "scores of one class",
    "names": "label names",
    "thresholds": "thresholds",
    "corrections": "corrections",
}


def choice_text(option: str, value: object) -> str:
    """Return the words for one `value` of a reading option, as its menu shows them."""
    return CHOICES.get(option, {}).get(str(value), str(value))


def in_a_sentence(parts: Sequence[str]) -> str:
    """Join phrases with commas and a final "and"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def files_with_roles(files: Sequence[tuple[str, str]]) -> str:
    """List (file name, key of `FILE_ROLES`) pairs: "logits.npy (scores) and labels.npy (true labels)"."""
    return in_a_sentence([f"{name} ({FILE_ROLES[role]})" for name, role in files])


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
