"""Shipped thresholds on production's scores."""

from dataclasses import replace

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import Column
from cutline.data.unlabelled import has_truth, without_truth
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.thresholds import Thresholds


def in_production(
    dataset: Dataset,
    chosen: Thresholds,
    weight: Column | None = None,
    groups: Column | None = None,
    by: Column | None = None,
) -> Decisions:
    """These rows are what a recorded prevalence stood for, so it does not rescale them."""
    _refuse_a_summary_of_the_other_class(dataset, chosen)
    decisions = Decisions.of(without_truth(dataset), chosen, by)
    recorded = recorded_population(chosen, decisions.dataset, weight)
    groups = recorded.groups if groups is None else groups
    return decisions.with_population(replace(recorded, prevalence=None, amount=None, groups=groups))


def _refuse_a_summary_of_the_other_class(dataset: Dataset, chosen: Thresholds) -> None:
    """With no truth to go by, `summarize` took a lone column for the positive class's, and counts cannot be turned."""
    ours, theirs = chosen.rule.spec.head, dataset.spec.head
    if dataset.has_rows or has_truth(dataset) or ours is None or theirs is None:
        return
    if ours.turned and theirs.columns == 1 and not theirs.turned:
        raise InputError(
            f"the thresholds were tuned on a score of the negative class, {quoted(ours.classes[ours.scored])}, and "
            "this summary took its column for the positive class's. Name that column prob_0, or check the shards."
        )
