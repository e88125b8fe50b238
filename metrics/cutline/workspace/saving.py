"""Saves a workspace's state and restores it, in two formats.

One is the thresholds file that the user downloads. The other is the "memo", a much shorter JSON text that the browser
keeps in its local storage.
"""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.corrections import corrections_in, with_only
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import Population
from cutline.errors import InputError
from cutline.rule.read_options import ReadOptions
from cutline.rule.record import LabelRecord, PopulationRecord, Record, TuningSettings, WorkspaceRecord
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.workspace import stored_corrections
from cutline.workspace.files import OpenFiles
from cutline.workspace.goal_settings import GoalSettings, review_goals
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import WorkspaceState


def export_thresholds(state: WorkspaceState) -> Thresholds:
    """Return the sliders' thresholds for export.

    The result includes the tuner's estimates that are still valid, and the goals, locks and reading options that are
    needed to continue the work later.
    """
    thresholds = state.current_tuning.thresholds
    settings = replace(thresholds.record.settings, workspace=_workspace_record(state))
    record = replace(thresholds.record, settings=settings, reading=state.files.options)
    return Thresholds(thresholds.rule, record)


def _workspace_record(state: WorkspaceState) -> WorkspaceRecord:
    """Return the settings that cannot be derived from the thresholds, such as the goals, locks and row weights.

    A "pinned" label has a custom threshold that happens to equal the global one.
    """
    sliders, names = state.sliders, np.array(state.data.names, object)
    own_goals = {names[label]: goal for label, goal in state.settings.own_goals.items()}
    settings: dict[str, Any] = {**vars(state.settings), "own_goals": own_goals}
    equals_global = (sliders.rule.thresholds[OVERALL] == sliders.global_thresholds[:, None]).all(axis=0)
    return WorkspaceRecord(
        **settings,
        global_thresholds=tuple(sliders.global_thresholds.tolist()),
        pinned=tuple(names[sliders.custom[OVERALL] & equals_global]),
        locked=tuple(names[sliders.locked]),
        population=PopulationRecord(**state.data.population.to_settings()),
    )


def load_thresholds(
    files: OpenFiles, thresholds: Thresholds, settings: GoalSettings
) -> tuple[WorkspaceState, list[str]]:
    """Return a state with `thresholds` on the sliders, and any warnings for the user.

    The goals, locks and weights come from `thresholds`. `settings` are used only if it records no goals.
    """
    files = _read_as_recorded(files, thresholds)
    decisions = Decisions.of(files.study.data, thresholds).settled()
    data, warnings = decisions.dataset, list(decisions.doubts)
    indices = {thresholds.names[index]: label for label, index in enumerate(decisions.places.tolist()) if index >= 0}
    saved = thresholds.record.settings.workspace
    try:
        population = Population(**saved.population.to_dict()) if saved else recorded_population(thresholds, data)
        data = data.with_population(population)
    except InputError:
        warnings.append("The thresholds file names weights that this data lacks, so the rows are not weighted.")
    sliders = Sliders.of(data, decisions.rule, saved.global_thresholds if saved else None)
    if saved:
        settings = GoalSettings.from_record(saved, indices)
        pinned, locked = _indices_of(saved.pinned, indices), _indices_of(saved.locked, indices)
        sliders = sliders.with_lock(pinned).with_lock(pinned, False).with_lock(locked)  # Pinned ones stay custom.
    elif any(record.expected for record in thresholds.record.labels):
        settings = GoalSettings.from_tuning(thresholds, indices)
        records = zip(thresholds.names, thresholds.record.labels, strict=True)
        fixed = [name for name, record in records if record.status == "fixed"]
        sliders = sliders.with_lock(_indices_of(fixed, indices))
    settings = settings.for_rule(sliders.rule)
    if not saved and len(review_goals(thresholds)) > 1:
        warnings.append(f"The labels have different review goals. Tuning again gives them all {settings.review}.")
    return WorkspaceState(files, sliders, settings, thresholds), warnings


