"""A folder that `save_to_disk` of the `datasets` package wrote. That package is not needed to read it.

The folder of a `Dataset` holds Arrow files, a state.json that lists them in order, and a dataset_info.json. The folder
of a `DatasetDict` holds one such folder for each split, and a dataset_dict.json that lists them.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from cutline import limits
from cutline.data.truth import is_number
from cutline.errors import InputError, located
from cutline.reading import column_names
from cutline.reading.formats.columnar import arrow_table, from_arrow, with_class_labels
from cutline.reading.source import DATASET_SPLITS, DATASET_STATE, Source, damage_as, too_large
from cutline.reading.table import Field, Table


def read_saved_dataset(folder: Path) -> list[Table]:
    """Return the table of a `Dataset`, or a table for each split of a `DatasetDict`."""
    with damage_as("saved dataset's"):
        if not (folder / DATASET_SPLITS).is_file():
            return [_read_split(folder)]
        splits = _json_in(folder / DATASET_SPLITS)["splits"]
        return [replace(_read_split(folder / split), title=split) for split in splits]


def _json_in(path: Path) -> Any:
    return json.loads(Source.of(path).text())


def _read_split(folder: Path) -> Table:
    shards = [Source.of(folder / shard["filename"]) for shard in _json_in(folder / DATASET_STATE)["_data_files"]]
    if not shards:
        return Table(())
    if (size := sum(len(shard.data) for shard in shards)) > limits.FILE_BYTES:
        raise InputError(too_large(limits.FILE_BYTES, size))
    rows = pa.concat_tables(map(_read_shard, shards))
    limits.check_cells(rows.num_rows, rows.num_columns, limits.TABLE_CELLS)
    features = _json_in(folder / "dataset_info.json").get("features") or {}
    return _with_class_names(with_class_labels(from_arrow(rows), features))


def _read_shard(shard: Source) -> Any:
    with located(shard.name), damage_as("Arrow"):
        return arrow_table(shard)


def _with_class_names(table: Table) -> Table:
    """Use the classes of the truth as the label names, and write the classes of other columns out.

    The truth keeps its numbers, as beside an id2label, unless they could be mistaken for names that are numbers too.
    If several columns with different classes could be the truth, the table gets no label names.
    """
    classes = {field.name: field.class_names for field in table.fields if field.class_names}
    truths = [column for column in classes if column_names.suggests_truth(column)] or list(classes)
    choices = {classes[column] for column in truths}
    if len(choices) != 1:
        return table
    (label_names,) = choices

    def written_out(field: Field) -> Field:
        keeps_numbers = field.class_names == label_names and not any(map(is_number, label_names))
        return field if keeps_numbers else field.with_classes_named()

    return replace(table, fields=tuple(map(written_out, table.fields)), names=label_names)
