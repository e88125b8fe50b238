"""Summarize each shard and add up the results, in this process or on a Dask cluster.

A `Recipe` (see recipe.py) holds the decisions on how to read the data. It is built first, and shared by all shards.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from typing import Any

import pyarrow as pa

from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.reading import NO_TRUTH
from cutline.data.summary import Summary
from cutline.data.truth import NoTruthError, with_unknown_counted
from cutline.errors import InputError, located, missing_extra
from cutline.progress import report
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.optional_truth import FileContext
from cutline.reading.shards.recipe import Recipe, UnlabelledRecipe
from cutline.reading.shards.shard import FORMATS, Shard
from cutline.reading.source import Source
from cutline.reading.stacking import stacked
from cutline.reading.summary_file import is_summary, read_summary
from cutline.reading.table import Table
from cutline.rule.read_options import ReadOptions

GLIMPSED_SHARDS = 8  # the layout is detected from the first rows of at most this many shards
GLIMPSE = 16  # the batch that holds those rows is this many times smaller than a normal batch

Results = Iterator[tuple[int, Summary | None]]  # each shard's position in the list, and its summary (None if empty)


def _added(total: Summary | None, part: Summary | None) -> Summary | None:
    """Return the sum of two summaries, where None means that there are no rows."""
    if total is None:
        return part
    return total if part is None else total + part


def summarize_shard(
    shard: Shard, recipe: Recipe | None, on_progress: Callable[[float], None] | None = None
) -> Summary | None:
    """Return the summary of one shard, or None if it has no rows. An .npz file is a saved summary, and is just loaded.

    `recipe` is None only if no shard other than a summary has rows. `on_progress` is called after each batch with the
    share of the shard that has been read.
    """
    with located(str(shard.path)):
        if shard.is_summary:
            if not is_summary(source := Source.of(shard.path)):
                raise InputError(f"this is not a summary. Shards are {FORMATS} files, or summaries to add up.")
            return read_summary(source)
        total, offset = None, zlib.crc32(shard.path.name.encode(errors="replace")) << 30
        for table, share in shard.batches(recipe.columns if recipe else None):
            if table.rows and recipe:
                with located(f"after row {total.rows:,}" if total else ""):
                    total = _added(total, recipe.summarize(table, offset))
                offset += table.rows
            if on_progress:
                on_progress(share)
        return total


def _table_of(frame: Any) -> Table:
    return from_arrow(pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False))


def summarize_partition(frame: Any, number: int, recipe: Recipe) -> Summary | None:
    """Summarize `frame`, the partition at position `number` of a Dask DataFrame. Return None if it has no rows."""
    with located(f"partition {number}"):
        return recipe.summarize(_table_of(frame), number << 30) if len(frame) else None


def truth_values_of_shard(shard: Shard, recipe: Recipe) -> set[str]:
    """Return `recipe.seen` plus the distinct truth values of a shard, as text.

    Reading stops early, as soon as there are enough values to know what each means (see `Recipe.is_settled`).
    """
    with located(str(shard.path)):
        for table, _ in shard.batches(recipe.columns):
            if (recipe := recipe.with_seen(recipe.values_in(table))).is_settled:
                break
    return set(recipe.seen)


def truth_values_of_partition(frame: Any, recipe: Recipe) -> set[str]:
    return recipe.values_in(_table_of(frame)) if len(frame) else set()


def _first_rows(shards: Sequence[Shard]) -> dict[str, Table]:
    """Return {path: table of the first rows} for up to `GLIMPSED_SHARDS` shards that are not empty.

    The shards are taken at even intervals, since neighbouring shards often hold only one day or one class.
    """
    found, step = {}, math.ceil(len(shards) / GLIMPSED_SHARDS)
    for shard in (shard for offset in range(step) for shard in shards[offset::step]):
        with located(str(shard.path)):
            if table := next((table for table, _ in shard.batches(smaller=GLIMPSE) if table.rows), None):
                found[str(shard.path)] = table
        if len(found) == GLIMPSED_SHARDS:
            break
    return found


def _first_recipe(first: Table, options: ReadOptions, groups: str | None) -> Recipe:
    """Choose the columns from the `first` rows. Return an `UnlabelledRecipe` if the rows have no truth."""
    if SAMPLE_WEIGHT in first.by_name:
        raise InputError(f"a summary counts each row once, so it cannot hold a {SAMPLE_WEIGHT}. Open the file itself.")
    if options.truth_column not in (None, NO_TRUTH):
        return Recipe.of(first, options, groups)
    if options.truth_column is None and FileContext(other_columns=[groups]).holds_truth(reshaped(first), options):
        with suppress(NoTruthError):
            return Recipe.of(first, options, groups)
    return UnlabelledRecipe.of(first, replace(options, truth_column=None), groups)


def _recipe(
    first_rows: Mapping[str, Table],
    options: ReadOptions,
    groups: str | None,
    scan: Callable[[Recipe], Iterator[set[str]]],
) -> Recipe | None:
    """Return a `Recipe` that is ready to summarize batches, or None if no shard has rows.

    Args:
        first_rows: The first rows of a few shards, by the name that an error should use for the shard.
        scan: Yields the distinct truth values of each shard in turn. It is used only if `first_rows` has too few
            distinct truth values to know what each means, and only until enough have been found.
    """
    if not first_rows:
        return None
    place, first = next(iter(first_rows.items()))
    together = stacked([table for table in first_rows.values() if first.by_name.keys() <= table.by_name.keys()])
    with located(place):
        recipe = _first_recipe(together, options, groups)
        recipe = recipe if recipe.is_settled else recipe.with_seen(recipe.values_in(together))
    for values in () if recipe.is_settled else scan(recipe):
        if (recipe := recipe.with_seen(values)).is_settled:
            break
    try:
        return recipe.with_kind_of(together)
    except InputError:
        for place, table in first_rows.items():  # retry each shard, so that the error names the shard and row
            with located(place):
                recipe.with_kind_of(table)
        raise


def _on_cluster(
    job: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], recipe: Recipe | None, scheduler: str | None
) -> Iterator[tuple[int, Any]]:
    """Call `job(*args, recipe)` on Dask for each tuple `args` in `arguments`.

    Yield (position in `arguments`, result) as each call finishes. Dask repeats the tasks of a lost worker, but each
    result is yielded only once, so no shard is counted twice.
    """
    import dask
    import distributed

    shared = dask.delayed(recipe, traverse=False)
    tasks = [dask.delayed(job)(*job_arguments, shared) for job_arguments in arguments]
    try:
        client = (
            distributed.Client(scheduler, timeout=15, set_as_default=False) if scheduler else distributed.get_client()
        )
    except (OSError, ValueError) as error:
        if not scheduler:  # no cluster: a Dask DataFrame's partitions are computed here
            yield from ((position, task.compute()) for position, task in enumerate(tasks))
            return
        raise InputError(
            f"no Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from None
    try:
        futures = client.compute(tasks)
        places = {future.key: position for position, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            yield places[future.key], future.result()
            future.release()
    except distributed.KilledWorker as error:
        raise InputError(f"workers kept dying on one shard ({error.task}). Give them more memory.") from None
    finally:
        if scheduler:
            client.close()


def _of_frame(frame: Any, options: ReadOptions, groups: str | None, scheduler: str | None) -> tuple[list[str], Results]:
    """Return the names of a Dask DataFrame's partitions, and an iterator over their summaries."""
    parts = frame.to_delayed()
    names = [f"partition {position}" for position in range(len(parts))]
    first_rows = {}
    for name, part in zip(names, parts, strict=True):
        if len(head := part.head(200_000).compute()):
            first_rows[name] = _table_of(head)
            break

    def scan(recipe: Recipe) -> Iterator[set[str]]:
        return (values for _, values in _on_cluster(truth_values_of_partition, zip(parts), recipe, scheduler))

    recipe = _recipe(first_rows, options, groups, scan)
    return names, _on_cluster(summarize_partition, zip(parts, count()), recipe, scheduler) if recipe else iter(())


