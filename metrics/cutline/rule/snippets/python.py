"""Write the NumPy or PyTorch code that applies a thresholds file."""

import inspect
import pprint
from collections.abc import Callable
from dataclasses import dataclass

from cutline.rule.names import name_key, positions_of, slice_key, slice_lookup, slice_number, value_text
from cutline.rule.rule import Rule
from cutline.rule.scale import LOG_OF_ZERO
from cutline.rule.snippets.inputs import column_names, columns_in_words, comment, scores_in_words, slices_in_words
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds_writing import cuts_by_label, header_of

# The generated code depends on these keys of the file, so it refuses a file in which they differ.
CHECKED_KEYS = ("version", "task", "score_kind", "operator", "positive_column", "turned")
CLASS_KEYS = ("classes", "positive_class")  # a binary rule's columns are named after these

LOAD = """\
with open("thresholds.json", encoding="utf-8") as file:
    document = json.load(file)
written_for = {written_for}
if (
    {differences}
):
    raise ValueError("This code was written for another kind of thresholds file. Export it again.")
labels = document["labels"]"""


TABLE_OF = """\
def table_of(scores):
    names = list(getattr(scores, "columns", []))
    if names and names != list(range(len(names))):  # a data frame with named columns
        scores = scores[COLUMNS]
    scores = {as_array}
    if scores.ndim == 1 and len(COLUMNS) == 1:
        scores = scores[:, None]
    if scores.ndim != 2 or scores.shape[1] != len(COLUMNS):
        raise ValueError(f"The scores must have the shape (rows, {{len(COLUMNS)}}), not {{tuple(scores.shape)}}.")
    return scores"""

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
    as_array: str
    to_float64: str
    round_cuts: tuple[str, ...]
    cuts_on_score_device: str
    exp: str
    softmax: str
    log_of_complement: str
    top_class: str


LIBRARIES = {
    "numpy": Library(
        import_line="import numpy as np",
        array="np.array({})",
        as_array="np.asarray(scores)",
        to_float64="scores.astype(np.float64)",
        round_cuts=(
            'with np.errstate(over="ignore"):',
            '    limits = cuts.astype(scores.dtype if scores.dtype.kind == "f" else float)',
        ),
        cuts_on_score_device="cuts",
        exp="np.exp(scores)",
        softmax="np.exp(scores - scores.max(1, keepdims=True))\n    scores /= scores.sum(1, keepdims=True)",
        log_of_complement="np.log(-np.expm1({}.clip(None, 0)))",
        top_class="(np.arange(len(labels)) == scores.argmax(1)[:, None])",
    ),
    "torch": Library(
        import_line="import numpy as np\nimport torch",
        array="torch.tensor({}, dtype=torch.float64)",
        as_array="scores if torch.is_tensor(scores) else torch.tensor(np.ascontiguousarray(scores))",
        to_float64="scores.double()",
        round_cuts=(
            "limits = cuts.to(scores if scores.is_floating_point() else scores.device)",
            "if scores.dtype == torch.float16:  # PyTorch rounds twice on the way to float16",
            '    with np.errstate(over="ignore"):',
            "        limits = torch.from_numpy(cuts.numpy().astype(np.float16)).to(scores.device)",
        ),
        cuts_on_score_device="cuts.to(scores.device)",
        exp="scores.exp()",
        softmax="scores.softmax(1)",
        log_of_complement="(-{}.clip(None, 0).expm1()).log()",
        top_class="torch.nn.functional.one_hot(scores.argmax(1), len(labels)).bool()",
    ),
}


def python_code(rule: Rule, library: str, saved: Rule | None) -> str:
    """Return source code that defines `flagged(scores)`, and `for_review(scores)` if the rule has review cuts.

    `library` is "numpy" or "torch". If the rule has slices, both functions also take each row's slice as `by`. The
    code reads its cuts from the file of the rule `saved`. If that is None, the code holds the cuts itself.
    """
    needed = {
        *(("import json",) if saved else ()),
        *(SLICE_IMPORTS if rule.slices else ()),
        *(LABEL_IMPORTS if rule.spec.scores_spans else ()),
    }
    imports = "\n".join(sorted(needed, key=lambda line: (line.startswith("from"), line)))
    if rule.spec.scores_spans:
        functions = _code_for_spans(rule)
    else:
        imports += f"\n\n{LIBRARIES[library].import_line}"
        functions = _code_for_rows(rule, LIBRARIES[library])
    start = [_header(rule, saved is not None), imports.strip(), _loading(saved) if saved else _written_out(rule)]
    matching = [*_sources(value_text, slice_key, slice_lookup, slice_number), SLICE_OF] if rule.slices else []
    return "\n\n\n".join(["\n\n".join(start), *matching, *functions]) + "\n"


def _header(rule: Rule, reads_the_file: bool) -> str:
    """Return the opening comment. Its first two lines hold no name, since Python looks for an encoding there."""
    spec = rule.spec
    if spec.scores_spans:
        takes = f'`spans` is a list of {{"label": ..., "score": ...}}. {scores_in_words(spec)}'
        gives = "`flagged` gives a boolean for each span."
    else:
        takes = (
            f"{scores_in_words(spec)} `scores` has {columns_in_words(spec)}. Give an array in that order, or a data "
            "frame with those names."
        )
        gives = "`flagged` gives booleans, as rows x labels."
    return comment(
        "#",
        "Written by cutline. The cuts are "
        + ("read from thresholds.json in the working folder." if reads_the_file else "in this code."),
        f"{gives} A NaN is never flagged.",
        takes,
        f"`by` has each {'span' if spec.scores_spans else 'row'}'s slice. {slices_in_words(rule)}" * bool(rule.slices),
        "`for_review` gives what is not flagged but should go to a person." * rule.has_review,
    )


