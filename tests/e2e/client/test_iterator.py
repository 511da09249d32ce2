"""The Iterator: its arguments, the life of its arrays, and its end."""

import os
import signal

import numpy as np
import pytest

import infeedd
from infeedd import address
from infeedd.shm_socket import ShmSocket
from infeedd.stream import Stream
from support import (
    PATIENCE_S,
    assert_mentions,
    connect,
    digest,
    joined,
    pipeline,
    python,
    read_all,
    serving,
    synthetic,
    wait_until,
)


@pytest.fixture(scope="module")
def daemon():
    with serving({"p": pipeline(synthetic(160), shuffle=True)}) as daemon:
        yield daemon


def test_element_spec_describes_writable_aligned_arrays(daemon, transport):
    with connect(daemon, "p", transport=transport) as batches:
        batch = next(batches)
    assert batches.element_spec == {
        "image": infeedd.TensorSpec((8, 8, 8, 3), np.dtype("uint8"), "NHWC"),
        "_id": infeedd.TensorSpec((8,), np.dtype("int64"), "N"),
        "_valid": infeedd.TensorSpec((8,), np.dtype("bool"), "N"),
    }
    for name, spec in batches.element_spec.items():
        assert (batch[name].shape, batch[name].dtype) == (spec.shape, spec.dtype)
        assert batch[name].flags.writeable
        assert batch[name].ctypes.data % 64 == 0


def test_ordinary_loop_uses_shared_memory_without_copies(daemon):
    with connect(daemon, "p") as batches:
        addresses = {batch["image"].ctypes.data for batch in batches}
    assert (batches.transport, batches.copies) == ("shm", 0)
    assert len(addresses) <= 4


def test_keeping_every_batch_gives_copies(daemon):
    with connect(daemon, "p") as batches:
        kept = list(batches)
    assert 0 < batches.copies < len(kept)
    with connect(daemon, "p") as again:
        assert digest(kept) == digest(again)


@pytest.mark.parametrize("keep", [lambda image: image[1:, ::2].T, memoryview], ids=["view", "memoryview"])
def test_held_data_never_changes(daemon, transport, keep):
    with connect(daemon, "p", transport=transport) as batches:
        held = keep(next(batches)["image"])
        before = held.tobytes()
        assert sum(1 for _ in batches) == 19
    del batches
    read_all(daemon, "p", seed=1, transport=transport)
    assert held.tobytes() == before


def test_auto_falls_back_when_shared_memory_is_out_of_reach(daemon, socket_path):
    # As in a container that was given the daemon's socket and not the one beside it.
    os.symlink(daemon.address.removeprefix("unix:"), socket_path)
    with infeedd.Iterator("p", socket_path, timeout=0) as batches:
        assert batches.transport == "grpc"
        assert digest(batches) == digest(read_all(daemon, "p"))
    with pytest.raises(infeedd.SharedMemoryError) as refusal:
        infeedd.Iterator("p", socket_path, transport="shm", timeout=0)
    assert_mentions(refusal.value, f"{socket_path}.shm", "grpc")


def test_a_daemon_that_dies_before_it_hands_over_shared_memory_is_away(monkeypatch):
    def connect_too_late(*arguments):
        os.kill(daemon.pid, signal.SIGKILL)
        wait_until(lambda: daemon.returncode is not None)
        return ShmSocket(*arguments)

    monkeypatch.setattr("infeedd.stream.ShmSocket", connect_too_late)
    with (
        infeedd.Daemon({"pipelines": {"p": pipeline(synthetic())}}) as daemon,
        pytest.raises(infeedd.ConnectError),
    ):
        connect(daemon, "p", transport="shm")


def test_finished_iterator_raises_until_reset(daemon):
    with connect(daemon, "p") as batches:
        first = digest(batches)
        assert next(batches, None) is None
        with pytest.raises(infeedd.FinishedError, match="reset"):
            iter(batches)
        batches.reset()
        assert digest(batches) == first
    with pytest.raises(infeedd.FinishedError, match="closed"):
        next(batches)


