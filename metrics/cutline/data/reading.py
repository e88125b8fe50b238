"""The record of how a dataset was read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cutline.rule.read_options import NO_OPTIONS, ReadOptions

FILE = "file"  # the column that says which of several stacked files a row came from
MASKS = "masks"  # the code of the finding that each pixel is a row
ROWS_RECUR = "rows-recur"  # the code of the finding that stacked files hold the same examples
NO_TRUTH = "none"  # the value of `truth_column` that says there is no truth

_JSON_KEYS = (
    *("positive", "classes", "turned", "matching", "scores", "truth", "could_be_scores", "could_be_truth", "column"),
    *("labels_from", "rows_left_out", "joined", "sheet", "files", "shards", "parts", "groups"),
)


@dataclass(frozen=True)
class Reading:
    """Where a dataset came from, and which columns were used. A field is None or empty where it does not apply.

    `scores`, `truth`, `labels_from` and `joined` are text for people. Code must use the other fields.

    Attributes:
        options: The reading options that were used. A thresholds file records them.
        files: The names of the files, with the file of scores first.
        sheet: The sheet of a workbook, or the part of a JSON file.
        sheets: All the sheets or parts that the user may choose from.
        parts: If several files were stacked, the value of the column `file` for each of them.
        groups: The column whose values group the rows, unless the user names another.
        shards: How many shards a summary was made from.
        scores: The score columns in words, such as "3 columns, 'a' to 'c'".
        truth: The truth columns in words.
        scores_title: The entry of `could_be_scores` that was used.
        could_be_scores, could_be_truth: The columns or groups of columns that the user may choose instead.
        column: The name of the score column, if there is only one.
        truth_column: The name of the truth column, or of the first one of several.
        labels_from: For a table with one line for each row and label, the column that names the label, in words.
        joined: How the rows of two files were matched, in words.
        joined_by_position: Whether the rows of two files were matched by their order, because they share no id.
        rows_left_out: How many rows of the files are not in the dataset.
        positive, classes: The positive class of a binary task, and its known classes.
        turned: Whether the only score column belongs to the negative class.
        matching: How predicted spans match true ones: "exact" or "overlap".
        from_tags: Whether the spans were made from a tag for each token.
    """

    options: ReadOptions = NO_OPTIONS
    files: tuple[str, ...] = ()
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    groups: str | None = None
    shards: int | None = None
    scores: str | None = None
    truth: str | None = None
    scores_title: str | None = None
    could_be_scores: tuple[str, ...] = ()
    could_be_truth: tuple[str, ...] = ()
    column: str | None = None
    truth_column: str | None = None
    labels_from: str | None = None
    joined: str | None = None
    joined_by_position: bool = False
    rows_left_out: int | None = None
    positive: str | None = None
    classes: tuple[str, ...] = ()
    turned: bool = False
    matching: str | None = None
    from_tags: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the `reading` object of the JSON output and of a summary file. It omits what does not apply."""
        values = {key: getattr(self, key) for key in _JSON_KEYS}
        values["out_of_scope"] = self.options.to_dict().get("out_of_scope")  # a summary must pass it on to thresholds
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if value is not False and value not in (None, ())
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Reading":
        """Read what `to_dict` wrote. Unknown keys are skipped."""
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in stored.items()
            if key in _JSON_KEYS
        }
        return cls(ReadOptions(out_of_scope=stored.get("out_of_scope")), **values)
