"""What still holds of a tuning after thresholds were moved by hand, or after the data changed.

A tuning records three things about a label that are true only of the tuned threshold on the tuned data: its status,
its expected scores and any guarantee. A label that has moved loses these. It keeps its goal, so that the pages, the
report and `cutline check` still judge it by that goal. `CurrentTuning` is the only place that decides this.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import Population
from cutline.data.score_levels import flagged_levels
from cutline.errors import InputError
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import FLAG, OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import histograms_of
from cutline.tuning.advice import about_labels
from cutline.tuning.goals import F1, Fixed, Goal, goals_for
from cutline.tuning.outcome import Review

LEVEL_NAMES = ("flag", "review")  # in a label's `unmet_at`


def untuned_thresholds(decisions: Decisions) -> Thresholds:
    """These cuts, with what they score on these rows and no claim about new ones."""
    dataset, thresholds = decisions.dataset, decisions.rule.thresholds.copy()
    thresholds[OVERALL, FLAG] = decisions.thresholds
    counts = np.array(list(decisions.unweighted.counts)).T.tolist()
    ranked = dataset.unweighted.with_population(
        Population()
    ).areas  # a sample's rows are the hard ones, and need their weights
    areas = [[None if np.isnan(value) else round(value, 6) for value in pair] for pair in ranked.T.tolist()]
    keys = ("tp", "fp", "fn", "tn") if dataset.has_negatives else ("tp", "fp", "fn")
    levels = [flagged_levels(dataset.unweighted, at, cut) for at, cut in enumerate(decisions.cuts)]
    labels = tuple(
        LabelRecord(
            goal=f"fixed:{threshold!r}",
            tuned_on={**dict(zip(keys, four, strict=False)), "roc_auc": auc, "average_precision": precision},
            more={key: one for key, one in (("flags", words), ("histogram", histogram and histogram.to_dict())) if one},
        )
        for threshold, four, (auc, precision), words, histogram in zip(
            decisions.thresholds.tolist(), counts, areas, levels, histograms_of(decisions), strict=True
        )
    )
    settings = {} if dataset.population.is_plain else dataset.population.to_settings()
    data = {"rows": dataset.rows, "fingerprint": dataset.fingerprint, **_share_in_review(decisions)}
    data |= {key: dataset.reading[key] for key in ("column", "matching") if key in dataset.reading}
    record = Record(
        labels, settings=settings, data=data | ({"weights": totals} if (totals := _weight_totals(dataset)) else {})
    )
    return Thresholds(replace(decisions.rule, thresholds=thresholds), record)


def _weight_totals(dataset: Dataset) -> list[float] | None:
    """Of all rows, and of the positives."""
    if dataset.weights is None:
        return None
    return [float(f"{total:.9g}") for total in (dataset.weights.sum(), dataset.ranking.positives.total.sum())]


def _share_in_review(decisions: Decisions) -> dict[str, float]:
    """For `check` to compare with. A prevalence for each of several labels says nothing of whole rows."""
    dataset = decisions.dataset
    if not decisions.rule.has_review or (dataset.population.shares and len(dataset.names) > 1):
        return {}
    share = Review.of(decisions).share_of_rows
    return {} if share is None else {"in_review": round(share, 9)}


def has_the_rows_of(dataset: Dataset, tuned: Thresholds) -> bool:
    """Whether `tuned` came from these very scores and truth."""
    if dataset.rows != tuned.record.data.get("rows"):
        return False
    try:
        spec, places, _ = tuned.rule.spec.align(dataset.spec)
    except InputError:
        return False
    same_scores = spec == dataset.spec and len(places) == len(tuned.names)
    return same_scores and dataset.fingerprint_as(tuned.names, np.argsort(places)) == tuned.record.data.get(
        "fingerprint"
    )


def slices_without_guarantee(label: LabelRecord, level: int = FLAG) -> Collection[str] | None:
    """The slices in which the label's floors at this level are not claimed; None if they are claimed nowhere."""
    if label.is_unmet(LEVEL_NAMES[level]):
        return None
    unmet = (place["slice"] for place in label.more.get("unmet_at", ()) if place["level"] == LEVEL_NAMES[level])
    return (*label.more.get("small_slices", ()), *unmet)


