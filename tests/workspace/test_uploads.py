"""The upload box: the role of each file, files that wait for others, and the form that corrects a reading."""

import gzip
import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from app_testing import csv_upload, go_to, press, run, select, start, text, workspace_of
from browsing import settle, upload
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import ReadOptions
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.pending import PendingUploads
from cutline.workspace.workspace import Workspace
from made import NAMES, multiclass, multilabel, wide

ERROR_PAGE = "<html>\n<head><title>403 Forbidden</title></head>\n<body>Forbidden</body>\n</html>\n"
ROWS = range(40)


def npy(name, values):
    file = io.BytesIO()
    np.save(file, values)
    return Source(name, file.getvalue())


def csv(name, frame):
    return Source(name, frame.to_csv(index=False).encode())


def opened(*sources):
    return Workspace(OpenFiles.read(InputFiles(sources)))


def drop_each(workspace, *sources):
    pending = PendingUploads()
    for source in sources:
        pending.drop([source], workspace.open)
    return pending


SCORES, TRUTH = (npy(name, side) for name, side in zip(("logits.npy", "labels.npy"), multilabel(77), strict=True))
NAMES_FILE = Source("names.txt", "\n".join(NAMES).encode())
FOUR_LABELS = csv("four.csv", wide(*multilabel(), "abcd"))
TWO_LABELS = csv("two.csv", wide(*multilabel(labels=2), "ab"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pandas.csv", pd.Series(NAMES).to_csv()),
        ("intents.csv", "id,name\n0,anger\n1,fear\n2,joy\n3,surprise\n"),
        ("intents.csv", "name,id,\nanger,0,\nfear,1,\n,,\njoy,2,\nsurprise,3,\n"),
        ("tags.txt", "c++\npython-3.x\nasp.net-4.0\nhtml5.2\n"),
        ("intents.tsv", "0\tanger\n1\tfear\n2\tjoy\n3\tsurprise\n"),
        ("risks.lst", "high risk\nlow risk\ntench, a fish\nother\n"),
        ("one_line.csv", "high risk,low risk,no risk,other\n"),
        ("intents.txt.gz", "anger\nfear\njoy\nsurprise\n"),
        ("intents.json", '{"classes": ["anger", "fear", "joy", "surprise"]}'),
    ],
)
def test_a_file_that_the_names_option_reads_is_taken_for_names(name, content):
    names = Source(name, gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    workspace = opened(TWO_LABELS)
    workspace.open([names, TRUTH, SCORES])
    assert workspace.state.data.names == cutline.load(SCORES, TRUTH, names=names).names
    assert "intents" not in name or workspace.state.data.names[0] == "anger"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("val.csv", "y_true,y_prob\n"),
        ("val.csv", "id,text,country,label,prob\n"),
        ("labels.csv", ERROR_PAGE),
        ("val.csv", "404: Not Found"),
        ("val.json", '{"error": "Forbidden"}'),
        ("val.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"),
        ("train.csv", "id,text\n" + "".join(f"{row},word{row}\n" for row in ROWS)),
        ("labels.csv", "id,prob\n" + "".join(f"{row},0.{row}1\n" for row in ROWS)),
        ("out.predict", "".join(f"1:0.{row}1 2:0.{row}2\n" for row in ROWS)),
        ("key.txt", "".join(f"speaker{row} utterance{row} {'non' * (row % 2)}target\n" for row in ROWS)),
    ],
)
def test_a_header_an_error_page_and_a_table_are_not_taken_for_names(name, content):
    assert sort_uploads([Source(name, content.encode())]).names is None


def test_an_error_names_the_file_that_is_at_fault():
    workspace = opened(FOUR_LABELS)
    assert str(drop_each(workspace, Source("err.csv", ERROR_PAGE.encode())).refusal).startswith(
        "err.csv: this is a web"
    )
    assert str(drop_each(workspace, Source("top.csv", b"y_true,y_prob\n")).refusal).startswith(
        "top.csv: there is a head"
    )
    with pytest.raises(cutline.InputError, match=r"^names\.txt was taken for label names, but does not fit two\.csv"):
        workspace.open([TWO_LABELS, NAMES_FILE])
    assert workspace.state.data.names == tuple("abcd")


@pytest.mark.parametrize("already_open", [TWO_LABELS, FOUR_LABELS], ids=["names do not fit it", "names fit it"])
@pytest.mark.slow
def test_scores_truth_and_names_can_be_dropped_one_at_a_time_in_any_order(already_open):
    for order in permutations([SCORES, TRUTH, NAMES_FILE]):
        workspace, pending = opened(already_open), PendingUploads()
        for source in order:
            pending.drop([source], workspace.open)
            assert pending.refusal is None
        assert (workspace.state.data.rows, list(workspace.state.data.names), pending.waiting) == (77, NAMES, {})


