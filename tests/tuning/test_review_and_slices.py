"""Review cuts and slices."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import cutline
from cutline.cli.main import main
from made import NAMES, multiclass, multilabel, span_rows, tables, wide

pytestmark = pytest.mark.filterwarnings("ignore:the thresholds are for logits")


def shifted(rows, shifts, labels=1, seed=0, shares=None, prevalence=0.1):
    """Return scores, truth and slices. Each slice's scores are its shift higher than calibrated ones."""
    scores, truth = multilabel(rows, labels, seed, prevalence)
    slices = np.random.default_rng(seed + 100).choice(len(shifts), rows, p=shares)
    return scores + np.array(shifts)[slices, None], truth, slices


def summary_of(folder, scores, truth):
    wide(scores, truth, NAMES[: scores.shape[1]]).to_parquet(folder / "shard.parquet")
    return cutline.summarize([folder / "shard.parquet"])


def codes(chosen):
    return {finding["code"]: finding["message"] for finding in chosen.findings}


def test_a_review_band_meets_both_goals_and_its_estimates_hold_on_new_rows():
    scores, truth = multilabel(8000, 3, prevalence=0.1)
    chosen = cutline.tune(cutline.Predictions(scores, truth), "precision>=0.9", review="recall>=0.95")
    caught = chosen.apply(scores) | chosen.for_review(scores)
    assert (metrics.precision_score(truth, chosen.apply(scores), average=None) >= 0.9).all()
    assert metrics.recall_score(truth, caught, average=None) == pytest.approx(0.955, abs=0.005)
    scores, truth = multilabel(80_000, 3, seed=1, prevalence=0.1)
    flagged, queued, review = chosen.apply(scores), chosen.for_review(scores), chosen.expected["review_figures"]
    assert chosen.expected["review"] == pytest.approx(queued.any(axis=1).mean(), abs=0.02)
    assert review["precision"] == pytest.approx(truth[flagged].mean(), abs=0.02)
    assert review["missed_share"] == pytest.approx(1 - (flagged | queued)[truth == 1].mean(), abs=0.015)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_queue_budget_counts_a_row_once_and_is_spent_on_the_likeliest_cells(weighted):
    scores, truth = multilabel(4000, 6, prevalence=0.1)
    scores += np.linspace(-3, 3, 6)
    weight = np.random.default_rng(0).lognormal(0, 0.5, 4000) if weighted else None
    chosen = cutline.tune(cutline.Predictions(scores, truth), "precision>=0.9", review="flagged<=10%", weight=weight)
    queued = chosen.for_review(scores)
    assert 0.098 <= np.average(queued.any(axis=1), weights=weight) <= 0.1
    assert truth[queued].mean() > 0.55 and queued.any(axis=0).all()


@pytest.mark.slow
def test_a_guaranteed_queue_stays_within_its_budget_on_new_rows():
    new = multilabel(100_000, 1, seed=99)[0]
    tuned = (
        cutline.tune(cutline.Predictions(*multilabel(600, 1, seed)), "fixed:0.9", review="flagged<=10%", confidence=0.9)
        for seed in range(60)
    )
    shares = np.array([chosen.for_review(new).mean() for chosen in tuned])
    assert (shares > 0.1).mean() <= 0.17 and shares.mean() > 0.075


def test_a_budget_that_is_too_small_for_the_review_constraint_says_so():
    val = cutline.Predictions(*multilabel(3000, 1))
    chosen = cutline.tune(val, "precision>=0.98", review="recall>=0.99 and flagged<=2%")
    assert "For review: recall>=0.99 conflicts with flagged<=2%" in chosen.unmet["positive"]
    assert not cutline.tune(val, "precision>=0.98", review="recall>=0.9 and flagged<=50%").unmet


