"""The search against brute force, and the estimate against new rows."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics

import cutline
from made import NAMES, multiclass, multilabel, span_rows, tables


def share(top, bottom):
    return top / bottom if bottom else 0.0


def rates(positive, flags):
    tp, fp = (positive & flags).sum(), (~positive & flags).sum()
    return {
        "precision": share(tp, flags.sum()),
        "recall": share(tp, positive.sum()),
        "fpr": share(fp, (~positive).sum()),
        "flagged": flags.mean(),
    }


def f_beta(beta):
    return lambda positive, flags: share(
        (1 + beta**2) * (positive & flags).sum(), beta**2 * positive.sum() + flags.sum()
    )


OBJECTIVES = {
    "f1": f_beta(1),
    "f0.5": f_beta(0.5),
    "mcc": lambda positive, flags: np.corrcoef(positive, flags)[0, 1] if positive.std() and flags.std() else 0.0,
    "youden": lambda positive, flags: rates(positive, flags)["recall"] - rates(positive, flags)["fpr"],
    "cost:fp=1,fn=3": lambda positive, flags: -float((~positive & flags).sum() + 3 * (positive & ~flags).sum()),
}
small = tables(most_rows=14, most_labels=3, least_rows=2)


def every_cut(scores):
    return [-np.inf, *np.unique(scores)]


def tuned(table, goal, **keywords):
    chosen = cutline.tune(cutline.Predictions(*table, kind="logits"), goal, **keywords)
    return chosen, chosen.apply(table[0]), table[0].astype(float), table[1] == 1


@pytest.mark.slow
@given(small, st.sampled_from(list(OBJECTIVES)))
def test_exact_search_equals_brute_force(table, goal):
    _, flagged, scores, truth = tuned(table, goal, method="exact")
    for column, positive, flags in zip(scores.T, truth.T, flagged.T, strict=True):
        if positive.any():
            assert OBJECTIVES[goal](positive, flags) == pytest.approx(
                max(OBJECTIVES[goal](positive, column > cut) for cut in every_cut(column))
            )


@pytest.mark.slow
@given(tables(most_rows=40, least_rows=2), st.sampled_from(list(OBJECTIVES)))
def test_shared_search_equals_brute_force(table, goal):
    chosen, flagged, scores, truth = tuned(table, goal, shared=True)

    def objective(all_flags):
        return np.mean(list(map(OBJECTIVES[goal], truth.T, all_flags.T)))

    assert len(set(chosen.thresholds.values())) == 1
    assert objective(flagged) == pytest.approx(max(objective(scores > cut) for cut in every_cut(scores)))


@pytest.mark.slow
@given(tables(most_rows=7, most_labels=3, least_rows=2))
def test_micro_f1_equals_brute_force(table):
    _, flagged, scores, truth = tuned(table, "micro-f1", method="exact")
    best = max(f_beta(1)(truth, scores > cuts) for cuts in itertools.product(*map(every_cut, scores.T)))
    assert f_beta(1)(truth, flagged) == pytest.approx(best)


@pytest.mark.slow
@given(small, st.sampled_from([*OBJECTIVES, "micro-f1"]), st.sampled_from(["logits", "probabilities", "raw"]))
def test_robust_cuts_keep_clear_of_the_scores_and_survive_a_file(tmp_path, table, goal, kind):
    scores = (np.tanh(table[0]) + 1) / 2 if kind == "probabilities" else table[0]
    predictions = cutline.Predictions(scores, table[1], kind=kind)
    chosen = cutline.tune(predictions, goal)
    chosen.save(tmp_path / "thresholds.json")
    again = cutline.Thresholds.load(tmp_path / "thresholds.json")
    assert again == chosen
    np.testing.assert_array_equal(
        (again.apply(scores) & (table[1] == 1)).sum(0), cutline.evaluate(predictions, chosen).per_label.tp
    )
    if kind == "logits" and table[1].any():
        assert not (scores.astype(float) == [label.cut for label in chosen.labels]).any()


@pytest.mark.slow
def test_the_default_beats_the_in_sample_optimum_and_its_estimate_is_honest():
    gains, errors, covered, optimism = [], [], [], []
    for seed in range(12):
        scores, truth = multilabel(11_000, 30, seed, prevalence=0.02, separation=2.2)
        scores = scores * np.linspace(0.7, 1.4, 30) + np.linspace(-1, 1, 30)
        fit = cutline.Predictions(scores[:1000], truth[:1000])
        robust, exact = (cutline.tune(fit, method=method) for method in ("robust", "exact"))
        robust_f1, exact_f1 = (
            metrics.f1_score(truth[1000:], chosen.apply(scores[1000:]), average="macro") for chosen in (robust, exact)
        )
        low, high = robust.expected["macro"]["intervals"]["f1"]
        gains.append(robust_f1 - exact_f1)
        errors.append(robust.expected["macro"]["f1"] - robust_f1)
        covered.append(low < robust_f1 < high)
        optimism.append(exact.expected["in_sample"]["macro"]["f1"] - exact_f1)
    assert np.mean(gains) > 0.015 and sum(covered) >= 10
    assert abs(np.mean(errors)) < 0.02 and np.mean(optimism) > 0.05


def test_the_observed_counts_overrule_a_model_that_they_contradict():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=50_000)
    truth = rng.random(50_000) < np.where((scores > 0.3) & (scores < 0.9), 0.9, 0.02)
    robust, exact = (cutline.tune(cutline.Predictions(scores, truth), method=m) for m in ("robust", "exact"))
    assert robust.expected["macro"]["f1"] > exact.expected["macro"]["f1"] - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["precision>=0.75", "recall>=0.85", "fpr<=0.05", "flagged<=20%"])
def test_a_guaranteed_constraint_holds_on_new_rows(goal):
    rng = np.random.default_rng(1)
    truth = rng.random((1000, 200)) < 0.2
    predictions = cutline.Predictions(rng.normal(size=truth.shape) + 2.2 * truth, truth, kind="raw")
    broken = []
    for confidence in (0.9, None):
        cuts = np.array(list(cutline.tune(predictions, goal, confidence=confidence).thresholds.values()))
        hits, false_flags = 0.2 * norm.sf(cuts - 2.2), 0.8 * norm.sf(cuts)
        failed = {
            "precision>=0.75": hits < 0.75 * (hits + false_flags),
            "recall>=0.85": hits < 0.85 * 0.2,
            "fpr<=0.05": false_flags > 0.05 * 0.8,
            "flagged<=20%": hits + false_flags > 0.2,
        }
        broken.append(failed[goal].mean())
        assert hits.mean() > 0.08
    assert broken[0] <= 0.14 < broken[1]


def test_an_unmet_guarantee_says_what_it_would_take_and_the_rest_are_tuned():
    scores, truth = multilabel(400)
    truth[np.flatnonzero(truth[:, 1])[12:], 1] = 0
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES), "recall>=0.95", confidence=0.9)
    assert list(chosen.unmet) == ["fear"]
    assert "33 more positives" in chosen.unmet["fear"]  # 0.95 ** 45 is the first power under 0.1
    assert chosen.apply(scores).mean(axis=0).tolist().count(1.0) == 1


def test_goals_mix_and_rare_labels_are_pooled():
    scores, truth = multilabel(600)
    truth[:, 3] = 0
    predictions = cutline.Predictions(scores, truth, names=NAMES)
    chosen = cutline.tune(predictions, {"anger": "recall>=0.99", "fear": "fixed:0.35", "*": "f1"})
    assert [label.status for label in chosen.labels] == ["tuned", "fixed", "tuned", "borrowed"]
    assert chosen.thresholds["fear"] == 0.35 and cutline.evaluate(predictions, chosen).per_label.recall["anger"] >= 0.99
    assert chosen.labels[2].band[0] < chosen.thresholds["joy"] < chosen.labels[2].band[1]
    assert chosen == cutline.tune(predictions, {"anger": "recall>=0.99", "fear": "fixed:0.35"})


def test_a_finding_says_when_tuning_does_not_help():
    scores, truth = multilabel(3000, 10, prevalence=0.5)
    assert "does-not-help" in str(cutline.tune(cutline.Predictions(scores, truth)).findings)
    assert "does-not-help" not in str(
        cutline.tune(cutline.Predictions(scores + np.linspace(-4, 4, 10), truth)).findings
    )


@pytest.mark.slow
def test_groups_keep_copies_out_of_the_estimate():
    scores, truth = multilabel(150, 30, prevalence=0.1, separation=1.2)
    copies = cutline.Predictions(scores.repeat(8, 0), truth.repeat(8, 0), columns={"patient": np.arange(150).repeat(8)})
    leaky, grouped = (cutline.tune(copies, method="exact", groups=g).expected["macro"]["f1"] for g in (None, "patient"))
    assert leaky > grouped + 0.05


def test_amounts_and_prevalence_move_a_cost_goal():
    scores, truth = multilabel(3000, 1)
    amount = np.random.default_rng(0).lognormal(2, 1, 3000)
    predictions, positive = cutline.Predictions(scores, truth), truth[:, 0] == 1

    def cost(flags):
        return 2 * (flags & ~positive).sum() + amount[~flags & positive].sum()

    chosen = cutline.tune(predictions, "cost:fp=2,fn=1", amount=amount, method="exact")
    assert cost(chosen.apply(scores)[:, 0]) == pytest.approx(min(cost(scores[:, 0] > cut) for cut in every_cut(scores)))
    # These scores are calibrated at a prevalence of 0.3, so the best thresholds are known.
    for prevalence, best in ((None, 0.2), (0.03, 1 / (1 + 4 * (0.03 / 0.97) / (0.3 / 0.7)))):
        threshold = cutline.tune(predictions, "cost:fp=1,fn=4", prevalence=prevalence).thresholds["positive"]
        assert threshold == pytest.approx(best, abs=0.06)


@pytest.mark.parametrize("goal", ["f1", "micro-f1", "precision>=0.85", "flagged<=10%", "cost:fp=3,fn=1"])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.slow
def test_every_task_tunes(tmp_path, goal, shared):
    (tmp_path / "spans.json").write_text(json.dumps(span_rows()))
    for predictions in (cutline.Predictions(*multiclass(500)), cutline.load(tmp_path / "spans.json")):
        chosen = cutline.tune(predictions, goal, shared=shared)
        result = cutline.evaluate(predictions, chosen)
        assert result.to_dict()["macro"]["f1"] == pytest.approx(chosen.expected["in_sample"]["macro"]["f1"], abs=1e-6)
        assert chosen.expected["macro"]["f1"] == pytest.approx(result.to_dict()["macro"]["f1"], abs=0.07)
        assert goal != "precision>=0.85" or (result.per_label.precision >= 0.85).all()
        assert goal != "flagged<=10%" or (result.per_label.tp + result.per_label.fp <= 0.1 * len(predictions)).all()


@pytest.mark.parametrize(
    ("goal", "keywords", "message"),
    [
        ("best", {}, "not a goal"),
        ("precision<=0.9", {}, "wrong way"),
        ("recall>=95", {}, "from 0 to 1"),
        ("cost:fp=-1,fn=2", {}, "neither negative"),
        ("fixed:2", {}, "from 0 to 1"),
        ({"glee": "f1"}, {}, "no label 'glee'"),
        ("f1", {"confidence": 0.9}, "for constraints"),
        ("recall>=0.9", {"confidence": 90}, "between 0 and 1"),
        ("f1", {"method": "grid"}, "'robust' or 'exact'"),
        ("f1", {"groups": "patient"}, "no column 'patient'"),
        ("f1", {"groups": [1] * 200}, "two groups"),
        ({"joy": "f2"}, {"shared": True}, "one goal"),
    ],
)
def test_bad_settings_are_refused(goal, keywords, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.tune(cutline.Predictions(*multilabel(), names=NAMES), goal, **keywords)
