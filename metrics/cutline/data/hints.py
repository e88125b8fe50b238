"""What the caller, or a file's own names, say about scores and truth."""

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
    names: Sequence[str] | None = None
    kind: str | None = None
    task: str | None = None
    positive: object = None
    truth_above: float | None = None
    strict: bool = False
    overlap: bool = False
    subject: str | None = None  # what a yes-or-no truth column is about, such as "fraud"
    scored_class: str | None = None  # the class that a single score column names
    lower_is_positive: bool = False
    guessed: frozenset[str] = frozenset()  # "kind" or "direction", if only a name suggests it: a rule may overrule that
    are_headings: bool = False  # `names` head the columns, and are no id2label that the truth's numbers index
    blank: str | None = None  # what a blank in the truth means
    seen: tuple[str, ...] = ()  # the truth's values in all the rows, where these are only some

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
        unstated = {"positive"} if self.positive is None else set()
        unstated |= set() if self.lower_is_positive else {"direction"}
        kind = self.kind or ("raw" if self.lower_is_positive else None)
        guessed = self.guessed | unstated
        return ScoreSpec(task, kind, tuple(names), named, lower_is_positive=self.lower_is_positive, guessed=guessed)
