"""Map each shard to a summary and add them up: in this process, or on a Dask cluster."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from cutline.core.progress import report
from cutline.core.summary import Summary
from cutline.errors import InputError, located, missing_extra
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.reading.summary_file import is_summary, read_summary
from cutline.reading.table import Table
from cutline.streaming.recipe import Recipe
from cutline.streaming.shards import batches, find_shards


def _added(total: Summary | None, part: Summary | None) -> Summary | None:
    return part if total is None else total if part is None else total + part


def summarize_shard(path: Path, recipe: Recipe | None, tell: Callable[[float], None] | None = None) -> Summary | None:
    with located(str(path)):
        if path.suffix == ".npz":
            if not is_summary(source := Source.of(path)):
                raise InputError("this is no summary. Shards are Parquet or CSV files, or summaries to add up.")
            return read_summary(source)
        total, offset = None, zlib.crc32(path.name.encode(errors="replace")) << 30
        for table, share in batches(path, recipe.columns if recipe else None):
            if table.rows and recipe:
                with located(f"after row {total.rows:,}" if total else ""):
                    total = _added(total, recipe.summarize(table, offset))
                offset += table.rows
            if tell:
                tell(share)
        return total


def _table_of(frame: Any) -> Table:
    return from_arrow(pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False))


def summarize_partition(frame: Any, number: int, recipe: Recipe) -> Summary | None:
    with located(f"partition {number}"):
        return recipe.summarize(_table_of(frame), number << 30) if len(frame) else None


def _recipe_for_files(paths: Sequence[Path], options: ReadOptions, groups: str | None) -> Recipe | None:
    for path in (path for path in paths if path.suffix != ".npz"):
        with located(str(path)):
            for table, _ in batches(path):
                if table.rows:
                    return Recipe.of(table, options, groups)
    return None


def _on_cluster(tasks: Sequence[Any], scheduler: str | None) -> Iterator[tuple[int, Summary | None]]:
    """Dask runs a lost worker's tasks again, and each result is added once, so the sum stays exact."""
    import distributed

    try:
        client = (
            distributed.Client(scheduler, timeout=15, set_as_default=False) if scheduler else distributed.get_client()
        )
    except (OSError, ValueError) as error:
        if not scheduler:  # no cluster: a Dask DataFrame's partitions are computed here
            yield from ((at, task.compute()) for at, task in enumerate(tasks))
            return
        raise InputError(
            f"no Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from None
    try:
        futures = client.compute(list(tasks))
        places = {future.key: at for at, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            yield places[future.key], future.result()
            future.release()
    except distributed.KilledWorker as error:
        raise InputError(f"workers kept dying on one shard ({error.task}). Give them more memory.") from None
    finally:
        if scheduler:
            client.close()


def summarize_shards(shards: Any, options: ReadOptions, groups: str | None, scheduler: str | None) -> Summary:
    is_frame = hasattr(shards, "to_delayed")
    if is_frame or scheduler:
        try:
            import dask
            import distributed  # noqa: F401
        except ImportError:
            raise missing_extra("running on a cluster needs Dask", "dask") from None
    if is_frame:
        parts = shards.to_delayed()
        first = next((frame for part in parts if len(frame := part.head(200_000).compute())), None)
        recipe = None if first is None else Recipe.of(_table_of(first), options, groups)
        names = [f"partition {at}" for at in range(len(parts))]
        tasks = [dask.delayed(summarize_partition)(part, at, recipe) for at, part in enumerate(parts)] if recipe else []
        results = _on_cluster(tasks, scheduler)
    else:
        paths = find_shards(shards)
        recipe, names = _recipe_for_files(paths, options, groups), list(map(str, paths))
        if scheduler:
            results = _on_cluster(
                [dask.delayed(summarize_shard)(path, dask.delayed(recipe, traverse=False)) for path in paths], scheduler
            )
        else:
            results = (
                (at, summarize_shard(path, recipe, lambda share: report("Summarizing", (at + share) / len(paths))))  # noqa: B023
                for at, path in enumerate(paths)
            )
    total = None
    for done, (at, part) in enumerate(results, 1):
        with located(names[at]):
            total = _added(total, part)
        report("Summarizing", done / len(names))
    if total is None:
        raise InputError("the shards have no rows.")
    return replace(total, reading={**total.reading, "shards": len(names)})
