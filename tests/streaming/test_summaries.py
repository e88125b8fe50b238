from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from cutline.core import progress
from made import NAMES, counts_of, multiclass, multilabel, wide

SCORES, TRUTH = multilabel(12_000, prevalence=0.1)


def shard(frame, count=6, suffixes=(".parquet", ".csv", ".csv.gz")):
    Path("shards").mkdir()
    for at, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        part, path = frame.iloc[rows], f"shards/part-{at}{suffixes[at % len(suffixes)]}"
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
def test_counts_are_exact_and_areas_within_their_bound(folder, monkeypatch, table):
    monkeypatch.setattr("cutline.streaming.shards.CSV_BLOCK", 2**15)
    frame = TABLES[table]()
    frame.to_parquet("all.parquet", index=False)
    cutline.summarize(shard(frame), out="summary.npz")
    summary, rows = cutline.load("summary.npz"), cutline.load("all.parquet")
    for threshold in (None, 0, 0.001, 0.3, 0.5, 0.97, 1):
        assert counts_of(cutline.evaluate(summary, threshold)) == counts_of(cutline.evaluate(rows, threshold))
    snapped = cutline.evaluate(summary, 0.31234)
    assert counts_of(snapped) == counts_of(cutline.evaluate(rows, snapped.per_label.threshold))
    ours, exact = cutline.evaluate(summary).per_label, cutline.evaluate(rows).per_label
    for area in ("roc_auc", "average_precision"):
        assert (abs(ours[area] - exact[area]) <= ours[f"{area}_error"] + 1e-12).all()
        assert table == "tied probabilities" or ours[f"{area}_error"].max() < 0.01
    for goal in ("f1", "precision>=0.8"):
        chosen = cutline.tune(summary, goal)
        assert counts_of(cutline.evaluate(summary, chosen)) == counts_of(cutline.evaluate(rows, chosen))
        assert chosen.expected["macro"]["f1"] == pytest.approx(
            cutline.tune(rows, goal).expected["macro"]["f1"], abs=0.015
        )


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
def test_a_damaged_shard_is_named_and_nothing_is_written(cli, spoil):
    shard(wide(SCORES, TRUTH))
    spoil(Path("shards/part-3.parquet"))
    run = cli("summarize", "shards", "--out", "summary.npz")
    assert (run.status, "part-3.parquet" in run.err, [path.name for path in Path().iterdir()]) == (2, True, ["shards"])


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local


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


def test_a_cluster_names_a_damaged_shard(cli, cluster):
    shard(wide(SCORES, TRUTH))
    Path("shards/part-3.parquet").write_bytes(b"PAR1 junk")
    run = cli("summarize", "shards", "--out", "summary.npz", "--scheduler", cluster.scheduler_address)
    assert (run.status, "part-3.parquet" in run.err, Path("summary.npz").exists()) == (2, True, False)


def test_a_dask_frame_is_summarized_with_or_without_a_cluster(cluster):
    frame, wanted = (
        dd.from_pandas(wide(SCORES, TRUTH), npartitions=4),
        counts_of(cutline.evaluate(cutline.Predictions(SCORES, TRUTH))),
    )
    for scheduler in (None, cluster.scheduler_address):
        assert counts_of(cutline.evaluate(cutline.summarize(frame, scheduler=scheduler))) == wanted
