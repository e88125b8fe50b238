"""TRANSITIONAL."""

from cutline.data.scores import BY_RANGE as BY_RANGE
