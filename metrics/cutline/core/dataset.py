"""What every task offers. Tasks differ in the cells that they rank, and nowhere else."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.parallel import spread
from cutline.core.ranking import Ranking, SortedScores
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.scale import Scale, floored

TASKS = ("multilabel", "binary", "multiclass", "spans")


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    labels: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "labels": list(self.labels)}


@dataclass(frozen=True)
class Cells:
    """One label's decisions: the row of each, its score (-inf: never flagged) and truth (1, 0; -1: unknown)."""

    rows: Array
    scores: Array
    truth: Array


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Dataset:
    task: str
    kind: str | None  # of the scores as given; None when there are none
    scale: Scale
    names: tuple[str, ...]
    rows: int
    named: bool = True  # False when the names were made up, so that labels can only match by position
    open_labels: bool = False  # True when the labels are just those that happened to occur
    default: float = 0.5
    columns: Mapping[str, Any] = field(default_factory=dict)  # ids, texts and the like, one value a row
    id_column: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)  # how the input was read, for showing
    notes: tuple[Finding, ...] = ()
    memo: dict[Any, Any] = field(default_factory=dict, init=False)  # costly results that other modules keep

    has_rows: ClassVar[bool] = True
    has_negatives: ClassVar[bool] = True
    unit: ClassVar[str] = "rows"

    def cells(self, label: int) -> Cells:
        raise NotImplementedError

    def rank(self, rows: Array | None = None, weights: Array | None = None, amounts: Array | None = None) -> Ranking:
        """Rank the rows where the mask `rows` is true. `weights` weigh every cell; `amounts` weigh only positives."""
        return self._rank_cells(self.cells, rows, weights, amounts)

    def _rank_cells(self, cells_of: Any, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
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

        return Ranking.of(self.scale, spread(rank_label, range(len(self.names)), self.rows * len(self.names)))

    @cached_property
    def ranking(self) -> Ranking:
        """What thresholds act on."""
        return self.rank()

    @property
    def curve_ranking(self) -> Ranking:
        """What ROC-AUC, average precision and their curves come from."""
        return self.ranking

    def weighted_areas(self, weights: Array, ranking: Ranking) -> Array:
        """`areas` under row weights, given the decisions' `ranking` under them."""
        return ranking.areas

    @property
    def areas(self) -> Array:
        """ROC-AUC and average precision, 2 x labels; NaN where undefined."""
        return self.curve_ranking.areas

    def as_kind(self, kind: str) -> Self:
        """These rows read as another kind of score, if their own kind was only a guess."""
        return self

    def flags(self, cells: Cells, cuts: Any) -> Array:
        return np.asarray(cells.scores > floored(self.scale.effective(cuts), cells.scores.dtype))

    def tally(
        self, cuts: Array, buckets: Array, size: int, weights: Array | None = None, labels: Sequence[int] | None = None
    ) -> Counts:
        """Counts, buckets x labels, where `buckets` gives each row's. `cuts` is labels, or buckets x labels."""

        def tally_label(label: int) -> Array:
            cells, cut = self.cells(label), cuts[..., label]
            bucket = buckets if cells.rows is self.every_row else buckets[cells.rows]
            limit = floored(self.scale.effective(cut), cells.scores.dtype)
            outcome = (cells.truth + 1) * 2 + (cells.scores > (limit[bucket] if limit.ndim else limit))
            weight = None if weights is None else weights[cells.rows]
            return np.bincount(bucket * 6 + outcome, weight, 6 * size).reshape(size, 6)

        labels = range(len(self.names)) if labels is None else labels
        table = np.stack(spread(tally_label, labels, self.rows * len(labels)), axis=-1)
        return Counts(table[:, 5], table[:, 3], table[:, 4], table[:, 2])

    @cached_property
    def every_row(self) -> Array:
        return np.arange(self.rows)

    def index(self, name: object) -> int:
        if str(name) not in self.positions:
            raise InputError(f"there is no label {quoted(name)}. The labels are {listing(self.names, 12)}.")
        return self.positions[str(name)]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def column(self, source: Any) -> Array:
        """One value a row: the kept column that `source` names, or `source` itself."""
        self.need_rows("A column")
        if isinstance(source, str):
            if source not in self.columns:
                others = f"The other columns are {listing(self.columns, 12)}" if self.columns else "None was saved"
                raise InputError(f"there is no column {quoted(source)} beside the scores and truth. {others}.")
            source = self.columns[source]
        values = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
        if values.shape != (self.rows,):
            raise InputError(f"one value for each of the {self.rows:,} rows is needed, not shape {values.shape}.")
        return values

    def weights(self, source: Any) -> Array | None:
        if source is None:
            return None
        what, values = quoted(source) if isinstance(source, str) else "the weights", self.column(source)
        try:
            weights = values.astype(np.float64)
        except (TypeError, ValueError):
            raise InputError(f"{what} must hold numbers to weigh rows. Choose another column.") from None
        bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
        if len(bad):
            raise InputError(f"{what} is {weights[bad[0]]:g} in row {bad[0] + 1}. A weight is a number, 0 or more.")
        if not weights.any():
            raise InputError(f"{what} is 0 in every row. Choose another column.")
        return weights

    def need_rows(self, what: str) -> None:
        if not self.has_rows:
            raise InputError(f"{what} needs the rows, and a summary holds only counts. Open one of its shards instead.")

    def described(self, notes: Sequence[Finding] = (), **reading: Any) -> Self:
        return replace(self, reading={**self.reading, **reading}, notes=(*self.notes, *notes))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names and of each label's counts at fixed cuts. The order of rows does not change it."""
        cuts = self.scale.from_log_odds(np.linspace(-12, 12, 49))
        counts, areas = self.ranking.counts(cuts[:, None]), np.nan_to_num(self.areas).round(10)
        digest = hashlib.sha256("\0".join(self.names).encode(errors="replace"))
        for part in (*counts, areas):
            digest.update(np.asarray(part, "<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"
