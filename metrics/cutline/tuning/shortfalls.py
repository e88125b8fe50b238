"""Finds the constraints that hold on the tuning rows, but are expected to be missed on new data.

A threshold that only just meets its bound is expected to miss it by a little, and that needs no warning. A *shortfall*
is a larger miss. The finding `likely-to-miss` and the dashboard both use this definition.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cutline.errors import InputError
from cutline.finding import Finding
from cutline.measures.joint_metrics import goal_value_text
from cutline.measures.metrics import FLAGGED
from cutline.messages import Message, Option
from cutline.phrases import listing, metric_text, quoted
from cutline.rule.expected import ExpectedMetrics
from cutline.rule.record import LabelRecord, Record
from cutline.tuning.goals import Constraint, Goal, parse_goal
from cutline.tuning.headline import misses_its_goal
from cutline.tuning.review import budget_of, without_its_budget
from cutline.tuning.undefined import estimate_of

LIKELY_TO_MISS = "likely-to-miss"
# A miss is tolerated up to this share of the distance from the bound to the nearer of 0 and 1, and never above
# `MOST_TOLERATED`. The limits are then 0.867 for precision>=0.9, 0.75 for precision>=0.8 and 0.04 for fpr<=0.03.
TOLERATED_SHARE = 1 / 3
MOST_TOLERATED = 0.05
USUAL_CONFIDENCE = 0.9
MOST_NAMED = 5


class Shortfall(NamedTuple):
    """A constraint that is expected to be missed.

    Attributes:
        gap: By how much the estimate misses the bound.
        estimate: The estimate in words, such as "precision 0.765".
        constraint: The constraint in words, such as "precision>=0.9".
    """

    gap: float
    estimate: str
    constraint: str


def label_shortfall(label: LabelRecord | None) -> Shortfall | None:
    """Return the label's largest shortfall, among the constraints of its goal and of its review goal, or None."""
    if label is None or label.expected is None or not (_parsed(label.goal).constraints or label.review_goal):
        return None
    misses = list(_shortfalls(_parsed(label.goal), label.expected)) if not misses_its_goal(label) else []
    if label.review_goal and not misses_its_goal(label, "review"):
        review_goal = without_its_budget(_parsed(label.review_goal))
        misses += _shortfalls(review_goal, label.expected.with_review, " with review")
    return max(misses, default=None)


def _shortfalls(goal: Goal, expected: ExpectedMetrics | None, suffix: str = "") -> Iterator[Shortfall]:
    for constraint in goal.constraints:
        value = estimate_of(constraint.metric, expected)
        if gap := _large_gap(constraint, value):
            yield Shortfall(gap, f"{constraint.metric.title} {metric_text(value)}{suffix}", constraint.text + suffix)


def budget_shortfall(record: Record) -> Shortfall | None:
    """Return the shortfall of the review budget, or None.

    The share of rows in review is estimated only for all labels together. So it is compared with the sum of the
    budgets, and with nothing if some label may send rows to review without a budget.
    """
    reviewed = [label for label in record.labels if label.review_goal]
    budgets = [budget for label in reviewed if (budget := budget_of(_parsed(label.review_goal)))]
    if not budgets or len(budgets) < len(reviewed):
        return None
    distinct, share = list(dict.fromkeys(budgets)), record.expected.review
    text = " and ".join(budget.text for budget in distinct)
    if gap := _large_gap(Constraint(text, FLAGGED, min(sum(budget.bound for budget in distinct), 1)), share):
        return Shortfall(gap, f"{share:.1%} of rows in review", text)
    return None


def joint_shortfall(record: Record) -> Shortfall | None:
    """Return the largest shortfall of a joint goal that was met on the tuning rows, or None."""
    expected = record.expected.goal
    joint = _parsed(expected.text).joint if expected else None
    if not expected or not joint or any(map(misses_a_joint_goal, record.labels)):
        return None
    estimates = {estimate.key: estimate for estimate in expected.goal_metrics}
    misses = [
        Shortfall(
            gap,
            f"a {estimate.title} of {goal_value_text(estimate.key, estimate.title, estimate.value)}",
            constraint.text,
        )
        for constraint in joint.constraints
        if (estimate := estimates.get(constraint.metric.key)) and (gap := _large_gap(constraint, estimate.value))
    ]
    return max(misses, default=None)


