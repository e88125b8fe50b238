"""The list of cards that the user is reading. It stays as it is while they correct its rows.

A corrected row is no longer an error. If it left the list, the next card would move under the pointer, and a second
click would correct a row that nobody has read.
"""

import uuid
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from cutline.data.corrections import corrections_in
from cutline.workspace.cards import Entry, cards_of
from cutline.workspace.images import ImageFolder

if TYPE_CHECKING:
    from cutline.workspace.workspace import Workspace

CARDS_PER_PAGE = 12
MOST_LABELS_IN_A_MENU = 2_000


@dataclass(frozen=True)
class CardList:
    """Some rows, as they were listed.

    Attributes:
        key: What was asked for, and the thresholds at that time.
        entries: One for each row or, for entities, for each entity.
        corrected: The corrections at that time, each as (row, label, truth).
    """

    key: object
    entries: list[Entry]
    corrected: frozenset[tuple[int, int, int]]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def rows_corrected_since(self, workspace: "Workspace") -> set[int]:
        return {row for row, _, _ in self.corrected ^ _corrected_cells(workspace)}


def _corrected_cells(workspace: "Workspace") -> frozenset[tuple[int, int, int]]:
    data = workspace.state.data
    return workspace.cached(
        "corrected cells", data, lambda: frozenset(zip(*(part.tolist() for part in corrections_in(data)), strict=True))
    )


def listed_cards(workspace: "Workspace", request: object, entries: list[Entry]) -> CardList:
    """Return the list for `request`. It gets the new `entries` if anything has changed but the truth of its rows."""
    view, sliders = workspace.view, workspace.state.sliders
    key = workspace.data_id, request, sliders.cuts.tobytes(), sliders.rule.by
    held = view.card_list
    if held and held.key == key and held.rows_corrected_since(workspace) <= {entry.row for entry in held.entries}:
        return held
    first_of_each: dict[tuple[int, str], Entry] = {}
    for entry in entries:
        first_of_each.setdefault((entry.row, entry.span), entry)
    view.card_list = CardList(key, list(first_of_each.values()), _corrected_cells(workspace))
    view.card_page = 0
    return view.card_list


def cards_payload(workspace: "Workspace", listed: CardList, images: ImageFolder | None) -> dict[str, Any]:
    """Return the JSON data that cards.js draws: one page of the list."""
    state, pages = workspace.state, -(-len(listed.entries) // CARDS_PER_PAGE)
    page = max(0, min(workspace.view.card_page, pages - 1))
    entries = listed.entries[page * CARDS_PER_PAGE : (page + 1) * CARDS_PER_PAGE]
    data = state.data
    has_a_menu = data.has_score_matrix and 1 < len(data.names) <= MOST_LABELS_IN_A_MENU
    return {
        "data_id": workspace.data_id,
        "list": listed.id,
        "cards": [asdict(card) for card in cards_of(state.decisions, entries, images)],
        "page": page,
        "pages": pages,
        "names": data.names if has_a_menu else [],
        "menu": "Choose another class…" if data.has_exclusive_labels else "Add a missing label…",
    }
