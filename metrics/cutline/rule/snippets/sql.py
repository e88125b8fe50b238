"""Write a rule as one SQL query, with its cuts inside. The text is valid in SQLite, PostgreSQL and DuckDB."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from cutline.arrays import Array, objects
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.names import slice_key
from cutline.rule.rule import FLAG, REVIEW, VERDICTS, Rule
from cutline.rule.scale import LOG_OF_ZERO, rounded
from cutline.rule.snippets.inputs import (
    HIGHEST_SCORE,
    column_names,
    columns_in_words,
    comment,
    refuse_slices_of_time,
    rounds_cuts,
    scores_in_words,
    slices_in_words,
    valid_range,
)
from cutline.rule.spec import ScoreSpec

BEYOND_ANY_SCORE = 1.5 * HIGHEST_SCORE  # replaces an infinite cut, for which the dialects share no literal
LOWEST_EXPONENT = -745  # below this, EXP gives 0 in other languages and an error in PostgreSQL
# SQLite parses a number with a small error, so a literal must stay clear of the midpoint between two doubles.
MOST_ERROR_OF_A_LITERAL = Fraction(45, 100)  # as a share of the gap to the next double

# The columns that the query adds to the table on its way: a row's slice number, and its class at each level.
SLICE_NUMBER, PASSING_CLASS = "cutline_slice", ("cutline_flagged", "cutline_review")

OWN_COLUMNS = "-- Add your own columns here, such as: scores.id,"
FLOAT32_WARNING = (
    "Keep float32 scores in float32 columns. In a column of doubles, and so always in SQLite, a float32 0.3 becomes "
    "0.30000001, which is above a cut of 0.3."
)
PASSING_CLASS_QUERY = """\
(
    WITH classes(place, tie_order, score, cut) AS (VALUES
      {classes}
    )
    SELECT CASE
      WHEN COUNT(classes.score) < {count} THEN NULL
      WHEN {test} THEN best.place
      ELSE -1
    END
    FROM classes, (SELECT * FROM classes ORDER BY score DESC NULLS LAST, tie_order LIMIT 1) AS best
    GROUP BY best.place, best.score, best.cut
  ) AS {name}"""


def sql_code(rule: Rule) -> str:
    """Return a query of the table `scores` that gives a column of decisions for each label, or one for spans."""
    _check_names(rule)
    spec = rule.spec
    steps, source = [], "scores"
    if rule.slices:
        steps.append(f"sliced AS (\n  SELECT scores.*, {_slice_number(rule)}\n  FROM scores\n)")
        source = "sliced AS scores"
    source += f",\n  {_valid_range(spec)}"
    if spec.classes_compete:
        classes = ", ".join(_passing_class(rule, level) for level in _levels(rule))
        # Without MATERIALIZED, a database finds the class again for every column of the result.
        steps.append(f"ranked AS MATERIALIZED (\n  SELECT scores.*, {classes}\n  FROM {source}\n)")
        source = "ranked AS scores"
    if spec.scores_spans:
        outputs = [_span_decision(rule)]
    else:
        outputs = [f"{_decision(rule, label)} AS {_identifier(name)}" for label, name in enumerate(spec.names)]
    start = "WITH " + ", ".join(steps) + "\n" if steps else ""
    columns = ",\n  ".join(outputs)
    return f"{_header(rule)}\n{start}SELECT\n  {OWN_COLUMNS}\n  {columns}\nFROM {source}\n"


def _header(rule: Rule) -> str:
    spec, unit = rule.spec, "span" if rule.spec.scores_spans else "row"
    if spec.scores_spans:
        takes = "The table `scores` has a row for each span, with the columns 'label' and 'score'."
    else:
        takes = f"The table `scores` has {columns_in_words(spec)}."
    values = listing(VERDICTS[::-1]).replace(" and ", " or ") if rule.has_review else "true or false (1 or 0 in SQLite)"
    no_answer = "the score is missing or invalid" + ", or the label has no threshold" * spec.scores_spans
    return comment(
        "--",
        "Written by cutline, for SQLite, PostgreSQL and DuckDB. The cuts are in this query.",
        f"{takes} {scores_in_words(spec)}",
        f"The column {quoted(_slice_column(rule))} has each {unit}'s slice. {slices_in_words(rule)}"
        * bool(rule.slices),
        f"Each decision is {values}. It is NULL if {no_answer}.",
        FLOAT32_WARNING * _float32_differs(rule, rule.cuts_on(spec.scale())),
    )


def _check_names(rule: Rule) -> None:
    """Refuse a rule whose columns or slices a database would confuse, or could not name."""
    spec = rule.spec
    refuse_slices_of_time(rule, "SQL")
    if fractions := [name for name in rule.slices if isinstance(slice_key(name), bytes)]:
        raise InputError(
            f"SQL cannot match slices that are fractions, such as {quoted(fractions[0])}, as cutline does. "
            "Use another language, or tune by a column of names or of whole numbers."
        )
    columns = ["label", "score"] if spec.scores_spans else list(column_names(spec))
    columns += [_slice_column(rule), SLICE_NUMBER] * bool(rule.slices) + list(PASSING_CLASS) * spec.classes_compete
    counts = Counter(name.lower() for name in columns)
    if clashing := [name for name in columns if counts[name.lower()] > 1]:
        raise InputError(
            f"SQL would take {listing(clashing)} for one column, since it may ignore letter case. Rename one of them."
        )
    for name in (*columns, *spec.names, *rule.slices):
        if not name or "\0" in name or name.encode(errors="replace").decode() != name:
            raise InputError(f"SQL cannot hold the name {quoted(name)}. Rename it.")


def _slice_column(rule: Rule) -> str:
    return rule.by or "slice"


def _levels(rule: Rule) -> tuple[int, ...]:
    return (FLAG, REVIEW) if rule.has_review else (FLAG,)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _column(name: str) -> str:
    """Return a reference to a column. Without its table, SQLite would read the name of a missing column as text."""
    return f"scores.{_identifier(name)}"


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _number(value: float) -> str:
    """Return a literal that gives exactly this double. It has an exponent, or DuckDB would read it as a decimal."""
    value = min(max(value, -BEYOND_ANY_SCORE), BEYOND_ANY_SCORE)
    if value.is_integer() and abs(value) < 1e15:  # 100, not 1e+02
        return f"{value:.0f}e0"
    gap = Fraction(math.ulp(math.nextafter(value, 0)))
    literals = itertools.chain([repr(value)], (f"{value:.{digits}g}" for digits in itertools.count(17)))
    text = next(text for text in literals if abs(Fraction(text) - Fraction(value)) < MOST_ERROR_OF_A_LITERAL * gap)
    return text if "e" in text else f"{text}e0"


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _valid_range(spec: ScoreSpec) -> str:
    """Return a table of one row with the lowest and the highest valid score.

    The casts make SQLite compare a score that is stored as text by its value, and rank other text above all numbers.
    """
    lowest, highest = valid_range(spec)
    low = f"{_double(_number(lowest))} AS lowest, " if math.isfinite(lowest) else ""
    return f"(SELECT {low}{_double(_number(highest))} AS highest) AS valid"


def _is_valid(spec: ScoreSpec, column: str) -> str:
    """Return the test that a column holds a valid score. PostgreSQL and DuckDB rank NaN above every number."""
    has_a_lowest = math.isfinite(valid_range(spec)[0])
    return f"{column} BETWEEN valid.lowest AND valid.highest" if has_a_lowest else f"{column} <= valid.highest"


def _slice_number(rule: Rule) -> str:
    """Return the expression for a row's slice number. Values are matched as text, in each way that they may be cast."""
    numbers = {name: number for number, name in enumerate(rule.slices, 1)}
    for key in map(slice_key, rule.slices):
        if isinstance(key, int | float):
            whole = int(key)
            spellings: dict[str, object] = {f"{whole}": whole, f"{whole}.0": whole}
            if whole in (0, 1):
                word = str(bool(whole))
                spellings |= {text: text for text in (word.lower(), word, word.upper())}
            found = rule.slice_of(objects(list(spellings.values()))).tolist()
            numbers = {**{text: number for text, number in zip(spellings, found, strict=True) if number}, **numbers}
    cases = "".join(
        f"    WHEN {_text(text)} THEN {numbers[text]}\n" for text in sorted(numbers, key=numbers.__getitem__)
    )
    return f"CASE TRIM(CAST({_column(_slice_column(rule))} AS TEXT))\n{cases}  END AS {SLICE_NUMBER}"


