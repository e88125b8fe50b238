"""CSV, TSV and other delimited text. The dialect is worked out from the first rows, and pyarrow parses the rest."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cutline import limits
from cutline.data.truth import is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.progress import listening, report
from cutline.reading import column_names
from cutline.reading.formats.cells import CHANGED_AS_NUMBER, could_be_a_key
from cutline.reading.formats.columnar import arrow_buffer, from_arrow
from cutline.reading.formats.delimited_header import Header, Row, find_header, is_value, usual_width
from cutline.reading.source import Source, damage_as, decode, head_of
from cutline.reading.table import Table
from cutline.rule.names import value_text
from cutline.writing import FORMULA

SNIFFED_BYTES, BLOCK_BYTES = 2**17, 2**22
NO_SEPARATOR = "\x1f"  # serves as the separator of a file with one column, since no text contains it
SEPARATORS = (",", ";", "\t", "|", " ", NO_SEPARATOR)
# cutline's own CSV files put an apostrophe before text that a spreadsheet would run as a formula.
ESCAPED_FORMULA = "^'" + FORMULA.removeprefix("^")
SPACES_AROUND_A_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)? +| +(?=\r?$)")
UNCLOSED_QUOTE = re.compile(rb'(?m)(?:^|\t)"(?:[^"\n]|"")*+$')
WIDE_ENCODINGS = ("utf_16", "utf_32")  # text in any other is parsed in place, which saves a copy
MOST_LINES_IN_A_CELL = 10_000
MISSING = ["", "nan", "NaN", "NA", "N/A", "null", "None"]
LINE_TOO_LONG = f"a line is longer than the limit of {limits.LINE_BYTES >> 20} MiB. Is this a table?"


@dataclass(frozen=True)
class Dialect:
    """How to parse a delimited file."""

    separator: str
    header: Header
    data_offset: int  # in bytes
    is_numeric: tuple[bool, ...]  # for each column
    has_quotes: bool
    longest_line: int  # in bytes
    wanted_columns: Collection[str] | None = None  # None means all
    quote: str | bool = '"'  # False means that a quote is a character like any other


def read_delimited(source: Source, separator: str | None = None) -> list[Table]:
    """Parse a whole file into one table. The separator is detected unless it is given."""
    if decode(head_of(source.data)).encoding.startswith(WIDE_ENCODINGS):
        source = Source(source.name, str(decode(source.data[:])).encode())
    dialect = _detect_dialect(source.data, separator)
    body = arrow_buffer(source)[dialect.data_offset :]
    if not re.search(rb"\S", body[:SNIFFED_BYTES].to_pybytes()):
        raise InputError("there is a header but no rows, so the file is empty. Save some rows.")
    return [_read_body(source.name, body, dialect)]


def read_rows(name: str, rows: Iterable[Row]) -> Table:
    """Parse the cells of a spreadsheet by the same rules as a CSV file."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return read_delimited(Source(name, text.getvalue().encode()), ",")[0]


def stream_delimited(name: str, file: IO[bytes], block_size: int, columns: Collection[str] | None) -> Iterator[Table]:
    """Yield a table for about every `block_size` bytes of `file`. If it has all of `columns`, only those are read."""
    start = file.read(max(block_size, 4 * SNIFFED_BYTES))
    blocks: Iterator[bytes] = chain(iter([start]), iter(lambda: file.read(block_size), b""))
    if (encoding := decode(head_of(start)).encoding).startswith(WIDE_ENCODINGS):
        blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
    pending = next(blocks, b"")
    dialect = _detect_dialect(pending)
    if columns and set(columns) <= set(dialect.header.names or ()):
        dialect = replace(dialect, wanted_columns=columns)
    pending = pending[dialect.data_offset :]
    del start  # a block can be large
    while pending:
        following = next(blocks, b"")
        end = _end_of_last_row(pending) if following else len(pending)
        if not end and len(pending) > limits.LINE_BYTES:
            raise InputError(LINE_TOO_LONG)
        if re.search(rb"\S", rows := pending[:end]):
            with listening(lambda *_: None):  # the caller reports the progress over all shards
                table = _read_body(name, arrow_buffer(rows), dialect)
            yield table
        pending = pending[end:] + following


