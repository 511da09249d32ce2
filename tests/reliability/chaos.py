#!/usr/bin/env python3
"""Breaks a daemon and its clients at random. Every batch must be right, and no client may hang in silence.

It mounts a small disk for the cache, so run it through `make chaos`, which gives it mounts of its own.
"""

import argparse
import contextlib
import itertools
import os
import random
import resource
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import infeedd
import support
from scene import BATCHES, LAST_SIGN, PYTHON, TAKES_CTRL_C, Client, Scene

# A waiting client speaks after a minute.
LONGEST_SILENCE_S = 75
# Unlike a TFRecord file, one of these that is cut off may keep the daemon from starting.
UNOPENABLE = ["mixed/zstd.parquet", "mixed/data.arrow", "mixed/table.csv", "mixed/coco.json"]
# A start cannot tell a worker that is killed or stopped from a function that crashes or hangs.
WORKER_FAILURES = ["on the second try too", "did not return within"]


# Each fault is a context, which lasts for a random while and then heals.


@contextlib.contextmanager
def stop_client(scene, rng):
    client = rng.choice(scene.clients)
    client.send(signal.SIGSTOP)
    yield
    client.send(signal.SIGCONT)


@contextlib.contextmanager
def press_ctrl_c(scene, rng):
    # Often, since a client is seldom inside next().
    for client in rng.choices(scene.clients, k=500):
        if client.counts[TAKES_CTRL_C]:
            client.send(signal.SIGINT)
        time.sleep(0.001)
    yield


@contextlib.contextmanager
def kill_clients(scene, rng):
    for client in rng.sample(scene.clients, rng.randint(1, min(4, len(scene.clients)))):
        client.kill()
        client.start()
    yield


@contextlib.contextmanager
def reload_daemon(scene, _):
    scene.reload()
    yield


@contextlib.contextmanager
def kill_daemon(scene, _):
    scene.daemon.kill()
    scene.daemon.wait()
    yield


@contextlib.contextmanager
def truncate_file(scene, rng):
    path = scene.data / rng.choice(["records", "object", *UNOPENABLE])
    content = path.read_bytes()
    size = rng.randrange(len(content))
    os.truncate(path, size)
    if rng.random() < 0.5:
        scene.reload()
    yield
    with path.open("ab") as file:
        file.write(content[size:])
    scene.reload()


@contextlib.contextmanager
def fill_disk(scene, _):
    with contextlib.suppress(OSError), (scene.cache / "filler").open("wb") as filler:
        while True:
            filler.write(bytes(1 << 16))
    (scene.data / "records.gz").touch()  # It must be unpacked again.
    scene.reload()
    yield
    (scene.cache / "filler").unlink(missing_ok=True)


@contextlib.contextmanager
def take_descriptors(scene, rng):
    daemon, limit = scene.daemon, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if daemon.poll() is None:
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (rng.randint(20, 60), limit))
    yield
    if daemon.poll() is None:
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (limit, limit))


@contextlib.contextmanager
def hang_store(scene, _):
    scene.store.hangs = True
    (scene.data / "object").touch()  # What is cached of it is then of no use after a reload.
    yield
    scene.store.hangs = False
    scene.reload()


def pick_workers(scene, rng, stack):
    """As descriptors, since the number of a worker that has ended may pass to another process."""
    workers = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for path in Path(f"/proc/{scene.daemon.pid}/task").glob("*/children"):
            for child in path.read_text().split():
                worker = os.pidfd_open(int(child))
                stack.callback(os.close, worker)
                if child in path.read_text().split() and rng.random() < 0.8:
                    workers.append(worker)
    return workers


def send(workers, number):
    for worker in workers:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, number)


@contextlib.contextmanager
def calling_functions(scene):
    """The other clients may all be waiting for something else, and an idle worker is never missed."""
    state, digests = scene.references["python"]

    def read():
        with (
            contextlib.suppress(infeedd.Error),
            infeedd.Iterator("python", scene.addresses[0], state=state, timeout=0) as batches,
        ):
            for expected in digests:
                assert support.digest([next(batches)]) == expected

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        yield
        reading.result()


