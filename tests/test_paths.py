"""URLs are refused wherever a path is taken, and nothing is written in their place."""

from pathlib import Path, PureWindowsPath

import pytest

import cutline
from cutline.cli.main import main
from cutline.paths import local_path

REFUSAL = "this is a URL.*Copy the files.*mount"
SCORES, TRUTH = [0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1]


@pytest.fixture
def val(tmp_path, monkeypatch):
    """Predictions in val.npz, the only file in the working folder."""
    monkeypatch.chdir(tmp_path)
    cutline.save("val.npz", SCORES, TRUTH)
    yield cutline.load("val.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["val.npz"]


@pytest.mark.parametrize("spelled", [str, Path, PureWindowsPath])
@pytest.mark.parametrize(
    "url", ["s3://bucket/a", "memory://a", "HTTPS://localhost/a", "file:///a", "dbfs:/a", "simplecache::s3://bucket/a"]
)
def test_url_is_refused_even_after_pathlib_has_changed_its_slashes(url, spelled):
    with pytest.raises(cutline.InputError, match=REFUSAL):
        local_path(spelled(url))


@pytest.mark.parametrize(
    "path", ["C:/runs/a.csv", r"C:\runs\a.csv", "c://a.csv", r"\\server\a.csv", "at-12:30/a.csv", "a:b.csv", "/s3:/a"]
)
def test_drive_or_colon_in_a_name_is_no_url(path):
    assert local_path(path) == Path(path)


@pytest.mark.parametrize(
    "call",
    [
        lambda val: cutline.load("memory://a/val.npz"),
        lambda val: cutline.load("val.npz", "memory://a/truth.csv"),
        lambda val: cutline.load("val.npz", names="memory://a/names.txt"),
        lambda val: cutline.save("memory://a/val.npz", SCORES, TRUTH),
        lambda val: cutline.Thresholds.load("memory://a/model"),
        lambda val: cutline.tune(val).save("memory://a/thresholds.json"),
        lambda val: cutline.tune(val).save("memory://a/model/"),
        lambda val: cutline.evaluate(val, "memory://a/thresholds.json"),
        lambda val: cutline.report(val, out=Path("memory://a/report.html")),
        lambda val: cutline.summarize(["memory://a/*.parquet"]),
        lambda val: cutline.summarize("val.npz", out="memory://a/summary.npz"),
    ],
)
def test_python_refuses_a_url(call, val):
    with pytest.raises(cutline.InputError, match=REFUSAL):
        call(val)


@pytest.mark.parametrize(
    "command",
    [
        "tune absent.npz --out memory://a/thresholds.json",
        "tune absent.npz --test memory://a/test.npz",
        "evaluate absent.npz --out memory://a/table.csv",
        "report absent.npz --out memory://a/report.html",
        "sample absent.npz --out memory://a/rows.csv",
        "apply absent.npz --thresholds absent.json --out memory://a/rows.csv",
        "check absent.npz --thresholds memory://a/thresholds.json",
        "compare val.npz memory://a/val.npz",
        "summarize memory://a/shards --out summary.npz",
        "summarize val.npz --out memory://a/summary.npz",
        "ner absent absent.jsonl memory://a/results",
        "ner absent memory://a/gold.jsonl results",
        "memory://a/val.npz",
    ],
)
def test_command_refuses_a_url_before_it_reads_any_rows(command, val, capsys):
    assert main(command.split()) == 2
    assert "this is a URL" in " ".join(capsys.readouterr().err.split())
