"""What the user should know about a tuning."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cutline.core.finding import Finding
from cutline.phrases import listing, quoted, threshold_text
from cutline.rule.record import LabelRecord
from cutline.rule.rule import Rule

FEW_POSITIVES = 10
MOST_UNMET_TOLD = 5
NO_GAIN = 0.002  # of macro-F1: less is not worth a threshold for each label
REAL_LOSS = 0.02  # of micro-F1
ROUGH = {"borrowed": "their thresholds lean on the other labels", "few-positives": "treat their thresholds as rough"}


def about_labels(names: Sequence[str], labels: Sequence[LabelRecord], confidence: float | None) -> list[Finding]:
    """What follows from the labels' own records, and so stays true when other labels move."""
    found = _unmet({name: one.note for name, one in zip(names, labels, strict=True) if one.note})
    for status, tail in ROUGH.items():
        if rough := tuple(name for name, one in zip(names, labels, strict=True) if one.status == status):
            found.append(Finding(status, f"Fewer than {FEW_POSITIVES} positives for {listing(rough)}: {tail}.", rough))
    if confidence and any("=" in (one.goal or "") for one in labels):
        message = (
            f"Each floor holds on new rows with probability {confidence:g}. That is per label, not for all at once."
        )
        found.append(Finding("promise", message))
    return found


def _unmet(notes: Mapping[str, str]) -> list[Finding]:
    found = [Finding("goal-unmet", f"{quoted(name)}: {note}", (name,), "grave") for name, note in notes.items()]
    if len(found) <= MOST_UNMET_TOLD:
        return found
    rest = tuple(notes)[MOST_UNMET_TOLD - 1 :]
    return [
        *found[: MOST_UNMET_TOLD - 1],
        Finding("goal-unmet", f"Nor can {listing(rest)} meet their goals.", rest, "grave"),
    ]


def about_the_whole(expected: Mapping[str, Any], goals: Sequence[str], is_shared: bool) -> Iterator[Finding]:
    macro, micro = (expected[mean]["f1"] for mean in ("macro", "micro"))
    default, shared, all_f1 = expected["default"], expected["shared"], set(goals) == {"f1"}
    if all_f1 and macro <= default["macro"]["f1"] + NO_GAIN:
        message = (
            f"Tuning does not help here: expect a macro-F1 of {macro:.3f}, against {default['macro']['f1']:.3f} at "
            f"the default threshold of {default['threshold']:g}. Keep the default, or tune on more rows."
        )
        yield Finding("tuning-does-not-help", message)
    elif all_f1 and macro <= shared["macro"]["f1"] + NO_GAIN and len(goals) > 1 and not is_shared:
        message = (
            f"A threshold for each label does not help here: expect a macro-F1 of {macro:.3f}, against "
            f"{shared['macro']['f1']:.3f} with {threshold_text(shared['threshold'])} for all. "
            "The shared one is simpler."
        )
        yield Finding("per-label-does-not-help", message)
    best_micro = max(default["micro"]["f1"], shared["micro"]["f1"])
    if micro < best_micro - REAL_LOSS and len(goals) > 1:
        message = (
            f"These thresholds cost micro-F1: expect {micro:.3f}, where one threshold for all gives {best_micro:.3f}. "
            "If every decision counts alike, use the goal micro-f1."
        )
        yield Finding("costs-micro-f1", message)


def about_the_cuts(rule: Rule) -> Iterator[Finding]:
    """Beyond a logit of about 30, probabilities lie too close to 1 for a threshold to name every cut."""
    scale = rule.spec.scale()
    cuts = rule.cuts_on(scale)
    unnamed = np.flatnonzero(~np.isclose(scale.cuts(rule.thresholds), cuts, rtol=1e-9, atol=1e-9).all(axis=(0, 1)))
    if scale.units == "logits" and len(unnamed):
        names = tuple(rule.spec.names[at] for at in unnamed)
        message = (
            f"No probability can name the cut of {listing(names)} (a logit of {cuts[0, 0, unnamed[0]]:g}), so its "
            "threshold alone would decide otherwise. Use the thresholds file, or read the scores as raw."
        )
        yield Finding("threshold-saturates", message, names, "warning")
