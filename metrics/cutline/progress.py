"""Progress reports from long computations. They go nowhere unless a command or a page is listening."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(what: str, share: float) -> None:
    """Tell the listener, if there is one, that this `share` (0 to 1) of the work called `what` is done."""
    if listener := _listener.get():
        listener(what, min(max(share, 0.0), 1.0))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass every progress report that is made inside the `with` block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
