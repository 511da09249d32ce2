"""Images of rectangles, each in a colour that gives its number, and records that describe them."""

import json

import numpy as np
from PIL import Image

from support import encoded, pipeline, run_check, served_batches, tfrecord, write_tfrecord

MOST = 6
PAD = {"pad_to": {"size": MOST, "value": -1}}
PAD_ZEROS = {"pad_to": MOST}
DECODE = {"decode_boxes": {"format": "xyxy", "unit": "pixels"}}
BOXES = {"from": "bbox", "follows": "image", "transforms": [DECODE, PAD]}
LABELS = {"from": "label", "follows": "boxes", "transforms": [PAD]}
IMAGE = {"transforms": ["decode_image", {"resize": 32}]}


def colour(label):
    return 40 * label, 255, 7


def scene(seed):
    """Up to six rectangles that do not touch. Each has a point in its left and one in its right half."""
    rng = np.random.default_rng(seed)
    width, height = int(rng.integers(96, 150)), int(rng.integers(64, 110))
    pixels = np.full((height, width, 3), 90, np.uint8)
    lists = {"bbox": [], "label": [], "points": [], "mask": [], "polygons": [], "crowd": []}
    for label in rng.permutation(MOST)[: seed % (MOST + 1)].tolist():
        left, top = label % 3 * (width // 3), label // 3 * (height // 2)
        x0, y0 = left + int(rng.integers(0, 5)), top + int(rng.integers(0, 5))
        x1, y1 = left + width // 3 - int(rng.integers(1, 5)), top + height // 2 - int(rng.integers(1, 5))
        pixels[y0:y1, x0:x1] = colour(label)
        lists["bbox"] += map(float, (x0, y0, x1, y1))
        lists["label"].append(label)
        lists["points"] += [x0 + 8.0, (y0 + y1) / 2, 2.0, x1 - 8.0, (y0 + y1) / 2, 1.0]
        lists["mask"].append(
            encoded(Image.fromarray((pixels == colour(label)).all(-1) * np.uint8(255)), "PNG")
        )
        lists["polygons"].append(json.dumps([[x0, y0, x1, y0, x1, y1, x0, y1]]).encode())
        lists["crowd"].append(int(label == 4))
    return {"image": encoded(Image.fromarray(pixels), "PNG"), **{k: v for k, v in lists.items() if v}}


def write_scenes(path, records):
    return tfrecord(write_tfrecord(path, records))


def rows_of(batches):
    return [
        {name: array[i] for name, array in batch.items()}
        for batch in batches
        for i in np.flatnonzero(batch["_valid"])
    ]


def read_rows(source, fields, **settings):
    return rows_of(served_batches(pipeline(source, fields=fields, **settings)))


def check(directory, source, fields, *flags, **settings):
    return run_check(directory, {"p": pipeline(source, fields=fields, **settings)}, *flags)
