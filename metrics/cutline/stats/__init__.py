"""Statistics: intervals, effective sample sizes, significance tests, folds, calibration and score histograms."""
