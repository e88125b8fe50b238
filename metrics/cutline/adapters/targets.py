"""Convert scikit-learn's `y` and scores to cutline's truth and labels, and decisions back to the form of `y`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from cutline.arrays import Array, as_array, column_names
from cutline.data.dense import MatrixDataset
from cutline.data.scores import Scores
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import YES, value_text
from cutline.rule.spec import BinaryHead, ScoreSpec

RESPONSES = {"predict_proba": "probabilities", "decision_function": "raw"}  # the kind of score that each gives


@dataclass(frozen=True, eq=False)
class Target:
    """The form of the `y` that a `TunedClassifier` was fitted on.

    Attributes:
        spec: What the estimator's scores are. An estimator states its classes, so nothing in it is guessed.
        response: The name of the estimator's method that gives the scores.
        classes: The two classes of each label in sorted order, as labels x 2.
        row_shape: The shape of one row of `y`.
        sparse_type: The class of `y`, if it was a sparse matrix.
    """

    spec: ScoreSpec
    response: str
    classes: Array
    row_shape: tuple[int, ...]
    sparse_type: type | None

    @classmethod
    def of(cls, y: Any, names: tuple[str, ...] | None, pos_label: Any, response: str) -> tuple["Target", Array]:
        """Describe `y`. Return the description, and the truth as booleans of shape rows x labels."""
        if y is None:
            raise InputError("TunedClassifier requires y to be passed, but the target y is None.")
        values = check_array(y.toarray() if issparse(y) else plain_y(y), ensure_2d=False, dtype=None, input_name="y")
        if values.dtype == object and any(cell is None for cell in values.flat):
            raise InputError("y has missing values, which an estimator cannot be fitted on. Drop those rows.")
        check_classification_targets(values)
        table = values.reshape(len(values), -1)
        classes = _two_classes_each(table)
        if table.shape[1] == 1:
            spec = _binary_spec(classes[0], names, pos_label, RESPONSES[response])
        else:
            spec = _multilabel_spec(table.shape[1], names or column_names(y), pos_label, RESPONSES[response])
        target = cls(spec, response, classes, values.shape[1:], type(y) if issparse(y) else None)
        truth = table == classes[:, target._positive]
        if pos_label is None:
            _warn_of_common_positives(truth, classes[:, 1])
        return target, truth

    @property
    def _positive(self) -> int:
        """The column of `classes` that holds the positive class: 0 or 1."""
        return self.spec.head.positive if self.spec.head else 1

    def dataset(self, scores: Array, truth: Array) -> MatrixDataset:
        """Build a dataset from scores (rows x columns) and truth (rows x labels)."""
        default = 0.0 if self.spec.kind == "raw" else 0.5  # the threshold of the estimator's own `predict`
        known = np.ascontiguousarray(truth.T, np.int8)
        return MatrixDataset.of(Scores.of(scores, self.spec), known, default=default)

    def check_classes_of(self, fitted: Any) -> None:
        """Refuse a frozen estimator that was trained on classes which `y` does not have."""
        is_list = isinstance(fitted.classes_, list)
        if self.spec.head is None and not is_list:  # its `classes_` are then the numbers of the labels
            return
        for trained, given in zip(fitted.classes_ if is_list else [fitted.classes_], self.classes, strict=False):
            if not set(trained.tolist()) <= set(given.tolist()):
                raise InputError(f"the estimator knows the classes {listing(trained)}, and y has {listing(given)}.")

    def scores_from(self, fitted: Any, X: Any) -> Array:
        """Score the rows `X` with a fitted estimator. Return rows x columns, in the column order of `spec`."""
        scores = getattr(fitted, self.response)(X)
        has_table_per_label = isinstance(scores, list)
        tables, fitted_classes = (scores, fitted.classes_) if has_table_per_label else ([scores], [fitted.classes_])
        if self.spec.head and self.spec.head.columns == 2:
            return np.column_stack([_probability_of(name, tables[0], fitted_classes[0]) for name in self.classes[0]])
        width = len(tables) if has_table_per_label else np.size(scores[0])
        if width != len(self.classes):
            raise InputError(f"the estimator scores {counted(width, 'label')}, and y has {len(self.classes):,}.")
        if has_table_per_label:
            return np.column_stack(list(map(_probability_of, self.classes[:, 1], tables, fitted_classes)))
        return np.asarray(scores).reshape(-1, width)

    def like_y(self, flags: Array) -> Array:
        """Convert flags (rows x labels) to the classes and the shape of `y`."""
        answers = np.where(flags, self.classes[:, self._positive], self.classes[:, 1 - self._positive])
        answers = answers.reshape(len(flags), *self.row_shape)
        return answers if self.sparse_type is None else self.sparse_type(answers)


def plain_y(y: Any) -> Any:
    """Return `y` as a NumPy array, unless it is a pandas object or a sparse matrix, which estimators take as it is."""
    if hasattr(y, "iloc") or issparse(y):
        return y
    return np.asarray(y) if isinstance(y, list | tuple) else as_array(y)  # a list of text keeps NumPy's text dtype


def _probability_of(wanted: Any, table: Array, fitted_classes: Any) -> Array:
    """Return the column of `predict_proba` for a class, or zeros if the estimator never saw that class."""
    places = np.flatnonzero(np.asarray(fitted_classes) == wanted)
    return table[:, places[0]] if len(places) else np.zeros(len(table), table.dtype)


def _two_classes_each(table: Array) -> Array:
    """Return the two sorted classes of each label, as labels x 2. `table` is `y` as rows x labels.

    If the whole table has just two values, they are the classes of every label, even of a label that is constant.
    """
    shared = np.unique(table)
    if len(shared) == 2:
        return np.tile(shared, (table.shape[1], 1))
    by_label = [np.unique(column) for column in table.T]
    for classes in by_label:
        if len(classes) > 2:
            raise InputError(  # scikit-learn's estimator checks look for the first sentence
                f"Only binary classification is supported. That is two classes for each label, and y has "
                f"{listing(classes)}. Multi-class thresholds abstain, which predict cannot say: use cutline.tune."
            )
        if len(classes) < 2:
            raise InputError(f"y has only one class, {listing(classes)}, so there is no threshold to tune.")
    return np.array(by_label, table.dtype)


def _warn_of_common_positives(truth: Array, positives: Array) -> None:
    """Warn if a label's positive class is the more common one, unless its name means yes.

    By default the last class in sorted order is positive, so "ok" would be chosen where the user meant "defect".
    `truth` is rows x labels of booleans, and `positives` holds each label's positive class.
    """
    common = dict.fromkeys(map(value_text, positives[truth.mean(axis=0) > 0.5]))
    if doubtful := [name for name in common if name.lower() not in YES]:
        remedy = "Say so with pos_label" if len(positives) == 1 else "If it is the other, give y as 0 and 1"
        message = f"The goal is assumed to be about {listing(doubtful)}, the commoner class. {remedy}."
        warnings.warn(message, UserWarning, stacklevel=4)


def _binary_spec(classes: Array, names: tuple[str, ...] | None, pos_label: Any, kind: str) -> ScoreSpec:
    if names is not None and len(names) != 1:
        raise InputError(f"{counted(len(names), 'name')} for one label. A binary y names its own classes.")
    if pos_label is not None and pos_label not in classes.tolist():
        raise InputError(f"pos_label is {quoted(pos_label)}, and y has the classes {listing(classes)}.")
    positive = 1 if pos_label is None else classes.tolist().index(pos_label)
    class_names = value_text(classes[0]), value_text(classes[1])
    positive_means_yes = class_names[positive].lower() in YES
    is_margin = kind == "raw"  # one column, which is high for the last class
    head = BinaryHead(class_names, positive, columns=1 if is_margin else 2, turned=is_margin and positive == 0)
    default_names = ("positive",) if positive_means_yes else (class_names[positive],)
    return ScoreSpec("binary", kind, names or default_names, named=bool(names) or not positive_means_yes, head=head)


def _multilabel_spec(width: int, names: Any, pos_label: Any, kind: str) -> ScoreSpec:
    if pos_label is not None:
        raise InputError("pos_label is for a binary y. In a multi-label one, each column's last class is positive.")
    if names is not None and not len(names) == len(set(names)) == width:
        raise InputError(f"y has {width:,} labels, and the names are {listing(names)}. Give each its own.")
    return ScoreSpec(
        "multilabel", kind, tuple(names or (f"label_{number}" for number in range(width))), names is not None
    )
