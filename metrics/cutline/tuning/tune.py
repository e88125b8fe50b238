"""Tuning from end to end: choose the cuts, estimate them, and say what the user should know."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.dataset import Dataset, Finding
from cutline.core.progress import report
from cutline.core.ranking import Ranking
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.thresholds import Thresholds, hand_set
from cutline.tuning import exact_search, held_out
from cutline.tuning.cuts_for_goals import METHODS, Chooser, Plan
from cutline.tuning.goals import F1, Best, Cost, Fixed, Floor, Micro, goals_for

FEW_POSITIVES = 10


def negative_factors(dataset: Dataset, counts: Counts, prevalence: Any) -> Array:
    """How much each label's negatives must weigh for its positives to have the given prevalence."""
    factors = np.ones(len(dataset.names))
    if prevalence is None:
        return factors
    if not dataset.has_negatives:
        raise InputError("spans have no true negatives, so they have no prevalence to change.")
    given = dict(prevalence) if isinstance(prevalence, Mapping) else {"*": prevalence}
    for name, share in sorted(given.items(), key=lambda item: item[0] != "*"):
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(f"a prevalence is a share between 0 and 1, such as 0.002, not {quoted(share)}.")
        at = slice(None) if name == "*" else dataset.index(name)
        factors[at] = ratio(counts.support, counts.negatives)[at] * (1 - float(share)) / float(share)
    return np.where(factors > 0, factors, 1.0)


def _check(dataset: Dataset, plan: Plan, weighted: bool, staked: bool, seed: Any) -> None:
    floors = [goal for goal in plan.goals if isinstance(goal, Floor)]
    if dataset.kind is None:
        raise InputError(
            "these predictions have no scores, so there is no threshold to tune. Save a score for each span."
        )
    if plan.method not in METHODS:
        raise InputError(f"the method is {listing(METHODS).replace('and', 'or')}, not {quoted(plan.method)}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed is a whole number, 0 or more, not {quoted(seed)}.")
    if staked and not any(isinstance(goal, Cost) for goal in plan.goals):
        raise InputError("an amount scales the cost of a miss, so it needs a goal such as cost:fp=5,fn=1.")
    if plan.confidence is None:
        return
    if not isinstance(plan.confidence, Real) or not 0 < plan.confidence < 1:
        raise InputError(f"confidence is a probability between 0 and 1, such as 0.9, not {quoted(plan.confidence)}.")
    if not floors:
        raise InputError("confidence is for floors, such as precision>=0.9, and no label has one. Leave it out.")
    if weighted or ((plan.factors != 1).any() and any(goal.rate == "flagged" for goal in floors)):
        raise InputError("a promise rests on counting rows, so it cannot be made for reweighted ones. Leave one out.")


def _over_rows(dataset: Dataset, ranking: Ranking, rows: float) -> Ranking:
    """For spans, `flagged<=2%` is a share of the rows, so these stand in for the negatives that cannot be counted."""
    if dataset.has_negatives:
        return ranking
    return replace(ranking, negatives=replace(ranking.negatives, total=rows - ranking.positives.total))


