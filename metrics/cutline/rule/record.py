"""What a thresholds file records beside its rule: the goals, the settings, the tuning data and the estimates.

No decision depends on the record. docs/thresholds-file.md describes its keys.
"""

# ruff: noqa: RUF009, RUF012  # `optional` returns a dataclass field, and `JSON_KEYS` is a class variable

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from operator import le, lt
from typing import Any, Self

from cutline.finding import Finding
from cutline.rule.codec import DecodeError, JsonRecord, decoded_at, decoder_for, optional
from cutline.rule.expected import Expected, ExpectedMetrics
from cutline.rule.read_options import NO_OPTIONS, ReadOptions

LEVEL_NAMES = ("flag", "review")  # how the file writes the levels `FLAG` and `REVIEW`

_WITH_POPULATION = ("method", "groups", "weight", "amount", "prevalence")
_ALWAYS_IN_A_LABEL = ("goal", "status", "note", "band", "expected", "tuned_on")


@dataclass(frozen=True)
class TunedOn(JsonRecord):
    """A label's unweighted confusion counts, ROC-AUC and average precision on the tuning rows.

    If those rows had no truth, every field is None and `bool(record)` is False.
    """

    tp: float | None = optional(None)
    fp: float | None = optional(None)
    fn: float | None = optional(None)
    tn: float | None = optional(None)  # None for spans
    roc_auc: float | None = optional(None, written_with=("tp",))
    average_precision: float | None = optional(None, written_with=("tp",))

    @property
    def counts(self) -> tuple[float, float, float, float]:
        """The counts tp, fp, fn and tn, with 0 for any that is not known."""
        return self.tp or 0, self.fp or 0, self.fn or 0, self.tn or 0


@dataclass(frozen=True, kw_only=True)
class HistogramRecord(JsonRecord):
    """A label's scores on the tuning rows, as the weight in each bin. `stats.histogram` builds and reads it.

    Attributes:
        threshold: The label's threshold when the histogram was made.
        edges: The inner edges of the bins, in log-odds. There is one more bin than there are edges.
        flagged_from: The first bin that holds flagged rows.
        positives, negatives, unknown: The weight in each bin, by truth. One is empty if it has no weight at all.
        effective_rows: The effective sample size of the flag rate.
    """

    threshold: float
    edges: tuple[float, ...]
    flagged_from: int
    positives: tuple[float, ...] = optional(())
    negatives: tuple[float, ...] = optional(())
    unknown: tuple[float, ...] = optional(())
    effective_rows: float


@dataclass(frozen=True)
class CalibrationRecord(JsonRecord):
    """The curve that turns a label's score into a probability: straight lines between knots, and flat beyond them.

    Attributes:
        scores: The knots' ranked scores, ascending, as `Scale.to_log_odds` gives them.
        log_odds: The log-odds of being positive at each knot. They never fall.
        out_of_scope: For multi-class scores, whether a row may belong to none of the classes.
        factor: For multi-class scores, what the probability is multiplied by to follow a prevalence.
    """

    scores: tuple[float, ...]
    log_odds: tuple[float, ...]
    out_of_scope: bool = optional(False)
    factor: float = optional(1.0)

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        """Build the record from a JSON object. Raise `DecodeError` unless it describes a curve that never falls."""
        curve = super().from_dict(document)
        if not curve.scores or not all(map(lt, curve.scores, curve.scores[1:])):
            raise DecodeError("must be one or more numbers, each higher than the one before", "scores")
        if len(curve.log_odds) != len(curve.scores):
            raise DecodeError(f"must have one number for each of the {len(curve.scores)} scores", "log_odds")
        if not all(map(le, curve.log_odds, curve.log_odds[1:])):
            raise DecodeError("must never fall", "log_odds")
        if curve.factor <= 0:
            raise DecodeError("must be above 0", "factor")
        return curve


@dataclass(frozen=True)
class UnmetPlace(JsonRecord):
    """Identifies a cut whose goal could not be met.

    `level` is "flag" for the cut that flags rows, or "review" for the cut that sends them to review. `slice` is the
    name of the cut's slice, or None for the overall cut.
    """

    level: str
    slice: str | None


