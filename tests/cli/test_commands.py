import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from made import AWKWARD, NAMES, multiclass, multilabel, span_rows, wide

SCORES, TRUTH = multilabel(400)
IDS = [f"{row:04}" for row in range(400)]


@pytest.fixture
def files(cli):
    wide(SCORES, TRUTH).assign(id=IDS, text="private words").to_csv("val.csv", index=False)
    wide(*multilabel(300, seed=1)).to_csv("test.csv")
    assert cli("tune", "val.csv", "--label-goal", "joy", "recall>=0.9", "--out", "thresholds.json").status == 0


def test_evaluate_prints_the_librarys_metrics(cli, files):
    assert (
        cli("evaluate", "val.csv", "--threshold", 0.3, "--json").json
        == cutline.evaluate(cutline.load("val.csv"), 0.3).to_dict()
    )
    run = cli("evaluate", "val.csv", "--thresholds", "thresholds.json", "--test", "test.csv")
    on_test = cutline.evaluate(cutline.load("test.csv"), cutline.Thresholds.load("thresholds.json")).to_dict()
    assert "kind of score: logits" in run.out and "exact match" in run.out
    assert f"{on_test['macro']['f1']:.3f}" in next(
        line for line in run.out.splitlines() if line.startswith("test macro")
    )


def test_a_name_cannot_steer_the_terminal(cli):
    cutline.save("val.npz", SCORES, TRUTH, names=["\x1b[2Jx", "[bold]y", "日本語", "a\nb"])
    out = cli("evaluate", "val.npz").out
    assert "\x1b" not in out and "[bold]y" in out and r"a\nb" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate gone.csv", "gone.csv: there is no such file"),
        ("evaluate val.csv --threshold 7", "from 0 to 1"),
        ("evaluate val.csv --column nope --json", "no column 'nope'"),
        ("evaluate val.csv --thresholds val.csv", "not valid JSON"),
        ("evaluate val.csv --prevalence lots", "--prevalence takes"),
        ("evaluate val.csv --weight text", "must hold numbers"),
        ("tune val.csv --goal nice", "not a goal"),
        ("tune val.csv --out val.csv", "also an input"),
        ("tune val.csv --out val.csv/x.json", "cannot be written"),
        ("apply val.csv --thresholds thresholds.json --out x.docx", "end the name"),
        ("check val.csv --thresholds thresholds.json --require good", "not a condition"),
        ("compare val.csv", "two or more"),
        ("compare val.csv test.csv", "300 rows"),
        ("summarize nothing* --out s.npz", "no Parquet or CSV shards"),
        pytest.param("ner no_such_model val.csv out", "cannot be loaded", marks=pytest.mark.slow),
        ("gone.npz", "no such file"),
        ("evalute val.csv", "invalid choice"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(cli, files, arguments, message):
    run = cli(*arguments.split())
    assert (run.status, run.out, message in run.err) == (2, "", True), run.err


def test_an_unmet_goal_exits_with_1_and_still_writes_the_rest(cli, files):
    run = cli(
        "tune",
        "val.csv",
        "--label-goal",
        "joy",
        "recall>=0.999",
        "--confidence",
        0.9,
        "--test",
        "test.csv",
        "--out",
        "t.json",
        "--json",
    )
    assert (run.status, list(run.json["unmet"]), run.json["test"]["rows"]) == (1, ["joy"], 300)
    assert [label.status for label in cutline.Thresholds.load("t.json").labels] == ["tuned", "tuned", "unmet", "tuned"]


def test_check_exits_with_1_when_a_condition_fails(cli, files):
    assert cli("check", "test.csv", "--thresholds", "thresholds.json", "--require", "macro-f1>=0.6").status == 0
    run = cli("check", "test.csv", "--thresholds", "thresholds.json", "--require", "macro-f1>=0.99")
    assert (run.status, "FAILED" in run.out) == (1, True)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", lambda f: pd.read_csv(f, dtype={"id": str})),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda f: pd.read_json(f, lines=True, dtype=False)),
    ],
)
@pytest.mark.slow
def test_apply_keeps_ids_and_matches_columns_by_name(cli, files, name, read):
    wanted = cutline.Thresholds.load("thresholds.json").apply(SCORES)
    pd.DataFrame(SCORES, columns=NAMES)[NAMES[::-1]].assign(id=IDS, amount=1.5).to_csv("new.csv", index=False)
    pd.DataFrame(expit(SCORES), columns=NAMES).add_prefix("prob_").assign(id=IDS).to_parquet("new.parquet")
    for source in ("new.csv", "new.parquet", "val.csv"):
        assert cli("apply", source, "--thresholds", "thresholds.json", "--out", name).status == 0
        assert read(name)["id"].tolist() == IDS
        np.testing.assert_array_equal(read(name)[NAMES], wanted)


