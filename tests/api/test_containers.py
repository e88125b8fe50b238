"""Other libraries' columns and arrays give the same results as the plain lists and arrays that they hold."""

from collections import deque

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import cutline
from cutline.arrays import as_array
from cutline.rule.names import value_text
from made import NAMES, counts_of, multilabel

LOGITS, TRUTH = multilabel(120)
P, Y = expit(LOGITS[:, 0]), TRUTH[:, 0]
SITES = [None if row % 7 == 0 else "ab"[row % 2] for row in range(120)]


class JaxArray:
    """Like `jax.Array`, this is no NumPy array and no sequence, and converts itself through `__array__`."""

    def __init__(self, values):
        self._values = np.asarray(values)
        self.shape, self.dtype, self.ndim = self._values.shape, self._values.dtype, self._values.ndim

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return type(self)(self._values[index])

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._values, dtype)


class CupyArray(JaxArray):
    """Like `cupy.ndarray`, this leaves the GPU only through `get`."""

    __module__ = "cupy"

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def get(self):
        return self._values


def masked(cells):
    return np.ma.array([cell or "b" for cell in cells], mask=[cell is None for cell in cells])


def arrow_dictionary(cells):
    return pa.chunked_array([pa.array(part, pa.string()).dictionary_encode() for part in (cells[:5], cells[5:])])


def datasets_column(cells, name="column"):
    return datasets.Dataset.from_dict({name: cells})[name]


COLUMNS_OF_TEXT = {
    "masked": masked,
    "arrow dictionary": arrow_dictionary,
    "arrow dictionary from polars": lambda cells: pa.chunked_array(pl.Series(cells, dtype=pl.Categorical)),
    "polars": lambda cells: pl.Series(cells, dtype=pl.Categorical),
    "datasets": datasets_column,
}
each_column_of_text = pytest.mark.parametrize("column", COLUMNS_OF_TEXT.values(), ids=COLUMNS_OF_TEXT)


def counts(*arrays, **facts):
    return counts_of(cutline.evaluate(cutline.Predictions(*arrays, **facts)))


@each_column_of_text
@given(st.lists(st.sampled_from([None, "a", "b", "007"]), min_size=1, max_size=12))
def test_text_keeps_its_spelling_and_its_gaps(column, cells):
    assert list(map(value_text, as_array(column(cells)))) == [cell or "" for cell in cells]


@each_column_of_text
def test_a_null_class_is_unknown_and_a_null_slice_is_blank_also_in_a_saved_file(tmp_path, column):
    classes = [site and ("spam" if is_spam else "ham") for site, is_spam in zip(SITES, Y, strict=True)]
    is_known = np.array([site is not None for site in SITES])
    cutline.save(tmp_path / "val.npz", P, column(classes), columns={"site": column(SITES)})
    made = cutline.Predictions(P, column(classes), columns={"site": column(SITES)})
    for val in (made, cutline.load(tmp_path / "val.npz")):
        assert counts_of(cutline.evaluate(val)) == counts(P[is_known], Y[is_known])
        assert list(map(value_text, val.column("site"))) == [site or "" for site in SITES]


@pytest.fixture(scope="module")
def sliced():
    scores = np.where(np.arange(120) % 2, 0.2, 0.7) + 0.1 * Y
    val = cutline.Predictions(scores, Y, columns={"site": SITES})
    return cutline.tune(val, by="site", method="exact"), scores


@each_column_of_text
def test_a_null_slice_takes_the_overall_cuts(sliced, column):
    chosen, scores = sliced
    wanted = chosen.apply(scores, by=SITES)
    assert (wanted != chosen.apply(scores, by=[site or "b" for site in SITES])).any()
    np.testing.assert_array_equal(chosen.apply(scores, by=column(SITES)), wanted)


def test_one_slice_may_be_an_arrow_scalar(sliced):
    chosen, scores = sliced
    np.testing.assert_array_equal(chosen.apply(scores, by=pa.scalar("b")), chosen.apply(scores, by="b"))


def test_a_masked_array_keeps_its_precision_and_its_times():
    assert as_array(np.ma.array([0.1, 0.2], "float16", mask=[1, 0])).dtype == np.float16
    assert as_array(np.ma.array([2**60 + 1])).tolist() == [2**60 + 1]
    assert np.isnat(as_array(np.ma.array(["2020", "2021"], "datetime64[D]", mask=[1, 0]))).tolist() == [True, False]


@pytest.mark.parametrize(
    "series", [lambda cells, name: pl.Series(name, cells), datasets_column], ids=["polars", "datasets"]
)
def test_a_columns_name_says_which_class_it_scores(series):
    chosen = cutline.tune(cutline.Predictions(P, Y))
    for scores in (series(1 - P, "prob_0"), series(P, "prob_1"), series(P, "model")):
        np.testing.assert_array_equal(chosen.apply(scores), chosen.apply(P))
        assert counts(scores, Y) == counts(P, Y)


