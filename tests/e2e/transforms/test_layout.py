"""Tensor transforms, against TensorFlow's ops and NumPy's arithmetic."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import infeedd
from support import MEAN, STD, TRAIN_TRANSFORMS, connect, pipeline, read_all, serving, synthetic, tf

pytestmark = pytest.mark.xdist_group("tensorflow")
PERMUTATIONS = {"NHWC": (0, 1, 2, 3), "HWCN": (1, 2, 3, 0), "HWNC": (1, 2, 0, 3), "NCHW": (0, 3, 1, 2)}
NORMALIZE = {"normalize": {"mean": MEAN, "std": STD}}


def normalized(pixels):
    return (pixels.astype(np.float32) - np.float32(MEAN)) * (np.float32(1) / np.float32(STD))


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def before_and_after(transforms, rows=4, size=(6, 12), **options):
    source = synthetic(rows, size)
    pipelines = {"before": pipeline(source), "after": pipeline(source, transforms)}
    with serving(pipelines, **options) as daemon:
        return [read_all(daemon, name, batch_size=rows)[0]["image"] for name in pipelines]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    rows=st.sampled_from([1, 3, 8, 16, 33, 128]),
    block=st.integers(1, 4),
    cells=st.tuples(st.integers(1, 9), st.integers(1, 23)),
    dtype=st.sampled_from(["uint8", "float32", "bfloat16", "float16"]),
    layout=st.sampled_from(list(PERMUTATIONS)),
)
def test_fused_pass_equals_the_separate_ops(rows, block, cells, dtype, layout):
    transforms = [
        *([] if dtype == "uint8" else [NORMALIZE, {"cast": dtype}]),
        *([] if block == 1 else [{"space_to_depth": {"block_size": block}}]),
        {"transpose": list(PERMUTATIONS[layout])},
    ]
    expected, actual = before_and_after(transforms, rows, [block * count for count in cells])
    if dtype != "uint8":
        expected = tf.cast(normalized(expected), dtype)
    if block > 1:
        expected = tf.nn.space_to_depth(expected, block)
    assert_same_bits(actual, tf.transpose(expected, PERMUTATIONS[layout]))


def test_train_recipe_per_block(any_photos):
    options = {"feature": "image/encoded", "batch_size": 24, "shuffle": True}
    pipelines = {
        "pixels": pipeline(any_photos.source, TRAIN_TRANSFORMS[:3], **options),
        "train": pipeline(any_photos.source, TRAIN_TRANSFORMS, **options),
    }
    with (
        serving(pipelines) as daemon,
        connect(daemon, "pixels") as pixels,
        connect(daemon, "train", shard=([0, 1], 2)) as train,
    ):
        spec = infeedd.TensorSpec((2, 112, 112, 12, 12), np.dtype(ml_dtypes.bfloat16), "BHWCN")
        assert train.element_spec["image"] == spec
        for block, rows in zip(next(train)["image"], np.split(next(pixels)["image"], 2), strict=True):
            expected = tf.nn.space_to_depth(tf.cast(normalized(rows), tf.bfloat16), 2)
            assert_same_bits(block, tf.transpose(expected, PERMUTATIONS["HWCN"]))


@pytest.mark.parametrize(
    ("name", "rows", "layout"),
    [("HWCN", 4, "HWCN"), ("HWNC", 4, "HWNC"), ("NCHW", 4, "NCHW"), ("auto", 8, "HWNC"), ("auto", 9, "HWCN")],
)
def test_transpose_by_name(name, rows, layout):
    pixels, actual = before_and_after([{"transpose": name}], rows)
    assert_same_bits(actual, tf.transpose(pixels, PERMUTATIONS[layout]))


def test_space_to_depth_follows_named_axes():
    pixels, actual = before_and_after([{"transpose": "NCHW"}, {"space_to_depth": 3}])
    assert_same_bits(actual, tf.transpose(tf.nn.space_to_depth(pixels, 3), PERMUTATIONS["NCHW"]))


def test_space_to_depth_in_torch_order():
    pixels, actual = before_and_after([{"space_to_depth": {"block_size": 2, "order": "torch"}}])
    assert_same_bits(
        actual, pixels.reshape(4, 3, 2, 6, 2, 3).transpose(0, 1, 3, 5, 2, 4).reshape(4, 3, 6, 12)
    )


def test_normalize_follows_the_channels_through_a_transpose():
    pixels, actual = before_and_after([{"transpose": "HWCN"}, {"normalize": "imagenet"}])
    assert_same_bits(actual, normalized(pixels).transpose(PERMUTATIONS["HWCN"]))


def test_float_to_integer_truncates_and_saturates():
    pixels, actual = before_and_after([{"cast": "float32"}, {"add": -100.5}, {"cast": "int8"}], size=(32, 32))
    assert_same_bits(actual, np.trunc(pixels - 100.5).clip(-128, 127).astype(np.int8))


def test_padding_is_rewritten_in_a_slot_that_the_client_dirtied():
    steps = [NORMALIZE, {"cast": "bfloat16"}, {"transpose": "HWCN"}]
    with serving({"p": pipeline(synthetic(83), steps)}) as daemon, connect(daemon, "p") as batches:
        for batch in batches:
            last = batch["image"].astype(np.float32)
            batch["image"][...] = 7
    assert last[..., :3].any()
    assert not last[..., 3:].any()
