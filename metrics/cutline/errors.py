"""How bad input is refused."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cutline.messages import Message, Option, as_keyword
from cutline.phrases import listing


class InputError(ValueError):
    """Input that cutline refuses. The message names the place, the cause and the remedy.

    Inside the package it is raised with the parts of a `Message`, so that each surface can spell the options it names.

    Example:
        >>> cutline.Predictions([0.1, 0.4, 0.6], [0, 1])  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        cutline.InputError: 3 rows of scores but 2 of truth. ...
    """

    __module__ = "cutline"

    def __init__(self, *parts: str | Option) -> None:
        super().__init__(Message(*parts))


class AmbiguityError(InputError):
    """The input can be read in several ways. Setting `option` to one of `candidates` chooses between them."""

    def __init__(self, cause: str, option: str, candidates: Sequence[str]) -> None:
        super().__init__(f"{cause}: {listing(candidates, 20)}. Choose one with ", Option(option), ".")
        self.cause, self.option, self.candidates = cause, option, tuple(candidates)

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


def message_of(error: BaseException) -> Message:
    """Return an error's text with its options still apart, which `str(error)` would lose."""
    return Message(error.args[0] if isinstance(error, InputError) else str(error))


def reword(error: InputError, *parts: str | Option) -> None:
    """Replace the text of an error that is being handled. It keeps its class and its traceback."""
    error.args = (Message(*parts),)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place`, such as a file's name, in front of any `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(place):
            reword(error, f"{place}: ", message_of(error))
        raise
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"{place}: too large for this machine's memory, or for the memory limit of this process. "
            "Save it as Parquet or CSV and run `cutline summarize`."
        ) from None


@contextmanager
def naming_own_keywords() -> Iterator[None]:
    """Spell the options in any `InputError` as plain keywords: `column=`, and not `load(..., column=...)`.

    This is for a public function that takes those options itself.
    """
    try:
        yield
    except InputError as error:
        error.args = (Message(message_of(error), spelling=as_keyword),)
        raise


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that memory ran out.

    Only some libraries raise a `MemoryError`. Arrow and PyTorch put the system's words into an error of another class.
    """
    is_from_the_system = isinstance(error, OSError | RuntimeError) and os.strerror(errno.ENOMEM) in str(error)
    return isinstance(error, MemoryError) or is_from_the_system


def missing_extra(need: str, extra: str) -> InputError:
    """Return the error for an optional dependency that is absent. `need` says what needs which package."""
    return InputError(f'{need}, which is not installed. In cutline\'s folder, run: pip install ".[{extra}]"')
