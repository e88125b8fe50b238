"""The sentences and tables of a check. The terminal, the notebook and the Watch page all draw these."""

from collections.abc import Iterator, Sequence

from cutline.diagnosis.label_metrics import LabelMetrics
from cutline.measures.metrics import F1, MAIN_KEYS
from cutline.messages import Message, Option
from cutline.monitoring.budgets import REVIEW_QUEUE
from cutline.monitoring.conditions import ConditionResult
from cutline.monitoring.constraints import ConstraintResult
from cutline.monitoring.drift_findings import percent
from cutline.monitoring.result import CheckResult, DriftResult, LabelDrift, Overflow, QueueShare, WindowDrift
from cutline.phrases import counted, estimate_text, heading, listing, quoted
from cutline.render.blocks import Block, Findings, Paragraph, ResultTable, TableColumn
from cutline.render.evaluation import review_sentence
from cutline.rule.expected import ExpectedMetrics

MAX_LABELS = 15
MAX_PERIODS = 31
NO_DRIFT = Paragraph(
    "Passed, as far as scores with no truth can tell: no flag rate has shifted, and no budget is broken.", "lead"
)


def check_blocks(result: CheckResult) -> list[Block]:
    """Return the whole result of a check. The verdict comes last."""
    blocks: list[Block] = []
    if metrics := result.metrics:
        blocks += [Paragraph(metrics.goal.message)] if metrics.goal else []
        blocks += [Paragraph(review_sentence(metrics.review))] if metrics.review else []
        blocks += [estimates_table(metrics.estimates)] if metrics.estimates else []
    if result.drift:
        blocks += _drift_blocks(result.drift, result.queue, has_truth=result.metrics is not None)
    return [*blocks, *requirement_blocks(result), findings_block(result), verdict(result)]


def findings_block(result: CheckResult) -> Findings:
    """Return the diagnosis, if there is one, and then the other findings."""
    return Findings([finding for finding in (result.diagnosis, *result.findings) if finding])


def verdict(result: CheckResult) -> Paragraph:
    """Return the sentence that says whether the check passed, and how much a pass shows."""
    if not result.passed:
        return Paragraph("Failed.", "lead")
    if result.metrics is None:
        return NO_DRIFT
    if result.conditions or result.constraints:
        return Paragraph("Passed.", "lead")
    return Paragraph(
        Message("Passed, but there was no constraint to check. Add one with ", Option("require"), "."), "lead"
    )


def requirement_blocks(result: CheckResult) -> Iterator[Block]:
    """Yield the table of conditions and constraints. A constraint in one slice is listed only if it fails."""
    listed = [constraint for constraint in result.constraints if constraint.slice is None or not constraint.passed]
    rows = [_condition_row(condition) for condition in result.conditions]
    # Failures come first, because a notebook shows only the top of a long table.
    rows += [_constraint_row(constraint, result.drift) for constraint in sorted(listed, key=lambda row: row.passed)]
    yield ResultTable.from_rows(["condition", "value", "result"], rows)
    if unlisted := len(result.constraints) - len(listed):
        yield Paragraph(f"Constraints in single slices that hold, or miss only by chance: {unlisted:,}.", "aside")


def _condition_row(result: ConditionResult) -> tuple[str, float | None, str]:
    labels = f" {listing(result.failing_labels)}" if result.failing_labels else ""
    slices = f" in {listing(result.failing_slices)}" if result.failing_slices else ""
    return result.condition, result.value, "ok" if result.passed else f"FAILED{labels}{slices}"


def _constraint_row(result: ConstraintResult, drift: DriftResult | None) -> tuple[str, float | None, str]:
    in_slice = "" if result.slice is None else f" in {result.slice or '(blank)'}"
    with_review = " with review" if result.level is not None and result.label != REVIEW_QUEUE else ""
    outcome = "FAILED" if not result.passed else "ok" if result.p_value == 1 else "ok (missed, but within chance)"
    if drift and drift.every and result.slice is None and not result.passed:
        for overflow in drift.overflows:  # a budget that holds for all rows together may fail in a period
            if (overflow.label or REVIEW_QUEUE, overflow.bound) == (
                result.label,
                result.goal,
            ) and overflow.beyond_chance:
                outcome = f"FAILED in {counted(overflow.beyond_chance, drift.every)}"
    return f"{result.label}{in_slice}: {result.goal}{with_review}", result.value, outcome


