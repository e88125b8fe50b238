from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from cutline import progress
from made import NAMES, counts_of, multiclass, multilabel, wide

SCORES, TRUTH = multilabel(12_000, prevalence=0.1)


def shard(frame, count=6, suffixes=(".parquet", ".csv", ".csv.gz")):
    Path("shards").mkdir()
    for position, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        part, path = frame.iloc[rows], f"shards/part-{position}{suffixes[position % len(suffixes)]}"
        (part.to_parquet if path.endswith("parquet") else part.iloc[:, ::-1].to_csv)(path, index=False)
    Path("shards/_SUCCESS").touch()
    return "shards"


TABLES = {
    "logits": lambda: wide(SCORES, TRUTH),
    "tied probabilities": lambda: wide(
        expit(SCORES).round(2), np.where(np.arange(12_000)[:, None] % 97, TRUTH, -1), score="prob_{}"
    ),
    "binary, sorted by class": lambda: pd.DataFrame({"label": TRUTH[:, 0], "score": SCORES[:, 0]}).sort_values("label"),
    "classes": lambda: (
        pd.DataFrame(multiclass(12_000)[0], columns=NAMES).add_prefix("logit_").assign(label=multiclass(12_000)[1])
    ),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.slow
def test_counts_are_exact_and_areas_within_their_bound(folder, monkeypatch, table):
    monkeypatch.setattr("cutline.reading.shards.shard.TEXT_BLOCK", 2**15)
    frame = TABLES[table]()
    frame.to_parquet("all.parquet", index=False)
    cutline.summarize(shard(frame), out="summary.npz")
    summary, rows = cutline.load("summary.npz"), cutline.load("all.parquet")
    for threshold in (None, 0, 0.001, 0.3, 0.5, 0.97, 1):
        assert counts_of(cutline.evaluate(summary, threshold)) == counts_of(cutline.evaluate(rows, threshold))
    snapped = cutline.evaluate(summary, 0.31234)
    assert counts_of(snapped) == counts_of(cutline.evaluate(rows, snapped.per_label.threshold))
    found, exact = cutline.evaluate(summary).per_label, cutline.evaluate(rows).per_label
    for area in ("roc_auc", "average_precision"):
        assert (abs(found[area] - exact[area]) <= found[f"{area}_error"] + 1e-12).all()
        assert table == "tied probabilities" or found[f"{area}_error"].max() < 0.01
    for goal in ("f1", "precision>=0.8"):
        chosen = cutline.tune(summary, goal)
        assert counts_of(cutline.evaluate(summary, chosen)) == counts_of(cutline.evaluate(rows, chosen))
        assert chosen.expected["macro"]["f1"] == pytest.approx(
            cutline.tune(rows, goal).expected["macro"]["f1"], abs=0.015
        )


@pytest.mark.slow
def test_summaries_add_up_and_open_in_every_command(cli):
    shard(wide(SCORES, TRUTH))
    for command in (
        "summarize shards/part-[012]* --out a.npz",
        "summarize shards/part-[345]* --out b.npz",
        "summarize a.npz b.npz --out sum.npz",
        "tune sum.npz --label-goal joy fixed:0.31234 --out t.json",
        "check sum.npz --thresholds t.json --require macro-f1>0.5",
        "evaluate sum.npz",
        "report sum.npz --out r.html",
    ):
        assert cli(*command.split()).status == 0, command
    np.testing.assert_array_equal(cutline.load("sum.npz")._dataset.bins, cutline.summarize("shards")._dataset.bins)
    assert "needs the rows" in cli("compare", "sum.npz", "sum.npz").err


@pytest.mark.slow
def test_a_group_stays_in_one_fold(folder):
    bins = cutline.summarize(shard(wide(SCORES, TRUTH).assign(site=7)), groups="site")._dataset.bins
    assert sorted(bins.sum(axis=(1, 2, 3))) == [0, 0, 0, 0, 48_000]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-50]),
        lambda path: pd.read_parquet(path).drop(columns="logit_joy").to_parquet(path),
        lambda path: pd.read_parquet(path).assign(logit_joy=np.nan).to_parquet(path),
    ],
)
@pytest.mark.slow
def test_a_damaged_shard_is_named_and_nothing_is_written(cli, spoil):
    shard(wide(SCORES, TRUTH))
    spoil(Path("shards/part-3.parquet"))
    run = cli("summarize", "shards", "--out", "summary.npz")
    assert (run.status, "part-3.parquet" in run.err, [path.name for path in Path().iterdir()]) == (2, True, ["shards"])


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local


@pytest.mark.slow
def test_a_cluster_gives_the_one_process_result_though_a_worker_is_lost(folder, cluster):
    shards, lost = shard(wide(SCORES, TRUTH), 60), []

    def lose_a_worker(_, share):
        if share > 0.15 and not lost:
            lost.append(next(iter(cluster.workers.values())))
            lost.append(lost[0].worker_address)
            lost[0].process.process._process.kill()

    with progress.listening(lose_a_worker):
        spread = cutline.summarize(shards, scheduler=cluster.scheduler_address)
    assert lost[1] not in cluster.scheduler.workers
    np.testing.assert_array_equal(spread._dataset.bins, cutline.summarize(shards)._dataset.bins)


