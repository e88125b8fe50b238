"""The state of a workspace at one moment, and the history of such states for undo and redo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Array
from cutline.data.corrections import Corrections, corrections_in, corrections_in_words, is_corrected, with_only
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.study import Study
from cutline.errors import InputError
from cutline.phrases import threshold_text
from cutline.rule.thresholds import Thresholds
from cutline.tuning.changes import fingerprints
from cutline.tuning.current import CurrentTuning
from cutline.tuning.findings import about_labels
from cutline.tuning.goals import is_same_goal
from cutline.tuning.reweighted import obstacle_to_a_guarantee
from cutline.tuning.shortfalls import could_be_guaranteed
from cutline.workspace.files import OpenFiles
from cutline.workspace.goal_settings import GoalSettings
from cutline.workspace.reading_again import corrections_on, old_indices_of, thresholds_mean_the_same
from cutline.workspace.sliders import Sliders

MAX_UNDO_STEPS = 100
MAX_DATASETS_IN_HISTORY = 3  # Each one stays in memory.


@dataclass(frozen=True, eq=False)
class WorkspaceState:
    """The open files, the thresholds and the goals. It is immutable, so undoing is a return to an earlier state.

    Attributes:
        tuned: The result of the last tuning, or the last thresholds file that was loaded. The sliders may have moved
            since then, so use `current_tuning` for the estimates that are still valid.
        best_f1_cuts: The cut at which the "Best F1" button put each label, or NaN. Shape (labels,).
    """

    files: OpenFiles
    sliders: Sliders
    settings: GoalSettings = field(default_factory=GoalSettings)
    tuned: Thresholds | None = None
    best_f1_cuts: Array | None = None

    @classmethod
    def at_default(cls, files: OpenFiles) -> Self:
        return cls(files, Sliders.at_default(files.study.data))

    @property
    def study(self) -> Study:
        return self.files.study

    @property
    def data(self) -> Dataset:
        """The open data, with the user's corrections, weights, prevalence and amounts."""
        return self.sliders.data

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.of(self.data, self.sliders.rule)

    @cached_property
    def current_tuning(self) -> CurrentTuning:
        """The last tuning compared with the current sliders: which estimates are still valid, and each label's goal."""
        locks = enumerate(self.sliders.locked.tolist())
        goals = [None if is_locked else self.settings.goal_of(label) for label, is_locked in locks]
        return CurrentTuning(self.decisions, self.tuned, goals)

    @cached_property
    def bands(self) -> list[tuple[float, ...] | None]:
        """For each label, the range of thresholds that do about as well as the tuned one, or None if unknown.

        The range depends only on the data, so it remains valid after the user moves the slider.
        """
        return [record.band if record else None for record in self.current_tuning.last_valid_records]

    @cached_property
    def goal_results(self) -> GoalResults | None:
        """How well the thresholds meet the labels' goals, or None if no label has a goal."""
        return GoalResults.of_current(self.current_tuning)

    @property
    def unlocked_labels(self) -> list[int]:
        return list(np.flatnonzero(~self.sliders.locked).tolist())

    @property
    def has_constraint(self) -> bool:
        return self.settings.has_constraint(self.unlocked_labels)

    @cached_property
    def can_guarantee(self) -> bool:
        """Whether these rows can support a guarantee of the goals that the next tuning will get."""
        return obstacle_to_a_guarantee(self.data, self.settings.valid_goals(self.unlocked_labels)) is None

    @property
    def confidence(self) -> float | None:
        """The confidence level at which the next tuning will guarantee its constraints, or None for no guarantee.

        It is None if the user switched the guarantee off, if no goal has a constraint, or if the rows cannot support
        one.
        """
        return self.settings.confidence if self.has_constraint and self.can_guarantee else None

    @property
    def tuning_options(self) -> dict[str, Any]:
        """The options of the next tuning by name, as the tuner takes and records them: every setting but the goals."""
        goals = ("goal", "own_goals", "review")
        options = {name: value for name, value in vars(self.settings).items() if name not in goals}
        return options | {"confidence": self.confidence}

    @cached_property
    def request_has_changed(self) -> bool:
        """Whether the next tuning would get other goals or options than those that the valid estimates came from."""
        records, settings = self.current_tuning.records, self.settings
        tuned = [(label, record) for label in self.unlocked_labels if (record := records[label]) and record.expected]
        if self.tuned is None or not tuned:
            return False
        goals = {(settings.goal_of(label), record.goal) for label, record in tuned}
        goals |= {(settings.review or "", record.review_goal) for _, record in tuned if record.review_goal}
        if not all(is_same_goal(*pair) for pair in goals):
            return True
        recorded, options = self.tuned.record.settings, self.tuning_options
        if not self.has_constraint:  # The recorded guarantee may belong to labels that are now locked.
            del options["confidence"]
        has_options = recorded.method is not None  # A trimmed file does not record them.
        return has_options and any(getattr(recorded, name) != value for name, value in options.items())

    @property
    def is_at_best_f1(self) -> bool:
        """Whether any label is still where the "Best F1" button put it."""
        return self.best_f1_cuts is not None and bool((self.best_f1_cuts == self.decisions.cuts).any())

    def same_as(self, other: "WorkspaceState") -> bool:
        same_objects = self.files is other.files and self.data is other.data and self.tuned is other.tuned
        return same_objects and self.settings == other.settings and self.sliders.same_as(other.sliders)

    def with_population(self, population: Population) -> Self:
        """Return the state with other row weights, prevalence, amounts or groups. The thresholds do not move."""
        if population.to_settings() == self.data.population.to_settings():
            return self
        return self.with_data(self.data.with_population(population))

    def with_data(self, data: Dataset) -> Self:
        """Return the state with the same rows, weighted or corrected in another way. The thresholds do not move."""
        return self if data is self.data else replace(self, sliders=replace(self.sliders, data=data))

    def with_corrections_of(self, earlier: "WorkspaceState") -> tuple[Self, list[str]]:
        """Return this state with the corrections of an `earlier` one on the same files, or else a warning."""
        if not is_corrected(earlier.data):
            return self, []
        if (corrections := corrections_on(earlier.data, self.data)) is None:
            lost = corrections_in_words(earlier.data)
            return self, [f"The rows or their truth are read in another way now, so your {lost} no longer applied."]
        return self.with_data(with_only(self.data, corrections)), []

    def with_files(self, files: OpenFiles) -> tuple[Self, list[str]]:
        """Return this state adapted to `files`, which are the same files read with other options.

        Returns:
            The new state, and a sentence on each part of the user's work that no longer applies and was dropped.
        """
        if files.study.data is self.study.data:
            return replace(self, files=files), []
        data, losses = files.study.data, []
        try:
            data = data.with_population(self.data.population)
        except InputError:
            losses.append("Your row weights, prevalence, amounts or groups no longer fit, and were removed.")
        old_indices = old_indices_of(self.data, data)
        sliders = self.sliders if self.sliders.rule.by in data.columns else self.sliders.with_slices(None, ())
        sliders = sliders.with_review(sliders.rule.has_review and data.allows_review)
        if sliders.rule.slices != self.sliders.rule.slices:
            losses.append("The column of your slices is gone, so their thresholds were removed.")
        if sliders.rule.has_review != self.sliders.rule.has_review:
            losses.append("A multi-class rule has no review thresholds, so yours were removed.")
        tuned = best_f1_cuts = None
        if thresholds_mean_the_same(self.data, data, old_indices):
            sliders, tuned = sliders.with_data(data, old_indices), self._tuning_for(data, old_indices)
            if self.best_f1_cuts is not None:
                best_f1_cuts = np.where(old_indices >= 0, self.best_f1_cuts[old_indices], np.nan)
        else:
            if not sliders.same_as(sliders.untouched_for(self.data)):
                default = threshold_text(data.default)
                losses.append(f"Your thresholds would now mean something else, so they were reset to {default}.")
            sliders = sliders.untouched_for(data)
        old_goals = self.settings.own_goals
        own_goals = {label: old_goals[old] for label, old in enumerate(old_indices.tolist()) if old in old_goals}
        if len(own_goals) < len(old_goals):
            losses.append("Some labels are gone, and so are their own goals.")
        settings = replace(self.settings, own_goals=own_goals).for_rule(sliders.rule)
        state = replace(self, files=files, sliders=sliders, settings=settings, tuned=tuned, best_f1_cuts=best_f1_cuts)
        state, about_corrections = state.with_corrections_of(self)
        return state, [*losses, *about_corrections]

    def _tuning_for(self, data: Dataset, old_indices: Array) -> Thresholds | None:
        """Return the last tuning's result, for use with `data`.

        If `data` differs from the tuned data only in its label names, the result gets the new names, so that its
        estimates stay valid. Otherwise it is returned unchanged.
        """
        tuned, old = self.tuned, self.data
        if is_corrected(old) and (corrections := corrections_on(old, data)) is not None:
            data = with_only(data, corrections)
        if tuned is None or not self.current_tuning.is_same_data or data.names == old.names or tuned.names != old.names:
            return tuned
        in_order = np.arange(len(old.names))
        if not np.array_equal(old_indices, in_order) or data.fingerprint_as(old.names, in_order) != old.fingerprint:
            return tuned
        record = tuned.record
        before, renamed = (
            about_labels(names, record.labels, record.settings.confidence, could_be_guaranteed(record))
            for names in (old.names, data.names)
        )
        findings = (*renamed, *(each for each in record.findings if not each.labels and each not in before))
        record = replace(
            record, data=replace(record.data, **fingerprints(data, data.names, in_order)), findings=findings
        )
        return Thresholds(replace(tuned.rule, spec=data.spec), record)


