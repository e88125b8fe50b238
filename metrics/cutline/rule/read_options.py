"""The options that say how to read a file of predictions. A thresholds file records them under `reading`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from cutline.rule.codec import JsonRecord, optional
from cutline.rule.names import value_text


@dataclass(frozen=True)
class ReadOptions(JsonRecord):
    """The keywords of `cutline.load`, which are also flags of the commands. Unset ones are inferred from the file.

    Attributes:
        higher_is_positive: Whether higher scores are positive even if they are named or were saved as distances. It is
            no keyword: the Data page sets it when the user switches `lower_is_positive` off.
        tuned_column: The score column that some thresholds were tuned on. It is used if the file has it and `column`
            is not set. The user does not set it, so it is neither compared nor recorded.
        use_as: The answer to the upload box's question whether a file is another part of the data or a test file. It is
            neither compared nor recorded.
    """

    names: tuple[str, ...] | None = optional(None)
    column: str | None = optional(None)
    truth_column: str | None = optional(None)
    positive: float | bool | str | None = optional(None)
    truth_above: float | None = optional(None)
    scores_are: str | None = optional(None)
    task: str | None = optional(None)
    sheet: str | None = optional(None)
    join: str | None = optional(None)
    strict: bool = optional(False)
    overlap: bool = optional(False)
    lower_is_positive: bool = optional(False)
    higher_is_positive: bool = optional(False)
    blank: str | None = optional(None)
    out_of_scope: float | str | None = optional(None)
    tuned_column: str | None = field(default=None, compare=False)
    use_as: str | None = field(default=None, compare=False)

    @property
    def stated(self) -> dict[str, Any]:
        """The options that are set, by name."""
        return {
            option.name: getattr(self, option.name)
            for option in fields(self)
            if option.compare and getattr(self, option.name) != option.default
        }

    def without(self, *names: str) -> "ReadOptions":
        """Return these options with the named ones unset."""
        return replace(self, **{name: getattr(NO_OPTIONS, name) for name in names})

    def with_defaults(self, defaults: "ReadOptions") -> "ReadOptions":
        """Return these options, with each unset one taken from `defaults`."""
        return replace(self, **(defaults.stated | self.stated))

    def to_dict(self) -> dict[str, Any]:
        """Return the options that are set, as JSON values. A positive class that JSON cannot hold becomes text."""
        document = {key: raw.item() if isinstance(raw, np.generic) else raw for key, raw in super().to_dict().items()}
        if not isinstance(document.get("positive"), str | int | float | None):
            document["positive"] = value_text(self.positive)
        return document


NO_OPTIONS = ReadOptions()
