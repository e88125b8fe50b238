"""What the user should know about a tuning."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cutline.finding import Finding
from cutline.phrases import listing, quoted, threshold_text
from cutline.rule.record import LabelRecord
from cutline.rule.rule import FLAG, REVIEW, Rule
from cutline.tuning.goal_figures import F1_FIGURE
from cutline.tuning.goals import Goal, leading_goal
from cutline.tuning.headline import metric_phrase, metric_text
from cutline.tuning.outcome import MetricsAtCuts

FEW_POSITIVES = 10
MOST_UNMET_TOLD = 5
NO_GAIN = 0.002  # of F1 and its like: less is not worth a tuned threshold
NO_SAVING = 0.005  # of a cost, likewise
REAL_LOSS = 0.02  # of micro-F1
ROUGH = {"borrowed": "their thresholds lean on the other labels", "few-positives": "treat their thresholds as rough"}


def about_labels(names: Sequence[str], labels: Sequence[LabelRecord], confidence: float | None) -> list[Finding]:
    """What follows from the labels' own records, and so stays true when other labels move."""
    found = _unmet({name: one.note for name, one in zip(names, labels, strict=True) if one.note})
    for status, tail in ROUGH.items():
        if rough := tuple(name for name, one in zip(names, labels, strict=True) if one.status == status):
            found.append(Finding(status, f"Fewer than {FEW_POSITIVES} positives for {listing(rough)}: {tail}.", rough))
    if confidence and any(_is_promised(one) for one in labels):
        message = (
            f"Each floor holds on new rows with probability {confidence:g}. That is for each, not for all at once."
        )
        found.append(Finding("promise", message))
    return found


def _is_promised(label: LabelRecord) -> bool:
    goals = f"{label.goal} {label.more.get('review_goal')}"
    return label.status != "unmet" and label.expected is not None and (">=" in goals or "<=" in goals)


def _unmet(notes: Mapping[str, str]) -> list[Finding]:
    found = [Finding("goal-unmet", f"{quoted(name)}: {note}", (name,), "grave") for name, note in notes.items()]
    if len(found) <= MOST_UNMET_TOLD:
        return found
    rest = tuple(notes)[MOST_UNMET_TOLD - 1 :]
    return [
        *found[: MOST_UNMET_TOLD - 1],
        Finding("goal-unmet", f"Nor can {listing(rest)} meet their goals.", rest, "grave"),
    ]


def unverifiable(outcome: MetricsAtCuts, goals: Sequence[Goal]) -> dict[int, str]:
    """A note for each label with a floor that the rows with truth cannot speak to."""
    return {
        at: f"Having truth depends on the score, so these rows cannot say whether {floor.text} holds for all rows. "
        "The threshold meets it only among the rows with truth."
        for floor in dict.fromkeys(floor for goal in goals for floor in goal.floors)
        for at in outcome.cannot_give(floor.figure)
        if floor in goals[at].floors
    }


def about_the_whole(expected: Mapping[str, Any], goals: Sequence[Goal], is_shared: bool) -> Iterator[Finding]:
    """Whether something simpler does as well, in the goal's own figure. A floor has no rival: it holds or not."""
    goal, figure = leading_goal(goals)[0], expected["goal"]["figures"][0]
    if goal.floors or figure["value"] is None or expected["goal"]["other_labels"] or all(g.is_fixed for g in goals):
        return
    simpler = list(_about_no_tuning(goal, figure, expected["default"]["threshold"]))
    yield from simpler
    if goal.figure == F1_FIGURE and not goal.pooled and len(goals) > 1:
        if not simpler and not is_shared:
            yield from _about_one_threshold(expected)
        yield from _about_micro_f1(expected)


def _about_no_tuning(goal: Goal, figure: Mapping[str, Any], default: float) -> Iterator[Finding]:
    def beats(rival: float) -> bool:
        return bool(
            figure["value"] < rival - NO_SAVING * abs(rival) if goal.cost else figure["value"] > rival + NO_GAIN
        )

    expect = f"expect {metric_phrase({**figure, 'interval': None})}"
    if figure.get("no_model") is not None and not beats(figure["no_model"]):
        message = (
            f"The model saves nothing at these costs: {expect}, against {metric_text(figure['no_model'])} by "
            "flagging every row or none."
        )
        yield Finding("model-does-not-pay", message, severity="warning")
    elif not beats(figure["default"]):
        message = (
            f"Tuning does not help here: {expect}, against {metric_text(figure['default'])} at the default threshold "
            f"of {default:g}. Keep the default, or tune on more rows."
        )
        yield Finding("tuning-does-not-help", message)


def _about_one_threshold(expected: Mapping[str, Any]) -> Iterator[Finding]:
    macro, shared = expected["macro"]["f1"], expected["shared"]
    if macro <= shared["macro"]["f1"] + NO_GAIN:
        message = (
            f"A threshold for each label does not help here: expect a macro-F1 of {macro:.3f}, against "
            f"{shared['macro']['f1']:.3f} with {threshold_text(shared['threshold'])} for all. "
            "The shared one is simpler."
        )
        yield Finding("per-label-does-not-help", message)


def _about_micro_f1(expected: Mapping[str, Any]) -> Iterator[Finding]:
    micro, best = expected["micro"]["f1"], max(expected[rival]["micro"]["f1"] for rival in ("default", "shared"))
    if micro < best - REAL_LOSS:
        message = (
            f"These thresholds cost micro-F1: expect {micro:.3f}, where one threshold for all gives {best:.3f}. "
            "If every decision counts alike, use the goal micro-f1."
        )
        yield Finding("costs-micro-f1", message)


def about_the_review(rule: Rule, labels: Sequence[LabelRecord]) -> Iterator[Finding]:
    if not rule.has_review:
        return
    is_closed = (rule.thresholds[:, FLAG] == rule.thresholds[:, REVIEW]).all(axis=0)
    names = tuple(rule.spec.names[at] for at in np.flatnonzero(is_closed).tolist() if "review_goal" in labels[at].more)
    if names:
        message = f"Nothing goes to review for {listing(names)}: the review goal leads to no lower threshold."
        yield Finding("nothing-to-review", message, names)


def about_the_cuts(rule: Rule) -> Iterator[Finding]:
    """Beyond a logit of about 30, probabilities lie too close to 1 for a threshold to name every cut."""
    scale = rule.spec.scale()
    cuts = rule.cuts_on(scale)
    unnamed = ~np.isclose(scale.cuts(rule.thresholds), cuts, rtol=1e-9, atol=1e-9)
    if scale.units == "logits" and unnamed.any():
        names = tuple(rule.spec.names[at] for at in np.flatnonzero(unnamed.any(axis=(0, 1))))
        message = (
            f"No probability can name the cut of {listing(names)} (a logit of {cuts[unnamed][0]:g}), so its "
            "threshold alone would decide otherwise. Use the thresholds file, or read the scores as raw."
        )
        yield Finding("threshold-saturates", message, names, "warning")
