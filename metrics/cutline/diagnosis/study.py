"""A model's predictions together with the files that go with them, for the commands, the pages and the report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.evaluation import USUAL_BANDS, Evaluation
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.leaks import held_out_findings, leakage_findings, shared_rows_by_column
from cutline.diagnosis.overfitting import gap_findings, has_enough_losses, history_findings
from cutline.diagnosis.verdicts import Bands
from cutline.errors import located
from cutline.finding import Finding
from cutline.phrases import counted, quoted
from cutline.reading.training_files import Training


@dataclass(frozen=True, eq=False)
class Study:
    """One model's predictions, and the other files that the user gave.

    Attributes:
        title: What to call the predictions, such as the name of their file.
        data: The rows that thresholds are set on.
        test: Held-out rows, to report on.
        training: The training rows, to look for leaks and overfitting.
        history: A data frame of the losses during training.
        rivals: Other models' predictions on the same rows, by name.
    """

    title: str
    data: Dataset
    test: Dataset | None = None
    training: Training | None = None
    history: Any = None
    rivals: Mapping[str, Dataset] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for place, other in (("the test file", self.test), ("the training file", self.train)):
            if other is not None:
                with located(place):  # refuse a file with other labels now, and not at its first use
                    Decisions.of(self.data.unweighted).on(other)

    @property
    def train(self) -> Dataset | None:
        """The scores and truth of the training rows, if the training file has them."""
        return self.training.dataset if self.training else None

    def on_test(self, decisions: Decisions) -> Decisions:
        """Return the decisions of the same rule on the test file, weighted in the same way."""
        assert self.test is not None
        with located("the test file"):
            return decisions.on(self.test)

    def evaluate(
        self, decisions: Decisions, goals: GoalResults | None = None, bands: Bands = USUAL_BANDS
    ) -> Evaluation:
        """Return an evaluation whose findings include those from the test, training and history files."""
        return Evaluation(decisions, goals, bands=bands, notes=list(self.findings_from_other_files(decisions)))

    def evaluate_test(self, evaluation: Evaluation) -> Evaluation | None:
        """Return the same evaluation on the test file, or None if there is no test file."""
        if self.test is None:
            return None
        decisions = self.on_test(evaluation.decisions)
        goals = evaluation.goals and evaluation.goals.on_other_rows(decisions)
        return Evaluation(decisions, goals, intervals=evaluation.has_intervals, bands=evaluation.bands)

    def findings_from_other_files(self, decisions: Decisions) -> Iterator[Finding]:
        """Yield what the test, training and history files show."""
        if self.test is not None:
            yield from held_out_findings(self.data.unweighted, self.test)
        if self.training is not None:
            yield from leakage_findings(decisions.unweighted, self.training)
        if self.train is not None:
            yield from gap_findings(decisions, self.train)
        if self.history is not None:
            yield from history_findings(self.history)

    def training_checks(self) -> tuple[list[str], list[str]]:
        """Return two lists of phrases for the user, about the checks for leakage and overfitting.

        The first lists the checks that can be run with the open files. The second lists the others, each with the
        reason.
        """
        checked, unchecked = [], []
        no_file = "no training file is open"
        if self.training and (columns := shared_rows_by_column(self.data.unweighted, self.training.columns)):
            checked.append(f"rows that share their {' or '.join(map(quoted, columns))} with the training file")
        else:
            unchecked.append(f"leaks: {'the files have no id or text column in common' if self.training else no_file}")
        if self.train is not None:
            checked.append("labels that score far better on the training rows")
        else:
            reason = "its file has no scores and truth that can be read" if self.training else no_file
            unchecked.append(f"a gap to the training rows: {reason}")
        if self.history is not None and has_enough_losses(self.history):
            checked.append("a validation loss that rises again")
        else:
            reason = "no file of them is open" if self.history is None else "it takes two validation losses"
            unchecked.append(f"the losses: {reason}")
        return checked, unchecked


def how_read(dataset: Dataset) -> dict[str, str]:
    """Return a summary of how a file was read, for display, such as {"task": "binary, 1 label", ...}."""
    reading = dataset.reading
    left_out = f", {reading.rows_left_out:,} left out" if reading.rows_left_out else ""
    facts = {
        "task": f"{dataset.task}, {counted(len(dataset.names), 'label')}",
        "rows": f"{dataset.rows:,} used{left_out}",
        "represents": dataset.population.in_words() or None,
        "kind of score": (dataset.kind or "none") + ", lower is positive" * dataset.spec.lower_is_positive,
        "scores": reading.scores,
        "truth": reading.truth,
        "labels from": reading.labels_from,
        "positive class": reading.positive,
        "rows matched": reading.joined,
        "spans matched": reading.matching,
        "sheet": reading.sheet,
        "shards": reading.shards,
    }
    return {name: str(value) for name, value in facts.items() if value is not None}
