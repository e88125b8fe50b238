"""Chosen thresholds: applying them, and matching them to other data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array, as_array, as_numbers, column_names, precision_of
from cutline.core.building import checked_scores, ranked_scores
from cutline.core.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.scale import Scale, floored


@dataclass(frozen=True)
class LabelThreshold:
    name: str
    threshold: float
    cut: float | None = None  # in the scores' own units; None in a plain file, which does not know them
    goal: str | None = None
    status: str = "fixed"  # or tuned, borrowed, few-positives, unmet
    note: str | None = None
    band: list[float] | None = None
    expected: dict[str, Any] | None = None
    tuned_on: dict[str, Any] = field(default_factory=dict)  # counts and areas, for `cutline check`


@dataclass(frozen=True, repr=False)
class Thresholds:
    """A threshold for each label, and what it should score. Made by `cutline.tune` or `Thresholds.load`."""

    __module__ = "cutline"

    labels: tuple[LabelThreshold, ...]
    task: str | None = None
    kind: str | None = None
    units: str | None = None
    named: bool = True
    positive_column: int | None = None
    turned: bool = False
    averages: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[dict[str, Any], ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels)

    @property
    def thresholds(self) -> dict[str, float]:
        """By label: probabilities, or the scores' own units for raw scores."""
        return {label.name: label.threshold for label in self.labels}

    @property
    def unmet(self) -> dict[str, str]:
        """The labels whose goal no threshold meets, each with what can be had."""
        return {label.name: label.note or "" for label in self.labels if label.status == "unmet"}

    @cached_property
    def expected(self) -> dict[str, Any]:
        """Cross-fitted precision, recall and F1 under "macro", "micro" and "labels". Empty unless tuned."""
        by_label = {label.name: label.expected for label in self.labels if label.expected}
        return {**self.averages, **({"labels": by_label} if by_label else {})}

    def __repr__(self) -> str:
        shown = ", ".join(f"{label.name!r}: {label.threshold:.3g}" for label in self.labels[:8])
        return f"<Thresholds {{{shown}{', ...' if len(self.labels) > 8 else ''}}}>"

    def apply(self, scores: Any) -> Array:
        """Which cells are flagged, rows x labels. For spans: one flag for each {"label": ..., "score": ...}."""
        if self.task == "spans":
            return self._apply_to_spans(scores)
        given, values = column_names(scores), as_array(scores)
        if given and self.named and self.task != "binary":
            values = values[:, _places(self.names, given, "the scores have no column", "")]
        values, width = as_numbers(values, "scores"), len(self.labels)
        if values.ndim < 2:
            values = values.reshape(-1, width if len(values.reshape(-1)) in (0, width) else 1)
        two_columns = self.task in ("binary", None) and width == 1 and values.shape[1:] == (2,)
        if values.shape[1:] != (width,) and not two_columns:
            raise InputError(
                f"these thresholds are for {counted(width, 'label')}, and the scores have shape {values.shape}."
            )
        if not len(values):
            return np.zeros((0, width), bool)
        own, kind = checked_scores(values, self.names * (1 + two_columns), self.kind)
        column = 1 if self.positive_column is None else self.positive_column
        ranked, scale = ranked_scores(own, kind, precision_of(values), self.task or "", column if two_columns else None)
        if self.turned and not two_columns:
            ranked, scale = 1 - ranked.astype(np.float64) if kind == "probabilities" else -ranked, Scale(kind)
        flagged = ranked > floored(scale.effective(cuts_on(self, scale)), ranked.dtype)[:, None]
        if self.task == "multiclass":
            flagged &= np.arange(width)[:, None] == ranked.argmax(axis=0)
        return np.asarray(flagged.T)

    def _apply_to_spans(self, spans: Any) -> Array:
        try:
            names = [str(span["label"] if "label" in span else span["entity_group"]) for span in spans]
            scores = np.array([span["score"] for span in spans], np.float64)
        except (TypeError, KeyError, ValueError, IndexError):
            raise InputError('thresholds for spans apply to a list of {"label": ..., "score": ...}.') from None
        cuts = cuts_on(self, Scale(self.units or "probabilities"))
        return np.asarray(scores > cuts[_places(names, self.names, "there is no threshold for", "")])

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        from cutline.rule.thresholds_file import to_document

        return to_document(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        from cutline.rule.thresholds_file import to_text
        from cutline.writing import write_text

        write_text(path, to_text(self))

    @classmethod
    def load(cls, path: Any) -> "Thresholds":
        """Open a thresholds file, or a plain {label: threshold} one."""
        from cutline.rule.thresholds_file import read_thresholds

        return read_thresholds(path)


def _places(wanted: Sequence[str], names: Sequence[str], lack: str, remedy: str) -> list[int]:
    places = {name: at for at, name in enumerate(names)}
    if missing := [name for name in dict.fromkeys(wanted) if name not in places]:
        raise InputError(f"labels do not match: {lack} {listing(missing)}, only {listing(names)}. {remedy}".strip())
    return [places[name] for name in wanted]


def cuts_on(chosen: Thresholds, scale: Scale) -> Array:
    """The recorded cuts if they are in this scale's units, else cuts from the thresholds."""
    if chosen.units is not None and (chosen.units == "raw") != (scale.units == "raw"):
        raise InputError(
            f"the thresholds are for {chosen.kind} scores, and these are {scale.units}. Check --scores-are."
        )
    cuts = np.array([np.nan if one.cut is None or chosen.units != scale.units else one.cut for one in chosen.labels])
    unknown = np.flatnonzero(np.isnan(cuts))
    cuts[unknown] = scale.cuts([chosen.labels[at].threshold for at in unknown])
    return cuts


def matched(chosen: Thresholds, dataset: Dataset) -> tuple[Dataset, list[LabelThreshold], Array]:
    """The dataset as the thresholds' kind of score, and for each of its labels the record and the cut."""
    if chosen.task not in (None, dataset.task) and {chosen.task, dataset.task} != {"binary", "multilabel"}:
        raise InputError(f"the thresholds are for a {chosen.task} task, and the data is {dataset.task}. Check --task.")
    dataset = dataset.as_kind(chosen.kind) if chosen.kind else dataset
    count, remedy = len(chosen.labels), "Give the same names, with --names if the file has none."
    single = count == 1 and not (dataset.named and chosen.named)
    if count == len(dataset.names) and (single or (chosen.task and not dataset.named)):
        places = list(range(count))  # there are no names to match
    elif not dataset.named and set(chosen.names) == set(map(str, range(len(dataset.names)))):
        places = _places([str(at) for at in range(count)], chosen.names, "", "")
    else:
        places = _places(dataset.names, chosen.names, "there is no threshold for", remedy)
        if not dataset.open_labels:
            _places(chosen.names, dataset.names, "the data has no label", remedy)
    return dataset, [chosen.labels[at] for at in places], cuts_on(chosen, dataset.scale)[places]


def carried_over(dataset: Dataset, cuts: Array, other: Dataset) -> tuple[Dataset, Array, Array]:
    """`other` (a test or training file) as the same kind of score, its cuts, and its labels' places in `dataset`."""
    thresholds = dataset.scale.thresholds(cuts).tolist()
    labels = tuple(LabelThreshold(*fields) for fields in zip(dataset.names, thresholds, cuts.tolist(), strict=True))
    if other.open_labels:  # a type that only the other file has keeps the default
        labels += tuple(LabelThreshold(name, other.default) for name in other.names if name not in dataset.positions)
    other, found, own = matched(
        Thresholds(labels, dataset.task, dataset.kind, dataset.scale.units, dataset.named), other
    )
    return other, own, np.array([dataset.positions.get(label.name, -1) for label in found])


def resolve(dataset: Dataset, given: Any) -> tuple[Dataset, Array, Array]:
    """The dataset, and each label's threshold and cut, from anything that `evaluate` takes."""
    count = len(dataset.names)
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.endswith(".json")):
        given = Thresholds.load(given)
    if isinstance(given, Thresholds):
        dataset, labels, cuts = matched(given, dataset)
        return dataset, np.array([label.threshold for label in labels]), cuts
    if hasattr(given, "index") and hasattr(given, "to_dict") and not all(isinstance(key, int) for key in given.index):
        given = given.to_dict()  # a pandas Series by label
    if isinstance(given, Mapping):
        listed = [given.get("*", dataset.default)] * count
        for name, value in given.items():
            if name != "*" or name in dataset.positions:
                listed[dataset.index(name)] = value
        given = listed
    try:
        thresholds = as_array(dataset.default if given is None else given).astype(np.float64)
    except (ValueError, TypeError):
        raise InputError(f"thresholds must be numbers, not {quoted(given)}.") from None
    if thresholds.shape not in ((), (count,)):
        raise InputError(
            f"{counted(thresholds.size, 'threshold')} for {counted(count, 'label')}. Give one, or one each."
        )
    thresholds = np.broadcast_to(thresholds, count)
    return dataset, thresholds, dataset.scale.cuts(thresholds)


