"""The public functions, one in each file. `inputs.py` turns any input into a dataset for them."""