def _indices_of(names: Sequence[str], indices: Mapping[str, int]) -> Array:
    return np.array([indices[name] for name in names if name in indices], np.int64)


def _read_as_recorded(files: OpenFiles, thresholds: Thresholds) -> OpenFiles:
    """Return `files` with the data interpreted as `thresholds` says, wherever cutline had only guessed.

    This covers the reading options, the kind of score, the positive class and the label names. Options that the user
    set are kept.
    """
    spec, recorded = thresholds.rule.spec, thresholds.record.reading
    if spec.task not in (None, "spans", files.study.data.task):
        recorded = replace(recorded, task=spec.task)
    if files.main and files.options.with_defaults(recorded) != files.options:
        files = files.read_again(files.options, like=recorded)
    guessed = files.study.data
    data, options = Decisions.of(guessed, thresholds).settled().dataset, dict[str, Any]()
    if (data.kind, data.spec.lower_is_positive) != (guessed.kind, guessed.spec.lower_is_positive):
        options |= {"scores_are": data.kind, "lower_is_positive": data.spec.lower_is_positive}
    if data.spec.head and data.spec.head != guessed.spec.head:
        options["positive"] = data.spec.head.positive_class
    if spec.task and spec.named and not data.named:
        data = data.with_spec(names=spec.names, named=True)
        options |= {} if data.spec.head or not data.has_rows else {"names": spec.names}
    return files if data is guessed else files.holding(data, **options)


def to_memo(state: WorkspaceState) -> str:
    """Return the thresholds, goals and locks as JSON that is small enough to send to the browser after every move.

    The memo also has the corrections, by row number. It holds no text, id or score of a row, and none of the tuner's
    estimates. It lists only the labels that have a custom threshold, so it stays small with many labels.
    """
    rule = state.sliders.rule
    moved = np.flatnonzero(state.sliders.custom.any(axis=0))
    memo = {
        "by": rule.by,
        "slices": rule.slices,
        "reading": state.files.options.to_dict(),
        "workspace": _workspace_record(state).to_dict(),
        "moved": moved.tolist(),
        "thresholds": rule.thresholds[..., moved].tolist(),
    }
    if corrections := stored_corrections.to_stored(state.data):
        memo["corrections"] = corrections  # pages/common/storage.js relies on this key being the last
    return json.dumps(memo, separators=(",", ":"))


def from_memo(files: OpenFiles, memo: str, tuning: str | None) -> tuple[WorkspaceState, list[str]]:
    """Restore a state from the text that `to_memo` made. Return the state, and any warnings for the user.

    `tuning` is the last tuning's result as the text of a thresholds file, if the browser stored one.
    """
    try:
        saved = json.loads(memo)
        workspace = WorkspaceRecord.from_dict(saved["workspace"])
        if files.main and (options := ReadOptions.from_dict(saved["reading"])) != files.options:
            files = files.read_again(options)
        data, global_thresholds = files.study.data, np.array(workspace.global_thresholds)
        thresholds = np.tile(global_thresholds[:, None], (1 + len(saved["slices"]), 1, len(data.names)))
        thresholds[..., saved["moved"]] = saved["thresholds"]
        rule = Rule(data.spec, thresholds, data.scale.cuts(thresholds), saved["by"], tuple(saved["slices"]))
        corrected, about_corrections = stored_corrections.restored(data, saved.get("corrections"))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InputError("the work that this browser saved is damaged, so it cannot be restored.") from None
    record = Record((LabelRecord(),) * len(data.names), settings=TuningSettings(workspace=workspace))
    state, warnings = load_thresholds(files, Thresholds(rule, record), GoalSettings())
    state = state.with_data(with_only(state.data, corrections_in(corrected)))
    return replace(state, tuned=Thresholds.load(io.StringIO(tuning)) if tuning else None), warnings + about_corrections