class Change(NamedTuple):
    """A new state, with what the user is told about it. The fields are the arguments of `Workspace.commit`."""

    action: str
    state: WorkspaceState
    notice: str = ""
    warnings: Sequence[str] = ()


class UndoStep(NamedTuple):
    """An entry in the history: the name of an action, such as "move 'joy'", and the state to go to on undo or redo.

    Every correction makes a dataset with its own truth and sorted scores, and a hundred of those would fill the memory.
    So if the data was corrected, `state` has the data as it was read, and `corrected` says how to make it again.
    """

    action: str
    state: WorkspaceState
    corrected: tuple[Corrections, Population] | None = None

    @classmethod
    def of(cls, action: str, state: WorkspaceState) -> "UndoStep":
        if not is_corrected(state.data):
            return cls(action, state)
        return cls(action, state.with_data(state.study.data), (corrections_in(state.data), state.data.population))

    def whole_state(self, current: WorkspaceState) -> WorkspaceState:
        """Return the state with its corrections. If the `current` state has the same data, nothing is computed."""
        if self.corrected is None:
            return self.state
        corrections, population = self.corrected
        data = current.data if current.study.data is self.state.study.data else self.state.data
        if data.population is not population:
            data = data.with_population(population)
        return self.state.with_data(with_only(data, corrections))


@dataclass
class UndoHistory:
    """The current state, and two stacks of actions: `done` for undo and `undone` for redo. Each grows at its end."""

    current: WorkspaceState
    done: list[UndoStep] = field(default_factory=list)
    undone: list[UndoStep] = field(default_factory=list)

    def push(self, action: str, state: WorkspaceState) -> None:
        """Make `state` the current state, and record `action` so that it can be undone.

        Nothing happens if `state` equals the current state. The oldest entries are dropped to limit memory.
        """
        if state.same_as(self.current):
            return
        self.done = [*self.done, UndoStep.of(action, self.current)][-MAX_UNDO_STEPS:]
        self.current, self.undone = state, []
        while len({id(state.study.data), *(id(step.state.study.data) for step in self.done)}) > MAX_DATASETS_IN_HISTORY:
            del self.done[0]

    def undo(self) -> None:
        self._move_step(self.done, self.undone)

    def redo(self) -> None:
        self._move_step(self.undone, self.done)

    def _move_step(self, source: list[UndoStep], target: list[UndoStep]) -> None:
        """Go to the state on top of `source`, and put the state that was left on `target`."""
        if source:
            step = source.pop()
            target.append(UndoStep.of(step.action, self.current))
            self.current = step.whole_state(self.current)

    def before_the_last_move(self) -> WorkspaceState | None:
        """Return the latest state that has the same data but other thresholds, if there is one."""
        for _, state, _ in reversed(self.done):
            if state.study.data is not self.current.study.data:
                break
            if state.sliders.cuts.tobytes() != self.current.sliders.cuts.tobytes():
                return state
        return None
