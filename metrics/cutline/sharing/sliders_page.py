"""The sliders in one HTML file, which works offline and saves the reader's choice as a thresholds file."""

import json
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.limits import SLIDERS_FILE_LABELS
from cutline.messages import in_a_document, spell
from cutline.phrases import counted, listing, quoted
from cutline.render.blocks import Paragraph
from cutline.render.evaluation import MAIN_METRICS_IN_WORDS
from cutline.render.finding_lines import finding_lines
from cutline.render.html import report_html
from cutline.render.report import examples_section, findings_to_share
from cutline.sharing.sliders_data import sliders_data
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.workspace.browser import linked_module
from cutline.workspace.estimates import has_a_joint_tuning
from cutline.workspace.goal_menu import goal_in_words
from cutline.workspace.state import WorkspaceState

FOLDER = Path(__file__).parent / "browser"
# These findings change what the counts mean, so they are shown whatever their severity.
ABOUT_THE_COUNTS = ("unknown-truth", "weighted-sample", "summary")


def obstacle_to_sliders(state: WorkspaceState) -> str | None:
    """Return why a file of sliders cannot be made from this data and these thresholds, or None if it can."""
    data, rule = state.data, state.sliders.rule
    if data.kind is None:
        return "these spans have no scores, so a file of sliders would have nothing to move."
    if len(data.names) > SLIDERS_FILE_LABELS:
        return (
            f"a file of sliders holds at most {SLIDERS_FILE_LABELS:,} labels, and this data has {len(data.names):,}. "
            "Share the report instead, or keep only the labels that the reader should decide."
        )
    if rule.slices:
        return (
            f"a file of sliders has one threshold for each label, and these thresholds differ by {quoted(rule.by)}. "
            "Share the report instead, or choose thresholds without slices."
        )
    if biased := labels_with_biased_truth(data):
        return (
            f"a file of sliders would mislead: for {listing([data.names[label] for label in biased])}, whether a row "
            "has truth depends on its score, so the misses cannot be counted. Label rows of all scores."
        )
    return None


def sliders_page(state: WorkspaceState, with_examples: bool, notes: Sequence[Finding] = ()) -> str:
    """Return the text of an HTML file whose sliders open at the thresholds of `state`.

    Args:
        with_examples: Whether to list the most confident mistakes. If False, the file quotes no row of the data.
        notes: Findings from matching the thresholds to the data, which `state` does not keep.
    """
    if obstacle := obstacle_to_sliders(state):
        raise InputError(obstacle)
    data = json.dumps(sliders_data(state, with_examples), separators=(",", ":"), allow_nan=False)
    return Template((FOLDER / "page.html").read_text(encoding="utf-8")).substitute(
        title=escape(state.study.title),
        style=(FOLDER / "page.css").read_text(encoding="utf-8"),
        introduction=report_html(map(Paragraph, _introduction(state))),
        findings=_findings_html(state, with_examples, notes),
        metrics=escape(MAIN_METRICS_IN_WORDS),
        examples=_examples_html(state) if with_examples else "",
        # A label's name may hold "</script>" or "<!--", either of which would break the element that holds the data.
        data=data.replace("<", "\\u003c"),
        script=linked_module(FOLDER / "page.js"),
    )


def _introduction(state: WorkspaceState) -> list[str]:
    """Return the paragraphs that tell a newcomer what the sliders do, and what they count."""
    return [" ".join(_how_it_decides(state)), " ".join(_what_is_counted(state))]


def _how_it_decides(state: WorkspaceState) -> Iterator[str]:
    data = state.data
    side, stricter = ("under", "lower") if data.spec.lower_is_positive else ("above", "higher")
    if data.has_label_sets:
        rule = "gives each row a score for each label, and flags the label"
    elif data.has_exclusive_labels:
        rule = "gives each row a score for each class, and flags the top class"
    else:
        rule = f"gives each {'possible entity' if data.has_spans else 'row'} a score, and flags it"
    yield f"The model {rule} if the score is {side} the threshold."
    yield f"A {stricter} threshold means fewer false alarms and more misses."
    if state.sliders.rule.has_review:
        yield "A score between a slider's two handles goes to a person for review."
    yield "Move the sliders, then save your choice and send it back."


def _what_is_counted(state: WorkspaceState) -> Iterator[str]:
    data, records = state.data, state.current_tuning.records
    yield f"The counts come from {counted(data.rows, 'row')}."
    if weighting := data.population.in_words():
        yield f"They are weighted to represent production ({weighting}), and then rounded."
    yield "A threshold that is chosen by looking at them usually does somewhat worse on new data."
    goals = {record.goal if record and record.expected else None for record in records}
    if len(goals) == 1 and (goal := goals.pop()):
        yield f"The opening thresholds were tuned for {goal_in_words(goal)}."
    if has_a_joint_tuning(state):
        yield "Their goal is for all labels together, and this page does not test whether it still holds after a move."


def _findings_html(state: WorkspaceState, with_examples: bool, notes: Sequence[Finding]) -> str:
    """Return the serious findings, each as a short line that unfolds to its whole message."""
    evaluation = state.study.evaluate(state.decisions, state.goal_results)
    of_tuning = state.current_tuning.thresholds.record.findings
    found = findings_to_share(most_severe_first([*evaluation.findings, *of_tuning, *notes]), with_examples)
    serious = [finding for finding in found if finding.severity != "note" or finding.code in ABOUT_THE_COUNTS]
    lines = []
    for line in finding_lines(serious):
        messages = "".join(f"<p>{escape(spell(message, in_a_document))}</p>" for message in line.messages)
        lines.append(f'<details class="{line.severity}"><summary>{escape(line.text)}</summary>{messages}</details>')
    return f"<h2>What to know about the data and the opening thresholds</h2>{''.join(lines)}" if lines else ""


def _examples_html(state: WorkspaceState) -> str:
    heading, *tables = examples_section(state.decisions)
    note = Paragraph("These are mistakes at the opening thresholds. They do not follow the sliders.", "aside")
    return report_html([heading, note, *tables])
