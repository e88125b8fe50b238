import json
import sys
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from cutline.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

QUICK_CASES = 3
MAIN = sys.modules["__main__"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as slow every end-to-end test, and all but the first few cases of a parametrized test."""
    cases_seen = Counter()
    for item in items:
        test = item.nodeid.partition("[")[0]
        cases_seen[test] += 1
        if item.get_closest_marker("end_to_end") or cases_seen[test] > QUICK_CASES:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def main_module_restored():
    """Streamlit's AppTest leaves the app as `__main__`, which every process spawned later would run again."""
    yield
    sys.modules["__main__"] = MAIN


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return CommandResult(status, *capsys.readouterr())

    return run
