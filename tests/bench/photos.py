"""The benchmark's input: JPEGs from a folder or from a generator, written as TFRecords."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from workloads import IMAGE_KEY, LABEL_KEY

GENERATED_COUNT = 256
# Enough to defeat the CPU's caches, and little enough to stay in the page cache.
MAX_BYTES = 512 << 20


def generated() -> Iterator[bytes]:
    """Noise at every scale, which at these sizes compresses about as ImageNet's photos do."""
    rng = np.random.default_rng(0)
    for _ in range(GENERATED_COUNT):
        width, height = rng.permutation([500, rng.integers(330, 420)]).tolist()
        pixels = np.full((height, width, 3), 128, np.float32)
        for cell, channels, strength in [(64, 3, 0.5), (16, 3, 0.2), (4, 1, 0.2), (1, 1, 0.1)]:
            noise = rng.integers(0, 256, (height // cell, width // cell, channels), np.uint8)
            layer = Image.fromarray(noise.squeeze()).resize((width, height), Image.Resampling.BICUBIC)
            pixels += strength * (np.atleast_3d(layer) - np.float32(128))
        file = io.BytesIO()
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        image.save(file, "JPEG", quality=94, subsampling=int(rng.choice([0, 2])))
        yield file.getvalue()


def in_folder(folder: Path) -> Iterator[bytes]:
    """The JPEGs under `folder` that decode. Other formats would need another pipeline in tf.data."""
    total = 0
    for path in sorted(folder.rglob("*")):
        try:
            with Image.open(path, formats=["JPEG"]) as image:
                image.load()
        except OSError:
            continue
        yield path.read_bytes()
        total += path.stat().st_size
        if total >= MAX_BYTES:
            return


def shrunk(jpeg: bytes, fit: Callable[..., Image.Image], side: int) -> bytes:
    file = io.BytesIO()
    fit(Image.open(io.BytesIO(jpeg)).convert("RGB"), (side, side)).save(file, "JPEG", quality=95)
    return file.getvalue()


VARIANTS: dict[str, Callable[[bytes], bytes]] = {
    "original": lambda jpeg: jpeg,
    "256": lambda jpeg: shrunk(jpeg, ImageOps.cover, 256),  # on the shorter side
    "32": lambda jpeg: shrunk(jpeg, ImageOps.fit, 32),
}


def write_records(jpegs: Iterable[bytes], path: Path) -> int:
    """Returns the number of records."""
    import tensorflow as tf  # Here, so that only the process that writes pays for the import.

    count = 0
    with tf.io.TFRecordWriter(str(path)) as writer:
        for jpeg in jpegs:
            example = tf.train.Example()
            example.features.feature[IMAGE_KEY].bytes_list.value.append(jpeg)
            example.features.feature[LABEL_KEY].int64_list.value.append(count % 1000)
            writer.write(example.SerializeToString())
            count += 1
    return count