def test_a_label_without_a_review_goal_or_with_one_already_met_sends_nothing():
    scores, truth = multilabel(1500)
    review = {"anger": "recall>=0.99", "fear": "recall>=0.1"}
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES), review=review)
    assert chosen.for_review(scores).any(axis=0).tolist() == [True, False, False, False]
    assert "for 'fear':" in codes(chosen)["nothing-to-review"]


@pytest.mark.parametrize("labels", [1, 4])
@pytest.mark.parametrize("review", ["recall>=0.97", "flagged<=5%"])
@pytest.mark.slow
def test_a_summary_takes_a_review_goal(tmp_path, labels, review):
    scores, truth = multilabel(5000, labels)
    chosen = cutline.tune(summary_of(tmp_path, scores, truth), "precision>=0.95", review=review)
    queued = chosen.for_review(scores)
    if review == "flagged<=5%":
        assert 0.04 < queued.any(axis=1).mean() <= 0.05
    else:
        assert (((queued | chosen.apply(scores)) * truth).sum(axis=0) >= 0.97 * truth.sum(axis=0)).all()
    assert chosen.expected["review"] == (pytest.approx(queued.mean(), abs=0.01) if labels == 1 else None)


@pytest.mark.slow
def test_spans_take_review_and_slices_together(tmp_path):
    rows = [row | {"site": "ab"[index % 2]} for index, row in enumerate(span_rows(600))]
    (tmp_path / "spans.json").write_text(json.dumps(rows))
    chosen = cutline.tune(cutline.load(tmp_path / "spans.json"), "precision>=0.95", review="flagged<=20%", by="site")
    for site in "ab":
        proposed = [row["predictions"] for row in rows if row["site"] == site]
        queued = [bool(spans) and chosen.for_review(spans, by=[site] * len(spans)).any() for spans in proposed]
        assert 0.19 <= np.mean(queued) <= 0.2


@pytest.mark.parametrize("goal", ["f1", "micro-f1", "mcc", "cost:fp=1,fn=5"])
@pytest.mark.parametrize("shifts", [(0, 3, -2), (0, 30, -30)])
@pytest.mark.slow
def test_slices_win_back_what_shifted_scores_lose(goal, shifts):
    scores, truth, slices = shifted(6000, shifts, 3)
    chosen = cutline.tune(cutline.Predictions(scores, truth, kind="raw"), goal, by=slices)
    ideal = cutline.tune(cutline.Predictions(scores - np.array(shifts)[slices, None], truth, kind="raw"), goal)
    scores, truth, slices = shifted(60_000, shifts, 3, seed=1)
    sliced = metrics.f1_score(truth, chosen.apply(scores, by=slices), average="micro")
    best = metrics.f1_score(truth, ideal.apply(scores - np.array(shifts)[slices, None]), average="micro")
    assert sliced > best - 0.025 and "slicing-helps" in codes(chosen)
    assert chosen.expected["micro"]["f1"] == pytest.approx(sliced, abs=0.03)


@pytest.mark.slow
def test_a_useless_column_costs_nothing_where_tuning_each_slice_alone_does_harm():
    scores, truth, slices = shifted(3000, [0] * 20, 8)
    val, (new, true, where) = cutline.Predictions(scores, truth), shifted(40_000, [0] * 20, 8, seed=1)
    pooled, alone = (cutline.tune(val, by=slices, method=method) for method in ("robust", "exact"))
    plain = metrics.f1_score(true, cutline.tune(val).apply(new), average="macro")
    assert metrics.f1_score(true, pooled.apply(new, by=where), average="macro") > plain - 0.003
    assert metrics.f1_score(true, alone.apply(new, by=where), average="macro") < plain - 0.015
    assert "slicing-does-not-help" in codes(pooled) and "slicing-does-not-help" in codes(alone)


