"""What the user is looking at: the chosen label and slice, and the search, order and page of the list of labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.verdicts import Bands, best_f1
from cutline.rule.rule import OVERALL
from cutline.workspace.displayed_metrics import FOR_THE_GOAL

if TYPE_CHECKING:
    from cutline.workspace.card_list import CardList

LABELS_PER_PAGE = 40


def _possible_f1_gain(decisions: Decisions) -> Array:
    """Return each label's best F1 at any threshold, minus its current F1."""
    best = [best_f1(decisions.dataset, label)[0] for label in range(len(decisions.dataset.names))]
    return np.asarray(best - decisions.counts.f1)


# Each function returns a sort key for every label.
ORDERS: dict[str, Callable[[Decisions], Array]] = {
    "file order": lambda decisions: np.arange(len(decisions.dataset.names)),
    "name": lambda decisions: np.array([name.casefold() for name in decisions.dataset.names]),
    "most positives": lambda decisions: -decisions.counts.support,
    "fewest positives": lambda decisions: decisions.counts.support,
    "lowest F1": lambda decisions: decisions.counts.f1,
    "highest F1": lambda decisions: -decisions.counts.f1,
    "most F1 to gain": lambda decisions: -_possible_f1_gain(decisions),
}


@dataclass
class View:
    """The user's choices that affect only what is shown. They are not part of the undo history or of any export.

    Attributes:
        labels: The indices of the labels that match `search`, sorted by `order`. They are sorted only when the user
            asks, so that a slider never jumps away from the pointer during a drag.
        label: The index of the chosen label.
        layout: Which metrics the sliders show. It is one of `MetricLayout.choices(data)`.
        average: How the headline metrics combine the labels, or None to follow the goal.
        unfolded: The names of the board's parts that the user has unfolded, such as "options".
        rows_per_day: The daily number of rows in production, if the user gave it. It turns shares into daily counts.
        bands: The limits between the verdicts good, in between and poor.
        clicked_outcome: The cell of the confusion matrix that the user clicked, such as "fp". The Errors page lists the
            rows of that cell, and then sets this back to None.
        card_list, card_page: The rows that the Errors page last showed as cards, and the page of them that is in view.
        choices: The last value of each menu on the pages, by the menu's name.
    """

    labels: Array
    search: str = ""
    order: str = next(iter(ORDERS))
    page: int = 0
    label: int = 0
    slice_index: int = OVERALL
    layout: str = FOR_THE_GOAL
    average: Literal["macro", "micro"] | None = None
    unfolded: list[str] = field(default_factory=list)
    rows_per_day: float | None = None
    bands: Bands = field(default_factory=Bands)
    clicked_outcome: str | None = None
    card_list: "CardList | None" = None
    card_page: int = 0
    choices: dict[str, Any] = field(default_factory=dict)

    @property
    def labels_on_page(self) -> list[int]:
        first = self.page * LABELS_PER_PAGE
        return list(self.labels[first : first + LABELS_PER_PAGE].tolist())

    def filter_and_sort(self, decisions: Decisions, search: str, order: str) -> None:
        """List the labels whose names contain `search`, sorted by one of `ORDERS`, and go to the first page."""
        matches = np.flatnonzero([search.casefold() in name.casefold() for name in decisions.dataset.names])
        self.labels = matches[np.argsort(ORDERS[order](decisions)[matches], kind="stable")]
        self.search, self.order, self.page = search, order, 0

    def go_to_page(self, page: int) -> None:
        last_page = (len(self.labels) - 1) // LABELS_PER_PAGE
        self.page = max(0, min(page, last_page))
