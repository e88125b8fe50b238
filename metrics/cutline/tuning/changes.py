"""Compares the data that a tuning was made on with the present data.

A tuning depends on two things. Its *data* is the rows and their `Population`, and every estimate is a statement about
that data. Its *request* is the goals and the options, such as the confidence. If only the request changes, the
estimates stay true of the thresholds. If the data changes, they do not.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.corrections import is_corrected, uncorrected
from cutline.data.dataset import Dataset
from cutline.data.decisions import recorded_population
from cutline.errors import InputError
from cutline.rule.thresholds import Thresholds

# How a sentence names each input: "They were tuned with ...".
_OTHER_INPUTS = {
    "rows": "other scores or truth",
    "weight": "other row weights",
    "prevalence": "another share of positives",
    "amount": "other amounts at stake",
    "groups": "other groups of rows",
    "prices": "other costs",
}


def other_input(name: str) -> str:
    """Return the words for a changed input of a tuning, such as "other row weights" for "weight"."""
    return _OTHER_INPUTS.get(name, f"another {name}")


def changed_data(dataset: Dataset, tuned: Thresholds) -> list[str]:
    """Return how `dataset` differs from the data of `tuned`: "rows", or else the fields of `Population` that differ."""
    if not has_the_rows_of(dataset, tuned):
        return ["rows"]
    record, population = tuned.record, dataset.population
    differs = {name: getattr(record.settings, name) != value for name, value in population.to_settings().items()}
    try:  # The labels that a prevalence names may have other names in this dataset.
        weight = None if isinstance(population.weight, str) else dataset.weights
        differs["prevalence"] = recorded_population(tuned, dataset, weight).shares != population.shares
    except InputError:
        differs["weight"] = True
    # Two columns may have the same name and different values. Older files record only the totals of the weights.
    differs["weight"] |= record.data.weights not in (None, weight_totals(dataset))
    for name, digest in column_digests(dataset).items():
        differs[name] |= (record.data.digests or {}).get(name, digest) != digest
    return [name for name, is_different in differs.items() if is_different]


def has_the_rows_of(dataset: Dataset, tuned: Thresholds, even_if_corrected: bool = False) -> bool:
    """Return whether `tuned` was made from exactly these scores and this truth, in any order of rows and labels.

    With `even_if_corrected`, the truth is compared as it was before any corrections, on both sides.
    """
    if dataset.rows != tuned.record.data.rows:
        return False
    try:
        spec, places, _ = tuned.rule.spec.align(dataset.spec)
    except InputError:
        return False
    if spec != dataset.spec or len(places) != len(tuned.names):
        return False
    then, now = tuned.record.data, fingerprints(dataset, tuned.names, np.argsort(places))
    if now["fingerprint"] == then.fingerprint:
        return True
    return even_if_corrected and (now["uncorrected"] or now["fingerprint"]) == (then.uncorrected or then.fingerprint)


def fingerprints(dataset: Dataset, names: Sequence[str], labels: Array) -> dict[str, Any]:
    """Return the fields of `TuningData` that recognise `dataset`. The other arguments are those of `fingerprint_as`."""
    before = uncorrected(dataset).fingerprint_as(names, labels) if is_corrected(dataset) else None
    return {"fingerprint": dataset.fingerprint_as(names, labels), "uncorrected": before}


def weight_totals(dataset: Dataset) -> tuple[float, ...] | None:
    """Return the total weight of all rows and that of the positives, or None if the rows have no weights."""
    if dataset.weights is None:
        return None
    return tuple(float(f"{total:.9g}") for total in (dataset.weights.sum(), dataset.ranking.positives.total.sum()))


@cached_per_object
def column_digests(dataset: Dataset) -> dict[str, str]:
    """Return a short hash of the amounts, and one of the groups' sizes. The order of the rows changes neither."""
    groups = dataset.group_of_row
    columns = {"amount": dataset.amounts, "groups": None if groups is None else np.bincount(groups)}
    return {
        name: hashlib.sha256(np.sort(values).astype("<f4").tobytes()).hexdigest()[:16]
        for name, values in columns.items()
        if values is not None
    }
