"""Summarize data that is split into many files (shards), without holding all of it in memory.

`discovery.py` finds the shards and reads them in batches of rows. `recipe.py` decides once how every batch is to be
interpreted. `summarizing.py` turns each batch into a `Summary` of counts, and adds the summaries up.
"""
