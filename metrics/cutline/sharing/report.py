"""`cutline.report`."""

import os
import warnings
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from cutline.api.evaluate import with_warnings
from cutline.api.predictions import Predictions, dataset_of
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, ThresholdsLike, opened, with_recorded_population
from cutline.data.population import GIVEN_AS_VALUES, Column, Population
from cutline.diagnosis.study import Study
from cutline.errors import InputError
from cutline.render.report import report_page
from cutline.rule.thresholds import Thresholds
from cutline.sharing.sliders_page import sliders_page
from cutline.tuning.current import CurrentTuning
from cutline.workspace.files import OpenFiles
from cutline.workspace.goal_settings import GoalSettings
from cutline.workspace.saving import load_thresholds
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import WorkspaceState
from cutline.writing import refuse_overwriting, write_text

NOT_HTML = (".pdf", ".docx", ".doc", ".pptx", ".xlsx", ".png", ".jpg")  # no program would open HTML under these names


class ReportText(str):
    """The HTML of a report. A notebook shows the page, and not its megabytes of source."""

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 700px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self)}"></iframe>'

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(f"<Report: {len(self):,} characters of HTML>")


def report(
    predictions: Predictions,
    thresholds: ThresholdsLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    test: Predictions | None = None,
    weight: Column | None = None,
    examples: bool = False,
    sliders: bool = False,
) -> str:
    """Return a report as the text of one self-contained HTML page. A notebook shows it as the page.

    Args:
        predictions: Scores with their truth. Any weights and prevalence that the thresholds record are applied.
        thresholds: As for `evaluate`.
        out: A file to write the page to.
        test: Held-out rows, whose metrics are reported too.
        weight: A column's name, or one weight for each row, to use in place of the recorded weights.
        examples: List the most confident mistakes. Without this, nothing from any row is in the page.
        sliders: Return a small page in which the reader moves the thresholds and saves them, in place of the report.
            docs/sharing.md describes it.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> cutline.report(val, 0.3, out="report.html")[:15]
        '<!doctype html>'
    """
    dataset, given = dataset_of(predictions), opened(thresholds)
    test_dataset = None if test is None else dataset_of(test)
    if out is not None:
        check_name(out)
        test_files = test_dataset.reading.files if test_dataset else ()
        refuse_overwriting(out, [thresholds, *dataset.reading.files, *test_files])
    decisions = with_warnings(report_decisions(dataset, given, weight))
    title = Path(dataset.reading.files[0]).name if dataset.reading.files else "Predictions"
    study = Study(title, decisions.dataset.unweighted, test_dataset)
    html = page_of(study, decisions, given if isinstance(given, Thresholds) else None, examples, sliders)
    if out is not None:
        write_text(out, html)
    return ReportText(html)


def page_of(study: Study, decisions: Decisions, chosen: Thresholds | None, examples: bool, sliders: bool) -> str:
    """Return the report, or the page of `sliders`. `chosen` is the thresholds file that `decisions` applies, if any."""
    if not sliders:
        return report_page(study, CurrentTuning(decisions, chosen), examples)
    dataset = decisions.dataset
    files = OpenFiles(replace(study, data=dataset.unweighted))
    if chosen is None:
        state = WorkspaceState(files, Sliders.of(dataset, decisions.rule))
    else:
        state = load_thresholds(files, chosen, GoalSettings())[0].with_population(dataset.population)
    return sliders_page(state, examples, decisions.notes)


def report_decisions(dataset: Dataset, given: ThresholdsLike, weight: Column | None) -> Decisions:
    """Apply thresholds to the rows, with the weights and prevalence that they record. `weight` replaces the weights."""
    if not isinstance(given, Thresholds):
        return Decisions.of(dataset, given).with_population(Population(weight))
    settings = given.record.settings
    if weight is not None or settings.weight != GIVEN_AS_VALUES:
        return with_recorded_population(dataset, given, weight)
    # The weights were never a column, so none is missing from this data. Report without them, and say so.
    without_weights = Thresholds(given.rule, replace(given.record, settings=replace(settings, weight=None)))
    decisions = with_recorded_population(dataset, without_weights)
    doubt = "The thresholds were tuned with weights that were given as values. These metrics are without them."
    return replace(decisions, doubts=(*decisions.doubts, doubt))


def check_name(out: str | os.PathLike[str]) -> None:
    """Check the report's file name. Refuse a suffix in `NOT_HTML`, and warn of any other suffix that is not HTML's."""
    suffix, remedy = Path(out).suffix.lower(), "End the name with .html; a browser can print it to PDF."
    if suffix in NOT_HTML:
        raise InputError(f"{out}: the report is HTML, not {suffix[1:].upper()}. {remedy}")
    if suffix not in ("", ".html", ".htm"):
        warnings.warn(f"{out}: the report is HTML, whatever its name. {remedy}", UserWarning, stacklevel=3)
