"""`cutline.report`."""

import os
from html import escape
from pathlib import Path
from typing import Any

from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions, ThresholdsLike, as_recorded, opened
from cutline.core.population import Column, Population
from cutline.errors import InputError
from cutline.evaluation import with_warnings
from cutline.figures.report import report_html
from cutline.predictions import Predictions, dataset_of
from cutline.rule.thresholds import Thresholds
from cutline.study import Study
from cutline.writing import refuse_overwriting, write_text

OTHER_FORMATS = (".pdf", ".docx", ".doc", ".pptx", ".xlsx", ".md", ".tex", ".png", ".svg", ".csv", ".json")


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
    """One self-contained HTML page about `predictions` at `thresholds`, which is written to `out` if given.

    `thresholds` are as for `evaluate`; the rows stand for the population that they record, with `weight` in place of
    its weights. `test` holds other rows to report on. Nothing from any row is in the page, unless `examples`.
    """
    dataset, given = dataset_of(predictions), opened(thresholds)
    others = None if test is None else dataset_of(test)
    files = [name for one in (dataset, others) if one for name in one.reading.get("files", ())]
    if out is not None:
        refuse_other_formats(out)
        refuse_overwriting(out, [thresholds, *files])
    decisions = with_warnings(for_the_report(dataset, given, weight))
    study = Study(Path(dataset.reading.get("files", ["Predictions"])[0]).name, decisions.dataset.raw, others)
    html = report_html(study, decisions, given if isinstance(given, Thresholds) else None, examples)
    if out is not None:
        write_text(out, html)
    return Page(html)


def for_the_report(dataset: Dataset, given: ThresholdsLike, weight: Column | None) -> Decisions:
    if isinstance(given, Thresholds):
        return as_recorded(dataset, given, weight)
    return Decisions.of(dataset, given).standing_for(Population(weight))


def refuse_other_formats(out: str | os.PathLike[str]) -> None:
    if (suffix := Path(out).suffix.lower()) in OTHER_FORMATS:
        raise InputError(
            f"{out}: the report is HTML, not {suffix[1:].upper()}. End the name with .html; "
            "a browser can print it to PDF."
        )
