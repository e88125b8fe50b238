"""Decides which results of a tuning are still valid after thresholds were moved by hand, or the data changed.

A tuning records three things about a label that are true only of the tuned threshold on the tuned data: the status, the
expected metrics and any guarantee. A label whose threshold has moved loses all three. The label keeps its goal, so that
the dashboard, the report and `cutline check` still judge it by that goal. `CurrentTuning` is the only place that
decides this.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import SAMPLE_WEIGHT, Population
from cutline.data.score_levels import flagged_levels
from cutline.errors import InputError
from cutline.finding import LABELS_CORRECTED
from cutline.measures.metrics import F1, Cost
from cutline.rule.edits import cut_checksums
from cutline.rule.expected import Expected
from cutline.rule.names import order_of_same_labels
from cutline.rule.record import LabelRecord, Record, TunedOn, TuningData, TuningSettings
from cutline.rule.rule import FLAG, OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import histograms_of
from cutline.tuning.calibrating import Curves, calibration_curves
from cutline.tuning.changes import (
    changed_data,
    column_digests,
    fingerprints,
    has_the_rows_of,
    other_input,
    weight_totals,
)
from cutline.tuning.findings import about_labels
from cutline.tuning.goals import Fixed, Goal
from cutline.tuning.label_goals import goals_for
from cutline.tuning.metrics_at_cuts import Review
from cutline.tuning.shortfalls import could_be_guaranteed


def untuned_thresholds(decisions: Decisions, curves: Curves = ()) -> Thresholds:
    """Return a `Thresholds` for the rule in `decisions`, as if the user had set every threshold by hand.

    Each label's record has the goal `fixed:x`, and its counts and score histogram on these rows. It has no expected
    metrics. A tuning starts from this record and adds its own results. `curves` holds each label's calibration, if the
    result is to give probabilities.
    """
    dataset, thresholds = decisions.dataset, decisions.rule.thresholds.copy()
    thresholds[OVERALL, FLAG] = decisions.thresholds
    cuts, checksums = decisions.cuts, cut_checksums(decisions.rule)
    by_label = zip(decisions.thresholds.tolist(), _tuned_on(decisions), histograms_of(decisions), strict=True)
    labels = tuple(
        LabelRecord(
            goal=f"fixed:{threshold!r}",
            tuned_on=tuned_on,
            flags=flagged_levels(dataset.unweighted, label, cuts[label]) or None,
            histogram=histogram.to_record() if histogram else None,
            checksum=checksums[label],
            calibration=curves[label] if curves else None,
        )
        for label, (threshold, tuned_on, histogram) in enumerate(by_label)
    )
    population = dataset.population.to_settings()
    in_review = Review.of(decisions).review if decisions.rule.has_review else None
    data = TuningData(
        rows=dataset.rows,
        **fingerprints(dataset, dataset.names, np.arange(len(dataset.names))) if dataset.has_truth else {},
        in_review=None if in_review is None else round(in_review, 9),
        column=dataset.reading.column,
        matching=dataset.reading.matching,
        weights=weight_totals(dataset),
        digests=column_digests(dataset) or None,
        sample=SAMPLE_WEIGHT in dataset.columns and population["weight"] != SAMPLE_WEIGHT,
    )
    record = Record(labels, settings=TuningSettings(**population), data=data)
    return Thresholds(replace(decisions.rule, thresholds=thresholds), record)


def _tuned_on(decisions: Decisions) -> list[TunedOn]:
    """Return each label's unweighted counts, ROC-AUC and average precision. Without truth, each entry is empty."""
    dataset = decisions.dataset
    if not dataset.has_truth:
        return [TunedOn()] * len(dataset.names)
    counts = np.array(list(decisions.unweighted.counts)).T.tolist()
    # Keep the weights that `cutline sample` wrote. It picks mostly hard rows, so unweighted areas would be too low.
    all_areas = dataset.unweighted.with_population(Population()).areas.T.tolist()
    areas = ([None if np.isnan(area) else round(area, 6) for area in pair] for pair in all_areas)
    return [
        TunedOn(tp, fp, fn, tn if dataset.has_negatives else None, roc_auc, average_precision)
        for (tp, fp, fn, tn), (roc_auc, average_precision) in zip(counts, areas, strict=True)
    ]


def has_the_same_form(tuned: Rule, present: Rule) -> bool:
    """Return whether two rules have the same slices, and both or neither have review thresholds."""
    is_same_column = tuned.by in (None, present.by)  # slices that were given as values have no column
    return is_same_column and (tuned.slices, tuned.has_review) == (present.slices, present.has_review)


def is_fixed_text(goal: str | None) -> bool:
    """Return whether a goal's text, as a thresholds file stores it, has the form `fixed:x`."""
    return goal is not None and goal.startswith("fixed:")