@pytest.mark.parametrize(
    "struct",
    [
        lambda frame: pl.from_pandas(frame).to_struct(),
        lambda frame: pa.Table.from_pandas(frame).to_struct_array().combine_chunks(),
        lambda frame: pa.Table.from_pandas(frame).to_struct_array(),
    ],
    ids=["polars", "arrow", "chunked arrow"],
)
def test_a_structs_fields_match_by_name(tmp_path, struct):
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH, names=NAMES))
    scores, truth = (pd.DataFrame(values, columns=NAMES) for values in (LOGITS, TRUTH))
    backwards = struct(scores.iloc[:, ::-1])
    np.testing.assert_array_equal(chosen.apply(backwards), chosen.apply(LOGITS))
    assert cutline.check(backwards, chosen).to_dict() == cutline.check(LOGITS, chosen).to_dict()
    assert counts(struct(scores), struct(truth.iloc[:, ::-1])) == counts(LOGITS, TRUTH)
    cutline.save(tmp_path / "val.npz", backwards, struct(truth))
    assert cutline.load(tmp_path / "val.npz").names == tuple(NAMES[::-1])
    with pytest.raises(cutline.InputError):
        chosen.apply([backwards, backwards])


def test_an_arrow_table_may_have_a_column_of_times_beside_the_scores():
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH, names=NAMES))
    table = pa.table({"time": np.arange(120).astype("datetime64[s]"), **dict(zip(NAMES, LOGITS.T, strict=True))})
    np.testing.assert_array_equal(chosen.apply(table), chosen.apply(LOGITS))


@pytest.mark.parametrize("form", [None, "numpy", "torch"])
def test_a_ragged_datasets_column_lists_each_rows_labels(tmp_path, form):
    lists = [np.flatnonzero(row).tolist() for row in TRUTH]
    rows = datasets.Dataset.from_dict({"logits": LOGITS, "labels": lists}).with_format(form)
    cutline.save(tmp_path / "val.npz", rows["logits"], rows["labels"])
    saved = counts_of(cutline.evaluate(cutline.load(tmp_path / "val.npz")))
    assert counts(rows["logits"], rows["labels"]) == counts(LOGITS, deque(lists)) == saved == counts(LOGITS, TRUTH)


@pytest.mark.parametrize("array", [JaxArray, CupyArray])
@pytest.mark.parametrize("batch", [None, 40, 50])
@pytest.mark.parametrize(("logits", "truth"), [(LOGITS, TRUTH), (LOGITS[:, 0], Y)], ids=["multilabel", "binary"])
def test_an_accelerators_arrays_may_come_whole_or_in_batches(tmp_path, array, batch, logits, truth):
    def given(values):
        return [array(values[start : start + batch]) for start in range(0, 120, batch)] if batch else array(values)

    task = "binary" if logits.ndim == 1 else "multilabel"
    cutline.save(tmp_path / "val.npz", given(logits), given(truth), columns={"id": array(range(120))}, task=task)
    saved = counts_of(cutline.evaluate(cutline.load(tmp_path / "val.npz")))
    assert counts(given(logits), given(truth), task=task) == saved == counts(logits, truth)
    chosen = cutline.tune(cutline.Predictions(logits, truth))
    if logits.ndim == 2 or not batch:
        np.testing.assert_array_equal(chosen.apply(given(logits)), chosen.apply(logits))
        assert chosen.labels_for(given(logits)) == chosen.labels_for(logits)


@pytest.mark.parametrize(
    "lazy",
    [lambda frame: pl.from_pandas(frame).lazy(), datasets.Dataset.from_pandas],
    ids=["polars LazyFrame", "whole Dataset"],
)
def test_a_table_that_is_not_an_array_is_refused(lazy):
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH, names=NAMES))
    with pytest.raises(cutline.InputError, match="scores must be numbers"):
        chosen.apply(lazy(pd.DataFrame(LOGITS, columns=NAMES)))


@each_column_of_text
def test_slices_for_tuning_keep_their_gaps(column):
    val = cutline.Predictions(P, Y)
    assert cutline.tune(val, by=column(SITES)) == cutline.tune(val, by=SITES)


@pytest.mark.parametrize("array", [JaxArray, CupyArray, np.ma.array])
def test_weights_and_groups_may_be_any_array(array):
    val, values = cutline.Predictions(P, Y), np.arange(120) // 3 + 1
    assert cutline.tune(val, weight=array(values), groups=array(values)) == cutline.tune(
        val, weight=values, groups=values
    )


def test_a_masked_weight_and_a_struct_with_no_truth_are_refused():
    with pytest.raises(cutline.InputError, match="nan in row 1"):
        cutline.tune(cutline.Predictions(P, Y), weight=np.ma.array(P, mask=np.arange(120) == 0))
    with pytest.raises(cutline.InputError, match="Predictions are needed"):
        cutline.evaluate(pl.DataFrame(LOGITS, schema=NAMES).to_struct())
