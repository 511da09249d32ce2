"""What becomes of open streams when their owner closes, when the process exits, and in a forked child."""

import atexit
import ctypes
import os
import threading
import weakref
from typing import Protocol

from infeedd.errors import UnavailableError


class Closable(Protocol):
    def close(self) -> None: ...


def _never_destroy(thing: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


class Scope:
    """Streams that any thread can end together, even those that are still connecting."""

    def __init__(self) -> None:
        self._streams: weakref.WeakSet[Closable] = weakref.WeakSet()
        # Reentrant, since the garbage collector may close an iterator at any point.
        self._lock = threading.RLock()
        self.closed = threading.Event()

    def add(self, stream: Closable) -> None:
        with self._lock:
            self._streams.add(stream)
            if self.closed.is_set() and threading.current_thread() is not threading.main_thread():
                raise UnavailableError("the client is closing")

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            streams = list(self._streams)
        for stream in streams:
            stream.close()

    def disown(self) -> None:
        """In a forked child, where even gRPC's destructors would write to the parent's connections."""
        self._lock = threading.RLock()
        for stream in self._streams:
            _never_destroy(stream)
        self._streams.clear()


process = Scope()
_calls: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


def spare_at_exit(call: object) -> None:
    """A call's destructor needs a lock that gRPC's threads may hold when the shutdown freezes them."""
    _calls[id(call)] = call
    if process.closed.is_set():
        _never_destroy(call)


def _close_at_exit() -> None:
    process.close()
    for reference in _calls.valuerefs():
        _never_destroy(reference())


os.register_at_fork(after_in_child=process.disown)
# The first finalizer registers the exit hook of them all. Ours must come later, so that it runs earlier:
# otherwise a private daemon would stop under its readers.
weakref.finalize(process, lambda: None)
atexit.register(_close_at_exit)


def end_thread_at_exit() -> None:
    """Quietly ends a background thread that would wait for a daemon while the process exits."""
    if process.closed.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit
