"""How thresholds fare in the terms of the goals that they were tuned for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import counted, quoted, threshold_text
from cutline.rule.thresholds import Thresholds
from cutline.stats.intervals import CountsWithVariance
from cutline.tuning.claims import has_the_rows_of
from cutline.tuning.goal_figures import Figure
from cutline.tuning.goals import F1, Goal, leading_goal, recorded_goals
from cutline.tuning.headline import metric_text
from cutline.tuning.outcome import MetricsAtCuts


@dataclass(frozen=True, eq=False)
class GoalResults:
    """`missing_amount` names the column that a cost was tuned with, if this data lacks it."""

    decisions: Decisions
    goals: Sequence[Goal]
    missing_amount: str | None = None
    was_tuned_on: bool = False

    @classmethod
    def if_tuned(cls, decisions: Decisions, chosen: Thresholds | None) -> "GoalResults | None":
        """None if there is nothing to tell: no label was tuned, or a goal was edited into something else."""
        if chosen is None or all(label.status == "fixed" for label in chosen.record.labels):
            return None
        try:
            return cls.of(decisions, chosen)
        except InputError:
            return None

    @classmethod
    def of(cls, decisions: Decisions, chosen: Thresholds) -> "GoalResults":
        recorded = recorded_goals(chosen.record.labels)
        goals = [recorded[place] if place >= 0 else F1 for place in decisions.places]
        amount = chosen.record.settings.get("amount") if decisions.dataset.amounts is None else None
        return cls(decisions, goals, amount, bool(chosen.expected) and has_the_rows_of(decisions.dataset, chosen))

    def elsewhere(self, decisions: Decisions) -> "GoalResults":
        """For what `Decisions.on` gives for other rows."""
        amount = self.missing_amount or self.decisions.dataset.population.to_settings()["amount"]
        goals = [self.goals[place] if place >= 0 else F1 for place in decisions.places]
        return GoalResults(decisions, goals, amount if decisions.dataset.amounts is None else None)

    @cached_property
    def now(self) -> MetricsAtCuts:
        return MetricsAtCuts.of(self.decisions)

    @cached_property
    def at_default(self) -> MetricsAtCuts:
        return MetricsAtCuts.of(Decisions.of(self.decisions.dataset))

    def _labels_by_goal(self) -> Iterator[tuple[Goal, Array]]:
        texts = np.array(["" if goal.is_fixed else goal.text for goal in self.goals])
        for text in dict.fromkeys(filter(None, texts.tolist())):
            labels = np.flatnonzero(texts == text)
            yield self.goals[labels[0]], labels

    def values(self, figure: Figure, outcome: MetricsAtCuts) -> Array:
        cannot_be_priced = figure.key == "cost" and self.missing_amount is not None
        return np.full(len(self.goals), np.nan) if cannot_be_priced else outcome.by_label(figure)

    @cached_property
    def leading_values(self) -> Array:
        """(now, at the default threshold, with no model) x labels, each of its own goal's leading figure."""
        table = np.full((3, len(self.goals)), np.nan)
        for goal, labels in self._labels_by_goal():
            table[:2, labels] = [self.values(goal.figure, one)[labels] for one in (self.now, self.at_default)]
            if (baseline := goal.figure.without_a_model(self.now.of_rows, self.now.by_amount)) is not None:
                table[2, labels] = np.where(np.isnan(table[0, labels]), np.nan, baseline[labels])
        return table

    @cached_property
    def margins(self) -> Array:
        """By how much each label clears the worst of its floors; NaN if it has none, or that cannot be told."""
        margins = np.full(len(self.goals), np.nan)
        for goal, labels in self._labels_by_goal():
            gaps = [
                (1 if one.at_least else -1) * (self.now.by_label(one.figure)[labels] - one.bound) for one in goal.floors
            ]
            margins[labels] = np.min(gaps, axis=0) if gaps else np.nan
        return margins

    def within_chance_of_floors(self) -> Array:
        """The labels for which every floor lies within, or on the right side of, its figure's 95% interval."""
        dataset, within = self.decisions.dataset, np.ones(len(self.goals), bool)
        evidence = CountsWithVariance.of(dataset, self.decisions.row_cuts())
        for goal, labels in self._labels_by_goal():
            for floor in goal.floors:
                value, (low, high) = evidence.counts.figure(floor.rate), evidence.interval(floor.rate)
                gap = floor.bound - self.now.by_label(floor.figure)
                within[labels] &= (gap <= high - value if floor.at_least else gap >= low - value)[labels]
        return within

    @property
    def are_not_f1(self) -> Array:
        """The labels that were tuned for something else, and so should get no advice about F1."""
        return np.array([not goal.is_fixed and (goal.figure.key != "f1" or bool(goal.floors)) for goal in self.goals])

    def by_label(self) -> list[dict[str, Any] | None]:
        def told(at: int, goal: Goal) -> dict[str, Any]:
            value, default, no_model = (_or_none(one) for one in self.leading_values[:, at])
            met = None if np.isnan(self.margins[at]) else bool(self.margins[at] >= 0)
            figures = {"value": value, "default": default, "no_model": no_model, "met": met}
            return {"goal": goal.text, "figure": goal.figure.key, "title": goal.figure.title, **figures}

        return [None if goal.is_fixed else told(at, goal) for at, goal in enumerate(self.goals)]

    def to_dict(self) -> dict[str, Any]:
        """The commonest goal's figures for all its labels together, and a sentence that tells them."""
        goal, labels = leading_goal(self.goals)
        figures = [self._of_all(goal, figure, labels) for figure in goal.figures]
        return {"goal": goal.text, "figures": figures, "message": self._sentence(goal, figures, len(labels))}

    def _of_all(self, goal: Goal, figure: Figure, labels: Array) -> dict[str, Any]:
        value, default = (one.of_all(goal, figure, labels) for one in (self.now, self.at_default))
        baseline = self.now.without_a_model(figure, labels)
        no_model = np.nan if baseline is None else baseline
        if np.isnan(self.values(figure, self.now)[labels]).any():
            value = default = no_model = np.nan
        found = {"value": _or_none(value), "default": _or_none(default), "no_model": _or_none(no_model)}
        return {"figure": figure.key, "title": goal.title_of_all(figure, len(labels)), **found}

    def _sentence(self, goal: Goal, figures: list[dict[str, Any]], labels: int) -> str:
        default = threshold_text(self.decisions.dataset.default)

        def told(one: dict[str, Any]) -> str:
            if one["value"] is None:
                return f"{one['title']} cannot be told from these rows"
            rivals = {f"at {default}": one["default"], "with no model": one["no_model"]}
            against = " and ".join(
                f"{metric_text(value)} {where}" for where, value in rivals.items() if value is not None
            )
            a_row = " a row" if one["figure"] == "cost" else ""
            return f"{one['title']} is {metric_text(one['value'])}{a_row}{f', against {against}' if against else ''}"

        whose = "" if labels == len(self.goals) else f" of {counted(labels, 'label')}"
        caution = " These are the rows that were tuned on, which flatters." * self.was_tuned_on
        return f"For the goal {goal.text}{whose}: {'; '.join(map(told, figures))}.{caution}"

    def findings(self) -> Iterator[Finding]:
        if self.missing_amount is not None:
            message = (
                f"The cost was tuned with the amounts in {quoted(self.missing_amount)}, which this data lacks, so no "
                "cost is given. Save that column, or name another with --amount."
            )
            yield Finding("amount-missing", message, severity="warning")


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
