#!/usr/bin/env python3
"""Starts a private daemon, streams the ImageNet training recipe from it, and prints shapes and rate."""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

import infeedd

SIDES_BY_CLASS = {"hexagon": 6, "pentagon": 5, "square": 4, "triangle": 3}
IMAGES_PER_CLASS = 64
SECONDS = 3.0


def draw_polygon(sides: int, rng: random.Random) -> Image.Image:
    width, height = rng.randint(320, 560), rng.randint(280, 460)
    background = Image.frombytes("RGB", (16, 12), rng.randbytes(16 * 12 * 3))
    image = background.resize((width, height), Image.Resampling.BICUBIC)
    circle = (width // 2, height // 2, rng.randint(70, 130))
    colour = tuple(rng.randbytes(3))
    ImageDraw.Draw(image).regular_polygon(circle, sides, rotation=rng.randrange(360), fill=colour)
    return image


def generate(folder: Path) -> None:
    rng = random.Random(0)
    for name, sides in SIDES_BY_CLASS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(IMAGES_PER_CLASS):
            draw_polygon(sides, rng).save(folder / name / f"{number:03}.jpg", quality=90)


def configuration(folder: Path) -> dict[str, Any]:
    image = [
        "decode_image",
        {"random_resized_crop": {"size": [224, 224]}},
        "random_flip",
        {"normalize": {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}},
        {"cast": "bfloat16"},
        {"space_to_depth": {"block_size": 2}},
        {"transpose": "HWCN"},
    ]
    train = {
        "source": {"format": "image_folder", "path": folder},
        "batch_size": 128,
        "shuffle": True,
        "epochs": "forever",
        "fields": {"image": {"transforms": image}, "label": {"transforms": [{"cast": "int32"}]}},
    }
    return {"pipelines": {"train": train}}


def stream(folder: Path) -> None:
    with (
        infeedd.Daemon(configuration(folder)) as daemon,
        infeedd.Iterator("train", daemon.address, timeout=5) as batches,
    ):
        print(f"{folder}: {batches.num_samples} images, {len(batches.classes)} classes")
        for name, spec in batches.element_spec.items():
            print(f"  {name:8}{spec.dtype.name:10}{spec.shape!s:22}{spec.layout}")
        print("first labels:", *(batches.classes[label] for label in next(batches)["label"][:6]))

        start, images = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            images += len(next(batches)["_id"])
        transport = {"shm": "shared memory", "grpc": "gRPC"}[batches.transport]
        print(f"{images} images in {elapsed:.1f} s through {transport}: {images / elapsed:,.0f} images/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a folder of photos, flat or one subfolder per class")
    data = parser.parse_args().data
    try:
        with tempfile.TemporaryDirectory(prefix="infeedd-demo-") as scratch:
            folder = Path(data or scratch).expanduser()
            if not data:
                print("No folder given, so drawing a small labelled JPEG set.")
                generate(folder)
            if not folder.is_dir():
                sys.exit(f"demo: {folder} is not a folder")
            stream(folder)
    except (infeedd.Error, OSError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
