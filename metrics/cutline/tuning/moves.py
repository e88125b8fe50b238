"""TRANSITIONAL: use cutline.tuning.like."""

from cutline.tuning.like import Moves

__all__ = ["Moves"]
