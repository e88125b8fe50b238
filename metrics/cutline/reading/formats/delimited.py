"""CSV, TSV and plain text. We work out the dialect from the first rows; pyarrow does the parsing."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import islice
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
from cutline.reading.formats.cells import PADDED, could_be_a_key
from cutline.reading.formats.columnar import arrow_buffer, from_arrow
from cutline.reading.formats.header import Header, Row, find_header, is_value, usual_width
from cutline.reading.source import Source, damage_as, decoded
from cutline.reading.table import Table
from cutline.rule.names import value_text
from cutline.writing import FORMULA

HEAD, BLOCK = 2**17, 2**22
SEPARATORS = (",", ";", "\t", "|", " ")
ALONE = "\x1f"  # stands in for the separator of a file with one column
GUARD = "^'" + FORMULA.removeprefix("^")  # the apostrophe with which our own CSV files keep text from running
MOST_LINES_IN_A_CELL = 10_000
MISSING = ["", "nan", "NaN", "NA", "N/A", "null", "None"]


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    skip: int  # bytes before the first row of data
    numeric: tuple[bool, ...]
    quoted: bool
    longest: int  # line, in bytes
    wanted: Collection[str] | None = None  # the only columns to make fields of


def _head(data: Any) -> bytes:
    """The first whole lines: at least a few, however long they are."""
    size = HEAD
    while size < len(data) and max(data[:size].count(b"\n"), data[:size].count(b"\r")) < 8:
        if size > 4 * limits.LINE_BYTES or (size > limits.LINE_BYTES and not re.search(rb"[\r\n]", data[:size])):
            raise InputError(f"a line is longer than the limit of {limits.LINE_BYTES >> 20} MiB. Is this a table?")
        size *= 4
    head: bytes = data[:size]
    return head if size >= len(data) else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and how many lines lie before each and after the last."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    if separator != ALONE and lines:
        widest = max(lines[:8], key=lambda line: line.count(separator))
        limits.check_columns(len(widest.split()) if separator == " " else widest.count(separator) + 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    try:
        for row in islice(reader, 300):
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    except csv.Error:  # a cell past the csv module's size limit; pyarrow has none
        pass
    return rows, ends


def _merit(rows: list[Row], separator: str) -> tuple[float, ...]:
    filled, width = [row for row in rows if any(row)], usual_width(rows)
    even = [row for row in filled if len(row) == width]
    if not even or (width == 1) != (separator == ALONE):
        return (-1,)
    late = filled[len(filled) // 2 :]
    steady = sum(len(row) == width for row in late) / len(late)
    cells = [cell for row in even[-20:] for cell in row[:200] if cell]
    values = sum(map(is_value, cells)) / len(cells) if cells else 0
    if separator == ALONE:  # one column of decimal commas, under its name, is not two columns
        headed = not is_value(filled[0][0]) and not re.search(r"[,;\t|]", filled[0][0]) and len(filled) > 1
        named = headed and column_names.has_role(filled[0][0])
        named = named and len(column_names.words(filled[0][0])) < 3 and (" " not in filled[0][0] or values == 1)
        leftovers = any(re.search(r"[;\t]|,.*,|\..*,", cell) for cell in cells if cell[0] not in "[{")
        return (1, 2) if named and not (leftovers and len(filled[0][0].split()) > 1) else (0.25, values)
    is_a_list_of_keys = len(even) == len(filled) >= 10 and width <= 4 and len(set(map(tuple, even))) == len(even)
    if separator == " " and values < 0.3 and not is_a_list_of_keys:
        return (0.2,)
    return (1 if steady > 0.8 else steady * 0.6, values - (separator == " ") * 0.5, steady)


def _splits_every_line(rows: list[Row]) -> bool:
    widths = {len(row) for row in rows if any(row)}
    return len(widths) == 1 and widths != {1}


def sniff(data: Any, separator: str | None = None) -> Dialect:
    head = _head(data)
    raw = head.splitlines(keepends=True)[:3000]
    # Only a cell's beginning matters here, and the csv module refuses very long ones.
    lines = [
        re.sub(r'"([^"]{0,999})[^"]*"', r'"\1"', decoded(line)) if len(line) > 10**5 else decoded(line) for line in raw
    ]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        separator, lines[0] = declared[1], "\n"
    options = {one: _split(lines, one) for one in ([separator] if separator else (*SEPARATORS, ALONE))}
    if any(usual_width(options[one][0]) > 1 for one in ";\t|" if one in options and len(options) > 1):
        del options[" "]  # beside a real separator, spaces belong to the cells
    if "," in options and len(options) > 1 and any(_splits_every_line(options[one][0]) for one in ";\t"):
        has_a_header_without_commas = len(next(filter(any, options[","][0]), ())) == 1
        if has_a_header_without_commas:  # so those below it are decimal commas
            del options[","]
    separator = max(options, key=lambda one: _merit(options[one][0], one))
    rows, ends = options[separator]
    if not any(map(any, rows)):
        raise InputError("there are no rows in it. Save the scores and the truth, and open that file.")
    header = find_header(rows, is_like_r=separator in " \t" or head.lstrip(codecs.BOM_UTF8).startswith(b'"'))
    body = [row for row in rows[header.first_data :] if len(row) == header.width]
    names = header.names or ["column"] * header.width
    numeric = tuple(
        not column_names.is_id(names[at])
        and any(row[at] for row in body)
        and all(not row[at] or (is_number(row[at]) and not PADDED.fullmatch(row[at])) for row in body)
        for at in range(header.width)
    )
    is_respelled = numeric[0] and any(
        value_text(float(row[0] or "nan")) != row[0] for row in body
    )  # as 1.10 or +12 would be
    if is_respelled and header.names and header.width > 1 and could_be_a_key(names[0]):
        numeric = (False, *numeric[1:])
    skip = sum(map(len, raw[: ends[header.first_data]]))
    skip = skip or len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    return Dialect(separator, header, skip, numeric, b'"' in head[skip:], max(map(len, raw)))


def _options(dialect: Dialect, careful: bool) -> dict[str, Any]:
    """For pyarrow, which chooses the numeric columns' types."""

    def on_odd_row(row: Any) -> str:
        return "error" if re.sub(r"[\s,;|\x1a]", "", row.text) and not row.text.startswith("#") else "skip"

    texts = {str(at): pa.string() for at, numeric in enumerate(dialect.numeric) if careful or not numeric}
    return {
        "read_options": pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(dialect.header.width))),
            use_threads=not careful,
            block_size=min(max(BLOCK, 64 * dialect.longest, limits.LINE_BYTES * careful), 2**30),
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=careful or dialect.quoted,
            invalid_row_handler=on_odd_row if careful else None,
        ),
        "convert_options": pyarrow.csv.ConvertOptions(column_types=texts, null_values=MISSING),
    }