@pytest.mark.slow
@given(tables(most_rows=10, most_labels=1, least_rows=4), st.sampled_from([0.5, 1, 2]))
def test_the_exact_search_by_slice_equals_brute_force(table, beta):
    scores, truth, slices = table[0][:, 0].astype(float), table[1][:, 0] == 1, np.arange(len(table[0])) % 2
    chosen = cutline.tune(cutline.Predictions(*table, kind="logits"), f"f{beta}", by=slices, method="exact")

    def objective(flags):
        return (1 + beta**2) * (truth & flags).sum() / max(beta**2 * truth.sum() + flags.sum(), 1e-9)

    cuts = itertools.product([-np.inf, *scores], repeat=2)
    best = max(objective(scores > np.array(pair)[slices]) for pair in cuts)
    assert objective(chosen.apply(table[0], by=slices)[:, 0]) == pytest.approx(best)


@pytest.mark.slow
@given(
    tables(most_rows=70, most_labels=3, least_rows=16),
    st.sampled_from(["recall>=0.7", "f2 and fpr<=0.3", "flagged<=40%", "f1", "micro-f1", "cost:fp=1,fn=4"]),
    st.sampled_from([None, "recall>=0.9", "flagged<=25%"]),
    st.sampled_from(["logits", "probabilities", "raw"]),
)
def test_constraints_hold_in_every_slice_and_the_file_decides_alike(tmp_path, table, goal, review, kind):
    scores = (np.tanh(table[0]) + 1) / 2 if kind == "probabilities" else table[0]
    truth, slices = table[1] == 1, np.arange(len(scores)) % 2
    cutline.tune(cutline.Predictions(scores, table[1], kind=kind), goal, review=review, by=slices).save(tmp_path)
    chosen = cutline.Thresholds.load(tmp_path)
    flagged, queued = chosen.apply(scores, by=slices), chosen.for_review(scores, by=slices)
    assert (flagged & truth).sum(axis=0).tolist() == [label.tuned_on["tp"] for label in chosen.labels]
    for number in range(2):
        true, flags, queue = truth[slices == number], flagged[slices == number], queued[slices == number]
        is_small = np.array([str(number) in label.get("small_slices", ()) for label in chosen.to_dict()["labels"]])
        assert not (is_small & (true.sum(axis=0) >= 10) & ((~true).sum(axis=0) >= 10)).any()
        assert goal != "recall>=0.7" or (is_small | ((true & flags).sum(axis=0) >= 0.7 * true.sum(axis=0))).all()
        assert (
            goal != "f2 and fpr<=0.3" or (is_small | ((~true & flags).sum(axis=0) <= 0.3 * (~true).sum(axis=0))).all()
        )
        assert goal != "flagged<=40%" or (is_small | (flags.mean(axis=0) <= 0.4)).all()
        assert (
            review != "recall>=0.9"
            or (is_small | ((true & (flags | queue)).sum(axis=0) >= 0.9 * true.sum(axis=0))).all()
        )
        assert review != "flagged<=25%" or queue.any(axis=1).mean() <= 0.25


@pytest.mark.slow
def test_a_guarantee_holds_in_every_slice_and_a_small_one_is_named():
    shifts, shares = (0, -3, 0), (0.7, 0.295, 0.005)
    scores, truth, slices = shifted(3000, shifts, 100, shares=shares, prevalence=0.2)
    names = np.array(["de", "tr", "fi"])
    chosen = cutline.tune(cutline.Predictions(scores, truth), "recall>=0.9", confidence=0.9, by=names[slices])
    scores, truth, slices = shifted(40_000, shifts, 100, seed=1, shares=(0.5, 0.5, 0), prevalence=0.2)
    flagged = chosen.apply(scores, by=names[slices])
    for number in (0, 1):
        recalls = metrics.recall_score(truth[slices == number], flagged[slices == number], average=None)
        assert (recalls < 0.9).mean() <= 0.18 and recalls.mean() < 0.945
    assert not chosen.unmet and "1 slice: 'fi'" in codes(chosen)["slices-too-small"]
    assert "would break recall>=0.9 in 'tr'" in codes(chosen)["slicing-helps"]


