"""What the user is looking at. None of it is work, so none of it is undone or exported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.verdicts import Bands, best_f1
from cutline.rule.rule import OVERALL
from cutline.workspace.measures import FOR_THE_GOAL

PAGE = 40


def _room_to_gain(decisions: Decisions) -> Array:
    best = [best_f1(decisions.dataset, label)[0] for label in range(len(decisions.dataset.names))]
    return np.asarray(decisions.counts.f1 - best)


ORDERS: dict[str, Callable[[Decisions], Array]] = {
    "file order": lambda decisions: np.arange(len(decisions.dataset.names)),
    "name": lambda decisions: np.array([name.casefold() for name in decisions.dataset.names]),
    "most positives": lambda decisions: -decisions.counts.support,
    "fewest positives": lambda decisions: decisions.counts.support,
    "lowest F1": lambda decisions: decisions.counts.f1,
    "highest F1": lambda decisions: -decisions.counts.f1,
    "room to gain": _room_to_gain,
}


@dataclass
class View:
    labels: Array  # as searched and sorted. The order is fixed when chosen, so that rows never jump under the pointer.
    search: str = ""
    order: str = next(iter(ORDERS))
    page: int = 0
    label: int = 0
    at_slice: int = OVERALL
    figures: str = FOR_THE_GOAL
    volume: float | None = None  # rows a day
    bands: Bands = field(default_factory=Bands)
    wanted_rows: str | None = None  # the cell of the 2x2 that was clicked, until a page has listed it
    picks: dict[str, Any] = field(default_factory=dict)  # what the pages' own menus were left at

    @property
    def listed(self) -> list[int]:
        return list(self.labels[self.page * PAGE : (self.page + 1) * PAGE].tolist())

    def list_by(self, decisions: Decisions, search: str, order: str) -> None:
        found = np.flatnonzero([search.casefold() in name.casefold() for name in decisions.dataset.names])
        self.labels = found[np.argsort(ORDERS[order](decisions)[found], kind="stable")]
        self.search, self.order, self.page = search, order, 0

    def turn_to(self, page: int) -> None:
        self.page = max(0, min(page, (len(self.labels) - 1) // PAGE))
