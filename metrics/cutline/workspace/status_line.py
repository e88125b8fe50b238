"""The one line under the headline: what may be said of the thresholds as they stand, and no more."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.finding import Finding
from cutline.phrases import counted, listing
from cutline.tuning.advice import about_labels
from cutline.tuning.goals import F1, leading_goal
from cutline.tuning.headline import headline, metric_phrase
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.state import WorkspaceState
from cutline.workspace.wording import as_a_sentence


class StatusLine(NamedTuple):
    text: str
    tone: str = "plain"  # or tuned, warning, error


def status_line(state: WorkspaceState) -> StatusLine:
    if state.data.kind is None:
        return StatusLine(
            "These predictions have no scores, so there is nothing to slide. Save a score with each span."
        )
    if first_error := state.settings.first_error(state.data):
        return StatusLine(as_a_sentence(first_error), "error")
    if state.is_at_best_f1:
        return StatusLine(
            "The best F1 on these rows flatters: new rows will score less. Tune for one that holds.", "warning"
        )
    return on_the_tuning(state) or StatusLine(_at_any_threshold(state))


def unmet_goals(state: WorkspaceState) -> list[Finding]:
    names, records = (
        [state.data.names[at] for at in state.unmet],
        filter(None, (state.current_tuning.records[at] for at in state.unmet)),
    )
    return about_labels(names, list(records), None)


def advice_on_the_tuning(state: WorkspaceState) -> list[Finding]:
    """Such as that tuning does not help. What is about single labels is on their rows."""
    if state.tuned is None or not all(state.current_tuning.records):
        return []
    found = map(Finding.from_dict, state.tuned.findings)
    return [one for one in found if not one.labels and one.code != "promise" and one.severity != "grave"]


def on_the_tuning(state: WorkspaceState) -> StatusLine | None:
    """None if nothing was ever claimed."""
    if state.tuned is None or not state.tuned.expected:
        return None
    if not state.current_tuning.is_same_data:
        text = "These thresholds were tuned on other scores, weights or matching, so what they promised does not hold."
        return StatusLine(text, "warning")
    then, now = ((rule.slices, rule.has_review) for rule in (state.tuned.rule, state.sliders.rule))
    if then != now:
        return StatusLine("The slices or the review band have changed since tuning: press Tune.", "warning")
    names, tuned_records = state.data.names, state.current_tuning.records
    moved = [name for name, claim in zip(names, tuned_records, strict=True) if claim is None]
    unmet = [names[label] for label in state.unmet]
    confidence = state.tuned.record.settings.get("confidence")
    surely = f" with {100 * confidence:g}% confidence" if confidence else ""
    warnings = [f"No threshold meets the goal of {listing(unmet, 3)}{surely}."] * bool(unmet)
    warnings += ["The goal or a setting has changed since: press Tune."] * (
        _goal_has_changed(state) or _settings_have_changed(state)
    )
    if len(moved) == len(names):
        return StatusLine("The thresholds have moved since tuning, so nothing is claimed for new rows.")
    if moved:
        said = f"Moved since tuning: {listing(moved, 3)}. {_of_the_rest(state)}"
    elif "macro" in state.tuned.expected:
        said = headline(state.tuned.expected)
    else:
        said = f"A locked threshold that was set on these rows has no estimate of its own. {_of_the_rest(state)}"
    return StatusLine(" ".join([said, *warnings]), "warning" if warnings else "plain" if moved else "tuned")


def _of_the_rest(state: WorkspaceState) -> str:
    """The leading figure of the commonest goal, for the labels whose claims stand."""
    tuned_records = [
        claim for claim in state.current_tuning.records if claim and claim.expected and claim.status != "fixed"
    ]
    goal, labels = leading_goal([parsed_goal(claim.goal or "") or F1 for claim in tuned_records])
    key = goal.figure.key
    values = [(tuned_records[at].expected or {}).get(key) for at in labels.tolist()]
    if not values or None in values:
        return "Nothing is claimed for new rows."
    title = replace(goal, pooled=False).title_of_all(goal.figure, len(values))
    phrase = metric_phrase(
        {"key": key, "title": title, "value": goal.figure.of_all(np.array(values)).item(), "interval": None}
    )
    return f"For {counted(len(values), 'tuned label')}, expect {phrase} on new rows."


def _goal_has_changed(state: WorkspaceState) -> bool:
    free = [
        (label, claim)
        for label, claim in enumerate(state.current_tuning.records)
        if claim and claim.expected and not state.sliders.locked[label]
    ]
    pairs = {(state.settings.goal_of(label), claim.goal) for label, claim in free if claim.status != "fixed"}
    pairs |= {
        (state.settings.review or "", claim.more["review_goal"])
        for _, claim in free
        if claim.status != "fixed" and "review_goal" in claim.more
    }
    return any((wanted := parsed_goal(now)) is not None and wanted.text != then for now, then in pairs)


def _settings_have_changed(state: WorkspaceState) -> bool:
    assert state.tuned is not None
    settings, then = state.settings, state.tuned.record.settings
    now = {"method": settings.method, "shared": settings.shared, "confidence": state.confidence}
    if not state.has_constraint:
        del now["confidence"]
    return any(then.get(name, value) != value for name, value in now.items())


def _at_any_threshold(state: WorkspaceState) -> str:
    macro = "macro " * (len(state.data.names) > 1)
    areas = zip(("ROC-AUC", "average precision"), state.data.areas, strict=True)
    known = [f"{macro}{name} {np.nanmean(values):.3f}" for name, values in areas if not np.isnan(values).all()]
    return f"At any threshold: {', '.join(known) or 'no label has positives'}."
