"""Instance masks against pycocotools, and their crops against TensorFlow."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from scenes import DECODE, IMAGE, check, read_rows, write_scenes
from support import assert_mentions, encoded, tf

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

HEIGHT, WIDTH = 61, 83
BLANK = encoded(Image.new("RGB", (WIDTH, HEIGHT)), "PNG")
WHOLE = {
    "image": {"transforms": ["decode_image"]},
    "masks": {"follows": "image", "transforms": ["decode_instances", {"pad_to": 8}]},
}


def polygons(rng):
    """They cross themselves, overlap, repeat corners and reach past every edge."""
    decimals = rng.integers(0, 3)
    return [
        rng.uniform(-15, 100, (rng.integers(3, 9), 2))
        .round(decimals)
        .repeat(rng.integers(1, 3), 0)
        .ravel()
        .tolist()
        for _ in range(rng.integers(1, 4))
    ]


def reference(shapes):
    return coco.decode(coco.merge(coco.frPyObjects(shapes, HEIGHT, WIDTH)))


def as_runs(mask):
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0, append=2))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(changes, prepend=0).tolist()}


def as_compressed(mask):
    return {"size": [HEIGHT, WIDTH], "counts": coco.encode(np.asfortranarray(mask))["counts"].decode()}


def stored(values):
    return [json.dumps(value).encode() for value in values]


def test_polygons_and_both_kinds_of_runs_equal_pycocotools(tmp_path):
    rng = np.random.default_rng(0)
    drawn = [[polygons(rng) for _ in range(6)] for _ in range(150)]
    masks = [[reference(shapes) for shapes in objects] for objects in drawn]
    records = [
        {"image": BLANK, "masks": stored([*objects, as_runs(own[0]), as_compressed(own[1])])}
        for objects, own in zip(drawn, masks, strict=True)
    ]
    rows = read_rows(write_scenes(tmp_path / "a.tfrecord", records), WHOLE)
    for row, own in zip(rows, masks, strict=True):
        np.testing.assert_array_equal(row["masks"], [*own, *own[:2]])


@pytest.mark.xdist_group("tensorflow")
def test_crop_to_boxes_equals_crop_and_resize_of_the_original(tmp_path):
    rng = np.random.default_rng(1)
    records, masks = [], []
    for _ in range(24):
        shapes = polygons(rng)
        masks.append(mask := reference(shapes))
        corners = np.sort(rng.uniform(0, [WIDTH, HEIGHT], (3, 2, 2)), axis=1)
        forms = [*stored([shapes, as_compressed(mask)]), encoded(Image.fromarray(mask), "PNG")]
        records.append({"image": BLANK, "bbox": corners.ravel().tolist(), "masks": forms})
    jitter = {"scale_jitter": {"size": 64, "range": [0.5, 2]}}
    fields = {
        "image": {"transforms": ["decode_image", "random_flip", jitter, {"pad_to": 64}]},
        "boxes": {"from": "bbox", "follows": "image", "transforms": [DECODE, {"pad_to": 3}]},
        "count": {"from_field": "boxes", "transforms": ["size_of"]},
        "info": {"from_field": "image", "transforms": [{"image_info": {"show_flips": True}}]},
        "instances": {
            "from": "masks",
            "follows": "boxes",
            "output": False,
            "transforms": ["decode_instances"],
        },
        "shares": {"from_field": "instances", "transforms": [{"crop_to_boxes": [14, 9]}, {"pad_to": 3}]},
        "rounded": {
            "from_field": "instances",
            "transforms": [{"crop_to_boxes": {"size": [14, 9], "dtype": "uint8"}}, {"pad_to": 3}],
        },
    }
    rows = read_rows(write_scenes(tmp_path / "a.tfrecord", records), fields)
    assert sum(row["count"] for row in rows) > 40
    for row, mask in zip(rows, masks, strict=True):
        count, (size, _, scale, offset) = row["count"], row["info"]
        corners = (row["boxes"][:count].reshape(-1, 2, 2)[..., ::-1] + offset) / scale / size
        wanted = tf.image.crop_and_resize(
            mask[None, ..., None],
            corners.reshape(-1, 4).clip(1e-6, 1 - 1e-6),
            np.zeros(count, np.int32),
            (14, 9),
        )
        np.testing.assert_allclose(row["shares"][:count], wanted[..., 0], atol=1e-3)
        np.testing.assert_array_equal(row["rounded"], row["shares"] >= 0.5)


BAD_MASKS = [
    ([[1, 2, 3, 4]], "polygon of 4 numbers"),
    ([[1, 2, 3, 4, 5, 6, 7]], "polygon of 7 numbers"),
    ([[1, 2, 3, 4, 5, None]], "entry 5"),
    ([[1, 2, 3, 4, 5, 1e30]], "entry 5"),
    ([1, 2, 3, 4, 5, 6], "list of polygons"),
    ({"size": [WIDTH, HEIGHT], "counts": [WIDTH * HEIGHT]}, "61x83"),
    ({"size": [HEIGHT, WIDTH], "counts": [5, 5]}, "cover 10 of"),
    ({"size": [HEIGHT, WIDTH], "counts": [5, -1]}, "run 1"),
    ({"size": [HEIGHT, WIDTH], "counts": [5, 10**6]}, "run 1"),
    ({"size": [HEIGHT, WIDTH], "counts": "a"}, "compressed"),
    ({"counts": [1]}, "`size`"),
    (b"\xff\xd8", "neither a PNG nor"),
    (encoded(Image.new("L", (5, 4)), "PNG"), "5x4"),
]


def test_a_bad_mask_is_a_bad_sample_that_names_its_object(tmp_path):
    good = b"[[1, 1, 9, 1, 9, 9]]"
    forms = [good] + [bad if isinstance(bad, bytes) else json.dumps(bad).encode() for bad, _ in BAD_MASKS]
    source = write_scenes(
        tmp_path / "a.tfrecord", [{"image": BLANK, "masks": [good, form]} for form in forms]
    )
    result = check(tmp_path, source, {**WHOLE, "image": IMAGE}, "--data")
    lines = [line for line in result.stdout.splitlines() if "bad sample:" in line]
    assert len(lines) == len(BAD_MASKS), result.stdout + result.stderr
    for number, (_, cause) in enumerate(BAD_MASKS, 1):
        (line,) = (line for line in lines if f"record {number}:" in line)
        assert_mentions(line, "a.tfrecord", "object 1", cause)
