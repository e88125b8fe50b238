"""Finds the labels that meet their goal on the tuning rows, but are expected to miss it on new data."""

from cutline.phrases import metric_text, quoted
from cutline.rule.record import LabelRecord
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.state import WorkspaceState

# A bound allows some share of failures: 10% for precision>=90%. A label falls short if it is expected to have this many
# times that share, or more. A smaller miss is usual for any threshold that only just meets its bound.
TOLERATED_FACTOR = 1.5


def shortfall(record: LabelRecord | None) -> tuple[float, str] | None:
    """Return by how much the label is expected to miss a constraint, and words such as "precision 0.222", or None."""
    goal = parsed_goal(record.goal or "") if record else None
    if record is None or goal is None or record.expected is None or record.status == "unmet":
        return None
    misses = []
    for constraint in goal.constraints:
        if (value := record.expected.value(constraint.metric.key)) is None:
            continue
        failures, allowed = (1 - value, 1 - constraint.bound) if constraint.at_least else (value, constraint.bound)
        if failures > min(TOLERATED_FACTOR * allowed, allowed + (1 - allowed) / 4):  # The latter is for a loose bound.
            misses.append((failures - allowed, f"{constraint.metric.title} {metric_text(value)}"))
    return max(misses, default=None)


def shortfall_warning(state: WorkspaceState) -> str:
    """Return a sentence on the labels that are expected to fall well short of their goal, or "" if there are none."""
    records = zip(state.data.names, state.current_tuning.records, strict=True)
    misses = [(found, name) for name, record in records if (found := shortfall(record))]
    if not misses:
        return ""
    (_, expected), name = max(misses)
    if len(misses) > 1:
        worst = f"The worst is {quoted(name, 30)} ({expected})."
        sentence = f"{len(misses):,} labels will likely miss the goal on new data. {worst}"
    else:
        subject = quoted(name, 30) if len(state.data.names) > 1 else "The threshold"
        sentence = f"{subject} will likely miss the goal on new data ({expected})."
    can_guarantee = state.confidence is None and state.data.weights is None
    return f"{sentence} {'Try the guarantee.' if can_guarantee else 'More labelled rows would help.'}"
