import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import cutline
from made import NAMES, multiclass, multilabel, span_rows

LOGITS, TRUTH = multilabel()
PLACEHOLDERS = [f"LABEL_{number}" for number in range(4)]


def tuned(scores=LOGITS, truth=TRUTH, goal="f1", **facts):
    return cutline.tune(cutline.Predictions(scores, truth, **{"kind": "logits"} | facts), goal)


def piped(probabilities, names=NAMES, top_k=None):
    """As a text-classification pipeline gives them."""
    rows = [[{"label": name, "score": p} for name, p in zip(names, row, strict=True)] for row in probabilities.tolist()]
    return [sorted(row, key=lambda item: -item["score"])[:top_k] for row in rows]


def names_where(flags, names):
    return [[name for name, flag in zip(names, row, strict=True) if flag] for row in flags]


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_every_form_of_output_gives_the_labels_above_their_thresholds(kind):
    own = LOGITS if kind == "logits" else expit(LOGITS)
    chosen = tuned(own, names=NAMES, kind=kind)
    wanted = names_where(expit(LOGITS) > list(chosen.thresholds.values()), NAMES)
    frame = pd.DataFrame(own, columns=NAMES)[NAMES[::-1]]
    zero_shot = [
        {"sequence": "text", "labels": [item["label"] for item in row], "scores": [item["score"] for item in row]}
        for row in piped(expit(LOGITS))
    ]
    outputs = [own, frame, frame.to_dict("records"), frame.to_dict("list"), piped(expit(LOGITS)), zero_shot]
    outputs += [piped(expit(LOGITS), PLACEHOLDERS), {"loss": 0.1, "logits": LOGITS}, SimpleNamespace(logits=LOGITS)]
    for output in outputs:
        assert chosen.labels_for(output) == wanted
    for one_row in (own[5], frame.iloc[5].to_dict(), piped(expit(LOGITS))[5], zero_shot[5]):
        assert chosen.labels_for(one_row) == [wanted[5]]
    assert chosen.labels_for(piped(LOGITS), kind="logits") == wanted and chosen.labels_for([]) == []


@pytest.mark.parametrize("top_k", [1, 2, 3])
def test_top_k_output_is_right_or_refused_and_refused_only_if_it_could_hide_a_flag(top_k):
    chosen = tuned(names=NAMES, goal={"fear": "recall>=0.99", "*": "f1"})
    refused = 0
    for row, wanted in zip(piped(expit(LOGITS), top_k=top_k), chosen.labels_for(LOGITS), strict=True):
        left_out = set(NAMES) - {item["label"] for item in row}
        if any(row[-1]["score"] > chosen.thresholds[name] for name in left_out):
            refused += 1
            with pytest.raises(cutline.InputError, match=r"could be above its threshold.*top_k=None"):
                chosen.labels_for([row])
        else:
            assert chosen.labels_for([row]) == [wanted]
    assert 0 < refused < len(LOGITS)


@pytest.mark.parametrize("names", [["ham", "spam"], ["a", "b", "c", "d"]], ids=["binary", "multiclass"])
@pytest.mark.parametrize("has_id2label", [True, False])
@pytest.mark.slow
def test_the_top_class_is_enough_where_a_row_has_one_class(names, has_id2label):
    logits, classes = multiclass(labels=len(names))
    chosen = tuned(logits, classes, "precision>=0.95", names=names)
    wanted = names_where(chosen.apply(logits), chosen.names)
    rows = piped(softmax(logits, axis=1), names if has_id2label else PLACEHOLDERS[: len(names)])
    assert [] in wanted and chosen.labels_for(rows) == chosen.labels_for([row[0] for row in rows]) == wanted
    assert [chosen.labels_for(row)[0] for row in rows] == [chosen.labels_for(row[:1])[0] for row in rows] == wanted


def test_two_texts_with_different_top_classes_are_two_rows():
    chosen = tuned(*multiclass(labels=2), names=["ham", "spam"])
    assert chosen.labels_for([{"label": "spam", "score": 0.99}, {"label": "ham", "score": 0.98}]) == [["spam"], []]


