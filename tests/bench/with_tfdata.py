"""The workloads on tf.data, in the fastest form found for each step."""

import numpy as np
import tensorflow as tf

from workloads import IMAGE_KEY, LABEL_KEY, MEAN, ROWS, STD, Data, Figures, Workload, measure

Pair = tuple[tf.Tensor, tf.Tensor]
_servers: list[object] = []


def parse(record: tf.Tensor) -> Pair:
    types = {IMAGE_KEY: tf.string, LABEL_KEY: tf.int64}
    features = tf.io.parse_single_example(record, {k: tf.io.FixedLenFeature((), t) for k, t in types.items()})
    return features[IMAGE_KEY], features[LABEL_KEY]


def random_window(shape: tf.Tensor) -> tf.Tensor:
    # This sampler's crops are smaller on average than infeedd's, so tf.data has a little less to decode.
    corner, extent, _ = tf.image.sample_distorted_bounding_box(
        shape,
        bounding_boxes=tf.zeros((0, 0, 4)),
        use_image_if_no_bounding_boxes=True,
        min_object_covered=0,
        area_range=(0.08, 1.0),
        aspect_ratio_range=(0.75, 4 / 3),
        max_attempts=10,
    )
    return tf.concat([corner[:2], extent[:2]], 0)


def center_window(shape: tf.Tensor) -> tf.Tensor:
    side = tf.minimum(shape[0], shape[1]) * 7 // 8
    return tf.stack([(shape[0] - side + 1) // 2, (shape[1] - side + 1) // 2, side, side])


def cropped(image: tf.Tensor, crop: str | None) -> tf.Tensor:
    if crop is None:
        return tf.io.decode_jpeg(image, channels=3)
    choose = random_window if crop == "random" else center_window
    if image.dtype == tf.string:
        return tf.io.decode_and_crop_jpeg(image, choose(tf.io.extract_jpeg_shape(image)), channels=3)
    window = choose(tf.shape(image))
    corner, extent = tf.concat([window[:2], [0]], 0), tf.concat([window[2:], [3]], 0)
    return tf.ensure_shape(tf.slice(image, corner, extent), (None, None, 3))


def augment(image: tf.Tensor, workload: Workload) -> tf.Tensor:
    shape = (workload.side, workload.side, 3)
    pixels = cropped(image, workload.crop)
    if workload.crop != "center":
        # Flipping bytes before the resize is cheaper than flipping floats after it.
        pixels = tf.image.random_flip_left_right(pixels)
    if workload.crop:
        pixels = tf.image.resize(pixels, shape[:2], antialias=workload.antialias)
    if workload.as_uint8:
        return tf.cast(pixels, tf.uint8)  # Without the rounding that infeedd does, which favours tf.data.
    # Constants of the image's own shape avoid TensorFlow's slow broadcast along a short last axis.
    mean, inverse_std = np.full(shape, MEAN, np.float32), 1 / np.full(shape, STD, np.float32)
    return tf.cast((tf.cast(pixels, tf.float32) - mean) * inverse_std, tf.bfloat16)


def to_tpu_layout(images: tf.Tensor, labels: tf.Tensor) -> Pair:
    # A single transpose, on integers and with two pixels as the last axis, beats the two separate ops.
    half = images.shape[1] // 2
    integers = images if images.dtype == tf.uint8 else tf.bitcast(images, tf.uint16)
    pixel_pairs = tf.reshape(integers, (ROWS, half, 2, half, 2 * 3))
    return tf.bitcast(tf.transpose(pixel_pairs, (1, 3, 2, 4, 0)), images.dtype), labels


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
        .map(lambda image, label: (augment(image, workload), label), tf.data.AUTOTUNE)
        .batch(ROWS, drop_remainder=True)
    )
    if workload.tpu_layout:
        data = data.map(to_tpu_layout, tf.data.AUTOTUNE)
    if workload.over_grpc:
        data = through_service(data)
    return measure(iter(data.prefetch(2)), count, len(photos.files))
