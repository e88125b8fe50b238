"""In real Chromium: no way of leaving a page, correcting a file or stopping the server loses work."""

import re
from urllib.parse import urlparse

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from browsing import choose_goal, on_screen, open_page, server, settle, upload, visit
from made import NAMES, multiclass, multilabel

pytestmark = pytest.mark.end_to_end


def save(path, scores, truth):
    np.savez(path, logits=scores, labels=truth)
    return path


def drop(page, *paths, box=0):
    page.locator("input[type=file]").nth(box).set_input_files(paths)
    expect(page.locator(".st-key-notices")).to_contain_text(paths[0].name)


def tune(page):
    page.locator(".tune").click()
    settle(page)


def download(page, path):
    with page.expect_download() as file:
        page.get_by_role("button", name="Download thresholds.json").click()
    file.value.save_as(path)
    return cutline.Thresholds.load(path)


def go_to_the_sliders(page):
    open_page(page, "Thresholds")
    page.locator(".tune").wait_for()
    settle(page)


def go_to_the_files(page):
    open_page(page, "Data")
    expect(page.locator("input[type=file]")).to_have_count(4)


def set_own_goal(page, label, title):
    page.locator(".label").nth(label).hover()
    page.locator(".own-goal").nth(label).click()
    choose_goal(page.locator(".label-goal"), title)
    page.locator(".label-goal .close").click()


def choose(page, field, option):
    page.locator('[data-test-script-state="notRunning"]').wait_for()
    page.get_by_text("Correct how the file is read").click()
    page.wait_for_function("!document.getAnimations().length")  # A menu closes if its box moves, as it unfolds.
    page.get_by_role("combobox", name=field).click()
    page.get_by_role("option", name=re.compile(f"^{option}")).click()


def test_a_file_is_tuned_and_exported_in_three_clicks(demo, tmp_path):
    scores, truth = multilabel(400)
    drop(demo, save(tmp_path / "val.npz", scores, truth))
    expect(demo.locator(".row.label")).to_have_count(4)
    demo.locator(".tune").click()
    assert download(demo, tmp_path / "t.json").thresholds == cutline.tune(cutline.Predictions(scores, truth)).thresholds


def test_a_value_that_is_only_typed_survives_a_click_on_a_link_or_on_download(demo, tmp_path):
    for label, page in enumerate(("Data", "Export")):
        demo.locator(".label .value").nth(label).click()
        demo.keyboard.type("0.77")
        open_page(demo, page)
        expect(demo.locator(".board")).to_have_count(0)
        go_to_the_sliders(demo)
    assert on_screen(demo)[:3] == [0.77, 0.77, 0.5]
    demo.locator(".label .value").nth(3).fill("0.33")
    assert list(download(demo, tmp_path / "t.json").thresholds.values())[3] == 0.33


def test_own_goals_and_locks_survive_a_page_switch_and_a_second_tuning(demo, tmp_path):
    set_own_goal(demo, 0, "High recall")
    set_own_goal(demo, 1, "Best F-beta")
    demo.locator(".label").nth(2).hover()
    demo.locator(".lock").nth(2).click()
    tune(demo)
    go_to_the_files(demo)
    go_to_the_sliders(demo)
    choose_goal(demo.locator(".goal-bar"), "Best MCC")
    tune(demo)
    labels = download(demo, tmp_path / "t.json").to_dict()["labels"]
    assert [label["goal"] for label in labels[:4]] == ["recall>=95%", "f2", "fixed:0.5", "mcc"]


def test_a_correction_names_and_a_demo_keep_the_files_and_the_thresholds(demo, tmp_path):
    drop(demo, save(tmp_path / "val.npz", *multilabel(400)))
    expect(demo.locator(".row.label")).to_have_count(4)
    tune(demo)
    tuned = on_screen(demo)
    go_to_the_files(demo)
    pd.DataFrame({"loss": [0.9, 0.5], "val_loss": [0.8, 0.6]}).to_csv(tmp_path / "losses.csv", index=False)
    drop(demo, save(tmp_path / "test.npz", *multilabel(seed=1)), box=1)
    drop(demo, save(tmp_path / "train.npz", *multilabel(seed=2)), box=2)
    drop(demo, tmp_path / "losses.csv", box=3)
    choose(demo, "Kind of score", "Logits")
    demo.get_by_role("button", name="Read it this way").click()
    expect(demo.get_by_text("The file was read again")).to_be_visible()
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    drop(demo, tmp_path / "names.txt")
    demo.get_by_role("button", name="Open a demo").click()
    demo.get_by_role("button", name="Demo: BERT").click()
    expect(demo.locator(".cutline-title")).to_contain_text("Demo: BERT")
    demo.get_by_role("button", name="Undo").click()
    for name in ("test.npz", "train.npz", "losses.csv"):
        expect(demo.get_by_text(name).first).to_be_visible()
    go_to_the_sliders(demo)
    expect(demo.locator(".label .name")).to_have_text(NAMES)
    assert on_screen(demo) == tuned


def test_the_file_brings_back_the_positive_class_and_the_names(demo, tmp_path):
    binary, unnamed = save(tmp_path / "binary.npz", *multiclass(400, 2)), save(tmp_path / "many.npz", *multilabel(400))
    go_to_the_files(demo)
    drop(demo, binary)
    choose(demo, "Positive class", "0")
    demo.get_by_role("button", name="Read it this way").click()
    expect(demo.locator(".cutline-masthead")).to_contain_text("positive class: 0")
    go_to_the_sliders(demo)
    tune(demo)
    yesterday = {binary: download(demo, tmp_path / "binary.json")}
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    drop(demo, unnamed, tmp_path / "names.txt")
    expect(demo.locator(".label .name")).to_have_text(NAMES)
    tune(demo)
    yesterday[unnamed] = download(demo, tmp_path / "many.json")
    for data, chosen in yesterday.items():
        drop(demo, data)
        drop(demo, data.with_suffix(".json"))
        expect(demo.locator(".expected")).to_contain_text("on new data")
        settle(demo)
        assert download(demo, tmp_path / "again.json") == chosen
    assert yesterday[binary].to_dict()["positive_column"] == 0 and list(yesterday[unnamed].names) == NAMES


def test_the_browser_offers_the_work_again_after_a_restart(browser, tmp_path):
    data = save(tmp_path / "val.npz", *multilabel(400))
    with server(data) as url:
        page = visit(browser, url)
        set_own_goal(page, 1, "Best F-beta")
        tune(page)
        tuned, status_text = on_screen(page), page.locator(".expected").inner_text()
        page.wait_for_function("Object.values(localStorage).some((kept) => kept.includes('expected'))")
        page.reload()
        settle(page)
        expect(page.get_by_role("button", name="Restore them")).to_have_count(0)
        page.goto("about:blank")
    with server(port=urlparse(url).port):
        page.goto(url)
        settle(page)
        upload(page, data)
        page.get_by_role("button", name="Restore them").click()
        expect(page.locator(".expected")).to_have_text(status_text, use_inner_text=True)
        assert download(page, tmp_path / "t.json").to_dict()["labels"][1]["goal"] == "f2"
        assert on_screen(page) == tuned
        page.context.close()
