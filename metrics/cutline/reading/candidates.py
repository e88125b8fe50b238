"""Find and rate every column, or group of columns, that could be the scores or the truth.

See `ColumnCandidate` in proposal.py for the terms *group* and *loose group*, and column_names.py for `Rating`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline.arrays import is_sequence
from cutline.reading import column_names, refusals
from cutline.reading.column_names import Rating, has_word, is_metadata, suggests_scores, truth_rating
from cutline.reading.proposal import ColumnCandidate, InputTables
from cutline.reading.table import NEARLY_ALL, NUMERIC, Field, Table
from cutline.rule.names import placeholder_numbers, positions_of
from cutline.rule.spec import OVERSHOOT

WORD_BREAK = re.compile(r"[\s_.:\-/|(\[]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d+$)")
CONFUSION_CELL = re.compile(r"(is.?)?(true|false).?(pos|neg)\w*", re.IGNORECASE)
MOST_WORD_BREAKS = 12  # a name with more is a sentence
MOST_GROUPS, MOST_SINGLE_FIELDS = 20, 30


def score_candidates(tables: InputTables) -> list[ColumnCandidate]:
    """Return the candidates for the scores. If the user named a column, return only those that match the name."""
    table, vectors = tables.scores, [field for field in tables.scores.vectors if field.content in NUMERIC]
    ratings = ((field, _rate_as_scores(field, table)) for field in table.fields)
    found = [ColumnCandidate.of(field, rating) for field, rating in ratings if rating is not None]
    found += filter(None, map(_group_as_scores, _groups_by_affix(vectors)))
    fractions = [field for field in vectors if field.has_fractions]
    found += _loose_group("the columns of numbers", fractions)
    # A label that the model never predicts may score 0 in every row.
    with_constants = [field for field in vectors if field.has_fractions or field.is_constant]
    if 0 < len(fractions) < len(with_constants) and len({field.title for field in vectors}) == len(vectors):
        found += _loose_group("the columns of numbers", with_constants)
    if not found and len(table.fields) == 1 and table.fields[0].content in ("integers", "blank", "lists"):
        found = [ColumnCandidate.of(table.fields[0], Rating.NEUTRAL)]
    return _keep_requested(tables.options.column or _tuned_column(tables), found, table)


def truth_candidates(tables: InputTables) -> list[ColumnCandidate]:
    """Return the candidates for the truth. If the user named a column, return only those that match the name."""
    table, vectors = tables.truth, [field for field in tables.truth.vectors if field.content in NUMERIC]
    ratings = ((field, _rate_as_truth(field, tables)) for field in table.fields)
    found = [ColumnCandidate.of(field, rating) for field, rating in ratings if rating is not None]
    found += filter(None, map(_group_as_truth, _groups_by_affix(vectors)))
    found += _loose_group("the yes-or-no columns", [field for field in vectors if not field.has_fractions])
    if not tables.is_one_file and any(field.has_fractions for field in vectors):
        labels = [field for field in vectors if not (field.named and is_metadata(field.name))]
        found += _loose_group("the columns", labels)
    return _keep_requested(tables.options.truth_column, found, table)


def shortlist(candidates: list[ColumnCandidate]) -> list[ColumnCandidate]:
    """Return the widest groups and the best-rated single fields. A wide table has too many to try them all."""
    groups = sorted((group for group in candidates if group.is_group), key=lambda group: -group.width)[:MOST_GROUPS]
    grouped = {field for group in groups if not group.is_loose for field in group.fields}
    singles = [candidate for candidate in candidates if not candidate.is_group]
    return groups + sorted(singles, key=lambda single: (single.first in grouped, -single.rating))[:MOST_SINGLE_FIELDS]


def _tuned_column(tables: InputTables) -> str | None:
    """Return the name of the column that the thresholds were tuned on, if this table has it and it holds numbers."""
    name, fields = tables.options.tuned_column, tables.scores.by_name
    return name if name in fields and fields[name].content in ("fractions", "integers", "yes-no") else None


def _keep_requested(name: str | None, found: list[ColumnCandidate], table: Table) -> list[ColumnCandidate]:
    """Return the candidates that match the column `name` that the user gave, rated REQUESTED.

    `name` is compared with the candidates' titles, then with all the table's columns, and last with the words in the
    titles (so "prob" matches "prob_*"). If `name` is None, `found` is returned unchanged.
    """
    if name is None:
        return found
    position, words = positions_of([name], [field.name for field in table.fields])[0], set(column_names.words(name))
    matching = [candidate for candidate in found if candidate.title == name]
    if not matching and position >= 0:
        matching = [ColumnCandidate.of(table.fields[position], Rating.REQUESTED)]
    if not matching and words:
        matching = [candidate for candidate in found if words <= set(column_names.words(candidate.title))]
    if not matching:
        raise refusals.no_such_column(name, table)
    return [replace(candidate, rating=Rating.REQUESTED) for candidate in matching]


def _rate_as_scores(field: Field, table: Table) -> Rating | None:
    """Return how likely a single field is to be the scores, or None if it cannot be."""
    if field.named and is_metadata(field.name):
        is_uncertainty = has_word(field.name, column_names.UNCERTAINTIES) and field.has_fractions
        return Rating.UNLIKELY if is_uncertainty and field.is_vector and _has_no_rival(field, table) else None
    is_named = field.named and suggests_scores(field.name)
    if field.content == "lists":  # unequal lists are invalid, but keep them so that a later error names the row
        has_floats = any(isinstance(item, float) for cell in field.sample if is_sequence(cell) for item in cell)
        return Rating.NAMED if is_named and has_floats else None
    could_be_whole = is_named or has_word(field.name, column_names.RAW_SCORES)
    if not field.has_fractions and not (could_be_whole and _holds_whole_number_scores(field)):
        return None
    if len(field) > 2 and field.is_constant:
        return Rating.UNINFORMATIVE
    return _rate_named_scores(field) if is_named else _rate_other_numbers(field, table)


def _rate_named_scores(field: Field) -> Rating:
    """Rate a field whose name suggests scores: NAMED, or only HINTED if its range or another word speaks against it."""
    states_kind = column_names.kind_named(field.name) is not None
    is_true_score = has_word(field.name, column_names.SURELY_TRUTH) and not states_kind
    is_spark_margin = column_names.words(field.name) == ("raw", "prediction")  # prefer Spark's probabilities
    is_plausible = states_kind or has_word(field.name, column_names.RAW_SCORES) or _has_range_of_scores(field)
    return Rating.NAMED if is_plausible and not (is_true_score or is_spark_margin) else Rating.HINTED


def _rate_other_numbers(field: Field, table: Table) -> Rating | None:
    """Rate a numeric field whose name has no word such as "score" or "pred". Return None if it cannot be the scores."""
    if field.named and column_names.suggests_truth(field.name):
        return Rating.UNLIKELY
    if has_word(field.name, column_names.RAW_SCORES):
        return Rating.HINTED
    if not field.named or _has_range_of_scores(field):
        return Rating.NEUTRAL
    return Rating.UNUSUAL if _has_no_rival(field, table) else None


def _has_no_rival(field: Field, table: Table) -> bool:
    """Return whether `field` is the only column that could be the scores.

    This is so if the table has at most two other columns (such as an id and the truth), and neither is named as scores.
    """
    others = [other for other in table.fields if other is not field]
    return len(others) <= 2 and not any(suggests_scores(other.name) for other in others)


def _has_range_of_scores(field: Field) -> bool:
    """Return whether the values could be probabilities or logits, rather than amounts."""
    if not field.is_vector or field.is_text:
        return True
    values = field.sample[~np.isnan(field.sample)]
    return not len(values) or bool(values.min() < 0 or (values <= 1 + OVERSHOOT).sum() >= NEARLY_ALL * len(values))


def _holds_whole_number_scores(field: Field) -> bool:
    """Return whether whole numbers are scores, such as a risk from 0 to 100, rather than predicted classes."""
    if field.content not in NUMERIC:
        return False
    if has_word(field.name, column_names.SCORES | column_names.RAW_SCORES):
        is_graded = field.content != "yes-no" and not _ends_with_truth_word(field.name)
        return is_graded or bool(column_names.kind_named(field.name))
    return field.content == "integers" and field.values.dtype.kind == "f" and field.values.ndim > 1


def _ends_with_truth_word(name: str) -> bool:
    """Return True for a name such as risk_class, and False for score_class_1."""
    return not (column_names.TRUTH - {"y"}).isdisjoint(column_names.words(name)[-1:])


def _rate_as_truth(field: Field, tables: InputTables) -> Rating | None:
    """Return how likely a single field is to be the truth, or None if it cannot be."""
    rating = truth_rating(field.name) if field.named else Rating.NEUTRAL
    if field.content in ("spans", "other") or _is_confusion_cell(field, tables.truth):
        return None
    if not tables.is_one_file and len(tables.truth.fields) == 1:
        return max(rating or Rating.NEUTRAL, Rating.NEUTRAL)
    if rating is None:  # a competition's solution file has the same column names as its submissions
        return None if tables.is_one_file or is_metadata(field.name) or field.has_fractions else Rating.UNLIKELY
    is_soft_truth = tables.options.truth_above is not None and field.content in ("fractions", "integers")
    return rating if rating >= Rating.HINTED or is_soft_truth else _rate_truth_by_values(field, rating, tables)


def _rate_truth_by_values(field: Field, name_rating: Rating, tables: InputTables) -> Rating | None:
    """Rate a field whose name does not suggest the truth."""
    if field.content == "blank" or (
        tables.is_one_file and (field.has_fractions or (field.named and field.is_constant))
    ):
        return None
    if field.content in ("yes-no", "lists") or not (field.named or field.is_vector):
        return name_rating
    if not field.is_vector or (field.is_identifying and not field.has_fractions):
        return None
    return min(name_rating, Rating.UNUSUAL if field.named or field.has_fractions else Rating.NEUTRAL)


def _is_confusion_cell(field: Field, table: Table) -> bool:
    """Return whether `field` is an outcome such as true_positive, which has "true" in its name but is not the truth.

    The table must also have a column such as false_positive.
    """
    names = (name for name in table.by_name if "false" in name.lower())
    return bool(CONFUSION_CELL.fullmatch(field.name)) and any(map(CONFUSION_CELL.fullmatch, names))


def _loose_group(title: str, fields: list[Field]) -> Iterator[ColumnCandidate]:
    """Yield one loose group of all the `fields`, if there are at least two and they are equally long."""
    if len(fields) > 1 and len(set(map(len, fields))) == 1:
        names = tuple(field.title for field in fields) if fields[0].named else None
        yield ColumnCandidate(title, tuple(fields), Rating.NEUTRAL, names, is_loose=True)


def _groups_by_affix(fields: list[Field]) -> Iterator[ColumnCandidate]:
    """Yield each group of fields whose names share a prefix or a suffix. The rest of each name is its label."""
    groups: dict[tuple[str, int], list[tuple[str, Field, str]]] = defaultdict(list)
    for field in fields:
        for pattern, label in _patterns_and_labels(field.title) if field.named else ():
            groups[pattern.casefold(), len(field)].append((pattern, field, label))
    for group in (group for group in groups.values() if len(group) > 1):
        patterns, members, labels = zip(*group, strict=True)
        are_data_splits = {label.lower() for label in labels} <= column_names.SPLITS
        if len(set(labels)) == len(labels) and not are_data_splits:
            yield ColumnCandidate(patterns[0], members, Rating.NEUTRAL, labels, is_loose=True)


def _patterns_and_labels(name: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a name into (pattern, label): prob_joy gives ("prob_*", "joy") and ("*_joy", "prob")."""
    for gap in list(WORD_BREAK.finditer(name))[:MOST_WORD_BREAKS]:
        before, after = name[: gap.start()], name[gap.end() :]
        if before and after:
            closing_bracket = name[-1] if gap[0].endswith(("(", "[")) and name.endswith((")", "]")) else ""
            yield f"{name[: gap.end()]}*{closing_bracket}", after.removesuffix(closing_bracket)
            yield f"*{name[gap.start() :]}", before