def test_warnings_reach_python(daemon, monkeypatch):
    receive = Stream.receive
    monkeypatch.setattr(
        Stream, "receive", lambda self: receive(self)._replace(warnings=["a sample was masked"])
    )
    with connect(daemon, "p") as batches, pytest.warns(infeedd.StreamWarning, match="masked") as caught:
        next(batches)
    assert caught[0].filename == __file__


def test_interrupted_step_is_delivered_again(daemon, monkeypatch):
    receive = Stream.receive

    def interrupted(stream):
        receive(stream)
        raise KeyboardInterrupt

    with connect(daemon, "p") as batches:
        first = next(batches)
        with monkeypatch.context() as patch:
            patch.setattr(Stream, "receive", interrupted)
            with pytest.raises(KeyboardInterrupt):
                next(batches)
        assert joined([first, *batches]).tolist() == joined(read_all(daemon, "p")).tolist()


def test_ctrl_c_works_while_the_daemon_is_frozen(daemon):
    script = """
import infeedd, logging, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.basicConfig(stream=sys.stdout)
infeedd.call._WARNING_INTERVAL_S = 0.5
batches = infeedd.Iterator("p", sys.argv[1], epochs="forever")
try:
    print("open")
    for batch in batches:
        pass
except KeyboardInterrupt:
    sys.exit(42)
"""
    with python(script, daemon.address) as client:
        assert client.stdout.readline() == "open\n"
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            assert "no batch has come" in client.stdout.readline()
            client.send_signal(signal.SIGINT)
            assert client.wait(PATIENCE_S) == 42
        finally:
            os.kill(daemon.pid, signal.SIGCONT)


def test_forgotten_iterators_do_not_hang_the_exit(daemon, transport):
    script = """
import infeedd, sys
def start():
    return infeedd.Iterator("p", sys.argv[1], transport=sys.argv[2])
dropped, kept = next(start()), start()
held = next(kept)
assert (dropped["image"] == held["image"]).all()
"""
    with python(script, daemon.address, transport) as client:
        assert client.wait(PATIENCE_S) == 0


@pytest.mark.parametrize(
    "argument",
    [
        {"shard": (2, 2)},
        {"shard": (0, 0)},
        {"shard": ([], 2)},
        {"shard": 1},
        {"batch_size": 0},
        {"seed": -1},
        {"epochs": 0},
        {"epochs": "always"},
        {"start_step": 1.5},
        {"transport": "tcp"},
        {"timeout": None},
        {"timeout": float("nan")},
    ],
    ids=str,
)
def test_bad_argument_is_named(socket_path, argument):
    with pytest.raises(infeedd.InvalidArgumentError, match=next(iter(argument))):
        infeedd.Iterator("p", socket_path, **{"timeout": 0, **argument})


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("unix:/a/b", "/a/b"),
        ("unix:///a/b", "/a/b"),
        ("/a/b:1", "/a/b:1"),
        ("localhost:1", None),
        ("[::1]:1", None),
    ],
)
def test_address_forms(text, path):
    assert address.Address.parse(text).socket_path == path


@pytest.mark.parametrize("text", ["", "unix:", "localhost", "localhost:70000", "http://localhost:1"])
def test_bad_address(text):
    with pytest.raises(infeedd.InvalidArgumentError, match="host:port"):
        address.Address.parse(text)


def test_default_address(tmp_path, monkeypatch):
    system, own = tmp_path / "system.sock", tmp_path / "infeedd" / "infeedd.sock"
    monkeypatch.setattr(address, "SYSTEM_SOCKET", str(system))
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    assert infeedd.default_address() == "unix:/tmp/infeedd-54321/infeedd.sock"
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    assert infeedd.default_address() == f"unix:{own}"
    system.touch()
    assert infeedd.default_address() == f"unix:{system}"
    own.parent.mkdir()
    own.touch()
    assert infeedd.default_address() == f"unix:{own}"
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert infeedd.default_address() == f"unix:{system}"
    monkeypatch.setenv("INFEEDD_ADDRESS", "localhost:1")
    assert infeedd.default_address() == "localhost:1"
