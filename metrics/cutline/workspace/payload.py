"""The work as the sliders' JavaScript takes it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.score_levels import flagged_levels
from cutline.measures.counts import ratio
from cutline.phrases import threshold_text
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.missing_truth import unsupported
from cutline.tuning.outcome import can_count_rows, rows_in_review
from cutline.workspace.aim import GOAL_FORMS, form_of, forms_for
from cutline.workspace.counting import Counter, Side
from cutline.workspace.measures import (
    COVERAGE,
    FORMULAS,
    IN_REVIEW,
    PRECISION,
    WORKLOAD,
    Measure,
    Shown,
    Tally,
    offered,
)
from cutline.workspace.view import ORDERS, PAGE, View
from cutline.workspace.work import Work

MOST_TILES = 6
ONE_SIDED = ("precision", "npv")  # they need the truth on only one side of the cut
MEANS = {"macro": "the mean over labels, so that every label counts alike", "micro": "over all decisions together"}


def about_the_data(work: Work, counter: Counter) -> dict[str, Any]:
    data, track = work.data, counter.track
    return {
        "unit": data.unit,
        "scored": data.kind is not None,
        "hasNegatives": data.has_negatives,
        "labels": len(data.names),
        "skipsAbsentLabels": counter.skips_absent_labels,
        "default": data.default,
        "track": {**vars(track), "ticks": (track.ticks + 0.0).tolist(), "lowerIsPositive": data.spec.lower_is_positive},
    }


def about_the_controls(work: Work, view: View) -> dict[str, Any]:
    rule, (form, number) = work.sliders.rule, form_of(work.aim.goal)
    forms = {at: GOAL_FORMS[at] for at in forms_for(work.data)}
    return {
        "goal": {
            "forms": [
                {"id": at, "title": one.title, "around": one.words and one.words.split("{}")}
                for at, one in forms.items()
            ],
            "form": form if form in forms else None,
            "number": number,
            "text": work.aim.goal,
            "promise": work.promise,
            "examples": [one.goal.format(one.usual) for one in forms.values()],
        },
        "view": {
            "search": view.search,
            "order": view.order,
            "orders": list(ORDERS),
            "page": view.page,
            "size": PAGE,
            "found": len(view.labels),
        },
        "figures": {
            "offered": offered(work.data),
            "shown": view.figures,
            "asksVolume": view.figures == WORKLOAD,
            "volume": view.volume,
        },
        "slices": {"names": ["All rows", *(f"{rule.by}: {name}" for name in rule.slices)], "shown": view.at_slice},
        "leader": "global" if view.at_slice == OVERALL else "overall",
    }


def about_the_figures(work: Work, view: View, shown: Shown, counter: Counter) -> dict[str, Any]:
    measures = counter.measures
    tiles = [
        {"title": title, "help": about, "mean": mean, "measure": measures.index(measure)}
        | ({"counted": _rows_in_review(work, view, counter)} if mean == "rows" else {})
        for title, about, mean, measure in _tiles(work, shown)
    ]
    return {
        "measures": [{**asdict(one), "short": one.title} for one in measures],
        "bars": [measures.index(one) for one in shown.bars],
        "lead": measures.index(shown.headline[0]),
        "tiles": tiles,
        "untuned": counter.untuned.tolist(),
    }


def _tiles(work: Work, shown: Shown) -> list[tuple[str, str, str, Measure]]:
    """Each one's title, help, way of joining the labels, and measure. One label has no macro and micro twins."""

    def tile(measure: Measure, mean: str) -> tuple[str, str, str, Measure]:
        if len(work.data.names) == 1 or measure.adds_up:
            return measure.title, measure.help, "sum", measure
        if measure == IN_REVIEW and can_count_rows(work.data) and (work.study.test or work.data).has_rows:
            return "Rows in review", f"{measure.help}. A row counts once, however many labels send it.", "rows", measure
        return f"{mean.title()} {measure.name}", f"{measure.help}: {MEANS[mean]}", mean, measure

    means = ("micro", "macro") if "micro" in work.aim.goal.lower() else ("macro", "micro")
    tiles = list(dict.fromkeys(tile(measure, mean) for mean in means for measure in shown.headline))
    if "coverage" in work.data.overall(work.data.ranking.counts(work.sliders.cuts[OVERALL, FLAG])):
        right = "Answered right", "The share of answered rows whose class is right", "micro", PRECISION
        tiles[len(shown.headline) :] = [right, (COVERAGE.title, COVERAGE.help, "micro", COVERAGE)]
    return tiles[:MOST_TILES]


