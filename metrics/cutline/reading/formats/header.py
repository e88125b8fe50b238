"""Finding the header among a text table's first rows, below any title."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cutline.data.truth import BLANK, is_number
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading import column_names
from cutline.reading.column_names import has_role
from cutline.reading.formats.cells import JOINED, looks_numeric

Row = list[str]

CODE_FACTOR = 3  # how many times larger than the values under it a code typically is, at least
AFFIXES = re.compile(r"^[^_]{3,}_"), re.compile(r"_[^_]{3,}$")


@dataclass(frozen=True)
class Header:
    names: Row | None
    first_data: int  # among the rows given
    width: int
    doubtful: bool = False


def is_value(cell: str) -> bool:
    return (
        looks_numeric(cell)
        or bool(JOINED.fullmatch(cell))
        or cell.lower() in ("true", "false", "yes", "no")
        or cell[:1] in ("[", "{")
    )


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(rows: list[Row], is_like_r: bool) -> Header:
    """`is_like_r`: the dialect is one of R's `write.table`, which leaves its row names unheaded."""
    width = usual_width(rows)
    rows = [row[:width] if len(row) > width and not any(row[width:]) else row for row in rows]
    full = [at for at, row in enumerate(rows) if len(row) == width and any(row)]
    body = [rows[at] for at in full[len(full) // 2 :]]
    valued = [at for at in range(width) if 2 * sum(is_value(row[at]) for row in body) > sum(bool(r[at]) for r in body)]

    def is_data(row: Row) -> bool:
        cells = [row[at] for at in valued if at < len(row) and row[at].lower() not in BLANK]
        return 2 * sum(map(is_value, cells)) > len(cells)

    if not valued:
        return _header_of_words(rows, full, width)
    first = next((at for at, row in enumerate(rows) if 2 * len(row) > width and is_data(row)), full[0])
    above = [at for at in range(first) if any(rows[at])]
    top, below = rows[first], [rows[at] for at in full if at > first]
    if len(top) == width and (_numbers_as_names(top, below, valued) or _codes_as_names(top, below, valued)):
        return Header(top, first + 1, width)
    # Damaged rows between the header and the first sound one are data too, and get their refusal later.
    fitting = [
        at for at in above if _fits(rows[at], width, valued) and not any(map(looks_numeric, _some(rows[at], valued)))
    ]
    fitting = fitting or [at for at in above if _fits(rows[at], width, valued)]
    if fitting:
        at = next((at for at in reversed(fitting) if any(map(has_role, rows[at]))), fitting[-1])
        if at + 1 in fitting and len(set(rows[at])) < len(rows[at]):
            return Header(_two_lines(rows[at], rows[at + 1]), at + 2, width)
        if at - 1 >= 0 and len(rows[at - 1]) == width == len(rows[at]) and _repeats(rows[at]):
            return Header(_two_lines(rows[at - 1], rows[at]), at + 1, width)
        if len(rows[at]) < width:
            _check_row_names(rows[at], [rows[later] for later in full if later > at], is_like_r)
        names = [""] * (width - len(rows[at])) + rows[at][-width:]
        return Header([re.sub(r"^#\s*", "", names[0]) or names[0], *names[1:]], at + 1, width)
    if len(top) == width and any(top[at].lower() not in BLANK and not is_value(top[at]) for at in valued):
        return Header(top, first + 1, width)
    if above and 2 * len(rows[above[-1]]) > width and _is_like_a_header(rows[above[-1]]):
        raise _misfit(rows[above[-1]], width)
    return Header(None, first, width, doubtful=top == [str(at) for at in range(width)])


def _check_row_names(names: Row, body: list[Row], is_like_r: bool) -> None:
    """A header that is one name short is sound only if the first column holds row names."""
    firsts, seconds = ([row[at] for row in body] for at in (0, 1))
    counts_up = any(firsts == [str(at + start) for at in range(len(firsts))] for start in (0, 1))
    is_id_shifted = column_names.is_id(names[0]) and len(set(seconds)) < len(seconds) / 2
    if len(set(firsts)) < len(firsts) or is_id_shifted or _has_glued_name(names) or not (is_like_r or counts_up):
        raise _misfit(names, len(names) + 1)


def _has_glued_name(names: Row) -> bool:
    """As true_angerprob_joy is, beside prob_fear: another name's prefix or suffix lies in its middle."""
    affixes = {found[0] for name in names for affix in AFFIXES if (found := affix.search(name)) and has_role(found[0])}
    middles = (re.sub(r"^[^_]*_|_[^_]*$", "_", name)[1:-1] for name in names if name.count("_") > 1)
    return any(affix.strip("_") in middle != affix.strip("_") for middle in middles for affix in affixes)


def _is_like_a_header(row: Row) -> bool:
    telling = [cell for cell in row if has_role(cell)]
    return len(telling) > 1 and not row[0].startswith("#") and any(" " not in cell for cell in telling)


def _misfit(names: Row, width: int) -> InputError:
    return InputError(
        f"the header has {len(names):,} names ({listing(names, 8)}), but the rows have {width:,} cells. "
        "A separator may have been lost or added: give every column one name."
    )


def _codes_as_names(top: Row, below: list[Row], valued: list[int]) -> bool:
    """Whether a row of decimals is a header of codes such as 401.9: distinct, and far above all that follows."""
    cells = [top[at] for at in valued]
    if len(set(cells)) < max(len(cells), 2) or len(below) < 2 or not all(map(is_number, cells)):
        return False
    largest = np.array([max((abs(float(row[at])) for row in below if is_number(row[at])), default=0) for at in valued])
    codes = np.array(cells, float)
    return bool((codes > 1).all() and np.median(codes / np.maximum(largest, 1)) > CODE_FACTOR)


def _some(row: Row, places: list[int]) -> Row:
    return [row[at] for at in places if at < len(row)]


def _fits(row: Row, width: int, valued: list[int]) -> bool:
    """Whether a row above the data names its columns, rather than being a title."""
    if row[:1] == ["#"] and len(row) == width + 1:
        return True
    if not (len(row) == width or (len(row) == width - 1 and width > 2)):
        return False
    filled = sum(map(bool, row))
    unheaded = len(row) == width and sum(not row[at] for at in valued if at) > len(valued) / 2
    return (
        not unheaded
        and filled >= len(valued) - 1
        and (filled > 1 or width == 1 or not row[0] or (filled == 1 and valued == [0]))
    )


def _repeats(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _two_lines(upper: Row, lower: Row) -> Row:
    names, group = [], ""
    for above, below in zip(upper, lower, strict=False):
        group = above or group
        names.append("_".join(filter(None, (group, below))))
    return names


def _numbers_as_names(top: Row, below: list[Row], valued: list[int]) -> bool:
    """Whether a row of whole numbers is a header, such as the 0, 1, 2 that pandas writes."""
    numbered = [at for at in valued if top[at].isdecimal()]
    if not numbered or not below or any(looks_numeric(top[at]) for at in set(valued) - set(numbered)):
        return False
    run = [top[at] for at in numbered]
    counting = any(run == [str(at + start) for at in range(len(run))] for start in (0, 1))
    unheaded_index = top[0] == "" and all(row[0] for row in below)
    if counting and (len(run) > 2 or unheaded_index):
        return True
    if counting and any(
        cell.lower() in column_names.IDS | (column_names.TRUTH | column_names.TARGETS) - {"y", "real"} for cell in top
    ):
        return True
    return len(set(run)) == len(run) and not any(row[at].isdecimal() for row in below for at in numbered)


def _header_of_words(rows: list[Row], full: list[int], width: int) -> Header:
    first = next((at for at in full if sum(map(bool, rows[at])) > 1 or not rows[at][0]), full[0])
    top = rows[first]
    recurs = any(rows[at][column] == top[column] for at in full if at > first for column in range(width))
    telling = any(
        has_role(cell) or column_names.is_id(cell) or cell.lower() in ("0", *column_names.TEXTS)
        for cell in top
        if len(cell) < 30
    )
    if not recurs and (telling or not top[0]):
        return Header(top, first + 1, width)
    return Header(None, first, width, doubtful=not recurs)
