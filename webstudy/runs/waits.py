"""Tells the progress line why work is waiting, such as for a busy server, from any thread."""

import threading
from collections.abc import Callable
from contextvars import ContextVar

WaitListener = Callable[[str, str], None]
"""Called with what is waiting, and why. An empty reason means that the wait is over."""

LISTENER: ContextVar[WaitListener | None] = ContextVar("wait_listener", default=None)
"""The listener of the current thread."""


def announce(what: str, why: str) -> None:
    """Tells this thread's listener, if it has one, why `what` is held up."""
    listener = LISTENER.get()
    if listener:
        listener(what, why)


class Waits:
    """Keeps the present waits of all threads and workers, and shows the oldest in a few words."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._reasons: dict[str, str] = {}
        self._lock = threading.Lock()

    def note(self, what: str, why: str) -> None:
        """Records why `what` is held up, or with an empty reason that its wait is over."""
        with self._lock:
            if why:
                self._reasons[what] = why
            elif not self._reasons.pop(what, ""):
                return
            oldest, *others = self._reasons.values() or [""]
            self._show(f"{oldest}, and {len(others)} more" if others else oldest)

    def clear(self) -> None:
        """Forgets every wait, as when the workers that told of them are gone."""
        with self._lock:
            self._reasons.clear()
            self._show("")
