"""Names, class and kind always match, or the user is told."""

import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit, log_softmax, softmax

import cutline
from cutline.phrases import threshold_text
from made import NAMES, counts_of, multiclass, multilabel, span_rows, tables

LOGITS, TRUTH = multilabel(600)
P, Y = expit(LOGITS[:, 0]), TRUTH[:, 0]
WORDS = np.where(Y, "spam", "ham")
SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.fixture(autouse=True)
def _a_warning_that_no_test_expects_is_an_error():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def test_the_class_that_a_column_names_decides_in_every_shape():
    chosen = cutline.tune(cutline.Predictions(pd.DataFrame({"ham": 1 - P, "spam": P}), WORDS))
    wanted = (chosen.thresholds["spam"] < P)[:, None]
    for scores in (
        pd.DataFrame({"spam": P, "ham": 1 - P}),
        pd.DataFrame({"id": range(600), "p_spam": P, "p_ham": 1 - P}),
        pd.DataFrame({"prob_ham": 1 - P}),
        pd.Series(1 - P, name="HAM"),
        {"spam": P, "ham": 1 - P},
        P,
    ):
        np.testing.assert_array_equal(chosen.apply(scores), wanted)
    assert chosen.apply(pd.Series({"spam": 0.99, "ham": 0.01})).tolist() == [[True]]
    with pytest.warns(UserWarning, match="'b' is taken as 'spam'"):
        chosen.apply(pd.DataFrame({"a": 1 - P, "b": P}))


def test_numbered_columns_in_any_order_are_read_alike_by_apply_and_by_predictions():
    chosen, backwards = cutline.tune(cutline.Predictions(P, Y)), pd.DataFrame({"prob_1": P, "prob_0": 1 - P})
    np.testing.assert_array_equal(chosen.apply(backwards), chosen.apply(P))
    for scores in (backwards, backwards[["prob_0"]], backwards["prob_0"]):
        wanted = counts_of(cutline.evaluate(cutline.Predictions(P, Y), chosen))
        assert counts_of(cutline.evaluate(cutline.Predictions(scores, Y), chosen)) == wanted


@pytest.mark.parametrize("name", ["negative", "LABEL_0", "logit_0", "F", "prob_negative"])
@pytest.mark.slow
def test_a_lone_label_whose_name_only_sounds_like_no_is_not_turned(name):
    plain, frame = cutline.tune(cutline.Predictions(P, Y)), pd.DataFrame({name: P})
    for chosen in (
        plain,
        cutline.tune(cutline.Predictions(P, Y, names=[name])),
        cutline.tune(cutline.Predictions(frame, Y)),
    ):
        np.testing.assert_array_equal(chosen.apply(frame), plain.apply(P))
        np.testing.assert_array_equal(chosen.apply(P), plain.apply(P))


def test_other_columns_beside_a_lone_score_are_never_taken_for_scores():
    logits, others = LOGITS[:, 0], {"id": np.arange(600), "t": np.arange(600)}
    for truth, column in ((WORDS, "spam"), (WORDS, "logit"), (Y, "score")):
        chosen = cutline.tune(cutline.Predictions(logits, truth))
        for scores in ({"id": others["id"], column: logits}, pd.DataFrame({**others, column: logits})):
            np.testing.assert_array_equal(chosen.apply(scores), chosen.apply(logits))
    with pytest.raises(cutline.InputError, match="not clear which"):
        chosen.apply(pd.DataFrame({**others, "x": logits}))


