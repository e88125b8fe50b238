"""What differs on Windows and Intel Macs, as far as another machine can tell."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path, PureWindowsPath

import pytest
from packaging.requirements import Requirement

from cutline.phrases import shell_word
from made import multilabel, wide

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("system", "machine", "has_torch"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True), ("win32", "AMD64", True)],
)
def test_torch_is_asked_for_only_where_there_is_one(system, machine, has_torch):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    marker = Requirement(*extras["torch"]).marker
    assert marker.evaluate({"sys_platform": system, "platform_machine": machine}) == has_torch


@pytest.mark.parametrize(
    ("path", "on_windows"),
    [
        (r"C:\runs\out.jsonl", r"C:\runs\out.jsonl"),
        (r"C:\My Runs\out.jsonl", r'"C:\My Runs\out.jsonl"'),
        (r"R&D\it's(1).csv", '"R&D\\it\'s(1).csv"'),
    ],
)
def test_a_path_in_a_printed_command_is_one_word_for_the_shell(path, on_windows):
    assert shell_word(path, on_windows=True) == on_windows
    assert shlex.split(shell_word(path, on_windows=False)) == [path]


def test_every_file_of_the_project_has_a_name_that_windows_allows():
    folders = ("metrics", "pages", "tests", "docs", "data", "benchmarks")
    paths = [str(path.relative_to(ROOT)) for folder in folders for path in (ROOT / folder).rglob("*")]
    assert len({path.casefold() for path in paths}) == len(paths) > 100
    assert [path for path in paths if PureWindowsPath(path).is_reserved() or set(path) & set('<>:"|?*')] == []


@pytest.mark.slow
def test_commands_do_not_depend_on_the_systems_encoding(tmp_path):
    """Windows opens text, and pipes it, in a code page. Here that is ASCII, and opening without an encoding fails."""
    folder = tmp_path / "My Runs (1)"
    folder.mkdir()
    text = wide(*multilabel(), names=["怒り", "crème", "joy", "😮"]).to_csv(index=False, lineterminator="\r\n")
    (folder / "val.csv").write_bytes(text.encode("utf-8-sig"))
    script = """
import sys, warnings
warnings.filterwarnings("error", category=EncodingWarning, module="cutline")
from cutline.cli.main import main
given = ["val.csv", "--thresholds", "thresholds.json"]
commands = [["tune", "val.csv", "--out", "thresholds.json"], ["evaluate", *given], ["check", *given]]
commands += [["apply", *given, "--out", "flags.csv"], ["report", *given, "--out", "report.html"]]
sys.exit(max(map(main, commands)))
"""
    narrow = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-X", "warn_default_encoding", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | narrow, capture_output=True, encoding="cp1252")
    assert done.returncode == 0 and "crème" in done.stdout, done.stderr
    assert all("怒り" in (folder / name).read_text(encoding="utf-8") for name in ("flags.csv", "report.html"))
