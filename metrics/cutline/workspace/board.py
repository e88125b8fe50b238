"""What the browser needs to follow a drag by itself: exact counts at every stop of the sliders on screen.

Labels off screen reach it only as sums, so its size depends on neither the rows nor the number of labels.
"""

import json
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.curves import Track
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.span_dataset import SpanDataset
from cutline.diagnosis.verdicts import best_f1
from cutline.rule.record import LabelRecord
from cutline.study import Study
from cutline.workspace.sliders import Sliders

PAGE = 40
ORDERS = ("file order", "name", "most positives", "fewest positives", "lowest F1", "highest F1", "room to gain")


def _parts(counts: Counts) -> Array:
    """What adds up over labels: precision, recall, F1, TP and FP, on a new first axis."""
    return np.array([*counts.rates(), counts.tp, counts.fp])


@dataclass
class Side:
    """The tuning file or the test file. `places` gives each of the board's labels' place in it, or -1."""

    dataset: Dataset
    places: Array
    stops: Array
    _last: tuple[bytes, Array] | None = None

    def counts(self, thresholds: Array) -> Counts:
        counts = self.dataset.ranking.counts(self.dataset.scale.cuts(thresholds)[:, None])
        return Counts(*(part[:, self.places] * (self.places >= 0) for part in counts))

    @cached_property
    def _at_stops(self) -> Counts:
        return self.counts(self.stops)

    @cached_property
    def _all_following(self) -> Array:
        return self._sums(np.ones(len(self.places), bool))

    def _sums(self, labels: Array) -> Array:
        return np.asarray(_parts(self._at_stops[:, labels]).sum(axis=-1).T)

    def following(self, own: Array) -> Array:
        """At each global stop, `_parts` summed over the labels that follow it."""
        if self._last is None or self._last[0] != own.tobytes():
            self._last = own.tobytes(), self._sums(~own) if own.mean() > 0.5 else self._all_following - self._sums(own)
        return self._last[1]

    def table(self, label: int, thresholds: Array) -> dict[str, Any]:
        place, dataset = self.places[label], self.dataset
        if place < 0:
            return {"tp": [0] * len(thresholds), "fp": [0] * len(thresholds)}
        cuts = dataset.scale.cuts(thresholds)
        counts = dataset.ranking[place].counts(cuts)
        table = {"tp": counts.tp.tolist(), "fp": counts.fp.tolist()}
        if isinstance(dataset, SpanDataset):
            outside = dataset.outside_tokens[place]
            table["tn"] = (outside.total - outside.above(cuts)).tolist()
        return table


class Board:
    def __init__(self, study: Study) -> None:
        self.study, self.data, self.key = study, study.data, uuid.uuid4().hex
        self.track = Track.of(self.data.ranking)
        self.stops = self._snapped(self.track.shared_stops)
        labels = np.arange(len(self.data.names))
        self.sides = [Side(self.data, labels, self.stops)]
        if study.test is not None:
            there = study.on_test(Decisions.of(self.data))
            test, theirs = there.dataset, there.places
            places = np.full(len(labels) + 1, -1)
            places[theirs] = range(len(theirs))
            self.sides.append(Side(test, places[:-1], self.stops))
        self._tables: dict[int, str] = {}

    def _snapped(self, thresholds: Array) -> Array:
        scale = self.data.scale
        if scale.edges is None:
            return thresholds
        return np.unique(scale.stated(scale.effective(scale.cuts(thresholds))))

    def _table(self, label: int) -> str:
        """As text, made once; the browser parses it only when that slider moves."""
        if label not in self._tables:
            stops = self._snapped(self.track.stops(self.data.ranking[label]))
            sides = [side.table(label, stops) for side in self.sides]
            self._tables[label] = json.dumps({"stops": stops.tolist(), "sides": sides}, separators=(",", ":"))
        return self._tables[label]

    def ordered(self, sliders: Sliders, order: str, search: str) -> Array:
        """The labels whose names hold `search`, in one of `ORDERS`."""
        data, counts = self.data, self.data.ranking.counts(sliders.cuts)
        labels = np.flatnonzero([search.casefold() in name.casefold() for name in data.names])
        keys: dict[str, Any] = {
            "name": lambda: np.array([name.casefold() for name in data.names]),
            "most positives": lambda: -counts.support,
            "fewest positives": lambda: counts.support,
            "lowest F1": lambda: counts.f1,
            "highest F1": lambda: -counts.f1,
            "room to gain": lambda: counts.f1 - [best_f1(data, label)[0] for label in range(len(data.names))],
        }
        return labels[np.argsort(keys[order]()[labels], kind="stable")] if order in keys else labels

    def payload(self, sliders: Sliders, shown: list[int], tuned: list[LabelRecord | None]) -> dict[str, Any]:
        data, own = self.data, sliders.own
        decisions = sliders.on(data)
        now = [decisions.counts, *([self.study.on_test(decisions).counts_for(len(own))] if self.study.test else [])]
        untuned = _parts(self.sides[0].counts(np.array([data.default]))).sum(axis=-1)[:, 0]
        sides = [
            {
                "support": int(counts.support.sum()),
                "now": _parts(counts).sum(axis=1).tolist(),
                "own": _parts(counts[own]).sum(axis=1).tolist(),
                "following": side.following(own).tolist(),
            }
            for side, counts in zip(self.sides, now, strict=True)
        ]
        (tn,) = data.true_negatives(decisions.row_cuts(), now[0]).values()
        rows = [
            {
                "label": label,
                "name": data.names[label],
                "own": bool(own[label]),
                "threshold": float(sliders.thresholds[label]),
                "counts": [{"tp": int(c.tp[label]), "fp": int(c.fp[label]), "tn": int(tn[label])} for c in now],
                "support": [int(c.tp[label] + c.fn[label]) for c in now],
                "negatives": int(now[0].fp[label] + now[0].tn[label]),
                "band": record.band if (record := tuned[label]) else None,
                "status": record.status if record else None,
                "table": self._table(label),
            }
            for label in shown
        ]
        auc, precision = (values[~np.isnan(values)] for values in data.areas)
        return {
            "dataset": self.key,
            "task": data.task,
            "unit": data.unit,
            "scored": data.kind is not None,
            "labels": len(own),
            "followers": int((~own).sum()),
            "default": data.default,
            "untuned": untuned.tolist(),
            "areas": [float(values.mean()) if len(values) else None for values in (auc, precision)],
            "track": {**vars(self.track), "ticks": self.track.ticks.tolist()},
            "shared": {"threshold": sliders.shared, "stops": self.stops.tolist()},
            "sides": sides,
            "rows": rows,
        }
