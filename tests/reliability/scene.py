"""A daemon with every kind of source, and clients that check each batch, all on loopback."""

import contextlib
import gzip
import itertools
import logging
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import infeedd
import support
from every_source import write_sources
from mixed_recipes import mixed_recipes
from store import Store

STEPS = 24
# Its 48 samples come in order and draw nothing, so its batches repeat and a stream can be checked for ever.
PERIODIC = "periodic"
PYTHON = {
    "executable": sys.executable,
    "path": str(support.ROOT / "tests" / "e2e"),
    "workers": 2,
    "timeout": 2,
}
BATCHES, ERRORS, WRONG, LAST_SIGN, TAKES_CTRL_C = range(5)

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["scene"])


def write_pipelines(data, store):
    files = [support.encoded(support.picture(i, 160, 120), ["JPEG", "JPEG", "PNG"][i % 3]) for i in range(48)]
    support.write_files(data, {f"photos/{i % 4}/{i}.jpg": file for i, file in enumerate(files)})
    records = support.write_tfrecord(data / "records", [{"image": file} for file in files]).read_bytes()
    support.write_files(data, {"records.gz": gzip.compress(records), "object": records})
    recipe = ["decode_image", {"random_resized_crop": 64}, *support.TRAIN_TRANSFORMS[2:]]

    def shuffled(source, **settings):
        return support.pipeline(source, recipe, shuffle=True, epochs="forever", **settings)

    photos = support.folder(data / "photos")
    mixed = mixed_recipes(write_sources(data / "mixed"))
    mixed["columns"]["cache"] = {"decoded": "128KiB"}
    return {
        **{
            name: each | {"batch_size": 8, "shuffle": True, "epochs": "forever"}
            for name, each in mixed.items()
        },
        "records": shuffled(support.tfrecord(data / "records"), cache={"seek": "1MiB"}),
        "packed": shuffled(support.tfrecord(data / "records.gz")),
        "bucket": shuffled(store.source("gs", "object")),
        "cached": shuffled(photos, cache={"decoded": "2MiB"}),
        "python": support.pipeline(
            photos,
            [*recipe[:2], {"python": "user_functions:add_noise"}, *recipe[2:]],
            shuffle=True,
            epochs="forever",
        ),
        PERIODIC: support.pipeline(photos, ["decode_image", {"resize": 224}], epochs="forever"),
    }


def take_references(pipelines, folder):
    """A state and the first digests of each pipeline, from a daemon that is as plain as can be."""
    plain = {name: recipe | {"cache": "off"} for name, recipe in pipelines.items()}
    references = {}
    with support.running(
        {"python": PYTHON, "pipelines": plain}, threads=1, cpu="scalar", overrides={"cache_folder": folder}
    ) as daemon:
        for name in pipelines:
            with support.connect(daemon, name) as batches:
                state = batches.get_state()
                references[name] = state, [support.digest([next(batches)]) for _ in range(STEPS)]
    return references


class _Signs(logging.Handler):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def emit(self, record):
        self.counts[LAST_SIGN] = time.monotonic()


def next_despite_ctrl_c(batches):
    """As a trainer does that saves a checkpoint on Ctrl-C, and then goes on."""
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            return next(batches)


def _interrupt_only_next(_, frame):
    while frame:
        if frame.f_code is infeedd.Iterator.__next__.__code__:
            raise KeyboardInterrupt
        frame = frame.f_back


