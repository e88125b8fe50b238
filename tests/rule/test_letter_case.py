"""A label's name matches in any letter case, wherever that is unambiguous."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutline
from cutline.rule.names import positions_of
from made import NAMES, counts_of, multilabel, span_rows

SPELLINGS = st.lists(st.sampled_from(["joy", "Joy", "JOY", "fear", "FEAR", "x"]), unique=True)
LOGITS, TRUTH = multilabel()
VAL = cutline.Predictions(LOGITS, TRUTH, names=NAMES)
LOUD = pd.DataFrame(LOGITS, columns=[name.upper() for name in NAMES]).iloc[:, ::-1]  # and in another order
LOUD_VAL = cutline.Predictions(LOUD, TRUTH[:, ::-1])


@given(SPELLINGS, SPELLINGS)
def test_a_name_matches_exactly_or_else_the_only_one_left_that_differs_in_case(wanted, names):
    def match(name):
        if name in names:
            return names.index(name)
        free = [other for other in names if other.lower() == name.lower() and other not in wanted]
        rivals = [other for other in wanted if other.lower() == name.lower() and other not in names]
        return names.index(free[0]) if len(free) == len(rivals) == 1 else -1

    assert positions_of(wanted, names) == list(map(match, wanted))


def test_the_exported_code_matches_entity_types_in_any_case(folder):
    Path("spans.json").write_text(json.dumps(span_rows()))
    chosen = cutline.tune(cutline.load("spans.json"))
    chosen.save("thresholds.json")
    exec(chosen.code("numpy"), exported := {})
    spans = [span for row in span_rows(seed=1) for span in row["predictions"]]
    mixed = [span | {"label": span["label"].swapcase()} if at % 2 else span for at, span in enumerate(spans)]
    assert exported["flagged"](mixed) == chosen.apply(spans).tolist()
    with pytest.raises(KeyError, match="no threshold for 'X'"):
        exported["flagged"]([{"label": "X", "score": 0.5}])


@pytest.mark.parametrize("is_plain", [False, True])
def test_every_surface_matches_columns_in_another_case(cli, is_plain):
    tuned = cutline.tune(VAL)
    Path("t.json").write_text(json.dumps(tuned.thresholds if is_plain else tuned.to_dict()))
    chosen, wanted, kind = cutline.Thresholds.load("t.json"), tuned.apply(LOGITS), {"kind": "logits"}
    for scores in (LOUD, LOUD.assign(id=range(len(LOUD))), LOUD.to_dict("list")):
        np.testing.assert_array_equal(chosen.apply(scores, **kind), wanted)
    piped = [[{"label": name, "score": score} for name, score in row.items()] for row in LOUD.to_dict("records")]
    for output in (piped, LOUD.to_dict("records")):
        assert chosen.labels_for(output, **kind) == tuned.labels_for(LOGITS)
    LOUD.to_csv("new.csv", index=False)
    assert cli("apply", "new.csv", "--thresholds", "t.json", "--out", "o.npy").status == 0
    np.testing.assert_array_equal(np.load("o.npy"), wanted)
    assert all(cutline.check(rows, chosen, require="Joy:flagged<=90%").passed for rows in (LOUD, LOUD_VAL))
    for given_as in (chosen, chosen.thresholds):
        assert counts_of(cutline.evaluate(LOUD_VAL, given_as))[::-1] == counts_of(cutline.evaluate(VAL, tuned))


def test_two_columns_that_could_both_be_a_label_are_refused():
    with pytest.raises(cutline.InputError, match="no column 'joy'"):
        cutline.tune(VAL).apply(LOUD.assign(Joy=0.0))


def test_goals_prevalences_and_conditions_name_a_label_in_any_case():
    chosen = cutline.tune(VAL, {"JOY": "recall>=0.9"}, prevalence={"Fear": 0.05})
    assert chosen == cutline.tune(VAL, {"joy": "recall>=0.9"}, prevalence={"fear": 0.05})
    with pytest.raises(cutline.InputError, match="'Joy' and 'JOY' are the same label"):
        cutline.tune(VAL, {"Joy": "f1", "JOY": "f2"})
    food = cutline.Predictions(LOGITS, TRUTH, names=["food and drink", *NAMES[1:]])
    assert not cutline.check(food, cutline.tune(food), require="Food And Drink:recall>1").passed


def test_tuning_again_unlocks_a_label_that_is_named_in_another_case():
    old = cutline.tune(VAL, {"joy": "fixed:0.99", "fear": "fixed:0.01"})
    with warnings.catch_warnings(action="ignore"):
        new = cutline.tune(LOUD_VAL, {"Joy": "f1"}, like=old)
    assert new.thresholds["JOY"] < 0.9 and new.thresholds["FEAR"] == 0.01


def test_two_models_may_spell_their_labels_in_different_cases():
    cutline.compare({"quiet": VAL, "loud": LOUD_VAL})


def test_entity_types_match_in_any_case(folder):
    Path("spans.json").write_text(json.dumps(span_rows()))
    chosen = cutline.tune(cutline.load("spans.json"))
    spans = [span for row in span_rows(seed=1) for span in row["predictions"]]
    mixed = [span | {"label": span["label"].swapcase()} if at % 2 else span for at, span in enumerate(spans)]
    np.testing.assert_array_equal(chosen.apply(mixed), chosen.apply(spans))
    assert chosen.labels_for(mixed) == chosen.labels_for(spans)
