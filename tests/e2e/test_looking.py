"""The commands that show what is in a dataset: `check --data` and `preview`."""

import contextlib
import os
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from support import (
    PATIENCE_S,
    PROGRAM,
    assert_mentions,
    encoded,
    folder,
    picture,
    pipeline,
    run,
    synthetic,
    write_config,
    write_files,
)

SIDE, GAP, BACKGROUND = 128, 4, 96
PICTURES = [picture(seed, SIDE, SIDE) for seed in range(3)]
DECODE = ["decode_image", {"center_crop": SIDE}]
NORMALIZE = {"normalize": "imagenet"}


def check(directory, recipe, *flags):
    return run("check", "-c", write_config(directory, {"p": recipe}), "--data", *flags)


def pngs(directory, images):
    return folder(
        write_files(directory / "data", {f"{i}.png": encoded(x, "PNG") for i, x in enumerate(images)})
    )


@pytest.fixture
def dirty(tmp_path):
    """100 files in 4 classes, of which every tenth is cut off."""
    file = encoded(picture(0, 40, 40))
    files = {f"class{i // 25}/{i:03}.jpg": file[:900] if i % 10 == 9 else file for i in range(100)}
    return folder(write_files(tmp_path / "data", files))


@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        ({}, 1, "on_error"),
        ({"on_error": "mask", "max_bad": 0.1}, 0, ""),
        ({"on_error": "replace", "max_bad": 0.09}, 1, "max_bad"),
    ],
)
def test_check_lists_every_bad_sample_in_order(tmp_path, dirty, settings, status, advice):
    recipe = pipeline(dirty, ["decode_image", {"center_crop": 8}], **settings)
    recipe["fields"]["label"] = {"from": "label"}
    result = check(tmp_path, recipe, "--threads", 4)
    listed = re.findall(r"bad sample: \S+/(\d+)\.jpg: cannot decode the JPEG", result.stdout)
    assert list(map(int, listed)) == list(range(9, 100, 10))
    assert_mentions(result.stdout, "read 100 samples: 10 bad", "field label: from 0 to 3")
    assert result.returncode == status
    assert advice in result.stderr
    assert "\r" not in result.stderr


def test_check_finds_damage_outside_the_crop(tmp_path):
    file = encoded(picture(0, 64, 400))
    data = write_files(tmp_path / "data", {"a.jpg": file, "b.jpg": file[:-600] + b"\xff\xd9"})
    recipe = pipeline(folder(data), ["decode_image", {"center_crop": 8}])
    assert_mentions(check(tmp_path, recipe).stdout, "b.jpg: cannot decode", "1 bad")


def test_check_finds_labels_that_one_hot_cannot_take(tmp_path):
    result = check(tmp_path, pipeline(synthetic(200, classes=5), [{"one_hot": 4}], feature="label"))
    assert_mentions(result.stdout, "one_hot got 4", "from 0 to 4")
    assert result.returncode == 1


def test_check_draws_a_bar_on_a_terminal(tmp_path):
    config = write_config(tmp_path, {"p": pipeline(synthetic(), feature="label")})
    screen, terminal = os.openpty()
    command = [PROGRAM, "check", "-c", config, "--data"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, timeout=PATIENCE_S, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal ends
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert re.search(rb"\[#+\.*\] \d+ of 40", shown)


def preview(directory, recipe):
    """The sheet's tiles in reading order, without the empty ones."""
    path = directory / "sheet.png"
    result = run("preview", "-c", write_config(directory, {"p": recipe}), "p", "-o", path)
    assert result.returncode == 0, result.stderr
    sheet = np.asarray(Image.open(path))
    tops, lefts = (range(GAP, size, SIDE + GAP) for size in sheet.shape[:2])
    tiles = [sheet[top : top + SIDE, left : left + SIDE] for top in tops for left in lefts]
    return np.stack([tile for tile in tiles if (tile != BACKGROUND).any()])


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [
            NORMALIZE,
            {"cast": "bfloat16"},
            {"space_to_depth": {"block_size": 2}},
            {"transpose": "HWCN"},
            "flatten",
        ],
        [{"transpose": "NCHW"}, {"pad": {"paddings": [[0, 0], [0, 1], [3, 3], [2, 1]]}}, {"reverse": [2]}],
        [{"pad": {"paddings": [[0, 0], [3, 3], [3, 3], [0, 0]], "mode": "reflect"}}, NORMALIZE],
        [{"space_to_batch": {"block_shape": [2, 2]}}, {"cast": "float32"}, {"multiply": 0.5}, {"add": -1}],
        [NORMALIZE, {"quantize": {"scale": 0.001, "zero_point": 7, "dtype": "int16"}}],
    ],
)
def test_preview_undoes_the_tensor_transforms(tmp_path, steps):
    tiles = preview(tmp_path, pipeline(pngs(tmp_path, PICTURES), DECODE + steps))
    assert len(tiles) == len(PICTURES)
    levels = {"cast": "bfloat16"} in steps
    assert np.abs(tiles.astype(int) - np.stack(PICTURES)).max() <= levels


def test_preview_shows_only_what_the_batch_has(tmp_path):
    top_half = {"slice": {"begin": [0, 0, 0, 0], "end": [None, SIDE // 2, None, None]}}
    tiles = preview(tmp_path, pipeline(pngs(tmp_path, PICTURES), [*DECODE, top_half]))
    np.testing.assert_array_equal(tiles[:, : SIDE // 2], np.stack(PICTURES)[:, : SIDE // 2])
    assert (tiles[:, SIDE // 2 :] == BACKGROUND).all()


@pytest.mark.parametrize("steps", [[], [{"one_hot": 64}]])
def test_preview_gives_each_class_a_colour(tmp_path, steps):
    mask = np.tile(np.arange(SIDE, dtype=np.uint8) // 2, (SIDE, 1))
    recipe = pipeline(pngs(tmp_path, [Image.fromarray(mask)]), DECODE, batch_size=1)
    transforms = [{"decode_image": {"channels": 1}}, {"center_crop": SIDE}, *steps]
    recipe["fields"]["mask"] = {"from": "image", "transforms": transforms}
    image, colours = preview(tmp_path, recipe)
    np.testing.assert_array_equal(image[..., 0], mask)
    assert len(np.unique(colours.reshape(-1, 3), axis=0)) == 64
    assert (colours[:, ::2] == colours[0, 1::2]).all()
    assert np.abs(np.diff(colours[0, ::2].astype(int), axis=0)).max(axis=1).min() > 50


def test_preview_shows_the_middle_of_a_volume(tmp_path):
    volume = np.random.default_rng(0).normal(size=(5, SIDE, SIDE, 1)).astype(np.float32)
    data = write_files(tmp_path / "data", {"raw.png": volume.tobytes()})
    steps = [{"decode_raw": {"dtype": "float32", "shape": list(volume.shape)}}, "flatten"]
    (tile,) = preview(tmp_path, pipeline(folder(data), steps))
    stretched = (volume[2] - volume[2].min()) / np.ptp(volume[2]) * 255
    assert np.abs(tile - stretched).max() < 0.51


def test_preview_says_why_it_has_no_sheet(tmp_path):
    pipelines = {
        "labels": pipeline(synthetic(), feature="label"),
        "p": pipeline(pngs(tmp_path, PICTURES), DECODE),
    }
    config, path = write_config(tmp_path, pipelines), tmp_path / "missing" / "sheet.png"
    for name, status, reason in [("labels", 2, "no field of images"), ("p", 1, f"cannot write {path}")]:
        result = run("preview", "-c", config, name, "-o", path)
        assert result.returncode == status
        assert reason in result.stderr