def run_client(addresses, references, seed, counts, error_log, steady_over):
    """Opens short streams at random, or with `steady_over` one stream for good over that transport."""
    rng = random.Random(seed)
    signal.signal(signal.SIGINT, _interrupt_only_next)
    counts[TAKES_CTRL_C] = True
    logging.getLogger("infeedd").addHandler(_Signs(counts))
    while multiprocessing.parent_process().is_alive():
        name = PERIODIC if steady_over else rng.choice(list(references))
        state, digests = references[name]
        first = rng.randrange(STEPS)
        try:
            # The state makes it refuse a dataset that was indexed while it was cut off.
            with infeedd.Iterator(
                name,
                addresses[-1] if steady_over else rng.choice(addresses),
                state=state | {"position": 8 * first},
                transport=steady_over or rng.choice(["shm", "grpc"]),
                timeout=5,
            ) as batches:
                for step in itertools.count(first) if steady_over else range(first, STEPS):
                    counts[WRONG] += support.digest([next_despite_ctrl_c(batches)]) != digests[step % STEPS]
                    counts[BATCHES] += 1
                    time.sleep(rng.uniform(0, 2) if rng.random() < 0.02 else 0.02)
                    counts[LAST_SIGN] = time.monotonic()
        except infeedd.Error as error:
            with error_log.open("a") as log:
                print(f"{type(error).__name__}: {error}", file=log)
            counts[ERRORS] += 1
            counts[LAST_SIGN] = time.monotonic()
            time.sleep(0.2)


class Client:
    def __init__(self, scene, seed, steady_over=None):
        self.counts = processes.RawArray("d", 5)
        self._arguments = scene.addresses, scene.references, seed, self.counts, scene.errors, steady_over
        self.start()

    def start(self):
        self.counts[LAST_SIGN] = time.monotonic()
        self.counts[TAKES_CTRL_C] = False
        self.process = processes.Process(target=run_client, args=self._arguments, daemon=True)
        self.process.start()
        self._descriptor = os.pidfd_open(self.process.pid)

    def send(self, number):
        """By descriptor, since the number of a client that has crashed may pass to another process."""
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._descriptor, number)

    def kill(self):
        if self.process.is_alive():
            self.send(signal.SIGKILL)
            self.process.join()
            os.close(self._descriptor)


class Scene(contextlib.ExitStack):
    def __init__(self, root):
        super().__init__()
        self.data, self.cache, self.log, self.errors = (
            root / name for name in ("data", "cache", "log", "errors")
        )
        self.data.mkdir()
        self.cache.mkdir(exist_ok=True)
        self.errors.touch()
        self.store = self.enter_context(Store(self.data))
        pipelines = write_pipelines(self.data, self.store)
        self.references = take_references(pipelines, root / "reference")
        self.socket, self.metrics = root / "socket", support.free_port()
        self.addresses = [f"unix:{self.socket}", support.free_port()]
        self.config = support.write_config(
            root,
            pipelines,
            listen=self.addresses,
            metrics=self.metrics,
            cache_folder="cache",
            memory_limit="1GiB",
            python=PYTHON,
        )
        self.clients = []
        self.start_daemon()
        self.callback(self._end_processes)
        support.wait_until(lambda: support.accepts(self.socket))

    def start_daemon(self):
        command = [support.PROGRAM, "serve", "-c", self.config, "--exit-with-stdin"]
        with self.log.open("a") as log:
            self.daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)

    def reload(self):
        if support.accepts(self.socket):  # Before that, it may not yet have set the signal aside.
            self.daemon.send_signal(signal.SIGHUP)

    def total(self, kind):
        return int(sum(client.counts[kind] for client in self.clients))

    def errors_by_kind(self):
        return dict(Counter(line.split(":")[0] for line in self.errors.read_text().splitlines()))

    def finish(self):
        """Every client must still get batches, and the daemon must then let go of all and leave cleanly."""
        assert self.clients, "no client has checked a batch"
        for client, before in [(client, client.counts[BATCHES]) for client in self.clients]:
            support.wait_until(lambda client=client, before=before: client.counts[BATCHES] > before)
        for client in self.clients:
            client.kill()
        assert self.total(WRONG) == 0, f"{self.total(WRONG)} batches were wrong"
        support.wait_until(lambda: support.metric(self.metrics, "infeedd_streams") == 0)
        self.daemon.terminate()
        assert self.daemon.wait(support.PATIENCE_S) == 0, self.log.read_text()[-4000:]

    def _end_processes(self):
        for client in self.clients:
            client.kill()
        self.daemon.kill()
        self.daemon.communicate()
