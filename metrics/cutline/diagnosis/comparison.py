"""The result of comparing models on the same rows. compare_models.py tunes and cross-validates them.

The first model is the "baseline", and the others are compared with it. Intervals come from a paired bootstrap. The rows
are divided into blocks (see `RowBlocks`), and a "draw" is one resample of those blocks with replacement. All models use
the same blocks and the same draws.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.examples import rows_frame
from cutline.diagnosis.goal_results import unit_of
from cutline.measures.counts import Z_95, Counts, ratio
from cutline.measures.metrics import AREA_KEYS, F1, Metric
from cutline.phrases import counted, listing, quoted
from cutline.tuning.goals import Goal, leading_goal
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.undefined import has_no_value

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go


class Tally(NamedTuple):
    """Two versions of the same counts, each of shape (..., labels).

    In `by_amount`, each positive is weighted by its amount. Only a cost needs that, and it is None without amounts.
    """

    counts: Counts
    by_amount: Counts | None

    def map(self, change: Callable[[Counts], Counts]) -> "Tally":
        """Return the tally with the same change made to both sets of counts."""
        return Tally(change(self.counts), self.by_amount and change(self.by_amount))


@dataclass(frozen=True)
class ComparedModel:
    """One model's results after tuning and cross-validation. Counts are in the order of `Comparison.names`.

    Attributes:
        name: The model's name.
        dataset: The model's predictions, with the same row weights as the baseline.
        labels: For each of `Comparison.names`, the index of that label in `dataset`.
        rows: For each row of the baseline, the index of that row in `dataset`.
        rows_matched: A phrase that says how the rows were matched, such as "by 'id'".
        cuts: The cuts that were tuned on all rows, in the label order of `dataset`.
        held_out: The counts summed over the held-out folds, of shape (labels,).
        draws: The same counts in each bootstrap draw, of shape (draws, labels).
        average_precision_draws: The average precision in each bootstrap draw, of shape (draws, labels).
        unmet: The names of the labels for which this model cannot meet the goal.
    """

    name: str
    dataset: Dataset
    labels: Array
    rows: Array
    rows_matched: str
    cuts: Array
    held_out: Tally
    draws: Tally
    average_precision_draws: Array
    unmet: list[str]

    @property
    def areas(self) -> Array:
        """ROC-AUC and average precision, of shape (2, labels)."""
        return self.dataset.areas[:, self.labels]

    @cached_property
    def at_default(self) -> Tally:
        """The counts with every label at the default threshold."""
        measured = MetricsAtCuts.of(Decisions.of(self.dataset))
        return Tally(measured.of_rows, measured.by_amount).map(lambda counts: counts[self.labels])

    @cached_property
    def averages(self) -> dict[str, dict[str, float | None]]:
        """The "macro" and "micro" averages of the held-out metrics. "macro" includes ROC-AUC and average precision."""
        averages = self.dataset.averages(self.held_out.counts)
        areas = {
            key: None if np.isnan(mean) else mean for key, mean in zip(AREA_KEYS, map(_mean, self.areas), strict=True)
        }
        return {"macro": {**averages["macro"], **areas}, "micro": {**averages["micro"]}}

    def flags_and_mistakes(self, label: int) -> tuple[Array, Array]:
        """Return the number of flags and of mistakes for one label, in each of the baseline's rows."""
        dataset = self.dataset.unweighted
        by_row = dataset.tally(RowCuts.for_all(self.cuts), dataset.every_row, dataset.rows, [self.labels[label]])
        counts = by_row[self.rows, 0]
        return counts.flagged, counts.fp + counts.fn


