"""The same blocks in a terminal, in HTML and in files."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest

from cutline.cli import printing
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.render.blocks import Findings, Heading, Paragraph, ResultTable, TableColumn
from cutline.render.html import notebook_html, report_html
from cutline.render.table_files import WRITERS

INTERVALS = np.array([[0.8421, np.nan], [0.9512, np.nan]])
TABLE = ResultTable(
    [
        TableColumn("label", ["joy", "-"]),
        TableColumn("rows", np.array([12000, 3])),
        TableColumn("F1", np.array([0.91042, np.nan]), key="f1", intervals=INTERVALS),
    ]
)


def printed(capsys, *blocks):
    printing.show(blocks)
    return capsys.readouterr().out


def test_a_table_gives_its_text_and_keeps_its_raw_values():
    assert TABLE.text_rows() == [("joy", "12,000", "0.910 (0.842 to 0.951)"), ("-", "3", "-")]
    first_row = {"label": "joy", "rows": 12000, "f1": 0.91042, "f1_low": 0.8421, "f1_high": 0.9512}
    assert TABLE.frame().iloc[0].to_dict() == first_row


def test_a_csv_file_leaves_a_missing_value_blank_but_keeps_a_label_named_like_one():
    frame = pd.read_csv(io.StringIO(WRITERS[".csv"](TABLE)), dtype=str, keep_default_na=False)
    assert frame.F1.tolist() == ["0.910 (0.842 to 0.951)", ""]
    assert frame.label.str.lstrip("'").tolist() == ["joy", "-"]


def test_each_renderer_spells_an_option_in_its_own_way(capsys):
    findings = Findings([Finding("code", Message("Set ", Option("weight"), "."))] * 2)
    assert printed(capsys, findings) == "* Set --weight. [code]\n"
    assert "<ul><li>Set weight=.</li></ul>" in notebook_html([findings])
    assert report_html([findings]) == "<ul><li>Set the weight option.</li></ul>"


def test_a_finding_is_listed_once_when_a_thresholds_file_repeats_it():
    finding = Finding("code", Message("Set ", Option("weight"), "."))
    assert report_html([Findings([finding, Finding.from_dict(finding.to_dict())])]).count("<li>") == 1


@pytest.mark.parametrize("draw", [notebook_html, report_html])
def test_users_text_stays_text_in_html(draw):
    text = '<b x="1">'
    table = ResultTable.from_rows([text], [[text]], name=text, title=text)
    html = draw([Heading(text), Paragraph(text), Findings([Finding("code", text)]), table])
    assert "<b " not in html and html.count("&lt;b x=&quot;1&quot;&gt;") >= 6


def test_empty_blocks_are_not_drawn(capsys):
    blocks = [Paragraph(""), Findings([]), ResultTable([]), ResultTable.from_rows(["label"], [])]
    assert printed(capsys, *blocks) == "" == report_html(blocks)


def test_a_wide_table_is_printed_in_parts_that_each_name_their_rows(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    headings = [f"metric{number}" for number in range(9)]
    output = printed(capsys, ResultTable.from_rows(["label", *headings], [["joy", *range(9)]]))
    parts = [[line.split() for line in part.splitlines()] for part in output.split("\n\n")]
    assert max(map(len, output.splitlines())) <= 40 and {(head[0], row[0]) for head, row in parts} == {("label", "joy")}
    assert [pair for head, row in parts for pair in zip(head[1:], map(int, row[1:]), strict=True)] == list(
        zip(headings, range(9), strict=True)
    )


def test_a_table_that_is_cut_short_says_so_and_downloads_whole(capsys):
    table = ResultTable.from_rows(["row"], [[row] for row in range(100)], most_rows=7)
    assert "first 7 rows of 100" in printed(capsys, table)
    html = report_html([table])
    download = base64.b64decode(re.search('base64,([^"]*)', html)[1])
    assert html.count("<td>") == 7 and len(pd.read_csv(io.BytesIO(download))) == 100
