"""Work that is kept in the browser's storage, and offered again when the same data is opened."""

from dataclasses import dataclass
from typing import Any

from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_writing import to_text
from cutline.workspace import resuming
from cutline.workspace.work import Work
from cutline.workspace.workspace import Workspace

LONGEST_TUNING = 500_000  # characters, or about 500 labels; a browser stores some 5 million in all


@dataclass(frozen=True)
class Kept:
    """What the browser found under a fingerprint."""

    fingerprint: str
    memo: str
    tuning: str | None


class Keeper:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._found: dict[str, Kept] = {}  # by fingerprint, until the offer is answered
        self._looked_at: set[str] = set()
        self._sent: set[int] = set()  # the hashes of our own memos
        self._tuning: tuple[Thresholds | None, str | None] = None, None

    def _fingerprints(self) -> list[str]:
        files = self.workspace.work.files
        return list(
            dict.fromkeys([files.first_fingerprint or files.study.data.fingerprint, files.study.data.fingerprint])
        )

    def _has_work(self) -> bool:
        """Data that has only just been opened must not overwrite what was done with it before."""
        history = self.workspace.history
        was_worked_on = any(step.other.study.data is history.now.study.data for step in history.done + history.undone)
        return was_worked_on or history.now.tuned is not None or history.now.files.first_fingerprint is not None

    def to_store(self) -> dict[str, Any]:
        """Nothing replaces earlier work until its offer is answered."""
        opening = self.workspace.opening
        memo = resuming.memo(self.workspace.work) if self._has_work() and self.offer is None else None
        self._sent.add(hash(memo))
        return {
            "fingerprints": self._fingerprints(),
            "memo": memo,
            "opening": opening,
            "heard": opening in self._looked_at,
        }

    def tuning_to_store(self) -> str | None:
        tuned = self.workspace.work.tuned
        if tuned is not self._tuning[0]:
            text = None if tuned is None else to_text(tuned.rule, tuned.record)
            self._tuning = tuned, text if text and len(text) <= LONGEST_TUNING else None
        return self._tuning[1]

    def found(self, opening: str, kept: Kept) -> None:
        """The browser looks once whenever data is opened, and again after a refresh, when it finds our own memo."""
        is_news = opening not in self._looked_at and not (hash(kept.memo) in self._sent and self._has_work())
        self._looked_at.add(opening)
        if is_news:
            self._found[kept.fingerprint] = kept

    @property
    def offer(self) -> Kept | None:
        """Earlier work on this data, if it differs from what is on the sliders."""
        work = self.workspace.work
        kept = self._found.get(self._fingerprints()[0])
        if kept is None or kept.memo in (resuming.memo(work), resuming.memo(Work.on(work.files))):
            return None
        return kept

    def accept(self) -> None:
        if kept := self.offer:
            self.decline()
            work, warnings = resuming.recalled(self.workspace.work.files, kept.memo, kept.tuning)
            self.workspace.take("restore earlier work", work, "Your earlier thresholds and goals are back.", warnings)

    def decline(self) -> None:
        self._found.pop(self._fingerprints()[0], None)
