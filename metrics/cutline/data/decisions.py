"""Applies thresholds to a dataset. All code that counts at thresholds starts from `Decisions`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array, ArrayLike, as_array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.data.population import GIVEN_AS_VALUES, SAMPLE_WEIGHT, Column, Population, Prevalence
from cutline.data.reading import MASKS, ROWS_RECUR
from cutline.data.truth import UNKNOWN_TRUTH
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.measures.confusion import Confusion
from cutline.measures.counts import Counts
from cutline.messages import Message, Option
from cutline.paths import URL
from cutline.phrases import counted, quoted
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.spec import LIKE_LOGPROBS
from cutline.rule.thresholds import Thresholds

ThresholdsLike = Thresholds | float | Mapping[str, float] | ArrayLike | os.PathLike[str] | None


@dataclass(frozen=True, eq=False)
class Decisions:
    """A rule together with the dataset that it is applied to. It gives the resulting flags and counts.

    Attributes:
        rule: The rule, converted to the dataset's units and label order.
        places: For each of the dataset's labels, its position in the rule as given, or -1 if that rule lacks it.
        slice_of_row: Each row's slice, as `Rule.slice_of` numbers them. None if the rule has no slices.
        doubts: Warning messages about what had to be assumed to match the rule to the data.
        question: An error that asks the user for the kind of score. It is set only if the scores clearly are not of the
            rule's kind, and `settled` raises it.
        is_as_stated: Whether the caller gave plain threshold values, and not a saved rule. The `thresholds` property
            then returns the rule's values without checking them against the cuts.
    """

    dataset: Dataset
    rule: Rule
    places: Array
    slice_of_row: Array | None = None
    doubts: tuple[str, ...] = ()
    question: AmbiguityError | None = None
    is_as_stated: bool = False

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        given: ThresholdsLike | Rule = None,
        by: Column | None = None,
        *,
        by_replaces_column: bool = False,
    ) -> "Decisions":
        """Apply thresholds, in any form that `evaluate` takes, to `dataset`.

        Args:
            by: The slice of each row, as values or as a column's name. It is needed only if the rule has slices and the
                dataset lacks the slice column that the rule records. If the rule records a column, a name in `by` does
                not replace it by default, because `evaluate` and `check` also use `by` to break down their results.
            by_replaces_column: Let a name in `by` replace the rule's missing column, as `apply` and `sample` do.
        """
        loaded = given if isinstance(given, Rule) else opened(given)
        if isinstance(loaded, Rule | Thresholds):
            rule = loaded if isinstance(loaded, Rule) else loaded.rule
            decisions = cls._aligned(dataset, rule, _slice_values(rule, dataset, by, by_replaces_column))
            doubt = None if isinstance(loaded, Rule) else _doubt_about_scope(loaded, dataset)
            return replace(decisions, doubts=(*decisions.doubts, doubt)) if doubt else decisions
        rule = _on_bin_edges(Rule.at_thresholds(dataset.spec, _threshold_for_each(dataset, given)), dataset)
        return cls(dataset, rule, np.arange(len(dataset.names)), is_as_stated=True)

    @classmethod
    def at_cuts(cls, dataset: Dataset, cuts: Array, thresholds: Array | None = None) -> "Decisions":
        """Apply `cuts`, which holds one cut for each label.

        `thresholds` are the same cuts as the user typed them. If they are not given, they are computed from the cuts.
        """
        if thresholds is None:
            rule = Rule.at_cuts(dataset.spec, cuts)
        else:
            rule = Rule(dataset.spec, thresholds.reshape(1, 1, -1), cuts.reshape(1, 1, -1))
        return cls(dataset, _on_bin_edges(rule, dataset), np.arange(len(dataset.names)))

    @classmethod
    def _aligned(cls, dataset: Dataset, rule: Rule, slices: Array | None, spare_labels: bool = False) -> "Decisions":
        """Match a rule's labels, kind of score and positive class to the dataset, and return the decisions.

        `slices` holds each row's value in the slice column, or is None for a rule with no slices. With `spare_labels`,
        the dataset may have entity types that the rule lacks.
        """
        spec, places, doubts = rule.spec.align(dataset.spec, spare_labels)
        question, dataset = dataset.kind_in_doubt(spec), dataset.read_as(spec)
        converted = _on_bin_edges(rule.for_labels(spec, places, dataset.default), dataset)
        slice_of_row = None if slices is None else rule.slice_of(slices)
        if rule.spec.kind == "raw" and (doubt := rule.doubt_about_scale(*_raw_range(dataset), dataset.rows)):
            doubts = (*doubts, doubt)
        return cls(dataset, converted, places, slice_of_row, doubts, question)

    def settled(self) -> "Decisions":
        """Return `self`, but raise the error in `question` if the scores clearly are not of the rule's kind.

        The commands and the dashboard call this. The Python functions do not, and give a warning instead.
        """
        if self.question is not None:
            raise self.question
        return self

    def with_population(self, population: Population) -> "Decisions":
        """Return the same rule on the dataset weighted for `population`."""
        dataset = self.dataset.with_population(population)
        return self if dataset is self.dataset else replace(self, dataset=dataset)

    @property
    def unweighted(self) -> "Decisions":
        """The same rule on the rows with no population."""
        return self if self.dataset.unweighted is self.dataset else replace(self, dataset=self.dataset.unweighted)

    def on(self, other: Dataset) -> "Decisions":
        """Apply the same rule and population to other rows, such as a test file.

        The `places` of the result are positions among this dataset's labels.
        """
        slices = _slice_values(self.rule, other)
        decisions = self._aligned(other, self.rule, slices, spare_labels=True)
        if decisions.question is not None or LIKE_LOGPROBS in decisions.doubts:  # the scores look like another kind
            stated = other.with_spec(guessed=other.spec.guessed - {"kind"})  # so the rule cannot overrule their kind
            decisions = self._aligned(stated, self.rule, slices, spare_labels=True)
        return decisions.with_population(decisions._population_like(self.dataset))

    def _population_like(self, model: Dataset) -> Population:
        """Return the population of the dataset `model`, adapted to the label names and columns of `self.dataset`."""
        population, dataset = model.population, self.dataset
        if not isinstance(population.weight, str | None):
            raise InputError(
                "weights that were given as values do not apply to other rows. "
                "Save them as a column of both datasets, and name it."
            )
        renamed = {
            model.names[place]: name for place, name in zip(self.places, dataset.names, strict=True) if place >= 0
        }
        shares = {
            renamed.get(name, name): share for name, share in population.shares.items() if name in {"*", *renamed}
        }
        amount, groups = (_if_present(column, dataset) for column in (population.amount, population.groups))
        return Population(_unless_sample_weight(population.weight), shares or None, amount, groups)

    @property
    def cuts(self) -> Array:
        """Each label's overall cut. It applies to all rows, except those in a slice that has its own cuts."""
        return self.rule.cuts_on(self.dataset.scale)[OVERALL, FLAG]  # type: ignore[no-any-return]

    @cached_property
    def thresholds(self) -> Array:
        """Each label's overall threshold, for showing to the user.

        A file stores both thresholds and cuts, and the cuts make the decisions. If a stored threshold was rounded so
        far that it would flag other rows than its cut does, a threshold computed from the cut is returned in its place.
        """
        scale, stated = self.dataset.scale, self.rule.thresholds[OVERALL, FLAG]
        if self.is_as_stated or np.array_equal(implied := scale.cuts(stated), self.cuts):
            return np.asarray(stated)
        ranking = self.dataset.unweighted.ranking
        decides_alike = ranking.counts(implied).flagged == ranking.counts(self.cuts).flagged
        return np.where(decides_alike, stated, scale.stated(self.cuts))

    def row_cuts(self, level: int = FLAG) -> RowCuts:
        """Return each row's cuts at `level`, which is `FLAG` or `REVIEW`.

        If the rule has no review threshold, both levels give the cuts for flagging.
        """
        table = self.rule.cuts_on(self.dataset.scale)
        return RowCuts(table[:, min(level, table.shape[1] - 1)], self.slice_of_row)

    @cached_property
    def counts(self) -> Counts:
        """Each label's true positives, false positives, false negatives and true negatives."""
        return self.dataset.counts(self.row_cuts())

    @cached_property
    def counts_with_review(self) -> Counts:
        """The counts if the rows that go to review were flagged too."""
        return self.dataset.counts(self.row_cuts(REVIEW))

    def at_review(self) -> "Decisions":
        """Return a copy that flags at the review threshold, so that the rows sent to review count as flagged."""
        cuts = self.rule.cuts_on(self.dataset.scale)
        return replace(self, rule=replace(self.rule, thresholds=self.rule.thresholds[:, -1:], cuts=cuts[:, -1:]))

    def flags(self, label: int, level: int = FLAG) -> Array:
        """Return a mask of the label's cells whose score is above the cut at `level`, which is `FLAG` or `REVIEW`."""
        return self.dataset.flags(self.row_cuts(level), label, self.dataset.cells(label))

    def confusion(self, tokens: bool = False) -> Confusion:
        return self.dataset.confusion(self.row_cuts(), tokens)

    def rows_in_cell(self, true: int, flagged: int, tokens: bool = False) -> Array:
        return self.dataset.rows_in_cell(self.row_cuts(), true, flagged, tokens)

    @property
    def notes(self) -> list[Finding]:
        """The findings from matching the rule to these rows."""
        found = list(map(_finding_of, self.doubts))
        if self.question is not None:
            message = f"{self.question.cause} read as logits. If they are not, say that they are probabilities."
            found.append(Finding("scores-not-logits", message[0].upper() + message[1:], severity="grave"))
        if self.slice_of_row is not None and (unseen := int((self.slice_of_row == OVERALL).sum())):
            message = (
                f"{counted(unseen, 'row')} with a blank slice, or one that was not tuned on, took the overall cuts."
            )
            found.append(Finding("unseen-slices", message))
        return found


