import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import cutline
from cutline import TunedClassifier

X, y = make_classification(600, 6, weights=[0.85], class_sep=0.7, random_state=0)
XX, YY = make_multilabel_classification(400, 10, n_classes=3, n_labels=1, length=12, random_state=0)
EXCUSED = {
    "check_classifiers_train": "it wants predict to be the argmax of predict_proba, which a moved threshold is not",
    "check_classifier_multioutput": "it wants the same of each label",
}
if sklearn.__version__.startswith("1.6."):
    reason = "this release makes y binary after shuffling one copy, and so gives the two fits different truths"
    EXCUSED |= {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:The goal is taken to speak of")
@parametrize_with_checks(
    [TunedClassifier(LogisticRegression()), TunedClassifier(DecisionTreeClassifier(random_state=0))],
    expected_failed_checks=lambda _: EXCUSED,
)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


def test_thresholds_are_those_of_tuning_on_cross_val_predict_with_the_same_weights():
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = TunedClassifier(LogisticRegression(), "f2", cv=KFold(4)).fit(X, y, weights)
    scores = cross_val_predict(
        LogisticRegression(), X, y, cv=KFold(4), method="predict_proba", params={"sample_weight": weights}
    )
    by_hand = cutline.tune(cutline.Predictions(scores, y), "f2", weight=weights)
    assert model.thresholds_.thresholds == by_hand.thresholds and model.thresholds_.expected == by_hand.expected
    whole = LogisticRegression().fit(X, y, weights)
    assert (model.predict(X) == (whole.predict_proba(X)[:, 1] > by_hand.thresholds["positive"])).all()


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()], ids=["probabilities", "margins"])
@pytest.mark.parametrize("classes", [("legit", "fraud"), ("clean", "fraud"), (1, 2), (1, -1), (1, 0), (False, True)])
def test_the_goal_speaks_of_pos_label_whatever_the_classes(estimator, classes, tmp_path):
    named = np.array(classes)[y]
    model = TunedClassifier(estimator, "recall>=0.9", pos_label=classes[1]).fit(X, named)
    answers = model.predict(X)
    assert answers.dtype == named.dtype and 0.87 < recall_score(named, answers, pos_label=classes[1]) < 0.96
    model.thresholds_.save(tmp_path)
    scores = getattr(model, "predict_proba", model.decision_function)(X)
    assert (cutline.Thresholds.load(tmp_path).apply(scores)[:, 0] == (answers == classes[1])).all()


def test_a_commoner_class_is_not_taken_for_positive_in_silence():
    with pytest.warns(UserWarning, match="'legit', the commoner class"):
        TunedClassifier(LogisticRegression()).fit(X, np.where(y, "fraud", "legit"))
    with pytest.warns(UserWarning, match="'ok', the commoner class"):
        TunedClassifier(KNeighborsClassifier()).fit(XX, np.where(YY, "defect", "ok"))


@pytest.mark.parametrize(
    "estimator",
    [
        MultiOutputClassifier(LogisticRegression()),
        OneVsRestClassifier(RidgeClassifier()),
        ClassifierChain(LogisticRegression()),
        KNeighborsClassifier(15),
    ],
    ids=type,
)
@pytest.mark.slow
def test_each_label_of_a_frame_gets_its_own_goal(estimator):
    frame = pd.DataFrame(YY, columns=["a", "b", "c"])
    model = TunedClassifier(estimator, {"b": "recall>=0.99", "*": "flagged<=10%"}).fit(XX, frame)
    answers = pickle.loads(pickle.dumps(model)).predict(XX)
    assert answers.shape == YY.shape and recall_score(YY[:, 1], answers[:, 1]) > 0.97
    assert (answers[:, [0, 2]].mean(axis=0) < 0.15).all()