def hand_set(dataset: Dataset, cuts: Array, thresholds: Array | None = None) -> Thresholds:
    """These cuts as Thresholds, with what they score on `dataset` and no claim about new rows."""
    if dataset.scale.edges is not None:
        cuts, thresholds = dataset.scale.effective(cuts), None
    if thresholds is None:
        thresholds = dataset.scale.thresholds(cuts)
        if dataset.scale.units == "logits":  # the cut decides, so its probability may be short
            thresholds = np.array([float(f"{value:.7g}") for value in thresholds])
    counts = np.array(list(dataset.ranking.counts(cuts))).T.tolist()
    areas = [[None if value != value else round(value, 6) for value in pair] for pair in dataset.areas.T.tolist()]
    keys = ("tp", "fp", "fn", "tn")[: 3 + dataset.has_negatives]
    labels = tuple(
        LabelThreshold(
            name,
            threshold,
            cut,
            goal=f"fixed:{threshold!r}",
            tuned_on={**dict(zip(keys, four, strict=False)), "roc_auc": two[0], "average_precision": two[1]},
        )
        for name, threshold, cut, four, two in zip(
            dataset.names, thresholds.tolist(), cuts.tolist(), counts, areas, strict=True
        )
    )
    return Thresholds(
        labels,
        dataset.task,
        dataset.kind,
        dataset.scale.units,
        dataset.named,
        getattr(dataset, "positive_column", None),
        bool(dataset.reading.get("turned")),
        data={"rows": dataset.rows, "fingerprint": dataset.fingerprint},
    )
