"""Messages that name an option, which each surface spells in its own way.

The same option is `--truth-column` in a command, `truth_column=` in Python and the field “Truth column” on a page. A
message therefore keeps its options apart from its text until someone shows it:

    Message("No column holds the truth. Name one with ", Option("truth_column"), ".")

Write the sentence so that every spelling fits: "with OPTION", "Set OPTION" for one that has a value, "Leave OPTION
out". Join messages with `+` or as parts of another `Message`, since an f-string would keep only Python's spelling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cutline.phrases import shell_word

# Python offers these options only as arguments of `load`.
_ONLY_IN_LOAD = frozenset({"column", "truth_column", "sheet", "join", "strict", "overlap"})


@dataclass(frozen=True)
class Option:
    """An option that a message suggests.

    Attributes:
        name: The command's flag, written with underscores: "truth_column" for `--truth-column`.
        value: The value to give it. True turns a switch on, and None leaves the value to the user.
    """

    name: str
    value: str | float | bool | None = None


Spelling = Callable[[Option], str]


def as_keyword(option: Option) -> str:
    """Spell an option as the keyword argument of the function that the user called: `blank='no'`."""
    return f"{option.name}={'' if option.value is None else repr(option.value)}"


def in_python(option: Option) -> str:
    """Spell an option for any Python caller, naming `load` if no other function takes it."""
    if option.name == "scores_are":
        return as_keyword(Option("kind", option.value))
    if option.name in _ONLY_IN_LOAD:
        return f"load(..., {as_keyword(option)}{'...' if option.value is None else ''})"
    return as_keyword(option)


def in_a_command(option: Option) -> str:
    """Spell an option as a flag: `--scores-are logits`."""
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value is None or option.value is True else f"{flag} {shell_word(option.value)}"


def in_a_document(option: Option) -> str:
    """Spell an option for a report or a JSON file, whose reader may use any surface."""
    name = f"the {option.name.replace('_', '-')} option"
    return name if option.value is None or option.value is True else f"{name} to {option.value!r}"


class Message(str):
    """Text that remembers the options in it. As a plain string, it has Python's spelling."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option, spelling: Spelling = in_python) -> "Message":
        flat = tuple(piece for part in parts for piece in (part.parts if isinstance(part, Message) else (part,)))
        message = super().__new__(cls, _joined(flat, spelling))
        message.parts = flat
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, self.parts


def spell(text: str, spelling: Spelling) -> str:
    """Return `text` as a plain string, with any options in it spelled by `spelling`."""
    return _joined(text.parts, spelling) if isinstance(text, Message) else text


def _joined(parts: tuple[str | Option, ...], spelling: Spelling) -> str:
    return "".join(spelling(part) if isinstance(part, Option) else part for part in parts)
