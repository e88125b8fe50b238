"""Summarize data that is split into many files (shards), without holding all of it in memory.

`discovery.py` finds the shards, and asks `delta_log.py` which files of a Delta table are current. `shard.py` reads one
shard in batches of rows. `recipe.py` decides once how every batch is to be interpreted. `summarizing.py` turns each
batch into a `Summary` of counts, and adds the summaries up.
"""
