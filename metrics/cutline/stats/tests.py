"""TRANSITIONAL: use cutline.stats.significance."""

from typing import Any

from cutline.arrays import Array
from cutline.stats import significance

p_value_of_rise = significance.p_value_of_rise
last_that_holds = significance.last_that_holds


def chance_of_so_high(bound: Any, now: Any, rows_now: Any) -> Array:
    return significance.binomial_tail(now * rows_now, rows_now, bound)
