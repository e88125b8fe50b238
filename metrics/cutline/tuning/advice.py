"""TRANSITIONAL: use cutline.tuning.findings."""

from cutline.tuning.findings import about_labels

__all__ = ["about_labels"]
