"""Fails the daemon's first allocation or read, then its second, and so on through a whole stream."""

import contextlib
import enum
import gzip
import itertools
import json
import logging
import os
import resource
import select
import signal
import socket
import sys
import threading
from types import SimpleNamespace

import grpc
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import infeedd
import support
from every_source import write_sources
from infeedd import call
from mixed_recipes import mixed_recipes
from store import Store
from support import (
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    free_port,
    metric,
    picture,
    pipeline,
    read_all,
    running,
    serving,
    synthetic,
    tfrecord,
    wait_until,
)

FAULTY = f"{support.PROGRAM}-faulty"
# As in tests/reliability/faults.c.
Fault = enum.IntEnum("Fault", "NO_MEMORY READ_FAILS READ_ENDS READ_IS_SHORT READ_IS_INTERRUPTED READ_HANGS")
HARMLESS = {Fault.READ_IS_SHORT, Fault.READ_IS_INTERRUPTED}
PYTHON = {"executable": sys.executable, "path": str(support.ROOT / "tests/e2e")}
MIXED = ["clips", "table", "columns", "yolo"]
RECIPE = [
    "decode_image",
    {"random_resized_crop": {"size": 16, "area": [0.05, 0.2]}},
    {"pad": [[0, 0], [1, 1], [1, 1], [0, 0]]},
    *support.TRAIN_TRANSFORMS[3:],
]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """The fault, the first call that has it, the first that does not again, and the calls so far."""
    monkeypatch.setenv("INFEEDD_BIN", FAULTY)
    monkeypatch.setenv("INFEEDD_FAULT_PLAN", str(tmp_path / "plan"))
    monkeypatch.setattr(support, "PROGRAM", FAULTY)
    return np.memmap(tmp_path / "plan", np.int64, "w+", shape=4)


def sweep(plan, fault, length=1):
    """Each round has the fault one call later, until a round ends before that call."""
    for first in itertools.count():
        plan[1:] = first, first + length, 0
        plan[0] = fault
        yield first
        plan[0] = 0
        if plan[3] <= first:
            assert first > 0, "the fault never struck"
            return


def write_coco(root, count):
    """The last image has more annotations than a record has parts, so that the rest are read later."""
    images = [{"id": i, "file_name": f"{i}.jpg", "width": 130, "height": 90} for i in range(count)]
    shape = {"category_id": 1, "segmentation": [[0, 0, 130, 0, 60, 90]]}
    owners = [0] + [count - 1] * 16
    annotations = [{"image_id": i, "bbox": [n, 0, 130 - n, 90], **shape} for n, i in enumerate(owners)]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "a"}]}
    (root / "coco.json").write_text(json.dumps(content))
    return {"format": "coco", "path": str(root / "coco.json"), "images": str(root / "photos/a")}


def write_parquet(root, files):
    """The images are read inside Snappy data, but for one that is a path, and the boxes from a copy."""
    images = [{"bytes": file if i else None, "path": f"photos/a/{i}.jpg"} for i, file in enumerate(files)]
    boxes = [[[n, 0, 130 - n, 90] for n in range(i)] for i in range(len(files))]
    names = {"label": {"_type": "ClassLabel", "names": list("abcdef")}}
    table = pa.table(
        {"image": images, "label": range(len(files)), "bbox": boxes},
        metadata={"huggingface": json.dumps({"info": {"features": names}})},
    )
    pq.write_table(table, root / "a.parquet")
    return {"format": "parquet", "path": str(root / "a.parquet")}


def add_objects(pipelines):
    decode = {"decode_boxes": {"format": "xywh", "unit": "pixels"}}
    pad = {"pad_to": {"size": 2, "truncate": True}}
    for name in ("coco", "parquet"):
        pipelines[name]["fields"]["bbox"] = {"follows": "image", "transforms": [decode, pad]}
    masks = {"follows": "bbox", "transforms": ["decode_instances", {"crop_to_boxes": 4}, pad]}
    pipelines["coco"]["fields"] |= {"label": {"follows": "bbox", "transforms": [pad]}, "segmentation": masks}
    # A sweep's time grows with the square of its calls, so those of allocations take only two samples.
    for name in ("coco", "parquet"):
        pipelines[f"short-{name}"] = {
            **pipelines[name],
            "source": {**pipelines[name]["source"], "range": [0, 2]},
        }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    files = [encoded(picture(i, 130, 90), ["JPEG", "PNG"][i % 2]) for i in range(6)]
    support.write_files(root, {f"photos/a/{i}.jpg": file for i, file in enumerate(files)})
    records = support.write_tfrecord(
        root / "records", [{"image": f, "label": i} for i, f in enumerate(files)]
    )
    (root / "records.gz").write_bytes(gzip.compress(records.read_bytes()))
    # If a fault passed for a bad sample, these would mask it, and the digest would tell.
    settings = {"batch_size": 4, "shuffle": True, "on_error": "mask", "max_bad": 1}
    with Store(root) as store:
        sources = {
            "folder": folder(root / "photos"),
            "records": tfrecord(records),
            "packed": tfrecord(root / "records.gz"),
            "bucket": store.source("gs", "records"),
            "coco": write_coco(root, len(files)),
            "parquet": write_parquet(root, [file + bytes(10_000) for file in files]),
        }
        pipelines = {name: pipeline(source, RECIPE, **settings) for name, source in sources.items()}
        for recipe in pipelines.values():
            recipe["fields"]["label"] = {"transforms": [{"one_hot": 6}]}
        add_objects(pipelines)
        pipelines["folder"]["cache"] = {"seek": "1MiB"}
        # Samples 4 and 5 are a TIFF and a progressive JPEG, and both have objects.
        others = write_sources(root / "mixed")
        pipelines |= {name: each | settings for name, each in mixed_recipes(others, range=[4, 6]).items()}
        for name in ("table.jsonl", "data.arrow"):
            pipelines[name] = pipeline(others[name].keys | {"range": [4, 6]}, RECIPE, **settings)
        with running({"python": PYTHON, "pipelines": pipelines}) as daemon:
            digests = {name: digest(read_all(daemon, name)) for name in pipelines}
        yield SimpleNamespace(pipelines=pipelines, digests=digests)


