"""The status line: the sentence under the dashboard's headline metrics that comments on the current thresholds."""

from typing import Literal, NamedTuple

from cutline.diagnosis.label_metrics import mean_areas
from cutline.measures.metrics import metric_named
from cutline.phrases import listing
from cutline.render.tuning import headline, partial_headline
from cutline.rule.record import TuningSettings
from cutline.workspace.outcome import tuning_advice as tuning_advice
from cutline.workspace.state import WorkspaceState
from cutline.workspace.wording import as_a_sentence


class StatusLine(NamedTuple):
    """The text of the line, and the tone that sets its colour."""

    text: str
    tone: Literal["plain", "tuned", "warning", "error"] = "plain"


def status_line(state: WorkspaceState) -> StatusLine:
    """Return the most important message about the current thresholds.

    In order of priority, these are: a note that there are no scores, an error in a goal, a warning about "Best F1", the
    status of the last tuning, and the areas under the curves.
    """
    if state.data.kind is None:
        return StatusLine(
            "These predictions have no scores, so there is nothing to slide. Save a score with each span."
        )
    if error := state.settings.first_error(state.data):
        return StatusLine(as_a_sentence(error), "error")
    if state.is_at_best_f1:
        text = "The best F1 on these rows is optimistic: new rows will score less. Press Tune for a realistic estimate."
        return StatusLine(text, "warning")
    return tuning_status(state) or StatusLine(_areas_sentence(state))


def tuning_status(state: WorkspaceState) -> StatusLine | None:
    """Return a message with the last tuning's estimates for new rows, or with the reason that they no longer apply.

    The result is None if no tuning has made estimates.
    """
    tuned, rule = state.tuned, state.sliders.rule
    if tuned is None or not any(record.expected for record in tuned.record.labels):
        return None
    if not state.current_tuning.is_same_data:
        text = f"They were tuned with {state.current_tuning.changes_in_words}, so their estimates do not apply."
        return StatusLine(text, "warning")
    if (tuned.rule.slices, tuned.rule.has_review) != (rule.slices, rule.has_review):
        return StatusLine("The slices or the review thresholds have changed since tuning: press Tune.", "warning")
    records = zip(state.data.names, state.current_tuning.records, strict=True)
    moved = [name for name, record in records if record is None]
    if len(moved) == len(state.data.names):
        return StatusLine("The thresholds have moved since tuning, so there is no estimate for new rows.")
    if tuned.record.expected and not moved:
        text = headline(tuned)
    else:
        cause = f"Moved since tuning: {listing(moved, 3)}." if moved else "A threshold set by hand has no estimate."
        text = f"{cause} {partial_headline(state.current_tuning.records) or 'There is no estimate for new rows.'}"
    if warnings := _tuning_warnings(state, tuned.record.settings):
        return StatusLine(" ".join([text, *warnings]), "warning")
    return StatusLine(text, "plain" if moved else "tuned")


def _tuning_warnings(state: WorkspaceState, tuned_with: TuningSettings) -> list[str]:
    """Return sentences that warn of unmet goals, and of goals or settings that have changed since tuning."""
    records, warnings = zip(state.data.names, state.current_tuning.records, strict=True), []
    if unmet := [name for name, record in records if record and record.status == "unmet"]:
        confidence = f" with {100 * tuned_with.confidence:g}% confidence" if tuned_with.confidence else ""
        warnings.append(f"No threshold meets the goal of {listing(unmet, 3)}{confidence}.")
    if state.request_has_changed:
        warnings.append("The goal or a setting has changed since tuning: press Tune.")
    return warnings


def _areas_sentence(state: WorkspaceState) -> str:
    """Return a sentence with the ROC-AUC and the average precision, which do not depend on the thresholds."""
    average = "macro " if len(state.data.names) > 1 else ""
    means = mean_areas(state.data)["macro"].items()
    areas = [f"{average}{metric_named(key).title} {mean:.3f}" for key, mean in means if mean is not None]
    return f"At any threshold: {', '.join(areas) or 'no label has positives'}."
