"""A detector's boxes are refused as such, unless each has its own truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import cutline
from made import counts_of, multiclass, multilabel, span_rows

LOGITS, IS_RIGHT = (column[:, 0] for column in multilabel(60, 1))
SCORES = expit(LOGITS)
BOXES = np.random.default_rng(0).uniform(1, 99, (60, 4)).round(1)
CORNERS = dict(zip(["xmin", "ymin", "xmax", "ymax"], BOXES.T, strict=True))
KINDS = np.arange(60) % 2
ANIMALS = np.array(["cat", "dog"])[KINDS]
COCO = pd.DataFrame({"image_id": np.arange(60) // 3, "category_id": KINDS + 1, "bbox": BOXES.tolist(), "score": SCORES})
RECORDS = pd.DataFrame({"score": SCORES, "label": ANIMALS, "box": pd.DataFrame(CORNERS).to_dict("records")})
ANNOTATIONS = {
    "images": [{"id": image, "file_name": f"{image}.jpg"} for image in range(20)],
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    "annotations": COCO.drop(columns="score").assign(iscrowd=IS_RIGHT).to_dict("records"),
}


def table(**columns):
    return pd.DataFrame({**CORNERS, "confidence": SCORES, **columns}).to_dict("records")


def saved(*trees):
    for number, tree in enumerate(trees):
        Path(f"{number}.json").write_text(json.dumps(tree))
    return [f"{number}.json" for number in range(len(trees))]


DETECTIONS = {
    "COCO results": [COCO.to_dict("records")],
    "COCO results and annotations": [COCO.to_dict("records"), ANNOTATIONS],
    "COCO annotations and results": [ANNOTATIONS, COCO.to_dict("records")],
    "COCO annotations": [ANNOTATIONS],
    "two classes": [table(**{"class": KINDS})],
    "three classes": [table(cls=np.arange(60) % 3)],
    "named classes": [table(label=ANIMALS)],
    "a pipeline's boxes": [RECORDS.to_dict("records")],
    "a pipeline's images": [[{"output": RECORDS[:3].to_dict("records"), "labels": ["cat"]}] * 9],
    "torchvision": [[{"boxes": BOXES[:n].tolist(), "labels": [2] * n, "scores": list(SCORES[:n])} for n in (2, 3, 1)]],
}


@pytest.mark.parametrize("layout", DETECTIONS)
def test_boxes_are_refused_as_such(folder, layout):
    with pytest.raises(cutline.InputError, match="boxes from object detection"):
        cutline.load(*saved(*DETECTIONS[layout]))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (table(label=IS_RIGHT), {}),
        (table(y_true=IS_RIGHT, category=ANIMALS), {}),
        (table(is_tp=IS_RIGHT, cls=np.arange(60) % 3), {}),
        (COCO.assign(label=IS_RIGHT, category_id=np.arange(60) % 5).to_dict("records"), {}),
        (table(**{"class": IS_RIGHT}), {"truth_column": "class"}),
        (table(true_label=np.array(["cat", "dog"])[IS_RIGHT]), {}),
    ],
)
def test_a_box_with_its_own_truth_is_a_row(folder, rows, options):
    expected = counts_of(cutline.evaluate(cutline.Predictions(SCORES, IS_RIGHT)))
    assert counts_of(cutline.evaluate(cutline.load(*saved(rows), **options))) == expected


def test_a_classifier_of_crops_is_read(folder):
    logits, classes = multiclass(60, 3)
    frame = pd.DataFrame({**CORNERS, "label": classes, "scores": softmax(logits, axis=1).tolist()})
    assert cutline.evaluate(cutline.load(frame)).to_dict()["task"] == "multiclass"


def test_entities_may_have_a_box(folder):
    rows = span_rows(20)
    expected = counts_of(cutline.evaluate(cutline.load(*saved(rows))))
    for span in (span for row in rows for span in (*row["spans"], *row["predictions"])):
        span["bbox"] = [1, 2, 30, 40]
    assert counts_of(cutline.evaluate(cutline.load(*saved(rows)))) == expected


def test_thresholds_apply_to_boxes_without_truth(cli):
    matched, new = saved(table(y_true=IS_RIGHT), table(category=ANIMALS))
    assert cli("tune", matched, "--out", "thresholds.json").status == 0
    assert cli("apply", new, "--thresholds", "thresholds.json", "--out", "flags.csv").status == 0
    assert cli("check", new, "--thresholds", "thresholds.json").status == 0
