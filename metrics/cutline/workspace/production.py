"""The state of the Watch page: scores from production, their thresholds, and a sample that has been labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cutline.api.inputs import open_data
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.times import holds_times
from cutline.data.unlabelled import without_truth
from cutline.diagnosis.study import Study
from cutline.errors import InputError, located
from cutline.monitoring.check import decisions_to_check, ignoring_truth, run_check
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.flag_rates import label_records
from cutline.monitoring.periods import Periods
from cutline.monitoring.result import CheckResult
from cutline.monitoring.sample_origin import refuse_sample_of_other_rows
from cutline.reading.label_names import read_names
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.expected import ExpectedMetrics
from cutline.rule.read_options import ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.tuning.tune import tune_dataset

DEMO_START = np.datetime64("2025-03-03")
DEMO_USUAL_DAYS, DEMO_SHIFTED_DAYS = 9, 3


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """A sample of production rows that the user has labelled and uploaded: the file, its options and its data."""

    source: Source
    options: ReadOptions
    dataset: Dataset

    def check(self, chosen: Thresholds) -> tuple[CheckResult, list[ExpectedMetrics | None]]:
        """Check the `chosen` thresholds on the sample.

        Returns:
            The result of the check, and for each of the sample's labels the metrics that tuning predicted, if any.
        """
        with located(self.source.name):
            if SAMPLE_WEIGHT not in self.dataset.columns:
                raise InputError(f"it has no column {SAMPLE_WEIGHT}, which makes its rows represent the rest. Keep it.")
            decisions = decisions_to_check(self.dataset, chosen).settled()
            expected = [record.expected for record in label_records(decisions, chosen)]
            return run_check(decisions, chosen), expected


@dataclass(frozen=True, eq=False)
class Production:
    """Scores from production, and the thresholds to monitor them with.

    The thresholds are `shipped` if the user uploaded a thresholds file. Otherwise the methods use their argument
    `sliders`, which holds the thresholds that are currently set in the dashboard.

    Attributes:
        title, shipped_title: The names under which the page shows the scores and the uploaded thresholds.
        shipped: The thresholds that were uploaded with the scores, if any.
        open_dataset: The data that was open when the scores were added. We assume that the same model made both.
        demo_note: For the demo, a sentence on how its scores were made. It is empty for real scores.
    """

    title: str
    dataset: Dataset
    shipped: Thresholds | None = None
    shipped_title: str = ""
    sample: LabelledSample | None = None
    open_dataset: Dataset | None = None
    demo_note: str = ""

    @classmethod
    def from_uploads(
        cls, sources: Sequence[Source], options: ReadOptions, sliders: Thresholds, previous: Self | None
    ) -> Self:
        """Read uploaded scores, thresholds or both. Whichever was not uploaded is taken from `previous`."""
        files = sort_uploads(sources)
        previous = None if previous is None or previous.demo_note else previous
        shipped, shipped_title = (previous.shipped, previous.shipped_title) if previous else (None, "")
        if files.thresholds is not None:
            shipped, shipped_title = Thresholds(*read_thresholds(files.thresholds)), files.thresholds.name
        chosen = shipped or sliders
        if len(files.data) == 1:
            options = replace(options, names=read_names(files.names) or options.names)
            dataset = open_data(files.data[0], options=options, truth="ignored", thresholds=chosen)
            production = cls(files.data[0].name, dataset, shipped, shipped_title)
        elif not files.data and previous is not None and files.thresholds is not None:
            production = replace(previous, shipped=shipped, shipped_title=shipped_title)
        else:
            raise InputError("one file of scores from production is needed. You may add their thresholds.json.")
        with located(production.title):
            ignoring_truth(decisions_to_check(production.dataset, chosen).settled())  # refuses scores that do not fit
        return production

    @classmethod
    def from_demo(cls, demo: Study, open_study: Study, section: str) -> Self:
        """Build example production data that drifts, by giving made-up dates to the rows of the demo's test file.

        The first days have all the rows. The last days repeat only the rows of one `section`, which causes the drift.
        If the user has opened other data, the sliders do not apply to the demo, so the demo is tuned to get thresholds.
        """
        test, rng = demo.test, np.random.default_rng(0)
        assert isinstance(test, MatrixDataset)
        usual_rows = rng.permutation(test.rows)
        shifted_rows = rng.permutation(np.flatnonzero(test.column("section") == section))
        rows = np.append(usual_rows, shifted_rows)
        usual_days = np.arange(len(usual_rows)) % DEMO_USUAL_DAYS
        shifted_days = DEMO_USUAL_DAYS + np.arange(len(shifted_rows)) % DEMO_SHIFTED_DAYS
        columns = {name: np.asarray(values)[rows] for name, values in test.columns.items()}
        columns["day"] = DEMO_START + np.append(usual_days, shifted_days)
        scores = replace(test.given, values=test.given.values[:, rows], columns=columns, id_column=test.id_column)
        note = (
            f"These are real scores on made-up dates: {DEMO_USUAL_DAYS} days of the test file's packages, and then "
            f"{DEMO_SHIFTED_DAYS} days with only those of the section “{section}”."
        )
        shipped = None if open_study.data is demo.data else tune_dataset(demo.data)
        return cls("The demo", without_truth(scores), shipped, "the demo's own tuning", demo_note=note)

    def fits(self, open_dataset: Dataset) -> bool:
        """Return whether there are thresholds that are known to belong to these scores.

        Uploaded thresholds always do. The sliders do only while `open_dataset` is the data that was open when the
        scores were added, since other data may come from another model.
        """
        return self.shipped is not None or self.open_dataset is open_dataset

    @cached_property
    def time_columns(self) -> list[str]:
        return [name for name, values in self.dataset.columns.items() if holds_times(values)]

    def check_drift(self, sliders: Thresholds, time: str | None, every: str | None) -> DriftCheck:
        """Test the scores for drift, without using any truth.

        If `time` names a column, each period is tested separately. `every` is the length of a period, such as "day", or
        None to choose it automatically.
        """
        chosen = self.shipped or sliders
        with located(self.title):
            decisions = ignoring_truth(decisions_to_check(self.dataset, chosen).settled())  # a summary may have truth
            periods = Periods.of(decisions.dataset, time, every) if time else None
            return DriftCheck(decisions, chosen, periods=periods)

    def with_sample(self, sources: Sequence[Source], options: ReadOptions, sliders: Thresholds) -> Self:
        """Return a copy that holds an uploaded sample, or refuse one that is not a sample of these scores."""
        if len(sources) > 1:
            raise InputError("a filled-in sample is one file. Upload it alone.")
        chosen = self.shipped or sliders
        sample = LabelledSample(sources[0], options, open_data(sources[0], options=options, thresholds=chosen))
        sample.check(chosen)
        with located(sample.source.name):
            refuse_sample_of_other_rows(sample.dataset, self.dataset, chosen, self.title)
        return replace(self, sample=sample)
