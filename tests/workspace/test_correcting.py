"""Corrections in a workspace: undo, stale tunings, other readings, uploads, and the work that the browser keeps."""

import gc
import io
import json
import weakref

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.data.corrections import corrections_in, number_corrected
from cutline.data.population import Population
from cutline.reading.source import Source
from cutline.rule.read_options import ReadOptions
from cutline.workspace import saving, stored_corrections
from cutline.workspace.browser_storage import BrowserStorage, SavedWork
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.more_files import ANOTHER_PART
from cutline.workspace.pending import PendingUploads
from cutline.workspace.workspace import Workspace
from made import NAMES, multilabel, wide

SCORES, TRUTH = multilabel(80)
FRAME = wide(SCORES, TRUTH).assign(id=[f"r{row}" for row in range(80)], w=np.arange(80) % 3 + 1, text="a b c d")


def csv(frame, name="val.csv"):
    return Source(name, frame.to_csv(index=False).encode())


def opened(frame=FRAME, corrected_rows=()):
    workspace = Workspace(OpenFiles.read(InputFiles((csv(frame),))))
    for row in corrected_rows:
        workspace.correct(row, 2, not TRUTH[row, 2])
    return workspace


def changed_cells(workspace):
    return np.argwhere(workspace.state.data.truth.T[: len(TRUTH)] != TRUTH).tolist()


def fixes(*rows):
    frame = pd.DataFrame({"row": rows, "label": "joy", "truth": 1 - TRUTH[list(rows), 2], "id": FRAME.id[list(rows)]})
    return csv(frame, "fixes.csv")


def test_undo_and_redo_pass_through_corrections_weights_and_moves():
    workspace, seen = opened(), []
    steps = [
        lambda: workspace.correct(3, 2, not TRUTH[3, 2]),
        lambda: workspace.set_population(Population("w")),
        lambda: workspace.correct(5, 0, not TRUTH[5, 0]),
        lambda: workspace.set_threshold(2, 0.3),
        lambda: workspace.take_back(3, 2),
        workspace.take_all_corrections_back,
    ]
    for step in steps:
        seen.append(workspace.evaluation().to_dict())
        step()
    seen.append(workspace.evaluation().to_dict())
    assert changed_cells(workspace) == [] and len({json.dumps(result) for result in seen}) == 7
    for move, wanted in ((workspace.undo, seen[-2::-1]), (workspace.redo, seen[1:])):
        for result in wanted:
            move()
            assert workspace.evaluation().to_dict() == result


def test_the_history_keeps_no_corrected_dataset_and_the_data_counts_as_the_same():
    workspace = opened(corrected_rows=[0])
    first, data_id = weakref.ref(workspace.state.data), workspace.data_id
    for row in range(1, 9):
        workspace.correct(row, 2, not TRUTH[row, 2])
    gc.collect()
    assert first() is None and len(workspace.history.done) == 9 and workspace.data_id == data_id
    data = workspace.state.data
    workspace.set_threshold(0, 0.2)
    workspace.undo()
    assert workspace.state.data is data


def test_a_tuning_from_before_a_correction_is_stale_until_that_is_taken_back():
    workspace = opened()
    workspace.tune()
    expected = workspace.thresholds().expected
    workspace.correct(3, 2, not TRUTH[3, 2])
    assert workspace.state.current_tuning.changes == ["rows"] and not workspace.thresholds().expected
    workspace.take_back(3, 2)
    assert expected and workspace.thresholds().expected == expected


def test_corrections_survive_new_names_a_thresholds_file_and_another_part():
    workspace = opened(corrected_rows=[3, 9])
    workspace.tune()
    workspace.open([Source("thresholds.json", workspace.thresholds_text().encode())])
    workspace.read_again(ReadOptions(names=tuple("abcd")))
    assert changed_cells(workspace) == [[3, 2], [9, 2]] and workspace.thresholds().expected
    workspace = opened(corrected_rows=[3, 9])
    more = wide(*multilabel(30, seed=1)).assign(id=[f"s{row}" for row in range(30)], w=1, text="e f g h")
    workspace.open([csv(more, "more.csv")], ReadOptions(use_as=ANOTHER_PART))
    assert workspace.state.data.rows == 110 and changed_cells(workspace) == [[3, 2], [9, 2]]


def test_corrections_follow_the_other_positive_class_but_not_another_truth():
    frame = pd.DataFrame(
        {"prob_spam": [0.9, 0.2, 0.6], "label": ["spam", "ham", "ham"], "old": ["ham", "spam", "spam"]}
    )
    workspace = opened(frame)
    workspace.correct(2, 0, True)
    workspace.read_again(ReadOptions(positive="ham"))
    assert workspace.state.data.truth.tolist() == [[0, 1, 0]]
    workspace.read_again(ReadOptions(positive="ham", truth_column="old"))
    assert workspace.state.data.truth.tolist() == [[1, 0, 0]] and "1 correction" in workspace.notice.text


def test_every_compared_model_gets_the_corrections():
    rival = wide(SCORES + np.random.default_rng(1).normal(size=SCORES.shape), TRUTH).assign(id=FRAME.id)[::-1]
    workspace = opened(corrected_rows=[3, 9])
    workspace.add_other_model("rival", InputFiles((csv(rival, "rival.csv"),)))
    _, other = workspace.comparison().models
    assert (other.dataset.truth[:, other.rows] == workspace.state.data.truth).all()


def restore(memo, workspace):
    storage = BrowserStorage(workspace)
    storage.receive(workspace.data_id, SavedWork(workspace.state.study.data.fingerprint, memo, None))
    storage.accept_offer()
    return workspace


