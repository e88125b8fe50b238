"""What the terminal and a notebook show of a check."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import cutline
import made


def words(text):
    return " ".join(text.split())


def notebook_text(result):
    return words(html.unescape(re.sub(r"<[^>]+>", " ", result._repr_html_())))


@pytest.fixture
def shifted(folder):
    """Write thresholds, and three days of rows whose last day has higher scores, with and without their truth."""
    tuning = cutline.Predictions(*made.multilabel(3000, 2, prevalence=0.1), names=made.NAMES[:2])
    cutline.tune(tuning, "flagged<=5%").save("t.json")
    scores, truth = made.multilabel(3000, 2, seed=1, prevalence=0.1)
    day = np.arange(3000) % 3
    table = made.wide(scores + 3 * (day == 2)[:, None], truth, made.NAMES[:2])
    table["day"] = np.datetime64("2025-03-03") + day
    table.to_csv("labelled.csv", index=False)
    table.filter(regex="logit|day").to_csv("live.csv", index=False)


@pytest.mark.parametrize("file", ["labelled.csv", "live.csv"])
@pytest.mark.slow
def test_the_terminal_and_a_notebook_show_the_same_tables_and_sentences(shifted, cli, file, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    printed = cli("check", file, "--thresholds", "t.json", "--time", "day").out
    in_notebook = notebook_text(cutline.check(file, "t.json", time="day"))
    assert "FAILED in 1 day" in in_notebook and in_notebook.endswith("Failed.")
    # The command adds how the file was read, the codes of the findings, and the next command to run.
    paragraphs = [paragraph for paragraph in printed.split("\n\n")[1:] if not paragraph.startswith("`cutline ")]
    shared = re.sub(r"^\* |\s+\[[a-z-]+\]$", "", "\n".join(paragraphs), flags=re.MULTILINE)
    assert words(shared) == in_notebook
    assert ("`cutline sample`" in printed) == (file == "live.csv")


def test_each_surface_spells_an_option_in_its_own_way(cli):
    scores, truth = made.multilabel(1000, 1)
    tuning = cutline.Predictions(scores, truth, columns={"patient": np.arange(1000) // 2})
    cutline.tune(tuning, groups="patient").save("t.json")
    pd.DataFrame({"logit": scores[:, 0], "label": truth[:, 0] * 1}).to_csv("new.csv", index=False)
    printed = words(cli("check", "new.csv", "--thresholds", "t.json").out)
    in_notebook = notebook_text(cutline.check("new.csv", "t.json"))
    assert "with --groups." in printed and "with --require." in printed
    assert "with groups=." in in_notebook and "--" not in in_notebook
    with pytest.raises(cutline.InputError, match="with time="):
        cutline.check(scores, "t.json", every="day")
