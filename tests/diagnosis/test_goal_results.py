"""evaluate, check and compare give the goal's own metric, also by slice, and only where the rows support it."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cutline
from made import AWKWARD, NAMES, multilabel, wide

LOGITS, TRUTH = (side[:, 0] for side in multilabel(4000, 1, prevalence=0.05, separation=1.5))
AMOUNTS = np.random.default_rng(0).lognormal(size=4000)


def codes(result):
    return {finding["code"] for finding in result["findings"]}


def test_a_cost_leads_beside_the_default_and_no_model():
    predictions = cutline.Predictions(LOGITS, TRUTH, columns={"euros": AMOUNTS})
    chosen = cutline.tune(predictions, "cost:fp=1,fn=20", amount="euros")

    def cost(flagged):
        return np.mean((flagged & (TRUTH == 0)) + 20 * AMOUNTS * (~flagged & (TRUTH == 1)))

    now, no_model = cost(chosen.apply(LOGITS)[:, 0]), min(cost(LOGITS > -99), cost(LOGITS > 99))
    wanted = {"value": now, "default": cost(LOGITS > 0), "no_model": no_model}
    for result in (cutline.evaluate(predictions, chosen).to_dict(), cutline.check(predictions, chosen).to_dict()):
        assert {key: result["goal"]["figures"][0][key] for key in wanted} == pytest.approx(wanted)
    assert f"cost is {now:.3f} per row" in cutline.report(predictions, chosen)
    assert "optimistic" in result["goal"]["message"]
    assert [cutline.check(predictions, chosen, f"cost<={now + more}").passed for more in (0.01, -0.01)] == [True, False]
    without = cutline.Predictions(LOGITS, TRUTH)
    result = cutline.evaluate(without, chosen).to_dict()
    assert result["goal"]["figures"][0]["value"] is None and "amount-missing" in codes(result)
    with pytest.raises(cutline.InputError, match="'euros'"):
        cutline.check(without, chosen, "cost<=9")


@pytest.mark.parametrize("goal", ["fpr<=0.01", "recall>=0.9", "cost:fp=1,fn=20"])
def test_a_label_that_meets_its_goal_is_not_poor_and_gets_no_advice_about_f1(goal):
    predictions = cutline.Predictions(LOGITS, TRUTH)
    chosen = cutline.tune(predictions, goal)
    bare, result = (cutline.evaluate(predictions, given).to_dict() for given in (chosen.thresholds, chosen))
    assert (bare["labels"][0]["verdict"], result["labels"][0]["verdict"]) == ("poor", "meets its goal")
    assert not any("F1" in finding["message"] for finding in result["findings"])


def test_a_constraint_is_near_or_missed_by_how_far_chance_explains_it():
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH), "recall>=0.9")
    found = [
        cutline.evaluate(cutline.Predictions(LOGITS - by, TRUTH), chosen).per_label.verdict.iloc[0] for by in (0.1, 1.5)
    ]
    assert found == ["near its goal", "misses its goal"]


def only_flagged_rows_reviewed():
    scores, truth = (side[:, 0] for side in multilabel(30000, 1, seed=3, prevalence=0.05, separation=1.5))
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH), "flagged<=3% and recall>=0.2")
    flagged = chosen.apply(scores)[:, 0]
    return cutline.Predictions(scores, np.where(scores > np.quantile(scores, 0.945), truth, np.nan)), chosen, flagged


def test_rows_picked_by_their_score_give_the_flagged_share_and_precision_but_no_recall():
    predictions, chosen, flagged = only_flagged_rows_reviewed()
    result = cutline.check(predictions, chosen, "precision>=0.1").to_dict()
    assert result["passed"] and {"truth-depends-on-score", "floor-not-checked"} <= codes(result)
    assert [constraint["value"] for constraint in result["floors"]] == [pytest.approx(flagged.mean())] and result[
        "macro"
    ]["f1"] is None
    with pytest.raises(cutline.InputError, match="depends on its score"):
        cutline.check(predictions, chosen, "recall>=0.1")
    label = cutline.evaluate(predictions, chosen, intervals=True).to_dict()["labels"][0]
    assert label["flagged"] == pytest.approx(flagged.mean()) and label["verdict"] == "cannot tell"
    assert "recall" in label["unsupported"] and label["intervals"]["recall"] is None and label["intervals"]["precision"]


def test_rows_picked_by_their_score_cannot_say_what_a_review_band_misses():
    predictions = only_flagged_rows_reviewed()[0]
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH), "flagged<=2%", review="flagged<=3%")
    result, page = cutline.evaluate(predictions, chosen).to_dict(), cutline.report(predictions, chosen)
    assert result["review"]["missed"] is None and result["labels"][0]["missed"] is None
    assert "Both thresholds miss" not in page and f"<td>{result['labels'][0]['recall']:.3f}</td>" not in page


def test_a_goal_that_is_unmet_in_one_place_is_still_checked_in_the_others():
    predictions, scores, truth, site = by_site()
    document = cutline.tune(predictions, "precision>=0.9", review="recall>=0.95", by="site").to_dict()
    for label in document["labels"]:
        label.update(status="unmet", unmet_at=[{"level": "flag", "slice": "east"}, {"level": "review", "slice": None}])
    chosen = cutline.Thresholds.load(io.StringIO(json.dumps(document)))
    result = cutline.check(cutline.Predictions(scores + 4, truth, names=NAMES, columns={"site": site}), chosen)
    assert {(tested.level, tested.slice) for tested in result.constraints if not tested.passed} == {
        (None, None),
        (None, "west"),
    }
    assert "floor-not-checked" in codes(result.to_dict())


def test_slices_to_report_on_never_replace_those_that_decide():
    predictions = by_site(3.0)[0]
    chosen = cutline.tune(predictions, by="site")
    assert cutline.evaluate(predictions, chosen, by=np.arange(3000) % 5).per_label.equals(
        cutline.evaluate(predictions, chosen).per_label
    )


def test_truth_that_is_missing_at_random_raises_no_alarm():
    rng = np.random.default_rng(0)
    for share in (0.01, 0.3, 0.9, 0.98) * 5:
        scores, truth = multilabel(2000, 10, seed=rng.integers(99))
        predictions = cutline.Predictions(scores, np.where(rng.random(truth.shape) < share, np.nan, truth))
        assert "truth-depends-on-score" not in codes(cutline.evaluate(predictions).to_dict())


def test_truth_that_is_missing_for_the_highest_scores_is_noticed_too():
    blocked = cutline.Predictions(LOGITS, np.where(np.quantile(LOGITS, 0.97) < LOGITS, np.nan, TRUTH))
    assert {"precision", "recall"} <= set(cutline.evaluate(blocked, 0.1).to_dict()["labels"][0]["unsupported"])


def by_site(shift=0.0):
    scores, truth = multilabel(3000)
    site = np.array(["east", "west", "west", None], object)[np.arange(3000) % 4]
    scores = scores - shift * (site == "east")[:, None]
    return (
        cutline.Predictions(scores, truth, names=NAMES, columns={"site": site, "id": range(3000)}),
        scores,
        truth,
        site,
    )


def test_each_slice_has_the_metrics_and_intervals_of_its_own_rows():
    predictions, scores, truth, site = by_site()
    weights = np.arange(3000) % 3 + 1
    table = cutline.evaluate(predictions, by="site", weight=weights).per_slice
    assert list(table.index.unique("slice")) == ["west", "", "east"]
    for name, rows in (("east", site == "east"), ("", pd.isna(site))):
        wanted = metrics.f1_score(truth[rows], scores[rows] > 0, average=None, sample_weight=weights[rows])
        alone = cutline.evaluate(cutline.Predictions(scores[rows], truth[rows]), weight=weights[rows], intervals=True)
        np.testing.assert_allclose(table.loc[name].f1, wanted)
        np.testing.assert_allclose(table.loc[name].recall_low, alone.per_label.recall_low)
    for column, cause in (("id", "at most 250"), ("country", "no column 'country'")):
        with pytest.raises(cutline.InputError, match=cause):
            cutline.evaluate(predictions, by=column)


def test_check_by_slice_fails_where_the_whole_passes():
    chosen, shifted = cutline.tune(by_site(3.0)[0], "recall>=0.8"), by_site(3.0)[0]
    assert cutline.check(shifted, chosen, "recall>=0.75").passed
    result = cutline.check(shifted, chosen, "recall>=0.75", by="site").to_dict()
    assert result["conditions"][0]["failing_slices"] == ["east"] and result["diagnosis"]["code"] == "slices-differ"
    assert {tested["slice"] for tested in result["floors"] if not tested["passed"]} == {"east"}
    assert cutline.check(by_site()[0], cutline.tune(by_site()[0], "recall>=0.8"), by="site").passed


@pytest.mark.parametrize("goal", ["f1", "fpr<=0.5", "fixed:0.5", None])
def test_check_fails_when_the_ranking_has_collapsed_whatever_the_goal(folder, goal):
    scores, truth = multilabel(2000)
    Path("plain.json").write_text(str(dict.fromkeys(NAMES, 0.5)).replace("'", '"'))
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES), goal) if goal else "plain.json"
    new, truth = multilabel(2000, seed=1)
    assert cutline.check(cutline.Predictions(new, truth, names=NAMES), chosen).passed
    result = cutline.check(cutline.Predictions(new[::-1], truth, names=NAMES), chosen)
    assert not result and result.diagnosis.code == "worse-model"
    if goal:
        new[:, 2] = new[::-1, 2]
        assert cutline.check(cutline.Predictions(new, truth, names=NAMES), chosen).diagnosis.labels == ("joy",)


@pytest.mark.parametrize(("review", "shift"), [("recall>=0.97", -2.0), ("flagged<=5%", 1.19)])
def test_check_holds_the_review_cut_to_its_goal_too(review, shift):
    chosen = cutline.tune(cutline.Predictions(*multilabel(4000)), "fixed:0.9", review=review)
    scores, truth = multilabel(4000, seed=1)
    assert cutline.check(cutline.Predictions(scores, truth), chosen).passed
    result = cutline.check(cutline.Predictions(np.where(scores < 1, scores + shift, scores), truth), chosen)
    assert not result.passed and {tested.level for tested in result.constraints} == {"review"}


@pytest.mark.slow
def test_check_is_calm_on_healthy_grouped_rows():
    def grouped(seed):
        rng = np.random.default_rng(seed)
        truth, shared = (part.repeat(8, axis=0) for part in (rng.random((300, 5)) < 0.1, rng.normal(size=(300, 5))))
        scores = 0.7**0.5 * shared + 0.3**0.5 * rng.normal(size=truth.shape) + 2.5 * truth - 2
        return cutline.Predictions(scores, truth, columns={"patient": np.arange(2400) // 8})

    tuned = [cutline.tune(grouped(seed), "recall>=0.9", groups="patient") for seed in range(20)]
    assert (
        sum(
            not cutline.check(grouped(99 + 3 * seed + draw), chosen)
            for seed, chosen in enumerate(tuned)
            for draw in range(3)
        )
        <= 3
    )


def test_compare_judges_by_the_goal_and_a_lower_cost_is_better():
    blurred = LOGITS + np.random.default_rng(0).normal(size=4000) * 3
    models = {"blurred": cutline.Predictions(blurred, TRUTH), "sharp": cutline.Predictions(LOGITS, TRUTH)}
    result = cutline.compare(models, "cost:fp=1,fn=20").to_dict()
    difference = result["differences"][0]
    assert difference["goal"]["difference"] < 0 and "'sharp' is better" in difference["message"]
    assert result["models"][1]["figures"][0]["default"] == pytest.approx(
        np.mean(np.where(TRUTH, 20 * (LOGITS <= 0), LOGITS > 0))
    )
    assert "precision" in cutline.compare(models, "recall>=0.8").to_dict()["differences"][0]["message"]


@pytest.mark.slow
def test_compare_matches_rows_by_an_id_that_does_not_repeat_and_takes_scores_alone(cli):
    frame = wide(*multilabel(600)).assign(patient_id=np.arange(600) // 3, scan_id=[f"s{at}" for at in range(600)])
    frame.to_csv("a.csv", index=False)
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_csv("b.csv", index=False)
    shuffled.filter(regex="^logit|scan").iloc[:, ::-1].to_csv("scores.csv", index=False)
    for other in ("b.csv", "scores.csv"):
        (difference,) = cli("compare", "a.csv", other, "--json").json["differences"]
        assert (difference["rows_that_disagree"], difference["rows_matched"]) == (0, "by 'scan_id'")
    shuffled.drop(columns="scan_id").to_csv("repeats.csv", index=False)
    assert "patient_id '0' occurs more than once" in cli("compare", "a.csv", "repeats.csv").err
    frame.filter(regex="^logit|^true").to_csv("bare.csv", index=False)
    assert "by position" in " ".join(cli("compare", "a.csv", "bare.csv").out.split())


def test_the_table_for_a_paper_keeps_names_as_text(cli):
    names = [*AWKWARD, "a|b", "50% R&D_{x}\\", "[1]"]
    cutline.save("val.npz", *multilabel(200, len(names)), names=names)
    for suffix in ("csv", "md", "tex"):
        assert cli("evaluate", "val.npz", "--intervals", "--out", f"table.{suffix}").status == 0
    label = cutline.evaluate(cutline.load("val.npz"), intervals=True).to_dict()["labels"][0]
    table = pd.read_csv("table.csv", dtype=str, keep_default_na=False)
    assert table["NPV (95% CI)"][0] == "{:.3f} ({:.3f} to {:.3f})".format(label["npv"], *label["intervals"]["npv"])
    metrics_in_order = ["Sensitivity", "Specificity", "PPV", "NPV", "F1", "MCC", "ROC-AUC", "AP"]
    assert list(table.columns[:11]) == [
        "Label",
        "Threshold",
        "Positives",
        *(f"{name} (95% CI)" for name in metrics_in_order),
    ]
    assert table.Label.tolist() == ["'=1+1" if name == "=1+1" else name for name in names]
    markdown, latex = Path("table.md").read_text(), Path("table.tex").read_text()
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()} == {
        len(table.columns) + 1
    } and "<b>" not in markdown
    assert r"50\% R\&D\_\{x\}\textbackslash{}" in latex and "\n{[}1{]} &" in latex
    assert ".csv, .md, .tex" in cli("evaluate", "val.npz", "--out", "table.docx").err


def test_binary_output_has_no_macro_and_micro_twins(cli):
    for name, rows in (("val.npz", slice(2000)), ("test.npz", slice(2000, None))):
        cutline.save(name, LOGITS[rows], TRUTH[rows])
    cutline.save("rival.npz", LOGITS[:2000] / 2, TRUTH[:2000])
    outputs = [
        cli("tune", "val.npz", "--test", "test.npz", "--out", "t.json").out,
        cli("evaluate", "val.npz", "--test", "test.npz", "--thresholds", "t.json").out,
        cli("check", "test.npz", "--thresholds", "t.json").out,
        cli("compare", "val.npz", "rival.npz").out,
        cutline.report(cutline.load("val.npz"), "t.json").partition("<body>")[2].partition("<h2>Charts")[0],
    ]
    assert all(outputs) and not any(
        re.search("m[ai]cro", re.sub('href="[^"]*"', "", out), re.IGNORECASE) for out in outputs
    )


@pytest.mark.slow
def test_the_report_does_not_call_a_constraint_met_that_could_not_be_guaranteed():
    predictions = cutline.Predictions([0.9] * 5 + [0.1] * 20, [1] * 5 + [0] * 20)
    assert "misses its goal" not in cutline.report(predictions, cutline.tune(predictions, "recall>=0.9"))
    unmet = cutline.tune(predictions, "recall>=0.9", confidence=0.9)
    assert unmet.unmet and "misses its goal" in cutline.report(predictions, unmet)
