"""One call to Infeed.Stream: open it, ask for steps, receive them."""

import os
import queue
import socket
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import grpc

from infeedd import errors, lifetime
from infeedd.address import Address
from infeedd.handover import Handover
from infeedd.memory import PrivateBuffers, SharedSlots
from infeedd.spec import Bytes
from infeedd.tls import Tls
from infeedd.v1 import infeed_pb2
from infeedd.wire import split_batch

Transport = Literal["auto", "shm", "grpc"]

_REPORT_INTERVAL_NS = 200_000_000
_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # A new channel must try at once, not inherit the back-off of one that failed.
    ("grpc.use_local_subchannel_pool", 1),
    # Opened holds every class name.
    ("grpc.max_receive_message_length", -1),
    # Notices a host that vanished without closing its connections.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def _connect(address: Address, tls: Tls | None) -> grpc.Channel:
    # A Unix socket is guarded by its file's permissions, and never has TLS.
    if tls is None or address.socket_path:
        return grpc.insecure_channel(
            address.grpc_target, (*_CHANNEL_OPTIONS, ("grpc.default_authority", "localhost"))
        )
    # The target may be one of the numbers that a name resolved to.
    name = tls.server_name or address.host_name
    renamed = [("grpc.ssl_target_name_override", name)] if name else []
    return grpc.secure_channel(address.grpc_target, tls.credentials(), (*_CHANNEL_OPTIONS, *renamed))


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
    ) -> None:
        self._owner = os.getpid()
        # None ends the requests.
        outbox: queue.SimpleQueue[infeed_pb2.StreamRequest | None] = queue.SimpleQueue()
        self._send: Callable[[infeed_pb2.StreamRequest], None] = outbox.put
        self._end_requests = weakref.finalize(self, outbox.put, None)
        first = infeed_pb2.StreamRequest(open=request, waited_nanoseconds=0)
        first.open.shared_memory = first.open.continue_on_socket = shared_memory
        first.open.client_name = f"process {os.getpid()} on {socket.gethostname()}"
        outbox.put(first)

        self._slots: SharedSlots | None = None
        self._handover: Handover | None = None
        self._waited_ns = self._reported_at = 0
        self._channel = _connect(address, tls)
        try:
            self._replies: Iterator[bytes] = self._channel.stream_stream(
                "/infeedd.v1.Infeed/Stream", infeed_pb2.StreamRequest.SerializeToString
            )(iter(outbox.get, None))
            lifetime.spare_at_exit(self._replies)
            lifetime.process.add(self)
            if scope:
                scope.add(self)
            self.opened = infeed_pb2.Reply.FromString(self._next_reply()).opened
            self._buffers = PrivateBuffers(self.opened.batch_bytes)
            if shared_memory:
                self._handover = Handover(address, self.opened)
                self._send = send = self._handover.send
                self._slots = SharedSlots(
                    self._handover.take_memory(),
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
    ) -> "Stream":
        try:
            return cls(address, request, tls, scope, shared_memory=transport != "grpc")
        except errors.SharedMemoryError:
            if transport != "auto":
                raise
        return cls(address, request, tls, scope, shared_memory=False)

    def ask(self, steps: Iterable[int]) -> None:
        self._send(infeed_pb2.StreamRequest(steps=steps))

    def receive(self) -> Received:
        """Waits for the oldest step that was asked for and not yet received."""
        start = time.monotonic_ns()
        received = self.take(wait_for_slots=True)
        self._waited_ns += time.monotonic_ns() - start
        self.report_wait(self._waited_ns)
        return received

    def take(self, *, wait_for_slots: bool) -> Received:
        """`receive`, for a thread that reads ahead of the trainer: its own wait is not reported."""
        slots = self._slots
        return self._receive_slot(slots, wait_for_slots) if slots else self._receive_chunks()

    def report_wait(self, total_ns: int) -> None:
        now = time.monotonic_ns()
        if now - self._reported_at > _REPORT_INTERVAL_NS:
            self._reported_at = now
            self._send(infeed_pb2.StreamRequest(waited_nanoseconds=total_ns))

    def close(self) -> None:
        """Arrays that were handed out stay valid."""
        if os.getpid() != self._owner:
            return  # The connection is the parent's.
        self._end_requests()
        self._channel.close()
        if self._handover:
            self._handover.close()
        self._slots = None

    def _receive_slot(self, slots: SharedSlots, wait_for_slots: bool) -> Received:
        batch = infeed_pb2.Reply.FromString(self._next_reply()).batch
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
            batch, chunk = split_batch(self._next_reply())
            destination[batch.offset : batch.offset + len(chunk)] = chunk
            warnings += batch.warnings
            filled += len(chunk)
            if filled >= len(data):
                return Received(batch.step, data, warnings, copied=False)

    def _next_reply(self) -> bytes:
        if self._handover and (reply := self._handover.receive()):
            return reply
        # Once the socket has closed, the call says why.
        try:
            return next(self._replies)
        except StopIteration:
            raise errors.UnavailableError("the daemon ended the stream early") from None
        except grpc.RpcError as failure:
            error = errors.from_rpc(failure)
        # Raised out here, so that it does not keep the failed call and these frames alive.
        raise error
