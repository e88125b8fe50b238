"""Files of corrections, as people save them, and those that must be refused."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.api.predictions import dataset_of
from cutline.reading.corrections_file import is_meant_for, may_hold_corrections
from cutline.reading.source import Source
from made import NAMES, multiclass, multilabel, span_rows, wide

SCORES, TRUTH = multilabel(40)
FRAME = wide(SCORES, TRUTH).assign(id=[f"{row:03}" for row in range(40)])
CLASSES = pd.DataFrame({f"logit_{name}": multiclass(40)[0][:, i] for i, name in enumerate(NAMES)}).assign(label="joy")
CLASSES.loc[20:, "label"] = "fear"


def truth_with(text, frame=FRAME, **options):
    return dataset_of(cutline.load(frame, corrections=io.StringIO(text), **options)).truth.T


def is_taken_for_corrections(text, frame=FRAME):
    source = Source("upload.csv", text.encode())
    return may_hold_corrections(source) and is_meant_for(source, dataset_of(cutline.load(frame)))


@pytest.mark.parametrize(
    "text",
    [
        (Path(__file__).parent.parent / "samples" / "corrections.csv").read_text(encoding="utf-8"),
        "Row;Label;Truth\r\n3;JOY;yes\r\n;;\r\n17;fear;no\r\n",
        "My corrections\n\nrow,label,truth\n3,joy,TRUE\n17,fear,FALSE\n3,joy,1\n",
        "id\ttruth\tnote\tlabel\trow\n3\t1.0\tsure\tjoy\t3\n\t0.0\t\tfear\t17\n",
        '[{"row": 3, "label": "joy", "truth": true}, {"row": 17, "label": "fear", "truth": false}]',
    ],
)
def test_a_file_as_people_save_it_is_read(text):
    truth = TRUTH.copy()
    truth[3, 2], truth[17, 1] = 0, 1
    frame = wide(SCORES, truth).assign(id=FRAME.id)
    truth[3, 2], truth[17, 1] = 1, 0
    assert (truth_with(text, frame) == truth).all()
    assert is_taken_for_corrections(text, frame)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("row,truth\n3,1\n", "needs the columns 'row', 'label' and 'truth'"),
        ("row,label,truth\n40,joy,1\n", "no row 40: the data has 40 rows"),
        ("row,label,truth\n-1,joy,1\n", "row numbers from 0, but one is '-1'"),
        ("row,label,truth\n1.5,joy,1\n", "row numbers from 0, but one is '1.5'"),
        ("row,label,truth\n3,joy,1\n,joy,1\n", "row numbers from 0"),
        ("row,label,truth\n3,love,1\n", "no label 'love'"),
        ("row,label,truth\n3,joy,1\n4,joy,\n", "truth of row 4 is blank"),
        ("row,label,truth\n3,joy,-1\n", "truth of row 3 is '-1'"),
        ("row,label,truth\n3,joy,1\n3,joy,0\n", "row 3 has 'joy' as both 1 and 0"),
        ("row,label,truth,id\n3,joy,1,002\n", "in the data that row has '003'"),
        ("row,label,truth,doc_id\n3,joy,1,d9\n", "in the data that row has '003'"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(cutline.InputError, match=cause):
        truth_with(text)


def test_without_ids_the_scores_must_be_those_of_the_rows():
    frame = FRAME.drop(columns="id")
    errors = cutline.evaluate(cutline.load(frame)).errors(8)
    edited = errors.assign(truth=1 - errors.truth, score=errors.score.round(2)).to_csv(index=False)
    assert (truth_with(edited, frame) != TRUTH).sum() == 8
    with pytest.raises(cutline.InputError, match="which that row does not have"):
        truth_with(edited, frame[::-1])
    with pytest.raises(cutline.InputError, match="the data has no ids"):
        truth_with("row,label,truth,id\n3,joy,1,003\n", frame)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": range(40)}, "does not have"),
        ({"id": ["a", "b"] * 20}, "does not have"),
        ({"text": [f"text {row}" for row in range(40)]}, "its text for row"),
    ],
)
def test_ids_that_other_rows_have_too_are_not_trusted(columns, cause):
    errors = cutline.evaluate(cutline.load(FRAME.assign(**columns))).errors(8).to_csv(index=False)
    other = wide(*multilabel(40, seed=1)).assign(**{"id": FRAME.id} | columns)
    with pytest.raises(cutline.InputError, match=cause):
        truth_with(errors, other.assign(text="another text") if "text" in columns else other)


def test_a_list_of_errors_fits_another_model_on_the_same_rows_in_any_order_of_columns():
    frame = FRAME.assign(id=[f"doc-{row * 7}" for row in range(40)])
    errors = cutline.evaluate(cutline.load(frame)).errors(8)
    text = errors.assign(truth=1 - errors.truth).iloc[:, ::-1].to_csv(index=False)
    assert (truth_with(text, wide(SCORES / 2, TRUTH).assign(id=frame.id)) != TRUTH).sum() == 8
    assert is_taken_for_corrections(text, frame)


def test_a_tiny_score_does_not_match_every_other_tiny_score():
    frame = pd.DataFrame({"prob": [0.0004, 0.0007, 0.9], "label": [1, 0, 1]})
    assert truth_with("row,label,truth,score\n0,1,0,4.0E-04\n", frame)[0] == 0
    with pytest.raises(cutline.InputError, match="does not have"):
        truth_with("row,label,truth,score\n1,1,1,0.0004\n", frame)


def test_a_binary_correction_may_name_either_class():
    frame = pd.DataFrame({"prob_spam": [0.9, 0.2, 0.6], "label": ["spam", "ham", "ham"]})
    assert truth_with("row,label,truth\n0,ham,1\n2,spam,1\n", frame).ravel().tolist() == [0, 0, 1]
    assert truth_with("row,label,truth\n0,ham,1\n2,spam,1\n", frame, positive="ham").ravel().tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("row,label,truth\n3,anger,1\n3,fear,1\n", "can have only one"),
        ("row,label,truth\n3,joy,0\n", "would have no class"),
        ("row,label,truth,true class\n3,anger,0,fear\n", "only there to be read"),
    ],
)
def test_a_multiclass_row_must_end_with_one_class(text, cause):
    with pytest.raises(cutline.InputError, match=cause):
        truth_with(text, CLASSES)


def test_a_row_may_lose_its_class_where_others_have_none():
    frame = CLASSES.assign(label=["other", *CLASSES.label[1:]])
    assert truth_with("row,label,truth\n3,joy,0\n0,fear,1\n", frame)[[0, 3]].tolist() == [[0, 1, 0, 0], [0] * 4]


def test_data_that_cannot_be_corrected_is_refused(folder):
    pd.DataFrame(span_rows(5)).to_json("ner.jsonl", orient="records", lines=True)
    FRAME.to_csv("val.csv", index=False)
    cutline.summarize(["val.csv"], out="summary.npz")
    fixes = pd.DataFrame({"row": [0], "label": ["joy"], "truth": [1]})
    cases = [
        ("ner.jsonl", None, "entities cannot"),
        ("summary.npz", None, "needs the rows"),
        ("val.csv", "none", "no true"),
    ]
    for path, truth_column, cause in cases:
        with pytest.raises(cutline.InputError, match=cause):
            cutline.load(path, truth_column=truth_column, corrections=fixes)


@pytest.mark.parametrize("columns", [["row", "label", "truth", "score"], ["row", "label", "truth"]])
@pytest.mark.parametrize(("labels", "step"), [(4, 1), (4, 3), (1, 1)])
def test_a_long_table_with_the_same_columns_is_data(columns, labels, step):
    rows = np.arange(40).repeat(labels) * step
    cells = {"label": NAMES[:labels] * 40, "truth": TRUTH[:, :labels].ravel(), "score": SCORES[:, :labels].ravel()}
    text = pd.DataFrame({"row": rows, **cells})[columns].to_csv(index=False)
    assert not is_taken_for_corrections(text)


@pytest.mark.parametrize("classes", [["0", "1"], ["cat", "dog", "fox"]])
def test_a_table_of_top_classes_with_the_same_columns_is_data(classes):
    label, truth = np.random.default_rng(0).choice(classes, (2, 40))
    text = pd.DataFrame({"row": np.arange(40) ** 2, "label": label, "truth": truth, "score": 0.75}).to_csv(index=False)
    assert not is_taken_for_corrections(text)
