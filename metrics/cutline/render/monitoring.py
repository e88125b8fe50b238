"""The sentences and tables that show the result of `cutline check`, in the terminal, a notebook and the Watch page.

A *period* is one day or one week. A label has *shifted* if its flag rate has drifted from the rate at tuning time (see
`monitoring/drift.py`).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cutline.diagnosis.label_metrics import LabelMetrics
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.measures.grammar import parse_clauses
from cutline.measures.metrics import F1, MAIN_KEYS, NPV, PRECISION
from cutline.messages import Message, Option
from cutline.monitoring.budgets import REVIEW_QUEUE
from cutline.monitoring.conditions import ConditionResult
from cutline.monitoring.constraint_results import ALL_LABELS, NOT_CHECKED, ConstraintResult
from cutline.monitoring.drift_findings import NOT_COMPARED, percent
from cutline.monitoring.result import CheckResult, DriftResult, LabelDrift, Overflow, QueueShare, WindowDrift
from cutline.phrases import counted, estimate_text, heading, listing, quoted
from cutline.render.blocks import Block, Findings, Paragraph, ResultTable, TableColumn
from cutline.render.evaluation import review_sentence
from cutline.rule.expected import ExpectedMetrics
from cutline.tuning.undefined import why_no_value

MAX_LABELS = 15
MAX_PERIODS = 31
DRIFTED = Paragraph("The thresholds need attention.", "lead")
PARTLY_CHECKED = "Passed, but not everything could be checked."
NOTHING_CHECKED = "Nothing failed, but no constraint could be checked."


def check_blocks(result: CheckResult) -> list[Block]:
    """Return all the blocks that show the result of a check. The last block says whether the check passed."""
    blocks: list[Block] = []
    if metrics := result.metrics:
        blocks += [Paragraph(metrics.goal.message)] if metrics.goal else []
        blocks += [Paragraph(review_sentence(metrics.review))] if metrics.review else []
        blocks += [estimates_table(metrics.estimates)] if metrics.estimates else []
    if result.drift:
        blocks += _drift_blocks(result.drift, result.queue, has_truth=result.metrics is not None)
    return [*blocks, *requirement_blocks(result), findings_block(result), verdict(result)]


def findings_block(result: CheckResult) -> Findings:
    """Return the check's findings as one block. The diagnosis, which explains why a check failed, comes first."""
    return Findings([finding for finding in (result.diagnosis, *result.findings) if finding])


def verdict(result: CheckResult, can_add_conditions: bool = True) -> Paragraph:
    """Return the paragraph that says whether the check passed.

    A pass comes with a caveat if there was no truth, if something could not be tested, or if there was nothing to test.
    In the last case, `can_add_conditions` says whether to suggest adding a condition, which a page cannot do.
    """
    if not result.passed:
        return Paragraph("Failed.", "lead")
    if result.metrics is None:
        return no_drift(result.findings)
    if any(finding.code == NOT_CHECKED for finding in result.findings):
        tested = any(constraint.value is not None for constraint in result.constraints) or result.conditions
        return Paragraph(PARTLY_CHECKED if tested else NOTHING_CHECKED, "lead")
    if result.conditions or result.constraints:
        return Paragraph("Passed.", "lead")
    advice = (" Add one with ", Option("require"), ".") if can_add_conditions else ()
    return Paragraph(Message("Passed, but there was no constraint to check.", *advice), "lead")


def no_drift(findings: Sequence[Finding]) -> Paragraph:
    """Return the verdict of a check without truth that passed with these `findings`."""
    passed = "Passed, as far as scores with no truth can tell"
    if any(finding.code == NOT_COMPARED for finding in findings):
        return Paragraph(f"{passed}, but not every label could be compared with tuning.", "lead")
    return Paragraph(f"{passed}: the share of rows flagged has not clearly changed.", "lead")


def requirement_blocks(result: CheckResult) -> Iterator[Block]:
    """Yield a table with the result of each condition and constraint.

    A constraint tested on a single slice is listed only if it fails. A note after the table counts the others.
    """
    listed = [constraint for constraint in result.constraints if constraint.slice is None or not constraint.passed]
    rows = [_condition_row(condition) for condition in result.conditions]
    # Failures come first and untested constraints next, because a notebook shows only the top of a long table.
    listed.sort(key=lambda constraint: (constraint.passed, constraint.value is not None))
    rows += [_constraint_row(constraint, result.drift) for constraint in listed]
    yield ResultTable.from_rows(["condition", "value", "result"], rows)
    yield Paragraph(" ".join(_notes_on_zeros(result.conditions)), "aside")
    if unlisted := len(result.constraints) - len(listed):
        yield Paragraph(f"Constraints in single slices that hold, or miss only by chance: {unlisted:,}.", "aside")


