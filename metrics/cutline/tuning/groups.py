"""TRANSITIONAL: use cutline.stats.sample_size."""

from cutline.arrays import Array
from cutline.stats.sample_size import measured_design_effect
from cutline.tuning.goals import Constraint


def design_effect(floor: Constraint, groups: Array, positive: Array, flagged: Array) -> float:
    return measured_design_effect(floor.metric, groups, positive, flagged)
