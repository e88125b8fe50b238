"""The sliders as one JavaScript module, for any host that can pass JSON both ways.

    mount(element, data, send)   draws `Workspace.payload()`. Call it again with each new payload.
                                 `send(message)` must reach `Workspace.receive(message)`.
    mountFocus(element)          gives a function that draws the chosen label's sentence and counts. It takes the
                                 `detail` of the "cutline-focus" events that rise from a mounted board.
    placeMarkers(detail, mark)   says where the label's thresholds lie on its charts.

A host may set --cutline-accent, --cutline-text, --cutline-background, --cutline-font, and --cutline-rows for the
height of the list.
"""

import json
from functools import cache
from pathlib import Path

SCRIPTS = ("figures.js", "elements.js", "live.js", "slider.js", "row.js", "controls.js", "board.js", "focus.js")
ASSETS = {"BOARD_HTML": "board.html", "FOCUS_HTML": "focus.html", "STYLE": "board.css"}


@cache
def module() -> str:
    """The source of the module. It has no default export, so that a host can append its own."""

    def read(name: str) -> str:
        return (Path(__file__).parent / name).read_text(encoding="utf-8")

    constants = [f"const {constant} = {json.dumps(read(name))};" for constant, name in ASSETS.items()]
    return "\n".join([*constants, *map(read, SCRIPTS)])
