"""Turn scores into calibrated probabilities, with the curves that a thresholds file stores.

docs/probabilities.md has the formula. `tuning.calibrating` fits the curves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.record import CalibrationRecord, Record
from cutline.rule.scale import Scale, sigmoid
from cutline.rule.spec import ScoreSpec

LEAST_LOG_ODDS = -700.0  # the sigmoid of a lower number is 0, and a row of zeros cannot be scaled to sum to 1
TUNE_AGAIN = "Tune again, on rows that have truth over the whole range of scores."


@dataclass(frozen=True, eq=False)
class Calibrator:
    """The calibration curves of some labels.

    Attributes:
        spec: The scores that the curves are for.
        curves: One curve for each label of `spec`. It is None for a label that has no calibration.
    """

    spec: ScoreSpec
    curves: Sequence[CalibrationRecord | None]

    @classmethod
    def of(cls, spec: ScoreSpec, record: Record) -> "Calibrator":
        """Return the calibrator that a thresholds file records. Raise `InputError` if it has none that can be used."""
        for name, label in zip(spec.names, record.labels, strict=True):
            if label.calibration is None and (label.extra or {}).get("calibration") is not None:
                raise InputError(
                    f"the calibration of {quoted(name)} is damaged: it needs both scores and log_odds. {TUNE_AGAIN}"
                )
        calibrator = cls(spec, [label.calibration for label in record.labels])
        missing = calibrator.uncalibrated
        if len(missing) == len(spec.names):
            raise InputError(f"these thresholds have no calibration, so they cannot give probabilities. {TUNE_AGAIN}")
        if missing and spec.classes_compete:
            raise InputError(
                f"there is no calibration for {listing(missing)}, and each class's probability depends on all the "
                f"others. {TUNE_AGAIN}"
            )
        return calibrator

    @cached_property
    def uncalibrated(self) -> tuple[str, ...]:
        """The names of the labels that have no curve."""
        return tuple(name for name, curve in zip(self.spec.names, self.curves, strict=True) if curve is None)

    def doubts(self, labels: Array | None = None) -> list[str]:
        """Return a warning if some of the `labels` (positions in `spec`; by default all) have no curve."""
        missing = self.uncalibrated
        if missing and labels is not None:
            missing = tuple(self.spec.names[label] for label in np.unique(labels) if self.curves[label] is None)
        if not missing:
            return []
        return [f"There is no calibration for {listing(missing)}, so those probabilities are NaN. {TUNE_AGAIN}"]

    @cached_property
    def _knots(self) -> list[tuple[Array, Array] | None]:
        """Each curve's scores and log-odds, as arrays."""
        return [
            None if curve is None else (np.array(curve.scores, float), np.maximum(curve.log_odds, LEAST_LOG_ODDS))
            for curve in self.curves
        ]

    def of_label(self, label: int, ranked: Array, scale: Scale) -> Array:
        """Return the probability that one label's curve gives each of the `ranked` scores, or NaN if it has no curve.

        `scale` gives the units of the scores. For multi-class scores, `probabilities` then rescales these values.
        """
        knots = self._knots[label]
        if knots is None:
            return np.full(np.shape(ranked), np.nan)
        return sigmoid(np.interp(scale.to_log_odds(ranked), *knots))

    def probabilities(self, ranked: Array, scale: Scale, places: Array | None = None) -> Array:
        """Return the probabilities for `ranked` scores (labels x rows), as rows x labels in the order of `spec`.

        `places` gives the position in `ranked` of each label of `spec`, if the order differs.
        """
        table = np.empty(ranked.shape)
        for label in range(len(table)):
            table[label] = self.of_label(label, ranked[label if places is None else places[label]], scale)
        if self.spec.classes_compete:
            self._share_among_classes(table)
        return table.T

    def of_spans(self, labels: Array, ranked: Array, scale: Scale) -> Array:
        """Return the probability that each span is correct, given the position of its type in `spec` and its score."""
        probabilities = np.empty(len(ranked))
        for label in np.unique(labels).tolist():
            is_of_type = labels == label
            probabilities[is_of_type] = self.of_label(label, ranked[is_of_type], scale)
        return probabilities

    def _share_among_classes(self, table: Array) -> None:
        """Rescale one-against-rest probabilities (classes x rows) in place, so that each row's classes sum to 1.

        If a row may be out of scope, whatever its classes leave of 1 is the probability of that, and is counted too.
        """
        curves = [curve for curve in self.curves if curve is not None]
        may_be_out_of_scope = any(curve.out_of_scope for curve in curves)
        of_no_class = np.maximum(1 - table.sum(axis=0), 0) if may_be_out_of_scope else 0.0
        table *= np.array([curve.factor for curve in curves])[:, None]
        table /= table.sum(axis=0) + of_no_class
