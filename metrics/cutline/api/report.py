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
from cutline.data.decisions import Decisions, ThresholdsLike, as_recorded, opened
from cutline.data.population import GIVEN_AS_VALUES, Column, Population
from cutline.diagnosis.study import Study
from cutline.errors import InputError
from cutline.render.report import report_html
from cutline.rule.thresholds import Thresholds
from cutline.writing import refuse_overwriting, write_text

NOT_TEXT = (".pdf", ".docx", ".doc", ".pptx", ".xlsx", ".png", ".jpg")  # no program would open HTML under these names


class Page(str):
    """HTML text. A notebook shows the page, and not its megabytes of source."""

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
) -> str:
    """One self-contained HTML page, as text. A notebook shows it as the page.

    Args:
        predictions: Scores with their truth. The rows stand for the population that the thresholds record.
        thresholds: As for `evaluate`.
        out: Where to write it too.
        test: Other rows to report on.
        weight: In place of the weights that the thresholds record.
        examples: List the most confident mistakes. Without this, nothing from any row is in the page.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> cutline.report(val, 0.3, out="report.html")[:15]
        '<!doctype html>'
    """
    dataset, given = dataset_of(predictions), opened(thresholds)
    others = None if test is None else dataset_of(test)
    files = [name for one in (dataset, others) if one for name in one.reading.get("files", ())]
    if out is not None:
        check_name(out)
        refuse_overwriting(out, [thresholds, *files])
    decisions = with_warnings(for_the_report(dataset, given, weight))
    study = Study(Path(dataset.reading.get("files", ["Predictions"])[0]).name, decisions.dataset.unweighted, others)
    html = report_html(study, decisions, given if isinstance(given, Thresholds) else None, examples)
    if out is not None:
        write_text(out, html)
    return Page(html)


def for_the_report(dataset: Dataset, given: ThresholdsLike, weight: Column | None) -> Decisions:
    if not isinstance(given, Thresholds):
        return Decisions.of(dataset, given).with_population(Population(weight))
    if weight is None and given.record.settings.get("weight") == GIVEN_AS_VALUES:  # no column can be missing
        original = Thresholds(given.rule, replace(given.record, settings={**given.record.settings, "weight": None}))
        decisions = as_recorded(dataset, original)
        doubt = "The thresholds were tuned with weights that were given as values, and these figures are without them."
        return replace(decisions, doubts=(*decisions.doubts, doubt))
    return as_recorded(dataset, given, weight)


def check_name(out: str | os.PathLike[str]) -> None:
    suffix, remedy = Path(out).suffix.lower(), "End the name with .html; a browser can print it to PDF."
    if suffix in NOT_TEXT:
        raise InputError(f"{out}: the report is HTML, not {suffix[1:].upper()}. {remedy}")
    if suffix not in ("", ".html", ".htm"):
        warnings.warn(f"{out}: the report is HTML, whatever its name. {remedy}", UserWarning, stacklevel=3)
