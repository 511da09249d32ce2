"""What infeedd drew, for references that are then given the same draws or compared in distribution."""

import json
import shutil

import numpy as np
from scipy import stats

import support
from coco_files import SIZES
from scenes import BOXES, read_rows, rows_of, write_scenes


def explained_rows(directory, example, epochs):
    """The rows of an example's training on `coco_files`, each with its image's steps by name, in order."""
    config = shutil.copy(support.ROOT / f"config/examples/{example}.yaml", directory)
    overrides = {"pipelines.train.batch_size": len(SIZES), "pipelines.train.epochs": epochs}
    settings = [f"--set={key}={value}" for key, value in overrides.items()]
    with support.running(config, overrides=overrides) as daemon:
        batches = support.read_all(daemon, "train")
    for batch in batches:
        if example == "mask_rcnn":
            batch["image"] = np.moveaxis(batch["image"], -1, 0)
    for position, row in enumerate(rows_of(batches)):
        step, number = divmod(position, len(SIZES))
        told = support.run(
            "explain", "-c", config, "train", "--json", "--step", step, "--row", number, *settings
        )
        assert told.returncode == 0, told.stderr
        (image,) = [field for field in json.loads(told.stdout)["fields"] if field["name"] == "image"]
        yield row, image["steps"]


def drawn(step, name):
    (value,) = [draw["value"] for draw in step["draws"] if draw["name"] == name]
    return value


def move_of(step, name):
    return next((move for move in step["moves"] if move["name"] == name), None)


def drawn_geometry(directory, step, size, boxes, count):
    """The image_info of `count` runs of one step, on an image of that height and width with xyxy boxes."""
    image = support.encoded(support.picture(0, *size[::-1]), "PNG")
    source = write_scenes(directory / "one.tfrecord", [{"image": image, "bbox": np.ravel(boxes).tolist()}])
    fields = {
        "image": {"transforms": ["decode_image", step], "output": False},
        "boxes": BOXES,
        "info": {"from_field": "image", "transforms": ["image_info"]},
    }
    return np.stack([row["info"] for row in read_rows(source, fields, batch_size=count, epochs=count)])


def assert_same_distribution(ours, theirs):
    """Of each column, and of each product of two, which shows draws that depend on each other."""
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    for i, j in zip(*np.triu_indices(ours.shape[1]), strict=True):
        assert stats.ks_2samp(ours[:, i] * ours[:, j], theirs[:, i] * theirs[:, j]).pvalue > 1e-3, (i, j)
