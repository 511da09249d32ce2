"""How steps are shared among daemons, on a simulated clock."""

import pytest

from infeedd.load_balancer import Backlog, share


def simulate(pace_of, count, steps=3000):
    """`pace_of(daemon, now)` is a step's cost. Returns the time taken and each daemon's deliveries."""
    backlogs = [Backlog(lambda _: None, 0.0) for _ in range(count)]
    due, arrived, delivered, now, taken = {}, set(), [0] * count, 0.0, 0
    while taken < steps:
        share([step for step in range(taken, taken + 4 * count) if step not in arrived], backlogs, now)
        for daemon, backlog in enumerate(backlogs):
            if backlog.steps and daemon not in due:
                due[daemon] = now + pace_of(daemon, now)
        daemon = min(due, key=due.get)
        now = min(due[daemon], now + 0.1)
        if now == due[daemon]:
            del due[daemon]
            arrived.add(backlogs[daemon].answer(now))
            delivered[daemon] += 1
        while taken in arrived:
            taken += 1
    return now, delivered


@pytest.mark.parametrize("rates", [[10, 10, 10], [10, 20, 40], [100, *[10] * 12], [100, 100, 1], [50] * 32])
def test_rates_add_up_and_shares_follow_them(rates):
    took, delivered = simulate(lambda daemon, _: 1 / rates[daemon], len(rates))
    assert 3000 / took > 0.9 * sum(rates)
    assert delivered == pytest.approx([3000 * rate / sum(rates) for rate in rates], abs=100)


def test_a_stall_costs_about_a_second():
    took, _ = simulate(lambda daemon, now: 1e6 if daemon == 0 and now > 5 else 0.01, 2)
    assert took < 5 + 20 + 1.5


def test_a_daemon_that_was_slow_gets_its_share_back():
    _, delivered = simulate(lambda daemon, now: 0.5 if daemon == 0 and now < 2 else 0.02, 2)
    assert delivered[0] > 1000
