"""Python and the command read the same input in the same way, whether it is a file or a data frame."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, precision_score

import cutline
from made import multilabel

ROWS = 600


def scored(seed, shape=ROWS):
    rng = np.random.default_rng(seed)
    truth = rng.random(shape) < 0.3
    return rng.normal(size=shape) + 3 * truth - 1.5, truth.astype(int)


@pytest.mark.parametrize("form", [lambda frame: frame, pa.Table.from_pandas], ids=["pandas", "arrow"])
def test_a_broken_model_fails_its_check_as_a_data_frame_too(cli, form):
    chosen = cutline.tune(cutline.Predictions(*scored(0), kind="logits"), "precision>=0.7")
    chosen.save("t.json")
    logits, truth = scored(1)
    broken = pd.DataFrame({"logit": logits, "label": np.random.default_rng(0).permutation(truth)})
    broken.to_csv("broken.csv", index=False)

    result = cutline.check(form(broken), chosen).to_dict()
    command = cli("check", "broken.csv", "--thresholds", "t.json", "--json")

    assert not result["passed"] and command.status == 1
    assert result["floors"] == command.json["floors"]
    assert result["floors"][0]["value"] == pytest.approx(precision_score(broken["label"], chosen.apply(logits)[:, 0]))


def test_the_thresholds_supply_the_task_in_python_as_in_the_command(cli):
    names, rng = ["joy", "fear", "anger"], np.random.default_rng(0)
    chosen = cutline.tune(cutline.Predictions(*scored(0, (ROWS, 3)), names=names, kind="logits"), "fixed:0.5")
    chosen.save("t.json")
    classes = rng.integers(0, 3, ROWS)
    logits = rng.normal(size=(ROWS, 3)) + 3 * np.eye(3)[classes] - 1.5
    frame = pd.DataFrame(logits, columns=[f"logit_{name}" for name in names]).assign(label=np.array(names)[classes])
    frame.to_csv("new.csv", index=False)

    results = [cutline.check(given, chosen, "macro-f1>=0.5").to_dict() for given in ("new.csv", frame)]
    results.append(cli("check", "new.csv", "--thresholds", "t.json", "--require", "macro-f1>=0.5", "--json").json)

    expected = f1_score(np.eye(3)[classes], logits > 0, average="macro")
    assert [result["conditions"][0]["value"] for result in results] == pytest.approx([expected] * 3)


@pytest.fixture
def two_truths(folder):
    logits, truth = scored(0)
    frame = pd.DataFrame({"a_prob": expit(logits), "label": 1 - truth, "gold2": truth})
    frame.to_csv("val.csv", index=False)
    return frame


def test_python_records_the_reading_options_as_the_command_does(cli, two_truths):
    chosen = cutline.tune(cutline.load("val.csv", truth_column="gold2"))
    chosen.save("python.json")
    cli("tune", "val.csv", "--truth-column", "gold2", "--out", "command.json")

    assert chosen.to_dict()["reading"] == {"truth_column": "gold2"}
    assert cutline.Thresholds.load("command.json").to_dict()["reading"] == {"truth_column": "gold2"}
    again = cli("tune", "val.csv", "--like", "python.json", "--json").json
    assert again["labels"][0]["threshold"] == chosen.thresholds["gold2"]
    assert cutline.tune(two_truths, like=chosen).thresholds == chosen.thresholds


@pytest.mark.filterwarnings("default:.*read without")
def test_a_recorded_option_that_does_not_fit_is_dropped_with_a_warning(cli, two_truths):
    chosen = cutline.tune(cutline.load("val.csv", truth_column="gold2"))
    chosen.save("t.json")
    two_truths[["a_prob", "gold2"]].rename(columns={"gold2": "label"}).to_csv("new.csv", index=False)

    with pytest.warns(UserWarning, match="read without 'truth-column'"):
        again = cutline.tune("new.csv", like=chosen)
    command = cli("tune", "new.csv", "--like", "t.json", "--json")

    assert again.thresholds == {"positive": chosen.thresholds["gold2"]} and "reading" not in again.to_dict()
    assert "read without 'truth-column'" in command.err
    assert command.json["labels"][0]["threshold"] == chosen.thresholds["gold2"]


def test_each_surface_names_the_option_in_its_own_way(cli):
    logits, truth = scored(0)
    pd.DataFrame({"label": truth, "x_prob": expit(logits), "y_prob": expit(logits / 2)}).to_csv("two.csv", index=False)
    pd.DataFrame({"label": truth, "logit": logits}).to_csv("logits.csv", index=False)

    with pytest.raises(cutline.InputError, match=r"with column=\.$"):
        cutline.load("two.csv")
    with pytest.raises(cutline.InputError, match="scores_are='logits'"):
        cutline.load("logits.csv", scores_are="probabilities")
    with pytest.raises(cutline.InputError, match="kind='logits'"):
        cutline.Predictions(logits, truth, kind="probabilities")
    assert "with --column." in cli("evaluate", "two.csv").err


@pytest.fixture
def by_site(cli):
    """The tuning rows. t.json has thresholds for each site, and new.csv holds the sites in a column `place`."""
    (logits, truth), rng = scored(0), np.random.default_rng(1)
    site, quarter = rng.integers(1, 4, (2, ROWS))
    frame = pd.DataFrame({"logit": logits + 2.5 * (site - 2), "label": truth, "site": site, "quarter": quarter})
    frame.to_csv("val.csv", index=False)
    frame.rename(columns={"site": "place"}).to_csv("new.csv", index=False)
    cutline.tune(cutline.load("val.csv"), by="site").save("t.json")
    return frame


@pytest.mark.parametrize(
    "command", [["evaluate", "--by", "quarter"], ["check", "--by", "quarter"], ["report", "--out", "r.html"]]
)
def test_a_command_names_the_missing_column_of_slices(cli, by_site, command):
    result = cli(*command, "new.csv", "--thresholds", "t.json")
    assert result.status == 2 and "no column 'site'" in result.err


def test_python_takes_slices_as_values_but_not_from_another_column(by_site):
    new, chosen = cutline.load("new.csv"), cutline.Thresholds.load("t.json")
    for function in (cutline.evaluate, cutline.check):
        with pytest.raises(cutline.InputError, match="no column 'site'"):
            function(new, chosen, by="quarter")

    flagged = chosen.apply(by_site["logit"].to_numpy(), by=by_site["site"])[:, 0]
    f1 = cutline.evaluate(new, chosen, by=by_site["site"]).to_dict()["labels"][0]["f1"]
    assert f1 == pytest.approx(f1_score(by_site["label"], flagged))


def test_apply_sample_and_like_take_the_slices_from_the_column_that_is_named(cli, by_site):
    chosen = cutline.Thresholds.load("t.json")
    flagged = chosen.apply(by_site["logit"].to_numpy(), by=by_site["site"])[:, 0]

    assert cli("apply", "new.csv", "--thresholds", "t.json", "--by", "place", "--out", "flags.csv").status == 0
    assert pd.read_csv("flags.csv")["positive"].tolist() == flagged.astype(int).tolist()
    samples = [cutline.sample("val.csv", chosen, 50), cutline.sample("new.csv", chosen, 50, by="place")]
    assert samples[0]["row"].tolist() == samples[1]["row"].tolist()
    again = cutline.tune("new.csv", like=chosen, by="place").to_dict()
    assert json.dumps(again["slices"]).replace("place", "site") == json.dumps(chosen.to_dict()["slices"])


def test_float32_values_find_their_slices_in_apply_and_in_evaluate():
    (logits, truth), part = scored(0), np.random.default_rng(1).integers(0, 2, ROWS)
    logits, column = logits + 3 * part, np.array([0.1, 0.2], np.float32)[part]
    predictions = cutline.Predictions(logits, truth, kind="logits", columns={"s": column})
    chosen = cutline.tune(predictions, "recall>=0.9", by="s")

    flagged = chosen.apply(logits, by=column)[:, 0]

    assert min(flagged[(truth == 1) & (part == value)].mean() for value in (0, 1)) >= 0.9
    assert cutline.evaluate(predictions, chosen).to_dict()["labels"][0]["f1"] == pytest.approx(f1_score(truth, flagged))


def test_the_advice_on_a_frames_doubtful_truth_can_be_followed():
    logits, truth = (column[:, 0] for column in multilabel(600, 1))
    chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"), "recall>=0.8")
    frame = pd.DataFrame({"logit": logits, "is_mobile": np.arange(600) % 2})
    with pytest.raises(cutline.InputError, match="truth_column="):
        cutline.check(frame, chosen)
    assert cutline.check(cutline.load(frame, truth_column="none"), chosen).passed
    assert not cutline.check(cutline.load(frame, truth_column="is_mobile"), chosen).passed


def test_an_arrow_table_without_a_truth_is_an_array_with_names():
    logits, _ = multilabel(600, 3)
    table = pa.table(dict(zip(["time", "date", "money"], logits.T, strict=True)))
    assert cutline.tune(table, "flagged<=10%").names == ("time", "date", "money")


def test_like_does_not_read_probabilities_as_the_logits_that_it_records(folder):
    logits, truth = (column[:, 0] for column in multilabel(600, 1))
    for name, scores in {"logits.csv": logits, "probabilities.csv": expit(logits)}.items():
        pd.DataFrame({"score": scores, "label": truth}).to_csv(name, index=False)
    old = cutline.tune(cutline.load("logits.csv", scores_are="logits"), "recall>=0.8")
    with pytest.warns(UserWarning, match="scores-are"):
        assert cutline.tune("probabilities.csv", like=old).kind == "probabilities"
    stated = cutline.tune(cutline.load("probabilities.csv", scores_are="logits"))
    assert cutline.tune("probabilities.csv", like=stated).thresholds == stated.thresholds


def test_a_column_of_the_models_own_decisions_does_not_hide_a_shift(cli):
    logits, truth = (column[:, 0] for column in multilabel(2000, 1))
    chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"), "precision>=0.8")
    chosen.save("thresholds.json")
    log = pd.DataFrame({"logit": logits + 2, "alert": chosen.apply(logits + 2)[:, 0].astype(int)})
    log.to_csv("log.csv", index=False)
    in_the_command = cli("check", "log.csv", "--thresholds", "thresholds.json", "--json").json
    for result in cutline.check(log, chosen).to_dict(), in_the_command:
        assert result["diagnosis"]["code"] == "scores-shifted"
        assert "truth-passed-over" in [finding["code"] for finding in result["findings"]]
    named_as_truth = cutline.check(log.rename(columns={"alert": "label"}), chosen).to_dict()
    assert "own output" in " ".join(finding["message"] for finding in named_as_truth["findings"])


def test_evaluate_tolerates_a_goal_that_was_edited_into_nonsense(cli):
    cutline.save("val.npz", *multilabel(200), kind="logits")
    document = cutline.tune(cutline.load("val.npz")).to_dict()
    document["labels"][0]["goal"] = "recall above 0.9"
    Path("edited.json").write_text(json.dumps(document))
    assert cli("evaluate", "val.npz", "--thresholds", "edited.json").status == 0