def test_log_probabilities_or_another_scale_never_meet_the_cuts_in_silence(cli):
    chosen, percent = (cutline.tune(cutline.Predictions(scores, TRUTH)) for scores in (LOGITS, 100 * expit(LOGITS)))
    for rule, scores, doubt in (
        (chosen, log_expit(LOGITS), "log-probabilities"),
        (percent, expit(LOGITS), "their scale"),
    ):
        with pytest.warns(UserWarning, match=doubt):
            rule.apply(scores)
        with pytest.warns(UserWarning, match=doubt):
            cutline.evaluate(cutline.Predictions(scores, TRUTH), rule)
        rule.save("t.json")
        np.savez("new.npz", scores=scores, labels=TRUTH)
        assert doubt in " ".join(cli("check", "new.npz", "--thresholds", "t.json").out.split())
    np.savez("val.npz", scores=LOGITS, labels=TRUTH)
    np.savez("test.npz", scores=log_expit(LOGITS), labels=TRUTH)
    result = cli("evaluate", "val.npz", "--test", "test.npz", "--json").json
    assert result["test"]["macro"]["f1"] == result["macro"]["f1"]


@pytest.mark.parametrize("flags", [["--column", "xgb"], []])
@pytest.mark.slow
def test_the_column_that_was_tuned_on_decides_beside_one_that_sounds_more_like_a_score(cli, flags):
    frame = pd.DataFrame({"label": Y, "xgb": P, "risk_score": P[::-1]})
    frame.to_csv("new.csv", index=False)
    frame.drop(columns=[] if flags else ["risk_score"]).to_csv("val.csv", index=False)
    cli("tune", "val.csv", *flags, "--out", "t.json")
    assert cli("apply", "new.csv", "--thresholds", "t.json", "--out", "o.npy").status == 0
    np.testing.assert_array_equal(np.load("o.npy"), cutline.Thresholds.load("t.json").apply(P))
    np.testing.assert_array_equal(np.load("o.npy"), cutline.Thresholds.load("t.json").apply(frame))
    assert cli("check", "new.csv", "--thresholds", "t.json").status == 0
    assert cutline.check("new.csv", "t.json").passed


@pytest.mark.parametrize("classes", [("Not Fraud", "Fraud"), ("non-hate", "hate"), ("No Churn", "Churn")])
@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_class_is_positive_beside_its_negation_also_in_a_file_with_decimal_commas(folder, classes, separator):
    pd.DataFrame({"label": np.array(classes)[Y], "score": P.round(4)}).to_csv(
        "val.csv", sep=separator, decimal=",", index=False
    )
    predictions = cutline.load("val.csv")
    assert predictions.names == classes[1:]
    assert counts_of(cutline.evaluate(predictions)) == counts_of(cutline.evaluate(cutline.Predictions(P.round(4), Y)))


def test_a_stated_class_or_direction_that_contradicts_the_thresholds_is_refused():
    chosen = cutline.tune(cutline.Predictions(P, WORDS, kind="raw"))
    with pytest.raises(cutline.InputError, match="for the class 'spam'"):
        cutline.evaluate(cutline.Predictions(P, WORDS, positive="ham"), chosen)
    with pytest.raises(cutline.InputError, match="flag higher scores"):
        cutline.evaluate(cutline.Predictions(P, WORDS, lower_is_positive=True), chosen)
    with pytest.raises(cutline.InputError, match="labels do not match"):
        cutline.evaluate(cutline.Predictions(P, np.where(Y, "dog", "cat")), chosen)
    with pytest.raises(cutline.InputError, match="only for raw scores"):
        cutline.Predictions(P, Y, kind="probabilities", lower_is_positive=True)


def test_thresholds_with_no_names_say_that_they_match_named_columns_by_position():
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH))
    with pytest.warns(UserWarning, match="by position"):
        np.testing.assert_array_equal(chosen.apply(pd.DataFrame(LOGITS, columns=NAMES)), chosen.apply(LOGITS))
    numbered = pd.DataFrame(LOGITS, columns=[f"LABEL_{number}" for number in range(4)])
    np.testing.assert_array_equal(chosen.apply(numbered.iloc[:, ::-1]), chosen.apply(LOGITS))