@dataclass(frozen=True)
class Difference:
    """A model's metric minus the baseline's, with its 95% interval. Both are None if the metric is undefined.

    The verdict is "better", "worse", "maybe better", "maybe worse", "noise" or "undefined".
    """

    value: float | None
    interval: tuple[float, float] | None
    verdict: str

    @classmethod
    def of(cls, value: float, draws: Array, tests: int = 1, lower_is_better: bool = False) -> "Difference":
        """Return the difference `value` with an interval and a verdict. `draws` has its value in each bootstrap draw.

        The verdict is "better" or "worse" if the difference is significant at 5% after a Bonferroni correction for
        `tests` comparisons. It starts with "maybe" if the difference is significant only without that correction.
        """
        if np.isnan(value):
            return cls(None, None, "undefined")
        value, error = float(value), float(draws.std())
        direction = "better" if (value > 0) != lower_is_better else "worse"
        if abs(value) > NormalDist().inv_cdf(1 - 0.025 / tests) * error + 1e-12:
            verdict = direction
        elif abs(value) > Z_95 * error + 1e-12:
            verdict = f"maybe {direction}"
        else:
            verdict = "noise"
        return cls(value, (value - Z_95 * error, value + Z_95 * error), verdict)

    def to_dict(self) -> dict[str, Any]:
        """Return the difference as JSON holds it."""
        return {"difference": self.value, "interval": self.interval and list(self.interval), "verdict": self.verdict}


