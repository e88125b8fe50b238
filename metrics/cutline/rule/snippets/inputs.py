"""What exported code takes, in any language: its columns, its valid scores and its slices, and the words for them."""

import textwrap
from datetime import datetime

from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import slice_key
from cutline.rule.rule import Rule
from cutline.rule.spec import VALID_RANGES, ScoreSpec

COMMENT_WIDTH = 100  # characters
MOST_LISTED = 30  # names in a comment
HIGHEST_SCORE = 1e308  # anything higher counts as infinite
KINDS_IN_WORDS = {
    "logits": "logits, before any sigmoid or softmax",
    "probabilities": "probabilities",
    "logprobs": "log-probabilities",
    "raw": "raw scores",
}


def column_names(spec: ScoreSpec) -> tuple[str, ...]:
    """Return the names of the score columns. A column of a binary model is named after the class that it scores."""
    head, label = spec.head, spec.names[0]
    if head is None or (head.columns == 1 and not head.turned):
        return spec.names
    classes = tuple(name or f"not_{label}" for name in head.classes)
    return classes if head.columns == 2 else (classes[head.scored],)


def valid_range(spec: ScoreSpec) -> tuple[float, float]:
    """Return the lowest and the highest score that `apply` accepts."""
    return VALID_RANGES.get(spec.kind, (-HIGHEST_SCORE, HIGHEST_SCORE))


def rounds_cuts(spec: ScoreSpec) -> bool:
    """Return whether `apply` rounds a cut to the precision of the scores. It reads a span's score as a float64."""
    return not spec.scores_spans and spec.scale("float32").rounds_cuts


def refuse_slices_of_time(rule: Rule, language: str) -> None:
    """Refuse slices that are dates or times. A spelling that the code missed would silently take the overall cuts."""
    if times := [name for name in rule.slices if isinstance(slice_key(name), datetime)]:
        raise InputError(
            f"{language} cannot match slices that are dates or times, such as {quoted(times[0])}, as cutline does. "
            "Use the NumPy or PyTorch code, or tune by a column of names."
        )


def scores_in_words(spec: ScoreSpec) -> str:
    """Return one or two sentences on what the scores must be."""
    if spec.lower_is_positive:
        return "The scores are distances, so the lower ones are flagged."
    return f"The scores are {KINDS_IN_WORDS[spec.kind or 'raw']}." + (
        " Only a row's top class can be flagged." if spec.classes_compete else ""
    )


def columns_in_words(spec: ScoreSpec) -> str:
    """Return the number and the names of the score columns: "2 columns, 'a' and 'b'"."""
    names = column_names(spec)
    words = f"{counted(len(names), 'column')}, {listing(names, MOST_LISTED)}"
    if spec.head is None or names == spec.names:
        return words
    return f"{words}, from which the class {quoted(spec.head.positive_class)} is decided"


def slices_in_words(rule: Rule) -> str:
    """Return two sentences that list the slices, and say what other values do."""
    return f"The slices are {listing(rule.slices, MOST_LISTED)}. Any other value takes the overall cuts."


def comment(mark: str, *paragraphs: str) -> str:
    """Return `paragraphs` as lines that start with `mark`. Empty ones are left out.

    Names must come through `quoted` or `listing`, which escape every character that could end a line.
    """
    wrapper = textwrap.TextWrapper(COMMENT_WIDTH, f"{mark} ", f"{mark} ", break_on_hyphens=False)
    return "\n".join(line for paragraph in paragraphs for line in wrapper.wrap(paragraph))
