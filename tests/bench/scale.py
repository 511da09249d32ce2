#!/usr/bin/env python3
"""Measures start-up, resuming, the index and the rate on millions of small records, beside tf.data's rate.

usage: scale.py RECORDS_IN_EACH_OF_1024_FILES
"""

import io
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

import infeedd

FILES, ROWS = 1024, 1024


def write_shards(folder: Path, per_file: int) -> None:
    """32x32 JPEGs. The shards are hard links to one file, which saves disk and nothing else."""
    rng = np.random.default_rng(0)
    with tf.io.TFRecordWriter(str(folder / "0000")) as writer:
        for i in range(per_file):
            jpeg, example = io.BytesIO(), tf.train.Example()
            Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).resize((32, 32)).save(jpeg, "JPEG")
            example.features.feature["image"].bytes_list.value.append(jpeg.getvalue())
            example.features.feature["label"].int64_list.value.append(i % 10)
            writer.write(example.SerializeToString())
    for shard in range(1, FILES):
        os.link(folder / "0000", folder / f"{shard:04}")


def tfdata(folder: Path) -> Any:
    features = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}

    def decode(example: Any) -> Any:
        return tf.image.random_flip_left_right(tf.io.decode_jpeg(example["image"], 3)), example["label"]

    records = tf.data.TFRecordDataset(sorted(map(str, folder.iterdir()))).shuffle(10_000)
    parsed = records.batch(ROWS).map(lambda batch: tf.io.parse_example(batch, features)).unbatch()
    return iter(parsed.map(decode, tf.data.AUTOTUNE).batch(ROWS).prefetch(2))


def rate(batches: Any) -> float:
    for _ in range(20):
        next(batches)
    start = time.perf_counter()
    for _ in range(100):
        next(batches)
    return 100 * ROWS / (time.perf_counter() - start)


def main(per_file: int) -> None:
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as cache:
        write_shards(Path(data), per_file)
        fields = {"image": {"transforms": ["decode_image", {"resize": 32}, "random_flip"]}, "label": {}}
        pipeline = {
            "source": {"format": "tfrecord", "path": data},
            "batch_size": ROWS,
            "shuffle": True,
            "epochs": "forever",
            "fields": fields,
        }
        print(f"{FILES * per_file:,} records")
        for name, step in (("first start", 0), ("start with the index", 0), ("resume at step 10^9", 10**9)):
            start = time.perf_counter()
            with (
                infeedd.Daemon({"cache_folder": cache, "pipelines": {"p": pipeline}}) as daemon,
                infeedd.Iterator("p", daemon.address, start_step=step) as batches,
            ):
                next(batches)
                seconds, speed = time.perf_counter() - start, rate(batches)
                files = len(os.listdir(f"/proc/{daemon.pid}/fd"))
                print(f"{name}: first batch after {seconds:.2f} s; {speed:,.0f} images/s; {files} open files")
        index_bytes = sum(file.stat().st_size for file in Path(cache).glob("*/*"))
        print(f"index: {index_bytes / FILES / per_file:.2f} bytes a record")
        print(f"tf.data: {rate(tfdata(Path(data))):,.0f} images/s")


if __name__ == "__main__":
    main(int(sys.argv[1]))
