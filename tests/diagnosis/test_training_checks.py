"""Overfitting and leaks: found where they are, and not claimed where they are not."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.data.decisions import Decisions
from cutline.diagnosis.overfitting import parting_step
from cutline.diagnosis.slices import worst_slices
from cutline.diagnosis.study import Study
from cutline.reading.training_files import Training
from made import multilabel


def history(validation):
    steps = np.arange(1, len(validation) + 1)
    return pd.DataFrame({"step": steps, "train": 1 / steps, "validation": validation})


def converged(steps, rng, jitter=0.02):
    return (0.3 + 0.5 * np.exp(-8 * np.arange(steps) / steps)) * (1 + jitter * rng.normal(size=steps))


@pytest.mark.slow
@pytest.mark.parametrize("steps", [5, 10, 20, 50, 200])
def test_a_converged_loss_that_jitters_is_seldom_called_overfit(steps):
    rng = np.random.default_rng(steps)
    assert np.mean([parting_step(history(converged(steps, rng))) is not None for _ in range(200)]) < 0.05


@pytest.mark.parametrize("steps", [6, 20, 200])
@pytest.mark.slow
def test_a_loss_that_climbs_by_a_fifth_is_found_through_its_jitter(steps):
    rng, climb = np.random.default_rng(steps), 1 + 0.2 * np.linspace(-1, 1, steps).clip(0)
    assert np.mean([parting_step(history(converged(steps, rng) * climb)) is not None for _ in range(50)]) > 0.8


def test_a_few_epochs_that_turn_upward_are_found():
    assert parting_step(history([0.9, 0.35, 0.33, 0.36, 0.39])) == 3


def study_with(columns, training_columns, **more):
    data = cutline.Predictions(*multilabel(100), columns=columns)._dataset
    return Study(
        "",
        data,
        training=Training(None, {name: np.array(values) for name, values in training_columns.items()}, 300),
        **more,
    )


def codes(study):
    return {finding.code for finding in study.evaluate(Decisions.of(study.data)).findings}


def texts(word, count):
    return [f"{word} {number}" for number in range(count)]


@pytest.mark.parametrize(
    ("columns", "training_columns", "leaks"),
    [
        ({"id": np.random.default_rng(0).permutation(100)}, {"id": range(300)}, False),
        ({"id": texts("row", 100), "text": texts("a", 100)}, {"id": texts("row", 300), "text": texts("b", 300)}, False),
        ({"id": range(5, 505, 5), "text": texts("a", 100)}, {"id": range(300), "text": texts("b", 300)}, False),
        ({"id": range(100), "text": texts("a", 100)}, {"id": range(300), "text": texts("A", 300)}, True),
        ({"id": range(290, 390)}, {"id": range(300)}, True),
        (
            {"patient_id": np.arange(100) // 2, "text": texts("a", 100)},
            {"patient_id": np.arange(300) // 2, "text": texts("b", 300)},
            True,
        ),
    ],
)
def test_row_numbers_that_restart_are_no_leak_but_shared_texts_and_patients_are(columns, training_columns, leaks):
    assert ("possible-leakage" in codes(study_with(columns, training_columns))) == leaks


def test_only_what_could_be_checked_is_reported_as_checked():
    def made(study):
        return [check.how for check in study.checks(Decisions.of(study.data)) if check.was_made]

    assert made(study_with({"id": range(100)}, {"id": range(300)})) == []
    by_text, *losses = made(study_with({"text": texts("a", 100)}, {"text": texts("b", 300)}, history=history([1, 0.9])))
    assert "'text'" in by_text and len(losses) == 2


def test_the_data_is_not_its_own_test_file():
    scores, truth = multilabel()
    data, shuffled, other = (
        cutline.Predictions(*pair)._dataset
        for pair in ((scores, truth), (scores[::-1], truth[::-1]), multilabel(seed=1))
    )
    assert "test-not-held-out" in codes(Study("", data, shuffled)) - codes(Study("", data, other))


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (1_700_010_000 + np.arange(200), "1700010000 to under 1700010024"),
        (39575.27 + np.arange(200), "39575.27 to under 39599.27"),
        (np.datetime64("2024-01-01", "ns") + np.arange(200).astype("m8[m]"), "2024-01-01 to under 2024-01-01T00:24"),
    ],
)
def test_ranges_are_named_by_the_users_own_values(values, first):
    data = cutline.Predictions(*multilabel(), columns={"at": values})._dataset
    names = worst_slices(Decisions.of(data), "at", None)["slice"]
    assert names.is_unique and first in set(names)