def test_a_lone_score_comes_from_a_model_with_one_output_or_from_its_class():
    chosen = tuned(LOGITS[:, 0], TRUTH[:, 0])
    wanted, p = names_where(chosen.apply(LOGITS[:, :1]), ["positive"]), expit(LOGITS[:, :1])
    assert chosen.labels_for([row[0] for row in piped(p, ["LABEL_0"])]) == wanted
    assert chosen.labels_for(piped(np.hstack([1 - p, p]), PLACEHOLDERS[:2])) == wanted
    with pytest.raises(cutline.InputError, match="the top one of two"):
        chosen.labels_for(piped(np.hstack([1 - p, p]), PLACEHOLDERS[:2], top_k=1))


@pytest.mark.parametrize("label", ["LABEL_0", "ham"])
def test_the_other_classs_top_score_is_never_taken_for_the_lone_one(label):
    chosen = tuned(expit(LOGITS[:, 0]), TRUTH[:, 0], kind="probabilities")
    with pytest.raises(cutline.InputError):
        chosen.labels_for([{"label": label, "score": 0.99}])


def test_one_dictionary_of_probabilities_is_not_read_as_logits_in_silence():
    with pytest.warns(UserWarning, match="within 0 to 1"):
        tuned(names=NAMES).labels_for(dict.fromkeys(NAMES, 0.01))


def test_a_softmax_where_sigmoids_were_tuned_on_is_noticed():
    chosen, rows = tuned(names=NAMES), piped(softmax(LOGITS.astype(np.float32), axis=1))
    with pytest.raises(cutline.InputError, match='function_to_apply="sigmoid"'):
        chosen.labels_for(rows)
    with pytest.warns(UserWarning, match="as a softmax does"):
        chosen.labels_for(rows[0])
    with warnings.catch_warnings(action="error"):
        assert len(chosen.labels_for(rows, kind="probabilities")) == len(rows)


@pytest.mark.parametrize("top_k", [2, 3, 5, 10])
def test_a_softmax_is_noticed_after_top_k_and_real_sigmoids_are_not_taken_for_one(top_k):
    saved = np.load(Path(__file__).parents[2] / "data/debtags-validation.npz")
    logits, names = saved["logits"][:600].astype(float), [f"tag {number}" for number in range(26)]
    chosen = tuned(logits, logits > 0, "fixed:0.99999", names=names)
    for batch in np.split(logits, 10):
        with pytest.warns(UserWarning, match="softmax that top_k cut short"):
            chosen.labels_for(piped(softmax(batch, axis=1), names, top_k))
    with warnings.catch_warnings(action="error"):
        for batch in (*np.split(logits, 10), *np.split(logits, 150), *logits[:100, None]):
            chosen.labels_for(piped(expit(batch), names, top_k))


def test_a_few_low_sigmoids_among_many_labels_are_not_taken_for_a_softmax():
    logits, names = np.random.default_rng(0).normal(-6, 1.5, (100, 200)), list(map(str, range(200)))
    with warnings.catch_warnings(action="error"):
        tuned(logits, logits > -3, "fixed:0.9", names=names).labels_for(piped(expit(logits), names, top_k=3))


def test_a_zero_shot_softmax_over_some_of_the_labels_is_refused():
    rows = [{"labels": NAMES[:3], "scores": row} for row in softmax(LOGITS[:, :3], axis=1).tolist()]
    with pytest.raises(cutline.InputError, match="multi_label=True"):
        tuned(names=NAMES, goal="fixed:0.9").labels_for(rows)


def test_two_texts_top_labels_are_not_one_row_in_silence():
    chosen = tuned(LOGITS[:, :2], TRUTH[:, :2], "fixed:0.5", names=NAMES[:2])
    rising = [{"label": "anger", "score": 0.7}, {"label": "fear", "score": 0.9}]
    with pytest.warns(UserWarning, match="may be the top label of 2 texts"):
        assert chosen.labels_for(rising) == [NAMES[:2]]
    with warnings.catch_warnings(action="error"):
        assert chosen.labels_for([rising]) == chosen.labels_for(rising[::-1]) == [NAMES[:2]]
        binary = tuned(*multiclass(labels=2), names=["ham", "spam"])
        assert binary.labels_for([{"label": "ham", "score": 0.01}, {"label": "spam", "score": 0.99}]) == [["spam"]]


