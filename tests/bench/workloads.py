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


WORKLOADS = {
    "train": Workload(),
    "train-aa": Workload(antialias=True),
    "train-nhwc": Workload(tpu_layout=False),
    "remote": Workload(over_grpc=True),
}

Figures = dict[str, float]


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(batches: Iterator[object], count: int, server_pid: int | None = None) -> Figures:
    """Times `count` batches. CPU time covers this process and the server; memory, the one doing the work."""

    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), cpu_seconds(server_pid) if server_pid else 0.0

    for _ in range(WARM_UP_BATCHES):
        next(batches)
    before = clocks()
    for _ in range(count):
        next(batches)
    wall, own, server = (end - start for start, end in zip(before, clocks(), strict=True))
    status = Path(f"/proc/{server_pid or 'self'}/status").read_text()
    images = count * ROWS
    return {
        "images_per_s": images / wall,
        "cpu_us_per_image": (own + server) / images * 1e6,
        "python_cpu_ms_per_batch": own / count * 1e3,
        "peak_mib": int(status.partition("VmHWM:")[2].split()[0]) / 1024,
    }
