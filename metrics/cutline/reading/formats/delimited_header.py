"""Find the header among the first rows of a delimited file, below any title.

A "value" here is a cell that looks like data rather than a name: a number, true or false, or a list.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cutline.data.truth import BLANK, is_number
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading import column_names
from cutline.reading.column_names import has_role
from cutline.reading.formats.cells import JOINED_NUMBERS, looks_numeric

Row = list[str]

CODE_FACTOR = 3  # a code such as 401.9 in a header is typically this many times larger than the values under it
PREFIX, SUFFIX = re.compile(r"^[^_]{3,}_"), re.compile(r"_[^_]{3,}$")
NAMES_BESIDE_NUMBERS = column_names.IDS | ((column_names.TRUTH | column_names.TARGETS) - {"y", "real"})


@dataclass(frozen=True)
class Header:
    """A table's column names, or None if it has none. `doubtful` means that the first data row could be a header."""

    names: Row | None
    first_data_row: int
    width: int
    doubtful: bool = False


def is_value(cell: str) -> bool:
    is_yes_or_no = cell.lower() in ("true", "false", "yes", "no")
    return looks_numeric(cell) or bool(JOINED_NUMBERS.fullmatch(cell)) or is_yes_or_no or cell[:1] in ("[", "{")


def usual_width(rows: list[Row]) -> int:
    """Return the most common number of cells in a row that is not blank."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(rows: list[Row], is_like_r: bool) -> Header:
    """Find the column names and the first row of data.

    `is_like_r` says that R's `write.table` could have written the file. It gives the column of row names no heading.
    """
    width = usual_width(rows)
    rows = [row if any(row[width:]) else row[:width] for row in rows]
    full = [index for index, row in enumerate(rows) if len(row) == width and any(row)]
    value_columns = _value_columns([rows[index] for index in full[len(full) // 2 :]], width)
    if not value_columns:
        return _header_above_words(rows, full, width)
    first = next((index for index, row in enumerate(rows) if _is_data(row, width, value_columns)), full[0])
    top, below = rows[first], [rows[index] for index in full if index > first]
    if len(top) == width and (_is_numbered_header(top, below, value_columns) or _is_codes(top, below, value_columns)):
        return Header(top, first + 1, width)
    if possible := _possible_headers(rows[:first], width, value_columns):
        return _choose_header(rows, possible, width, is_like_r)
    if len(top) == width and not all(map(is_value, _filled_cells(top, value_columns))):
        return Header(top, first + 1, width)
    _refuse_header_of_other_width(rows[:first], width)
    return Header(None, first, width, doubtful=top == _counting(width, 0))


def _counting(length: int, start: int) -> Row:
    return [str(number) for number in range(start, start + length)]


def _counts_up(cells: Row) -> bool:
    return cells in (_counting(len(cells), 0), _counting(len(cells), 1))


def _value_columns(body: list[Row], width: int) -> list[int]:
    """Return the columns in which most of the filled cells are values."""
    columns = ([row[column] for row in body] for column in range(width))
    return [column for column, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > sum(map(bool, cells))]


def _cells_in(row: Row, columns: list[int]) -> Row:
    """Return the cells of `row` at the positions `columns`, skipping any position past the end of the row."""
    return [row[column] for column in columns if column < len(row)]


def _filled_cells(row: Row, columns: list[int]) -> Row:
    return [cell for cell in _cells_in(row, columns) if cell.lower() not in BLANK]


def _is_data(row: Row, width: int, value_columns: list[int]) -> bool:
    """Return whether a row is data: it has over half of `width` cells, and mostly values in the `value_columns`."""
    cells = _filled_cells(row, value_columns)
    return 2 * len(row) > width and 2 * sum(map(is_value, cells)) > len(cells)


def _possible_headers(above_data: list[Row], width: int, value_columns: list[int]) -> list[int]:
    """Return the indexes of the rows that could be the header.

    Rows without numbers are preferred. The others may be damaged rows of data, which are refused later.
    """
    fitting = [index for index, row in enumerate(above_data) if any(row) and _fits_columns(row, width, value_columns)]
    cells = {index: _cells_in(above_data[index], value_columns) for index in fitting}
    return [index for index in fitting if not any(map(looks_numeric, cells[index]))] or fitting


def _fits_columns(row: Row, width: int, value_columns: list[int]) -> bool:
    """Return whether a row has a name for nearly every column, which a title does not."""
    if row[:1] == ["#"] and len(row) == width + 1:  # as np.savetxt writes a header
        return True
    if not (len(row) == width or (len(row) == width - 1 and width > 2)):
        return False
    if len(row) == width and sum(not row[column] for column in value_columns if column) > len(value_columns) / 2:
        return False
    names = sum(map(bool, row))
    is_title = names == 1 and width > 1 and bool(row[0]) and value_columns != [0]
    return names >= len(value_columns) - 1 and not is_title


def _choose_header(rows: list[Row], possible: list[int], width: int, is_like_r: bool) -> Header:
    """Return the header, given the positions of the rows that could be it (`possible`).

    The last of those rows that names scores or truth is chosen, or else the last of them all. A header that spans two
    rows is merged into one.
    """
    index = next((index for index in reversed(possible) if any(map(has_role, rows[index]))), possible[-1])
    row = rows[index]
    if index + 1 in possible and len(set(row)) < len(row):
        return Header(_merge_header_rows(row, rows[index + 1]), index + 2, width)
    repeats_a_name = len(set(filter(None, row))) < sum(map(bool, row))
    if index > 0 and len(rows[index - 1]) == width == len(row) and repeats_a_name:
        return Header(_merge_header_rows(rows[index - 1], row), index + 1, width)
    if len(row) < width:
        _check_row_names(row, [later for later in rows[index + 1 :] if len(later) == width and any(later)], is_like_r)
    names = [""] * (width - len(row)) + row[-width:]
    return Header([re.sub(r"^#\s*", "", names[0]) or names[0], *names[1:]], index + 1, width)


def _merge_header_rows(groups: Row, columns: Row) -> Row:
    """Join each group's name to its columns' names. A blank group continues the group to its left."""
    names, group = [], ""
    for upper, lower in zip(groups, columns, strict=False):
        group = upper or group
        names.append("_".join(filter(None, (group, lower))))
    return names


def _check_row_names(names: Row, body: list[Row], is_like_r: bool) -> None:
    """Refuse a header that is one name short, unless the first column holds row names."""
    first_cells, second_cells = [row[0] for row in body], [row[1] for row in body]
    are_row_names = len(set(first_cells)) == len(body) and (is_like_r or _counts_up(first_cells))
    would_misplace_id = column_names.is_id(names[0]) and len(set(second_cells)) < len(body) / 2
    if not are_row_names or would_misplace_id or _lost_a_separator(names):
        raise _width_error(names, len(names) + 1)


def _lost_a_separator(names: Row) -> bool:
    """Return whether a name has another name's prefix or suffix in its middle, as in true_angerprob_joy."""
    matches = (pattern.search(name) for name in names for pattern in (PREFIX, SUFFIX))
    affixes = {match[0].strip("_") for match in matches if match and has_role(match[0])}
    middles = (re.sub(r"^[^_]*_|_[^_]*$", "_", name)[1:-1] for name in names if name.count("_") > 1)
    return any(affix in middle and affix != middle for middle in middles for affix in affixes)


