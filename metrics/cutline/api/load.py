"""`cutline.load`."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pandas as pd

from cutline.api.inputs import TruthUse, open_data
from cutline.api.predictions import FilePath, Names, Predictions, wrapped
from cutline.data.reading import NO_TRUTH
from cutline.errors import InputError, naming_own_keywords
from cutline.reading.corrections_file import with_corrections_from
from cutline.reading.label_names import read_names
from cutline.reading.loading import files_of
from cutline.rule.read_options import ReadOptions


def load(
    scores: FilePath | IO[Any] | pd.DataFrame | Iterable[FilePath | IO[Any] | pd.DataFrame],
    truth: FilePath | IO[Any] | None = None,
    *,
    names: Names | None = None,
    column: str | None = None,
    truth_column: str | None = None,
    positive: str | int | None = None,
    truth_above: float | None = None,
    scores_are: str | None = None,
    task: str | None = None,
    sheet: str | None = None,
    join: str | None = None,
    strict: bool = False,
    overlap: bool = False,
    lower_is_positive: bool = False,
    blank: str | None = None,
    out_of_scope: str | int | None = None,
    corrections: FilePath | IO[Any] | pd.DataFrame | None = None,
) -> Predictions:
    """Open saved predictions, in any format and layout that docs/files.md lists.

    An option that is left out is worked out from the file. If that is not possible, the error names the option to set.

    Args:
        scores: A path, an open file or a data frame. It may hold the truth too. A list of files that each hold both,
            such as the folds of a cross-validation, is stacked, with a column "file".
        truth: A second file, if the truth is in one of its own.
        names: The labels in column order: a list, an id2label mapping, or a file of names.
        column: The column of scores, if the file holds several models.
        truth_column: The column of truth, or "none" to read the scores alone for `check`, `sample` or a budget.
        positive: The positive class of a binary task.
        truth_above: A soft truth counts as yes above this value.
        scores_are: "logits", "probabilities", "logprobs" or "raw".
        task: "multilabel", "binary", "multiclass" or "spans".
        sheet: The sheet of a workbook, or the part of a JSON file.
        join: The column by which the rows of two files are matched, or "position".
        strict: For entities, drop ill-formed tag sequences in place of repairing them.
        overlap: For entities, a span need only overlap a true one of its type.
        lower_is_positive: Flag low scores, as for a distance.
        blank: Whether a blank in the truth is "no" or "unknown".
        out_of_scope: The truth that means none of the classes, such as -1. Such rows are negatives of every class.
        corrections: True labels that replace those in the file: a table with the columns `row` (from 0), `label` and
            `truth`, such as an edited `Evaluation.errors`. If it has an id column too, the ids must match.

    Example:
        >>> import pandas as pd
        >>> pd.DataFrame({"prob_spam": [0.9, 0.2], "label": ["spam", "ham"]}).to_csv("val.csv", index=False)
        >>> cutline.load("val.csv").names
        ('spam',)
    """
    options = ReadOptions(
        names=read_names(names),
        column=column,
        truth_column=truth_column,
        positive=positive,
        truth_above=truth_above,
        scores_are=scores_are,
        task=task,
        sheet=sheet,
        join=join,
        strict=strict,
        overlap=overlap,
        lower_is_positive=lower_is_positive,
        blank=blank,
        out_of_scope=out_of_scope,
    )
    is_several = isinstance(scores, list | tuple | Iterator) and not hasattr(scores, "read")
    listed: Any = scores if is_several else [scores]
    if not (files := files_of(listed)):
        raise InputError("no files were given. If the list came from a pattern, check that it matches some.")
    use: TruthUse = "optional" if truth_column == NO_TRUTH else "required"
    with naming_own_keywords():
        dataset = open_data(files, truth, options, truth=use)
        return wrapped(dataset if corrections is None else with_corrections_from(dataset, corrections))
