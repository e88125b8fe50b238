"""A reader opens the file of sliders, moves some, and saves the choice."""

import io
import re

import pytest
from playwright.sync_api import expect

import cutline
from browsing import chromium, next_frame, press_slider
from made import AWKWARD, NAMES, multilabel
from sliders_files import opened, saved_text, sentences

pytestmark = pytest.mark.end_to_end

VAL = cutline.Predictions(*multilabel(1200), names=NAMES, kind="logits")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def saved(page):
    return cutline.Thresholds.load(io.StringIO(saved_text(page)))


def sentences_at(thresholds):
    counts = cutline.evaluate(VAL, thresholds).per_label[["tp", "fp", "fn"]].astype(int).to_numpy()
    return [f"Of 1,200 rows, it flags {tp + fp:,}; {tp} are right, and it misses {fn}." for tp, fp, fn in counts]


def type_threshold(page, name, text):
    box = page.get_by_label(f"Type the threshold of {name}", exact=True)
    box.fill(text)
    box.press("Enter")


def warns_before_closing(page):
    return not page.evaluate('dispatchEvent(new Event("beforeunload", { cancelable: true }))')


def test_the_sentences_and_averages_follow_a_drag_before_its_release(browser, folder):
    test = cutline.Predictions(*multilabel(500, seed=1), names=NAMES, kind="logits")
    with opened(browser, cutline.report(VAL, test=test, sliders=True)) as page:
        type_threshold(page, "joy", "0.8")
        press_slider(page, page.get_by_role("slider", name="Global threshold"), 0.35)
        next_frame(page)
        during, tile = sentences(page), page.locator(".tile").first.inner_text()
        page.mouse.up()
        chosen = saved(page)
        assert chosen.thresholds["joy"] == 0.8 and chosen.thresholds["fear"] < 0.3
        assert during == sentences(page) == sentences_at(chosen)
        f1_scores = [f"{cutline.evaluate(rows, chosen).to_dict()['macro']['f1']:.3f}" for rows in (VAL, test)]
        assert re.findall(r"0\.\d+", tile) == f1_scores


def test_a_move_loses_the_estimate_and_going_back_restores_it(browser, folder):
    tuned = cutline.tune(VAL, "recall>=0.8")
    with opened(browser, cutline.report(VAL, tuned, sliders=True)) as page:
        expect(page.get_by_role("button", name="Tune")).to_have_count(0)
        assert sentences(page) == sentences_at(tuned) and not warns_before_closing(page)
        type_threshold(page, "fear", "0.9000001")
        expect(page.locator(".status")).to_have_text(re.compile("no counts at 0.9000001, so it took the nearest: 0.9"))
        expect(page.locator(".estimates .estimate")).to_have_count(0)
        assert warns_before_closing(page)
        moved = saved(page)
        assert moved.thresholds == tuned.thresholds | {"fear": 0.9} and not warns_before_closing(page)
        assert list(moved.expected) == ["labels"] and list(moved.expected["labels"]) == ["anger", "joy", "surprise"]

        page.get_by_role("button", name="Use for all").click()
        assert sentences(page) == sentences_at(0.5)
        page.get_by_role("button", name="Undo").click()
        page.get_by_role("button", name="Reset fear").click()
        expect(page.locator(".estimates .estimate").first).to_be_visible()
        assert warns_before_closing(page) and saved(page).expected == tuned.expected


def test_a_moved_label_can_still_be_watched_without_truth(browser, folder):
    with opened(browser, cutline.report(VAL, sliders=True)) as page:
        type_threshold(page, "joy", "0.8")
        chosen = saved(page)
    logits, _ = multilabel(3000, seed=2)
    assert cutline.check(logits, chosen).passed
    logits[:, NAMES.index("joy")] += 4
    assert not cutline.check(logits, chosen).passed


def test_a_moved_label_with_weighted_counts_is_reported_as_not_compared(browser, folder):
    with opened(browser, cutline.report(VAL, cutline.tune(VAL, prevalence=0.1), sliders=True)) as page:
        type_threshold(page, "joy", "0.8")
        chosen = saved(page)
    findings = cutline.check(multilabel(3000, seed=2, prevalence=0.1)[0], chosen).to_dict()["findings"]
    assert [finding["labels"] for finding in findings if finding["code"] == "not-compared"] == [["joy"]]


def test_the_menus_and_the_curves_work_without_python(browser, folder):
    with opened(browser, cutline.report(VAL, sliders=True)) as page:
        page.locator("svg[data-chart=precision]").click()
        per_label = cutline.evaluate(VAL, saved(page)).per_label
        assert (per_label["threshold"] != 0.5).tolist() == [True, False, False, False]
        page.get_by_role("button", name="View").click()
        page.get_by_label("Sort by").select_option("highest F1")
        expect(page.locator(".label .name")).to_have_text(per_label["f1"].sort_values(ascending=False).index.tolist())
        page.locator("select.show").select_option("sensitivity, specificity, NPV")
        page.get_by_role("button", name="Micro").click()
        tn, fp = per_label[["tn", "fp"]].sum()
        expect(page.locator('[data-metric="Micro specificity"] b')).to_have_text(f"{tn / (tn + fp):.3f}")


def test_any_name_stays_text_and_many_labels_are_paged_and_searched_on_a_phone(browser, folder):
    awkward = [*AWKWARD, "__proto__", "<!--<script>", '</script><img src=x onerror="alert(1)">', "${title} $title"]
    names = [*awkward, *(f"label {number}" for number in range(50))]
    cutline.save("<b>val.npz", *multilabel(200, len(names)), names=names, kind="logits")
    with opened(browser, cutline.report(cutline.load("<b>val.npz"), sliders=True, examples=True)) as page:
        page.set_viewport_size({"width": 375, "height": 667})
        expect(page.locator("h1")).to_have_text("Thresholds for <b>val.npz")
        for name in awkward:
            type_threshold(page, name, "0.7")
        page.get_by_role("button", name="Next").click()
        type_threshold(page, "label 49", "0.2")
        page.get_by_label("Search labels").fill("PROTO")
        expect(page.locator(".label .name")).to_have_text(["__proto__"])
        assert page.locator("img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") == 375
        wanted = dict.fromkeys(names, 0.5) | dict.fromkeys(awkward, 0.7) | {"label 49": 0.2}
        assert saved(page).thresholds == wanted


def test_a_notebook_shows_the_sliders_in_its_frame(browser, folder):
    with opened(browser, cutline.report(VAL, sliders=True)) as page:
        frame = page.context.new_page()
        frame.set_content(cutline.report(VAL, sliders=True)._repr_html_())
        expect(frame.frame_locator("iframe").get_by_role("slider")).to_have_count(1 + len(NAMES))
