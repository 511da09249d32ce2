"""A small generated dataset, as COCO's own files and as Model Garden's records."""

import json

import numpy as np
from PIL import Image
from pycocotools.coco import COCO

from support import encoded, picture, write_files, write_tfrecord

SIZES = [(160, 120), (97, 150), (200, 70), (128, 128), (141, 103)]


def annotation(rng, image, number):
    """A diamond. Every fourth is a crowd."""
    size = np.array([image["width"], image["height"]])
    (x, y), (w, h) = (rng.uniform(*shares, 2) * size for shares in [(0, 0.5), (0.25, 0.5)])
    points = np.c_[rng.uniform([x, y], [x + w, y + h], (17, 2)), np.full(17, 2)]
    return {
        "id": image["id"] * 10 + number,
        "image_id": image["id"],
        "category_id": [1, 7, 90, 1][number],
        "bbox": [x, y, w, h],
        "area": w * h / 2,
        "iscrowd": int(number == 3),
        "segmentation": [[x + w / 2, y, x + w, y + h / 2, x + w / 2, y + h, x, y + h / 2]],
        "keypoints": points.ravel().tolist(),
        "num_keypoints": 17,
    }


def garden_record(truth, image, file):
    objects = truth.imgToAnns[image["id"]]
    low, size = np.reshape([each["bbox"] for each in objects], (-1, 2, 2)).transpose(1, 0, 2)
    corners = np.c_[low, low + size] / ([image["width"], image["height"]] * 2)
    lists = {
        **{f"bbox/{k}": v for k, v in zip(["xmin", "ymin", "xmax", "ymax"], corners.T.tolist(), strict=True)},
        "class/label": [each["category_id"] for each in objects],
        "is_crowd": [each["iscrowd"] for each in objects],
        "mask": [encoded(Image.fromarray(truth.annToMask(each)), "PNG") for each in objects],
    }
    return {
        "image/encoded": file,
        "image/source_id": str(image["id"]).encode(),
        "image/height": image["height"],
        "image/width": image["width"],
        **{f"image/object/{name}": values for name, values in lists.items() if values},
    }


def write_coco(directory):
    """Both splits hold the same five images, with 0 to 4 objects. Returns pycocotools' view of them."""
    rng = np.random.default_rng(0)
    images = [
        {"id": 100 + 7 * i, "file_name": f"{i}.jpg", "width": width, "height": height}
        for i, (width, height) in enumerate(SIZES)
    ]
    dataset = {
        "info": {},
        "images": images,
        "annotations": [
            annotation(rng, image, n) for count, image in enumerate(images) for n in range(count)
        ],
        "categories": [{"id": number, "name": f"class {number}"} for number in (1, 7, 90)],
    }
    files = {f"{i}.jpg": encoded(picture(i, *size)) for i, size in enumerate(SIZES)}
    for split in ("train2017", "val2017"):
        write_files(directory / split, files)
        for kind in ("instances", "person_keypoints"):
            write_files(directory, {f"annotations/{kind}_{split}.json": json.dumps(dataset).encode()})
    truth = COCO(directory / "annotations/instances_val2017.json")
    records = [garden_record(truth, image, files[image["file_name"]]) for image in images]
    for split in ("train", "val"):
        write_tfrecord(directory / f"{split}.tfrecord", records)
    return truth
