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


def rates(y, f):
    tp, fp = (y & f).sum(), (~y & f).sum()
    return {
        "precision": share(tp, f.sum()),
        "recall": share(tp, y.sum()),
        "fpr": share(fp, (~y).sum()),
        "flagged": f.mean(),
    }


def f_beta(beta):
    return lambda y, f: share((1 + beta**2) * (y & f).sum(), beta**2 * y.sum() + f.sum())


MERITS = {
    "f1": f_beta(1),
    "f0.5": f_beta(0.5),
    "mcc": lambda y, f: np.corrcoef(y, f)[0, 1] if y.std() and f.std() else 0.0,
    "youden": lambda y, f: rates(y, f)["recall"] - rates(y, f)["fpr"],
    "cost:fp=1,fn=3": lambda y, f: -float((~y & f).sum() + 3 * (y & ~f).sum()),
}
small = tables(most_rows=14, most_labels=3, least_rows=2)


def every_cut(scores):
    return [-np.inf, *np.unique(scores)]


def tuned(table, goal, **keywords):
    chosen = cutline.tune(cutline.Predictions(*table, kind="logits"), goal, **keywords)
    return chosen, chosen.apply(table[0]), table[0].astype(float), table[1] == 1


@given(small, st.sampled_from(list(MERITS)))
def test_exact_search_equals_brute_force(table, goal):
    _, flagged, scores, truth = tuned(table, goal, method="exact")
    for z, y, f in zip(scores.T, truth.T, flagged.T, strict=True):
        if y.any():
            assert MERITS[goal](y, f) == pytest.approx(max(MERITS[goal](y, z > cut) for cut in every_cut(z)))


@given(tables(most_rows=40, least_rows=2), st.sampled_from(list(MERITS)))
def test_shared_search_equals_brute_force(table, goal):
    chosen, flagged, scores, truth = tuned(table, goal, shared=True)

    def merit(flags):
        return np.mean([MERITS[goal](y, f) for y, f in zip(truth.T, flags.T, strict=True)])

    assert len(set(chosen.thresholds.values())) == 1
    assert merit(flagged) == pytest.approx(max(merit(scores > cut) for cut in every_cut(scores)))


@given(tables(most_rows=7, most_labels=3, least_rows=2))
def test_micro_f1_equals_brute_force(table):
    _, flagged, scores, truth = tuned(table, "micro-f1", method="exact")
    best = max(f_beta(1)(truth, scores > cuts) for cuts in itertools.product(*map(every_cut, scores.T)))
    assert f_beta(1)(truth, flagged) == pytest.approx(best)


@given(small, st.sampled_from([*MERITS, "micro-f1"]), st.sampled_from(["logits", "probabilities", "raw"]))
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


def test_the_default_beats_the_in_sample_optimum_and_its_estimate_is_honest():
    gains, errors, covered, claims = [], [], [], []
    for seed in range(12):
        scores, truth = multilabel(11_000, 30, seed, prevalence=0.02, separation=2.2)
        scores = scores * np.linspace(0.7, 1.4, 30) + np.linspace(-1, 1, 30)
        fit = cutline.Predictions(scores[:1000], truth[:1000])
        robust, exact = (cutline.tune(fit, method=method) for method in ("robust", "exact"))
        ours, theirs = (
            metrics.f1_score(truth[1000:], one.apply(scores[1000:]), average="macro") for one in (robust, exact)
        )
        low, high = robust.expected["macro"]["intervals"]["f1"]
        gains.append(ours - theirs)
        errors.append(robust.expected["macro"]["f1"] - ours)
        covered.append(low < ours < high)
        claims.append(exact.expected["in_sample"]["macro"]["f1"] - theirs)
    assert np.mean(gains) > 0.015 and sum(covered) >= 10
    assert abs(np.mean(errors)) < 0.02 and np.mean(claims) > 0.05


def test_the_rows_win_where_they_contradict_the_model():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=50_000)
    truth = rng.random(50_000) < np.where((scores > 0.3) & (scores < 0.9), 0.9, 0.02)
    robust, exact = (cutline.tune(cutline.Predictions(scores, truth), method=m) for m in ("robust", "exact"))
    assert robust.expected["macro"]["f1"] > exact.expected["macro"]["f1"] - 0.01


