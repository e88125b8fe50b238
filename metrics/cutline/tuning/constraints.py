"""The search under constraints: which of one label's cuts meet them, and what to do and say when none does.

Every candidate cut, or *step*, is tested against every constraint. Without a confidence, a step passes if the
constraint holds on the tuning rows. With one, it must also pass the test in `guarantees`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from cutline.arrays import Array
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import FLAGGED, RECALL
from cutline.measures.ranking import LabelRanking, Sweep
from cutline.phrases import counted
from cutline.stats.significance import binomial_tail
from cutline.tuning import guarantees
from cutline.tuning.goals import Constraint, Goal

MOST_ROWS_ASKED_FOR = 1e8  # a message never suggests labelling more rows than this


@dataclass(frozen=True)
class ConstrainedCuts:
    """One label's candidate cuts, from the top score down, and which of them meet each constraint.

    Attributes:
        label: The label's sorted scores.
        constraints: In the order in which the user wrote them.
        confidence: If given, a step meets a constraint only if it is guaranteed on new rows.
        all_rows: The scores that a flagged share is measured on, if they differ from `label`.
        design_effect: For rows in groups, a function from a constraint and a cut to the design effect there.
        every_cut: Whether to include the steps that add only false positives. Only a shared cut may need them.
    """

    label: LabelRanking
    constraints: tuple[Constraint, ...]
    confidence: float | None = None
    all_rows: LabelRanking | None = None
    design_effect: Callable[[Constraint, float], float] | None = None
    every_cut: bool = False

    @property
    def negative_factor(self) -> float:
        """The factor by which a stated prevalence multiplies the negatives."""
        return self.label.negatives.factor

    @property
    def scores(self) -> LabelRanking:
        """Every score that a cut acts on, including those of rows without truth if a constraint counts them."""
        return self.all_rows or self.label

    @property
    def _has_rows_without_truth(self) -> bool:
        return len(self.scores.negatives.values) > len(self.label.negatives.values)

    @property
    def _goes_past_the_last_positive(self) -> bool:
        """Whether a cut below the lowest known positive is of use, because other positives may lie there."""
        return bool(self.confidence) or not self.label.positives.total or self._has_rows_without_truth

    @cached_property
    def sweep(self) -> Sweep:
        """The steps and their counts, before any prevalence is applied."""
        label = self.label.counted
        if not (self.every_cut or self._goes_past_the_last_positive):
            return label.sweep()
        negatives = self.scores.counted.negatives
        count, most = len(negatives.values), max(map(self._most_false_positives, self.constraints))
        within_reach = negatives.values[count - int(min(most + 2, count)) :]
        top = within_reach if negatives.mass is None else negatives.values
        return label.sweep(np.sort(np.concatenate([label.positives.values, top])))

    def _most_false_positives(self, constraint: Constraint) -> float:
        """Return the most negatives that are worth flagging under this constraint. It only limits the work."""
        if self._has_rows_without_truth:
            return math.inf
        positives, negatives, bound = self.label.positives.total, self.scores.counted.negatives.total, constraint.bound
        return {
            "precision": positives * (1 - bound) / max(bound * self.negative_factor, 1e-12),
            "recall": 0,
            "fpr": bound * negatives,
            "specificity": (1 - bound) * negatives,
            "flagged": bound * (positives / self.negative_factor + negatives),
        }.get(constraint.metric.key, math.inf)

    def raw_counts(self, constraint: Constraint) -> Counts:
        """Return the counts at each step that this constraint is judged on, before any prevalence is applied."""
        if constraint.metric != FLAGGED or self.all_rows is None:
            return self.sweep.counts
        return self.all_rows.counted.sweep(self.sweep.lowest[:0:-1]).counts

    def counts(self, constraint: Constraint) -> Counts:
        """Return `raw_counts` at the stated prevalence."""
        counts = self.raw_counts(constraint)
        return counts if self.negative_factor == 1 else counts.with_negatives_times(self.negative_factor)

    def at_scores(self, lowest: Array, of_all_rows: bool = False) -> Counts:
        """For each of the scores `lowest`, return the counts when it and all higher scores are flagged."""
        label = self.scores if of_all_rows else self.label
        positives, negatives = label.positives, label.negatives
        return Counts.of(positives.at_least(lowest), negatives.at_least(lowest), positives.total, negatives.total)

    @cached_property
    def design_effects(self) -> dict[Constraint, float]:
        """Each constraint's design effect. It is measured where the constraint is only just met, near the final cut."""
        if self.design_effect is None:
            return dict.fromkeys(self.constraints, 1.0)
        edges = {constraint: _edge(constraint, self.closest(constraint)) for constraint in self.constraints}
        return {constraint: self.design_effect(constraint, self.cut_at(step)) for constraint, step in edges.items()}

    @cached_property
    def meeting(self) -> dict[Constraint, Array]:
        """For each constraint, a mask of the steps that meet it."""
        masks = {}
        for constraint in self.constraints:
            masks[constraint] = constraint.holds(self.counts(constraint))
            if self.confidence:
                counts, effect = self.raw_counts(constraint), self.design_effects[constraint]
                masks[constraint] &= guarantees.guaranteed_steps(
                    constraint, counts, self.confidence, self.negative_factor, effect
                )
        return masks

    def meeting_all(self, constraints: Sequence[Constraint]) -> Array:
        """Return a mask of the steps that meet all of these constraints."""
        masks = [np.ones(len(self.sweep.lowest), bool), *(self.meeting[constraint] for constraint in constraints)]
        return np.asarray(np.all(masks, axis=0))

    @cached_property
    def allowed(self) -> Array:
        """The numbers of the steps that meet every constraint."""
        return np.flatnonzero(self.meeting_all(self.constraints))

    @cached_property
    def kept(self) -> tuple[Constraint, ...]:
        """The constraints that can hold together. Those that were written first take priority."""
        kept: tuple[Constraint, ...] = ()
        for constraint in self.constraints:
            if self.meeting_all([*kept, constraint]).any():
                kept += (constraint,)
        return kept

    def closest(self, constraint: Constraint, others: Sequence[Constraint] = ()) -> Array:
        """Among the steps that meet the `others`, return those that meet `constraint` on these rows or come closest."""
        steps = np.flatnonzero(self.meeting_all(others))
        shortfall = np.maximum(-constraint.margin(self.counts(constraint)[steps]), 0)
        return np.asarray(steps[shortfall == shortfall.min()])

    def without_guarantee(self) -> "ConstrainedCuts":
        """Return the steps that the same constraints have without a confidence."""
        return replace(self, confidence=None, design_effect=None)

    def cut_at(self, step: int) -> float:
        """Return a cut that flags exactly what this step flags."""
        return self.scores.cut_under(self.sweep.lowest[step])

    def step_of(self, cut: float) -> int:
        """Return the last step that flags nothing which `cut` does not flag."""
        return int(self.label.scale.flags(self.sweep.lowest[1:], cut).sum())

    def best_trade_off(self) -> float:
        """Return the allowed cut with the best trade-off metric. The constraints must all push the cut the same way."""
        first, steps = self.constraints[0], self.allowed
        counts = self.sweep.counts[steps]
        if not first.asks_for_flags:  # the most recall
            return self.cut_at(steps[-1] if self._goes_past_the_last_positive else steps[counts.tp.argmax()])
        if first.metric != RECALL:  # the most specificity, for sensitivity and NPV
            return self.cut_at(steps[np.flatnonzero(counts.fp == counts.fp[0])[-1]])
        precision = counts.with_negatives_times(self.negative_factor).precision
        return self.cut_at(steps[_last_argmax(precision)])

    def nearest_allowed(self, cut: float) -> float:
        """Return `cut` if it meets the constraints, and otherwise the nearest cut that does."""
        step, allowed = self.step_of(cut), self.allowed
        # A cut lies between two steps. A guarantee covers it only if it covers both.
        is_covered = step in allowed and (step + 1 in allowed or not self.confidence)
        if is_covered and all(self._holds_at(constraint, cut) for constraint in self.constraints):
            return cut
        return self.cut_at(int(allowed[abs(allowed - step).argmin()]))

    def _holds_at(self, constraint: Constraint, cut: float) -> bool:
        return bool(constraint.holds((self.scores if constraint.metric == FLAGGED else self.label).counts(cut)))

    def fallback(self, come_close: bool = False) -> float:
        """Return the cut to use when no step is allowed. It meets the `kept` constraints and comes close to the next.

        If no constraint can be kept, it flags everything or nothing, whichever is on the safe side of the first
        constraint. With `come_close`, it comes as close as it can to that one instead.
        """
        dropped = next(constraint for constraint in self.constraints if constraint not in self.kept)
        if not self.kept and not come_close:
            return self.label.scale.everything if dropped.asks_for_flags else self.label.cut_under(math.inf)
        steps = self.closest(dropped, self.kept)
        if self.kept and dropped.holds(self.counts(dropped)[steps[0]]):  # it holds here, but is not guaranteed
            return self.cut_at(int(steps[-1 if dropped.asks_for_flags else 0]))
        return self.cut_at(_edge(dropped, steps))


