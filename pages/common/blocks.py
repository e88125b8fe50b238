"""Draws the blocks that a result is made of: its sentences, findings and tables."""

from collections.abc import Iterable

from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable
from pages.common.display import show_text
from pages.common.findings import show_findings
from pages.common.tables import show_result_table


def show_blocks(blocks: Iterable[Block]) -> None:
    """Draw the blocks of a result from top to bottom. An empty block is skipped."""
    for block in blocks:
        match block:
            case Heading():
                show_text(block.text, "title")
            case Paragraph() if block.text:
                show_text(block.text, block.tone)
            case Facts() if block.values:
                show_text(" · ".join(f"{name}: {value}" for name, value in block.values.items()))
            case Findings():
                show_findings(block.findings)
            case ResultTable() if len(block):
                show_result_table(block)