def _parse(name: str, body: Any, options: dict[str, Any]) -> Any:
    reader = pa.BufferReader(body)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(pyarrow.csv.read_csv, reader, **options)
        while not wait([job], 0.2).done:
            report(f"Reading {name}", reader.tell() / len(body))
        return job.result()


def read_delimited(source: Source, separator: str | None = None) -> list[Table]:
    dialect = sniff(source.data, separator)
    body = arrow_buffer(source)[dialect.skip :]
    if not re.search(rb"\S", body[:HEAD].to_pybytes()):
        raise InputError("there is a header but no rows, so the file is empty. Save some rows.")
    return [_read_body(source.name, body, dialect)]


def _read_body(name: str, body: Any, dialect: Dialect) -> Table:
    if dialect.separator == " ":
        body = arrow_buffer(re.sub(rb" {2,}", b" ", re.sub(rb"(?m)^ +| +(?=\r?$)", b"", body.to_pybytes())))
    try:
        parsed = _parse(name, body, _options(dialect, careful=False))
        if not any(pa.types.is_binary(kind) for kind in parsed.schema.types):
            return _table(parsed, dialect)
    except pa.ArrowInvalid:
        pass
    # The slow way takes spaces before quotes, stray lines, other encodings and very long cells.
    text = decoded(body.to_pybytes())
    text = re.sub(rf'(?<={re.escape(dialect.separator)}) +(?=")', "", text) if dialect.separator != " " else text
    with damage_as("text"):
        try:
            return _table(_parse(name, arrow_buffer(text.encode()), _options(dialect, careful=True)), dialect)
        except pa.ArrowInvalid as error:
            if odd := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.*)", str(error)):
                raise InputError(
                    f"row {odd[1]} has {odd[3]} cells where the others have {odd[2]}: {quoted(odd[4])}. "
                    "If the file was cut off, save it again; else correct or remove that row."
                ) from None
            raise