def _doubt_about_scope(chosen: Thresholds, dataset: Dataset) -> str | None:
    """Return a warning if rows that the tuning counted as out of scope may have been left out as unknown here."""
    marker = chosen.record.reading.out_of_scope
    has_unknown_rows = any(note.code == UNKNOWN_TRUTH for note in dataset.notes)
    if marker is None or dataset.reading.options.out_of_scope is not None or not has_unknown_rows:
        return None
    return Message(
        f"The thresholds were tuned with the truth {quoted(marker)} as out of scope, but here such rows are left out "
        "as unknown, which overstates precision. Read the data with ",
        Option("out_of_scope", marker),
        ".",
    )


def _finding_of(doubt: str) -> Finding:
    """Turn a message about an assumed match between the rule and the data into a warning."""
    return Finding("assumed-match", doubt, severity="warning")


def _raw_range(dataset: Dataset) -> tuple[float, float]:
    """Return the lowest and the highest score, in the units of the thresholds."""
    ends = dataset.scale.thresholds(dataset.unweighted.curve_ranking.score_range)
    return float(ends.min()), float(ends.max())


def read_as_tuned(dataset: Dataset, chosen: Thresholds) -> Dataset:
    """Return `dataset` reinterpreted with the kind of score and the positive class that the thresholds record.

    Raises:
        AmbiguityError: The scores clearly are not of that kind.
    """
    spec, _, doubts = chosen.rule.spec.align(dataset.spec)
    if question := dataset.kind_in_doubt(spec):
        raise question
    read = dataset.read_as(spec)
    return read.with_reading([_finding_of(LIKE_LOGPROBS)]) if LIKE_LOGPROBS in doubts else read


