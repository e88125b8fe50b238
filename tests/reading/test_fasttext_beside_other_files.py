"""fastText's files in the upload box, and beside files that keep the prefix __label__."""

from pathlib import Path

import pytest

import cutline
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.pending import PendingUploads
from cutline.workspace.workspace import Workspace
from made import multilabel

PREDICTIONS = "__label__ham 1.00001\n__label__spam 0.8\n__label__spam 0.6\n__label__ham 0.7\n__label__spam 1.00001\n"
LABELS = ["__label__ham", "__label__spam", "__label__ham", "__label__spam", "__label__spam"]
TEST_FILE = "".join(f"{label} text number {row}\n" for row, label in enumerate(LABELS))


@pytest.mark.parametrize("truth", [TEST_FILE, "\n".join(["label", *LABELS]), "ham\nspam\nham\nspam\nspam\n"])
def test_a_name_matches_with_or_without_the_prefix(folder, truth):
    Path("pred.txt").write_text(PREDICTIONS)
    Path("truth.txt").write_text(truth)
    result = cutline.evaluate(cutline.load("pred.txt", "truth.txt")).to_dict()
    (spam,) = result["labels"]
    assert (spam["name"], spam["tp"], spam["fp"], spam["fn"]) == ("__label__spam", 2, 1, 1)
    assert spam["roc_auc"] == pytest.approx(5 / 6)


def test_predictions_without_probabilities_are_refused_with_the_right_command(folder):
    Path("pred.txt").write_text("\n".join(reversed(LABELS)))
    Path("test.txt").write_text(TEST_FILE)
    with pytest.raises(cutline.InputError, match=r"no probabilities.*predict-prob"):
        cutline.load("pred.txt", "test.txt")


def test_the_upload_box_takes_only_a_list_of_labels_for_names():
    files = {"pred.txt": PREDICTIONS, "labels.txt": TEST_FILE, "x.txt": "__label__ham\n__label__spam\n"}
    uploads = sort_uploads([Source(name, text.encode()) for name, text in files.items()])
    assert ([source.name for source in uploads.data], uploads.names.name) == (["pred.txt", "labels.txt"], "x.txt")


@pytest.mark.parametrize("order", [1, -1])
def test_one_file_waits_for_the_other(folder, order):
    cutline.save("val.npz", *multilabel())
    workspace, pending = Workspace(OpenFiles.read(InputFiles(("val.npz",)))), PendingUploads()
    for source in [Source("pred.txt", PREDICTIONS.encode()), Source("test.txt", TEST_FILE.encode())][::order]:
        pending.drop([source], workspace.open)
    assert (workspace.state.data.names, workspace.state.data.rows) == (("__label__spam",), 5)
