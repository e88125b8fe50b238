"""Scores of which the low ones were not saved, or were saved as 0."""

import json

import numpy as np
import pytest
from scipy.special import expit

import cutline
from cutline.api.inputs import open_data
from cutline.data.summary import Summary
from cutline.data.truncation import truncation_of
from cutline.tuning.goals import parse_goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.reachable import reachable_goal

RNG = np.random.default_rng(0)
TRUTH = RNG.random((1500, 2)) < 0.3
LOGITS = RNG.normal(size=TRUTH.shape) + 3.5 * TRUTH - 3
FULL = expit(LOGITS)
ZEROED = np.where(FULL > 0.5, FULL, 0)
SIDE = RNG.choice(["left", "right"], len(TRUTH))


def predictions(scores=ZEROED, **options):
    return cutline.Predictions(scores, TRUTH, names=["a", "b"], columns={"side": SIDE}, **options)


def messages(chosen):
    return [finding["message"] for finding in chosen.findings if finding["code"] == "truncated-scores"]


def saved_as_dictionaries(path, is_saved):
    rows = [
        {
            "scores": {name: float(score) for name, score, on in zip("ab", scores, saved, strict=True) if on},
            "labels": [name for name, on in zip("ab", truth, strict=True) if on],
        }
        for scores, saved, truth in zip(FULL, is_saved, TRUTH, strict=True)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return cutline.load(path)


@pytest.mark.parametrize(
    "options", [{}, {"method": "exact"}, {"shared": True}, {"by": "side"}, {"by": "side", "method": "exact"}], ids=str
)
@pytest.mark.parametrize(
    ("goal", "confidence"),
    [
        ("precision>=0.9", 0.9),
        ("cost:fp=1,fn=50", None),
        ("recall>=0.95", None),
        ("micro-f1", None),
        ("f2 and fpr<=0.5", 0.9),
        ("flagged<=60%", None),
    ],
)
def test_the_thresholds_decide_the_same_on_the_full_scores(goal, confidence, options):
    chosen = cutline.tune(predictions(), goal, confidence=confidence, **options)
    thresholds = chosen.rule.thresholds
    assert thresholds.min() == 0.5
    assert len(messages(chosen)) == 1
    assert all(label.band is None or label.band[0] >= 0.5 for label in chosen.record.labels)
    assert bool(chosen.unmet) == (goal == "recall>=0.95")


@pytest.mark.parametrize("review", ["recall>=0.99", "flagged<=50%", "f2"])
def test_review_thresholds_stay_above_the_unsaved_scores(review):
    chosen = cutline.tune(predictions(), "fixed:0.9", review=review)
    assert chosen.rule.thresholds[0, 1].tolist() == [0.5, 0.5]


def test_an_unmet_goal_names_the_cause_and_the_remedy(tmp_path):
    chosen = cutline.tune(saved_as_dictionaries(tmp_path / "top.jsonl", FULL > 0.5), "recall>=0.95")
    recall = (FULL[TRUTH[:, 0], 0] > 0.5).mean()
    assert chosen.thresholds == {"a": 0.5, "b": 0.5}
    assert f"The best recall on these rows is {recall:.3f}" in chosen.unmet["a"]
    assert f"{1 - recall:.0%} of the positives" in chosen.unmet["a"]
    assert "Save all scores" in chosen.unmet["a"]
    assert len(messages(chosen)) == 1
    assert "at most their top" not in messages(chosen)[0]


def test_top_k_scores_must_be_cut_the_same_way_later(tmp_path):
    is_top = FULL.max(axis=1, keepdims=True) == FULL
    chosen = cutline.tune(saved_as_dictionaries(tmp_path / "top.jsonl", is_top), "recall>=1")
    lowest = FULL[is_top].min()
    assert all(0.97 * lowest < threshold < lowest for threshold in chosen.thresholds.values())
    assert "new rows are cut to their top 1" in messages(chosen)[0]


def test_the_best_reachable_recall_is_that_of_the_saved_scores():
    found = reachable_goal([RankedRows(open_data(predictions()))], 0, parse_goal("recall>=0.95"))
    assert found.goal.text == f"recall>={int(100 * (FULL[TRUTH[:, 0], 0] > 0.5).mean())}%"


def test_a_fixed_threshold_stays_where_it_is_with_a_warning():
    chosen = cutline.tune(predictions(), {"a": "fixed:0.2", "b": "recall>=1"})
    assert chosen.thresholds == {"a": 0.2, "b": 0.5}
    findings = cutline.evaluate(predictions(), chosen).findings
    assert [finding.labels for finding in findings if finding.code == "truncated-scores"] == [(), ("a",)]


def test_spans_whose_low_scores_were_dropped_have_a_floor(tmp_path):
    span = {"start": 0, "end": 4, "label": "PER"}
    rows = [
        {"text": "Anna ran", "gold": [span] * is_true, "predicted": [span | {"score": score}] * (score > 0.5)}
        for score, is_true in zip(FULL[:, 0].tolist(), TRUTH[:, 0].tolist(), strict=True)
    ]
    (tmp_path / "spans.jsonl").write_text("\n".join(map(json.dumps, rows)))
    chosen = cutline.tune(cutline.load(tmp_path / "spans.jsonl"), "recall>=0.95")
    assert chosen.thresholds == {"PER": 0.5}
    assert "Save all scores" in chosen.unmet["PER"]


def test_each_label_may_have_its_own_cut_off():
    chosen = cutline.tune(predictions(np.where(np.array([0.1, 0.6]) < FULL, FULL, 0)), "cost:fp=1,fn=1000")
    assert chosen.thresholds == pytest.approx({"a": 0.1, "b": 0.6}, abs=0.005)


@pytest.mark.parametrize("scores", [ZEROED, np.where(LOGITS > 0, LOGITS, -1e4)], ids=["probabilities", "logits"])
def test_a_summary_has_the_same_floor(scores):
    summary = Summary.of(open_data(predictions(scores)), np.arange(len(TRUTH)) % 5)
    assert summary.scale.thresholds(truncation_of(summary).floors).tolist() == [0.5, 0.5]


def test_scores_without_truth_have_a_floor():
    chosen = cutline.tune(ZEROED, "flagged<=60%")
    assert list(chosen.thresholds.values()) == [0.5, 0.5]
    assert messages(chosen)


@pytest.mark.parametrize(
    ("scores", "kind", "cut_off"),
    [
        (np.where(FULL >= 0.3, FULL.round(2), 0), "probabilities", 0.3),
        (ZEROED.astype(np.float16), "probabilities", 0.5),
        (np.where(FULL > 0.05, FULL, 0), "probabilities", 0.05),
        (np.where(LOGITS > 0, np.log(FULL), -np.inf), "logprobs", 0.5),
        (np.where(LOGITS > 0, LOGITS + 3, 0), "raw", 3),
    ],
)
def test_the_floor_flags_every_saved_score_and_little_else(scores, kind, cut_off):
    chosen = cutline.tune(predictions(scores, kind=kind), "recall>=0.999", confidence=0.9)
    assert chosen.thresholds == pytest.approx({"a": cut_off, "b": cut_off}, rel=0.02)
    assert (chosen.apply(scores) == (scores > scores.min())).all()


def healthy_scores():
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.7, 1, (*FULL.shape, 5))
    with np.errstate(over="ignore"):
        saturated = 1 / (1 + np.exp(-60 * LOGITS.astype(np.float32)))
    return {
        "hard predictions": (FULL > 0.5).astype(float),
        "votes": rng.binomial(10, FULL) / 10,
        "weighted votes": (weights * (rng.random(weights.shape) < FULL[..., None])).sum(axis=2) / weights.sum(axis=2),
        "a large forest's votes": rng.binomial(100, FULL) / 100,
        "a judge's confidences": np.where(FULL > 0.5, (FULL * 20).round() / 20, 0),
        "rounded": expit(3 * LOGITS).round(3),
        "saturated": saturated,
        "clipped": np.clip(LOGITS / 4 + 0.3, 0, 1),
        "counts": rng.poisson(40 * FULL).astype(float),
    }


def test_true_zeros_are_not_taken_for_truncation():
    for name, scores in healthy_scores().items():
        assert (scores == 0).any(), name
        assert not len(truncation_of(open_data(predictions(scores))).labels), name


@pytest.mark.parametrize("review", ["flagged<=50%", "flagged<=3%", "recall>=0.99"])
def test_no_review_threshold_or_shared_baseline_lies_under_the_saved_scores(review):
    chosen = cutline.tune(predictions(), "precision>=0.995", review=review)
    assert not chosen.for_review(FULL)[FULL < 0.49].any() and chosen.expected["shared"]["threshold"] > 0.49


def test_a_fixed_threshold_under_the_saved_scores_stays_and_is_warned_of():
    chosen = cutline.tune(predictions(), "fixed:0.1")
    assert chosen.thresholds == {"a": 0.1, "b": 0.1} and "where no scores were saved" in " ".join(messages(chosen))
