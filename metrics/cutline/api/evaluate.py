"""Every figure at one set of thresholds."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cutline.api.predictions import Predictions, dataset_of
from cutline.data.decisions import Decisions, ThresholdsLike, opened
from cutline.data.population import SAMPLE_WEIGHT, Column, Population, Prevalence
from cutline.data.slicing import Slicing
from cutline.diagnosis.findings import findings_at
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import (
    AREAS,
    Columns,
    SliceMetrics,
    flattened,
    label_columns,
    label_intervals,
    mean_areas,
    records,
)
from cutline.diagnosis.verdicts import Bands, verdicts_at
from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.measures.counts import RATES, ratio
from cutline.rule.thresholds import Thresholds
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.outcome import Review

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go


class Evaluation:
    """What `cutline.evaluate` returns. Figures that need a pass over the rows are computed when asked for.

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
        notes: Sequence[Finding] = (),
    ) -> None:
        self._decisions, self._dataset, self._counts = decisions, decisions.dataset, decisions.counts
        self._goals, self._intervals, self._slicing, self._notes = goals, intervals, slicing, notes

    @property
    def decisions(self) -> Decisions:
        """Private to cutline, as is `elsewhere`."""
        return self._decisions

    def elsewhere(self, decisions: Decisions) -> "Evaluation":
        """The same questions, of what `Decisions.on` gives for other rows."""
        goals = self._goals and self._goals.elsewhere(decisions)
        return Evaluation(decisions, goals, intervals=self._intervals)

    @cached_property
    def _columns(self) -> Columns:
        columns = label_columns(self._decisions)
        columns["verdict"] = verdicts_at(self._decisions, Bands(), self._goals).tolist()
        if self._goals is not None:
            columns["goal"] = self._goals.by_label()
        if self._intervals:
            columns["intervals"] = label_intervals(self._decisions, columns)
        return columns

    @cached_property
    def _slices(self) -> list[dict[str, Any]]:
        if self._slicing is None:
            raise InputError("there are no slices. Ask for them with evaluate(..., by=COLUMN).")
        return SliceMetrics(self._decisions, self._slicing).to_list()

    @property
    def per_label(self) -> "pd.DataFrame":
        """One row for each label, indexed by name. An interval is two columns, such as recall_low and recall_high."""
        import pandas as pd

        frame = pd.DataFrame(map(flattened, records(self._columns)), index=list(self._dataset.names))
        return frame.astype(dict.fromkeys(AREAS, float))

    @property
    def per_slice(self) -> "pd.DataFrame":
        """With `by`: one row for each slice and label, indexed by both, the largest slice first."""
        import pandas as pd

        rows = [
            {"slice": one["name"], "rows": one["rows"], **flattened(label)}
            for one in self._slices
            for label in one["labels"]
        ]
        return pd.DataFrame(rows).set_index(["slice", "name"])

    def _averages(self) -> dict[str, dict[str, Any]]:
        averages: dict[str, dict[str, Any]] = dict(self._dataset.averages(self._counts))
        for mean, areas in mean_areas(self._dataset).items():
            averages[mean] |= areas
        return averages

    def to_dict(self) -> dict[str, Any]:
        """What `cutline evaluate --json` prints.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).to_dict()["labels"][0]["roc_auc"]
            0.75
        """
        decisions, dataset, goals, slicing = self._decisions, self._dataset, self._goals, self._slicing
        return {
            "task": dataset.task,
            "rows": dataset.rows,
            "score_kind": dataset.kind,
            **({"goal": goals.to_dict()} if goals else {}),
            "labels": records(self._columns),
            **self._averages(),
            **dataset.overall(self._counts),
            **({"review": Review.of(decisions).to_dict()} if decisions.rule.has_review else {}),
            **({"by": slicing.column, "slices": self._slices} if slicing else {}),
            "reading": dict(dataset.reading),
            "findings": [one.to_dict() for one in most_severe_first([*findings_at(decisions, goals), *self._notes])],
        }

    @property
    def hamming_loss(self) -> float:
        """The share of known cells that are wrong."""
        total = self._counts.sum()
        return float(ratio(total.fp + total.fn, total.total))

    @cached_property
    def exact_match(self) -> float:
        """The share of rows with every label right."""
        dataset = self._dataset
        if dataset.population.shares and len(dataset.names) > 1:
            message = "A prevalence for each label says nothing of whole rows, so the exact-match rate is without it."
            warnings.warn(message, UserWarning, stacklevel=3)
        return dataset.exact_match(self._decisions.row_cuts())

    @property
    def confusion(self) -> "pd.DataFrame":
        """True labels down, flagged labels across. The last row and column are for none."""
        return self._decisions.confusion().frame()

    def curve(self, label: str | None = None) -> "pd.DataFrame":
        """The precision-recall and ROC curves of `label` (None: the micro average), a row for each distinct score.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).curve("positive").set_index("lowest_flagged").recall[0.6].item()
            0.5
        """
        import pandas as pd

        dataset = self._dataset
        if dataset.kind is None:
            raise InputError("these predictions have no scores, so they have no curves.")
        ranking = dataset.curve_ranking
        sweep = (ranking.pooled if label is None else ranking[dataset.index(label)]).full_sweep()
        counts = sweep.counts
        last = (
            {"highest_flagged": -sweep.lowest} if dataset.spec.lower_is_positive else {"lowest_flagged": sweep.lowest}
        )
        columns = {**last, "tp": counts.tp, "fp": counts.fp, **dict(zip(RATES, counts.rates(), strict=True))}
        return pd.DataFrame(columns | ({"fpr": counts.fpr} if dataset.has_negatives else {}))

    def chart(self, name: str = "precision-recall", label: str | None = None) -> "go.Figure":
        """One of the dashboard's charts, as a Plotly figure.

        Args:
            name: "precision-recall", "roc", "threshold" (the rates against it), "bars", "counts" (each label's 2x2) or
                "confusion" (label against label).
            label: Without one, the commonest labels are drawn, and curves have the micro average.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.evaluate(val).chart("roc").layout.title.text
            'ROC · AUC 0.750'
        """
        from cutline.render.charts.results import of_an_evaluation

        return of_an_evaluation(self._decisions, name, label)

    def _repr_html_(self) -> str:
        from cutline.render.notebook_tables import of_an_evaluation

        return of_an_evaluation(self.to_dict())

    def __repr__(self) -> str:
        averages = self._dataset.averages(self._counts)
        if labels_with_biased_truth(self._dataset):
            return "<Evaluation: the rows with truth do not speak for the rest>"
        if len(self._dataset.names) == 1:
            return f"<Evaluation: F1 {averages['macro']['f1']:.3f}>"
        return f"<Evaluation: macro-F1 {averages['macro']['f1']:.3f}, micro-F1 {averages['micro']['f1']:.3f}>"