@pytest.mark.parametrize("tuned_as", ["logits", "probabilities", "logprobs"])
@pytest.mark.parametrize("exclusive", [False, True])
def test_cuts_are_converted_to_the_kind_that_is_given(tuned_as, exclusive):
    logits, truth = multiclass(600) if exclusive else (LOGITS, TRUTH)
    kinds = {"logits": logits, "probabilities": expit(logits), "logprobs": log_expit(logits)}
    if exclusive:
        kinds |= {"probabilities": softmax(logits, axis=1), "logprobs": log_softmax(logits, axis=1)}
    chosen = cutline.tune(cutline.Predictions(kinds[tuned_as], truth, kind=tuned_as), "precision>=0.85")
    for kind, scores in kinds.items():
        np.testing.assert_array_equal(chosen.apply(scores, kind=kind), chosen.apply(kinds[tuned_as]))
    with pytest.raises(cutline.InputError, match="these are raw"):
        chosen.apply(logits, kind="raw")


def test_probabilities_under_a_rule_for_logits_get_a_warning_or_a_question(cli):
    cutline.tune(cutline.Predictions(LOGITS, TRUTH)).save("t.json")
    chosen, probabilities = cutline.Thresholds.load("t.json"), cutline.Predictions(expit(LOGITS), TRUTH)
    for use in (
        lambda: chosen.apply(expit(LOGITS)),
        lambda: cutline.evaluate(probabilities, chosen),
        lambda: cutline.check(probabilities, chosen),
    ):
        with pytest.warns(UserWarning, match="within 0 to 1"):
            use()
    np.savez("new.npz", scores=expit(LOGITS), labels=TRUTH)
    for command in (["evaluate"], ["check"], ["report", "--out", "r.html"], ["apply", "--out", "o.csv"]):
        asked = cli(*command, "new.npz", "--thresholds", "t.json")
        assert asked.status == 2 and "--scores-are" in asked.err
    assert cli("check", "new.npz", "--thresholds", "t.json", "--scores-are", "probabilities").status == 0


def test_a_test_file_of_probabilities_beside_logits_gets_converted_cuts(cli):
    np.savez("val.npz", scores=LOGITS, labels=TRUTH)
    np.savez("test.npz", scores=expit(LOGITS), labels=TRUTH)
    result = cli("evaluate", "val.npz", "--test", "test.npz", "--threshold", 0.3, "--json").json
    assert result["test"]["macro"]["f1"] == result["macro"]["f1"]


def test_a_plain_file_warns_when_it_guesses_logits(folder):
    Path("t.json").write_text('{"a": 0.5, "b": 0.5}')
    plain = cutline.Thresholds.load("t.json")
    assert plain.apply([[0.3, 0.6]]).tolist() == [[False, True]]
    assert plain.apply([[0.3, 0.6]], kind="logits").all()
    with pytest.warns(UserWarning, match="read as logits"):
        assert plain.apply([[0.3, -0.6]]).tolist() == [[True, False]]
    Path("t.json").write_text('{"grade": 6}')
    assert cutline.Thresholds.load("t.json").apply([6, 7]).tolist() == [[False], [True]]


def test_a_tie_for_the_top_class_goes_the_same_way_in_any_order_of_columns():
    frame = pd.DataFrame([[0.4, 0.4, 0.2], [0.1, 0.45, 0.45], [0.1, 0.2, 0.7]] * 4, columns=list("abc"))
    chosen = cutline.tune(cutline.Predictions(frame, list("abc") * 4), "fixed:0")
    assert cutline.evaluate(cutline.Predictions(frame[list("cba")], list("abc") * 4), chosen).to_dict()["accuracy"] == 1


@given(
    tables(least_rows=2),
    st.sampled_from(["logits", "probabilities", "logprobs", "raw"]),
    st.sampled_from(["f1", "recall>=1"]),
)
@pytest.mark.slow
def test_a_threshold_copied_from_the_table_gives_the_same_counts_or_the_user_is_told(table, kind, goal):
    scores, truth = table
    with np.errstate(divide="ignore"):
        scores = {"probabilities": expit(scores), "logprobs": np.log(expit(scores))}.get(kind, scores)
    predictions = cutline.Predictions(scores, truth, kind=kind, task="multilabel")
    chosen = cutline.tune(predictions, goal)
    copied = [float(threshold_text(value)) for value in chosen.thresholds.values()]
    findings = [finding for finding in chosen.findings if finding["code"] == "threshold-saturates"]
    warned = {name for finding in findings for name in finding["labels"]}
    pairs = zip(
        chosen.names, *(counts_of(cutline.evaluate(predictions, rule)) for rule in (chosen, copied)), strict=True
    )
    assert {name for name, by_cut, by_copy in pairs if by_cut != by_copy} <= warned
    assert kind == "logits" or not warned


