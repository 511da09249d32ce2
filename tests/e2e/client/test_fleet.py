"""One iterator on several daemons."""

import contextlib
import itertools
import os
import signal
import socket
import threading

import pytest
import trustme

import infeedd
from support import (
    PATIENCE_S,
    assert_mentions,
    digest,
    encoded,
    folder,
    free_port,
    is_asleep,
    metric,
    picture,
    pipeline,
    python,
    read_all,
    serving,
    synthetic,
    take,
    wait_until,
    write_files,
)

PIPELINES = {"p": pipeline(synthetic(100), ["random_flip"], shuffle=True, epochs=8)}
OTHER = {"p": pipeline(synthetic(100), shuffle=True, epochs=8)}


@pytest.fixture(autouse=True)
def wait_for_every_daemon(monkeypatch):
    """Or a busy machine would decide which daemons are there at the start."""
    monkeypatch.setattr(infeedd.fleet, "_AGREEMENT_S", PATIENCE_S)


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(pipelines=PIPELINES, settings=None, **options):
            metrics = free_port()
            config = {"pipelines": pipelines, **(settings or {})}
            daemon = stack.enter_context(infeedd.Daemon(config, threads=1, metrics=metrics, **options))
            daemon.served = lambda: metric(metrics, "infeedd_batches_total")
            daemon.idle_seconds = lambda: metric(metrics, "infeedd_daemon_wait_seconds_total")
            return daemon

        yield start


@pytest.fixture(scope="module")
def expected():
    with serving(PIPELINES) as daemon:
        return read_all(daemon, "p")


class Records(list):
    failed_lookups = 0