def _rows_in_review(work: Work, view: View, counter: Counter) -> list[float]:
    """The share of the rows on view, for each side."""
    shares = []
    for side in counter.sides:
        decisions = side.at(work.sliders.rule)
        dataset, weights = decisions.dataset, decisions.dataset.row_weights()
        queued = rows_in_review(dataset, decisions.row_cuts(), decisions.row_cuts(REVIEW))
        weights = np.ones(dataset.rows) if weights is None else weights
        weights = weights if view.at_slice == OVERALL else weights * (decisions.slice_of_row == view.at_slice)
        shares.append(float(ratio(weights @ queued, weights.sum())))
    return shares


def about_the_sliders(work: Work, view: View, counter: Counter, labels: list[int]) -> dict[str, Any]:
    sliders, line = work.sliders, view.at_slice
    own = sliders.own[line]

    def tallies_of(side: Side) -> list[Tally]:
        return [
            counter.tally(side, at, sliders.rule.thresholds[line, at], sliders.cuts[line, at]) for at in counter.levels
        ]

    now = [tallies_of(side) for side in counter.sides]
    lacking = _unsupported(work)
    sides = [
        {
            "totals": {name: float(values.sum()) for name, values in _totals(tallies[FLAG]).items()},
            "levels": [
                {
                    "now": parts.sum(axis=1).tolist(),
                    "own": (parts @ own).tolist(),
                    "following": counter.following(side, level, own),
                }
                for level, parts in enumerate(map(counter.parts, tallies))
            ],
        }
        for side, tallies in enumerate(now)
    ]
    return {
        "shared": {"thresholds": sliders.shared.tolist(), "stops": counter.stops.tolist()},
        "followers": int((~own).sum()),
        "sides": sides,
        "unsupported": sorted({formula for formulas in lacking.values() for formula in formulas}),
        "rows": [_row(work, line, counter, now, label) | {"unsupported": lacking.get(label, [])} for label in labels],
    }


def _unsupported(work: Work) -> dict[int, list[str]]:
    """By label, the formulas that would mislead, since whether a row has truth depends on its score."""
    return {
        label: [formula for formula in FORMULAS if formula not in ONE_SIDED or formula in keys]
        for label, keys in unsupported(work.data, work.decisions.row_cuts()).items()
    }


def _totals(tally: Tally) -> dict[str, Array]:
    return {"positives": tally.counts.support, "negatives": tally.counts.negatives, "rows": tally.rows}


def _row(work: Work, line: int, counter: Counter, now: list[list[Tally]], label: int) -> dict[str, Any]:
    sliders, claim = work.sliders, work.claims[label]
    cuts = sliders.cuts[line, :, label]
    tokens = counter.outside_tokens(label, cuts)

    def counts(tally: Tally, level: int) -> dict[str, float | None]:
        found = {"tp": tally.counts.tp, "fp": tally.counts.fp, "cost": tally.cost}
        return {name: values[label].item() for name, values in found.items()} | {
            "tn": None if tokens is None else tokens[level].item()
        }

    return {
        "label": label,
        "name": work.data.names[label],
        "own": bool(sliders.own[line, label]),
        "locked": bool(sliders.locked[label]),
        "goal": work.aim.own_goals.get(label),
        "thresholds": sliders.rule.thresholds[line, :, label].tolist(),
        "words": [flagged_levels(work.data, label, cut) for cut in cuts],
        "counts": [[counts(tallies[level], level) for tallies in now] for level in counter.levels],
        "totals": [{name: values[label].item() for name, values in _totals(one[FLAG]).items()} for one in now],
        "dearest": counter.dearest(label),
        "band": work.bands[label] if line == OVERALL else None,
        "status": claim and claim.status,
        "note": claim and claim.note,
        "marks": _marks(work, line, label),
        "table": counter.table(label),
    }


def _marks(work: Work, line: int, label: int) -> list[tuple[float, str]]:
    """Beside a slice's threshold, the overall one; beside the overall one, those of the slices that have left it."""
    rule = work.sliders.rule
    others = [OVERALL] if line != OVERALL else np.flatnonzero(work.sliders.own[:, label]).tolist()
    names, thresholds = ("overall", *rule.slices), rule.thresholds[:, FLAG, label].tolist()
    return [(thresholds[at], f"{names[at]}: {threshold_text(thresholds[at])}") for at in others if at != line]
