"""Read files into datasets.

`formats/` parses a file into tables. `candidates.py` finds the columns that could be scores or truth, and `layouts/`
proposes ways to pair them. `ranker.py` chooses one proposal, and `assembly.py` builds the dataset from it.
`loading.py` runs these steps in order.
"""
