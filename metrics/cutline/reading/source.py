"""A file's bytes, from a path or an upload: unpacked, decoded, and held to the limits."""

import bz2
import codecs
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

from cutline import limits
from cutline.errors import InputError
from cutline.progress import report

PACKED: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open, rb"\xfd7zXZ\0": lzma.open}
BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes | mmap.mmap
    path: Path | None = None

    @classmethod
    def of(cls, given: Any) -> "Source":
        """From a path, an open file or a Source."""
        if isinstance(given, Source):
            return given
        if hasattr(given, "read"):
            data = given.getvalue() if hasattr(given, "getvalue") else given.read()
            return cls(
                Path(str(getattr(given, "name", "input"))).name, data.encode() if isinstance(data, str) else data
            )
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"a path is needed, not {type(given).__name__}. For arrays, use cutline.Predictions.")
        path = Path(given).expanduser()
        if os.path.isdir(path):
            raise InputError(f"{given}: this is a folder. Name a file, or run `cutline summarize` on shards.")
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                if size > limits.FILE_BYTES:
                    raise InputError(f"{given}: {too_large(limits.FILE_BYTES, size)}")
                if size < 2**24:  # a pipe has no size
                    return cls(str(given), b"".join(_capped(file, limits.TEXT_BYTES)), path if size else None)
                return cls(str(given), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path)
        except FileNotFoundError:
            raise InputError(f"{given}: there is no such file. Check the path.") from None
        except (OSError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{given}: cannot be read ({getattr(error, 'strerror', error)}).") from None

    @property
    def suffix(self) -> str:
        return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", self.name.lower())).suffix

    def open(self) -> IO[bytes]:
        return self.path.open("rb") if self.path and not isinstance(self.data, bytes) else io.BytesIO(self.data)

    def unpacked(self) -> "Source":
        if (opener := unpacker(self.data[:16])) is None:
            return self
        with damage_as("compressed"), self.open() as packed, opener(packed) as file:
            return Source(self.name, self.expand(file))

    def expand(self, file: IO[bytes]) -> bytes:
        parts = []
        for part in _capped(file, expansion_limit(len(self.data))):
            parts.append(part)
            report(f"Unpacking {self.name}", len(parts) * 2**24 / (4 * len(self.data)))
        return b"".join(parts)

    def as_utf8(self) -> "Source":
        """With UTF-16 and UTF-32 converted. Other bytes stay, as checking them all would cost a pass."""
        if (encoding := wide_encoding(self.data[:4096])) is None:
            return self
        with damage_as(encoding.upper()):
            return Source(self.name, self.data[:].decode(encoding).encode())

    def text(self) -> str:
        if len(self.data) > limits.TEXT_BYTES:
            raise InputError(too_large(limits.TEXT_BYTES, len(self.data)))
        return decoded(self.as_utf8().data[:]).replace("\r\n", "\n").replace("\r", "\n")


def unpacker(head: bytes) -> Any:
    """The function that opens a packed file which begins with these bytes; None for any other file."""
    return next((opener for magic, opener in PACKED.items() if re.match(magic, head)), None)


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if a text that begins so is in one of them."""
    encoding = next((name for bom, name in BOMS.items() if head.startswith(bom)), None)
    if encoding is None and len(head) > 3 and head.count(0) > len(head) // 4 and b"\0\0\0" not in head:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return encoding


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def expansion_limit(size: int) -> int:
    return min(limits.TEXT_BYTES, max(limits.EXPANSION_ALLOWANCE, limits.EXPANSION * size))


def too_large(limit: int, size: int | None = None) -> str:
    """`size` is None where unpacking was stopped at the limit."""
    amount = "it unpacks to more than" if size is None else f"its {size / 2**20:,.0f} MiB of data are past"
    return (
        f"{amount} the limit of {limit / 2**20:,.0f} MiB for this file. "
        "Save it as Parquet, or as shards for `cutline summarize`."
    )


def _capped(file: IO[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    while part := file.read(2**24):
        size += len(part)
        if size > limit:
            raise InputError(too_large(limit))
        yield part


def check_archive(archive: zipfile.ZipFile, limit: int) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > limit:
        raise InputError(too_large(limit, size))


@contextmanager
def damage_as(format_name: str) -> Iterator[None]:
    """Parsers fail on damaged bytes in countless ways; each becomes one refusal."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        detail = "".join(c for c in str(error).split("\n")[0][:140] if c.isprintable()) or type(error).__name__
        raise InputError(f"this {format_name} file is damaged or cut off ({detail}). Save or copy it again.") from None


def pickle_refusal(loader: str) -> InputError:
    return InputError(
        "this holds a pickle, which can run code when opened, so cutline never opens one. If you trust it, load it "
        f"yourself ({loader}) and save it safely: cutline.save('val.npz', scores, truth, names=names)"
    )
