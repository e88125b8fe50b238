"""Undo and redo."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cutline.workspace.work import Work

MOST_STEPS = 100
MOST_READINGS = 3  # each holds a dataset in memory


class Step(NamedTuple):
    what: str  # such as "move 'joy'"
    other: Work  # on the other side of the step


@dataclass
class History:
    now: Work
    done: list[Step] = field(default_factory=list)
    undone: list[Step] = field(default_factory=list)

    def take(self, what: str, work: Work) -> None:
        if work.same_as(self.now):
            return
        self.done, self.undone = [*self.done[1 - MOST_STEPS :], Step(what, self.now)], []
        self.now = work
        while len({id(one.study.data) for one in (work, *(step.other for step in self.done))}) > MOST_READINGS:
            del self.done[0]

    def undo(self) -> None:
        self._cross(self.done, self.undone)

    def redo(self) -> None:
        self._cross(self.undone, self.done)

    def _cross(self, source: list[Step], target: list[Step]) -> None:
        if source:
            step = source.pop()
            target.append(Step(step.what, self.now))
            self.now = step.other

    def before_the_last_move(self) -> Work | None:
        """The latest work on these very rows whose cuts were others."""
        for _, work in reversed(self.done):
            if work.study.data is not self.now.study.data:
                break
            if work.sliders.cuts.tobytes() != self.now.sliders.cuts.tobytes():
                return work
        return None