def test_the_browser_restores_corrections_only_onto_the_same_rows():
    request = BrowserStorage(opened(corrected_rows=[3, 9])).request()
    assert request["fingerprints"] == [opened().state.data.fingerprint] and "r3" not in request["memo"]
    assert changed_cells(restore(request["memo"], opened())) == [[3, 2], [9, 2]]
    reordered = restore(request["memo"], opened(FRAME[::-1]))
    assert "in another order" in reordered.notice.text and not number_corrected(reordered.state.data)


def test_restoring_thresholds_alone_keeps_the_present_corrections():
    earlier = opened()
    earlier.set_threshold(0, 0.2)
    workspace = restore(saving.to_memo(earlier.state), opened(corrected_rows=[3]))
    assert changed_cells(workspace) == [[3, 2]] and workspace.thresholds().thresholds["anger"] == 0.2


def test_the_user_is_told_of_more_corrections_than_the_browser_keeps(monkeypatch):
    monkeypatch.setattr(stored_corrections, "MOST_STORED", 1)
    workspace = opened(corrected_rows=[3, 9])
    assert workspace.notice.is_warning and "Download them" in workspace.notice.text
    assert "Drop your file of corrections" in restore(saving.to_memo(workspace.state), opened()).notice.text


def test_the_upload_box_applies_corrections_alone_or_with_their_data():
    workspace, pending = opened(corrected_rows=[1]), PendingUploads()
    pending.drop([fixes(3, 9)], workspace.open)
    assert changed_cells(workspace) == [[1, 2], [3, 2], [9, 2]] and "3 corrections" in workspace.notice.text
    pending.drop([fixes(5), csv(FRAME)], workspace.open)
    assert changed_cells(workspace) == [[5, 2]] and "fixes.csv (corrections)" in workspace.notice.text
    assert "closed with its 3 corrections" in workspace.notice.text


@pytest.mark.parametrize("seed", range(3))
def test_binary_data_opens_with_corrections_from_a_workbook(seed, folder):
    scores = multilabel(80, seed=seed)[0]
    cutline.save("val.npz", scores, TRUTH, names=NAMES, columns={"id": FRAME.id})
    pd.read_csv(io.BytesIO(fixes(3, 9).data)).to_excel("fixes.xlsx", index=False)
    workspace = opened()
    workspace.open([Source.of("val.npz"), Source.of("fixes.xlsx")])
    assert workspace.state.study.title == "val.npz" and changed_cells(workspace) == [[3, 2], [9, 2]]


def test_an_older_list_of_errors_does_not_take_corrections_back():
    workspace = opened()
    errors = workspace.evaluation().errors(6)
    workspace.correct(errors.row[0], workspace.state.data.index(errors.label[0]), not errors.truth[0])
    errors.loc[1, "truth"] ^= 1
    workspace.open([csv(errors, "errors.csv")])
    assert number_corrected(workspace.state.data) == 2


@pytest.mark.parametrize("drops", [["both"], ["scores", "truth"], ["truth", "scores"], ["scores truth"]])
def test_a_long_table_with_gaps_still_opens_as_data(drops):
    cells = pd.DataFrame({"row": np.arange(80).repeat(4) * 3, "label": list("abcd") * 80})
    both = cells.assign(truth=TRUTH.ravel(), score=SCORES.ravel()).drop(range(0, 320, 7))
    files = {"both": both, "scores": both.drop(columns="truth"), "truth": both.drop(columns="score")}
    workspace, pending = opened(), PendingUploads()
    for names in drops:
        pending.drop([csv(files[name], f"{name}.csv") for name in names.split()], workspace.open)
    assert sorted(workspace.state.data.names) == list("abcd")


def test_the_thresholds_file_keeps_the_warnings_about_corrected_and_reused_rows():
    workspace = opened(corrected_rows=[3])
    workspace.tune()
    workspace.set_threshold(0, 0.123)
    chosen = workspace.thresholds()
    assert [finding["code"] for finding in chosen.findings].count("labels-corrected") == 1
    for corrections in (None, pd.DataFrame({"row": [5], "label": ["joy"], "truth": [1 - TRUTH[5, 2]]})):
        result = cutline.evaluate(cutline.load(FRAME, corrections=corrections), chosen).to_dict()
        assert "tuned on these rows" in result["goal"]["message"]


def test_corrections_that_do_not_fit_are_refused_and_never_wait_for_other_data():
    workspace, pending = opened(FRAME[::-1]), PendingUploads()
    pending.drop([fixes(3)], workspace.open)
    assert "for other data" in str(pending.refusal) and not pending.waiting
    pending.drop([csv(FRAME)], workspace.open)
    assert number_corrected(workspace.state.data) == 0
    with pytest.raises(cutline.InputError, match=r"fixes\.csv"):
        workspace.add_companion("test", [csv(wide(*multilabel(seed=2))), fixes(3)])


@pytest.mark.parametrize("cell", [(80, 0), (-1, 0), (0, 4), (0.5, 0)])
def test_a_cell_outside_the_data_is_refused(cell):
    workspace = opened()
    workspace.receive({"client": "a", "data_id": workspace.data_id, "actions": [[1, "correct", *cell, True]]})
    assert "not in the open data" in workspace.refusal and not len(corrections_in(workspace.state.data).rows)


def test_data_that_is_dropped_with_its_corrections_is_read_once(monkeypatch):
    workspace, read, names = opened(), OpenFiles.read, []
    monkeypatch.setattr(OpenFiles, "read", lambda main, *others: names.append(main.name) or read(main, *others))
    workspace.open([fixes(5), csv(FRAME, "new.csv")])
    assert names == ["new.csv"] and changed_cells(workspace) == [[5, 2]]
