"""Apply a rule, or its calibration, to a batch of scores in a service."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.arrays import Array, as_array, precision_of
from cutline.errors import InputError
from cutline.messages import Option
from cutline.phrases import listing, quoted
from cutline.rule.batch import SPLIT_WORDS, batch_of, spans_of, spec_of_columns, starts_with_a_word_piece
from cutline.rule.rule import Rule
from cutline.rule.scale import FLAG_EVERYTHING, KINDS, Scale
from cutline.rule.spec import LIKE_LOGPROBS, MANY_SCORES, check_finite, check_range, guessed_kind, kind_in_doubt

if TYPE_CHECKING:
    from cutline.rule.calibrator import Calibrator

# Scores whose maximum lies just under 0 look like log-probabilities. In a small batch of logits that often happens by
# chance, so the warning needs at least `MANY_LOGPROBS` scores.
MANY_LOGPROBS, JUST_UNDER_ZERO = 200, -0.02
# The size limit of the cache of layouts. A service needs one or two, unless its column names keep changing.
MOST_LAYOUTS = 64


class Layout(NamedTuple):
    """A rule adapted to one form of input: a given number of score columns, with given names, kind and dtype.

    Attributes:
        rule: The rule, with its labels in the order of the input's columns and its cuts in the input's units.
        scale: The units and the precision of the input's scores.
        back: The indices that restore the original rule's label order. None if the order is the same.
        doubts: Warnings about what had to be assumed.
    """

    rule: Rule
    scale: Scale
    back: Array | None
    doubts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Decider:
    """Applies a rule to batches of scores. `tuned_column` names the score column that was tuned on, if known.

    Matching a batch's columns to the rule takes far longer than deciding a row, so each match is cached as a `Layout`.
    """

    rule: Rule
    tuned_column: str | None = None
    _layouts: dict[tuple[Any, ...], Layout] = field(default_factory=dict, init=False, repr=False)

    def passing(self, scores: Any, kind: str | None, by: Any, levels: tuple[int, ...]) -> list[Array]:
        """Return one boolean array for each of the `levels`, which says which scores are above that level's cut.

        A level is `FLAG` (the cut that flags a row) or `REVIEW` (the looser cut that sends it to a person). Each array
        has shape rows x labels, or one value for each span. The other arguments are those of `Thresholds.apply`.
        """
        if self.rule.spec.scores_spans:
            return self._passing_spans(scores, kind, by, levels)
        ranked, (rule, scale, back, _) = self._read_rows(scores, kind)
        slice_of_row = self.slice_of_rows(by, ranked.shape[1])
        passed = [rule.decide(ranked, scale, slice_of_row, level).T for level in levels]
        return passed if back is None else [flags[:, back] for flags in passed]

    def probabilities(self, calibrator: "Calibrator", scores: Any, kind: str | None) -> Array:
        """Return the probabilities that the rule's `calibrator` gives, as `Thresholds.probabilities` describes them."""
        if self.rule.spec.scores_spans:
            positions, ranked, scale = self._read_spans(scores, kind)
            labels = np.array(positions, np.int64)
            probabilities, doubts = calibrator.of_spans(labels, ranked, scale), calibrator.doubts(labels)
        else:
            ranked, layout = self._read_rows(scores, kind)
            probabilities, doubts = calibrator.probabilities(ranked, layout.scale, layout.back), calibrator.doubts()
        for doubt in doubts:
            _warn(doubt)
        return probabilities

    def rule_for(self, kind: str | None) -> Rule:
        """Return the rule for scores of this `kind`, or of the recorded kind, with its cuts converted as in `passing`.

        An export needs this. It is made before there are any scores, so it cannot guess their kind.
        """
        _check_kind(kind)
        spec = self.rule.spec
        if spec.scores_spans:
            given = replace(spec, kind=kind or spec.units, from_tokens=False, guessed=frozenset())
            aligned, places, _ = spec.align(given)
            return self.rule.for_labels(aligned, places)
        if (read_as := kind or spec.kind) is None:
            raise InputError(
                "these thresholds do not say what the scores are. Say so with ",
                Option("scores_are"),
                f", which is one of {listing(KINDS)}.",
            )
        return self._layout_for(spec.width, None, read_as, "float64").rule

    def _read_rows(self, scores: Any, kind: str | None) -> tuple[Array, Layout]:
        """Validate a batch, and return its ranked scores (labels x rows) with the `Layout` that they are in."""
        _check_kind(kind)
        values, columns = batch_of(scores, self.rule.spec, self.tuned_column)
        low, high = _range(values)
        read_as = kind or self._assumed_kind(low, high, values.size)
        key = values.shape[1], columns, read_as, values.dtype, bool(values.dtype.metadata)
        layout = self._layouts.get(key) or self._match_layout(key, precision_of(values))
        spec = layout.rule.spec
        check_finite(values, spec.column_names, read_as, low, high)
        check_range(read_as, low, high)
        for doubt in layout.doubts:
            _warn(doubt)
        if read_as == "probabilities" and high > 1:
            values = np.minimum(values, 1)
        return spec.ranked(values.T), layout

    def _assumed_kind(self, low: float, high: float, count: int) -> str:
        """Return the kind to read the scores as when the caller gave none. Warn if their range suggests another.

        `low`, `high` and `count` are the minimum, maximum and number of the scores. The kind is the one that the rule
        records. A plain {label: threshold} file records none, so then it is guessed.
        """
        recorded = self.rule.spec.kind
        if recorded is not None:
            if question := kind_in_doubt(recorded, low, high, count):
                _warn(f'{question.cause} read as logits. If they are not, add kind="probabilities".')
            elif doubt := self._range_warning(low, high, count):
                _warn(doubt)
            return recorded
        if not self._thresholds_are_probabilities:
            return "raw"
        if (guess := guessed_kind(low, high)) == "logits":
            _warn(
                "These thresholds do not say what the scores are, and some lie outside 0 to 1, so they are read as "
                'logits. A batch within 0 to 1 would not be: add kind="logits".'
            )
        return guess

    @cached_property
    def _thresholds_are_probabilities(self) -> bool:
        """Whether every threshold could be a probability. If not, a file that records no kind is for raw scores."""
        thresholds = self.rule.thresholds
        return bool((((thresholds >= 0) & (thresholds <= 1)) | (thresholds == FLAG_EVERYTHING)).all())

    def _range_warning(self, low: float, high: float, count: int) -> str | None:
        """Return a warning if the scores look like log-probabilities, or seem to be on another raw scale."""
        spec = self.rule.spec
        stop_just_under_zero = count >= MANY_LOGPROBS and JUST_UNDER_ZERO < high <= 0 and low < -1
        if stop_just_under_zero and spec.kind == "logits" and not spec.ends_in_a_softmax:
            return LIKE_LOGPROBS
        return self.rule.doubt_about_scale(low, high, count)

    def _match_layout(self, key: tuple[Any, ...], precision: str) -> Layout:
        """Build and cache the `Layout` for a cache `key`, which begins with (number of columns, their names, kind)."""
        width, columns, kind = key[:3]
        layout = self._layout_for(width, columns, kind, precision)
        if len(self._layouts) < MOST_LAYOUTS:
            self._layouts[key] = layout
        return layout

    def _layout_for(self, width: int, columns: tuple[str, ...] | None, kind: str, precision: str) -> Layout:
        given, assumed = spec_of_columns(self.rule.spec, width, columns, kind, kind_is_guessed=False)
        spec, places, doubts = self.rule.spec.align(given)
        in_order = np.array_equal(places, np.arange(len(places)))
        rule = self.rule.for_labels(spec, places)
        return Layout(rule, spec.scale(precision), None if in_order else np.argsort(places), (*assumed, *doubts))

    def slice_of_rows(self, by: Any, rows: int) -> Array | None:
        """Check the caller's `by` and return each row's slice number, or None if the rule has no slices."""
        rule = self.rule
        if by is None and not rule.slices:
            return None
        if by is None:
            column = f" ({quoted(rule.by)})" if rule.by else ""
            raise InputError(f"these thresholds differ by slice{column}. Give each row's with by=.")
        if not rule.slices:
            raise InputError("these thresholds have no slices, so by= would change nothing. Leave it out.")
        values = as_array(by)
        if values.shape not in ((), (rows,)):
            raise InputError(f"by= takes one value, or one for each of the {rows:,} rows, not shape {values.shape}.")
        if isinstance(by, str) and by == rule.by and by not in rule.slices:
            raise InputError(f"by= takes the values of the column {quoted(by)}, not its name.")
        slices = rule.slice_of(values.reshape(-1))
        if len(slices) >= MANY_SCORES and not slices.any():
            _warn(f"No value of by= is among the slices {listing(rule.slices)}, so every row takes the overall cuts.")
        return np.broadcast_to(slices, rows)

    def _passing_spans(self, spans: Any, kind: str | None, by: Any, levels: tuple[int, ...]) -> list[Array]:
        """Do the work of `passing` for a list of spans. Each span is compared with the cut of its entity type."""
        labels, ranked, scale = self._read_spans(spans, kind)
        slices = self.slice_of_rows(by, len(labels))
        cuts = self.rule.cuts_on(scale)[0 if slices is None else slices, :, labels]
        return [scale.flags(ranked, cuts[:, level]) for level in levels]

    def _read_spans(self, spans: Any, kind: str | None) -> tuple[list[int], Array, Scale]:
        """Validate a list of spans. Return each one's label in the rule, their ranked scores, and their scale."""
        _check_kind(kind)
        names, scores = spans_of(spans)
        recorded, (low, high) = self.rule.spec, _range(scores)
        if kind is None and (question := kind_in_doubt(recorded.units, low, high, len(scores))):
            _warn(f'{question.cause} read as logits. If they are not, add kind="probabilities".')
        if recorded.from_tokens and any(map(starts_with_a_word_piece, spans)):
            _warn(SPLIT_WORDS)
        types = tuple(dict.fromkeys(names))
        given = replace(recorded, kind=kind or recorded.units, from_tokens=False, names=types, open_labels=True)
        check_finite(scores[:, None], ["score"], given.kind, low, high)
        check_range(given.kind, low, high)
        if given.kind == "probabilities" and high > 1:
            scores = np.minimum(scores, 1)
        spec, places, _ = recorded.align(replace(given, guessed=frozenset()))
        position_of_type = dict(zip(types, places.tolist(), strict=True))
        return [position_of_type[name] for name in names], spec.ranked(scores), spec.scale()


def _check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise InputError(f"the kind of score is one of {listing(KINDS)}, not {quoted(kind)}.")


def _range(values: Array) -> tuple[float, float]:
    """Return the lowest and highest value, or NaN if there is a NaN. On one row, argmin is 5 times as fast as min."""
    return (values.item(values.argmin()), values.item(values.argmax())) if values.size else (0.0, 0.0)


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)
