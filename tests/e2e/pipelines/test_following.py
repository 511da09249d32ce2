"""`follows`, and the checks that keep masks aligned with their images."""

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import (
    assert_mentions,
    digest,
    encoded,
    joined,
    picture,
    read_all,
    run,
    run_check,
    saved,
    served_batches,
    serving,
    write_config,
    write_files,
    write_tfrecord,
)

COUNT = 12
CROP = [{"random_resized_crop": 32}, "random_flip"]


def classes(seed, width, height):
    coarse = np.random.default_rng(seed).integers(1, 20, (6, 7), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.NEAREST)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """`paint` is the mask as an RGB image, so that what happens to an image can be read off it."""
    directory = tmp_path_factory.mktemp("pairs")
    for i in range(COUNT):
        mask = classes(i, 50 + 3 * i, 70 - 2 * i)
        volume = np.random.default_rng(i).integers(-99, 99, (9 + i % 3, 12, 14), np.int16)
        contents = {
            "image": encoded(picture(i, *mask.size)),
            "mask": encoded(mask, "PNG"),
            "paint": encoded(mask.convert("RGB"), "PNG"),
            "depth": saved(np.asarray(mask, np.float32) / 4),
            "scan": saved(volume),
            "organs": saved((volume > 90).astype(np.uint8)),
            "label": str(i % 3).encode(),
        }
        write_files(directory, {f"{i:02}.{name}": content for name, content in contents.items()})
    return {"format": "files", "patterns": {name: str(directory / f"*.{name}") for name in contents}}


def described(source, fields, **settings):
    return {"source": source, "batch_size": 4, "epochs": 3, "fields": fields, **settings}


def batches_of(source, fields, **settings):
    return served_batches(described(source, fields, **settings))


def follower(*transforms, **keys):
    return {"follows": "image", "transforms": ["decode_mask", *transforms], **keys}


def padded(value):
    return [{"random_scale": [0.5, 2]}, {"pad_to": {"size": 64, "value": value}}, {"random_crop": 64}]


def test_a_mask_that_follows_equals_one_that_repeats_the_steps(source):
    sometimes = {"one_of": [[{"resize": 40}, {"random_crop": 32}], {"random_resized_crop": 32}]}
    recipes = [
        (CROP, CROP, 0),
        (padded(127), padded(255), 255),
        ([{"center_crop": 66}, {"random_flip": "H"}],) * 2 + (0,),
        ([{"resize": {"shorter": 40}}, "random_flip", {"center_resized_crop": 24}],) * 2 + (0,),
        ([{"random_scale": {"probability": 0.5}}, sometimes],) * 2 + (0,),
    ]
    pipelines = {}
    for i, (image_steps, mask_steps, fill) in enumerate(recipes):
        image = {"transforms": ["decode_image", *image_steps, {"color_jitter": {"hue": 0.1}}]}
        repeating = {"transforms": ["decode_mask", *mask_steps], "fill": fill}
        pipelines[f"repeats{i}"] = described(source, {"mask": repeating, "image": image})
        pipelines[f"follows{i}"] = described(source, {"mask": follower(fill=fill), "image": image})
    with serving(pipelines) as daemon:
        for i in range(len(recipes)):
            assert digest(read_all(daemon, f"follows{i}")) == digest(read_all(daemon, f"repeats{i}")), i


def test_a_volume_is_followed_by_the_mask_that_guides_its_crop(source):
    steps = [
        {"pad_to": 10},
        {"random_flip": "D"},
        {"random_crop": {"size": 3, "foreground": "organs", "foreground_probability": 1}},
        "random_flip",
    ]
    scan = {"transforms": ["decode_npy", *steps]}
    following = batches_of(
        source, {"scan": scan, "organs": {"follows": "scan", "transforms": ["decode_npy"]}}
    )
    assert digest(following) == digest(batches_of(source, {"scan": scan, "organs": scan}))
    organs = joined(following, "organs")
    np.testing.assert_array_equal(organs, joined(following, "scan") > 90)
    assert organs.any(axis=(1, 2, 3)).all()


