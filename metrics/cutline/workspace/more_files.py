"""Asks what an uploaded file is for, when it holds scores and truth in the same layout as another file.

It may be another part of the same set, such as a fold, or a test file. Nothing in the file tells these apart, and
tuning on a test file would spoil it.
"""

from cutline.data.dataset import Dataset
from cutline.diagnosis.leaks import is_the_same_data
from cutline.errors import AmbiguityError
from cutline.workspace.files import OpenFiles

USE_AS = "use_as"  # the field of `ReadOptions` that carries the answer
ALL_ARE_PARTS = "They are parts of one set, such as folds: tune on all of them"
ANOTHER_PART = "Another part of the open data, such as a fold: tune on both"
TEST_FILE = "A test file: report on it, but never tune on it"
OTHER_DATA = "Other data: close the open data, and open this"


def test_file_among(data: Dataset, answer: str | None) -> int | None:
    """Return the position of the test file among the files that `data` was stacked from, or None if there is none.

    Raises:
        AmbiguityError: There are several files, and the user has not given an `answer` yet.
    """
    choices = [f"{part} is a test file: report on it, but never tune on it" for part in data.reading.parts]
    if choices and answer not in (ALL_ARE_PARTS, *choices):
        raise AmbiguityError("each holds scores and true labels in the same layout", USE_AS, [ALL_ARE_PARTS, *choices])
    return choices.index(answer) if answer in choices else None


def use_of_new_file(open_files: OpenFiles, new: Dataset, answer: str | None) -> str:
    """Return `ANOTHER_PART`, `TEST_FILE` or `OTHER_DATA` for a file that was uploaded while `open_files` are open.

    Raises:
        AmbiguityError: It has the layout of the user's open data, and there is no `answer` yet.
    """
    if open_files.is_demo or open_files.main is None or not _have_one_layout(open_files.study.data.unweighted, new):
        return OTHER_DATA
    if answer not in (choices := [ANOTHER_PART, TEST_FILE, OTHER_DATA]):
        raise AmbiguityError(f"it has the same layout as the open data ({open_files.study.title})", USE_AS, choices)
    return answer


def _have_one_layout(old: Dataset, new: Dataset) -> bool:
    """Return whether each of these came from files that hold both scores and truth, in the same columns."""

    def layout(data: Dataset) -> tuple[object, ...]:
        names = None if data.open_labels or old.reading.options.names else data.names
        return data.task, data.kind, data.reading.scores, data.reading.truth, names

    are_whole = all(data.has_rows and data.reading.joined is None for data in (old, new))
    is_as_wide = old.open_labels or len(old.names) == len(new.names)
    return are_whole and is_as_wide and layout(old) == layout(new) and not is_the_same_data(old, new.unweighted)
