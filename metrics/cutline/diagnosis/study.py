"""A model's predictions with the files that go with them, as the commands, the pages and the report use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cutline.api.evaluate import Evaluation
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.findings import findings_at
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.leaks import columns_to_compare, test_findings
from cutline.diagnosis.overfitting import can_be_judged, history_findings, training_findings
from cutline.errors import located
from cutline.finding import Finding, most_severe_first
from cutline.phrases import counted, quoted
from cutline.reading.training_files import Training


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
                    Decisions.of(self.data.unweighted).on(other)

    def on_test(self, decisions: Decisions) -> Decisions:
        """The same rule, standing for the same population, on the test file."""
        assert self.test is not None
        with located("the test file"):
            return decisions.on(self.test)

    def evaluate_test(self, evaluation: Evaluation) -> Evaluation:
        return evaluation.elsewhere(self.on_test(evaluation.decisions))

    def of_companions(self, decisions: Decisions) -> list[Finding]:
        """What the test, training and loss files show."""
        return [
            *(test_findings(self.data.unweighted, self.test) if self.test is not None else ()),
            *(training_findings(decisions, self.training) if self.training is not None else ()),
            *(history_findings(self.history) if self.history is not None else ()),
        ]

    def findings(self, decisions: Decisions, goals: GoalResults | None = None) -> list[Finding]:
        return most_severe_first([*findings_at(decisions, goals), *self.of_companions(decisions)])

    def training_checks(self) -> tuple[list[str], list[str]]:
        """What the training files let us look for, and what they do not, each with the reason."""
        training, history = self.training, self.history
        compared = columns_to_compare(self.data.unweighted, training.columns) if training else []
        no_file, no_scores = "no training file is open", "its file has no scores and truth that can be read"
        checks = [
            (
                f"rows that share their {' or '.join(map(quoted, compared))} with the training file"
                if compared
                else "",
                f"leaks: {'the files have no id or text column in common' if training else no_file}",
            ),
            (
                "labels that score far better on the training rows" if training and training.dataset else "",
                f"a gap to the training rows: {no_scores if training else no_file}",
            ),
            (
                "a validation loss that rises again" if history is not None and can_be_judged(history) else "",
                f"the losses: {'no file of them is open' if history is None else 'it takes two validation losses'}",
            ),
        ]
        return [done for done, _ in checks if done], [why for done, why in checks if not done]


def how_read(dataset: Dataset) -> dict[str, str]:
    """How a file was read, for people."""
    reading = dataset.reading
    left_out = f", {reading['rows_left_out']:,} left out" if reading.get("rows_left_out") else ""
    facts = {
        "task": f"{dataset.task}, {counted(len(dataset.names), 'label')}",
        "rows": f"{dataset.rows:,} used{left_out}",
        "standing for": dataset.population.in_words() or None,
        "kind of score": (dataset.kind or "none") + ", lower is positive" * dataset.spec.lower_is_positive,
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
