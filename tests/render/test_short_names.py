"""Long names are shortened so that they can still be told apart."""

from itertools import product

import numpy as np
import pytest

from cutline.render.short_names import menu_entries, short_names

FRACTURES = [
    f"Fracture of unspecified part of neck of {side} femur, initial encounter for closed fracture"
    for side in ("left", "right")
]


def test_names_that_differ_in_the_middle_keep_the_middle():
    assert short_names([*FRACTURES, "Asthma"], 24) == ["Fracture of…left femur…", "Fracture of…right femur…", "Asthma"]


def test_name_that_is_unlike_the_others_keeps_its_beginning():
    assert short_names([FRACTURES[0], "Asthma"], 24)[0] == "Fracture of unspecified…"


def test_every_word_that_differs_is_kept_or_abbreviated():
    parts = ("Displaced", "Nondisplaced"), ("left", "right"), ("initial", "subsequent"), ("closed", "open")
    names = ["{} fracture of the shaft of {} femur, {} encounter for {} fracture".format(*p) for p in product(*parts)]
    for words, short in zip(product(*parts), short_names(names, 26), strict=True):
        assert len(short) <= 26
        assert all(word[:4] in short for word in words)


def test_text_without_spaces_keeps_the_place_where_it_differs():
    first, second = short_names(["骨" * 30 + side + "折" * 30 for side in "左右"], 20)
    assert "左" in first
    assert "右" in second


def test_a_menu_entry_starts_with_the_difference_and_can_be_searched_in_full():
    entries = menu_entries([*FRACTURES, "Asthma"], 24)
    assert (entries[FRACTURES[0]], entries["Asthma"]) == (f"Fracture of…left femur… ({FRACTURES[0]})", "Asthma")


@pytest.mark.parametrize("length", [6, 12, 26])
def test_different_names_stay_different_and_equal_names_equal(length):
    rng = np.random.default_rng(length)
    pieces = ["a", "b", " ", "_", "…", " (1)", "aaaaaaa"]
    names = ["".join(rng.choice(pieces, rng.integers(0, 20))) for _ in range(500)]
    names += short_names(names, length)  # a whole name may equal the short form of another
    shortened = short_names(names, length)
    assert len(set(shortened)) == len(set(names)) == len(set(zip(names, shortened, strict=True)))
    for name, short in zip(names, shortened, strict=True):
        assert short == name if len(name) <= length else len(short) <= max(length, 11) + len(" (99)")