def tune_dataset(
    dataset: Dataset,
    goal: Any = "f1",
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    groups: Any = None,
    seed: int = 0,
    prevalence: Any = None,
    weight: Any = None,
    amount: Any = None,
) -> Thresholds:
    weights, amounts = dataset.weights(weight), dataset.weights(amount)
    ranking = dataset.ranking if weights is None else dataset.rank(None, weights)
    default_cut = float(dataset.scale.cuts(dataset.default))
    at_default = ranking.counts(np.array([default_cut]))
    factors = negative_factors(dataset, at_default, prevalence)
    plan = Plan(goals_for(dataset, goal), factors, default_cut, confidence, shared, method)
    _check(dataset, plan, weights is not None, amounts is not None, seed)
    blocks = held_out.Blocks.deal(dataset, groups, seed) if dataset.has_rows or groups is not None else None
    rows, every = dataset.rows if weights is None else weights.sum(), np.arange(len(dataset.names))
    by_flags = any(isinstance(one, Floor) and one.rate == "flagged" for one in plan.goals)

    def chooser_for(part: Ranking, staked: Ranking | None, share: float) -> Chooser:
        return Chooser(plan, _over_rows(dataset, part, round(rows * share)) if by_flags else part, staked)

    def best_shared(part: Ranking) -> Array:
        cut = exact_search.shared_cut(
            part, every, lambda c: c.with_negatives_times(factors).f1.mean(axis=1), slack=1e-3
        )
        return np.full(len(every), cut)

    def procedure(part: Ranking, staked: Ranking | None) -> list[Array]:
        return [chooser_for(part, staked, 1 - 1 / (blocks.folds if blocks else 5)).cuts, best_shared(part)]

    report("Choosing thresholds", 0)
    chooser = chooser_for(ranking, None if amounts is None else dataset.rank(None, weights, amounts), 1)
    cuts = chooser.cuts
    ours, one_for_all = held_out.cross_fit(dataset, procedure, blocks, weights, amounts)
    expected, by_label = held_out.with_intervals(ours, factors, seed)
    rivals = {"in_sample": ranking.counts(cuts), "default": at_default, "shared": one_for_all.sum(axis=0)}
    for name, counts in rivals.items():
        averages = counts.with_negatives_times(factors).averages()
        expected[name] = {mean: {k: round(v, 6) for k, v in averages[mean].items()} for mean in ("macro", "micro")}
    expected["default"]["threshold"] = dataset.default
    expected["shared"]["threshold"] = float(f"{dataset.scale.thresholds(best_shared(ranking))[0]:.6g}")

    base = hand_set(dataset, cuts)
    labels = []
    for at, (label, one) in enumerate(zip(base.labels, plan.goals, strict=True)):
        band, status = chooser.band(at), _status(chooser, at, label.tuned_on["tp"] + label.tuned_on["fn"])
        labels.append(
            replace(
                label,
                threshold=one.threshold if isinstance(one, Fixed) and dataset.scale.edges is None else label.threshold,
                goal=one.text,
                status=status,
                note=chooser.unmet.get(at),
                band=None if band is None else [float(f"{end:.6g}") for end in dataset.scale.thresholds(band)],
                expected=by_label[at],
            )
        )
    settings = {
        "method": method,
        "shared": bool(shared),
        "confidence": confidence and float(confidence),
        "seed": int(seed),
    }
    for name, value in (("groups", groups), ("weight", weight), ("amount", amount)):
        settings[name] = value if value is None or isinstance(value, str) else "(given as values)"
    settings["prevalence"] = (
        {str(k): float(v) for k, v in prevalence.items()}
        if isinstance(prevalence, Mapping)
        else prevalence and float(prevalence)
    )
    chosen = replace(base, labels=tuple(labels), averages=expected, settings=settings)
    return replace(chosen, findings=tuple(finding.to_dict() for finding in _findings(chosen, plan)))


def _status(chooser: Chooser, at: int, support: float) -> str:
    goal, plan = chooser.plan.goals[at], chooser.plan
    if isinstance(goal, Fixed) or at in chooser.unmet:
        return "fixed" if isinstance(goal, Fixed) else "unmet"
    if support >= FEW_POSITIVES or plan.shared:
        return "tuned"
    borrows = (
        isinstance(goal, Best | Micro) and plan.method == "robust" and chooser.ranking.positives.total.sum() > support
    )
    return "borrowed" if borrows else "few-positives"


def _findings(chosen: Thresholds, plan: Plan) -> list[Finding]:
    found = [Finding("goal-unmet", f"{quoted(one.name)}: {one.note}", (one.name,)) for one in chosen.labels if one.note]
    if len(found) > 5:
        rest = tuple(finding.labels[0] for finding in found[4:])
        found[4:] = [Finding("goal-unmet", f"Nor can {listing(rest)} meet their goals.", rest)]
    macro, micro = (chosen.expected[mean]["f1"] for mean in ("macro", "micro"))
    default, shared = chosen.expected["default"], chosen.expected["shared"]
    if all(goal.text == F1.text for goal in plan.goals):
        if macro <= default["macro"]["f1"] + 0.002:
            message = (
                f"Tuning does not help here: expect a macro-F1 of {macro:.3f}, against {default['macro']['f1']:.3f} at "
                f"the default threshold of {default['threshold']:g}. Keep the default, or tune on more rows."
            )
            found.append(Finding("tuning-does-not-help", message))
        elif macro <= shared["macro"]["f1"] + 0.002 and len(plan.goals) > 1 and not plan.shared:
            message = (
                f"A threshold for each label does not help here: expect a macro-F1 of {macro:.3f}, against "
                f"{shared['macro']['f1']:.3f} with {shared['threshold']:.3g} for all. The shared one is simpler."
            )
            found.append(Finding("per-label-does-not-help", message))
    best_micro = max(default["micro"]["f1"], shared["micro"]["f1"])
    if micro < best_micro - 0.02 and len(plan.goals) > 1:
        message = (
            f"These thresholds cost micro-F1: expect {micro:.3f}, where one threshold for all gives {best_micro:.3f}. "
            "If every decision counts alike, use the goal micro-f1."
        )
        found.append(Finding("costs-micro-f1", message))
    for status, tail in (
        ("borrowed", "their thresholds lean on the other labels"),
        ("few-positives", "treat their thresholds as rough"),
    ):
        if names := tuple(one.name for one in chosen.labels if one.status == status):
            found.append(Finding(status, f"Fewer than {FEW_POSITIVES} positives for {listing(names)}: {tail}.", names))
    if plan.confidence:
        message = (
            f"Each floor holds on new rows with probability {plan.confidence:g}. That is per label, not for all "
            "at once."
        )
        found.append(Finding("promise", message))
    return found
