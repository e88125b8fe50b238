"""The significance tests, the likely precision and the periods, each against an independent answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, fisher_exact

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.monitoring.likely_precision import likely_precision
from cutline.monitoring.periods import Periods
from cutline.rule.scale import sigmoid
from cutline.stats.histogram import histograms_of
from cutline.stats.significance import binomial_tail, p_value_of_rise


@pytest.mark.parametrize(
    ("then", "rows_then", "now", "rows_now"),
    [(30, 1000, 60, 1000), (0, 500, 9, 600), (2, 4000, 12, 300), (1, 200, 40_000, 10**6), (480, 500, 999, 1000)],
)
def test_the_chance_of_a_rise_follows_fishers_exact_test(then, rows_then, now, rows_now):
    exact = fisher_exact([[now, rows_now - now], [then, rows_then - then]], alternative="greater").pvalue
    p_value = p_value_of_rise(then / rows_then, rows_then, now / rows_now, rows_now)
    assert 0.6 < p_value / exact < 2


def test_no_rows_and_no_flags_are_no_evidence():
    assert p_value_of_rise([0, 0, 1, 0.3], [100, 0, 100, 100], [0, 0.5, 1, 0], [100, 100, 100, 0]).tolist() == [0.5] * 4


def test_the_chance_of_so_high_a_rate_is_the_binomial_tail():
    flagged = np.array([0, 1, 30, 55, 1000])
    assert binomial_tail(flagged, 1000, 0.03) == pytest.approx(binom.sf(flagged - 1, 1000, 0.03))


def calibrated(rng, rows, prevalence):
    """Logits that are calibrated where a tenth of the rows are positive."""
    truth = rng.random(rows) < prevalence
    return 2 * (rng.normal(size=rows) + 2 * truth - 1) + np.log(1 / 9), truth


def likely(scores):
    tuned_on = dataset_of(cutline.Predictions(*calibrated(np.random.default_rng(0), 50_000, 0.1), kind="logits"))
    (then,) = histograms_of(Decisions.of(tuned_on, 0.3))
    now = Decisions.of(dataset_of(cutline.Predictions(scores, scores > 0, kind="logits")), 0.3)
    return vars(likely_precision(then, then.bins.tally(now, 0))[0]), now.flags(0)


def test_where_only_the_share_of_positives_moved_that_assumption_is_right():
    scores, truth = calibrated(np.random.default_rng(1), 50_000, 0.02)
    got, flagged = likely(scores)
    assert got["if_only_prevalence_moved"] == pytest.approx(truth[flagged].mean(), abs=0.04)
    assert got["prevalence"] == pytest.approx(0.02, abs=0.004)
    assert got["if_calibration_holds"] > truth[flagged].mean() + 0.2


def test_where_the_inputs_moved_calibration_is_right():
    rng = np.random.default_rng(1)
    scores = rng.normal(-1, 1.5, 50_000)
    truth = rng.random(50_000) < sigmoid(scores)
    got, flagged = likely(scores)
    assert got["if_calibration_holds"] == pytest.approx(truth[flagged].mean(), abs=0.02)
    assert got["if_only_prevalence_moved"] > truth[flagged].mean() + 0.2


def test_the_rows_to_label_give_an_interval_of_the_stated_margin():
    got, _ = likely(calibrated(np.random.default_rng(1), 50_000, 0.02)[0])
    low, high = binom.interval(0.95, got["flagged_rows_to_label"], 0.5)
    assert (high - low) / 2 / got["flagged_rows_to_label"] == pytest.approx(got["margin"], abs=0.02)
    assert got["margin"] <= abs(got["if_calibration_holds"] - got["if_only_prevalence_moved"]) / 2


def periods(values, every=None):
    rows = np.arange(len(values))
    return Periods.of(dataset_of(cutline.Predictions(rows / len(rows), rows % 2)), values, every)


TIMES = pd.to_datetime(["2025-03-02 23:59", "2025-03-03 00:00", "2025-03-09 12:00", "2025-03-03 08:00"])
SECONDS = (TIMES - pd.Timestamp(0)).total_seconds().to_numpy().astype(np.int64)


@pytest.mark.parametrize(
    "values",
    [
        TIMES.to_numpy(),
        TIMES.astype(str).to_numpy(object),
        np.array(["2025-03-03T00:59+01:00", "2025-03-03", "2025-03-09T12:00Z", "2025-03-02T23:00-09:00"]),
        SECONDS,
        SECONDS * 1000.0,
        SECONDS * 10**9,
        np.array([20250302, 20250303, 20250309, 20250303]),
    ],
)
def test_times_of_any_usual_form_fall_in_their_day_and_week(values):
    days, weeks = periods(values), periods(values, "week")
    assert (days.starts, days.of_row.tolist()) == (("2025-03-02", "2025-03-03", "2025-03-09"), [0, 1, 2, 1])
    assert (weeks.starts, weeks.of_row.tolist()) == (("2025-02-24", "2025-03-03"), [0, 1, 1, 1])


def test_a_long_stretch_goes_by_week():
    assert periods(pd.date_range("2025-01-01", periods=200).to_numpy()).every == "week"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array(["2025-03-02", "03/04/2025"]), "holds '03/04/2025' in row 2"),
        (np.array(["2025-03-02", ""]), "is blank in row 2"),
        (np.array([3, 4]), "holds '3' in row 1"),
        (pd.date_range("1990-01-01", periods=1001, freq="W").to_numpy(), "1,001 weeks, past the limit"),
    ],
)
def test_a_value_that_is_not_a_time_is_refused(values, message):
    with pytest.raises(cutline.InputError, match=message):
        periods(values)
