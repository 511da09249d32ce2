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
COCO_DATA = ("coco", "coco-masks")


@dataclass(frozen=True)
class Workload:
    photos: str = "original"
    """A key of `photos.VARIANTS`, or one of `COCO_DATA`, whose workloads detection.py runs."""
    crop: str | None = "random"
    """`random` or `center`, resized to `side`. None keeps the whole photo. All but `center` also flip."""
    side: int = SIDE
    antialias: bool = False
    tpu_layout: bool = True
    """SpaceToDepth with blocks of 2, then HWCN."""
    over_grpc: bool = False
    as_uint8: bool = False
    """Normalizing and casting are left to the device, and are not timed."""
    cache: str | None = None
    """`seek` or `decoded`. Peers have no seek index, and run as they do without it."""
    function: str | None = None
    """One of user_function.py, which runs after the flip."""
    masks: bool = False
    captions: bool = False
    """web.py runs these."""
    writer: str | None = None
    """A key of `columns.WRITERS`, whose file is read in place of the TFRecords."""
    batches_factor: int = 1
    """Quick workloads need more batches, since CPU time is counted in ticks of 10 ms."""


# Those that are compared run close together, since a machine's speed drifts.
WORKLOADS = {
    "train, seek": Workload(cache="seek"),
    "train": Workload(),
    "parquet": Workload(writer="datasets"),
    **{
        f"parquet-{name}": Workload(writer=name)
        for name in ("datasets-4.1", "datasets-2.13", "datasets-2.12", "pyarrow", "polars", "duckdb")
    },
    "arrow": Workload(writer="arrow"),
    "python-empty": Workload(function="nothing"),
    "python": Workload(function="solarize"),
    "train-aa, seek": Workload(antialias=True, cache="seek"),
    "train-aa": Workload(antialias=True),
    "remote, seek": Workload(over_grpc=True, cache="seek"),
    "remote": Workload(over_grpc=True),
    "remote-uint8, seek": Workload(over_grpc=True, as_uint8=True, cache="seek"),
    "remote-uint8": Workload(over_grpc=True, as_uint8=True),
    "eval": Workload(crop="center"),
    "vit-s16": Workload(),
    "train-256": Workload(photos="256"),
    "web": Workload(photos="256", captions=True, antialias=True),
    "web-opencv": Workload(photos="256", captions=True),
    "tiny": Workload(photos="32", crop=None, side=32, batches_factor=25),
    "train-nhwc": Workload(tpu_layout=False),
    "cached": Workload(cache="decoded"),
    "multi-crop": Workload(),
    "detect": Workload(photos="coco", side=640),
    "detect-masks": Workload(photos="coco-masks", side=640, masks=True),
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


def measure(batches: Iterator[object], count: int, photo_count: int = 0, rows: int = ROWS) -> Figures:
    """Times `count` batches, after the first epoch. CPU time covers every process; memory, the largest."""

    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(map(cpu_seconds, others))

    for _ in range(WARM_UP_BATCHES + photo_count // rows):
        next(batches)
    others = descendants(os.getpid())
    before = clocks()
    for _ in range(count):
        next(batches)
    wall, own, rest = (end - start for start, end in zip(before, clocks(), strict=True))
    images = count * rows
    return {
        "images_per_s": images / wall,
        "cpu_us_per_image": (own + rest) / images * 1e6,
        "python_cpu_ms_per_batch": own / count * 1e3,
        "peak_mib": max(map(peak_mib, [os.getpid(), *others])),
    }
