"""What Streamlit's grid really draws. It paints on a canvas, so the test records the text that is painted."""

import numpy as np
import pandas as pd
import pytest

import made
from browsing import server, visit

pytestmark = pytest.mark.end_to_end

RECORD_PAINTED_TEXT = """
window.painted = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  window.painted.push(text);
  return fillText.call(this, text, ...place);
};
"""
# Each column's name, its value in every row, and the text that the grid must paint.
COLUMNS = [
    ("amount", 299.17, "299.17"),
    ("single", np.float32(0.1), "0.1"),
    ("tiny", 1.5e-12, "1.5e-12"),
    ("year", 2024, "2024"),
    ("account", 2**60 + 1, "1152921504606846977"),
    ("day", pd.Timestamp("2024-02-03"), "2024-02-03"),
    ("at", pd.Timestamp("2024-02-03 23:30", tz="Asia/Tokyo"), "2024-02-03 23:30:00+0900"),
]


def test_a_row_table_paints_the_values_that_the_file_has(browser, tmp_path):
    frame = made.wide(*made.multilabel()).assign(**{name: value for name, value, _ in COLUMNS})
    frame.loc[::2, "amount"] = np.nan
    frame.to_parquet(tmp_path / "val.parquet")
    with server("val.parquet", cwd=tmp_path) as address:
        page = visit(browser, "about:blank")
        page.set_viewport_size({"width": 2600, "height": 900})
        page.add_init_script(RECORD_PAINTED_TEXT)
        page.goto(address + "errors")
        page.get_by_role("radio", name="Table").click()
        page.wait_for_function("window.painted.some((text) => text.startsWith('2024-02-03 '))")
        painted = set(page.evaluate("window.painted"))
        page.context.close()
    assert {text for *_, text in COLUMNS} <= painted
    assert not {"None", "nan"} & painted
