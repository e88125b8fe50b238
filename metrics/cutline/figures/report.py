"""One self-contained HTML file, for a colleague who was not there."""

import base64
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from cutline.core.decisions import Decisions
from cutline.diagnosis.examples import examples
from cutline.diagnosis.loss_history import parting_step
from cutline.diagnosis.overfitting import gaps
from cutline.diagnosis.verdicts import Bands
from cutline.evaluation import Evaluation
from cutline.figures import bars, curves, heatmaps, tables
from cutline.figures.style import Chart
from cutline.phrases import heading
from cutline.rule.thresholds import Thresholds
from cutline.study import Study, how_read
from cutline.tuning.claims import with_claims
from cutline.writing import csv_text

POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
MOST_BARS, MOST_CURVES = 30, 6


def _download(frame: Any, name: str) -> str:
    encoded = base64.b64encode(csv_text(frame).encode("utf-8-sig", "replace")).decode()
    return f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{encoded}">CSV</a>'


def _table(frame: Any, name: str, ours: bool = True) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return "-" if np.isnan(value) else f"{value:.3f}"
        return f"{value:,}" if isinstance(value, int) else escape(str(value))

    head = "".join(f"<th>{escape(heading(column) if ours else column)}</th>" for column in frame.columns)
    body = "".join(f"<tr>{''.join(f'<td>{cell(v)}</td>' for v in row)}</tr>" for row in frame.itertuples(index=False))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{_download(frame, name)}"


def _figure(chart: Chart, number: int) -> str:
    chart.figure.update_layout(template="plotly_white", width=700)
    chart.figure.update_traces(textfont_color="#1f2430", selector={"type": "heatmap"})
    config = {"displayModeBar": False}
    drawn = chart.figure.to_html(full_html=False, include_plotlyjs=False, div_id=f"chart-{number}", config=config)
    return f"<figure>{drawn}{_download(chart.table, chart.title)}</figure>"


def _charts(study: Study, decisions: Decisions) -> Iterator[Chart]:
    data, counts = decisions.dataset, decisions.counts
    commonest = np.argsort(-counts.support, kind="stable")
    yield bars.rate_bars(data.names, counts, np.sort(commonest[:MOST_BARS]))
    if data.kind is not None:
        labels = [curves.MICRO] * (len(data.names) > 1) + commonest[: MOST_CURVES - 1].tolist()
        subjects = [curves.Subject.of(data, label, counts) for label in labels]
        yield curves.precision_recall(subjects, 480, no_skill=data.has_negatives)
        if data.has_negatives:
            yield curves.roc(subjects, 480)
        if data.task == "multiclass":
            yield curves.accuracy_against_coverage(data, counts)
        elif len(data.names) == 1:
            yield curves.against_threshold(data, 0, now=float(decisions.thresholds[0]))
    yield heatmaps.two_by_twos(data, counts, np.sort(commonest[: MOST_BARS + 2]), as_share=False)
    if data.has_rows and len(data.names) > 1:
        yield heatmaps.label_against_label(decisions.confusion(), as_share=False)
    if study.history is not None:
        yield bars.loss_curves(study.history, parting_step(study.history))


def _examples(decisions: Decisions) -> Iterator[str]:
    counts = decisions.counts
    yield "<h2>The most confident mistakes</h2>"
    for label in np.argsort(-(counts.fp + counts.fn), kind="stable")[:10].tolist():
        for outcome, what in (("fp", "wrongly flagged"), ("fn", "missed")):
            total, frame = examples(decisions, label, outcome, nearest=False, most=5)
            if total:
                name = escape(decisions.dataset.names[label])
                yield f"<h3>{name}: {total:,} {what}</h3>{_table(frame, what, ours=False)}"


def report_html(
    study: Study,
    decisions: Decisions,
    tuned: Thresholds | None,
    with_examples: bool,
    bands: Bands | None = None,
) -> str:
    """Nothing from any row is in it, unless `with_examples`."""
    data, bands = decisions.dataset, bands or Bands()
    counts, chosen = decisions.counts, with_claims(decisions, tuned)
    verdicts = tables.verdict_table(decisions, bands)
    on_test = Evaluation(study.on_test(decisions)).to_dict() if study.test else None
    sets = {"these rows": counts.averages(), **({"test file": on_test} if on_test else {})}
    averages = [
        {"average": f"{mean}, {name}", **{rate: one[mean][rate] for rate in ("precision", "recall", "f1")}}
        for name, one in sets.items()
        for mean in ("macro", "micro")
    ]
    findings = [one.message for one in study.findings(decisions) if with_examples or one.code != "unmatched-rows"]
    findings += [one["message"] for one in chosen.findings]
    parts = [
        f"<h1>{escape(study.title)}</h1>",
        f'<p class="aside">{escape("; ".join(f"{name}: {value}" for name, value in how_read(data).items()))}</p>',
        f'<h2>Verdict</h2><p class="verdict">{escape(tables.verdict_sentence(verdicts))}</p>',
        _table(pd.DataFrame(averages), "averages"),
        '<p class="aside">A label is flagged when its score is above its threshold. Precision is the share of flags '
        "that are right; recall is the share of true cases that are found; F1 balances the two. Macro averages the "
        f"labels, and micro pools them. Good: all three above {bands.good:g}, and accuracy above {bands.accuracy:g}. "
        f"Poor: any of the three under {bands.poor:g}.</p>",
        "<h2>Findings</h2>"
        + (
            f"<ul>{''.join(f'<li>{escape(one)}</li>' for one in findings)}</ul>"
            if findings
            else "<p>Nothing stands out.</p>"
        ),
        "<h2>What to expect on new rows</h2>",
    ]
    if "macro" in chosen.expected:
        parts += [
            _table(tables.expected_table(chosen, on_test), "expected"),
            _table(tables.tuned_table(chosen), "tuned"),
        ]
    else:
        parts.append(
            "<p>These thresholds did not come from <code>cutline tune</code>, so there is no held-out estimate. "
            "If they were chosen by looking at these rows, the figures here flatter them.</p>"
        )
    parts += ["<h2>Thresholds and figures</h2>", _table(verdicts, "labels")]
    if study.training and study.training.dataset:
        parts += ["<h2>Against the training rows</h2>", _table(gaps(decisions, study.training.dataset), "training")]
    many = f'<p class="aside">Of the {len(data.names):,} labels, the commonest are drawn.</p>' * (
        len(data.names) >= MOST_CURVES
    )
    parts += ["<h2>Charts</h2>" + many, *(_figure(chart, at) for at, chart in enumerate(_charts(study, decisions)))]
    parts += _examples(decisions) if with_examples else ()
    css = files("cutline.figures").joinpath("report.css").read_text(encoding="utf-8")
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}">'
        f"<title>cutline: {escape(study.title)}</title><style>{css}</style><script>{get_plotlyjs()}</script></head>"
        f"<body>{''.join(parts)}</body></html>"
    )
