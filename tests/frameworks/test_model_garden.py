"""The RetinaNet and Mask R-CNN examples against Model Garden's own parsers."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import model_garden
from coco_files import SIZES, write_coco
from draws import assert_same_distribution, drawn, drawn_geometry, explained_rows, move_of
from support import ROOT, read_all, running

# One level of 255 in the resize, and the rounding to bfloat16.
PIXEL_TOLERANCE = 1 / 57 + 2**-7


@pytest.fixture(autouse=True)
def exact_jpegs():
    """TensorFlow's default inverse DCT is a faster one that is less exact."""

    def decode(file, channels):
        return tf.io.decode_jpeg(file, channels, dct_method="INTEGER_ACCURATE")

    with mock.patch.object(tf.io, "decode_image", decode):
        yield


def records_in(directory):
    write_coco(directory)
    return list(tf.data.TFRecordDataset(str(directory / "train.tfrecord")))


@pytest.mark.parametrize(
    ("example", "side", "scales"), [("retinanet", 640, (0.8, 1.2)), ("mask_rcnn", 1024, (0.8, 1.25))]
)
def test_training_equals_the_parser_given_the_same_draws(tmp_path, example, side, scales):
    records, has_masks = records_in(tmp_path), example == "mask_rcnn"
    parse = model_garden.training_parser(side, scales, masks=has_masks, dtype="float32")
    seen = set()
    for row, steps in explained_rows(tmp_path, example, epochs=3):
        flip, jitter = steps[1:3]
        excess = np.maximum(np.subtract(move_of(jitter, "resize")["size"], side), 1)
        draws = [
            0.0 if flip["moves"] else 1.0,
            *([1.0] if has_masks else []),  # no vertical flip
            drawn(jitter, "factor"),
            (row["image_info"][3] + 0.5) / excess,
        ]
        with mock.patch.object(tf.random, "uniform", side_effect=[tf.constant(d, tf.float32) for d in draws]):
            wanted = parse(records[row["_id"]])
        np.testing.assert_allclose(row["image_info"], wanted["image_info"], rtol=1e-6)
        np.testing.assert_allclose(row["boxes"], wanted["boxes"], atol=1e-3)
        np.testing.assert_array_equal(row["classes"], wanted["classes"])
        if has_masks:
            np.testing.assert_allclose(row["masks"], wanted["masks"], atol=1e-3)
            wanted["image"] = tf.nn.space_to_depth(wanted["image"][None], 2)[0]
        assert np.abs(row["image"].astype(np.float32) - wanted["image"].numpy()).max() < PIXEL_TOLERANCE
        seen.add((bool(flip["moves"]), bool(row["image_info"][3].any())))
    assert len(seen) == 4


def test_evaluation_equals_resize_and_crop_image(tmp_path):
    records, ops = records_in(tmp_path), model_garden.preprocess_ops
    paths = {f"pipelines.{name}.source.path": str(tmp_path / "val.tfrecord") for name in ("train", "eval")}
    overrides = paths | {"pipelines.train.batch_size": len(SIZES)}
    with running(ROOT / "config/examples/retinanet.yaml", overrides=overrides) as daemon:
        (batch,) = read_all(daemon, "eval")
    for row, record in enumerate(records):
        decoded = model_garden.decoders.TfExampleDecoder().decode(record)
        image, info = ops.resize_and_crop_image(ops.normalize_image(decoded["image"]), [640, 640], [640, 640])
        assert batch["image_id"][row] == int(decoded["source_id"].numpy())
        np.testing.assert_allclose(batch["image_info"][row], info, rtol=1e-6)
        assert np.abs(batch["image"][row].astype(np.float32) - image.numpy()).max() < PIXEL_TOLERANCE


def test_scale_jitter_is_distributed_as_the_original(tmp_path):
    count, size, window = 4000, (23, 31), [24, 20]
    step = {"scale_jitter": {"size": window, "range": [0.3, 2.5]}}
    ours = drawn_geometry(tmp_path, step, size, [0.0, 0.0, 9.0, 9.0], count)

    def jitter(_):
        return model_garden.preprocess_ops.resize_and_crop_image(
            tf.zeros((*size, 1)), window, window, 0.3, 2.5
        )[1]

    tf.random.set_seed(0)
    theirs = tf.data.Dataset.range(count).map(jitter).batch(count).get_single_element().numpy()
    assert_same_distribution(*(info[:, 2:].reshape(count, 4).round(4) for info in (ours, theirs)))
