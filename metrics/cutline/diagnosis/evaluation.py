"""`Evaluation`: the metrics, verdicts and findings at one set of thresholds. The API, commands and pages use it."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing, date_slice_findings
from cutline.diagnosis.corrected_labels import corrected_label_findings
from cutline.diagnosis.file_findings import file_findings
from cutline.diagnosis.file_metrics import FileMetrics
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import Columns, LabelMetrics, SliceMetrics, SliceResult, mean_areas
from cutline.diagnosis.threshold_findings import threshold_findings
from cutline.diagnosis.verdicts import IN_BETWEEN, POOR, Bands, good_threshold, label_verdicts
from cutline.diagnosis.whole_rows import WholeRows
from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.measures.metrics import FPR, MAIN_METRICS, metric_named
from cutline.phrases import quoted
from cutline.stats.joint_counts import JointCounts, has_whole_rows
from cutline.stats.missing_truth import labels_with_biased_truth, missing_truth_findings
from cutline.tuning.findings import about_labels
from cutline.tuning.joint.findings import about_goals_that_add_up
from cutline.tuning.metrics_at_cuts import Review
from cutline.tuning.undefined import has_no_value

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

USUAL_BANDS = Bands()


class Evaluation:
    """What `cutline.evaluate` returns. Each part is computed when it is first asked for.

    Its public parts are `per_label`, `per_slice`, `confusion`, `exact_match`, `hamming_loss`, `errors()`, `curve()`,
    `chart()` and `to_dict()`. The others are for cutline's own use, and may change.

    Example:
        >>> val = cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
        >>> result = cutline.evaluate(val, 0.7)
        >>> result.per_label.recall.to_dict(), result.exact_match, result.hamming_loss
        ({'joy': 1.0, 'fear': 0.0}, 0.5, 0.25)
    """

    __module__ = "cutline"

    def __init__(
        self,
        decisions: Decisions,
        goals: GoalResults | None = None,
        *,
        intervals: bool = False,
        slicing: Slicing | None = None,
        bands: Bands = USUAL_BANDS,
        notes: Sequence[Finding] = (),
    ) -> None:
        self.decisions, self.goals, self.slicing, self.bands = decisions, goals, slicing, bands
        self.has_intervals, self._notes = intervals, notes

    # For cutline's own use

    @cached_property
    def labels(self) -> LabelMetrics:
        """Every label's counts and metrics."""
        return LabelMetrics.of(self.decisions, self.has_intervals)

    @cached_property
    def slices(self) -> list[SliceResult]:
        """The metrics of each slice, the largest first. It is empty if no slices were asked for."""
        return [] if self.slicing is None else SliceMetrics(self.decisions, self.slicing).results()

    @cached_property
    def files(self) -> FileMetrics | None:
        """The metrics of each file, if the rows came from several."""
        return FileMetrics.of(self.decisions)

    @cached_property
    def averages(self) -> Mapping[str, Mapping[str, float | None]]:
        """The "macro", "micro" and "weighted" averages, each by the key of its metric."""
        dataset = self.decisions.dataset
        areas = mean_areas(dataset)
        return {
            name: {**rates, **areas.get(name, {})} for name, rates in dataset.averages(self.decisions.counts).items()
        }

    @cached_property
    def whole_rows(self) -> WholeRows | None:
        """The results for whole rows, if the data is multi-label and its rows can be counted."""
        decisions = self.decisions
        if not has_whole_rows(decisions.dataset):
            return None
        return WholeRows(self.goals.now.joint if self.goals else JointCounts(decisions.dataset, decisions.row_cuts()))

    @cached_property
    def review(self) -> Review | None:
        """What goes to review, if the rule has review thresholds."""
        return Review.of(self.decisions) if self.decisions.rule.has_review else None

    @cached_property
    def verdicts(self) -> list[str]:
        """Each label's verdict."""
        return label_verdicts(self.decisions, self.bands, self.goals)

    @cached_property
    def good_thresholds(self) -> dict[int, float | None]:
        """For each label whose verdict by F1 is poor or in between, a threshold that would make the verdict good.

        The keys are label indices. A value is None if no threshold would do that.
        """
        return {
            label: good_threshold(self.decisions.dataset, label, self.bands)
            for label, verdict in enumerate(self.verdicts)
            if verdict in (POOR, IN_BETWEEN) and not (self.goals and self.goals.is_not_f1[label])
        }

    @cached_property
    def findings(self) -> list[Finding]:
        """Everything that the user should know, the most severe first."""
        decisions, goals = self.decisions, self.goals
        unmet = goals.unmet if goals else {}
        found = [
            *about_labels([decisions.dataset.names[label] for label in unmet], list(unmet.values()), None),
            *(goals.likely_misses if goals else ()),
            *corrected_label_findings(decisions, goals),
            *decisions.notes,
            *date_slice_findings(decisions.rule),
            *file_findings(decisions.dataset.unweighted),
            *missing_truth_findings(decisions.dataset),
            *threshold_findings(decisions, goals),
            *(goals.findings() if goals else ()),
            *(about_goals_that_add_up(goals.goals, goals.now.joint.value) if goals else ()),
            *self._notes,
        ]
        return most_severe_first(found)

    # Public

    @property
    def per_label(self) -> "pd.DataFrame":
        """One row for each label, indexed by name. An interval is two columns, such as recall_low and recall_high."""
        import pandas as pd

        columns = self.labels.flat_columns({"verdict": self.verdicts, **self._goal_columns()})
        return pd.DataFrame(columns, index=list(self.labels.names))

    def _goal_columns(self) -> Columns:
        """Return the goal columns of `per_label`: each label's goal, and any goal metric that has no column yet."""
        goals = self.goals
        if goals is None or all(goal.is_fixed for goal in goals.goals):
            return {}
        columns: Columns = {"goal": [np.nan if goal.is_fixed else goal.text for goal in goals.goals]}
        keys = np.array([goal.asked.main_metric.key for goal in goals.goals])
        for key in dict.fromkeys(keys.tolist()):
            if key not in self.labels.values:
                columns[key] = np.where(keys == key, goals.values.now, np.nan)
        return columns

    @property
    def per_slice(self) -> "pd.DataFrame":
        """With `by`: one row for each slice and label, indexed by both. The largest slice comes first."""
        import pandas as pd

        if self.slicing is None:
            raise InputError("there are no slices. Ask for them with evaluate(..., by=COLUMN).")
        frames = [
            pd.DataFrame({"slice": name, "rows": rows, **labels.flat_columns()}) for name, rows, labels in self.slices
        ]
        return pd.concat(frames).set_index(["slice", "name"])

    def to_dict(self) -> dict[str, Any]:
        """Return what `cutline evaluate --json` prints.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).to_dict()["labels"][0]["roc_auc"]
            0.75
        """
        dataset = self.decisions.dataset
        result: dict[str, Any] = {"task": dataset.task, "rows": dataset.rows, "score_kind": dataset.kind}
        judgements: Columns = {"verdict": self.verdicts}
        if self.goals:
            result["goal"] = self.goals.summary.to_dict()
            judgements["goal"] = self.goals.label_dicts()
        result["labels"] = self.labels.to_dicts(judgements)
        result |= {name: dict(values) for name, values in self.averages.items()}
        if self.whole_rows:
            result |= self.whole_rows.to_dict(self.has_intervals)
        result |= dataset.overall(self.decisions.counts)
        if self.review:
            result["review"] = self.review.to_dict()
        if self.slicing:
            result["by"] = self.slicing.column
            result["slices"] = [
                {"name": name, "rows": rows, "labels": labels.to_dicts(), **dataset.averages(labels.counts)}
                for name, rows, labels in self.slices
            ]
        if self.files:
            result["files"] = self.files.to_dict()
        result["reading"] = dataset.reading.to_dict()
        result["findings"] = [finding.to_dict() for finding in self.findings]
        return result

    @property
    def hamming_loss(self) -> float:
        """The share of decisions that are wrong, among those whose truth is known."""
        return self.decisions.counts.hamming_loss

    @cached_property
    def exact_match(self) -> float:
        """The share of rows with every label right."""
        dataset = self.decisions.dataset
        if dataset.population.shares and len(dataset.names) > 1:
            message = "The exact-match rate ignores the prevalence, which is set for each label and not for whole rows."
            warnings.warn(message, UserWarning, stacklevel=3)
        return dataset.exact_match(self.decisions.row_cuts())

    @property
    def confusion(self) -> "pd.DataFrame":
        """The confusion matrix, with true labels as rows and flagged labels as columns.

        The last row and the last column stand for "no label".
        """
        return self.decisions.confusion().frame()

    def errors(self, n: int | None = 100) -> "pd.DataFrame":
        """Return the most confident errors over all labels, the worst first. Many of those are wrong true labels.

        The columns are `row` (from 0), `label`, `truth` (1 or 0), `score` (in the units of the thresholds), and then
        the saved columns. Change `truth` where it is wrong, and the table is the `corrections` of `cutline.load`.

        A multi-class row is listed once, under the class that it was flagged as, or under its true class if the rule
        abstained. A last column has the `true class`. For entities, a last column has the `span`.

        Args:
            n: The most errors to return, or None for all of them.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.8], [1, 0, 1, 0], names=["spam"])
            >>> cutline.evaluate(val).errors(2)
               row label  truth  score
            0    0  spam      1    0.1
            1    3  spam      0    0.8
        """
        from cutline.diagnosis.examples import worst_errors

        if n is not None and (isinstance(n, bool) or not isinstance(n, Integral) or n < 0):
            raise InputError(f"the number of errors must be a whole number from 0, or None for all, not {quoted(n)}.")
        return worst_errors(self.decisions, n)[1]

    def curve(self, label: str | None = None) -> "pd.DataFrame":
        """Return the precision-recall and ROC curves of a label, with a row for each distinct score.

        Args:
            label: The label's name. Without one, the curves are those of the micro average.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).curve("positive").set_index("lowest_flagged").recall[0.6].item()
            0.5
        """
        import pandas as pd

        dataset = self.decisions.dataset
        if dataset.kind is None:
            raise InputError("these predictions have no scores, so they have no curves.")
        ranking = dataset.curve_ranking
        sweep = (ranking.micro if label is None else ranking[dataset.index(label)]).full_sweep()
        if dataset.spec.lower_is_positive:
            columns = {"highest_flagged": -sweep.lowest}
        else:
            columns = {"lowest_flagged": sweep.lowest}
        metrics = (*MAIN_METRICS, FPR) if dataset.has_negatives else MAIN_METRICS
        columns |= {"tp": sweep.counts.tp, "fp": sweep.counts.fp}
        return pd.DataFrame(columns | {metric.key: metric.of(sweep.counts) for metric in metrics})

    def chart(self, name: str = "precision-recall", label: str | None = None) -> "go.Figure":
        """Return one of the dashboard's charts, as a Plotly figure.

        Args:
            name: "precision-recall", "roc", "threshold" (metrics against the threshold), "bars" (each label's
                precision, recall and F1), "counts" (each label's 2x2 confusion matrix) or
                "confusion" (label against label).
            label: The label's name. Without one, the most common labels are drawn, and curves add the micro average.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).chart("roc").layout.title.text
            'ROC · area under the curve 0.750'
        """
        from cutline.render.charts.results import evaluation_chart

        return evaluation_chart(self.decisions, name, label)

    def _repr_html_(self) -> str:
        from cutline.render.evaluation import evaluation_blocks
        from cutline.render.html import notebook_html

        return notebook_html(evaluation_blocks(self))

    def __repr__(self) -> str:
        dataset = self.decisions.dataset
        if labels_with_biased_truth(dataset):
            return "<Evaluation: the rows with truth do not represent the other rows>"
        averages = dataset.averages(self.decisions.counts)
        if len(dataset.names) == 1:
            return f"<Evaluation: F1 {averages['macro']['f1']:.3f}>"
        return f"<Evaluation: macro-F1 {averages['macro']['f1']:.3f}, micro-F1 {averages['micro']['f1']:.3f}>"


def with_blanks_for_no_value(evaluation: Evaluation) -> "pd.DataFrame":
    """Return `evaluation.per_label` with NaN in place of each metric that has no value, and of its interval."""
    frame, labels = evaluation.per_label, evaluation.labels
    for key in labels.values:
        columns = [column for column in (key, f"{key}_low", f"{key}_high") if column in frame]
        frame.loc[has_no_value(metric_named(key), labels.counts), columns] = np.nan
    return frame