def _edge(constraint: Constraint, steps: Array) -> int:
    """Return the one of the ascending `steps` that gives up least for the constraint."""
    return int(steps[0 if constraint.asks_for_flags else -1])


def _last_argmax(values: Array) -> int:
    return len(values) - 1 - int(values[::-1].argmax())


def explain_unmet(steps: ConstrainedCuts, uses_fallback: bool = True) -> str:
    """Say why no step is allowed, and what can be reached instead.

    If the label `uses_fallback`, the text also says what that threshold does.
    """
    dropped = [constraint for constraint in steps.constraints if constraint not in steps.kept]
    first = dropped[0]
    confidence = f" with {100 * steps.confidence:g}% confidence" if steps.confidence else ""
    if not steps.kept:
        effect = f", so it flags {'everything' if first.asks_for_flags else 'nothing'}" if uses_fallback else ""
        texts = " or ".join(constraint.text for constraint in dropped)
        return f"No threshold meets {texts}{confidence}{effect}. {_best_reachable(steps, first)}"
    effect = f" The threshold keeps {Goal.under(*steps.kept).text}." if uses_fallback else ""
    if not steps.meeting[first].any():
        return f"No threshold meets {first.text}{confidence}. {_best_reachable(steps, first)}{effect}"
    conflicting = [kept for kept in steps.kept if not steps.meeting_all([kept, first]).any()] or list(steps.kept)
    return (
        f"{Goal.under(*conflicting).text} conflicts with {first.text}{confidence}. "
        f"{_best_under(steps, first, steps.kept)} {_best_under(steps, conflicting[0], [first])}{effect}"
    )


