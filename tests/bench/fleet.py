"""What several daemons deliver together, when each is held to a rate that leaves the CPUs idle.

A daemon has one thread, and every read of a sample takes 10 ms. The last rows are not held, and show what
the client itself costs.
"""

import contextlib
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import infeedd

BATCH_SIZE = 4
WARM_UP_STEPS = 30
SECONDS = 4.0
LEAST_RATIO = 2.7


def measure(daemons: list[infeedd.Daemon]) -> tuple[float, float]:
    """Batches a second, and the client's milliseconds of CPU a batch."""
    with infeedd.Iterator("p", [daemon.address for daemon in daemons], transport="grpc") as batches:
        for _ in itertools.islice(batches, WARM_UP_STEPS):
            pass
        start, start_cpu, count = time.monotonic(), time.process_time(), 0
        while (took := time.monotonic() - start) < SECONDS:
            next(batches)
            count += 1
        return count / took, 1000 * (time.process_time() - start_cpu) / count


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        slow_storage, data = f"{folder}/slow_storage.so", f"{folder}/data.npy"
        source = Path(__file__).parents[1] / "e2e" / "slow_storage.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", slow_storage, source], check=True)
        np.save(data, np.zeros((1024, 32, 32, 3), np.uint8))
        pipeline = {
            "source": {"format": "npy", "path": data},
            "batch_size": BATCH_SIZE,
            "shuffle": True,
            "epochs": "forever",
            "fields": {"data": {}},
        }

        def start(threads: int) -> infeedd.Daemon:
            config = {"pipelines": {"p": pipeline}, "cache_folder": folder}
            return stack.enter_context(infeedd.Daemon(config, threads=threads, io="pread"))

        with mock.patch.dict(os.environ, LD_PRELOAD=slow_storage):
            equal, double, fourfold = [start(1) for _ in range(3)], start(2), start(4)
        free = [start(1), start(1)]
        fleets = {
            "1": equal[:1],
            "1 + 1 + 1": equal,
            "1 + 2 + 4": [equal[0], double, fourfold],
            "one, not held": free[:1],
            "two, not held": free,
        }
        results = {name: measure(daemons) for name, daemons in fleets.items()}

    print("| Daemons' rates | Batches/s | Against one | Client's CPU ms/batch |\n|---|---:|---:|---:|")
    for name, (rate, cpu) in results.items():
        print(f"| {name} | {rate:.1f} | {rate / results['1'][0]:.2f} | {cpu:.2f} |")
    if results["1 + 1 + 1"][0] < LEAST_RATIO * results["1"][0]:
        raise SystemExit(f"three daemons deliver less than {LEAST_RATIO} times one")


if __name__ == "__main__":
    main()