@pytest.mark.parametrize("views", [None, 3])
def test_warps_move_masks_arrays_and_photos_with_the_image(source, views):
    warps = ["Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel"]
    steps = [
        {"random_resized_crop": {"size": 32, "method": "nearest"}},
        {"rand_augment": {"policy": "rand-m9-n2-p1", "ops": warps, "method": "nearest", "fill": 200}},
        "random_flip",
    ]
    fields = {
        "image": {"from": "paint", "views": views, "transforms": ["decode_image", *steps]},
        "mask": follower(fill=200),
        "depth": {"follows": "image", "fill": 50, "transforms": ["decode_npy"]},
        "paint": {"follows": "mask", "fill": 200, "transforms": ["decode_image"]},
    }
    batches = batches_of(source, fields)
    image = joined(batches, "image")
    assert 0.05 < (image == 200).mean() < 0.9
    np.testing.assert_array_equal(joined(batches, "mask"), image[..., :1])
    np.testing.assert_array_equal(joined(batches, "depth"), image[..., 0] / 4)
    np.testing.assert_array_equal(joined(batches, "paint"), image)


def test_a_photo_that_follows_takes_the_same_filters(source):
    steps = [{"random_resized_crop": {"size": 32, "method": "bicubic"}}]
    steps += [{"rand_augment": {"policy": "rand-p1", "ops": ["Rotate"], "fill": 0}}]
    fields = {
        "image": {"transforms": ["decode_image", *steps]},
        "bytes": {"from": "image", "output": False},
        "copy": {"from_field": "bytes", "follows": "image", "transforms": ["decode_image"]},
    }
    batches = batches_of(source, fields)
    np.testing.assert_array_equal(joined(batches, "copy"), joined(batches, "image"))


def test_a_follower_of_another_size_is_a_bad_sample(tmp_path):
    image, mask = encoded(picture(0, 50, 40)), encoded(classes(0, 40, 50), "PNG")
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"image": image, "mask": mask}])
    fields = {"image": {"transforms": ["decode_image", *CROP]}, "mask": follower()}
    with pytest.raises(infeedd.Error) as caught:
        batches_of({"format": "tfrecord", "path": str(path)}, fields)
    assert_mentions(caught.value, "a.tfrecord", "uint8[40, 50, 3]", "uint8[50, 40, 1]")


@pytest.mark.parametrize("mask_size", [32, 16])
@pytest.mark.parametrize("follows", [True, False])
def test_cutmix_pastes_the_mask_too(source, follows, mask_size):
    crop = {"random_crop": 32}
    last = {"resize": mask_size}
    fields = {
        "image": {"from": "paint", "transforms": ["decode_image", crop]},
        "mask": follower(last) if follows else {"transforms": ["decode_mask", crop, last]},
        "label": {"transforms": ["parse_int"]},
    }
    mixed = batches_of(source, fields, mix={"classes": 3, "cutmix": 1})
    assert (joined(mixed, "mask") != joined(batches_of(source, fields), "mask")).mean() > 0.05
    for image, mask in zip(joined(mixed, "image"), joined(mixed, "mask"), strict=True):
        expected = Image.fromarray(image[..., 0]).resize((mask_size,) * 2, Image.Resampling.NEAREST)
        np.testing.assert_array_equal(mask[..., 0], expected)


