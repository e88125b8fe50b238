"""A model's predictions with the files that go with them, as the commands, the pages and the report use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.dataset import Dataset, Finding
from cutline.diagnosis.findings import findings_at, ranked
from cutline.diagnosis.overfitting import history_findings, training_findings
from cutline.errors import located
from cutline.evaluation import Evaluation
from cutline.phrases import counted
from cutline.reading.training_files import Training
from cutline.rule.thresholds import carried_over


@dataclass(frozen=True, eq=False)
class Study:
    title: str
    data: Dataset
    test: Dataset | None = None
    training: Training | None = None
    history: Any = None
    rivals: Mapping[str, Dataset] = field(default_factory=dict)

    def __post_init__(self) -> None:
        others = {"the test file": self.test, "the training file": self.training.dataset if self.training else None}
        for what, other in others.items():
            if other is not None:
                with located(what):
                    carried_over(self.data, np.zeros(len(self.data.names)), other)

    def on_test(self, cuts: Array) -> Evaluation:
        assert self.test is not None
        test, own, _ = carried_over(self.data, cuts, self.test)
        return Evaluation(test, test.scale.thresholds(own), own)

    def test_counts(self, cuts: Array) -> Counts:
        """The test file's counts, for the data's labels in the data's order."""
        assert self.test is not None
        test, own, places = carried_over(self.data, cuts, self.test)
        table = np.zeros((4, len(cuts) + 1), np.int64)
        table[:, places] = list(test.ranking.counts(own))
        return Counts(*table[:, :-1])

    def findings(self, cuts: Array) -> list[Finding]:
        found = findings_at(self.data, self.data.ranking.counts(cuts))
        if self.training is not None:
            found += training_findings(self.data, cuts, self.training)
        return ranked(found + (history_findings(self.history) if self.history is not None else []))


def how_read(dataset: Dataset) -> dict[str, str]:
    """How a file was read, for people."""
    reading = dataset.reading
    left_out = f", {reading['rows_left_out']:,} left out" if reading.get("rows_left_out") else ""
    facts = {
        "task": f"{dataset.task}, {counted(len(dataset.names), 'label')}",
        "rows": f"{dataset.rows:,} used{left_out}",
        "kind of score": dataset.kind or "none",
        "scores": reading.get("scores"),
        "truth": reading.get("truth"),
        "labels from": reading.get("labels_from"),
        "positive class": reading.get("positive"),
        "rows matched": reading.get("joined"),
        "spans matched": reading.get("matching"),
        "sheet": reading.get("sheet"),
        "shards": reading.get("shards"),
    }
    return {name: str(value) for name, value in facts.items() if value is not None}
