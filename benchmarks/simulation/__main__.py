"""Tune drawn combinations of options on rows that are resampled from real scores, and compare claims with the truth."""

import argparse
from pathlib import Path

from benchmarks.simulation.population import DEMO
from benchmarks.simulation.tables import COMBINATIONS, TRIALS, print_tables

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=DEMO, help="scores and truth (default: the demo)")
    parser.add_argument("--combinations", type=int, default=COMBINATIONS, help="default: %(default)s")
    parser.add_argument("--trials", type=int, default=TRIALS, help="for each combination (default: %(default)s)")
    parser.add_argument("--joint", action="store_true", help="draw goals for all labels together")
    arguments = parser.parse_args()
    print_tables(arguments.files, arguments.combinations, arguments.trials, arguments.joint)
