"""Files and data frames of scores that may have no truth."""

from typing import Any

import pyarrow as pa

from cutline.core.dataset import Dataset
from cutline.core.truth import NoTruthError
from cutline.core.unlabelled import without_truth
from cutline.errors import InputError, located
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.layouts.reshaping import reshaped
from cutline.reading.loading import load_dataset, load_scores, read_scores
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.reading.summary_file import is_summary, read_summary
from cutline.rule.spec import ScoreSpec


def file_alone(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    """As `without_truth` gives it. `wanted` is what some thresholds are for."""
    source = Source.of(file)
    with located(source.name):
        if not is_summary(source):
            return without_truth(load_scores(source, options, wanted)).described(files=[source.name])
        if options != ReadOptions():
            raise InputError("a summary already holds its reading. Give it with no options.")
        return read_summary(source).described(files=[source.name])


def labelled_or_not(file: Any, options: ReadOptions, wanted: ScoreSpec | None = None) -> Dataset:
    source = Source.of(file)
    try:
        return load_dataset(source, None, options)
    except NoTruthError:
        return file_alone(source, options, wanted)


def frame_alone(frame: Any, options: ReadOptions, wanted: ScoreSpec | None) -> Dataset:
    """Its scores are found as a file's are, and its other columns are kept."""
    try:
        table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=None if frame.index.name else False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"this data frame cannot be read ({error}). Give each column one name and one type.") from None
    return without_truth(read_scores(reshaped(from_arrow(table)), options, wanted))
