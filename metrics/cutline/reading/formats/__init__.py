"""Parse files into tables, without deciding what any column means.

To add a format, write a function from a `Source` to a list of `Table`, and list it in `registry.py`.
"""
