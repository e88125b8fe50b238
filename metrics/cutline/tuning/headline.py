# TRANSITIONAL: the whole file
"""What to expect of a tuning, in a sentence and in the goal's own terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from cutline.phrases import counted
from cutline.tuning.outcome import review_sentence

SPOKEN_WITH_A_VOWEL = ("F", "MCC", "NPV")


def metric_text(value: float | None) -> str:
    """Three decimals, or three digits that matter if it is small."""
    if value is None:
        return "unknown"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3f}" if abs(value) >= 0.01 or value == 0 else f"{value:.3g}"


def estimate_text(value: float | None, interval: Sequence[float] | None) -> str:
    return metric_text(value) + (f" ({metric_text(interval[0])} to {metric_text(interval[1])})" if interval else "")


def _and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def metric_phrase(figure: Mapping[str, Any]) -> str:
    article = "an" if figure["title"].startswith(SPOKEN_WITH_A_VOWEL) else "a"
    value, _, interval = estimate_text(figure["value"], figure["interval"]).partition(" ")
    return f"{article} {figure['title']} of {value}{' a row' * (figure['key'] == 'cost')} {interval}".rstrip()


def leading_figures(expected: Mapping[str, Any]) -> Mapping[str, Any]:
    """`expected["goal"]`. An older file has none, and speaks of F1."""
    if "goal" in expected:
        return expected["goal"]  # type: ignore[no-any-return]
    f1 = {
        "key": "f1",
        "title": "F1" if len(expected.get("labels", ())) == 1 else "macro-F1",
        "value": expected["macro"]["f1"],
        "interval": expected["macro"]["intervals"]["f1"],
        "default": expected["default"]["macro"]["f1"],
        "in_sample": expected["in_sample"]["macro"]["f1"],
    }
    return {"text": "f1", "other_labels": 0, "figures": [f1]}


def headline(expected: Mapping[str, Any]) -> str:
    """From `Thresholds.expected`; empty if that makes no claim about the whole."""
    if "macro" not in expected:
        return ""
    goal = leading_figures(expected)
    known = [figure for figure in goal["figures"] if figure["value"] is not None]
    unknown = [figure["title"] for figure in goal["figures"] if figure["value"] is None]
    sentences = [_expectation(goal, known, expected["default"]["threshold"])] if known else []
    if unknown:
        sentences.append(f"The rows with truth cannot say what {_and(unknown)} to expect.")
    if expected.get("coverage") is not None:
        answered, right = expected["coverage"], expected["accuracy_when_answered"]
        sentences.append(f"{answered:.1%} of rows get an answer, and {right:.1%} of those answers are right.")
    if "review_figures" in expected:
        sentences.append(_about_review(expected["review_figures"]))
    return " ".join(sentences)


def _about_review(figures: Mapping[str, Any]) -> str:
    if figures["precision"] is None or figures["missed"] is None:
        return f"{figures['review']:.1%} of rows go to review."
    return review_sentence(dict(figures))


def _expectation(goal: Mapping[str, Any], figures: Sequence[Mapping[str, Any]], default: float) -> str:
    whose = f" for the {counted(goal['labels'], 'label')} with the goal {goal['text']}" if goal["other_labels"] else ""
    rivals = [f"{_and([metric_text(figure['default']) for figure in figures])} at {default:g}"]
    if all(figure["default"] is None for figure in figures):
        rivals = []
    if (no_model := figures[0].get("no_model")) is not None:
        cost = "" if len(figures) == 1 else "a cost of "
        rivals.append(f"{cost}{metric_text(no_model)} with no model")
    against = f", against {' and '.join(rivals)}" if rivals else ""
    return f"On new rows, expect {_and(list(map(metric_phrase, figures)))}{whose}{against}."
