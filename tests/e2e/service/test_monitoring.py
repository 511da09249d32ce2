"""The verdicts, the status command and page, and the standard gRPC services."""

import contextlib
import html
import os
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import infeedd
from infeedd.v1 import infeed_pb2
from support import (
    PATIENCE_S,
    assert_mentions,
    connect,
    free_port,
    http_get,
    metric,
    pipeline,
    read_all,
    run,
    serving,
    synthetic,
    wait_until,
)

NASTY = '<script>a</script>"\\\n'
PIPELINES = {
    "light": pipeline(synthetic(1000, (64, 64)), epochs="forever"),
    NASTY: pipeline(synthetic()),
}


@pytest.fixture(scope="module")
def monitored():
    metrics, tcp = free_port(), free_port()
    with serving(PIPELINES, metrics=metrics, listen=tcp) as daemon:
        daemon.metrics, daemon.tcp = metrics, tcp
        yield daemon


@contextlib.contextmanager
def consuming(batches, step_seconds=0.0):
    """A trainer on a thread of its own, so that the time it takes to look at it does not slow it down."""
    done = threading.Event()

    def train():
        while not done.wait(step_seconds):
            next(batches)

    with batches, ThreadPoolExecutor(1) as pool:
        trainer = pool.submit(train)
        try:
            yield
        finally:
            done.set()
            trainer.result()


def status_once_bound_by(daemon, verdict):
    outputs = []

    def is_bound():
        outputs.append(run("status", "--address", daemon.address).stdout)
        print(outputs[-1])
        return f"Bound by {verdict}." in outputs[-1]

    wait_until(is_bound, pause=0.5)
    return outputs[-1]


def photo_pipeline(photos):
    steps = ["decode_image", {"resize": {"size": 8, "method": "nearest"}}]
    return {"p": pipeline(photos.source, steps, feature="image/encoded", epochs="forever", batch_size=128)}


def test_a_slow_trainer_is_named(monitored, transport):
    def waited(side):
        return metric(monitored.metrics, f"infeedd_{side}_wait_seconds_total")

    wait_until(lambda: metric(monitored.metrics, "infeedd_streams") == 0)
    client, daemon = waited("client"), waited("daemon")
    with consuming(connect(monitored, "light", transport=transport), step_seconds=0.05):
        output = status_once_bound_by(monitored, "trainer")
        assert_mentions(output, f"light for process {os.getpid()}", "keeps up")
        wait_until(lambda: metric(monitored.metrics, "infeedd_streams_bound", by="trainer") == 1)
        wait_until(lambda: "Bound by trainer" in http_get(monitored.metrics, "/"))
        assert_mentions(http_get(monitored.metrics, "/"), "<polyline points='6")
        wait_until(lambda: 0 < waited("client") - client < waited("daemon") - daemon)


def test_the_dearest_stage_is_named(photos):
    with serving(photo_pipeline(photos), threads=1) as daemon, consuming(connect(daemon, "p")):
        assert "more CPUs" in status_once_bound_by(daemon, "cpu (decode)")


def test_slow_storage_is_named(photos, tmp_path, monkeypatch):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", tmp_path / "slow.so", Path(__file__).parents[1] / "slow_storage.c"],
        check=True,
    )
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "slow.so"))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    with serving(photo_pipeline(photos), io="pread") as daemon, consuming(connect(daemon, "p", batch_size=8)):
        assert "faster storage" in status_once_bound_by(daemon, "storage")