@pytest.mark.slow
def test_a_cluster_names_a_damaged_shard(cli, cluster):
    shard(wide(SCORES, TRUTH))
    Path("shards/part-3.parquet").write_bytes(b"PAR1 junk")
    run = cli("summarize", "shards", "--out", "summary.npz", "--scheduler", cluster.scheduler_address)
    assert (run.status, "part-3.parquet" in run.err, Path("summary.npz").exists()) == (2, True, False)


@pytest.mark.slow
def test_a_dask_frame_is_summarized_with_or_without_a_cluster(cluster):
    frame, wanted = (
        dd.from_pandas(wide(SCORES, TRUTH), npartitions=4),
        counts_of(cutline.evaluate(cutline.Predictions(SCORES, TRUTH))),
    )
    for scheduler in (None, cluster.scheduler_address):
        assert counts_of(cutline.evaluate(cutline.summarize(frame, scheduler=scheduler))) == wanted


@pytest.mark.parametrize(
    "truths",
    [
        ([1, 1], [-1, -1, 1]),
        ([1, -1], [1, 0]),
        ([1, 2], [2, 2]),
        ([1, 0], [-100]),
        ([1, ""], [1, 1]),
        ([1, ""], [0, 1]),
        (["ham"], ["spam", "ham"]),
    ],
)
@pytest.mark.parametrize("glimpsed", [1, 8])
def test_the_truth_means_what_it_would_in_one_file(folder, monkeypatch, truths, glimpsed):
    monkeypatch.setattr("cutline.reading.shards.summarizing.GLIMPSED_SHARDS", glimpsed)
    parts = ["".join(f"{truth},0.{3 + 4 * position % 7}\n" for position, truth in enumerate(part)) for part in truths]
    for name, rows in zip(("a.csv", "b.csv", "all.csv"), (*parts, "".join(parts)), strict=True):
        Path(name).write_text("label,prob\n" + rows)
    cutline.summarize(["a.csv", "b.csv"], out="summary.npz")
    found, expected = (cutline.evaluate(cutline.load(name)) for name in ("summary.npz", "all.csv"))
    pd.testing.assert_frame_equal(*(result.per_label[["tp", "fp", "fn", "tn"]] for result in (found, expected)))
    saved, direct = (cutline.load(name)._dataset.notes for name in ("summary.npz", "all.csv"))
    assert [note.to_dict() for note in saved] == [note.to_dict() for note in direct]


@pytest.mark.slow
def test_class_numbers_from_one_sorted_into_hive_partitions(cli):
    logits, classes = multiclass(900)
    frame = pd.DataFrame(logits, columns=NAMES).add_prefix("logit_").assign(label=classes + 1, site="a/b")
    frame.to_parquet("table", partition_cols=["site", "label"])
    Path("table/_SUCCESS").touch()
    wanted = counts_of(cutline.evaluate(cutline.Predictions(logits, classes)))
    for given in ("table", "table/*", sorted(Path("table").iterdir()), "table/**/*.parquet"):
        summary = cutline.summarize(given, groups="site")
        assert counts_of(cutline.evaluate(summary)) == wanted
        assert np.count_nonzero(summary._dataset.bins.sum(axis=(1, 2, 3))) == 1


@pytest.mark.slow
def test_a_shard_is_read_as_a_whole_file_is_however_it_is_cut(folder, monkeypatch):
    monkeypatch.setattr("cutline.reading.shards.shard.TEXT_BLOCK", 2**14)
    notes = [7] * 9000 + ['late "text",\nover two lines'] * 3000
    frame = wide(SCORES, TRUTH).assign(note=notes)
    frame.to_csv("a.csv", index=False)
    frame.to_csv("b.csv.bz2", index=False, sep=";", decimal=",", encoding="utf-16-le")
    for name in ("a.csv", "b.csv.bz2"):
        assert counts_of(cutline.evaluate(cutline.summarize(name))) == counts_of(cutline.evaluate(cutline.load(name)))


def test_a_long_table_is_refused_rather_than_read_as_one_label(folder):
    rows = {
        "id": np.arange(400) // 4,
        "label": NAMES * 100,
        "score": SCORES[:100].ravel(),
        "y_true": TRUTH[:100].ravel(),
    }
    with pytest.raises(cutline.InputError, match="long table"):
        cutline.summarize(shard(pd.DataFrame(rows)))


def test_a_shard_is_never_overwritten_even_through_a_quoted_tilde(cli, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    wide(SCORES, TRUTH).to_csv("a.csv")
    before = Path("a.csv").read_bytes()
    with pytest.raises(cutline.InputError, match="also an input"):
        cutline.summarize("*.csv", out="~/a.csv")
    assert cli("summarize", "~/a.csv", "--out", "~/a.csv").status == 2 and Path("a.csv").read_bytes() == before


@pytest.mark.slow
def test_scores_that_only_their_range_calls_raw_are_summarized_as_logits_with_a_warning(folder):
    summary = cutline.summarize(shard(pd.DataFrame({"label": TRUTH[:, 0], "score": 5 * expit(SCORES[:, 0])})))
    assert summary.kind == "logits" and "a summary cannot hold" in str(cutline.evaluate(summary).to_dict()["findings"])
