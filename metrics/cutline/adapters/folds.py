"""Scores for each row from a scikit-learn estimator that was fitted without it."""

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
Scorer = Callable[[Any, Any], Array]  # from a fitted estimator and some rows of X


def splits_of(cv: Any, X: Any, y: Any, truth: Array, groups: Array | None) -> list[Split]:
    """`truth` is `y` as booleans, rows x labels."""
    if isinstance(cv, str | float):
        raise InputError(
            f"cv is a number of folds or a splitter, not {quoted(cv)}. For a model that is already fitted, pass "
            "sklearn.frozen.FrozenEstimator(model); for one split, ShuffleSplit(1)."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the tuning names the rare labels itself
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # `_check_apart` speaks for it
        if cv is None or isinstance(cv, Integral):
            stratified = StratifiedKFold if groups is None else StratifiedGroupKFold
            folds = stratified(FOLDS if cv is None else cv).split(X, _rarest_label(truth), groups)
            found = [_with_both_classes(fold, truth, groups) for fold in folds]
        else:
            found = list(check_cv(cv).split(X, y, groups))
    every_row = np.arange(len(truth))
    splits = [(every_row[train], every_row[test]) for train, test in found if len(test)]
    if not splits:
        raise InputError("cv gave no rows to score. A generator of splits runs out after one fit: pass a list.")
    for split in splits:
        _check_apart(split, every_row if groups is None else groups, "row" if groups is None else "group")
    return splits


def _rarest_label(truth: Array) -> Array:
    """Of each row; -1 if it has none. Stratifying on it leaves every fold some of a rare label to learn from."""
    rarest_first = np.argsort(truth.sum(axis=0), kind="stable")
    return np.where(truth.any(axis=1), truth[:, rarest_first].argmax(axis=1), -1)


def _with_both_classes(split: Split, truth: Array, groups: Array | None) -> Split:
    """Many estimators cannot fit a label without a positive, so a label's only one is learnt from, and not scored."""
    train, test = split
    if not len(test):
        return split
    lent = np.zeros(len(test), bool)
    for side in (truth, ~truth):
        only_in_test = side[test].any(axis=0) & ~side[train].any(axis=0)
        lent[side[test][:, only_in_test].argmax(axis=0)] = True
    if groups is not None:
        lent |= np.isin(groups[test], groups[test[lent]])
    return np.union1d(train, test[lent]), test[~lent]


def _check_apart(split: Split, units: Array, unit: str) -> None:
    train, test = split
    if not set(units[test].tolist()).isdisjoint(units[train].tolist()):
        raise InputError(
            f"cv puts a {unit} on both sides of a split, so its scores would look better than those of new rows. "
            "Give a number of folds, or a splitter such as GroupKFold."
        )


def out_of_fold(
    estimator: Any, X: Any, y: Any, params: Mapping[str, Any], splits: list[Split], scorer: Scorer, n_jobs: int | None
) -> tuple[Array, Array]:
    """The rows that were scored, and their scores. A row is there once for each split that tests it."""
    jobs = (delayed(_fit_and_score)(clone(estimator), X, y, params, split, scorer) for split in splits)
    return np.concatenate([test for _, test in splits]), np.concatenate(Parallel(n_jobs)(jobs))


def _fit_and_score(estimator: Any, X: Any, y: Any, params: Mapping[str, Any], split: Split, scorer: Scorer) -> Array:
    train, test = split
    seen, unseen = _safe_indexing(X, train), _safe_indexing(X, test)
    if get_tags(estimator).input_tags.pairwise:  # a kernel's columns are rows too
        seen, unseen = _safe_indexing(seen, train, axis=1), _safe_indexing(unseen, train, axis=1)
    own = {name: _safe_indexing(one, train) if _length(one) == y.shape[0] else one for name, one in params.items()}
    return scorer(estimator.fit(seen, _safe_indexing(y, train), **own), unseen)


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)
