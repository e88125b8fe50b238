"""A few lines that apply a thresholds file where cutline is not installed. Tests run these very lines."""

from dataclasses import dataclass

from cutline.rule.rule import Rule
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds import Thresholds

LOAD = 'with open("thresholds.json", encoding="utf-8") as file:\n    labels = json.load(file)["labels"]'


@dataclass(frozen=True)
class Library:
    """How each step is written in one library."""

    imported: str
    array: str
    widened: str
    cuts_like_scores: str
    cuts_beside_scores: str
    exp: str
    softmax: str
    log_of_the_rest: str
    top_class: str


LIBRARIES = {
    "numpy": Library(
        imported="import numpy as np",
        array="np.array({})",
        widened="scores.astype(np.float64)",
        cuts_like_scores='cuts.astype(scores.dtype if scores.dtype.kind == "f" else float)',
        cuts_beside_scores="cuts",
        exp="np.exp(scores)",
        softmax="np.exp(scores - scores.max(1, keepdims=True))\n    scores /= scores.sum(1, keepdims=True)",
        log_of_the_rest="np.log(-np.expm1({}))",
        top_class="(np.arange(len(labels)) == scores.argmax(1)[:, None])",
    ),
    "torch": Library(
        imported="import torch",
        array="torch.tensor({}, dtype=torch.float64)",
        widened="scores.double()",
        cuts_like_scores="cuts.to(scores if scores.is_floating_point() else scores.device)",
        cuts_beside_scores="cuts.to(scores.device)",
        exp="scores.exp()",
        softmax="scores.softmax(1)",
        log_of_the_rest="(-{}.expm1()).log()",
        top_class="torch.nn.functional.one_hot(scores.argmax(1), len(labels)).bool()",
    ),
}


def snippet(chosen: Thresholds, library: str) -> str:
    """Source code that defines `flagged(scores)`, and `for_review(scores)` if the rule has review cuts.

    With slices, both take each row's as `by`. No name of the user's is written into the code.
    """
    rule = chosen.rule
    if rule.spec.task == "spans":
        parts = [f"import json\n\n{LOAD}", *_for_spans(rule)]
    else:
        parts = [f"import json\n\n{LIBRARIES[library].imported}\n\n{LOAD}", *_for_rows(rule, LIBRARIES[library])]
    return f"{parts[0]}\n" + "\n\n\n".join(parts[1:]) + "\n"


def _function(signature: str, steps: list[str], comment: str = "") -> str:
    return f"def {signature}:{f'  # {comment}' if comment else ''}\n" + "\n".join(f"    {step}" for step in steps)


def _cut_of(rule: Rule) -> str:
    """A function that looks one cut up."""
    in_its_slice = [
        'value = value.item() if hasattr(value, "item") else value',
        "value = int(value) if isinstance(value, float) and value.is_integer() else value",
        'label = label["slices"].get(str(value).strip(), label)  # any other value: the overall cut',
    ]
    steps = in_its_slice if rule.slices else []
    steps += ['return label["review"]["cut"] if review else label["cut"]' if rule.has_review else 'return label["cut"]']
    return _function(f"cut_of(label{', value' * bool(rule.slices)}{', review' * rule.has_review})", steps)


def _for_spans(rule: Rule) -> list[str]:
    if not (rule.slices or rule.has_review):
        decide = _function("flagged(spans)", ['return [span["score"] > cuts[span["label"]] for span in spans]'])
        return ['cuts = {label["name"]: label["cut"] for label in labels}', decide]
    by, review = ", by" * bool(rule.slices), ", review" * rule.has_review
    test = f'span["score"] > cut_of(by_name[span["label"]]{", value" * bool(by)}{review})'
    each = "for span, value in zip(spans, by)" if by else "for span in spans"
    parts = ['by_name = {label["name"]: label for label in labels}', _cut_of(rule)]
    parts.append(_function(f"flagged(spans{by}{review and review + '=False'})", [f"return [{test} {each}]"]))
    if review:
        both = f"zip(flagged(spans{by}, review=True), flagged(spans{by}))"
        parts.append(_function(f"for_review(spans{by})", [f"return [low and not high for low, high in {both}]"]))
    return parts


def _for_rows(rule: Rule, library: Library) -> list[str]:
    steps, kind = _deciding_steps(rule.spec, library), f"{rule.spec.kind}"
    if not (rule.slices or rule.has_review):
        cuts = library.array.format('[label["cut"] for label in labels]')
        return [f"cuts = {cuts}", _function("flagged(scores)", steps, kind)]
    by, review = ", by" * bool(rule.slices), ", review" * rule.has_review
    one_row = f"[cut_of(label{', value' * bool(by)}{review}) for label in labels]"
    cuts = library.array.format(f"[{one_row} for value in by]" if by else one_row)
    signature = f"flagged(scores{by}{review and review + '=False'})"
    parts = [f"\n\n{_cut_of(rule)}", _function(signature, [f"cuts = {cuts}", *steps], kind)]
    if review:
        band = f"return flagged(scores{by}, review=True) & ~flagged(scores{by})"
        parts.append(_function(f"for_review(scores{by})", [band]))
    return parts


def _deciding_steps(spec: ScoreSpec, library: Library) -> list[str]:
    """What `ScoreSpec.ranked` and `Rule.decide` do."""
    in_float64 = spec.kind in ("logits", "logprobs") or (spec.head is not None and spec.head.turned)
    steps = [f"scores = {library.widened}  # in half precision, the cuts would move"] if in_float64 else []
    steps += [f"scores = {step}" for step in _ranking_steps(spec, library)]
    cuts = library.cuts_beside_scores if in_float64 else library.cuts_like_scores
    test = f"scores {'<' if spec.lower_is_positive else '>'} {cuts}"
    return [*steps, f"return ({test}) & {library.top_class}" if spec.task == "multiclass" else f"return {test}"]


def _ranking_steps(spec: ScoreSpec, library: Library) -> list[str]:
    head, lone = spec.head, "scores.reshape(-1, 1)"
    if spec.task == "multiclass":
        return {"logits": [library.softmax], "logprobs": [library.exp]}.get(spec.kind or "", [])
    finite = ["scores.clip(-1e30, None)  # the log of 0"] if spec.kind == "logprobs" else []
    if head is None:
        return finite
    if head.columns == 2:
        other = f" - scores[:, [{1 - head.positive}]]" if spec.kind == "logits" else ""
        return [f"scores[:, [{head.positive}]]{other}", *finite]
    turned = {"probabilities": f"1 - {lone}", "logprobs": library.log_of_the_rest.format(lone)}
    return [turned.get(spec.kind or "", f"-{lone}") if head.turned else lone, *finite]
