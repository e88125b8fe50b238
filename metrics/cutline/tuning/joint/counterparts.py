"""Pairs a goal for each label with the same goal for all labels together, such as fpr<=1% with any-fpr<=1%."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.measures.joint_metrics import ANY, MICRO, JointMetric
from cutline.measures.metrics import F1, PRECISION, RECALL, Metric
from cutline.rule.record import LabelRecord
from cutline.tuning.goals import Goal, parse_goal
from cutline.tuning.headline import misses_its_goal
from cutline.tuning.label_goals import goals_for
from cutline.tuning.request import check_plans
from cutline.tuning.search import SearchPlan


def _clauses(goal: Goal) -> list[tuple[Metric, str]]:
    """Return each metric of a goal with its bound as written, such as ">=90%". An objective has the bound ""."""
    asked = goal.asked
    bounds = [(each.metric, each.text[each.text.index("=") - 1 :]) for each in asked.constraints]
    return [(asked.objective, ""), *bounds] if asked.objective else bounds


def for_all_labels(goal: Goal) -> str:
    """Return the text of a goal for all labels together that asks what `goal` asks of each. It may not be valid."""
    micro = (PRECISION.key, RECALL.key, F1.key)
    return " and ".join(f"{MICRO if each.key in micro else ANY}-{each.key}{bound}" for each, bound in _clauses(goal))


def for_each_label(goal: Goal) -> str:
    """Return the text of a goal for each label that asks what `goal` asks of all together. It may not be valid."""
    metrics = ((each.base if isinstance(each, JointMetric) else each, bound) for each, bound in _clauses(goal))
    return " and ".join(metric.key.replace("_", "-") + bound for metric, bound in metrics)


def joint_goal_to_offer(
    dataset: Dataset, labels: Sequence[LabelRecord | None], confidence: float | None
) -> Goal | None:
    """Return the joint counterpart of a goal that most labels miss, if this data can be tuned for it, or else None."""
    missed = Counter(label.goal for label in labels if label and misses_its_goal(label))
    for text, count in missed.most_common(1):
        try:
            goal = parse_goal(text)
            if len(labels) > 1 and 2 * count > len(labels) and not goal.joint:
                goals = goals_for(dataset, for_all_labels(goal))
                check_plans(dataset, [SearchPlan(goals, confidence)])
                return goals[0]
        except InputError:
            pass
    return None


def about_a_joint_goal_to_try(
    dataset: Dataset, labels: Sequence[LabelRecord], confidence: float | None
) -> Iterator[Finding]:
    """Suggest a joint goal if most labels miss their own."""
    if goal := joint_goal_to_offer(dataset, labels, confidence):
        message = (
            "Most labels cannot meet the goal on their own. If it need only hold for all labels together, use the "
            f"goal {goal.text}. Strong labels then make up for weak ones, and all rows count as evidence."
        )
        yield Finding("try-a-joint-goal", message)