@pytest.mark.parametrize("noise", [0.05, 0.15, 0.3])
def test_a_regressions_outputs_are_not_read_as_probabilities_in_silence(noise):
    outputs = 0.1 + 0.8 * TRUTH[:, :1] + np.random.default_rng(0).normal(0, noise, (len(TRUTH), 1))
    chosen, inside = tuned(outputs[:, 0], TRUTH[:, 0]), outputs[(outputs > 0) & (outputs < 1)][:, None]
    for batch in (inside, *inside[:20, None]):
        with pytest.warns(UserWarning, match='problem_type is "regression"'):
            chosen.labels_for(piped(batch, ["LABEL_0"]))
    with warnings.catch_warnings(action="error"):
        wanted = chosen.labels_for(outputs)
        assert chosen.labels_for(piped(outputs, ["LABEL_0"]), kind="logits") == wanted
        assert chosen.labels_for(piped(expit(outputs), ["LABEL_0"])) == wanted
        tuned(LOGITS[:, 0], TRUTH[:, 0]).labels_for(piped(expit(LOGITS[:1, :1]), ["LABEL_0"]))


@pytest.mark.parametrize(
    ("chosen", "output", "message"),
    [
        (tuned(), piped(expit(LOGITS)), "Its order says nothing"),
        (tuned(names=NAMES), piped(expit(LOGITS), [*NAMES[:3], "shock"]), "gives 'shock'"),
        (tuned(names=NAMES), piped(LOGITS), 'add kind="logits"'),
        (tuned(names=NAMES), piped(expit(LOGITS), top_k=2)[0], "one text's top labels, or one for each text"),
        (tuned(names=NAMES), piped(expit(LOGITS), ["joy"] * 4), "one score for each label"),
        (tuned(names=NAMES), piped(np.full((1, 4), np.nan)), "NaN"),
        (tuned(names=NAMES), [dict.fromkeys(NAMES, 0.0), {"joy": 1.0}], "row 2 scores 'joy'"),
        (tuned(names=NAMES, kind="raw"), piped(expit(LOGITS)), 'add kind="raw"'),
        (tuned(*multiclass(), names=NAMES), piped(expit(LOGITS)), "tuned on a softmax"),
        (tuned(*multiclass(), names=NAMES), piped(expit(LOGITS), top_k=2), "tuned on a softmax"),
    ],
)
def test_output_that_could_be_misread_is_refused(chosen, output, message):
    with pytest.raises(cutline.InputError, match=message):
        chosen.labels_for(output)


def test_each_text_gets_the_entity_types_that_pass(tmp_path):
    records = span_rows()
    pd.DataFrame(records).to_json(tmp_path / "spans.jsonl", orient="records", lines=True)
    chosen = cutline.tune(cutline.load(tmp_path / "spans.jsonl"))
    texts = [
        [{"entity_group": item["label"], "score": item["score"]} for item in row["predictions"]] for row in records
    ]
    kept = [
        [item["entity_group"] for item in text if item["score"] > chosen.thresholds[item["entity_group"]]]
        for text in texts
    ]
    assert chosen.labels_for(texts) == [list(dict.fromkeys(types)) for types in kept]
    assert chosen.labels_for([]) == [[]]


@pytest.mark.slow
def test_it_needs_only_numpy(tmp_path):
    tuned(names=NAMES).save(tmp_path)
    script = f"""
import sys, numpy
before = set(sys.modules)
import cutline
cutline.Thresholds.load({str(tmp_path)!r}).labels_for({piped(expit(LOGITS[:3]))})
print(*{{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names - {{"numpy"}})
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "cutline\n"