def with_warnings(decisions: Decisions) -> Decisions:
    """A Python caller may never read the findings, so what matching had to assume is a warning too."""
    for finding in decisions.notes:
        if finding.severity != "note":
            warnings.warn(finding.message, UserWarning, stacklevel=3)
    return decisions


def evaluation_of(
    decisions: Decisions,
    chosen: Thresholds | None,
    population: Population,
    by: Column | None = None,
    intervals: bool = False,
    notes: Sequence[Finding] = (),
) -> Evaluation:
    """For the `population` that was asked for. A recorded amount is part of a cost, and is used unasked."""
    settings = chosen.record.settings if chosen else {}
    if population.amount is None and settings.get("amount") in decisions.dataset.columns:
        population = replace(population, amount=settings["amount"])
    decisions, is_a_sample = decisions.with_population(population), SAMPLE_WEIGHT in decisions.dataset.columns
    if settings.get("weight") == SAMPLE_WEIGHT:  # which stood for rows that stand for themselves
        settings = {**settings, "weight": None}
    if is_a_sample:  # which shows the prevalence that a recorded one stood for
        settings = {**settings, "prevalence": None}
    return Evaluation(
        decisions,
        GoalResults.if_tuned(decisions, chosen),
        # Intervals are all that groups change, and a sample's counts look far surer than they are.
        intervals=intervals or population.groups is not None or is_a_sample,
        slicing=None if by is None else Slicing.of(decisions.dataset, by),
        notes=[
            *notes,
            *_what_was_not_asked(settings, population, intervals or by is not None),
            *_spans_matched_otherwise(chosen, decisions),
        ],
    )


def _spans_matched_otherwise(chosen: Thresholds | None, decisions: Decisions) -> Iterator[Finding]:
    then, now = chosen and chosen.record.data.get("matching"), decisions.dataset.reading.get("matching")
    if then and now and then != now:
        message = (
            f"The thresholds were tuned with {then} matching of spans, and these figures are with {now} matching. "
            f"{'Add' if then == 'overlap' else 'Leave out'} --overlap to count as they were tuned."
        )
        yield Finding("not-as-tuned", message, severity="warning")


def _what_was_not_asked(settings: Mapping[str, Any], asked: Population, has_intervals: bool) -> Iterator[Finding]:
    keys = ("weight", "prevalence", "groups") if has_intervals else ("weight", "prevalence")
    if left_out := [key for key in keys if settings.get(key) is not None and getattr(asked, key) is None]:
        message = (
            f"The thresholds were tuned with {' and '.join(left_out)}, and these figures are without. "
            f"Add {' and '.join(f'--{key}' for key in left_out)} to speak of the same population."
        )
        yield Finding("not-as-tuned", message, severity="warning")


def evaluate(
    predictions: Predictions,
    thresholds: ThresholdsLike = None,
    *,
    weight: Column | None = None,
    prevalence: Prevalence | None = None,
    amount: Column | None = None,
    groups: Column | None = None,
    by: Column | None = None,
    intervals: bool = False,
) -> Evaluation:
    """Score `predictions` where `score > threshold`.

    Args:
        predictions: Scores with their truth.
        thresholds: None (0.5; argmax for multi-class), one number, one for each label, a {label: threshold} mapping
            (others take its "*", or the default), or `Thresholds` or their file, whose goals are then reported too.
        weight: What each row stands for.
        prevalence: The share of positives in production, for all labels or by label. The negatives are rescaled to it.
        amount: What is at stake in each row. It scales the cost of a miss.
        groups: Rows of one group, such as a patient, are not independent, which widens the intervals.
        by: Also report on each of its values, in `per_slice`.
        intervals: Add 95% intervals.

    `weight`, `amount`, `groups` and `by` are each a column's name, or one value a row.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> cutline.evaluate(val), cutline.evaluate(val, 0.3)
        (<Evaluation: F1 0.500>, <Evaluation: F1 0.800>)
    """
    given = opened(thresholds)
    decisions = with_warnings(Decisions.of(dataset_of(predictions), given, by))
    chosen = given if isinstance(given, Thresholds) else None
    return evaluation_of(decisions, chosen, Population(weight, prevalence, amount, groups), by, intervals)
