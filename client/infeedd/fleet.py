"""Several daemons behind the face of one Stream. Each has a thread, which connects and receives."""

import collections
import contextlib
import itertools
import logging
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from infeedd import errors, lifetime
from infeedd import resolver as resolvers
from infeedd.address import Address
from infeedd.interrupts import start_thread
from infeedd.load_balancer import Backlog, share
from infeedd.state import check_unchanged, normalized_on_device
from infeedd.stream import Received, Stream, Transport
from infeedd.tls import Tls
from infeedd.v1 import infeed_pb2

_log = logging.getLogger("infeedd")

# The window holds the steps that are asked for and not yet taken, and so bounds the client's memory.
_WINDOW_STEPS_PER_DAEMON = 4
_WINDOW_STEPS = 256
_WINDOW_BYTES = 4 << 30
_STALL_CHECK_S = 0.1
_FIRST_RETRY_S = 0.05
_LONGEST_RETRY_S = 2.0
# How long the first daemon to answer waits for the others to confirm its pipeline.
_AGREEMENT_S = 2.0


@dataclass
class _Member:
    address: Address
    backlog: Backlog | None = None
    """While it is connected."""
    failure: Exception | None = None
    """Why it is not connected, once that is known."""
    reported: type[Exception] | None = None


class Fleet:
    """Like Stream. It is unavailable only when all its daemons are.

    Every daemon must have the pipeline of `expected`. Without that, those that are up must agree.
    """

    def __init__(
        self,
        resolver: resolvers.Resolver,
        request: infeed_pb2.Open,
        transport: Transport,
        tls: Tls | None,
        expected: infeed_pb2.Opened | None,
        patience: float,
    ) -> None:
        self._connections = connections = _Connections(request, transport, tls, expected, patience)
        self._owner = os.getpid()
        # The threads hold only the connections, so a forgotten fleet is collected. That must take no lock.
        stop_signal: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._stop = weakref.finalize(self, stop_signal.put, None)
        try:
            connections.set_addresses(resolver.look_up())
            start_thread("infeedd-resolver", connections.watch_addresses, resolver, stop_signal)
            self.opened, self.transport = connections.wait_until_open()
        except BaseException:
            self.close()
            raise

    @property
    def lookahead(self) -> int:
        return _WINDOW_STEPS

    def ask(self, steps: Iterable[int]) -> None:
        self._connections.ask(steps)

    def receive(self) -> Received:
        return self._connections.receive()

    def close(self) -> None:
        if os.getpid() == self._owner:
            self._stop()
            self._connections.scope.close()