def was_tuned_on(decisions: Decisions, tuned: Thresholds) -> bool:
    """Whether `tuned` came from these rows, standing for the same population."""
    dataset = decisions.dataset
    try:
        recorded, now = recorded_population(tuned, dataset, weight=_values_or_none(decisions)), dataset.population
    except InputError:
        return False
    same_weights = tuned.record.settings.get("weight") == now.to_settings()["weight"]
    totals = tuned.record.data.get("weights")  # two sets of values go by one name, so their sums are compared too
    same_weights &= totals is None or totals == _weight_totals(dataset)
    return same_weights and recorded.shares == now.shares and has_the_rows_of(dataset, tuned)


def _values_or_none(decisions: Decisions) -> Array | None:
    return None if isinstance(decisions.dataset.population.weight, str) else decisions.dataset.weights


@dataclass(frozen=True, eq=False)
class CurrentTuning:
    """The last tuning, seen from the thresholds and the data of now. Lists follow the dataset's order of labels.

    Attributes:
        decisions: The present thresholds on the present data.
        tuned: The last tuning or the last loaded file, if there is one.
        set_goals: For each label, the goal that is now set for it in the workspace, or None if the label is locked.
            Outside the workspace, leave it out.
    """

    decisions: Decisions
    tuned: Thresholds | None
    set_goals: Sequence[str | None] | None = None

    @cached_property
    def is_same_data(self) -> bool:
        """Whether the tuning was made on these rows, with the same weights and prevalence."""
        return self.tuned is not None and was_tuned_on(self.decisions, self.tuned)

    @cached_property
    def _last(self) -> tuple[list[LabelRecord | None], Array]:
        """Each label's record in the last tuning (None if it has none), and a mask of the labels that did not move."""
        dataset, rule = self.decisions.dataset, self.decisions.rule
        no_records: list[LabelRecord | None] = [None] * len(dataset.names)
        unmoved = np.zeros(len(dataset.names), bool)
        if self.tuned is None:
            return no_records, unmoved
        try:
            places = self.tuned.rule.spec.align(dataset.spec).places
            tuned_rule = self.tuned.rule.for_labels(dataset.spec, places, dataset.default)
        except InputError:  # the tuning is of other labels
            return no_records, unmoved
        if (tuned_rule.slices, tuned_rule.has_review) == (rule.slices, rule.has_review):
            unmoved = (tuned_rule.cuts_on(dataset.scale) == rule.cuts_on(dataset.scale)).all(axis=(0, 1))
        records = self.tuned.record.labels
        return [records[place] if place >= 0 else None for place in places.tolist()], unmoved

    @cached_property
    def records(self) -> list[LabelRecord | None]:
        """Each label's record from the tuning, or None if its thresholds moved or the data is not the same."""
        if not self.is_same_data:
            return [None] * len(self.decisions.dataset.names)
        flagged = self.decisions.unweighted.counts.flagged.tolist()
        # The count of flags shows whether someone edited a cut in the file itself.
        return [
            record if record and is_unmoved and flags == _flags_when_tuned(record) else None
            for record, is_unmoved, flags in zip(*self._last, flagged, strict=True)
        ]

    @cached_property
    def goals(self) -> list[Goal]:
        """The goal that each label has now. It is the first of these that applies:

        1. The goal of its tuning, if the tuning still holds for the label.
        2. The goal that is set for it in the workspace, if the label is not locked.
        3. The goal of its last tuning.

        Plain F1 is only the default, so a threshold that was set by hand under it has the goal `fixed:x`.
        """
        dataset, (last_records, unmoved) = self.decisions.dataset, self._last
        set_goals = self.set_goals or [None] * len(dataset.names)
        last_goals = [record.goal if record else None for record in last_records]
        parsed = {text: _goal_or_none(dataset, text) for text in {*set_goals, *last_goals}}
        goals = []
        for label, threshold in enumerate(self.decisions.thresholds.tolist()):
            record, set_goal, last_goal = self.records[label], parsed[set_goals[label]], parsed[last_goals[label]]
            if record and last_goal and _comes_from_tuning(record):
                goals.append(last_goal)
                continue
            goal = set_goal or last_goal
            is_by_hand = set_goal is not None or not unmoved[label]
            if goal is None or goal.is_fixed or (is_by_hand and _is_plain_f1(goal)):
                goal = Fixed(f"fixed:{threshold!r}", threshold)
            goals.append(goal)
        return goals

    @cached_property
    def thresholds(self) -> Thresholds:
        """The present thresholds, for export, with each label's goal and all of the tuning that still holds.

        What was expected of all labels together is kept only if no label has moved. Labels are in the order of the
        tuned file, which may differ from the dataset's.
        """
        untuned = untuned_thresholds(self.decisions)
        labels = tuple(self._label_record(label, record) for label, record in enumerate(untuned.record.labels))
        record = replace(untuned.record, labels=labels)
        if self.tuned is None:
            return Thresholds(untuned.rule, record)
        if any(self.records):
            record = replace(self.tuned.record, labels=labels, data={**self.tuned.record.data, **record.data})
        if any(self.records) and not all(self.records):
            findings = about_labels(untuned.names, labels, record.settings.get("confidence"))
            record = replace(record, expected={}, findings=tuple(finding.to_dict() for finding in findings))
        return _in_the_order_of(self.tuned, Thresholds(untuned.rule, record), self.decisions.dataset)

    def _label_record(self, label: int, untuned: LabelRecord) -> LabelRecord:
        """Return the label's tuned record if that holds. Otherwise add its goals to the `untuned` record."""
        record, last_record = self.records[label], self._last[0][label]
        if record and _comes_from_tuning(record):
            return record
        more = dict((record or untuned).more)
        review_goal = last_record and last_record.more.get("review_goal")
        if review_goal and self.decisions.rule.has_review and not review_goal.startswith("fixed:"):
            more["review_goal"] = review_goal
        return replace(record or untuned, goal=self.goals[label].text, more=more)


