"""The browser tabs that the server knows. Each has its own workspace, and together they have a limit on memory."""

import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.memory import Buffers, buffers_of, forget_micro_ranking, return_free_memory
from cutline.workspace.workspace import Notice, Workspace

MAX_BYTES = 4 * 10**9
MAX_TABS = 100
MAX_REMEMBERED_TABS = 2000  # A dropped tab is remembered, so that it can be told when it comes back.
NEGLIGIBLE_SHARE = 1 / MAX_TABS  # A tab with less than this share of the limit is never dropped for its size.


@dataclass(eq=False)
class Tab:
    """One tab of a browser, from the loading of the page until it is closed or refreshed.

    Attributes:
        browser: The id in the browser's cookie.
        storage: Holds the tab's workspace. It is None once that has been dropped.
        on_drop: Called when the workspace is dropped, to remove the web server's own references to it.
        thread: The thread that last drew a page for this tab. While it is alive, the tab is not dropped.
        has_successor: Whether a newer tab took over this tab's work, as after a refresh.
        title: The name of the open data, to tell the user what was dropped.
        buffers: The memory that the workspace held after its last page was drawn.
    """

    browser: str
    storage: BrowserStorage | None
    on_drop: Callable[[], None]
    id: str = field(default_factory=secrets.token_urlsafe)
    thread: threading.Thread | None = None
    is_open: bool = True
    has_successor: bool = False
    title: str = ""
    buffers: Buffers = field(default_factory=dict)

    @property
    def is_busy(self) -> bool:
        return self.thread is not None and self.thread.is_alive()

    def drop(self) -> None:
        if self.storage is not None:
            self.storage, self.buffers = None, {}
            self.on_drop()


class Tabs:
    """Gives each tab a workspace, and drops those of idle tabs when all together hold more than `max_bytes`.

    A new tab starts with a copy of another tab's workspace. The copies share the data, which is immutable.

    Args:
        new_workspace: Makes the workspace of a browser's first tab. Its data stays in memory for as long as the server
            runs, so it does not count towards the limit.
    """

    def __init__(self, new_workspace: Callable[[], Workspace], max_bytes: int = MAX_BYTES) -> None:
        self.max_bytes = max_bytes
        self._new_workspace = new_workspace
        self._tabs: dict[str, Tab] = {}  # By id, from the least to the most recently used.
        self._lock = threading.RLock()
        self._permanent_data: object = None

    def latest_of(self, browser: str) -> Tab | None:
        """Return the browser's most recently used tab, if it has any."""
        with self._lock:
            return next((tab for tab in reversed(self._tabs.values()) if tab.browser == browser), None)

    def open(self, browser: str, earlier_id: str | None, on_drop: Callable[[], None] = lambda: None) -> Tab:
        """Add a tab. It continues the tab `earlier_id` if that is known, and otherwise the browser's latest tab."""
        earlier = self._tabs.get(earlier_id or "")
        source = earlier or self.latest_of(browser)
        if source and (source_storage := source.storage):
            storage = source_storage.copy()
        else:
            storage = BrowserStorage(self._new_workspace())
            self._permanent_data = storage.workspace.state.files
            if source:
                storage.workspace.notice = _notice_of_dropping(source.title)
        tab = Tab(browser, storage, on_drop, thread=threading.current_thread())
        with self._lock:
            self._tabs[tab.id] = tab
            if earlier:
                earlier.has_successor = True
        return tab

    def use(self, tab_id: str | None) -> BrowserStorage | None:
        """Note that this thread draws a page for the tab. Return its storage, or None if it is unknown or dropped."""
        with self._lock:
            tab = self._tabs.get(tab_id or "")
            if tab is None or tab.storage is None:
                return None
            self._tabs[tab.id] = self._tabs.pop(tab.id)
            tab.thread, tab.is_open, tab.has_successor = threading.current_thread(), True, False
            return tab.storage

    def close(self, tab_id: str) -> None:
        """Note that the tab has gone. Its workspace is kept, since the user may come back."""
        if tab := self._tabs.get(tab_id):
            tab.is_open = False

    def offer_work_of_closed_tabs(self, tab_id: str) -> None:
        """Let a tab offer the work of the browser's closed tabs, before it overwrites that in the browser's storage."""
        with self._lock:
            tab, others = self._tabs[tab_id], list(self._tabs.values())
        for other in others:
            is_closed_for_good = not other.is_open and not other.has_successor
            if is_closed_for_good and other.browser == tab.browser and tab.storage and (theirs := other.storage):
                tab.storage.offer_work_of(theirs)

    def limit_memory(self) -> None:
        """Measure the tab that this thread has drawn, and then drop what is over the limits."""
        with self._lock:
            tab = next((tab for tab in reversed(self._tabs.values()) if tab.thread is threading.current_thread()), None)
            if tab is None or tab.storage is None:
                return
            before, workspace = self._buffers(), tab.storage.workspace
            forget_micro_ranking(workspace.state.data)
            tab.title, tab.buffers = workspace.state.study.title, buffers_of(workspace)
            self._drop_idle_tabs()
            while sum(self._without_permanent(tab.buffers).values()) > self.max_bytes and _forget_oldest_data(
                workspace
            ):
                tab.buffers = buffers_of(workspace)
            after = self._buffers()
        return_free_memory(before, after)

    def _drop_idle_tabs(self) -> None:
        """Drop closed tabs before open ones, and of each kind the least recently used first."""
        idle = sorted((tab for tab in self._tabs.values() if not tab.is_busy), key=lambda tab: tab.is_open)
        for tab in idle:
            if len(self._tabs) > MAX_REMEMBERED_TABS or (tab.has_successor and not tab.is_open):
                self._tabs.pop(tab.id).drop()
        too_many = sum(tab.storage is not None for tab in self._tabs.values()) - MAX_TABS
        for tab in [tab for tab in idle if tab.storage][: max(too_many, 0)]:
            tab.drop()
        for tab in idle:
            if sum(self._without_permanent(self._buffers()).values()) <= self.max_bytes:
                return
            if self._bytes_that_dropping_helps_free(tab) > NEGLIGIBLE_SHARE * self.max_bytes:
                tab.drop()

    def _bytes_that_dropping_helps_free(self, tab: Tab) -> int:
        """Return the size of the tab's buffers, except those that a tab which cannot be dropped also holds."""
        kept = {key for other in self._tabs.values() if other.is_busy for key in other.buffers}
        return sum(size for key, size in self._without_permanent(tab.buffers).items() if key not in kept)

    def _buffers(self) -> Buffers:
        return {key: size for tab in self._tabs.values() for key, size in tab.buffers.items()}

    def _without_permanent(self, buffers: Mapping[int, int]) -> Buffers:
        permanent = buffers_of(self._permanent_data)
        return {key: size for key, size in buffers.items() if key not in permanent}


def _notice_of_dropping(title: str) -> Notice:
    text = (
        f"The server closed {title} while this tab was idle, to make room for other data. Open it again, and you can "
        "restore your thresholds and goals."
    )
    return Notice(text, is_warning=True, can_be_undone=False)


def _forget_oldest_data(workspace: Workspace) -> bool:
    """Remove the oldest undo steps, up to the last that has the oldest data. Return whether any had other data."""
    steps, current = workspace.history.done, workspace.state.data
    oldest = next((step.state.data for step in steps if step.state.data is not current), None)
    while any(step.state.data is oldest for step in steps):
        del steps[0]
    return oldest is not None