@dataclass(frozen=True, eq=False)
class CurrentTuning:
    """Compares the last tuning with the present thresholds and data, and keeps the results that are still valid.

    Every list has one entry for each label, in the dataset's order.

    Attributes:
        decisions: The present thresholds on the present data.
        tuned: The last tuning or the last loaded file, if there is one.
        set_goals: For each label, the goal that is now set for it in the workspace, or None if the label is locked.
            Only the dashboard's workspace passes this.
    """

    decisions: Decisions
    tuned: Thresholds | None
    set_goals: Sequence[str | None] | None = None

    @cached_property
    def _changed_data(self) -> list[str]:
        """What `changed_data` finds, without the columns that are only absent, and that nothing shown depends on.

        The Python functions and the commands may leave out the amounts or the groups. They then give no cost, or warn
        about their intervals, and the estimates stay true. The dashboard would show a cost without the amounts.
        """
        dataset, tuned = self.decisions.dataset, self.tuned
        if tuned is None:
            return []
        may_be_absent = {"amount", "groups"} if self.set_goals is None else set()
        if tuned.record.settings.groups not in dataset.columns:  # the user cannot choose them here
            may_be_absent.add("groups")
        absent = {name for name in may_be_absent if getattr(dataset.population, name) is None}
        return [name for name in changed_data(dataset, tuned) if name not in absent]

    @cached_property
    def _changes_by_label(self) -> list[tuple[str, ...]]:
        """For each label, the changed inputs that make its results untrue, wherever its threshold is.

        Any change to the data counts for every label, except that amounts matter only to a cost. Of the request, only
        the "prices" of a cost count, because the same thresholds have another cost at other prices.
        """
        dataset, records = self.decisions.dataset, self._last_records_and_unmoved[0]

        @cache
        def changes(goal: str | None, review_goal: str | None, set_goal: str | None) -> tuple[str, ...]:
            cost, review_cost, set_cost = (_cost_of(dataset, text) for text in (goal, review_goal, set_goal))
            of_data = [name for name in self._changed_data if name != "amount" or cost or review_cost]
            return (*of_data, "prices") if cost and set_cost and cost != set_cost else tuple(of_data)

        return [
            changes(record.goal, record.review_goal, set_goal) if record else changes(None, None, None)
            for record, set_goal in zip(records, self.set_goals or [None] * len(records), strict=True)
        ]

    @cached_property
    def changes(self) -> list[str]:
        """The changed inputs that cost some label its results: "rows", "prices", or fields of `Population`."""
        return list(dict.fromkeys(name for names in dict.fromkeys(self._changes_by_label) for name in names))

    @property
    def changes_in_words(self) -> str:
        """The `changes` as they follow "tuned with", such as "other row weights and other costs"."""
        return " and ".join(map(other_input, self.changes))

    @cached_property
    def made_estimates(self) -> bool:
        """Whether the last tuning or loaded file has any estimate, valid or not."""
        return self.tuned is not None and any(record.expected for record in self.tuned.record.labels)

    @property
    def is_same_data(self) -> bool:
        """Whether there is a tuning, and nothing that its results depend on has changed."""
        return self.tuned is not None and not self.changes

    @property
    def is_same_rows(self) -> bool:
        """Whether there is a tuning, and it was made on these rows, however they were weighted or corrected."""
        if self.tuned is None:
            return False
        is_unchanged = "rows" not in self._changed_data  # this is cached, and spares most calls a second hash
        return is_unchanged or has_the_rows_of(self.decisions.dataset, self.tuned, even_if_corrected=True)

    @cached_property
    def last_valid_records(self) -> list[LabelRecord | None]:
        """Each label's record from the tuning, or None after one of the `changes`. Its thresholds may have moved."""
        records = zip(self._last_records_and_unmoved[0], self._changes_by_label, strict=True)
        return [None if changes else record for record, changes in records]

    @cached_property
    def _last_records_and_unmoved(self) -> tuple[list[LabelRecord | None], Array]:
        """Two values: the labels' records from the last tuning, and a mask of the labels whose cuts are unchanged.

        Both follow the present dataset's order of labels. A record is None if the last tuning did not include the
        label. Every label counts as moved if the slices differ, or if a review threshold was added or removed.
        """
        dataset, rule = self.decisions.dataset, self.decisions.rule
        no_records: list[LabelRecord | None] = [None] * len(dataset.names)
        unmoved = np.zeros(len(dataset.names), bool)
        if self.tuned is None:
            return no_records, unmoved
        try:
            places = self.tuned.rule.spec.align(dataset.spec).places
            tuned_rule = self.tuned.rule.for_labels(dataset.spec, places, dataset.default)
        except InputError:  # the last tuning was for different labels
            return no_records, unmoved
        if has_the_same_form(tuned_rule, rule):
            unmoved = (tuned_rule.cuts_on(dataset.scale) == rule.cuts_on(dataset.scale)).all(axis=(0, 1))
        records = self.tuned.record.labels
        return [records[place] if place >= 0 else None for place in places.tolist()], unmoved

    @cached_property
    def records(self) -> list[LabelRecord | None]:
        """Each label's record from the tuning, or None if its thresholds moved or the data is not the same."""
        if not any(self.last_valid_records):
            return self.last_valid_records
        flagged, unmoved = self.decisions.unweighted.counts.flagged.tolist(), self._last_records_and_unmoved[1]
        # If the recorded number of flags (tp + fp) differs from the present one, someone edited the cut in the file.
        return [
            record if record is not None and is_unmoved and flags == sum(record.tuned_on.counts[:2]) else None
            for record, is_unmoved, flags in zip(self.last_valid_records, unmoved, flagged, strict=True)
        ]

    @cached_property
    def goals(self) -> list[Goal]:
        """The goal that each label is now judged by. It is the first of these that applies:

        1. The goal that the label was tuned for, if that tuning is still valid for the label.
        2. The goal that is set for the label in the workspace, if the label is not locked.
        3. The goal that the label was last tuned for, although the threshold or the data has changed since.

        A label with none of these gets the goal `fixed:x`. So does a threshold that was set by hand under plain F1,
        because F1 is only the default and the user may never have chosen it.
        """
        dataset, (last_records, unmoved) = self.decisions.dataset, self._last_records_and_unmoved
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
        """The present thresholds, ready for export, with each label's goal and the results that are still valid.

        The expected metrics over all labels, such as macro-F1, are kept only if no label has moved. Labels are in the
        order of the tuned file, which may differ from the dataset's order. The calibration is always that of the
        present data.
        """
        untuned = untuned_thresholds(self.decisions, calibration_curves(self.decisions.dataset))
        labels = tuple(self.label_record(label, record) for label, record in enumerate(untuned.record.labels))
        record = replace(untuned.record, labels=labels)
        if self.tuned is None:
            return Thresholds(untuned.rule, record)
        if any(self.records):
            record = self._last_record_with(record)
        if any(self.records) and not all(label and not label.edited for label in self.records):
            findings = about_labels(untuned.names, labels, record.settings.confidence, could_be_guaranteed(record))
            findings += [finding for finding in record.findings if finding.code == LABELS_CORRECTED]
            record = replace(record, expected=Expected(), findings=tuple(findings))
        return _in_the_order_of(self.tuned, Thresholds(untuned.rule, record), self.decisions.dataset)

    def _last_record_with(self, present: Record) -> Record:
        """Return the last tuning's record, with the labels and the facts about the rows from `present`.

        The amounts are the `present` ones too, if the only labels that have a cost goal are no longer as tuned.
        """
        assert self.tuned is not None
        last = self.tuned.record
        data = TuningData.from_dict(last.data.to_dict() | present.data.to_dict())
        with_a_cost = [record for record, goal in zip(self.records, self.goals, strict=True) if goal.cost]
        if with_a_cost and not any(with_a_cost):
            settings = replace(last.settings, amount=present.settings.amount)
            return replace(
                last, labels=present.labels, data=replace(data, digests=present.data.digests), settings=settings
            )
        return replace(last, labels=present.labels, data=replace(data, digests=last.data.digests))

    def label_record(self, label: int, untuned: LabelRecord) -> LabelRecord:
        """Return the label's record from the tuning if it is still valid, or else one with goals but no estimates.

        Either has the calibration of the `untuned` record.
        """
        record, last_record = self.records[label], self._last_records_and_unmoved[0][label]
        if record and record.calibration != untuned.calibration:
            record = replace(record, calibration=untuned.calibration)
        if record and _comes_from_tuning(record):
            return record
        review_goal = last_record.review_goal if last_record and self.decisions.rule.has_review else None
        review_goal = None if is_fixed_text(review_goal) else review_goal
        return replace(record or untuned, goal=self.goals[label].text, review_goal=review_goal)


