"""`cutline.tune`."""

from collections.abc import Mapping

from cutline.core.dataset import Dataset
from cutline.core.finding import Finding
from cutline.core.population import Column, Population, Prevalence
from cutline.diagnosis.file_findings import file_findings
from cutline.predictions import Predictions, dataset_of
from cutline.rule.thresholds import Thresholds
from cutline.tuning.tune import tune_dataset


def tune(
    predictions: Predictions,
    goal: str | Mapping[str, str] = "f1",
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    groups: Column | None = None,
    seed: int = 0,
    prevalence: Prevalence | None = None,
    weight: Column | None = None,
    amount: Column | None = None,
    review: str | Mapping[str, str] | None = None,
    by: Column | None = None,
) -> Thresholds:
    """Choose thresholds for `goal`, and estimate what they will score on new rows.

    `goal` is a string such as "f1" or "recall>=0.95", or a {label: goal} mapping with "*" for the rest.
    With `confidence`, each floor holds on new rows with that probability. `shared` gives all labels one threshold.
    `method` is "robust", or "exact" for the in-sample optimum. `prevalence` is the share of positives in production.
    `groups` (rows that stay in one fold), `weight` and `amount` (which scales the cost of a miss) are each a
    column's name, or one value a row.
    """
    dataset = dataset_of(predictions).standing_for(Population(weight, prevalence, amount, groups))
    findings = grave_findings(dataset)
    return tune_dataset(
        dataset,
        goal,
        review=review,
        by=by,
        confidence=confidence,
        shared=shared,
        method=method,
        seed=seed,
        findings=findings,
    )


def grave_findings(dataset: Dataset) -> list[Finding]:
    """Signs of a broken file. Thresholds tuned on one look as sound as any, so a tuning repeats these."""
    return [finding for finding in file_findings(dataset.raw) if finding.severity == "grave"]
