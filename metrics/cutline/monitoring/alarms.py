"""TRANSITIONAL."""

from cutline.monitoring.drift_findings import shift_warnings

far_from_tuned = shift_warnings
