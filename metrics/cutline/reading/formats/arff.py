"""ARFF files, as Weka and OpenML write them: a CSV table whose column names stand above it in @attribute lines.

`scipy.io.arff` is not used, because it reads neither string attributes nor classes with letters outside ASCII.
"""

import csv
import re

from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading.formats.cells import STRING_LITERAL
from cutline.reading.formats.delimited import read_rows
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table

ATTRIBUTE = re.compile(r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)""", re.IGNORECASE)
CONVERT = "Convert it with `java -cp weka.jar weka.core.converters.CSVSaver -i IN.arff -o OUT.csv`."


def is_arff(lines: list[str]) -> bool:
    first = next((line for line in lines if not line.startswith("%")), "")
    return re.match(r"@relation\s", first, re.IGNORECASE) is not None


def read_arff(source: Source) -> list[Table]:
    lines = [line for line in map(str.strip, source.text().split("\n")) if line and not line.startswith("%")]
    start = next((index + 1 for index, line in enumerate(lines) if line.lower().startswith("@data")), len(lines))
    names = [match[1].strip("'\"") for match in map(ATTRIBUTE.match, lines[:start]) if match]
    if not names or start == len(lines):
        raise InputError("this ARFF file has no attributes or no rows. If it was cut off, save it again.")
    if {"prediction margin", "prediction_margin"} & set(names):
        raise InputError(
            "this ARFF file is Weka's plot of classifier errors, whose margin is not the score of a class. "
            "Save the predictions instead: under More options, set Output predictions to CSV."
        )
    with damage_as("ARFF"):
        rows = [_cells_of(line) for line in lines[start:]]
    for number, (line, row) in enumerate(zip(lines[start:], rows, strict=True), 1):
        if line.startswith("{") or len(row) != len(names):
            raise InputError(
                f"row {number} of this ARFF file is sparse, weighted or cut off: it is not {len(names)} values with "
                f"commas between them, but {quoted(line)}. {CONVERT}"
            )
    return [read_rows(source.name, [names, *rows])]


def _cells_of(line: str) -> list[str]:
    """Split a row. ARFF allows both kinds of quote, and writes ? for a missing value."""
    in_double_quotes = STRING_LITERAL.sub(lambda text: f'"{_escaped(text[0][1:-1])}"', line)
    cells = next(csv.reader([in_double_quotes], escapechar="\\", skipinitialspace=True))
    return ["" if cell == "?" else cell for cell in map(str.strip, cells)]


def _escaped(text: str) -> str:
    return re.sub(r'\\?"', r'\\"', text)
