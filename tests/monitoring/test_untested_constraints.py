"""A check says which constraints its rows could not test, and the Watch page takes only a sample of its own scores."""

import json

import numpy as np
import pandas as pd
import pytest

import cutline
import made
from app_testing import csv_upload, go_to, start, text, upload
from cutline.reading.source import Source
from cutline.rule.read_options import ReadOptions
from cutline.workspace.production import Production

SCORES, TRUTH = made.multilabel(1500, seed=1)
BLANK = "recall>=0.5 was not checked for 'anger', because the truth is blank in every row."


@pytest.fixture(scope="module")
def chosen():
    return cutline.tune(made.wide(*made.multilabel(1500)), goal="recall>=0.5")


def live(scores=SCORES):
    return made.wide(scores, TRUTH).filter(like="logit")


def filled_sample(chosen, names=made.NAMES):
    sample = cutline.sample(live(), chosen, rows=300)
    return sample.assign(**{f"true_{name}": 1 * TRUTH[sample["row"], made.NAMES.index(name)] for name in names})


def source(name, frame):
    return Source(*csv_upload(name, frame)[:2])


def gaps(result):
    return [finding.message for finding in result.findings if finding.code == "floor-not-checked"]


@pytest.mark.slow
def test_python_the_command_and_the_page_name_the_label_without_truth(chosen, cli, folder):
    sample = filled_sample(chosen, made.NAMES[1:])
    result = cutline.check(sample, chosen)
    assert result.passed and gaps(result) == [BLANK] and BLANK in repr(result)

    chosen.save("thresholds.json")
    sample.to_csv("todo.csv", index=False)
    printed = " ".join(cli("check", "todo.csv", "--thresholds", "thresholds.json").out.split())
    assert "anger: recall>=0.5 - not checked" in printed and "anger - - -" in printed

    thresholds_file = ("thresholds.json", (folder / "thresholds.json").read_bytes(), "application/json")
    app = upload(go_to(start(), "watch"), csv_upload("live.csv", live()), thresholds_file)
    page = text(upload(app, csv_upload("todo.csv", sample), box=1))
    for surface in (printed, page):
        assert BLANK in surface and "Passed, but not everything could be checked." in surface


def test_a_fully_labelled_sample_has_no_caveat(chosen):
    assert repr(cutline.check(filled_sample(chosen), chosen)) == "<Check: passed>"


def test_recall_is_not_checked_without_positives(chosen):
    result = cutline.check(filled_sample(chosen).assign(true_fear=0), chosen)
    assert gaps(result) == ["recall>=0.5 was not checked for 'fear', because no row with truth is positive."]


def test_a_condition_on_a_label_without_truth_is_not_passed_in_silence(chosen):
    result = cutline.check(filled_sample(chosen, made.NAMES[1:]), chosen, require=["fpr<=0.9", "joy:fpr<=0.9"])
    assert gaps(result) == [BLANK, BLANK.replace("recall>=0.5", "fpr<=0.9")]


def test_a_slice_without_truth_is_named(chosen):
    rows = made.wide(SCORES, TRUTH).assign(shop=np.where(np.arange(len(SCORES)) % 2, "north", "south"))
    rows["true_joy"] = rows["true_joy"].astype(float).where(rows["shop"] == "north")
    message = "recall>=0.5 was not checked for 'joy', because the truth is blank in every row of 'south'."
    assert gaps(cutline.check(rows, chosen, by="shop")) == [message]


def test_a_check_that_could_not_compare_a_flag_rate_does_not_say_that_none_shifted(chosen, cli, folder):
    chosen.save("thresholds.json")
    document = json.loads((folder / "thresholds.json").read_text())
    document["labels"][0]["histogram"]["threshold"] += 1e-6  # as if the threshold had been moved since
    (folder / "thresholds.json").write_text(json.dumps(document))
    live().to_csv("live.csv", index=False)
    printed = " ".join(cli("check", "live.csv", "--thresholds", "thresholds.json").out.split())
    assert "not every label could be compared" in printed and "has not clearly changed" not in printed


def watched_with_sample(scores, sample, chosen):
    production = Production.from_uploads([source("live.csv", scores)], ReadOptions(), chosen, None)
    return production.with_sample([source("todo.csv", sample)], ReadOptions(), chosen)


@pytest.mark.parametrize(
    "other",
    [live(made.multilabel(1500, seed=2)[0]), live().head(200), live(SCORES + 1)],
    ids=["other rows", "fewer rows", "another model"],
)
def test_the_sample_of_other_scores_is_refused(chosen, other):
    with pytest.raises(cutline.InputError, match=r"todo\.csv: this is not a sample of live\.csv"):
        watched_with_sample(other, filled_sample(chosen), chosen)


def test_the_sample_of_other_scores_is_refused_when_nearly_all_scores_are_tiny():
    def probabilities(seed):
        scores, truth = made.multilabel(1500, seed=seed)
        return pd.DataFrame({"prob": 1 / (1 + np.exp(25 - 3 * scores[:, 0])), "label": 1 * truth[:, 0]})

    chosen, own, other = cutline.tune(probabilities(0)), probabilities(1), probabilities(2)
    sample = cutline.sample(own[["prob"]], chosen, rows=1500)
    sample[sample.columns[-1]] = own["label"].to_numpy()[sample["row"]]
    assert watched_with_sample(own[["prob"]], sample, chosen).sample is not None
    with pytest.raises(cutline.InputError, match="not a sample of"):
        watched_with_sample(other[["prob"]], sample, chosen)


def test_a_sample_that_a_spreadsheet_rounded_sorted_and_rearranged_is_accepted(chosen):
    edited = filled_sample(chosen).round(2).sort_values("logit_joy").iloc[:, ::-1].assign(note="seen")
    assert watched_with_sample(live(), edited, chosen).sample.dataset.rows == 300


def test_a_sample_without_its_row_numbers_is_refused(chosen):
    with pytest.raises(cutline.InputError, match="no column 'row'"):
        watched_with_sample(live(), filled_sample(chosen).drop(columns="row"), chosen)


def test_an_average_leaves_out_a_label_without_truth(chosen):
    result = cutline.check(filled_sample(chosen, made.NAMES[1:]), chosen, require="macro-recall>=0.4").to_dict()
    recalls = [floor["value"] for floor in result["floors"] if floor["value"] is not None]
    assert len(recalls) == 3 and result["conditions"][0]["value"] == pytest.approx(np.mean(recalls))