def _refuse_header_of_other_width(above_data: list[Row], width: int) -> None:
    """Refuse the file if the last row above the data names scores or truth, but has the wrong number of cells."""
    row = next(filter(any, reversed(above_data)), [])
    roles = [cell for cell in row if has_role(cell)]
    is_a_sentence = all(" " in cell for cell in roles)
    if 2 * len(row) > width and len(roles) > 1 and not is_a_sentence and not row[0].startswith("#"):
        raise _width_error(row, width)


def _width_error(names: Row, width: int) -> InputError:
    return InputError(
        f"the header has {len(names):,} names ({listing(names, 8)}), but the rows have {width:,} cells. "
        "A separator may have been lost or added: give every column one name."
    )


def _is_codes(top: Row, below: list[Row], value_columns: list[int]) -> bool:
    """Return whether `top` is a header of codes such as 401.9, which are distinct and far above the values below."""
    cells = [top[column] for column in value_columns]
    if len(set(cells)) < max(len(cells), 2) or len(below) < 2 or not all(map(is_number, cells)):
        return False
    columns = ([abs(float(row[column])) for row in below if is_number(row[column])] for column in value_columns)
    largest = np.array([max(numbers, default=0) for numbers in columns])
    codes = np.array(cells, float)
    return bool((codes > 1).all() and np.median(codes / np.maximum(largest, 1)) > CODE_FACTOR)


def _is_numbered_header(top: Row, below: list[Row], value_columns: list[int]) -> bool:
    """Return whether `top` is a header of whole numbers, such as the 0, 1, 2 that pandas writes."""
    numbered = [column for column in value_columns if top[column].isdecimal()]
    if not numbered or not below or any(looks_numeric(top[column]) for column in set(value_columns) - set(numbered)):
        return False
    numbers = [top[column] for column in numbered]
    has_unnamed_index = top[0] == "" and all(row[0] for row in below)
    has_a_name = any(cell.lower() in NAMES_BESIDE_NUMBERS for cell in top)
    if _counts_up(numbers) and (len(numbers) > 2 or has_unnamed_index or has_a_name):
        return True
    has_whole_numbers_below = any(row[column].isdecimal() for row in below for column in numbered)
    return len(set(numbers)) == len(numbers) and not has_whole_numbers_below


def _header_above_words(rows: list[Row], full: list[int], width: int) -> Header:
    """Find the header of a table that has no column of values. `full` has the positions of the rows with `width` cells.

    The first row is a header if none of its cells occurs again in the same column, and it either has a known name such
    as "label" or starts with a blank cell.
    """
    first = next((index for index in full if sum(map(bool, rows[index])) > 1 or not rows[index][0]), full[0])
    top = rows[first]
    recurs = any(rows[index][column] == top[column] for index in full if index > first for column in range(width))
    if not recurs and (not top[0] or any(map(_is_known_name, top))):
        return Header(top, first + 1, width)
    return Header(None, first, width, doubtful=not recurs)


def _is_known_name(cell: str) -> bool:
    return len(cell) < 30 and (has_role(cell) or column_names.is_id(cell) or cell.lower() in ("0", *column_names.TEXTS))
