"""The file formats, and how each is recognized. A file's first bytes decide, rather than its name."""

import re
import zipfile
from collections.abc import Callable

from cutline import limits
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading.formats import arff, fasttext, libsvm, other_tools
from cutline.reading.formats.columnar import read_feather, read_parquet
from cutline.reading.formats.conll import is_conll, read_conll
from cutline.reading.formats.delimited import read_delimited
from cutline.reading.formats.excel import read_excel
from cutline.reading.formats.nested import read_json
from cutline.reading.formats.saved_dataset import read_saved_dataset
from cutline.reading.formats.tensors import pickle_refusal, read_npy, read_npz, read_safetensors, read_torch
from cutline.reading.source import (
    UNREADABLE,
    Source,
    check_archive,
    damage_as,
    decode,
    expansion_limit,
    head_of,
    refuse_failed_download,
)
from cutline.reading.table import Table

Reader = Callable[[Source], list[Table]]

SNIFFED_LINES = 500
BINARY_SUFFIXES = {".npy", ".npz", ".pt", ".pth", ".safetensors", ".parquet", ".feather", ".xlsx"}


def read_tables(source: Source) -> list[Table]:
    """Parse a file of any format. There is one table, or one for each sheet of a workbook or part of a JSON file."""
    source = source.unpacked()
    tables = read_saved_dataset(source.folder) if source.folder else _parse(source) if len(source.data) else []
    tables = [table for table in tables if table.rows or table.facts]
    if not tables:
        raise InputError("the file is empty: there are no rows in it. Save the scores and the truth, and open that.")
    return list(map(other_tools.without_quirks, tables))


def _parse(source: Source) -> list[Table]:
    for signature, read in BINARY_FORMATS.items():
        if re.match(signature, source.data[:64], re.DOTALL):
            return read(source)
    return _refuse_pickle(source) if source.suffix in (".pkl", ".pickle", ".joblib") else _read_text(source)


def _read_text(source: Source) -> list[Table]:
    """Parse JSON, another tool's lines, CoNLL or a delimited table, whichever the first lines look like."""
    head_bytes = head_of(source.data)
    head = str(decode(head_bytes))
    if "\0" in head or source.suffix in BINARY_SUFFIXES:
        raise InputError(UNREADABLE)
    refuse_failed_download(head)
    if source.suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\{\s*"|\[\s*[\[{"\d\]-])', head):
        return read_json(source)
    whole_lines = head[: head.rfind("\n") + 1] if len(source.data) > len(head_bytes) else head
    if read := reader_of_lines(whole_lines or head):
        return read(source)
    return read_conll(source) if is_conll(whole_lines or head) else read_delimited(source)


def reader_of_lines(head: str) -> Reader | None:
    """Return the parser for a text that starts with `head`, if it has another tool's own format, and otherwise None.

    Raises:
        InputError: The format is one that must be converted first.
    """
    lines = [line for line in map(str.strip, head.replace("\r", "\n").split("\n")) if line][:SNIFFED_LINES]
    if not lines:
        return None
    other_tools.refuse_text(lines)
    return next((read for recognizes, read in LINE_FORMATS.items() if recognizes(lines)), None)


def _read_zip(source: Source) -> list[Table]:
    """Parse a torch, NPZ or Excel file, all of which are zip archives, or any single file that was zipped."""
    with damage_as("zip"), source.open() as file, zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if any(name.endswith("/data.pkl") for name in names):
            check_archive(archive, limits.FILE_BYTES)
            return read_torch(source)
        if all(name.endswith(".npy") for name in names):
            return read_npz(source)
        check_archive(archive, expansion_limit(len(source.data)))
        if "[Content_Types].xml" in names:
            return read_excel(source)
        if len(names) != 1:
            raise InputError(f"this archive holds {listing(names)}. Unpack it, and open the file of predictions.")
        with archive.open(names[0]) as member:
            inner = Source(names[0], source.read_unpacked(member))
    if inner.data[:2] == b"PK":
        raise InputError("this archive holds another archive. Unpack it first.")
    return _parse(inner)


def _refuse_pickle(source: Source) -> list[Table]:
    raise pickle_refusal("pickle.load")


def _refuse_old_excel(source: Source) -> list[Table]:
    raise InputError("this is an old or password-protected Excel file. Save it as .xlsx or CSV.")


# A regular expression for a format's first bytes, and its parser. Text formats are told apart in `_read_text`.
BINARY_FORMATS: dict[bytes, Reader] = {
    rb"\x93NUMPY": read_npy,
    rb"PK[\x03\x05]": _read_zip,
    rb"PAR1": read_parquet,
    rb"ARROW1|FEA1|\xff\xff\xff\xff": read_feather,
    rb"....\0\0\0\0\{": read_safetensors,
    rb"\x80\x02\x8a\x0al\xfc\x9cF": read_torch,  # the format before PyTorch 1.6
    rb"\x80[\x02-\x05]|\(dp\d|\(lp\d|c\w+\n\w+\n[(p]": _refuse_pickle,
    rb"\xd0\xcf\x11\xe0": _refuse_old_excel,
}
# A test of a text's first lines that are not empty, and the parser of the first format that passes it.
LINE_FORMATS: dict[Callable[[list[str]], bool], Reader] = {
    arff.is_arff: arff.read_arff,
    fasttext.is_predictions: fasttext.read_predictions,
    fasttext.is_labelled_text: fasttext.read_labelled_text,
    libsvm.is_predictions: libsvm.read_predictions,
    libsvm.is_data: libsvm.read_data,
}