def _cuts(rule: Rule, label: int, level: int) -> Array:
    """Return one label's cut for each slice number."""
    return rule.cuts_on(rule.spec.scale())[:, level, label]


def _float32_differs(rule: Rule, cuts: Array) -> bool:
    """Return whether some float32 score is above one of these cuts, but not above that cut rounded to float32."""
    return rounds_cuts(rule.spec) and bool((rounded(cuts, "float32") > cuts).any())


def _cut(rule: Rule, label: int, level: int, column: str) -> str:
    """Return the expression for a row's cut. It is rounded to float32 if `column` is, as in `Scale.effective`."""
    cuts = _cuts(rule, label, level)
    exact = _by_slice(rule.spec, cuts)
    if not _float32_differs(rule, cuts):
        return exact
    is_float32 = f"COALESCE(0.1, {column}) > 0.1e0"  # 0.1 takes the column's type, and as a float32 it is 0.100000001
    return f"CASE WHEN {is_float32} THEN {_by_slice(rule.spec, rounded(cuts, 'float32'))} ELSE {exact} END"


def _by_slice(spec: ScoreSpec, cuts: Array) -> str:
    """Return the expression that chooses among one label's `cuts` by slice, in the form that `_test` compares with."""
    if spec.kind == "probabilities":  # a score just over 1 counts as 1, so it must not pass a cut of 1
        cuts = np.where(cuts >= 1, np.inf, cuts)
    if _is_a_turned_logarithm(spec):
        with np.errstate(divide="ignore"):
            cuts = np.where(cuts < LOG_OF_ZERO, np.inf, np.log(-np.expm1(np.minimum(cuts, 0))))
    overall, *sliced = map(_number, (0.0 - cuts if spec.lower_is_positive else cuts).tolist())
    cases = [f"WHEN {number} THEN {cut}" for number, cut in enumerate(sliced, 1) if cut != overall]
    return f"CASE scores.{SLICE_NUMBER} {' '.join(cases)} ELSE {overall} END" if cases else overall