def _end_of_last_row(data: bytes) -> int:
    """Return the offset just after the last line break that is not inside quotes."""
    newline = b"\n" if b"\n" in data else b"\r"
    last_break = end = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end)
    for _ in range(MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return end
        end, previous_end = data.rfind(newline, 0, end - 1) + 1, end
        quotes -= data.count(b'"', end, previous_end)
    return last_break  # the quote has no partner, as in: 5" disk


def _detect_dialect(data: Any, separator: str | None = None) -> Dialect:
    head = _first_lines(data)
    raw_lines = head.splitlines(keepends=True)[:3000]
    # Line by line, so that a stray byte in some row cannot change how the header is read.
    lines = [_shorten_cells(str(decode(line))) for line in raw_lines]
    starts_with_quote = bool(lines) and lines[0].startswith('"')
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # Excel's way to name the separator
        separator, lines[0] = declared[1], "\n"
    separator = separator or _best_separator(lines)
    rows, first_line_of_row = _split_rows(lines, separator)
    if not any(map(any, rows)):
        raise InputError("there are no rows in it. Save the scores and the truth, and open that file.")
    header = find_header(rows, is_like_r=separator in " \t" or starts_with_quote)
    offset = sum(map(len, raw_lines[: first_line_of_row[header.first_data_row]]))
    is_numeric = _numeric_columns(rows, header)
    return Dialect(separator, header, offset, is_numeric, b'"' in head[offset:], max(map(len, raw_lines)))


def _first_lines(data: Any) -> bytes:
    """Return the whole lines at the start of a file: at least a few, however long they are."""
    size = SNIFFED_BYTES
    while size < len(data) and max(data[:size].count(b"\n"), data[:size].count(b"\r")) < 8:
        if size > 4 * limits.LINE_BYTES or (size > limits.LINE_BYTES and not re.search(rb"[\r\n]", data[:size])):
            raise InputError(LINE_TOO_LONG)
        size *= 4
    head: bytes = data[:size]
    return head if size >= len(data) else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]


def _shorten_cells(line: str) -> str:
    """Cut very long quoted cells, which the csv module refuses. The dialect depends only on how a cell begins."""
    return re.sub(r'"([^"]{0,999})[^"]*"', r'"\1"', line) if len(line) > 10**5 else line


