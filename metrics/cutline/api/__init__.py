"""The public functions, one to a file. `inputs.py` is the one way in for data and thresholds."""
