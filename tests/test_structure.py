"""Imports point one way, and the public surface is what the docs say."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cutline

PACKAGE = Path(cutline.__file__).parent
MAY_IMPORT = {
    "core": {"core"},
    "reading": {"core", "reading", "writing"},
    "tuning": {"core", "reading", "writing", "tuning"},
    "streaming": {"core", "reading", "streaming"},
    "diagnosis": {"core", "reading", "tuning", "diagnosis"},
}


def imports(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from [node.module] if isinstance(node, ast.ImportFrom) else (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    used = {name.split(".")[1] for name in imports(PACKAGE / layer) if name.startswith("cutline.")}
    assert "core" in used and used <= MAY_IMPORT[layer]


def test_the_core_needs_only_numpy():
    assert {name.split(".")[0] for name in imports(PACKAGE / "core")} - sys.stdlib_module_names == {"cutline", "numpy"}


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
