# TRANSITIONAL: the whole file
"""Results as a notebook shows them: a sentence, tables and findings, in the notebook's own style."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from cutline.phrases import listing
from cutline.render.html import notebook_html
from cutline.render.tuning import thresholds_blocks
from cutline.rule.thresholds import Thresholds
from cutline.tuning.headline import metric_text
from cutline.tuning.outcome import review_sentence

if TYPE_CHECKING:
    from cutline.monitoring.result import CheckResult

Result = Mapping[str, Any]  # from a `to_dict`

MOST_ROWS = 60  # as pandas shows
AREAS = ("roc_auc", "average_precision")


def _output(parts: Iterable[str]) -> str:
    """The classes keep MathJax from typesetting a name such as $x$."""
    return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def _cell(value: object) -> str:
    if isinstance(value, float):
        return metric_text(value)
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else escape(str(value))


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    head = "".join(f"<th>{escape(one)}</th>" for one in headings)
    body = "".join(f"<tr>{''.join(f'<td>{_cell(one)}</td>' for one in row)}</tr>" for row in rows[:MOST_ROWS])
    more = f"The first {MOST_ROWS} rows of {len(rows):,}. to_dict() has them all." * (len(rows) > MOST_ROWS)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{_paragraph(more)}" if rows else ""


def _findings(findings: Iterable[Result]) -> str:
    items = "".join(f"<li>{escape(message)}</li>" for message in dict.fromkeys(one["message"] for one in findings))
    return f"<ul>{items}</ul>" if items else ""


def of_thresholds(chosen: Thresholds) -> str:
    return notebook_html(thresholds_blocks(chosen))


def _sentences(result: Result) -> Iterator[str]:
    if "goal" in result:
        yield _paragraph(result["goal"]["message"])
    if "review" in result and result.get("labelled", True):
        yield _paragraph(review_sentence(result["review"]))


def of_a_check(result: "CheckResult") -> str:
    def outcome(passed: bool, *where: Sequence[str] | None) -> str:
        return "ok" if passed else " ".join(["FAILED", *(listing(names) for names in where if names)])

    rows = [
        [one.condition, one.value, outcome(one.passed, one.failing_labels, one.failing_slices)]
        for one in result.conditions
    ]
    rows += [
        [f"{one.label}{'' if one.slice is None else f' in {one.slice}'}: {one.goal}", one.value, outcome(one.passed)]
        for one in sorted(result.floors, key=lambda one: one.passed)
    ]
    flag_rates = [
        [one["name"], one["flagged"], one["flagged_when_tuned"], "shifted" if one["shifted"] else "ok"]
        for one in sorted(result.figures.get("labels", ()), key=lambda one: not one["shifted"])
    ]
    passed = "Passed." if rows else "Passed, with no condition or floor to check."
    if not result.figures.get("labelled", True):
        passed = "Passed, as far as scores with no truth can tell."
    verdict = passed if result.passed else "Failed."
    findings = [one.to_dict() for one in (result.diagnosis, *result.findings) if one]
    table = _table(["condition", "value", "result"], rows)
    table += _table(["label", "share flagged", "when tuned", "result"], flag_rates)
    return _output([f"<p><b>{verdict}</b></p>", *_sentences(result.figures), table, _findings(findings)])
