"""What a card shows, the search, and the thumbnails."""

import base64
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cutline
from cutline.diagnosis.examples import worst_errors
from cutline.reading.source import Source
from cutline.workspace.card_list import cards_payload, listed_cards
from cutline.workspace.cards import entries_of
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.images import ImageFolder
from cutline.workspace.row_texts import rows_with
from cutline.workspace.workspace import Workspace
from made import span_rows

LONG = "A whole message, with <b>tags</b> and a (bracket. " * 40
FRAME = pd.DataFrame(
    {
        "id": [101, 102, 103],
        "body": [LONG, "Nothing wrong with this one", "Buy cheap pills right now"],
        "site": ["north", "south", None],
        "true_spam": [0, 0, 0],
        "true_rude": [1, 0, 0],
        "prob_spam": [0.99, 0.1, 0.8],
        "prob_rude": [0.3, 0.1, 0.2],
    }
)


def opened(frame=FRAME):
    source = Source("val.jsonl", frame.to_json(orient="records", lines=True).encode())
    return Workspace(OpenFiles.read(InputFiles((source,))))


def cards(workspace, images=None):
    """Return the cards of the worst errors, as the browser gets them."""
    decisions = workspace.state.decisions
    listed = listed_cards(workspace, "worst", entries_of(decisions, worst_errors(decisions, None)[1], None))
    return json.loads(json.dumps(cards_payload(workspace, listed, images)))["cards"]


def lines(card):
    return [[line[key] for key in ("name", "score", "decision", "truth", "is_wrong")] for line in card["labels"]]


def press(workspace, card, line=0):
    action = card["labels"][line]["buttons"][0][1]
    workspace.receive({"client": os.urandom(4).hex(), "data_id": workspace.data_id, "actions": [[1, *action]]})


def test_a_card_has_the_whole_text_and_the_true_and_flagged_labels():
    first, second = cards(opened())
    assert first["texts"] == [["body", LONG.strip()]] and first["facts"] == [["id", "101"], ["site", "north"]]
    assert lines(first) == [
        ["spam", "score 0.99", "flagged", "no", True],
        ["rude", "score 0.3", "not flagged", "yes", True],
    ]
    assert (second["row"], second["facts"], len(second["labels"])) == (2, [["id", "103"]], 1)


def test_a_corrected_card_keeps_its_place_until_a_threshold_moves():
    workspace = opened()
    press(workspace, cards(workspace)[1])
    corrected = cards(workspace)[1]
    assert lines(corrected) == [["spam", "score 0.8", "flagged", "yes", False]]
    assert corrected["labels"][0]["in_the_file"] == "no"
    workspace.set_threshold(0, 0.55)
    assert [card["row"] for card in cards(workspace)] == [0]
    press(workspace, corrected)
    assert [card["row"] for card in cards(workspace)] == [0, 2]


def test_a_multiclass_card_moves_the_true_class_and_takes_it_back():
    scores = {"prob_a": [0.7, 0.1, 0.1], "prob_b": [0.2, 0.8, 0.1], "prob_c": [0.1, 0.1, 0.8]}
    workspace = opened(pd.DataFrame(scores).assign(label=["c", "b", "c"]))
    (card,) = cards(workspace)
    assert lines(card) == [["a", "score 0.7", "flagged", "no", True], ["c", "score 0.1", "not flagged", "yes", True]]
    press(workspace, card)
    assert workspace.state.data.classes.tolist() == [0, 1, 2]
    press(workspace, cards(workspace)[0], line=1)
    assert workspace.state.data.classes.tolist() == [2, 1, 2]


def test_entities_are_marked_in_place_and_cannot_be_corrected():
    workspace = opened(pd.DataFrame(span_rows(10)))
    card = cards(workspace)[0]
    assert {"".join(text for text, _ in pieces) for pieces in card["marked"]} == {"abc " * 9 + "xyz"}
    assert card["note"].startswith("“abc” as ") and not card["labels"] and not card["texts"]
    with pytest.raises(cutline.InputError, match="entities cannot be corrected"):
        workspace.correct(0, 0, True)


@pytest.mark.parametrize(
    ("search", "rows"), [(" PILLS ", [2]), ("(bracket", [0]), ("102", [1]), ("th", [0, 1]), (".*", [])]
)
def test_the_search_takes_plain_text_in_any_letter_case(search, rows):
    assert np.flatnonzero(rows_with(opened().state.data, search)).tolist() == rows


def picture(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


@pytest.fixture
def images(folder):
    (folder / "images" / "cats").mkdir(parents=True)
    for path in ("images/cats/1.png", "secret.png"):
        Image.new("RGB", (900, 600), "red").save(path)
    (folder / "images" / "notes.png").write_text("This is no image.")
    return ImageFolder.of("images")


def test_a_column_of_file_names_becomes_thumbnails(images):
    first, second = cards(opened(FRAME.assign(photo=["cats/1.png", "cats/2.png", "notes.png"])), images)
    assert picture(first["image"]).size == (256, 171) and second["image"] == ""
    assert cards(opened(), images)[0]["image"] is None


def test_only_files_inside_the_folder_are_read(images, folder):
    (folder / "images" / "link.png").symlink_to(folder / "secret.png")
    (folder / "images" / "up").symlink_to(folder)
    inside = ["cats/1.png", "cats\\1.png", "images/cats/1.png", str(folder / "images/cats/1.png")]
    outside = ["../secret.png", "secret.png", str(folder / "secret.png"), "link.png", "up/secret.png", "cats", "", "\0"]
    assert all(map(images.thumbnail, inside)) and not any(map(images.file, [*outside, "x" * 5000]))


def test_a_16_bit_image_keeps_its_shades(images):
    Image.fromarray(np.tile(np.linspace(1000, 4000, 64).astype(np.uint16), (64, 1))).save("images/xray.png")
    shades = np.asarray(picture(images.thumbnail("xray.png")).convert("L"))[0]
    assert shades[0] < 20 and 100 < shades[32] < 160 and shades[-1] > 235


def test_the_command_refuses_a_folder_that_shows_nothing(images, cli, monkeypatch):
    monkeypatch.setattr("cutline.workspace.launch.images", None)
    monkeypatch.setattr("cutline.workspace.launch.launch", None)
    FRAME.to_csv("val.csv", index=False)
    assert "no such folder" in cli("val.csv", "--images", "pictures").err
    assert "no column of the data names a file" in cli("val.csv", "--images", "images").err