@dataclass(frozen=True)
class ModelDifference:
    """How one model differs from the baseline.

    Attributes:
        model, baseline: The two models.
        message: A sentence that says which model is better for the goal.
        overall: The differences for all labels together, under the keys "goal", "macro_f1", "micro_f1" and
            "macro_average_precision".
        by_label: One difference for each label, under each of the keys "goal", "f1" and "average_precision". "goal"
            uses the metric of that label's own goal.
        rows_that_disagree: The number of rows on which the two models decide differently.
    """

    model: ComparedModel
    baseline: ComparedModel
    message: str
    overall: Mapping[str, Difference]
    by_label: Mapping[str, Sequence[Difference]]
    rows_that_disagree: int

    def to_dict(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the differences as JSON holds them. `names` are the labels."""
        return {
            "model": self.model.name,
            "baseline": self.baseline.name,
            "message": self.message,
            **{key: difference.to_dict() for key, difference in self.overall.items()},
            "rows_matched": self.model.rows_matched,
            "rows_that_disagree": self.rows_that_disagree,
            "labels": [
                {"name": name, **{key: differences[label].to_dict() for key, differences in self.by_label.items()}}
                for label, name in enumerate(names)
            ],
        }


def competing_metric(goal: Goal) -> Metric:
    """Return the metric by which models with this goal are ranked.

    It is the metric that the goal optimises, if there is one. Otherwise, every model is tuned to just meet the
    constraint, so models are ranked by the metric that is traded for it, such as recall for `precision>=0.9`.
    """
    return goal.optimised or goal.metrics[-1]


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `cutline.compare` returns. Its public parts are `to_dict()` and `chart()`.

    Attributes:
        names: The labels that all the models have.
        models: The models. The first is the baseline.
        goals: Each label's goal.
    """

    names: list[str]
    models: list[ComparedModel]
    goals: list[Goal]

    @property
    def has_one_goal(self) -> bool:
        return len({goal.text for goal in self.goals}) == 1

    @cached_property
    def _leading(self) -> tuple[Goal, Array]:
        """The most common goal, and the indices of the labels that have it."""
        if self.has_one_goal:
            return self.goals[0], np.arange(len(self.goals))
        return leading_goal(self.goals)

    @property
    def goal(self) -> Goal:
        """The most common goal. The verdict on a model is about the labels that have it."""
        return self._leading[0]

    @property
    def metric(self) -> Metric:
        """The metric that the models are ranked by."""
        return competing_metric(self.goal)

    def title_of(self, metric: Metric) -> str:
        """Return the display name of `metric` when it is combined over the labels that have the most common goal."""
        labels = len(self._leading[1])
        scope = "" if labels == len(self.names) else f" of {counted(labels, 'label')}"
        return self.goal.title_over_labels(metric, labels) + scope

    @cached_property
    def _in_macro(self) -> Array:
        """A mask of the labels that macro averages include. All models share it, so that they are comparable."""
        return np.asarray(np.any([model.dataset.in_macro(model.held_out.counts) for model in self.models], axis=0))

    def goal_value(self, metric: Metric, tally: Tally) -> Array:
        """Return `metric` combined over the labels that have the most common goal, as that goal averages them.

        `tally` has shape (..., labels), and the result has shape (...).
        """
        labels = self._leading[1]
        if self.goal.micro_averages(metric):
            return metric.of(tally.counts[..., labels].sum())
        counting = labels[self._in_macro[labels]]
        return metric.over_labels(metric.of(*tally)[..., counting if len(counting) else labels])

    def mean_where_defined(self, metric: Metric, tally: Tally) -> tuple[float, int | None]:
        """Return `goal_value` without the labels that have no value, such as the precision of one that flags nothing.

        Returns:
            The mean, which is NaN if no label has a value. And the number of labels in it, or None if none is left out.
        """
        labels = self._leading[1]
        is_counted = self._in_macro[labels] if self._in_macro[labels].any() else True
        lacks_a_value = has_no_value(metric, tally.counts)[labels]
        if not (lacks_a_value & is_counted).any():
            return float(self.goal_value(metric, tally)), None
        kept = labels[~lacks_a_value & is_counted]
        return _mean(metric.of(*tally)[kept]), len(kept)

    @cached_property
    def differences(self) -> list[ModelDifference]:
        """How each other model differs from the baseline."""
        return [self._against_baseline(model) for model in self.models[1:]]

    def _against_baseline(self, model: ComparedModel) -> ModelDifference:
        baseline, tests = self.models[0], len(self.names)

        def subtract(measure: Callable[[Tally], Array]) -> tuple[Any, Array]:
            return measure(model.held_out) - measure(baseline.held_out), measure(model.draws) - measure(baseline.draws)

        def each_label(values: Array, draws: Array, lower_is_better: bool = False) -> list[Difference]:
            return [Difference.of(values[label], draws[:, label], tests, lower_is_better) for label in range(tests)]

        def in_metric(metric: Metric) -> list[Difference]:
            return each_label(*subtract(lambda tally: metric.of(*tally)), metric.lower_is_better)

        metrics = list(map(competing_metric, self.goals))
        by_metric = {metric: in_metric(metric) for metric in {F1, *metrics}}
        ap = model.areas[1] - baseline.areas[1]
        ap_draws = model.average_precision_draws - baseline.average_precision_draws
        has_ap = ~np.isnan(ap)
        overall = {
            "goal": Difference.of(*subtract(partial(self.goal_value, self.metric)), 1, self.metric.lower_is_better),
            "macro_f1": Difference.of(*subtract(lambda tally: tally.counts.f1[..., self._in_macro].mean(axis=-1))),
            "micro_f1": Difference.of(*subtract(lambda tally: tally.counts.sum().f1)),
            "macro_average_precision": Difference.of(_mean(ap), ratio(ap_draws[:, has_ap].sum(axis=1), has_ap.sum())),
        }
        by_label = {
            "goal": [by_metric[metric][label] for label, metric in enumerate(metrics)],
            "f1": by_metric[F1],
            "average_precision": each_label(ap, ap_draws),
        }
        message = self._verdict_sentence(model, overall["goal"])
        return ModelDifference(model, baseline, message, overall, by_label, len(self._disagreements(model)[0]))

    def _verdict_sentence(self, model: ComparedModel, difference: Difference) -> str:
        baseline = self.models[0]
        assert difference.interval is not None  # a metric of counts is always defined
        low, high = difference.interval
        title = self.title_of(self.metric) + unit_of(self.metric.key)
        size = f"{difference.value:+.3f} {title} (95% interval {low:+.3f} to {high:+.3f})"
        if self.goal.constraints:
            size += f" under {self.goal.text}"
        if difference.verdict == "noise":
            sentence = f"The difference between {quoted(model.name)} and {quoted(baseline.name)} is noise: {size}."
        else:
            sentence = f"{quoted(model.name)} is {difference.verdict} than {quoted(baseline.name)}: {size}."
        for compared in (baseline, model):
            if compared.unmet:
                sentence += f" {quoted(compared.name)} cannot meet the goal for {listing(compared.unmet)}."
        return sentence

    def _disagreements(self, model: ComparedModel, label: int | None = None) -> tuple[Array, Array]:
        """Find the rows on which `model` and the baseline decide differently, for one `label` or (if None) for any.

        Returns:
            The indices of those rows in the baseline, and for each row the model's mistakes minus the baseline's.
        """
        differs = np.zeros(len(model.rows), bool)
        extra_mistakes = np.zeros(len(model.rows), np.int64)
        for position in range(len(self.names)) if label is None else [label]:
            baseline_flags, baseline_mistakes = self.models[0].flags_and_mistakes(position)
            flags, mistakes = model.flags_and_mistakes(position)
            differs |= (flags != baseline_flags) | (mistakes != baseline_mistakes)
            extra_mistakes += mistakes - baseline_mistakes
        return np.flatnonzero(differs), extra_mistakes[differs]

    def disagreement_frame(self, model: ComparedModel, label: int, most: int | None) -> "tuple[int, pd.DataFrame]":
        """Return the number of rows on which `model` and the baseline disagree about `label`, and a table of them.

        The table has at most `most` rows, or all of them if that is None. It shows which model is right, and both
        scores.
        """
        baseline = self.models[0]
        rows, extra_mistakes = self._disagreements(model, label)
        right = np.where(extra_mistakes > 0, baseline.name, np.where(extra_mistakes < 0, model.name, "neither"))
        columns = {"right": right[:most]}
        for compared in (baseline, model):
            scores = compared.dataset.scores_of_rows(compared.labels[label], compared.rows[rows[:most]])
            if scores is not None:
                columns[f"score in {compared.name}"] = compared.dataset.scale.thresholds(scores)
        return len(rows), rows_frame(baseline.dataset, rows[:most], columns)

    def to_dict(self) -> dict[str, Any]:
        """Return what `cutline compare --json` prints."""
        return {
            "task": self.models[0].dataset.task,
            "rows": self.models[0].dataset.rows,
            "goal": {"goal": self.goal.text, "figure": self.metric.key, "title": self.metric.title},
            "models": list(map(self._model_dict, self.models)),
            "differences": [difference.to_dict(self.names) for difference in self.differences],
        }

    def _model_dict(self, model: ComparedModel) -> dict[str, Any]:
        metrics = [
            {
                "figure": metric.key,
                "title": self.title_of(metric),
                "value": float(self.goal_value(metric, model.held_out)),
                "default": float(self.goal_value(metric, model.at_default)),
            }
            for metric in self.goal.metrics
        ]
        thresholds = model.dataset.scale.stated(model.cuts[model.labels]).tolist()
        labels = [
            {"name": name, "threshold": threshold, "f1": f1}
            for name, threshold, f1 in zip(self.names, thresholds, model.held_out.counts.f1.tolist(), strict=True)
        ]
        averages = {name: dict(values) for name, values in model.averages.items()}
        return {"name": model.name, "figures": metrics, **averages, "labels": labels}

    def chart(self, model: str | None = None) -> "go.Figure":
        """Return a Plotly figure of each label's difference from the baseline.

        Args:
            model: The name of the model to draw. The default is the first one after the baseline.

        Example:
            >>> truth = np.arange(200) % 2
            >>> noise = np.random.default_rng(0).normal(size=200)
            >>> old, new = (cutline.Predictions(noise + gap * truth, truth) for gap in (1, 4))
            >>> cutline.compare({"old": old, "new": new}).chart("new").layout.title.text
            'new minus old'
        """
        from cutline.render.charts.results import comparison_chart

        return comparison_chart(self, model)

    def _repr_html_(self) -> str:
        from cutline.render.comparison import comparison_blocks
        from cutline.render.html import notebook_html

        return notebook_html(comparison_blocks(self))

    def __repr__(self) -> str:
        return f"<Comparison: {' '.join(difference.message for difference in self.differences)}>"


def _mean(values: Array) -> float:
    """Return the mean of the values that are not NaN, or NaN if all are."""
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))
