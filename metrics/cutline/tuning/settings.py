"""What a tuning may be asked for. Whatever it cannot honour is refused here, before any work."""

from collections.abc import Sequence
from numbers import Integral, Real

from cutline.core.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.tuning.cuts_for_goals import METHODS, Plan
from cutline.tuning.goals import Goal


def check(dataset: Dataset, plan: Plan, seed: object) -> None:
    if dataset.kind is None:
        raise InputError(
            "these predictions have no scores, so there is no threshold to tune. Save a score for each span."
        )
    if plan.method not in METHODS:
        raise InputError(f"the method is {listing(METHODS).replace('and', 'or')}, not {quoted(plan.method)}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed is a whole number, 0 or more, not {quoted(seed)}.")
    if dataset.amounts is not None:
        _check_amount(plan.goals, plan.shared)
    if plan.confidence is not None:
        _check_promise(dataset, plan.goals, plan.confidence)


def _check_amount(goals: Sequence[Goal], shared: bool) -> None:
    costs = [goal.cost for goal in goals if goal.cost]
    if not costs:
        raise InputError("an amount scales the cost of a miss, so it needs a goal such as cost:fp=5,fn=1.")
    if shared and any(cost.tp for cost in costs):
        raise InputError("a shared threshold cannot weigh a cost for tp against an amount. Leave one of them out.")


def _check_promise(dataset: Dataset, goals: Sequence[Goal], confidence: object) -> None:
    floors = [floor for goal in goals for floor in goal.floors]
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise InputError(f"confidence is a probability between 0 and 1, such as 0.9, not {quoted(confidence)}.")
    if not floors:
        raise InputError("confidence is for floors, such as precision>=0.9, and no label has one. Leave it out.")
    mixes_both_sides = dataset.negative_factors is not None and any(floor.rate == "flagged" for floor in floors)
    if dataset.weights is not None or mixes_both_sides:
        raise InputError("a promise rests on counting rows, so it cannot be made for reweighted ones. Leave one out.")
