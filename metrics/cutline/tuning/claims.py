"""Thresholds with only those claims that are still true of them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, recorded_population
from cutline.data.population import Population
from cutline.data.score_levels import flagged_levels
from cutline.errors import InputError
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import FLAG, OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import histograms_of
from cutline.tuning.advice import about_labels
from cutline.tuning.outcome import Review

LEVEL_NAMES = ("flag", "review")  # in a label's `unmet_at`


def untuned_thresholds(decisions: Decisions) -> Thresholds:
    """These cuts, with what they score on these rows and no claim about new ones."""
    dataset, thresholds = decisions.dataset, decisions.rule.thresholds.copy()
    thresholds[OVERALL, FLAG] = decisions.thresholds
    counts = np.array(list(decisions.unweighted.counts)).T.tolist()
    ranked = dataset.unweighted.with_population(
        Population()
    ).areas  # a sample's rows are the hard ones, and need their weights
    areas = [[None if np.isnan(value) else round(value, 6) for value in pair] for pair in ranked.T.tolist()]
    keys = ("tp", "fp", "fn", "tn") if dataset.has_negatives else ("tp", "fp", "fn")
    levels = [flagged_levels(dataset.unweighted, at, cut) for at, cut in enumerate(decisions.cuts)]
    labels = tuple(
        LabelRecord(
            goal=f"fixed:{threshold!r}",
            tuned_on={**dict(zip(keys, four, strict=False)), "roc_auc": auc, "average_precision": precision},
            more={key: one for key, one in (("flags", words), ("histogram", histogram and histogram.to_dict())) if one},
        )
        for threshold, four, (auc, precision), words, histogram in zip(
            decisions.thresholds.tolist(), counts, areas, levels, histograms_of(decisions), strict=True
        )
    )
    settings = {} if dataset.population.is_plain else dataset.population.to_settings()
    data = {"rows": dataset.rows, "fingerprint": dataset.fingerprint, **_share_in_review(decisions)}
    data |= {key: dataset.reading[key] for key in ("column", "matching") if key in dataset.reading}
    record = Record(
        labels, settings=settings, data=data | ({"weights": totals} if (totals := _weight_totals(dataset)) else {})
    )
    return Thresholds(replace(decisions.rule, thresholds=thresholds), record)


def _weight_totals(dataset: Dataset) -> list[float] | None:
    """Of all rows, and of the positives."""
    if dataset.weights is None:
        return None
    return [float(f"{total:.9g}") for total in (dataset.weights.sum(), dataset.ranking.positives.total.sum())]


def _share_in_review(decisions: Decisions) -> dict[str, float]:
    """For `check` to compare with. A prevalence for each of several labels says nothing of whole rows."""
    dataset = decisions.dataset
    if not decisions.rule.has_review or (dataset.population.shares and len(dataset.names) > 1):
        return {}
    share = Review.of(decisions).share_of_rows
    return {} if share is None else {"in_review": round(share, 9)}


def has_the_rows_of(dataset: Dataset, tuned: Thresholds) -> bool:
    """Whether `tuned` came from these very scores and truth."""
    if dataset.rows != tuned.record.data.get("rows"):
        return False
    try:
        spec, places, _ = tuned.rule.spec.align(dataset.spec)
    except InputError:
        return False
    same_scores = spec == dataset.spec and len(places) == len(tuned.names)
    return same_scores and dataset.fingerprint_as(tuned.names, np.argsort(places)) == tuned.record.data.get(
        "fingerprint"
    )


def slices_without_guarantee(label: LabelRecord, level: int = FLAG) -> Collection[str] | None:
    """The slices in which the label's floors at this level are not claimed; None if they are claimed nowhere."""
    if label.is_unmet(LEVEL_NAMES[level]):
        return None
    unmet = (place["slice"] for place in label.more.get("unmet_at", ()) if place["level"] == LEVEL_NAMES[level])
    return (*label.more.get("small_slices", ()), *unmet)


def was_tuned_on(decisions: Decisions, tuned: Thresholds) -> bool:
    """Whether `tuned` came from these rows, standing for the same population."""
    dataset = decisions.dataset
    try:
        recorded, now = recorded_population(tuned, dataset, weight=_values_or_none(decisions)), dataset.population
    except InputError:
        return False
    same_weights = tuned.record.settings.get("weight") == now.to_settings()["weight"]
    totals = tuned.record.data.get("weights")  # two sets of values go by one name, so their sums are compared too
    same_weights &= totals is None or totals == _weight_totals(dataset)
    return same_weights and recorded.shares == now.shares and has_the_rows_of(dataset, tuned)


def _values_or_none(decisions: Decisions) -> Array | None:
    return None if isinstance(decisions.dataset.population.weight, str) else decisions.dataset.weights


def still_tuned(decisions: Decisions, tuned: Thresholds | None) -> list[LabelRecord | None]:
    """For each label, what tuning said of it; None if its cuts have moved, or the data is not what was tuned on."""
    dataset, now = decisions.dataset, decisions.rule
    if tuned is None or not was_tuned_on(decisions, tuned):
        return [None] * len(dataset.names)
    places = tuned.rule.spec.align(dataset.spec).places
    then = tuned.rule.for_labels(dataset.spec, places)
    if (then.slices, then.has_review) != (now.slices, now.has_review):
        return [None] * len(dataset.names)
    unmoved = (then.cuts_on(dataset.scale) == now.cuts_on(dataset.scale)).all(axis=(0, 1))
    records, flagged = (tuned.record.labels[place] for place in places), decisions.unweighted.counts.flagged.tolist()
    return [
        one if same and flags == _flags_when_tuned(one) else None  # a file's cut may have been edited too
        for one, same, flags in zip(records, unmoved, flagged, strict=True)
    ]


def _flags_when_tuned(label: LabelRecord) -> int:
    return int((label.tuned_on.get("tp") or 0) + (label.tuned_on.get("fp") or 0))


def with_claims(decisions: Decisions, tuned: Thresholds | None) -> Thresholds:
    """For export. What tuning said is kept label by label, and what it said of the whole only if nothing moved."""
    plain, kept = untuned_thresholds(decisions), still_tuned(decisions, tuned)
    if tuned is None:
        return plain
    labels = tuple(old or new for old, new in zip(kept, plain.record.labels, strict=True))
    record = replace(tuned.record, labels=labels, data={**tuned.record.data, **plain.record.data})
    if not any(kept):
        record = plain.record
    elif not all(kept):
        findings = about_labels(plain.names, labels, tuned.record.settings.get("confidence"))
        record = replace(record, expected={}, findings=tuple(one.to_dict() for one in findings))
    return _in_the_order_of(tuned, Thresholds(plain.rule, record), decisions.dataset)


def _in_the_order_of(old: Thresholds, new: Thresholds, dataset: Dataset) -> Thresholds:
    """A service that hands bare arrays to the old file must be able to hand them to the new one."""
    then, now = old.rule.spec.head, new.rule.spec.head
    if then and now and (then.columns, then.positive_class) == (now.columns, now.positive_class):
        return Thresholds(replace(new.rule, spec=replace(new.rule.spec, head=then)), new.record)
    if old.task is None or not dataset.named or old.names == new.names or set(old.names) != set(new.names):
        return new
    places = np.array([dataset.index(name) for name in old.names])
    rule = new.rule.for_labels(replace(new.rule.spec, names=old.names, tie_order=None), places)
    data = {**new.record.data, "fingerprint": dataset.fingerprint_as(old.names, places)}
    return Thresholds(rule, replace(new.record, labels=tuple(new.record.labels[at] for at in places), data=data))
