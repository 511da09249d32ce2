"""One call to Infeed.Stream: open it, ask for steps, receive them."""

import atexit
import os
import queue
import weakref
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import grpc

from infeedd import errors
from infeedd.address import Address
from infeedd.memory import PrivateBuffers, SharedSlots
from infeedd.spec import Bytes
from infeedd.v1 import infeed_pb2
from infeedd.wire import split_batch

Transport = Literal["auto", "shm", "grpc"]

_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # A new channel must try at once, not inherit the back-off of one that failed.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.default_authority", "localhost"),
    # Opened holds every class name.
    ("grpc.max_receive_message_length", -1),
    # Notices a host that vanished without closing its connections.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)


class Received(NamedTuple):
    step: int
    data: Bytes
    warnings: list[str]
    copied: bool
    """Whether it was copied out of shared memory because the caller held too many slots."""


class Stream:
    """After any exception from `receive`, KeyboardInterrupt included, only `close` may follow."""

    def __init__(self, address: Address, request: infeed_pb2.Open, *, shared_memory: bool) -> None:
        # SimpleQueue.put is safe inside the garbage collector. None ends the requests.
        outbox: queue.SimpleQueue[infeed_pb2.StreamRequest | None] = queue.SimpleQueue()
        self._outbox = outbox
        self._end_requests = weakref.finalize(self, outbox.put, None)
        first = infeed_pb2.StreamRequest(open=request)
        first.open.shared_memory = shared_memory
        outbox.put(first)

        self._slots: SharedSlots | None = None
        self._channel = grpc.insecure_channel(address.grpc_target, _CHANNEL_OPTIONS)
        try:
            self._replies: Iterator[bytes] = self._channel.stream_stream(
                "/infeedd.v1.Infeed/Stream", infeed_pb2.StreamRequest.SerializeToString
            )(iter(outbox.get, None))
            _open_streams.add(self)
            self.opened = infeed_pb2.Reply.FromString(self._next_reply()).opened
            self._buffers = PrivateBuffers(self.opened.batch_bytes)
            if shared_memory:
                self._slots = SharedSlots(
                    address,
                    self.opened,
                    release=lambda slot: outbox.put(infeed_pb2.StreamRequest(release_slots=[slot])),
                )
        except BaseException:
            self.close()
            raise
        self.transport: Transport = "shm" if shared_memory else "grpc"

    @classmethod
    def open(cls, address: Address, request: infeed_pb2.Open, transport: Transport) -> "Stream":
        try:
            return cls(address, request, shared_memory=transport != "grpc")
        except errors.SharedMemoryError:
            if transport != "auto":
                raise
        return cls(address, request, shared_memory=False)

    def ask(self, steps: Iterable[int]) -> None:
        self._outbox.put(infeed_pb2.StreamRequest(steps=steps))

    def receive(self) -> Received:
        """Waits for the oldest step that was asked for and not yet received."""
        slots = self._slots
        return self._receive_slot(slots) if slots else self._receive_chunks()

    def close(self) -> None:
        """Arrays that were handed out stay valid."""
        _open_streams.discard(self)
        self._end_requests()
        self._channel.close()
        self._slots = None

    def _receive_slot(self, slots: SharedSlots) -> Received:
        batch = infeed_pb2.Reply.FromString(self._next_reply()).batch
        if slots.can_lend():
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
        try:
            return next(self._replies)
        except StopIteration:
            raise errors.UnavailableError("the daemon ended the stream early") from None
        except grpc.RpcError as failure:
            error = errors.from_rpc(failure)
        # Raised out here, so that it does not keep the failed call and these frames alive.
        raise error


_open_streams: weakref.WeakSet[Stream] = weakref.WeakSet()
os.register_at_fork(after_in_child=_open_streams.clear)


@atexit.register
def _close_forgotten_streams() -> None:
    # Later in the shutdown gRPC's threads are frozen, perhaps with a lock that its destructors need.
    for stream in list(_open_streams):
        stream.close()
