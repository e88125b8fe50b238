"""Excel workbooks: one table a sheet."""

import warnings
from dataclasses import replace

from cutline import limits
from cutline.core.progress import report
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.reading.formats.delimited import read_rows
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table


def read_excel(source: Source) -> list[Table]:
    import openpyxl

    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    with damage_as("Excel"), source.open() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            height, rows = sheet.max_row or 1, sheets.setdefault(sheet.title, [])
            sheet.reset_dimensions()  # the stated size is often wrong
            for at, row in enumerate(sheet.iter_rows(values_only=True)):
                if any(cell is not None for cell in row):
                    rows.append(["" if cell is None else str(cell) for cell in row])
                cells += len(row) + 1
                if cells > limits.SHEET_CELLS:
                    raise InputError(f"more than {limits.SHEET_CELLS:,} cells is past the limit. Save it as CSV.")
                if at % 2000 == 0:
                    report(f"Reading {source.name}", at / height)
    tables = []
    for title, rows in sheets.items():
        if len(rows) > 1:
            width = max(map(len, rows))
            if width * len(rows) > limits.SHEET_CELLS:
                raise InputError(f"sheet {quoted(title)} spans more than {limits.SHEET_CELLS:,} cells. Save it as CSV.")
            try:
                with located(f"sheet {quoted(title)}"):
                    (table,) = read_rows(source.name, (row + [""] * (width - len(row)) for row in rows))
                tables.append(replace(table, title=title))
            except InputError:
                if len(sheets) == 1:
                    raise
    return tables
