"""The manual's commands and code run, and print what it says that they print."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import streamlit.web.cli

from cutline.workspace import launch

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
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


@pytest.mark.filterwarnings("ignore:'pin_memory'")
@pytest.mark.parametrize("lesson", lessons())
def test_a_lesson_runs_and_prints_what_it_shows(lesson, folder, cli, capsys, monkeypatch):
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
            assert [(outcome.status, outcome.err) for outcome in outcomes] == [(0, "")] * len(outcomes), code
            output = "".join(outcome.out for outcome in outcomes)
        else:
            assert [line for line in code.splitlines() if not is_printed(line, output)] == [], output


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
