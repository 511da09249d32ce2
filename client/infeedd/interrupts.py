"""Calls that a KeyboardInterrupt must not cut short, because they take locks in Python code."""

import _thread
import queue
import threading
from collections.abc import Callable


def run_uninterrupted(action: Callable[[], object]) -> None:
    """Ctrl-C can still end the wait for `action`, which then finishes by itself."""
    main = threading.main_thread()
    # Only the main thread is interrupted, and no thread can be started once it has ended.
    if threading.get_ident() != main.ident or not main.is_alive():
        action()
        return
    outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def run() -> None:
        try:
            action()
        except Exception as failure:
            outcome.put(failure)
        else:
            outcome.put(None)

    # Unlike threading.Thread, this takes no lock that an interrupt could leave held.
    _thread.start_new_thread(run, ())
    if failure := outcome.get():
        raise failure


def start_thread(name: str, target: Callable[..., object], *args: object) -> None:
    """An interrupt inside Thread.start can come out as a RuntimeError about its lock."""
    run_uninterrupted(threading.Thread(target=target, args=args, name=name, daemon=True).start)
