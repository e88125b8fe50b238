"""The check on scores that have no truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline
import made
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.rule.rule import Rule
from cutline.rule.scale import sigmoid
from cutline.tuning.current import untuned_thresholds

OLD_FILE = Path(__file__).parent.parent / "samples" / "thresholds-v1.json"


def rows(count, labels=1, seed=1, prevalence=0.1):
    return made.multilabel(count, labels, seed, prevalence)[0]


def tuned(goal="f1", labels=1, count=5000, **how):
    names = made.NAMES[:labels] if labels > 1 else None
    return cutline.tune(cutline.Predictions(*made.multilabel(count, labels, 0, 0.1), names=names), goal, **how)


def codes(result):
    return [finding.code for finding in result.findings]


def without_histograms(chosen):
    document = chosen.to_dict()
    for label in document["labels"]:
        del label["histogram"]
    return reloaded(document)


def reloaded(document):
    Path("edited.json").write_text(json.dumps(document))
    return cutline.Thresholds.load("edited.json")


@pytest.mark.parametrize("move", [1.5, -1.5])
def test_only_the_label_that_moved_is_named_and_its_rates_are_those_of_apply(move):
    chosen, scores = tuned(labels=4), rows(5000, 4) + np.array([0, 0, move, 0])
    result = cutline.check(scores, chosen)
    assert not result.passed and (result.diagnosis.code, result.diagnosis.labels) == ("scores-shifted", ("joy",))
    labels = result.to_dict()["labels"]
    assert [label["flagged"] for label in labels] == chosen.apply(scores).mean(axis=0).tolist()
    assert [label["flagged_when_tuned"] for label in labels] == chosen.apply(rows(5000, 4, 0)).mean(axis=0).tolist()
    bands = [(label["expected_band"], label["flagged"]) for label in labels]
    assert [low <= rate <= high for (low, high), rate in bands] == [True, True, False, True]


def test_a_move_beyond_chance_but_too_small_to_matter_passes():
    chosen, scores = tuned("fixed:0.5", count=200_000), rows(300_000)
    label = cutline.check(scores + 0.3, chosen).to_dict()["labels"][0]
    assert label["flagged"] > label["flagged_when_tuned"] + 0.005 and not label["shifted"]


def test_a_budget_breaks_before_the_rate_counts_as_shifted():
    result = cutline.check(rows(100_000) + 0.25, tuned("flagged<=5%", count=100_000))
    assert codes(result) == ["budget-broken"] and not result.constraints[0].passed


def grouped(rng, groups):
    truth = np.repeat(rng.random((groups, 3)) < 0.1, 10, axis=0)
    noise = 0.9 * np.repeat(rng.normal(size=(groups, 3)), 10, axis=0) + 0.44 * rng.normal(size=truth.shape)
    return noise + 2.5 * truth, truth, np.arange(10 * groups) // 10


@pytest.mark.parametrize("who_knows", ["the file", "the rows"])
@pytest.mark.slow
def test_healthy_grouped_rows_pass_whichever_side_knows_the_groups(who_knows, folder):
    rng, passed, passed_blindly = np.random.default_rng(0), [], []
    for _ in range(12):
        scores, truth, groups = grouped(rng, 200)
        predictions = cutline.Predictions(scores, truth, columns={"patient": groups})
        chosen, blind = (cutline.tune(predictions, "flagged<=8%", groups=name) for name in ("patient", None))
        for scores, _, groups in (grouped(rng, 200) for _ in range(5)):
            knowing = {"the file": (chosen, None), "the rows": (without_histograms(chosen), groups)}[who_knows]
            passed.append(cutline.check(scores, knowing[0], groups=knowing[1]).passed)
            passed_blindly.append(cutline.check(scores, blind).passed)
    assert np.mean(passed) >= 0.93 and np.mean(passed_blindly) < 0.7


@pytest.mark.slow
def test_healthy_rows_pass_with_a_hundred_labels_at_their_budget():
    chosen = cutline.tune(cutline.Predictions(*made.multilabel(2000, 100, 0, 0.03)), "flagged<=3%")
    assert sum(cutline.check(rows(3000, 100, seed, 0.03), chosen).passed for seed in range(1, 11)) >= 9


def test_conditions_on_flags_are_judged_and_those_that_need_truth_are_refused():
    chosen, scores = tuned(labels=4), rows(5000, 4)
    rates = chosen.apply(scores).mean(axis=0)
    require = ["joy:flagged<=2%", "macro-flagged>=50%", "flagged<=50%", f"fear:flagged<={rates[1] - 0.001}"]
    judged = cutline.check(scores, chosen, require).conditions
    assert [(condition.passed, condition.failing_labels) for condition in judged] == [
        (False, ["joy"]),
        (False, []),
        (True, []),
        (True, []),
    ]
    assert [condition.value for condition in judged] == pytest.approx([rates[2], rates.mean(), rates.max(), rates[1]])
    for condition in ("macro-f1>=0", "joy:precision>=0", "weighted-flagged<=1", "auc>=0"):
        with pytest.raises(cutline.InputError, match="needs truth"):
            cutline.check(scores, chosen, condition)


def test_a_constraint_that_needs_truth_is_reported_as_not_checked():
    result = cutline.check(rows(2000), tuned("recall>=0.9"))
    assert result.passed and codes(result) == ["floor-not-checked"] and result.constraints == []


def test_an_older_file_is_compared_by_its_counts(folder):
    old = without_histograms(tuned())
    assert cutline.check(rows(5000), old).passed
    scores, truth = made.multilabel(20_000, 1, 1, 0.1)
    fewer = scores[(truth == 0) | (np.arange(20_000)[:, None] % 5 == 0)]
    label = cutline.check(fewer, old).to_dict()["labels"][0]
    counts = old.labels[0].tuned_on
    assert label["shifted"] and label["flagged_when_tuned"] == (counts["tp"] + counts["fp"]) / 5000
    assert label["likely_precision"]["prevalence"] == pytest.approx(0.02, abs=0.01)
    released = cutline.Thresholds.load(OLD_FILE)
    assert "scores-shifted" in codes(cutline.check(np.full((500, len(released.names)), 9.0), released, kind="logits"))


@pytest.mark.parametrize("is_old", [False, True])
def test_production_is_compared_with_the_recorded_prevalence(is_old, folder):
    rng = np.random.default_rng(0)
    balanced, rare = (rng.random(count) < share for count, share in ((8000, 0.5), (50_000, 0.02)))
    scores = [rng.normal(size=len(truth)) + 3 * truth for truth in (balanced, rare)]
    chosen = cutline.tune(cutline.Predictions(scores[0], balanced), prevalence=0.02)
    chosen = without_histograms(chosen) if is_old else chosen
    assert [cutline.check(batch, chosen).passed for batch in scores] == [False, True]


def test_recorded_weights_are_applied_and_must_be_there():
    scores, truth = made.multilabel(4000, 1)
    frame = pd.DataFrame({"logit": scores[:, 0], "worth": np.where(scores[:, 0] > 0, 3.0, 1.0)})
    chosen = cutline.tune(cutline.Predictions(scores, truth, columns={"worth": frame["worth"]}), weight="worth")
    label = cutline.check(frame, chosen).to_dict()["labels"][0]
    weighted = np.average(chosen.apply(scores)[:, 0], weights=frame["worth"])
    assert label["flagged"] == pytest.approx(weighted) == label["flagged_when_tuned"]
    with pytest.raises(cutline.InputError, match="weights in 'worth'"):
        cutline.check(scores, chosen)


def test_a_threshold_edited_by_hand_is_not_compared_with_the_old_ones_rate(folder):
    document = tuned(labels=2).to_dict()
    document["labels"][0] |= {"threshold": 0.01, "cut": None}
    result = cutline.check(rows(3000, 2), reloaded(document))
    assert result.passed and [(finding.code, finding.labels) for finding in result.findings] == [
        ("not-compared", ("anger",))
    ]


@pytest.mark.parametrize(
    "damage", [{"edges": [1, 0]}, {"positives": "many"}, {"flagged_from": 99}, {"threshold": None}]
)
def test_a_damaged_histogram_is_refused(damage, folder):
    document = tuned().to_dict()
    document["labels"][0]["histogram"] |= damage
    with pytest.raises(cutline.InputError, match="histogram of 'positive' is damaged"):
        cutline.check(rows(100), reloaded(document))


def test_a_plain_file_needs_a_condition(folder):
    plain = reloaded({"fraud": 0.5})
    with pytest.raises(cutline.InputError, match="nothing to be compared with"):
        cutline.check(sigmoid(rows(1000)), plain)
    assert not cutline.check(sigmoid(rows(1000)), plain, "flagged<=1%").passed


@pytest.mark.slow
def test_other_kinds_of_score_and_tasks_are_watched_alike():
    logits, truth = made.multilabel(4000, 1, 0, 0.1)
    distances = cutline.tune(cutline.Predictions(30 - logits, truth, lower_is_positive=True))
    as_logits = cutline.check(rows(4000) + 2, tuned(count=4000)).to_dict()["labels"]
    as_probabilities = cutline.check(sigmoid(rows(4000) + 2), tuned(count=4000), kind="probabilities")
    assert as_probabilities.to_dict()["labels"] == as_logits
    assert [cutline.check(30 - rows(4000) - move, distances).passed for move in (0, 2)] == [True, False]
    classes, new = cutline.tune(cutline.Predictions(*made.multiclass(4000))), made.multiclass(4000, seed=1)[0]
    moved = cutline.check(new + np.array([1, 0, 0, 0]), classes)
    assert cutline.check(new, classes).passed and moved.diagnosis.labels[0] == "0"
    with pytest.warns(UserWarning, match="lie within 0 to 1"):
        cutline.check(sigmoid(rows(100)), tuned())


def with_cuts(cuts, goal, folder):
    """A file with these slices x levels cuts, which flag about 5% of each language's rows."""
    scores, truth = made.multilabel(8000, 1, 0, 0.1)
    language = np.array(["de"] * 7000 + ["tr"] * 1000)
    dataset = dataset_of(cutline.Predictions(scores, truth, columns={"language": language}))
    slices = ("de", "tr") if len(cuts) > 1 else ()
    rule = Rule.at_cuts(dataset.spec, np.array(cuts, float)[..., None], "language" if slices else None, slices)
    document = untuned_thresholds(Decisions.of(dataset, rule)).to_dict()
    document["labels"][0]["goal"] = goal
    return reloaded(document), language


@pytest.mark.parametrize("has_slices", [True, False])
def test_a_budget_must_hold_in_each_slice(has_slices, folder):
    chosen, language = with_cuts([[1.0]] * (3 if has_slices else 1), "flagged<=5.5%", folder)
    frame, by = pd.DataFrame({"logit": rows(8000)[:, 0], "language": language}), None if has_slices else "language"
    assert cutline.check(frame, chosen, by=by).passed
    frame["logit"] += np.where(language == "tr", 3, -0.5)
    result = cutline.check(frame, chosen, by=by)
    assert [(budget.slice, budget.passed) for budget in result.constraints] == [
        (None, True),
        ("de", True),
        ("tr", False),
    ]
    assert result.constraints[2].value == (frame["logit"][7000:] > 1).mean()


def test_the_share_in_review_is_reported_and_can_be_bounded(folder):
    chosen, scores = with_cuts([[1.0, -2.0]], "f1", folder)[0], rows(4000)
    result = cutline.check(scores, chosen, ["review<=2%", "review<=50%"])
    assert result.to_dict()["review"]["review"] == chosen.for_review(scores).mean() == result.conditions[0].value
    assert [condition.passed for condition in result.conditions] == [False, True]


@pytest.fixture
def fortnight(folder):
    """14 days of 1,500 rows, of which the last one's scores are higher."""
    tuned("flagged<=5%", count=20_000).save("t.json")
    day = np.repeat(np.arange(14), 1500)
    scores, truth = (part[:, 0] for part in made.multilabel(len(day), 1, 1, 0.1))
    frame = pd.DataFrame(
        {"at": pd.Timestamp("2025-03-03 09:00") + pd.to_timedelta(day, "D"), "logit": scores + 2 * (day == 13)}
    )
    frame.to_csv("live.csv", index=False)
    frame.assign(label=truth).to_parquet("labelled.parquet")
    return frame.assign(flagged=cutline.Thresholds.load("t.json").apply(frame[["logit"]].to_numpy())[:, 0])


@pytest.mark.parametrize("file", ["live.csv", "labelled.parquet"])
@pytest.mark.slow
def test_by_day_one_bad_day_fails_where_the_whole_hides_it(fortnight, cli, file):
    assert cli("check", file, "--thresholds", "t.json").status == 0
    outcome = cli("check", file, "--thresholds", "t.json", "--time", "at", "--json")
    by_day, periods = fortnight.groupby("at")["flagged"].mean(), outcome.json["periods"]
    assert outcome.status == 1 and [period["start"] for period in periods if not period["passed"]] == ["2025-03-16"]
    assert [period["labels"][0]["flagged"] for period in periods] == pytest.approx(by_day.tolist())
    overflows = {"label": "positive", "bound": "flagged<=5%", "periods": (by_day > 0.05).sum(), "beyond_chance": 1}
    assert outcome.json["overflows"] == [overflows]


@pytest.mark.slow
def test_the_command_names_both_assumptions_and_the_labels_that_would_settle_it(fortnight, cli):
    message = " ".join(
        cli("check", "live.csv", "--thresholds", "t.json", "--time", "at", "--every", "week").out.split()
    )
    for words in ("if calibration holds", "if only the share of positives moved", "would settle it", "of 2 weeks"):
        assert words in message


@pytest.mark.slow
def test_truth_that_was_asked_for_is_never_skipped(fortnight, cli):
    pd.read_csv("live.csv").assign(label=np.nan).to_csv("blank.csv", index=False)
    assert cli("check", "blank.csv", "--thresholds", "t.json").status == 0
    assert cli("check", "blank.csv", "--thresholds", "t.json", "--truth-column", "label").status == 2
    tuned("recall>=0.9").save("floor.json")
    cutline.sample("live.csv").to_csv("todo.csv", index=False)
    for file, thresholds in (("blank.csv", "floor.json"), ("todo.csv", "t.json")):
        outcome = cli("check", file, "--thresholds", thresholds)
        assert outcome.status == 2 and "--truth-column none" in outcome.err
    assert "--time" in cli("check", "live.csv", "--thresholds", "t.json", "--every", "day").err


