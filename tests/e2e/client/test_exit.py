"""Streams at the process's exit and across a fork."""

import subprocess
import sys

import pytest

from support import PATIENCE_S, pipeline, serving, synthetic

PIPELINES = {"p": pipeline(synthetic(), epochs="forever")}


@pytest.fixture(scope="module", params=[1, 2], ids=["one", "two"])
def address(request):
    with serving(PIPELINES) as first, serving(PIPELINES) as second:
        yield ",".join(daemon.address for daemon in [first, second][: request.param])


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=True)


def test_a_thread_that_reads_during_the_exit_ends_quietly(address, transport):
    script = """
import atexit, sys, threading
atexit.register(lambda: (reader.join(20), print(reader.is_alive())))
import infeedd
batches = infeedd.Iterator("p", sys.argv[1], transport=sys.argv[2])
reading = threading.Event()
reader = threading.Thread(target=lambda: any(reading.set() for _ in batches), daemon=True)
reader.start()
reading.wait()
"""
    result = run_python(script, address, transport)
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_a_forked_child_that_closes_leaves_the_parents_stream_alone(address, transport):
    script = """
import gc, os, sys, infeedd
batches = infeedd.Iterator("p", sys.argv[1], transport=sys.argv[2], timeout=0)
next(batches)
if os.fork() == 0:
    batches.close()
    del batches
    gc.collect()
    os._exit(0)
print(os.wait()[1], all(next(batches)["_id"][0] == 8 * step % 40 for step in range(1, 100)))
"""
    result = run_python(script, address, transport)
    assert result.stdout == "0 True\n"
    assert "infeedd" not in result.stderr


def test_an_exit_hook_that_reads_gets_batches_or_an_error_but_never_hangs(address):
    script = """
import atexit, sys
@atexit.register
def read():
    try:
        print(len([next(batches) for _ in range(50)]))
    except infeedd.FinishedError as error:
        print(error)
import infeedd
batches = infeedd.Iterator("p", sys.argv[1])
"""
    assert ("exiting" if "," in address else "50") in run_python(script, address).stdout


@pytest.mark.parametrize("opens_in_a_hook", [False, True])
def test_the_exit_needs_no_lock_that_a_frozen_grpc_thread_may_hold(opens_in_a_hook):
    script = f"""
import atexit, gc, sys, threading, grpc
@atexit.register
def lose_the_lock():
    with batches or infeedd.Iterator("p", sys.argv[1]):
        sys.calls = [each for each in gc.get_objects() if isinstance(each, grpc.Call)]
    holder = threading.Thread(target=sys.calls[0]._state.condition.acquire)
    holder.start()
    holder.join()
import infeedd
batches = None if {opens_in_a_hook} else infeedd.Iterator("p", sys.argv[1])
"""
    with serving(PIPELINES) as daemon:
        assert run_python(script, daemon.address).stderr == ""
