"""The sizes that detectors' resizes and crops give."""

import collections

import numpy as np
import pytest
from PIL import Image

from scenes import check, read_rows, write_scenes
from support import assert_mentions, encoded, picture

SIZES = [(48, 64), (64, 43), (10, 90), (33, 33)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    records = [{"image": encoded(picture(0, width, height), "PNG")} for height, width in SIZES]
    return write_scenes(tmp_path_factory.mktemp("sizes") / "a.tfrecord", records)


def sizes_after(source, step, epochs=1):
    fields = {"size": {"from": "image", "transforms": ["decode_image", step, "size_of"]}}
    return [tuple(row["size"].tolist()) for row in read_rows(source, fields, epochs=epochs)]


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ({"longer": 50}, [(37, 50), (50, 33), (5, 50), (50, 50)]),
        ({"longer": 50, "rounding": "nearest"}, [(38, 50), (50, 34), (6, 50), (50, 50)]),
        ({"longer": 4}, [(3, 4), (4, 2), (1, 4), (4, 4)]),
        ({"shorter": 80, "max_longer": 110}, [(80, 106), (110, 73), (12, 110), (80, 80)]),
        (
            {"shorter": 80, "max_longer": 110, "rounding": "nearest"},
            [(80, 107), (110, 74), (12, 110), (80, 80)],
        ),
    ],
)
def test_resize_keeps_the_aspect(source, arguments, wanted):
    assert sizes_after(source, {"resize": arguments}) == wanted


def test_resize_draws_evenly_from_a_list(source):
    counts = collections.Counter(map(min, sizes_after(source, {"resize": {"shorter": [8, 12, 20]}}, 150)))
    assert set(counts) == {8, 12, 20}
    assert all(160 < count < 240 for count in counts.values())


def test_a_crop_of_random_size_stays_inside_both_limits(source):
    sizes = sizes_after(source, {"random_crop": {"size": 8, "max_size": 12}}, 100)
    assert {height for height, _ in sizes[2::4]} == {8, 9, 10}
    assert {width for _, width in sizes} == {8, 9, 10, 11, 12}
    assert len(set(sizes)) == 25


def test_padding_takes_a_colour(source):
    fields = {"image": {"transforms": ["decode_image", {"pad_to": {"size": [64, 900], "value": [1, 2, 3]}}]}}
    for row, (height, width) in zip(read_rows(source, fields), SIZES, strict=True):
        wanted = Image.new("RGB", (900, 64), (1, 2, 3))
        wanted.paste(picture(0, width, height))
        np.testing.assert_array_equal(row["image"], wanted)


@pytest.mark.parametrize(
    ("step", "fact"),
    [
        ({"resize": {"shorter": 8, "longer": 9}}, "either"),
        ({"resize": {"size": 8, "max_longer": 9}}, "max_longer goes with shorter"),
        ({"resize": {"size": 8, "rounding": "nearest"}}, "rounding"),
        ({"random_crop": {"size": 8, "max_size": 7}}, "at least size"),
        ({"pad_to": {"size": 99, "value": [1, 2]}}, "each channel"),
        ({"random_zoom_out": {"value": [1, 2, 300]}}, "300"),
        ({"scale_jitter": {"size": 8, "range": [2, 1]}}, "[low, high]"),
    ],
)
def test_refusals(tmp_path, source, step, fact):
    result = check(tmp_path, source, {"image": {"transforms": ["decode_image", step, {"resize": 8}]}})
    assert result.returncode == 2
    assert_mentions(result.stderr, fact)