def opened(given: ThresholdsLike) -> ThresholdsLike:
    """Load the thresholds if `given` is a path. Anything else is returned as it is."""
    if isinstance(given, str) and (given.endswith(".json") or os.path.isdir(given) or URL.match(given)):
        return Thresholds.load(given)
    return Thresholds.load(given) if isinstance(given, os.PathLike) else given


def _slice_values(
    rule: Rule, dataset: Dataset, by: Column | None = None, by_replaces_column: bool = False
) -> Array | None:
    """Return each row's value in the slice column, or None for a rule with no slices. `Decisions.of` explains `by`."""
    if not rule.slices:
        return None
    if rule.by is not None and rule.by in dataset.columns:
        return dataset.column(rule.by)
    if by is not None and (by_replaces_column or rule.by is None or not isinstance(by, str)):
        return dataset.column(by)
    if rule.by is None:
        raise InputError(
            "these thresholds differ by slice, and name no column for it. Give one with ", Option("by"), "."
        )
    dataset.need_rows("A rule with slices")
    raise InputError(
        f"the thresholds differ by {quoted(rule.by)}, and there is no column {quoted(rule.by)} beside the scores. "
        "Save that column with the scores."
    )


def _unless_sample_weight(weight: Any) -> Any:
    """Return `weight`, or None if it names the weight column of a sample. Those weights apply only to that sample."""
    return None if isinstance(weight, str) and weight == SAMPLE_WEIGHT else weight


