"""Print the oldest release of each dependency that pyproject.toml allows, for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["notebook"]):
    name, oldest = requirement.split(">=")
    print(f"{name}=={oldest}")
