"""Blocks as HTML, for a notebook and for the report."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, assert_never

from cutline.messages import Spelling, in_a_document, in_python, spell
from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable
from cutline.writing import csv_text

if TYPE_CHECKING:
    import pandas as pd

ROWS_IN_A_NOTEBOOK = 60  # as many as pandas shows


@dataclass(frozen=True)
class HtmlRenderer:
    """Draws blocks as HTML, with all text escaped.

    Attributes:
        spelling: How the options in a message are written.
        most_rows: The most rows that any table shows.
        offers_csv: Whether each table is followed by a link that downloads all of its rows.
    """

    spelling: Spelling
    most_rows: int | None = None
    offers_csv: bool = False

    def draw(self, blocks: Iterable[Block]) -> str:
        """Return the HTML of the blocks, in order."""
        return "".join(map(self._block, blocks))

    def _block(self, block: Block) -> str:
        match block:
            case Heading(text, level):
                return f"<h{level}>{escape(text)}</h{level}>"
            case Paragraph(text, tone):
                return f'<p class="{tone}">{self._text(text)}</p>' if text else ""
            case Facts():
                return self._block(Paragraph(block.text, "aside"))
            case Findings():
                items = "".join(f"<li>{self._text(finding.message)}</li>" for finding in block.distinct())
                return f"<ul>{items}</ul>" if items else ""
            case ResultTable():
                return self._table(block) if len(block) else ""
        assert_never(block)

    def _text(self, text: str) -> str:
        return escape(spell(text, self.spelling))

    def _table(self, table: ResultTable) -> str:
        shown = table.head(self.most_rows)
        body = "".join(_row("td", cells) for cells in shown.text_rows())
        parts = [
            self._block(Paragraph(table.title)),
            f"<table><thead>{_row('th', table.headings)}</thead><tbody>{body}</tbody></table>",
        ]
        if len(shown) < len(table):
            rest = "The CSV" if self.offers_csv else "to_dict()"
            note = f"These are the first {len(shown):,} rows of {len(table):,}. {rest} has them all."
            parts.append(self._block(Paragraph(note, "aside")))
        if self.offers_csv:
            parts.append(csv_link(table.frame(), table.name))
        return "".join(parts)


IN_A_REPORT = HtmlRenderer(in_a_document, offers_csv=True)


def notebook_html(blocks: Iterable[Block]) -> str:
    """Return the blocks as the output of a notebook cell, in the notebook's own style."""
    drawn = HtmlRenderer(in_python, ROWS_IN_A_NOTEBOOK).draw(blocks)
    # These classes keep MathJax from typesetting a name such as $x$.
    return f'<div class="mathjax_ignore tex2jax_ignore">{drawn}</div>'


def csv_link(frame: "pd.DataFrame", name: str) -> str:
    """Return a link that holds the whole frame, and downloads it as NAME.csv."""
    encoded = base64.b64encode(csv_text(frame).encode("utf-8-sig", "replace")).decode()
    return f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{encoded}">CSV</a>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