def _is_a_turned_logarithm(spec: ScoreSpec) -> bool:
    """Return whether the score is the other class's log-probability. SQL has no expm1, so its cut is turned instead."""
    return spec.kind == "logprobs" and spec.head is not None and spec.head.turned


def _at_least(score: str, lowest: float) -> str:
    return f"CASE WHEN {score} < {_number(lowest)} THEN {_number(lowest)} ELSE {score} END"


def _exp(exponent: str) -> str:
    return f"CASE WHEN {exponent} < {LOWEST_EXPONENT} THEN 0 ELSE EXP({exponent}) END"


def _test(rule: Rule, label: int, level: int, columns: Sequence[str]) -> str:
    """Return the test that a label's score passes its cut, as in `ScoreSpec.ranked` and `Rule.decide`.

    `columns` are the one or two columns that the label's score comes from.
    """
    spec, head = rule.spec, rule.spec.head
    place = head.positive if head is not None and head.columns == 2 else 0
    score, is_turned = _double(columns[place]), head is not None and head.turned
    if len(columns) == 2 and spec.kind == "logits":
        score = f"{score} - {_double(columns[1 - place])}"
    elif spec.kind == "logprobs":
        score = _at_least(score, LOG_OF_ZERO)
    elif is_turned:
        score = f"1 - {score}" if spec.kind == "probabilities" else f"-{score}"
    operator = "<" if spec.lower_is_positive or _is_a_turned_logarithm(spec) else ">"
    return f"{score} {operator} {_cut(rule, label, level, columns[place])}"


def _verdict(tests: Sequence[str]) -> str:
    """Return a decision from the test of each level: a boolean, or with review a word, as `cutline apply` writes."""
    if len(tests) == 1:
        return tests[FLAG]
    neither, review, flag = map(_text, VERDICTS)
    cases = f"WHEN {tests[FLAG]} THEN {flag}", f"WHEN {tests[REVIEW]} THEN {review}", f"ELSE {neither}"
    return "\n      ".join(["CASE", *cases]) + "\n    END"


def _decision(rule: Rule, label: int) -> str:
    spec = rule.spec
    if spec.classes_compete:
        verdict = _verdict([f"scores.{PASSING_CLASS[level]} = {label}" for level in _levels(rule)])
        return f"CASE WHEN scores.{PASSING_CLASS[FLAG]} IS NOT NULL THEN {verdict} END" if rule.has_review else verdict
    columns = [_column(name) for name in (column_names(spec) if spec.head else [spec.names[label]])]
    is_valid = " AND ".join(_is_valid(spec, column) for column in columns)
    verdict = _verdict([_test(rule, label, level, columns) for level in _levels(rule)])
    return f"CASE WHEN {is_valid}\n    THEN {verdict} END"


def _span_decision(rule: Rule) -> str:
    score, cases = _column("score"), ""
    for label, name in enumerate(rule.spec.names):
        verdict = _verdict([_test(rule, label, level, [score]) for level in _levels(rule)])
        cases += f"    WHEN {_text(name)} THEN {verdict}\n"
    name = "decision" if rule.has_review else "flagged"
    return f"CASE WHEN {_is_valid(rule.spec, score)} THEN CASE {_column('label')}\n{cases}  END END AS {name}"


def _passing_class(rule: Rule, level: int) -> str:
    """Return the expression for the position of a row's top class if that passes its cut, and otherwise -1."""
    spec, classes = rule.spec, []
    for label, name in enumerate(spec.names):
        column = _column(name)
        score = _double(column)
        limited = {"probabilities": f"CASE WHEN {score} > 1 THEN 1 ELSE {score} END", "logprobs": _exp(score)}
        score = f"CASE WHEN {_is_valid(spec, column)} THEN {limited.get(spec.kind or '', score)} END"
        tie_order = spec.tie_order.index(label) if spec.tie_order else label
        classes.append(f"({label}, {tie_order}, {score}, {_cut(rule, label, level, column)})")
    top_score = f"1 / SUM({_exp('classes.score - best.score')})" if spec.kind == "logits" else "best.score"
    return PASSING_CLASS_QUERY.format(
        classes=",\n      ".join(classes), count=len(classes), test=f"{top_score} > best.cut", name=PASSING_CLASS[level]
    )
