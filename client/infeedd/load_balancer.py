"""Which daemon makes which step. It does no I/O and reads no clock."""

import collections
import statistics
from collections.abc import Callable, Iterable

# A daemon is stalled once it has been silent for this many typical steps, and this long.
_STALL_STEPS = 8
_STALL_S = 1.0
# An idle daemon's pace goes out of date, and it gets one step to show whether it is still slow.
_OUTDATED_STEPS = 20
_OUTDATED_S = 30.0
_NEWEST_WEIGHT = 0.2


class Backlog:
    """The steps that one daemon owes, oldest first, and how fast it answers."""

    def __init__(self, ask: Callable[[list[int]], None], now: float) -> None:
        self.ask = ask
        self.steps: collections.deque[int] = collections.deque()
        self.pace: float | None = None
        """Seconds a step."""
        self.since = now
        """When it last answered, or got work after having none."""
        self._is_on_trial = False

    def add(self, step: int, now: float) -> None:
        if not self.steps:
            self._is_on_trial, self.since = self._needs_trial(now), now
        self.steps.append(step)

    def answer(self, now: float) -> int:
        took, self.since = now - self.since, now
        pace = took if self.pace is None or self._is_on_trial else self.pace
        self.pace, self._is_on_trial = pace + _NEWEST_WEIGHT * (took - pace), False
        return self.steps.popleft()

    def time_for_one_more(self, typical_pace: float, now: float) -> float:
        if not self.steps and self._needs_trial(now):
            return 0.0
        pace = max(typical_pace, now - self.since) if self.pace is None else self.pace
        return (len(self.steps) + 1) * pace

    def _needs_trial(self, now: float) -> bool:
        return self.pace is None or now - self.since > min(_OUTDATED_STEPS * self.pace, _OUTDATED_S)


def share(steps: Iterable[int], backlogs: list[Backlog], now: float) -> None:
    """Gives each step that no working daemon owes to the one that would deliver it first.

    A stalled daemon keeps its steps, so they are asked for twice, and the first answer counts.
    """
    typical_pace = statistics.median_low([b.pace for b in backlogs if b.pace is not None] or [0.0])
    patience = max(_STALL_S, _STALL_STEPS * typical_pace)
    working = [b for b in backlogs if not b.steps or now - b.since < patience]
    if not working:
        return
    owed = {step for backlog in working for step in backlog.steps}
    given: dict[Backlog, list[int]] = {}
    for step in steps:
        if step in owed:
            continue
        best = min(working, key=lambda b: (b.time_for_one_more(typical_pace, now), b.since))
        if best.pace is None and best.steps:
            break  # Its first answer will tell how much it can take.
        best.add(step, now)
        given.setdefault(best, []).append(step)
    for backlog, new_steps in given.items():
        backlog.ask(new_steps)
