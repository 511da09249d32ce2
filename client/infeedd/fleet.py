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
from collections.abc import Iterable
from dataclasses import dataclass

from infeedd import errors, lifetime
from infeedd import roster as rosters
from infeedd.address import Address
from infeedd.sharing import Backlog, share
from infeedd.state import check_unchanged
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
_ROLL_CALL_S = 2.0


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
        roster: rosters.Roster,
        request: infeed_pb2.Open,
        transport: Transport,
        tls: Tls | None,
        expected: infeed_pb2.Opened | None,
    ) -> None:
        self._crew = crew = _Crew(request, transport, tls, expected)
        self._owner = os.getpid()
        # The threads hold only the crew, so a forgotten fleet is collected. That must take no lock.
        dismissal: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._dismiss = weakref.finalize(self, dismissal.put, None)
        try:
            crew.enrol(roster.look_up())
            threading.Thread(
                target=crew.follow, args=(roster, dismissal), name="infeedd-roster", daemon=True
            ).start()
            self.opened, self.transport = crew.muster()
        except BaseException:
            self.close()
            raise

    @property
    def lookahead(self) -> int:
        return _WINDOW_STEPS

    def ask(self, steps: Iterable[int]) -> None:
        self._crew.ask(steps)

    def receive(self) -> Received:
        return self._crew.receive()

    def close(self) -> None:
        if os.getpid() == self._owner:
            self._dismiss()
            self._crew.scope.close()


