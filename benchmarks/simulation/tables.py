"""Runs the whole grid, and prints its tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.measuring import heading, row
from benchmarks.simulation.grid import Rates, Result, simulate
from benchmarks.simulation.population import DEMO, RealScores
from cutline.parallel import cores

COMBINATIONS = 400
TRIALS = 20
WORST_SHOWN = 5
FEWEST_FOR_A_PAIR = 8  # combinations; with fewer, a pair's rates are mostly noise
MORE_TRIALS = 10  # the worst combinations run again with this many times the trials
COLUMNS = ("labels covered", "averages covered", "bias", "width", "withheld", "guarantees broken", "false alarms")


def print_tables(
    files: Sequence[Path] = DEMO, size: int = COMBINATIONS, trials: int = TRIALS, joint: bool = False
) -> None:
    """Print the rates over the grid, by option, for the worst pairs of options, and for the worst combinations.

    The worst of many noisy rates look worse than they are. So the worst combinations are measured again on new draws.
    With `joint`, the grid is that of joint goals, and a further table lists each estimate for all labels together.
    """
    real = RealScores.load(files)
    results = _run(real, range(size), trials, seed=0, joint=joint)
    rates = {result.number: Rates.of(result) for result in results if result.trials}
    by_trait, by_pair = defaultdict(list), defaultdict(list)
    for number, own in rates.items():
        traits = results[number].combination.traits
        for trait in traits:
            by_trait[trait].append(own)
        for pair in combinations(traits, 2):
            by_pair[" with ".join(pair)].append(own)

    heading("combinations with", "number", *COLUMNS)
    for title, group in [("any options", list(rates.values())), *sorted(by_trait.items())]:
        row(title, len(group), *_cells(Rates.mean(group)))

    if joint:
        print()
        _print_each_average(results)

    pairs = {title: Rates.mean(group) for title, group in by_pair.items() if len(group) >= FEWEST_FOR_A_PAIR}
    print(f"\n{sum(pair.excess > 0 for pair in pairs.values())} of {len(pairs)} pairs of options miss a target.\n")
    heading("worst pairs", "number", *COLUMNS)
    for title in sorted(pairs, key=lambda title: -pairs[title].excess)[:WORST_SHOWN]:
        row(title, len(by_pair[title]), *_cells(pairs[title]))

    print()
    heading("worst combinations, measured again", "place in the grid", *COLUMNS)
    worst = sorted(rates, key=lambda number: -rates[number].excess)[: 2 * WORST_SHOWN]
    for result in _run(real, worst, MORE_TRIALS * trials, seed=1, joint=joint):
        row(", ".join(result.combination.traits), result.number, *_cells(Rates.of(result)))

    print()
    heading("refused because", "combinations")
    for reason, count in Counter(result.refusal for result in results if result.refusal).most_common():
        row(reason, count)


def _print_each_average(results: Sequence[Result]) -> None:
    by_name = defaultdict(list)
    for claim in (claim for result in results for trial in result.trials for claim in trial.claims):
        if claim.kind == "average":
            by_name[claim.name].append((claim.is_covered, claim.value - claim.true))
    heading("estimate", "trials", "covered", "bias")
    for name, outcomes in sorted(by_name.items()):
        covered, bias = np.mean(outcomes, axis=0)
        row(name, len(outcomes), f"{covered:.1%}", f"{bias:+.3f}")


def _run(real: RealScores, numbers: Iterable[int], trials: int, seed: int, joint: bool) -> list[Result]:
    with ProcessPoolExecutor(cores()) as pool:
        return list(pool.map(partial(simulate, real, trials=trials, seed=seed, joint=joint), numbers))


def _cells(rates: Rates) -> list[str]:
    forms = ("{:.1%}", "{:.1%}", "{:+.3f}", "{:.1f}x", "{:.1%}", "{:.1%}", "{:.1%}")
    return ["" if np.isnan(value) else form.format(value) for form, value in zip(forms, rates, strict=True)]
