"""Every column, or group of columns, that could be the scores or the truth."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline.arrays import is_sequence
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.column_names import Claim, has, is_other, says_scores, truth_claim
from cutline.reading.layouts.proposal import Side, Tables
from cutline.reading.table import NUMERIC, USUAL, Field, Table
from cutline.rule.names import placeholder_numbers, positions_of

SEPARATOR = re.compile(r"[\s_.:\-/|(\[]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d+$)")
OUTCOME = re.compile(r"(is.?)?(true|false).?(pos|neg)\w*", re.IGNORECASE)
MOST_SPLITS = 12  # of one name; a longer one is a sentence


def score_sides(tables: Tables) -> list[Side]:
    table = tables.scores
    found = [Side.of(one, claim) for one in table.fields if (claim := _score_claim(one, table)) is not None]
    vectors = _numeric_vectors(table)
    found += [side for family in _families(vectors) if (side := _as_scores(family))]
    fractions = [one for one in vectors if one.content == "fractions"]
    found += _bare("the columns of numbers", fractions)
    with_flat = [one for one in vectors if one.content == "fractions" or one.is_constant]  # a label may always score 0
    if 0 < len(fractions) < len(with_flat) and len({one.title for one in vectors}) == len(vectors):
        found += _bare("the columns of numbers", with_flat)
    is_given_as_scores = len(table.fields) == 1 and table.fields[0].content in ("integers", "blank", "lists")
    if is_given_as_scores and not found:
        found = [Side.of(table.fields[0], Claim.UNSAID)]
    return _asked_for(tables.options.column or _tuned_on(tables.options.tuned_column, table), found, table)


def truth_sides(tables: Tables) -> list[Side]:
    table = tables.truth
    found = [Side.of(one, claim) for one in table.fields if (claim := _truth_claim(one, tables)) is not None]
    vectors = _numeric_vectors(table)
    found += [side for family in _families(vectors) if (side := _as_truth(family))]
    found += _bare("the yes-or-no columns", [one for one in vectors if one.content != "fractions"])
    if not tables.is_one_file and any(one.content == "fractions" for one in vectors):
        found += _bare("the columns", [one for one in vectors if not (one.named and is_other(one.name))])
    return _asked_for(tables.options.truth_column, found, table)


def _tuned_on(column: str | None, table: Table) -> str | None:
    holds_numbers = column in table.by_name and table.by_name[column].content in ("fractions", "integers", "yes-no")
    return column if holds_numbers else None


def _asked_for(name: str | None, found: list[Side], table: Table) -> list[Side]:
    """The sides with this title, else the column with this name, else the sides with these words in their title."""
    if name is None:
        return found
    at, said = positions_of([name], [one.name for one in table.fields])[0], set(column_names.words(name))
    chosen = (
        [side for side in found if side.title == name]
        or [Side.of(one, Claim.ASKED) for one in table.fields[at : at + 1] if at >= 0]
        or [side for side in found if said and said <= set(column_names.words(side.title))]
    )
    if not chosen:
        raise InputError(f"there is no column {quoted(name)}. The columns are {listing(table.by_name, 20)}.")
    return [replace(side, claim=Claim.ASKED) for side in chosen]


def _score_claim(one: Field, table: Table) -> Claim | None:
    if one.named and is_other(one.name):
        is_a_last_resort = has(one.name, column_names.FAULTS) and one.is_vector and one.content == "fractions"
        return Claim.UNLIKELY if is_a_last_resort and _is_alone(one, table) else None
    is_named, is_measure = one.named and says_scores(one.name), has(one.name, column_names.MEASURES)
    if one.content == "lists":  # ragged; the refusal will name the row
        has_fractions = any(isinstance(item, float) for cell in one.sample if is_sequence(cell) for item in cell)
        return Claim.NAMED if is_named and has_fractions else None
    if one.content != "fractions" and not ((is_named or is_measure) and _scores_in_whole_numbers(one)):
        return None
    if one.is_vector and len(one) > 2 and one.is_constant:
        return Claim.HOLLOW
    if is_named:
        is_plain = column_names.kind_named(one.name) or is_measure or _has_usual_range(one)
        is_true_score = has(one.name, column_names.SURELY_TRUTH) and not column_names.kind_named(one.name)
        is_sparks_margin = column_names.words(one.name) == ("raw", "prediction")  # which is no logit
        return Claim.NAMED if is_plain and not (is_true_score or is_sparks_margin) else Claim.HINTED
    if one.named and column_names.says_truth(one.name):
        return Claim.UNLIKELY
    if is_measure:
        return Claim.HINTED
    if not one.named or _has_usual_range(one):
        return Claim.UNSAID
    return Claim.ODD if _is_alone(one, table) else None


def _is_alone(one: Field, table: Table) -> bool:
    """Beside no more than an id and the truth, and so hardly a feature."""
    return len(table.fields) <= 3 and not any(says_scores(other.name) for other in table.fields if other is not one)


def _has_usual_range(one: Field) -> bool:
    """Of probabilities or logits, rather than of amounts."""
    if not one.is_vector or one.is_text:
        return True
    seen = one.sample[~np.isnan(one.sample)]
    return not len(seen) or bool(seen.min() < 0 or (seen <= 1).sum() >= USUAL * len(seen))


def _scores_in_whole_numbers(one: Field) -> bool:
    """A risk from 0 to 100, or saturated probabilities; never a model's hard predictions."""
    if one.content not in NUMERIC:
        return False
    if has(one.name, column_names.SCORES | column_names.MEASURES):
        is_varied = one.content != "yes-no" and not _ends_as_truth(one.name)
        return is_varied or bool(column_names.kind_named(one.name))
    return one.content == "integers" and one.values.dtype.kind == "f" and one.values.ndim > 1


