"""How bad input is refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cutline.phrases import listing


class InputError(ValueError):
    """Input that cutline refuses. The message names the place, the cause and the remedy.

    Example:
        >>> cutline.Predictions([0.1, 0.4, 0.6], [0, 1])  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        cutline.InputError: 3 rows of scores but 2 of truth. ...
    """

    __module__ = "cutline"


class AmbiguityError(InputError):
    """Several readings remain. Setting `option` to one of `candidates` settles it."""

    def __init__(self, cause: str, option: str, candidates: Sequence[str]) -> None:
        flag = "--" + option.replace("_", "-")
        super().__init__(f"{cause}: {listing(candidates, 20)}. Choose one with {flag} NAME.")
        self.cause, self.option, self.candidates = cause, option, tuple(candidates)

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any refusal raised inside."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(place):
            error.args = (f"{place}: {error}",)
        raise
    except MemoryError:
        raise InputError(
            f"{place}: too large for this machine's memory. Save it as Parquet or CSV and run `cutline summarize`."
        ) from None


def missing_extra(need: str, extra: str) -> InputError:
    return InputError(f'{need}, which is not installed. In cutline\'s folder, run: pip install ".[{extra}]"')