def _large_gap(constraint: Constraint, value: float | None) -> float | None:
    """Return by how much `value` misses the constraint, or None if there is no value or the miss is tolerated."""
    if value is None:
        return None
    gap = constraint.bound - value if constraint.at_least else value - constraint.bound
    tolerated = min(TOLERATED_SHARE * min(constraint.bound, 1 - constraint.bound), MOST_TOLERATED)
    return gap if round(gap - tolerated, 9) > 0 else None


@lru_cache(maxsize=256)
def _parsed(text: str | None) -> Goal:
    """Parse a recorded goal. One that is missing, or was edited into something invalid, has no constraints."""
    try:
        return parse_goal(text) if text else Goal("")
    except InputError:
        return Goal("")


def has_a_joint_goal(label: LabelRecord) -> bool:
    """Return whether the label's recorded goal is one for all labels together."""
    return _parsed(label.goal).joint is not None


def misses_a_joint_goal(label: LabelRecord) -> bool:
    """Return whether the label has a joint goal that tuning could not meet."""
    return misses_its_goal(label) and has_a_joint_goal(label)


def worst_first(names: Sequence[str], labels: Sequence[LabelRecord | None]) -> list[tuple[str, Shortfall]]:
    """Return the name and the shortfall of each label that has one, starting with the largest."""
    found = [(name, miss) for name, label in zip(names, labels, strict=True) if (miss := label_shortfall(label))]
    return sorted(found, key=lambda pair: (-pair[1].gap, pair[0]))


def could_be_guaranteed(record: Record) -> bool:
    """Return whether the same tuning would accept a confidence. It would not if its rows count unequally."""
    settings = record.settings
    if settings.weight is not None or record.data.sample:
        return False
    goals = map(_parsed, {text for label in record.labels for text in (label.goal, label.review_goal)})
    return settings.prevalence is None or not any(budget_of(goal) or goal.joint for goal in goals)


def about_shortfalls(
    names: Sequence[str], labels: Sequence[LabelRecord | None], confidence: float | None, can_guarantee: bool
) -> Iterator[Finding]:
    """Yield one finding that names every label with a shortfall, if there are any."""
    misses = worst_first(names, labels)
    if not misses:
        return
    missing = tuple(name for name, _ in misses)
    constraints = {miss.constraint for _, miss in misses}
    goal = next(iter(constraints)) if len(constraints) == 1 else "their goals"
    if len(misses) == 1:
        cause = f"{listing(missing)} meets {goal} on the tuning rows, but will likely miss it on new data: expect "
        cause += f"{misses[0][1].estimate}. "
    else:
        shown = [f"{miss.estimate} for {quoted(name)}" for name, miss in misses[:MOST_NAMED]]
        more = f", and a smaller miss for {len(misses) - MOST_NAMED:,} more" if len(misses) > MOST_NAMED else ""
        cause = f"{len(misses):,} labels meet {goal} on the tuning rows, but will likely fall short on new data. "
        cause += f"Expect {', '.join(shown)}{more}. "
    yield Finding(LIKELY_TO_MISS, Message(cause, remedy_for_a_shortfall(confidence, can_guarantee)), missing, "warning")


def about_the_budget(record: Record) -> Iterator[Finding]:
    """Yield a finding if clearly more rows are expected to go to review than the budget allows."""
    if miss := budget_shortfall(record):
        cause = (
            f"The review budget {miss.constraint} holds on the tuning rows, but will likely be exceeded on new data: "
            f"expect {miss.estimate}. "
        )
        remedy = remedy_for_a_shortfall(
            record.settings.confidence, could_be_guaranteed(record), more_rows="tune on more rows"
        )
        yield Finding(LIKELY_TO_MISS, Message(cause, remedy), severity="warning")


def remedy_for_a_shortfall(confidence: float | None, can_guarantee: bool, more_rows: str = "label more rows") -> str:
    """Say what to do about a shortfall, given the tuning's confidence and whether it could have one."""
    if confidence is not None:
        return f"The guarantee can fail, since its confidence is {confidence:g}. Raise that, or {more_rows}."
    if can_guarantee:
        option = Option("confidence", USUAL_CONFIDENCE)
        return Message("Set ", option, f" to get a guarantee wherever the rows allow one, or {more_rows}.")
    return f"Ask for a stricter bound than you need, or {more_rows}."
