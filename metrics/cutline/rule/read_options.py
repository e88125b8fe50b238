"""The options that say how to read a file of predictions. A thresholds file records them under `reading`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `cutline.load`, which are also flags of the commands. None and False mean "work it out".

    Attributes:
        tuned_column: The score column that some thresholds were tuned on. It is used if the file has it and `column`
            is not set. It is no option of the user's, so it is neither compared nor recorded.
    """

    names: tuple[str, ...] | None = None
    column: str | None = None
    truth_column: str | None = None
    positive: Any = None
    truth_above: float | None = None
    scores_are: str | None = None
    task: str | None = None
    sheet: str | None = None
    join: str | None = None
    strict: bool = False
    overlap: bool = False
    lower_is_positive: bool = False
    blank: str | None = None
    tuned_column: str | None = field(default=None, compare=False)

    @property
    def stated(self) -> dict[str, Any]:
        """The options that are set, by name."""
        values = {option.name: getattr(self, option.name) for option in fields(self) if option.compare}
        return {name: value for name, value in values.items() if value is not None and value is not False}

    def without(self, *names: str) -> "ReadOptions":
        """Return these options with the named ones unset."""
        return replace(self, **{name: getattr(NO_OPTIONS, name) for name in names})

    def with_defaults(self, defaults: "ReadOptions") -> "ReadOptions":
        """Return these options, with each unset one taken from `defaults`."""
        return replace(self, **(defaults.stated | self.stated))

    def to_record(self) -> dict[str, Any]:
        """Return the options that are set, as JSON values."""
        record = {name: value.item() if isinstance(value, np.generic) else value for name, value in self.stated.items()}
        return record | ({"names": list(self.names)} if self.names else {})

    @classmethod
    def from_record(cls, stored: Mapping[str, Any]) -> "ReadOptions":
        """Read what `to_record` wrote. Unknown keys, and values of a type that no option has, are skipped."""
        scalars = {option.name for option in fields(cls) if option.compare} - {"names"}
        values: dict[str, Any] = {
            name: stored[name] for name in scalars if isinstance(stored.get(name), str | int | float)
        }
        names = stored.get("names")
        return cls(**values, names=tuple(map(str, names)) if isinstance(names, list | tuple) else None)


NO_OPTIONS = ReadOptions()
