"""Checks a path that the user gave. cutline reads and writes only files that this machine can open by path."""

import os
import re
from pathlib import Path

from cutline.errors import InputError

# One slash is enough, because pathlib turns s3://bucket into s3:/bucket (s3:\bucket on Windows). A scheme has at least
# two characters, so a drive such as C:\ is none. fsspec joins several schemes, as in simplecache::s3://bucket.
URL = re.compile(r"([a-z][a-z0-9+._-]+::?)+[/\\]", re.IGNORECASE)


def local_path(given: str | os.PathLike[str]) -> Path:
    """Return `given` as a path, with the home folder in place of a leading ~. Refuse a URL."""
    if URL.match(text := os.fsdecode(given)):
        raise InputError(
            f"{text}: this is a URL, and cutline reads and writes only local files. "
            "Copy the files to or from this machine, or mount their storage as a folder, and give that path."
        )
    return Path(os.path.expanduser(text))