@pytest.mark.parametrize("goal", ["precision>=0.75", "recall>=0.85", "fpr<=0.05", "flagged<=20%"])
def test_a_promised_floor_holds_on_new_rows(goal):
    rng = np.random.default_rng(1)
    truth = rng.random((1000, 200)) < 0.2
    predictions = cutline.Predictions(rng.normal(size=truth.shape) + 2.2 * truth, truth, kind="raw")
    broken = []
    for confidence in (0.9, None):
        cuts = np.array(list(cutline.tune(predictions, goal, confidence=confidence).thresholds.values()))
        hits, false = 0.2 * norm.sf(cuts - 2.2), 0.8 * norm.sf(cuts)
        failed = {
            "p": hits < 0.75 * (hits + false),
            "r": hits < 0.85 * 0.2,
            "fp": false > 0.05 * 0.8,
            "fl": hits + false > 0.2,
        }
        broken.append(failed[goal[: 1 + (goal[0] == "f")]].mean())
        assert hits.mean() > 0.08
    assert broken[0] <= 0.14 < broken[1]


def test_an_unmet_promise_says_what_it_would_take_and_the_rest_are_tuned():
    scores, truth = multilabel(400)
    truth[np.flatnonzero(truth[:, 1])[12:], 1] = 0
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES), "recall>=0.95", confidence=0.9)
    assert list(chosen.unmet) == ["fear"]
    assert "33 more positives" in chosen.unmet["fear"]  # 0.95 ** 45 is the first power under 0.1
    assert chosen.apply(scores).mean(axis=0).tolist().count(1.0) == 1


def test_goals_mix_and_rare_labels_borrow():
    scores, truth = multilabel(600)
    truth[:, 3] = 0
    predictions = cutline.Predictions(scores, truth, names=NAMES)
    chosen = cutline.tune(predictions, {"anger": "recall>=0.99", "fear": "fixed:0.35", "*": "f1"})
    assert [label.status for label in chosen.labels] == ["tuned", "fixed", "tuned", "borrowed"]
    assert chosen.thresholds["fear"] == 0.35 and cutline.evaluate(predictions, chosen).per_label.recall["anger"] >= 0.99
    assert chosen.labels[2].band[0] < chosen.thresholds["joy"] < chosen.labels[2].band[1]
    assert chosen == cutline.tune(predictions, {"anger": "recall>=0.99", "fear": "fixed:0.35"})


def test_says_when_tuning_does_not_help():
    scores, truth = multilabel(3000, 10, prevalence=0.5)
    assert "does-not-help" in str(cutline.tune(cutline.Predictions(scores, truth)).findings)
    assert "does-not-help" not in str(
        cutline.tune(cutline.Predictions(scores + np.linspace(-4, 4, 10), truth)).findings
    )


def test_groups_keep_copies_out_of_the_estimate():
    scores, truth = multilabel(150, 30, prevalence=0.1, separation=1.2)
    copies = cutline.Predictions(scores.repeat(8, 0), truth.repeat(8, 0), columns={"patient": np.arange(150).repeat(8)})
    leaky, grouped = (cutline.tune(copies, method="exact", groups=g).expected["macro"]["f1"] for g in (None, "patient"))
    assert leaky > grouped + 0.05


def test_amounts_and_prevalence_move_a_cost_goal():
    scores, truth = multilabel(3000, 1)
    amount = np.random.default_rng(0).lognormal(2, 1, 3000)
    predictions, y = cutline.Predictions(scores, truth), truth[:, 0] == 1

    def cost(flags):
        return 2 * (flags & ~y).sum() + amount[~flags & y].sum()

    chosen = cutline.tune(predictions, "cost:fp=2,fn=1", amount=amount, method="exact")
    assert cost(chosen.apply(scores)[:, 0]) == pytest.approx(min(cost(scores[:, 0] > cut) for cut in every_cut(scores)))
    # These scores are calibrated at a prevalence of 0.3, so the best thresholds are known.
    for prevalence, best in ((None, 0.2), (0.03, 1 / (1 + 4 * (0.03 / 0.97) / (0.3 / 0.7)))):
        threshold = cutline.tune(predictions, "cost:fp=1,fn=4", prevalence=prevalence).thresholds["positive"]
        assert threshold == pytest.approx(best, abs=0.06)


@pytest.mark.parametrize("goal", ["f1", "micro-f1", "precision>=0.85", "flagged<=10%", "cost:fp=3,fn=1"])
@pytest.mark.parametrize("shared", [False, True])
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
        ("f1", {"confidence": 0.9}, "for floors"),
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
