"""What every contender is asked to do, and how it is timed."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROWS = 128
SIDE = 224
MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
IMAGE_KEY = "image/encoded"
LABEL_KEY = "image/class/label"
WARM_UP_BATCHES = 12


@dataclass(frozen=True)
class Workload:
    antialias: bool = False
    tpu_layout: bool = True
    """SpaceToDepth with blocks of 2, then HWCN."""
    over_grpc: bool = False
    cache: str | None = None
    """`seek` or `decoded`. Peers have no seek index, and run as they do without it."""


# Those that are compared run close together, since a machine's speed drifts.
WORKLOADS = {
    "train, seek": Workload(cache="seek"),
    "train": Workload(),
    "train-aa, seek": Workload(antialias=True, cache="seek"),
    "train-aa": Workload(antialias=True),
    "remote, seek": Workload(over_grpc=True, cache="seek"),
    "remote": Workload(over_grpc=True),
    "train-nhwc": Workload(tpu_layout=False),
    "cached": Workload(cache="decoded"),
}


@dataclass(frozen=True)
class Data:
    """The same photos as TFRecords, and as files for the peers that read those faster."""

    folder: Path

    @property
    def records(self) -> Path:
        return self.folder / "photos.tfrecord"

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.jpg"))


Figures = dict[str, float]


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(batches: Iterator[object], count: int, photo_count: int = 0) -> Figures:
    """Times `count` batches, after the first epoch. CPU time covers every process; memory, the largest."""

    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(map(cpu_seconds, others))

    for _ in range(WARM_UP_BATCHES + photo_count // ROWS):
        next(batches)
    others = descendants(os.getpid())
    before = clocks()
    for _ in range(count):
        next(batches)
    wall, own, rest = (end - start for start, end in zip(before, clocks(), strict=True))
    images = count * ROWS
    return {
        "images_per_s": images / wall,
        "cpu_us_per_image": (own + rest) / images * 1e6,
        "python_cpu_ms_per_batch": own / count * 1e3,
        "peak_mib": max(map(peak_mib, [os.getpid(), *others])),
    }
