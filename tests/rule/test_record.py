"""The record in a thresholds file is checked when it is loaded, and written again as it was read."""

import copy
import io
import json
import pickle
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import cutline
from cutline.rule.read_options import ReadOptions

SAMPLES = Path(__file__).parent.parent / "samples"
DOCUMENT = json.loads((SAMPLES / "thresholds-v2.json").read_text())


def loaded(document):
    return cutline.Thresholds.load(io.StringIO(json.dumps(document)))


def with_value(path, value):
    document = copy.deepcopy(DOCUMENT)
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return document


def key_paths(value, path):
    """Yield the path of every key inside a JSON value."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield (*path, key)
            yield from key_paths(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from key_paths(value[0], (*path, 0))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("labels", 1, "tuned_on", "tp"), "many", "labels[1].tuned_on.tp must be a number, not 'many'"),
        (("labels", 0, "tuned_on", "fp"), 10**400, "labels[0].tuned_on.fp must be a number"),
        (("labels", 0, "goal"), 7, "labels[0].goal must be text"),
        (("labels", 0, "band"), [0.1, float("nan")], "labels[0].band[1] must be a number"),
        (("labels", 0, "expected", "f1"), "good", "labels[0].expected.f1 must be a number"),
        (("labels", 0, "histogram", "edges"), [0, True], "labels[0].histogram.edges[1] must be a number"),
        (("labels", 0, "unmet_at"), "everywhere", "labels[0].unmet_at must be a list"),
        (("expected", "macro", "intervals", "f1"), [0.5], "expected.macro.intervals.f1 must be a list of 2 values"),
        (("expected", "goal", "figures", 1, "value"), {}, "expected.goal.figures[1].value must be a number"),
        (("expected", "slices", "each", "de"), None, "expected.slices.each.de must be an object, not null"),
        (("tuning", "seed"), 1.5, "tuning.seed must be a whole number"),
        (("tuning", "prevalence"), "rare", "tuning.prevalence must be a number"),
        (("reading",), {"strict": "yes"}, "reading.strict must be true or false"),
        (("data", "rows"), "900", "data.rows must be a whole number"),
        (("findings", 0), {"code": "x", "labels": []}, "findings[0].message is missing"),
        (("by",), ["language"], "by must be text"),
    ],
)
def test_a_wrong_value_is_refused_with_its_path(path, value, message):
    with pytest.raises(cutline.InputError, match=re.escape(message)):
        loaded(with_value(path, value))


@pytest.mark.parametrize("part", [("expected",), ("tuning",), ("data",), ("labels", 0, "expected")], ids=str)
@pytest.mark.slow
def test_a_trimmed_file_loads_and_is_written_as_it_was_read(part):
    for path in key_paths(reduce(getitem, part, DOCUMENT), part):
        document = copy.deepcopy(DOCUMENT)
        del reduce(getitem, path[:-1], document)[path[-1]]
        assert loaded(document).to_dict() == document, path


def test_an_incomplete_part_is_ignored_and_the_rest_is_used():
    document = copy.deepcopy(DOCUMENT)
    del document["expected"]["goal"]["text"], document["labels"][0]["histogram"]["edges"]
    record = loaded(document).record
    assert record.expected.goal is None and record.labels[0].histogram is None
    assert record.expected.macro.value("f1") == DOCUMENT["expected"]["macro"]["f1"]


@pytest.mark.parametrize(
    "place",
    [(), ("labels", 0), ("labels", 0, "expected"), ("labels", 0, "histogram"), ("expected",), ("findings", 0)],
    ids=str,
)
def test_unknown_keys_survive_saving_and_pickling(place):
    document = with_value((*place, "later"), {"added": [1, "by a later release"]})
    chosen = loaded(document)
    assert chosen.to_dict() == pickle.loads(pickle.dumps(chosen)).to_dict() == document


def test_the_public_views_are_plain_dicts_that_cannot_change_the_record():
    chosen = loaded(DOCUMENT)
    label = chosen.labels[0]
    views = [chosen.expected, chosen.expected["macro"], chosen.findings[0], label.expected, label.tuned_on]
    assert {type(view) for view in views} == {dict} and label.band == DOCUMENT["labels"][0]["band"]
    chosen.findings[0]["labels"].append("spam")
    for view in views:
        view.clear()
    assert chosen.to_dict() == DOCUMENT


def test_reading_options_from_python_are_recorded_as_json():
    assert ReadOptions().to_dict() == {}
    assert ReadOptions(positive=False, truth_above=0.0).to_dict() == {"positive": False, "truth_above": 0.0}
    options = ReadOptions(names=("a", "b"), positive=np.int64(2), tuned_column="score")
    assert json.dumps(options.to_dict()) == '{"names": ["a", "b"], "positive": 2}'
    assert ReadOptions.from_dict(options.to_dict()) == options