def _group_as_scores(group: ColumnCandidate) -> ColumnCandidate | None:
    """Return a group rated as scores, without the columns that are not classes. Return None if it cannot be scores."""
    is_fraction = [field.has_fractions for field in group.fields]
    if not suggests_scores(group.title):
        is_metadata_group = column_names.words(group.title) and is_metadata(group.title)
        return group if all(is_fraction) and not is_metadata_group else None
    if not any(is_fraction) and not has_word(group.title, column_names.SCORES):
        return None
    # tidymodels writes its predicted class, .pred_class, beside .pred_yes and .pred_no.
    labels = enumerate(group.names or ())
    kept = [index for index, label in labels if is_fraction[index] or not _ends_with_truth_word(label)]
    named = replace(group, rating=Rating.NAMED, is_loose=False)
    pair = named.select([index for index in kept if is_fraction[index]])
    has_third_class = any(group.fields[index].is_constant for index in kept if not is_fraction[index])
    if len(pair.fields) == 2 and pair.sums_to_one and not has_third_class:
        return replace(pair, names=_binary_class_names(pair.names or ()))
    return _without_aggregates(named.select(kept)) if len(kept) > 1 else None


def _binary_class_names(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Return ("1", "0") for ("Churn=1", "Churn=0"), as KNIME writes them, and any other pair unchanged."""
    first, second = (re.fullmatch(r"(.*)(?:=(.+)|_([01]))", label) for label in labels)
    return (first[2] or first[3], second[2] or second[3]) if first and second and first[1] == second[1] else labels


def _without_aggregates(group: ColumnCandidate) -> ColumnCandidate:
    """Drop columns such as max_prob and pred_prob, if the other columns are clearly a full set of classes."""
    not_classes = column_names.AGGREGATES | column_names.ROLES
    labels = enumerate(group.names or ())
    rest = group.select([index for index, label in labels if not set(column_names.words(label)) <= not_classes])
    has_extra_columns = 1 < len(rest.fields) < len(group.fields) and not group.sums_to_one
    return rest if has_extra_columns and (rest.sums_to_one or placeholder_numbers(rest.names or ())) else group


def _group_as_truth(group: ColumnCandidate) -> ColumnCandidate | None:
    """Return a group rated as truth, or None if it cannot be the truth."""
    if (rating := truth_rating(group.title)) is None:
        return None
    if rating >= Rating.HINTED:
        return replace(group, rating=rating, is_loose=False)
    are_yes_or_no = all(field.content in ("yes-no", "blank") for field in group.fields)
    return replace(group, rating=rating) if are_yes_or_no else None