class _Crew:
    def __init__(
        self,
        request: infeed_pb2.Open,
        transport: Transport,
        tls: Tls | None,
        expected: infeed_pb2.Opened | None,
    ) -> None:
        self._request = infeed_pb2.Open()
        self._request.CopyFrom(request)
        self._transport, self._tls = transport, tls
        self._is_first = expected is None
        self.scope = lifetime.Scope()

        # Guards all that follows, and the members.
        self._changed = threading.Condition()
        self._expected = expected
        self._first_opened: tuple[infeed_pb2.Opened, Transport] | None = None
        self._listed: set[Address] = set()
        self._members: dict[Address, _Member] = {}
        self._wanted: collections.deque[int] = collections.deque()
        self._arrived: dict[int, Received | Exception] = {}
        self._failed_once: set[int] = set()
        self._losses: dict[Address, Exception] = {}
        self._waited_ns = 0

    # On the caller's thread.

    def muster(self) -> tuple[infeed_pb2.Opened, Transport]:
        with self._changed:
            while self._first_opened is None:
                self._check_anyone_is_left()
                self._changed.wait(_STALL_CHECK_S)
            if self._is_first:
                # Otherwise a race would choose between two recipes.
                members = self._members.values()
                self._changed.wait_for(lambda: all(m.backlog or m.failure for m in members), _ROLL_CALL_S)
                for member in members:
                    if isinstance(member.failure, errors.PipelineChangedError):
                        raise errors.PipelineChangedError(f"the daemons disagree: {member.failure}")
                self._is_first = False
            return self._first_opened

    def ask(self, steps: Iterable[int]) -> None:
        with self._changed:
            self._wanted.extend(steps)
            self._share()

    def receive(self) -> Received:
        start = time.monotonic_ns()
        with self._changed:
            while self._wanted[0] not in self._arrived:
                self._check_anyone_is_left()
                if not self._changed.wait(_STALL_CHECK_S):
                    self._share()
            step = self._wanted.popleft()
            self._failed_once.discard(step)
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

    def _check_anyone_is_left(self) -> None:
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
        raise errors.UnavailableError("; ".join(f"{where}: {why}" for where, why in failures.items()))

    # On any thread.

    def enrol(self, addresses: list[Address]) -> None:
        with self._changed:
            self._listed = set(addresses)
            for address in addresses:
                if address not in self._members:
                    self._members[address] = member = _Member(address)
                    threading.Thread(
                        target=self._attend, args=(member,), name=f"infeedd-{address.text}", daemon=True
                    ).start()

    def _window(self) -> list[int]:
        """The steps that may be on their way, and have not arrived."""
        assert self._expected
        connected = sum(member.backlog is not None for member in self._members.values())
        affordable = max(_WINDOW_BYTES // self._expected.batch_bytes, 2)
        size = min(_WINDOW_STEPS_PER_DAEMON * connected, _WINDOW_STEPS, affordable)
        return [step for step in itertools.islice(self._wanted, size) if step not in self._arrived]

    def _share(self) -> None:
        if backlogs := [member.backlog for member in self._members.values() if member.backlog]:
            share(self._window(), backlogs, time.monotonic())

    def _settle(self, step: int, outcome: Received | Exception) -> None:
        # A stalled daemon may answer long after another did.
        if self._wanted and step >= self._wanted[0]:
            self._arrived.setdefault(step, outcome)

    # On the roster's thread.

    def follow(self, roster: rosters.Roster, dismissal: queue.SimpleQueue[None]) -> None:
        while True:
            try:
                dismissal.get(timeout=rosters.LOOKUP_INTERVAL_S)
            except queue.Empty:
                # INFEEDD_ADDRESS may have been changed to nonsense.
                with contextlib.suppress(errors.InvalidArgumentError):
                    self.enrol(roster.look_up())
            else:
                self.scope.close()
                return

    # On a member's thread.

    def _attend(self, member: _Member) -> None:
        pause = _FIRST_RETRY_S
        while not self.scope.closed.is_set() and not lifetime.process.closed.is_set():
            try:
                with contextlib.closing(
                    Stream.open(member.address, self._request, self._transport, self._tls, self.scope)
                ) as stream:
                    backlog, waited_before = self._join(member, stream), self._waited_ns
                    while True:
                        self._deliver(member, backlog, stream.take(wait_for_slots=False))
                        # The trainer's wait, since this thread's says nothing of who holds whom back.
                        stream.report_wait(self._waited_ns - waited_before)
                        pause = _FIRST_RETRY_S
            except Exception as failure:
                if lifetime.process.closed.is_set() or not self._lose(member, failure.with_traceback(None)):
                    return
            self.scope.closed.wait(pause)
            pause = min(2 * pause, _LONGEST_RETRY_S)

    def _join(self, member: _Member, stream: Stream) -> Backlog:
        with self._changed:
            self._expected = self._expected or stream.opened
            check_unchanged(self._expected, stream.opened, self._request.pipeline, member.address.text)
            self._first_opened = self._first_opened or (stream.opened, stream.transport)
            member.backlog, member.failure = Backlog(stream.ask, time.monotonic()), None
            self._share()
            self._changed.notify()
            return member.backlog

    def _deliver(self, member: _Member, backlog: Backlog, received: Received) -> None:
        with self._changed:
            if not backlog.steps or backlog.steps[0] != received.step:
                raise errors.Error(f"the daemon sent step {received.step} out of turn")
            self._settle(backlog.answer(time.monotonic()), received)
            if member.reported:
                member.reported = None
                _log.info("infeedd at %s is serving", member.address.text)
            self._share()
            self._changed.notify()

    def _lose(self, member: _Member, failure: Exception) -> bool:
        """Returns whether to try it again."""
        with self._changed:
            backlog, member.backlog = member.backlog, None
            is_bad_data = isinstance(failure, errors.DataLossError)
            if backlog and backlog.steps and not isinstance(failure, errors.UnavailableError):
                # Bad data is bad everywhere. Any other fault may be this daemon's own, so it gets a retry.
                step = backlog.steps[0]
                if is_bad_data or step in self._failed_once:
                    self._settle(step, failure)
                self._failed_once.add(step)
            else:
                member.failure = failure
            if not is_bad_data and member.reported is not type(failure):
                member.reported, self._losses[member.address] = type(failure), failure
            if member.address not in self._listed:
                del self._members[member.address]
            self._share()
            self._changed.notify()
            return member.address in self._listed
