"""Results as plain text."""

import json
import re
import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from cutline.core import progress
from cutline.core.counts import RATES
from cutline.phrases import counted, heading, listing, rough_text, threshold_text, with_interval

_bars: list[Any] = []


def _plain(text: str) -> str:
    """A user's text cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _write(text: str, stream: Any) -> None:
    while _bars:
        _bars.pop().stop()
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(text: str = "") -> None:
    _write(_plain(text), sys.stdout)


def complain(text: str) -> None:
    _write(_plain(text), sys.stderr)


def as_json(result: Mapping[str, Any]) -> None:
    _write(json.dumps(result, allow_nan=False, indent=1), sys.stdout)


@contextmanager
def progress_bars(always: bool) -> Iterator[None]:
    """A bar on standard error once work has taken a second, on a terminal; or `always`."""
    started = time.monotonic()

    def show(what: str, share: float) -> None:
        if not _bars and (always or (sys.stderr.isatty() and time.monotonic() - started > 1)):
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
            )
            _bars.append(Progress(*columns, console=Console(stderr=True), transient=not always, redirect_stdout=False))
            _bars[0].add_task("", total=1)
            _bars[0].start()
        for bar in _bars:
            bar.update(bar.task_ids[0], description=_plain(what), completed=share)

    try:
        with progress.listening(show):
            yield
    finally:
        while _bars:
            _bars.pop().stop()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else _plain(str(value))


def table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [[heading(name) for name in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(line[at]) for line in lines) for at in range(len(headings))]
    say()
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        say(
            "  ".join([line[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))]).rstrip()
        )


def paragraph(text: str, first: str = "") -> None:
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)
    for line in textwrap.wrap(
        _plain(text), width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    ):
        say(line)


def facts(told: Mapping[str, str]) -> None:
    paragraph("; ".join(f"{name}: {value}" for name, value in told.items()))


def findings(found: Sequence[Mapping[str, Any]]) -> None:
    if found:
        say()
    for finding in found:
        paragraph(f"{finding['message']} [{finding['code']}]", "* ")


def _averages(result: Mapping[str, Any], prefix: str = "") -> list[list[Any]]:
    keys = (*RATES, "roc_auc", "average_precision")
    return [[prefix + mean, *(result[mean].get(key, "") for key in keys)] for mean in ("macro", "micro", "weighted")]


def evaluation(told: Mapping[str, str], result: Mapping[str, Any], exact_match: float | None) -> None:
    facts(told)
    negatives = "token_tn" if result["task"] == "spans" else "tn"
    keys = ["support", "tp", "fp", "fn", negatives, *RATES, "accuracy", "roc_auc", "average_precision", "verdict"]
    rows = []
    for label in result["labels"]:
        shown = label | {"precision": label["precision"] if label["tp"] + label["fp"] else None}
        shown |= {} if label["support"] else {"recall": None}
        rows.append(
            [
                label["name"],
                threshold_text(label["threshold"]) if result["score_kind"] else None,
                *(shown[key] for key in keys),
            ]
        )
    table(["label", "threshold", *keys], rows)
    averages = _averages(result) + (_averages(result["test"], "test ") if "test" in result else [])
    if len(rows) > 1 or "test" in result:
        table(["average", *RATES, "roc_auc", "average_precision"], averages)
    overall = {
        "exact match": exact_match,
        **{
            key.replace("_", " "): result.get(key)
            for key in ("hamming_loss", "accuracy", "coverage", "accuracy_when_answered")
        },
    }
    if result["task"] in ("multilabel", "multiclass"):
        say()
        facts({name: f"{value:.4f}" for name, value in overall.items() if value is not None})
    if "train" in result:
        keys = ["label", "train_f1", "f1", "train_cross_entropy", "cross_entropy"]
        table(
            ["label", "training F1", "F1", "training cross-entropy", "cross-entropy"],
            [[row[key] for key in keys] for row in result["train"]],
        )
    findings(result["findings"])


def tuning(told: Mapping[str, str], result: Mapping[str, Any], out: str | None) -> None:
    facts(told)
    rows = [
        [
            label["name"],
            label["goal"],
            threshold_text(label["threshold"]),
            label["band"] and " to ".join(map(rough_text, label["band"])),
            *(with_interval(label["expected"], rate) for rate in RATES),
            label["status"],
        ]
        for label in result["labels"]
    ]
    table(
        ["label", "goal", "threshold", "band", "expected precision", "expected recall", "expected F1", "status"], rows
    )
    expected, means = result["expected"], ("macro", "micro")
    rivals = {
        "on these rows (flatters)": expected["in_sample"],
        f"at the default, {expected['default']['threshold']:g}": expected["default"],
        f"best shared threshold, {threshold_text(expected['shared']['threshold'])}": expected["shared"],
        **({"on the test file": result["test"]} if "test" in result else {}),
    }
    ours = ["expected on new rows", *(with_interval(expected[mean], "f1") for mean in means)]
    table(
        ["", "macro-F1", "micro-F1"],
        [ours, *([name, *(one[mean]["f1"] for mean in means)] for name, one in rivals.items())],
    )
    findings(result["findings"])
    say()
    say(f"Wrote {out}." if out else "Add --out thresholds.json to keep these.")


def gate(told: Mapping[str, str], result: Mapping[str, Any]) -> None:
    facts(told)
    rows = [
        [one["condition"], one["value"], "ok" if one["passed"] else f"FAILED {listing(one['failing_labels'])}"]
        for one in result["conditions"]
    ]
    for one in result["floors"]:
        outcome = "FAILED" if not one["passed"] else "ok" if one["p_value"] == 1 else "ok (short, but within chance)"
        rows.append([f"{one['label']}: {one['goal']}", one["value"], outcome])
    if rows:
        table(["condition", "value", "result"], rows)
    say()
    if result["diagnosis"]:
        findings([result["diagnosis"]])
    say(
        "Passed."
        if result["passed"] and rows
        else "Failed."
        if rows
        else "Nothing to check: the file has no floors. Add --require."
    )


def comparison(told: Mapping[str, str], result: Mapping[str, Any]) -> None:
    def difference(one: Mapping[str, Any]) -> str | None:
        return one["interval"] and f"{one['difference']:+.3f} ({one['interval'][0]:+.3f} to {one['interval'][1]:+.3f})"

    facts(told)
    rows = [
        [
            one["name"],
            one["macro"]["f1"],
            one["micro"]["f1"],
            one["macro"]["roc_auc"],
            one["macro"]["average_precision"],
        ]
        for one in result["models"]
    ]
    table(["model, at its own cross-fitted thresholds", "macro-F1", "micro-F1", "roc_auc", "average_precision"], rows)
    for one in result["differences"]:
        rows = [
            [
                label["name"],
                *(
                    cell
                    for key in ("f1", "average_precision")
                    for cell in (difference(label[key]), label[key]["verdict"])
                ),
            ]
            for label in one["labels"]
        ]
        say()
        say(f"{one['model']} minus {one['baseline']}:")
        table(["label", "F1 (95% interval)", "", "AP (95% interval)", ""], rows)
        say()
        paragraph(f"{one['message']} They disagree on {counted(one['rows_that_disagree'], 'row')}.")


def entities(metrics: Mapping[str, Any], out: Path) -> None:
    keys = ("support", "tp", "fp", "fn", "token_tn", "p", "r", "f")
    rows = [[name, *(one[key] for key in keys)] for name, one in (metrics["ents_per_type"] or {}).items()]
    table(["type", *keys[:5], *RATES], [*rows, ["all", *(metrics.get(f"ents_{key}", "") for key in keys)]])
    say()
    for what, count in metrics["left_out"].items():
        say(f"Left out: {count:,} {what.replace('_', ' ')}.")
    if metrics["scores_from"]:
        paragraph(
            "These are the pipeline's own predictions. predictions.jsonl also has the spans that it passed over, "
            f"scored by {metrics['scores_from']}, so its counts at 0.5 can differ."
        )
    else:
        paragraph("This pipeline has neither ner nor spancat, so its spans have no scores and no thresholds.")
    say(f"Wrote {out}. Open it with: cutline {shlex.quote(str(out / 'predictions.jsonl'))}")
