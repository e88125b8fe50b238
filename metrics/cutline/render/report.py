"""One self-contained HTML file, for a colleague who was not there."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.diagnosis.examples import examples
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import SliceMetrics, label_columns
from cutline.diagnosis.overfitting import gaps, parting_step
from cutline.diagnosis.study import Study, how_read
from cutline.diagnosis.verdicts import Bands
from cutline.finding import Finding, most_severe_first
from cutline.measures.counts import RATES
from cutline.phrases import heading, listing, rough_text, threshold_text
from cutline.render import tables
from cutline.render.charts import bars, curves, heatmaps
from cutline.render.charts.style import Chart
from cutline.render.paper_table import estimate
from cutline.rule.thresholds import Thresholds
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.claims import was_tuned_on, with_claims
from cutline.tuning.goals import Fixed
from cutline.tuning.headline import headline
from cutline.tuning.outcome import Review, review_sentence
from cutline.tuning.result_tables import label_table, rival_table
from cutline.writing import csv_text

POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
MOST_BARS, MOST_CURVES, MOST_SLICE_ROWS = 30, 6, 60  # what a printed page holds
QUOTE_ROWS = ("unmatched-rows",)  # findings that name ids


def _download(frame: Any, name: str) -> str:
    encoded = base64.b64encode(csv_text(frame).encode("utf-8-sig", "replace")).decode()
    return f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{encoded}">CSV</a>'


def _table(frame: Any, name: str, ours: bool = True, whole: Any = None) -> str:
    """`whole` is for the download, if only a part is shown."""

    def cell(value: Any) -> str:
        if value is None:
            return "-"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return "-" if np.isnan(value) else f"{value:.3f}" if ours else repr(value)
        return f"{value:,}" if isinstance(value, int) else escape(str(value))

    download = _download(frame if whole is None else whole, name)
    head = "".join(f"<th>{escape(heading(column) if ours else column)}</th>" for column in frame.columns)
    body = "".join(f"<tr>{''.join(f'<td>{cell(v)}</td>' for v in row)}</tr>" for row in frame.itertuples(index=False))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{download}"


def _text_table(table: tuple[list[str], list[list[str]]], name: str) -> str:
    return _table(pd.DataFrame(table[1], columns=table[0]), name, ours=False)


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if text else ""


def _figure(chart: Chart, number: int) -> str:
    chart.figure.update_layout(template="plotly_white", width=700)
    chart.figure.update_traces(textfont_color="#1f2430", selector={"type": "heatmap"})
    config = {"displayModeBar": False}
    drawn = chart.figure.to_html(full_html=False, include_plotlyjs=False, div_id=f"chart-{number}", config=config)
    which = f'href="#" data-chart="chart-{number}" data-name="{escape(chart.title)}"'
    pictures = "".join(f' <a {which} data-format="{kind}">{kind.upper()}</a>' for kind in ("svg", "png"))
    return f"<figure>{drawn}{_download(chart.table, chart.title)}{pictures}</figure>"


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
                shown = frame.assign(score=frame["score"].map(rough_text))
                yield f"<h3>{name}: {total:,} {what}</h3>{_table(shown, what, ours=False, whole=frame)}"


def _verdict(report: "_Report") -> Iterator[str]:
    decisions, goals, bands = report.decisions, report.goals, report.bands
    yield "<h2>Verdict</h2>"
    yield _paragraph(headline(report.chosen.expected), "verdict")
    on_these_rows = "aside" if "macro" in report.chosen.expected else "verdict"
    yield _paragraph(goals.to_dict()["message"] if goals else "", on_these_rows)
    yield _paragraph(
        review_sentence(Review.of(decisions).to_dict()) if decisions.rule.has_review else "", on_these_rows
    )
    yield _paragraph(tables.verdict_sentence(report.verdicts), "verdict")
    if not labels_with_biased_truth(decisions.dataset):
        yield _table(
            _averages({"these rows": decisions, **({"test file": report.on_test} if report.on_test else {})}),
            "averages",
        )
    side = "under" if decisions.dataset.spec.lower_is_positive else "above"
    means = " Macro averages the labels, and micro pools them." * (len(decisions.dataset.names) > 1)
    by_goal = " A label that was tuned for another goal is judged by that." * bool(goals and goals.are_not_f1.any())
    yield _paragraph(
        f"A label is flagged when its score is {side} its threshold. Precision is the share of flags that are right; "
        f"recall is the share of true cases that are found; F1 balances the two.{means} Good: all three above "
        f"{bands.good:g}, and accuracy above {bands.accuracy:g}. Poor: any of the three under {bands.poor:g}.{by_goal}",
        "aside",
    )


def _averages(sets: Mapping[str, Decisions]) -> Any:
    rows = []
    for name, decisions in sets.items():
        averages = decisions.dataset.averages(decisions.counts)
        titles = (
            {"macro": name}
            if len(decisions.dataset.names) == 1
            else {mean: f"{mean}, {name}" for mean in ("macro", "micro")}
        )
        rows += [{"figures of": title, **averages[mean]} for mean, title in titles.items()]
    return pd.DataFrame(rows)


def _findings(report: "_Report", with_examples: bool) -> Iterator[str]:
    found = [*report.study.findings(report.decisions, report.goals), *map(Finding.from_dict, report.chosen.findings)]
    told = dict.fromkeys(one.message for one in most_severe_first(found) if with_examples or one.code not in QUOTE_ROWS)
    yield "<h2>Findings</h2>"
    yield f"<ul>{''.join(f'<li>{escape(one)}</li>' for one in told)}</ul>" if told else "<p>Nothing stands out.</p>"


def _expected(report: "_Report") -> Iterator[str]:
    chosen, tuned = report.chosen, report.tuned
    yield "<h2>What to expect on new rows</h2>"
    if "macro" in chosen.expected:
        yield _text_table(rival_table(chosen, report.on_test), "expected")
    elif "labels" in chosen.expected:
        moved = [label.name for label in chosen.labels if not label.expected]
        yield _paragraph(
            f"The estimates below hold for the labels that are as they were tuned, and not for {listing(moved)}."
        )
    elif tuned is not None and tuned.expected and not was_tuned_on(report.decisions, tuned):
        yield _paragraph(
            "These thresholds were tuned on other scores, or for another population, so what was expected of them is "
            "not repeated here. The figures in this report are what they score on these rows."
        )
    else:
        yield _paragraph(
            "These thresholds are not the tuner's, so there is no held-out estimate. If they were chosen by looking at "
            "these rows, the figures here flatter them."
        )
    if "labels" in chosen.expected:
        yield _text_table(label_table(chosen), "tuned")


def _labels(report: "_Report") -> Iterator[str]:
    decisions, training = report.decisions, report.study.training
    yield "<h2>Thresholds and figures</h2>" + _table(report.verdicts, "labels")
    if decisions.rule.has_review:
        columns = label_columns(decisions)
        titles = {
            "review_positives": "positives in review",
            "review_negatives": "negatives in review",
            "missed": "missed by both",
        }
        band = {"label": columns["name"], "review threshold": map(threshold_text, columns["review_threshold"])}
        yield "<h2>Review</h2>" + _table(
            pd.DataFrame(band | {title: columns[key] for key, title in titles.items()}), "review"
        )
    if decisions.slice_of_row is not None:
        yield from _slices(decisions, decisions.slice_of_row)
    if training and training.dataset:
        yield "<h2>Against the training rows</h2>" + _table(gaps(decisions, training.dataset), "training")


def _slices(decisions: Decisions, slice_of_row: Array) -> Iterator[str]:
    rule = decisions.rule
    rows = [
        {
            "slice": one["name"] or "(all others)",
            "label": label["name"],
            "threshold": threshold_text(label["threshold"]),
            "support": label["support"],
            **{rate: estimate(label, rate) for rate in RATES},
        }
        for one in SliceMetrics(decisions, Slicing(rule.by, rule.slices, slice_of_row)).to_list()
        for label in one["labels"]
    ]
    frame = pd.DataFrame(rows)
    yield f"<h2>By {escape(rule.by or 'slice')}</h2>"
    if len(frame) > MOST_SLICE_ROWS:
        yield _paragraph(f"The {MOST_SLICE_ROWS} with the most positives, of {len(frame):,}. The CSV has all.", "aside")
    yield _table(frame.nlargest(MOST_SLICE_ROWS, "support").sort_index(), "slices", whole=frame)


@dataclass(frozen=True, eq=False)
class _Report:
    study: Study
    decisions: Decisions
    tuned: Thresholds | None  # as they were given
    bands: Bands

    @cached_property
    def chosen(self) -> Thresholds:
        """With only the claims that hold of these decisions."""
        return with_claims(self.decisions, self.tuned)

    @cached_property
    def goals(self) -> GoalResults | None:
        """A label keeps its goal on other rows, but not once its threshold has been moved."""
        if (
            self.tuned is None
            or (goals := GoalResults.if_tuned(Decisions.of(self.decisions.dataset, self.tuned), self.tuned)) is None
        ):
            return None
        unmoved = goals.decisions.cuts == self.decisions.cuts
        kept = [goal if same else Fixed("fixed", 0.0) for goal, same in zip(goals.goals, unmoved, strict=True)]
        return replace(goals, decisions=self.decisions, goals=kept) if unmoved.any() else None

    @cached_property
    def on_test(self) -> Decisions | None:
        return None if self.study.test is None else self.study.on_test(self.decisions)

    @cached_property
    def verdicts(self) -> Any:
        unmet = [at for at, label in enumerate(self.chosen.record.labels) if label.status == "unmet"]
        return tables.verdict_table(self.decisions, self.bands, self.goals, unmet)


def report_html(
    study: Study, decisions: Decisions, tuned: Thresholds | None, with_examples: bool, bands: Bands | None = None
) -> str:
    """Nothing from any row is in it, unless `with_examples`."""
    report, labels = _Report(study, decisions, tuned, bands or Bands()), len(decisions.dataset.names)
    parts = [
        f"<h1>{escape(study.title)}</h1>",
        _paragraph("; ".join(f"{name}: {value}" for name, value in how_read(decisions.dataset).items()), "aside"),
        *_verdict(report),
        *_findings(report, with_examples),
        *_expected(report),
        *_labels(report),
        "<h2>Charts</h2>",
        _paragraph(f"Of the {labels:,} labels, the commonest are drawn." * (labels >= MOST_CURVES), "aside"),
        *(_figure(chart, at) for at, chart in enumerate(_charts(study, decisions))),
        *(_examples(decisions) if with_examples else ()),
    ]
    css, script = (
        files("cutline.render").joinpath(name).read_text(encoding="utf-8") for name in ("report.css", "report.js")
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}">'
        f"<title>cutline: {escape(study.title)}</title><style>{css}</style><script>{get_plotlyjs()}</script></head>"
        f"<body>{''.join(parts)}<script>{script}</script></body></html>"
    )