def _notes_on_zeros(conditions: Sequence[ConditionResult]) -> list[str]:
    """Say that a label with no precision or NPV counts as 0, if that may be why a condition on one failed."""
    notes = []
    for result in (result for result in conditions if not result.passed):
        clause = parse_clauses(result.condition, InputError, lambda name: True)[-1]
        may_hold_a_zero = result.value == 0 or clause.average in ("macro", "weighted")
        if clause.metric and clause.metric.key in (PRECISION.key, NPV.key) and may_hold_a_zero:
            metric = clause.metric
            notes.append(f"A label that {why_no_value(metric)} has no {metric.title}, and a condition counts it as 0.")
    return list(dict.fromkeys(notes))


def _condition_row(result: ConditionResult) -> tuple[str, float | None, str]:
    """Return one condition's row of the table: its text, the measured value, and "ok" or where it failed."""
    labels = f" {listing(result.failing_labels)}" if result.failing_labels else ""
    slices = f" in {listing(result.failing_slices)}" if result.failing_slices else ""
    return result.condition, result.value, "ok" if result.passed else f"FAILED{labels}{slices}"


def _constraint_row(result: ConstraintResult, drift: DriftResult | None) -> tuple[str, float | None, str]:
    """Return one constraint's row of the table: its description, the measured value, and the outcome in words."""
    in_slice = "" if result.slice is None else f" in {result.slice or '(blank)'}"
    with_review = " with review" if result.level is not None and result.label != REVIEW_QUEUE else ""
    outcome = "FAILED" if not result.passed else "ok" if result.p_value == 1 else "ok (missed, but within chance)"
    if result.value is None:
        outcome = "not checked"
    if drift and drift.every and result.slice is None and not result.passed:
        for overflow in drift.overflows:  # a budget that holds for all rows together may fail in a period
            label = None if result.label in (REVIEW_QUEUE, ALL_LABELS) else result.label
            if (overflow.label, overflow.bound) == (label, result.goal) and overflow.beyond_chance:
                outcome = f"FAILED in {counted(overflow.beyond_chance, drift.every)}"
    return f"{result.label}{in_slice}: {result.goal}{with_review}", result.value, outcome


def estimates_table(labels: LabelMetrics, expected: Sequence[ExpectedMetrics | None] = ()) -> ResultTable:
    """Return a table of each label's precision, recall and F1, with intervals, as estimated from a labelled sample.

    `expected` holds the metrics that tuning expected for each label. If it is given, a column shows the expected F1.
    """
    rows = labels.to_dicts()
    columns = [TableColumn("label", labels.names)]
    for key in MAIN_KEYS:
        is_known = ~np.isnan(labels.known_values(key)) & (labels.counts.total > 0)
        estimates = [estimate_text(row[key], row["intervals"][key]) for row in rows]
        columns.append(TableColumn(heading(key), np.where(is_known, estimates, "-")))
    if any(expected):
        texts = [estimate_text(own.value(F1.key), own.interval(F1.key)) if own else None for own in expected]
        columns.append(TableColumn("F1 expected when tuned", texts))
    return ResultTable(columns, "sample figures", "Estimated from the labelled sample, with 95% intervals:")


def _drift_blocks(drift: DriftResult, queue: QueueShare | None, has_truth: bool) -> Iterator[Block]:
    """Yield the results of the drift test: the flag rates, the share of rows in review, and any results by period."""
    labels = drift.overall.most_moved
    with_precision = not has_truth and any(label.likely_precision for label in labels)  # truth needs no estimate
    yield flag_rate_table(drift.overall, with_band=True, with_precision=with_precision)
    if with_precision:
        yield Paragraph(likely_precision_sentence(labels[0]))
    if queue and queue.review is not None:
        before = "" if queue.when_tuned is None else f", and {percent(queue.when_tuned)} did when tuned"
        yield Paragraph(f"{percent(queue.review)} of rows go to review{before}.")
    if drift.every is not None:
        yield _period_table(drift.periods, drift.every, with_precision)
        yield Paragraph(" ".join(overflow_sentences(drift.overflows, len(drift.periods), drift.every)[:MAX_LABELS]))


