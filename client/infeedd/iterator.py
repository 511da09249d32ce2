"""The batches of one pipeline, in order, from one daemon or several and across their restarts."""

import logging
import math
import os
import re
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, SupportsIndex, TypeVar, get_args

from infeedd import errors, lifetime
from infeedd.checks import whole
from infeedd.daemon import Daemon
from infeedd.fleet import Fleet
from infeedd.pipeline import Pipeline
from infeedd.program import private_daemons
from infeedd.resolver import Addresses, Resolver
from infeedd.spec import Batch, BatchFormat
from infeedd.state import (
    FIXED_FOR_LIFE,
    check_belongs,
    check_unchanged,
    make_state,
    normalized_on_device,
    position_of,
)
from infeedd.stream import Received, Stream, Transport
from infeedd.tls import Tls
from infeedd.v1 import infeed_pb2

_log = logging.getLogger("infeedd")
_T = TypeVar("_T")

# Steps are asked for in runs, since each request costs more than the rest of a batch's handling.
_STEPS_PER_REQUEST = 16
_FIRST_RETRY_S = 0.02
_LONGEST_RETRY_S = 1.0
HANDBACK_S = 2.0
"""How long the daemon may take to free the memory of a stream that was just closed."""
# gRPC has one status for all failures to connect. A daemon with TLS hangs up on a client that it refuses.
_REFUSED_BY_TLS = re.compile(
    r"failed to connect.*(handshake(?!.*(timed out|deadline))|certificate|\bssl|\btls|verification"
    r"|socket closed|end of tcp stream|reset by peer|broken pipe)",
    re.IGNORECASE,
)


def _select_blocks(request: infeed_pb2.Open, shard: Any) -> int | None:
    """Fills in the request's blocks. Returns how many are stacked, or None for a single bare one."""
    try:
        wanted, count = shard
    except (TypeError, ValueError):
        raise errors.InvalidArgumentError(
            f"shard must be (block, count) or (list of blocks, count), not {shard!r}"
        ) from None
    request.block_count = whole("shard's count", count, 1, 2**32)
    stacked = isinstance(wanted, Iterable)
    request.blocks.extend(whole("shard's block", b, 0, count) for b in (wanted if stacked else [wanted]))
    if not request.blocks:
        raise errors.InvalidArgumentError("shard's list of blocks is empty")
    return len(request.blocks) if stacked else None


def start_daemon(pipeline: Pipeline, address: Addresses | None) -> Daemon:
    if address is not None:
        raise errors.InvalidArgumentError(
            "a Pipeline runs in a daemon of its own, so it takes no address. To use a shared daemon, put "
            "pipeline.to_yaml() in its file and give the pipeline's name here"
        )
    return Daemon(pipeline)


