"""A gRPC call that is used only from a thread of its own, so that waits on it can be interrupted and bounded.

grpcio takes its locks in Python code. A KeyboardInterrupt there leaves them held, and closing then hangs.
"""

import contextlib
import logging
import queue
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from infeedd import errors, lifetime
from infeedd.address import Address
from infeedd.interrupts import run_uninterrupted, start_thread
from infeedd.tls import Tls
from infeedd.v1 import infeed_pb2

_log = logging.getLogger("infeedd")
_T = TypeVar("_T")
_Job = tuple[Callable[[], Any], "queue.SimpleQueue[Any]"]

WAKE_S = 0.2
"""A signal that another thread has taken is handled only when the main thread wakes."""
MIN_SILENCE_S = 5.0
"""However short the timeout, a busy daemon gets this long to answer."""
_PROBE_INTERVAL_S = 1.0
_WARNING_INTERVAL_S = 60.0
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


def _ask_status(channel: grpc.Channel, timeout: float | None = None) -> infeed_pb2.StatusReply:
    ask = channel.unary_unary(
        "/infeedd.v1.Infeed/Status",
        infeed_pb2.StatusRequest.SerializeToString,
        infeed_pb2.StatusReply.FromString,
    )
    try:
        return ask(infeed_pb2.StatusRequest(), timeout=timeout)
    except grpc.RpcError as failure:
        raise errors.from_rpc(failure) from None


def fetch_status(address: Address, timeout: float) -> infeed_pb2.StatusReply:
    """Of a daemon without TLS."""
    with contextlib.closing(_connect(address, None)) as channel:
        return _ask_status(channel, timeout)


def _work(jobs: queue.SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        try:
            job[1].put(job[0]())
        except Exception as failure:
            job[1].put(failure.with_traceback(None))
        del job  # Or an idle thread would keep a forgotten stream open.


class Call:
    """One call to Infeed.Stream. `patience` is how many seconds the daemon may give no sign of life."""

    def __init__(self, address: Address, tls: Tls | None, patience: float) -> None:
        self.patience = patience
        self._address = address.text
        self._waited = self._silence = self._warned_at = 0.0
        self._is_probing = False
        # None ends each queue.
        self._outbox: queue.SimpleQueue[infeed_pb2.StreamRequest | None] = queue.SimpleQueue()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._end_requests = weakref.finalize(self, self._outbox.put, None)
        self._end_thread = weakref.finalize(self, self._jobs.put, None)
        # A reader that outlives the exit hooks must still get its jobs answered.
        self._end_thread.atexit = False
        self.send: Callable[[infeed_pb2.StreamRequest], None] = self._outbox.put
        self._channel = _connect(address, tls)
        self._replies: Iterator[bytes] | None = None
        start_thread("infeedd-call", _work, self._jobs)

    def run(self, job: Callable[[], _T], is_due: Callable[[], bool] = lambda: True) -> _T:
        """Runs `job` on the call's thread. The wait counts only while the daemon owes something."""
        outcomes: queue.SimpleQueue[_T | Exception] = queue.SimpleQueue()
        self.start_waiting()
        self._jobs.put((job, outcomes))
        while True:
            try:
                outcome = outcomes.get(timeout=WAKE_S)
                break
            except queue.Empty:
                pass
            if not self._end_thread.alive:
                raise errors.UnavailableError("the stream was closed")
            if is_due():
                self.keep_waiting()
        if isinstance(outcome, Exception):
            try:
                raise outcome
            finally:
                del outcome  # A cycle through the traceback would keep the stream alive.
        return outcome

    def next_reply(self) -> bytes:
        """Only inside a job."""
        try:
            if self._replies is None:
                self._replies = self._channel.stream_stream(
                    "/infeedd.v1.Infeed/Stream", infeed_pb2.StreamRequest.SerializeToString
                )(iter(self._outbox.get, None))
                lifetime.spare_at_exit(self._replies)
            reply = next(self._replies)
        except StopIteration:
            error: errors.Error = errors.UnavailableError("the daemon ended the stream early")
        except ValueError:  # What grpcio raises for a closed channel.
            error = errors.UnavailableError("the stream was closed")
        except grpc.RpcError as failure:
            error = errors.from_rpc(failure)
        else:
            self._silence = 0.0
            return reply
        if isinstance(error, errors.UnavailableError):
            error.silence = self._silence
        # Raised out here, so that it does not keep the failed call and these frames alive.
        raise error

    def start_waiting(self) -> None:
        self._waited = self._silence = self._warned_at = 0.0

    def keep_waiting(self) -> None:
        """After each WAKE_S without a batch. A slow daemon is waited for, and one that is silent is not."""
        # Counted, and not read from a clock, so that suspending this process does not blame the daemon.
        self._waited += WAKE_S
        self._silence += WAKE_S
        if self._silence >= max(self.patience, MIN_SILENCE_S):
            error = errors.UnavailableError(f"no sign of life for {self._silence:.0f} s")
            error.silence, error.is_frozen = self._silence, True
            raise error
        if self._silence >= _PROBE_INTERVAL_S and not self._is_probing:
            self._is_probing = True
            start_thread("infeedd-probe", self._probe)
        if self._waited - self._warned_at >= _WARNING_INTERVAL_S:
            self._warned_at = self._waited
            _log.warning(
                "no batch has come from infeedd at %s for %.0f s; `infeedd status` may say why",
                self._address,
                self._waited,
            )

    def close(self) -> None:
        self._end_requests()
        self._end_thread()
        # If Ctrl-C interrupts grpcio's close, the next one, as in its destructor, waits for ever.
        run_uninterrupted(self._channel.close)

    def check_daemon(self) -> None:
        """Raises UnavailableError if the daemon has gone."""
        if not self.run(self._is_answered):
            raise errors.UnavailableError("the daemon went away while the stream was opening")

    def _is_answered(self) -> bool:
        try:
            _ask_status(self._channel)
        except errors.Error as error:
            # A refusal, as at the limit of calls, is a sign of life too.
            return not isinstance(error, errors.UnavailableError)
        except ValueError:  # The channel is closed.
            return False
        return True

    def _probe(self) -> None:
        if self._is_answered():
            self._silence = 0.0
        self._is_probing = False
