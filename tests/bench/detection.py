"""The `detect` workloads: RetinaNet's recipe, with SpaceToDepth, and with Mask R-CNN's masks if asked."""

import os
import sys
from pathlib import Path
from typing import Any

import yaml

import infeedd
from workloads import Data, Figures, Workload, measure

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / folder) for folder in ("e2e", "e2e/detection", "frameworks")]

ROWS = 16
SCALES = (0.8, 1.2)
ANNOTATIONS = "annotations/instances_train2017.json"
IMAGES = "train2017"
MAX_IMAGES = 1000


def write_data(data: Data, coco: Path, *, masks: bool) -> None:
    """Model Garden's records, and links to the files themselves for torchvision."""
    from pycocotools.coco import COCO

    from coco_files import garden_record
    from tfrecords import write_tfrecord

    data.folder.mkdir()
    for name in ("annotations", IMAGES):
        (data.folder / name).symlink_to(coco.resolve() / name)
    truth = COCO(coco / ANNOTATIONS)
    images = truth.dataset["images"][:MAX_IMAGES]
    records = (
        garden_record(truth, each, (coco / IMAGES / each["file_name"]).read_bytes()) for each in images
    )
    left_out = None if masks else "image/object/mask"
    write_tfrecord(data.records, ({k: v for k, v in each.items() if k != left_out} for each in records))
    print(f"{len(images)} records of {data.records.stat().st_size / len(images) / 1e3:.1f} kB each.")


def example(name: str) -> dict[str, Any]:
    return yaml.safe_load((TESTS.parent / f"config/examples/{name}.yaml").read_text())["pipelines"]["train"]


def with_infeedd(workload: Workload, data: Data, count: int) -> Figures:
    source = {"format": "tfrecord", "path": data.records}
    pipeline = example("retinanet") | {"source": source, "batch_size": ROWS, "cache": "off"}
    pipeline["fields"]["image"]["transforms"].append({"space_to_depth": 2})
    if workload.masks:
        pipeline["fields"]["masks"] = example("mask_rcnn")["fields"]["masks"]
    with (
        infeedd.Daemon({"memory_limit": "4GiB", "pipelines": {"bench": pipeline}}) as daemon,
        infeedd.Iterator("bench", daemon.address, transport="shm", timeout=0) as batches,
    ):
        return measure(batches, count, rows=ROWS)


def with_tfdata(workload: Workload, data: Data, count: int) -> Figures:
    import tensorflow as tf

    import model_garden

    def space_to_depth(batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        # As in with_tfdata.py: one transpose of integers, with two pixels as the last axis.
        half = workload.side // 2
        pairs = tf.reshape(tf.bitcast(batch["image"], tf.uint16), (ROWS, half, 2, half, 6))
        blocks = tf.reshape(tf.transpose(pairs, (0, 1, 3, 2, 4)), (ROWS, half, half, 12))
        return batch | {"image": tf.bitcast(blocks, tf.bfloat16)}

    batches = (
        tf.data.TFRecordDataset(str(data.records))
        .repeat()
        .shuffle(4 * ROWS)
        .map(model_garden.training_parser(workload.side, SCALES, masks=workload.masks), tf.data.AUTOTUNE)
        .batch(ROWS, drop_remainder=True)
        .map(space_to_depth, tf.data.AUTOTUNE)
    )
    return measure(iter(batches.prefetch(2)), count, rows=ROWS)


def with_dataloader(workload: Workload, data: Data, count: int) -> Figures:
    import torch

    from torchvision_detection import Scenes

    scenes = Scenes(data.folder / ANNOTATIONS, data.folder / IMAGES, MAX_IMAGES, SCALES, workload)
    loader = torch.utils.data.DataLoader(scenes, ROWS, shuffle=True, num_workers=len(os.sched_getaffinity(0)))
    return measure(iter(loader), count, rows=ROWS)
