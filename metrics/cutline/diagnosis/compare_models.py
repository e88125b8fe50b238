"""Tunes and cross-validates several models on the same rows and folds. comparison.py holds the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cutline.arrays import Array
from cutline.data.corrections import Corrections, corrections_in, uncorrected, with_only
from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT, Population
from cutline.diagnosis.comparison import ComparedModel, Comparison, Tally
from cutline.diagnosis.row_matching import RowMatch, match_labels, match_rows, with_positive_class_of
from cutline.errors import InputError, located
from cutline.measures.counts import Counts, ratio
from cutline.messages import Option
from cutline.phrases import quoted
from cutline.stats.folds import RowBlocks, bootstrap_weights
from cutline.stats.missing_truth import missing_truth_findings
from cutline.tuning.goals import Goal, GoalsLike, joint_goal_among
from cutline.tuning.held_out import within_range
from cutline.tuning.label_goals import goals_for
from cutline.tuning.tune import HeldOutTuning, held_out_tuning

# The bootstrap of average precision groups the scores into about this many bins. The reported value uses exact scores.
AP_BINS = 300
PLAIN_ROWS = Population()


def compare_models(
    models: Mapping[str, Dataset],
    goals: GoalsLike = "f1",
    population: Population = PLAIN_ROWS,
    *,
    seed: int = 0,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
) -> Comparison:
    """Tune and cross-validate each model as `tune` would, on the same folds.

    Args:
        models: Each model's predictions on the same rows, by name. The first is the baseline.
        goals: One goal for all labels, or a mapping from the baseline's labels to goals, with "*" for the others.
        population: The weights, prevalence, amounts and groups of the baseline's rows. They apply to every model.
        seed: The seed of the folds and of the bootstrap.
        confidence, shared, method: As for `cutline.tune`.
    """
    if len(models) < 2:
        remedy = "Give another file, or name each model's column in one file with "
        raise InputError("comparing takes two or more models. ", remedy, Option("column"), ".")
    baseline = next(iter(models.values()))
    names = list(baseline.names)
    if baseline.open_labels:  # each file has only the labels that occur in it
        names = [name for name in names if all(name in model.positions for model in models.values())]
    if not names:
        raise InputError("the models have no label in common.")
    baseline.need_rows("A comparison")
    all_goals = goals_for(baseline, goals)
    if joint := joint_goal_among(all_goals):
        raise InputError(
            f"models cannot be compared by the joint goal {quoted(joint.text)}. Compare them by a goal for each label, "
            "such as f1, or tune each model for the joint goal and compare the estimates."
        )
    label_goals = [all_goals[baseline.index(name)] for name in names]
    if not any(goal.cost for goal in label_goals):
        population = replace(population, amount=None)
    baseline = baseline.with_population(population)
    for finding in missing_truth_findings(baseline):
        if finding.severity == "grave":
            raise InputError("these rows cannot compare models. ", finding.message)
    blocks = RowBlocks.of(baseline, seed)
    assert blocks is not None
    tune = partial(held_out_tuning, confidence=confidence, shared=shared, method=method)
    times_drawn = bootstrap_weights(blocks.count, len(names), seed)
    validator = _CrossValidator(baseline, names, label_goals, blocks, times_drawn, tune)
    compared: list[ComparedModel] = []
    for name, dataset in models.items():
        with located(name):
            compared.append(validator.run(name, dataset, is_baseline=not compared))
    return Comparison(names, compared, label_goals)


def corrected_like(baseline: Dataset, other: Dataset) -> Dataset:
    """Return another model's predictions with the corrections of `baseline`, so that both have the same truth."""
    from_file, cells = uncorrected(baseline), corrections_in(baseline)
    other, match = _matched(from_file, other)
    corrected_labels, label_of_cell = np.unique(cells.labels, return_inverse=True)
    labels = match_labels(from_file, other, [baseline.names[label] for label in corrected_labels], match.places)
    return with_only(other, Corrections(match.places[cells.rows], labels[label_of_cell], cells.truth))


def _matched(baseline: Dataset, other: Dataset) -> tuple[Dataset, RowMatch]:
    """Return another model's predictions with the baseline's positive class, and how their rows match."""
    other.need_rows("A comparison")
    if other.task != baseline.task:
        raise InputError(f"its task is {other.task}, and the first model's is {baseline.task}.")
    other = with_positive_class_of(baseline, other)
    # With a separate file of truth, the option `join` was about that file.
    requested = other.reading.options.join if len(other.reading.files) < 2 else None
    return other, match_rows(baseline, other, requested)