@pytest.fixture
def records(monkeypatch):
    """The IP addresses of pool.test. No name server is asked."""
    hosts, real = Records(), socket.getaddrinfo

    def look_up(host, port, *arguments, **options):
        if host != "pool.test":
            return real(host, port, *arguments, **options)
        if not hosts:
            hosts.failed_lookups += 1
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [entry for number in hosts for entry in real(number, port, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(infeedd.resolver, "LOOKUP_INTERVAL_S", 0.02)
    monkeypatch.setattr(infeedd.resolver, "_LOOKUP_SHARE", 1)
    return hosts


def across(daemons, **options):
    return infeedd.Iterator("p", [daemon.address for daemon in daemons], **{"timeout": 0, **options})


def read_until(batches, condition):
    wait_until(lambda: next(batches) and condition())


def fleet_threads():
    return [
        t
        for t in threading.enumerate()
        if t.name.startswith("infeedd-")
        and t.name not in ("infeedd-call", "infeedd-probe")
        and t.name != "infeedd-log"
    ]


@contextlib.contextmanager
def frozen(*daemons):
    for daemon in daemons:
        os.kill(daemon.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    try:
        yield
    finally:
        for daemon in daemons:
            os.kill(daemon.pid, signal.SIGCONT)


def test_every_daemon_works_and_the_bytes_are_those_of_one(start, expected, transport, caplog):
    daemons = [start() for _ in range(3)]
    with across(daemons, transport=transport) as batches:
        assert batches.transport == transport
        assert digest(list(batches)) == digest(expected)
    assert all(daemon.served() for daemon in daemons)
    assert not caplog.records


def test_commas_in_the_environment_and_states_and_reset(start, expected, monkeypatch):
    monkeypatch.setenv("INFEEDD_ADDRESS", f"{start().address}, {start().address}")
    with infeedd.Iterator("p") as batches:
        take(batches, 7)
        state = batches.get_state()
        batches.reset()
        assert digest(batches) == digest(expected)
    with infeedd.Iterator("p", state=state) as batches:
        assert digest(batches) == digest(expected[7:])
    with infeedd.Iterator("p", state=state, batch_size=5) as batches:
        assert next(batches)["_id"].tolist() == expected[7]["_id"][:5].tolist()


@pytest.mark.parametrize("address", [[], [3], "unix:a,", ["unix:a", "nonsense"], 7470])
def test_bad_addresses_are_refused(address):
    with pytest.raises(infeedd.InvalidArgumentError):
        infeedd.Iterator("p", address, timeout=0)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_dead_daemons_steps_go_to_the_others(start, expected, transport, how, caplog):
    daemons = [start() for _ in range(3)]
    with across(daemons, transport=transport) as batches:
        taken = take(batches, 10)
        os.kill(daemons[0].pid, how)
        wait_until(lambda: daemons[0].returncode is not None)
        assert digest([*taken, *batches]) == digest(expected)
    (record,) = caplog.records
    assert_mentions(record.getMessage(), daemons[0].address)


def test_a_stalled_daemons_steps_go_to_the_others_and_it_returns(start, expected, transport):
    stalled, other = start(), start()
    with across([stalled, other], transport=transport, epochs="forever") as batches:
        taken = take(batches, 10)
        with frozen(stalled):
            taken += take(batches, 80)
        assert digest(taken) == digest(expected[:90])
        before = stalled.served()
        read_until(batches, lambda: stalled.served() > before + 10)


def test_a_daemon_that_is_frozen_from_the_start_is_passed_over(start, expected, monkeypatch):
    monkeypatch.undo()  # The real wait for it must end.
    stalled, other = start(), start()
    with frozen(stalled):
        with across([stalled, other]) as batches:
            assert digest(batches) == digest(expected)
        wait_until(lambda: not fleet_threads())


def test_a_daemon_that_comes_up_joins_and_can_carry_on_alone(start, expected, socket_path):
    first = start()
    with infeedd.Iterator("p", [first.address, socket_path], timeout=PATIENCE_S) as batches:
        taken = take(batches, 10)
        first.close()
        second = start(listen=str(socket_path))
        assert digest([*taken, *batches]) == digest(expected)
        assert second.served()


def test_with_no_daemon_left_the_error_names_them_and_no_step_is_lost(start, expected, socket_path):
    daemons = [start(listen=str(socket_path)), start()]
    with infeedd.Iterator("p", [socket_path, daemons[1].address], timeout=0) as batches:
        taken = take(batches, 3)
        for daemon in daemons:
            daemon.close()
        with pytest.raises(infeedd.ConnectError) as failure:
            taken.extend(batches)
        assert_mentions(failure.value, socket_path, daemons[1].address)
        start(listen=str(socket_path))
        assert digest([*taken, *batches]) == digest(expected)


def test_daemons_that_disagree_at_the_start_are_an_error(start):
    with pytest.raises(infeedd.PipelineChangedError, match=r"disagree.*pipeline_hash"):
        across([start(), start(OTHER)])


def test_a_newcomer_with_another_pipeline_is_refused(start, socket_path, caplog):
    with infeedd.Iterator("p", [start().address, socket_path], epochs="forever") as batches:
        stranger = start(OTHER, listen=str(socket_path))
        read_until(batches, lambda: "pipeline_hash" in caplog.text)
        assert caplog.records[-1].levelname == "ERROR"
        assert stranger.served() == 0


def test_a_refusal_by_all_is_raised_at_once(start, socket_path):
    with pytest.raises(infeedd.NotFoundError):
        infeedd.Iterator("missing", [socket_path, start().address])


def test_bad_data_is_raised_at_its_own_step(start, tmp_path):
    files = {f"a/{i:02}.jpg": encoded(picture(i, 8, 8)) for i in range(20)}
    write_files(tmp_path, {**files, "a/09.jpg": b"not an image"})
    pipelines = {"p": pipeline(folder(tmp_path), ["decode_image", {"resize": [8, 8]}], batch_size=1)}
    with across([start(pipelines), start(pipelines)]) as batches:
        assert [batch["_id"][0] for batch in take(batches, 9)] == list(range(9))
        for _ in range(2):
            with pytest.raises(infeedd.DataLossError, match=r"09\.jpg"):
                next(batches)


def test_one_healthy_daemon_makes_up_for_many_with_stale_files(start, tmp_path):
    files = {f"a/{i:02}.jpg": encoded(picture(i, 8, 8)) for i in range(20)}
    copies = [write_files(tmp_path / name, files) for name in "wxyz"]
    daemons = [
        start({"p": pipeline(folder(copy), ["decode_image", {"resize": 8}], batch_size=1)}) for copy in copies
    ]
    for copy, name in itertools.product(copies[:-1], files):
        (copy / name).unlink()
    for _ in range(5):
        with across(daemons) as batches:
            assert [batch["_id"][0] for batch in batches] == list(range(20))


def test_a_storage_fault_is_an_error_only_if_others_have_it_too(start, tmp_path):
    files = {f"a/{i:02}.jpg": encoded(picture(i, 8, 8)) for i in range(20)}
    copies = [write_files(tmp_path / name, files) for name in "xy"]
    transforms = ["decode_image", {"resize": [8, 8]}]
    daemons = [start({"p": pipeline(folder(copy), transforms, batch_size=1)}) for copy in copies]
    for name in files:
        (copies[0] / name).unlink()
    with across(daemons) as batches:
        assert [batch["_id"][0] for batch in batches] == list(range(20))
    daemons[1] = start({"p": pipeline(folder(copies[1]), transforms, batch_size=1)})
    for name in files:
        (copies[1] / name).unlink()
    with across(daemons) as batches, pytest.raises(infeedd.AbortedError):
        next(batches)


def test_a_paused_trainer_stops_production(start, transport):
    daemons = [start(), start()]
    with across(daemons, epochs="forever", transport=transport) as batches:
        take(batches, 5)
        wait_until(lambda: sum(daemon.served() for daemon in daemons) > 5)
        for daemon in daemons:
            rested = daemon.idle_seconds() + 0.15
            wait_until(lambda daemon=daemon, rested=rested: daemon.idle_seconds() > rested)
        # Four steps a daemon, each of which a stall may have doubled.
        assert sum(daemon.served() for daemon in daemons) <= 5 + 2 * 8


def test_a_forgotten_iterator_leaves_no_threads(start):
    batches = across([start(), start()])
    next(batches)
    assert fleet_threads()
    del batches
    wait_until(lambda: not fleet_threads())


def test_ctrl_c_costs_no_step(start, expected):
    script = """
import signal, sys, infeedd
batches = infeedd.Iterator("p", sys.argv[1:])
signal.signal(signal.SIGINT, signal.default_int_handler)
ids = []
try:
    print("open")
    input()
    print("reading")
    for batch in batches:
        ids.append(int(batch["_id"][0]))
except KeyboardInterrupt:
    print("interrupted")
print(ids + [int(batch["_id"][0]) for batch in batches])
"""
    daemons = [start(), start()]
    with python(script, *(daemon.address for daemon in daemons)) as process:
        assert process.stdout.readline() == "open\n"
        with frozen(*daemons):
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "reading\n"
            wait_until(lambda: is_asleep(process.pid))
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
        assert process.stdout.readline() == f"{[int(batch['_id'][0]) for batch in expected]}\n"
        assert process.wait(PATIENCE_S) == 0


def test_a_name_is_followed_as_daemons_come_and_go(start, records):
    port = free_port().split(":")[1]
    daemons = [start(listen=f"127.0.0.{number}:{port}") for number in (1, 2, 3)]
    records[:] = ["127.0.0.1", "127.0.0.2"]
    with infeedd.Iterator("p", f"pool.test:{port}", epochs="forever", timeout=0) as batches:
        read_until(batches, lambda: daemons[0].served() and daemons[1].served())
        records.clear()
        wait_until(lambda: records.failed_lookups > 1)
        assert len(take(batches, 20)) == 20
        records[:] = ["127.0.0.2", "127.0.0.3"]
        read_until(batches, daemons[2].served)
        daemons[0].close()
        read_until(batches, lambda: not any("127.0.0.1" in thread.name for thread in fleet_threads()))


def test_a_name_with_one_daemon_needs_no_threads_until_it_has_more(start, records):
    port = free_port().split(":")[1]
    daemons = [start(listen=f"127.0.0.{number}:{port}") for number in (1, 2)]
    records[:] = ["127.0.0.1"]
    wait_until(lambda: not fleet_threads())
    with infeedd.Iterator("p", f"pool.test:{port}", epochs="forever", timeout=0) as batches:
        assert len(take(batches, 20)) == 20
        assert not fleet_threads()
        records.append("127.0.0.2")
        read_until(batches, daemons[1].served)


def test_both_ip_versions_of_one_host_are_one_daemon(start, records, expected, caplog):
    address = free_port()
    start(listen=address)
    records[:] = ["::1", "127.0.0.1"]
    assert infeedd.resolver.Resolver("pool.test:1").only_daemon()
    wait_until(lambda: not fleet_threads())
    with infeedd.Iterator("p", address.replace("127.0.0.1", "localhost"), timeout=0) as batches:
        assert batches.transport == "shm"
        assert not fleet_threads()
        assert digest(batches) == digest(expected)
    assert not caplog.records


def test_tls_verifies_the_name_and_not_its_numbers(start, records, expected, tmp_path, caplog):
    authority, port = trustme.CA(), free_port().split(":")[1]
    authority.cert_pem.write_to_path(tmp_path / "ca")
    daemons = []
    for number, name in {"127.0.0.1": "pool.test", "127.0.0.2": "127.0.0.2"}.items():
        issued, files = authority.issue_cert(name), {"certificate": tmp_path / name, "key": tmp_path / "key"}
        issued.cert_chain_pems[0].write_to_path(files["certificate"])
        issued.private_key_pem.write_to_path(files["key"])
        daemons.append(start(settings={"tls": files}, listen=f"{number}:{port}"))
        records.append(number)
    with infeedd.Iterator("p", f"pool.test:{port}", tls=infeedd.Tls(tmp_path / "ca"), timeout=0) as batches:
        assert digest(batches) == digest(expected)
    assert daemons[1].served() == 0
    assert_mentions(caplog.text, f"without infeedd at 127.0.0.2:{port}")
