"""The most that cutline takes. docs/files.md lists these for users."""

from cutline.errors import InputError

ROWS = 100_000_000
LABELS = 100_000
CELLS = 1_000_000_000
COLUMNS = 3 * LABELS + 100
NESTING = 32
FILE_BYTES = 16 * 2**30
TEXT_BYTES = 4 * 2**30  # JSON, CoNLL and Excel become Python objects, many times their size
LINE_BYTES = 64 * 2**20
# Text and archives that expand more than this are refused once they pass the allowance.
EXPANSION, EXPANSION_ALLOWANCE = 200, 256 * 2**20
SHEET_CELLS = 20_000_000
SUMMARY_LABELS = 5_000


def check_shape(rows: int, labels: int) -> None:
    if labels > LABELS:
        raise InputError(
            f"{labels:,} labels is past the limit of {LABELS:,}. If rows and labels changed places, transpose."
        )
    check_cells(rows, labels)


def check_cells(rows: int, width: int) -> None:
    if rows > ROWS or rows * width > CELLS:
        raise InputError(
            f"{rows:,} rows by {width:,} is past the limit of {ROWS:,} rows or {CELLS:,} cells. "
            "Save Parquet or CSV shards and run `cutline summarize`."
        )