@dataclass(frozen=True, eq=False)
class _CrossValidator:
    """Tunes and cross-validates one model at a time, with the same folds and bootstrap draws for every model.

    Attributes:
        baseline: The first model's predictions. The other models' rows and labels are matched to these.
        names: The labels that all the models have.
        goals: The goal of each of `names`.
        blocks: The assignment of the baseline's rows to blocks, the units of the folds and of the bootstrap.
        times_drawn: How many times each bootstrap draw contains each block, of shape (draws, blocks).
        tune: The function that tunes a dataset, and returns its held-out counts in each block.
    """

    baseline: Dataset
    names: list[str]
    goals: list[Goal]
    blocks: RowBlocks
    times_drawn: Array
    tune: Callable[[Dataset, Sequence[Goal], RowBlocks], HeldOutTuning]

    def run(self, name: str, dataset: Dataset, is_baseline: bool) -> ComparedModel:
        """Match a model's rows and labels to the baseline's, and then tune and cross-validate it."""
        dataset, match = (
            (self.baseline, RowMatch(dataset.every_row, "")) if is_baseline else _matched(self.baseline, dataset)
        )
        rows = match.places
        labels = match_labels(self.baseline, dataset, self.names, rows)
        baseline_rows = np.argsort(rows)
        if not is_baseline:
            dataset = self._weighted_like_baseline(dataset, labels, baseline_rows)
        blocks = RowBlocks(self.blocks.of_row[baseline_rows], self.blocks.count)
        goal_of_label = dict(zip(labels.tolist(), self.goals, strict=True))
        goals = [goal_of_label.get(label, self.goals[0]) for label in range(len(dataset.names))]
        tuning = self.tune(dataset, goals, blocks)

        block_sizes = np.bincount(blocks.of_row, dataset.weights, blocks.count)[:, None]
        counts = dataset.with_rows_as_total(tuning.held_out.parts(), block_sizes)
        by_amount = None if dataset.amounts is None else tuning.held_out.parts(by_amount=True)
        by_block = Tally(counts, by_amount).map(lambda counts: counts[:, labels])
        return ComparedModel(
            name=name,
            dataset=dataset,
            labels=labels,
            rows=rows,
            rows_matched=match.how,
            cuts=tuning.cuts,
            held_out=by_block.map(lambda counts: within_range(counts.sum(axis=0))),
            draws=by_block.map(lambda counts: within_range(Counts(*(self.times_drawn @ count for count in counts)))),
            average_precision_draws=np.array([self._average_precisions(dataset, label, blocks) for label in labels]).T,
            unmet=[name for name, label in zip(self.names, labels.tolist(), strict=True) if label in tuning.unmet],
        )

    def _weighted_like_baseline(self, dataset: Dataset, labels: Array, baseline_rows: Array) -> Dataset:
        """Return `dataset` with the baseline's weights, prevalence, amounts and groups, which its own file may lack.

        `labels` has the index in `dataset` of each of `self.names`. `baseline_rows` has the index in the baseline of
        each row of `dataset`.
        """
        baseline = self.baseline
        if baseline.population.is_plain:
            return dataset.unweighted
        weight, amount, groups = (
            None if values is None else values[baseline_rows]
            for values in (baseline.weights, baseline.amounts, baseline.group_of_row)
        )
        if weight is None and SAMPLE_WEIGHT in dataset.columns:  # or that column would be used as the weights
            weight = np.ones(dataset.rows)
        own_names = {"*": "*"} | {name: dataset.names[label] for name, label in zip(self.names, labels, strict=True)}
        prevalence = {own_names[name]: share for name, share in baseline.population.shares.items() if name in own_names}
        return dataset.with_population(Population(weight, prevalence or None, amount, groups))

    def _average_precisions(self, dataset: Dataset, label: int, blocks: RowBlocks) -> Array:
        """Return the label's average precision in each bootstrap draw, of shape (draws,).

        For speed, the scores are grouped into about `AP_BINS` bins.
        """
        cells = dataset.scored_cells(label)
        edges = dataset.curve_ranking[label].landmarks(AP_BINS)
        bins = len(edges) + 1
        bin_from_top = len(edges) - edges.searchsorted(cells.scores, side="right")
        block_and_bin = blocks.of_row[cells.rows] * bins + bin_from_top
        weights = np.ones(len(cells.rows)) if dataset.weights is None else dataset.weights[cells.rows]

        def drawn(mask: Array) -> Array:
            by_block = np.bincount(block_and_bin[mask], weights[mask], blocks.count * bins).reshape(blocks.count, bins)
            return np.asarray(self.times_drawn @ by_block)

        positives, negatives = drawn(cells.truth == 1), drawn(cells.truth == 0)
        if dataset.negative_factors is not None:
            negatives = negatives * dataset.negative_factors[label]
        precision = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1))
        return ratio((positives * precision)[:, :-1].sum(axis=1), positives.sum(axis=1))
