"""Why floors cannot be met, and the nearest that can be had."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from cutline.measures.counts import ratio
from cutline.phrases import counted
from cutline.tuning import guarantees
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.goals import FLOOR_WORDS, Constraint

MOST_ROWS_ASKED_FOR = 1e8


def shortfall(steps: ConstrainedCuts, falls_back: bool = True) -> str:
    """For a label none of whose steps is allowed. If it `falls_back`, this also says what its threshold does."""
    dropped = [floor for floor in steps.floors if floor not in steps.kept]
    promise = f" with {100 * steps.confidence:g}% confidence" if steps.confidence else ""
    first, kept = dropped[0], _joined(steps.kept)
    if not steps.kept:
        done = ", so it flags everything" if first.asks_for_flags else ", so it flags nothing"
        floors = " or ".join(floor.text for floor in dropped)
        return f"No threshold meets {floors}{promise}{done * falls_back}. {_what_can_be_had(steps, first)}"
    done = f" The threshold keeps {kept}." * falls_back
    if not steps.meeting[first].any():
        return f"No threshold meets {first.text}{promise}. {_what_can_be_had(steps, first)}{done}"
    rivals = [floor for floor in steps.kept if not steps.meeting_all([floor, first]).any()] or list(steps.kept)
    return (
        f"{_joined(rivals)} conflicts with {first.text}{promise}. {_best_beside(steps, first, steps.kept)} "
        f"{_best_beside(steps, rivals[0], [first])}{done}"
    )


def _joined(floors: Sequence[Constraint]) -> str:
    return " and ".join(floor.text for floor in floors)


def _best_beside(steps: ConstrainedCuts, floor: Constraint, beside: Sequence[Constraint]) -> str:
    values = floor.figure.of(steps.weighed(floor)[steps.meeting_all(beside)])
    best = values.max() if floor.at_least else values.min()
    return f"With {_joined(beside)}, the best {floor.figure.title} on these rows is {best:.3f}."


def _what_can_be_had(steps: ConstrainedCuts, floor: Constraint) -> str:
    if floor.rate in ("precision", "recall") and not steps.label.positives.total:
        return "It has no positives; label some."
    if steps.confidence and floor.holds(steps.weighed(floor)).any():
        return _what_can_be_promised(steps, floor, steps.confidence)
    counts = steps.unpromised().weighed(floor)
    margins = floor.margin(counts)
    best = counts[len(margins) - 1 - int(margins[::-1].argmax())]
    other = FLOOR_WORDS[floor.word].other_side
    price = f", at a {other.title} of {other.of(best):.3f}" if floor.rate in guarantees.WALKED else ""
    return f"The best {floor.figure.title} on these rows is {floor.figure.of(best):.3f}{price}."


def _what_can_be_promised(steps: ConstrainedCuts, floor: Constraint, confidence: float) -> str:
    successes, trials, share = floor.successes(steps.unpromised().counted(floor))
    if share >= 1:
        return "No number of rows can promise that nothing ever goes wrong; allow a little."
    successes, trials = (part / steps.design_effects[floor] for part in (successes, trials))
    risk, odds = guarantees.risk_of_one_test(floor, confidence), guarantees.odds_factor(floor, steps.factor)
    bounds = np.where(successes > 0, betaincinv(np.where(successes > 0, successes, 1), trials - successes + 1, risk), 0)
    best = int(bounds.argmax())
    sure = guarantees.odds_scaled(float(bounds[best]), 1 / odds)
    said = f"These rows can promise about {sure if floor.at_least else 1 - sure:.3f}"
    if sure >= share:  # the tests follow a fixed order, and ended before they reached that threshold
        return "Only a narrow range of thresholds looks good enough, and that may be luck. Label more rows."
    rests_on_positives = floor.rate in ("precision", "recall")
    have = steps.label.positives.total if rests_on_positives else float(steps.counted(floor).total[0])
    extra = np.unique(np.geomspace(1, MOST_ROWS_ASKED_FOR, 2000).round())
    growth, fewest = 1 + extra / max(have, 1), guarantees.fewest_trials(floor, confidence, steps.factor)
    for step in (best, int(ratio(successes, trials).argmax())):
        chances = guarantees.chance_of_as_many(
            successes[step] * growth, trials[step] * growth, guarantees.odds_scaled(share, odds)
        )
        if (chances <= risk).any():
            more = max(int(extra[(chances <= risk).argmax()]), math.ceil(have * (fewest / trials[step] - 1)))
            what = "more positive" if rests_on_positives else "more row"
            return f"{said}; it would take about {counted(more, what)} like these."
    return f"{said}."
