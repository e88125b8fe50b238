"""Work that is saved in the browser's local storage, and offered again when the same data is opened."""

from dataclasses import dataclass
from typing import TypedDict

from cutline.rule.thresholds_writing import to_text
from cutline.workspace import saving
from cutline.workspace.state import WorkspaceState
from cutline.workspace.workspace import Workspace

MAX_TUNING_LENGTH = 500_000  # In characters, or about 500 labels. A browser stores about 5 million characters in all.


@dataclass(frozen=True)
class SavedWork:
    """What the browser has stored for one dataset.

    Attributes:
        fingerprint: Identifies the dataset.
        memo: The thresholds, goals and locks, from `saving.to_memo`.
        tuning: The text of the thresholds file from the last tuning, if there was one and it was short enough.
    """

    fingerprint: str
    memo: str
    tuning: str | None


class StorageRequest(TypedDict):
    """Asks the browser to store `memo` under each of `fingerprints`. A `memo` of None stores nothing.

    `is_reported` tells the browser that what it found for this data has arrived.
    """

    fingerprints: list[str]
    memo: str | None
    data_id: str
    is_reported: bool


class BrowserStorage:
    """Decides what the browser stores of a workspace, and when to offer the user what it stored earlier."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._unanswered: dict[str, SavedWork] = {}  # By fingerprint.
        self._reported_data_ids: set[str] = set()
        self._sent_memo_hashes: set[int] = set()

    def _fingerprints(self) -> list[str]:
        """Return the data's fingerprint as it was first read, followed by its present one if that differs."""
        files = self.workspace.state.files
        present = files.study.data.fingerprint
        return list(dict.fromkeys([files.first_fingerprint or present, present]))

    def _has_work(self) -> bool:
        """Tell whether the user has done anything with this data. If not, earlier work must not be overwritten."""
        history, state = self.workspace.history, self.workspace.state
        has_steps = any(step.state.study.data is state.study.data for step in history.done + history.undone)
        return has_steps or state.tuned is not None or state.files.first_fingerprint is not None

    def request(self) -> StorageRequest:
        """Return what the browser should store now. Earlier work is not replaced while it is still on offer."""
        data_id = self.workspace.data_id
        memo = saving.to_memo(self.workspace.state) if self._has_work() and self.offer is None else None
        self._sent_memo_hashes.add(hash(memo))
        is_reported = data_id in self._reported_data_ids
        return StorageRequest(fingerprints=self._fingerprints(), memo=memo, data_id=data_id, is_reported=is_reported)

    def tuning_text(self) -> str | None:
        """Return the last tuning as the text of a thresholds file, or None if there is none or it is too long."""
        tuned = self.workspace.state.tuned
        text = tuned is not None and self.workspace.cached(
            "tuning text", [tuned], lambda: to_text(tuned.rule, tuned.record)
        )
        return text if text and len(text) <= MAX_TUNING_LENGTH else None

    def receive(self, data_id: str, saved: SavedWork) -> None:
        """Take note of what the browser found in its storage.

        The browser looks whenever data is opened. It looks again after a refresh, and then finds this session's own
        memo, which is not offered.
        """
        is_own_memo = hash(saved.memo) in self._sent_memo_hashes and self._has_work()
        if data_id not in self._reported_data_ids and not is_own_memo:
            self._unanswered[saved.fingerprint] = saved
        self._reported_data_ids.add(data_id)

    @property
    def offer(self) -> SavedWork | None:
        """The earlier work on this data, unless it equals the present sliders or the default ones."""
        state = self.workspace.state
        saved = self._unanswered.get(self._fingerprints()[0])
        if saved is None or saved.memo in map(saving.to_memo, (state, WorkspaceState.at_default(state.files))):
            return None
        return saved

    def accept_offer(self) -> None:
        if saved := self.offer:
            self.decline_offer()
            state, warnings = saving.from_memo(self.workspace.state.files, saved.memo, saved.tuning)
            self.workspace.commit(
                "restore earlier work", state, "Restored your earlier thresholds and goals.", warnings
            )

    def decline_offer(self) -> None:
        self._unanswered.pop(self._fingerprints()[0], None)