def holdings(address):
    """Once the streams have gone. The sanitized run also looks for leaks when the daemon exits."""
    wait_until(lambda: metric(address, "infeedd_streams") == 0)
    return metric(address, "infeedd_memory_used_bytes"), metric(address, "process_open_fds")


def sweep_streams(plan, data, name, fault, length=1, transport="shm", io="auto"):
    """Returns the errors."""
    errors, address = [], free_port()
    config = {"python": PYTHON, "pipelines": {name: data.pipelines[name]}}
    with running(config, threads=1, metrics=address, io=io) as daemon:
        assert digest(read_all(daemon, name, transport=transport)) == data.digests[name]
        memory, descriptors = holdings(address)
        for _ in sweep(plan, fault, length):
            try:
                assert digest(read_all(daemon, name, transport=transport)) == data.digests[name]
            except infeedd.Error as error:
                errors.append(error)
            plan[0] = 0
            assert digest(read_all(daemon, name, transport=transport)) == data.digests[name]
            holdings(address)
        wait_until(lambda: np.less_equal(holdings(address), (memory, descriptors)).all())
    return errors


@pytest.mark.parametrize(("name", "length"), [("folder", 1), ("records", 3), ("bucket", 1)])
def test_every_allocation_of_a_stream_may_fail(data, plan, name, length, transport):
    errors = sweep_streams(plan, data, name, Fault.NO_MEMORY, length, transport)
    assert len(errors) > (10 if name in MIXED else 20)
    for error in errors:
        assert isinstance(error, infeedd.ResourceExhaustedError), error
        assert "memory" in str(error)


@pytest.mark.parametrize("name", ["short-coco", "short-parquet", *MIXED])
def test_every_allocation_for_other_kinds_of_data_may_fail(data, plan, name):
    test_every_allocation_of_a_stream_may_fail(data, plan, name, 1, "shm")


@pytest.mark.parametrize(
    "fault", [Fault.READ_FAILS, Fault.READ_ENDS, *HARMLESS], ids=lambda fault: fault.name
)
@pytest.mark.parametrize(
    ("name", "io"),
    [("folder", "pread"), *((name, "auto") for name in ("folder", "records", "bucket", "coco", "parquet"))],
)
def test_every_read_of_a_stream_may_fail(data, plan, name, io, fault):
    errors = sweep_streams(plan, data, name, fault, io=io)
    assert errors == [] if fault in HARMLESS else len(errors) >= (2 if name in MIXED else 6)
    for error in errors:
        assert isinstance(error, infeedd.AbortedError), error
        assert "/" in str(error), "it names the file"


@pytest.mark.parametrize("fault", [Fault.READ_FAILS, Fault.READ_ENDS], ids=lambda fault: fault.name)
@pytest.mark.parametrize("name", MIXED)
def test_every_read_of_other_kinds_of_data_may_fail(data, plan, name, fault):
    test_every_read_of_a_stream_may_fail(data, plan, name, "auto", fault)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *itertools.product(["packed", "bucket", "short-parquet"], [Fault.NO_MEMORY, Fault.READ_FAILS]),
        *itertools.product(["short-coco", "yolo", "table.jsonl", "data.arrow"], [Fault.READ_FAILS]),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_every_allocation_and_read_of_a_reload_may_fail(data, plan, tmp_path, name, fault):
    address, log = free_port(), tmp_path / "log"
    pipelines, settings = {name: data.pipelines[name]}, {"metrics": address, "threads": 1}
    config = support.write_config(tmp_path, pipelines, **settings)
    sock = tmp_path.parent / "s"
    with (
        log.open("w") as stderr,
        support.serving_by_hand("-c", config, "--listen", sock, ready_at=sock, stderr=stderr) as daemon,
    ):
        for first in sweep(plan, fault):
            # A new folder, so that each round unpacks and indexes.
            support.write_config(tmp_path, pipelines, **settings, cache_folder=f"cache-{first}")
            start = log.stat().st_size
            daemon.send_signal(signal.SIGHUP)
            wait_until(
                lambda start=start: b"reload" in log.read_bytes()[start:].replace(bytes(tmp_path), b"")
            )
            plan[0] = 0
            with infeedd.Iterator(name, str(sock), timeout=0) as batches:
                assert digest(batches) == data.digests[name]