def estimates_table(labels: LabelMetrics, expected: Sequence[ExpectedMetrics | None] = ()) -> ResultTable:
    """Return a sample's metrics with their intervals. `expected` adds the F1 that tuning expected of each label."""
    rows = labels.to_dicts()
    columns = [TableColumn("label", labels.names)]
    for key in MAIN_KEYS:
        columns.append(TableColumn(heading(key), [estimate_text(row[key], row["intervals"][key]) for row in rows]))
    if any(expected):
        texts = [estimate_text(own.value(F1.key), own.interval(F1.key)) if own else None for own in expected]
        columns.append(TableColumn("F1 expected when tuned", texts))
    return ResultTable(columns, "sample figures")


def _drift_blocks(drift: DriftResult, queue: QueueShare | None, has_truth: bool) -> Iterator[Block]:
    labels = drift.overall.most_moved
    with_precision = not has_truth and any(label.likely_precision for label in labels)  # with truth, it is measured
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
    """Return every label's flag rate in one window, starting with the label that moved most."""
    labels = window.most_moved
    columns = [
        TableColumn("label", [label.name for label in labels]),
        TableColumn("flagged then", [label.flagged_when_tuned for label in labels], percent, "flagged_then"),
        TableColumn("flagged now", [label.flagged for label in labels], percent, "flagged_now"),
        *([_band_column(labels)] if with_band else []),
        TableColumn("shifted", [label.shifted for label in labels]),
        *(_precision_columns(labels) if with_precision else []),
    ]
    return ResultTable(columns, "flag rates", most_rows=MAX_LABELS)


def _band_column(labels: Sequence[LabelDrift]) -> TableColumn:
    return TableColumn(
        "expected", [label.expected_band for label in labels], lambda band: " to ".join(map(percent, band))
    )


def _precision_columns(labels: Sequence[LabelDrift]) -> Iterator[TableColumn]:
    for assumption in ("if_calibration_holds", "if_only_prevalence_moved"):
        values = [getattr(label.likely_precision, assumption, None) for label in labels]
        yield TableColumn(heading(f"precision_{assumption}"), values, "{:.2f}".format, f"precision_{assumption}")


def _period_table(periods: Sequence[WindowDrift], every: str, with_precision: bool) -> ResultTable:
    """Return the latest periods. With one label it gives that label's rates, and otherwise the labels that shifted."""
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
    """Return a sentence for each budget that counts the periods that missed it, the most often broken first."""
    sentences = []
    for overflow in sorted(overflows, key=lambda overflow: (-overflow.beyond_chance, -overflow.periods)):
        budget = overflow.bound if overflow.label is None else f"{overflow.bound} for {quoted(overflow.label)}"
        sentences.append(
            f"{budget} was missed in {overflow.periods:,} of {counted(periods, every)}, "
            f"{overflow.beyond_chance:,} of them beyond chance."
        )
    return sentences


def likely_precision_sentence(label: LabelDrift, when: str = "") -> str:
    """Describe a label's likely precision, or return "" if it has none. `when` is from `window_phrase`."""
    if (likely := label.likely_precision) is None:
        return ""
    return (
        f"The precision of {quoted(label.name)}{when} is about {likely.if_calibration_holds:.2f} if calibration holds "
        f"(each score is as likely to be positive as before), or {likely.if_only_prevalence_moved:.2f} if only the "
        f"share of positives moved (to {percent(likely.prevalence)}). Both assumptions may be wrong. Labelling about "
        f"{counted(likely.flagged_rows_to_label, 'flagged row')} would settle it to within {likely.margin:.2f}."
    )
