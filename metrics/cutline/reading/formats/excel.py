"""Excel workbooks."""

import warnings
from dataclasses import replace

from cutline import limits
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.progress import report
from cutline.reading.formats.delimited import read_rows
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table


def read_excel(source: Source) -> list[Table]:
    """Return a table for each sheet. If there are several sheets, one that is not a table is skipped."""
    sheets, tables = _read_sheets(source), []
    for title, rows in sheets.items():
        if len(rows) > 1:
            try:
                with located(f"sheet {quoted(title)}"):
                    tables.append(replace(_as_table(source.name, rows), title=title))
            except InputError:
                if len(sheets) == 1:
                    raise
    return tables


def _read_sheets(source: Source) -> dict[str, list[dict[int, str]]]:
    """Return the rows of each sheet by its title. A row is {column: text} for the cells that are filled."""
    import openpyxl

    sheets: dict[str, list[dict[int, str]]] = {}
    cells = 0
    with damage_as("Excel"), source.open() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            height, rows = sheet.max_row or 1, sheets.setdefault(sheet.title, [])
            sheet.reset_dimensions()  # the stated size is often wrong
            for index, row in enumerate(sheet.iter_rows(values_only=True)):
                if filled := {column: str(cell) for column, cell in enumerate(row) if cell is not None}:
                    rows.append(filled)
                cells += len(row) + 1
                if cells > limits.SHEET_CELLS:
                    raise InputError(
                        f"row {index + 1:,} of sheet {quoted(sheet.title)} passes the limit of {limits.SHEET_CELLS:,} "
                        "cells. Save it as CSV."
                    )
                if index % 2000 == 0:
                    report(f"Reading {source.name}", index / height)
    return sheets


def _as_table(name: str, rows: list[dict[int, str]]) -> Table:
    """Parse a sheet without its empty columns. One stray cell far to the right would add thousands of them."""
    used = sorted({column for row in rows for column in row})
    limits.check_cells(len(rows), len(used), limits.SHEET_CELLS)
    return read_rows(name, ([row.get(column, "") for column in used] for row in rows))
