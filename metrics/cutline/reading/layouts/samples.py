"""Read a file that `cutline sample` wrote and someone then labelled, in whole or in part."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Array
from cutline.data import sample_columns
from cutline.data import truth as truths
from cutline.data.building import with_truth
from cutline.data.dataset import Dataset
from cutline.data.hints import ArrayHints
from cutline.data.out_of_scope import rows_with_no_class
from cutline.data.population import SAMPLE_WEIGHT, Population
from cutline.data.scores import Scores
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.phrases import counted, listing, quoted
from cutline.reading.assembly import other_columns
from cutline.reading.table import Field, Table
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import ScoreSpec


@dataclass(frozen=True)
class SampleTable:
    """A table from `cutline sample`. Its column names encode the task and the labels, so nothing has to be guessed."""

    table: Table
    spec: ScoreSpec
    score_fields: list[Field]
    truth_fields: list[Field]

    @classmethod
    def of(cls, table: Table, options: ReadOptions) -> "SampleTable | None":
        """Return None if the table is not a sample, or if the options contradict its column names."""
        found = sample_columns.read_columns(list(table.by_name)) if SAMPLE_WEIGHT in table.by_name else None
        if found is None or not table.rows or not _options_agree(options, found[0]):
            return None
        spec, columns = found
        truth = [table.by_name[sample_columns.TRUTH + name] for name in spec.names]
        return cls(table, spec, [table.by_name[name] for name in columns], truth)

    def scores(self) -> Scores:
        matrix = np.stack([field.numbers() for field in self.score_fields], axis=1).astype(np.float64)
        others = other_columns([self.table], len(matrix), {*self.score_fields, *self.truth_fields})
        return replace(Scores.of(matrix, self.spec), **others)

    def dataset(self, options: ReadOptions) -> Dataset:
        """Return the scores with their truth. `weighted_if_a_sample` applies the sample weights afterwards."""
        scores, truth, truth_titles = self.scores(), self._truth(options), _titles(self.truth_fields)
        if not (truth >= 0).any():
            raise truths.NoTruthError(f"this sample has no truth yet. Put 1 for yes or 0 for no under {truth_titles}.")
        notes = truths.unknown_truth(self.spec, scores.rows, (truth >= 0).sum(axis=1))
        notes += rows_with_no_class(truth) if self.spec.classes_compete else []
        return with_truth(scores, truth).with_reading(notes, scores=_titles(self.score_fields), truth=truth_titles)

    def _truth(self, options: ReadOptions) -> Array:
        """Return an array of shape (labels, rows) that holds 1, 0, or -1 for unknown."""
        if options.truth_above is None:
            cells = np.stack([field.array.astype(object) for field in self.truth_fields], axis=1)
        else:
            soft = np.stack([field.numbers() for field in self.truth_fields], axis=1)
            hints = ArrayHints(truth_above=options.truth_above, blank="unknown")
            cells = np.asarray(truths.settled(soft, True, hints)[0])
        truth = truths.yes_or_no(cells, [field.name for field in self.truth_fields])
        if self.spec.task == "multiclass":
            return _one_class_a_row(truth)
        has_only_yes = (truth == 1).any() and (truth < 0).any() and not (truth == 0).any()
        if has_only_yes and options.blank is None:
            cause = "its truth has only yes and blanks. A blank is no if every row was labelled, and otherwise unknown"
            raise AmbiguityError(cause, "blank", ["no", "unknown"])
        return np.maximum(truth, 0) if options.blank == "no" and (truth >= 0).any() else truth


def _titles(fields: list[Field]) -> str:
    return listing((field.name for field in fields), 3)


def _options_agree(options: ReadOptions, spec: ScoreSpec) -> bool:
    """Return whether the options choose no columns, and agree with the `spec` from the sample's column names."""
    chooses_columns = options.column or options.truth_column
    same_names = options.names in (None, spec.names, spec.column_names)
    same_class = options.positive is None or bool(spec.head and str(options.positive) == spec.head.positive_class)
    same_scores = options.scores_are in (None, spec.kind) and options.lower_is_positive <= spec.lower_is_positive
    return not chooses_columns and same_names and same_class and same_scores and options.task in (None, spec.task)


def _one_class_a_row(truth: Array) -> Array:
    """Complete a multi-class truth of shape (labels, rows), in which a person marked only each row's true class with 1.

    The other classes of a marked row become 0 (no). A row with 0 for every class is out of scope. All classes of any
    other row become -1 (unknown).
    """
    marks = (truth == 1).sum(axis=0)
    if (marks > 1).any():
        raise InputError(f"row {int((marks > 1).argmax()) + 1} is marked as several classes. Keep one.")
    return np.where((marks == 1) | (truth == 0).all(axis=0), truth == 1, -1).astype(np.int8)


def _rows_with_truth(dataset: Dataset) -> Array:
    """Return a mask of shape (rows,) of the rows whose truth is known for at least one label."""
    if not dataset.has_negatives:
        return np.ones(dataset.rows, bool)
    has_truth = np.zeros(dataset.rows, bool)
    for label in range(len(dataset.names)):
        has_truth |= dataset.cells(label).truth >= 0
    return has_truth


def weighted_if_a_sample(dataset: Dataset) -> Dataset:
    """Weight a dataset by its column of sample weights, if it has one.

    If some rows were left unlabelled, the weights are scaled up so that the labelled rows represent all of them.
    """
    if SAMPLE_WEIGHT not in dataset.columns:
        return dataset
    weights, is_labelled = dataset.with_population(Population()).weights, _rows_with_truth(dataset)
    assert weights is not None
    message = (
        f"This is a sample, weighted by {quoted(SAMPLE_WEIGHT)}: the metrics from its "
        f"{counted(is_labelled.sum(), 'labelled row')} represent about {counted(float(f'{weights.sum():.2g}'), 'row')}."
    )
    if not is_labelled.all() and weights[is_labelled].any():
        weights = weights * weights.sum() / weights[is_labelled].sum()
        dataset = replace(dataset, columns={**dataset.columns, SAMPLE_WEIGHT: weights})
    return dataset.with_reading([Finding("weighted-sample", message)]).with_population(Population())
