"""`cutline.summarize`."""

import os
import warnings
from typing import Any

from cutline.api.predictions import FilePath, Predictions, wrapped
from cutline.data.summary import Summary
from cutline.paths import local_path
from cutline.reading.label_names import read_names
from cutline.reading.shards.discovery import find_shards, left_out_finding
from cutline.reading.shards.summarizing import summarize_shards
from cutline.reading.summary_file import write_summary
from cutline.rule.read_options import ReadOptions
from cutline.writing import refuse_overwriting


def summarize(
    shards: Any, *, out: FilePath | None = None, scheduler: str | None = None, groups: str | None = None, **reading: Any
) -> Predictions:
    """Reduce data of any size to counts that `evaluate` and `tune` take.

    Args:
        shards: A folder, a glob or a list of Parquet, CSV or JSON Lines files, or a Dask DataFrame.
        out: Where to write the summary, for `load` and the dashboard.
        scheduler: The address of a Dask cluster, which then does the work.
        groups: The name of a column whose rows stay in one fold.
        **reading: The keywords of `load`.

    Example:
        >>> import pandas as pd
        >>> for part in ("a", "b"):
        ...     pd.DataFrame({"score": [0.9, 0.2], "label": [1, 0]}).to_parquet(f"{part}.parquet")
        >>> len(cutline.summarize("*.parquet"))
        4
    """
    options = ReadOptions(**{**reading, "names": read_names(reading.get("names"))})
    refuse_overwriting(out, [reading.get("names")])
    return wrapped(summary_of(shards, options, groups, scheduler, out))


def summary_of(
    shards: Any, options: ReadOptions, groups: str | None, scheduler: str | None, out: FilePath | None
) -> Summary:
    """Find the shards, summarize them, and write the summary to `out` unless that is None.

    Files that are left out get a warning at once, since the work may take long, and a finding in the summary.
    """
    notes = []
    if not hasattr(shards, "to_delayed"):
        shards, left_out = find_shards(shards, (groups, options.column, options.truth_column))
        refuse_overwriting(out, [shard.path for shard in shards])
        earlier_result = None if out is None else os.path.realpath(local_path(out))
        if left_out := [path for path in left_out if os.path.realpath(path) != earlier_result]:
            notes.append(left_out_finding(left_out))
            warnings.warn(notes[0].message, UserWarning, stacklevel=3)
    summary = summarize_shards(shards, options, groups, scheduler).with_reading(notes)
    if out is not None:
        write_summary(summary, out)
    return summary
