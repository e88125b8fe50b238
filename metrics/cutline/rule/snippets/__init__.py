"""Write the code that applies a rule where cutline is not installed. Tests run this code."""

from typing import NamedTuple

from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.deciding import Decider
from cutline.rule.rule import Rule
from cutline.rule.snippets.javascript import javascript_code
from cutline.rule.snippets.python import LIBRARIES, python_code
from cutline.rule.snippets.sql import sql_code


class Language(NamedTuple):
    """How to present a language's code: its `title`, the `syntax` to highlight, and the `suffix` of its file."""

    title: str
    syntax: str
    suffix: str


LANGUAGES = {
    "numpy": Language("NumPy", "python", ".py"),
    "torch": Language("PyTorch", "python", ".py"),
    "sql": Language("SQL", "sql", ".sql"),
    "javascript": Language("JavaScript", "javascript", ".mjs"),
}


def source_code(decider: Decider, language: str, kind: str | None) -> str:
    """Return the code of the `decider`'s rule. The other arguments are those of `Thresholds.code`."""
    if language not in LANGUAGES:
        raise InputError(f"the language is one of {listing(LANGUAGES)}, not {quoted(language)}.")
    rule = decider.rule_for(kind)
    if language in LIBRARIES:
        return python_code(rule, language, decider.rule if reads_the_file(decider.rule, language, kind) else None)
    return sql_code(rule) if language == "sql" else javascript_code(rule)


def reads_the_file(rule: Rule, language: str, kind: str | None) -> bool:
    """Return whether the code reads thresholds.json. Python does, unless the file lacks the cuts for this `kind`."""
    recorded = rule.spec.units if rule.spec.scores_spans else rule.spec.kind
    return language in LIBRARIES and kind in (None, recorded)
