"""Thumbnails of the images that a column of file names points to. Only files inside one folder are ever read.

The folder comes from the command line. The names come from data, which a visitor can upload, so they are not trusted.
"""

import base64
import io
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.row_values import values_at
from cutline.errors import InputError
from cutline.paths import local_path
from cutline.phrases import listing
from cutline.rule.names import value_text

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP")  # Pillow decodes these itself, and starts no other program
THUMBNAIL_PIXELS = 256
MOST_PIXELS = 50_000_000
ROWS_TRIED = 30  # to find the column of file names


@dataclass(frozen=True)
class ImageFolder:
    """A folder of images. `named` is its absolute path as the user gave it, and `real` has no symbolic links."""

    named: Path
    real: Path

    @classmethod
    def of(cls, given: str) -> "ImageFolder":
        path = local_path(given)
        if not given or not os.path.isdir(path):
            raise InputError(f"{given}: there is no such folder. Give the folder that holds the images.")
        return cls(Path(os.path.abspath(path)), Path(os.path.realpath(path)))

    def file(self, name: str) -> Path | None:
        """Return the file that `name` points to, or None if there is no such file inside the folder.

        A name may be relative to the folder or to the working directory, or absolute.
        """
        if "\0" in name:
            return None
        for start in (self.named, ""):
            path = Path(os.path.abspath(os.path.join(start, name.replace("\\", "/"))))
            # The text is tested first, since merely looking up a path such as //host/share opens a connection.
            if path.is_relative_to(self.named) or path.is_relative_to(self.real):
                real = Path(os.path.realpath(path))
                if real.is_relative_to(self.real) and os.path.isfile(real):
                    return real
        return None

    def column_in(self, data: Dataset) -> str | None:
        """Return the column that most often names a file in the folder, or None if none does."""
        rows = np.unique(np.linspace(0, data.rows - 1, ROWS_TRIED, dtype=np.int64))
        found = {
            column: sum(self.file(value_text(name)) is not None for name in values_at(values, rows))
            for column, values in data.columns.items()
            if values.dtype.kind not in "biuf"
        }
        return max((column for column in found if found[column]), key=found.__getitem__, default=None)

    def need_column_in(self, data: Dataset) -> None:
        """Refuse data in which no column names the folder's files."""
        if self.column_in(data) is None:
            columns = f"The columns are {listing(data.columns, 12)}" if data.columns else "It has no other columns"
            raise InputError(
                f"no column of the data names a file in {self.named}. {columns}. Save each image's path in that "
                "folder, such as cats/1.jpg, beside the scores."
            )

    def thumbnail(self, name: str) -> str | None:
        """Return a small copy of the image `name` as a data URL, or None if it is missing or cannot be read."""
        from PIL import Image

        path = self.file(name)
        try:
            return None if path is None else _thumbnail(path, path.stat().st_mtime_ns)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return None


@lru_cache(maxsize=512)
def _thumbnail(path: Path, time_of_last_change: int) -> str | None:
    """Make the thumbnail. The time is only a part of the cache's key."""
    from PIL import Image, ImageOps

    with Image.open(path, formats=FORMATS) as opened:
        opened.draft(None, (THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))  # a JPEG is then decoded at a fraction of its size
        if opened.width * opened.height > MOST_PIXELS:
            return None
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):  # 16 or 32 bits, as in X-rays, which a plain conversion would turn white
        pixels = np.nan_to_num(np.asarray(image, np.float32))
        image = Image.fromarray((255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8))
    image = image.convert("RGBA")
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    encoded = io.BytesIO()
    image.save(encoded, "WEBP", quality=80)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
