"""The bytes of an input file: opening, unpacking and decoding them, within the size limits."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from charset_normalizer import CharsetMatch, from_bytes

from cutline import limits
from cutline.errors import InputError, is_out_of_memory, located
from cutline.paths import local_path
from cutline.progress import report

# The first bytes of each kind of compressed file, and the function that opens it.
UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # Latin-1 takes the five bytes that cp1252 lacks
HEAD_BYTES = 2**16  # enough of a file to tell its format
BLOCK_BYTES = 2**24  # the bytes read at a time; a file on disk of at least this size is read only on demand
DATASET_STATE, DATASET_SPLITS = "state.json", "dataset_dict.json"  # either marks a folder from `save_to_disk`
UNREADABLE = (
    "this file is damaged, or in no format or encoding that cutline reads. Save it as CSV or JSON in UTF-8, or as "
    "NPZ, PT, safetensors, Excel, Parquet or Feather."
)


@dataclass(frozen=True)
class BytesOnDisk:
    """The bytes of a large file, which are read only when a slice of them is taken.

    A memory map would need address space for the whole file, before its format and its limits are even known.
    """

    path: Path
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self.size)
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(max(stop - start, 0))


@dataclass(frozen=True)
class Source:
    """An input file's name and bytes. `path` is None if the bytes are not on disk, as for an upload or a pipe.

    A folder that the `datasets` package saved counts as one file, with a `path` and no bytes.
    """

    name: str
    data: bytes | mmap.mmap | BytesOnDisk
    path: Path | None = None

    @classmethod
    def of(cls, given: Any) -> "Source":
        """Return the source for a path or an open file. A `Source` is returned unchanged."""
        if isinstance(given, Source):
            return given
        if hasattr(given, "read"):
            data = given.getvalue() if hasattr(given, "getvalue") else given.read()
            name = Path(str(getattr(given, "name", "input"))).name
            return cls(name, data.encode() if isinstance(data, str) else data)
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"a path is needed, not {type(given).__name__}. For arrays, use cutline.Predictions.")
        path = local_path(given)
        if os.path.isdir(path):
            if any(os.path.isfile(path / name) for name in (DATASET_STATE, DATASET_SPLITS)):
                return cls(str(given), b"", path)
            raise InputError(f"{given}: this is a folder. Name a file, or run `cutline summarize` on shards.")
        try:
            with located(str(given)), path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                if size > limits.FILE_BYTES:
                    raise InputError(too_large(limits.FILE_BYTES, size))
                if size < BLOCK_BYTES:  # a pipe has size 0, and cannot be opened a second time
                    return cls(str(given), b"".join(_blocks(file, limits.TEXT_BYTES)), path if size else None)
                return cls(str(given), BytesOnDisk(path, size), path)
        except FileNotFoundError:
            raise InputError(f"{given}: there is no such file. Check the path.") from None
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"{given}: cannot be read ({getattr(error, 'strerror', error)}).") from None

    @property
    def folder(self) -> Path | None:
        """The folder of a saved dataset, or None for a file."""
        return self.path if self.path and self.path.is_dir() else None

    @property
    def suffix(self) -> str:
        """The extension in lower case, ignoring compression: ".csv" for val.CSV.gz."""
        return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", self.name.lower())).suffix

    def open(self) -> IO[bytes]:
        return self.path.open("rb") if self.path and not isinstance(self.data, bytes) else io.BytesIO(self.data[:])

    def unpacked(self) -> "Source":
        """Return the contents of a gzip, bzip2 or xz file. Any other source is returned unchanged."""
        if (opener := unpacker(self.data[:16])) is None:
            return self
        with damage_as("compressed"), self.open() as packed, opener(packed) as file:
            return Source(self.name, self.read_unpacked(file))

    def read_unpacked(self, file: IO[bytes]) -> bytes:
        """Read all of `file`, a stream that decompresses this source. Raise an error past `expansion_limit`."""
        blocks = []
        for block in _blocks(file, expansion_limit(len(self.data))):
            blocks.append(block)
            report(f"Unpacking {self.name}", len(blocks) * BLOCK_BYTES / (4 * len(self.data)))
        return b"".join(blocks)

    def text(self) -> str:
        """Return the whole file as text, with Unix line endings."""
        if len(self.data) > limits.TEXT_BYTES:
            raise InputError(too_large(limits.TEXT_BYTES, len(self.data)))
        return str(decode(self.data[:])).replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> CharsetMatch:
    """Detect the encoding of `data`, and decode it. `str(result)` is the text, and `result.encoding` is the encoding.

    `chunk_size=0` turns off charset_normalizer's statistical guessing, so it takes the first encoding in which all the
    bytes are valid. Its statistics are made for prose. On tables and short lists of names, they can prefer a wrong
    encoding even to valid UTF-8.
    """
    encodings = _possible_encodings(data[:4096])
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(UNREADABLE)
    return match


def refuse_failed_download(head: str) -> None:
    """Refuse a text that starts with `head`, if it is what a download leaves in place of the real file."""
    if re.match(r"\s*<(!doctype html|html|head|body|\?xml)[\s>]", head, re.IGNORECASE):
        raise InputError("this is a web page (HTML or XML), not data. If you downloaded it, the download has failed.")
    if head.startswith("version https://git-lfs"):
        raise InputError("this is only a Git LFS pointer. Run `git lfs pull` to get the real file.")


def _possible_encodings(head: bytes) -> list[str]:
    """Return the encodings to try for a file that starts with `head`.

    Return only UTF-16 and UTF-32 if over a quarter of the bytes are zero, and otherwise `ENCODINGS`. The two cases are
    kept apart because UTF-16 without a byte-order mark is often valid UTF-8 too, and many Windows-1252 files are valid
    UTF-16.
    """
    if head.count(0) <= len(head) // 4:
        return ENCODINGS
    return ["utf_16", "utf_32", "utf_16_le" if head[1::2].count(0) > head[::2].count(0) else "utf_16_be"]


def head_of(data: bytes | mmap.mmap | BytesOnDisk) -> bytes:
    """Return at most the first `HEAD_BYTES` of a text file, without cutting a character in two.

    The result ends with a byte such as a space, a digit or a newline. If the text has zero bytes, as UTF-16 and UTF-32
    do, the result's length is also a multiple of 4.
    """
    head = data[:HEAD_BYTES]
    ends = (end for end in range(HEAD_BYTES, 0, -4 if 0 in head else -1) if head[end - 1] <= ord("9"))
    return head if len(data) <= HEAD_BYTES else head[: next(ends, 0)]


def unpacker(head: bytes) -> Any:
    """Return the function that opens a compressed file which begins with `head`, or None for any other file."""
    return next((opener for signature, opener in UNPACKERS.items() if re.match(signature, head)), None)


def expansion_limit(packed_size: int) -> int:
    """Return the most bytes that a compressed file of this size may unpack to."""
    return min(limits.TEXT_BYTES, max(limits.EXPANSION_ALLOWANCE, limits.EXPANSION * packed_size))


def too_large(limit: int, size: int | None = None) -> str:
    """Return the message for a file of over `limit` bytes. `size` is None if unpacking stopped at the limit."""
    amount = "it unpacks to more than" if size is None else f"its {size / 2**20:,.0f} MiB of data are past"
    return (
        f"{amount} the limit of {limit / 2**20:,.0f} MiB for this file. "
        "Save it as Parquet, or as shards for `cutline summarize`."
    )


def _blocks(file: IO[bytes], limit: int) -> Iterator[bytes]:
    """Yield the file block by block, and refuse it once more than `limit` bytes have been read."""
    size = 0
    while block := file.read(BLOCK_BYTES):
        size += len(block)
        if size > limit:
            raise InputError(too_large(limit))
        yield block


def check_archive(archive: zipfile.ZipFile, limit: int) -> None:
    """Refuse a zip archive whose members would unpack to more than `limit` bytes."""
    if (size := sum(member.file_size for member in archive.infolist())) > limit:
        raise InputError(too_large(limit, size))


@contextmanager
def damage_as(format_name: str) -> Iterator[None]:
    """Turn a parser's exception in the `with` block into an `InputError`: "this <format_name> file is damaged"."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        first_line = str(error).split("\n")[0][:140]
        detail = "".join(filter(str.isprintable, first_line)) or type(error).__name__
        raise InputError(f"this {format_name} file is damaged or cut off ({detail}). Save or copy it again.") from None
