"""The upload box asks whether a file in the layout of another is a further part or a test file."""

import pytest

from app_testing import csv_upload, go_to, run, select, start, text, upload, workspace_of
from cutline.workspace.more_files import ALL_ARE_PARTS, ANOTHER_PART, OTHER_DATA, TEST_FILE
from made import multilabel, wide

pytestmark = pytest.mark.slow
QUESTION = "What is it for?"
FOLDS = [csv_upload(f"fold{seed}.csv", wide(*multilabel(100 + seed, seed=seed))) for seed in range(3)]


def rows_of(app):
    study = workspace_of(app).state.study
    return study.data.rows, study.test and study.test.rows


@pytest.mark.parametrize(
    ("answer", "rows"),
    [(ALL_ARE_PARTS, (303, None)), ("fold1.csv is a test file: report on it, but never tune on it", (202, 101))],
)
def test_files_that_are_dropped_together(answer, rows):
    app = start(*FOLDS)
    assert workspace_of(app).state.files.is_demo
    assert rows_of(run(select(app, QUESTION, answer))) == rows


@pytest.mark.parametrize(
    ("answer", "rows"), [(ANOTHER_PART, (201, None)), (TEST_FILE, (100, 101)), (OTHER_DATA, (101, None))]
)
def test_a_file_that_is_dropped_later(answer, rows):
    app = start(FOLDS[0])
    workspace_of(app).set_threshold(0, 0.3)
    assert rows_of(upload(app, FOLDS[1])) == (100, None)
    assert rows_of(run(select(app, QUESTION, answer))) == rows
    assert workspace_of(app).thresholds().thresholds["anger"] == (0.5 if answer == OTHER_DATA else 0.3)


def test_the_same_file_or_another_layout_opens_without_a_question():
    app = upload(start(FOLDS[0]), FOLDS[0], box=0)
    assert rows_of(upload(app, csv_upload("two.csv", wide(*multilabel(50, labels=2), "ab")))) == (50, None)


def test_the_diagnose_page_has_each_files_metrics():
    app = run(select(start(*FOLDS), QUESTION, ALL_ARE_PARTS))
    workspace_of(app).view.choices["diagnose-view"] = "Files"
    assert "Do the files agree?" in text(go_to(app, "diagnose"))
