"""TensorFlow's crops, sides and area filter, and Lanczos."""

import io

import numpy as np
import pytest
from PIL import Image

import big_vision
from comparing import assert_same_columns, assert_same_frequencies, distance, records, results
from support import (
    assert_mentions,
    encoded,
    picture,
    pipeline,
    run_check,
    served_batches,
    synthetic,
    tf,
    tfrecord,
    valid_rows,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")
SIZES = [(37, 53), (224, 224), (1, 400), (330, 7)]
MIRROR = {"random_flip": {"probability": 1}}
DRAWS = 5000


@pytest.fixture
def some_photos(photos, tmp_path):
    files = photos.files[::5]
    return records(tmp_path, files), [Image.open(io.BytesIO(file)) for file in files]


def test_lanczos_equals_pillow(some_photos):
    source, images = some_photos
    chains = [[{"resize": {"size": list(size), "method": "lanczos"}}] for size in SIZES]
    for size, ours in zip(SIZES, results(source, chains), strict=True):
        theirs = [image.resize(size[::-1], Image.Resampling.LANCZOS) for image in images]
        np.testing.assert_array_equal(ours, np.stack(theirs), strict=True)


@pytest.mark.parametrize(
    ("arguments", "method"),
    [({"method": "area"}, "area"), ({"method": "lanczos", "antialias": False}, "lanczos3")],
)
def test_a_filter_follows_tensorflow(some_photos, arguments, method):
    source, images = some_photos
    chains = [[{"resize": {"size": list(size), **arguments}}] for size in SIZES]
    for size, ours in zip(SIZES, results(source, chains), strict=True):
        theirs = np.stack([tf.image.resize(np.asarray(image), size, method) for image in images])
        assert distance(ours, theirs.clip(0, 255)).max() < 0.6


def test_area_keeps_the_brightness_when_it_shrinks_a_lot(tmp_path):
    source = records(tmp_path, [encoded(Image.new("RGB", (7000, 3), (255, 200, 31)), "PNG")])
    (ours,) = results(source, [[{"resize": {"size": 1, "method": "area"}}]])
    assert ours.ravel().tolist() == [255, 200, 31]


@pytest.mark.parametrize("method", ["area", "lanczos"])
def test_flips_and_crops_around_a_filter_change_nothing_else(some_photos, tmp_path, method):
    source, images = some_photos
    resize = {"resize": {"size": [50, 90], "method": method}}
    whole, after, before = results(
        source, [[resize], [resize, MIRROR, {"center_crop": 30}], [MIRROR, resize]]
    )
    np.testing.assert_array_equal(after, whole[:, 10:40, ::-1][:, :, 30:60])
    (tmp_path / "mirrored").mkdir()
    mirrored = [encoded(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), "PNG") for image in images]
    np.testing.assert_array_equal(before, results(records(tmp_path / "mirrored", mirrored), [[resize]])[0])


@pytest.mark.parametrize("method", ["area", "lanczos"])
def test_every_resizing_transform_and_a_follower_take_the_filter(tmp_path, method):
    source = records(tmp_path, [encoded(picture(0, 60, 60), "PNG")])
    steps = [
        {"resize": {"size": 24}},
        {"center_resized_crop": {"size": 24, "fraction": 1}},
        {"random_resized_crop": {"size": 24, "area": [1, 1], "aspect": [1, 1]}},
        {"random_scale": {"range": [0.4, 0.4]}},
        {"scale_jitter": {"size": 24, "range": [1, 1]}},
    ]
    keys = {"method": method} | ({} if method == "area" else {"antialias": True})
    fields = {
        name: {
            "from": "image",
            "independent": False,
            "transforms": ["decode_image", {name: given | keys}, {"center_crop": 24}],
        }
        for step in steps
        for name, given in step.items()
    }
    fields["follower"] = {"from": "image", "follows": "resize", "transforms": ["decode_image"]}
    (batch,) = served_batches(pipeline(source, fields=fields, batch_size=1))
    for name in fields:
        np.testing.assert_array_equal(batch[name], batch["resize"], name)


@pytest.mark.parametrize(("key", "of"), [("shorter", min), ("longer", max)])
def test_rounded_sides_are_big_visions(tmp_path, key, of):
    # At 192 x 195 and 102 x 384, float32 and exact arithmetic round a half differently.
    sizes = [(192, 195), (207, 192), (102, 384), (375, 500), (448, 449), (448, 451), (333, 500), (224, 224)]
    source = records(tmp_path, [encoded(Image.new("L", size[::-1]), "PNG") for size in sizes])
    (ours,) = results(source, [[{"resize": {key: 224, "rounding": "nearest"}}, "size_of"]])
    np.testing.assert_array_equal(ours, [big_vision.sides_after(size, 224, of) for size in sizes])


def test_center_crop_rounded_down_is_tensorflows(tmp_path):
    images = [picture(side, side, 41 - side) for side in range(14, 28)]
    source = records(tmp_path, [encoded(image, "PNG") for image in images])
    down, usual = results(
        source, [[{"center_crop": {"size": 18, "rounding": "down"}}], [{"center_crop": 18}]]
    )
    theirs = [tf.image.resize_with_crop_or_pad(np.asarray(image), 18, 18) for image in images]
    np.testing.assert_array_equal(down, np.stack(theirs))
    differs = [any(side - 18 in (3, 7) for side in image.size) for image in images]
    assert (down != usual).any((1, 2, 3)).tolist() == differs


