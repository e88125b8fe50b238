"""The tables, charts and lists of the Curves and Errors pages."""

import json

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import cutline
import made
from app_testing import csv_upload, go_to, run, start, text
from cutline.api.inputs import open_data
from cutline.diagnosis.examples import rows_frame
from cutline.render.blocks import cell_text
from cutline.render.data_rows import data_rows_table


def choose_view(app, key, view):
    app.button_group(key).set_value(view)
    return run(app)


def test_scores_are_rounded_but_never_to_another_number():
    table = data_rows_table(pd.DataFrame({"score": [0.123456789, 1.23456e-9, 0.99999962, 1234567.8, np.nan]}))
    assert table.columns[0].texts() == ["0.12346", "1.2346e-09", "0.99999962", "1234568", "-"]


def test_large_integers_keep_their_digits_beside_a_blank():
    frame = made.wide(*made.multilabel())
    frame["account"] = pd.array([None, *[2**60 + 1] * (len(frame) - 1)], "Int64")
    table = data_rows_table(rows_frame(open_data(frame), np.arange(2)))
    assert table.columns[table.headings.index("account")].texts()[1] == str(2**60 + 1)


def test_a_small_result_does_not_read_as_zero():
    assert [cell_text(value) for value in (0.00021, 0.0, 1e-17, 0.5)] == ["0.00021", "0.000", "0.000", "0.500"]


@pytest.mark.slow
def test_a_column_with_intervals_sorts_by_its_values_and_keeps_each_interval():
    def page():
        import numpy as np

        from cutline.render.blocks import ResultTable, TableColumn
        from pages.common.tables import _show_grid

        intervals = np.array([[-0.3, -0.2, -0.4, 0], [0.1, 0, 0.2, 0.1]])
        _show_grid(ResultTable([TableColumn("gain", [-0.1, -0.15, -0.1, 0.05], intervals=intervals)]))

    from streamlit.dataframe_util import convert_arrow_bytes_to_pandas_df

    grid = run(AppTest.from_function(page, default_timeout=120)).dataframe[0]
    texts = convert_arrow_bytes_to_pandas_df(grid.proto.arrow_data.styler.display_values)["gain"]
    assert texts[grid.value["gain"].argsort()].tolist() == [
        "-0.150 (-0.200 to 0.000)",
        "-0.100 (-0.300 to 0.100)",
        "-0.100 (-0.400 to 0.200)",
        "0.050 (0.000 to 0.100)",
    ]


@pytest.mark.slow
def test_an_empty_label_picker_draws_no_curves():
    app = go_to(start(csv_upload("val.csv", made.wide(*made.multilabel()))), "curves")
    choose_view(app, "curves-view", "Several labels").multiselect[0].set_value([])
    assert not run(app).get("plotly_chart") and "Choose one or more labels" in text(app)


@pytest.mark.slow
def test_a_cell_of_entities_says_how_many_entities_and_how_many_texts():
    tokens, truth = ["Ann", "met", "Bob", "in", "Rome"], ["B-PER", "O", "B-PER", "O", "B-LOC"]
    line = json.dumps({"tokens": tokens, "ner_tags": truth, "predictions": ["B-LOC", "O", "B-LOC", "O", "B-LOC"]})
    app = go_to(start(("tags.jsonl", "\n".join([line] * 3).encode(), "text/plain")), "errors")
    for view, count in (
        ("Confused entities", "6 entities, in 3 texts"),
        ("Confused tokens", "6 tokens, in 3 texts"),
        ("One label", "6 entities"),
    ):
        page = text(choose_view(app, "errors-view", view))
        assert f"'LOC': {count}<" in page, view


@pytest.mark.parametrize("chart", ["bars", "confusion", "counts", "roc"])
def test_charts_tell_apart_names_that_differ_only_in_the_middle(chart):
    sides = ("left", "right")
    names = [f"Fracture of unspecified part of neck of {side} femur, initial encounter for fracture" for side in sides]
    figure = cutline.evaluate(cutline.Predictions(*made.multilabel(300, 2), names=names)).chart(chart)
    legend = [trace.name or "" for trace in figure.data]
    drawn = [*(figure.layout.xaxis.ticktext or ()), *(note.text for note in figure.layout.annotations), *legend]
    assert all(any(side in name and len(name) < 35 for name in drawn) for side in sides)