@pytest.fixture
def shards(folder):
    chosen, scores = tuned("flagged<=5%", labels=4), rows(9000, 4) + np.array([0, 2, 0, 0])
    chosen.save("t.json")
    frame = pd.DataFrame(scores, columns=[f"logit_{name}" for name in made.NAMES]).rename_axis("id").reset_index()
    (folder / "shards").mkdir()
    for shard in range(3):
        frame[shard::3].to_parquet(f"shards/{shard}.parquet")
    return frame, cutline.check(scores, chosen).to_dict()["labels"]


def assert_alike(labels, from_rows):
    for from_summary, expected in zip(labels, from_rows, strict=True):
        assert (from_summary["name"], from_summary["shifted"]) == (expected["name"], expected["shifted"])
        assert from_summary["flagged"] == pytest.approx(expected["flagged"], abs=0.001)
        assert from_summary["likely_precision"] == pytest.approx(expected["likely_precision"], rel=0.05)


@pytest.mark.slow
def test_shards_with_no_truth_are_checked_through_a_summary_that_nothing_takes_for_labelled(shards, cli):
    assert cli("summarize", "shards", "--out", "live.npz").status == 0
    outcome = cli("check", "live.npz", "--thresholds", "t.json", "--json")
    assert outcome.status == 1
    assert_alike(outcome.json["labels"], shards[1])
    assert "no truth" in cli("evaluate", "live.npz").err
    assert "needs the rows" in cli("check", "live.npz", "--thresholds", "t.json", "--time", "at").err
    with pytest.raises(cutline.InputError, match="no truth"):
        cutline.evaluate(cutline.summarize("shards"))
    made.wide(*made.multilabel()).to_parquet("labelled.parquet")
    cli("summarize", "labelled.parquet", "--out", "labelled.npz")
    assert "some have none" in cli("summarize", "live.npz", "labelled.npz", "--out", "both.npz").err


@pytest.mark.slow
def test_a_dask_frame_with_no_truth_is_checked_alike(shards):
    frames = pytest.importorskip("dask.dataframe")
    summary = cutline.summarize(frames.from_pandas(shards[0], npartitions=3))
    assert_alike(cutline.check(summary, "t.json").to_dict()["labels"], shards[1])


def test_spans_are_refused_by_name(folder, cli):
    pd.DataFrame(made.span_rows()).to_json("val.jsonl", orient="records", lines=True)
    pd.DataFrame(made.span_rows()).drop(columns="spans").to_json("live.jsonl", orient="records", lines=True)
    cli("tune", "val.jsonl", "--out", "t.json")
    outcome = cli("check", "live.jsonl", "--thresholds", "t.json")
    assert outcome.status == 2 and "entity spans cannot be checked" in outcome.err


