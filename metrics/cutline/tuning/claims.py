"""TRANSITIONAL: use cutline.tuning.current."""

from cutline.data.decisions import Decisions
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.current import (
    CurrentTuning,
    has_the_rows_of,
    slices_without_guarantee,
    untuned_thresholds,
    was_tuned_on,
)

__all__ = ["has_the_rows_of", "slices_without_guarantee", "untuned_thresholds", "was_tuned_on"]


def still_tuned(decisions: Decisions, tuned: Thresholds | None) -> list[LabelRecord | None]:
    return CurrentTuning(decisions, tuned).records


def with_claims(decisions: Decisions, tuned: Thresholds | None) -> Thresholds:
    return CurrentTuning(decisions, tuned).thresholds
