"""What the caller, or a file's column names, say about scores and truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS, ScoreSpec

BLANKS = ("no", "unknown")


@dataclass(frozen=True)
class ArrayHints:
    """What is known about some arrays before they become a dataset. None means "work it out".

    The fields that are not listed here are the arguments of `Predictions` and `load` with the same names.

    Attributes:
        subject: What a yes-or-no truth column is about, such as "fraud".
        scored_class: The class that the only score column is named after.
        guessed: Holds "kind" or "direction" if only a column's name suggests it, so that a rule may overrule it.
        are_headings: Whether `names` are the headings of the columns, and not an id2label that the truth indexes.
        seen: The values of the truth in the whole table, if these arrays are only a batch of it.
    """

    names: Sequence[str] | None = None
    kind: str | None = None
    task: str | None = None
    positive: object = None
    truth_above: float | None = None
    strict: bool = False
    overlap: bool = False
    subject: str | None = None
    scored_class: str | None = None
    lower_is_positive: bool = False
    guessed: frozenset[str] = frozenset()
    are_headings: bool = False
    blank: str | None = None
    seen: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for what, value, choices in (
            ("the kind of score", self.kind, KINDS),
            ("the task", self.task, TASKS),
            ("the meaning of a blank", self.blank, BLANKS),
        ):
            if value not in (None, *choices):
                raise InputError(f"{what} is one of {listing(choices)}, not {quoted(value)}.")
        if self.names is not None and len(set(self.names)) < len(self.names):
            twice = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"the label {listing(twice)} is named more than once. Give each label its own name.")

    def spec(self, task: str, names: Sequence[str], named: bool) -> ScoreSpec:
        """Return the spec for these labels. It marks whatever the user did not state as guessed."""
        unstated = {"positive"} if self.positive is None else set()
        unstated |= set() if self.lower_is_positive else {"direction"}
        kind = self.kind or ("raw" if self.lower_is_positive else None)
        guessed = self.guessed | unstated
        return ScoreSpec(task, kind, tuple(names), named, lower_is_positive=self.lower_is_positive, guessed=guessed)