def flag_rate_table(window: WindowDrift, with_band: bool = False, with_precision: bool = True) -> ResultTable:
    """Return a table of each label's flag rate when tuned and now, starting with the label that moved most.

    `window` holds the results for all rows together, or for one period. `with_band` adds the range of rates that would
    not count as a shift. `with_precision` adds two estimates of precision that need no truth.
    """
    labels = window.most_moved
    columns = [
        TableColumn("label", [label.name for label in labels]),
        TableColumn("flagged when tuned", [label.flagged_when_tuned for label in labels], percent, "flagged_then"),
        TableColumn("flagged now", [label.flagged for label in labels], percent, "flagged_now"),
        *([_band_column(labels)] if with_band else []),
        TableColumn("shifted", [label.shifted for label in labels]),
        *(_precision_columns(labels) if with_precision else []),
    ]
    return ResultTable(columns, "flag rates", most_rows=MAX_LABELS)


def _band_column(labels: Sequence[LabelDrift]) -> TableColumn:
    """Return a column with each label's expected range of flag rates. Rates inside it do not count as a shift."""
    return TableColumn(
        "expected", [label.expected_band for label in labels], lambda band: " to ".join(map(percent, band))
    )


def _precision_columns(labels: Sequence[LabelDrift]) -> Iterator[TableColumn]:
    """Yield two columns that estimate precision without truth, each under a different assumption about the drift."""
    for assumption in ("if_calibration_holds", "if_only_prevalence_moved"):
        values = [getattr(label.likely_precision, assumption, None) for label in labels]
        yield TableColumn(heading(f"precision_{assumption}"), values, "{:.2f}".format, f"precision_{assumption}")


def _period_table(periods: Sequence[WindowDrift], every: str, with_precision: bool) -> ResultTable:
    """Return a table with one row for each of the latest periods. `every` is "day" or "week".

    If there is one label, a row gives that label's flag rate. Otherwise, it lists the labels that shifted.
    """
    shown = periods[-MAX_PERIODS:]
    if len(shown[0].labels) == 1:
        labels = [period.labels[0] for period in shown]
        details = [TableColumn("flagged", [label.flagged for label in labels], percent), _band_column(labels)]
        details += _precision_columns(labels) if with_precision else []
    else:
        shifted = [[label.name for label in period.most_moved if label.shifted] for period in shown]
        details = [TableColumn("shifted", [listing(names, 3) for names in shifted])]
    columns = [
        TableColumn(every, [period.start for period in shown]),
        TableColumn("rows", [period.rows for period in shown]),
        *details,
        TableColumn("result", ["ok" if period.passed else "FAILED" for period in shown]),
    ]
    is_cut = len(shown) < len(periods)
    title = f"The last {len(shown)} of {counted(len(periods), every)}. The JSON has them all." if is_cut else ""
    return ResultTable(columns, "periods", title)


def overflow_sentences(overflows: Sequence[Overflow], periods: int, every: str) -> list[str]:
    """Return one sentence for each budget, saying in how many periods the budget was missed.

    `periods` is the total number of periods, and `every` is "day" or "week". The budget with the most statistically
    significant misses comes first.
    """
    sentences = []
    for overflow in sorted(overflows, key=lambda overflow: (-overflow.beyond_chance, -overflow.periods)):
        budget = overflow.bound if overflow.label is None else f"{overflow.bound} for {quoted(overflow.label)}"
        sentences.append(
            f"{budget} was missed in {overflow.periods:,} of {counted(periods, every)}, "
            f"{overflow.beyond_chance:,} of them beyond chance."
        )
    return sentences


def likely_precision_sentence(label: LabelDrift, when: str = "") -> str:
    """Return a few sentences on a label's precision as estimated without truth, or "" if there is no estimate.

    `when` names the period, as in " on 2025-03-04". It comes from `window_phrase`.
    """
    if (likely := label.likely_precision) is None:
        return ""
    return (
        f"The precision of {quoted(label.name)}{when} is about {likely.if_calibration_holds:.2f} if calibration holds "
        f"(each score is as likely to be positive as before), or {likely.if_only_prevalence_moved:.2f} if only the "
        f"share of positives moved (to {percent(likely.prevalence)}). Both assumptions may be wrong. Labelling about "
        f"{counted(likely.flagged_rows_to_label, 'flagged row')} would settle it to within {likely.margin:.2f}."
    )
