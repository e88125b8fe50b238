"""A `Workspace` as a notebook widget. Its messages use the kernel's channel, so it needs no server or port."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from cutline.rule.thresholds import Thresholds
from cutline.workspace.browser import linked_module
from cutline.workspace.wording import for_a_page
from cutline.workspace.workspace import Workspace


class Widget(anywidget.AnyWidget):
    """The live sliders that `cutline.show` returns."""

    _esm = linked_module(Path(__file__).parent / "widget.js")
    _css = (Path(__file__).parent / "widget.css").read_text(encoding="utf-8")

    # This holds JSON text, which ipywidgets sends without searching it for binary buffers.
    _board = traitlets.Unicode().tag(sync=True)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        super().__init__()
        self._publish()
        self.on_msg(self._receive)

    @property
    def thresholds(self) -> Thresholds:
        """The thresholds that the sliders show now. After Tune, a label keeps its estimates until its slider moves."""
        return self._workspace.thresholds()

    def _receive(self, _widget: object, message: Mapping[str, Any], _buffers: object) -> None:
        """Apply an action from the browser, and send the new state back."""
        workspace = self._workspace
        with workspace.lock:
            workspace.receive(message)
            self._publish()

    def _publish(self) -> None:
        """Send the state of the sliders to the browser."""
        self._board = json.dumps(self._workspace.payload() | {"warnings": _warnings(self._workspace)})

    def __repr__(self) -> str:
        return "<cutline's sliders. They show in a running notebook that has anywidget.>"


def _warnings(workspace: Workspace) -> list[str]:
    """Return the warnings that the dashboard would show above its sliders. The board tells of unmet goals."""
    state, notice = workspace.state, workspace.notice
    findings = state.study.evaluate(state.decisions).findings
    messages = [finding.message for finding in findings if finding.severity == "grave" and finding.code != "goal-unmet"]
    if problem := workspace.test_file_problem():
        messages.append(problem)
    if notice and notice.is_warning:
        messages.append(notice.text)
    return [for_a_page(message) for message in messages]
