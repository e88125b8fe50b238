"""The user's work at one moment. It never changes: each step gives a new one, so any step can be undone."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.study import Study
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.advice import about_labels
from cutline.tuning.claims import still_tuned, was_tuned_on
from cutline.tuning.goals import goals_for
from cutline.workspace.aim import Aim
from cutline.workspace.files import Files
from cutline.workspace.sliders import Sliders


@dataclass(frozen=True, eq=False)
class Work:
    files: Files
    sliders: Sliders
    aim: Aim = field(default_factory=Aim)
    tuned: Thresholds | None = None  # the last tuning, or the last file loaded; `claims` says what of it still holds
    best_cuts: Array | None = None  # where "best F1" put each label, or NaN

    @classmethod
    def on(cls, files: Files) -> Self:
        return cls(files, Sliders.at_default(files.study.data))

    @property
    def study(self) -> Study:
        return self.files.study

    @property
    def data(self) -> Dataset:
        """The open rows, standing for the population in force."""
        return self.sliders.data

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.of(self.data, self.sliders.rule)

    @cached_property
    def claims(self) -> list[LabelRecord | None]:
        """What tuning said of each label, where that is still true."""
        return still_tuned(self.decisions, self.tuned)

    @cached_property
    def was_tuned_here(self) -> bool:
        return self.tuned is not None and was_tuned_on(self.decisions, self.tuned)

    @cached_property
    def bands(self) -> list[list[float] | None]:
        """The thresholds that the data cannot tell from the tuned one. A move leaves that true."""
        if self.tuned is None or not self.was_tuned_here:
            return [None] * len(self.data.names)
        return [self.tuned.record.labels[place].band for place in self.tuned.rule.spec.align(self.data.spec).places]

    @cached_property
    def goal_results(self) -> GoalResults | None:
        """How the thresholds fare in the user's goals. None while those are plain F1, or have a slip."""
        if (self.aim.goal, self.aim.own_goals) == (Aim.goal, {}) or self.aim.trouble(self.data):
            return None
        return GoalResults(self.decisions, goals_for(self.data, self.aim.by_name(self.data.names)))

    @cached_property
    def findings(self) -> list[Finding]:
        """A label that the tuner silenced, since no threshold meets its goal, is not told to lower its threshold."""
        found, unmet = (
            self.study.findings(self.decisions, self.goal_results),
            {self.data.names[at] for at in self.unmet},
        )
        return [one for one in found if not (one.code == "never-flagged" and unmet.issuperset(one.labels))]

    @property
    def unmet(self) -> list[int]:
        """The labels whose goal the tuner could not meet, and that have not moved since."""
        return [label for label, claim in enumerate(self.claims) if claim and claim.status == "unmet"]

    @property
    def has_floor(self) -> bool:
        return self.aim.has_floor(np.flatnonzero(~self.sliders.locked).tolist())

    @property
    def confidence(self) -> float | None:
        """With which the floors will be promised. A promise rests on counting rows, so weighted ones get none."""
        return self.aim.confidence if self.has_floor and self.data.weights is None else None

    @property
    def promise(self) -> str:
        """In words, for beside the goal; empty if no goal has a floor."""
        if not self.has_floor:
            return ""
        if self.confidence is not None:
            return f"with {100 * self.confidence:g}% confidence"
        return "not promised" + ": rows are weighted" * (self.data.weights is not None)

    @property
    def flatters(self) -> bool:
        return self.best_cuts is not None and bool((self.best_cuts == self.decisions.cuts).any())

    def same_as(self, other: "Work") -> bool:
        same_data = self.files is other.files and self.data is other.data
        return same_data and self.tuned is other.tuned and self.aim == other.aim and self.sliders.same_as(other.sliders)

    def with_population(self, population: Population) -> Self:
        if population.to_settings() == self.data.population.to_settings():
            return self
        return replace(self, sliders=replace(self.sliders, data=self.study.data.with_population(population)))

    def carried_to(self, files: Files) -> tuple[Self, list[str]]:
        """The work on another reading of the same file, and what could not come along."""
        if files.study.data is self.study.data:
            return replace(self, files=files), []
        data, left = files.study.data, []
        try:
            data = data.with_population(self.data.population)
        except InputError:
            left.append("the weights and prevalence")
        places = _places(self.data, data)
        own_goals = {at: self.aim.own_goals[old] for at, old in enumerate(places.tolist()) if old in self.aim.own_goals}
        sliders = self._sliders_on(data, places)
        if sliders is None and not self.sliders.same_as(Sliders.at_default(self.data)):
            left.append("the thresholds")
        if len(own_goals) < len(self.aim.own_goals):
            left.append("the labels' own goals")
        tuned = self._tuning_renamed(data, places) if sliders else None
        sliders = sliders or Sliders.at_default(data)
        return type(self)(files, sliders, replace(self.aim, own_goals=own_goals).for_rule(sliders.rule), tuned), left

    def _sliders_on(self, data: Dataset, places: Array) -> Sliders | None:
        """A threshold keeps its meaning between logits and probabilities, but not on a raw scale."""
        before, now = ((one.spec.units == "raw", one.spec.lower_is_positive) for one in (self.data, data))
        if before != now or (places < 0).all():
            return None
        sliders = self.sliders if self.sliders.rule.by in data.columns else self.sliders.with_slices(None, ())
        return sliders.with_review(sliders.rule.has_review and can_be_reviewed(data)).carried_to(data, places)

    def _tuning_renamed(self, data: Dataset, places: Array) -> Thresholds | None:
        """New names for the same scores leave every claim true."""
        tuned, old = self.tuned, self.data
        if tuned is None or not self.was_tuned_here or data.names == old.names or tuned.names != old.names:
            return tuned
        in_order = np.arange(len(old.names))
        if not np.array_equal(places, in_order) or data.fingerprint_as(old.names, in_order) != old.fingerprint:
            return tuned
        record = tuned.record
        about_none = [one for one in record.findings if not one.get("labels") and one["code"] != "promise"]
        renamed = about_labels(data.names, record.labels, record.settings.get("confidence"))
        findings = (*(one.to_dict() for one in renamed), *about_none)
        record = replace(record, data={**record.data, "fingerprint": data.fingerprint}, findings=findings)
        return Thresholds(replace(tuned.rule, spec=data.spec), record)


def can_be_reviewed(data: Dataset) -> bool:
    """A multi-class rule already abstains on doubtful rows."""
    return data.task != "multiclass"


def _places(before: Dataset, now: Dataset) -> Array:
    """Where each label stood before, or -1: by name, but by position if the labels were just given other names."""
    if len(before.names) == len(now.names) and set(before.names) != set(now.names):
        return np.arange(len(now.names))
    return np.array([before.positions.get(name, -1) for name in now.names])
