"""The ways in which people arrange scores and truth in a table. Each such arrangement is called a layout.

Most layouts are a function that pairs some score columns with some truth columns. To add one, write a function that
returns a `Proposal` and list it in `registry.py`. The other modules here rearrange a table before its columns are
paired (`reshaping`, `long_tables`, `file_per_class`), or build a dataset in their own way (`entities`, `samples`).
"""
