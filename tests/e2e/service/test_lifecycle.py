"""Reloads, draining and the log."""

import contextlib
import itertools
import json
import os
import signal
import socket
import time
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import infeedd
from support import (
    PATIENCE_S,
    assert_mentions,
    digest,
    folder,
    free_port,
    http_get,
    metric,
    pipeline,
    serving_by_hand,
    synthetic,
    wait_until,
    write_config,
    write_files,
)


def pipelines(side=16, **settings):
    return {
        "p": pipeline(
            synthetic(100, (300, 300)), [{"random_resized_crop": side}], epochs="forever", **settings
        )
    }


@pytest.fixture
def start(tmp_path, socket_path):
    @contextlib.contextmanager
    def start(served, env=None, **settings):
        daemon = SimpleNamespace(address=f"unix:{socket_path}", metrics=free_port(), log=tmp_path / "log")
        flags = [
            "-c",
            write_config(tmp_path, served, **settings),
            "--listen",
            daemon.address,
            "--metrics",
            daemon.metrics,
        ]
        with (
            daemon.log.open("a") as log,
            serving_by_hand(
                *flags, ready_at=socket_path, stderr=log, env={**os.environ, **(env or {})}
            ) as process,
        ):
            daemon.process, daemon.open = (
                process,
                lambda name="p", **options: infeedd.Iterator(name, daemon.address, timeout=0, **options),
            )
            yield daemon

    return start


def take(batches, count):
    return digest(itertools.islice(batches, count))


def test_reloads_under_load_change_no_byte_of_a_running_stream(start, tmp_path, transport):
    with start(pipelines()) as daemon, daemon.open(transport=transport) as running:
        with daemon.open() as undisturbed:
            expected = [take(undisturbed, 10) for _ in range(4)]
        for reloads, part in enumerate(expected, 1):
            write_config(tmp_path, pipelines(side=16 + reloads, seed=reloads))
            daemon.process.send_signal(signal.SIGHUP)
            assert take(running, 10) == part
            wait_until(lambda wanted=reloads: metric(daemon.metrics, "infeedd_reloads_total") == wanted)
            with daemon.open() as fresh:
                assert next(fresh)["image"].shape[1] == 16 + reloads


def test_a_bad_file_changes_nothing(start, tmp_path):
    with start(pipelines()) as daemon:
        write_config(tmp_path, pipelines(side=32, sufle=True))
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: metric(daemon.metrics, "infeedd_last_reload_successful") == 0)
        with daemon.open() as batches:
            assert next(batches)["image"].shape[1] == 16
        write_config(tmp_path, pipelines(side=32), threads=7)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: metric(daemon.metrics, "infeedd_last_reload_successful") == 1)
    assert_mentions(daemon.log.read_text(), "config.yaml:", "sufle", "nothing has changed", "need a restart")


def test_a_stop_delivers_the_batches_under_way(start):
    with start(pipelines(), drain_timeout=3600) as daemon, daemon.open() as batches:
        wait_until(lambda: metric(daemon.metrics, "infeedd_batches_total") == 4)
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE_S) == 0
        assert [int(next(batches)["_id"][0]) for _ in range(4)] == [0, 8, 16, 24]
        with pytest.raises(infeedd.ConnectError):
            next(batches)


def test_a_draining_daemon_says_so_and_a_second_signal_ends_it(start):
    stuck = pipelines(side=1024, batch_size=16)
    with (
        start(stuck, drain_timeout=3600) as daemon,
        daemon.open(transport="grpc"),
        grpc.insecure_channel(daemon.address) as channel,
    ):
        watched = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watched).status == health_pb2.HealthCheckResponse.SERVING
        wait_until(lambda: metric(daemon.metrics, "infeedd_buffers", state="ready") == 3)
        daemon.process.terminate()
        assert next(watched).status == health_pb2.HealthCheckResponse.NOT_SERVING
        with pytest.raises(OSError, match="503"):
            http_get(daemon.metrics, "/readyz")
        with pytest.raises(infeedd.ConnectError, match="stopping"):
            daemon.open()


def test_no_moment_of_a_stop_is_fatal_to_another_signal(start):
    for _ in range(5):
        with start(pipelines()) as daemon:
            deadline = time.monotonic() + PATIENCE_S
            while daemon.process.returncode is None and time.monotonic() < deadline:
                daemon.process.terminate()
            assert daemon.process.returncode == 0


def test_a_client_that_has_stopped_reading_does_not_outlast_the_deadline(start):
    with (
        start(pipelines(side=1024, batch_size=16), drain_timeout=0.2) as daemon,
        daemon.open(transport="grpc"),
    ):
        wait_until(lambda: metric(daemon.metrics, "infeedd_buffers", state="ready") == 3)
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE_S) == 0


def test_systemd_hears_of_readiness_reloads_and_the_stop(start, socket_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{socket_path}.notify")
        systemd.settimeout(PATIENCE_S)

        def hear(word):
            while word not in systemd.recv(4096):
                pass

        with start(
            pipelines(), {"NOTIFY_SOCKET": f"{socket_path}.notify", "WATCHDOG_USEC": "4000000"}
        ) as daemon:
            for word in (b"EXTEND_TIMEOUT_USEC", b"READY=1", b"WATCHDOG=1", b"STATUS=Serving 0 streams"):
                hear(word)
            daemon.process.send_signal(signal.SIGHUP)
            hear(b"RELOADING=1")
            hear(b"READY=1")
            daemon.process.terminate()
            hear(b"STOPPING=1")
            assert daemon.process.wait(PATIENCE_S) == 0


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
def test_json_logs_keep_names_as_text_and_drop_repeats(start, tmp_path):
    files = {f'{i:03}"\n\x1b[31m.jpg': b"junk" for i in range(200)}
    source = folder(write_files(tmp_path / "data", files))
    bad = pipeline(source, ["decode_image", {"resize": 4}], on_error="mask", max_bad=1)
    with start({"p": bad}, log_format="json") as daemon, daemon.open() as batches:
        assert not any(batch["_valid"].any() for batch in batches)
        assert metric(daemon.metrics, "infeedd_bad_samples_total") == 200
        wait_until(lambda: "dropped 150 messages" in daemon.log.read_text())
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert all(set(line) == {"time", "level", "message"} for line in lines)
    warnings = [line["message"] for line in lines if line["level"] == "warning"]
    assert len(warnings) == 51
    assert all('"\\x0a\\x1b[31m.jpg' in message for message in warnings)


def test_lines_for_the_journal_start_with_their_priority(start, tmp_path):
    (tmp_path / "log").touch()
    status = (tmp_path / "log").stat()
    with start(pipelines(), {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}) as daemon:
        daemon.open().close()
    assert "\n<6>ready on unix:" in daemon.log.read_text()
