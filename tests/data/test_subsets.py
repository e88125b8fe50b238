import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from made import NAMES, multiclass, multilabel, span_rows

ROWS = 150
RNG = np.random.default_rng(0)
PICKS = [RNG.random(ROWS) < 0.4, slice(20, None, 3), RNG.integers(-ROWS, ROWS, 200)]


def from_arrays(scores, truth, **facts):
    ids = np.arange(ROWS) % 7
    return lambda rows: cutline.Predictions(scores[rows], truth[rows], columns={"site": ids[rows]}, **facts)


def top_nine(rows):
    logits, truth = multilabel(ROWS, 40)
    records = [
        {
            "site": row % 7,
            "truth": [f"t{position}" for position in np.flatnonzero(truth[row])],
            "scores": {f"t{position}": expit(logits[row, position]) for position in np.argsort(logits[row])[-9:]},
        }
        for row in rows.tolist()
    ]
    return from_records(records)


def from_records(records):
    pd.DataFrame(records).to_json("rows.jsonl", orient="records", lines=True)
    return cutline.load("rows.jsonl")


MAKERS = {
    "multilabel": from_arrays(*multilabel(ROWS), names=NAMES),
    "multiclass": from_arrays(*multiclass(ROWS)),
    "binary": from_arrays(*multiclass(ROWS, 2)),
    "top-k": top_nine,
    "spans": lambda rows: from_records([span_rows(ROWS)[row] | {"id": None, "site": row % 7} for row in rows.tolist()]),
}


def tables(predictions):
    result = cutline.evaluate(predictions, 0.4, by="site")
    return (
        result.per_label.sort_index(),
        result.per_slice.sort_index(),
        result.confusion.sort_index().sort_index(axis=1),
    )


@pytest.mark.parametrize("task", MAKERS)
@pytest.mark.parametrize("picked", PICKS, ids=["mask", "slice", "positions"])
def test_picked_rows_score_as_if_only_they_had_been_saved(task, picked, folder):
    whole, rows = MAKERS[task](np.arange(ROWS)), np.arange(ROWS)[picked]
    cutline.evaluate(whole).to_dict()  # nothing that this leaves behind may reach the subset
    for found, wanted in zip(tables(whole[picked]), tables(MAKERS[task](rows)), strict=True):
        pd.testing.assert_frame_equal(found, wanted)


def test_rows_are_picked_by_a_column_and_keep_the_kind_of_the_whole():
    logits, truth = multilabel(ROWS, 1)
    whole = cutline.Predictions(logits, truth, columns={"mild": (logits[:, 0] > 0) & (logits[:, 0] < 1)})
    part = whole[whole.column("mild")]
    assert part.kind == "logits" and 0 < len(part) < ROWS and part.column("mild").all()


@pytest.mark.parametrize(
    "picked", [3, "site", [True, False], [], [ROWS], [0.5], np.arange(ROWS) % 2, np.zeros(ROWS, bool)]
)
def test_what_picks_no_rows_is_refused(picked):
    with pytest.raises(cutline.InputError):
        MAKERS["binary"](np.arange(ROWS))[picked]
