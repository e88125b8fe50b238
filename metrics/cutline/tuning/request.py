"""What the user asks of a tuning, and the checks that refuse an impossible request before any work is done."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT, Column, Population, Prevalence
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.measures.joint_metrics import ANY
from cutline.messages import Option
from cutline.phrases import listing, quoted
from cutline.rule.rule import FLAG, REVIEW, Rule
from cutline.stats.joint_counts import truth_of_rows
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.goals import Goal, GoalsLike, is_same_goal, joint_goal_among, joint_metrics_of
from cutline.tuning.review import budget_of
from cutline.tuning.reweighted import obstacle_to_a_guarantee
from cutline.tuning.search import METHODS, SearchPlan

MOST_CUTS = 125_000  # slices x labels; fitting that many takes about 1 GB


class Locks(NamedTuple):
    """The indices of the locked `labels`, and the `rule` whose cuts they must keep.

    The rule must already be in the dataset's units and order of labels.
    """

    rule: Rule
    labels: Collection[int]


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `cutline.tune`, which describes them. A field is None if the user did not set it."""

    goal: GoalsLike | None = None
    review: GoalsLike | None = None
    by: Column | None = None
    confidence: float | None = None
    shared: bool | None = None
    method: str | None = None
    seed: int | None = None
    weight: Column | None = None
    prevalence: Prevalence | None = None
    amount: Column | None = None
    groups: Column | None = None
    locks: Locks | None = None

    @property
    def population(self) -> Population:
        return Population(self.weight, self.prevalence, self.amount, self.groups)

    def tuning_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `tune_dataset`. Those that were not set are left to its defaults."""
        names = ("goal", "review", "by", "locks", "confidence", "shared", "method", "seed")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def check_plans(
    dataset: Dataset, plans: Sequence[SearchPlan], slicing: Slicing | None = None, seed: object = 0
) -> None:
    """Raise an `InputError` if the `plans` (one for flagging, and one for any review) cannot run on this data."""
    plan, goals = plans[FLAG], [goal for level in plans for goal in level.goals]
    if dataset.kind is None:
        raise InputError(
            "these predictions have no scores, so there is no threshold to tune. Save a score for each span."
        )
    if not dataset.has_truth:
        _check_without_truth(goals)
    if plan.method not in METHODS:
        raise InputError(f"the method is {' or '.join(map(quoted, METHODS))}, not {quoted(plan.method)}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed is a whole number, 0 or more, not {quoted(seed)}.")
    _check_joint_goals(dataset, plans, slicing is not None)
    _check_costs(goals, dataset.amounts is not None, plan.shared)
    if plan.confidence is not None:
        _check_confidence(dataset, goals, plan.confidence)
    if len(plans) > 1:
        _check_review(dataset, plans[REVIEW])
    if slicing is not None:
        _check_slices(dataset, slicing, plan.shared)


def _check_without_truth(goals: Sequence[Goal]) -> None:
    if goal := next((goal for goal in goals if goal.needs_truth), None):
        raise InputError(
            f"no truth was found, and the goal {quoted(goal.text)} needs it. Give the true labels too, or name their "
            "column with ",
            Option("truth_column"),
            ". If there are none, label a few rows with `cutline sample`, or tune for a budget such as flagged<=3%. "
            "In Python, arrays get their truth with cutline.Predictions(scores, truth).",
        )


def _check_joint_goals(dataset: Dataset, plans: Sequence[SearchPlan], has_slices: bool) -> None:
    plan = plans[FLAG]
    if of_review := joint_goal_among(goal for level in plans[1:] for goal in level.goals):
        raise InputError(
            f"{quoted(of_review.text)} is for all labels together, and a review goal cannot be. Use one such as "
            "recall>=0.95, or flagged<=5% for the size of the queue."
        )
    texts = list(dict.fromkeys(goal.text for goal in plan.goals if goal.joint))
    if not texts:
        return
    if not all(is_same_goal(texts[0], text) for text in texts):
        raise InputError(f"{listing(texts)} are each for all labels together. Keep one, or join them with 'and'.")
    goal, name = plan.goals[plan.joint_labels[0]], f"the joint goal {quoted(texts[0])}"
    if has_slices:
        raise InputError(
            f"{name} cannot have thresholds by slice. Leave ",
            Option("by"),
            " out, or tune each slice's rows on their own.",
        )
    if plan.method == "exact":
        raise InputError(
            f"{name} has no exact method, since it is tuned on held-out rows. Leave ", Option("method"), " out."
        )
    if plan.shared and len(plan.free_labels):
        other = plan.goals[plan.free_labels[0]].text
        raise InputError(f"one shared threshold serves one goal, not {listing([texts[0], other])}. Keep one of them.")
    if plan.confidence and goal.all_constraints and not dataset.has_rows and not dataset.has_exclusive_labels:
        cause = f"a guarantee of {name} must know which flags share a row, and a summary does not. Leave "
        raise InputError(cause, Option("confidence"), " out, or open one of its shards.")
    if goal.needs_truth:
        _check_truth_for_a_joint_goal(dataset, goal, name)


def _check_truth_for_a_joint_goal(dataset: Dataset, goal: Goal, name: str) -> None:
    if biased := [dataset.names[label] for label in labels_with_biased_truth(dataset)]:
        raise InputError(
            f"{name} cannot be measured: whether a row has truth for {listing(biased)} depends on its score. Label "
            "rows from all over the range of scores."
        )
    named = (goal.asked.objective, *(constraint.metric for constraint in goal.all_constraints))
    metrics = [metric for metric in joint_metrics_of(goal.asked) if metric in named and metric.needs_truth]
    averages = {metric.average for metric in metrics if metric.counts_rows}
    truth = set(np.unique(truth_of_rows(dataset)).tolist()) if averages else {0, 1}
    if not truth & {0, 1}:
        raise InputError(f"{name} counts the rows in which every label's truth is known, and there is no such row.")
    if ANY in averages and 0 not in truth:
        raise InputError(
            f"{name} needs harmless rows, which are those with no true label, and every row here has a label. Add "
            "such rows, or use a goal such as micro-precision>=0.9."
        )


def _check_costs(goals: Sequence[Goal], has_amounts: bool, shared: bool) -> None:
    costs = {goal.text: goal.cost for goal in goals if goal.cost}
    for text, cost in costs.items():
        if cost.tn > cost.fp or (cost.tp > cost.fn and not has_amounts):
            raise InputError(
                f"in the goal {quoted(text)}, a right decision must cost less than the mistake in its place: "
                "tp at most fn, and tn at most fp. A gain is a negative cost."
            )
    if has_amounts and not costs:
        raise InputError("an amount scales the cost of a miss, so it needs a goal such as cost:fp=5,fn=1.")
    if has_amounts and shared and any(cost.tp for cost in costs.values()):
        raise _conflict("a shared threshold cannot weigh a cost for tp against an amount", "shared", "amount")


def _check_confidence(dataset: Dataset, goals: Sequence[Goal], confidence: object) -> None:
    constraints = [constraint for goal in goals for constraint in goal.all_constraints]
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise InputError(f"confidence is a probability between 0 and 1, such as 0.9, not {quoted(confidence)}.")
    if not constraints:
        raise InputError("confidence is for constraints, such as precision>=0.9, and no label has one. Leave it out.")
    obstacle = obstacle_to_a_guarantee(dataset, goals)
    if obstacle == "sample":
        raise InputError(
            f"a guarantee needs unweighted rows, and these are weighted by {SAMPLE_WEIGHT}. Tune with no confidence, "
            "and raise the constraint until its interval is where you need it."
        )
    # The tests count rows by their weight, so even equal weights must be 1. See `with_each_row_counted_once`.
    if obstacle or (dataset.weights is not None and (dataset.weights != 1).any()):
        raise _conflict(
            "a guarantee needs unweighted rows, and these are reweighted", obstacle or "weight", "confidence"
        )


def _check_review(dataset: Dataset, review: SearchPlan) -> None:
    if not dataset.allows_review:
        cause = "a multi-class rule already abstains on the rows under its thresholds, so it has no review band."
        raise InputError(cause, " Send those rows to review, and leave ", Option("review"), " out.")
    if review.shared and len(dataset.names) > 1 and any(map(budget_of, review.goals)):
        raise _conflict("a queue of a given size is filled label by label, so it cannot be shared", "shared", "review")


def _check_slices(dataset: Dataset, slicing: Slicing, shared: bool) -> None:
    if shared and len(dataset.names) > 1:
        raise _conflict("one threshold for all labels cannot also differ by slice", "shared", "by")
    if len(slicing.names) * len(dataset.names) > MOST_CUTS:
        raise InputError(
            f"{len(slicing.names):,} slices of {len(dataset.names):,} labels need more than the {MOST_CUTS:,} "
            "thresholds that a tuning may have. Merge some slices."
        )


def _conflict(cause: str, option: str, other_option: str) -> InputError:
    """Return the error for two options that cannot be used together."""
    return InputError(f"{cause}. Leave ", Option(option), " or ", Option(other_option), " out.")