def _ends_as_truth(name: str) -> bool:
    """As risk_class does, and score_class_1 does not."""
    return not (column_names.TRUTH - {"y"}).isdisjoint(column_names.words(name)[-1:])


def _truth_claim(one: Field, tables: Tables) -> Claim | None:
    said = truth_claim(one.name) if one.named else Claim.UNSAID
    if one.content in ("spans", "other") or _is_an_outcome(one, tables.truth):
        return None
    if not tables.is_one_file and len(tables.truth.fields) == 1:
        return max(said or Claim.UNSAID, Claim.UNSAID)
    if said is None:  # a competition's solution has the submission's column names
        return None if tables.is_one_file or is_other(one.name) or one.content == "fractions" else Claim.UNLIKELY
    is_soft_by_request = tables.options.truth_above is not None and one.content in ("fractions", "integers")
    if said >= Claim.HINTED or is_soft_by_request:
        return said
    is_a_setting = one.named and one.is_constant
    if one.content == "blank" or (tables.is_one_file and (one.content == "fractions" or is_a_setting)):
        return None
    if one.content in ("yes-no", "lists") or not (one.named or one.is_vector):
        return said
    if not one.is_vector or (one.is_identifying and one.content != "fractions"):
        return None
    return min(said, Claim.ODD if one.named or one.content == "fractions" else Claim.UNSAID)


def _is_an_outcome(one: Field, table: Table) -> bool:
    """true_positive, beside false_positive."""
    is_like_one = OUTCOME.fullmatch(one.name) is not None
    return is_like_one and any(OUTCOME.fullmatch(name) and "false" in name.lower() for name in table.by_name)


def _numeric_vectors(table: Table) -> list[Field]:
    return [one for one in table.fields if one.is_vector and one.content in NUMERIC]


def _splits(title: str) -> Iterator[tuple[str, str]]:
    """Each way to see a name as (pattern, stem): prob_joy gives (prob_*, joy) and (*_joy, prob)."""
    closer = title[-1] if title[-1:] in (")", "]") else ""
    for gap in list(SEPARATOR.finditer(title))[:MOST_SPLITS]:
        before, after = title[: gap.start()], title[gap.end() :]
        if before and after:
            wrapped = closer and gap[0][-1:] in ("(", "[")
            yield title[: gap.end()] + "*" + (closer if wrapped else ""), after[:-1] if wrapped else after
            yield "*" + title[gap.start() :], before


def _families(fields: list[Field]) -> Iterator[Side]:
    """Groups of columns that share a prefix or a suffix."""
    groups: dict[tuple[str, int], list[tuple[str, Field, str]]] = defaultdict(list)
    for one in fields:
        for pattern, stem in _splits(one.title) if one.named else ():
            groups[pattern.casefold(), len(one)].append((pattern, one, stem))
    for group in (group for group in groups.values() if len(group) > 1):
        patterns, members, stems = zip(*group, strict=True)
        are_splits = {stem.lower() for stem in stems} <= column_names.SPLITS
        if len(set(stems)) == len(stems) and not are_splits:
            yield Side(patterns[0], members, Claim.UNSAID, stems, loose=True)


def _as_scores(family: Side) -> Side | None:
    fractions = [one.content == "fractions" for one in family.fields]
    if not says_scores(family.title):
        is_other_thing = column_names.words(family.title) and is_other(family.title)
        return family if all(fractions) and not is_other_thing else None
    if not any(fractions) and not has(family.title, column_names.SCORES):
        return None
    # tidymodels writes its hard prediction, .pred_class, beside .pred_yes and .pred_no.
    kept = [at for at, stem in enumerate(family.names or ()) if fractions[at] or not _ends_as_truth(stem)]
    soft = family.only([at for at in kept if fractions[at]])
    has_a_third_class = any(family.fields[at].is_constant for at in kept if not fractions[at])
    if len(soft.fields) == 2 and soft.sums_to_one and not has_a_third_class:
        return replace(soft, names=_two_classes(soft.names or ()), claim=Claim.NAMED, loose=False)
    return replace(_without_summaries(family.only(kept)), claim=Claim.NAMED, loose=False) if len(kept) > 1 else None


def _two_classes(stems: tuple[str, ...]) -> tuple[str, ...]:
    """Churn=1 and Churn=0, as KNIME writes them, are the classes 1 and 0."""
    parts = [re.fullmatch(r"(.*)(?:=(.+)|_([01]))", stem) for stem in stems]
    found = [match for match in parts if match]
    return tuple(match[2] or match[3] for match in found) if len(found) == 2 and found[0][1] == found[1][1] else stems


def _without_summaries(family: Side) -> Side:
    """max_prob and pred_prob are no classes, if the other columns plainly are all of them."""
    summing = column_names.SUMMARIES | column_names.ROLES
    rest = family.only(
        [at for at, stem in enumerate(family.names or ()) if not set(column_names.words(stem)) <= summing]
    )
    is_shorter = 1 < len(rest.fields) < len(family.fields) and not family.sums_to_one
    return rest if is_shorter and (rest.sums_to_one or placeholder_numbers(rest.names or ())) else family


def _as_truth(family: Side) -> Side | None:
    said = truth_claim(family.title)
    if said is not None and said >= Claim.HINTED:
        return replace(family, claim=said, loose=False)
    is_yes_or_no = all(one.content in ("yes-no", "blank") for one in family.fields)
    return replace(family, claim=said) if said is not None and is_yes_or_no else None


def _bare(title: str, fields: list[Field]) -> Iterator[Side]:
    if len(fields) > 1 and len(set(map(len, fields))) == 1:
        names = tuple(one.title for one in fields) if fields[0].named else None
        yield Side(title, tuple(fields), Claim.UNSAID, names, loose=True)
