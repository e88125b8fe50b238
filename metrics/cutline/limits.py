"""The largest inputs that cutline accepts. docs/files.md lists these for users."""

from cutline.errors import InputError

ROWS = 100_000_000
LABELS = 100_000
CELLS = 1_000_000_000
COLUMNS = 3 * LABELS + 100
TABLE_CELLS = 2 * CELLS  # scores and truth side by side
RECORD_CELLS = CELLS // 8  # each is a Python object
NESTING = 32
FILE_BYTES = 16 * 2**30
TEXT_BYTES = 4 * 2**30  # JSON, CoNLL and Excel become Python objects, many times their size
LINE_BYTES = 64 * 2**20
# A compressed file is refused if it expands to over EXPANSION times its size and to over EXPANSION_ALLOWANCE bytes.
EXPANSION, EXPANSION_ALLOWANCE = 200, 256 * 2**20
SHEET_CELLS = 20_000_000
SUMMARY_LABELS = 5_000
SLIDERS_FILE_LABELS = 2_000  # each takes several kB of the file


def check_labels(labels: int) -> None:
    if labels > LABELS:
        raise InputError(
            f"{labels:,} labels is past the limit of {LABELS:,}. If rows and labels are swapped, transpose the array."
        )


def check_cells(rows: int, width: int, most: int = CELLS) -> None:
    """Refuse a table with too many rows, or with over `most` cells."""
    if rows > ROWS or rows * width > most:
        limit = f"{ROWS:,} rows" if rows > ROWS else f"{most:,} cells"
        raise InputError(
            f"{rows:,} rows by {width:,} is past the limit of {limit}. "
            "Save Parquet or CSV shards and run `cutline summarize`."
        )


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"{count:,} columns is past the limit of {COLUMNS:,}. Are rows and columns swapped?")