def test_names_are_not_carried_to_other_data_after_work_on_the_open_data():
    workspace = opened(FOUR_LABELS)
    workspace.open([NAMES_FILE])
    workspace.set_threshold(0, 0.2)
    workspace.open([SCORES, TRUTH])
    assert not workspace.state.data.named


def test_class_numbers_wait_as_true_labels_and_hard_predictions_do_not_wait():
    classes = multiclass()[1]
    assert "y.npy (true labels)" in drop_each(opened(TWO_LABELS), npy("y.npy", classes)).waiting_text()
    hard = drop_each(opened(TWO_LABELS), csv("val.csv", pd.DataFrame({"y_true": classes % 2, "y_pred": classes // 2})))
    assert "hard predictions" in str(hard.refusal) and not hard.waiting


@pytest.mark.parametrize("wrong", [Source("err.csv", ERROR_PAGE.encode()), npy("short.npy", multilabel(50)[1])])
def test_a_wrong_file_does_not_lose_the_one_that_waits(wrong):
    workspace = opened(TWO_LABELS)
    pending = drop_each(workspace, SCORES, wrong)
    assert wrong.name in str(pending.refusal)
    pending.dismiss_refusal()
    pending.drop([TRUTH], workspace.open)
    assert workspace.state.data.rows == 77 and pending.refusal is None


def test_names_that_fit_neither_data_keep_waiting_and_say_why():
    workspace = opened(csv("one.csv", wide(*multilabel(labels=3), "abc")))
    pending = drop_each(workspace, NAMES_FILE, TWO_LABELS)
    assert workspace.state.study.title == "two.csv" and "names.txt (label names)" in pending.waiting_text()
    assert "does not fit two.csv" in str(pending.cause)


def test_opening_other_data_says_which_files_it_removes():
    workspace = opened(FOUR_LABELS)
    workspace.add_companion("test", [csv("test.csv", wide(*multilabel(seed=1), "abcd"))])
    workspace.add_other_model("other", InputFiles((FOUR_LABELS,)))
    workspace.open([TWO_LABELS])
    assert workspace.notice.is_warning and "removed the test file test.csv and the other model" in workspace.notice.text
    workspace.open([FOUR_LABELS])
    assert not workspace.notice.is_warning


@pytest.mark.end_to_end
def test_the_box_shows_what_waits_and_names_each_files_role(demo, tmp_path):
    header = Source("header.csv", b"y_true,y_prob\n")
    for source, expected in (
        (SCORES, "Received logits.npy (scores). Now drop the file of true labels."),
        (header, "header.csv: there is a header but no rows"),
        (NAMES_FILE, "Received logits.npy (scores) and names.txt (label names)."),
        (TRUTH, "Opened logits.npy (scores), labels.npy (true labels) and names.txt (label names)."),
    ):
        (tmp_path / source.name).write_bytes(source.data)
        upload(demo, tmp_path / source.name)
        expect(demo.get_by_text(expected)).to_be_visible()
        settle(demo)
        expect(demo.locator('[class*="st-key-pending-files"] .cutline-error')).to_have_count(int(source is header))
    expect(demo.locator(".board").first).to_contain_text("surprise")


@pytest.mark.slow
def test_the_form_shows_a_detected_direction_and_can_switch_it_off():
    scores, truth = multilabel(labels=1)
    distances = pd.DataFrame({"label": truth[:, 0], "distance": 20 - scores[:, 0]})
    app = go_to(start(csv_upload("val.csv", distances)), "data")
    workspace = workspace_of(app)
    assert [(box.label, box.value) for box in app.checkbox] == [("Lower scores are positive", True)]
    app.checkbox[0].uncheck()
    press(app, "Read it this way")
    assert not workspace.state.data.spec.lower_is_positive and not app.checkbox[0].value
    resumed = opened(TWO_LABELS)
    resumed.open([csv("val.csv", distances), Source("t.json", workspace.thresholds_text().encode())])
    assert resumed.state.files.options == ReadOptions(higher_is_positive=True)
    assert not resumed.state.data.spec.lower_is_positive


@pytest.mark.slow
def test_the_form_offers_the_sheets_and_an_error_goes_when_the_page_is_left():
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        for sheet, rows in (("val", 30), ("test", 40)):
            wide(*multilabel(rows)).to_excel(writer, sheet_name=sheet, index=False)
    app = run(
        select(start(("book.xlsx", book.getvalue(), "application/zip")), "Which sheet or part should be opened?", "val")
    )
    press(select(go_to(app, "data"), "Sheet", "test"), "Read it this way")
    assert workspace_of(app).state.data.rows == 40
    app.file_uploader[1].set_value([("err.csv", ERROR_PAGE.encode(), "text/csv")])
    assert "web page" in text(run(run(app)))
    assert "web page" not in text(go_to(go_to(app, "compare"), "data"))
