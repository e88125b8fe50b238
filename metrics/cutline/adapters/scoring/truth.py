"""The true labels of the texts, in the order of a model's outputs. `labels.py` and `tags.py` find them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cutline.adapters.scoring.head import Head
from cutline.arrays import Array
from cutline.data.reading import NO_TRUTH
from cutline.data.truth import NoTruthError
from cutline.errors import AmbiguityError, InputError, message_of
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.reading.proposal import ColumnCandidate
from cutline.reading.table import Field

SET_ID2LABEL = "set id2label in the model's config.json"
SCORES_ALONE = Message(" To save the scores alone, set ", Option("truth_column", NO_TRUTH), ".")
MOST_SHOWN = 6  # pairs of a true value and a label, in a warning


@dataclass(frozen=True, eq=False)
class Truth:
    """The truth as it will be saved.

    Attributes:
        task: The task that the truth and the model's config imply together.
        names: The name of each of the model's outputs.
        values: One entry for each row, or None if the texts have no truth.
        columns: Where the truth was found, or None if there is no such column.
        warnings: What was assumed.
    """

    task: str
    names: tuple[str, ...]
    values: Array | None = None
    columns: ColumnCandidate | None = None
    warnings: tuple[str, ...] = ()

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.columns.fields if self.columns else ()


Reader = Callable[[ColumnCandidate], Truth]


def only_truth(candidates: Sequence[ColumnCandidate], read: Reader, head: Head) -> Truth:
    """Read the only candidate. Several are accepted if they agree, as a column of numbers and one of names may."""
    if len(candidates) == 1:
        return _read_or_refuse(candidates[0], read, head)
    try:
        first, *others = sorted(map(read, candidates), key=lambda truth: len(truth.warnings))
        if all(np.array_equal(np.asarray(first.values), np.asarray(other.values)) for other in others):
            return first
    except InputError:
        pass  # the user must choose, and will then see the error if it matters
    raise question_about(candidates)


def question_about(candidates: Sequence[ColumnCandidate]) -> AmbiguityError:
    titles = [*(candidate.title for candidate in candidates), NO_TRUTH]
    return AmbiguityError("it is not clear which column holds the truth, if any", "truth_column", titles)


def _read_or_refuse(columns: ColumnCandidate, read: Reader, head: Head) -> Truth:
    try:
        return read(columns)
    except NoTruthError:
        warning = f"The truth in {columns} is blank or unknown in every row, so only the scores are kept."
        return Truth(head.task, head.names, columns=columns, warnings=(warning,))
    except InputError as error:
        cause = without_options(message_of(error))
        raise InputError(f"the truth in {columns} does not fit this model: {cause}", SCORES_ALONE) from None


def without_options(message: str) -> str:
    """Return the sentences of `message` before the first that names an option, since scoring has no such options."""
    parts = Message(message).parts
    first_option = next((place for place, part in enumerate(parts) if isinstance(part, Option)), None)
    return message if first_option is None else Message(*parts[:first_option]).rpartition(". ")[0] + "."


def assumed_meanings(columns: ColumnCandidate, meanings: dict[str, str]) -> str:
    """Return the warning that values of the truth were matched to labels by other means than their names."""
    pairs = ", ".join(f"{value} means {quoted(label)}" for value, label in list(meanings.items())[:MOST_SHOWN])
    more = ", and so on" if len(meanings) > MOST_SHOWN else ""
    return f"Assumed: in {columns}, {pairs}{more}. If not, write the model's label names in the truth."


def assumed_names(names: Sequence[str]) -> str:
    """Return the warning that a model's unnamed outputs were given these `names` from the data."""
    return (
        f"Assumed: the model's outputs, which have no names, are {listing(names, MOST_SHOWN)}, in this order. "
        f"If not, {SET_ID2LABEL}."
    )
