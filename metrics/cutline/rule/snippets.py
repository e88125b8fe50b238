"""Generate the code that applies a thresholds file where cutline is not installed. Tests run this code."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from cutline.rule.names import name_key, positions_of, slice_key, slice_lookup, slice_number, value_text
from cutline.rule.rule import Rule
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_writing import header_of

# The generated code depends on these keys of the file, so it refuses a file in which they differ.
CHECKED_KEYS = ("version", "task", "score_kind", "operator", "positive_column", "turned")

LOAD = """\
with open("thresholds.json", encoding="utf-8") as file:
    document = json.load(file)
written_for = {written_for}
if any(document.get(key) != value for key, value in written_for.items()){slices_differ}:
    raise ValueError("This code was written for another kind of thresholds file. Export it again.")
labels = document["labels"]"""

SLICE_IMPORTS = ("import re", "import struct", "import warnings", "from datetime import datetime")
SLICE_OF = """\
SLICES = slice_lookup(document["slices"])


def slice_of(value):
    text = value_text(value.item() if hasattr(value, "detach") else value)  # a tensor, or any other value
    number = slice_number(text, isinstance(value, (str, bytes)), SLICES)
    if text and not number:
        warnings.warn(f"{text!r} is not one of the tuned slices, so it takes the overall thresholds.", stacklevel=2)
    return document["slices"][number - 1] if number else None"""

LABEL_IMPORTS = ("import re", "import unicodedata", "from collections.abc import Sequence")
LABEL_OF = """\
NAMES = [label["name"] for label in labels]


def label_of(span):
    (position,) = positions_of([span["label"]], NAMES, shared=True)
    if position < 0:
        raise KeyError(f"There is no threshold for {span['label']!r}.")
    return labels[position]"""


@dataclass(frozen=True)
class Library:
    """The pieces of source code that differ between the NumPy and the PyTorch version of the generated code."""

    import_line: str
    array: str
    to_float64: str
    cuts_in_score_dtype: str
    cuts_on_score_device: str
    exp: str
    softmax: str
    log_of_complement: str
    top_class: str


LIBRARIES = {
    "numpy": Library(
        import_line="import numpy as np",
        array="np.array({})",
        to_float64="scores.astype(np.float64)",
        cuts_in_score_dtype='cuts.astype(scores.dtype if scores.dtype.kind == "f" else float)',
        cuts_on_score_device="cuts",
        exp="np.exp(scores)",
        softmax="np.exp(scores - scores.max(1, keepdims=True))\n    scores /= scores.sum(1, keepdims=True)",
        log_of_complement="np.log(-np.expm1({}))",
        top_class="(np.arange(len(labels)) == scores.argmax(1)[:, None])",
    ),
    "torch": Library(
        import_line="import torch",
        array="torch.tensor({}, dtype=torch.float64)",
        to_float64="scores.double()",
        cuts_in_score_dtype="cuts.to(scores if scores.is_floating_point() else scores.device)",
        cuts_on_score_device="cuts.to(scores.device)",
        exp="scores.exp()",
        softmax="scores.softmax(1)",
        log_of_complement="(-{}.expm1()).log()",
        top_class="torch.nn.functional.one_hot(scores.argmax(1), len(labels)).bool()",
    ),
}


def snippet(chosen: Thresholds, library: str) -> str:
    """Return source code that defines `flagged(scores)`, and `for_review(scores)` if the rule has review cuts.

    `library` is "numpy" or "torch". If the rule has slices, both functions also take each row's slice as `by`. The
    code reads the names of labels and slices from the file, so it contains no text of the user's.
    """
    rule, header = chosen.rule, header_of(chosen.rule)
    needed = {
        "import json",
        *(SLICE_IMPORTS if rule.slices else ()),
        *(LABEL_IMPORTS if rule.spec.scores_spans else ()),
    }
    imports = "\n".join(sorted(needed, key=lambda line: (line.startswith("from"), line)))
    if rule.spec.scores_spans:
        functions = _code_for_spans(rule)
    else:
        imports += f"\n\n{LIBRARIES[library].import_line}"
        functions = _code_for_rows(rule, LIBRARIES[library])
    load = LOAD.format(
        written_for={key: header[key] for key in CHECKED_KEYS},
        slices_differ="" if rule.slices else ' or "slices" in document',
    )
    matching = _sources(value_text, slice_key, slice_lookup, slice_number)
    return "\n\n\n".join([f"{imports}\n\n{load}", *([*matching, SLICE_OF] if rule.slices else []), *functions]) + "\n"


def _sources(*functions: Callable[..., object]) -> list[str]:
    return [inspect.getsource(function).strip() for function in functions]


def _function(signature: str, steps: list[str], comment: str = "") -> str:
    """Return the source of a function whose body is the statements `steps`. `comment` goes on its `def` line."""
    first_line = f"def {signature}:  # {comment}" if comment else f"def {signature}:"
    return "\n    ".join([first_line, *steps])


def _optional_arguments(rule: Rule) -> tuple[str, str, str]:
    """Return the text of the arguments `by`, `name` (of a slice) and `review`, each empty if the rule needs none."""
    by, name = (", by", ", name") if rule.slices else ("", "")
    return by, name, ", review" if rule.has_review else ""


def _cut_lookup(rule: Rule) -> str:
    """Return the source of `cut_of`, which finds a label's flag cut or review cut, overall or for one slice."""
    _, name, review = _optional_arguments(rule)
    steps = ['label = label["slices"].get(name, label)'] if rule.slices else []
    steps += ['return label["review"]["cut"] if review else label["cut"]' if review else 'return label["cut"]']
    return _function(f"cut_of(label{name}{review})", steps)


