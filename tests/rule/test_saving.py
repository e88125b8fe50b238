"""`Thresholds.save` writes a file or fills a folder, and warns where the path leaves that open."""

import os
import warnings

import pytest

import cutline

CHOSEN = cutline.tune(cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1]), "fixed:0.3")


@pytest.mark.parametrize("path", ["tagger", "models/tagger-v1.2"])
def test_a_path_with_no_suffix_is_written_as_a_file_with_a_warning(folder, path):
    with pytest.warns(UserWarning, match="end the path with a slash"):
        CHOSEN.save(path)
    assert (folder / path).is_file() and cutline.Thresholds.load(path) == CHOSEN


def test_a_suffix_a_slash_an_existing_folder_and_a_device_leave_no_doubt(folder):
    with warnings.catch_warnings(action="error"):
        for path in ("cuts.json", "tagger/", "tagger", os.devnull):
            CHOSEN.save(path)
    assert cutline.Thresholds.load(folder / "tagger/thresholds.json") == CHOSEN
