"""Tuning from end to end: choose the cuts, estimate them, and say what the user should know."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding, gravest_first
from cutline.core.progress import report
from cutline.core.ranking import Ranking
from cutline.core.summary import FOLDS
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning import advice, exact_search, held_out
from cutline.tuning.claims import hand_set
from cutline.tuning.cuts_for_goals import METHODS, Chooser, Plan
from cutline.tuning.goals import Best, Cost, Fixed, Floor, GoalsLike, Micro, goals_for

SHARED_SLACK = 1e-3  # of macro-F1: the best shared threshold is only a rival, so it need not be found exactly


def tune_dataset(
    dataset: Dataset,
    goal: GoalsLike = "f1",
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    seed: int = 0,
    findings: Sequence[Finding] = (),
) -> Thresholds:
    """Tune for the population that `dataset` stands for. `findings` about the data are repeated in the result."""
    plan = Plan(goals_for(dataset, goal), float(dataset.scale.cuts(dataset.default)), confidence, shared, method)
    _check(dataset, plan, seed)
    blocks = held_out.Blocks.of(dataset, seed)
    report("Choosing thresholds", 0)
    chooser = _chooser(dataset, plan, dataset.ranking, None if dataset.amounts is None else dataset.staked_ranking, 1)
    decisions = Decisions.at_cuts(dataset, chooser.cuts, _thresholds(dataset, chooser))
    expected, by_label = _expected(decisions, plan, blocks, seed)
    plain = hand_set(decisions)
    labels = tuple(_label_record(chooser, at, one, by_label[at]) for at, one in enumerate(plain.record.labels))
    said = [
        *findings,
        *advice.about_labels(dataset.names, labels, confidence),
        *advice.about_the_whole(expected, [one.text for one in plan.goals], shared),
        *advice.about_the_cuts(plain.rule),
    ]
    settings = {
        "method": method,
        "shared": bool(shared),
        "confidence": confidence and float(confidence),
        "seed": int(seed),
    }
    record = replace(
        plain.record,
        labels=labels,
        expected=expected,
        settings=settings | dataset.population.to_settings(),
        findings=tuple(one.to_dict() for one in gravest_first(said)),
    )
    return Thresholds(plain.rule, record)


def _check(dataset: Dataset, plan: Plan, seed: Any) -> None:
    if dataset.kind is None:
        raise InputError(
            "these predictions have no scores, so there is no threshold to tune. Save a score for each span."
        )
    if plan.method not in METHODS:
        raise InputError(f"the method is {listing(METHODS).replace('and', 'or')}, not {quoted(plan.method)}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed is a whole number, 0 or more, not {quoted(seed)}.")
    if dataset.amounts is not None and not any(isinstance(goal, Cost) for goal in plan.goals):
        raise InputError("an amount scales the cost of a miss, so it needs a goal such as cost:fp=5,fn=1.")
    if plan.confidence is not None:
        _check_promise(dataset, plan)


def _check_promise(dataset: Dataset, plan: Plan) -> None:
    floors = [goal for goal in plan.goals if isinstance(goal, Floor)]
    if not isinstance(plan.confidence, Real) or not 0 < plan.confidence < 1:
        raise InputError(f"confidence is a probability between 0 and 1, such as 0.9, not {quoted(plan.confidence)}.")
    if not floors:
        raise InputError("confidence is for floors, such as precision>=0.9, and no label has one. Leave it out.")
    mixes_both_sides = dataset.negative_factors is not None and any(goal.rate == "flagged" for goal in floors)
    if dataset.weights is not None or mixes_both_sides:
        raise InputError("a promise rests on counting rows, so it cannot be made for reweighted ones. Leave one out.")


def _chooser(dataset: Dataset, plan: Plan, ranking: Ranking, staked: Ranking | None, share_of_rows: float) -> Chooser:
    """For spans, `flagged<=2%` is a share of the rows, so these stand in for the negatives that cannot be counted."""
    if not dataset.has_negatives and any(isinstance(one, Floor) and one.rate == "flagged" for one in plan.goals):
        rows = round(share_of_rows * (dataset.rows if dataset.weights is None else dataset.weights.sum()))
        ranking = replace(ranking, negatives=replace(ranking.negatives, total=rows - ranking.positives.total))
    return Chooser(plan, ranking, staked)


def _thresholds(dataset: Dataset, chooser: Chooser) -> Array:
    """A fixed threshold stays as it was written."""
    stated = zip(chooser.plan.goals, dataset.scale.stated(chooser.cuts), strict=True)
    return np.array([goal.threshold if isinstance(goal, Fixed) else threshold for goal, threshold in stated])


def _best_shared(ranking: Ranking) -> Array:
    every = np.arange(len(ranking))
    return np.full(len(every), exact_search.shared_cut(ranking, every, lambda c: c.f1.mean(axis=1), SHARED_SLACK))


def _expected(
    decisions: Decisions, plan: Plan, blocks: held_out.Blocks | None, seed: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What to expect of the whole, beside its rivals, and of each label."""
    dataset = decisions.dataset
    trained_on = 1 - 1 / (blocks.folds if blocks else FOLDS)

    def procedure(part: Ranking, staked: Ranking | None) -> list[Array]:
        return [_chooser(dataset, plan, part, staked, trained_on).cuts, _best_shared(part)]

    ours, one_for_all = held_out.cross_fit(dataset, procedure, blocks)
    expected, by_label = held_out.with_intervals(ours, dataset.negative_factors, seed)
    shared = float(dataset.scale.stated(_best_shared(dataset.ranking)[0]))
    rivals = {
        "in_sample": _averages(decisions.counts),
        "default": _averages(Decisions.of(dataset).counts) | {"threshold": dataset.default},
        "shared": _averages(one_for_all.sum(axis=0)) | {"threshold": shared},
    }
    return expected | rivals, by_label


def _averages(counts: Counts) -> dict[str, Any]:
    averages = counts.averages()
    return {mean: {rate: round(value, 6) for rate, value in averages[mean].items()} for mean in ("macro", "micro")}


def _label_record(chooser: Chooser, at: int, plain: LabelRecord, expected: dict[str, Any]) -> LabelRecord:
    band = chooser.band(at)
    return replace(
        plain,
        goal=chooser.plan.goals[at].text,
        status=_status(chooser, at, plain.tuned_on["tp"] + plain.tuned_on["fn"]),
        note=chooser.unmet.get(at),
        band=None if band is None else sorted(float(f"{end:.6g}") for end in chooser.ranking.scale.thresholds(band)),
        expected=expected,
    )


def _status(chooser: Chooser, at: int, support: float) -> str:
    goal, plan = chooser.plan.goals[at], chooser.plan
    if isinstance(goal, Fixed) or at in chooser.unmet:
        return "fixed" if isinstance(goal, Fixed) else "unmet"
    if support >= advice.FEW_POSITIVES or plan.shared:
        return "tuned"
    others_have_positives = chooser.ranking.positives.total.sum() > chooser.ranking.positives.total[at]
    borrows = isinstance(goal, Best | Micro) and plan.method == "robust" and others_have_positives
    return "borrowed" if borrows else "few-positives"
