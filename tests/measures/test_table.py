"""What must hold for every entry of the table of metrics."""

import itertools
import pickle

import numpy as np
import pytest
from sklearn import metrics as sklearn

from cutline.measures.counts import Counts
from cutline.measures.metrics import (
    FLAGGED,
    MAIN_METRICS,
    METRICS,
    NAMES,
    cost,
    f_beta,
    find_metric,
    metric_named,
    reported_metrics,
)

# Every table of counts from 0 to 3, except the empty one.
COUNTS = Counts(*np.array(list(itertools.product(range(4), repeat=4)))[1:].T)
OF_COUNTS = [metric for metric in (*METRICS, f_beta(2), cost(fp=1, fn=3)) if metric.source == "counts"]
ORACLES = {
    "precision": lambda *rows: sklearn.precision_score(*rows, zero_division=0),
    "recall": lambda *rows: sklearn.recall_score(*rows, zero_division=0),
    "f1": lambda *rows: sklearn.f1_score(*rows, zero_division=0),
    "f0.5": lambda *rows: sklearn.fbeta_score(*rows, beta=0.5, zero_division=0),
    "specificity": lambda *rows: sklearn.recall_score(*rows, pos_label=0, zero_division=0),
    "npv": lambda *rows: sklearn.precision_score(*rows, pos_label=0, zero_division=0),
    "mcc": sklearn.matthews_corrcoef,
    "accuracy": sklearn.accuracy_score,
    "balanced_accuracy": sklearn.balanced_accuracy_score,
}


@pytest.mark.filterwarnings("ignore:A single label was found", "ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("key", ORACLES)
def test_a_formula_equals_sklearn_whichever_counts_are_empty(key):
    for has_rows in list(itertools.product([0, 1], repeat=4))[1:]:
        table = np.multiply(has_rows, [7, 2, 3, 11])
        truth, flagged = np.repeat([1, 0, 1, 0], table), np.repeat([1, 1, 0, 0], table)
        assert metric_named(key).of(Counts(*table)) == pytest.approx(ORACLES[key](truth, flagged), abs=1e-12), table


def test_the_shortcuts_on_counts_equal_the_table():
    np.testing.assert_allclose(COUNTS.rates(), [metric.of(COUNTS) for metric in MAIN_METRICS])
    np.testing.assert_allclose(COUNTS.flagged_share, FLAGGED.of(COUNTS))
    assert COUNTS.averages()["micro"] == pytest.approx(
        {metric.key: float(metric.of(COUNTS.sum())) for metric in MAIN_METRICS}
    )


@pytest.mark.parametrize("metric", OF_COUNTS, ids=repr)
def test_a_metric_stays_within_its_limits(metric):
    low, high = metric.limits
    assert low <= metric.of(COUNTS).min() and metric.of(COUNTS).max() <= high


@pytest.mark.parametrize("metric", [metric for metric in OF_COUNTS if metric.is_objective], ids=repr)
def test_an_objective_rewards_true_positives_and_punishes_false_ones(metric):
    missed, unflagged = COUNTS[COUNTS.fn > 0], COUNTS[COUNTS.tn > 0]
    assert (metric.objective(missed + Counts(1, 0, -1, 0)) >= metric.objective(missed) - 1e-12).all()
    assert (metric.objective(unflagged + Counts(0, 1, 0, -1)) <= metric.objective(unflagged) + 1e-12).all()


@pytest.mark.parametrize("metric", [metric for metric in OF_COUNTS if metric.is_objective], ids=repr)
def test_an_objective_needs_negatives_exactly_if_it_counts_them(metric):
    counts_them = (metric.objective(COUNTS + Counts(0, 0, 0, 5)) != metric.objective(COUNTS)).any()
    assert metric.needs_negatives == counts_them


@pytest.mark.parametrize("metric", [metric_named(name) for name in NAMES if metric_named(name).is_constraint], ids=repr)
def test_a_constraint_is_a_share_with_a_known_trade_off(metric):
    assert metric.share is not None and metric_named(metric.trade_off).key != metric.key


def test_every_metric_survives_pickling():
    for metric in (*map(metric_named, NAMES), f_beta(0.5), f_beta(1e-5), cost(fp=1, fn=20, tn=-1)):
        again = pickle.loads(pickle.dumps(metric))
        assert (again, again.title, again.limits, again.trade_off) == (
            metric,
            metric.title,
            metric.limits,
            metric.trade_off,
        )


def test_a_metric_is_found_by_its_key_or_a_synonym():
    assert len({metric.key for metric in METRICS}) == len(METRICS)
    assert (metric_named("ppv").key, metric_named("ppv").title) == ("precision", "PPV")
    assert find_metric(f_beta(1e-5).key) == f_beta(1e-5) and find_metric("support") is None


def test_spans_report_only_what_needs_no_negatives():
    assert reported_metrics(has_negatives=False) == MAIN_METRICS
