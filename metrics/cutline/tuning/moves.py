"""What moved from one tuning to the next, on the new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.finding import Finding
from cutline.phrases import counted, listing, threshold_text
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.rule.thresholds import Thresholds
from cutline.tuning.expected import stored
from cutline.tuning.goals import recorded_goals
from cutline.tuning.headline import metric_text
from cutline.tuning.outcome import MetricsAtCuts
from cutline.tuning.result_tables import Table


def reordering(old: Thresholds, new: Thresholds) -> Finding | None:
    """A service that passes bare arrays matches columns by position, so it must hear when that order changes."""
    then, now = old.rule.spec, new.rule.spec
    if then.task in (None, "spans"):
        return None
    if then.head and now.head:
        differs = (then.head.positive_column, then.head.turned) != (now.head.positive_column, now.head.turned)
    else:
        differs = then.align(now).places.tolist() != list(range(len(now.names)))
    message = (
        f"The score columns are now {listing(now.column_names)}, and before were {listing(then.column_names)}. "
        "The new thresholds follow the new order: scores that are passed without names must come in it."
    )
    return Finding("columns-reordered", message, severity="warning") if differs else None


@dataclass(frozen=True, eq=False)
class Moves:
    """`before` and `now` are on the same rows, and `now` is what `chosen` decides."""

    before: Decisions
    now: Decisions
    chosen: Thresholds

    @cached_property
    def _changes(self) -> tuple[Array, int | None]:
        """For each label the decisions that change, and the rows with some change. A summary cannot count rows."""
        before, now, dataset = self.before.unweighted, self.now.unweighted, self.now.dataset
        if not dataset.has_rows:
            return self._changes_in_counts(), None
        changed, rows = [], np.zeros(dataset.rows, bool)
        for label in range(len(dataset.names)):
            differs = before.flags(label, FLAG) != now.flags(label, FLAG)
            if before.rule.has_review or now.rule.has_review:
                differs |= before.flags(label, REVIEW) != now.flags(label, REVIEW)
            changed.append(int(differs.sum()))
            rows[dataset.cells(label).rows[differs]] = True
        return np.array(changed), int(rows.sum())

    def _changes_in_counts(self) -> Array:
        """In the order of the scores, each level changes one run of rows, and the two runs may overlap."""
        sides = (self.before.unweighted, self.now.unweighted)
        flags = np.sort([side.counts.flagged for side in sides], axis=0)
        reviews = np.sort([side.counts_with_review.flagged for side in sides], axis=0)
        return np.asarray(flags[1] - flags[0] + reviews[1] - reviews[0] - np.maximum(flags[1] - reviews[0], 0))

    @cached_property
    def labels(self) -> list[dict[str, Any]]:
        """The old thresholds have not seen these rows, so their figures stand beside what is expected of the new."""
        outcome, goals = MetricsAtCuts.of(self.before), recorded_goals(self.chosen.record.labels)
        values = {figure: outcome.by_label(figure) for figure in {one for goal in goals for one in goal.figures}}

        def told(at: int) -> dict[str, Any]:
            expected = self.chosen.record.labels[at].expected or {}
            figures = {
                figure.key: {
                    "title": figure.title,
                    "before": None if expected.get(figure.key) is None else stored(values[figure][at]),
                    "expected": expected.get(figure.key),
                }
                for figure in goals[at].figures
            }
            thresholds = {side: self._thresholds(one, at) for side, one in (("before", self.before), ("now", self.now))}
            return {
                "name": self.chosen.names[at],
                **thresholds,
                "figures": figures,
                "changed": int(self._changes[0][at]),
            }

        return [told(at) for at in range(len(goals))]

    @staticmethod
    def _thresholds(decisions: Decisions, at: int) -> dict[str, float]:
        return dict(zip(("threshold", "review"), decisions.rule.thresholds[OVERALL, :, at].tolist(), strict=False))

    def to_dict(self) -> dict[str, Any]:
        changed, rows = self._changes
        return {"labels": self.labels, "decisions_changed": int(changed.sum()), "rows_changed": rows}

    def finding(self) -> Finding:
        changed, rows = self._changes
        names = tuple(one["name"] for one in self.labels if one["changed"] or one["before"] != one["now"])
        where = "" if rows is None else f", in {rows:,} of {counted(self.now.dataset.rows, 'row')}"
        message = (
            f"Since the last tuning, thresholds moved for {len(names):,} of {counted(len(self.labels), 'label')}. "
            f"That changes {counted(int(changed.sum()), 'decision')} here{where}."
        )
        return Finding("thresholds-moved", message, names)

    def table(self) -> Table:
        def thresholds(side: dict[str, float]) -> str:
            return ", review from ".join(map(threshold_text, side.values()))

        def figures(label: dict[str, Any], when: str) -> str:
            return ", ".join(f"{one['title']} {metric_text(one[when])}" for one in label["figures"].values())

        rows = [
            [
                one["name"],
                thresholds(one["before"]),
                thresholds(one["now"]),
                figures(one, "before"),
                figures(one, "expected"),
                f"{one['changed']:,}",
            ]
            for one in self.labels
        ]
        return ["label", "old threshold", "new", "the old one here", "expected of the new", "decisions changed"], rows