def _split_rows(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Return the first rows as cells, and the line on which each row starts, followed by the line after the last."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    if separator != NO_SEPARATOR and lines:
        widest = max(lines[:8], key=lambda line: line.count(separator))
        limits.check_columns(len(widest.split()) if separator == " " else widest.count(separator) + 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, first_lines = [], [0]
    try:
        for row in islice(reader, 300):
            rows.append([cell.strip() for cell in row])
            first_lines.append(reader.line_num)
    except csv.Error:  # a cell is past the csv module's size limit, which pyarrow does not have
        pass
    return rows, first_lines


def _best_separator(lines: list[str]) -> str:
    rows_by = {separator: _split_rows(lines, separator)[0] for separator in SEPARATORS}
    if any(usual_width(rows_by[separator]) > 1 for separator in ";\t|"):
        del rows_by[" "]  # beside a real separator, spaces belong to the cells
    header_has_no_comma = len(next(filter(any, rows_by[","]), ())) == 1
    if header_has_no_comma and any(_has_even_columns(rows_by[separator]) for separator in ";\t"):
        del rows_by[","]  # the commas in the rows are decimal commas
    return max(rows_by, key=lambda separator: _rate_separator(rows_by[separator], separator))


def _has_even_columns(rows: list[Row]) -> bool:
    widths = {len(row) for row in rows if any(row)}
    return len(widths) == 1 and widths != {1}


def _rate_separator(rows: list[Row], separator: str) -> tuple[float, ...]:
    """Return a sort key that is higher if the separator gives rows of equal width, with cells such as numbers."""
    filled, width = [row for row in rows if any(row)], usual_width(rows)
    regular = [row for row in filled if len(row) == width]
    if not regular or (width == 1) != (separator == NO_SEPARATOR):
        return (-1,)
    cells = [cell for row in regular[-20:] for cell in row[:200] if cell]
    value_share = sum(map(is_value, cells)) / len(cells) if cells else 0
    if separator == NO_SEPARATOR:
        is_named_column = len(filled) > 1 and _names_a_single_column(filled[0][0], cells, value_share)
        return (1, 2) if is_named_column else (0.25, value_share)
    is_list_of_keys = len(regular) == len(filled) >= 10 and width <= 4 and len(set(map(tuple, regular))) == len(regular)
    if separator == " " and value_share < 0.3 and not is_list_of_keys:
        return (0.2,)
    second_half = filled[len(filled) // 2 :]
    regular_share = sum(len(row) == width for row in second_half) / len(second_half)
    return (1 if regular_share > 0.8 else regular_share * 0.6, value_share - (separator == " ") * 0.5, regular_share)


def _names_a_single_column(first_line: str, cells: list[str], value_share: float) -> bool:
    """Return whether the first line is the name of one column, whose decimal commas could pass for separators."""
    if is_value(first_line) or re.search(r"[,;\t|]", first_line) or not column_names.has_role(first_line):
        return False
    is_one_name = len(column_names.words(first_line)) < 3 and (" " not in first_line or value_share == 1)
    cells_hold_separators = any(re.search(r"[;\t]|,.*,|\..*,", cell) for cell in cells if cell[0] not in "[{")
    return is_one_name and not (cells_hold_separators and len(first_line.split()) > 1)


def _numeric_columns(rows: list[Row], header: Header) -> tuple[bool, ...]:
    """Return for each column whether pyarrow may parse it as numbers. Ids stay text, so that 007 is not read as 7."""
    body = [row for row in rows[header.first_data_row :] if len(row) == header.width]
    is_numeric = []
    for column, name in enumerate(header.names or ["column"] * header.width):
        cells = [row[column] for row in body if row[column]]
        are_numbers = bool(cells) and all(is_number(cell) and not CHANGED_AS_NUMBER.fullmatch(cell) for cell in cells)
        is_numeric.append(are_numbers and not column_names.is_id(name))
    if is_numeric[0] and header.names and header.width > 1 and could_be_a_key(header.names[0]):
        # A first column may be the rows' key under any name, and a key such as 1.10 must keep its spelling.
        is_numeric[0] = all(value_text(float(row[0] or "nan")) == row[0] for row in body)
    return tuple(is_numeric)


def _read_body(name: str, body: Any, dialect: Dialect) -> Table:
    """Parse the rows under the header: quickly if they are regular, and otherwise in a slower, tolerant way."""
    if dialect.separator == " ":
        body = arrow_buffer(re.sub(rb" {2,}", b" ", SPACES_AROUND_A_LINE.sub(b"", body.to_pybytes())))
    if dialect.separator == "\t" and _has_stray_quotes(body, dialect.header.width):
        dialect = replace(dialect, quote=False)
    try:
        parsed = _parse(name, body, dialect, tolerant=False)
        if not any(map(pa.types.is_binary, parsed.schema.types)):
            return _as_table(parsed, dialect)
    except pa.ArrowInvalid:
        pass
    text = str(decode(body.to_pybytes()))
    if dialect.separator != " ":
        text = re.sub(rf'(?<={re.escape(dialect.separator)}) +(?=")', "", text)  # spaces before an opening quote
    with damage_as("text"):
        try:
            return _as_table(_parse(name, arrow_buffer(text.encode()), dialect, tolerant=True), dialect)
        except pa.ArrowInvalid as error:
            if ragged := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.*)", str(error)):
                raise InputError(
                    f"row {ragged[1]} has {ragged[3]} cells where the others have {ragged[2]}: {quoted(ragged[4])}. "
                    "If the file was cut off, save it again. Otherwise correct or remove that row."
                ) from None
            raise


def _has_stray_quotes(body: Any, width: int) -> bool:
    """Return whether a TSV has a cell that opens a quote and does not close it, though every line is a whole row.

    Such files are written without quoting. Read with it, that cell would swallow the rows up to the next quote.
    """
    if width < 2 or not re.search(b'"', body) or not UNCLOSED_QUOTE.search(body):
        return False
    return all(line.count(b"\t") == width - 1 for line in body.to_pybytes().splitlines() if line.strip())


def _parse(name: str, body: Any, dialect: Dialect, tolerant: bool) -> Any:
    """Return an Arrow table. `tolerant` reads every cell as text, skips comments, and allows very long cells."""

    def on_ragged_row(row: Any) -> str:
        return "error" if re.sub(r"[\s,;|\x1a]", "", row.text) and not row.text.startswith("#") else "skip"

    text_columns = [str(column) for column, numeric in enumerate(dialect.is_numeric) if tolerant or not numeric]
    read_options = pyarrow.csv.ReadOptions(
        column_names=list(map(str, range(dialect.header.width))),
        use_threads=not tolerant,
        block_size=min(max(BLOCK_BYTES, 64 * dialect.longest_line, limits.LINE_BYTES * tolerant), 2**30),
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char=dialect.quote,
        newlines_in_values=tolerant or dialect.has_quotes,
        invalid_row_handler=on_ragged_row if tolerant else None,
    )
    types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pa.string()), null_values=MISSING)
    reader = pa.BufferReader(body)
    with ThreadPoolExecutor(1) as pool:  # this thread stays free to report progress
        job = pool.submit(pyarrow.csv.read_csv, reader, read_options, parse_options, types)
        while not wait([job], 0.2).done:
            report(f"Reading {name}", reader.tell() / len(body))
        return job.result()