def _comes_from_tuning(record: LabelRecord) -> bool:
    """Return whether a tuning wrote this record. One set by hand has the status "fixed" and no expected metrics."""
    return record.status != "fixed" or record.expected is not None


def _goal_or_none(dataset: Dataset, text: str | None) -> Goal | None:
    """Parse a goal, or return None if it is missing, mistyped or unsuited to the data. The workspace shows why."""
    try:
        return None if text is None else goals_for(dataset, text)[0]
    except InputError:
        return None


def _cost_of(dataset: Dataset, text: str | None) -> Cost | None:
    goal = _goal_or_none(dataset, text)
    return goal.cost if goal else None


def _is_plain_f1(goal: Goal) -> bool:
    return goal.objective == F1 and not (goal.constraints or goal.is_micro)


def _in_the_order_of(old: Thresholds, new: Thresholds, dataset: Dataset) -> Thresholds:
    """Return `new` with the column order of `old`, so that a service can pass the same unnamed arrays to both."""
    old_head, head = old.rule.spec.head, new.rule.spec.head
    if old_head and head and (old_head.columns, old_head.positive_class) == (head.columns, head.positive_class):
        return Thresholds(replace(new.rule, spec=replace(new.rule.spec, head=old_head)), new.record)
    order = order_of_same_labels(old.names, new.names)
    if old.rule.spec.is_plain or not dataset.named or old.names == new.names or order is None:
        return new
    places, names = np.array(order), tuple(new.names[place] for place in order)
    rule = new.rule.for_labels(replace(new.rule.spec, names=names, tie_order=None), places)
    data = replace(new.record.data, **fingerprints(dataset, names, places))
    return Thresholds(rule, replace(new.record, labels=tuple(new.record.labels[place] for place in places), data=data))
