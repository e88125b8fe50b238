"""The flag rates of a check, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from cutline.cli.printing import paragraph, say, table
from cutline.measures.counts import RATES
from cutline.monitoring.alarms import likely_in_words, overflows_in_words, percent
from cutline.phrases import counted, heading, listing
from cutline.tuning.headline import estimate_text

Figures = Mapping[str, Any]

MOST_LABELS = 15
MOST_PERIODS = 31
PRECISION_HEADINGS = ["precision if calibration holds", "if only prevalence moved"]


def show(figures: Figures, is_labelled: bool) -> None:
    """With truth, a precision is known and needs no assumption."""
    labels = sorted(figures["labels"], key=lambda label: (not label["shifted"], -_moved(label)))
    guesses = not is_labelled and any(label["likely_precision"] for label in labels)
    _show_labels(labels, guesses)
    if guesses and (sentence := likely_in_words(labels[0])):
        say()
        paragraph(sentence)
    if not is_labelled and (review := figures.get("review")) and review["review"] is not None:
        then = "" if review["when_tuned"] is None else f", and {percent(review['when_tuned'])} did then"
        paragraph(f"{percent(review['review'])} of rows go to review{then}.")
    if "periods" in figures:
        _show_periods(figures, guesses)


def show_estimates(labels: Sequence[Figures]) -> None:
    rows = [[one["name"], *(estimate_text(one[rate], one["intervals"][rate]) for rate in RATES)] for one in labels]
    table(["label", *map(heading, RATES)], rows)


def in_periods(figures: Figures, label: str, bound: str) -> str:
    """A budget that holds for all rows together may fail in a period."""
    for one in figures.get("overflows", ()):
        if (one["label"], one["bound"]) == (label, bound) and one["beyond_chance"]:
            return f" in {counted(one['beyond_chance'], figures['every'])}"
    return ""


def _moved(label: Figures) -> float:
    """In half-widths of its expected band."""
    if label["expected_band"] is None:
        return 0.0
    (low, high), then, now = label["expected_band"], label["flagged_when_tuned"], label["flagged"]
    return float(abs(now - then) / max(high - then if now > then else then - low, 1e-12))


def _rate_cells(label: Figures, guesses: bool) -> list[str]:
    band, likely = label["expected_band"], label["likely_precision"]
    both = [f"{likely[key]:.2f}" if likely else "" for key in ("if_calibration_holds", "if_only_prevalence_moved")]
    return [percent(label["flagged"]), " to ".join(map(percent, band or ())), *both * guesses]


def _show_labels(labels: Sequence[Figures], guesses: bool) -> None:
    rows = [
        [
            label["name"],
            "unknown" if label["flagged_when_tuned"] is None else percent(label["flagged_when_tuned"]),
            *_rate_cells(label, guesses),
            "SHIFTED" if label["shifted"] else "",
        ]
        for label in labels[:MOST_LABELS]
    ]
    table(["label", "flagged then", "now", "expected", *PRECISION_HEADINGS * guesses, ""], rows)
    if len(labels) > MOST_LABELS:
        say(f"{counted(len(labels) - MOST_LABELS, 'more label')} moved less; --json lists them all.")


def _show_periods(figures: Figures, guesses: bool) -> None:
    periods, every = figures["periods"], figures["every"]
    is_one_label = len(figures["labels"]) == 1
    headings = ["flagged", "expected", *PRECISION_HEADINGS * guesses] if is_one_label else ["shifted"]

    def cells(labels: Sequence[Figures]) -> list[str]:
        shifted = [label["name"] for label in sorted(labels, key=_moved, reverse=True) if label["shifted"]]
        return _rate_cells(labels[0], guesses) if is_one_label else [listing(shifted, 3)]

    rows = [
        [one["start"], f"{one['rows']:,}", *cells(one["labels"]), "ok" if one["passed"] else "FAILED"]
        for one in periods[-MOST_PERIODS:]
    ]
    table([every, "rows", *headings, "result"], rows)
    if len(periods) > MOST_PERIODS:
        say(f"--json also lists the {counted(len(periods) - MOST_PERIODS, every)} before these.")
    for sentence in overflows_in_words(figures["overflows"], len(periods), every)[:MOST_LABELS]:
        say(sentence)
