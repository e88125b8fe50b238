"""The sentences and tables about whole rows of multi-label data, for the terminal, the pages and the report."""

import numpy as np

from cutline.diagnosis.evaluation import Evaluation
from cutline.diagnosis.whole_rows import WholeRows
from cutline.measures.joint_metrics import ANY_FLAGGED, ANY_FPR, ANY_RECALL, HARMLESS_IN_WORDS
from cutline.phrases import counted, share_text
from cutline.render.blocks import ResultTable, TableColumn

TOGETHER = "All labels together"  # the heading of these results
CONTRIBUTIONS_IN_WORDS = "If a label were switched off, these are the rows that would no longer be blocked."


def whole_rows_sentence(evaluation: Evaluation) -> str:
    """Return the shares of rows that any label flags: of all, of the harmless and of the harmful. It may be ""."""
    if evaluation.whole_rows is None:
        return ""
    joint = evaluation.whole_rows.joint
    kinds = {'rows with no true label ("harmless")': ANY_FPR, "others": ANY_RECALL}
    shares = {words: joint.known_value(metric) for words, metric in kinds.items()}
    known = [f"{share_text(share)} of the {words}" for words, share in shares.items() if not np.isnan(share)]
    flagged = f"Together, the labels flag {share_text(joint.value(ANY_FLAGGED))} of all rows"
    return f"{flagged}: {', and '.join(known)}." if len(known) == len(kinds) else f"{flagged}."


def whole_rows_note(whole_rows: WholeRows) -> str:
    """Return what harmless, harmful and blocked mean, and how many rows could not be counted."""
    if not whole_rows.rows_left_out:
        return HARMLESS_IN_WORDS
    left_out = counted(whole_rows.rows_left_out, "row")
    return f"{HARMLESS_IN_WORDS} The table leaves out {left_out} in which some label's truth is unknown."


def rows_table(whole_rows: WholeRows) -> ResultTable:
    """Return the 2x2 of rows: harmful and harmless against blocked and passed."""
    tp, fp, fn, tn = (count.item() for count in whole_rows.counts)
    shares = [whole_rows.joint.known_value(metric) for metric in (ANY_RECALL, ANY_FPR)]
    columns = [
        TableColumn("rows", ["harmful", "harmless"]),
        TableColumn("blocked", [tp, fp]),
        TableColumn("passed", [fn, tn]),
        TableColumn("share blocked", shares, share_text),
    ]
    return ResultTable(columns, "whole rows")


def contribution_table(whole_rows: WholeRows) -> ResultTable:
    """Return a table of what each label alone adds. The labels that block the most harmless rows come first."""
    harmful, harmless = whole_rows.contributions
    columns = [
        TableColumn("label", whole_rows.joint.dataset.names),
        TableColumn("harmful rows that only it catches", harmful),
        TableColumn("harmless rows that only it blocks", harmless),
    ]
    return ResultTable(columns, "what each label adds", "What each label alone adds").take(
        np.lexsort((-harmful, -harmless))
    )
