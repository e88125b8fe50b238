"""Joined goals, the clinical synonyms and costs, against brute force; and how a tuning reports them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import cutline
from cutline.cli.main import main
from cutline.render.tuning import headline
from made import NAMES, multiclass, multilabel, span_rows, tables

pytestmark = pytest.mark.filterwarnings("ignore:the thresholds are for logits")
small = tables(most_rows=14, most_labels=3, least_rows=2)


def share(top, bottom):
    return top / bottom if bottom else 0.0


def metrics_of(y, f):
    tp, fp, fn, tn = ((a & b).sum() for a, b in ((y, f), (~y, f), (y, ~f), (~y, ~f)))
    return {
        "precision": share(tp, tp + fp),
        "recall": share(tp, tp + fn),
        "specificity": 1 - share(fp, fp + tn),
        "fpr": share(fp, fp + tn),
        "npv": share(tn, tn + fn),
        "flagged": f.mean(),
        "f1": share(2 * tp, 2 * tp + fp + fn),
        "f2": share(5 * tp, 5 * tp + fp + 4 * fn),
        "saving": -(0.5 * tp + fp + 3 * fn - 0.25 * tn),
    }


# Each goal: where it is met, and what it maximises there.
GOALS = {
    "precision>=0.7": (lambda r: r["precision"] >= 0.7, "recall"),
    "recall>=80%": (lambda r: r["recall"] >= 0.8, "precision"),
    "fpr<=0.2": (lambda r: r["fpr"] <= 0.2, "recall"),
    "flagged<=30%": (lambda r: r["flagged"] <= 0.3, "recall"),
    "sensitivity>=0.6": (lambda r: r["recall"] >= 0.6, "specificity"),
    "specificity>=0.75": (lambda r: r["specificity"] >= 0.75, "recall"),
    "ppv>=0.6": (lambda r: r["precision"] >= 0.6, "recall"),
    "npv>=0.7": (lambda r: r["npv"] >= 0.7, "specificity"),
    "precision>=0.5 and flagged<=50%": (lambda r: r["precision"] >= 0.5 and r["flagged"] <= 0.5, "recall"),
    "precision>=0.5 and recall>=0.5": (lambda r: r["precision"] >= 0.5 and r["recall"] >= 0.5, "f1"),
    "f2 and precision>=0.6 and flagged<=60%": (lambda r: r["precision"] >= 0.6 and r["flagged"] <= 0.6, "f2"),
    "cost:tp=0.5,fp=1,fn=3,tn=-0.25": (lambda r: True, "saving"),
    "cost:tp=0.5,fp=1,fn=3,tn=-0.25 and flagged<=30%": (lambda r: r["flagged"] <= 0.3, "saving"),
}


def every_cut(scores):
    return [-np.inf, *np.unique(scores)]


def tuned(table, goal, **keywords):
    chosen = cutline.tune(cutline.Predictions(*table, kind="logits"), goal, **keywords)
    return chosen, chosen.apply(table[0]), table[0].astype(float), table[1] == 1


@pytest.mark.slow
@pytest.mark.parametrize("goal", GOALS)
@settings(max_examples=20)
@given(table=small, method=st.sampled_from(["exact", "robust"]))
def test_every_constraint_holds_and_the_exact_search_equals_brute_force(goal, table, method):
    chosen, flagged, scores, truth = tuned(table, goal, method=method)
    holds, objective = GOALS[goal]
    for name, z, y, f in zip(chosen.names, scores.T, truth.T, flagged.T, strict=True):
        feasible = [r[objective] for cut in every_cut(z) if holds(r := metrics_of(y, z > cut))]
        assert (name in chosen.unmet) == (not feasible)
        assert not feasible or holds(metrics_of(y, f))
        if feasible and (method == "exact" or objective in ("precision", "recall", "specificity")):
            assert metrics_of(y, f)[objective] == pytest.approx(max(feasible))


@pytest.mark.slow
@given(small, st.sampled_from(list(GOALS)))
def test_a_shared_threshold_meets_joined_constraints_for_as_many_labels_as_it_can(table, goal):
    chosen, flagged, scores, truth = tuned(table, goal, shared=True)

    def met(flags):
        return [GOALS[goal][0](metrics_of(y, f)) for y, f in zip(truth.T, flags.T, strict=True)]

    assert met(flagged) == [name not in chosen.unmet for name in chosen.names]
    assert sum(met(flagged)) == max(sum(met(scores > cut)) for cut in every_cut(scores))


def test_synonyms_choose_the_same_thresholds():
    val = cutline.Predictions(*multilabel(800))
    for synonym, usual in (("macro-f1", "f1"), ("PPV ≥ 90%", "precision>=0.9"), ("specificity>=0.95", "fpr<=0.05")):
        assert cutline.tune(val, synonym).thresholds == cutline.tune(val, usual).thresholds


def test_a_conflict_names_both_constraints_and_the_nearest_that_can_be_had():
    scores, truth = multilabel(2000, 1, separation=1)
    goal = "flagged<=90% and precision>=0.7 and recall>=0.9"
    chosen = cutline.tune(cutline.Predictions(scores, truth), goal)
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    note = chosen.unmet["positive"]
    assert note.startswith("precision>=0.7 conflicts with recall>=0.9.")
    assert f"best recall on these rows is {recall[precision >= 0.7].max():.3f}" in note
    assert f"best precision on these rows is {precision[recall >= 0.9].max():.3f}" in note
    assert metrics.recall_score(truth, chosen.apply(scores)) == recall[precision >= 0.7].max()


def test_a_hit_costs_its_price_whatever_the_amount():
    scores, truth = multilabel(1500, 1)
    amount, y = np.random.default_rng(0).lognormal(2, 1, 1500), truth[:, 0] == 1

    def cost(flags):
        return (5 * flags.sum() + amount[~flags & y].sum()) / 1500

    chosen = cutline.tune(cutline.Predictions(scores, truth), "cost:tp=5,fp=5,fn=1", amount=amount, method="exact")
    reported, best = chosen.expected["goal"]["figures"][0], min(cost(scores[:, 0] > cut) for cut in every_cut(scores))
    assert cost(chosen.apply(scores)[:, 0]) == pytest.approx(best) == pytest.approx(reported["in_sample"], abs=1e-6)
    assert reported["default"] == pytest.approx(cost(scores[:, 0] > 0), abs=1e-6)
    assert reported["no_model"] == pytest.approx(min(5, amount[y].sum() / 1500), abs=1e-6)
    assert reported["interval"][0] < best < reported["interval"][1]


def test_the_goals_own_metric_leads_and_the_advice_follows_it():
    val = cutline.Predictions(*multilabel(3000, 1, prevalence=0.1))
    cost = cutline.tune(val, "cost:fp=1,fn=20")
    label = cost.expected["labels"]["positive"]
    assert headline(cost).startswith(f"Expected cost per row on new data: {label['cost']:.3f} (")
    assert "With no model" in headline(cost) and not cost.findings
    assert "does-not-help" in str(cutline.tune(val, "cost:fp=1,fn=1").findings)
    useless = cutline.Predictions(*multilabel(3000, 1, separation=0.3))
    assert "model-does-not-pay" in str(cutline.tune(useless, "cost:fp=1,fn=50").findings)
    constrained = cutline.tune(cutline.Predictions(*multilabel(3000)), "fpr<=0.001")
    assert "F1" not in headline(constrained) + str(constrained.findings)


def test_multi_class_gives_its_coverage():
    chosen = cutline.tune(cutline.Predictions(*multiclass(3000)), "precision>=0.9")
    new = chosen.apply(multiclass(30_000, seed=1)[0])
    assert chosen.expected["coverage"] == pytest.approx(new.any(axis=1).mean(), abs=0.03)
    assert "get an answer" in headline(chosen)


def test_the_cost_of_spans_is_for_each_row(tmp_path):
    (tmp_path / "spans.json").write_text(json.dumps(span_rows()))
    spans = cutline.load(tmp_path / "spans.json")
    chosen = cutline.tune(spans, "cost:fp=2,fn=1")
    counts = cutline.evaluate(spans, chosen).per_label
    assert chosen.expected["goal"]["figures"][0]["in_sample"] == pytest.approx((2 * counts.fp + counts.fn).sum() / 150)
    assert not cutline.tune(spans, "sensitivity>=0.5").unmet
    for goal in ("specificity>=0.9", "npv>=0.9", "cost:fp=1,fn=1,tn=-1", "f1 and fpr<=0.1"):
        with pytest.raises(cutline.InputError, match="true negatives"):
            cutline.tune(spans, goal)


def test_a_label_with_no_positives_and_tied_scores_flags_nothing():
    scores, truth = multilabel(400)
    probabilities, truth[:, 3] = np.round(1 / (1 + np.exp(-scores)) * 5) / 5, 0
    probabilities[:, 3] = 0
    assert not cutline.tune(cutline.Predictions(probabilities, truth)).apply(probabilities)[:, 3].any()


def test_the_command_joins_repeated_goals_and_prints_no_averages_for_one_label(tmp_path, capsys):
    scores, truth = multilabel(1000, 1)
    pd.DataFrame({"logit": scores[:, 0], "label": truth[:, 0]}).to_csv(tmp_path / "val.csv", index=False)
    assert main(["tune", str(tmp_path / "val.csv"), "--goal", "f2", "--goal", "ppv>=0.9"]) == 0
    printed = capsys.readouterr().out
    assert "f2 and ppv>=0.9" in printed and "Expected F2 on new data" in printed
    assert "macro" not in printed and "micro" not in printed


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("f1 and mcc", "best for both"),
        ("fixed:0.3 and recall>=0.9", "nothing to choose"),
        ("f1 and recall", "'recall' is not a goal"),
        ("specificity<=0.9", "wrong way"),
        ("cost:tp=1,fn=2", "for fp and for fn"),
        ("cost:fp=1,fp=2,fn=1", "one finite cost"),
        ("cost:tp=3,fp=1,fn=2", "less than the mistake"),
    ],
)
def test_goals_that_make_no_sense_are_refused(goal, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.tune(cutline.Predictions(*multilabel(), names=NAMES), goal)
