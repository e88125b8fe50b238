"""From a proposal to a dataset, or to scores alone: puts the labels in order, and passes on what names say."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array, is_sequence
from cutline.data.building import ArrayHints, are_batches, build, build_scores
from cutline.data.dataset import Dataset
from cutline.data.scores import Scores
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.parallel import parallel_map
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.formats.cells import sorted_labels
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.options import HeadedNames
from cutline.reading.table import Field, Table
from cutline.rule.names import placeholder_numbers, positions_of, value_text
from cutline.stats.areas import skill_of

SORTED_ORDER = Finding(
    "class-order",
    Message(
        "Assumed: the truth's numbers follow the labels' names in sorted order. If not, list them with ",
        Option("names"),
        ".",
    ),
    severity="warning",
)


def assemble(proposal: Proposal, tables: Tables, seen: Sequence[str] = ()) -> Dataset:
    """`seen` are values that the truth holds in other rows than these."""
    assert proposal.truth is not None
    options = tables.options
    scores, truth = _unbatched(_one_field(proposal.scores, True), _one_field(proposal.truth, False), tables)
    given = _given_names(tables, scores)
    scores, notes = _in_truth_order(scores, truth, proposal.by_name, given)
    if scores.is_sparse and truth.values.ndim == 1:
        scores = _with_other_class(_with_unscored(scores, truth)) if truth.is_vector else _with_unscored(scores, truth)
    left_out = list(proposal.left_out)
    if proposal.by_name and truth.keys and truth.values.ndim == 2:
        scores, truth, unmatched = _matched(scores, truth, scores.keys or given or ())
        left_out += unmatched
    if left_out:
        message = f"Left out, having scores or truth but not both: {listing(dict.fromkeys(left_out))}."
        notes.append(Finding("labels-left-out", message, severity="warning"))
    hints = replace(
        _hints(
            proposal.scores,
            scores,
            _final_names(scores.keys or (truth.keys if truth.values.ndim == 2 else None), given, options.names),
            given,
            tables,
        ),
        truth_above=options.truth_above,
        subject=column_names.subject(proposal.truth.title) if truth.named else None,
        blank=options.blank or tables.usual_blank,
        seen=tuple(seen),
    )
    dataset = build(scores.values, truth.values if truth.is_sparse else truth.array, hints)
    if _is_distance(proposal.scores) and not options.lower_is_positive:
        dataset = _facing_its_truth(dataset, proposal.scores)
    return dataset.with_reading(notes, scores=str(proposal.scores), truth=str(proposal.truth))


def assemble_scores(side: Side, tables: Tables, may_stay_sparse: bool = False) -> Scores:
    scores, wanted = _one_field(side, True), tables.wanted
    given = _given_names(tables, scores)
    if scores.keys and (numbers := placeholder_numbers(scores.keys)) and given and not scores.is_sparse:
        scores = scores.columns(np.argsort(numbers).tolist(), None)
    if scores.is_sparse:
        scores = _widened(scores, given or (wanted.column_names if wanted and wanted.named else ()))
        classes = wanted.head.classes if wanted and wanted.head else ()
        scores = scores if wanted and wanted.task == "multilabel" else _with_other_class(_widened(scores, classes))
    hints = _hints(side, scores, _final_names(scores.keys, given, tables.options.names), given, tables)
    return build_scores(scores.values, hints, wanted, side.sums_to_one, may_stay_sparse)


def other_columns(tables: Sequence[Table], rows: int, used: Collection[Field]) -> dict[str, Any]:
    """Ids, texts and the rest, as the `columns` and `id_column` of a dataset or of scores."""
    columns: dict[str, Any] = {}
    for one in (one for table in tables for one in table.fields):
        if one not in used and len(one) == rows and one.is_vector and one.content != "blank":
            columns.setdefault(one.name, one.values if one.exact is None else one.exact)
    ids = [name for name in columns if column_names.is_id(name)]
    return {"columns": columns, "id_column": min(ids, key=lambda name: name.lower() != "id", default=None)}


def with_key_as_written(table: Table) -> Table:
    """For handing rows back: a first column of distinct values is their key, whatever its name, and stays as it is."""
    key, *rest = table.fields
    if key.written is None or key.exact is not None or not (key.is_identifying or len(key) < 3):
        return table
    return replace(table, fields=(replace(key, exact=key.written), *rest))


def _one_field(side: Side, as_numbers: bool) -> Field:
    if side.convert:
        return side.convert(*side.fields)
    if side.first.is_sparse:
        return side.first
    columns = [one.numbers() if as_numbers else one.array for one in side.fields]
    if side.is_group:
        return Field(side.title, _side_by_side(columns), keys=side.names, named=side.first.named)
    return replace(side.first, values=columns[0], keys=side.first.keys or side.names) if as_numbers else side.first


def _side_by_side(columns: list[Array]) -> Array:
    """Rows x columns, laid out column by column as the core wants it."""
    kinds = {column.dtype for column in columns}
    out = np.empty((len(columns), len(columns[0])), np.result_type(*kinds) if len(kinds) > 1 else columns[0].dtype)
    parallel_map(lambda at: np.copyto(out[at], columns[at]), range(len(columns)), out.size)
    return out.T


def _unbatched(scores: Field, truth: Field, tables: Tables) -> tuple[Field, Field]:
    """A list of equally long vectors is rows of labels, or batches of one score a row."""
    is_stacked = scores.stacked and scores.values.shape == truth.values.shape
    if is_stacked and are_batches(scores.values.shape, tables.options.task, tables.names):
        return replace(scores, values=scores.values.reshape(-1)), replace(truth, values=truth.values.reshape(-1))
    return scores, truth


def _given_names(tables: Tables, scores: Field) -> Sequence[str] | None:
    names = tables.names
    has_a_header = isinstance(names, HeadedNames) and len(names) == max(scores.width, 2) + 1 and not scores.is_sparse
    return names[1:] if names and has_a_header else names


def _in_truth_order(
    scores: Field, truth: Field, by_name: bool, given: Sequence[str] | None
) -> tuple[Field, list[Finding]]:
    """Named score columns in the order to which truth by number or by position refers."""
    names = scores.keys
    if not names:
        return scores, []
    numbers, are_numbers = placeholder_numbers(names), truth.content != "text" and not truth.keys
    if scores.is_sparse and given and (not truth.keys or not by_name):
        return _widened(scores, given), []
    if numbers and (not by_name or (given and truth.values.ndim == 1)):
        order = np.argsort(numbers).tolist()
        has_better_names = given or truth.keys or truth.content == "text"
        return scores.columns(order, None if has_better_names else [names[at] for at in order]), []
    if by_name:
        return scores, []
    is_listed = given and len(given) == len(names) and min(positions_of(given, names)) >= 0
    if listed := given if is_listed else scores.order:
        return scores.columns(positions_of(listed, names), listed), []
    was_sorted = scores.is_sorted and scores.width > 2 and are_numbers
    return scores, [SORTED_ORDER] if was_sorted else []


def _widened(scores: Field, labels: Sequence[str]) -> Field:
    """Sparse scores with a column for each of `labels`, which they may call by name or by number."""
    names = scores.keys or ()
    places = positions_of(labels, names, shared=True)
    if len(set(places) - {-1}) < len(names):
        numbers = [name.lower().removeprefix("label_") for name in names]
        places = positions_of(list(map(str, range(len(labels)))), numbers)
    return scores.columns(places, labels) if names and len(set(places) - {-1}) == len(names) else scores


def _with_unscored(scores: Field, truth: Field) -> Field:
    """Sparse scores never mention a label that the model never chose; the truth does."""
    cells = (item for cell in truth.array for item in (cell if is_sequence(cell) else [cell]))
    true, names = list(set(map(value_text, cells)) - {"", "-1", "-100"}), scores.keys or ()
    new = [name for name, at in zip(true, positions_of(true, names, shared=True), strict=True) if at < 0]
    return _widened(scores, sorted_labels([*names, *new])) if 0 < len(new) < len(true) else scores


def _with_other_class(scores: Field) -> Field:
    """Of two classes, the top one's probability gives the other's."""
    saved: Sparse = scores.values
    is_one_a_row = np.array_equal(saved.lines, np.arange(len(saved)))
    if scores.width != 2 or not is_one_a_row or not 0 <= saved.values.min() <= saved.values.max() <= 1:
        return scores
    scored = saved.places
    if saved.values.min() < 0.5:  # then it is one class's probability throughout, if the top class follows from it
        scored = saved.places[[saved.values.argmax()]]
        if saved.values[saved.places != scored].max(initial=0) > saved.values[saved.places == scored].min():
            return scores
    both = np.where(scored[:, None] == [0, 1], saved.values[:, None], 1 - saved.values[:, None])
    return replace(scores, values=both)


def _matched(scores: Field, truth: Field, names: Sequence[str]) -> tuple[Field, Field, list[str]]:
    """Both with the labels that they share, and the labels that they do not."""
    theirs = truth.keys or ()
    if scores.is_sparse:  # a label that it never mentions scored low in every row
        new = [name for name, at in zip(theirs, positions_of(theirs, names), strict=True) if at < 0]
        scores = _widened(scores, names := sorted_labels([*names, *new]) if new else names)
    places = positions_of(names, theirs)
    is_left_at_no = truth.is_sparse and bool((truth.values.values == 1).all())  # it lists only what is true
    kept = [at for at, place in enumerate(places) if place >= 0 or is_left_at_no]
    shared = [names[at] for at in kept]
    unmatched = [
        *sorted(set(names) - set(shared)),
        *(theirs[at] for at in sorted(set(range(len(theirs))) - set(places))),
    ]
    if scores.values.ndim == 1:
        return replace(scores, keys=tuple(shared)), truth.columns(places, shared), unmatched
    return scores.columns(kept, shared), truth.columns([places[at] for at in kept], shared), unmatched


def _final_names(
    own: Sequence[str] | None, given: Sequence[str] | None, asked: Sequence[str] | None
) -> Sequence[str] | None:
    """The columns' own names, unless the user gave others. A list of the same names renames nothing."""
    if not own or not asked or not given:
        return own or given
    places = positions_of(own, given)
    if min(places) >= 0:
        return [given[at] for at in places]
    if any(at not in (-1, place) for place, at in enumerate(places)):
        raise InputError(
            f"the given names are {listing(given)}, but the columns are {listing(own)}. Leave ",
            Option("names"),
            " out.",
        )
    return given