def our_crops(directory, size, boxes, arguments):
    """Top, left, height and width."""
    record = {"image": encoded(Image.new("L", size[::-1]), "PNG"), "bbox": np.ravel(boxes).tolist()}
    crop = {"size": 64, "sampler": "tensorflow", **arguments} | ({"boxes": "bbox"} if boxes else {})
    fields = {
        "image": {"transforms": ["decode_image", {"random_resized_crop": crop}], "output": False},
        "info": {"from_field": "image", "transforms": ["image_info"]},
    }
    if boxes:
        decode = {"decode_boxes": {"format": "yxyx", "unit": "fraction"}}
        fields["bbox"] = {"follows": "image", "output": False, "transforms": [decode]}
    source = tfrecord(write_tfrecord(directory / "records", [record]))
    _, output, scale, offset = np.moveaxis(
        valid_rows(served_batches(pipeline(source, fields=fields, batch_size=DRAWS, epochs=DRAWS)), "info"),
        1,
        0,
    )
    return np.hstack([offset / scale, output / scale]).round().astype(int)


def tensorflows_crops(size, boxes, arguments):
    def draw(number):
        corner, extent, _ = tf.image.stateless_sample_distorted_bounding_box(
            [*size, 3],
            np.float32(boxes).reshape(1, -1, 4),
            seed=tf.stack([number, 7]),
            min_object_covered=arguments.get("min_covered", 0.1),
            aspect_ratio_range=arguments.get("aspect", (3 / 4, 4 / 3)),
            area_range=arguments.get("area", (0.08, 1)),
            max_attempts=arguments.get("tries", 100),
            use_image_if_no_bounding_boxes=True,
        )
        return tf.concat([corner[:2], extent[:2]], 0)

    return tf.function(lambda: tf.map_fn(draw, tf.range(DRAWS)), autograph=False)().numpy()


TWO_BOXES = [[0.1, 0.7, 0.3, 0.9], [0.6, 0.05, 0.95, 0.45]]


@pytest.mark.parametrize(
    ("size", "boxes", "arguments"),
    [
        ((375, 500), [], {"area": [0.05, 1], "aspect": [0.75, 1.33], "min_covered": 0}),
        ((500, 90), [], {"tries": 10}),
        ((375, 500), TWO_BOXES, {"min_covered": 0.6}),
        ((7, 9), [], {"area": [0.2, 0.7], "tries": 1}),
        ((10, 10), [*TWO_BOXES, [0.51, 0.51, 0.55, 0.55]], {"min_covered": 0.5, "tries": 2}),
    ],
)
def test_crops_have_tensorflows_distribution(tmp_path, size, boxes, arguments):
    ours, theirs = our_crops(tmp_path, size, boxes, arguments), tensorflows_crops(size, boxes, arguments)

    def measures(crops):
        corner, extent = crops[:, :2], crops[:, 2:]
        return np.c_[crops, corner + extent, corner.prod(1), extent.prod(1), extent[:, 0] / extent[:, 1]]

    assert_same_columns(measures(ours), measures(theirs))
    # A small image has so few crops that each one's frequency shows.
    if max(size) <= 10:
        assert_same_frequencies(ours, theirs)


@pytest.mark.parametrize(
    ("step", "facts"),
    [
        ({"resize": {"size": 4, "method": "area", "antialias": True}}, ["antialias has no effect", "area"]),
        ({"random_resized_crop": {"size": 4, "min_covered": 0.1}}, ["min_covered", "sampler: tensorflow"]),
        ({"random_resized_crop": {"size": 4, "tries": 3}}, ["tries", "sampler: tensorflow"]),
        ({"random_resized_crop": {"size": 4, "boxes": "image"}}, ["boxes", "sampler: tensorflow"]),
        (
            {"random_resized_crop": {"size": 4, "sampler": "tensorflow", "boxes": "image", "min_covered": 0}},
            ["boxes has no effect", "min_covered: 0"],
        ),
        ({"random_resized_crop": {"size": 4, "sampler": "tensorflow", "boxes": "image"}}, ["decode_boxes"]),
        ({"rand_augment": {}}, ["policy", "flavor: tensorflow"]),
        ({"rand_augment": {"policy": "rand", "layers": 2}}, ["layers", "flavor: tensorflow"]),
        ({"rand_augment": {"policy": "rand", "ops": ["Cutout"]}}, ["Cutout"]),
        (
            {"rand_augment": {"flavor": "tensorflow", "policy": "rand-m9"}},
            ["policy has no effect", "magnitude"],
        ),
        ({"rand_augment": {"flavor": "tensorflow", "method": "bicubic"}}, ["method has no effect"]),
        ({"rand_augment": {"flavor": "tensorflow", "ops": ["TranslateXRel"]}}, ["TranslateX, "]),
    ],
)
def test_refusals(tmp_path, step, facts):
    result = run_check(tmp_path, {"p": pipeline(synthetic(), [step])})
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)
