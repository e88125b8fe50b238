"""Saves the user's work in the browser's local storage, and offers to restore it when the same data is opened.

The work is saved as a "memo": a short JSON text with the thresholds, goals, locks and corrections (see `to_memo`). It
is stored under the dataset's fingerprint, a hash that identifies the data (see `Dataset.fingerprint`).
"""

from dataclasses import dataclass
from typing import TypedDict

from cutline.data.corrections import corrections_in, corrections_in_words, is_corrected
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

    @property
    def in_words(self) -> str:
        """What the work consists of, for a sentence."""
        return "thresholds, goals and corrected labels" if '"corrections":{' in self.memo else "thresholds and goals"


class StorageRequest(TypedDict):
    """The message that tells the browser what to store.

    Attributes:
        fingerprints: The keys under which to store `memo`.
        memo: The thresholds, goals and locks as JSON text, or None to store nothing.
        data_id: The `Workspace.data_id` of the open data.
        is_reported: Whether the server has already received the work that the browser had stored for this data.
    """

    fingerprints: list[str]
    memo: str | None
    data_id: str
    is_reported: bool


class BrowserStorage:
    """Decides what the browser stores of a workspace, and when to offer to restore work from an earlier visit."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._unanswered: dict[str, SavedWork] = {}  # Work that is not yet restored or declined, by fingerprint.
        self._reported_data_ids: set[str] = set()
        self._sent_memo_hashes: set[int] = set()  # The work that this tab has had, or has offered from another tab.

    def copy(self) -> "BrowserStorage":
        """Return the storage for another tab, with a copy of the workspace."""
        other = BrowserStorage(self.workspace.copy())
        other._unanswered, other._reported_data_ids = dict(self._unanswered), set(self._reported_data_ids)
        other._sent_memo_hashes = set(self._sent_memo_hashes)
        return other

    def _fingerprints(self) -> list[str]:
        """Return the fingerprints under which to store the work.

        The first is the fingerprint that the data had when it was opened. If the user has since changed a reading
        option, and the fingerprint changed with it, the current fingerprint follows.
        """
        files = self.workspace.state.files
        present = files.study.data.fingerprint
        return list(dict.fromkeys([files.first_fingerprint or present, present]))

    def _has_work(self) -> bool:
        """Tell whether the user has done anything with this data. If not, earlier work must not be overwritten."""
        history, state = self.workspace.history, self.workspace.state
        has_steps = any(step.state.study.data is state.study.data for step in history.done + history.undone)
        return has_steps or state.tuned is not None or state.files.first_fingerprint is not None

    def request(self) -> StorageRequest:
        """Return what the browser should store now.

        Nothing is stored while the page offers to restore earlier work, because storing would overwrite that work.
        """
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
        """Record the saved work that the browser found for this data, so that the page can offer to restore it.

        Only the first report for each `data_id` is used. Work that this session saved itself, as after a refresh, is
        not offered.
        """
        is_own_memo = hash(saved.memo) in self._sent_memo_hashes and self._has_work()
        if data_id not in self._reported_data_ids and not is_own_memo:
            self._unanswered[saved.fingerprint] = saved
        self._reported_data_ids.add(data_id)

    def offer_work_of(self, closed: "BrowserStorage") -> None:
        """Offer the work of a tab that was closed, if it is on the same data and this tab has never had that work."""
        fingerprint = self._fingerprints()[0]
        if fingerprint in self._unanswered or closed._fingerprints()[0] != fingerprint or not closed._has_work():
            return
        memo = saving.to_memo(closed.workspace.state)
        if hash(memo) not in self._sent_memo_hashes:
            self._sent_memo_hashes.add(hash(memo))
            self._unanswered[fingerprint] = SavedWork(fingerprint, memo, closed.tuning_text())

    @property
    def offer(self) -> SavedWork | None:
        """The saved work that the page should offer to restore, or None.

        Work is not offered if it equals the current state or the default state, since the user has nothing to recover.
        """
        state = self.workspace.state
        saved = self._unanswered.get(self._fingerprints()[0])
        if saved is None or saved.memo in map(saving.to_memo, (state, WorkspaceState.at_default(state.files))):
            return None
        return saved

    def accept_offer(self) -> None:
        """Restore the work in `offer`, as one action that can be undone. If it has no corrections, ours stay."""
        if saved := self.offer:
            self.decline_offer()
            before = self.workspace.state
            state, warnings = saving.from_memo(before.files, saved.memo, saved.tuning)
            if not is_corrected(state.data):
                state, losses = state.with_corrections_of(before)
                warnings += losses
            elif is_corrected(before.data) and not corrections_in(before.data).same_as(corrections_in(state.data)):
                warnings.append(
                    f"The saved corrections replace the {corrections_in_words(before.data)} that you had here."
                )
            restored = "thresholds and goals" if warnings else saved.in_words
            self.workspace.commit("restore earlier work", state, f"Restored your earlier {restored}.", warnings)

    def decline_offer(self) -> None:
        """Stop offering the saved work. The user's new work may then overwrite it."""
        self._unanswered.pop(self._fingerprints()[0], None)
