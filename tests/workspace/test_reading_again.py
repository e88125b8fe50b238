"""Correcting how a file is read: which thresholds are kept, and which are reset."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax
from sklearn.metrics import f1_score

from cutline.reading.source import Source
from cutline.rule.read_options import ReadOptions
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.workspace import Workspace
from made import NAMES, multiclass, multilabel

LOGITS, CLASSES = multiclass()
SCORES, TRUTH = multilabel()


def npz(scores, truth):
    file = io.BytesIO()
    np.savez(file, scores=scores, labels=truth)
    return Source("val.npz", file.getvalue())


def csv(**columns):
    return Source("val.csv", pd.DataFrame(columns).to_csv(index=False).encode())


def opened(source, **options):
    return Workspace(OpenFiles.read(InputFiles((source,), ReadOptions(**options))))


def thresholds(workspace):
    return workspace.state.decisions.thresholds.tolist()


ONE_HOT = npz(LOGITS, np.eye(4, dtype=int)[CLASSES])
BINARY = csv(label=TRUTH[:, 0], checked=TRUTH[:, 1], xgb=expit(SCORES[:, 0]), lgbm=expit(SCORES[:, 0] + 1))
DISTANCES = csv(label=TRUTH[:, 0], distance=20 - SCORES[:, 0])
XGB = {"column": "xgb", "truth_column": "label"}


def test_untouched_thresholds_take_the_default_of_the_corrected_task():
    workspace = opened(ONE_HOT)
    workspace.read_again(ReadOptions(task="multiclass"))
    assert thresholds(workspace) == [0] * 4 and not workspace.notice.is_warning
    assert workspace.state.decisions.counts.f1 == pytest.approx(f1_score(CLASSES, LOGITS.argmax(axis=1), average=None))
    workspace.read_again(ReadOptions(task="multilabel"))
    assert thresholds(workspace) == [0.5] * 4 and not workspace.notice.is_warning


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        (ONE_HOT, {}, {"task": "multiclass"}),
        (ONE_HOT, {"task": "multiclass"}, {}),
        (BINARY, XGB, XGB | {"positive": "0"}),
        (BINARY, XGB, XGB | {"column": "lgbm"}),
        (BINARY, XGB | {"scores_are": "logits"}, XGB),
        (DISTANCES, {}, {"higher_is_positive": True}),
        (npz(SCORES, TRUTH), {"names": tuple(NAMES)}, {"names": tuple(NAMES[::-1])}),
        (npz(LOGITS[:, :2], CLASSES % 2), {}, {"task": "multiclass"}),
    ],
)
def test_moved_thresholds_that_would_mean_something_else_are_reset_and_undo_restores_them(source, before, after):
    workspace = opened(source, **before)
    workspace.set_threshold(0, 0.7)
    workspace.read_again(ReadOptions(**after))
    assert thresholds(workspace) == thresholds(opened(source, **after))
    assert workspace.notice.is_warning and "thresholds would now mean something else" in workspace.notice.text
    workspace.undo()
    assert thresholds(workspace)[0] == 0.7


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        (BINARY, XGB, XGB | {"truth_column": "checked"}),
        (BINARY, XGB, XGB | {"names": ("ham", "spam")}),
        (BINARY, XGB, XGB | {"task": "multilabel"}),
        (ONE_HOT, {}, {"names": tuple(NAMES), "scores_are": "logits"}),
        (npz(log_softmax(LOGITS, axis=1), CLASSES), {"scores_are": "logits"}, {"scores_are": "logprobs"}),
    ],
)
def test_moved_thresholds_that_flag_the_same_rows_are_kept(source, before, after):
    workspace = opened(source, **before)
    workspace.set_threshold(0, 0.7)
    flagged = workspace.state.decisions.counts.flagged.tolist()
    workspace.read_again(ReadOptions(**after))
    assert thresholds(workspace)[0] == 0.7 and workspace.state.decisions.counts.flagged.tolist() == flagged
    assert not workspace.notice.is_warning


def test_review_survives_a_reset_unless_the_task_has_none():
    workspace = opened(ONE_HOT)
    workspace.set_review("recall>=0.95")
    workspace.read_again(ReadOptions(scores_are="raw"))
    assert workspace.state.settings.review == "recall>=0.95" and not workspace.notice.is_warning
    workspace.read_again(ReadOptions(task="multiclass"))
    assert workspace.state.settings.review is None and "no review thresholds" in workspace.notice.text
