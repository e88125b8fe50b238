"""Delta tables are written by the `deltalake` package, and must give the rows that it reads from them."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

import cutline
from cutline.reading.shards.discovery import find_shards
from made import counts_of

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("error:Left out", "ignore:The pyarrow engine"),
]
LOG = Path("table/_delta_log")


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    sites = random.choice(np.array(["a b/é", "50%", "007", "", None], object), count)
    label = pa.array(np.arange(count) % 2, mask=random.random(count) < 0.2)
    return pa.table({"score": random.random(count), "label": label, "site": pa.array(sites, pa.string())})


def append(table, **keywords):
    write_deltalake("table", table, mode="append", **keywords)


def assert_read_as_deltalake_reads(given="table", **options):
    pyarrow.parquet.write_table(DeltaTable("table").to_pyarrow_table(), "all.parquet")
    found, expected = cutline.summarize(given, **options), cutline.load("all.parquet", **options)
    assert len(found) == len(expected)
    assert counts_of(cutline.evaluate(found)) == counts_of(cutline.evaluate(expected))


def commit(version, *actions):
    (LOG / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def added_in(version):
    actions = map(json.loads, (LOG / f"{version:020}.json").read_text().splitlines())
    return next(action["add"] for action in actions if "add" in action)


@pytest.mark.parametrize("seed", range(8))
def test_any_history_gives_the_current_rows(seed):
    random, partition_by = np.random.default_rng(seed), [["site"], ["label"], None, ["label", "site"]][seed % 4]
    append(rows(60), partition_by=partition_by, configuration={"delta.enableChangeDataFeed": "true"})

    def checkpoint_and_clean():
        DeltaTable("table").create_checkpoint()
        for old in sorted(LOG.glob("*.json"))[:-1]:
            old.unlink()

    steps = [
        lambda: append(rows(30, random.integers(99))),
        lambda: write_deltalake("table", rows(50, random.integers(99)), mode="overwrite"),
        lambda: DeltaTable("table").delete(f"score < {random.random() / 3}"),
        lambda: DeltaTable("table").update({"score": "score / 2"}, predicate="score > 0.8"),
        lambda: DeltaTable("table").optimize.compact(),
        checkpoint_and_clean,
    ]
    for step in random.permutation(len(steps)):
        steps[step]()
    for given in ("table", "table/*", "table/**/*.parquet", sorted(Path("table").iterdir())):
        assert_read_as_deltalake_reads(given)


def test_partition_values_come_from_the_log_and_an_empty_one_is_missing():
    append(rows(60), partition_by=["site"])
    found = [
        (score, shard.constants["site"])
        for shard in find_shards("table")[0]
        for score in pyarrow.parquet.ParquetFile(shard.path).read()["score"].to_pylist()
    ]
    expected = DeltaTable("table").to_pandas().fillna({"site": ""})
    assert sorted(found) == sorted(zip(expected.score, expected.site, strict=True))


@pytest.mark.parametrize(
    "truth",
    [pa.array([0, 1] * 20), pa.array([True, False] * 20), pa.array(["ham", "spam"] * 20), pa.array([1, None] * 20)],
    ids=["numbers", "booleans", "names", "only positives"],
)
@pytest.mark.parametrize("glimpsed", [1, 8])
def test_truth_that_was_added_later_is_missing_in_older_rows(truth, glimpsed, monkeypatch):
    monkeypatch.setattr("cutline.reading.shards.summarizing.GLIMPSED_SHARDS", glimpsed)
    for seed in range(3):
        append(rows(30, seed).select(["score"]))
    append(rows(40).select(["score"]).append_column("label", truth), schema_mode="merge")
    assert_read_as_deltalake_reads()


def test_lists_of_truth_that_were_added_later_are_missing_in_older_rows():
    scores = pa.table({"logits": np.random.default_rng(0).normal(size=(40, 3)).tolist()})
    append(scores)
    append(scores.append_column("labels", pa.array([["a", "c"], ["b"]] * 20)), schema_mode="merge")
    DeltaTable("table").to_pandas().dropna().to_parquet("labelled.parquet", index=False)
    found, expected = cutline.summarize("table", names=list("abc")), cutline.load("labelled.parquet", names=list("abc"))
    assert counts_of(cutline.evaluate(found)) == counts_of(cutline.evaluate(expected))


def test_groups_that_were_added_later_do_not_stop_the_older_rows():
    append(rows(30).drop_columns("site"))
    append(rows(40), schema_mode="merge")
    assert len(cutline.summarize("table", groups="site")) == 70


def test_scores_that_were_added_later_are_refused_for_the_older_rows():
    append(rows(30).drop_columns("score"), partition_by=["label"])
    append(rows(40), schema_mode="merge")
    with pytest.raises(cutline.InputError, match="score"):
        cutline.summarize("table")


@pytest.mark.parametrize("spelled", [Path.as_uri, Path.as_posix, lambda path: "file:" + path.as_uri()[7:]])
def test_file_outside_the_table_is_read_through_its_absolute_path(spelled):
    append(rows(30), partition_by=["label"])
    outside = Path("elsewhere/a b").absolute()
    outside.parent.mkdir()
    pyarrow.parquet.write_table(rows(20).drop_columns("label"), outside)
    commit(1, {"add": added_in(0) | {"path": spelled(outside), "partitionValues": {"label": "1"}}})
    positives = cutline.evaluate(cutline.summarize("table")).per_label.support.item()
    assert positives == 20 + rows(30)["label"].to_pylist().count(1)
    assert len(cutline.summarize(".")) == 50
    with pytest.warns(UserWarning, match="Left out.*'a b'"):
        assert len(cutline.summarize("table/*")) == 30
    commit(2, {"remove": {"path": outside.as_uri()}})
    assert len(cutline.summarize("table")) == 30


def test_incomplete_checkpoint_is_passed_over_or_refused():
    for seed in range(4):
        append(rows(20, seed))
        if seed in (1, 3):
            DeltaTable("table").create_checkpoint()
    whole = LOG / f"{3:020}.checkpoint.parquet"
    actions = pyarrow.parquet.read_table(whole)
    parts = [LOG / f"{3:020}.checkpoint.{part:010}.{2:010}.parquet" for part in (1, 2)]
    for number, part in enumerate(parts):
        pyarrow.parquet.write_table(actions.take(list(range(number, len(actions), 2))), part)
    for gone in (whole, LOG / "_last_checkpoint", LOG / f"{0:020}.json"):
        gone.unlink()
    assert_read_as_deltalake_reads()
    parts[1].unlink()
    assert_read_as_deltalake_reads()
    for version in (2, 3):
        (LOG / f"{version:020}.json").unlink()
    with pytest.raises(cutline.InputError, match="lacks version 2"):
        cutline.summarize("table")


def test_link_into_a_table_leads_only_to_current_files():
    append(rows(30), partition_by=["label"])
    write_deltalake("table", rows(40, 1), mode="overwrite")
    Path("view").mkdir()
    for number, partition in enumerate(Path("table").glob("label=*")):
        os.symlink(partition.absolute(), f"view/{number}")
    assert_read_as_deltalake_reads("view")


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"path": "gone.parquet"}, r"gone\.parquet.*missing"),
        ({"path": "memory://bucket/a.parquet"}, "this is a URL"),
        ({"deletionVector": {"cardinality": 3}}, "deletion vectors"),
    ],
)
def test_file_that_cannot_be_counted_stops_the_run(change, refusal):
    append(rows(30))
    commit(1, {"add": added_in(0) | change})
    with pytest.raises(cutline.InputError, match=refusal):
        cutline.summarize("table")
