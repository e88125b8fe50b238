"""ARFF, Weka, libsvm, Vowpal Wabbit and lm-eval: each is read, or refused with a conversion that works."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io.arff
from scipy.special import expit, softmax
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import multilabel_confusion_matrix

import cutline
from made import multiclass, multilabel

MANUAL = (Path(__file__).parents[2] / "docs" / "other-tools.md").read_text(encoding="utf-8")
WEKA_HEADER = "inst#,actual,predicted,error,prediction"


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def read(*files):
    labels = cutline.evaluate(cutline.load(*files)).to_dict()["labels"]
    return {label["name"]: [[label["tn"], label["fp"]], [label["fn"], label["tp"]]] for label in labels}


def counts(names, truth, flagged):
    """Return scikit-learn's counts for each label, or only for the second of two classes."""
    pairs = list(zip(map(str, names), multilabel_confusion_matrix(truth, flagged).tolist(), strict=True))
    return dict(pairs[1:] if len(names) == 2 else pairs)


def advice(file, tool):
    """Return the code with which the refusal of `file` ends."""
    with pytest.raises(cutline.InputError, match=tool) as refusal:
        cutline.load(file)
    return re.findall(r"`(.*?)`", str(refusal.value))[-1]


def convert(file, tool, follow):
    """Run the code of the refusal or of the manual."""
    in_the_manual = re.search(rf"## {tool}\n.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    exec({"refusal": advice(file, tool), "manual": in_the_manual}[follow], {"pd": pd, "cutline": cutline, "FILE": file})


def test_an_openml_run_is_read_as_scipy_reads_it(folder):
    names, (logits, classes) = ["c", "a", "b"], multiclass(labels=3)
    header = ["% a run", "@RELATION run", "", "@ATTRIBUTE row_id NUMERIC"]
    header += [f"@ATTRIBUTE confidence.{name} NUMERIC" for name in names]
    header += ["@ATTRIBUTE prediction {c,a,b}", "@ATTRIBUTE correct {c,a,b}", "@DATA"]
    rows = (
        ",".join(map(str, [row, *scores, names[scores.argmax()], names[classes[row]] if row else "?"]))
        for row, scores in enumerate(softmax(logits, axis=1))
    )
    write("run.arff", [*header, *rows, "%", "%"])
    known = pd.DataFrame(scipy.io.arff.loadarff("run.arff")[0]).query("correct != b'?'")
    assert read("run.arff") == counts(
        sorted(names), known.correct.map(bytes.decode), known.prediction.map(bytes.decode)
    )


def test_arff_strings_may_hold_quotes_commas_and_any_letter(folder):
    header = ["@relation 'a b'", "@attribute text string", "@attribute 'the score' real", "@attribute class{é,'n é'}"]
    write("val.arff", [*header, "@data", r"""'it\'s, "x"', 0.9, 'n é'""", r""""it's \"y\"", 0.2, é""", "?, 0.7, é"])
    assert read("val.arff") == {"é": [[0, 1], [1, 1]]}
    assert list(cutline.load("val.arff")._dataset.columns["text"]) == ["""it's, "x\"""", '''it's "y"''', ""]


@pytest.mark.parametrize("row", ["{0 0.5,1 b}", "0.5,a,{2}", "0.5"])
def test_an_arff_row_that_is_not_plain_values_is_refused(folder, row):
    write("val.arff", ["@relation r", "@attribute score real", "@attribute class {a,b}", "@data", "0.1,a", row])
    assert "CSVSaver" in advice("val.arff", "row 2 of this ARFF file")


@pytest.mark.parametrize(
    ("classes", "names"), [(["1:no", "2:yes"], ["1:no", "2:yes"]), (["1:ham", "2:spam"], ["1:ham", "2:spam"])]
)
@pytest.mark.skipif(not shutil.which("grep"), reason="needs the command grep")
def test_weka_predictions_are_read_without_their_unknown_rows(folder, classes, names):
    logits, truth = (column[:, 0] for column in multilabel(labels=1))
    actual = ["1:?"] * 20 + [classes[value] for value in truth[20:]]
    rows = (f"{row},{actual[row]},{classes[int(x > 0)]},,{expit(abs(x)):.3f}" for row, x in enumerate(logits))
    write("out.csv", ["=== Predictions on test data ===", "", WEKA_HEADER, *rows])
    subprocess.run(advice("out.csv", "Weka").replace("FILE", "out.csv"), shell=True, check=True)
    assert read("known.csv") == counts(names, truth[20:], logits[20:] > 0)


def test_weka_predictions_may_have_no_truth_at_all(folder):
    write("out.csv", [WEKA_HEADER, "1,1:?,1:a,,0.9", "2,1:?,2:b,,0.8", "3,1:?,2:b,,0.6"])
    with pytest.raises(cutline.InputError, match=r"truth .* is blank"):
        cutline.load("out.csv")


@pytest.mark.parametrize(
    "lines",
    [
        [
            " inst#     actual  predicted error prediction",
            "     1   1:a   1:a       0.754",
            "     2   1:a   2:b   +   1",
        ],
        ["inst#,actual,predicted,error,distribution,", "1,1:a,1:a,,*0.9,0.1", "2,1:a,2:b,+,0,*1"],
        ["@relation r", "@attribute 'prediction margin' numeric", "@attribute class {a,b}", "@data", "-0.5,a", "0.2,b"],
    ],
)
def test_other_outputs_of_weka_are_refused(folder, lines):
    write("out.txt", lines)
    with pytest.raises(cutline.InputError, match=r"Weka.*CSV"):
        cutline.load("out.txt")


@pytest.mark.parametrize("names", [[-1, 1], [3, 1, 2], [1, 0, 2], [1, -1, 0]])
def test_libsvm_names_its_classes_in_the_first_line(folder, names):
    logits, classes = multiclass(labels=len(names))
    dump_svmlight_file(logits.round(2) * (logits > -1), np.array(names)[classes], "test.svm", comment="made up")
    rows = (" ".join(map(str, [names[row.argmax()], *row])) for row in softmax(logits, axis=1))
    write("out.txt", [" ".join(map(str, ["labels", *names])), *rows])
    assert read("out.txt", "test.svm") == counts(names, classes, logits.argmax(axis=1))
    with pytest.raises(cutline.InputError, match="no truth"):
        cutline.load("out.txt")


def test_a_libsvm_file_may_list_several_labels(folder):
    logits, truth = multilabel(prevalence=0.5)
    dump_svmlight_file(logits, truth, "test.svm", multilabel=True)
    np.save("logits.npy", logits)
    assert list(read("logits.npy", "test.svm").values()) == multilabel_confusion_matrix(truth, logits > 0).tolist()


def test_a_table_with_the_header_of_libsvm_keeps_its_truth(folder):
    logits, classes = multiclass(labels=3)
    np.savetxt("val.txt", np.c_[classes, softmax(logits, axis=1)], "%g", header="labels 0 1 2", comments="")
    assert read("val.txt") == counts(range(3), classes, logits.argmax(axis=1))


@pytest.mark.parametrize("follow", ["refusal", "manual"])
@pytest.mark.parametrize("labels", [3, 12])
def test_vowpal_wabbit_scores_convert(folder, labels, follow):
    logits, classes = multiclass(labels=labels)
    pairs = (" ".join(f"{at}:{p:f}" for at, p in enumerate(row, 1)) for row in softmax(logits, axis=1))
    write("out.predict", (f"{line} tag{row}" for row, line in enumerate(pairs)))
    write("data.vw", (f"{true + 1} |f {row}:0.5 word" for row, true in enumerate(classes)))
    convert("out.predict", "Vowpal Wabbit", follow)
    assert read("scores.csv", "data.vw") == counts(range(1, labels + 1), classes, logits.argmax(axis=1))


@pytest.mark.skipif(not shutil.which("cut"), reason="needs the command cut")
@pytest.mark.parametrize("tag", ["'ex{} ", "2.0 ex{}"])
def test_vowpal_wabbit_data_with_tags_converts(folder, tag):
    logits, truth = (column[:, 0] for column in multilabel(labels=1))
    write("out.predict", (f"{score:f} ex{row}" for row, score in enumerate(expit(logits))))
    write("data.vw", (f"{2 * true - 1} {tag.format(row)}|f a:0.5 |g b" for row, true in enumerate(truth)))
    subprocess.run(advice("data.vw", "Vowpal Wabbit").replace("FILE", "data.vw"), shell=True, check=True)
    assert read("out.predict", "truth.txt") == counts(["", "positive"], truth, logits > 0)


def write_samples(logits, classes, added=()):
    """Write samples as lm-eval does, which turns numbers into strings."""
    samples = [
        {"doc_id": row, "doc": {"score": row / 7}, "target": str(classes[row]), "metrics": ["acc"]}
        | {"filtered_resps": [[str(value - 20), "False"] for value in scores]}
        | dict.fromkeys(added, scores.tolist())
        for row, scores in enumerate(logits)
    ]
    write("samples.jsonl", map(json.dumps, samples))


@pytest.mark.parametrize("follow", ["refusal", "manual"])
def test_lm_eval_samples_convert(folder, follow):
    logits, classes = multiclass()
    write_samples(logits, classes)
    convert("samples.jsonl", "lm-eval", follow)
    assert read("val.npz") == counts(range(4), classes, logits.argmax(axis=1))


def test_lm_eval_samples_with_added_scores_are_read(folder):
    logits, classes = multiclass()
    write_samples(logits, classes, added=["logits"])
    assert read("samples.jsonl") == counts(range(4), classes, logits.argmax(axis=1))