def test_the_budget_of_a_review_queue_is_watched():
    chosen = tuned("precision>=0.9", labels=2, count=20_000, review="flagged<=10%")
    healthy, vaguer = (cutline.check(scores, chosen) for scores in (rows(20_000, 2), np.maximum(rows(20_000, 2), 0)))
    assert healthy.passed and healthy.constraints[0].value == chosen.for_review(rows(20_000, 2)).any(axis=1).mean()
    assert codes(vaguer)[:2] == ["scores-shifted", "budget-broken"] and "send to review" in vaguer.findings[1].message
    sites = np.random.default_rng(0).integers(20, size=20_000)
    assert cutline.check(rows(20_000, 2), chosen, by=sites).passed


def test_a_review_queue_that_grows_is_a_shift_though_no_flag_rate_moves():
    chosen, scores = tuned("precision>=0.9", review="recall>=0.9"), rows(5000)
    flagging, reviewing = chosen.rule.cuts[0, :, 0]
    grown = np.where((reviewing - 2 < scores) & (scores < reviewing), (flagging + reviewing) / 2, scores)
    result = cutline.check(grown, chosen)
    assert cutline.check(scores, chosen).passed and not result.to_dict()["labels"][0]["shifted"]
    assert f"{100 * chosen.for_review(grown).mean():.3g}% of rows go to review" in result.diagnosis.message


@pytest.mark.parametrize("review", [None, "recall>=0.95"])
@pytest.mark.slow
def test_apply_mentions_a_flag_rate_far_from_the_tuned_one(cli, review):
    chosen = tuned("flagged<=3%", review=review)
    chosen.save("t.json")
    for move in (0, 4):
        pd.DataFrame({"logit": rows(3000)[:, 0] + move}).to_csv("live.csv", index=False)
        outcome = cli("apply", "live.csv", "--thresholds", "t.json", "--out", "flags.csv")
        message = f"flags {100 * chosen.apply(rows(3000) + move).mean():.3g}% of rows, and flagged 3% when"
        assert outcome.status == 0 and (message in outcome.err if move else outcome.err == "")


def production(labels, **others):
    scores, truth = made.multilabel(3000, labels, 1, 0.1)
    rng = np.random.default_rng(0)
    columns = {
        "language": rng.choice(["de", "tr"], 3000),
        "country": rng.choice(["de", "tr", "fr"], 3000),
        "is_mobile": rng.integers(2, size=3000),
        "band": np.where(scores[:, 0] + rng.normal(size=3000) > 0, "high", "low"),
        "amount": rng.lognormal(3, 1, 3000).round(2),
        "chargeback": truth[:, 0],
    }
    names = [f"logit_{name}" for name in made.NAMES[:labels]] if labels > 1 else ["logit"]
    frame = pd.DataFrame(scores, columns=names).assign(**{name: columns[source] for name, source in others.items()})
    frame.to_csv("live.csv", index=False)


@pytest.mark.parametrize("labels", [1, 4])
@pytest.mark.parametrize(
    "others", [["language"], ["country"], ["is_mobile"], ["band"], ["language", "country", "is_mobile", "amount"]]
)
@pytest.mark.slow
def test_a_column_that_merely_could_be_truth_is_not_taken_for_it(cli, labels, others):
    tuned(labels=labels).save("t.json")
    production(labels, **dict(zip(others, others, strict=True)))
    outcome = cli("check", "live.csv", "--thresholds", "t.json", "--json")
    assert outcome.status == 0 and outcome.json["labelled"] is False
    assert cutline.check("live.csv", "t.json").to_dict() == outcome.json


@pytest.mark.slow
def test_an_unnamed_truth_that_the_scores_predict_is_still_the_truth_unless_the_user_says_no(cli):
    tuned().save("t.json")
    production(1, chargeback="chargeback", language="language")
    arguments = ("check", "live.csv", "--thresholds", "t.json", "--json")
    assert cli(*arguments).json["reading"]["truth"] == "'chargeback'"
    assert cli(*arguments, "--truth-column", "none").json["labelled"] is False


@pytest.mark.slow
def test_a_broken_model_does_not_pass_as_unlabelled(cli):
    tuned("recall>=0.9").save("t.json")
    for name, status in (("label", 1), ("chargeback", 2)):
        production(1, **{name: "is_mobile"})
        outcome = cli("check", "live.csv", "--thresholds", "t.json")
        assert outcome.status == status
    assert "'chargeback' and 'none'" in outcome.err
    assert "If 'chargeback' is their truth" in cutline.check("live.csv", tuned()).findings[0].message