def _best_under(steps: ConstrainedCuts, constraint: Constraint, others: Sequence[Constraint]) -> str:
    """Say how close the label can come to `constraint` while it meets the `others`."""
    values = constraint.metric.of(steps.counts(constraint)[steps.meeting_all(others)])
    best = values.max() if constraint.at_least else values.min()
    return f"With {Goal.under(*others).text}, the best {constraint.metric.title} on these rows is {best:.3f}."


def _best_reachable(steps: ConstrainedCuts, constraint: Constraint) -> str:
    """Say how close the label can come to a constraint that no step meets."""
    if needs_positives(constraint) and not steps.label.positives.total:
        return "It has no positives; label some."
    if steps.confidence and constraint.holds(steps.counts(constraint)).any():
        return _best_guarantee(steps, constraint, steps.confidence)
    counts = steps.without_guarantee().counts(constraint)
    best, metric, trade_off = counts[_last_argmax(constraint.margin(counts))], constraint.metric, constraint.trade_off
    price = f", at a {trade_off.title} of {trade_off.of(best):.3f}" if guarantees.moves_both_ways(constraint) else ""
    return f"The best {metric.title} on these rows is {metric.of(best):.3f}{price}."


def needs_positives(constraint: Constraint) -> bool:
    """Return whether the evidence for a constraint is limited by the number of positives."""
    return constraint.metric.key in ("precision", "recall")


def _best_guarantee(steps: ConstrainedCuts, constraint: Constraint, confidence: float) -> str:
    """Say what can be guaranteed of a constraint that holds on these rows, and how many more rows it would take."""
    successes, trials, share = constraint.successes(steps.without_guarantee().raw_counts(constraint))
    if share >= 1:
        return "No number of rows can guarantee that nothing ever goes wrong. Allow a few mistakes."
    successes, trials = (part / steps.design_effects[constraint] for part in (successes, trials))
    factor, risk = steps.negative_factor, guarantees.risk_of_one_test(constraint, confidence)
    # Each step's lower confidence bound on its share of successes (Clopper-Pearson).
    bounds = np.where(successes > 0, betaincinv(np.where(successes > 0, successes, 1), trials - successes + 1, risk), 0)
    best_step = int(bounds.argmax())
    bound = guarantees.with_odds_times(float(bounds[best_step]), 1 / guarantees.odds_factor(constraint, factor))
    if bound >= share:  # the tests run in a fixed sequence, which ended before it reached this step
        return "Only a narrow range of thresholds looks good enough, and that may be luck. Label more rows."
    reachable = f"These rows can guarantee about {bound if constraint.at_least else 1 - bound:.3f}"

    if needs_positives(constraint):
        present, unit = steps.label.positives.total, "more positive"
    else:
        present, unit = float(steps.raw_counts(constraint).total[0]), "more row"
    extra = np.unique(np.geomspace(1, MOST_ROWS_ASKED_FOR, 2000).round())
    growth, required = 1 + extra / max(present, 1), guarantees.required_share(constraint, factor)
    for step in (best_step, int(ratio(successes, trials).argmax())):
        is_enough = binomial_tail(successes[step] * growth, trials[step] * growth, required) <= risk
        if is_enough.any():
            to_start = present * (guarantees.fewest_trials(constraint, confidence, factor) / trials[step] - 1)
            more = max(int(extra[is_enough.argmax()]), math.ceil(to_start))
            return f"{reachable}; it would take about {counted(more, unit)} like these."
    return f"{reachable}."
