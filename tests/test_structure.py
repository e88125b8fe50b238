"""Importing is light, and the public surface is what the docs say. import-linter holds the layers."""

import subprocess
import sys
from pathlib import Path

import pytest

import cutline

PACKAGE = Path(cutline.__file__).parent


@pytest.mark.slow
def test_import_and_help_load_nothing_heavy_and_leave_the_environment_alone():
    script = """
import contextlib, os, sys
import numpy
before = dict(os.environ)
from cutline.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert dict(os.environ) == before
print(sorted({"torch", "streamlit", "plotly", "sklearn", "spacy", "pandas", "scipy"} & set(sys.modules)))
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "summarize" in out and out.endswith("[]\n")


def test_every_public_name_is_documented():
    manual = (PACKAGE.parent.parent / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in cutline.__all__ if f"`{name}" not in manual] == []
