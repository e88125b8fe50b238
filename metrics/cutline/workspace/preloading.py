"""Imports the dashboard's libraries while the browser is still loading the page, and the server has nothing to do.

This module must import nothing slow.
"""

import gc
import threading
from collections.abc import Callable
from importlib import import_module

SECONDS_BETWEEN_CHECKS = 0.02

_threads: list[threading.Thread] = []
_is_needed = threading.Event()


def start(is_server_up: Callable[[], bool]) -> None:
    """Start the imports in the background, once the server is up. Any sooner, they would only slow its start."""

    def preload() -> None:
        while not is_server_up() and not _is_needed.wait(SECONDS_BETWEEN_CHECKS):
            pass
        gc.disable()  # Imports make many objects and little garbage, so collecting during them is wasted time.
        try:
            import_module("cutline.workspace.tabs")
        finally:
            gc.freeze()
            gc.enable()

    _threads.append(threading.Thread(target=preload, daemon=True))
    _threads[-1].start()


def wait() -> None:
    """Wait for those imports, if any. Two threads that import the same packages can get a half-imported module."""
    _is_needed.set()
    for thread in _threads:
        thread.join()