def _loading(saved: Rule) -> str:
    """Return the statements that read thresholds.json, and refuse a file that the rest of the code would misread."""
    header, is_binary = header_of(saved), saved.spec.head is not None
    written_for = {key: header.get(key) for key in (*CHECKED_KEYS, *(CLASS_KEYS if is_binary else ()))}
    differences = ["any(document.get(key) != value for key, value in written_for.items())"]
    if not saved.slices:
        differences.append('"slices" in document')
    if is_binary:
        differences.append(f'document["labels"][0]["name"] != {saved.spec.names[0]!a}')
    return LOAD.format(written_for=written_for, differences="\n    or ".join(differences))


def _written_out(rule: Rule) -> str:
    """Return the statements that define the same names as those of `_loading`, without a file."""
    labels = [{"name": name, **cuts} for name, cuts in zip(rule.spec.names, cuts_by_label(rule), strict=True)]
    slices = f"document = {{'slices': {list(rule.slices)!r}}}\n" if rule.slices else ""
    return f"{slices}labels = {pprint.pformat(labels, width=110, sort_dicts=False)}"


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


def _one_slice_for_all(rule: Rule, batch: str) -> list[str]:
    """Return the statement that repeats a `by` that is one name, which would otherwise be read letter by letter."""
    return [f"by = [by] * len({batch}) if isinstance(by, str) else by"] if rule.slices else []


def _code_for_spans(rule: Rule) -> list[str]:
    """Return the top-level blocks of source code that apply a rule to a list of spans."""
    by, name, review = _optional_arguments(rule)
    limited = {"probabilities": 'min(span["score"], 1)', "logprobs": f'max(span["score"], {LOG_OF_ZERO})'}
    score = limited.get(rule.spec.units, 'span["score"]')
    test = f"{score} > cut_of(label_of(span){name}{review})"
    loop = "for span, name in zip(spans, map(slice_of, by), strict=True)" if by else "for span in spans"
    parts = [*_sources(name_key, positions_of), LABEL_OF, _cut_lookup(rule)]
    steps = [*_one_slice_for_all(rule, "spans"), f"return [{test} {loop}]"]
    parts.append(_function(f"flagged(spans{by}{review and ', review=False'})", steps))
    if review:
        both = f"zip(flagged(spans{by}, review=True), flagged(spans{by}))"
        parts.append(_function(f"for_review(spans{by})", [f"return [low and not high for low, high in {both}]"]))
    return parts


def _code_for_rows(rule: Rule, library: Library) -> list[str]:
    """Return the top-level blocks of source code that apply a rule to an array of rows x columns."""
    steps, kind = ["scores = table_of(scores)", *_deciding_steps(rule.spec, library)], str(rule.spec.kind)
    names = ascii(list(column_names(rule.spec))) if rule.spec.head else '[label["name"] for label in labels]'
    reading = [f"COLUMNS = {names}", TABLE_OF.format(as_array=library.as_array)]
    if not (rule.slices or rule.has_review):
        cuts = library.array.format('[label["cut"] for label in labels]')
        return [*reading, f"cuts = {cuts}", _function("flagged(scores)", steps, kind)]
    by, name, review = _optional_arguments(rule)
    cuts_of_row = f"[cut_of(label{name}{review}) for label in labels]"
    cuts = library.array.format(f"[{cuts_of_row} for name in map(slice_of, by)]" if by else cuts_of_row)
    signature = f"flagged(scores{by}{review and ', review=False'})"
    if by:
        cuts += ".reshape(len(scores), len(labels))"  # this fails unless there is one slice for each row
    steps[1:1] = [*_one_slice_for_all(rule, "scores"), f"cuts = {cuts}"]
    parts = [*reading, _cut_lookup(rule), _function(signature, steps, kind)]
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
    steps += [] if in_float64 else library.round_cuts
    cuts = library.cuts_on_score_device if in_float64 else "limits"
    test = f"scores {'<' if spec.lower_is_positive else '>'} {cuts}"
    return [*steps, f"return ({test}) & {library.top_class}" if spec.classes_compete else f"return {test}"]


def _ranking_steps(spec: ScoreSpec, library: Library) -> list[str]:
    """Return the expressions that turn the model's columns into ranked scores, as `ScoreSpec.ranked` does."""
    head = spec.head
    if spec.classes_compete:
        return {"logits": [library.softmax], "logprobs": [library.exp]}.get(spec.kind or "", [])
    finite = [f"scores.clip({LOG_OF_ZERO}, None)  # the log of 0"] if spec.kind == "logprobs" else []
    if head is None or (head.columns == 1 and not head.turned):
        return finite
    if head.columns == 2:
        other = f" - scores[:, [{1 - head.positive}]]" if spec.kind == "logits" else ""
        return [f"scores[:, [{head.positive}]]{other}", *finite]
    turned = {"probabilities": "1 - scores", "logprobs": library.log_of_complement.format("scores")}
    return [turned.get(spec.kind or "", "-scores"), *finite]
