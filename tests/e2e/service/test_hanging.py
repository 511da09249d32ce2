"""Storage that hangs stops its own pipeline and no other."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import support
from store import Store
from support import PATIENCE_S, digest, metric, pipeline, read_all, wait_until


@pytest.fixture
def pipelines(tmp_path, monkeypatch):
    mock = Path(__file__).with_name("hanging_storage.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "mock.so", mock], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "mock.so"))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    monkeypatch.setenv("HANG_SWITCH", str(tmp_path / "switch"))
    monkeypatch.setenv("HANG_FIFO", str(tmp_path / "fifo"))
    files = {f"a/{i}.jpg": support.encoded(support.picture(i, 8, 8)) for i in range(64)}
    return {
        name: pipeline(
            support.folder(support.write_files(tmp_path / name, files)), ["decode_image"], batch_size=32
        )
        for name in ("hanging", "healthy")
    }


@pytest.fixture
def background():
    executor = ThreadPoolExecutor(2)
    yield executor
    executor.shutdown(wait=False)


def write_records(path):
    """Large enough that loading the pipeline does not bring them all into the cache."""
    image = support.encoded(support.picture(0, 8, 8))
    support.write_tfrecord(path, [{"image": image, "padding": bytes(100_000)}] * 64)


def await_stall(metrics):
    wait_until(lambda: metric(metrics, "infeedd_stalled_reads", pipeline="hanging") > 0)


def ask_and_leave(daemon):
    """Another process, which waits for its first batch until the block ends."""
    return support.python(
        "import infeedd, sys; next(infeedd.Iterator('hanging', sys.argv[1]))", daemon.address
    )


@pytest.mark.parametrize(
    ("call", "io", "threads"),
    [("open", "auto", 1), ("pread", "pread", 1), ("pread", "pread", 4), ("ring", "auto", 1)],
)
def test_a_disk_that_hangs_stops_neither_others_nor_a_stop(
    pipelines, background, tmp_path, monkeypatch, call, io, threads
):
    monkeypatch.setenv("HANG_CALL", call)
    metrics = support.free_port()
    with support.serving(pipelines, io=io, threads=threads, overrides={"metrics": metrics}) as daemon:
        if call == "ring" and 'io="uring"' not in support.http_get(metrics, "/metrics"):
            pytest.skip("io_uring does not work here")
        expected = digest(read_all(daemon, "healthy"))
        os.mkfifo(tmp_path / ("fifo" if call == "ring" else "switch"))
        for _ in range(2):
            with ask_and_leave(daemon):
                wait_until(
                    lambda: metric(metrics, "infeedd_buffers", pipeline="hanging", state="filling") > 0
                )
                assert digest(background.submit(read_all, daemon, "healthy").result(PATIENCE_S)) == expected
                await_stall(metrics)
            wait_until(lambda: metric(metrics, "infeedd_streams") == 0)
        assert metric(metrics, "infeedd_stalled_reads") <= (16 if call == "ring" else 2 * threads - 1)
        assert metric(metrics, "infeedd_stalled_reads", pipeline="healthy") == 0
        # The closed streams' slots are given back.
        wait_until(lambda: "memfd:" not in Path(f"/proc/{daemon.pid}/maps").read_text())


def test_rows_behind_a_blocked_call_are_made_elsewhere_and_all_recovers(
    pipelines, background, tmp_path, monkeypatch
):
    monkeypatch.setenv("HANG_CALL", "open")
    write_records(tmp_path / "records")
    metrics = support.free_port()
    with Store(tmp_path) as store:
        pipelines["web"] = pipeline(store.source("web", "records"), ["decode_image"], batch_size=8)
        settings = {"metrics": metrics, "cache_folder": tmp_path / "cache"}
        with support.serving(pipelines, threads=1, overrides=settings) as daemon:
            expected = read_all(daemon, "healthy")
            store.hangs = True
            web = background.submit(read_all, daemon, "web")
            wait_until(lambda: metric(metrics, "infeedd_buffers", pipeline="web", state="filling") > 0)
            (tmp_path / "switch").touch()
            hanging = background.submit(read_all, daemon, "hanging")
            await_stall(metrics)
            store.hangs = False
            assert (web.result(PATIENCE_S)[0]["image"] == expected[0]["image"][:1]).all()
            wait_until(
                lambda: "/hanging/a/" in support.run("status", "--address", daemon.address).stdout, 0.3
            )
            (tmp_path / "switch").unlink()
            assert digest(hanging.result(PATIENCE_S)) == digest(expected)
            wait_until(lambda: metric(metrics, "infeedd_stalled_reads") == 0)


def test_a_server_that_hangs_stops_no_other_pipeline(pipelines, background, tmp_path):
    write_records(tmp_path / "records")
    metrics = support.free_port()
    with Store(tmp_path) as store:
        pipelines["hanging"] = pipeline(store.source("web", "records"), ["decode_image"], batch_size=32)
        settings = {"metrics": metrics, "cache_folder": tmp_path / "cache"}
        with support.serving(pipelines, threads=2, overrides=settings) as daemon:
            store.hangs = True
            hanging = background.submit(read_all, daemon, "hanging")
            wait_until(lambda: metric(metrics, "infeedd_buffers", pipeline="hanging", state="filling") > 0)
            healthy = background.submit(read_all, daemon, "healthy").result(PATIENCE_S)
            await_stall(metrics)
            store.hangs = False
            assert (support.joined(hanging.result(PATIENCE_S)) == support.joined(healthy)).all()
