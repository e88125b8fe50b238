"""Tuning like an earlier file."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import cutline
from cutline.api.predictions import dataset_of
from cutline.cli.main import main
from cutline.data.population import Population
from cutline.rule.record import LabelRecord, TuningSettings, WorkspaceRecord
from cutline.tuning.changes import changed_data
from made import NAMES, multilabel, wide


def rows(seed, shift=0.0, order=slice(None)):
    scores, truth = multilabel(2000, seed=seed)
    columns = {"lang": np.array(["de", "tr"])[np.arange(2000) % 2], "patient": np.arange(2000) // 2}
    return cutline.Predictions((scores + shift)[:, order], truth[:, order], names=NAMES[order], columns=columns)


SETTINGS = {"review": "recall>=0.97", "by": "lang", "confidence": 0.8, "groups": "patient", "seed": 3}
GOALS = {"anger": "precision>=0.9", "fear": "fixed:0.35", "*": "f2"}


@pytest.mark.slow
def test_like_equals_giving_every_setting_again_whatever_the_order_of_labels(tmp_path):
    cutline.tune(rows(0), GOALS, prevalence={"joy": 0.1}, **SETTINGS).save(tmp_path / "old.json")
    new = rows(1, shift=1, order=slice(None, None, -1))
    with pytest.warns(UserWarning, match="follow the new order"):
        again = cutline.tune(new, like=tmp_path / "old.json").to_dict()
    assert [again["findings"].pop()["code"] for _ in range(2)] == ["thresholds-moved", "columns-reordered"]
    assert again == cutline.tune(new, GOALS, prevalence={"joy": 0.1}, **SETTINGS).to_dict()


def test_two_classes_that_changed_places_are_noticed():
    scores, truth = (part[:, 0] for part in multilabel(500, 1))
    frame, classes = pd.DataFrame({"ham": -scores, "spam": scores}), np.where(truth, "spam", "ham")
    old = cutline.tune(cutline.Predictions(frame, classes, positive="spam"))
    assert "reordered" not in str(cutline.tune(cutline.Predictions(frame, classes), like=old).findings)
    with pytest.warns(UserWarning, match="now 'spam' and 'ham'"):
        assert cutline.tune(cutline.Predictions(frame[["spam", "ham"]], classes), like=old).thresholds == old.thresholds


def test_what_is_given_wins_and_a_lock_stays_unless_it_is_named():
    old = cutline.tune(rows(0), GOALS, confidence=0.9)
    assert [label.goal for label in cutline.tune(rows(1), "mcc", like=old).labels] == [
        "mcc",
        "fixed:0.35",
        "mcc",
        "mcc",
    ]
    again = cutline.tune(rows(1), {"fear": "f1"}, like=old, confidence=0.7)
    assert [label.goal for label in again.labels] == ["precision>=0.9", "f1", "f2", "f2"]
    assert again.to_dict()["tuning"]["confidence"] == 0.7


def test_a_lock_from_the_dashboard_keeps_every_cut_and_a_moved_slider_is_tuned_again():
    old = cutline.tune(rows(0), "f2", review="recall>=0.99", by="lang")
    moved = tuple(LabelRecord(goal="fixed:0.5") for _ in old.names)
    workspace = WorkspaceRecord(goal="f2", own_goals={"joy": "mcc"}, review="recall>=0.99", locked=("fear",))
    old = cutline.Thresholds(old.rule, replace(old.record, labels=moved, settings=TuningSettings(workspace=workspace)))
    again = cutline.tune(rows(1, shift=2), like=old)
    assert (again.rule.cuts == old.rule.cuts).all(axis=(0, 1)).tolist() == [False, True, False, False]
    assert [label.goal for label in again.labels][2:] == ["mcc", "f2"]


def test_scores_of_another_kind_are_tuned_in_their_own_units():
    scores, truth = multilabel(2000)
    old = cutline.tune(cutline.Predictions(scores, truth), "recall>=0.9")
    again = cutline.tune(cutline.Predictions(expit(scores), truth), like=old)
    assert again.kind == "probabilities" and "changes 0 decisions" in again.findings[-1]["message"]


@pytest.mark.parametrize("setting", ["groups", "weight", "by"])
def test_a_recorded_column_that_is_missing_is_an_error(setting):
    old = cutline.tune(rows(0), **{setting: "lang" if setting == "by" else "patient"})
    with pytest.raises(cutline.InputError, match=r"'lang'|'patient'"):
        cutline.tune(cutline.Predictions(*multilabel(), names=NAMES), like=old)


@pytest.mark.slow
def test_the_command_reads_as_last_time_and_says_what_moved(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("first", 0), ("second", 1)):
        scores, truth = (part[:, 0] for part in multilabel(2000, 1, seed))
        classes = np.where(truth, "cat", "dog")
        pd.DataFrame({"score_a": scores + seed, "score_b": -scores, "label": classes}).to_csv(
            f"{name}.csv", index=False
        )
    reading = ["--column", "score_a", "--positive", "cat", "--scores-are", "raw"]
    assert main(["tune", "first.csv", *reading, "--goal", "recall>=0.9", "--out", "old.json"]) == 0
    capsys.readouterr()
    assert main(["tune", "second.csv", "--like", "old.json", "--out", "new.json", "--json"]) == 0
    moved = json.loads(capsys.readouterr().out)["moved"]
    old, new = (cutline.Thresholds.load(name) for name in ("old.json", "new.json"))
    assert new.to_dict()["reading"] == {"column": "score_a", "positive": "cat", "scores_are": "raw"}
    assert moved["rows_changed"] == (old.apply(scores + 1) != new.apply(scores + 1)).sum() > 0
    before = moved["labels"][0]["figures"]["recall"]["before"]
    assert before == pytest.approx(metrics.recall_score(truth, old.apply(scores + 1)), abs=1e-6)
    assert main(["tune", "second.csv", "--like", "old.json"]) == 0
    assert "decisions changed" in capsys.readouterr().out
    assert main(["tune", "second.csv", "--like", "old.json", "--out", "old.json"]) == 2


@pytest.mark.parametrize("shift", [0.3, 4])
@pytest.mark.slow
def test_a_summary_counts_the_changed_decisions_as_its_rows_do(tmp_path, shift):
    old, (scores, truth) = cutline.tune(rows(0), review="recall>=0.97"), multilabel(2000, seed=1)
    wide(scores + shift, truth).to_parquet(tmp_path / "shard.parquet")
    summary = cutline.summarize([tmp_path / "shard.parquet"])
    old = cutline.tune(summary, like=old, goal="f0.5", review="recall>=0.9" if shift < 1 else "recall>=0.5")
    new = cutline.tune(summary, like=old, goal="f2", review="recall>=0.99")
    outcomes = [2 * chosen.apply(scores + shift) + chosen.for_review(scores + shift) for chosen in (old, new)]
    assert f"changes {(outcomes[0] != outcomes[1]).sum():,} decisions" in new.findings[-1]["message"]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.slow
def test_a_prevalence_that_was_set_on_a_sample_is_inherited_by_any_sample(weight):
    def sample(seed):
        columns = {"cutline_weight": np.random.default_rng(seed).uniform(1, 5, 600), "w": np.ones(600)}
        return cutline.Predictions(*multilabel(600, 1, seed), columns=columns)

    old = cutline.tune(sample(0), prevalence=0.02, weight=weight)

    assert cutline.tune(sample(0), like=old).thresholds == old.thresholds
    again = cutline.tune(sample(1), like=old)
    assert again.thresholds == cutline.tune(sample(1), prevalence=0.02, weight=weight).thresholds


def codes_of(chosen):
    return [finding["code"] for finding in chosen.findings]


def weighted_sample(weights):
    return cutline.Predictions(*multilabel(600, 1, seed=1), columns={"cutline_weight": weights})


@pytest.mark.parametrize(
    ("new", "options", "cause"),
    [
        (weighted_sample(1.0 + np.arange(600) % 3), {}, "uneven weights"),
        (weighted_sample(np.ones(600)), {"prevalence": 0.1}, "a prevalence"),
        (cutline.Predictions(*multilabel(600, 1, seed=1)), {"weight": 1.0 + np.arange(600) % 3}, "rows are weighted"),
    ],
)
def test_an_inherited_guarantee_that_cannot_be_given_is_dropped_and_a_requested_one_is_refused(new, options, cause):
    old = cutline.tune(cutline.Predictions(*multilabel(600, 1)), "flagged<=20%", confidence=0.9)
    again = cutline.tune(new, like=old, **options)
    assert again.thresholds == cutline.tune(new, "flagged<=20%", **options).thresholds
    assert again.to_dict()["tuning"]["confidence"] is None and "promise" not in codes_of(again)
    warning = again.findings[codes_of(again).index("guarantee-dropped")]
    assert warning["severity"] == "warning" and cause in warning["message"]
    with pytest.raises(cutline.InputError, match="a guarantee needs unweighted rows"):
        cutline.tune(new, like=old, confidence=0.9, **options)


@pytest.mark.parametrize("weight", [1.0, 40.0])
def test_a_sample_with_equal_weights_keeps_the_guarantee_of_its_number_of_rows(weight):
    settings = {"goal": "precision>=0.85", "review": "flagged<=10%", "confidence": 0.9}
    unweighted = cutline.tune(cutline.Predictions(*multilabel(600, 1, seed=1)), **settings)
    sample = weighted_sample(np.full(600, weight))
    again = cutline.tune(sample, like=unweighted)
    np.testing.assert_array_equal(again.rule.cuts, unweighted.rule.cuts)
    assert "promise" in codes_of(again) and "guarantee-dropped" not in codes_of(again)
    assert changed_data(dataset_of(sample).with_population(Population()), again) == []
