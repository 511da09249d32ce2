#!/usr/bin/env python3
"""Runs DeiT's input recipe on timm's loader and on infeedd in turn, and compares their use of the CPU."""

import argparse
import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from timm.data import Mixup, create_loader

import infeedd
import photos
from workloads import SIDE, cpu_seconds

ROWS = 32
WORKERS = 2
CLASSES = 1000
POLICY = "rand-m9-mstd0.5-inc1"
ERASE_PROBABILITY = 0.25
WARM_UP_BATCHES = 4


class Photos(torch.utils.data.Dataset):
    """Goes round the files, so that no epoch ends during a run."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.transform: Any = None

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        with Image.open(self.paths[index % len(self.paths)]) as image:
            return self.transform(image.convert("RGB")), index % CLASSES


def images_per_cpu_second(batches: Iterator[object], count: int, pids: list[int]) -> float:
    def spent() -> float:
        return time.process_time() + sum(map(cpu_seconds, pids))

    for _ in range(WARM_UP_BATCHES):
        next(batches)
    before = spent()
    for _ in range(count):
        next(batches)
    return count * ROWS / (spent() - before)


def with_timm(folder: Path, count: int, mix: bool) -> float:
    loader = create_loader(
        Photos(sorted(folder.glob("*/*"))),
        (3, SIDE, SIDE),
        ROWS,
        is_training=True,
        use_prefetcher=False,
        auto_augment=POLICY,
        interpolation="bicubic",
        re_prob=ERASE_PROBABILITY,
        re_mode="pixel",
        num_workers=WORKERS,
        persistent_workers=False,
        device=torch.device("cpu"),
    )
    batches = iter(loader)
    if mix:
        mixup = Mixup(0.8, 1.0, switch_prob=0.5, label_smoothing=0.1, num_classes=CLASSES)
        batches = itertools.starmap(mixup, batches)
    workers = [worker.pid for worker in multiprocessing.active_children() if worker.pid]
    assert len(workers) == WORKERS
    return images_per_cpu_second(batches, count, workers)


def with_infeedd(folder: Path, count: int, mix: bool) -> float:
    transforms = [
        "decode_image",
        {"random_resized_crop": {"size": SIDE, "method": "bicubic"}},
        "random_flip",
        {"rand_augment": POLICY},
        {"random_erase": {"probability": ERASE_PROBABILITY, "mode": "pixel"}},
        {"normalize": "imagenet"},
        {"cast": "bfloat16"},
    ]
    pipeline: dict[str, Any] = {
        "source": {"format": "image_folder", "path": str(folder)},
        "batch_size": ROWS,
        "shuffle": True,
        "epochs": "forever",
        "fields": {"image": {"from": "image", "transforms": transforms}, "label": {"from": "label"}},
    }
    if mix:
        strengths = {"mixup": 0.8, "cutmix": 1.0, "switch": 0.5, "smoothing": 0.1}
        pipeline["mix"] = {"image": "image", "label": "label", "classes": CLASSES, **strengths}
    with (
        infeedd.Daemon({"pipelines": {"vit": pipeline}}, threads=WORKERS) as daemon,
        infeedd.Iterator("vit", daemon.address, timeout=0) as batches,
    ):
        return images_per_cpu_second(batches, count, [daemon.pid])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of photos; default: generated ones")
    parser.add_argument("--mix", action="store_true", help="add Mixup and CutMix to both")
    arguments = parser.parse_args()
    os.environ.setdefault("INFEEDD_BIN", str(Path(__file__).resolve().parents[2] / "build" / "infeedd"))
    torch.set_num_threads(1)  # Idle threads spin, which would count against timm.

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        (folder / "photos").mkdir()
        for index, jpeg in enumerate(
            photos.in_folder(arguments.data) if arguments.data else photos.generated()
        ):
            (folder / "photos" / f"{index}.jpg").write_bytes(jpeg)
        if not any(folder.glob("*/*")):
            parser.error(f"{arguments.data} holds no JPEG files")
        for _ in range(3):
            theirs.append(with_timm(folder, 20, arguments.mix))
            ours.append(with_infeedd(folder, 80, arguments.mix))
    for name, rates in (("timm", theirs), ("infeedd", ours)):
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"{name}: {statistics.median(rates):,.0f} images per CPU-second ({spread})")
    print(f"ratio: {statistics.median(ours) / statistics.median(theirs):.2f}x")


if __name__ == "__main__":
    main()
