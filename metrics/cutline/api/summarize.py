"""`cutline.summarize`."""

from typing import Any

from cutline.api.predictions import FilePath, Predictions, wrapped
from cutline.reading.label_names import read_names
from cutline.reading.shards.discovery import find_shards
from cutline.reading.shards.summarizing import summarize_shards
from cutline.reading.summary_file import write_summary
from cutline.rule.read_options import ReadOptions
from cutline.writing import refuse_overwriting


def summarize(
    shards: Any, *, out: FilePath | None = None, scheduler: str | None = None, groups: str | None = None, **reading: Any
) -> Predictions:
    """Reduce data of any size to counts that `evaluate` and `tune` take.

    Args:
        shards: A folder, a glob or a list of Parquet or CSV files, or a Dask DataFrame.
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
    is_a_dask_frame = hasattr(shards, "to_delayed")
    shards = shards if is_a_dask_frame else find_shards(shards)
    refuse_overwriting(out, [reading.get("names"), *([] if is_a_dask_frame else shards)])
    options = ReadOptions(**{**reading, "names": read_names(reading.get("names"))})
    summary = summarize_shards(shards, options, groups, scheduler)
    if out is not None:
        write_summary(summary, out)
    return wrapped(summary)