class _Connections:
    def __init__(
        self,
        request: infeed_pb2.Open,
        transport: Transport,
        tls: Tls | None,
        expected: infeed_pb2.Opened | None,
        patience: float,
    ) -> None:
        self._request = infeed_pb2.Open()
        self._request.CopyFrom(request)
        self._transport, self._tls, self._patience = transport, tls, patience
        self._is_first = expected is None
        self.scope = lifetime.Scope()

        # Not a Condition, whose Python code a KeyboardInterrupt can leave with the lock in the wrong state.
        self._changes: queue.SimpleQueue[None] = queue.SimpleQueue()
        # Guards all that follows, and the members.
        self._lock = threading.RLock()
        self._expected = expected
        self._first_opened: tuple[infeed_pb2.Opened, Transport] | None = None
        self._listed: set[Address] = set()
        self._members: dict[Address, _Member] = {}
        self._wanted: collections.deque[int] = collections.deque()
        self._arrived: dict[int, Received | Exception] = {}
        self._step_failures: dict[int, list[tuple[Address, Exception]]] = {}
        self._losses: dict[Address, Exception] = {}
        self._last_loss: Exception | None = None
        self._waited_ns = 0

    # On the caller's thread.

    def wait_until_open(self) -> tuple[infeed_pb2.Opened, Transport]:
        self._wait_for(lambda: self._first_opened is not None)
        if self._is_first:
            # Otherwise a race would choose between two recipes.
            members, deadline = self._members.values(), time.monotonic() + _AGREEMENT_S
            self._wait_for(
                lambda: all(m.backlog or m.failure for m in members) or time.monotonic() > deadline
            )
            with self._lock:
                for member in members:
                    if isinstance(member.failure, errors.PipelineChangedError):
                        raise errors.PipelineChangedError(f"the daemons disagree: {member.failure}")
                self._is_first = False
        assert self._first_opened
        return self._first_opened

    def ask(self, steps: Iterable[int]) -> None:
        with self._lock:
            self._wanted.extend(steps)
            self._share()

    def receive(self) -> Received:
        start = time.monotonic_ns()
        self._wait_for(lambda: self._wanted[0] in self._arrived)
        with self._lock:
            step = self._wanted.popleft()
            self._step_failures.pop(step, None)
            outcome = self._arrived.pop(step)
            self._waited_ns += time.monotonic_ns() - start
            self._share()
            losses, self._losses = self._losses, {}
        if isinstance(outcome, Exception):
            raise outcome
        for address, failure in losses.items():
            level = logging.WARNING if isinstance(failure, errors.UnavailableError) else logging.ERROR
            _log.log(level, "going on without infeedd at %s (%s)", address.text, failure)
        return outcome

    def _wait_for(self, is_done: Callable[[], bool]) -> None:
        while True:
            with self._lock:
                if is_done():
                    return
                self._raise_if_all_failed()
            try:
                self._changes.get(timeout=_STALL_CHECK_S)
            except queue.Empty:
                with self._lock:
                    self._share()

    def _raise_if_all_failed(self) -> None:
        lifetime.end_thread_at_exit()
        if lifetime.process.closed.is_set():
            raise errors.FinishedError("the process is exiting, and has closed its streams")
        failures = {m.address.text: m.failure for m in self._members.values() if m.failure}
        if len(failures) < len(self._members):
            return
        refusals = [f for f in failures.values() if not isinstance(f, errors.UnavailableError)]
        # A job that has run waits for its own daemons to return, whatever the others say.
        if refusals and (self._is_first or len(refusals) == len(failures)):
            raise refusals[0]
        error = errors.UnavailableError("; ".join(f"{where}: {why}" for where, why in failures.items()))
        # The fleet has been away only as long as the daemon that failed last.
        if isinstance(last := self._last_loss, errors.UnavailableError):
            error.silence, error.is_frozen = last.silence, last.is_frozen
        raise error

    # On any thread.

    def set_addresses(self, addresses: list[Address]) -> None:
        with self._lock:
            self._listed = set(addresses)
            for address in addresses:
                if address not in self._members:
                    self._members[address] = member = _Member(address)
                    start_thread(f"infeedd-{address.text}", self._read_from, member)

    def _window(self) -> list[int]:
        """The steps that may be on their way, and have not arrived."""
        assert self._expected
        connected = sum(member.backlog is not None for member in self._members.values())
        affordable = max(_WINDOW_BYTES // self._expected.batch_bytes, 2)
        size = min(_WINDOW_STEPS_PER_DAEMON * connected, _WINDOW_STEPS, affordable)
        return [step for step in itertools.islice(self._wanted, size) if step not in self._arrived]

    def _share(self) -> None:
        if not self._expected:
            return
        now, for_anyone = time.monotonic(), []
        for step in self._window():
            if not (failures := self._step_failures.get(step)):
                for_anyone.append(step)
                continue
            # A fault may be one daemon's own, so each of the others gets a try, and a lone one gets two.
            tried = {address for address, _ in failures}
            if others := [m for m in self._members.values() if m.address not in tried and not m.failure]:
                if backlogs := [member.backlog for member in others if member.backlog]:
                    share([step], backlogs, now)
            elif len(failures) > 1:
                self._store_outcome(step, failures[-1][1])
            else:
                for_anyone.append(step)
        if backlogs := [member.backlog for member in self._members.values() if member.backlog]:
            share(for_anyone, backlogs, now)

    def _notify(self) -> None:
        if self._changes.empty():
            self._changes.put(None)

    def _store_outcome(self, step: int, outcome: Received | Exception) -> None:
        # A stalled daemon may answer long after another did.
        if self._wanted and step >= self._wanted[0]:
            self._arrived.setdefault(step, outcome)

    # On the resolver's thread.

    def watch_addresses(self, resolver: resolvers.Resolver, stop_signal: queue.SimpleQueue[None]) -> None:
        while True:
            try:
                stop_signal.get(timeout=resolvers.LOOKUP_INTERVAL_S)
            except queue.Empty:
                # INFEEDD_ADDRESS may have been changed to nonsense.
                with contextlib.suppress(errors.InvalidArgumentError):
                    self.set_addresses(resolver.look_up())
            else:
                self.scope.close()
                return

    # On a member's thread.

    def _read_from(self, member: _Member) -> None:
        pause = _FIRST_RETRY_S
        while not self.scope.closed.is_set() and not lifetime.process.closed.is_set():
            try:
                with contextlib.closing(
                    Stream.open(
                        member.address, self._request, self._transport, self._tls, self.scope, self._patience
                    )
                ) as stream:
                    backlog, waited_before = self._join(member, stream), self._waited_ns
                    while True:
                        self._deliver(member, backlog, stream.take(wait_for_slots=False))
                        # The trainer's wait, since this thread's says nothing of who holds whom back.
                        stream.report_wait(self._waited_ns - waited_before)
                        pause = _FIRST_RETRY_S
            except Exception as failure:
                if lifetime.process.closed.is_set() or not self._note_failure(
                    member, failure.with_traceback(None)
                ):
                    return
            self.scope.closed.wait(pause)
            pause = min(2 * pause, _LONGEST_RETRY_S)

    def _join(self, member: _Member, stream: Stream) -> Backlog:
        with self._lock:
            self._expected = self._expected or stream.opened
            check_unchanged(self._expected, stream.opened, self._request.pipeline, member.address.text)
            # If the first daemon was too old for it, those that join must send the same types.
            self._request.normalize_on_device = bool(normalized_on_device(self._expected))
            self._first_opened = self._first_opened or (stream.opened, stream.transport)
            member.backlog, member.failure = Backlog(stream.ask, time.monotonic()), None
            self._share()
            self._notify()
            return member.backlog

    def _deliver(self, member: _Member, backlog: Backlog, received: Received) -> None:
        with self._lock:
            if not backlog.steps or backlog.steps[0] != received.step:
                raise errors.Error(f"the daemon sent step {received.step} out of turn")
            self._store_outcome(backlog.answer(time.monotonic()), received)
            if member.reported:
                member.reported = None
                _log.info("infeedd at %s is serving", member.address.text)
            self._share()
            self._notify()

    def _note_failure(self, member: _Member, failure: Exception) -> bool:
        """Returns whether to try it again."""
        with self._lock:
            backlog, member.backlog = member.backlog, None
            is_bad_data = isinstance(failure, errors.DataLossError)
            if backlog and backlog.steps and not isinstance(failure, errors.UnavailableError):
                step = backlog.steps[0]
                if is_bad_data:  # It is bad everywhere.
                    self._store_outcome(step, failure)
                elif self._wanted and step >= self._wanted[0]:
                    self._step_failures.setdefault(step, []).append((member.address, failure))
            else:
                self._last_loss = self._last_loss if member.failure else failure
                member.failure = failure
            if not is_bad_data and member.reported is not type(failure):
                member.reported, self._losses[member.address] = type(failure), failure
            if member.address not in self._listed:
                del self._members[member.address]
            self._share()
            self._notify()
            return member.address in self._listed
