"""Installing the project as a user would, outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "-q"]


def run(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(python, *targets):
    run(*PIP, "--python", python, "install", "--no-compile", *targets)


def installs(folder):
    """A fresh environment's Python: once with cutline from a git URL, then from a built wheel."""
    source = folder / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "node_modules")
    )
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "test", cwd=source)
    venv.create(folder / "venv")
    python = folder / "venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    run(*PIP, "wheel", "--no-deps", "-w", folder, source)
    for target in ([f"git+{source.as_uri()}"], ["--force-reinstall", "--no-deps", *folder.glob("*.whl")]):
        install(python, *target)
        listing = "from importlib.metadata import files; print(*{f.parts[0] for f in files('cutline')})"
        assert {name.split("-")[0] for name in run(python, "-c", listing, cwd=folder).split()} == {"cutline", ".."}
        yield python
