"""Evaluates thresholds: metrics, verdicts, findings, examples of errors, slices, and the comparison of models."""
