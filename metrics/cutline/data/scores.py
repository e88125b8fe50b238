"""A model's scores on their own, with no truth."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array, precision_of
from cutline.errors import AmbiguityError
from cutline.finding import Finding
from cutline.parallel import by_label
from cutline.rule.scale import Scale
from cutline.rule.spec import ScoreSpec, check_finite, check_range, guessed_kind, kind_in_doubt


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """`values` is our own copy of the model's output, columns x rows, which runs from `low` to `high`."""

    spec: ScoreSpec
    values: Array
    precision: str  # in which they were stored
    low: float
    high: float
    columns: Mapping[str, Any] = field(default_factory=dict)  # ids, texts and the like, one value a row
    id_column: str | None = None
    notes: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, matrix: Array, spec: ScoreSpec) -> "Scores":
        """Check and copy rows x columns of numbers. Where `spec` has no kind, it is guessed."""
        precision = precision_of(matrix)
        dtype = np.float64 if precision == "float64" else np.float32
        own, ranges = by_label(matrix, dtype, lambda tile: (tile.min(), tile.max()))
        low, high = (float(np.min(ranges)), float(np.max(ranges))) if ranges else (0.0, 0.0)
        check_finite(matrix, spec.column_names, spec.kind, low, high)
        if spec.kind is None:
            spec = replace(spec, kind=guessed_kind(low, high), guessed=spec.guessed | {"kind"})
        return cls(spec, own, precision, low, high).read_as(spec)

    def read_as(self, spec: ScoreSpec) -> "Scores":
        """The same numbers with another meaning, as `ScoreSpec.align` gives it."""
        check_finite(self.values.T, spec.column_names, spec.kind, self.low, self.high)
        check_range(spec.kind, self.low, self.high)
        overshoots = spec.kind == "probabilities" and self.high > 1
        return replace(self, spec=spec, values=np.minimum(self.values, 1) if overshoots else self.values)

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        """The question to ask before reading these as `spec`, if only a rule says that they are of its kind."""
        is_overruled = "kind" in self.spec.guessed and spec.kind != self.spec.kind
        return kind_in_doubt(spec.kind, self.low, self.high, self.values.size) if is_overruled else None

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def scale(self) -> Scale:
        return self.spec.scale(self.precision)

    @cached_property
    def ranked(self) -> Array:
        """What cuts act on, labels x rows."""
        return self.spec.ranked(self.values)