@dataclass(frozen=True)
class LabelRecord(JsonRecord):
    """What is recorded about one label.

    Attributes:
        goal, review_goal: The goals of its two cuts, as text such as "recall>=0.95".
        status: "tuned", "fixed", "borrowed", "few-positives" or "unmet".
        note: For an unmet goal, what can be reached instead.
        band: The lowest and highest threshold that do about as well as the tuned one on the tuning rows.
        expected: The label's held-out estimates.
        tuned_on, histogram: Its counts and its scores on the tuning rows, which `check` compares with.
        flags: For scores with few distinct values, the rule in words, such as "6 or more".
        small_slices: The slices that have too few rows for its constraints to be guaranteed there.
        unmet_at: Where its goal is unmet. None means everywhere, if the status is "unmet".
        checksum: With slices or review, a checksum of its cuts, which reveals an edit in the file.
        edited: Whether its threshold was edited in the file.
        calibration: The curve that turns its scores into probabilities. It does not depend on the threshold.
    """

    goal: str | None = None
    status: str = "fixed"
    note: str | None = None
    band: tuple[float, ...] | None = None
    expected: ExpectedMetrics | None = None
    tuned_on: TunedOn = field(default_factory=TunedOn)
    flags: str | None = optional(None)
    histogram: HistogramRecord | None = optional(None)
    review_goal: str | None = optional(None)
    small_slices: tuple[str, ...] = optional(())
    unmet_at: tuple[UnmetPlace, ...] | None = optional(None)
    checksum: str | None = optional(None)
    edited: bool = optional(False)
    calibration: CalibrationRecord | None = optional(None)

    def __bool__(self) -> bool:
        """Return True, since every record has a status. This is asked of every label after every move."""
        return True

    def is_unmet(self, level: str = "flag", slice_name: str | None = None) -> bool:
        """Return whether tuning failed to meet the goal of one cut. The arguments are the fields of `UnmetPlace`."""
        return self.status == "unmet" and (self.unmet_at is None or UnmetPlace(level, slice_name) in self.unmet_at)

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        """Build the record from a label's JSON object.

        `loaded_keys` is cleared, so that `to_dict` writes the keys in `_ALWAYS_IN_A_LABEL` even if the object lacked
        them.
        """
        record = super().from_dict(document)
        object.__setattr__(record, "loaded_keys", None)
        return record

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the record in the layout of the first release, which does not depend on the classes above."""
        document = self.to_dict()
        return {key: document.pop(key) for key in _ALWAYS_IN_A_LABEL} | {"more": document}

    def __setstate__(self, state: dict[str, Any]) -> None:
        document = {key: state[key] for key in _ALWAYS_IN_A_LABEL} | dict(state["more"])
        vars(self).update(vars(self.from_dict(document)))


@dataclass(frozen=True)
class PopulationRecord(JsonRecord):
    """The names of the columns that hold the rows' groups, weights and amounts, and the prevalence to assume.

    `prevalence` is one number for all labels, or a mapping from each label's name to a number.
    """

    groups: str | None = None
    weight: str | None = None
    amount: str | None = None
    prevalence: Mapping[str, float] | float | None = None


@dataclass(frozen=True, kw_only=True)
class WorkspaceRecord(JsonRecord):
    """The controls of the dashboard when the file was exported, from which the user can resume.

    Attributes:
        goal, own_goals, review: The common goal, the goals of single labels by name, and the goal of the review cut.
        confidence, shared, method, seed: The settings for the next tuning.
        global_thresholds: The global threshold for flagging, and then the one for review if there is one.
        pinned: The labels whose own threshold happens to equal the global one, but must not move with it.
        locked: The labels that tuning must not move.
        population: The weights and the prevalence that were in use.
    """

    JSON_KEYS = {"global_thresholds": "global"}

    goal: str = "f1"
    own_goals: Mapping[str, str]
    review: str | None = None
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"
    seed: int = 0
    global_thresholds: tuple[float, ...] | None = None
    pinned: tuple[str, ...] = ()
    locked: tuple[str, ...]
    population: PopulationRecord = field(default_factory=PopulationRecord)


@dataclass(frozen=True)
class TuningSettings(JsonRecord):
    """The arguments that `tune` was called with, under the file's key "tuning". Hand-set thresholds have no `method`.

    The fields from `groups` to `prevalence` are those of `PopulationRecord`.
    """

    method: str | None = optional(None)
    shared: bool | None = optional(None, written_with=("method",))
    confidence: float | None = optional(None, written_with=("method",))
    seed: int | None = optional(None, written_with=("method",))
    groups: str | None = optional(None, written_with=_WITH_POPULATION)
    weight: str | None = optional(None, written_with=_WITH_POPULATION)
    amount: str | None = optional(None, written_with=_WITH_POPULATION)
    prevalence: Mapping[str, float] | float | None = optional(None, written_with=_WITH_POPULATION)
    workspace: WorkspaceRecord | None = optional(None)


@dataclass(frozen=True)
class TuningData(JsonRecord):
    """Facts about the tuning rows, under the file's key "data".

    Attributes:
        rows, fingerprint: The number of rows, and a hash that recognises the same scores and truth.
        uncorrected: If true labels were corrected, the fingerprint of the data without the corrections.
        in_review: The share of rows that went to review.
        column: The name of the score column, if there was only one.
        matching: How predicted spans were matched to true ones.
        weights: The total weight of all rows, and that of the positives.
        digests: Short hashes that recognise the same amounts and groups, under the keys "amount" and "groups".
        sample: True if the rows came from `cutline sample`, and the name of the weight column does not show it.
    """

    rows: int | None = optional(None)
    fingerprint: str | None = optional(None)
    in_review: float | None = optional(None)
    column: str | None = optional(None)
    matching: str | None = optional(None)
    weights: tuple[float, ...] | None = optional(None)
    sample: bool = optional(False)
    digests: Mapping[str, str] | None = optional(None)
    uncorrected: str | None = optional(None)


@dataclass(frozen=True)
class _FindingKeys(JsonRecord):
    """The keys that a finding in a file must have. This class is used only to validate them."""

    code: str
    message: str
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class LoadedFinding(Finding):
    """A finding from a file. It equals any `Finding` with the same fields, and is written again as it was read."""

    document: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "LoadedFinding":
        _FindingKeys.from_dict(stored)
        return cls(**vars(Finding.from_dict(stored)), document=stored)

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(dict(self.document)) if self == Finding.from_dict(self.document) else super().to_dict()

    def __eq__(self, other: object) -> bool:
        return Finding(self.code, self.message, self.labels, self.severity) == other

    def __hash__(self) -> int:
        return super().__hash__()


@dataclass(frozen=True)
class Record:
    """Everything in a thresholds file except the rule: how the thresholds were tuned, and what to expect of them.

    Attributes:
        labels: One record for each label, in the rule's order.
        expected: The estimates for all labels together.
        settings, data: How, and on which rows, the thresholds were tuned.
        reading: The options that the user gave for reading those rows.
        findings: What the user should know about the tuning.
        extra: The file's top-level keys that this release does not know.
    """

    labels: tuple[LabelRecord, ...]
    expected: Expected = field(default_factory=Expected)
    settings: TuningSettings = field(default_factory=TuningSettings)
    reading: ReadOptions = NO_OPTIONS
    data: TuningData = field(default_factory=TuningData)
    findings: tuple[Finding, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def column(self) -> str | None:
        """The name of the only score column of the tuning data, if it had one."""
        return self.data.column or self.reading.column

    def to_dict(self) -> dict[str, Any]:
        """Return the file's top-level keys that hold the record. `labels` is left for `to_document` to write."""
        reading = self.reading.to_dict()
        return {
            "expected": self.expected.to_dict(),
            "tuning": self.settings.to_dict(),
            **({"reading": reading} if reading else {}),
            "findings": [finding.to_dict() for finding in self.findings],
            "data": self.data.to_dict(),
            **self.extra,
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], labels: tuple[LabelRecord, ...]) -> Self:
        """Build the record from the keys that `to_dict` gives. Raise `DecodeError` if one does not fit."""
        extra = dict(document)

        def take(key: str, annotation: Any, default: Any) -> Any:
            return decoded_at(key, decoder_for(annotation), extra.pop(key, default))

        return cls(
            labels,
            expected=take("expected", Expected, {}),
            settings=take("tuning", TuningSettings, {}),
            reading=take("reading", ReadOptions, {}),
            data=take("data", TuningData, {}),
            findings=take("findings", tuple[LoadedFinding, ...], ()),
            extra=extra,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the record in the layout of the first release, which does not depend on the classes above."""
        state = {"labels": self.labels, "reading": {}, **self.to_dict()}
        state["settings"], state["findings"] = state.pop("tuning"), tuple(state["findings"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        document = dict(state)
        labels, document["tuning"] = document.pop("labels"), document.pop("settings")
        vars(self).update(vars(self.from_dict(document, labels)))
