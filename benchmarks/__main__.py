"""Run every benchmark, or those named, and print Markdown tables. Linux only, for its memory counters."""

import argparse
import importlib
import re
import tempfile
from pathlib import Path

from cutline.parallel import cores

SECTIONS = (
    "headline",
    "arrays",
    "serving",
    "scoring",
    "entities",
    "tuning",
    "joint",
    "probabilities",
    "simulation",
    "guarantees",
    "estimator",
    "metric",
    "files",
    "dashboard",
    "sharing",
    "shards",
    "watching",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    facts = dict(
        re.findall(r"^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    )
    print(
        f"CPU: {facts.get('model name')} (family {facts.get('cpu family')}, model {facts.get('model')}), "
        f"{cores()} cores"
    )
    for section in sections:
        print(f"\n## {section}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            importlib.import_module(f"benchmarks.{section}").run(Path(folder))


if __name__ == "__main__":
    main()
