"""Checking thresholds after they have shipped, and choosing which new rows to label.

`check.py` runs a check and `result.py` holds its result. With true labels, it tests `conditions.py` and
`constraints.py`, and `failure_causes.py` explains a failure. Without them, it looks for `drift.py`. It tests
`budgets.py` in the same way in both cases. `sampling.py` chooses the rows that are most worth labelling.
"""