@pytest.mark.slow
def test_a_precision_guaranteed_in_many_slices_is_not_expected_at_its_lucky_value():
    def drawn(rows, seed):
        scores, truth, slices = shifted(rows, (0,) * 10, 20, seed, prevalence=0.2)
        return cutline.Predictions(scores, truth, columns={"site": slices})

    chosen = cutline.tune(drawn(3000, 0), "precision>=0.7", confidence=0.9, by="site")
    true = cutline.evaluate(drawn(40_000, 1), chosen).to_dict()["micro"]["precision"]
    low, high = chosen.expected["micro"]["intervals"]["precision"]
    assert low <= true <= high
    assert abs(chosen.expected["micro"]["precision"] - true) < chosen.expected["in_sample"]["micro"]["precision"] - true


def test_a_small_slice_keeps_the_overall_threshold_unless_its_rows_clearly_break_the_constraint():
    scores, truth = multilabel(2000, 1)
    positives, slices = np.flatnonzero(truth)[:14], np.full(2000, "large", object)
    slices[positives[:7]], slices[positives[7:]] = "unlucky", "apart"
    scores[positives], scores[positives[[0, 7, 8, 9, 10, 11]]] = 3, -6
    label = cutline.tune(cutline.Predictions(scores, truth), "recall>=0.9", by=slices).to_dict()["labels"][0]
    assert label["small_slices"] == ["apart", "unlucky"]
    assert label["slices"]["unlucky"]["cut"] == label["cut"] and label["slices"]["apart"]["cut"] < -6


def test_a_constraint_that_one_slice_cannot_meet_names_it():
    scores, truth, slices = shifted(4000, (0, 0))
    scores[slices == 1] = np.round(np.random.default_rng(0).random((slices.sum(), 1)))
    chosen = cutline.tune(cutline.Predictions(scores, truth), "precision>=0.8", by=np.array(["ok", "bad"])[slices])
    assert chosen.unmet["positive"].startswith("In the slice 'bad': No threshold meets precision>=0.8")
    assert chosen.to_dict()["labels"][0]["unmet_at"] == [{"level": "flag", "slice": "bad"}]
    scores[slices == 0] += 3
    later = cutline.Predictions(scores, truth, columns={"site": np.array(["ok", "bad"])[slices]})
    assert not cutline.check(later, chosen, by="site").passed, "the other slice is still held to the constraint"


@pytest.mark.slow
def test_the_command_prints_and_saves_both(tmp_path, capsys):
    scores, truth, slices = shifted(3000, (0, 2), 4)
    frame = pd.concat([wide(scores, truth), pd.DataFrame({"lang": np.array(["de", "tr"])[slices]})], axis=1)
    frame.to_csv(tmp_path / "val.csv", index=False)
    words = ["--by", "lang", "--review", "recall>=0.95", "--out", str(tmp_path / "t.json")]
    assert main(["tune", str(tmp_path / "val.csv"), *words]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert all(part in printed for part in ("go to review", "review from", "without slices", "Slicing helps"))
    in_python = cutline.tune(cutline.load(tmp_path / "val.csv"), by="lang", review="recall>=0.95")
    assert cutline.Thresholds.load(tmp_path / "t.json") == in_python


def test_what_cannot_be_honoured_is_refused(tmp_path):
    val, halves = cutline.Predictions(*multilabel(600)), np.arange(600) % 2
    for data, keywords, message in [
        (val, {"by": np.arange(600)}, "at most 250 slices"),
        (val, {"by": "site"}, "no column 'site'"),
        (val, {"by": halves, "shared": True}, "one threshold"),
        (val, {"review": "flagged<=5%", "shared": True}, "cannot be shared"),
        (summary_of(tmp_path, *multilabel(600)), {"by": "site"}, "needs the rows"),
        (cutline.Predictions(*multiclass()), {"review": "recall>=0.9"}, "already abstains"),
    ]:
        with pytest.raises(cutline.InputError, match=message):
            cutline.tune(data, **keywords)
