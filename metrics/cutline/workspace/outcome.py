"""What the first screen claims about the present thresholds: the estimates for new data, and what needs attention."""

from dataclasses import dataclass

from cutline.data.scores import TRUNCATED
from cutline.finding import Finding
from cutline.phrases import quoted
from cutline.tuning.current import has_the_same_form
from cutline.tuning.shortfalls import LIKELY_TO_MISS, budget_shortfall, joint_shortfall, worst_first
from cutline.workspace.estimates import Estimate, has_a_joint_tuning, headline_estimates
from cutline.workspace.state import WorkspaceState
from cutline.workspace.unmet_goals import UnmetGoals, unmet_goals
from cutline.workspace.wording import as_a_sentence

NO_ESTIMATES = "These thresholds have no estimate for new data."
MOVED = "The thresholds have moved since tuning. Press Tune for an estimate."


@dataclass(frozen=True)
class Outcome:
    """Everything that the first screen says about the last tuning. The browser draws it as it is.

    Attributes:
        estimates: Up to two metrics to expect on new data.
        caption: One short line: which labels the estimates cover, a baseline, or why there are no estimates.
        warning: A sentence that needs the user's attention, or "".
        error: The error in a goal, or "".
        unmet: The goals that the tuning could not meet, if there are any.
    """

    estimates: list[Estimate]
    caption: str
    warning: str = ""
    error: str = ""
    unmet: UnmetGoals | None = None


def outcome_of(state: WorkspaceState) -> Outcome:
    """Return what can truthfully be said about the thresholds on the sliders."""
    if state.data.kind is None:
        return Outcome([], "These spans have no scores, so there is nothing to slide or tune.")
    error = state.settings.first_error(state.data)
    estimates, caption = headline_estimates(state) or ([], _why_no_estimates(state))
    if error:
        return Outcome(estimates, caption, error=as_a_sentence(error), unmet=unmet_goals(state))
    return Outcome(estimates, caption, _warning(state), unmet=unmet_goals(state))


def outcome_in_words(state: WorkspaceState) -> str:
    """Return the outcome as a paragraph, for a page that does not draw it."""
    outcome = outcome_of(state)
    estimates = [
        f"{estimate.title} {estimate.value}" + (f" (95% interval {estimate.interval})" if estimate.interval else "")
        for estimate in outcome.estimates
    ]
    expected = f"Expected on new data: {'; '.join(estimates)}. {outcome.caption}" if estimates else NO_ESTIMATES
    return " ".join(filter(None, [outcome.unmet.sentence if outcome.unmet else "", expected, outcome.warning]))


def tuning_advice(state: WorkspaceState) -> list[Finding]:
    """Return the last tuning's general findings, such as that tuning did not help.

    Findings about single labels, the guarantee or a likely miss, and grave ones, are left out. So are those that the
    evaluation repeats, or that the board offers as a way out. The list is empty once a threshold moves.
    """
    if state.tuned is None or not all(state.current_tuning.records):
        return []
    return [
        finding
        for finding in state.tuned.record.findings
        if not finding.labels
        and finding.code not in ("promise", LIKELY_TO_MISS, TRUNCATED, "goals-add-up", "try-a-joint-goal")
        and finding.severity != "grave"
    ]


def _why_no_estimates(state: WorkspaceState) -> str:
    current = state.current_tuning
    if state.tuned is None or not current.made_estimates:
        return "Press Tune to choose thresholds and see what they will score."
    if has_a_joint_tuning(state) and not all(current.records):
        return MOVED
    if has_a_joint_tuning(state) and any(each.code == "locked-on-these-rows" for each in state.tuned.record.findings):
        return "No estimate: a locked threshold may have been chosen on these rows."
    if statuses := {record.status for record in current.records if record and record.expected}:
        if "unmet" in statuses and statuses <= {"unmet", "fixed"}:
            return "There is no estimate, because the goal is not met."
        return "There is no estimate: these rows cannot support one."
    if current.changes or not has_the_same_form(state.tuned.rule, state.sliders.rule):
        return "Press Tune for a new estimate."
    return MOVED


def _warning(state: WorkspaceState) -> str:
    current = state.current_tuning
    if state.is_at_best_f1:
        return "The best F1 on these rows is optimistic: new rows will score less."
    if state.tuned is None or not current.made_estimates:
        return ""
    if current.changes:
        whose = "Some labels were" if any(current.last_valid_records) else "These thresholds were"
        return f"{whose} tuned with {current.changes_in_words}, so their estimates no longer apply."
    if not has_the_same_form(state.tuned.rule, state.sliders.rule):
        return "The slices or the review thresholds have changed since tuning, so the estimates no longer apply."
    if state.request_has_changed:
        return "The goal or an option has changed since tuning. Press Tune to apply it."
    return _shortfall_warning(state)


def _shortfall_warning(state: WorkspaceState) -> str:
    """Return the finding `likely-to-miss` in few enough words for the first screen, or "" if it does not apply."""
    assert state.tuned is not None
    names, records, tuning = state.data.names, state.current_tuning.records, state.tuned.record
    misses, sentences = worst_first(names, records), []
    if len(misses) > 1:
        worst = f"The worst is {quoted(misses[0][0], 30)} ({misses[0][1].estimate})."
        sentences.append(f"{len(misses):,} labels will likely miss the goal on new data. {worst}")
    elif misses:
        subject = quoted(misses[0][0], 30) if len(names) > 1 else "The threshold"
        sentences.append(f"{subject} will likely miss the goal on new data ({misses[0][1].estimate}).")
    if all(records) and (miss := joint_shortfall(tuning)):
        sentences.append(f"New data will likely miss the goal, with {miss.estimate}.")
    if all(records) and (budget := budget_shortfall(tuning)):
        sentences.append(f"New data will likely exceed the review budget ({budget.estimate}).")
    if not sentences:
        return ""
    offers_a_guarantee = tuning.settings.confidence is None and state.can_guarantee
    return " ".join([*sentences, "Try the guarantee." if offers_a_guarantee else "More labelled rows would help."])
