"""How many more labelled rows an unmet guarantee asks for."""

import re

import numpy as np
import pytest

import cutline
from cutline.api.inputs import open_data
from cutline.tuning.goals import parse_goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import CutSearch, SearchPlan


def note_on(logits, truth, goal):
    """Return the note on the goal at 90% confidence, or None if it is met."""
    rows = RankedRows(open_data(cutline.Predictions(logits, truth, kind="logits")))
    search = CutSearch(SearchPlan([parse_goal(goal)], 0.9), rows)
    assert len(search.cuts) == 1
    return search.unmet.get(0)


def drawn(rng, rows, separation=3.0):
    truth = rng.random(rows) < 0.1
    return rng.normal(size=rows) + separation * truth - 2, truth


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["precision>=0.9", "recall>=0.97", "npv>=0.995", "recall>=0.85 and precision>=0.6"])
def test_labelling_that_many_rows_usually_gives_the_guarantee_and_far_fewer_do_not(goal):
    rng, is_met = np.random.default_rng(0), {1.0: [], 0.1: []}
    for _ in range(60):
        first = drawn(rng, 200)
        asked = re.search(r"([\d,]+) more labelled rows", note_on(*first, goal) or "")
        for share, results in is_met.items() if asked else ():
            more = drawn(rng, min(int(share * int(asked[1].replace(",", ""))), 30_000))
            results.append(note_on(*map(np.concatenate, zip(first, more, strict=True)), goal) is None)
    assert len(is_met[1.0]) >= 20
    assert np.mean(is_met[1.0]) >= 0.45
    assert np.mean(is_met[0.1]) <= 0.35


def test_a_false_positive_rate_asks_for_the_rows_that_hold_enough_negatives():
    truth = np.arange(100) < 50  # 0.99 ** 230 is the first power under 0.1, so 180 negatives are missing
    assert "about 360 more labelled rows." in note_on(np.linspace(3, -3, 100), truth, "fpr<=0.01")


@pytest.mark.parametrize(
    ("truth", "goal", "words"),
    [
        ([0, 1] * 50, "precision>=0.9", "no number of rows like them would guarantee it"),
        ([1] * 50 + [0] * 50, "recall>=1", "No number of rows can guarantee"),
        ([0] * 100, "recall>=0.95", "at least 45 positives"),
        ([1] * 2 + [0] * 98, "precision>=0.9", "no number will be enough"),
    ],
)
def test_the_note_says_when_more_rows_cannot_be_counted_on(truth, goal, words):
    assert words in note_on(np.linspace(3, -3, 100), np.array(truth), goal)