def _comes_from_tuning(record: LabelRecord) -> bool:
    """A threshold that was set by hand has the status "fixed" and no expected scores."""
    return record.status != "fixed" or record.expected is not None


def _flags_when_tuned(record: LabelRecord) -> int:
    return int((record.tuned_on.get("tp") or 0) + (record.tuned_on.get("fp") or 0))


def _goal_or_none(dataset: Dataset, text: str | None) -> Goal | None:
    """Parse a goal. One that is mistyped or does not suit the data gives None; the workspace reports it itself."""
    try:
        return None if text is None else goals_for(dataset, text)[0]
    except InputError:
        return None


def _is_plain_f1(goal: Goal) -> bool:
    return replace(goal, text=F1.text) == F1


def _in_the_order_of(old: Thresholds, new: Thresholds, dataset: Dataset) -> Thresholds:
    """A service that hands bare arrays to the old file must be able to hand them to the new one."""
    then, now = old.rule.spec.head, new.rule.spec.head
    if then and now and (then.columns, then.positive_class) == (now.columns, now.positive_class):
        return Thresholds(replace(new.rule, spec=replace(new.rule.spec, head=then)), new.record)
    if old.task is None or not dataset.named or old.names == new.names or set(old.names) != set(new.names):
        return new
    places = np.array([dataset.index(name) for name in old.names])
    rule = new.rule.for_labels(replace(new.rule.spec, names=old.names, tie_order=None), places)
    data = {**new.record.data, "fingerprint": dataset.fingerprint_as(old.names, places)}
    return Thresholds(rule, replace(new.record, labels=tuple(new.record.labels[at] for at in places), data=data))
