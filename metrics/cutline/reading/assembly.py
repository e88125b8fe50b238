"""From a chosen pairing to a dataset, with a statement of how it was read."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array, is_sequence, objects
from cutline.core import truth as truths
from cutline.core.building import ArrayHints, build
from cutline.core.dataset import Dataset
from cutline.core.finding import Finding
from cutline.core.parallel import spread
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import listing, quoted, rough_text
from cutline.reading import column_names
from cutline.reading.candidates import Candidate
from cutline.reading.formats.cells import keyed
from cutline.reading.options import ReadOptions
from cutline.reading.pairing import Pairing, split_labels, splits_cleanly
from cutline.reading.table import Field, Table
from cutline.rule.names import positions_of, spelled

NEVER = -1000.0  # a logit whose probability is 0


def side_by_side(columns: list[Array]) -> Array:
    """Rows x columns, laid out column by column as the core wants it."""
    kinds = {column.dtype for column in columns}
    out = np.empty((len(columns), len(columns[0])), np.result_type(*kinds) if len(kinds) > 1 else columns[0].dtype)
    spread(lambda at: np.copyto(out[at], columns[at]), range(len(columns)), out.size)
    return out.T


def score_matrix(s: Candidate, table: Table) -> Array:
    fields = [table.by_name[name] for name in s.fields]
    return fields[0].numbers() if len(fields) == 1 else side_by_side([one.numbers() for one in fields])


def filled(matrix: Array) -> tuple[Array, Finding]:
    """With the scores that were not saved at a probability of 0."""
    saved = matrix[~np.isnan(matrix)]
    lowest = float(saved.min(initial=1))
    inside = lowest >= 0 and saved.max(initial=0) <= 1
    message = (
        f"Only the top scores were saved ({len(saved) / matrix.size:.0%} of all, the lowest {rough_text(lowest)}), "
        "and a missing one counts as 0. Lower thresholds cannot be judged, and AUC and AP understate the model. "
        "Save every score to see it all."
    )
    return np.where(np.isnan(matrix), 0 if inside else NEVER, matrix), Finding(
        "truncated-scores", message, severity="warning"
    )


def _truth_values(pairing: Pairing, table: Table, width: int) -> Array:
    fields = [table.by_name[name] for name in pairing.truth.fields]
    if len(fields) > 1:
        return side_by_side([one.array for one in fields])
    values = fields[0].array
    if pairing.joiner == "":
        return np.array([list(cell.ljust(width, "?")) for cell in values], object)
    if pairing.joiner:
        lists = [split_labels(spelled(cell), pairing.joiner) for cell in values]
        spelled_out = all(len(cell) == width and set(cell) <= {"0", "1"} for cell in lists)
        return np.array(lists, object) if spelled_out else objects(lists)
    if fields[0].sparse:
        return np.nan_to_num(values)
    listed = (
        values.ndim == 2 and values.shape[1] != width > 1 and fields[0].content == "integers" and not fields[0].stacked
    )
    return objects(values.tolist()) if listed else values


def _top_class_only(pairing: Pairing, scores: Table, truth: Field) -> Field | None:
    """A predicted class beside the confidence in it, which is not the positive class's score."""
    confidence = scores.by_name[pairing.scores.fields[0]]
    if len(pairing.scores.fields) > 1 or not confidence.is_vector or confidence.is_text or not truth.is_vector:
        return None
    many = truth.content != "yes-no" and len(set(truth.sample.tolist())) > 2
    if confidence.sample.max() > 1 or confidence.sample.min() < (0 if many else 0.5):
        return None
    for one in scores.fields:
        named = column_names.has(one.name, column_names.PREDICTED | column_names.TRUTH)
        if one is truth or not named or not one.is_vector or one.content == "fractions" or len(one) != len(confidence):
            continue
        if len(one.distinct) > 1 and (many or not splits_cleanly(confidence.sample, one.sample)):
            pairs = zip(one.array, confidence.values.tolist(), strict=True)
            return keyed(confidence.name, ({spelled(label): score} for label, score in pairs))
    return None


