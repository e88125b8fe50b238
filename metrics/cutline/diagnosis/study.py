"""A model's predictions together with the files that go with them, for the commands, the pages and the report."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cutline.data.corrections import number_corrected
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.checks import Check
from cutline.diagnosis.evaluation import USUAL_BANDS, Evaluation
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.held_out_file import broken_test_file_check
from cutline.diagnosis.leaks import SAME_ROWS, held_out_check, is_the_same_data, training_leak_check
from cutline.diagnosis.overfitting import failed_loss_check, gap_check, rising_loss_check
from cutline.diagnosis.shared_rows import SharedRows, shared_rows
from cutline.diagnosis.verdicts import Bands
from cutline.errors import InputError, located
from cutline.finding import Finding
from cutline.phrases import counted
from cutline.reading.training_files import Training

COMPANIONS = {"test": "test file", "training": "training file", "history": "file of losses"}  # by their fields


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

    @property
    def has_other_files(self) -> bool:
        """Whether there is a test file, a training file or a file of losses."""
        return any(getattr(self, role) is not None for role in COMPANIONS)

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
        for check in self.checks(decisions):
            yield from check.findings

    def checks(self, decisions: Decisions) -> list[Check]:
        """Return the result of every check of the test, training and history files, also of those that are missing."""
        return [*self._leak_checks(decisions.unweighted), self._broken_test_file, *self._training_checks(decisions)]

    def _leak_checks(self, decisions: Decisions) -> Iterator[Check]:
        on_test = None
        if self.test is not None:
            with suppress(InputError):  # The test file may lack the column of the slices. Its rows are still compared.
                on_test = decisions.on(self.test).unweighted

        problem = "Rows of this file that were trained on"
        yield self._lacking(problem, "training") or training_leak_check(
            problem, self._open_in_training, decisions, "row"
        )

        problem = "Test rows that were trained on"
        yield self._lacking(problem, "test", "training") or training_leak_check(
            problem, self._test_in_training, on_test, "test row"
        )

        problem = "Test rows that are also in this file"
        if self.test is not None and is_the_same_data(self.data.unweighted, self.test):
            yield Check(problem, "Compared the scores and the truth.", (SAME_ROWS,))
        else:
            yield self._lacking(problem, "test") or held_out_check(problem, self._test_in_open, on_test)

    def _training_checks(self, decisions: Decisions) -> Iterator[Check]:
        problem = "Far better results on the training rows"
        if self.train is not None:
            yield gap_check(problem, decisions, self.train)
        else:
            reason = "The training file has no scores and truth that can be read."
            yield self._lacking(problem, "training") or Check.not_made(problem, reason)
        yield from self._loss_checks

    def _lacking(self, problem: str, *roles: str) -> Check | None:
        """Return a check that was not made if the file of any of these roles is missing, and otherwise None."""
        missing = [f"a {COMPANIONS[role]}" for role in roles if getattr(self, role) is None]
        return Check.not_made(problem, f"This needs {' and '.join(missing)}.") if missing else None

    # What follows does not depend on the thresholds, so it is computed once.

    @cached_property
    def _open_in_training(self) -> SharedRows:
        assert self.training is not None
        return shared_rows(self.data.unweighted, self.training.columns, self.train)

    @cached_property
    def _test_in_training(self) -> SharedRows:
        assert self.test is not None and self.training is not None
        return shared_rows(self.test.unweighted, self.training.columns, self.train)

    @cached_property
    def _test_in_open(self) -> SharedRows:
        assert self.test is not None
        return shared_rows(self.test.unweighted, self.data.columns, self.data.unweighted)

    @cached_property
    def _broken_test_file(self) -> Check:
        problem = "Swapped or wrong scores in the test file"
        if self.test is None:
            return Check.not_made(problem, f"This needs a {COMPANIONS['test']}.")
        return broken_test_file_check(problem, self.data.unweighted, self.test)

    @cached_property
    def _loss_checks(self) -> list[Check]:
        checks = {"A loss that rises again": rising_loss_check, "A loss that is NaN or infinite": failed_loss_check}
        return [self._lacking(problem, "history") or check(problem, self.history) for problem, check in checks.items()]


def title_of(dataset: Dataset) -> str:
    """Return what to call a dataset that was read from files: the name of its file of scores, or of its first part."""
    parts = dataset.reading.parts
    return f"{parts[0]} and {counted(len(parts) - 1, 'more file')}" if parts else Path(dataset.reading.files[0]).name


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
        "labels corrected": f"{number:,}" if (number := number_corrected(dataset)) else None,
        "rows matched": reading.joined,
        "spans matched": reading.matching,
        "sheet": reading.sheet,
        "shards": reading.shards,
        "files stacked": len(reading.parts) or None,
    }
    return {name: str(value) for name, value in facts.items() if value is not None}
