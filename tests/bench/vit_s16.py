"""The `vit-s16` workload: big_vision's training steps, without the Mixup that it does on the device."""

import functools
import sys

import yaml

import infeedd
from detection import TESTS
from workloads import IMAGE_KEY, LABEL_KEY, ROWS, SIDE, Data, Figures, Workload, measure

sys.path.append(str(TESTS / "e2e/transforms"))

CLASSES = 1000
MAGNITUDE = 10


def with_infeedd(_workload: Workload, data: Data, count: int) -> Figures:
    example = yaml.safe_load((TESTS.parent / "config/examples/vit_s16.yaml").read_text())
    pipeline = {
        "source": {"format": "tfrecord", "path": data.records},
        "batch_size": ROWS,
        "shuffle": True,
        "epochs": "forever",
        "cache": "off",
        "fields": {
            "image": {"from": IMAGE_KEY} | example["pipelines"]["train"]["fields"]["image"],
            "labels": {"from": LABEL_KEY, "transforms": [{"one_hot": {"depth": CLASSES, "strict": False}}]},
        },
    }
    with (
        infeedd.Daemon({"memory_limit": "4GiB", "pipelines": {"bench": pipeline}}) as daemon,
        infeedd.Iterator("bench", daemon.address, transport="shm", timeout=0) as batches,
    ):
        return measure(batches, count, batches.num_samples)


def with_tfdata(_workload: Workload, data: Data, count: int) -> Figures:
    import tensorflow as tf

    import big_vision
    from with_tfdata import Pair, parse

    def one_layer(image: tf.Tensor) -> tf.Tensor:
        branches = [
            functools.partial(big_vision.changed, image, name, MAGNITUDE, sign)
            for name in big_vision.OPS
            for sign in (1, -1)
        ]
        choice = tf.random.uniform((), 0, len(branches), tf.int32)
        return tf.ensure_shape(tf.switch_case(choice, branches), image.shape)

    def prepare(record: tf.Tensor) -> Pair:
        jpeg, label = parse(record)
        corner, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(jpeg),
            tf.zeros((0, 0, 4)),
            min_object_covered=0,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(jpeg, tf.concat([corner[:2], extent[:2]], 0), channels=3)
        # Bilinear results need no clipping.
        image = tf.image.random_flip_left_right(tf.cast(tf.image.resize(crop, (SIDE, SIDE)), tf.uint8))
        image = tf.cast(one_layer(one_layer(image)), tf.float32)
        return image * (1 / 127.5) - 1, tf.one_hot(label, CLASSES)

    batches = (
        tf.data.TFRecordDataset(str(data.records))
        .repeat()
        .shuffle(4 * ROWS)
        .map(prepare, tf.data.AUTOTUNE)
        .batch(ROWS, drop_remainder=True)
    )
    return measure(iter(batches.prefetch(2)), count, len(data.files))
