"""Statistics: intervals, effective sample sizes, significance tests, folds and calibration."""
