"""Draws blocks (see `blocks.py`) as HTML, for a notebook and for the report. All text is escaped."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any, assert_never

from cutline.messages import in_a_document, in_python, spell
from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable
from cutline.writing import csv_text

ROWS_IN_A_NOTEBOOK = 60  # as many as pandas shows


def notebook_html(blocks: Iterable[Block]) -> str:
    """Return the HTML that shows the blocks in a notebook cell. Messages name options as Python arguments."""
    drawn = "".join(_block_html(block, in_a_report=False) for block in blocks)
    # These classes keep MathJax from typesetting a name such as $x$.
    return f'<div class="mathjax_ignore tex2jax_ignore">{drawn}</div>'


def report_html(blocks: Iterable[Block]) -> str:
    """Return the blocks as an HTML fragment for the report. Each table has a link to download all its rows."""
    return "".join(_block_html(block, in_a_report=True) for block in blocks)


def csv_link(frame: Any, name: str) -> str:
    """Return an HTML link that downloads a data frame as NAME.csv. The data is embedded in the link itself."""
    encoded = base64.b64encode(csv_text(frame).encode("utf-8-sig", "replace")).decode()
    return f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{encoded}">CSV</a>'


def _block_html(block: Block, in_a_report: bool) -> str:
    spelling = in_a_document if in_a_report else in_python
    match block:
        case Heading(text, level):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Paragraph(text, tone):
            return _paragraph(spell(text, spelling), tone)
        case Facts():
            return _paragraph(block.text, "aside")
        case Findings():
            items = "".join(f"<li>{escape(spell(finding.message, spelling))}</li>" for finding in block.distinct())
            return f"<ul>{items}</ul>" if items else ""
        case ResultTable():
            return _table(block, in_a_report) if len(block) else ""
    assert_never(block)


def _paragraph(text: str, tone: str) -> str:
    return f'<p class="{tone}">{escape(text)}</p>' if text else ""


def _table(table: ResultTable, in_a_report: bool) -> str:
    """Return a table as HTML, with a note if rows are left out. In a report, a link to the full CSV follows."""
    shown = table.head(None if in_a_report else ROWS_IN_A_NOTEBOOK)
    body = "".join(_row("td", cells) for cells in shown.text_rows())
    html = _paragraph(table.title, "plain")
    html += f"<table><thead>{_row('th', table.headings)}</thead><tbody>{body}</tbody></table>"
    if len(shown) < len(table):
        source = "The CSV" if in_a_report else "to_dict()"
        html += _paragraph(
            f"These are the first {len(shown):,} rows of {len(table):,}. {source} has them all.", "aside"
        )
    return html + csv_link(table.frame(), table.name) if in_a_report else html


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
