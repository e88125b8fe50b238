"""Reads each label's verdict from every surface that shows one."""

import html
import io
import re
from pathlib import Path

import pandas as pd

import cutline
from cutline.render.evaluation import verdict_table
from cutline.writing import csv_text


def flags_of(population):
    return [word for key, value in population.items() for word in (f"--{key}", value)]


def same_verdicts(cli, predictions, data_file, thresholds_file, population):
    """Assert that Python, the command, the page, the page's CSV and the report agree. Return the verdicts by label."""
    chosen = cutline.Thresholds.load(thresholds_file)
    verdicts = cutline.evaluate(predictions, chosen, **population).per_label.verdict.to_dict()
    command = ("evaluate", data_file, "--thresholds", thresholds_file, *flags_of(population))
    evaluation = cutline.show(predictions, chosen)._workspace.evaluation()
    page, download = verdict_table(evaluation).frame(), csv_text(evaluation.per_label.reset_index())
    assert cli("report", data_file, "--thresholds", thresholds_file, "--out", "report.html").status == 0
    report = html.unescape(Path("report.html").read_text(encoding="utf-8").split("Thresholds and metrics")[-1])
    printed = " ".join(cli(*command).out.split())
    in_json = {label["name"]: label["verdict"] for label in cli(*command, "--json").json["labels"]}
    surfaces = {
        "JSON": in_json,
        "page": dict(zip(page.label, page.verdict, strict=True)),
        "CSV": pd.read_csv(io.StringIO(download), dtype=str).set_index("name").verdict.to_dict(),
        "report": {name: re.search(rf">{name}</t[dh]>\s*<td[^>]*>([^<]*)<", report)[1] for name in in_json},
    }
    if len(verdicts) == 1:  # a file and an array may give the only label different names
        surfaces = {name: dict(zip(verdicts, shown.values(), strict=True)) for name, shown in surfaces.items()}
    assert surfaces == dict.fromkeys(surfaces, verdicts)
    assert all(verdict in printed for verdict in verdicts.values())
    return verdicts
