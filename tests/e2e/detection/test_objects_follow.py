"""Boxes, points and masks lie on their objects after any chain of transforms."""

import io

import numpy as np
import pytest
from PIL import Image

from scenes import (
    BOXES,
    DECODE,
    LABELS,
    MOST,
    PAD,
    PAD_ZEROS,
    colour,
    read_rows,
    rows_of,
    scene,
    write_scenes,
)
from support import digest, encoded, picture, pipeline, read_all, serving

SCENES = [scene(seed) for seed in range(14)]
SIDE = 120
NEAREST = {"method": "nearest"}
WARPS = ["Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel"]
FIT = {"pad_to": {"size": SIDE, "value": [1, 2, 3], "truncate": True}}
# Each leaves the scale near enough to 1 that a few pixels of tolerance do.
STEPS = {
    "flip": ["random_flip"],
    "flip rows": [{"random_flip": "H"}],
    "crop": [{"pad_to": 60}, {"random_crop": {"size": 60, "max_size": 100}}],
    "center": [{"center_crop": [80, 110]}],
    "resized crop": [{"random_resized_crop": {"size": 90, "area": [0.6, 1], **NEAREST}}],
    "center resized": [{"center_resized_crop": {"size": 80, **NEAREST}}],
    "scale": [{"random_scale": {"range": [0.8, 1.2], **NEAREST}}],
    "resize": [{"resize": {"shorter": [70, 90], "max_longer": 120, **NEAREST}}],
    "jitter": [{"scale_jitter": {"size": 110, "range": [0.9, 1.4], **NEAREST}}],
    "zoom": [{"random_zoom_out": {"range": [1, 1.5], "value": [3, 2, 1], "boxes": "boxes"}}],
    "iou": [{"random_iou_crop": {"boxes": "boxes", "scale": [0.7, 1]}}],
    "warp": [{"rand_augment": {"policy": "rand-m5-n1-p1", "ops": WARPS, **NEAREST}}],
    "either": [{"one_of": [["random_flip"], [{"center_crop": 90}]]}],
}
OBJECTS = {
    "boxes": BOXES,
    "labels": LABELS,
    "count": {"from_field": "boxes", "transforms": ["size_of"]},
    "points": {
        "follows": "boxes",
        "transforms": [{"decode_points": {"unit": "pixels", "count": 2, "flip_pairs": [[0, 1]]}}, PAD_ZEROS],
    },
    "masks": {"from": "mask", "follows": "boxes", "transforms": ["decode_instances", PAD_ZEROS]},
    "drawn": {"from": "polygons", "follows": "boxes", "transforms": ["decode_instances", PAD_ZEROS]},
    "cut": {
        "from": "polygons",
        "follows": "boxes",
        "transforms": ["decode_instances", {"crop_to_boxes": 16}, PAD_ZEROS],
    },
    "real": {"from_field": "image", "transforms": ["padding_mask"]},
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes") / "scenes.tfrecord", SCENES)


def chains():
    rng = np.random.default_rng(1)
    return [[name] for name in STEPS] + [
        rng.choice(list(STEPS), 3, replace=False).tolist() for _ in range(30)
    ]


def fields_for(chain, **image):
    steps = [step for name in chain for step in STEPS[name]]
    return {"image": {"transforms": ["decode_image", *steps, FIT], **image}, **OBJECTS}


def assert_objects_are_found(row, chain):
    image, count = row["image"], row["count"]
    assert (row["labels"][count:] == -1).all()
    assert (row["boxes"][count:] == -1).all()
    assert not row["masks"][count:].any()
    assert not row["points"][count:].any()
    np.testing.assert_array_equal(row["masks"], row["drawn"])
    np.testing.assert_array_equal(row["real"], (image[..., 1] == 90) | (image[..., 1] == 255))
    kept = row["labels"][:count].tolist()
    assert kept == [label for label in SCENES[row["_id"]].get("label", []) if label in kept]
    for label in set(range(MOST)) - set(kept):
        assert "iou" in chain or (image == colour(label)).all(-1).sum() < 60
    slack = 1 + len(chain)
    for i, label in enumerate(kept):
        pixels, box = (image == colour(label)).all(-1), row["boxes"][i]
        np.testing.assert_array_equal(row["masks"][i], pixels)
        assert 0 <= box[0] < box[2] <= SIDE
        assert 0 <= box[1] < box[3] <= SIDE
        ys, xs = np.nonzero(pixels)
        if len(xs):
            inward = (np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]) - box) * [1, 1, -1, -1]
            # A turned object does not fill the box around its turned corners.
            assert inward.min() > -slack
            assert "warp" in chain or inward.max() < slack
        for x, y, visibility in row["points"][i]:
            near = pixels[max(int(y) - slack, 0) : int(y) + slack, max(int(x) - slack, 0) : int(x) + slack]
            assert near.any() if visibility else x == y == 0
        left, right = row["points"][i]
        # A flip swaps the pair, so the first is still on the left unless the rows were flipped.
        assert left[0] < right[0] or not (left[2] and right[2]) or "flip rows" in chain
        if min(box[2] - box[0], box[3] - box[1]) > 15:
            xs, ys = (np.linspace(box[a], box[a + 2] - 1e-3, 16).astype(int) for a in (0, 1))
            assert np.abs(row["cut"][i] - pixels[np.ix_(ys, xs)])[2:-2, 2:-2].mean() < 0.15
    return count