@pytest.mark.slow
def test_answers_have_the_classes_and_the_shape_of_y():
    plain = TunedClassifier(MultiOutputClassifier(LogisticRegression())).fit(XX, YY).predict(XX)
    words = np.array([["cold", "hot"], ["dry", "wet"], ["a", "b"]])
    worded = TunedClassifier(MultiOutputClassifier(LogisticRegression())).fit(XX, words[range(3), YY])
    assert (worded.predict(XX) == words[range(3), plain]).all()
    sparse = TunedClassifier(OneVsRestClassifier(LogisticRegression())).fit(XX, scipy.sparse.csr_array(YY))
    assert (sparse.predict(XX).toarray() == plain).all()
    assert TunedClassifier(DecisionTreeClassifier()).fit(X, y[:, None]).predict(X).shape == (len(y), 1)


@pytest.mark.parametrize(
    ("positives", "groups", "scored"), [(2, None, 400), (1, None, 399), (2, np.arange(400) // 4, 396)]
)
@pytest.mark.slow
def test_a_rare_label_is_left_in_every_training_fold(positives, groups, scored):
    rare = np.column_stack([YY, np.arange(len(YY)) < positives])
    model = TunedClassifier(MultiOutputClassifier(LogisticRegression())).fit(XX, rare, groups=groups)
    assert model.thresholds_.to_dict()["data"]["rows"] == scored


def test_a_label_that_never_occurs_is_never_flagged():
    empty = np.column_stack([YY, np.zeros(len(YY), int)])
    model = TunedClassifier(KNeighborsClassifier()).fit(XX, empty)
    assert not model.predict(XX)[:, 3].any()


def test_groups_keep_copies_of_a_row_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(100), 6))
    noise, coins = rng.normal(size=(100, 3))[groups], rng.integers(2, size=100)[groups]
    expected = [
        TunedClassifier(KNeighborsClassifier(1), cv=cv).fit(noise, coins, groups=given).thresholds_.expected["macro"]
        for cv, given in ((5, None), (5, groups), (GroupKFold(3), groups))
    ]
    assert expected[0]["f1"] > 0.95 and max(expected[1]["f1"], expected[2]["f1"]) < 0.8
    with pytest.raises(cutline.InputError, match="a group on both sides"):
        TunedClassifier(KNeighborsClassifier(1), cv=KFold()).fit(noise, coins, groups=groups)


def test_splitters_may_score_a_row_never_or_often():
    def tuned(cv):
        return TunedClassifier(LogisticRegression(), cv=cv).fit(X, y).thresholds_

    assert tuned(TimeSeriesSplit(5)).to_dict()["data"]["rows"] == 500
    once, often = (
        np.ptp(tuned(RepeatedKFold(n_repeats=times, random_state=0)).expected["macro"]["intervals"]["f1"])
        for times in (1, 6)
    )
    assert often > 0.7 * once


def test_a_frozen_estimator_is_tuned_on_the_given_rows_and_not_fitted_again():
    trained = LogisticRegression().fit(X[:300], y[:300])
    model = TunedClassifier(FrozenEstimator(trained)).fit(X[300:], y[300:])
    by_hand = cutline.tune(cutline.Predictions(trained.predict_proba(X[300:]), y[300:]))
    assert model.thresholds_.thresholds == by_hand.thresholds
    assert (model.predict_proba(X) == trained.predict_proba(X)).all()
    with pytest.raises(cutline.InputError, match="knows the classes '0' and '1'"):
        TunedClassifier(FrozenEstimator(trained)).fit(X, y + 1)
    with pytest.raises(cutline.InputError, match="knows the classes '1' and '2'"):
        TunedClassifier(FrozenEstimator(KNeighborsClassifier().fit(XX, YY + 1))).fit(XX, YY)


def test_a_precomputed_kernel_is_split_both_ways():
    linear = TunedClassifier(SVC(kernel="linear")).fit(X, y).predict(X)
    assert (TunedClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y).predict(X @ X.T) == linear).all()


@pytest.mark.slow
def test_a_grid_search_over_a_pipeline_picks_the_goal_that_suits_its_score():
    pipeline = make_pipeline(StandardScaler(), TunedClassifier(LogisticRegression(), cv=3))
    grid = {"tunedclassifier__goal": ["f0.5", "recall>=0.95"], "tunedclassifier__estimator__C": [0.1, 1]}
    search = GridSearchCV(pipeline, grid, scoring="recall", cv=2, error_score="raise").fit(X, y)
    assert search.best_params_["tunedclassifier__goal"] == "recall>=0.95"


def test_weights_and_groups_are_routed_when_routing_is_on():
    weights, groups = np.where(y, 5.0, 1.0), np.arange(len(y)) // 4
    with sklearn.config_context(enable_metadata_routing=True):
        inner = make_pipeline(LogisticRegression().set_fit_request(sample_weight=True))
        last = TunedClassifier(inner).set_fit_request(sample_weight=True, groups=True)
        routed = make_pipeline(last).fit(X, y, sample_weight=weights, groups=groups)
    assert routed[-1].thresholds_ == TunedClassifier(LogisticRegression()).fit(X, y, weights, groups=groups).thresholds_


WEIGHTS, GROUPS = np.where(y, 9.0, 1.0), np.arange(len(y)) // 3


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def asking(weights):
    return LogisticRegression().set_fit_request(sample_weight=weights)


def assert_weighted(model, fit_weights, tuning_weights):
    """Check a model with cv=KFold(3) against scikit-learn's own fit and cross-validation."""
    params = {} if fit_weights is None else {"sample_weight": fit_weights}
    np.testing.assert_allclose(model.predict_proba(X), LogisticRegression().fit(X, y, **params).predict_proba(X))
    scores = cross_val_predict(asking(True), X, y, cv=KFold(3), method="predict_proba", params=params)
    assert (
        model.thresholds_.thresholds == cutline.tune(cutline.Predictions(scores, y), weight=tuning_weights).thresholds
    )


@pytest.mark.parametrize("wrap", [lambda step: step, make_pipeline], ids=["alone", "in a pipeline"])
def test_the_estimators_request_decides_which_weights_it_gets(routing, wrap):
    def fitted(request, **params):
        return TunedClassifier(wrap(asking(request)), cv=KFold(3)).fit(X, y, sample_weight=WEIGHTS, **params)

    assert_weighted(fitted(False), None, WEIGHTS)
    assert_weighted(fitted(True), WEIGHTS, WEIGHTS)
    assert_weighted(fitted("other"), None, WEIGHTS)
    assert_weighted(fitted("other", other=1 / WEIGHTS), 1 / WEIGHTS, WEIGHTS)
    with pytest.raises(TypeError, match="misspelt"):
        fitted("other", misspelt=WEIGHTS)


def test_an_estimator_with_no_request_gets_the_weights(routing):
    assert_weighted(TunedClassifier(LogisticRegression(), cv=KFold(3)).fit(X, y, WEIGHTS), WEIGHTS, WEIGHTS)
    TunedClassifier(CalibratedClassifierCV(asking(True), cv=2), cv=2).fit(X, y, WEIGHTS, groups=GROUPS)
    TunedClassifier(AdaBoostClassifier(n_estimators=2), cv=2).fit(X, y, groups=GROUPS)
    with pytest.warns(UserWarning, match="act on the thresholds only"):
        TunedClassifier(make_pipeline(KNeighborsClassifier()), cv=2).fit(X, y, WEIGHTS)


def test_an_outer_pipeline_routes_separate_weights_to_the_tuning_and_the_estimator(routing):
    def fitted(inner, own, **params):
        step = TunedClassifier(asking(inner), cv=KFold(3)).set_fit_request(sample_weight=own)
        return make_pipeline(step).fit(X, y, **params)[-1]

    assert_weighted(fitted("fit", "tuning", fit=1 / WEIGHTS, tuning=WEIGHTS), 1 / WEIGHTS, WEIGHTS)
    assert_weighted(fitted(True, False, sample_weight=WEIGHTS), WEIGHTS, None)
    assert_weighted(fitted(None, "tuning", tuning=WEIGHTS), WEIGHTS, WEIGHTS)


@pytest.mark.parametrize("is_routing_on", [True, False])
def test_a_wrapped_search_gets_the_groups_of_the_rows_that_it_is_fitted_on(is_routing_on):
    seen = []

    class Spy(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append((X[:, 0], groups))
            return super().split(X, y, groups)

    with sklearn.config_context(enable_metadata_routing=is_routing_on):
        search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=Spy(2))
        TunedClassifier(search, cv=2).fit(np.column_stack([GROUPS / 256, X]), y, groups=GROUPS)
        TunedClassifier(search.set_params(cv=2), cv=2).fit(X, y, groups=GROUPS)
    assert len(seen) == 3 and all((first_column * 256 == groups).all() for first_column, groups in seen)


def test_one_vs_rest_around_it_ignores_the_thresholds_and_multi_output_keeps_them():
    """The manual warns of this."""
    model = TunedClassifier(LogisticRegression(), "recall>=0.99", cv=2)
    untuned = MultiOutputClassifier(LogisticRegression()).fit(XX, YY).predict(XX)
    tuned = np.column_stack([model.fit(XX, column).predict(XX) for column in YY.T])
    assert (tuned != untuned).any()
    assert (OneVsRestClassifier(model).fit(XX, YY).predict(XX) == untuned).all()
    assert (MultiOutputClassifier(model).fit(XX, YY).predict(XX) == tuned).all()


def test_a_null_in_an_arrow_y_is_refused_and_never_a_class():
    classes = np.where(y, "yes", "no").tolist()
    column = pa.chunked_array([pa.array(classes).dictionary_encode()])
    assert set(TunedClassifier(LogisticRegression(), cv=2).fit(X, column).predict(X)) == {"yes", "no"}
    with pytest.raises(cutline.InputError, match="missing values"):
        TunedClassifier(LogisticRegression()).fit(
            X, pa.chunked_array([pa.array([None, *classes[1:]]).dictionary_encode()])
        )


def test_weights_that_cannot_reach_the_estimator_and_goals_that_cannot_be_met_warn():
    with pytest.warns(UserWarning, match="act on the thresholds only"):
        TunedClassifier(KNeighborsClassifier()).fit(X, y, np.ones(len(y)))
    with pytest.warns(UserWarning, match="No threshold meets"):
        TunedClassifier(LogisticRegression(), "precision>=0.999", confidence=0.99).fit(X, y)


@pytest.mark.parametrize(
    ("model", "truth", "message"),
    [
        (TunedClassifier(LogisticRegression()), np.arange(600) % 3, "Multi-class"),
        (TunedClassifier(LogisticRegression()), np.zeros(600), "only one class"),
        (TunedClassifier(FrozenEstimator(LogisticRegression().fit(X, y)), cv=3), y, "'cv' would do nothing"),
        (TunedClassifier(LinearRegression()), y, "no scores to tune on"),
        (TunedClassifier(LogisticRegression(), "best"), y, "not a goal"),
        (TunedClassifier(LogisticRegression(), cv="prefit"), y, "FrozenEstimator"),
        (TunedClassifier(LogisticRegression(), cv=[(range(600), range(600))]), y, "a row on both sides"),
        (TunedClassifier(LogisticRegression(), pos_label="spam"), y, "pos_label is 'spam'"),
        (TunedClassifier(KNeighborsClassifier(), names=["a"]), np.column_stack([y, y]), "2 labels"),
    ],
)
def test_what_cannot_be_tuned_is_refused(model, truth, message):
    with pytest.raises(cutline.InputError, match=message):
        model.fit(X, truth)
