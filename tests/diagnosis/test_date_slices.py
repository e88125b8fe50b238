"""A column of dates is sliced by a period on the Diagnose page, and by its exact values in a rule."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.data.decisions import Decisions
from cutline.diagnosis.slices import worst_slices
from made import multilabel

ROWS = 900
FORMS = {
    "times": lambda times: times.to_numpy(),
    "dates as text": lambda times: times.strftime("%Y-%m-%d"),
    "times with a zone": lambda times: times.tz_localize("UTC").astype(str),
    "date objects": lambda times: times.date,
    "Unix timestamps": lambda times: times.to_numpy().astype("M8[s]").astype(np.int64),
}


def times_over(days):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(np.arange(ROWS) * days * 86_400 // ROWS, "s")


def rows_by_slice(values):
    data = cutline.Predictions(*multilabel(ROWS), columns={"when": values})._dataset
    return worst_slices(Decisions.of(data), "when", None).set_index("slice").rows.sort_index()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("days", "first", "period"),
    [(10, "2021-03-01", "D"), (70, "week of 2021-03-01", "W"), (400, "2021-03", "M"), (1500, "2021", "Y")],
)
def test_the_period_suits_the_range_of_dates(days, first, period, form):
    times = times_over(days)
    rows = rows_by_slice(FORMS[form](times))
    assert rows.index[0] == first
    assert rows.tolist() == times.to_period(period).value_counts().sort_index().tolist()


@pytest.mark.parametrize("blank", ["", None])
def test_blank_dates_are_a_slice_of_their_own(blank):
    rows = rows_by_slice([blank] * 5 + list(times_over(400).strftime("%Y-%m-%d"))[5:])
    assert rows["(blank)"] == 5 and "2021-03" in rows


def test_times_within_one_day_are_cut_into_ranges():
    assert len(rows_by_slice(times_over(1).astype(str))) == 8


def test_a_rule_by_date_keeps_its_exact_dates_and_warns_that_they_will_not_recur():
    dates = list(times_over(3).strftime("%Y-%m-%d"))
    predictions = cutline.Predictions(*multilabel(ROWS, 1), columns={"day": dates})
    thresholds = cutline.tune(predictions, by="day")
    assert thresholds.rule.slices == tuple(sorted(set(dates)))
    for findings in (thresholds.record.findings, cutline.evaluate(predictions, thresholds).findings):
        assert "sliced-by-date" in {finding.code for finding in findings}


@pytest.mark.parametrize("versions", [["2024-01-01-preview", "2024-02-01-preview"], ["2024.1", "2024.2"]])
def test_versions_are_not_taken_for_dates(versions):
    predictions = cutline.Predictions(*multilabel(100, 1), columns={"version": versions * 50})
    assert "sliced-by-date" not in {finding.code for finding in cutline.tune(predictions, by="version").record.findings}
