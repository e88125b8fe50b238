"""A comparison pairs the rows of two models as the reader pairs scores with their truth."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.reading.source import Source
from cutline.render.comparison import pairing_note
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.workspace import Workspace
from made import multilabel

ROWS = 200
SHARP, TRUTH = (side[:, 0] for side in multilabel(ROWS, 1))
BLURRED = SHARP + np.random.default_rng(1).normal(size=ROWS) * 6
ORDER = np.random.default_rng(2).permutation(ROWS)
CODES = [f"T{row:05}" for row in range(ROWS)]
FIRST, BETTER = pd.DataFrame({"label": TRUTH, "score": BLURRED}), pd.DataFrame({"score": SHARP})


def csv(name, frame):
    return Source(name, frame.to_csv(index=False).encode())


def compared_on_the_page(first, other):
    workspace = Workspace(OpenFiles.read(InputFiles((csv("a.csv", first),))))
    workspace.add_other_model("b.csv", InputFiles((csv("b.csv", other),)))
    return workspace.comparison().differences[0]


@pytest.mark.parametrize(
    ("name", "ids"),
    [("id_code", CODES), ("ticket", np.arange(ROWS) * 7 + 1000), ("id", [f"{row}.5" for row in range(ROWS)])],
)
@pytest.mark.slow
def test_the_page_the_command_and_python_use_the_id_that_the_reader_uses(cli, name, ids):
    first, better = FIRST.assign(**{name: ids}), BETTER.assign(**{name: ids}).iloc[ORDER]
    first.to_csv("a.csv", index=False)
    better.to_csv("b.csv", index=False)
    first.drop(columns="score").to_csv("truth.csv", index=False)
    in_python = cutline.compare([cutline.load("a.csv"), cutline.load("b.csv", "truth.csv")]).to_dict()
    for difference in (
        compared_on_the_page(first, better).to_dict(["positive"]),
        cli("compare", "a.csv", "b.csv", "--json").json["differences"][0],
        in_python["differences"][0],
    ):
        assert (difference["goal"]["verdict"], difference["rows_matched"]) == ("better", f"by {name!r}")


def test_row_numbers_that_were_given_afresh_yield_to_a_real_id():
    better = BETTER.assign(code=CODES).iloc[ORDER].assign(id=range(ROWS))
    assert compared_on_the_page(FIRST.assign(id=range(ROWS), code=CODES), better).model.rows_matched == "by 'code'"


def test_a_rank_and_texts_that_each_model_cleaned_do_not_move_rows():
    texts = [f"Some words of row {row}" for row in range(ROWS)]
    first = FIRST.assign(rank=BLURRED.argsort().argsort(), text=texts)
    better = BETTER.assign(rank=SHARP.argsort().argsort(), text=[texts[0].lower(), *texts[1:]])
    assert compared_on_the_page(first, better).model.rows.tolist() == list(range(ROWS))


@pytest.mark.parametrize("ids", [{}, {"id": range(ROWS)}])
@pytest.mark.parametrize("truth", [{}, {"label": TRUTH}])
def test_an_order_and_times_that_differ_by_run_do_not_move_rows(ids, truth):
    times = pd.date_range("2024-01-01", periods=ROWS + 9, freq="s")
    first = FIRST.assign(**ids, order=BLURRED.argsort(), at=times[9:])
    better = BETTER.assign(**ids, **truth, order=SHARP.argsort(), at=times[:-9])
    assert compared_on_the_page(first, better).model.rows.tolist() == list(range(ROWS))


@pytest.mark.parametrize(("name", "truth"), [("number", {"label": TRUTH}), ("example_id", {})])
def test_shuffled_row_numbers_pair_rows_if_their_name_or_the_truth_says_so(name, truth):
    better = BETTER.assign(**truth, **{name: range(ROWS)}).iloc[ORDER].assign(id=range(ROWS))
    model = compared_on_the_page(FIRST.assign(id=range(ROWS), **{name: range(ROWS)}), better).model
    assert model.rows.tolist() == ORDER.argsort().tolist()


@pytest.mark.parametrize(
    ("in_scores", "in_truth", "joined"),
    [
        ({"id": range(ROWS), "rank": ORDER + 1}, {"id": range(ROWS), "rank": ORDER[::-1] + 1}, "by 'id'"),
        ({"id": range(ROWS), "nearest_id": ORDER}, {"id": range(ROWS), "nearest_id": ORDER[::-1]}, "by 'id'"),
        ({"id": ORDER + 0.25}, {"id": ORDER + 0.75}, "by position"),
    ],
)
def test_ranks_and_unrelated_fractions_do_not_pair_scores_with_their_truth(folder, in_scores, in_truth, joined):
    BETTER.assign(**in_scores).to_csv("scores.csv", index=False)
    pd.DataFrame({"label": TRUTH, **in_truth}).to_csv("truth.csv", index=False)
    assert cutline.load("scores.csv", "truth.csv")._dataset.reading.joined == joined


def test_a_pairing_that_nothing_confirms_is_said_to_rest_on_the_order():
    assert "same order" in pairing_note(compared_on_the_page(FIRST, BETTER).model)
    assert "same order" not in pairing_note(compared_on_the_page(FIRST, BETTER.assign(label=TRUTH)).model)


def test_ids_of_other_rows_are_refused():
    with pytest.raises(cutline.InputError, match="3 of its rows have no partner by 'id_code'"):
        compared_on_the_page(FIRST.assign(id_code=CODES), BETTER.assign(id_code=[*CODES[3:], "x", "y", "z"]))