def _code_for_spans(rule: Rule) -> list[str]:
    """Return the top-level blocks of source code that apply a rule to a list of spans."""
    by, name, review = _optional_arguments(rule)
    score = 'min(span["score"], 1)' if rule.spec.units == "probabilities" else 'span["score"]'
    test = f"{score} > cut_of(label_of(span){name}{review})"
    loop = "for span, name in zip(spans, map(slice_of, by))" if by else "for span in spans"
    parts = [*_sources(name_key, positions_of), LABEL_OF, _cut_lookup(rule)]
    parts.append(_function(f"flagged(spans{by}{review and ', review=False'})", [f"return [{test} {loop}]"]))
    if review:
        both = f"zip(flagged(spans{by}, review=True), flagged(spans{by}))"
        parts.append(_function(f"for_review(spans{by})", [f"return [low and not high for low, high in {both}]"]))
    return parts


def _code_for_rows(rule: Rule, library: Library) -> list[str]:
    """Return the top-level blocks of source code that apply a rule to an array of rows x columns."""
    steps, kind = _deciding_steps(rule.spec, library), str(rule.spec.kind)
    if not (rule.slices or rule.has_review):
        cuts = library.array.format('[label["cut"] for label in labels]')
        return [f"cuts = {cuts}", _function("flagged(scores)", steps, kind)]
    by, name, review = _optional_arguments(rule)
    cuts_of_row = f"[cut_of(label{name}{review}) for label in labels]"
    cuts = library.array.format(f"[{cuts_of_row} for name in map(slice_of, by)]" if by else cuts_of_row)
    signature = f"flagged(scores{by}{review and ', review=False'})"
    parts = [_cut_lookup(rule), _function(signature, [f"cuts = {cuts}", *steps], kind)]
    if review:
        band = f"return flagged(scores{by}, review=True) & ~flagged(scores{by})"
        parts.append(_function(f"for_review(scores{by})", [band]))
    return parts


def _deciding_steps(spec: ScoreSpec, library: Library) -> list[str]:
    """Return the Python statements that turn `scores` and `cuts` into flags, as `Rule.decide` does."""
    in_float64 = spec.kind in ("logits", "logprobs") or (spec.head is not None and spec.head.turned)
    steps = [f"scores = {library.to_float64}  # in half precision, the cuts would move"] if in_float64 else []
    steps += ["scores = scores.clip(None, 1)  # rounding may leave one just over 1"] * (spec.kind == "probabilities")
    steps += [f"scores = {step}" for step in _ranking_steps(spec, library)]
    cuts = library.cuts_on_score_device if in_float64 else library.cuts_in_score_dtype
    test = f"scores {'<' if spec.lower_is_positive else '>'} {cuts}"
    return [*steps, f"return ({test}) & {library.top_class}" if spec.classes_compete else f"return {test}"]


def _ranking_steps(spec: ScoreSpec, library: Library) -> list[str]:
    """Return the expressions that turn the model's columns into ranked scores, as `ScoreSpec.ranked` does."""
    head, column = spec.head, "scores.reshape(-1, 1)"
    if spec.classes_compete:
        return {"logits": [library.softmax], "logprobs": [library.exp]}.get(spec.kind or "", [])
    finite = ["scores.clip(-1e30, None)  # the log of 0"] if spec.kind == "logprobs" else []
    if head is None:
        return finite
    if head.columns == 2:
        other = f" - scores[:, [{1 - head.positive}]]" if spec.kind == "logits" else ""
        return [f"scores[:, [{head.positive}]]{other}", *finite]
    turned = {"probabilities": f"1 - {column}", "logprobs": library.log_of_complement.format(column)}
    return [turned.get(spec.kind or "", f"-{column}") if head.turned else column, *finite]
