"""The base class of all datasets: scores with their truth, sorted once so that counting at any cut is fast.

A *cell* is one yes-or-no decision: a pair of a row and a label, or one span. Subclasses mainly differ in which cells
they have. A *ranked score* is a score in the form that cuts are compared with, where higher always means more positive
(see `ScoreSpec.ranked`). A *population* holds row weights and class balance (see `Population`).
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import Cells, Mistakes, RowCuts
from cutline.data.population import SAMPLE_WEIGHT, Column, Population, checked_weights, negative_factors
from cutline.data.reading import Reading
from cutline.data.row_values import column_of, numbered_name, row_positions, values_at
from cutline.data.truth import ClassCodes, NoTruthError
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.measures.confusion import Confusion
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import ACCURACY, COVERAGE, Metric
from cutline.measures.ranking import Ranking, SortedScores
from cutline.messages import Option
from cutline.parallel import parallel_map
from cutline.phrases import listing, quoted
from cutline.rule.names import positions_of
from cutline.rule.scale import Scale
from cutline.rule.spec import ScoreSpec

# The findings whose messages count rows, and so are out of date for a subset.
NOTES_THAT_COUNT = ("unknown-truth", "out-of-scope", "unmatched-rows", "ill-formed-spans", "misaligned-spans")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Dataset:
    """A model's scores on some rows, usually with their truth. It never changes, so it caches what it computes.

    Attributes:
        spec: What the scores are: the task, the kind of score and the labels.
        scale: How cuts compare with the ranked scores, and how they convert to thresholds.
        rows: The number of rows.
        default: The threshold that applies if nobody chooses one.
        columns: The other columns, such as ids and texts, each with one value a row.
        id_column: The name of the column that identifies the rows.
        reading: How the input was read.
        notes: The findings that came up while reading it.
        population: The weights, prevalence, amounts and groups that every count follows.
        original: The dataset before `with_population` was applied, or None if this one has no population.
    """

    spec: ScoreSpec
    scale: Scale
    rows: int
    default: float = 0.5
    columns: Mapping[str, Any] = field(default_factory=dict)
    id_column: str | None = None
    reading: Reading = field(default_factory=Reading)
    notes: tuple[Finding, ...] = ()
    population: Population = field(default_factory=Population)
    original: "Self | None" = None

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
        """The kind of the scores as they were given, or None for spans that have no scores."""
        return self.spec.kind

    @property
    def names(self) -> tuple[str, ...]:
        return self.spec.names

    @property
    def named(self) -> bool:
        """Whether the labels have real names, and not made-up ones."""
        return self.spec.named

    @property
    def open_labels(self) -> bool:
        """Whether the labels are only those that happened to occur, so that other data may have more."""
        return self.spec.open_labels

    @property
    def has_exclusive_labels(self) -> bool:
        """Whether each row has at most one class (multi-class). A row is flagged for its top class, or for none."""
        return self.spec.classes_compete

    @property
    def has_label_sets(self) -> bool:
        """Whether a row can have any number of the labels (multi-label)."""
        return self.spec.allows_many_labels

    @property
    def has_independent_scores(self) -> bool:
        """Whether each label is decided from its own score alone, in every row (binary and multi-label)."""
        return not self.has_exclusive_labels and not self.has_spans

    @property
    def allows_review(self) -> bool:
        """Whether a rule can have a review threshold. A multi-class rule cannot, as it abstains on uncertain rows."""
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
        """Return a copy that matches spans by overlap, or exactly if `overlap` is false. Other tasks return `self`."""
        return self

    def with_spec(self, **changes: Any) -> Self:
        """Return a copy with these fields of `spec` replaced. The changes must not affect the ranked scores."""
        original = self.original and self.original.with_spec(**changes)
        return replace(self, spec=replace(self.spec, **changes), original=original)

    def with_reading(self, notes: Sequence[Finding] = (), **reading: Any) -> Self:
        """Return a copy with more `notes`, and with these fields of its `Reading` replaced."""
        original = self.original and self.original.with_reading(notes, **reading)
        return replace(self, reading=replace(self.reading, **reading), notes=(*self.notes, *notes), original=original)

    def read_as(self, spec: ScoreSpec) -> Self:
        """Return the same data, reinterpreted with the kind of score and the positive class in `spec`.

        `spec` comes from `ScoreSpec.align`, which matches the data to a rule. The result is cached.
        """
        if spec == self.spec:
            return self
        if spec not in self._other_readings:
            other = self.unweighted._read_as(spec)
            self._other_readings[spec] = other if self.unweighted is self else other.with_population(self.population)
        return self._other_readings[spec]

    @cached_property
    def _other_readings(self) -> dict[ScoreSpec, Self]:
        """The cache of `read_as`, by spec."""
        return {}

    def _read_as(self, spec: ScoreSpec) -> Self:
        """Compute the result of `read_as`. This default is for a dataset that cannot be reinterpreted."""
        assert replace(spec, tie_order=self.spec.tie_order) == self.spec
        return self

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        """Return an error if the scores clearly are not of the kind in `spec`, and otherwise None.

        An example is a rule for logits with scores that all lie from 0 to 1. The error asks the user which kind they
        are. Call this before `read_as`, and either raise the error or turn it into a warning.
        """
        return None

    def index(self, name: object) -> int:
        """Return the position of the label `name`, in any letter case if that is unambiguous. Refuse an unknown one."""
        position = (
            self.positions[str(name)] if str(name) in self.positions else positions_of([str(name)], self.names)[0]
        )
        if position < 0:
            raise InputError(f"there is no label {quoted(name)}. The labels are {listing(self.names, 12)}.")
        return position

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each label, by name."""
        return {name: position for position, name in enumerate(self.names)}

    # Rows and their other columns

    @cached_property
    def every_row(self) -> Array:
        """The row positions 0, 1, 2 and so on."""
        return np.arange(self.rows)

    def need_rows(self, what: str | Option) -> None:
        """Raise an error if this is a summary. `what` names the feature that needs rows, and begins the message."""
        if not self.has_rows:
            raise InputError(what, " needs the rows, and a summary holds only counts. Open one of its shards instead.")

    def column(self, source: Column) -> Array:
        """Return one value for each row: the column that `source` names, or the values in `source` itself."""
        self.need_rows(f"The column {quoted(source)}" if isinstance(source, str) else "A value for each row")
        return column_of(self.columns, self.rows, source)

    def with_column(self, name: str, values: Array) -> Self:
        """Return a copy with one more column. A saved column of the same name is renamed: "file" to "file (2)"."""
        other_name = numbered_name(name, self.columns)
        columns = {other_name if key == name else key: column for key, column in self.columns.items()}
        id_column = other_name if self.id_column == name else self.id_column
        return replace(self, columns={**columns, name: values}, id_column=id_column)

    def subset(self, picked: Any) -> Self:
        """Return some rows as a dataset. `picked` is a mask, a slice, or positions in any order."""
        self.need_rows("Picking rows")
        rows, whole = row_positions(picked, self.rows), self.unweighted
        return replace(
            whole,
            rows=len(rows),
            columns={name: values_at(values, rows) for name, values in self.columns.items()},
            notes=tuple(map(_note_about_all_rows, self.notes)),
            **whole._fields_for_rows(rows),
        ).with_population(self.population)

    def _fields_for_rows(self, rows: Array) -> dict[str, Any]:
        """Return the dataclass fields that hold the scores and the truth, restricted to these rows, for `subset`."""
        raise NotImplementedError

    # Row weights and class balance

    def with_population(self, population: Population) -> Self:
        """Return a copy that is weighted for `population`, which replaces any earlier population.

        Every ranking, count, curve and confusion matrix of the copy uses those weights. If `population` has no weights
        and the data is a sample from `cutline sample`, the sample's own column of weights is used. If it has no
        groups, those that were found while reading are used.
        """
        for option in ("weight", "amount", "groups"):
            if getattr(population, option) is not None:
                self.need_rows(Option(option))
        if population.groups is None and self.reading.groups in self.columns:
            population = replace(population, groups=self.reading.groups)
        if population.weight is None and SAMPLE_WEIGHT in self.columns:
            population = replace(population, weight=SAMPLE_WEIGHT)
        if population.is_plain:
            return self.unweighted
        if population.shares and not self.has_negatives:
            raise InputError("spans have no true negatives, so they have no prevalence to change.")
        if isinstance(population.prevalence, Mapping):  # record each label as this dataset spells it
            shares = population.shares.items()
            spelled = {name if name == "*" else self.names[self.index(name)]: share for name, share in shares}
            population = replace(population, prevalence=spelled)
        reweighted = replace(self.unweighted, population=population, original=self.unweighted)
        for part in ("weights", "amounts", "_shares", "group_of_row"):  # refuse bad input now, not at its first use
            getattr(reweighted, part)
        return reweighted

    @property
    def unweighted(self) -> Self:
        """This dataset with no population applied. Intervals and guarantees are computed from unweighted counts."""
        return self.original or self

    def _weights_from(self, source: Column | None) -> Array | None:
        """Return the validated weights in a column, or None if `source` is None."""
        if source is None:
            return None
        return checked_weights(self.column(source), quoted(source) if isinstance(source, str) else "the weights")

    @cached_property
    def weights(self) -> Array | None:
        """Each row's weight, or None. If the data is a sample, a named weight column is multiplied by its weights."""
        source = self.population.weight
        weights = self._weights_from(source)
        is_another_column = isinstance(source, str) and source != SAMPLE_WEIGHT
        if weights is not None and is_another_column and SAMPLE_WEIGHT in self.columns:
            weights = weights * checked_weights(self.column(SAMPLE_WEIGHT), quoted(SAMPLE_WEIGHT))
        return weights

    @cached_property
    def amounts(self) -> Array | None:
        """The amount at stake in each row, or None."""
        return self._weights_from(self.population.amount)

    @cached_property
    def group_of_row(self) -> Array | None:
        """Each row's group, numbered from 0, or None without groups. A row with a blank group is a group of its own."""
        if self.population.groups is None:
            return None
        groups = ClassCodes.of(self.column(self.population.groups))
        has_no_group = groups.codes < 0
        return np.where(has_no_group, len(groups.names) + np.cumsum(has_no_group) - 1, groups.codes).astype(np.int64)

    @cached_property
    def _shares(self) -> Array | None:
        """The prevalence that the user gave for each label (NaN for a label with none), or None if none was given."""
        given = self.population.shares
        if not given:
            return None
        shares = np.full(len(self.names), float(given.pop("*", np.nan)))
        shares[[self.index(name) for name in given]] = list(given.values())
        return shares

    @cached_property
    def negative_factors(self) -> Array | None:
        """For each label, the factor by which its negatives are weighted to reach the population's prevalence.

        It is None if the population has no prevalence.
        """
        if self._shares is None:
            return None
        ranking = self._ranking_by_weight
        return negative_factors(ranking.positives.total, ranking.negatives.total, self._shares)

    # Rankings

    def cells(self, label: int) -> Cells:
        """Return the cells of the label at this position. A cell that can never be flagged has the score -inf."""
        raise NotImplementedError

    def scored_cells(self, label: int) -> Cells:
        """Return the label's cells with the model's real scores, for curves and calibration.

        This differs from `cells` only for multi-class data, where `cells` gives -inf to all but a row's top class.
        """
        return self.cells(label)

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        """Sort each label's scores, before any prevalence is applied. The arguments are those of `_rank_cells`."""
        return self._rank_cells(self.cells, rows, weights, amounts)

    def _rank_cells(
        self, cells_of: Callable[[int], Cells], rows: Array | None, weights: Array | None, amounts: Array | None
    ) -> Ranking:
        """Sort the scores of each label's positives and negatives. `cells_of` returns the cells of a label.

        `rows` is a mask of the rows to include, or None for all. `weights` and `amounts` have one value for each row,
        or are None. The amounts multiply the weights of the positives only.
        """
        if amounts is not None and weights is None:
            weights = np.ones(self.rows)
        positive_weights = weights if amounts is None or weights is None else weights * amounts

        def rank_label(label: int) -> tuple[SortedScores, SortedScores]:
            cells = cells_of(label)
            truth = cells.truth if rows is None else np.where(rows[cells.rows], cells.truth, -1)
            positives, negatives = (
                SortedScores.of(cells.scores[mask], None if weight is None else weight[cells.rows[mask]])
                for mask, weight in ((truth == 1, positive_weights), (truth == 0, weights))
            )
            return positives, negatives

        return Ranking.of(self.scale, parallel_map(rank_label, range(len(self.names)), self.rows * len(self.names)))

    def rank(self, rows: Array | None = None, by_amount: bool = False) -> Ranking:
        """Return the `ranking` of only the rows where the mask `rows` is true, or of all rows if it is None.

        With `by_amount`, each positive is also weighted by its amount.
        """
        ranking = self._rank(rows, self.weights, self.amounts if by_amount else None)
        return ranking.with_negatives_times(self.negative_factors)

    def rankings_without_a_fold(self) -> Iterator[Ranking]:
        """For each cross-validation fold, yield the ranking of all other folds. Only a summary stores folds."""
        raise NotImplementedError

    @cached_property
    def _ranking_by_weight(self) -> Ranking:
        """The ranking with the row weights applied, but not yet the prevalence."""
        if self.original is not None and self.weights is None:
            return self.original.ranking
        return self._rank(None, self.weights, None)

    @cached_property
    def ranking(self) -> Ranking:
        """Each label's sorted scores, from which the counts at any cut follow."""
        return self._ranking_by_weight.with_negatives_times(self.negative_factors)

    @cached_property
    def ranking_by_amount(self) -> Ranking:
        """The `ranking` in which each positive is also weighted by its amount. Costs are computed from it."""
        return self.ranking if self.amounts is None else self.rank(by_amount=True)

    @property
    def curve_ranking(self) -> Ranking:
        """The ranking from which ROC-AUC, average precision and their curves are computed."""
        return self.ranking

    @property
    def areas(self) -> Array:
        """ROC-AUC and average precision, as 2 x labels, with NaN where they are undefined."""
        return self.curve_ranking.areas

    @property
    def area_errors(self) -> Array | None:
        """The largest possible error of `areas`, in the same shape, or None if they are exact."""
        return None

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names and of each label's counts at fixed cuts. The order of rows does not change it."""
        return self.fingerprint_as(self.names, np.arange(len(self.names)))

    def fingerprint_as(self, names: Sequence[str], labels: Array) -> str:
        """Return the `fingerprint` of only the labels at the positions `labels`, as if they were called `names`."""
        digest = hashlib.sha256("\0".join(names).encode(errors="replace"))
        for part in self.unweighted._fingerprinted:
            digest.update(np.ascontiguousarray(part[:, labels], "<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"

    @cached_property
    def _fingerprinted(self) -> list[Array]:
        """The arrays that the fingerprint hashes: the four counts at 49 fixed cuts, and `areas`. Labels are axis 1."""
        cuts = self.scale.from_log_odds(np.linspace(-12, 12, 49))
        return [*self.ranking.counts(cuts[:, None]), np.nan_to_num(self.areas).round(10)]

    # Counting at cuts

    def flags(self, cuts: RowCuts, label: int, cells: Cells) -> Array:
        """Return a mask of which of the label's `cells` are flagged."""
        return cuts.flags(self.scale, cells.scores, label, cells.rows)

    def counts(self, cuts: RowCuts) -> Counts:
        """Return each label's true positives, false positives, false negatives and true negatives at these cuts."""
        if cuts.line_of_row is None:
            return self.ranking.counts(cuts.table[0])
        return self.tally(cuts, np.zeros(self.rows, np.int64), 1)[0]

    def tally(
        self, cuts: RowCuts, buckets: Array, size: int, labels: Sequence[int] | None = None, by_amount: bool = False
    ) -> Counts:
        """Return the counts at `cuts` separately for each bucket, as buckets x labels.

        A bucket is any set of rows that the caller wants counted together, such as a slice or a group.

        Args:
            buckets: Each row's bucket, from 0 to `size` - 1.
            labels: The positions of the labels to count. By default, all are counted.
            by_amount: Whether a positive is also weighted by its amount.
        """

        def tally_label(label: int) -> Array:
            cells = self.cells(label)
            bucket = buckets if cells.rows is self.every_row else buckets[cells.rows]
            outcome = (cells.truth + 1) * 2 + self.flags(cuts, label, cells)  # 0, 1: unknown; 2 to 5: tn, fp, fn, tp
            weight = None if self.weights is None else self.weights[cells.rows]
            if by_amount and self.amounts is not None:
                weight = np.where(cells.truth == 1, self.amounts[cells.rows], 1) * (1 if weight is None else weight)
            return np.bincount(bucket * 6 + outcome, weight, 6 * size).reshape(size, 6)

        labels = range(len(self.names)) if labels is None else labels
        table = np.stack(parallel_map(tally_label, labels, self.rows * len(labels)), axis=-1)
        counts = Counts(table[:, 5], table[:, 3], table[:, 4], table[:, 2])
        factors = self.negative_factors
        return counts if factors is None else counts.with_negatives_times(factors[list(labels)])

    def flags_by_row(self, cuts: RowCuts, truth: int | None = None) -> Array:
        """Return the number of flagged cells in each row. With `truth`, count only the cells that have that truth."""

        def is_counted(label: int, cells: Cells) -> Array:
            flags = self.flags(cuts, label, cells)
            return flags if truth is None else flags & (cells.truth == truth)

        return self._cells_by_row(is_counted)

    def truth_by_row(self, truth: int) -> Array:
        """Return the number of cells in each row that have this `truth`: 1, 0, or -1 for unknown."""
        return self._cells_by_row(lambda _, cells: cells.truth == truth)

    def _cells_by_row(self, is_counted: Callable[[int, Cells], Array]) -> Array:
        """Count cells in each row. `is_counted` takes a label and its cells, and returns a mask of them."""
        counted = np.zeros(self.rows, np.int32)
        for label in range(len(self.names)):
            cells = self.cells(label)
            np.add.at(counted, cells.rows[is_counted(label, cells)], 1)
        return counted

    def with_rows_as_total(self, counts: Counts, rows: float | Array | None = None) -> Counts:
        """Return `counts` with a total that equals the number of rows, as a flag rate or a cost per row needs.

        Only spans need this. They have no true negatives, so `tn` is set to whatever makes up the total. If `counts`
        covers only some rows, `rows` is the total weight of those rows.
        """
        return counts

    def row_weights(self) -> Array | None:
        """Return one weight for each row, or None if the rows are not weighted.

        With a single label, the weights include the reweighting for prevalence. With several labels they cannot,
        because that factor differs by label.
        """
        if self.negative_factors is None or len(self.names) > 1:
            return self.weights
        factors = np.where(self.cells(0).truth == 0, self.negative_factors[0], 1.0)
        return factors if self.weights is None else factors * self.weights

    def mistakes(self, cuts: RowCuts) -> Iterator[Mistakes]:
        """Yield the cells that are wrongly flagged or missed, in one or more batches."""
        for label in range(len(self.names)):
            cells = self.cells(label)
            wrong = np.flatnonzero(cells.truth == ~self.flags(cuts, label, cells))
            yield Mistakes(
                cells.rows[wrong], np.full(len(wrong), label), cells.scores[wrong], cells.truth[wrong], wrong
            )

    def exact_match(self, cuts: RowCuts) -> float:
        """Return the share of rows in which the decision is right for every label whose truth is known."""
        self.need_rows("The exact-match rate")
        wrong = np.zeros(self.rows, bool)
        for mistakes in self.mistakes(cuts):
            wrong[mistakes.rows] = True
        labelled, weights = self._labelled_rows(), self.row_weights()
        weights = np.ones(self.rows) if weights is None else weights
        return float(1 - ratio(weights[wrong].sum(), weights[labelled].sum()))

    def _labelled_rows(self) -> Array:
        """Return a mask of the rows whose truth is known for at least one label."""
        return np.ones(self.rows, bool)

    def true_negatives(self, cuts: RowCuts, counts: Counts) -> dict[str, Array]:
        """Return each label's true negatives under their JSON key, which is "tn", or "token_tn" for spans."""
        return {"tn": counts.tn}

    def accuracy(self, counts: Counts) -> Array:
        """Return each label's accuracy. For spans, it is computed without true negatives."""
        return ACCURACY.of(counts)

    def in_macro(self, counts: Counts) -> Array:
        """Return a mask of the labels that a macro average includes.

        As in scikit-learn, it leaves out a class that is in neither the truth nor the predictions.
        """
        occurs = counts.support + counts.flagged > 0
        return np.asarray(occurs if self.has_exclusive_labels and occurs.any() else np.ones(len(occurs), bool))

    def averages(self, counts: Counts) -> dict[str, dict[str, float]]:
        """Return the averages over the labels, as {average: {metric: value}}."""
        return counts.averages(self.in_macro(counts) if self.has_exclusive_labels else slice(None))

    def overall(self, counts: Counts) -> dict[str, float]:
        """Return the task's metrics over all labels: accuracy and coverage for multi-class, or else Hamming loss."""
        if not self.has_exclusive_labels:
            return {"hamming_loss": counts.hamming_loss}
        total, coverage = counts.sum(), float(COVERAGE.over_labels(COVERAGE.of(counts)))
        return {"accuracy": float(total.recall), "coverage": coverage, "accuracy_when_answered": float(total.precision)}

    def confusion(self, cuts: RowCuts, tokens: bool = False) -> Confusion:
        """Return which labels are mistaken for which. For spans, `tokens` counts tokens in place of entities."""
        self.need_rows("A label-against-label matrix")
        raise NotImplementedError

    def rows_in_cell(self, cuts: RowCuts, true: int, flagged: int, tokens: bool = False) -> Array:
        """Return the positions of the rows that are counted in the entry [true, flagged] of the `confusion` matrix."""
        self.need_rows("A list of examples")
        raise NotImplementedError

    # Rows for people to read

    def cell_details(self, label: int, picked: Array) -> dict[str, Any]:
        """Return extra columns for a table of examples. `picked` holds positions in the label's `cells`."""
        return {}

    def row_details(self, rows: Array) -> dict[str, Any]:
        """Return extra columns for a table of these rows, beyond those in `columns`."""
        return {}

    def scores_of_rows(self, label: int, rows: Array) -> Array | None:
        """Return the label's ranked score in each of `rows`. Spans give None, as a row can have many scores."""
        return None

    def preview_columns(self, rows: Array, labels: int) -> dict[str, Any]:
        """Return columns that show how the scores and truth of `rows` were read, for at most `labels` labels."""
        return {}


class Unlabelled:
    """The mixin of every dataset that has no truth.

    Such a dataset stores every row as a negative, so that slices, weights, groups and summaries work as usual. Only
    `flagged` and `total` have a meaning in its counts. Ask `Dataset.supports` before computing a metric.
    """

    has_truth: ClassVar[bool] = False


def _note_about_all_rows(note: Finding) -> Finding:
    """Adapt a finding for a subset. If its message gives a count, add that the count is from before the subset."""
    suffix = " That was before these rows were picked."
    is_outdated = note.code in NOTES_THAT_COUNT and not note.message.endswith(suffix)
    return replace(note, message=note.message + suffix) if is_outdated else note
