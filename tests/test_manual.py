"""The manual's commands and code run, and print what it says that they print."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import streamlit.web.cli

import cutline
from cutline.workspace import launch

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
PRETRAINED = "From a pretrained model to a served rule"
SLACK = 0.03  # a number may move so far with a release of NumPy, or a small change in the tuner


def lessons():
    """A recipe stands alone; another page is read from top to bottom."""
    pages = {
        name: (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")
        for name in ("guide", "integrations", "scikit-learn", "training", "serving")
    }
    recipes = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8").split("\n## ")[1:]
    return pages | {recipe.partition("\n")[0]: recipe for recipe in recipes}


def given_for(lesson):
    if "Hugging Face" not in lesson:
        return {}
    from tiny_tagger import tiny_tagger

    model, tokenizer, _, rows = tiny_tagger()
    return {"model": model, "tokenizer": tokenizer, "train": rows[:40], "validation": rows[40:]}


def is_printed(line, output):
    """The words exactly, and the numbers nearly."""

    def numbers(text):
        return [float(number.replace(",", "")) for number in NUMBER.findall(text)]

    words = NUMBER.pattern.join(map(re.escape, NUMBER.split(" ".join(line.split()))))
    found = re.findall(words, " ".join(output.split()))
    return any(numbers(candidate) == pytest.approx(numbers(line), rel=SLACK, abs=SLACK) for candidate in found)


@pytest.fixture
def run_lesson(folder, cli, capsys, monkeypatch):
    """Runs a lesson's blocks and checks what they print. Returns the names that its Python defined."""
    return partial(_run_lesson, folder=folder, cli=cli, capsys=capsys, monkeypatch=monkeypatch)


def _run_lesson(lesson, folder, cli, capsys, monkeypatch):
    shutil.copytree(ROOT / "data", folder / "data")
    monkeypatch.setattr(streamlit.web.cli, "main", lambda *_, **__: None)  # the files open, and no server starts
    monkeypatch.setattr(launch, "launch", None)
    monkeypatch.setenv("COLUMNS", "200")  # a narrower terminal would split the tables
    names, output, blocks = given_for(lesson), "", BLOCK.findall(lessons()[lesson])
    assert blocks
    for language, code in blocks:
        if language == "python":
            capsys.readouterr()
            exec(code, names)
            output = capsys.readouterr().out
        elif language == "sh":
            outcomes = [cli(*shlex.split(line.removeprefix("cutline "))) for line in code.splitlines()]
            for line, outcome in zip(code.splitlines(), outcomes, strict=True):
                shows_progress = line.startswith("cutline score")
                assert outcome.status == 0 and (shows_progress or not outcome.err), (line, outcome.err)
            output = "".join(outcome.out for outcome in outcomes)
        else:
            assert [line for line in code.splitlines() if not is_printed(line, output)] == [], output
    return names


@pytest.mark.filterwarnings("ignore:'pin_memory'")
@pytest.mark.parametrize("lesson", [lesson for lesson in lessons() if lesson != PRETRAINED])
def test_a_lesson_runs_and_prints_what_it_shows(lesson, run_lesson):
    run_lesson(lesson)


def test_a_pretrained_model_and_a_csv_become_a_served_rule(run_lesson):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(re.search(r"cutline score (\S+)", lessons()[PRETRAINED])[1], "config.json")
    except OSError as error:
        (pytest.fail if os.environ.get("CUTLINE_SKIP_NOTHING") else pytest.skip)(f"No model hub: {error}")
    reviews = pd.read_csv(ROOT / "data" / "reviews.csv")
    served, truth = np.array(run_lesson(PRETRAINED)["is_positive"](reviews.text.tolist())), reviews.label == "POSITIVE"
    val = cutline.load("val.npz")
    counts = cutline.evaluate(val, "thresholds.json").per_label.iloc[0]
    assert ((served & truth).sum(), (served & ~truth).sum()) == (counts.tp, counts.fp) and counts.recall >= 0.8
    assert cutline.evaluate(val).per_label.tp.tolist() == [27]
    with closing(sqlite3.connect(":memory:")) as database, np.load("val.npz") as saved:
        pd.DataFrame(saved["logits"], columns=["NEGATIVE", "POSITIVE"]).to_sql("scores", database)
        assert (served == pd.read_sql(Path("thresholds.sql").read_text(), database).POSITIVE).all()


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
