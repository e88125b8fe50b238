"""The exported code, the snippet in the manual and `Thresholds.apply` make the same decisions, or refuse."""

import datetime
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import cutline
from made import multiclass, multilabel

MANUAL = Path(__file__).parents[2] / "docs" / "thresholds-file.md"
ROWS = 300
DAYS = ["2024-01-01", "2024-02-01"]

# The two slices as they were tuned on, and the same two as they arrive in production.
SPELLINGS = {
    "codes as numbers": (np.array(["001", "002"]), np.array([1, 2])),
    "codes as floats": (np.array(["001", "002"]), np.array([1.0, 2.0])),
    "numbers as text": (np.array([1, 2]), np.array(["1", "2"])),
    "float32": (np.array([0.1, 0.2], "f4"), np.array([0.1, 0.2], "f4")),
    "float32 as float64": (np.array([0.1, 0.2], "f4"), np.array([0.1, 0.2], "f4").astype("f8")),
    "floats as a tensor": (np.array([0.1, 0.2]), torch.tensor([0.1, 0.2])),
    "booleans as text": (np.array([False, True]), np.array(["false", "true"])),
    "timestamps": (np.array(DAYS, "M8[ns]"), np.array(DAYS, "M8[ns]")),
    "timestamps as text": (np.array(DAYS, "M8[ns]"), np.array(DAYS)),
    "timestamps from pandas": (np.array(DAYS, "M8[D]"), np.array(list(pd.to_datetime(DAYS)), object)),
    "text as dates": (np.array(DAYS), np.array([datetime.date.fromisoformat(day) for day in DAYS])),
    "another time zone": (
        np.array([f"{day}T00:00Z" for day in DAYS]),
        np.array([f"{day} 02:00+02:00" for day in DAYS]),
    ),
}


def tuned_by_slice(slices):
    """Return thresholds that differ widely between two slices, with the logits and each row's slice (0 or 1)."""
    logits, truth = multilabel(ROWS, 1)
    part = np.arange(ROWS) % 2
    logits = logits + 4 * part[:, None]
    chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"), by=slices[part], method="exact")
    return chosen, logits, part


def exported(chosen, library="numpy"):
    chosen.save("thresholds.json")
    scope = {}
    exec(chosen.code(library), scope)
    return scope["flagged"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_slice_is_found_in_another_spelling(folder, spelling):
    tuned_on, arriving = SPELLINGS[spelling]
    chosen, logits, part = tuned_by_slice(tuned_on)
    (label,) = chosen.to_dict()["labels"]
    wanted = logits > np.array([entry["cut"] for entry in label["slices"].values()])[part, None]
    assert (wanted != (logits > label["cut"])).any()
    with warnings.catch_warnings(action="error", category=UserWarning):
        np.testing.assert_array_equal(chosen.apply(logits, by=arriving[part]), wanted)
        np.testing.assert_array_equal(exported(chosen)(logits, arriving[part]), wanted)
        np.testing.assert_array_equal(exported(chosen, "torch")(torch.tensor(logits), arriving[part]), wanted)


@pytest.mark.parametrize(
    ("slices", "value", "found"),
    [
        (["001", "1"], 1, "1"),
        (["001", "1"], "001", "001"),
        (["001", "01"], 1, None),
        (["1234567", "1234569"], 1234568, None),
        (["0e12", "b"], "0e34", None),
        (["0.1234561", "0.1234562"], 0.1234562, "0.1234562"),
        (["de", "tr"], "fi", None),
        (["3.10", "3.9"], "3.1", None),
        (["1", "2"], "01", None),
        (["40.712776", "41.5"], 40.712801, None),
        (["1000001.5", "7"], 1000000, None),
    ],
)
def test_exact_text_wins_and_a_value_with_no_slice_is_reported(folder, slices, value, found):
    chosen, logits, _ = tuned_by_slice(np.array(slices))
    (label,) = chosen.to_dict()["labels"]
    wanted = logits > (label["slices"][found] if found else label)["cut"]
    for decide in exported(chosen), chosen.apply:
        with warnings.catch_warnings(record=True, action="always") as caught:
            np.testing.assert_array_equal(decide(logits, by=[value] * ROWS), wanted)
        assert bool(caught) == (found is None)


def test_the_exported_code_refuses_a_file_of_another_kind(folder):
    code = cutline.tune(cutline.Predictions(*multilabel(ROWS))).code("numpy")
    cutline.tune(cutline.Predictions(*multiclass(ROWS))).save("thresholds.json")
    with pytest.raises(ValueError, match="another kind of thresholds file"):
        exec(code, {})


def flags_of_the_manual(logits):
    scope = {"logits": logits, "json": json, "np": np}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], scope)
    return scope["flagged"]


def test_the_snippet_in_the_manual_decides_as_apply_does(folder):
    logits, truth = multilabel(ROWS)
    chosen = cutline.tune(cutline.Predictions(logits, truth))
    chosen.save("thresholds.json")
    half = logits.astype(np.float16)
    np.testing.assert_array_equal(flags_of_the_manual(half), chosen.apply(half))


@pytest.mark.parametrize(
    "tuning",
    [
        lambda: cutline.tune(cutline.Predictions(*multiclass(ROWS))),
        lambda: cutline.tune(cutline.Predictions(*multiclass(ROWS, 2))),
        lambda: cutline.tune(cutline.Predictions(*multilabel(ROWS), kind="raw")),
        lambda: cutline.tune(cutline.Predictions(*multilabel(ROWS)), by=np.arange(ROWS) % 2),
    ],
    ids=["multiclass", "two logits", "raw scores", "slices"],
)
def test_the_snippet_in_the_manual_refuses_a_file_that_it_would_misread(folder, tuning):
    tuning().save("thresholds.json")
    with pytest.raises(ValueError, match="multi-label logits"):
        flags_of_the_manual(multilabel(ROWS)[0])
