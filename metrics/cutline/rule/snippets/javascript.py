"""Write a rule as an ES module, with its cuts inside."""

import json
import struct
from collections.abc import Iterable

from cutline.rule.names import slice_lookup
from cutline.rule.rule import Rule
from cutline.rule.scale import LOG_OF_ZERO
from cutline.rule.snippets.inputs import (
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
from cutline.rule.thresholds_writing import written_cuts

CHECKED = """\
function checked(score, name) {
  if (typeof score === "number" && score >= LOWEST && score <= HIGHEST) return score;
  const given = typeof score === "string" ? `the text "${score}"` : score;
  throw new RangeError(`The score of ${name} must be a number from ${LOWEST} to ${HIGHEST}, not ${given}.`);
}"""

SCORES_OF = """\
function scoresOf(row) {
  const isList = Array.isArray(row) || ArrayBuffer.isView(row);
  const scores = isList ? Array.from(row) : typeof row === "number" ? [row] : COLUMNS.map((name) => row[name]);
  if (scores.length !== COLUMNS.length) {
    throw new RangeError(`A row must have ${COLUMNS.length} scores, not ${scores.length}.`);
  }
  return scores.map((score, column) => checked(score, COLUMNS[column]));
}"""

ROUNDED = """\
// A cut is rounded to the precision of a typed array, so that a float32 0.3 is not above a cut of 0.3.
function rounded(cut, row) {
  return ArrayBuffer.isView(row) && row.constructor.name.startsWith("Float") ? row.constructor.of(cut)[0] : cut;
}"""

LABEL_OF = """\
function labelOf(span) {
  const name = span.label ?? span.entity_group;
  const label = LABELS.indexOf(name);
  if (label < 0) throw new RangeError(`There is no threshold for ${name}.`);
  return label;
}"""

SLICE_OF = """\
function sliceOf(value, count) {
  if (value === undefined || count !== 2) { // in rows.map(flagged), the index would be taken for the slice
    throw new TypeError("The cuts differ by slice. Give two arguments: the scores, and their slice or null.");
  }
  const text = String(value ?? "").trim();
  const number = /^(true|false)$/i.test(text) ? Number(text.toLowerCase() === "true") : value;
  const key = typeof number !== "number" ? number : Number.isInteger(number) ? BigInt(number) : Math.fround(number);
  const slice = SLICES.get(text) ?? SLICES.get(key) ?? 0;
  if (!slice && text && !Number.isNaN(value)) {
    console.warn(`${text} is not one of the tuned slices, so it takes the overall thresholds.`);
  }
  return slice;
}"""


def javascript_code(rule: Rule) -> str:
    """Return a module that exports `flagged(row)`, and `forReview(row)` if the rule has review cuts."""
    refuse_slices_of_time(rule, "JavaScript")
    spec = rule.spec
    helpers = [CHECKED, LABEL_OF if spec.scores_spans else SCORES_OF]
    helpers += [ROUNDED] * rounds_cuts(spec) + [SLICE_OF] * bool(rule.slices)
    blocks = [_header(rule), _constants(rule), *helpers, _passing(rule), *_exports(rule)]
    # "</script>" or "<!--" in a name would break a page that holds this code.
    return "\n\n".join(blocks).replace("</", "\\u003c/").replace("<!", "\\u003c!") + "\n"


def _header(rule: Rule) -> str:
    spec = rule.spec
    if spec.scores_spans:
        takes = "`spans` is an array of { label, score }. `flagged` gives a boolean for each span."
    else:
        takes = (
            f"A row has {columns_in_words(spec)}. Give an array in that order, or an object with those keys. "
            "`flagged` gives a boolean for each of the LABELS."
        )
    return comment(
        "//",
        "Written by cutline. The cuts are in this code.",
        f"{scores_in_words(spec)} A missing or invalid score throws an error.",
        takes,
        f"`by` is the slice of the {'spans' if spec.scores_spans else 'row'}. {slices_in_words(rule)}"
        * bool(rule.slices),
        "`forReview` gives what is not flagged but should go to a person." * rule.has_review,
    )


def _array(items: Iterable[str]) -> str:
    """Return an array literal, on one line if it is short."""
    items = list(items)
    one_line = f"[{', '.join(items)}]"
    if len(one_line) < 90 and "\n" not in one_line:
        return one_line
    return "[\n" + "".join("  " + item.replace("\n", "\n  ") + ",\n" for item in items) + "]"


def _constants(rule: Rule) -> str:
    spec, (lowest, highest) = rule.spec, valid_range(rule.spec)
    lines = [f"export const LABELS = {_array(map(json.dumps, spec.names))};"]
    if not spec.scores_spans:
        columns = column_names(spec)
        lines.append(f"export const COLUMNS = {'LABELS' if columns == spec.names else json.dumps(columns)};")
    lines.append(f"const [LOWEST, HIGHEST] = {json.dumps([lowest, highest])};")
    if rule.slices:
        entries = (f"[{_key(key)}, {number}]" for key, number in slice_lookup(list(rule.slices)).items())
        lines.append(f"const SLICES = new Map({_array(entries)});")
    cuts = written_cuts(spec, rule.cuts_on(spec.scale()))
    by_slice = " The first list is for no slice." * bool(rule.slices)
    lines.append(f"// One cut for each label, in {'raw scores' if spec.units == 'raw' else spec.units}.{by_slice}")
    for name, table in zip(("CUTS", "REVIEW_CUTS"), cuts.transpose(1, 0, 2).tolist(), strict=False):
        lists = [_array(map(repr, row)) for row in table]
        lines.append(f"const {name} = {_array(lists) if rule.slices else lists[0]};")
    return "\n".join(lines)


def _key(key: object) -> str:
    """Return a key of `slice_lookup` as `sliceOf` forms it: text, a whole number as a BigInt, or a float32."""
    if isinstance(key, bytes):
        return json.dumps(struct.unpack("f", key)[0])
    return f"{int(key)}n" if isinstance(key, int | float) else json.dumps(key)


def _passing(rule: Rule) -> str:
    """Return the function `passing`, which says which scores pass one list of cuts, as `Rule.decide` does."""
    spec = rule.spec
    if spec.scores_spans:
        score = _limited(spec, 'checked(span.score, "a span")')
        return f"function passing(spans, cuts) {{\n  return spans.map((span) => {score} > cuts[labelOf(span)]);\n}}"
    limited = _limited(spec, "score")
    scores, steps = "scoresOf(row)" + f".map((score) => {limited})" * (limited != "score"), _ranking_steps(spec)
    steps.insert(0, f"const {'scores' if steps else 'ranked'} = {scores};")
    test = f"score {'<' if spec.lower_is_positive else '>'} "
    test += "rounded(cuts[label], row)" if rounds_cuts(spec) else "cuts[label]"
    if spec.classes_compete:
        order = json.dumps(spec.tie_order) if spec.tie_order else "[...ranked.keys()]"
        steps.append(f"const top = {order}.reduce((best, label) => (ranked[label] > ranked[best] ? label : best));")
        test = f"label === top && {test}"
    steps.append(f"return ranked.map((score, label) => {test});")
    return "\n  ".join(["function passing(row, cuts) {", *steps]) + "\n}"


def _limited(spec: ScoreSpec, score: str) -> str:
    """Return the expression `score`, held to at most 1 if it is a probability, and finite if it is a logarithm."""
    limited = {"probabilities": f"Math.min({score}, 1)", "logprobs": f"Math.max({score}, {LOG_OF_ZERO})"}
    return limited.get(spec.kind or "", score)


def _ranking_steps(spec: ScoreSpec) -> list[str]:
    """Return the statements that compute `ranked` from `scores`, as `ScoreSpec.ranked` does, if the two differ.

    Distances are not negated. They are compared with their own sign.
    """
    head, ranked = spec.head, None
    if spec.classes_compete and spec.kind == "logits":
        return [
            "const highest = scores.reduce((a, b) => Math.max(a, b));",
            "const odds = scores.map((score) => Math.exp(score - highest));",
            "const total = odds.reduce((a, b) => a + b);",
            "const ranked = odds.map((value) => value / total);",
        ]
    if spec.classes_compete and spec.kind == "logprobs":
        ranked = "scores.map(Math.exp)"
    elif head is not None and head.columns == 2:
        ranked = f"[scores[{head.positive}]{f' - scores[{1 - head.positive}]' * (spec.kind == 'logits')}]"
    elif head is not None and head.turned:
        complement = _limited(spec, "Math.log(-Math.expm1(Math.min(scores[0], 0)))")
        turned = {"probabilities": "1 - scores[0]", "logprobs": complement}
        ranked = f"[{turned.get(spec.kind or '', '-scores[0]')}]"
    return [f"const ranked = {ranked};"] if ranked else []


def _exports(rule: Rule) -> list[str]:
    given = "spans" if rule.spec.scores_spans else "row"
    arguments, index = (f"{given}, by", "[slice]") if rule.slices else (given, "")
    start = ["const slice = sliceOf(by, arguments.length);"] * bool(rule.slices)
    bodies = {"flagged": [*start, f"return passing({given}, CUTS{index});"]}
    if rule.has_review:
        bodies["forReview"] = [
            *start,
            f"const flags = passing({given}, CUTS{index});",
            f"return passing({given}, REVIEW_CUTS{index}).map((passes, place) => passes && !flags[place]);",
        ]
    return ["\n  ".join([f"export function {name}({arguments}) {{", *body]) + "\n}" for name, body in bodies.items()]
