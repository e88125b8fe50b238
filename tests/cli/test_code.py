"""The command `cutline code`."""

from pathlib import Path

import pytest

import cutline
from cutline.rule.snippets import LANGUAGES
from made import multilabel


@pytest.fixture
def chosen(folder):
    found = cutline.tune(cutline.Predictions(*multilabel(60, 2), names=["größe", "a\tb\n"]))
    found.save("thresholds.json")
    return found


@pytest.mark.parametrize("language", LANGUAGES)
def test_it_prints_or_writes_exactly_the_code_of_python(cli, chosen, language):
    printed = cli("code", "thresholds.json", "--in", language)
    assert (printed.status, printed.out, printed.err) == (0, chosen.code(language), "")
    assert (
        cli("code", "thresholds.json", "--in", language, "--scores-are", "probabilities", "--out", "rule").status == 0
    )
    assert Path("rule").read_bytes() == chosen.code(language, kind="probabilities").encode()


def test_it_says_when_the_code_will_read_another_file(cli, chosen):
    chosen.save("model/")
    assert "reads thresholds.json from its working folder" in cli("code", "model", "--in", "numpy").err
    assert cli("code", "model", "--in", "sql").err == ""


def test_it_refuses_to_overwrite_the_thresholds(cli, chosen):
    for given in ("thresholds.json", "."):
        assert cli("code", given, "--in", "sql", "--out", "thresholds.json").status == 2
    assert cutline.Thresholds.load("thresholds.json") == chosen


def test_a_plain_file_needs_the_kind_of_its_scores(cli):
    Path("plain.json").write_text('{"joy": 0.3}')
    refused = cli("code", "plain.json", "--in", "sql")
    assert (refused.status, refused.out) == (2, "") and "Say so with --scores-are" in refused.err
