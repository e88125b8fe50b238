"""The note on a label whose constraints no cut meets: why not, what can be reached instead, and what would help."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy

from cutline.data.truncation import SAVE_ALL, unsaved_range
from cutline.phrases import counted, metric_text
from cutline.tuning import guarantees
from cutline.tuning.constraints import ConstrainedCuts, last_argmax, needs_positives
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.rows_needed import Evidence, growth_needed, share_of_luck


def explain_unmet(steps: ConstrainedCuts, uses_fallback: bool = True) -> str:
    """Return the message that says why no cut meets the constraints, and what can be reached instead.

    Set `uses_fallback` if the label gets the cut from `ConstrainedCuts.fallback`. The message then describes that cut.
    """
    dropped = [constraint for constraint in steps.constraints if constraint not in steps.kept]
    first = dropped[0]
    confidence = f" with {100 * steps.confidence:g}% confidence" if steps.confidence else ""
    keeps = f"The threshold keeps {Goal.under(*steps.kept).text}." if uses_fallback and steps.kept else ""
    if not steps.kept:
        everything = "everything" if steps.floor == -math.inf else "every saved score"
        effect = f", so it flags {everything if first.asks_for_flags else 'nothing'}" if uses_fallback else ""
        texts = " or ".join(constraint.text for constraint in dropped)
        sentences = [f"No threshold meets {texts}{confidence}{effect}.", _best_reachable(steps, first)]
    elif not steps.meeting[first].any():
        sentences = [f"No threshold meets {first.text}{confidence}.", _best_reachable(steps, first)]
    else:
        conflicting = [kept for kept in steps.kept if not steps.meeting_all([kept, first]).any()] or list(steps.kept)
        sentences = [
            f"{Goal.under(*conflicting).text} conflicts with {first.text}{confidence}.",
            _best_under(steps, first, steps.kept),
            _best_under(steps, conflicting[0], [first]),
        ]
    return " ".join(filter(None, [*sentences, _rows_needed(steps), _about_the_floor(steps), keeps]))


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
        return best_guarantee(_evidence(steps, constraint), steps.confidence, steps.negative_factor)
    counts = steps.without_guarantee().counts(constraint)
    best, metric, trade_off = counts[last_argmax(constraint.margin(counts))], constraint.metric, constraint.trade_off
    price = f", at a {trade_off.title} of {trade_off.of(best):.3f}" if guarantees.moves_both_ways(constraint) else ""
    return f"The best {metric.title} on these rows is {metric.of(best):.3f}{price}."


def _evidence(steps: ConstrainedCuts, constraint: Constraint) -> Evidence:
    return Evidence(constraint, steps.raw_counts(constraint), steps.design_effects[constraint])


def best_guarantee(evidence: Evidence, confidence: float, negative_factor: float) -> str:
    """Say what bound can be guaranteed, for a constraint that holds on the tuning rows but is not guaranteed."""
    constraint, counts, design_effect = evidence
    successes, trials, share = constraint.successes(counts)
    if share >= 1:
        return ""
    successes, trials = (part / design_effect for part in (successes, trials))
    risk = guarantees.risk_of_one_test(constraint, confidence)
    # Each step's lower confidence bound on its share of successes (Clopper-Pearson).
    bounds = np.where(
        successes > 0, scipy.special.betaincinv(np.where(successes > 0, successes, 1), trials - successes + 1, risk), 0
    )
    odds_factor = guarantees.odds_factor(constraint, negative_factor)
    bound = guarantees.with_odds_times(float(bounds.max()), 1 / odds_factor)
    if bound >= share:  # the tests run in a fixed sequence, which ended before it reached this step
        return "Only a narrow range of thresholds looks good enough, and that may be luck."
    return f"These rows can guarantee about {metric_text(bound if constraint.at_least else 1 - bound)}."


def _about_the_floor(steps: ConstrainedCuts) -> str:
    """Name truncated scores as the cause, if a constraint that no step meets might be met by a lower cut."""
    lacks_flags = any(each.asks_for_flags and not steps.meeting[each].any() for each in steps.constraints)
    if steps.floor == -math.inf or not lacks_flags or not (missed := steps.label.counts(steps.floor)).fn:
        return ""
    return (
        f"The scores {unsaved_range(steps.label.scale, steps.floor)} were not saved, which hides "
        f"{max(1 - float(missed.recall), 0.01):.0%} of the positives. {SAVE_ALL}"
    )


def _rows_needed(steps: ConstrainedCuts) -> str:
    """Say how many more labelled rows a guarantee of all the constraints would take, if one was asked for."""
    confidence, factor, constraints = steps.confidence, steps.negative_factor, steps.constraints
    if not confidence:
        return ""
    fewest = {constraint: guarantees.fewest_trials(constraint, confidence, factor) for constraint in constraints}
    lacks_positives = not steps.label.positives.total and math.inf not in fewest.values()
    if lacks_positives and (most := max(fewest[each] * needs_positives(each) for each in fewest)):
        return f"A guarantee takes at least {counted(math.ceil(most), 'positive')}."
    evidence = [_evidence(steps, constraint) for constraint in constraints]
    return rows_for_a_guarantee(evidence, confidence, factor, partial(_more_rows, steps))


def rows_for_a_guarantee(
    evidence: Sequence[Evidence], confidence: float, factor: float, more_rows: Callable[[float], str]
) -> str:
    """Say how many more rows would guarantee all the constraints in `evidence`, or why no number would.

    `factor` is the weight of a negative under a prevalence. `more_rows` writes what is added if the rows grow by a
    given factor.
    """
    if any(guarantees.fewest_trials(part.constraint, confidence, factor) == math.inf for part in evidence):
        return "No number of rows can guarantee that nothing ever goes wrong. Allow a few mistakes."
    holding = [part.constraint.holds(part.counts.with_negatives_times(factor)) for part in evidence]
    if not np.all(holding, axis=0).any():
        return "It does not hold even on these rows, so no number of rows like them would guarantee it."
    growth = growth_needed(evidence, confidence, factor)
    if growth is None:
        return "It only just holds on these rows, so no number of rows like them would guarantee it."
    doubt = " If these rows meet it only by luck, no number will be enough." if share_of_luck(evidence) else ""
    return f"A guarantee would take about {more_rows(growth)}.{doubt}"


def _more_rows(steps: ConstrainedCuts, growth: float) -> str:
    """Write what is added when the rows grow by this factor: "1,200 more labelled rows (33 more positives)"."""
    needs_truth = any(constraint.metric.needs_truth for constraint in steps.constraints)
    label = (steps.label if needs_truth else steps.scores).counted
    present = steps.texts or label.positives.total + label.negatives.total
    noun = f"more {'labelled ' if needs_truth else ''}{'text' if steps.texts else 'row'}"
    rows = counted(rounded_up(present * (growth - 1)), noun)
    if not any(map(needs_positives, steps.constraints)):
        return rows
    return f"{rows} ({counted(rounded_up(label.positives.total * (growth - 1)), 'more positive')})"


def rounded_up(number: float) -> int:
    """Round up to a whole number of at most two significant digits."""
    unit = int(10 ** max(math.floor(math.log10(max(number, 1))) - 1, 0))
    return max(math.ceil(number / unit), 1) * unit
