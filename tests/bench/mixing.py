#!/usr/bin/env python3
"""Counts the classes in a batch of class-sorted data of ImageNet's size, for each shuffle."""

import itertools
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import infeedd

SAMPLES, CLASSES, SAMPLE_BYTES, BATCH = 1_281_167, 1000, 110_000, 1024
WINDOWS_IN_ALL_GIB = (2, 4, 8, 16, 24, 28, 32, 64)


def classes_in_a_batch(path: Path, shuffle: Any) -> float:
    fields = {"data": {"transforms": [{"random_crop": 1}]}}
    recipe = {
        "source": {"format": "npy", "path": path},
        "batch_size": BATCH,
        "shuffle": shuffle,
        "fields": fields,
    }
    counts = []
    with infeedd.Daemon({"pipelines": {"p": recipe}}) as daemon:
        for seed, step in itertools.product(range(3), range(50, SAMPLES // BATCH, 200)):
            with infeedd.Iterator("p", daemon.address, seed=seed, start_step=step) as batches:
                counts.append(len(set(next(batches)["_id"] * CLASSES // SAMPLES)))
    return statistics.mean(counts)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sparse.npy")
        np.lib.format.open_memmap(path, "w+", np.uint8, (SAMPLES, SAMPLE_BYTES))
        best = classes_in_a_batch(path, shuffle=True)
        print(f"global shuffle: {best:.0f} classes")
        for partitions, gib in itertools.product((16, 256), WINDOWS_IN_ALL_GIB):
            mib = gib * 1024 // partitions
            count = classes_in_a_batch(path, {"partitions": partitions, "window": f"{mib}MiB"})
            print(f"{partitions} windows of {mib} MiB, {gib} GiB: {count:.0f}, {count / best:.1%}")


if __name__ == "__main__":
    main()