@contextlib.contextmanager
def slow_link(target):
    """Relays one connection at under 2 MB a second."""

    def copy(source, destination):
        with contextlib.suppress(OSError):
            while data := source.recv(16384):
                destination.sendall(data)
                time.sleep(len(data) / 2e6)

    def relay():
        with listener.accept()[0] as near, socket.create_connection(target.split(":")) as far:
            threading.Thread(target=copy, args=(far, near), daemon=True).start()
            copy(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_slow_link_is_named(monitored):
    with (
        slow_link(monitored.tcp) as address,
        consuming(infeedd.Iterator("light", address, transport="grpc", timeout=0)),
    ):
        assert "shared memory" in status_once_bound_by(monitored, "transport")


def test_names_stay_text(monitored):
    with connect(monitored, NASTY):
        page, metrics = http_get(monitored.metrics, "/"), http_get(monitored.metrics, "/metrics")
        status = run("status", "--address", monitored.address).stdout
    assert "<script" not in page
    assert html.unescape(page).count('<script>a</script>"\\\\x0a') == 2
    assert 'infeedd_streams{pipeline="<script>a</script>\\"\\\\\\n"} 1\n' in metrics
    assert '</script>"\\\\x0a for process' in status


def test_the_latency_histogram_counts_every_batch():
    metrics = free_port()
    with serving({"p": pipeline(synthetic(40))}, metrics=metrics) as daemon:
        read_all(daemon, "p")
        text = http_get(metrics, "/metrics")
    counts = [
        int(count)
        for count in re.findall(r"^infeedd_batch_latency_seconds_(?:bucket|count)\S+ (\d+)$", text, re.M)
    ]
    assert counts == sorted(counts)
    assert counts[-2:] == [5, 5]
    assert_mentions(
        text, f'infeedd_build_info{{version="{infeedd.__version__}"', "process_resident_memory_bytes"
    )


def test_status_without_a_daemon_names_the_address(socket_path):
    result = run("status", "--address", socket_path)
    assert result.returncode == 1
    assert str(socket_path) in result.stderr


@pytest.fixture
def channel(monitored):
    with grpc.insecure_channel(monitored.address, [("grpc.default_authority", "localhost")]) as opened:
        yield opened


def test_health_and_reflection_answer_stock_clients(channel):
    check = health_pb2_grpc.HealthStub(channel).Check
    for service in ("", "infeedd.v1.Infeed"):
        assert (
            check(health_pb2.HealthCheckRequest(service=service)).status
            == health_pb2.HealthCheckResponse.SERVING
        )
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        check(health_pb2.HealthCheckRequest(service="other"))
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"infeedd.v1.Infeed", "grpc.health.v1.Health"} <= set(database.get_services())
    methods = DescriptorPool(database).FindServiceByName("infeedd.v1.Infeed").methods
    assert [method.name for method in methods] == ["Read", "Stream", "Status"]
    with pytest.raises(KeyError):
        DescriptorPool(database).FindServiceByName("no.Such")


def test_bad_requests_are_refused_while_a_stream_goes_on(monitored, channel):
    call, silence = channel.stream_stream("/infeedd.v1.Infeed/Stream"), threading.Event()
    with connect(monitored, "light") as batches, contextlib.ExitStack() as stack:
        stack.callback(silence.set)
        silent_call = call(iter(silence.wait, True))
        trickles = [
            stack.enter_context(socket.create_connection(monitored.metrics.split(":"), PATIENCE_S))
            for _ in range(150)
        ]
        for request, status in [(b"\xff" * 9, "INVALID_ARGUMENT"), (bytes(2 << 20), "RESOURCE_EXHAUSTED")]:
            with pytest.raises(grpc.RpcError, match=status):
                next(call(iter([request])))
        for request, status in [
            (b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999999\r\n\r\n", b" 405 "),
            (b"GET /" + b"a" * 16384, b" 414 "),
        ]:
            with socket.create_connection(monitored.metrics.split(":"), PATIENCE_S) as connection:
                connection.sendall(request)
                assert status in connection.recv(100)

        def trickle_is_cut_off():
            assert next(batches)["_valid"].all()
            with contextlib.suppress(OSError):
                return not trickles[-1].send(b"G")
            return True

        assert http_get(monitored.metrics, "/readyz") == "ok\n"
        wait_until(trickle_is_cut_off)
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            next(silent_call)


def test_a_token_works_once_and_only_for_its_own_stream(monitored, channel):
    def redeem(token):
        with socket.socket(socket.AF_UNIX) as handover:
            handover.connect(monitored.address.removeprefix("unix:") + ".shm")
            handover.sendall(token)
            descriptors = socket.recv_fds(handover, 1, 1)[1]
        sizes = [os.fstat(descriptor).st_size for descriptor in descriptors]
        list(map(os.close, descriptors))
        return sizes

    done = threading.Event()

    def offer(slots):
        def requests():
            yield infeed_pb2.StreamRequest(
                open={"pipeline": "light", "shared_memory": True, "slot_count": slots}
            ).SerializeToString()
            done.wait()

        replies = channel.stream_stream("/infeedd.v1.Infeed/Stream")(requests())
        return replies, infeed_pb2.Reply.FromString(next(replies)).opened.shared_memory

    offers = [offer(slots) for slots in (1, 2, 3)]
    assert redeem(bytes(16)) == []
    assert redeem(offers[1][1].token) == [2 * offers[1][1].slot_stride]
    assert redeem(offers[1][1].token) == []
    done.set()
    assert list(offers[0][0]) == []
    assert redeem(offers[0][1].token) == []
