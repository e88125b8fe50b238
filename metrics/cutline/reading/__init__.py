"""Read files into datasets.

1. `formats/` parses a file into tables of columns, without deciding what any column means.
2. `candidates.py` finds the columns, or groups of columns, that could be the scores or the truth.
3. `layouts/` pairs these candidates. Each possible pair of scores and truth is a `Proposal`.
4. `ranker.py` chooses one proposal, or asks the user to choose.
5. `assembly.py` builds the dataset from that proposal.

`loading.py` runs the first stage and gives each file its role, and `interpreting.py` runs the others. `parts.py` stacks
files that are parts of one set. `shards/` reads data that is too large for memory.
"""
