#!/usr/bin/env python3
"""Measures on a small machine what would hold back a host with many cores."""

import argparse
import collections
import io
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from PIL import Image

import infeedd
import photos
import with_infeedd
from workloads import IMAGE_KEY, ROWS, WORKLOADS

WORKERS = 240


def thread_seconds(pid: int) -> collections.Counter[str]:
    """CPU time by thread name. The loop's is `infeedd`."""
    seconds: collections.Counter[str] = collections.Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        seconds[(task / "comm").read_text().strip()] += int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def stream(
    pipeline: dict[str, Any], threads: int, batches: int, decoder: str = "own"
) -> tuple[float, dict[str, float]]:
    """Images a second, and the CPU microseconds that each thread and the client spend on an image."""
    with (
        infeedd.Daemon({"jpeg_decoder": decoder, "pipelines": {"p": pipeline}}, threads=threads) as daemon,
        infeedd.Iterator("p", daemon.address, transport="shm") as iterator,
    ):

        def clocks_after(count: int) -> collections.Counter[str]:
            for _ in range(count):
                next(iterator)
            return thread_seconds(daemon.pid) + collections.Counter(
                client=time.process_time(), wall=time.perf_counter()
            )

        before = clocks_after(batches // 4)
        spent = clocks_after(batches) - before
    images = batches * pipeline["batch_size"]
    return images / spent.pop("wall"), {name: seconds / images * 1e6 for name, seconds in spent.items()}


def describe(costs: dict[str, float]) -> str:
    return "CPU µs an image: " + ", ".join(f"{name} {cost:.2f}" for name, cost in sorted(costs.items()))


def compare_threads(records: Path) -> None:
    pipeline = with_infeedd.pipeline(WORKLOADS["train"], [records])
    rounds = [[stream(pipeline, threads, 24 * threads) for threads in (1, 2)] for _ in range(5)]
    gains = sorted(two[0] / one[0] for one, two in rounds)
    print(f"Two threads give {statistics.median(gains):.2f} times one ({gains[0]:.2f} to {gains[-1]:.2f}).")
    print(describe(rounds[-1][1][1]))


def tiny_jpegs() -> Iterator[bytes]:
    for shade in range(4096):
        file = io.BytesIO()
        Image.new("RGB", (8, 8), shade).save(file, "JPEG", optimize=True)
        yield file.getvalue()


def crowd(records: Path, stand_in: Path) -> None:
    pipeline = with_infeedd.pipeline(WORKLOADS["train"], [records])
    pipeline["fields"]["image"] = {
        "from": IMAGE_KEY,
        "transforms": ["decode_image", {"resize": 8}, {"cast": "bfloat16"}, {"transpose": "HWCN"}],
    }
    for rows in (ROWS, 1024):
        with mock.patch.dict(os.environ, LD_PRELOAD=str(stand_in.resolve())):
            runs = [
                stream({**pipeline, "batch_size": rows}, WORKERS, (1 << 17) // rows, "libjpeg")
                for _ in range(3)
            ]
        rate, costs = sorted(runs, key=lambda run: run[0])[1]
        print(f"{WORKERS} sleeping workers, {rows} rows: {rate:,.0f} samples/s. {describe(costs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stand_in", type=Path, help="sleeping_decoder.c, as a shared library")
    parser.add_argument("--data", type=Path, help="a folder of photos; default: generated ones")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        records, tiny = Path(folder, "photos"), Path(folder, "tiny")
        photos.write_records(tiny_jpegs(), tiny)
        crowd(tiny, arguments.stand_in)
        photos.write_records(
            photos.in_folder(arguments.data) if arguments.data else photos.generated(), records
        )
        compare_threads(records)


if __name__ == "__main__":
    main()
