"""The sliders, as ES modules that run in any host that can pass JSON both ways.

A host writes a small entry module that imports `mountBoard` from "cutline/board.js", and perhaps `mountFocus` and
`placeMarkers` from "cutline/focus.js". "cutline/" names this folder. Importing an HTML or CSS file gives its text.
"""

import json
import re
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
_IMPORTED_PATH = re.compile(r'^((?:import|\}) [^"\n]*?from ")([^"]+)', re.MULTILINE)
# Streamlit sends the scripts again with every payload, so their comments are left out.
_COMMENT = re.compile(r"/\*\*.*?\*/|^ *//[^\n]*", re.MULTILINE | re.DOTALL)


@cache
def linked_module(entry: Path) -> str:
    """Return the source of one module that carries `entry` and all that it imports, and has its default export.

    Streamlit and anywidget each take a single text and serve no files beside it. The modules therefore travel inside
    that text, and linker.js loads them in the browser, each with its own scope. Users need no build step.
    """
    modules: dict[Path, list[str | int]] = {}
    _add_with_imports(entry, modules)
    linker = (FOLDER / "linker.js").read_text(encoding="utf-8")
    return f"{linker}\nexport default (await importFromText({json.dumps(list(modules.values()))})).default;\n"


def _add_with_imports(path: Path, modules: dict[Path, list[str | int]]) -> int:
    """Add a file to `modules`, after the files that it imports, in the form that linker.js takes. Return its index."""
    if path not in modules:
        source = path.read_text(encoding="utf-8")
        source = _COMMENT.sub("", source) if path.suffix == ".js" else f"export default {json.dumps(source)};"
        pieces: list[str | int] = []
        start = 0
        for match in _IMPORTED_PATH.finditer(source):
            name = match[2]
            imported = FOLDER / name.removeprefix("cutline/") if name.startswith("cutline/") else path.parent / name
            pieces += [source[start : match.start(2)], _add_with_imports(imported, modules)]
            start = match.end(2)
        modules[path] = [*pieces, source[start:]]
    return list(modules).index(path)
