"""The public class `Thresholds`, which joins a rule to the record of how it was chosen."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cutline.arrays import ArrayLike
from cutline.errors import missing_extra
from cutline.rule.deciding import Decider
from cutline.rule.record import Record
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.thresholds_file import FILE_NAME, read_document, read_thresholds

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from cutline.adapters.threshold_module import ThresholdModule
    from cutline.rule.calibrator import Calibrator

ScoresLike = ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]
PipelineOutput = Sequence[Sequence[Mapping[str, Any]]]


class ModelOutput(Protocol):
    @property
    def logits(self) -> ArrayLike: ...


class LabelThreshold(NamedTuple):
    """One label's overall threshold and its record, as plain values. docs/thresholds-file.md describes the fields."""

    name: str
    threshold: float
    cut: float | None  # None for a plain file, which has no units
    goal: str | None
    status: str
    note: str | None
    band: list[float] | None
    expected: dict[str, Any] | None
    tuned_on: dict[str, Any]


class Thresholds:
    """A threshold for each label, with the metrics to expect of it. `cutline.tune` and `Thresholds.load` make one.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> chosen = cutline.tune(val, "recall>=1")
        >>> chosen.thresholds["positive"] < 0.4, chosen.unmet
        (True, {})
        >>> sorted(chosen.expected["macro"])
        ['f1', 'intervals', 'precision', 'recall']
    """

    __module__ = "cutline"

    def __init__(self, rule: Rule, record: Record) -> None:
        self.rule, self.record, self._decider = rule, record, Decider(rule, record.column)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the labels, in the order of the columns that `apply` returns."""
        return self.rule.spec.names

    @property
    def task(self) -> str | None:
        """The task, as in `Predictions.task`. None for a plain {label: threshold} file."""
        return self.rule.spec.task

    @property
    def kind(self) -> str | None:
        """The kind of score that was tuned on; None for a plain {label: threshold} file."""
        return self.rule.spec.kind

    @property
    def thresholds(self) -> dict[str, float]:
        """Each label's threshold: a probability, or a raw score. If there are slices, these are the overall ones."""
        return dict(zip(self.names, self.rule.thresholds[OVERALL, FLAG].tolist(), strict=True))

    @cached_property
    def labels(self) -> tuple[LabelThreshold, ...]:
        """Each label's threshold, goal, status and estimates."""
        cuts = [None] * len(self.names) if self.rule.cuts is None else self.rule.cuts[OVERALL, FLAG].tolist()
        return tuple(
            LabelThreshold(
                name,
                threshold,
                cut,
                label.goal,
                label.status,
                label.note,
                band=None if label.band is None else list(label.band),
                expected=None if label.expected is None else label.expected.to_dict(),
                tuned_on=label.tuned_on.to_dict(),
            )
            for (name, threshold), cut, label in zip(self.thresholds.items(), cuts, self.record.labels, strict=True)
        )

    @property
    def unmet(self) -> dict[str, str]:
        """The labels whose goal no threshold meets, each with a note on what can be reached instead."""
        labels = zip(self.names, self.record.labels, strict=True)
        return {name: label.note or "" for name, label in labels if label.status == "unmet"}

    @property
    def findings(self) -> tuple[dict[str, Any], ...]:
        """What to know about this tuning. Each finding is a dict with a `code`, a `message` and its `labels`."""
        return tuple(finding.to_dict() for finding in self.record.findings)

    @cached_property
    def expected(self) -> dict[str, Any]:
        """The metrics to expect on new rows, under "macro", "micro" and "labels". Empty if nothing was tuned."""
        by_label = {label.name: label.expected for label in self.labels if label.expected}
        return {**self.record.expected.to_dict(), **({"labels": by_label} if by_label else {})}

    def apply(self, scores: ScoresLike, *, kind: str | None = None, by: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Return which scores are flagged, as booleans of shape rows x labels.

        Args:
            scores: Rows x labels, or one row. A data frame's columns, and the keys of a series or a mapping, match by
                name, in any letter case. For spans, a list of {"label": ..., "score": ...}. Each gets one flag.
            kind: The kind of these scores, if it differs from the kind that was tuned on. The cuts are converted.
            by: Each row's slice, or one for all rows, if the thresholds differ by slice.

        Example:
            >>> val = cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
            >>> chosen = cutline.tune(val, {"joy": "fixed:0.3", "fear": "fixed:0.8"})
            >>> chosen.apply([[0.0, 0.0], [-2.0, 3.0]]).tolist()
            [[True, False], [False, True]]
            >>> chosen.apply({"fear": 0.9, "joy": 0.1}, kind="probabilities").tolist()
            [[False, True]]
        """
        return self._decider.passing(scores, kind, by, (FLAG,))[0]

    def for_review(
        self, scores: ScoresLike, *, kind: str | None = None, by: ArrayLike | None = None
    ) -> NDArray[np.bool_]:
        """Return which scores go to a person: those that are above the review cut but are not flagged.

        Args:
            scores, kind, by: As for `apply`.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> chosen = cutline.tune(val, "fixed:0.8", review="recall>=1")
            >>> chosen.for_review([0.1, 0.5, 0.9]).tolist()
            [[False], [True], [False]]
        """
        levels = (FLAG, REVIEW if self.rule.has_review else FLAG)
        flagged, above_review_cut = self._decider.passing(scores, kind, by, levels)
        return np.asarray(above_review_cut & ~flagged)

    def labels_for(
        self, scores: ScoresLike | PipelineOutput | ModelOutput, *, kind: str | None = None, by: ArrayLike | None = None
    ) -> list[list[str]]:
        """Return the names of the flagged labels of each row.

        Args:
            scores: What `apply` takes, a list of {label: score}, a model's output with `logits`, or the output of a
                Hugging Face pipeline. That is read as probabilities, and refused if it comes from another activation
                than was tuned on, or if `top_k` cut off a score that could be flagged. For thresholds that were tuned
                on token logits, make the pipeline with `aggregation_strategy="first"`.
            kind, by: As for `apply`.

        Example:
            >>> val = cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
            >>> chosen = cutline.tune(val, {"joy": "fixed:0.3", "fear": "fixed:0.8"})
            >>> chosen.labels_for([[{"label": "fear", "score": 0.7}, {"label": "joy", "score": 0.4}]])
            [['joy']]
        """
        from cutline.rule.model_outputs import flagged_names

        return flagged_names(self._decider, self.record, scores, kind, by)

    def probabilities(self, scores: ScoresLike, *, kind: str | None = None) -> NDArray[np.float64]:
        """Return the calibrated probability that each label is true, as rows x labels, or one for each span.

        They follow the weights and the prevalence of the tuning, and do not depend on the thresholds or on a row's
        slice. A multi-class row sums to 1. If some tuning rows were out of scope, it sums to at most 1, and the
        remainder is the probability of none of the classes. docs/probabilities.md has the method and its limits.

        Args:
            scores, kind: As for `apply`.

        Raises:
            InputError: If the thresholds have no calibration, as when they were tuned without truth. If only some
                labels have none, their probabilities are NaN, with a warning.

        Example:
            >>> rng = np.random.default_rng(0)
            >>> logits = rng.normal(0, 4, 20_000)
            >>> truth = rng.random(20_000) < 1 / (1 + np.exp(-logits / 2))  # so the model is overconfident
            >>> chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"))
            >>> chosen.probabilities([0.05, 0.5, 0.95], kind="probabilities").round(1).tolist()
            [[0.2], [0.5], [0.8]]
        """
        return self._decider.probabilities(self._calibrator, scores, kind)

    @cached_property
    def _calibrator(self) -> "Calibrator":
        from cutline.rule.calibrator import Calibrator

        return Calibrator.of(self.rule.spec, self.record)

    def module(self, *, kind: str | None = None) -> "ThresholdModule":
        """Return a `torch.nn.Module` that takes scores (rows x columns) and gives the booleans that `apply` gives.

        Put it after the model. Its cuts go into the `state_dict` and follow the model to a device, and a cast to half
        precision does not move them. It can be exported to ONNX. docs/serving.md covers slices, review and NaN.

        Args:
            kind: The kind of score that it will get, if that differs from the kind that was tuned on. A plain
                {label: threshold} file needs it.

        Example:
            >>> import torch
            >>> val = cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
            >>> decide = cutline.tune(val, {"joy": "fixed:0.3", "fear": "fixed:0.8"}).module()
            >>> decide(torch.tensor([[0.0, 0.0], [-2.0, 3.0]])).tolist()
            [[True, False], [False, True]]
        """
        try:
            from cutline.adapters.threshold_module import ThresholdModule
        except ImportError:
            raise missing_extra("Thresholds.module needs PyTorch", "torch") from None
        return ThresholdModule(self._decider.rule_for(kind))

    def code(self, language: str, *, kind: str | None = None) -> str:
        """Return source code that makes the decisions of `apply` where cutline is not installed.

        Its first lines say which columns it expects. docs/serving.md has the details.

        Args:
            language: "numpy" or "torch", for a function `flagged(scores)` that reads thresholds.json; "sql", for a
                query of a table `scores`; or "javascript", for an ES module that exports `flagged(row)`.
            kind: As for `module`.

        Example:
            >>> import sqlite3
            >>> val = cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
            >>> query = cutline.tune(val, {"joy": "fixed:0.3", "fear": "fixed:0.8"}).code("sql")
            >>> database = sqlite3.connect(":memory:")
            >>> _ = database.execute("CREATE TABLE scores AS SELECT 0.0 AS joy, 0.0 AS fear")
            >>> database.execute(query).fetchall()
            [(1, 0)]
            >>> database.close()
        """
        from cutline.rule.snippets import source_code

        return source_code(self._decider, language, kind)

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of the file that `save` writes, as docs/thresholds-file.md describes it.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.tune(val, "fixed:0.3").to_dict()["labels"][0]["threshold"]
            0.3
        """
        from cutline.rule.thresholds_writing import to_document

        return to_document(self.rule, self.record)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "Thresholds":
        """Undo `to_dict`, so that thresholds can be kept in a checkpoint. The `document` is checked as a file is.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> checkpoint = {"thresholds": cutline.tune(val, "fixed:0.3").to_dict()}
            >>> cutline.Thresholds.from_dict(checkpoint["thresholds"])
            <Thresholds {'positive': 0.3}>
        """
        return cls(*read_document(document))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the thresholds file to `path`. If the write fails, any old file stays as it was.

        If `path` is an existing folder, such as a model's, or ends with a slash, the file is thresholds.json in it.
        Any other path with no suffix is written as a file, with a warning, since a folder may have been meant.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.tune(val, "fixed:0.3").save("model/")
            >>> cutline.Thresholds.load("model/thresholds.json")
            <Thresholds {'positive': 0.3}>
        """
        from cutline.rule.thresholds_writing import to_text
        from cutline.writing import write_text

        place = Path(path).expanduser()
        is_folder = place.is_dir() or os.fspath(path).endswith(("/", os.sep))
        write_text(Path(path, FILE_NAME) if is_folder else path, to_text(self.rule, self.record))
        has_a_suffix = place.suffix[1:2].isalpha()  # the ".2" of tagger-v1.2 is not one
        if not is_folder and not has_a_suffix and place.is_file():
            message = (
                f"{os.fspath(path)} was written as a file, since there is no such folder, so a model cannot be saved "
                "under that name. For a folder, delete the file and end the path with a slash. For a file, add .json."
            )
            warnings.warn(message, UserWarning, stacklevel=2)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | IO[Any]) -> "Thresholds":
        """Open the thresholds file at `path`, a plain {label: threshold} one, or a folder that holds thresholds.json.

        Example:
            >>> import io
            >>> cutline.Thresholds.load(io.StringIO('{"joy": 0.3, "fear": 0.8}'))
            <Thresholds {'joy': 0.3, 'fear': 0.8}>
        """
        return cls(*read_thresholds(path))

    def chart(self) -> "go.Figure":
        """Return a Plotly chart of each label's expected value of the goal's metric, with 95% intervals.

        Example:
            >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
            >>> cutline.tune(val).chart().layout.title.text
            'Expected on new data'
        """
        from cutline.render.charts.results import thresholds_chart

        return thresholds_chart(self)

    def _repr_html_(self) -> str:
        from cutline.render.html import notebook_html
        from cutline.render.tuning import thresholds_blocks

        return notebook_html(thresholds_blocks(self))

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached calibrator out of a pickle, so that its class is free to change."""
        return {name: value for name, value in vars(self).items() if name != "_calibrator"}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Thresholds) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name!r}: {threshold!r}" for name, threshold in list(self.thresholds.items())[:8])
        return f"<Thresholds {{{shown}{', ...' if len(self.names) > 8 else ''}}}>"
