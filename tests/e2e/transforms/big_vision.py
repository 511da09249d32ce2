"""What big_vision's preprocessing computes, in TensorFlow's own ops. The benchmark runs this too."""

import math

import numpy as np

from support import tf

GREY = 128
WARPS = ["Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"]
OPS = [
    *["AutoContrast", "Equalize", "Invert", "Posterize", "Solarize", "SolarizeAdd"],
    *["Color", "Contrast", "Brightness", "Sharpness", "Cutout", *WARPS],
]


def floats(image):
    return tf.cast(image, tf.float32)


def levels(image):
    return tf.cast(tf.clip_by_value(image, 0, 255), tf.uint8)


def sides_after(size, side, of):
    """`of` is min for resize_small, and max for resize_long."""
    return tf.cast(tf.round(floats(size) * (floats(side) / floats(of(size)))), tf.int32).numpy()


def evaluation(image):
    """resize_small(256)|central_crop(224)"""
    small = levels(tf.image.resize(image, sides_after(image.shape[:2], 256, min), "area"))
    return tf.image.resize_with_crop_or_pad(small, 224, 224)


def away_from(base, image, strength):
    base = floats(base)
    return levels(base + (strength * 1.8 + 0.1) * (floats(image) - base))


def by_channel(function, image):
    return tf.stack([function(channel) for channel in tf.unstack(image, 3, -1)], -1)


def stretched(channel):
    low, high = floats(tf.reduce_min(channel)), floats(tf.reduce_max(channel))
    scale = 255 / tf.maximum(high - low, 1)
    return tf.cond(high > low, lambda: levels(floats(channel) * scale - low * scale), lambda: channel)


def equalized(channel):
    indices = tf.cast(channel, tf.int32)
    counts = tf.math.bincount(indices, minlength=256)
    step = (tf.size(channel) - counts[tf.reduce_max(indices)]) // 255
    table = levels((tf.cumsum(counts, exclusive=True) + step // 2) // tf.maximum(step, 1))
    return tf.cond(step > 0, lambda: tf.gather(table, indices), lambda: channel)


def smoothed(image):
    kernel = np.ones((3, 3, 3, 1), np.float32)
    kernel[1, 1] = 5
    inner = tf.nn.depthwise_conv2d(floats(image)[None], kernel / 13, [1, 1, 1, 1], "VALID")[0]
    rows = tf.concat([image[1:-1, :1], levels(inner), image[1:-1, -1:]], 1)
    return tf.concat([image[:1], rows, image[-1:]], 0)


def cut_out(image, reach, center=None):
    height, width, _ = image.shape
    y, x = center or [tf.random.uniform((), 0, side, tf.int32) for side in (height, width)]
    rows, columns = tf.range(height) - y, tf.range(3 * width) // 3 - x
    inside = ((rows >= -reach) & (rows < reach))[:, None] & ((columns >= -reach) & (columns < reach))
    return tf.where(tf.reshape(inside, image.shape), np.uint8(GREY), image)


def warped(image, name, strength):
    """`strength` has a sign."""
    height, width, _ = image.shape
    sin, cos = math.sin(strength * math.pi / 6), math.cos(strength * math.pi / 6)
    x, y = (width - 1) / 2, (height - 1) / 2
    matrix = {
        "Rotate": [cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y],
        "ShearX": [1, 0.3 * strength, 0, 0, 1, 0],
        "ShearY": [1, 0, 0, 0.3 * strength, 1, 0],
        "TranslateX": [1, 0, 100 * strength, 0, 1, 0],
        "TranslateY": [1, 0, 0, 0, 1, 100 * strength],
    }[name]
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=image[None],
        transforms=np.float32([[*matrix, 0, 0]]),
        output_shape=[height, width],
        fill_value=GREY,
        interpolation="NEAREST",
    )[0]


def changed(image, name, magnitude, sign=1):
    """Numbers that do not fit uint8 are left to TensorFlow, as big_vision leaves them."""
    strength, (height, width, _) = magnitude / 10, image.shape
    if name in WARPS:
        return warped(image, name, sign * strength)
    shift = 8 - int(strength * 4)
    return {
        "AutoContrast": lambda: by_channel(stretched, image),
        "Equalize": lambda: by_channel(equalized, image),
        "Invert": lambda: 255 - image,
        "Posterize": lambda: tf.bitwise.left_shift(tf.bitwise.right_shift(image, shift), shift),
        "Solarize": lambda: tf.where(image < int(strength * 256), image, 255 - image),
        "SolarizeAdd": lambda: tf.where(image < 128, levels(floats(image) + int(strength * 110)), image),
        "Color": lambda: away_from(
            tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(image)), image, strength
        ),
        "Contrast": lambda: away_from(min(height * width // 256, 255), image, strength),
        "Brightness": lambda: away_from(0, image, strength),
        "Sharpness": lambda: away_from(smoothed(image), image, strength),
        "Cutout": lambda: cut_out(image, int(strength * 40)),
    }[name]()
