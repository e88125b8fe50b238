"""One browser's data and thresholds. They outlast a page switch and a refresh, and no other browser sees them."""

import re
import secrets
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from cutline.arrays import Array
from cutline.cli import launching
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.diagnosis.verdicts import Bands, best_f1
from cutline.evaluation import Evaluation
from cutline.reading.options import ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.study import Study
from cutline.workspace.board import ORDERS, Board
from cutline.workspace.sliders import Sliders
from pages.common.demos import DEMOS, demo

COOKIE = "cutline_browser"
MOST_BROWSERS, MOST_UNDOS = 16, 100

_remember = """
export default ({ data }) => {
  document.cookie = `${data}; path=/; SameSite=Strict`;
};
"""


@dataclass
class View:
    """Which labels the first page lists. The order is fixed when chosen, so that rows never jump under the pointer."""

    labels: Array
    search: str = ""
    order: str = ORDERS[0]
    page: int = 0


@dataclass
class Workspace:
    board: Board
    sliders: Sliders
    view: View
    files: tuple[Any, ...] = ()  # what the data was read from, to read it again
    options: ReadOptions = field(default_factory=ReadOptions)
    label: int = 0
    undo: list[Sliders] = field(default_factory=list)
    tuned: Thresholds | None = None
    flattered: Sliders | None = None  # the setting that "best F1" made
    bands: Bands = field(default_factory=Bands)
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def on(cls, study: Study, files: tuple[Any, ...] = (), options: ReadOptions | None = None) -> "Workspace":
        data = study.data
        return cls(
            Board(study),
            Sliders.at(data, data.default),
            View(np.arange(len(data.names))),
            files,
            options or ReadOptions(),
        )

    def become(self, other: "Workspace") -> None:
        vars(self).update(vars(other))

    @property
    def study(self) -> Study:
        return self.board.study

    @property
    def data(self) -> Dataset:
        return self.study.data

    @property
    def cuts(self) -> Array:
        return self.sliders.cuts

    @property
    def decisions(self) -> Decisions:
        return self.sliders.on(self.data)

    def evaluation(self) -> Evaluation:
        return Evaluation(self.decisions)

    def restudy(self, study: Study) -> None:
        """The same rows, with other companions."""
        self.board, self.cache = Board(study), {}

    def move(self, sliders: Sliders) -> None:
        if not sliders.same_as(self.sliders):
            self.undo = [*self.undo[-MOST_UNDOS:], self.sliders]
            self.sliders = sliders

    def move_to_cut(self, label: int, cut: float) -> None:
        """After a click on a curve. A negative `label` means the global threshold."""
        ranking = self.data.ranking.pooled if label < 0 else self.data.ranking[label]
        cut = (
            ranking.cut_near(cut)
            if np.isfinite(ranking.neighbours(cut)[0])
            else ranking.cut_under(ranking.neighbours(cut)[1])
        )
        threshold = float(self.data.scale.stated(cut))
        self.move(
            self.sliders.with_shared(self.data, threshold)
            if label < 0
            else self.sliders.with_own(label, threshold, cut)
        )
        self.label = label if label >= 0 else self.label

    def move_to_best_f1(self, labels: list[int]) -> None:
        labels = [label for label in labels if best_f1(self.data, label)[0] > 0]
        cuts = np.array([best_f1(self.data, label)[1] for label in labels])
        self.move(self.sliders.with_own(labels, self.data.scale.stated(cuts), cuts))
        self.flattered = self.sliders

    def adopt(self, chosen: Thresholds) -> None:
        """Put these thresholds on the sliders."""
        data = Decisions.of(self.data, chosen).dataset
        if data is not self.data:  # the file knows the kind of score better than our guess did
            self.become(Workspace.on(Study(**{**vars(self.study), "data": data}), self.files, self.options))
        self.move(Sliders.of(data, chosen))
        self.tuned = chosen


@st.cache_resource
def _browsers() -> tuple[OrderedDict[str, Workspace], threading.Lock]:
    return OrderedDict(), threading.Lock()


def _first_workspace() -> Workspace:
    launch = launching.launch
    if launch is None:
        return Workspace.on(demo(next(iter(DEMOS))))
    workspace = Workspace.on(launch.study, launch.files, launch.options)
    if launch.thresholds is not None:
        workspace.adopt(launch.thresholds)
    return workspace


def current_workspace() -> Workspace:
    """A random cookie names the browser. In the address, it would travel with every shared link."""
    state = st.session_state
    if "browser" not in state:
        known = st.context.cookies.get(COOKIE)
        state["browser"] = (
            known if isinstance(known, str) and re.fullmatch(r"[\w-]{32}", known) else secrets.token_urlsafe(24)
        )
    browsers, lock = _browsers()
    with lock:
        workspace: Workspace = browsers.get(state["browser"]) or state.get("workspace") or _first_workspace()
        browsers[state["browser"]] = state["workspace"] = workspace
        browsers.move_to_end(state["browser"])
        while len(browsers) > MOST_BROWSERS:
            browsers.popitem(last=False)
    st.components.v2.component("cutline_cookie", js=_remember)(key="cookie", data=f"{COOKIE}={state['browser']}")
    return workspace