def _as_table(parsed: Any, dialect: Dialect) -> Table:
    """Name the columns of an Arrow table and convert it. Empty columns that have no name are dropped."""
    names, wanted = dialect.header.names, dialect.wanted_columns
    parsed = _drop_filler_rows(parsed, names)
    titles = [re.sub(ESCAPED_FORMULA, r"\1", name) or "index" for name in names or ()]
    titles = titles or [f"column {column + 1}" for column in range(parsed.num_columns)]
    kept = [column for column, title in enumerate(titles) if wanted is None or title in wanted]
    columns = [_unescape_formulas(parsed.column(column)) for column in kept]
    table = from_arrow(pa.Table.from_arrays(columns, [titles[column] for column in kept]), named=names is not None)
    filled = [field for field in table.fields if (names and field.title != "index") or field.content != "blank"]
    return replace(table, fields=tuple(filled or table.fields), doubtful_header=dialect.header.doubtful)


def _drop_filler_rows(parsed: Any, names: Row | None) -> Any:
    """Drop blank rows, and the repeats of the header that appear when files are concatenated."""
    is_text = [pa.types.is_string(kind) for kind in parsed.schema.types]
    could_be_blank = all(pa.types.is_string(cells.type) or cells.null_count for cells in parsed.columns)
    if len(is_text) < 2 or not could_be_blank:
        return parsed
    is_blank, is_header = np.ones(len(parsed), bool), np.full(len(parsed), names is not None and all(is_text))
    for column, cells in enumerate(parsed.columns):
        trimmed = pc.utf8_trim_whitespace(cells) if is_text[column] else None
        is_blank &= (cells.is_null() if trimmed is None else pc.equal(trimmed, "")).to_numpy()
        if names and is_header.any():
            is_header &= pc.equal(trimmed, names[column]).to_numpy()
    is_filler = is_blank | is_header
    return parsed.filter(~is_filler) if is_filler.any() else parsed


def _unescape_formulas(cells: Any) -> Any:
    is_escaped = pa.types.is_string(cells.type) and pc.any(pc.starts_with(cells, "'")).as_py()
    return pc.replace_substring_regex(cells, ESCAPED_FORMULA, r"\1") if is_escaped else cells