def test_thresholds_are_short_wherever_the_scores_leave_room():
    chosen = cutline.tune(cutline.Predictions(*multilabel(300, 40)))
    assert max(len(threshold_text(value)) for value in chosen.thresholds.values()) <= 7
    sure = cutline.tune(cutline.Predictions(np.where(Y, 22.0, 14.0), Y, kind="logits"), method="exact")
    assert threshold_text(sure.thresholds["positive"]) == "0.99999998"


def test_scores_with_few_levels_read_as_levels(cli):
    grades = np.arange(600) % 10 + 1
    pd.DataFrame({"score": grades, "label": (grades >= 6).astype(int)}).to_csv("judge.csv", index=False)
    assert "6 or more" in cli("tune", "judge.csv", "--scores-are", "raw", "--out", "t.json").out
    out = cli("evaluate", "judge.csv", "--thresholds", "t.json").out
    assert all(f"{level} or more" in out for level in range(1, 11))
    distances = cutline.Predictions(grades, grades <= 3, lower_is_positive=True)
    assert cutline.evaluate(distances, cutline.tune(distances)).per_label["flags"].tolist() == ["3 or less"]


def test_span_scores_are_checked_and_converted(folder):
    Path("spans.json").write_text(json.dumps(span_rows()))
    chosen = cutline.tune(cutline.load("spans.json"))
    spans = [span for row in span_rows(seed=1) for span in row["predictions"]]
    as_logits = [span | {"score": np.log(span["score"] / (1 - span["score"]))} for span in spans]
    np.testing.assert_array_equal(chosen.apply(as_logits, kind="logits"), chosen.apply(spans))
    assert chosen.apply([]).shape == (0,)
    for bad, cause in ((as_logits, "outside 0 to 1"), ([{"label": "X", "score": 0.5}], "no threshold for 'X'")):
        with pytest.raises(cutline.InputError, match=cause):
            chosen.apply(bad)


@pytest.mark.parametrize("labels", [2, 4])
def test_a_multi_output_predict_proba_is_told_from_a_list_of_batches(labels):
    probabilities = expit(LOGITS[:, :labels])
    chosen = cutline.tune(cutline.Predictions(probabilities, TRUTH[:, :labels]))
    for scores in (
        [np.column_stack([1 - column, column]) for column in probabilities.T],
        np.split(probabilities, labels),
    ):
        np.testing.assert_array_equal(chosen.apply(scores), chosen.apply(probabilities))


def test_thresholds_survive_being_sent_to_another_process():
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH))
    flags = chosen.apply(LOGITS)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(chosen)).apply(LOGITS), flags)


@pytest.mark.slow
def test_a_service_needs_only_numpy_and_few_of_our_modules():
    script = f"""
import sys
class OnlyNumpy:
    def find_spec(self, name, *_):
        if name.split(".")[0] not in {{*sys.stdlib_module_names, "numpy", "cutline"}}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, OnlyNumpy())
import cutline
print(cutline.Thresholds.load({str(SAMPLES / "thresholds-v1.json")!r}).apply([[9, -9, 9, -9]]).tolist())
print(*(name.removeprefix("cutline.") for name in sys.modules if name.startswith("cutline.")))
"""
    flags, modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert flags == "[[True, False, True, False]]"
    deciding = {"batch", "deciding", "names", "rule", "scale", "spec", "thresholds"}
    loading = {"codec", "edits", "expected", "read_options", "record", "thresholds_file", "vectors"}
    basics = {"arrays", "errors", "finding", "limits", "messages", "paths", "phrases", "rule"}
    assert set(modules.split()) <= basics | {f"rule.{name}" for name in deciding | loading}
