"""A label's name matches in any letter case, wherever that is unambiguous."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutline
from cutline.rule.names import positions_of
from cutline.rule.snippets import snippet
from made import span_rows

SPELLINGS = st.lists(st.sampled_from(["joy", "Joy", "JOY", "fear", "FEAR", "x"]), unique=True)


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
    exec(snippet(chosen, "numpy"), exported := {})
    spans = [span for row in span_rows(seed=1) for span in row["predictions"]]
    mixed = [span | {"label": span["label"].swapcase()} if at % 2 else span for at, span in enumerate(spans)]
    assert exported["flagged"](mixed) == chosen.apply(spans).tolist()
    with pytest.raises(KeyError, match="no threshold for 'X'"):
        exported["flagged"]([{"label": "X", "score": 0.5}])
