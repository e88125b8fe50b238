"""Work out what each uploaded file holds: predictions, only scores, only the truth, label names or thresholds."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cutline.data.truth import NoTruthError
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading import column_names
from cutline.reading.column_names import has_word, suggests_scores, suggests_truth
from cutline.reading.formats.cells import looks_numeric
from cutline.reading.formats.registry import reader_of_lines
from cutline.reading.label_names import is_model_config, read_names
from cutline.reading.loading import likeness_to_scores, tables_in
from cutline.reading.refusals import NoScoresError
from cutline.reading.source import Source, decode, head_of, unpacker
from cutline.rule.read_options import ReadOptions

Side = Literal["scores", "truth"]

LARGEST_NAMES_FILE, LARGEST_PACKED_NAMES_FILE = 2**24, 2**20  # bytes
NAMES_FILE_WORDS = frozenset({"names", "classes", "labels", "codes", "vocab"})
HEADER_WORDS = column_names.vocabulary("id y label labels target score scores pred prediction logit prob probability")
ROWS_OF_A_TABLE = 20  # fewer lines of two words each may well be names


@dataclass(frozen=True)
class Uploads:
    """Uploaded files by role. `data` holds the scores and the truth, in any number of files."""

    data: tuple[Source, ...]
    names: Source | None
    thresholds: Source | None


def sort_uploads(sources: Sequence[Source]) -> Uploads:
    """Give each file a role from its contents, and refuse the upload if a role has too many files."""
    by_role: dict[str, list[Source]] = {"data": [], "names": [], "thresholds": []}
    for source in sources:
        by_role[_role(source)].append(source)
    for role, files in by_role.items():
        if role != "data" and len(files) > 1:
            raise InputError(
                f"{listing(file.name for file in files)} are too many files of {role}. Beside the predictions, "
                "you may drop one file of label names and one of thresholds."
            )
    return Uploads(tuple(by_role["data"]), next(iter(by_role["names"]), None), next(iter(by_role["thresholds"]), None))


def only_side_in(source: Source, refusal: InputError) -> Side | None:
    """Return "scores" or "truth" if a file was refused because it holds only that, and None for any other fault."""
    if not isinstance(refusal, NoTruthError | NoScoresError):
        return None
    try:
        tables = tables_in(source, ReadOptions())
    except InputError:
        return None
    fields = [field for table in tables for field in table.fields]
    names = [field.name for field in fields if field.named]
    is_named_as_truth = any(map(suggests_truth, names))
    if any(map(suggests_scores, names)) or (isinstance(refusal, NoTruthError) and likeness_to_scores(tables)):
        return "scores" if isinstance(refusal, NoTruthError) and not is_named_as_truth else None
    return "truth" if is_named_as_truth or not all(field.is_identifying for field in fields) else None


def _role(source: Source) -> str:
    """Return what an uploaded file holds: "data", "names" or "thresholds"."""
    if b"cutline-thresholds" in source.data[:200]:
        return "thresholds"
    if len(source.data) > (LARGEST_PACKED_NAMES_FILE if unpacker(source.data[:16]) else LARGEST_NAMES_FILE):
        return "data"
    try:
        return _role_of_small_file(source.unpacked())
    except InputError:  # reading it as data will say what is wrong with it
        return "data"


def _role_of_small_file(source: Source) -> str:
    if is_model_config(source):
        return "names"
    if source.data[:6] == b"\x93NUMPY":
        is_vector_of_text = re.search(rb"'descr': '[<>|][US].*'shape': \(\d+,\)", source.data[:200])
        return "names" if is_vector_of_text and _are_distinct(read_names(source) or ()) else "data"
    head = str(decode(head_of(source.data)))
    if "\0" in head or len(source.data) > LARGEST_NAMES_FILE:
        return "data"
    if head.lstrip()[:1] == "{" or re.match(r'\s*\[\s*[\[{"\d\]-]', head):
        return _role_of_json(source)
    if reader_of_lines(head) and re.search(r"\S[ \t]+\S", head):  # lines of only __label__x may be names
        return "data"
    start = Source(source.name, "\n".join(head.splitlines()[:1000]).encode())  # enough to tell most tables quickly
    return "names" if _lists_names(start) and _lists_names(source) else "data"


def _are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def _lists_names(source: Source) -> bool:
    """Return whether a text file is meant as label names.

    `read_names` decides what can be read as names. It takes almost any text, so this rules out what is more likely a
    table, a header with no rows, a column of scores, or a server's error message.
    """
    names, stem = read_names(source) or (), Path(source.name).stem
    lines = [line.strip() for line in source.text().split("\n") if line.strip()]
    if not _are_distinct(names):
        return False
    is_called_names = has_word(stem, NAMES_FILE_WORDS) and not suggests_scores(stem)
    if len(lines) == 1 and len(names) > 1:
        return not _is_a_header(names) and (is_called_names or _are_words(names))
    if _is_a_table(names, source.suffix) or _heads_rows(lines[0]):
        return False
    # Codes such as 401.9 look like scores, and one name of several words looks like "404: Not Found". For those, only
    # the file's name can show that they are names.
    return is_called_names or (_are_words(names) and (len(names) > 1 or " " not in names[0]))


def _are_words(names: Sequence[str]) -> bool:
    """Return whether most of the names have a word, and no fraction that stands alone as in "doc1 joy 0.9"."""

    def is_worded(name: str) -> bool:
        cells = re.split(r"[,;:=| ]+", name)
        return not all(map(looks_numeric, cells)) and not any("." in cell and looks_numeric(cell) for cell in cells)

    return 2 * sum(map(is_worded, names)) > len(names)


def _is_a_header(cells: Sequence[str]) -> bool:
    """Return whether the cells of one line name columns, as "id" and "y_prob" do, and not labels."""
    if any(map(suggests_scores, cells)) and any(map(suggests_truth, cells)):
        return True
    return any(has_word(cell, HEADER_WORDS) and column_names.subject(cell) is None for cell in cells)


def _heads_rows(first_line: str) -> bool:
    """Return whether the first line is the header of texts or of scores, as in "id,text" and "id,prob"."""
    *ids, last = (cell.strip('" ') for cell in re.split(r"[,;\t]", first_line))
    is_only_scores = suggests_scores(last) and column_names.subject(last) is None
    return len(ids) == 1 and not ids[0].isdecimal() and (last.lower() in column_names.TEXTS or is_only_scores)


def _is_a_table(lines: Sequence[str], suffix: str) -> bool:
    """Return whether the lines that were read as names are really rows with several columns."""
    if any(re.search(r"[\t{]", line) for line in lines):
        return True
    if suffix == ".csv" and len(lines) > 1 and any(all(mark in line for line in lines) for mark in ",;"):
        return True
    rows = [re.split(r"[,; ]+", line) for line in lines]
    has_columns = len(rows) >= ROWS_OF_A_TABLE and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    return has_columns and 4 * len({row[-1] for row in rows}) <= len(rows)  # the last column repeats, as a truth does


def _role_of_json(source: Source) -> str:
    """Return what a JSON file holds: "data", "names" or "thresholds"."""
    try:
        tree = json.loads(source.text())
    except (ValueError, RecursionError):
        return "data"
    values = list(tree.values()) if isinstance(tree, dict) else tree
    if not values:
        return "data"
    if isinstance(tree, list):
        return "names" if all(isinstance(value, str) for value in values) and _are_distinct(values) else "data"
    if all(isinstance(value, int | float) for value in values):  # a label2id, or {label: threshold}
        is_numbering = sorted(values) == list(range(len(values))) or sorted(values) == list(range(1, len(values) + 1))
        return "names" if is_numbering and values != [1] else "thresholds"
    if tree.keys() & {"id2label", "model_type"}:
        has_rows = any(isinstance(value, list) and len(value) > 20 for value in values)
        return "data" if has_rows else "names"
    if len(tree) > 1 and not all(isinstance(value, str) for value in values):
        return "data"
    names = read_names(source) or ()
    return "names" if _are_distinct(names) and not all(map(looks_numeric, names)) else "data"
