"""Writing files: whole or not at all, and with text that stays text."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cutline.errors import InputError

THRESHOLDS_FILE = "thresholds.json"
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"[+-]?\d+(\.\d+)?"


def _file_at(given: str | os.PathLike[str]) -> Path:
    """A model's folder stands for the thresholds file in it."""
    path = Path(given).expanduser()
    return path / THRESHOLDS_FILE if os.path.isdir(path) else path


def refuse_overwriting(out: str | os.PathLike[str] | None, inputs: Iterable[object]) -> None:
    """`inputs` may hold anything; only the paths among them count."""
    if out is None or not os.path.isfile(target := _file_at(out)):
        return
    paths = (_file_at(one) for one in inputs if isinstance(one, str | os.PathLike))
    if any(os.path.isfile(path) and target.samefile(path) for path in paths):
        raise InputError(f"{out}: this is also an input, and writing would destroy it. Choose another --out.")


@contextmanager
def atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once all of it is written."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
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
    """CSV in which a leading apostrophe keeps a spreadsheet from running text such as =1+1."""
    import pandas as pd

    def guarded(values: Any) -> Any:
        if pd.api.types.is_numeric_dtype(values):
            return values
        text = values.astype("string")
        return text.where(~_could_run(text), "'" + text)

    safe = pd.DataFrame({at: guarded(frame.iloc[:, at]) for at in range(frame.shape[1])})
    header = guarded(pd.Series([str(name) for name in frame.columns], dtype="str")).tolist()
    return str(safe.to_csv(index=False, sep=separator, header=header, lineterminator="\r\n"))


def guarded_columns(frame: Any) -> dict[str, str]:
    """The columns whose text `csv_text` alters, each with an example."""
    texts = {name: frame[name].astype("string") for name in frame.select_dtypes(exclude="number")}
    return {str(name): found.iloc[0] for name, text in texts.items() if len(found := text[_could_run(text)])}


def _could_run(text: Any) -> Any:
    return text.str.match(FORMULA, na=False) & ~text.str.fullmatch(PLAIN_NUMBER, na=False)
