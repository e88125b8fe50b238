"""A scikit-learn classifier whose thresholds are tuned on out-of-fold scores."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cutline.adapters.folds import FOLDS, out_of_fold, splits_of
from cutline.adapters.routing import declined_by, fit_params, router_of
from cutline.adapters.targets import RESPONSES, Target, plain_y
from cutline.api.predictions import Names, label_names, wrapped
from cutline.api.tune import tune
from cutline.arrays import Array, ArrayLike, as_array
from cutline.data.population import Prevalence
from cutline.data.row_values import column_of
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.thresholds import Thresholds
from cutline.tuning.label_goals import goals_for


class Splitter(Protocol):
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


def _estimator_has(method: str) -> Callable[["TunedClassifier"], bool]:
    """Return a check for `available_if`, which tests whether the wrapped estimator has `method`."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class TunedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A binary or multi-label scikit-learn classifier that predicts at tuned thresholds.

    `fit` scores each row with a model that did not see it, tunes on those scores, and fits once more on all rows.

    Args:
        estimator: A classifier with `predict_proba` or `decision_function`. A `FrozenEstimator` is not fitted again:
            the thresholds are tuned on its scores for the rows given to `fit`, which it must not have been trained on.
        goal, confidence, shared, method, prevalence, seed: As for `cutline.tune`.
        cv: A number of folds, which are stratified and keep `groups` together; or any scikit-learn splitter.
        pos_label: The positive class of a binary task. By default the last in sorted order, as in scikit-learn.
        names: The labels of a multi-label `y`. By default its column names, or label_0, label_1 and so on.
        response_method: "predict_proba", "decision_function", or "auto" for the first of them that the estimator has.
        n_jobs: How many folds are fitted at once.

    Attributes:
        thresholds_: The tuned `Thresholds` and their estimates. They can be saved, and applied without scikit-learn.
        estimator_: The classifier, fitted on all rows.
        classes_, n_features_in_, feature_names_in_: Those of `estimator_`.

    Example:
        >>> from sklearn.datasets import make_classification
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, y = make_classification(2000, weights=[0.9], class_sep=0.5, random_state=0)
        >>> model = cutline.TunedClassifier(LogisticRegression(), "recall>=0.9").fit(X, y)
        >>> model.thresholds_.thresholds["positive"] < 0.5, model.predict(X).shape
        (True, (2000,))
    """

    __module__ = "cutline"

    def __init__(
        self,
        estimator: BaseEstimator,
        goal: str | Mapping[str, str] = "f1",
        *,
        cv: int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] = FOLDS,
        pos_label: str | float | None = None,
        names: Names | None = None,
        response_method: str = "auto",
        confidence: float | None = None,
        shared: bool = False,
        method: str = "robust",
        prevalence: Prevalence | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.goal, self.cv = estimator, goal, cv
        self.pos_label, self.names, self.response_method = pos_label, names, response_method
        self.confidence, self.shared, self.method, self.prevalence = confidence, shared, method, prevalence
        self.seed, self.n_jobs = seed, n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        amount: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Tune the thresholds, and fit the estimator.

        Args:
            X: Whatever the estimator takes.
            y: One of two classes for each row, or for each row and label.
            sample_weight: The rows' weights in the tuning, and in the estimator's `fit` if that takes them.
            groups: Rows of one group stay in one fold, and do not count as independent evidence. A wrapped search
                gets them too, if its splitter uses groups.
            amount: What is at stake in each row. It scales the cost of a miss.
            **params: Passed to the estimator's `fit`. Those with one value per row are split with the rows.
                With metadata routing, the estimator's `set_fit_request` decides what it gets, and under which name.

        Example:
            >>> from sklearn.datasets import make_multilabel_classification
            >>> from sklearn.neighbors import KNeighborsClassifier
            >>> X, Y = make_multilabel_classification(300, n_classes=3, random_state=0)
            >>> model = cutline.TunedClassifier(KNeighborsClassifier(), names=["a", "b", "c"])
            >>> model.fit(X, Y, groups=np.arange(300) // 3).thresholds_.names
            ('a', 'b', 'c')
        """
        target, truth = Target.of(y, label_names(self.names), self.pos_label, self._response_method())
        X, y = indexable(X, plain_y(y))
        given = {"sample_weight": sample_weight, "groups": groups, "amount": amount}
        metadata = {
            key: column_of({}, len(truth), as_array(values)) for key, values in given.items() if values is not None
        }
        declined = declined_by(self)
        columns = {key: values for key, values in metadata.items() if key not in declined}
        placeholder = target.dataset(np.zeros((len(truth), target.spec.width)), truth)
        goals_for(placeholder, self.goal)  # refuses a bad goal before the slow fitting

        if isinstance(self.estimator, FrozenEstimator):
            if params or self.cv not in (None, FOLDS):
                raise InputError(f"a frozen estimator is not fitted, so {listing(params or ['cv'])} would do nothing.")
            fitted = self.estimator
            target.check_classes_of(fitted)
            rows, scores = np.arange(len(truth)), target.scores_from(fitted, X)
        else:
            params = fit_params(self, metadata, params)
            fitted = clone(self.estimator).fit(X, y, **params)
            splits = splits_of(self.cv, X, y, truth, columns.get("groups"))
            rows, scores = out_of_fold(self.estimator, X, y, params, splits, target.scores_from, self.n_jobs)

        self.thresholds_ = self._tune(target, scores, truth, rows, columns)
        self.estimator_, self._target = fitted, target
        return self

    def _response_method(self) -> str:
        """Return the name of the estimator's method that gives the scores."""
        if self.response_method not in ("auto", *RESPONSES):
            allowed = listing(["auto", *RESPONSES])
            raise InputError(f"response_method is one of {allowed}, not {quoted(self.response_method)}.")
        wanted = list(RESPONSES) if self.response_method == "auto" else [self.response_method]
        for method in wanted:
            if hasattr(self.estimator, method):
                return method
        raise InputError(
            f"{type(self.estimator).__name__} has no {' or '.join(wanted)}, so there are no scores to tune on."
        )

    def get_metadata_routing(self) -> Any:
        """Return what the tuning and the estimator ask for. scikit-learn calls this when metadata routing is on.

        Example:
            >>> from sklearn.linear_model import LogisticRegression
            >>> from sklearn.model_selection import GridSearchCV, GroupKFold
            >>> search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold())
            >>> cutline.TunedClassifier(search).get_metadata_routing().consumes("fit", ["groups"])
            {'groups'}
        """
        return router_of(self)

    def _tune(self, target: Target, scores: Array, truth: Array, rows: Array, columns: dict[str, Array]) -> Thresholds:
        """Tune on out-of-fold scores. `scores[i]` belongs to the row `rows[i]` of `truth` and `columns`."""
        columns = {key: values[rows] for key, values in columns.items()}
        if len(np.unique(rows)) < len(rows):  # a row that several splits score is still one piece of evidence
            columns.setdefault("groups", rows)
        chosen = tune(
            wrapped(target.dataset(scores, truth[rows])),
            self.goal,
            confidence=self.confidence,
            shared=self.shared,
            method=self.method,
            seed=self.seed,
            prevalence=self.prevalence,
            groups=columns.get("groups"),
            weight=columns.get("sample_weight"),
            amount=columns.get("amount"),
        )
        if chosen.unmet:
            message = f"No threshold meets the goal of {listing(chosen.unmet)}. See thresholds_.unmet."
            warnings.warn(message, UserWarning, stacklevel=3)
        return chosen

    def predict(self, X: ArrayLike) -> Array:
        """Return the decisions for the rows `X` at the tuned thresholds, in the classes and the shape of `y`.

        Example:
            >>> from sklearn.linear_model import LogisticRegression
            >>> X, y = np.arange(100)[:, None], ["clean"] * 80 + ["fraud"] * 20
            >>> cutline.TunedClassifier(LogisticRegression()).fit(X, y).predict([[3], [97]]).tolist()
            ['clean', 'fraud']
        """
        check_is_fitted(self)
        return self._target.like_y(self.thresholds_.apply(self._target.scores_from(self.estimator_, X)))

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Array | list[Array]:
        """Return the estimator's own probabilities for the rows `X`, which the thresholds do not change.

        Example:
            >>> from sklearn.linear_model import LogisticRegression
            >>> X, y = np.arange(100)[:, None], ["clean"] * 80 + ["fraud"] * 20
            >>> cutline.TunedClassifier(LogisticRegression()).fit(X, y).predict_proba([[3], [97]]).round(2).tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)  # type: ignore[no-any-return]

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> Array:
        """Return the estimator's own margins for the rows `X`, which the thresholds do not change.

        Example:
            >>> from sklearn.linear_model import LogisticRegression
            >>> X, y = np.arange(100)[:, None], ["clean"] * 80 + ["fraud"] * 20
            >>> cutline.TunedClassifier(LogisticRegression()).fit(X, y).decision_function([[3], [97]]).shape
            (2,)
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)  # type: ignore[no-any-return]

    @property
    def classes_(self) -> Array | list[Array]:
        return self.estimator_.classes_  # type: ignore[no-any-return]

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return np.asarray(self.estimator_.feature_names_in_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.target_tags.single_output = inner.target_tags.single_output
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = bool(inner.classifier_tags and inner.classifier_tags.multi_label)
        return tags