def _with_unscored(matrix: Array, names: list[str], truth: Array) -> tuple[Array, list[str]]:
    """Sparse scores never mention a label that the model never chose; the truth does."""
    cells = [item for cell in truth for item in (cell if is_sequence(cell) else [cell])]
    seen = list(set(map(spelled, cells)) - {"", "-1", "-100"})
    new = [name for name, at in zip(seen, positions_of(seen, names, shared=True), strict=True) if at < 0]
    if not new or len(new) == len(seen):
        return matrix, names
    names = names + new
    order = sorted(
        range(len(names)),
        key=lambda at: int(names[at]) if all(map(str.isdecimal, new)) and names[at].isdecimal() else names[at],
    )
    return np.column_stack([matrix, np.full((len(matrix), len(new)), np.nan)])[:, order], [names[at] for at in order]


def in_number_order(matrix: Array, names: Sequence[str]) -> tuple[Array, list[str]] | None:
    """For placeholders such as LABEL_0, LABEL_1, LABEL_10: the columns in the order of their numbers."""
    found = [re.fullmatch(r"(?:label|class|c)?[ _]?(\d{1,9})", name, re.IGNORECASE) for name in names]
    numbers = [int(match[1]) for match in found if match]
    if sorted(numbers) not in (list(range(len(names))), list(range(1, len(names) + 1))):
        return None
    order = np.argsort(numbers)
    return matrix if numbers == sorted(numbers) else matrix[:, order], [names[at] for at in order]


def _model_order(names: list[str], given: Sequence[str] | None, first: Field) -> Sequence[str] | None:
    """The order of the labels that truth by number or by position refers to."""
    listed = given and len(given) == len(names) and min(positions_of(given, names)) >= 0
    return given if listed else first.order


def _unbatched(matrix: Array, known: Array, first: Field, task: str | None) -> tuple[Array, Array]:
    """A list of equally long vectors is rows of labels, or batches of one score a row."""
    if not first.stacked or matrix.shape != known.shape:
        return matrix, known
    rows, width = matrix.shape
    if task is None and width >= 8 and (width & (width - 1) == 0 or width > rows):
        cause = f"these {rows:,} vectors of {width:,} could be batches of a binary task, or rows of labels"
        raise AmbiguityError(cause, "task", ["binary", "multilabel"])
    return (matrix.reshape(-1), known.reshape(-1)) if task == "binary" and width > 2 else (matrix, known)


