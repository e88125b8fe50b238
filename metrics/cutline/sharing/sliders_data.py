"""The data inside a file of sliders, from which its JavaScript answers every move without Python.

browser/types.d.ts describes the result as `SlidersData`. For every stop of every slider, it has the counts and the cut
that the thresholds file would hold. The browser only looks them up, so both are exactly Python's.
"""

import json
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from cutline.diagnosis.label_metrics import nan_as_none
from cutline.errors import InputError
from cutline.render.report import findings_to_share
from cutline.rule.record import LabelRecord
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.thresholds_writing import to_text, written_cuts
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.tuning.current import is_fixed_text
from cutline.workspace.counting import SliderCounter, ranked_files
from cutline.workspace.displayed_metrics import FOR_THE_GOAL, MetricLayout
from cutline.workspace.estimates import headline_estimates
from cutline.workspace.outcome import Outcome
from cutline.workspace.payload import NO_ROC_CURVE, board_payload, metrics_part
from cutline.workspace.saving import export_thresholds
from cutline.workspace.sliders import thresholds_and_cuts
from cutline.workspace.state import WorkspaceState
from cutline.workspace.tiles import Average, tiles_of
from cutline.workspace.view import View


def sliders_data(state: WorkspaceState, with_examples: bool) -> dict[str, Any]:
    """Return the data for a file that opens at the thresholds of `state`, whose rule must have no slices."""
    data = state.data
    files, test_file_problem = ranked_files(state)
    if test_file_problem:
        raise InputError(test_file_problem)
    goal = state.settings.goal_or_default(data)
    layouts = {
        choice: MetricLayout.of(choice, goal, state.sliders.rule.has_review, rows_per_day=None)
        for choice in MetricLayout.choices(data)
    }
    counter = SliderCounter(files, state, OVERALL, layouts[FOR_THE_GOAL], keeps_present_stops=True)
    return {
        "opening": _opening_payload(state, layouts[FOR_THE_GOAL], counter),
        "layouts": {choice: _layout_part(state, layout) for choice, layout in layouts.items()},
        "labels": _labels_part(state),
        "cuts": _cuts_of_stops(counter),
        "curveNote": _curve_note(state),
        "thresholdsFile": _thresholds_text(state, with_examples),
    }


def _opening_payload(state: WorkspaceState, layout: MetricLayout, counter: SliderCounter) -> dict[str, Any]:
    """Return the dashboard's payload for all labels at once, less the parts that the file computes or hides."""
    labels = np.arange(len(state.data.names))
    payload = board_payload(state, View(labels), layout, counter, labels.tolist())
    return payload | {
        "sides": [{"totals": side["totals"], "levels": []} for side in payload["sides"]],
        "curve": None,
        "options": [],
        "tilesCaption": "",
        "outcome": asdict(Outcome(*(headline_estimates(state) or ([], "")))),
    }


def _layout_part(state: WorkspaceState, layout: MetricLayout) -> dict[str, Any]:
    """Return the metrics of one entry of the "Show" menu, with its tiles for each average."""
    tiles = {
        average: [tile.to_dict(layout) for tile in tiles_of(state, layout, average, counts_rows=False)]
        for average in get_args(Average)
    }
    return {**metrics_part(layout), "tilesByAverage": tiles}


def _labels_part(state: WorkspaceState) -> list[dict[str, Any]]:
    """Return what the file needs of each label, beyond what the dashboard's payload has."""
    data = state.data
    opening_cuts = written_cuts(data.spec, state.sliders.cuts[OVERALL]).T.tolist()
    has_unknown_truth = np.isin(range(len(data.names)), labels_with_unknown_truth(data)).tolist()
    rows = "weighted rows" if data.population.in_words() else "rows"
    # A multi-class row gets only its top class. The areas ignore that, so they are not those under the file's curves.
    areas = None if data.has_exclusive_labels else [nan_as_none(pair) for pair in data.areas.T]
    return [
        {
            "openingCuts": opening_cuts[label],
            "rowsInWords": rows + " with a known answer" * has_unknown_truth[label],
            "areas": {"rocAuc": areas[label][0], "averagePrecision": areas[label][1]} if areas else {},
            "goalIfMoved": None if is_fixed_text(moved.goal) else moved.goal,
            "reviewGoalIfMoved": moved.review_goal,
            "countsEveryRowOnce": data.unweighted is data and not has_unknown_truth[label],
        }
        for label, moved in enumerate(_records_if_moved(state))
    ]


def _records_if_moved(state: WorkspaceState) -> list[LabelRecord]:
    """Return the goals that the dashboard would export for each label, if its slider had moved."""
    sliders, scale = state.sliders, state.data.scale
    nothing, everything = scale.effective([scale.nothing, scale.everything])
    other_cuts = np.where(sliders.cuts == nothing, everything, nothing)
    moved = replace(sliders, rule=Rule.at_cuts(state.data.spec, other_cuts))
    tuning = replace(state, sliders=moved).current_tuning
    return [tuning.label_record(label, LabelRecord()) for label in range(len(state.data.names))]


def _cuts_of_stops(counter: SliderCounter) -> list[list[float]]:
    """Return a pair of a threshold and its cut for every stop of any slider. Most labels share most of their stops."""
    data = counter.data
    tables = (json.loads(counter.label_table(label)) for label in range(len(data.names)))
    stops = np.unique(np.concatenate([table["stops"] for table in tables]))
    cuts = written_cuts(data.spec, thresholds_and_cuts(data, stops)[1])
    return list(np.column_stack([stops, cuts]).tolist())


def _curve_note(state: WorkspaceState) -> str:
    if state.data.has_exclusive_labels:
        return "A row can be flagged only as its top class, so even the lowest threshold may miss some rows."
    return "" if state.data.has_negatives else NO_ROC_CURVE


def _thresholds_text(state: WorkspaceState, with_examples: bool) -> str:
    """Return the thresholds file that the page saves if no slider has moved."""
    thresholds = export_thresholds(state)
    record = thresholds.record
    reading = record.reading if state.files.main else state.data.reading.options
    if state.tuned and not state.data.reading.files:  # Arrays have no reading options, so the recorded ones stay.
        reading = reading.with_defaults(state.tuned.record.reading)
    findings = tuple(findings_to_share(record.findings, with_examples))
    return to_text(thresholds.rule, replace(record, reading=reading, findings=findings))
