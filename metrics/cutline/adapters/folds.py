"""Cross-validate a scikit-learn estimator, so that each row is scored by a model that was fitted without it."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, get_tags  # documented as public, despite the underscore
from sklearn.utils.parallel import Parallel, delayed

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import quoted

FOLDS = 5  # scikit-learn's default

Split = tuple[Array, Array]  # the rows to fit on, and the rows to score
Scorer = Callable[[Any, Any], Array]  # takes a fitted estimator and some rows of X, and returns their scores


def splits_of(cv: Any, X: Any, y: Any, truth: Array, groups: Array | None) -> list[Split]:
    """Return the (train, test) splits that `cv` describes. Refuse a split with a row or a group in both sets.

    `truth` is `y` as booleans, of shape rows x labels.
    """
    if isinstance(cv, str | float):
        raise InputError(
            f"cv is a number of folds or a splitter, not {quoted(cv)}. For a model that is already fitted, pass "
            "sklearn.frozen.FrozenEstimator(model); for one split, ShuffleSplit(1)."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the tuning names the rare labels itself
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # `_refuse_leak` gives a clearer error
        if cv is None or isinstance(cv, Integral):
            stratified = StratifiedKFold if groups is None else StratifiedGroupKFold
            folds = stratified(FOLDS if cv is None else cv).split(X, _rarest_label(truth), groups)
            candidates = [_with_both_classes(fold, truth, groups) for fold in folds]
        else:
            candidates = list(check_cv(cv).split(X, y, groups))
    every_row = np.arange(len(truth))
    splits = [(every_row[train], every_row[test]) for train, test in candidates if len(test)]
    if not splits:
        raise InputError("cv gave no rows to score. A generator of splits runs out after one fit: pass a list.")
    for split in splits:
        _refuse_leak(split, every_row if groups is None else groups, "row" if groups is None else "group")
    return splits


def _rarest_label(truth: Array) -> Array:
    """Return, for each row, a number for its rarest true label (0 for the rarest of all), or -1 if it has none.

    Stratifying on this number spreads the rows of a rare label over the folds.
    """
    rarest_first = np.argsort(truth.sum(axis=0), kind="stable")
    return np.where(truth.any(axis=1), truth[:, rarest_first].argmax(axis=1), -1)


def _with_both_classes(split: Split, truth: Array, groups: Array | None) -> Split:
    """Move test rows to the training set until that set has a positive and a negative of each label, if they exist.

    Many estimators cannot fit a label that has only one class. When a row is moved, its whole group is moved.
    """
    train, test = split
    if not len(test):
        return split
    moved = np.zeros(len(test), bool)
    for is_class in (truth, ~truth):
        only_in_test = is_class[test].any(axis=0) & ~is_class[train].any(axis=0)
        moved[is_class[test][:, only_in_test].argmax(axis=0)] = True
    if groups is not None:
        moved |= np.isin(groups[test], groups[test[moved]])
    return np.union1d(train, test[moved]), test[~moved]


def _refuse_leak(split: Split, units: Array, unit: str) -> None:
    """Refuse a split that has the same row, or the same group, in both its training set and its test set.

    `units` holds each row's number or group, and `unit` is "row" or "group", for the message.
    """
    train, test = split
    if not set(units[test].tolist()).isdisjoint(units[train].tolist()):
        raise InputError(
            f"cv puts a {unit} on both sides of a split, so its scores would look better than those of new rows. "
            "Give a number of folds, or a splitter such as GroupKFold."
        )


def out_of_fold(
    estimator: Any, X: Any, y: Any, params: Mapping[str, Any], splits: list[Split], scorer: Scorer, n_jobs: int | None
) -> tuple[Array, Array]:
    """Fit a clone of `estimator` on each split's training rows, and score that split's test rows.

    Return the positions of the scored rows, and their scores. A row appears once for each split that tests it. `params`
    are passed to `fit`.
    """
    jobs = (delayed(_fit_and_score)(clone(estimator), X, y, params, split, scorer) for split in splits)
    return np.concatenate([test for _, test in splits]), np.concatenate(Parallel(n_jobs)(jobs))


def _fit_and_score(estimator: Any, X: Any, y: Any, params: Mapping[str, Any], split: Split, scorer: Scorer) -> Array:
    """Fit `estimator` on the training rows of `split`, and return the scores of the test rows."""
    train, test = split
    X_train, X_test = _safe_indexing(X, train), _safe_indexing(X, test)
    if get_tags(estimator).input_tags.pairwise:  # a kernel matrix is rows x rows, so select on both axes
        X_train, X_test = _safe_indexing(X_train, train, axis=1), _safe_indexing(X_test, train, axis=1)
    train_params = {
        name: _safe_indexing(value, train) if _length(value) == y.shape[0] else value for name, value in params.items()
    }
    return scorer(estimator.fit(X_train, _safe_indexing(y, train), **train_params), X_test)


def _length(value: Any) -> int | None:
    """Return the length of a list, a tuple or an array's first axis, or None for any other value."""
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)
