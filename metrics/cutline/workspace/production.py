"""Production's scores, held beside the work so that the thresholds can be watched on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, as_recorded
from cutline.data.dense import MatrixDataset
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.unlabelled import without_truth
from cutline.diagnosis.study import Study
from cutline.errors import InputError, located
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.live import in_production
from cutline.monitoring.periods import Periods, holds_times
from cutline.reading.loading import load_dataset
from cutline.reading.optional_truth import file_alone
from cutline.reading.options import ReadOptions, read_names
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.tuning.tune import tune_dataset

REPLAY_START, REPLAY_DAYS, SHIFTED_DAYS = np.datetime64("2025-03-03"), 12, 3


@dataclass(frozen=True, eq=False)
class Labelled:
    """A sample that came back with truth in it."""

    source: Source
    options: ReadOptions
    dataset: Dataset


@dataclass(frozen=True, eq=False)
class Production:
    """`shipped` are thresholds that were dropped with the scores. Without any, the sliders' are watched."""

    title: str
    dataset: Dataset
    shipped: Thresholds | None = None
    shipped_title: str = ""
    labelled: Labelled | None = None
    beside: Dataset | None = None  # the file that was open when these came, whose model they are taken to be from
    remark: str = ""  # on how the demo was made

    @classmethod
    def dropped(cls, sources: Sequence[Source], options: ReadOptions, sliders: Thresholds, before: Self | None) -> Self:
        """New scores keep the thresholds that were dropped before, and new thresholds keep the scores."""
        files = sort_uploads(sources)
        before = None if before is None or before.is_the_demo else before
        shipped, shipped_title = (before.shipped, before.shipped_title) if before else (None, "")
        if files.thresholds is not None:
            shipped, shipped_title = Thresholds(*read_thresholds(files.thresholds)), files.thresholds.name
        if len(files.data) > 1 or (not files.data and (before is None or files.thresholds is None)):
            raise InputError("one file of production's scores is needed. Their thresholds.json may come along.")
        chosen, options = shipped or sliders, replace(options, names=read_names(files.names) or options.names)
        if files.data:
            made = cls(files.data[0].name, file_alone(files.data[0], options, chosen.rule.spec), shipped, shipped_title)
        else:
            assert before is not None
            made = replace(before, shipped=shipped, shipped_title=shipped_title)
        with located(made.title):
            in_production(made.dataset, chosen).settled()  # scores that do not fit are refused here
        return made

    @classmethod
    def of_the_demo(cls, demo: Study, open_now: Study, section: str) -> Self:
        """Its test file on made-up days, and then one section of it. Beside other work, it brings its thresholds."""
        data, rng = demo.test, np.random.default_rng(0)
        assert isinstance(data, MatrixDataset)
        usual, special = rng.permutation(data.rows), rng.permutation(np.flatnonzero(data.column("section") == section))
        rows, usual_days = np.append(usual, special), REPLAY_DAYS - SHIFTED_DAYS
        days = np.append(np.arange(len(usual)) % usual_days, usual_days + np.arange(len(special)) % SHIFTED_DAYS)
        columns = {name: np.asarray(one)[rows] for name, one in data.columns.items()} | {"day": REPLAY_START + days}
        scores = replace(data.given, values=data.given.values[:, rows], columns=columns, id_column=data.id_column)
        remark = (
            f"Real scores on made-up dates: {usual_days} days of the test file's packages, and then {SHIFTED_DAYS} on "
            f"which only those of the section “{section}” arrive."
        )
        shipped = None if open_now.data is demo.data else tune_dataset(demo.data)
        return cls("The demo", without_truth(scores), shipped, "the demo's own tuning", remark=remark)

    def fits(self, open_now: Dataset) -> bool:
        """The sliders of a file that was opened later may be another model's."""
        return self.shipped is not None or self.beside is open_now

    @property
    def is_the_demo(self) -> bool:
        return bool(self.remark)

    @cached_property
    def time_columns(self) -> list[str]:
        return [name for name, values in self.dataset.columns.items() if holds_times(values)]

    def watch(self, sliders: Thresholds, time: str | None, every: str | None) -> DriftCheck:
        chosen = self.shipped or sliders
        with located(self.title):
            decisions = in_production(self.dataset, chosen).settled()
            return DriftCheck.of(
                decisions, chosen, periods=Periods.of(decisions.dataset, time, every) if time else None
            )

    def with_labels(self, sources: Sequence[Source], options: ReadOptions, sliders: Thresholds) -> Self:
        if len(sources) > 1:
            raise InputError("a filled-in sample is one file. Drop it alone.")
        made = replace(self, labelled=Labelled(sources[0], options, load_dataset(sources[0], None, options)))
        made.on_the_sample(sliders)
        return made

    def on_the_sample(self, sliders: Thresholds) -> Decisions:
        assert self.labelled is not None
        with located(self.labelled.source.name):
            if SAMPLE_WEIGHT not in self.labelled.dataset.columns:
                raise InputError(f"it has no column {SAMPLE_WEIGHT}, so its rows cannot speak for the rest. Keep that.")
            return as_recorded(self.labelled.dataset, self.shipped or sliders).settled()
