"""The result of testing one recorded constraint, and the words for one that cannot be tested."""

from dataclasses import dataclass
from typing import Any

NOT_CHECKED = "floor-not-checked"  # the code of every finding about something that a check could not test
ALL_LABELS = "(all labels)"  # takes the place of a label's name in the result of a joint goal
# Why a constraint cannot be tested. Each completes "... was not checked for 'spam', because".
BIASED_TRUTH = "the rows with truth do not represent the others"
NO_TRUTH_GIVEN = "the truth is blank in every row"


@dataclass(frozen=True)
class ConstraintResult:
    """Whether one constraint of the file holds, for one label and one slice.

    Attributes:
        goal: The constraint's text.
        value: The metric on the new rows, or None if they have nothing to count. The constraint is then not tested: it
            does not fail the check, and a finding says so.
        p_value: The probability of missing the constraint by this much if nothing is wrong. It is 1 for no miss.
        slice: None for all slices together.
        level: "review" for a constraint of a review goal, and otherwise None.
    """

    label: str
    goal: str
    value: float | None
    p_value: float
    passed: bool = True
    slice: str | None = None
    level: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("slice", "level") or value is not None}