IMAGE = {"transforms": ["decode_image", *CROP]}
REPEATING = {"transforms": ["decode_mask", *CROP]}
BASE = {"from": "image", "output": False, **IMAGE}
GUIDED = {"random_crop": {"size": 8, "foreground": "mask"}}
LABEL = {"transforms": ["parse_int"]}


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ({"mask": follower("random_flip")}, ["random_flip would move it again"]),
        ({"mask": follower({"reverse": "W"})}, ["would not stay aligned", "reverse"]),
        ({"mask": follower(mask_of="none")}, ["cannot be kept apart"]),
        ({"mask": follower(follows="imag")}, ['no field "imag"', '"image"']),
        ({"mask": {**REPEATING, "independent": True}}, ["different draws", "follows: image"]),
        ({"mask": REPEATING, "image": {**IMAGE, "views": 2}}, ["different draws"]),
        ({"mask": follower(views=3), "image": {**IMAGE, "views": 2}}, ["3 views", '"image" has 2']),
        ({"label": {**LABEL, "follows": "image"}}, ["only an image or a volume can be followed"]),
        ({"label": {**LABEL, "mask_of": "image"}}, ["mask_of is for a mask"]),
        ({"organs": {"follows": "image", "transforms": ["decode_npy"]}}, ["same axes"]),
        (
            {
                "mask": follower({"cast": "int32"}, fill=-1),
                "image": {"transforms": ["decode_image", *padded(0)]},
            },
            ["fill -1 does not fit uint8"],
        ),
        (
            {"mask": follower(), "flipped": {"from_field": "mask", "transforms": ["random_flip"]}},
            ['"flipped" would not stay aligned with "image"'],
        ),
        (
            {
                "base": {"from": "image", "output": False, **IMAGE},
                "image": {"from_field": "base", "transforms": [{"random_flip": "H"}]},
                "mask": REPEATING,
            },
            ['"mask" would not stay aligned with "image"'],
        ),
        (
            {
                "base": BASE,
                "image": {"from_field": "base", "transforms": ["random_flip"]},
                "mask": follower(follows="base"),
            },
            ['"mask" would not stay aligned with "image"', "follow the field that is sent"],
        ),
        (
            {
                "paint": {"follows": "image", "transforms": ["decode_image"]},
                "flipped": {"from_field": "paint", "transforms": ["random_flip"]},
            },
            ['"flipped" would not stay aligned'],
        ),
        (
            {
                "image": {"transforms": ["decode_image", "random_flip", GUIDED]},
                "mask": {"output": False, "transforms": ["decode_mask", GUIDED]},
            },
            ['"mask" would not stay aligned'],
        ),
        (
            {
                "scan": {"output": False, "transforms": ["decode_npy"]},
                "image": {"from_field": "scan", "transforms": ["random_flip"]},
                "organs": {"transforms": ["decode_npy"]},
            },
            ['"organs" would not stay aligned'],
        ),
        (
            {"copy": {"from": "image", "follows": "image", "transforms": [{"decode_image": {"exif": True}}]}},
            ["the same `exif`"],
        ),
        (
            {
                "image": {"transforms": ["decode_image", {"random_scale": {"probability": 0.5}}, *CROP]},
                "mask": {"transforms": ["decode_mask", "random_scale", *CROP]},
            },
            ["random_scale with other arguments"],
        ),
    ],
)
def test_what_would_misalign_is_refused(tmp_path, source, fields, facts):
    result = run_check(tmp_path, {"p": described(source, {"image": IMAGE, **fields})})
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)


def test_mixing_another_image_than_the_masks_gets_a_warning(tmp_path, source):
    fields = {"paint": IMAGE, "image": IMAGE, "mask": REPEATING, "label": LABEL}
    config = write_config(tmp_path, {"p": described(source, fields, mix={"classes": 3, "cutmix": 1})})
    assert_mentions(run("check", "-c", config).stderr, 'not the mask "mask"', "follows: image")


@pytest.mark.parametrize(
    "fields",
    [
        {"mask": follower()},
        {"mask": REPEATING},
        {"base": BASE, "image": {"from_field": "base"}, "mask": follower(follows="base")},
        {
            "paint": {"follows": "image", "output": False, "transforms": ["decode_image"]},
            "mask": {"from_field": "paint"},
        },
    ],
)
def test_mixup_with_a_mask_is_refused(tmp_path, source, fields):
    fields, mix = {"image": IMAGE, "label": LABEL, **fields}, {"classes": 3, "mixup": 0.2, "cutmix": 1}
    result = run_check(tmp_path, {"p": described(source, fields, mix=mix)})
    assert result.returncode == 2
    assert_mentions(result.stderr, "Mixup", '"mask"', "cutmix alone")


@pytest.mark.parametrize("feature", ["x", ["x", "x", "x", "x"]])
def test_mask_of_on_a_list_of_boxes_is_refused(tmp_path, feature):
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"image": encoded(picture(0, 50, 40)), "x": [0.1, 0.2]}])
    boxes = {"from": feature, "mask_of": "image", "transforms": [{"pad_to": 10}]}
    pipeline = described({"format": "tfrecord", "path": str(path)}, {"image": IMAGE, "boxes": boxes})
    result = run_check(tmp_path, {"p": pipeline})
    assert result.returncode == 2
    assert_mentions(result.stderr, '"boxes"', "`follows` and decode_boxes")