def assemble(pairing: Pairing, scores: Table, truth: Table, options: ReadOptions) -> Dataset:
    """`scores` and `truth` hold the same rows in the same order."""
    s, t = pairing.scores, pairing.truth
    first, truth_field = scores.by_name[s.fields[0]], truth.by_name[t.fields[0]]
    top = _top_class_only(pairing, scores, truth_field) if len(t.fields) == 1 else None
    first = top or first
    matrix = top.values if top else score_matrix(s, scores)
    names = list(first.keys or s.names or ()) or None
    width = matrix.shape[1] if matrix.ndim > 1 else 1
    known = _truth_values(pairing, truth, width)
    matrix, known = _unbatched(matrix, known, first, options.task)
    notes, left_out = [], list(pairing.left_out)
    given = options.names or scores.names or truth.names
    if names and not pairing.by_name and (ordered := in_number_order(matrix, names)):
        matrix, names = ordered[0], None if given or t.names or truth_field.content == "text" else ordered[1]
    elif names and options.names and (ordered := in_number_order(matrix, names)) and known.ndim == 1:
        matrix, names = ordered[0], None
    elif names and not pairing.by_name and (order := _model_order(names, given, first)):
        matrix, names = matrix[:, positions_of(order, names)], list(order)
    elif names and not pairing.by_name and first.keys and width > 2:
        message = (
            "Assumed: the truth's numbers follow the labels' names in sorted order. If not, list them with --names."
        )
        notes.append(Finding("class-order", message, severity="warning"))
    if names and first.sparse and known.ndim == 1:
        matrix, names = _with_unscored(matrix, names, known)
    if first.sparse:
        top_of_two = matrix.shape[1] == 2 and known.ndim == 1 and not truths.is_label_lists(known)
        if (
            top_of_two
            and (np.isnan(matrix).sum(axis=1) == 1).all()
            and 0.5 <= np.nanmin(matrix) <= np.nanmax(matrix) <= 1
        ):
            matrix = np.where(np.isnan(matrix), 1 - matrix[:, ::-1], matrix)
        else:
            matrix, note = filled(matrix)
            notes.append(note)
    theirs = truth_field.keys or t.names
    if pairing.by_name and theirs and known.ndim == 2:
        names = names or list(given or ())
        places = np.array(positions_of(names, theirs))
        if not np.array_equal(places, np.arange(len(theirs))):
            left_out += [name for name, place in zip(names, places, strict=True) if place < 0]
            matrix, known = matrix[:, places >= 0], known[:, places[places >= 0]]
            names = [name for name, place in zip(names, places, strict=True) if place >= 0]
    if left_out:
        message = f"Left out, having scores or truth but not both: {listing(dict.fromkeys(left_out))}."
        notes.append(Finding("labels-left-out", message, severity="warning"))
    settings = ArrayHints(
        names=_final_names(names, theirs if known.ndim == 2 else None, given, options.names),
        kind=options.scores_are or (column_names.kind_named(s.title) if first.named and not s.loose else None),
        task=options.task,
        positive=options.positive,
        truth_above=options.truth_above,
        lower_is_positive=options.lower_is_positive,
        subject=column_names.subject(t.title) if truth_field.named else None,
        scored_class=column_names.class_named(s.title) if first.named and width == 1 else None,
    )
    if settings.scored_class in ("0", "1") and not column_names.has(
        s.title, column_names.PROBABILITIES | {"p", "class"}
    ):
        settings = replace(settings, scored_class=None)  # score_0 may as well be the first model's
    dataset = build(matrix, known, settings)
    used = {scores.by_name[name] for name in s.fields} | {truth.by_name[name] for name in t.fields}
    dataset = with_columns(dataset.with_spec(open_labels=first.sparse), (scores, truth), used)
    return dataset.described(notes, scores=_told(s, first), truth=_told(t, truth_field))


def _final_names(
    ours: list[str] | None, theirs: Sequence[str] | None, given: Sequence[str] | None, asked: Sequence[str] | None
) -> Sequence[str] | None:
    """The columns' own names, unless the user gave others. A list of the same names renames nothing."""
    own = ours or theirs
    if not own or not asked:
        return own or given
    places = positions_of(own, asked)
    if min(places) >= 0:
        return [asked[at] for at in places]
    if max(places) >= 0 and any(at not in (-1, place) for place, at in enumerate(places)):
        raise InputError(f"--names gives {listing(asked)}, but the columns are {listing(own)}. Leave --names out.")
    return asked


def _told(candidate: Candidate, first: Field) -> str:
    if len(candidate.fields) > 1:
        return f"{len(candidate.fields)} columns, {quoted(candidate.fields[0])} to {quoted(candidate.fields[-1])}"
    return quoted(first.name) if first.named or first.name != "array" else "the array"


def with_columns(dataset: Dataset, tables: Sequence[Table], used: Collection[Field]) -> Dataset:
    """Keep ids, texts and the rest beside the rows."""
    columns: dict[str, Any] = {}
    for one in (one for table in tables for one in table.fields):
        if one not in used and len(one) == dataset.rows and one.is_vector and one.content != "blank":
            columns.setdefault(one.name, one.values)
    ids = [name for name in columns if column_names.is_id(name)]
    return replace(dataset, columns=columns, id_column=min(ids, key=lambda name: name.lower() != "id", default=None))
