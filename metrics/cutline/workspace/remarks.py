"""The one line under the headline: what may be said of the thresholds as they stand, and no more."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.finding import Finding
from cutline.phrases import counted, listing
from cutline.tuning.advice import about_labels
from cutline.tuning.goals import F1, leading_goal
from cutline.tuning.headline import headline, metric_phrase
from cutline.workspace.aim import understood
from cutline.workspace.wording import as_a_sentence
from cutline.workspace.work import Work


class Remark(NamedTuple):
    text: str
    tone: str = "plain"  # or tuned, warning, error


def remark_on(work: Work) -> Remark:
    if work.data.kind is None:
        return Remark("These predictions have no scores, so there is nothing to slide. Save a score with each span.")
    if trouble := work.aim.trouble(work.data):
        return Remark(as_a_sentence(trouble), "error")
    if work.flatters:
        return Remark(
            "The best F1 on these rows flatters: new rows will score less. Tune for one that holds.", "warning"
        )
    return on_the_tuning(work) or Remark(_at_any_threshold(work))


def unmet_goals(work: Work) -> list[Finding]:
    names, records = [work.data.names[at] for at in work.unmet], filter(None, (work.claims[at] for at in work.unmet))
    return about_labels(names, list(records), None)


def advice_on_the_tuning(work: Work) -> list[Finding]:
    """Such as that tuning does not help. What is about single labels is on their rows."""
    if work.tuned is None or not all(work.claims):
        return []
    found = map(Finding.from_dict, work.tuned.findings)
    return [one for one in found if not one.labels and one.code != "promise" and one.severity != "grave"]


def on_the_tuning(work: Work) -> Remark | None:
    """None if nothing was ever claimed."""
    if work.tuned is None or not work.tuned.expected:
        return None
    if not work.was_tuned_here:
        text = "These thresholds were tuned on other scores, weights or matching, so what they promised does not hold."
        return Remark(text, "warning")
    then, now = ((rule.slices, rule.has_review) for rule in (work.tuned.rule, work.sliders.rule))
    if then != now:
        return Remark("The slices or the review band have changed since tuning: press Tune.", "warning")
    names, claims = work.data.names, work.claims
    moved = [name for name, claim in zip(names, claims, strict=True) if claim is None]
    unmet = [names[label] for label in work.unmet]
    confidence = work.tuned.record.settings.get("confidence")
    surely = f" with {100 * confidence:g}% confidence" if confidence else ""
    warnings = [f"No threshold meets the goal of {listing(unmet, 3)}{surely}."] * bool(unmet)
    warnings += ["The goal or a setting has changed since: press Tune."] * (
        _goal_has_changed(work) or _settings_have_changed(work)
    )
    if len(moved) == len(names):
        return Remark("The thresholds have moved since tuning, so nothing is claimed for new rows.")
    if moved:
        said = f"Moved since tuning: {listing(moved, 3)}. {_of_the_rest(work)}"
    elif "macro" in work.tuned.expected:
        said = headline(work.tuned.expected)
    else:
        said = f"A locked threshold that was set on these rows has no estimate of its own. {_of_the_rest(work)}"
    return Remark(" ".join([said, *warnings]), "warning" if warnings else "plain" if moved else "tuned")


def _of_the_rest(work: Work) -> str:
    """The leading figure of the commonest goal, for the labels whose claims stand."""
    claims = [claim for claim in work.claims if claim and claim.expected and claim.status != "fixed"]
    goal, labels = leading_goal([understood(claim.goal or "") or F1 for claim in claims])
    key = goal.figure.key
    values = [(claims[at].expected or {}).get(key) for at in labels.tolist()]
    if not values or None in values:
        return "Nothing is claimed for new rows."
    title = replace(goal, pooled=False).title_of_all(goal.figure, len(values))
    phrase = metric_phrase(
        {"key": key, "title": title, "value": goal.figure.of_all(np.array(values)).item(), "interval": None}
    )
    return f"For {counted(len(values), 'tuned label')}, expect {phrase} on new rows."


def _goal_has_changed(work: Work) -> bool:
    free = [
        (label, claim)
        for label, claim in enumerate(work.claims)
        if claim and claim.expected and not work.sliders.locked[label]
    ]
    pairs = {(work.aim.goal_of(label), claim.goal) for label, claim in free if claim.status != "fixed"}
    pairs |= {
        (work.aim.review or "", claim.more["review_goal"])
        for _, claim in free
        if claim.status != "fixed" and "review_goal" in claim.more
    }
    return any((wanted := understood(now)) is not None and wanted.text != then for now, then in pairs)


def _settings_have_changed(work: Work) -> bool:
    assert work.tuned is not None
    aim, then = work.aim, work.tuned.record.settings
    now = {"method": aim.method, "shared": aim.shared, "confidence": work.confidence}
    if not work.has_floor:
        del now["confidence"]
    return any(then.get(name, value) != value for name, value in now.items())


def _at_any_threshold(work: Work) -> str:
    macro = "macro " * (len(work.data.names) > 1)
    areas = zip(("ROC-AUC", "average precision"), work.data.areas, strict=True)
    known = [f"{macro}{name} {np.nanmean(values):.3f}" for name, values in areas if not np.isnan(values).all()]
    return f"At any threshold: {', '.join(known) or 'no label has positives'}."
