"""The server's tabs: whose work a new tab starts with, what is dropped when memory is short, and what is then freed."""

import gc
import io
import json
import mmap
import threading
import weakref

import numpy as np
import pytest

from app_testing import go_to, press, run, select, start, text, upload, workspace_of
from cutline.errors import InputError
from cutline.reading.source import BLOCK_BYTES, Source
from cutline.rule.read_options import ReadOptions
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.memory import buffers_of, upload_source
from cutline.workspace.more_files import OTHER_DATA
from cutline.workspace.tabs import Tabs
from cutline.workspace.workspace import Workspace
from made import multilabel

ROWS, LABELS = 5000, 4


def npz_bytes(seed, rows=ROWS):
    scores, truth = multilabel(rows, LABELS, seed=seed)
    file = io.BytesIO()
    np.savez(file, logits=scores, labels=truth)
    return file.getvalue()


def files(seed):
    return OpenFiles.read(InputFiles((Source(f"{seed}.npz", npz_bytes(seed)),)))


START = files(0)
ONE_FILE = sum(buffers_of(files(1)).values())


def new_tabs(room_for_files=10.0):
    return Tabs(lambda: Workspace(START), int(room_for_files * ONE_FILE))


def visit(tabs, browser, earlier=None, seed=None):
    """Open a tab, and perhaps a file in it, in a thread that ends as a page's run does."""
    opened = []

    def draw():
        opened.append(tabs.open(browser, earlier and earlier.id))
        if seed is not None:
            opened[0].storage.workspace.open_files(files(seed))
        tabs.limit_memory()

    thread = threading.Thread(target=draw)
    thread.start()
    thread.join()
    return opened[0]


def title(tab):
    return tab.storage and tab.storage.workspace.state.study.title


def test_a_new_tab_copies_the_latest_tab_and_a_refreshed_tab_its_own_work():
    tabs = new_tabs()
    first = visit(tabs, "ann", seed=1)
    second = visit(tabs, "ann")
    assert second.storage.workspace.state is first.storage.workspace.state
    second.storage.workspace.undo()
    assert (title(first), title(second), title(visit(tabs, "bob"))) == ("1.npz", "0.npz", "0.npz")
    tabs.close(first.id)
    assert title(visit(tabs, "ann", earlier=first)) == "1.npz" and first.storage is None


def test_the_work_of_a_closed_tab_is_offered_once_before_it_is_overwritten():
    tabs = new_tabs()
    staying, closing, stranger = (visit(tabs, browser) for browser in ("ann", "ann", "bob"))
    closing.storage.workspace.set_threshold(0, 0.8)
    staying.storage.workspace.set_threshold(1, 0.2)
    tabs.offer_work_of_closed_tabs(staying.id)
    assert staying.storage.offer is None
    tabs.close(closing.id)
    for tab in (staying, stranger):
        tabs.offer_work_of_closed_tabs(tab.id)
    assert staying.storage.request()["memo"] is None and stranger.storage.offer is None
    staying.storage.accept_offer()
    assert list(staying.storage.workspace.thresholds().thresholds.values())[:2] == [0.8, 0.5]
    staying.storage.workspace.undo()
    tabs.offer_work_of_closed_tabs(staying.id)
    assert staying.storage.offer is None


def test_closed_and_then_idle_tabs_are_dropped_and_told_so():
    tabs = new_tabs(room_for_files=2.5)
    on_the_start_file = visit(tabs, "zoe")
    idle, closed = visit(tabs, "ann", seed=1), visit(tabs, "bob", seed=2)
    tabs.close(closed.id)
    recent = visit(tabs, "cat", seed=3)
    assert [title(tab) for tab in (idle, closed, recent)] == ["1.npz", None, "3.npz"]
    visit(tabs, "dan", seed=4)
    assert [title(tab) for tab in (idle, recent, on_the_start_file)] == [None, "3.npz", "0.npz"]
    assert "closed 1.npz" in visit(tabs, "ann", earlier=idle).storage.workspace.notice.text


def test_data_that_tabs_share_counts_once():
    tabs = new_tabs(room_for_files=1.5)
    opened = [visit(tabs, "ann", seed=1), visit(tabs, "ann"), visit(tabs, "ann")]
    assert [title(tab) for tab in opened] == ["1.npz"] * 3


def test_a_tab_that_is_alone_over_the_limit_loses_its_oldest_undo_steps_but_never_its_data():
    tabs = new_tabs(room_for_files=0.5)
    workspace = tabs.open("ann", None).storage.workspace
    for seed in (1, 2):
        workspace.open_files(files(seed))
    workspace.set_threshold(0, 0.8)
    tabs.limit_memory()
    assert [step.state.study.title for step in workspace.history.done] == ["2.npz"]


@pytest.mark.slow
def test_a_large_upload_is_kept_on_disk_and_can_be_read_again():
    content = npz_bytes(1, rows=BLOCK_BYTES // (4 * LABELS))
    source, workspace = upload_source("large.npz", content), Workspace(START)
    workspace.open([source], ReadOptions(use_as=OTHER_DATA))
    workspace.read_again(ReadOptions(scores_are="raw"))
    assert isinstance(source.data, mmap.mmap) and workspace.state.data.kind == "raw"
    assert len(content) not in buffers_of(workspace).values()


def run_from_app_py(app):
    """After its first run, AppTest runs only the page's own file. A server also runs app.py, which has the notices."""
    app.session_state["navigated"] = False
    return run(app)


@pytest.mark.slow
def test_streamlit_holds_neither_a_dropped_tabs_data_nor_data_that_left_the_history(monkeypatch):
    from pages.common.session import tabs

    app = start(("1.npz", npz_bytes(1), ""))
    first = weakref.ref(workspace_of(go_to(app, "curves")).state.data)
    go_to(app, "thresholds")
    for seed in (2, 3, 4):
        run(select(upload(app, (f"{seed}.npz", npz_bytes(seed), "")), "What is it for?", OTHER_DATA))
    gc.collect()
    assert first() is None

    last = weakref.ref(workspace_of(run_from_app_py(app.switch_page("pages/curves.py"))).state.data)
    monkeypatch.setattr(tabs, "max_bytes", ONE_FILE // 2)
    start()
    gc.collect()
    assert last() is None


def download_of(app):
    components = (json.loads(element.proto.json) for element in app.get("bidi_component"))
    return next(data["file"] for data in components if "file" in data)


@pytest.mark.slow
def test_a_download_that_fails_says_why_until_the_page_is_left(monkeypatch):
    def refuse(_):
        raise InputError("there is no room.")

    app = start(("1.npz", npz_bytes(1, rows=200), ""))
    assert "cutline-thresholds" in download_of(press(app, "Download thresholds.json"))["text"]
    monkeypatch.setattr(Workspace, "thresholds_text", refuse)
    assert download_of(press(app, "Download thresholds.json"))["text"] is None
    assert "There is no room." in text(run_from_app_py(app))
    assert "There is no room." not in text(run_from_app_py(app.switch_page("pages/data.py")))


@pytest.mark.slow
def test_progress_names_the_work_in_whole_words_and_a_name_stays_text(monkeypatch):
    shown = []
    monkeypatch.setattr("pages.common.activity.SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setattr("streamlit.delta_generator.DeltaGenerator.progress", lambda _, share, task: shown.append(task))
    start(("*my* file.npz", npz_bytes(1, rows=200), ""))
    assert r"Reading \*my\* file\.npz…" in shown
