"""Scores beside their truth. Tasks differ in the cells that they rank, and in the few methods that say so."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Array, as_array
from cutline.data.population import SAMPLE_WEIGHT, Column, Population, checked_weights, negative_factors
from cutline.data.reading import Reading
from cutline.data.truth import ClassCodes, NoTruthError
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.measures.confusion import Confusion
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import Metric
from cutline.measures.ranking import Ranking, SortedScores
from cutline.messages import Option
from cutline.parallel import parallel_map
from cutline.phrases import listing, quoted
from cutline.rule.scale import Scale, exceeds
from cutline.rule.spec import ScoreSpec

NOTES_THAT_COUNT = ("unknown-truth", "unmatched-rows", "ill-formed-spans", "misaligned-spans")


@dataclass(frozen=True)
class Cells:
    """One label's decisions: the row of each, its score (-inf: never flagged) and truth (1, 0; -1: unknown)."""

    rows: Array
    scores: Array
    truth: Array


@dataclass(frozen=True, eq=False)
class RowCuts:
    """The cuts that each row meets: line `line_of_row[row]` of `table`, which is lines x labels; or its only line."""

    table: Array
    line_of_row: Array | None = None

    @classmethod
    def for_all(cls, cuts: Array) -> "RowCuts":
        return cls(np.asarray(cuts)[None])

    def flags(self, scale: Scale, scores: Array, labels: Any, rows: Any) -> Array:
        """Which `scores` pass. `labels` and `rows` index where each one stands, and broadcast to their shape."""
        if self.line_of_row is None:
            return scale.flags(scores, self.table[0, labels])
        if np.ndim(labels) == 0:
            return exceeds(scores, scale.limits(self.table[:, labels], scores.dtype)[self.line_of_row[rows]])
        return exceeds(scores, scale.limits(self.table, scores.dtype)[self.line_of_row[rows], labels])


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Dataset:
    spec: ScoreSpec
    scale: Scale
    rows: int
    default: float = 0.5
    columns: Mapping[str, Any] = field(default_factory=dict)  # ids, texts and the like, one value a row
    id_column: str | None = None
    reading: Reading = field(default_factory=Reading)
    notes: tuple[Finding, ...] = ()
    population: Population = field(default_factory=Population)
    original: "Self | None" = None  # set by `with_population`

    has_truth: ClassVar[bool] = True
    has_rows: ClassVar[bool] = True  # a summary has only counts
    has_negatives: ClassVar[bool] = True  # spans have no true negatives
    has_spans: ClassVar[bool] = False
    has_score_matrix: ClassVar[bool] = False  # a score for every row and label
    unit: ClassVar[str] = "rows"

    # What the scores are

    @property
    def task(self) -> str:
        assert self.spec.task is not None
        return self.spec.task

    @property
    def kind(self) -> str | None:
        """Of the scores as given; None when there are none."""
        return self.spec.kind

    @property
    def names(self) -> tuple[str, ...]:
        return self.spec.names

    @property
    def named(self) -> bool:
        return self.spec.named

    @property
    def open_labels(self) -> bool:
        return self.spec.open_labels

    @property
    def has_exclusive_labels(self) -> bool:
        """Whether each row has one class (multi-class). Only its top class can be flagged, or else it abstains."""
        return self.task == "multiclass"

    @property
    def has_label_sets(self) -> bool:
        """Whether a row can have any number of the labels (multi-label)."""
        return self.task == "multilabel"

    @property
    def has_independent_scores(self) -> bool:
        """Whether each label's score is a yes-or-no answer of its own (binary and multi-label)."""
        return not self.has_exclusive_labels and not self.has_spans

    @property
    def allows_review(self) -> bool:
        """Whether a rule can have a review threshold. A multi-class rule already abstains on doubtful rows."""
        return not self.has_exclusive_labels

    def supports(self, metric: Metric) -> bool:
        """Return whether `metric` has a meaning here. Some metrics need truth, and some need true negatives."""
        return (self.has_truth or not metric.needs_truth) and (self.has_negatives or not metric.needs_negatives)

    def need_truth(self) -> None:
        """Refuse a dataset that has no truth."""
        if self.has_truth:
            return
        if self.has_rows:
            cause, remedy = "these scores have no truth", "If they do have truth, name its column with "
        else:
            cause, remedy = "this summary is of scores with no truth", "If the shards have truth, summarize them with "
        uses = "They can be checked, sampled, or tuned for a budget such as flagged<=3%."
        raise NoTruthError(f"{cause}. {uses} {remedy}", Option("truth_column"), ".")

    def matched(self, overlap: bool) -> Self:
        """Return this dataset with spans matched exactly or by overlap. It changes nothing for other tasks."""
        return self

    def with_spec(self, **changes: Any) -> Self:
        """With other names, or other facts that leave the ranked scores as they are."""
        original = self.original and self.original.with_spec(**changes)
        return replace(self, spec=replace(self.spec, **changes), original=original)

    def with_reading(self, notes: Sequence[Finding] = (), **reading: Any) -> Self:
        original = self.original and self.original.with_reading(notes, **reading)
        return replace(self, reading=replace(self.reading, **reading), notes=(*self.notes, *notes), original=original)

    def read_as(self, spec: ScoreSpec) -> Self:
        """These rows with the kind of score and the positive class of `spec`, as `ScoreSpec.align` gives it."""
        if spec == self.spec:
            return self
        if spec not in self._other_readings:
            other = self.unweighted._read_as(spec)
            self._other_readings[spec] = other if self.unweighted is self else other.with_population(self.population)
        return self._other_readings[spec]

    @cached_property
    def _other_readings(self) -> dict[ScoreSpec, Self]:
        return {}

    def _read_as(self, spec: ScoreSpec) -> Self:
        """This serves a dataset that guessed nothing, such as a summary: its counts stay as they are."""
        assert replace(spec, tie_order=self.spec.tie_order) == self.spec
        return self

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        """The question to ask before `read_as`, if the scores plainly are not of that kind."""
        return None

    def index(self, name: object) -> int:
        if str(name) not in self.positions:
            raise InputError(f"there is no label {quoted(name)}. The labels are {listing(self.names, 12)}.")
        return self.positions[str(name)]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    # Rows and their other columns

    @cached_property
    def every_row(self) -> Array:
        return np.arange(self.rows)

    def need_rows(self, what: str) -> None:
        if not self.has_rows:
            raise InputError(f"{what} needs the rows, and a summary holds only counts. Open one of its shards instead.")

    def column(self, source: Column) -> Array:
        """One value a row: the kept column that `source` names, or `source` itself."""
        self.need_rows("A column")
        return column_of(self.columns, self.rows, source)

    def subset(self, picked: Any) -> Self:
        """Return some rows as a dataset. `picked` is a mask, a slice, or positions in any order."""
        self.need_rows("Picking rows")
        rows, whole = _row_positions(picked, self.rows), self.unweighted
        return replace(
            whole,
            rows=len(rows),
            columns={name: values_at(values, rows) for name, values in self.columns.items()},
            notes=tuple(map(_note_about_all_rows, self.notes)),
            **whole._fields_for_rows(rows),
        ).with_population(self.population)

    def _fields_for_rows(self, rows: Array) -> dict[str, Any]:
        """Return the fields that hold the scores and the truth, for these row positions only."""
        raise NotImplementedError

    # Whom the rows stand for

    def with_population(self, population: Population) -> Self:
        """These rows, reweighted in every ranking, count, curve and matrix. It replaces any earlier population.

        A sample's rows never stand for themselves: without another weight, they take their own.
        """
        if population.weight is None and SAMPLE_WEIGHT in self.columns:
            population = replace(population, weight=SAMPLE_WEIGHT)
        if population.is_plain:
            return self.unweighted
        if population.shares and not self.has_negatives:
            raise InputError("spans have no true negatives, so they have no prevalence to change.")
        reweighted = replace(self.unweighted, population=population, original=self.unweighted)
        for part in ("weights", "amounts", "_shares", "group_of_row"):  # bad input is refused here, not at first use
            getattr(reweighted, part)
        return reweighted

    @property
    def unweighted(self) -> Self:
        """These rows standing for themselves. Intervals and promises rest on its counts."""
        return self.original or self

    def _weights_from(self, source: Column | None) -> Array | None:
        if source is None:
            return None
        return checked_weights(self.column(source), quoted(source) if isinstance(source, str) else "the weights")

    @cached_property
    def weights(self) -> Array | None:
        """In a sample, another column of weights multiplies the sample's own."""
        source = self.population.weight
        weights, is_another_column = self._weights_from(source), isinstance(source, str) and source != SAMPLE_WEIGHT
        if weights is not None and is_another_column and SAMPLE_WEIGHT in self.columns:
            weights = weights * checked_weights(self.column(SAMPLE_WEIGHT), quoted(SAMPLE_WEIGHT))
        return weights

    @cached_property
    def amounts(self) -> Array | None:
        return self._weights_from(self.population.amount)

    @cached_property
    def group_of_row(self) -> Array | None:
        """Numbered from 0. A row with no group is a group of its own."""
        if self.population.groups is None:
            return None
        groups = ClassCodes.of(self.column(self.population.groups))
        alone = groups.codes < 0
        return np.where(alone, len(groups.names) + np.cumsum(alone) - 1, groups.codes).astype(np.int64)

    @cached_property
    def _shares(self) -> Array | None:
        """Each label's stated prevalence, or NaN."""
        given = self.population.shares
        if not given:
            return None
        shares = np.full(len(self.names), float(given.pop("*", np.nan)))
        shares[[self.index(name) for name in given]] = list(given.values())
        return shares

    @cached_property
    def negative_factors(self) -> Array | None:
        """How much each label's negatives weigh, beyond their rows' weights, to give the stated prevalence."""
        if self._shares is None:
            return None
        ranking = self._ranking_by_weight
        return negative_factors(ranking.positives.total, ranking.negatives.total, self._shares)

    # Rankings

    def cells(self, label: int) -> Cells:
        raise NotImplementedError

    def scored_cells(self, label: int) -> Cells:
        """`cells`, with a score also where the task would never flag it. Curves and calibration come from these."""
        return self.cells(label)

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        return self._rank_cells(self.cells, rows, weights, amounts)

    def _rank_cells(
        self, cells_of: Callable[[int], Cells], rows: Array | None, weights: Array | None, amounts: Array | None
    ) -> Ranking:
        if amounts is not None and weights is None:
            weights = np.ones(self.rows)
        positive_weights = weights if amounts is None or weights is None else weights * amounts

        def rank_label(label: int) -> tuple[SortedScores, SortedScores]:
            cells = cells_of(label)
            truth = cells.truth if rows is None else np.where(rows[cells.rows], cells.truth, -1)
            positives, negatives = (
                SortedScores.of(cells.scores[side], None if weight is None else weight[cells.rows[side]])
                for side, weight in ((truth == 1, positive_weights), (truth == 0, weights))
            )
            return positives, negatives

        return Ranking.of(self.scale, parallel_map(rank_label, range(len(self.names)), self.rows * len(self.names)))

    def rank(self, rows: Array | None = None, by_amount: bool = False) -> Ranking:
        """Rank the rows where the mask `rows` is true. If `by_amount`, a positive also weighs its row's amount."""
        ranking = self._rank(rows, self.weights, self.amounts if by_amount else None)
        return ranking.with_negatives_times(self.negative_factors)

    def rankings_without_a_fold(self) -> Iterator[Ranking]:
        """For a dataset that has no rows to deal into folds: the ranking without each of the folds that it stores."""
        raise NotImplementedError

    @cached_property
    def _ranking_by_weight(self) -> Ranking:
        if self.original is not None and self.weights is None:
            return self.original.ranking
        return self._rank(None, self.weights, None)

    @cached_property
    def ranking(self) -> Ranking:
        """What thresholds act on."""
        return self._ranking_by_weight.with_negatives_times(self.negative_factors)

    @cached_property
    def ranking_by_amount(self) -> Ranking:
        """`ranking`, in which a positive also weighs the amount at stake. Costs come from it."""
        return self.ranking if self.amounts is None else self.rank(by_amount=True)

    @property
    def curve_ranking(self) -> Ranking:
        """What ROC-AUC, average precision and their curves come from."""
        return self.ranking

    @property
    def areas(self) -> Array:
        """ROC-AUC and average precision, 2 x labels; NaN where undefined."""
        return self.curve_ranking.areas

    @property
    def area_errors(self) -> Array | None:
        """The most by which `areas` can be off; None where they are exact."""
        return None

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names and of each label's counts at fixed cuts. The order of rows does not change it."""
        return self.fingerprint_as(self.names, np.arange(len(self.names)))

    def fingerprint_as(self, names: Sequence[str], labels: Array) -> str:
        """The fingerprint that these `labels`, in this order and under these names, would have."""
        digest = hashlib.sha256("\0".join(names).encode(errors="replace"))
        for part in self.unweighted._fingerprinted:
            digest.update(np.ascontiguousarray(part[:, labels], "<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"

    @cached_property
    def _fingerprinted(self) -> list[Array]:
        cuts = self.scale.from_log_odds(np.linspace(-12, 12, 49))
        return [*self.ranking.counts(cuts[:, None]), np.nan_to_num(self.areas).round(10)]

    # Counting at cuts

    def flags(self, cuts: RowCuts, label: int, cells: Cells) -> Array:
        return cuts.flags(self.scale, cells.scores, label, cells.rows)

    def counts(self, cuts: RowCuts) -> Counts:
        if cuts.line_of_row is None:
            return self.ranking.counts(cuts.table[0])
        return self.tally(cuts, np.zeros(self.rows, np.int64), 1)[0]

    def tally(
        self, cuts: RowCuts, buckets: Array, size: int, labels: Sequence[int] | None = None, by_amount: bool = False
    ) -> Counts:
        """Counts, buckets x labels, where `buckets` gives each row's. `by_amount` is as for `rank`."""

        def tally_label(label: int) -> Array:
            cells = self.cells(label)
            bucket = buckets if cells.rows is self.every_row else buckets[cells.rows]
            outcome = (cells.truth + 1) * 2 + self.flags(cuts, label, cells)
            weight = None if self.weights is None else self.weights[cells.rows]
            if by_amount and self.amounts is not None:
                weight = np.where(cells.truth == 1, self.amounts[cells.rows], 1) * (1 if weight is None else weight)
            return np.bincount(bucket * 6 + outcome, weight, 6 * size).reshape(size, 6)

        labels = range(len(self.names)) if labels is None else labels
        table = np.stack(parallel_map(tally_label, labels, self.rows * len(labels)), axis=-1)
        counts = Counts(table[:, 5], table[:, 3], table[:, 4], table[:, 2])
        factors = self.negative_factors
        return counts if factors is None else counts.with_negatives_times(factors[list(labels)])

    def with_rows_as_total(self, counts: Counts, rows: float | Array | None = None) -> Counts:
        """Return counts whose total is the number of rows, as a flag rate or a cost per row needs.

        Only the counts of spans change. `rows` is the weight of the rows that were counted, if not all were.
        """
        return counts

    def row_weights(self) -> Array | None:
        """What each whole row stands for. A prevalence says that only where there is one label."""
        if self.negative_factors is None or len(self.names) > 1:
            return self.weights
        factors = np.where(self.cells(0).truth == 0, self.negative_factors[0], 1.0)
        return factors if self.weights is None else factors * self.weights

    def exact_match(self, cuts: RowCuts) -> float:
        """The share of rows with every known label right."""
        self.need_rows("The exact-match rate")
        wrong = np.zeros(self.rows, bool)
        for label in range(len(self.names)):
            cells = self.cells(label)
            mistaken = cells.truth == ~self.flags(cuts, label, cells)
            wrong[cells.rows[mistaken]] = True
        judged, weights = self._judged_rows(), self.row_weights()
        weights = np.ones(self.rows) if weights is None else weights
        return float(1 - ratio(weights[wrong].sum(), weights[judged].sum()))

    def _judged_rows(self) -> Array:
        return np.ones(self.rows, bool)

    def true_negatives(self, cuts: RowCuts, counts: Counts) -> dict[str, Array]:
        """Each label's true negatives, under the key that says what they are."""
        return {"tn": counts.tn}

    def accuracy(self, counts: Counts) -> Array:
        return counts.accuracy

    def in_macro(self, counts: Counts) -> Array:
        """The labels in a macro average. As in scikit-learn, a class in neither truth nor predictions is not."""
        occurs = counts.support + counts.flagged > 0
        return np.asarray(occurs if self.has_exclusive_labels and occurs.any() else np.ones(len(occurs), bool))

    def averages(self, counts: Counts) -> dict[str, dict[str, float]]:
        return counts.averages(self.in_macro(counts) if self.has_exclusive_labels else slice(None))

    def overall(self, counts: Counts) -> dict[str, float]:
        """The figures for the whole that follow from the counts and suit the task."""
        if self.has_exclusive_labels:
            return answer_figures(counts)
        total = counts.sum()
        return {"hamming_loss": float(ratio(total.fp + total.fn, total.total))}

    def confusion(self, cuts: RowCuts, tokens: bool = False) -> Confusion:
        """Which labels are mistaken for which. For spans, `tokens` counts tokens rather than entities."""
        self.need_rows("A label-against-label matrix")
        raise NotImplementedError

    def rows_in_cell(self, cuts: RowCuts, true: int, flagged: int, tokens: bool = False) -> Array:
        """The rows that one cell of `confusion` counts."""
        self.need_rows("A list of examples")
        raise NotImplementedError

    # Rows for people to read

    def cell_details(self, label: int, picked: Array) -> dict[str, Any]:
        """Columns that say more about these of the label's `cells`."""
        return {}

    def row_details(self, rows: Array) -> dict[str, Any]:
        """Columns that say more about these rows, beyond `columns`."""
        return {}

    def scores_of_rows(self, label: int, rows: Array) -> Array | None:
        """The label's ranked score in each of these rows, if a row has just one."""
        return None

    def as_understood(self, rows: Array, labels: int) -> dict[str, Any]:
        """Columns that show how these rows' scores and truth were read, for at most so many labels."""
        return {}


class Unlabelled:
    """The mixin of every dataset that has no truth.

    Its rankings keep all rows on the negative side, so that slices, weights, groups and summaries work as usual. Only
    `flagged` and `total` have a meaning in its counts. Ask `Dataset.supports` before computing a metric.
    """

    has_truth: ClassVar[bool] = False


def _row_positions(picked: Any, count: int) -> Array:
    given = np.arange(count)[picked] if isinstance(picked, slice) else as_array(picked)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise InputError("rows are picked with a mask of booleans, a slice, or a list of positions.")
    if given.dtype == bool and len(given) != count:
        raise InputError(f"a mask needs one value for each of the {count:,} rows, not {len(given):,}.")
    if given.dtype != bool and len(given) == count > 2 and np.isin(given, (0, 1)).all():
        raise InputError("a 0 or 1 for each row would pick rows 0 and 1 over and over. For a mask, add `== 1`.")
    rows = np.flatnonzero(given) if given.dtype == bool else given.astype(np.int64)
    if not len(rows):
        raise InputError("no rows were picked, so there is nothing to evaluate.")
    if len(beyond := rows[(rows < -count) | (rows >= count)]):
        raise InputError(f"there is no row {beyond[0]:,} among {count:,}, counting from 0.")
    return rows % count


def values_at(values: Any, rows: Array) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows].reset_index(drop=True)
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]


def _note_about_all_rows(note: Finding) -> Finding:
    suffix = " That was before these rows were picked."
    is_outdated = note.code in NOTES_THAT_COUNT and not note.message.endswith(suffix)
    return replace(note, message=note.message + suffix) if is_outdated else note


def column_of(columns: Mapping[str, Any], rows: int, source: Column) -> Array:
    if isinstance(source, str):
        if source not in columns:
            others = f"The other columns are {listing(columns, 12)}" if columns else "None was saved"
            raise InputError(f"there is no column {quoted(source)} beside the scores and truth. {others}.")
        source = columns[source]
    values = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
    if values.shape != (rows,):
        raise InputError(f"one value for each of the {rows:,} rows is needed, not shape {values.shape}.")
    return values


def answer_figures(counts: Counts) -> dict[str, float]:
    """For multi-class, where a row has one answer or abstains."""
    total = counts.sum()
    answered = {"coverage": ratio(total.flagged, total.support), "accuracy_when_answered": total.precision}
    return {key: float(value) for key, value in {"accuracy": total.recall, **answered}.items()}