def test_objects_are_under_their_boxes_points_and_masks_after_any_chain(source):
    pipelines = {f"p{i}": pipeline(source, fields=fields_for(chain)) for i, chain in enumerate(chains())}
    with serving(pipelines) as daemon:
        for name, chain in zip(pipelines, chains(), strict=True):
            found = [assert_objects_are_found(row, chain) for row in rows_of(read_all(daemon, name))]
            assert sum(found) > 10, chain


def test_each_view_has_its_own_objects(source):
    chain = ["zoom", "iou", "flip"]
    rows = read_rows(source, fields_for(chain, views=3))
    for row in rows:
        for view in range(3):
            one = {name: value if name.startswith("_") else value[view] for name, value in row.items()}
            assert_objects_are_found(one, chain)
    assert any(len(set(row["count"])) > 1 for row in rows)


def test_the_bytes_depend_on_neither_threads_nor_the_cache(source):
    fields = fields_for(["flip", "zoom", "iou"])
    fields["boxes"] = {**BOXES, "transforms": [DECODE, {"keep_boxes": {"drop_if": "crowd"}}, PAD]}
    digests = set()
    for threads, cache in ((1, {}), (3, {"cache": {"decoded": "16MiB"}})):
        described = pipeline(source, fields=fields, epochs=3, shuffle=True, **cache)
        with serving({"p": described}, threads=threads) as daemon:
            digests.add(digest(read_all(daemon, "p")))
    assert len(digests) == 1


@pytest.mark.parametrize("antialias", [True, False])
def test_work_that_is_put_off_gives_the_pixels_of_work_done_in_turn(tmp_path, antialias):
    photos = [{"image": encoded(picture(seed, 90 + 7 * seed, 120 - 5 * seed))} for seed in range(12)]
    steps = [
        "random_flip",
        {"random_flip": "H"},
        {"random_zoom_out": {"value": [9, 8, 7], "probability": 0.3}},
        {"random_crop": {"size": 50, "max_size": 150}},
        {"scale_jitter": {"size": 64, "range": [0.3, 3], "antialias": antialias, "method": "bicubic"}},
        {"pad_to": 64},
    ]
    # This changes no pixel, but needs them all.
    finish = {"rand_augment": {"policy": "rand-m0-p1", "ops": ["Invert"]}}
    in_turn = [each for step in steps for each in (step, finish)]
    fields = {
        "image": {"transforms": ["decode_image", *steps]},
        "other": {"from": "copy", "transforms": ["decode_image", *in_turn], "independent": False},
    }
    records = [{**photo, "copy": photo["image"]} for photo in photos]
    for row in read_rows(write_scenes(tmp_path / "photos.tfrecord", records), fields, epochs=4):
        np.testing.assert_array_equal(row["image"], row["other"])


def test_image_info_maps_boxes_both_ways(source):
    steps = ["decode_image", "random_flip", {"scale_jitter": {"size": 64, "range": [0.5, 2]}}, {"pad_to": 64}]
    fields = {
        "image": {"transforms": steps},
        "boxes": BOXES,
        "labels": LABELS,
        "info": {"from_field": "image", "transforms": ["image_info"]},
        "signed": {"from_field": "image", "transforms": [{"image_info": {"show_flips": True}}]},
    }
    flips = set()
    for row in read_rows(source, fields):
        record = SCENES[row["_id"]]
        width, height = Image.open(io.BytesIO(record["image"])).size
        np.testing.assert_array_equal(row["info"][:2], [[height, width], [64, 64]])
        assert (row["info"][2] > 0).all()
        assert (row["info"][3] >= 0).all()
        flips.add(is_flipped := row["signed"][2, 1] < 0)
        for box, label in zip(row["boxes"], row["labels"], strict=True):
            if label >= 0:
                corners = np.reshape(record["bbox"], (-1, 2, 2))[record["label"].index(label)]
                mirrored = np.abs(corners - [width * is_flipped, 0])
                for stored, (_, _, scale, offset) in ((corners, row["signed"]), (mirrored, row["info"])):
                    moved = np.sort(stored * scale[::-1] - offset[::-1], axis=0).clip(0, 64)
                    np.testing.assert_allclose(box, moved.ravel(), atol=1e-3)
    assert flips == {True, False}
