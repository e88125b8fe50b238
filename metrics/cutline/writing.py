"""Writes files completely or not at all, and writes CSV in which a spreadsheet cannot run the user's text."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cutline.errors import InputError
from cutline.paths import local_path

THRESHOLDS_FILE = "thresholds.json"
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"[+-]?\d+(\.\d+)?"


def _file_at(given: str | os.PathLike[str]) -> Path:
    """Return the path itself or, if it is a model's folder, the path of the thresholds file in it."""
    path = local_path(given)
    return path / THRESHOLDS_FILE if os.path.isdir(path) else path


def refuse_overwriting(out: str | os.PathLike[str] | None, inputs: Iterable[object]) -> None:
    """Refuse to write to `out` if it is one of `inputs`. Inputs that are not paths are ignored.

    A URL in either argument is refused too, so call this before any long work.
    """
    paths = [_file_at(given) for given in inputs if isinstance(given, str | os.PathLike)]
    if out is None or not os.path.isfile(target := _file_at(out)):
        return
    if any(os.path.isfile(path) and target.samefile(path) for path in paths):
        raise InputError(f"{out}: this is also an input, and writing would destroy it. Choose another path.")


@contextmanager
def atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a temporary binary file, which replaces `path` only once all of it has been written."""
    target = Path(os.path.realpath(local_path(path)))
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if target.exists() and not target.is_file() and not target.is_dir():  # a pipe or a device
            with target.open("wb") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}). Choose another place.") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomically(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def csv_text(frame: Any, separator: str = ",") -> str:
    """Return a data frame as CSV. Text such as =1+1 gets a leading apostrophe, so that no spreadsheet runs it."""
    import pandas as pd

    def guarded(values: Any) -> Any:
        if pd.api.types.is_numeric_dtype(values):
            return values
        text = values.astype("string")
        return text.where(~_looks_like_a_formula(text), "'" + text)

    safe = pd.DataFrame({column: guarded(frame.iloc[:, column]) for column in range(frame.shape[1])})
    header = guarded(pd.Series([str(name) for name in frame.columns], dtype="str")).tolist()
    return str(safe.to_csv(index=False, sep=separator, header=header, lineterminator="\r\n"))


def guarded_columns(frame: Any) -> dict[str, str]:
    """Return the columns in which `csv_text` would alter some text, each with the first such value."""
    texts = {name: frame[name].astype("string") for name in frame.select_dtypes(exclude="number")}
    return {str(name): found.iloc[0] for name, text in texts.items() if len(found := text[_looks_like_a_formula(text)])}


def _looks_like_a_formula(text: Any) -> Any:
    return text.str.match(FORMULA, na=False) & ~text.str.fullmatch(PLAIN_NUMBER, na=False)
