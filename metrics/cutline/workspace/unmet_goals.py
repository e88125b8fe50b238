"""What the first screen says about the goals that a tuning could not meet, and the ways out that it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.slicing import Slicing
from cutline.data.truncation import SAVE_ALL, truncation_of
from cutline.rule.record import LabelRecord
from cutline.tuning.goals import Goal
from cutline.tuning.label_goals import goals_for
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.shortfalls import misses_a_joint_goal
from cutline.workspace.goal_menu import goal_in_words
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.rates import percent_text
from cutline.workspace.state import WorkspaceState

if TYPE_CHECKING:
    from cutline.tuning.reachable import Reachable

MOST_LABELS_LISTED = 200
UNCHECKED = "unknown, because having truth depends on the score"
DROP_GUARANTEE, TAKE_THE_BEST, USE_F1, TOGETHER = "drop-guarantee", "take-the-best", "use-f1", "together"


@dataclass(frozen=True)
class UnmetLabel:
    """A label whose goal is unmet, by its index and name. `reach` says what it could reach instead."""

    label: int
    name: str
    reach: str


@dataclass(frozen=True)
class WayOut:
    """A change that deals with unmet goals. `tuning.take_way_out` takes its `key`."""

    key: str
    title: str
    help: str


_WITHOUT_THE_GUARANTEE = WayOut(
    DROP_GUARANTEE,
    "Drop the guarantee",
    "Keep the goal, and meet it only on these rows. New rows will fall short about half of the time.",
)


@dataclass(frozen=True)
class UnmetGoals:
    """A sentence on how many goals are unmet and what those labels now do, the first such labels, and the ways out."""

    sentence: str
    labels: list[UnmetLabel]
    ways_out: list[WayOut]


def unmet_goals(state: WorkspaceState) -> UnmetGoals | None:
    """Describe the labels that are still as they were tuned and whose goal could not be met, if there are any."""
    of_labels, joint_note = _unmet_goals_of_labels(state), _note_on_an_unmet_joint_goal(state)
    if joint_note is None:
        return of_labels
    if of_labels is not None:
        return replace(of_labels, sentence=f"{joint_note} {of_labels.sentence}")
    has_a_way_out = state.confidence is not None and not state.request_has_changed
    return UnmetGoals(joint_note, [], [_WITHOUT_THE_GUARANTEE] if has_a_way_out else [])


def _note_on_an_unmet_joint_goal(state: WorkspaceState) -> str | None:
    """Return why the joint goal is unmet, or None if it is not, or if a threshold has moved since."""
    records = state.current_tuning.records
    notes = (record.note for record in records if record and misses_a_joint_goal(record))
    return next(notes, None) if all(records) else None


def _unmet_goals_of_labels(state: WorkspaceState) -> UnmetGoals | None:
    records = unmet_records(state)
    if not records:
        return None
    reachable, measured = reachable_goals(state), MetricsAtCuts.of(state.decisions)
    unchecked = _cannot_be_checked(measured, records)
    # A way out changes the request. If the user has already changed it, the next step is to tune.
    ways_out = [] if state.request_has_changed else list(_ways_out(state, records, reachable))
    sentence = _sentence(state, records, "be shown to reach" if unchecked else "reach")
    if _need_unsaved_scores(state, records):
        sentence += f" The low scores are missing from this file. {SAVE_ALL}"
    elif not state.request_has_changed and not {way.key for way in ways_out} - {USE_F1, TOGETHER}:
        sentence += f" {_why_nothing_is_better(state, records)}"
    listed = list(records.items())[:MOST_LABELS_LISTED]
    labels = [
        UnmetLabel(
            label,
            state.data.names[label],
            UNCHECKED if label in unchecked else _reach(state, measured, label, record, reachable.get(label)),
        )
        for label, record in listed
    ]
    return UnmetGoals(sentence, labels, ways_out)


def unmet_records(state: WorkspaceState) -> dict[int, LabelRecord]:
    """Return the tuning's record of each label whose own goal is unmet, by the label's index."""
    records = enumerate(state.current_tuning.records)
    unmet = {label: record for label, record in records if record and record.status == "unmet"}
    return {label: record for label, record in unmet.items() if not misses_a_joint_goal(record)}


def joint_goal_on_offer(state: WorkspaceState) -> Goal | None:
    """Return the goal for all labels together to offer, if most labels miss the common goal on their own."""
    from cutline.tuning.joint.counterparts import joint_goal_to_offer  # It imports SciPy, which is slow.

    settings = state.settings
    if state.sliders.rule.slices or settings.method == "exact":
        return None
    records = enumerate(state.current_tuning.records)
    with_the_common_goal = [None if label in settings.own_goals else record for label, record in records]
    return joint_goal_to_offer(state.data, with_the_common_goal, state.confidence)


def labels_to_rescue(state: WorkspaceState) -> dict[int, LabelRecord]:
    """Return those `unmet_records` that a goal of their own can help: not locked, and not unmet only for review."""
    records = unmet_records(state).items()
    return {label: record for label, record in records if not state.sliders.locked[label] and _slices(record, "flag")}


def reachable_goals(state: WorkspaceState) -> dict[int, "Reachable"]:
    """Return the nearest goal that each unmet label can meet with no guarantee. A label that has none is left out."""
    unmet = tuple(  # The labels that have moved are included, so that a move does not start the search again.
        (label, record.goal, slices)
        for label, record in enumerate(state.current_tuning.last_valid_records)
        if record and record.goal and record.status == "unmet" and (slices := _slices(record, "flag"))
    )
    return _reachable_goals(state.data, state.sliders.rule.by, unmet)


def _need_unsaved_scores(state: WorkspaceState, records: dict[int, LabelRecord]) -> bool:
    """Return whether some unmet label already flags, or sends to review, every score that was saved."""
    labels = [label for label in truncation_of(state.data).labels.tolist() if label in records]
    lowest_cuts = state.sliders.cuts[:, :, labels].min(axis=(0, 1))
    return bool((lowest_cuts < truncation_of(state.data).lowest[labels]).any())


def _cannot_be_checked(measured: MetricsAtCuts, records: dict[int, LabelRecord]) -> set[int]:
    """Return the labels that have a constraint which the rows with truth, being a biased sample, cannot measure."""
    unchecked = set()
    for text in {record.goal for record in records.values()}:
        goal = parsed_goal(text or "")
        for constraint in goal.constraints if goal else ():
            labels = measured.unmeasurable_labels(constraint.metric)
            unchecked |= {label for label in labels if label in records and records[label].goal == text}
    return unchecked


def _slices(record: LabelRecord, level: str) -> tuple[str | None, ...]:
    """Return the slices in which the goal of the cut at `level` is unmet. None stands for the overall cut."""
    if not record.unmet_at:
        return (None,) if level == "flag" else ()
    return tuple(place.slice for place in record.unmet_at if place.level == level)


@cached_per_object
def _reachable_goals(
    data: Dataset, by: str | None, unmet: Sequence[tuple[int, str, Sequence[str | None]]]
) -> dict[int, "Reachable"]:
    """Loosen the goal of each (label, goal, slices) in `unmet`, until it can be met in all of those slices of `by`."""
    from cutline.tuning.ranked_rows import RankedRows
    from cutline.tuning.reachable import reachable_goal  # It imports SciPy, which would slow the first screen.

    all_rows = RankedRows(data)
    rows_by_slice: dict[str | None, RankedRows] = {None: all_rows}
    if by is not None:
        slicing = Slicing.of(data, by)
        rows_by_slice |= {name: all_rows.of_slice(slicing, number) for number, name in enumerate(slicing.names, 1)}
    goals = {text: goals_for(data, text)[0] for text in {text for _, text, _ in unmet} if parsed_goal(text)}
    found = {
        label: reachable_goal([rows_by_slice.get(name, all_rows) for name in slices], label, goals[text])
        for label, text, slices in unmet
        if text in goals and goals[text].constraints
    }
    return {label: reachable for label, reachable in found.items() if reachable}


def _sentence(state: WorkspaceState, records: dict[int, LabelRecord], verb: str) -> str:
    """Say how many labels cannot reach which goal, and what their thresholds now do."""
    assert state.tuned is not None
    count, total, settings = len(records), len(state.data.names), state.tuned.record.settings
    goals = {("flag", record.goal) for record in records.values() if _slices(record, "flag")}
    goals |= {("review", record.review_goal) for record in records.values() if _slices(record, "review")}
    target = "their goals" if count > 1 else "its goals"
    if len(goals) == 1:
        ((level, text),) = goals
        goal = parsed_goal(text or "")
        target = goal_in_words(Goal.under(*goal.constraints).text) if goal and goal.constraints else "the goal"
        target = f"the review goal ({target})" if level == "review" else target
    if any(place.slice for record in records.values() for place in record.unmet_at or ()):
        target += " in every slice"
    if settings.confidence:
        target += f" with {percent_text(settings.confidence)} confidence"
    if settings.shared and total > 1:
        target += " at one shared threshold"
    all_of_them = {1: "The model cannot", 2: "Neither label can"}.get(total, f"None of the {total:,} labels can")
    subject = f"{count:,} of {total:,} labels cannot" if count < total else all_of_them
    return f"{subject} {verb} {target}{_what_they_do(state, records)}"


def _what_they_do(state: WorkspaceState, records: dict[int, LabelRecord]) -> str:
    """End the sentence with what these labels do with the rows, as counted from the present decisions."""
    decisions, labels = state.decisions.unweighted, list(records)
    counts, verb, phrases = decisions.counts[labels], "flag", ("nothing", "every row", "some rows")
    passed = taken = counts.flagged
    if not any(_slices(record, "flag") for record in records.values()):
        verb, phrases = "send", ("nothing to review", "every unflagged row to review", "some rows to review")
        passed = decisions.counts_with_review[labels].flagged
        taken = passed - counts.flagged
    takes_all = (taken > 0) & (passed == counts.total) & state.data.has_negatives
    tally = {phrases[0]: int((taken == 0).sum()), phrases[1]: int(takes_all.sum())}

    def doing(count: int, what: str) -> str:
        return f"{verb}{'s' if count == 1 else ''} {what}"

    for what, count in tally.items():
        if count == len(labels):
            return f", so {'it' if count == 1 else 'they'} now {doing(count, what)}."
    if parts := [f"{count:,} of them now {doing(count, what)}" for what, count in tally.items() if count]:
        return f". {', and '.join(parts)}."
    return f". {'It' if len(labels) == 1 else 'They'} still {doing(len(labels), phrases[2])}."


def _reach(
    state: WorkspaceState, measured: MetricsAtCuts, label: int, record: LabelRecord, found: "Reachable | None"
) -> str:
    """Say what the label could reach on these rows with no guarantee, such as "precision 71% with recall 24%"."""
    slices = _slices(record, "flag")
    if not slices:
        return f"flags and review find {_percent(state.decisions.counts_with_review.recall[label])} of its positives"
    if found is None:
        return "no threshold is of any use" if state.decisions.counts.support[label] else "no positives in these rows"
    values = [
        f"{metric.title} {_percent(value)}"
        for metric, value in zip(found.goal.metrics, found.values, strict=True)
        if metric.share and label not in measured.unmeasurable_labels(metric)
    ]
    return " with ".join(values) + (" in its hardest slice" if any(slices) else "")


def _percent(share: float) -> str:
    """Write a share as a whole percentage, or with more digits near 0% and 100%."""
    if 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return f"{100 * share:.2g}%" if share < 0.01 else f"{100 * share:.4g}%"


def _ways_out(
    state: WorkspaceState, records: dict[int, LabelRecord], reachable: dict[int, "Reachable"]
) -> Iterator[WayOut]:
    """Yield each change that would make a difference to some of the unmet labels."""
    has_guarantee = state.confidence is not None
    if joint := joint_goal_on_offer(state):
        title = f"{'Guarantee' if has_guarantee else 'Meet'} it for all labels together"
        yield WayOut(
            TOGETHER, title, f"Tune for {goal_in_words(joint.text)}. Strong labels then make up for weak ones."
        )
    if has_guarantee and not state.sliders.locked[list(records)].all():
        yield _WITHOUT_THE_GUARANTEE
    rescued = labels_to_rescue(state)
    if not rescued:
        return
    is_shared = state.settings.shared and len(state.data.names) > 1
    own_thresholds = " Each label then gets a threshold of its own." if is_shared else ""
    if any(is_shared or reachable[label].goal.text != rescued[label].goal for label in rescued.keys() & reachable):
        help_text = "Lower the goal to what each label can reach while it still finds a fair share of its positives."
        if has_guarantee:
            help_text += " A goal that was chosen from these rows cannot be guaranteed, so the guarantee goes off."
        title = "Take the best that can be had"
        yield WayOut(
            TAKE_THE_BEST, title + (", with no guarantee" if has_guarantee else ""), help_text + own_thresholds
        )
    help_text = "Balance misses and false alarms instead. Labels that meet their goal keep it."
    yield WayOut(USE_F1, f"Use F1 for {'it' if len(rescued) == 1 else 'them'}", help_text + own_thresholds)


def _why_nothing_is_better(state: WorkspaceState, records: dict[int, LabelRecord]) -> str:
    """Say why no looser goal is offered, and what the user can do."""
    if labels_to_rescue(state):
        return "A lower goal would not help: label more rows."
    if state.sliders.locked[list(records)].all():
        return f"Unlock {'it' if len(records) == 1 else 'them'} to try another goal."
    return "Change the review goal under Options."