class Iterator:
    """Yields a pipeline's batches as dicts of NumPy arrays. Use it from one thread at a time.

    Args:
        pipeline: A name under `pipelines` in the daemon's configuration, or a Pipeline, which gets a
            daemon of its own.
        address: unix:PATH, a path with a slash, or host:port. Several daemons share the work when it is
            a list, has commas, or is a name with several addresses. Default: `default_address()`.
        shard: (block, count) for one of `count` equal blocks of each global batch. A list of blocks
            gives every array a leading axis.
        batch_size, seed, epochs: Replace the pipeline's. The batch size is the global one.
        start_step: The first step to yield.
        state: A result of `get_state` to go on from, instead of `start_step`.
        transport: "shm", "grpc", or "auto" for shared memory wherever it can be had.
        timeout: Seconds to wait for a daemon that is not up, has gone away or gives no sign of life.
        tls: For a host:port with TLS. Default: from the INFEEDD_TLS_ variables, if any is set.
        normalize_on_device: Receive uint8, and leave `normalize` and `cast` to the `restore` of infeedd.jax
            or infeedd.torch. `element_spec[name].normalization` is set for the fields that come so.
    """

    daemon: Daemon | None = None
    """The private daemon that `close` stops, if it has one."""

    def __init__(
        self,
        pipeline: str | Pipeline,
        address: Addresses | None = None,
        *,
        shard: tuple[SupportsIndex | Iterable[SupportsIndex], int] = (0, 1),
        batch_size: int | None = None,
        seed: int | None = None,
        epochs: int | Literal["forever"] | None = None,
        start_step: int = 0,
        state: Mapping[str, Any] | None = None,
        transport: Transport = "auto",
        timeout: float = 300.0,
        tls: Tls | None = None,
        normalize_on_device: bool = False,
    ) -> None:
        if transport not in get_args(Transport):
            raise errors.InvalidArgumentError(
                f"transport must be one of {get_args(Transport)}, not {transport!r}"
            )
        if not hasattr(timeout, "__float__") or math.isnan(timeout):
            raise errors.InvalidArgumentError(
                f"timeout must be a number of seconds, or math.inf to wait for ever, not {timeout!r}"
            )
        start_step = whole("start_step", start_step, 0)
        if state is not None and start_step:
            raise errors.InvalidArgumentError("give state or start_step, not both")
        saved_position = 0 if state is None else position_of(state)

        if isinstance(pipeline, Mapping | os.PathLike):
            raise errors.InvalidArgumentError("give a name or a Pipeline; infeedd.load takes files and dicts")
        name = pipeline.name if isinstance(pipeline, Pipeline) else pipeline
        self._request = infeed_pb2.Open(pipeline=name, normalize_on_device=normalize_on_device)
        stacked_blocks = _select_blocks(self._request, shard)
        if batch_size is not None:
            self._request.batch_size = whole("batch_size", batch_size, 1, 2**32)
        if seed is not None:
            self._request.seed = whole("seed", seed, 0, 2**64)
        if epochs is not None:
            self._request.epochs = 0 if epochs == "forever" else whole("epochs", epochs, 1, 2**64)

        if isinstance(pipeline, Pipeline):
            self.daemon = start_daemon(pipeline, address)
            address = self.daemon.address
        self._resolver = Resolver(address)
        self._keep_alive = private_daemons.KeepAlive(self._resolver.texts())
        self._owner = os.getpid()
        self._wanted_transport = transport
        self._timeout = timeout
        self._tls = tls or Tls.from_environment()
        self._handback_deadline = 0.0
        self._deadline = math.inf
        self._closed = self._finished = False
        self._stream: Stream | Fleet | None = None
        try:
            self._stream = self._patiently(lambda: self._open(None))
        except BaseException:
            self.close()
            raise
        self._opened = self._stream.opened
        # If this daemon was too old for it, its successor must send the same types.
        self._request.normalize_on_device = bool(normalized_on_device(self._opened))
        self._position = self._asked_until = 0
        self._format = BatchFormat(self._opened, stacked_blocks)

        self.element_spec = dict(self._format.specs)
        self.num_samples: int = self._opened.sample_count
        self.batch_size: int = self._opened.batch_size
        self.steps_per_epoch: int = self._opened.steps_per_epoch
        self.classes = [name.decode(errors="surrogateescape") for name in self._opened.classes]
        self.transport = self._stream.transport
        self.copies = 0
        """Batches that were copied out of shared memory because the caller still held earlier ones."""

        try:
            if state is not None:
                check_belongs(state, self._opened)
            self._position = saved_position + start_step * self.batch_size
            self._request.first_position = self._position % self.batch_size
            self._asked_until = self.step
            if self._request.first_position:
                # Where step 0 starts depends on the batch size, which only the first stream could tell.
                self._drop_stream()
            self._patiently(self._prefetch)
        except BaseException:
            self.close()
            raise

    @property
    def step(self) -> int:
        """The step that the next batch will be."""
        return (self._position - self._request.first_position + self.batch_size - 1) // self.batch_size

    @property
    def opened(self) -> infeed_pb2.Opened:
        """The daemon's description of the stream, as in infeed.proto. Do not change it."""
        return self._opened

    @property
    def identity(self) -> dict[str, Any]:
        """What decides the batches, apart from the position. Hosts that train together must agree on it."""
        return {name: getattr(self._opened, name) for name in FIXED_FOR_LIFE}

    def __iter__(self) -> "Iterator":
        if self._finished:
            raise errors.FinishedError("the iterator has finished; call reset() to go through it again")
        return self

    def __next__(self) -> Batch:
        self._check_open()
        try:
            received = self._patiently(self._receive)
            if received is None:
                self._finished = True
                raise StopIteration
            for text in received.warnings:
                warnings.warn(errors.without_own_modules(text), errors.StreamWarning, stacklevel=2)
            batch, copied = self._format.view(received.data), received.copied
            position = self._position_at(received.step + 1)
            del received
        except BaseException:
            # Whatever was half received, a new stream starts at the batch that the caller did not get.
            self._drop_stream()
            raise
        # Python handles signals at calls and loops, so none may come between here and the return.
        self.copies += copied
        self._position = position
        return batch

    def get_state(self, step: int | None = None) -> dict[str, Any]:
        """A JSON-able checkpoint from which the next batch is `step`; by default, the one not yet taken."""
        position = self._position if step is None else self._position_at(whole("step", step, 0))
        return make_state(self._opened, position)

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Goes to a checkpoint. A refused one leaves the iterator where it was."""
        position = position_of(state)
        check_belongs(state, self._opened)
        self._seek(position)

    def reset(self) -> None:
        """Goes back to the stream's very first batch."""
        self._seek(0)

    def close(self) -> None:
        """Ends the stream. Batches that were taken stay valid, and `get_state` still works."""
        self._closed = True
        self._drop_stream()
        self._keep_alive = private_daemons.KeepAlive()
        if self.daemon:
            self.daemon.close()

    def __enter__(self) -> "Iterator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise errors.FinishedError("the iterator is closed")
        if os.getpid() != self._owner:
            raise errors.Error(
                f"this iterator belongs to process {self._owner}, and a forked child would take its batches. "
                'Open an Iterator in a process that was started with "spawn" or "forkserver"'
            )

    def _position_at(self, step: int) -> int:
        position: int = self._request.first_position + step * self.batch_size
        # Padding is not counted, so that a run restored with more epochs skips nothing.
        return (
            min(position, self._opened.epochs * self._opened.epoch_size) if self._opened.epochs else position
        )

    def _seek(self, position: int) -> None:
        self._check_open()
        self._drop_stream()
        self._position = position
        self._request.first_position = position % self.batch_size
        self._finished = False
        self._patiently(self._prefetch)

    def _open(self, expected: infeed_pb2.Opened | None) -> Stream | Fleet:
        if address := self._resolver.only_daemon():
            patience = min(self._timeout, self._deadline - time.monotonic())
            stream = Stream.open(address, self._request, self._wanted_transport, self._tls, patience=patience)
            stream.call.patience = self._timeout
            return stream
        return Fleet(
            self._resolver, self._request, self._wanted_transport, self._tls, expected, self._timeout
        )

    def _reopen(self) -> Stream | Fleet:
        stream = None
        try:
            stream = self._open(self._opened)
            check_unchanged(self._opened, stream.opened, self._request.pipeline, str(self._resolver))
        except errors.PipelineChangedError:
            if stream:
                stream.close()
            raise
        self._opened, self.transport, self._asked_until = stream.opened, stream.transport, self.step
        return stream

    def _drop_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()
            self._handback_deadline = time.monotonic() + HANDBACK_S

    def _prefetch(self) -> Stream | Fleet:
        """The stream, opened if need be, with enough steps asked for to fill the daemon's slots."""
        self._check_open()
        if self._resolver.has_grown():
            self._drop_stream()
        if self._stream is None:
            self._stream = self._reopen()
        needed = self.step + self._stream.lookahead
        if self._asked_until < needed:
            until = needed + _STEPS_PER_REQUEST
            if self._opened.epochs:
                until = min(until, self._opened.step_count)
            if self._asked_until < until:
                self._stream.ask(range(self._asked_until, until))
                self._asked_until = until
        return self._stream

    def _receive(self) -> Received | None:
        """Takes the next step, or returns None at the end."""
        if self._opened.epochs and self.step >= self._opened.step_count:
            return None
        received = self._prefetch().receive()
        if received.step != self.step:
            raise errors.Error(f"the daemon sent step {received.step} instead of {self.step}")
        return received

    def _patiently(self, attempt: Callable[[], _T]) -> _T:
        """Repeats `attempt` while the daemon is away or short of memory. No failure extends a deadline."""
        self._deadline = memory_deadline = math.inf
        pause, has_warned = _FIRST_RETRY_S, False
        while True:
            try:
                try:
                    return attempt()
                except BaseException:
                    self._drop_stream()
                    raise
            except errors.ResourceExhaustedError as error:
                if memory_deadline == math.inf:
                    memory_deadline = self._handback_deadline
                    _log.info("infeedd at %s is short of memory (%s)", self._resolver, error)
                pause = min(pause, memory_deadline - time.monotonic())
                if pause <= 0:
                    raise
            except errors.UnavailableError as error:
                lifetime.end_thread_at_exit()
                self._deadline = min(self._deadline, time.monotonic() - error.silence + self._timeout)
                pause = min(pause, self._deadline - time.monotonic())
                if pause <= 0 or private_daemons.have_all_stopped(self._resolver.texts()):
                    raise errors.ConnectError(f"{self._explain(error)}. The last try said: {error}") from None
                if not has_warned:
                    has_warned = True
                    cause = self._explain(error) if _REFUSED_BY_TLS.search(str(error)) else error
                    _log.warning(
                        "waiting up to %g s for infeedd at %s (%s)", self._timeout, self._resolver, cause
                    )
            time.sleep(pause)
            lifetime.end_thread_at_exit()
            pause = min(2 * pause, _LONGEST_RETRY_S)

    def _explain(self, error: errors.UnavailableError) -> str:
        address = str(self._resolver)
        if private_daemons.have_all_stopped(self._resolver.texts()):
            return (
                f"the infeedd.Daemon at {address} was closed or garbage-collected. Keep it in a variable, "
                "and close it only after its iterators"
            )
        if error.is_frozen:
            return f"infeedd at {address} takes connections but does not answer. It may be stopped or stuck"
        if _REFUSED_BY_TLS.search(str(error)) and not all(a.socket_path for a in self._resolver.look_up()):
            if self._tls is None:
                return (
                    f"the server at {address} hung up on a client without TLS. If it has TLS, pass "
                    "tls=infeedd.Tls(...) or set INFEEDD_TLS_CA"
                )
            return (
                f"no TLS connection could be made with {address}. Check that the daemon has TLS, that `ca` "
                "signed its certificate for this name, that no certificate has expired, and that a daemon "
                "with `client_ca` gets a `certificate` and `key` which it trusts"
            )
        return (
            f"no infeedd answered at {address} within {self._timeout:g} s. Start one with "
            f"`infeedd serve -c FILE --listen {address.split(',')[0]}` or infeedd.Daemon(FILE), "
            "or set INFEEDD_ADDRESS to where yours listens"
        )
