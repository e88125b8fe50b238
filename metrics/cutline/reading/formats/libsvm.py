"""The files of libsvm and liblinear: the output of `svm-predict -b 1`, and the data file that holds the truth."""

import io
import re

import numpy as np

from cutline.arrays import objects
from cutline.reading.formats.cells import fields_of
from cutline.reading.formats.delimited import read_delimited
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Field, Table

CLASS = r"[+-]?\d+(\.0+)?"
FEATURE = r"\s+(qid|\d+):[\d.eE+-]+"
WITHOUT_SCORES = (
    "this is a libsvm data file, which holds only truth and features. Give the output of `svm-predict -b 1` first, "
    "and this file second."
)


def is_predictions(lines: list[str]) -> bool:
    return re.fullmatch(r"labels( -?\d+){2,}", lines[0]) is not None


def read_predictions(source: Source) -> list[Table]:
    """Read the probabilities under a line such as "labels 1 -1". The first column is the prediction, and no truth.

    If that column is not always the likeliest class, libsvm did not write the file, and it is an ordinary table.
    """
    (table,) = read_delimited(source, " ")
    predicted, *columns = table.fields
    classes = tuple(column.name for column in columns)
    if not predicted.named or any(field.is_text for field in table.fields):
        return [table]
    scores = np.column_stack([column.values for column in columns])
    is_predicted = predicted.values[:, None] == np.array(classes, float)
    if not (is_predicted & (scores == scores.max(axis=1, keepdims=True))).any(axis=1).all():
        return [table]
    return [Table.of([Field("probabilities", scores, keys=classes)])]


def is_data(lines: list[str]) -> bool:
    """Return whether most of these first lines are classes, followed by features such as 3:0.25."""
    rows = [line.partition("#")[0].strip() for line in lines if not line.startswith("#")]
    return 2 * sum(bool(re.fullmatch(rf"{CLASS}(,\d+)*({FEATURE})+", row)) for row in rows) > len(rows)


def read_data(source: Source) -> list[Table]:
    """Return only the truth of each row. The features are no scores."""
    from sklearn.datasets import load_svmlight_file

    with damage_as("libsvm"):
        labels = load_svmlight_file(io.BytesIO(source.text().encode()), multilabel=True)[1]
    if all(len(row) == 1 for row in labels):
        fields = fields_of("label", [row[0] for row in labels])
    else:
        fields = iter([Field("labels", objects([[int(label) for label in row] for row in labels]))])
    return [Table.of(fields, facts={"why_no_scores": WITHOUT_SCORES})]
