"""Checking thresholds after they have shipped, and choosing which new rows to label.

`check.py` runs a check, and `result.py` holds its result. With true labels, the check tests the user's conditions
(`conditions.py`) and the constraints in the thresholds file (`constraints.py`), and `failure_causes.py` explains any
failure. Without true labels, it looks for drift in the flag rates (`drift.py`). Budgets (`budgets.py`) are tested in
the same way in both cases. `tuning_noise.py` works out how much chance the tuning rows add to these tests.
`sampling.py` chooses the rows that are most worth labelling.
"""