def test_the_pages_outlast_a_shortage_of_memory(data, plan):
    address = free_port()
    with serving({"records": data.pipelines["records"]}, metrics=address):
        for path in ("/metrics", "/"):
            for _ in sweep(plan, Fault.NO_MEMORY):
                with contextlib.suppress(OSError):
                    assert "infeedd" in support.http_get(address, path)
            assert "infeedd" in support.http_get(address, path)


def test_hanging_storage_is_logged_and_the_stream_goes_on(data, plan, capsys):
    said = []

    def has_said():
        said.append(capsys.readouterr().err)
        return "has made no sample for" in "".join(said)

    with serving({"records": data.pipelines["records"]}, io="pread") as daemon:
        plan[:] = Fault.READ_HANGS, 0, 1, 0
        with connect(daemon, "records") as batches:
            try:
                wait_until(has_said)
            finally:
                plan[0] = 0
            assert digest(batches) == data.digests["records"]
    assert_mentions("".join(said), "pipeline records", f"process {os.getpid()}")


def test_a_client_says_that_it_waits_for_a_stopped_daemon(monkeypatch, caplog):
    monkeypatch.setattr(call, "_WARNING_INTERVAL_S", 0.05)
    with serving({"p": pipeline(synthetic(200))}) as daemon, connect(daemon, "p") as batches:
        os.kill(daemon.pid, signal.SIGSTOP)
        taken = []
        reader = threading.Thread(target=taken.extend, args=[batches])
        with caplog.at_level(logging.WARNING):
            reader.start()
            try:
                wait_until(lambda: "no batch has come from infeedd" in caplog.text)
            finally:
                os.kill(daemon.pid, signal.SIGCONT)
        reader.join()
    assert len(taken) == 25


def assert_turns_most_away(places):
    with contextlib.ExitStack() as stack:
        crowd = select.poll()
        for place in places:
            client = stack.enter_context(
                socket.socket(socket.AF_UNIX if isinstance(place, str) else socket.AF_INET)
            )
            client.connect(place)
            crowd.register(client, select.POLLRDHUP)
        wait_until(lambda: len(crowd.poll(0)) > len(places) * 3 / 4)


def test_every_listener_outlives_a_shortage_of_descriptors():
    tcp, address = free_port(), free_port()
    with serving({"p": pipeline(synthetic())}, listen=tcp, metrics=address) as daemon:
        expected, limit = digest(read_all(daemon, "p")), resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (int(holdings(address)[1]) + 2, limit[1]))
        path = daemon.address.removeprefix("unix:")
        places = [path, f"{path}.shm", *(("127.0.0.1", int(each.split(":")[1])) for each in (tcp, address))]
        for _ in range(30):  # The listeners race for the last descriptors.
            assert_turns_most_away(places * 10)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limit)
        assert digest(read_all(daemon, "p", transport="shm")) == expected
        assert digest(infeedd.Iterator("p", tcp, timeout=0)) == expected
        assert metric(address, "infeedd_batches_total") > 0


def test_a_limit_on_file_sizes_is_an_error_and_not_a_signal():
    with running({"pipelines": {"p": pipeline(synthetic())}}) as daemon:
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(infeedd.ResourceExhaustedError, match="File too large"):
            read_all(daemon, "p", transport="shm")
        assert len(read_all(daemon, "p", transport="grpc")) == 5


def test_a_store_that_is_away_is_no_mistake_in_the_file(tmp_path, socket_path):
    """systemd starts the daemon again after status 1, and not after 2."""
    for path, status in ((f"http://{free_port()}/a", 1), (tmp_path / "missing", 2)):
        config = support.write_config(tmp_path, {"p": pipeline(tfrecord(path) | {"retry_timeout": 0.1})})
        assert support.run("serve", "-c", config, "--listen", socket_path).returncode == status


def test_a_compressed_request_is_refused_since_it_could_be_of_any_size():
    with serving({"p": pipeline(synthetic())}) as daemon, grpc.insecure_channel(daemon.address) as channel:
        status = channel.unary_unary("/infeedd.v1.Infeed/Status")
        with pytest.raises(grpc.RpcError) as failure:
            status(b"\x08\x00" * 2**22, compression=grpc.Compression.Gzip)
        assert failure.value.code() == grpc.StatusCode.UNIMPLEMENTED
        assert status(b"")


def test_libjpegs_own_memory_limit_makes_no_sample_bad(tmp_path, monkeypatch):
    support.write_files(tmp_path, {"a.jpg": encoded(picture(0, 400, 400), progressive=True)})
    monkeypatch.setenv("JPEGMEM", "1")
    with serving({"p": pipeline(folder(tmp_path), RECIPE)}) as daemon:
        assert read_all(daemon, "p")[0]["_valid"][0]
