"""The workloads on tf.data, in the fastest form found for each step."""

import numpy as np
import tensorflow as tf

from workloads import IMAGE_KEY, LABEL_KEY, MEAN, ROWS, SIDE, STD, Data, Figures, Workload, measure

Pair = tuple[tf.Tensor, tf.Tensor]
_servers: list[object] = []


def parse(record: tf.Tensor) -> Pair:
    types = {IMAGE_KEY: tf.string, LABEL_KEY: tf.int64}
    features = tf.io.parse_single_example(record, {k: tf.io.FixedLenFeature((), t) for k, t in types.items()})
    return features[IMAGE_KEY], features[LABEL_KEY]


def augment(image: tf.Tensor, antialias: bool) -> tf.Tensor:
    is_encoded = image.dtype == tf.string
    # This sampler's crops are smaller on average than infeedd's, so tf.data has a little less to decode.
    corner, extent, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(image) if is_encoded else tf.shape(image),
        bounding_boxes=tf.zeros((0, 0, 4)),
        use_image_if_no_bounding_boxes=True,
        min_object_covered=0,
        area_range=(0.08, 1.0),
        aspect_ratio_range=(0.75, 4 / 3),
        max_attempts=10,
    )
    if is_encoded:
        pixels = tf.io.decode_and_crop_jpeg(image, tf.concat([corner[:2], extent[:2]], 0), channels=3)
    else:
        pixels = tf.ensure_shape(tf.slice(image, corner, extent), (None, None, 3))
    # Flipping bytes before the resize is cheaper than flipping floats after it.
    pixels = tf.image.resize(tf.image.random_flip_left_right(pixels), (SIDE, SIDE), antialias=antialias)
    # Constants of the image's own shape avoid TensorFlow's slow broadcast along a short last axis.
    mean = np.full((SIDE, SIDE, 3), MEAN, np.float32)
    inverse_std = 1 / np.full((SIDE, SIDE, 3), STD, np.float32)
    return tf.cast((pixels - mean) * inverse_std, tf.bfloat16)


def to_tpu_layout(images: tf.Tensor, labels: tf.Tensor) -> Pair:
    # A single transpose, on integers and with two pixels as the last axis, beats the two separate ops.
    pixel_pairs = tf.reshape(tf.bitcast(images, tf.uint16), (ROWS, SIDE // 2, 2, SIDE // 2, 2 * 3))
    return tf.bitcast(tf.transpose(pixel_pairs, (1, 3, 2, 4, 0)), tf.bfloat16), labels


def through_service(data: tf.data.Dataset) -> tf.data.Dataset:
    service = tf.data.experimental.service
    # Both servers are reached through localhost only. TensorFlow has no setting for where they bind.
    dispatcher = service.DispatchServer()
    address = dispatcher.target.removeprefix("grpc://")
    worker = service.WorkerServer(service.WorkerConfig(address, worker_address="localhost:%port%"))
    _servers.extend([dispatcher, worker])
    # Naming the protocol stops tf.data from bypassing gRPC for a worker in the same process.
    options = {"compression": None, "data_transfer_protocol": "grpc"}
    return data.apply(service.distribute("parallel_epochs", dispatcher.target, **options))


def run(workload: Workload, photos: Data, count: int) -> Figures:
    data = tf.data.TFRecordDataset(str(photos.records)).map(parse)
    if workload.cache == "decoded":
        data = data.map(lambda jpeg, label: (tf.io.decode_jpeg(jpeg, channels=3), label)).cache()
    data = (
        data.repeat()
        .shuffle(4 * ROWS)
        .map(lambda image, label: (augment(image, workload.antialias), label), tf.data.AUTOTUNE)
        .batch(ROWS, drop_remainder=True)
    )
    if workload.tpu_layout:
        data = data.map(to_tpu_layout, tf.data.AUTOTUNE)
    if workload.over_grpc:
        data = through_service(data)
    return measure(iter(data.prefetch(2)), count, len(photos.files))
