"""The Unix socket that hands shared memory over, and then carries the stream's small messages.

gRPC would pass each of them between threads, which costs more than a millisecond of CPU a batch.
"""

import contextlib
import io
import mmap
import os
import select
import socket
from collections.abc import Callable

from infeedd.address import Address
from infeedd.errors import SharedMemoryError
from infeedd.v1 import infeed_pb2

_TIMEOUT_S = 10.0
_LENGTH_BYTES = 4


class ShmSocket:
    def __init__(self, address: Address, opened: infeed_pb2.Opened) -> None:
        offer = opened.shared_memory
        name = f"{address.socket_path}.shm" if address.socket_path else f"\0{offer.abstract_socket}"
        self._socket = socket.socket(socket.AF_UNIX)
        self._owner = os.getpid()
        try:
            self._socket.settimeout(_TIMEOUT_S)
            self._socket.connect(name)
            self._socket.sendall(offer.token)
            _, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
            if not descriptors:
                raise ConnectionError("no descriptor was handed over")
            try:
                self._memory = [mmap.mmap(descriptors[0], opened.slot_count * offer.slot_stride)]
            finally:
                os.close(descriptors[0])
            self._socket.settimeout(None)
        except OSError as error:
            self._socket.close()
            shown = name.replace("\0", "@")
            raise SharedMemoryError(
                f"cannot get shared memory from the daemon at {address.text} through {shown}: {error}; "
                'from another host or container, use transport="grpc"'
            ) from None
        self._unread = bytearray()
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def take_memory(self) -> mmap.mmap:
        """Once, so that the mapping lasts no longer than the arrays over it."""
        return self._memory.pop()

    def send(self, request: infeed_pb2.StreamRequest) -> None:
        """Takes no lock, so the garbage collector may call it. A failure shows in the next `receive`."""
        # A forked child that drops its copy of a batch must not release the parent's slot.
        if os.getpid() == self._owner:
            message = request.SerializeToString()
            with contextlib.suppress(OSError):
                self._socket.sendall(
                    len(message).to_bytes(_LENGTH_BYTES, "little") + message, socket.MSG_NOSIGNAL
                )

    def receive(self, interval_s: float, on_silence: Callable[[], None]) -> bytes | None:
        """None once the daemon has closed the socket. Calls `on_silence` after each interval without data."""
        with contextlib.suppress(OSError):
            size = int.from_bytes(self._read(_LENGTH_BYTES, interval_s, on_silence), "little")
            return self._read(size, interval_s, on_silence)
        return None

    def close(self) -> None:
        # Wakes a thread that is reading.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _read(self, size: int, interval_s: float, on_silence: Callable[[], None]) -> bytes:
        while len(self._unread) < size:
            if self._poll.poll(1000 * interval_s):
                if not (more := self._socket.recv(io.DEFAULT_BUFFER_SIZE)):
                    raise ConnectionError
                self._unread += more
            else:
                on_silence()
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken
