"""What the user asks of a tuning, and how an earlier one fills in what they left unsaid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import GIVEN_AS_VALUES, Column, Population, Prevalence
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import F1, GoalsLike, goals_for
from cutline.tuning.review import NO_REVIEW
from cutline.tuning.tune import Locks

WORKSPACE = "workspace"  # the key of the settings under which the dashboard keeps its goals and locks


@dataclass(frozen=True, eq=False)
class Request:
    """None stands for what was not said. `cutline.tune` describes each field."""

    goal: GoalsLike | None = None
    review: GoalsLike | None = None
    by: Column | None = None
    locks: Locks | None = None
    confidence: float | None = None
    shared: bool | None = None
    method: str | None = None
    seed: int | None = None
    weight: Column | None = None
    prevalence: Prevalence | None = None
    amount: Column | None = None
    groups: Column | None = None

    @property
    def population(self) -> Population:
        return Population(self.weight, self.prevalence, self.amount, self.groups)

    def for_tuning(self) -> dict[str, Any]:
        """The keywords of `tune_dataset`."""
        names = ("goal", "review", "by", "locks", "confidence", "shared", "method", "seed")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def like(self, old: Thresholds, before: Decisions) -> "Request":
        """`before` is `old` on the new rows."""
        dataset, settings = before.dataset, old.record.settings
        locked = [at for at in _locked(old, before) if dataset.names[at] not in _by_label(self.goal)]
        goal = _overlaid(_recorded_goals(old, before), self.goal)
        review = _overlaid(_recorded_review(old, before), self.review) or None
        goals = [*goals_for(dataset, goal), *(goals_for(dataset, review, NO_REVIEW) if review else ())]
        free = [one for at, one in enumerate(goals) if at % len(dataset.names) not in locked]
        population = recorded_population(old, dataset, self.weight)
        inherited: dict[str, Any] = {
            "by": old.rule.by,
            "confidence": settings.get("confidence") if any(one.floors for one in free) else None,
            **{name: settings.get(name) for name in ("shared", "method", "seed")},
            "weight": population.weight,
            "prevalence": population.prevalence,
        }
        for name in ("groups", *(["amount"] if any(one.cost for one in free) else [])):
            inherited[name] = None if getattr(self, name) is not None else _column(name, settings.get(name), dataset)
        unsaid = {name: value for name, value in inherited.items() if getattr(self, name) is None}
        return replace(self, goal=goal, review=review, locks=Locks(before.rule, locked), **unsaid)


def on_new_rows(old: Thresholds, dataset: Dataset, by: Column | None) -> Decisions:
    """The new scores may be of another kind, such as probabilities where the old were logits."""
    by = by if old.rule.by is None else None if old.rule.by in dataset.columns else by
    before = Decisions.of(dataset, old, by)
    if before.question is None:
        return before
    return Decisions.of(dataset.with_spec(guessed=dataset.spec.guessed - {"kind"}), old, by)


def _by_label(given: GoalsLike | None) -> dict[str, Any]:
    if given is None:
        return {}
    return {str(name): goal for name, goal in given.items()} if isinstance(given, Mapping) else {"*": given}


def _overlaid(recorded: Mapping[str, Any], given: GoalsLike | None) -> dict[str, Any]:
    """A goal for all labels replaces the recorded ones; one for a label replaces only that label's."""
    said = _by_label(given)
    return said if "*" in said else {**recorded, **said}


def _records(old: Thresholds, before: Decisions) -> list[tuple[str, str, LabelRecord]]:
    """For each label: its name now, its name then, and its record."""
    places = zip(before.dataset.names, before.places.tolist(), strict=True)
    return [(name, old.names[place], old.record.labels[place]) for name, place in places]


def _workspace(old: Thresholds) -> Mapping[str, Any]:
    stored = old.record.settings.get(WORKSPACE)
    is_whole = isinstance(stored, Mapping) and isinstance(stored.get("own_goals"), Mapping)
    return stored if is_whole and isinstance(stored.get("locked"), list) else {}  # type: ignore[union-attr,return-value]


def _locked(old: Thresholds, before: Decisions) -> list[int]:
    """The dashboard tells a lock from a slider that was merely moved. Elsewhere a fixed threshold is a lock."""
    records, workspace = _records(old, before), _workspace(old)
    if workspace:
        return [at for at, (_, then, _) in enumerate(records) if then in workspace["locked"]]
    return [at for at, (_, _, one) in enumerate(records) if _is_fixed(one.goal) and not _tuned_review(one)]


def _is_fixed(goal: str | None) -> bool:
    return goal is not None and goal.startswith("fixed:")


def _tuned_review(label: LabelRecord) -> str | None:
    goal = label.more.get("review_goal")
    return None if goal is None or _is_fixed(str(goal)) else str(goal)


def _recorded_goals(old: Thresholds, before: Decisions) -> dict[str, Any]:
    workspace = _workspace(old)

    def goal_of(then: str, label: LabelRecord) -> Any:
        if workspace and _is_fixed(label.goal):
            return workspace["own_goals"].get(then, workspace.get("goal", F1))
        return label.goal or F1

    return {name: goal_of(then, label) for name, then, label in _records(old, before)}


def _recorded_review(old: Thresholds, before: Decisions) -> dict[str, Any]:
    if not old.rule.has_review:
        return {}
    common = _workspace(old).get("review")
    goals = {
        name: _tuned_review(one) or common or one.more.get("review_goal") for name, _, one in _records(old, before)
    }
    return {name: goal or NO_REVIEW for name, goal in goals.items()}


def _column(setting: str, recorded: object, dataset: Dataset) -> str | None:
    if recorded is None or (isinstance(recorded, str) and recorded in dataset.columns):
        return recorded
    was = "that were given as values" if recorded == GIVEN_AS_VALUES else f"from {quoted(recorded)}"
    raise InputError(
        f"the old thresholds were tuned with {setting.rstrip('s')}s {was}, which this data does not have. "
        f"Save that column beside the scores, or name another with --{setting}."
    )
