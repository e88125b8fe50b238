"""The demo of support messages is read as intended, and is what the docs say that it is."""

from pathlib import Path

import pandas as pd

import cutline
from pages.common.demos import DEMOS, demo

FILE = Path(__file__).parent.parent / "data" / "support.csv"
POSITIVES = {"insult": 48, "legal threat": 36, "spam": 49, "phishing": 32, "personal data": 49, "prompt injection": 28}


def test_the_file_is_read_with_no_options_and_no_guesses(cli):
    predictions, result = cutline.load(FILE), cli("evaluate", FILE, "--json").json
    assert (predictions.task, predictions.kind) == ("multilabel", "probabilities")
    assert list(predictions.names) == list(POSITIVES)
    assert [label["support"] for label in result["labels"]] == list(POSITIVES.values())
    assert [finding["code"] for finding in result["findings"]] == ["accuracy-paradox"]


def test_most_messages_have_no_label(cli):
    result = cli("evaluate", FILE, "--json").json
    assert (result["any"]["tn"] + result["any"]["fp"], result["rows"]) == (378, 600)


def test_each_row_keeps_its_own_id_and_text():
    predictions, table = cutline.load(FILE), pd.read_csv(FILE)
    assert table["id"].is_unique and table["text"].str.lower().is_unique
    for column in ("id", "text", "channel"):
        assert list(predictions.column(column)) == table[column].tolist()


def test_the_dashboard_offers_the_demo_and_says_that_a_model_wrote_and_labelled_it():
    title = list(DEMOS)[1]
    assert "model-written" in title and "model-labelled" in title
    assert list(demo(title).study.data.names) == list(POSITIVES)


def test_the_rows_are_too_few_to_guarantee_half_a_percent(cli):
    outcome = cli("tune", FILE, "--goal", "any-fpr<=0.5%", "--confidence", "0.9")
    assert outcome.status == 1
    assert "can guarantee about 0.006" in " ".join(outcome.out.split())
