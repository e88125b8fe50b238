"""Which files are shards, and which folders are columns."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from pyarrow.parquet import ParquetFile

import cutline
from cutline.reading.shards.discovery import find_shards

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("error:Left out")]


def write(path, rows=10, writer="to_parquet", columns=("score", "label"), **keywords):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame({"score": np.linspace(0.01, 0.99, rows), "label": np.arange(rows) % 2})
    getattr(frame[list(columns)], writer)(path, **keywords)


def columns_of(given, *named):
    return [dict(shard.constants) for shard in find_shards(given, named)[0]]


@pytest.mark.parametrize(
    "name", ["000000_0", "part-0-ab.c000", "0_data.0.parq", "a.parquet.gzip", "_day=1/.pred=0/a.PQ"]
)
def test_parquet_is_found_under_the_names_that_tools_give_it(name):
    write("shards/a.parquet", 10), write(f"shards/{name}", 20)
    assert len(cutline.summarize("shards")) == 30


def test_bookkeeping_is_skipped_in_silence_even_if_a_shell_lists_it():
    for name in ("a.parquet", "_metadata", "_common_metadata", "_temporary/0/a.parquet"):
        write(f"shards/{name}")
    for name in ("_SUCCESS", "_committed_12", ".a.parquet.crc", "README.md"):
        Path("shards", name).write_text("These are,not rows\nof the,table\n")
    for given in ("shards", "shards/*", sorted(Path("shards").iterdir())):
        assert len(cutline.summarize(given)) == 10


@pytest.mark.parametrize("name", ["a.parquet.bak", "log.jsonl", "b.feather", "_old/a.parquet", "_b.parquet", "a~"])
def test_any_other_file_is_named_in_a_warning_and_a_finding(name, cli):
    write("shards/a.parquet"), write(f"shards/{name}")
    named = f"Left out of the summary: '{name.split('/')[0]}'"
    with pytest.warns(UserWarning, match=named):
        assert len(cutline.summarize("shards", out="summary.npz")) == 10
    findings = cli("evaluate", "summary.npz", "--json").json["findings"]
    assert [finding["code"] for finding in findings if named in finding["message"]] == ["files-left-out"]


def test_summary_beside_the_shards_is_not_counted_again(cli):
    write("shards/a.parquet")
    first, second = (cli("summarize", "shards", "--out", "shards/summary.npz") for _ in range(2))
    assert first.status == second.status == 0 and first.out == second.out


def test_folder_with_no_shards_names_what_it_holds():
    write("shards/a.feather", writer="to_feather")
    with pytest.raises(cutline.InputError, match=r"no Parquet or CSV shards.*'a\.feather'"):
        cutline.summarize("shards")
    with pytest.raises(cutline.InputError, match="not Parquet, CSV or JSON Lines"):
        cutline.summarize("shards/a.feather")


def test_linked_folders_are_followed_but_not_in_circles_or_upwards():
    write("shards/day=1/a.parquet", 10), write("elsewhere/a.parquet", 20), write("unrelated/a.parquet", 40)
    links = {"shards/day=2": "../elsewhere", "shards/here": ".", "shards/up": "..", "elsewhere/back": "../shards"}
    for link, target in links.items():
        os.symlink(target, link)
    assert len(cutline.summarize("shards")) == 30
    assert columns_of("shards") == [{"day": "1"}, {"day": "2"}]


def test_file_that_is_reached_twice_is_counted_once():
    write("shards/day=1/a.parquet")
    assert len(cutline.summarize(["shards", "shards/*/*.parquet", "shards/day=1/a.parquet"])) == 10
    os.symlink("day=1", "shards/current")
    with pytest.warns(UserWarning, match=r"'a\.parquet' in .*current"):
        assert len(cutline.summarize("shards")) == 10
    assert columns_of("shards") == [{"day": "1"}]


def test_broken_link_is_named():
    write("shards/day=1/a.parquet")
    os.symlink("unmounted", "shards/day=2"), os.symlink("circle", "shards/circle")
    with pytest.warns(UserWarning, match="'circle' and 'day=2'"):
        assert len(cutline.summarize("shards")) == 10


def test_broken_link_to_a_shard_stops_the_run():
    write("shards/a.parquet")
    os.symlink("unmounted.parquet", "shards/b.parquet")
    with pytest.raises(cutline.InputError, match=r"b\.parquet: cannot be read"):
        cutline.summarize("shards")


@pytest.mark.parametrize("given", ["run", "run/*.parquet", "run/**", "run/a.parquet", "r*/"])
def test_folder_above_the_named_one_is_no_column(given):
    write("target=churn/models/run/a.parquet", columns=["score"])
    assert columns_of(f"target=churn/models/{given}") == [{}]
    assert columns_of(f"target=churn/models/{given}", "target") == [{"target": "churn"}]


@pytest.mark.parametrize("pattern", ["label=*/day=1/a.parquet", "label=*/day=1/", "label=*/", "**/*.parquet", "."])
def test_glob_gives_the_same_columns_whether_or_not_a_shell_expands_it(pattern):
    for label in (0, 1):
        write(f"label={label}/day=1/a.parquet", columns=["score"])
    for given in (pattern, sorted(Path().glob(pattern)) if pattern != "." else [Path()]):
        assert columns_of(given) == [{"label": "0", "day": "1"}, {"label": "1", "day": "1"}]


@pytest.mark.parametrize("seed", range(3))
def test_partition_values_are_those_that_were_written(seed):
    random = np.random.default_rng(seed)
    values = np.array(["007", "7", "a/b", "a=b", "50%", "é +", "[x]", "_x", "", None], object)
    frame = pd.DataFrame({"site": random.choice(values, 30), "day": random.choice(values, 30), "row": range(30)})
    keys = {"partitioning": ["site", "day"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(pa.Table.from_pandas(frame), "table", format="parquet", **keys)
    shards, left_out = find_shards("table")
    found = pd.concat(ParquetFile(shard.path).read().to_pandas().assign(**shard.constants) for shard in shards)
    assert not left_out
    assert found.sort_values("row").to_dict("records") == frame.fillna("").to_dict("records")
