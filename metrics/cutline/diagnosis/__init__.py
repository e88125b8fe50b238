"""Findings, confusion, examples, slices, calibration, comparison and the CI gate."""
