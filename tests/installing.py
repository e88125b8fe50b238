"""Installing the project as a user would, outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def installs(folder):
    """A fresh environment's Python: once with cutline from a built wheel, then from a git URL."""
    source = folder / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__"))
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "test", cwd=source)
    venv.create(folder / "venv")
    python = folder / "venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    pip = [sys.executable, "-m", "pip", "-q"]
    run(*pip, "wheel", "--no-deps", "-w", folder, source)
    for target in ([*folder.glob("*.whl")], ["--force-reinstall", "--no-deps", f"git+{source.as_uri()}"]):
        run(*pip, "--python", python, "install", "--no-compile", *target)
        listing = "from importlib.metadata import files; print(*{f.parts[0] for f in files('cutline')})"
        assert {name.split("-")[0] for name in run(python, "-c", listing, cwd=folder).split()} == {"cutline", ".."}
        yield python