def _hints(
    side: Side, scores: Field, names: Sequence[str] | None, given: Sequence[str] | None, tables: Tables
) -> ArrayHints:
    options, title = tables.options, side.title if side.first.named and not side.loose else ""
    kind = "raw" if options.lower_is_positive else _kind_named(title, side)
    is_a_guess = kind in ("raw", "logprobs") and not (options.scores_are or options.lower_is_positive)
    return ArrayHints(
        names=names,
        kind=options.scores_are or kind,
        task=options.task,
        positive=options.positive,
        scored_class=column_names.class_named(title) if scores.width == 1 else None,
        lower_is_positive=options.lower_is_positive,
        guessed=frozenset({"kind"} if is_a_guess else ()),
        are_headings=bool(scores.keys) and not given,
    )


def _kind_named(title: str, side: Side) -> str | None:
    kind, sample = column_names.kind_named(title), side.sample
    if kind == "logprobs" and sample.max(initial=0) > 1e-6:  # of a density
        return "raw"
    if (
        kind == "probabilities"
        and sample.size > 2
        and 0 <= sample.min() <= sample.max() <= 100
        and np.median(sample) > 1.5
    ):
        return "raw"  # percentages
    is_in_unit_range = sample.min(initial=0) >= 0 and sample.max(initial=0) <= 1
    return "raw" if kind is None and column_names.has(title, column_names.MEASURES) and not is_in_unit_range else kind


def _is_distance(side: Side) -> bool:
    return side.first.named and column_names.has(side.title, column_names.DISTANCES)


def _facing_its_truth(dataset: Dataset, side: Side) -> Dataset:
    """A small distance mostly means a match. For anomalies a large one is positive, which the values then show."""
    skill = skill_of(dataset)
    if dataset.kind != "raw" or dataset.task == "multiclass" or (skill.auc > 0.5 and not skill.is_chance):
        return dataset
    message = f"Lower is positive for {quoted(side.title)}, so a score under its threshold is flagged."
    lower = dataset.read_as(replace(dataset.spec, lower_is_positive=True))
    return lower.with_reading([Finding("lower-is-positive", message)])
