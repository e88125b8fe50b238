"""Are estimates, guarantees and `check` still right when options combine?

Each *combination* of options is tuned on rows that are drawn from real scores, so that true values are known. See
`python -m benchmarks.simulation --help` for other files and sizes.
"""

from pathlib import Path

from benchmarks.simulation.tables import print_tables


def run(_: Path) -> None:
    print_tables()
    print("\nWith goals for all labels together:\n")
    print_tables(joint=True)
