"""A `Workspace` as a notebook widget. Its messages use the kernel's channel, so it needs no server or port."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets

from cutline.errors import InputError
from cutline.render.charts.style import Chart
from cutline.rule.thresholds import Thresholds
from cutline.workspace.browser import linked_module
from cutline.workspace.charts import label_charts
from cutline.workspace.wording import error_sentence, for_a_page
from cutline.workspace.workspace import Workspace

CHART_HEIGHT = 230


class Widget(anywidget.AnyWidget):
    """The live sliders that `cutline.show` returns."""

    _esm = linked_module(Path(__file__).parent / "widget.js")
    _css = (Path(__file__).parent / "widget.css").read_text(encoding="utf-8")

    # These hold JSON text, which ipywidgets sends without searching it for binary buffers.
    _board = traitlets.Unicode().tag(sync=True)
    _charts = traitlets.Unicode("{}").tag(sync=True)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._sent_charts = workspace, dict[str, Chart]()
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
            try:
                if "point" in message:
                    workspace.move_to_point(*message["point"])
                else:
                    workspace.receive(message)
            except InputError as refusal:
                workspace.refusal = error_sentence(refusal)
            self._publish()

    def _publish(self) -> None:
        """Send the state of the sliders to the browser, and the charts if they have changed."""
        workspace = self._workspace
        charts = label_charts(workspace, CHART_HEIGHT) if workspace.state.data.kind else {}
        with self.hold_sync():
            if charts is not self._sent_charts:
                self._sent_charts = charts
                self._charts = json.dumps({name: _outline(chart) for name, chart in charts.items()})
            self._board = json.dumps(workspace.payload() | {"warnings": _warnings(workspace)})

    def __repr__(self) -> str:
        return "<cutline's sliders. They show in a running notebook that has anywidget.>"


def _warnings(workspace: Workspace) -> list[str]:
    """Return the warnings that the dashboard would show above its sliders."""
    state, notice = workspace.state, workspace.notice
    findings = state.study.evaluate(state.decisions).findings
    messages = [finding.message for finding in findings if finding.severity == "grave"]
    if problem := workspace.test_file_problem():
        messages.append(problem)
    if notice and notice.is_warning:
        messages.append(notice.text)
    return [for_a_page(message) for message in messages]


def _outline(chart: Chart) -> dict[str, Any]:
    """Extract a chart's lines, axes and clickable points as JSON. Plotly itself would add 5 MB to every widget."""
    layout, traces = chart.figure.layout, [trace for trace in chart.figure.data if trace.type == "scatter"]

    def points(trace: Any) -> Any:
        return np.column_stack([trace.x, trace.y]).astype(float).round(5).tolist()

    lines = [
        {"points": points(trace), "colour": trace.line.color, "isGuide": trace.line.dash != "solid", "name": trace.name}
        for trace in traces
        if trace.mode == "lines"
    ]
    clicks = [
        [*place, *key]
        for trace in traces
        if trace.customdata is not None
        for place, key in zip(points(trace), trace.customdata, strict=True)
    ]
    x_axis = layout.xaxis
    return {
        "title": layout.title.text,
        "across": x_axis.title.text,
        "up": layout.yaxis.title.text,
        "ticks": x_axis.ticktext and list(zip(map(float, x_axis.tickvals), x_axis.ticktext, strict=True)),
        "isShare": layout.yaxis.range is not None,
        "isLog": layout.yaxis.type == "log",
        "lines": lines,
        "clicks": clicks,
    }
