"""Memory that batches live in: the daemon's shared slots, or this process's own buffers."""

import collections
import gc
import mmap
import time
import weakref
from collections.abc import Callable

import numpy as np

from infeedd.spec import Bytes, aligned_bytes
from infeedd.v1 import infeed_pb2

_RELEASE_POLLS = 20
_RELEASE_POLL_S = 0.001


def _lend(memory: memoryview, give_back: Callable[[], None]) -> Bytes:
    """An array over `memory` that calls `give_back` once it and every view of it are gone.

    NumPy makes this array the base of all views derived from it, which is why the finalizer hangs here
    and on nothing else. `give_back` may run inside the garbage collector, so it must take no lock.
    """
    data = np.frombuffer(memory, np.uint8)
    weakref.finalize(data, give_back).atexit = False
    return data


class PrivateBuffers:
    """Recycles buffers, since faulting in fresh pages costs more than filling them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._spare: collections.deque[memoryview] = collections.deque(maxlen=2)

    def take(self) -> Bytes:
        spare = self._spare
        memory = spare.pop() if spare else aligned_bytes(self._size).data
        return _lend(memory, lambda: spare.append(memory))


class SharedSlots:
    """A stream's slots. The mapping lasts until this object and the last array over it are gone."""

    def __init__(self, memory: mmap.mmap, opened: infeed_pb2.Opened, release: Callable[[int], None]) -> None:
        mapping = memoryview(memory)
        stride = opened.shared_memory.slot_stride
        self._slots = [mapping[i * stride :][: opened.batch_bytes] for i in range(opened.slot_count)]
        self._release = release
        self._lent: set[object] = set()
        self._waiting_may_help = True

    def can_lend(self, wait: bool) -> bool:
        """Whether the daemon would still have a slot to work with if the caller kept one more."""
        if not self._has_spare():
            # JAX drops its references to host arrays in a garbage-collector callback.
            gc.collect(0)
        # A caller that keeps every batch pays for the wait once, not at each step.
        for _ in range(_RELEASE_POLLS if wait and self._waiting_may_help else 0):
            if self._has_spare():
                break
            time.sleep(_RELEASE_POLL_S)
            gc.collect(0)
        self._waiting_may_help = self._has_spare()
        return self._waiting_may_help

    def lend(self, slot: int) -> Bytes:
        lent, release, loan = self._lent, self._release, object()

        def give_back() -> None:
            # In this order, a KeyboardInterrupt here never makes a slot seem free that is not.
            release(slot)
            lent.discard(loan)

        lent.add(loan)
        return _lend(self._slots[slot], give_back)

    def copy_out(self, slot: int, destination: Bytes) -> None:
        destination[:] = np.frombuffer(self._slots[slot], np.uint8)
        self._release(slot)

    def _has_spare(self) -> bool:
        return len(self._lent) + 1 < len(self._slots)
