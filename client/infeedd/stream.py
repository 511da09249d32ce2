"""One call to Infeed.Stream: open it, ask for steps, receive them."""

import math
import os
import socket
import time
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from infeedd import errors, lifetime
from infeedd.address import Address
from infeedd.call import WAKE_S, Call
from infeedd.memory import PrivateBuffers, SharedSlots
from infeedd.shm_socket import ShmSocket
from infeedd.spec import Bytes
from infeedd.tls import Tls
from infeedd.v1 import infeed_pb2
from infeedd.wire import split_batch

Transport = Literal["auto", "shm", "grpc"]

_REPORT_INTERVAL_NS = 200_000_000


class Received(NamedTuple):
    step: int
    data: Bytes
    warnings: list[str]
    copied: bool
    """Whether it was copied out of shared memory because the caller held too many slots."""


class Stream:
    """After any exception from `receive`, KeyboardInterrupt included, only `close` may follow.

    While one thread receives, others may `ask` and `close`.
    """

    def __init__(
        self,
        address: Address,
        request: infeed_pb2.Open,
        tls: Tls | None,
        scope: lifetime.Scope | None,
        *,
        shared_memory: bool,
        patience: float = math.inf,
    ) -> None:
        self._owner = os.getpid()
        self.call = Call(address, tls, patience)
        self._send: Callable[[infeed_pb2.StreamRequest], None] = self.call.send
        first = infeed_pb2.StreamRequest(open=request, waited_nanoseconds=0)
        first.open.shared_memory = first.open.continue_on_socket = shared_memory
        first.open.client_name = f"process {os.getpid()} on {socket.gethostname()}"
        self._send(first)

        self._slots: SharedSlots | None = None
        self._shm_socket: ShmSocket | None = None
        self._waited_ns = self._reported_at = self._asked = self._taken = self._copies = 0
        try:
            lifetime.process.add(self)
            if scope:
                scope.add(self)
            self.opened = infeed_pb2.Reply.FromString(self.call.run(self.call.next_reply)).opened
            self._buffers = PrivateBuffers(self.opened.batch_bytes)
            if shared_memory:
                self._shm_socket = self._connect_shm_socket(address)
                self._send = send = self._shm_socket.send
                self._slots = SharedSlots(
                    self._shm_socket.take_memory(),
                    self.opened,
                    release=lambda slot: send(infeed_pb2.StreamRequest(release_slots=[slot])),
                )
        except BaseException:
            self.close()
            raise
        self.transport: Transport = "shm" if shared_memory else "grpc"
        # Beyond the slots too, so that a released slot is refilled without waiting for a request.
        self.lookahead: int = 2 * self.opened.slot_count
        """How many steps to keep asked for."""

    @classmethod
    def open(
        cls,
        address: Address,
        request: infeed_pb2.Open,
        transport: Transport,
        tls: Tls | None,
        scope: lifetime.Scope | None = None,
        patience: float = math.inf,
    ) -> "Stream":
        try:
            return cls(address, request, tls, scope, shared_memory=transport != "grpc", patience=patience)
        except errors.SharedMemoryError:
            if transport != "auto":
                raise
        return cls(address, request, tls, scope, shared_memory=False, patience=patience)

    def ask(self, steps: Iterable[int]) -> None:
        request = infeed_pb2.StreamRequest(steps=steps)
        self._asked += len(request.steps)
        self._send(request)

    def receive(self) -> Received:
        """Waits for the oldest step that was asked for and not yet received."""
        start = time.monotonic_ns()
        received = self.take(wait_for_slots=True)
        self._waited_ns += time.monotonic_ns() - start
        self._copies += received.copied
        self.report_wait(self._waited_ns)
        return received

    def take(self, *, wait_for_slots: bool) -> Received:
        """`receive`, for a thread that reads ahead of the trainer: its own wait is not reported."""
        slots = self._slots
        if slots:
            received = self._receive_slot(slots, wait_for_slots)
        else:
            received = self.call.run(self._receive_chunks, self._is_due)
        self._taken += 1
        return received

    def report_wait(self, total_ns: int) -> None:
        now = time.monotonic_ns()
        if now - self._reported_at > _REPORT_INTERVAL_NS:
            self._reported_at = now
            self._send(infeed_pb2.StreamRequest(waited_nanoseconds=total_ns, copied_batches=self._copies))

    def close(self) -> None:
        """Arrays that were handed out stay valid."""
        if os.getpid() != self._owner:
            return  # The connection is the parent's.
        self.call.close()
        if self._shm_socket:
            self._shm_socket.close()
        self._slots = None

    def _connect_shm_socket(self, address: Address) -> ShmSocket:
        try:
            return ShmSocket(address, self.opened)
        except errors.SharedMemoryError:
            # It fails in the same way when the daemon has just died, and that is worth waiting out.
            self.call.check_daemon()
            raise

    def _receive_slot(self, slots: SharedSlots, wait_for_slots: bool) -> Received:
        batch = infeed_pb2.Reply.FromString(self._next_on_socket()).batch
        if slots.can_lend(wait_for_slots):
            return Received(batch.step, slots.lend(batch.slot), list(batch.warnings), copied=False)
        data = self._buffers.take()
        slots.copy_out(batch.slot, data)
        return Received(batch.step, data, list(batch.warnings), copied=True)

    def _receive_chunks(self) -> Received:
        data = self._buffers.take()
        destination = data.data
        warnings: list[str] = []
        filled = 0
        while True:
            batch, chunk = split_batch(self.call.next_reply())
            destination[batch.offset : batch.offset + len(chunk)] = chunk
            warnings += batch.warnings
            filled += len(chunk)
            if filled >= len(data):
                return Received(batch.step, data, warnings, copied=False)

    def _is_due(self) -> bool:
        return self._asked > self._taken

    def _next_on_socket(self) -> bytes:
        def keep_waiting() -> None:
            if self._is_due():
                self.call.keep_waiting()

        assert self._shm_socket
        self.call.start_waiting()
        # Once the socket has closed, the call says why.
        return self._shm_socket.receive(WAKE_S, keep_waiting) or self.call.run(self.call.next_reply)
