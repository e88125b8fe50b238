"""What a tuning may be asked for. Whatever it cannot honour is refused here, before any work."""

from collections.abc import Sequence
from numbers import Integral, Real

from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.tuning.goals import Goal
from cutline.tuning.review import budget_of
from cutline.tuning.search import METHODS, SearchPlan

MOST_CUTS = 125_000  # slices x labels; the fit then holds about 1 GB


def check(dataset: Dataset, plans: Sequence[SearchPlan], slicing: Slicing | None, seed: object) -> None:
    plan, goals = plans[0], [goal for level in plans for goal in level.goals]
    if dataset.kind is None:
        raise InputError(
            "these predictions have no scores, so there is no threshold to tune. Save a score for each span."
        )
    if plan.method not in METHODS:
        raise InputError(f"the method is {listing(METHODS).replace('and', 'or')}, not {quoted(plan.method)}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed is a whole number, 0 or more, not {quoted(seed)}.")
    _check_prices(goals, dataset.amounts is not None)
    if dataset.amounts is not None:
        _check_amount(goals, plan.shared)
    if plan.confidence is not None:
        _check_promise(dataset, goals, plan.confidence)
    if len(plans) > 1:
        _check_review(dataset, plans[1])
    if slicing is not None:
        _check_slices(dataset, slicing, plan.shared)


def _check_review(dataset: Dataset, review: SearchPlan) -> None:
    if dataset.task == "multiclass":
        raise InputError(
            "a multi-class rule already abstains on the rows under its thresholds, so it has no review band. "
            "Send those rows to review, and leave --review out."
        )
    if review.shared and len(dataset.names) > 1 and any(map(budget_of, review.goals)):
        raise InputError("a queue of a given size is filled label by label, so it cannot be shared. Leave one out.")


def _check_slices(dataset: Dataset, slicing: Slicing, shared: bool) -> None:
    if shared and len(dataset.names) > 1:
        raise InputError("--shared asks for one threshold, and --by for one in each slice. Leave one of them out.")
    if len(slicing.names) * len(dataset.names) > MOST_CUTS:
        raise InputError(
            f"{len(slicing.names):,} slices of {len(dataset.names):,} labels need more than the {MOST_CUTS:,} "
            "thresholds that a tuning may have. Merge some slices."
        )


def _check_prices(goals: Sequence[Goal], has_amounts: bool) -> None:
    for goal in goals:
        if (cost := goal.cost) and (cost.tn > cost.fp or (cost.tp > cost.fn and not has_amounts)):
            raise InputError(
                f"in the goal {quoted(goal.text)}, a right decision must cost less than the mistake in its place: "
                "tp at most fn, and tn at most fp. A gain is a negative cost."
            )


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
    if SAMPLE_WEIGHT in dataset.columns:
        raise InputError(
            f"a promise rests on counting rows, and these are weighted by {SAMPLE_WEIGHT}. Tune for the floor with no "
            "confidence, and raise it until its interval is where you need it. If the confidence comes from --like, "
            "give the goal in place of that."
        )
    mixes_both_sides = dataset.negative_factors is not None and any(floor.rate == "flagged" for floor in floors)
    if dataset.weights is not None or mixes_both_sides:
        raise InputError("a promise rests on counting rows, so it cannot be made for reweighted ones. Leave one out.")
