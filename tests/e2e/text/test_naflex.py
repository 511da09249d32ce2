"""`patchify` against big_vision's NaFlex in TensorFlow, and the example files of image and text."""

import io
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

import writers
from captions import CAPTIONS, clip_like, photo_members, served
from support import (
    ROOT,
    assert_mentions,
    connect,
    encoded,
    picture,
    run,
    run_check,
    running,
    synthetic,
    tf,
    tfrecord,
    write_config,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")

PLACES = {
    name: {"from_field": "patches", "transforms": [f"patch_{name}"]} for name in ("rows", "columns", "mask")
}
SIZES = [(200, 150), (150, 200), (64, 64), (1, 1), (700, 3), (2, 900), (97, 211), (20, 13)]


def naflex_sizes(sizes, patch, most):
    """The search of big_vision's `resize_to_sequence`, for many (height, width) at once."""
    sizes = tf.constant(sizes, tf.float32)

    def grid(scale):
        return tf.maximum(tf.math.ceil(sizes * scale / patch), 1)

    low, high = tf.fill([len(sizes), 1], 1e-6), tf.fill([len(sizes), 1], 100.0)
    while tf.reduce_any(goes_on := high - low >= 1e-5):
        middle = (low + high) / 2
        fits = tf.reduce_prod(grid(middle), 1, keepdims=True) <= most
        low, high = tf.where(goes_on & fits, middle, low), tf.where(goes_on & ~fits, middle, high)
    return grid(low).numpy().astype(int) * patch


def naflex(pixels, patch, most):
    resized = tf.image.resize(pixels, naflex_sizes([pixels.shape[:2]], patch, most)[0], antialias=True)
    window = [1, patch, patch, 1]
    grid = tf.image.extract_patches(resized[None], window, window, [1] * 4, "VALID")[0].numpy()
    rows, columns = np.indices(grid.shape[:2]).reshape(2, -1)
    return grid.reshape(len(rows), -1), rows, columns


def assert_is_naflex(pixels, patch, patches, rows, columns, mask, padding, tolerance=1.01):
    wanted, wanted_rows, wanted_columns = naflex(pixels, patch, len(patches))
    count, rest = len(wanted), [0] * (len(patches) - len(wanted))
    assert mask.tolist() == [1] * count + rest
    assert rows.tolist() == [*wanted_rows, *rest]
    assert columns.tolist() == [*wanted_columns, *rest]
    assert np.abs(patches[:count] - wanted).max() <= tolerance
    assert (np.abs(patches[count:] - padding) < 0.01).all()


def shards(directory, members):
    writers.tar(directory / "0.tar", members)
    return {"format": "webdataset", "path": str(directory / "0.tar")}


def pixels_of(members):
    return [np.asarray(Image.open(io.BytesIO(file))) for name, file in members if not name.endswith(".txt")]


def patching(source, *steps, feature="jpg;png", **keys):
    patches = {"from": feature, "transforms": list(steps), **keys}
    return {"source": source, "batch_size": 8, "fields": {"patches": patches, **PLACES}}


@pytest.mark.parametrize(("patch", "most"), [(16, 64), (7, 50), (4, 1)])
def test_patches_are_big_visions(tmp_path, patch, most):
    members = list(photo_members(SIZES))
    step = {"patchify": {"patch": patch, "max_patches": most, "value": [1, 2, 3]}}
    got = served(patching(shards(tmp_path, members), "decode_image", step))
    assert [got[name].dtype for name in ("patches", *PLACES)] == [np.uint8, np.int32, np.int32, bool]
    for i, pixels in enumerate(pixels_of(members)):
        own = [got[name][i] for name in ("patches", *PLACES)]
        assert_is_naflex(pixels, patch, *own, np.tile([1, 2, 3], patch * patch))


def test_every_size_gets_big_visions_grid():
    crop = {"random_crop": {"size": 1, "max_size": 400}}
    step = {"patchify": {"patch": 2, "max_patches": 256, "method": "nearest"}}
    fields = {
        "crop": {"from": "image", "output": False, "transforms": [crop]},
        "size": {"from_field": "crop", "transforms": ["size_of"]},
        "patches": {"from_field": "crop", "output": False, "transforms": [step]},
        **PLACES,
    }
    got = served({"source": synthetic(1000, (400, 400)), "batch_size": 500, "fields": fields})
    grids = np.stack([got["rows"].max(1), got["columns"].max(1)], 1) + 1
    assert len(np.unique(grids, axis=0)) > 50
    assert (grids * 2 == naflex_sizes(got["size"], 2, 256)).all()
    assert (got["mask"].sum(1) == grids.prod(1)).all()


def test_views_masks_and_whole_patches(tmp_path):
    grey = picture(0, 90, 60).convert("L")
    source = shards(tmp_path, [("0.png", encoded(grey, "PNG"))])
    crop, patchify = {"random_crop": {"size": 9, "max_size": 90}}, {"patch": 4, "max_patches": 30}
    nearest = {"patchify": {**patchify, "method": "nearest"}}
    whole = {"patchify": {**nearest["patchify"], "flatten": False}}
    by_channel = {"normalize": {"mean": [0, 1, 2], "std": 1}}
    fields = {
        "crop": {"from": "png", "views": 6, "output": False, "transforms": ["decode_image", crop]},
        "patches": {"from_field": "crop", "transforms": [nearest]},
        "whole": {"from_field": "crop", "transforms": [whole, by_channel, {"reshape": [-1, 6, 30, 48]}]},
        "classes": {"from": "png", "follows": "crop", "transforms": ["decode_mask", {"patchify": patchify}]},
        **PLACES,
    }
    got = served({"source": source, "batch_size": 1, "fields": fields})
    assert len(set(got["columns"][0].max(1))) > 1
    assert (got["patches"].any(-1) == got["mask"]).all()
    assert (got["classes"] == got["patches"][..., ::3]).all()
    assert (got["whole"] == got["patches"] - np.tile([0, 1, 2], 16)).all()


def test_steps_that_would_misplace_patches_are_refused(tmp_path):
    step = {"patchify": {"patch": 2, "max_patches": 9}}
    fields = {
        "a": {"from": "image", "transforms": [step, {"random_flip": {"axis": 0}}]},
        "b": {"from": "image", "transforms": ["patch_rows"]},
        "c": {"from": "label", "transforms": [step]},
        "d": {"from": "image", "follows": "patches"},
        "patches": {"from": "image", "transforms": ["random_flip", step]},
    }
    unflipped = {
        "patches": fields["patches"],
        "e": {"from": "image", "mask_of": "patches", "transforms": [step]},
    }
    recipes = {
        name: {"source": synthetic(), "batch_size": 1, "fields": own}
        for name, own in [("p", fields), ("q", unflipped)]
    }
    assert_mentions(
        run_check(tmp_path, recipes).stderr,
        "put this before patchify",
        "from a field that has patchify",
        "this takes an image",
        "only an image or a volume can be followed",
        "would not stay aligned",
    )


@pytest.mark.parametrize("flip", [[], ["random_flip"]], ids=["only scaled", "flipped"])
def test_boxes_that_stay_behind_get_a_warning(tmp_path, flip):
    example = {"image": encoded(picture(0, 8, 8), "PNG"), "bbox": [0.0, 0.0, 0.5, 0.5]}
    steps = ["decode_image", *flip, {"patchify": {"patch": 2, "max_patches": 9}}]
    recipe = patching(tfrecord(write_tfrecord(tmp_path / "r", [example])), *steps, feature="image")
    recipe["fields"]["bbox"] = {}
    result = run_check(tmp_path, {"p": recipe})
    assert result.returncode == 0, result.stderr
    assert ('stay as they are while "patches" is cropped or flipped' in result.stderr) == bool(flip)


def test_boxes_follow_the_field_that_the_patches_come_from(tmp_path):
    example = {"image": encoded(picture(0, 8, 8), "PNG"), "bbox": [0.25, 0.0, 0.5, 0.5]}
    form = {"format": "xyxy", "unit": "fraction"}
    fields = {
        "image": {"output": False, "transforms": ["decode_image", {"center_crop": [8, 4]}]},
        "patches": {"from_field": "image", "transforms": [{"patchify": {"patch": 2, "max_patches": 32}}]},
        "bbox": {
            "follows": "image",
            "transforms": [{"decode_boxes": form}, {"encode_boxes": form}, {"pad_to": 1}],
        },
    }
    got = served(
        {"source": tfrecord(write_tfrecord(tmp_path / "r", [example])), "batch_size": 1, "fields": fields}
    )
    assert got["bbox"].tolist() == [[[0, 0, 0.5, 0.5]]]


def test_preview_puts_the_patches_together_and_explain_gives_the_grid(tmp_path):
    photo = picture(0, 256, 128)
    source = shards(tmp_path, [("0.png", encoded(photo, "PNG"))])
    step = {"patchify": {"patch": 16, "max_patches": 130}}
    config = write_config(
        tmp_path, {"p": patching(source, "decode_image", step, {"normalize": {"mean": 9, "std": 3}})}
    )
    result = run("preview", "-c", config, "p", "-o", tmp_path / "sheet.png")
    assert "field patches, its patches put together" in result.stdout, result.stderr
    sheet = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB"))
    assert any(np.array_equal(sheet[gap : gap + 128, gap : gap + 256], photo) for gap in range(16))
    told = json.loads(run("explain", "-c", config, "p", "--id", 0, "--json").stdout)
    assert told["fields"][0]["steps"][-1]["moves"] == [{"name": "resize", "size": [128, 256]}]


def run_example(tmp_path, name, tokenizer, pipelines):
    """A local folder takes the place of the tokenizer's name. Gives the photos and first batches."""
    members = list(photo_members([(300, 260), (240, 320), (256, 256), (230, 250)]))
    path = shards(tmp_path, members)["path"]
    (tmp_path / tokenizer).mkdir(parents=True)
    clip_like().save(str(tmp_path / tokenizer / "tokenizer.json"))
    overrides = {"python.executable": sys.executable}
    for each in pipelines:
        overrides |= {f"pipelines.{each}.source.path": path, f"pipelines.{each}.batch_size": 4}
    firsts = []
    with running(shutil.copy(ROOT / f"config/examples/{name}.yaml", tmp_path), overrides=overrides) as daemon:
        for each in pipelines:
            with connect(daemon, each) as batches:
                batch = next(batches)
                firsts.append({key: rows[batch["_id"].argsort()] for key, rows in batch.items()})
    return pixels_of(members), *firsts


def test_the_clip_example(tmp_path):
    photos, train, evaluation = run_example(
        tmp_path, "clip", "openai/clip-vit-base-patch32", ["train", "eval"]
    )
    mean, std = np.array([0.48145466, 0.4578275, 0.40821073]), np.array([0.26862954, 0.26130258, 0.27577711])
    wanted = (
        np.asarray(Image.fromarray(photos[2]).resize((224, 224), Image.Resampling.BICUBIC)) / 255 - mean
    ) / std
    assert np.abs(evaluation["image"][2].astype(float) - wanted).max() < 0.01
    # Nearly the whole photo, and never flipped.
    assert np.corrcoef(train["image"][2].astype(float).ravel(), wanted.ravel())[0, 1] > 0.8
    tokenizer = clip_like()
    tokenizer.enable_padding(length=77)
    for batch in train, evaluation:
        assert batch["text"].tolist() == [tokenizer.encode(text).ids for text in CAPTIONS[:4]]


def test_the_siglip_example(tmp_path):
    photos, train, square = run_example(
        tmp_path, "siglip", "google/siglip-base-patch16-224", ["train", "square"]
    )
    tokenizer = clip_like()
    tokenizer.enable_padding(length=64, pad_id=1)
    for i, pixels in enumerate(photos):
        levels = (train["patches"][i].astype(float) + 1) * 127.5
        # bfloat16 adds a quarter of a level.
        assert_is_naflex(pixels, 16, levels, train["yidx"][i], train["xidx"][i], train["type"][i], 128, 1.3)
        assert (
            np.abs((square["image"][i].astype(float) + 1) * 127.5 - tf.image.resize(pixels, [224, 224])).max()
            <= 1.3
        )
        assert (
            train["text"][i].tolist()
            == square["text"][i].tolist()
            == tokenizer.encode(CAPTIONS[i].lower()).ids
        )
