"""Tuning for a budget on scores that have no truth."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import cutline
import made

SCORES, TRUTH = made.multilabel(4000)
LANGUAGE = np.array(["de", "tr"] * 2000)


def numbers_needing_truth(document):
    """Return every place where the file gives a number that only truth could supply."""
    keys = "precision|recall|f1|tp|fp|fn|tn|negatives|positives|roc_auc|missed|accuracy_when_answered|gain"
    return re.findall(rf'"(?:{keys})": [\[\d]', json.dumps(document))


@pytest.mark.parametrize(
    "settings", [{}, {"confidence": 0.9}, {"shared": True}, {"review": "flagged<=5%"}, {"by": LANGUAGE}]
)
@pytest.mark.slow
def test_a_budget_is_met_as_with_truth_and_nothing_else_is_estimated(settings):
    chosen = cutline.tune(SCORES, "flagged<=3%", **settings)
    flagged = chosen.apply(SCORES, by=settings.get("by")).mean(axis=0)
    assert flagged.max() <= 0.03 and flagged.min() > 0.02
    if not settings:
        assert (chosen.apply(SCORES) == (np.sort(SCORES, axis=0)[-121] < SCORES)).all()
    assert numbers_needing_truth(chosen.to_dict()) == [] and numbers_needing_truth(
        cutline.tune(cutline.Predictions(SCORES, TRUTH)).to_dict()
    )
    assert chosen.expected["labels"]["label_0"]["flagged"] == pytest.approx(flagged[0], abs=0.005)


def test_such_thresholds_are_watched_and_checked_like_any_other():
    chosen, (scores, truth) = cutline.tune(SCORES, "flagged<=3%"), made.multilabel(4000, seed=1)
    assert [cutline.check(scores + move, chosen).passed for move in (0, 2)] == [True, False]
    assert cutline.check(scores, chosen).to_dict()["labels"][0]["likely_precision"] is None
    assert cutline.check(cutline.Predictions(scores, truth), chosen).passed
    assert len(cutline.sample(scores, chosen, 50)) == 50


@pytest.fixture
def live(folder):
    made.wide(SCORES, TRUTH).to_csv("val.csv", index=False)
    made.wide(SCORES + 2, TRUTH).filter(like="logit").assign(language=LANGUAGE).to_csv("live.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--by", "language"], ["--review", "flagged<=5%"]])
def test_the_command_brings_a_broken_budget_back(live, cli, more):
    cli("tune", "val.csv", "--goal", "flagged<=3%", "--prevalence", 0.3, "--out", "old.json")
    assert cli("check", "live.csv", "--thresholds", "old.json").status == 1
    outcome = cli("tune", "live.csv", "--like", "old.json", "--out", "new.json", *more)
    assert outcome.status == 0 and "nothing is known of precision" in " ".join(outcome.out.split())
    assert cli("check", "live.csv", "--thresholds", "new.json").status == 0
    made.wide(SCORES + 2, TRUTH).assign(language=LANGUAGE).to_csv("later.csv", index=False)
    for command in (["report", "--out", "r.html"], ["evaluate"], ["check"]):
        assert cli(*command, "later.csv", "--thresholds", "new.json").status == 0


@pytest.mark.slow
def test_a_summary_of_shards_with_no_truth_takes_a_budget(live, cli):
    cli("summarize", "live.csv", "--out", "live.npz")
    assert cli("tune", "live.npz", "--goal", "flagged<=3%", "--out", "t.json").status == 0
    flagged = cutline.Thresholds.load("t.json").apply(SCORES + 2).mean(axis=0)
    assert flagged.max() <= 0.03 and flagged.min() > 0.028


def test_a_multi_class_budget_needs_no_truth():
    scores = np.exp(made.multiclass(2000)[0])
    chosen = cutline.tune(pd.DataFrame(scores / scores.sum(axis=1, keepdims=True)), "flagged<=10%")
    assert chosen.task == "multiclass" and numbers_needing_truth(chosen.to_dict()) == []
    assert chosen.apply(scores / scores.sum(axis=1, keepdims=True)).mean(axis=0).tolist() == [0.1] * 4


@pytest.mark.parametrize(
    "more",
    [
        [],
        ["--goal", "f2 and flagged<=3%"],
        ["--goal", "flagged<=3%", "--label-goal", "joy", "recall>=0.9"],
        ["--goal", "flagged<=3%", "--review", "recall>=0.9"],
        ["--goal", "flagged<=3%", "--prevalence", 0.1],
    ],
)
@pytest.mark.slow
def test_what_needs_truth_is_refused(live, cli, more):
    pd.read_csv("live.csv").drop(columns="language").to_csv("live.csv", index=False)
    outcome = cli("tune", "live.csv", *more)
    assert outcome.status == 2 and "no truth" in outcome.err


def test_no_slice_is_said_to_lack_positives_when_there_is_no_truth():
    chosen = cutline.tune(SCORES, "flagged<=3%", by=LANGUAGE)
    assert [finding["code"] for finding in chosen.findings] == ["goals-add-up", "no-truth"]
