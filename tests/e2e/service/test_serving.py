"""The daemon as a service: addresses, many clients, memory, monitoring and signals."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import infeedd
from support import (
    PATIENCE_S,
    assert_mentions,
    connect,
    digest,
    free_port,
    http_get,
    joined,
    metric,
    pipeline,
    python,
    read_all,
    run,
    running,
    serving,
    serving_by_hand,
    synthetic,
    wait_until,
    write_config,
)

PIPELINES = {
    "small": pipeline(synthetic(200), [{"cast": "int16"}], shuffle=True),
    "endless": pipeline(synthetic(1000, (256, 256)), epochs="forever"),
}


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, PIPELINES, metrics="off")


@pytest.fixture
def monitored():
    """A daemon and the address of its metrics."""
    metrics = free_port()
    with serving(PIPELINES, metrics=metrics, threads=2) as daemon:
        yield daemon, metrics


def test_tcp_and_unix_sockets_give_the_same_batches(transport):
    address = free_port()
    with (
        serving(PIPELINES, listen=address) as daemon,
        infeedd.Iterator("small", address, transport=transport, timeout=0) as over_tcp,
    ):
        assert over_tcp.transport == transport
        assert digest(over_tcp) == digest(read_all(daemon, "small"))


def test_daemon_and_client_honour_the_environment(config, socket_path, monkeypatch):
    monkeypatch.setenv("INFEEDD_ADDRESS", f"unix:{socket_path}")
    with serving_by_hand("-c", config, ready_at=socket_path), infeedd.Iterator("small", timeout=0) as batches:
        assert batches.num_samples == 200


def test_unknown_pipeline_lists_the_others():
    with serving(PIPELINES) as daemon, pytest.raises(infeedd.NotFoundError) as refusal:
        connect(daemon, "trian")
    assert_mentions(refusal.value, "trian", "small", "endless")


@pytest.mark.parametrize("flag", ["--listen", "--metrics"])
def test_address_in_use(config, socket_path, flag):
    # With SO_REUSEPORT on both sides, the port would be shared silently.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as occupant:
        address = f"127.0.0.1:{occupant.getsockname()[1]}"
        result = run("serve", "-c", config, "--listen", f"unix:{socket_path}", flag, address)
    assert result.returncode == 1
    assert_mentions(result.stderr, address)


def test_second_daemon_leaves_the_first_alone(config):
    with running(config) as first:
        result = run("serve", "-c", config, "--listen", first.address)
        assert result.returncode == 1
        assert_mentions(result.stderr, first.address.removeprefix("unix:"))
        assert len(read_all(first, "small", transport="shm")) == 25


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_clean_exit_with_a_stalled_client(config, socket_path, signal_number, transport):
    with (
        serving_by_hand("-c", config, "--listen", f"unix:{socket_path}", ready_at=socket_path) as process,
        infeedd.Iterator("endless", socket_path, transport=transport, timeout=0) as batches,
    ):
        held = next(batches)
        before = digest([held])
        process.send_signal(signal_number)
        assert process.wait(PATIENCE_S) == 0
        assert not os.path.exists(socket_path)
        assert digest([held]) == before


def test_many_clients_at_once():
    pipelines = {f"p{i}": pipeline(synthetic(300 + i), shuffle=True, seed=i) for i in range(3)}
    jobs = [(name, transport) for name in pipelines for transport in ("shm", "shm", "grpc")]
    with serving(pipelines, threads=4) as daemon, ThreadPoolExecutor(len(jobs)) as pool:
        alone = {name: digest(read_all(daemon, name)) for name in pipelines}
        together = pool.map(lambda job: digest(read_all(daemon, job[0], transport=job[1])), jobs)
        assert list(together) == [alone[name] for name, _ in jobs]


def test_stalled_client_stops_its_production_and_nobody_elses(monitored, transport):
    daemon, metrics = monitored
    with connect(daemon, "endless", transport=transport, batch_size=32) as stalled:
        next(stalled)
        # Far more work than the stalled stream has asked for, so it has had every chance to run ahead.
        with connect(daemon, "small", epochs=20) as other:
            assert sum(1 for _ in other) == 500
        assert metric(metrics, "infeedd_batches_total", pipeline="endless") <= 12
        assert joined([next(stalled)]).tolist() == list(range(32, 64))


def test_killed_clients_memory_is_freed(monitored, transport):
    daemon, metrics = monitored
    idle = metric(metrics, "infeedd_memory_used_bytes")
    script = """
import infeedd, sys
batches = infeedd.Iterator("endless", sys.argv[1], transport=sys.argv[2], batch_size=64)
held = next(batches)
print("holding")
sys.stdin.read()
"""
    batch_bytes = 64 * 256 * 256 * 3
    with python(script, daemon.address, transport) as client:
        assert client.stdout.readline() == "holding\n"
        assert metric(metrics, "infeedd_streams") == 1
        assert metric(metrics, "infeedd_memory_used_bytes") >= idle + 2 * batch_bytes
    wait_until(lambda: metric(metrics, "infeedd_streams") == 0)
    wait_until(lambda: metric(metrics, "infeedd_memory_used_bytes") == idle)


def test_stream_over_the_memory_limit_is_refused():
    with running({"memory_limit": "128MiB", "pipelines": PIPELINES}) as daemon:
        with pytest.raises(infeedd.ResourceExhaustedError, match=r"\d"):
            connect(daemon, "endless", batch_size=1024)
        assert len(read_all(daemon, "small")) == 25


def test_metrics_count_what_was_served(monitored):
    daemon, metrics = monitored
    assert http_get(metrics, "/healthz")
    read_all(daemon, "small", batch_size=64)
    assert metric(metrics, "infeedd_batches_total", pipeline="small") == 4
    assert metric(metrics, "infeedd_samples_total", pipeline="small") == 200
    assert metric(metrics, "infeedd_samples_total", pipeline="endless") == 0
    assert metric(metrics, "infeedd_bad_samples_total", pipeline="small") == 0
    assert metric(metrics, "infeedd_stage_seconds_total", pipeline="small", stage="layout") > 0
    with pytest.raises(OSError, match="404"):
        http_get(metrics, "/nothing")
