"""What is particular to the exported SQL. tests/agreement/ compares its decisions with those of `apply`."""

import sqlite3

import numpy as np
import pytest

import cutline
from agreement.exports import SPECS, made_up_rule, query, thresholds_of
from cutline.rule.spec import ScoreSpec

INVALID = [None, "", "n/a", np.inf, -0.1, 1.1]


def test_a_missing_or_invalid_score_gives_null_and_a_number_in_text_is_read():
    code = thresholds_of(ScoreSpec("multilabel", "probabilities", ("a", "b")), [0.3, 0.3]).code("sql")
    assert query(code, {"a": INVALID, "b": [0.9] * 6})[1] == [(None, 1)] * 6
    assert query(code, {"a": ["0.9", "1e-05"], "b": [1, 0]})[1] == [(1, 1), (0, 0)]


@pytest.mark.parametrize("with_slices", [False, True])
def test_one_invalid_score_leaves_all_classes_of_its_row_undecided(with_slices):
    code = made_up_rule(SPECS["multiclass probabilities"], with_slices).code("sql")
    columns = {"a": [0.9] * 6, "b": INVALID, "c": [0] * 6, "d": [0] * 6, "site": ["east"] * 6}
    assert query(code, columns)[1] == [(None,) * 4] * 6


@pytest.mark.parametrize("spec", ["multilabel logits", "multiclass logits"])
def test_a_missing_column_is_an_error_and_an_id_can_be_added(spec):
    code = made_up_rule(SPECS[spec], with_slices=True).code("sql")
    columns = {"id": [7], "a": [9], "b": [0], "c": [0], "d": [0], "site": ["east"]}
    assert query(code.replace("-- Add your own columns here, such as:", ""), columns)[1][0][:2] == (7, "flag")
    for missing in ("b", "site"):
        with pytest.raises(sqlite3.OperationalError, match=f"no such column: scores.{missing}"):
            query(code, {name: values for name, values in columns.items() if name != missing})


def test_every_cut_is_parsed_to_exactly_the_same_double():
    rng = np.random.default_rng(0)
    cuts = rng.normal(size=1500) * 10.0 ** rng.integers(-30, 30, 1500)
    names = tuple(map(str, range(len(cuts))))
    code = thresholds_of(ScoreSpec("multilabel", "logits", names), cuts).code("sql")
    columns = {name: [cut, np.nextafter(cut, np.inf)] for name, cut in zip(names, cuts.tolist(), strict=True)}
    assert query(code, columns)[1] == [(0,) * len(cuts), (1,) * len(cuts)]


def test_the_query_warns_of_float32_only_where_that_can_change_a_decision():
    for kind, cut, warns in ("probabilities", 0.3, True), ("probabilities", 0.5, False), ("logits", 0.3, False):
        assert ("float32" in thresholds_of(SPECS[f"one column {kind}"], [cut]).code("sql")) == warns


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("Joy", "joy"), "take 'Joy' and 'joy' for one column"),
        (("a", "SITE"), "take 'SITE' and 'site' for one column"),
        (("a", "b\0"), "cannot hold the name"),
        (("a", ""), "cannot hold the name"),
    ],
)
def test_names_that_a_database_would_confuse_are_refused(names, message):
    chosen = thresholds_of(ScoreSpec("multilabel", "logits", names), np.zeros((2, 1, 2)), ["east"])
    with pytest.raises(cutline.InputError, match=message):
        chosen.code("sql")