def _of_files(
    shards: Sequence[Shard], options: ReadOptions, groups: str | None, scheduler: str | None
) -> tuple[list[str], Results]:
    """Return the paths of the shards, and an iterator over their summaries."""
    tables = [shard for shard in shards if not shard.is_summary]

    def scan(recipe: Recipe) -> Iterator[set[str]]:
        if scheduler:
            return (values for _, values in _on_cluster(truth_values_of_shard, zip(tables), recipe, scheduler))
        return (truth_values_of_shard(shard, recipe) for shard in tables)

    def summarize_here(position: int) -> tuple[int, Summary | None]:
        return position, summarize_shard(
            shards[position], recipe, lambda share: report("Summarizing", (position + share) / len(shards))
        )

    recipe = _recipe(_first_rows(tables) if tables else {}, options, groups, scan)
    names = [str(shard.path) for shard in shards]
    if scheduler:
        return names, _on_cluster(summarize_shard, zip(shards), recipe, scheduler)
    return names, map(summarize_here, range(len(shards)))


def summarize_shards(shards: Any, options: ReadOptions, groups: str | None, scheduler: str | None) -> Summary:
    """Summarize a list of `Shard` objects, or a Dask DataFrame. The other arguments are as for `cutline.summarize`."""
    is_frame = hasattr(shards, "to_delayed")
    if (is_frame or scheduler) and not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("running on a cluster needs Dask", "dask")
    names, results = (_of_frame if is_frame else _of_files)(shards, options, groups, scheduler)
    total = None
    for done, (position, part) in enumerate(results, 1):
        with located(names[position]):
            total = _added(total, part)
        report("Summarizing", done / len(names))
    if total is None:
        raise InputError("the shards have no rows.")
    notes = with_unknown_counted(total.notes, total.spec, total.rows, total.bins.sum(axis=(0, 1, 3)))
    marked = total.reading.options.with_defaults(ReadOptions(out_of_scope=options.out_of_scope))
    return replace(total, notes=notes).with_reading(shards=len(names), options=marked)