def test_apply_refuses_other_labels(cli, files):
    pd.DataFrame(SCORES, columns=["glee", *NAMES[1:]]).to_csv("new.csv")
    run = cli("apply", "new.csv", "--thresholds", "thresholds.json", "--out", "out.csv")
    assert (run.status, "labels do not match" in run.err, Path("out.csv").exists()) == (2, True, False)


@pytest.mark.parametrize("labels", [2, 4])
def test_apply_on_bare_arrays_of_classes(cli, labels):
    logits, classes = multiclass(labels=labels)
    cutline.save("val.npz", logits, classes)
    np.save("new.npy", logits)
    cli("tune", "val.npz", "--goal", "precision>=0.9", "--out", "t.json")
    cli("apply", "new.npy", "--thresholds", "t.json", "--out", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), cutline.Thresholds.load("t.json").apply(logits))


@pytest.mark.slow
def test_every_command_works_on_spans(cli):
    rows = span_rows()
    Path("val.json").write_text(json.dumps(rows))
    Path("new.json").write_text(json.dumps([{**row, "spans": None} for row in rows]))
    for command in (
        "tune val.json --out t.json",
        "check val.json --thresholds t.json --require micro-f1>0.5",
        "compare val.json val.json",
        "report val.json --thresholds t.json --examples --out r.html",
        "apply new.json --thresholds t.json --out out.jsonl",
    ):
        assert cli(*command.split()).status == 0, command
    cuts = cutline.Thresholds.load("t.json").thresholds
    kept = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["predictions"] for row in kept] == [
        [s for s in row["predictions"] if s["score"] > cuts[s["label"]]] for row in rows
    ]


def test_a_spreadsheet_never_runs_a_name_or_an_id(cli):
    scores, truth = multilabel(labels=len(AWKWARD))
    cutline.save("val.npz", scores, truth, names=AWKWARD, columns={"id": ["@SUM(A1)", "-7", *IDS[2:200]]})
    cli("tune", "val.npz", "--out", "t.json")
    cli("apply", "val.npz", "--thresholds", "t.json", "--out", "out.csv")
    written = pd.read_csv("out.csv", dtype=str)
    assert "'=1+1" in written.columns and written["id"][:3].tolist() == ["'@SUM(A1)", "-7", "0002"]


def test_compare_takes_columns_of_one_file(cli):
    noisy = SCORES[:, 0] + np.random.default_rng(0).normal(size=400) * 6
    pd.DataFrame({"label": TRUTH[:, 0], "a_score": noisy, "b_score": SCORES[:, 0]}).to_csv("oof.csv")
    assert (
        cli("compare", "oof.csv", "--column", "a_score", "--column", "b_score", "--json").json["differences"][0][
            "macro_f1"
        ]["verdict"]
        == "better"
    )


@pytest.mark.slow
def test_the_report_holds_row_texts_only_when_asked(cli, files):
    for flags, holds in (([], False), (["--examples"], True)):
        assert (
            cli(
                "report",
                "val.csv",
                "--thresholds",
                "thresholds.json",
                "--test",
                "test.csv",
                "--train",
                "test.csv",
                "--out",
                "r.html",
                *flags,
            ).status
            == 0
        )
        page = Path("r.html").read_text(encoding="utf-8")
        assert ("private words" in page, "expected on new data" in page) == (holds, True)


def test_no_route_overwrites_an_input_even_through_a_tilde(cli, files, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    before = Path("val.csv").read_bytes()
    for command in (["tune"], ["evaluate"], ["summarize"], ["apply", "--thresholds", "thresholds.json"]):
        for given, out in (("~/val.csv", "val.csv"), ("val.csv", "~/val.csv")):
            assert "also an input" in cli(*command, given, "--out", out).err
    with pytest.raises(cutline.InputError, match="also an input"):
        cutline.summarize(folder, out="val.csv")
    for command, given, out in (("apply", "--thresholds", "thresholds.json"), ("tune", "--like", ".")):
        assert "also an input" in cli(command, "val.csv", given, ".", "--out", out).err
    assert Path("val.csv").read_bytes() == before and not Path("~").exists()


def test_a_report_named_pdf_is_refused_because_it_is_html(cli, files):
    outcome = cli("report", "val.csv", "--out", "report.pdf")
    assert outcome.status == 2 and "HTML" in outcome.err and not Path("report.pdf").exists()
    outcome = cli("report", "val.csv", "--out", "report.md")
    assert outcome.status == 0 and "HTML" in outcome.err


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has a device that is always full")
def test_a_full_disk_under_standard_output_exits_with_2(files):
    with open("/dev/full", "w") as full:
        run = subprocess.run(
            [sys.executable, "-m", "cutline", "evaluate", "val.csv"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert run.returncode == 2 and "No space left" in run.stderr and "Traceback" not in run.stderr
