"""The client loses no batch, and every wait of its ends with a reason."""

import contextlib
import gc
import itertools
import os
import pickle
import signal
import sys
import threading
import time

import numpy as np
import pytest

import infeedd
from infeedd import call, iterator
from infeedd.reopenable import Reopenable
from infeedd.stream import Stream
from support import connect, digest, pipeline, python, read_all, run, serving, synthetic, wait_until

PIPELINES = {"p": pipeline(synthetic(4000)), "large": pipeline(synthetic(64, (256, 256)), epochs="forever")}


@pytest.fixture(scope="module")
def daemon():
    with serving(PIPELINES) as daemon:
        yield daemon


@contextlib.contextmanager
def stopped(daemon):
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_a_lack_of_memory_that_lasts_is_raised(daemon, monkeypatch):
    tries = itertools.count()

    def refuse(_):
        assert next(tries) < 10
        raise infeedd.ResourceExhaustedError("no room")

    monkeypatch.setattr(iterator, "HANDBACK_S", 0.2)
    with connect(daemon, "p") as batches:
        with monkeypatch.context() as patch:
            patch.setattr(Stream, "receive", refuse)
            with pytest.raises(infeedd.ResourceExhaustedError, match="no room"):
                next(batches)
        assert next(batches)["_id"][0] == 0


def test_a_stopped_daemon_is_given_up_and_no_batch_is_lost(daemon, transport, monkeypatch):
    with connect(daemon, "p", transport=transport) as batches, monkeypatch.context() as patch:
        patch.setattr(call, "MIN_SILENCE_S", 0.4)
        taken = []
        with stopped(daemon):
            with pytest.raises(infeedd.ConnectError, match="stopped or stuck"):
                taken.extend(batches)
            for address in (daemon.address, [daemon.address, daemon.address + "-absent"]):
                with pytest.raises(infeedd.ConnectError, match="stopped or stuck"):
                    infeedd.Iterator("p", address, timeout=0.4)
        patch.undo()
        assert digest([*taken, *batches]) == digest(read_all(daemon, "p"))


def test_a_daemon_that_answers_is_waited_for_beyond_the_timeout(daemon, monkeypatch):
    monkeypatch.setattr(call, "_PROBE_INTERVAL_S", 0.2)
    monkeypatch.setattr(call, "MIN_SILENCE_S", 2)
    with connect(daemon, "p") as batches:
        late = threading.Event()
        threading.Timer(2.5, late.set).start()
        assert batches._stream.call.run(late.wait)


@pytest.mark.parametrize("copies_of_address", [1, 2], ids=["one", "fleet"])
def test_an_interrupt_at_any_call_loses_no_batch(daemon, transport, copies_of_address):
    def interrupt(frame, event, _):
        # Python would swallow it in a finalizer, and never raises it between a return and its caller.
        if event in ("call", "c_return") and not is_finalizing(frame) and next(countdown) == 0:
            raise KeyboardInterrupt

    def is_finalizing(frame):
        return frame is not None and (
            frame.f_code.co_filename.endswith(("weakref.py", "_weakrefset.py")) or is_finalizing(frame.f_back)
        )

    addresses = [daemon.address, daemon.address + "-absent"][:copies_of_address]
    ids, interrupts = [], 0
    with infeedd.Iterator("p", addresses, transport=transport) as batches:
        for calls in range(70):
            ids.extend(next(batches)["_id"])
            countdown, batch = itertools.count(-calls), None
            try:
                sys.setprofile(interrupt)
                for batch in batches:  # noqa: B007
                    break
                countdown = itertools.count(1)
            except KeyboardInterrupt:
                interrupts += 1
            finally:
                sys.setprofile(None)
            ids.extend(batch["_id"] if batch else [])
    assert interrupts > 10
    assert ids == list(range(len(ids)))


@pytest.mark.parametrize("copies_of_address", [1, 2], ids=["one", "fleet"])
def test_no_thread_is_started_where_ctrl_c_could_break_its_lock(daemon, monkeypatch, copies_of_address):
    starters, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda thread: (starters.append(threading.get_ident()), start(thread))
    )
    with infeedd.Iterator("p", [daemon.address, daemon.address + "-absent"][:copies_of_address]) as batches:
        next(batches)
    assert starters
    assert threading.main_thread().ident not in starters


def test_next_in_a_forked_child_raises(daemon, transport):
    script = """
import infeedd, os, sys
batches = infeedd.Iterator("p", sys.argv[1], transport=sys.argv[2])
if os.fork() == 0:
    try:
        next(batches)
    except infeedd.Error as error:
        print(error)
    os._exit(0)
os.wait()
print(sum(1 for _ in batches), "ml_dtypes" in sys.modules)
"""
    with python(script, daemon.address, transport) as client:
        assert "forked child" in client.stdout.readline()
        assert client.stdout.readline() == "500 False\n"


def test_a_reader_keeps_its_daemon_until_it_is_closed():
    daemon = infeedd.Daemon({"pipelines": PIPELINES})
    address, dataset = daemon.address, Reopenable("p", address=daemon.address)
    del daemon
    gc.collect()
    assert pickle.loads(pickle.dumps(dataset)).start == 0
    with infeedd.Iterator("p", address) as batches:
        del dataset
        gc.collect()
        assert sum(1 for _ in batches) == 500
    gc.collect()
    with pytest.raises(infeedd.ConnectError, match="garbage-collected"):
        infeedd.Iterator("p", address)


def test_collecting_small_fields_holds_no_slot(daemon):
    with connect(daemon, "large") as batches:
        ids = [next(batches)["_id"] for _ in range(40)]
    assert batches.copies == 0
    assert np.concatenate(ids).tolist() == 5 * list(range(64))


def test_status_names_held_batches(daemon):
    done = threading.Event()

    def train(batches):
        held = [next(batches) for _ in range(batches.opened.slot_count)]
        while held and not done.is_set():
            start = time.monotonic()
            next(batches)
            time.sleep(time.monotonic() - start)

    with connect(daemon, "large") as batches:
        trainer = threading.Thread(target=train, args=[batches])
        trainer.start()
        try:
            wait_until(lambda: "holds on to" in run("status", "--address", daemon.address).stdout, 0.3)
        finally:
            done.set()
            trainer.join()