def _if_present(column: Any, dataset: Dataset) -> str | None:
    """Return `column` if it names a column of `dataset`, and otherwise None."""
    return column if isinstance(column, str) and column in dataset.columns else None


def recorded_population(chosen: Thresholds, dataset: Dataset, weight: Column | None = None) -> Population:
    """Return the population that the thresholds were tuned for. `weight` replaces the recorded weights.

    Recorded amounts and groups are left out if the data lacks their columns, since they change no decision.
    """
    settings = chosen.record.settings
    recorded = _unless_sample_weight(settings.weight)
    if weight is None and recorded is not None and recorded not in dataset.columns:
        source = (
            "weights that were given as values" if recorded == GIVEN_AS_VALUES else f"the weights in {quoted(recorded)}"
        )
        raise InputError(
            f"the thresholds were tuned with {source}, which this data does not have. Without them, its metrics "
            "would describe another population. Save that column beside the scores, or name another with ",
            Option("weight"),
            ".",
        )
    amount, groups = (_if_present(column, dataset) for column in (settings.amount, settings.groups))
    was_tuned_on_a_sample = chosen.record.data.sample or settings.weight == SAMPLE_WEIGHT
    shows_the_real_prevalence = SAMPLE_WEIGHT in dataset.columns and not was_tuned_on_a_sample
    prevalence = None if shows_the_real_prevalence else _prevalence_for(chosen, dataset)
    return Population(recorded if weight is None else weight, prevalence, amount, groups)


def groups_that_new_data_needs(chosen: Thresholds) -> str | None:
    """Return the recorded groups, unless reading made them from the copies of each row or from an image's pixels."""
    were_made = any(finding.code in (ROWS_RECUR, MASKS) for finding in chosen.record.findings)
    return None if were_made else chosen.record.settings.groups


def _prevalence_for(chosen: Thresholds, dataset: Dataset) -> Prevalence | None:
    """Return the recorded prevalence, under the names that the dataset gives the labels."""
    prevalence = chosen.record.settings.prevalence
    if not isinstance(prevalence, Mapping):
        return prevalence
    places = chosen.rule.spec.align(dataset.spec).places
    renamed = {"*": "*"} | {chosen.names[place]: name for place, name in zip(places, dataset.names, strict=True)}
    return {renamed[name]: share for name, share in prevalence.items() if name in renamed}


def with_recorded_population(dataset: Dataset, chosen: Thresholds, weight: Column | None = None) -> Decisions:
    """Apply the thresholds to `dataset`, weighted for the population that they record."""
    decisions = Decisions.of(dataset, chosen)
    return decisions.with_population(recorded_population(chosen, decisions.dataset, weight))


def _on_bin_edges(rule: Rule, dataset: Dataset) -> Rule:
    """If `dataset` is a summary, return `rule` with each cut moved to the nearest bin edge, where counts are exact.

    For any other dataset, `rule` is returned unchanged.
    """
    scale = dataset.scale
    if scale.edges is None:
        return rule
    return Rule.at_cuts(rule.spec, scale.effective(rule.cuts_on(scale)), rule.by, rule.slices)


def _threshold_for_each(dataset: Dataset, given: Any) -> Array:
    """Convert None, a number, a list or a {label: threshold} mapping to one threshold for each label."""
    count = len(dataset.names)
    is_a_series_by_label = hasattr(given, "to_dict") and not all(
        isinstance(key, int) for key in getattr(given, "index", ())
    )
    if is_a_series_by_label:
        given = given.to_dict()
    if isinstance(given, Mapping):
        listed = [given.get("*", dataset.default)] * count
        for name, value in given.items():
            if name != "*" or name in dataset.positions:
                listed[dataset.index(name)] = value
        given = listed
    try:
        thresholds = as_array(dataset.default if given is None else given).astype(np.float64)
    except (ValueError, TypeError):
        raise InputError(f"thresholds must be numbers, not {quoted(given)}.") from None
    if thresholds.shape not in ((), (count,)):
        raise InputError(
            f"{counted(thresholds.size, 'threshold')} for {counted(count, 'label')}. Give one, or one each."
        )
    return np.broadcast_to(thresholds, count)