@contextlib.contextmanager
def kill_workers(scene, rng):
    with calling_functions(scene):
        for _ in range(rng.randint(1, 5)):
            with contextlib.ExitStack() as stack:
                send(pick_workers(scene, rng, stack), signal.SIGKILL)
            time.sleep(rng.uniform(0, 0.3))
    yield


@contextlib.contextmanager
def hang_workers(scene, rng):
    with contextlib.ExitStack() as stack:
        workers = pick_workers(scene, rng, stack)
        send(workers, signal.SIGSTOP)
        with calling_functions(scene):
            time.sleep(PYTHON["timeout"] + 1)
            send(workers, signal.SIGCONT)  # One that was importing has minutes left.
    yield


FAULTS = [
    kill_workers,
    hang_workers,
    hang_store,
    stop_client,
    press_ctrl_c,
    kill_clients,
    reload_daemon,
    kill_daemon,
    truncate_file,
    fill_disk,
    take_descriptors,
]


def supervise(scene):
    """Restarts the daemon as systemd would, and checks the clients."""
    if scene.daemon.poll() is not None:
        # Anything else is a crash. A start may fail while a fault lasts.
        status, log = scene.daemon.returncode, scene.log.read_text()[-4000:]
        last_lines = "".join(log.splitlines()[-5:])
        is_refused = status == 2 and any(cause in last_lines for cause in UNOPENABLE + WORKER_FAILURES)
        # gRPC aborts if it has no descriptor to start with.
        cannot_poll = status == -signal.SIGABRT and "wakeup fd" in log.splitlines()[-1]
        assert status in (-signal.SIGKILL, 1) or is_refused or cannot_poll, log
        scene.daemon.communicate()
        scene.start_daemon()
    for client in scene.clients:
        assert client.process.is_alive(), "a client has crashed"
        assert time.monotonic() - client.counts[LAST_SIGN] < LONGEST_SILENCE_S, "a client hangs in silence"


def wreak(scene, rng, seconds):
    """Each round has every fault once, and they overlap."""
    done, end = Counter(), time.monotonic() + seconds
    while time.monotonic() < end:
        lasting = []
        for fault in rng.sample(FAULTS, len(FAULTS)):
            lasting.append(contextlib.ExitStack())
            lasting[-1].enter_context(fault(scene, rng))
            done[fault.__name__] += 1
            for _ in range(rng.randint(2, 10)):
                time.sleep(0.1)
                supervise(scene)
            while lasting and rng.random() < 0.6:
                lasting.pop(rng.randrange(len(lasting))).close()
        for fault in lasting:
            fault.close()
    assert len(done) == len(FAULTS), "not every fault was tried"
    return dict(done)


def await_recovery(scene):
    """Every pipeline must serve again, on every socket, with no more help than a reload."""
    deadline = time.monotonic() + support.PATIENCE_S
    for (name, (state, digests)), address in itertools.product(scene.references.items(), scene.addresses):
        while True:
            supervise(scene)
            try:
                with infeedd.Iterator(name, address, state=state, transport="shm", timeout=0) as batches:
                    assert support.digest([next(batches)]) == digests[0]
                break
            except infeedd.Error as error:
                if time.monotonic() > deadline:
                    raise AssertionError(scene.log.read_text()[-4000:]) from error
                scene.reload()
                time.sleep(0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as mounts:
        cache = Path(root, "cache")
        cache.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "cache", cache], check=True)
        mounts.callback(subprocess.run, ["umount", cache], check=True)
        with Scene(Path(root)) as scene:
            scene.clients += [Client(scene, rng.random()) for _ in range(arguments.clients)]
            faults = wreak(scene, rng, arguments.seconds)
            await_recovery(scene)
            scene.finish()
            print(f"Faults: {faults}\nErrors: {scene.errors_by_kind()}")
            log = scene.log.read_text()
            print(f"Python workers: {log.count('in a new worker')} died, {log.count('did not return')} hung")
            print(f"All {scene.total(BATCHES)} batches were right.")


if __name__ == "__main__":
    main()