def stream_delimited(name: str, file: IO[bytes], block: int, columns: Collection[str] | None) -> Iterator[Table]:
    """A UTF-8 or Windows-1252 `file` in pieces of about `block` bytes, each read as a whole file's rows are."""
    rest = file.read(max(block, 4 * HEAD))
    dialect = sniff(rest)
    dialect = replace(
        dialect,
        wanted=columns if columns and len(set(dialect.header.names or ()) & set(columns)) == len(columns) else None,
    )
    rest = rest[dialect.skip :]
    while rest:
        more = file.read(block)
        end = _end_of_rows(rest) if more else len(rest)
        if not end and len(rest) > limits.LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {limits.LINE_BYTES >> 20} MiB. Is this a table?")
        if re.search(rb"\S", rows := rest[:end]):
            with listening(lambda *_: None):  # the caller tells how far all the shards are
                table = _read_body(name, arrow_buffer(rows), dialect)
            yield table
        rest = rest[end:] + more


def _end_of_rows(data: bytes) -> int:
    """Just past the last line break that is not inside quotes."""
    newline = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end)
    for _ in range(MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return end
        end, before = data.rfind(newline, 0, end - 1) + 1, end
        quotes -= data.count(b'"', end, before)
    return last  # a lone quote, as in 5" disk


def _table(parsed: Any, dialect: Dialect) -> Table:
    """Without blank rows, repeats of the header, and unnamed empty columns."""
    names = dialect.header.names
    texts = [pa.types.is_string(kind) for kind in parsed.schema.types]
    if len(texts) > 1 and all(text or column.null_count for text, column in zip(texts, parsed.columns, strict=True)):
        blank, heading = np.ones(len(parsed), bool), np.full(len(parsed), names is not None and all(texts))
        for at, column in enumerate(parsed.columns):
            cells = pc.utf8_trim_whitespace(column) if texts[at] else None
            blank &= (column.is_null() if cells is None else pc.equal(cells, "")).to_numpy()
            if names and heading.any():
                heading &= pc.equal(cells, names[at]).to_numpy()
        parsed = parsed.filter(~(blank | heading)) if (blank | heading).any() else parsed
    titles = [re.sub(GUARD, r"\1", name) or "index" for name in names or ()]
    titles = titles or [f"column {at + 1}" for at in range(len(texts))]
    kept = [at for at, title in enumerate(titles) if dialect.wanted is None or title in dialect.wanted]
    columns = pa.Table.from_arrays([_unguarded(parsed.column(at)) for at in kept], [titles[at] for at in kept])
    table = from_arrow(columns, named=names is not None)
    empty = {one for one in table.fields if (names is None or one.title == "index") and one.content == "blank"}
    fields = tuple(one for one in table.fields if one not in empty or len(empty) == len(table.fields))
    return replace(table, fields=fields, doubtful_header=dialect.header.doubtful)


def _unguarded(column: Any) -> Any:
    is_guarded = pa.types.is_string(column.type) and pc.any(pc.starts_with(column, "'")).as_py()
    return pc.replace_substring_regex(column, GUARD, r"\1") if is_guarded else column


def read_rows(name: str, rows: Iterator[list[str]]) -> list[Table]:
    """A spreadsheet's cells, read by the same rules as a CSV file."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return read_delimited(Source(name, text.getvalue().encode()), ",")
