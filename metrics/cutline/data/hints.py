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
        guessed: Which hints were only guessed from a column's name, so that a rule may overrule them: "kind" for
            `kind`, and "direction" for `lower_is_positive`.
        are_headings: Whether `names` came from the score columns' headings. If not, the user listed them, and numbers
            in the truth are positions in `names`.
        matches_by_name: Whether the truth is already known to give classes by the names of the score columns.
        seen: The distinct truth values of the whole table, as text, if these arrays are only one batch of it. They make
            every batch be read in the same way.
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
    out_of_scope: object = None
    matches_by_name: bool = False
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
        """Return a `ScoreSpec` for this task and these labels. `named` is false if the names were made up.

        The positive class and the direction of the scores are marked as guessed, unless the user gave them.
        """
        unstated = {"positive"} if self.positive is None else set()
        unstated |= set() if self.lower_is_positive else {"direction"}
        kind = self.kind or ("raw" if self.lower_is_positive else None)
        guessed = self.guessed | unstated
        return ScoreSpec(task, kind, tuple(names), named, lower_is_positive=self.lower_is_positive, guessed=guessed)
