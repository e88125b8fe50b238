"""Build a dataset, or scores alone, from the chosen columns.

This module puts the labels of the scores and of the truth in the same order. It also turns the column names into hints,
such as the kind of score. `cutline.data.building` does the rest.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array, is_sequence
from cutline.data.building import are_batches, build, build_scores
from cutline.data.dataset import Dataset
from cutline.data.hints import ArrayHints
from cutline.data.out_of_scope import is_marker, never_predicted
from cutline.data.scores import Scores
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.parallel import parallel_map
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.formats.cells import sorted_labels
from cutline.reading.label_names import HeadedNames
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.table import Field, Table
from cutline.rule.names import placeholder_numbers, positions_of, value_text
from cutline.rule.spec import could_be_probabilities
from cutline.stats.areas import mean_auc

Names = Sequence[str] | None

SORTED_ORDER = "Assumed: the truth's numbers follow the labels' names in sorted order. If not, list them with "


def assemble(proposal: Proposal, tables: InputTables, seen: Sequence[str] = ()) -> Dataset:
    """Return the dataset that a proposal describes.

    If the tables are only one batch of a larger table, `seen` lists the distinct truth values of the whole table.
    """
    options, (score_columns, truth_columns) = tables.options, proposal.sides
    scores = _as_one_field(score_columns, as_numbers=True)
    scores, truth = _flatten_batches(scores, _as_one_field(truth_columns, as_numbers=False), tables)
    given = _given_names(tables, scores)
    scores, truth, notes = _align_labels(scores, truth, proposal, given, options.out_of_scope)
    own_names = scores.keys or (truth.keys if truth.values.ndim == 2 else None)
    hints = replace(
        _score_hints(score_columns, scores, own_names, given, tables),
        truth_above=options.truth_above,
        subject=column_names.subject(truth_columns.title) if truth.named else None,
        blank=options.blank or tables.default_blank,
        out_of_scope=options.out_of_scope,
        matches_by_name=proposal.by_name,
        seen=tuple(seen),
    )
    dataset = build(scores.values, truth.values if truth.is_sparse else truth.array, hints)
    is_distance = score_columns.first.named and column_names.has_word(score_columns.title, column_names.DISTANCES)
    if is_distance and not (options.lower_is_positive or options.higher_is_positive):
        dataset = _orient_distances(dataset, score_columns.title)
    return dataset.with_reading(notes, scores=str(score_columns), truth=str(truth_columns))


def assemble_scores(columns: ColumnCandidate, tables: InputTables, may_stay_sparse: bool = False) -> Scores:
    """Return the scores in `columns`, without any truth.

    With `may_stay_sparse`, a large file that has only each row's top scores gives a `Sparse` matrix.
    """
    scores, wanted = _as_one_field(columns, as_numbers=True), tables.wanted
    given = _given_names(tables, scores)
    if scores.is_sparse:
        scores = _expand_sparse(scores, given or (wanted.column_names if wanted and wanted.named else ()))
        if wanted is None or wanted.task != "multilabel":
            scores = _fill_other_class(_expand_sparse(scores, wanted.head.classes if wanted and wanted.head else ()))
    elif given and scores.keys and (numbers := placeholder_numbers(scores.keys)):
        scores = scores.columns(np.argsort(numbers).tolist(), None)
    hints = _score_hints(columns, scores, scores.keys, given, tables)
    return build_scores(scores.values, hints, wanted, columns.sums_to_one, may_stay_sparse)


def other_columns(tables: Sequence[Table], rows: int, used: Collection[Field]) -> dict[str, Any]:
    """Return the columns that are neither scores nor truth, as keyword arguments for a `Dataset` or `Scores`.

    The result is {"columns": {name: values}, "id_column": name or None}. It has every vector of length `rows` that is
    not in `used` and is not blank.
    """
    columns: dict[str, Any] = {}
    for field in (field for table in tables for field in table.fields):
        if field not in used and len(field) == rows and field.is_vector and field.content != "blank":
            columns.setdefault(field.name, field.values if field.exact is None else field.exact)
    ids = [name for name in columns if column_names.is_id(name)]
    return {"columns": columns, "id_column": min(ids, key=lambda name: name.lower() != "id", default=None)}


def with_key_as_written(table: Table) -> Table:
    """If the first column could be a row id, keep its original text in `Field.exact`.

    `cutline apply` then writes an id such as 1.10 back unchanged, and not as 1.1.
    """
    key, *rest = table.fields
    if key.written is None or key.exact is not None or not (key.is_identifying or len(key) < 3):
        return table
    return table.with_fields([replace(key, exact=key.written), *rest])


def _as_one_field(columns: ColumnCandidate, as_numbers: bool) -> Field:
    """Return a candidate as a single field. A group becomes a matrix of shape (rows, labels)."""
    first = columns.first
    if columns.convert:
        return columns.convert(*columns.fields)
    if first.is_sparse or not (as_numbers or columns.is_group):
        return first
    arrays = [field.numbers() if as_numbers else field.array for field in columns.fields]
    if columns.is_group:
        return Field(columns.title, _side_by_side(arrays), keys=columns.names, named=first.named)
    return replace(first, values=arrays[0], keys=first.keys or columns.names)


def _side_by_side(vectors: list[Array]) -> Array:
    """Return an array of shape (rows, vectors) in column-major order, which a dataset can use without a copy."""
    dtypes = {vector.dtype for vector in vectors}
    matrix = np.empty((len(vectors), len(vectors[0])), np.result_type(*dtypes) if len(dtypes) > 1 else vectors[0].dtype)
    parallel_map(lambda column: np.copyto(matrix[column], vectors[column]), range(len(vectors)), matrix.size)
    return matrix.T


def _flatten_batches(scores: Field, truth: Field, tables: InputTables) -> tuple[Field, Field]:
    """Flatten lists of equally long vectors if they are the batches of a binary task, rather than rows of labels."""
    is_stacked = scores.stacked and scores.values.shape == truth.values.shape
    if is_stacked and are_batches(scores.values.shape, tables.options.task, tables.names):
        return replace(scores, values=scores.values.reshape(-1)), replace(truth, values=truth.values.reshape(-1))
    return scores, truth


def _given_names(tables: InputTables, scores: Field) -> Names:
    """Return the label names that the user or a file lists, or None.

    If the names come from a CSV file and there is one too many, the first is that file's header, and is dropped.
    """
    names = tables.names
    has_header = isinstance(names, HeadedNames) and len(names) == max(scores.width, 2) + 1 and not scores.is_sparse
    return names[1:] if names and has_header else names


def _align_labels(
    scores: Field, truth: Field, proposal: Proposal, given: Names, out_of_scope: object
) -> tuple[Field, Field, list[Finding]]:
    """Return scores and truth with the same labels in the same order, and findings on assumed or dropped labels."""
    scores, notes = _in_truth_order(scores, truth, proposal.by_name, given)
    if scores.is_sparse and truth.values.ndim == 1:
        unscored = _unscored_labels(scores, truth, out_of_scope)
        scores = _expand_sparse(scores, sorted_labels([*(scores.keys or ()), *unscored])) if unscored else scores
        scores = _fill_other_class(scores) if truth.is_vector else scores
        if unscored and truth.is_vector and scores.width > 2:
            notes.append(never_predicted(unscored))
    left_out = list(proposal.left_out)
    if proposal.by_name and truth.keys and truth.values.ndim == 2:
        scores, truth, unmatched = _keep_shared_labels(scores, truth, scores.keys or given or ())
        left_out += unmatched
    return scores, truth, [*notes, labels_left_out(left_out)] if left_out else notes


def labels_left_out(labels: Iterable[object]) -> Finding:
    message = f"Left out, having scores or truth but not both: {listing(dict.fromkeys(labels))}."
    return Finding("labels-left-out", message, severity="warning")


def _in_truth_order(scores: Field, truth: Field, by_name: bool, given: Names) -> tuple[Field, list[Finding]]:
    """Reorder the score columns so that column i is the class that the truth calls i (or has in its column i).

    The order comes from placeholder names such as LABEL_0, from the `given` names, or from the order in the file. No
    reordering is needed if the labels match `by_name`. Also return a finding if sorted order had to be assumed.
    """
    names = scores.keys
    if not names:
        return scores, []
    if scores.is_sparse and given and not (truth.keys and by_name):
        return _expand_sparse(scores, given), []
    truth_has_names = bool(truth.keys) or truth.content == "text"
    if (numbers := placeholder_numbers(names)) and (not by_name or (given and truth.values.ndim == 1)):
        order = np.argsort(numbers).tolist()
        return scores.columns(order, None if given or truth_has_names else [names[column] for column in order]), []
    if by_name:
        return scores, []
    if known_order := given if _are_same_labels(given, names) else scores.order:
        return scores.columns(positions_of(known_order, names), known_order), []
    if scores.is_sorted and scores.width > 2 and not truth_has_names:
        return scores, [Finding("class-order", Message(SORTED_ORDER, Option("names"), "."), severity="warning")]
    return scores, []


def _are_same_labels(given: Names, names: Sequence[str]) -> bool:
    return given is not None and len(given) == len(names) and min(positions_of(given, names)) >= 0


def _expand_sparse(scores: Field, labels: Sequence[str]) -> Field:
    """Return sparse scores with one column for each of `labels`, in that order.

    A label with no scores gets an empty column. A key (column name) of `scores` may be a label's name, or a label's
    position such as 3 or LABEL_3. If some key matches no label, `scores` is returned unchanged.
    """
    keys = scores.keys or ()
    positions = positions_of(labels, keys, shared=True)
    if len(set(positions) - {-1}) < len(keys):
        numbers = [key.lower().removeprefix("label_") for key in keys]
        positions = positions_of(list(map(str, range(len(labels)))), numbers)
    return scores.columns(positions, labels) if keys and len(set(positions) - {-1}) == len(keys) else scores


def _missing_from(known: Sequence[str], labels: Sequence[str], shared: bool = False) -> list[str]:
    """Return the `labels` that are not in `known`. `shared` is as for `positions_of`."""
    positions = positions_of(labels, known, shared=shared)
    return [label for label, position in zip(labels, positions, strict=True) if position < 0]


def _unscored_labels(scores: Field, truth: Field, out_of_scope: object) -> list[str]:
    """Return the labels that the truth has and sparse scores lack, because the model never predicted them."""
    items = (item for cell in truth.array for item in (cell if is_sequence(cell) else [cell]))
    true_labels = sorted(set(map(value_text, items)) - {"", "-1", "-100"})
    true_labels = [label for label in true_labels if not is_marker(label, out_of_scope)]
    unscored = _missing_from(scores.keys or (), true_labels, shared=True)
    return unscored if len(unscored) < len(true_labels) else []


def _fill_other_class(scores: Field) -> Field:
    """Complete sparse binary scores in which each row has the probability p of only one of the two classes.

    Return dense scores of shape (rows, 2), where the other class gets 1 - p. Any other scores are returned unchanged.
    """
    saved: Sparse = scores.values
    has_one_per_row = np.array_equal(saved.lines, np.arange(len(saved)))
    if scores.width != 2 or not has_one_per_row or not could_be_probabilities(saved.values.min(), saved.values.max()):
        return scores
    scored_class = saved.places
    if saved.values.min() < 0.5:
        # The predicted class of two never has a probability under 0.5, so these values mean something else. If a
        # threshold on them reproduces the saved classes, they are the probability of the same class in every row.
        scored_class = saved.places[[saved.values.argmax()]]
        is_scored_class = saved.places == scored_class
        if saved.values[~is_scored_class].max(initial=0) > saved.values[is_scored_class].min():
            return scores
    both = np.where(scored_class[:, None] == [0, 1], saved.values[:, None], 1 - saved.values[:, None]).clip(0, 1)
    return replace(scores, values=both)


def _keep_shared_labels(scores: Field, truth: Field, names: Sequence[str]) -> tuple[Field, Field, list[str]]:
    """Return the scores and the truth with only the labels that both have, and the names of the dropped labels.

    `names` are the label names of the score columns.
    """
    truth_names = truth.keys or ()
    if scores.is_sparse:  # a label that never appears scored low in every row
        if unscored := _missing_from(names, truth_names):
            names = sorted_labels([*names, *unscored])
        scores = _expand_sparse(scores, names)
    partners = positions_of(names, truth_names)
    lists_only_positives = truth.is_sparse and bool((truth.values.values == 1).all())
    kept = [column for column, partner in enumerate(partners) if partner >= 0 or lists_only_positives]
    shared = [names[column] for column in kept]
    without_scores = [truth_names[column] for column in sorted(set(range(len(truth_names))) - set(partners))]
    unmatched = [*sorted(set(names) - set(shared)), *without_scores]
    if scores.values.ndim == 1:
        return replace(scores, keys=tuple(shared)), truth.columns(partners, shared), unmatched
    return scores.columns(kept, shared), truth.columns([partners[column] for column in kept], shared), unmatched


def _score_hints(columns: ColumnCandidate, scores: Field, own: Names, given: Names, tables: InputTables) -> ArrayHints:
    """Return what the options and the column names say about the scores, such as their kind and their label names.

    `own` are the label names that come with the columns, and `given` are those that the user or a file lists.
    """
    options, title = tables.options, columns.title if columns.first.named and not columns.is_loose else ""
    kind = "raw" if options.lower_is_positive else _kind_from_name(title, columns.sample)
    is_guessed = kind in ("raw", "logprobs") and not (options.scores_are or options.lower_is_positive)
    return ArrayHints(
        names=_rename_labels(own, given) if own and given and options.names else own or given,
        kind=options.scores_are or kind,
        task=options.task,
        positive=options.positive,
        scored_class=column_names.class_named(title) if scores.width == 1 else None,
        lower_is_positive=options.lower_is_positive,
        guessed=frozenset({"kind"} if is_guessed else ()),
        are_headings=bool(scores.keys) and not given,
    )


def _rename_labels(own: Sequence[str], given: Sequence[str]) -> Sequence[str]:
    """Return a label name for each column, when the columns have their `own` names and the user has `given` names too.

    If `given` contains all the columns' names, in any order, each column keeps its label. Otherwise `given` renames the
    columns by position. It is an error if this would move an existing name to a different column.
    """
    positions = positions_of(own, given)
    if min(positions) >= 0:
        return [given[position] for position in positions]
    if any(position not in (-1, column) for column, position in enumerate(positions)):
        cause = f"the given names are {listing(given)}, but the columns are {listing(own)}."
        raise InputError(cause, " Leave ", Option("names"), " out.")
    return given


def _kind_from_name(title: str, sample: Array) -> str | None:
    """Return the kind of score that the column name `title` suggests, or None if it suggests none.

    Return "raw" if the values in `sample` do not fit that kind, as with "probabilities" from 0 to 100, or if they are
    similarities outside 0 to 1.
    """
    kind, lowest, highest = column_names.kind_named(title), sample.min(initial=0), sample.max(initial=0)
    if kind == "logprobs" and highest > 1e-6:  # the logarithm of a density
        return "raw"
    if kind == "probabilities" and sample.size > 2 and lowest >= 0 and highest <= 100 and np.median(sample) > 1.5:
        return "raw"  # percentages
    if kind is None and column_names.has_word(title, column_names.RAW_SCORES) and not (lowest >= 0 and highest <= 1):
        return "raw"
    return kind


def _orient_distances(dataset: Dataset, title: str) -> Dataset:
    """For scores that are named as a distance, return the dataset with lower scores meaning positive.

    The dataset is unchanged if higher scores clearly predict the positives, as in anomaly detection. It is also
    unchanged if the scores are not raw, or if each row has exactly one class.
    """
    skill = mean_auc(dataset)
    if dataset.kind != "raw" or dataset.has_exclusive_labels or (skill.auc > 0.5 and not skill.is_chance):
        return dataset
    message = f"Lower is positive for {quoted(title)}, so a score under its threshold is flagged."
    reversed_dataset = dataset.read_as(replace(dataset.spec, lower_is_positive=True))
    return reversed_dataset.with_reading([Finding("lower-is-positive", message)])
