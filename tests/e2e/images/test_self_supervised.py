"""`grayscale`, `gaussian_blur` and `solarize`, and the recipes that use them."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import support
from infeedd import ops

EXAMPLES = support.ROOT / "config/examples"
DRAWS = 4000


def served(source, steps, **settings):
    return support.valid_rows(
        support.served_batches(support.pipeline(source, ["decode_image", *steps], **settings))
    )


def assert_share(hits, share):
    assert abs(np.mean(hits) - share) <= 4 * np.sqrt(share * (1 - share) / np.size(hits))


def test_each_probability_is_its_real_frequency_and_independent_of_the_others(tmp_path):
    pixels = np.full((5, 5, 3), (250, 200, 140), np.uint8)
    pixels[2, 2] = 255
    steps = [
        ops.grayscale(probability=0.2),
        ops.gaussian_blur(3, sigma=1, probability=0.9),
        ops.solarize(probability=0.35),
    ]
    source = support.write_pictures(tmp_path, [Image.fromarray(pixels)] * 50)
    images = served(source, steps, batch_size=500, epochs=DRAWS // 50)
    corners = images[:, 0, 0]
    grey, blurred = corners[:, 0] == corners[:, 2], (images[:, 1, 2] != corners).any(axis=1)
    solarized = corners[:, 0] < 128
    for hits, share in [(grey, 0.2), (blurred, 0.9), (solarized, 0.35)]:
        assert_share(hits, share)
    assert_share(grey & ~blurred, 0.2 * 0.1)
    assert_share(grey & solarized, 0.2 * 0.35)
    assert_share(solarized & ~blurred, 0.35 * 0.1)


def blurred_by_numpy(pixels, kernel, sigma):
    bell = np.exp(-0.5 * ((np.arange(kernel) - kernel // 2) / sigma) ** 2)
    for axis in (0, 1):
        lines = np.moveaxis(pixels, axis, -1)
        lines = np.pad(lines, [(0, 0), (0, 0), (kernel // 2,) * 2], "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(lines, kernel, -1)
        pixels = np.moveaxis(windows @ (bell / bell.sum()), -1, axis)
    return pixels


@pytest.mark.parametrize("size", [(1, 1), (1, 6), (2, 3), (9, 4), (2100, 3)])
def test_an_image_smaller_than_the_kernel_is_mirrored_as_often_as_needed(tmp_path, size):
    picture = support.picture(1, *size)
    (image,) = served(support.write_pictures(tmp_path, [picture]), [ops.gaussian_blur(23, sigma=4)])
    assert np.abs(image - blurred_by_numpy(np.asarray(picture), 23, 4)).max() < 0.6


def test_the_blur_leaves_a_flat_colour_as_it_is(tmp_path):
    source = support.write_pictures(tmp_path, [Image.new("RGB", (40, 30), (255, 1, 128))])
    images = served(source, [ops.gaussian_blur(127, sigma=[0.001, 40])], batch_size=50, epochs=50)
    assert (images == (255, 1, 128)).all()


def test_explain_shows_the_sigma_that_made_the_row(tmp_path):
    picture = support.picture(2, 30, 20)
    source = support.write_pictures(tmp_path / "data", [picture])
    steps = ["grayscale", {"solarize": 100}, {"gaussian_blur": 9}]
    (image,) = served(source, steps)
    config = support.write_config(tmp_path, {"p": support.pipeline(source, ["decode_image", *steps])})
    told = json.loads(support.run("explain", "-c", config, "p", "--json", "--step", 0, "--row", 0).stdout)
    (draw,) = told["fields"][0]["steps"][-1]["draws"]
    assert draw["name"] == "sigma"
    sharp = np.asarray(ImageOps.solarize(picture.convert("L").convert("RGB"), 100))
    assert np.abs(image - blurred_by_numpy(sharp, 9, draw["value"])).max() < 0.6


@pytest.mark.parametrize(
    ("channels", "step", "fact"),
    [
        (3, {"gaussian_blur": 22}, "odd"),
        (3, {"gaussian_blur": 129}, "127"),
        (3, {"gaussian_blur": {"sigma": 1}}, "kernel"),
        (3, {"gaussian_blur": {"kernel": 9, "sigma": [2, 1]}}, "[low, high]"),
        (3, {"gaussian_blur": {"kernel": 9, "sigma": 0}}, "sigma"),
        (3, {"solarize": 0.5}, "whole number"),
        (1, "grayscale", "RGB"),
        (1, "solarize", "RGB"),
        (1, {"gaussian_blur": 3}, "RGB"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, channels, step, fact):
    source = support.write_pictures(tmp_path / "data", [support.picture(0, 8, 8)])
    pipeline = support.pipeline(source, [{"decode_image": {"channels": channels}}, step])
    result = support.run_check(tmp_path, {"p": pipeline})
    assert result.returncode != 0
    support.assert_mentions(result.stderr, fact)


def example_settings(directory, rows):
    support.write_pictures(directory, [support.picture(i, 120, 90) for i in range(rows)])
    return {"pipelines.train.source.path": str(directory), "pipelines.train.batch_size": rows}


def first_batch(example, overrides, **options):
    with (
        support.running(EXAMPLES / example, overrides=overrides, **options) as daemon,
        support.connect(daemon, "train") as batches,
    ):
        return {name: array.copy() for name, array in next(batches).items()}


def test_the_dinov2_example_gives_ten_views_with_the_same_bytes_at_every_cpu_level(tmp_path):
    overrides = example_settings(tmp_path, 6)
    batch = first_batch("dinov2.yaml", overrides)
    assert batch["global_1"].shape == batch["global_2"].shape == (6, 224, 224, 3)
    assert batch["local"].shape == (6, 8, 96, 96, 3)
    assert len({view.tobytes() for views in batch["local"] for view in views}) == 6 * 8
    plain = first_batch("dinov2.yaml", overrides, cpu="scalar")
    assert support.digest([plain]) == support.digest([batch])


def test_the_large_views_of_dinov2_are_cropped_apart(tmp_path):
    settings = [f"--set={key}={value}" for key, value in example_settings(tmp_path, 1).items()]
    told = support.run(
        "explain", "-c", EXAMPLES / "dinov2.yaml", "train", "--json", "--step", 0, "--row", 0, *settings
    )
    assert "warning" not in told.stderr
    first, second = (field["steps"][1]["moves"][0] for field in json.loads(told.stdout)["fields"][:2])
    assert first["start"] != second["start"]


def test_the_simclr_example_gives_two_views_from_0_to_1(tmp_path):
    batch = first_batch("simclr.yaml", example_settings(tmp_path, 6))
    views = batch["image"].astype(np.float32)
    assert (views.shape, batch["label"].shape) == ((6, 2, 224, 224, 3), (6,))
    assert (views.min(), views.max()) == (0, 1)
    assert len({view.tobytes() for pair in views for view in pair}) == 6 * 2
