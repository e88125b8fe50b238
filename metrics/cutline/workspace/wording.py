"""Messages as a page says them: in the words of its forms, where the command line has flags."""

import re

FIELDS = {
    "task": "Task",
    "scores_are": "Kind of score",
    "lower_is_positive": "Lower scores are positive",
    "column": "Scores",
    "truth_column": "Truth",
    "positive": "Positive class",
    "truth_above": "Soft truth is yes above",
    "blank": "A blank truth is",
    "names": "Label names",
    "sheet": "Sheet",
    "join": "Match two files by",
    "strict": "Drop ill-formed tag sequences",
    "overlap": "Match spans by overlap",
    "weight": "Row weight",
    "prevalence": "Positives in production",
    "amount": "Amount at stake",
    "groups": "Rows that belong together",
    "confidence": "Confidence",
    "shared": "One threshold for all labels",
    "review": "Review goal",
    "by": "Slice by",
}
_FLAG = "--(" + "|".join(name.replace("_", "-") for name in FIELDS) + r")(?![\w-])"
_VALUE = r"('[^']*'|logits|probabilities|raw|logprobs|position|multi\w+|binary|spans|no\b|unknown)"
_REWORDINGS = (
    (rf"(?:Add|Use) {_FLAG} {_VALUE}", "Set “{}” to {}"),
    (rf"(?:add |use )?{_FLAG} {_VALUE}", "set “{}” to {}"),
    (rf"\badd {_FLAG}(?: [A-Z]+\b)?", "set “{}”"),
    (rf"\bAdd {_FLAG}(?: [A-Z]+\b)?", "Set “{}”"),
    (rf"{_FLAG} out\b", "“{}” blank"),
    (rf"{_FLAG}(?: [A-Z]+\b)?", "“{}”"),
)


def for_a_page(message: str) -> str:
    for pattern, words in _REWORDINGS:
        message = re.sub(pattern, lambda match, words=words: _reworded(words, match), message)  # type: ignore[misc]
    return message.replace(" Quote them in a shell.", "")


def _reworded(words: str, match: re.Match[str]) -> str:
    flag, *value = match.groups()
    return words.format(FIELDS[flag.replace("-", "_")], *value)


def as_a_sentence(message: str) -> str:
    """Refusals start in lower case, to follow a file's name. A name itself keeps its case."""
    starts_with_a_word = re.match(r"[a-z]+ (?!and |\+ )", message)
    return for_a_page(message[0].upper() + message[1:] if starts_with_a_word else message)
