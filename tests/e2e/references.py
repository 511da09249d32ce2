"""Tensor transforms one at a time: TensorFlow moves the data and NumPy does the arithmetic.

Each function draws random arguments that suit a block, applies them, and returns them as the daemon takes
them. It returns None if the transform does not suit the block.
"""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from support import tf

INTEGERS = ["uint8", "int8", "uint16", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
SAMPLE_AXES = ["", "C", "HW", "HWC", "DHWC", "?????"]


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


@dataclass
class Block:
    array: np.ndarray
    axes: str
    was_transposed: bool = False

    def move(self, function):
        """Moves positions rather than values, since TensorFlow lacks some types. 0 stands for padding."""
        positions = np.arange(1, self.array.size + 1, dtype=np.int32).reshape(self.array.shape)
        self.take(np.asarray(function(tf.constant(positions))))

    def take(self, positions, padding=0):
        self.array = np.concatenate([np.array([padding], self.array.dtype), self.array.ravel()])[positions]

    @property
    def shape(self):
        return self.array.shape

    @property
    def spatial(self):
        return [self.axes.index(name) for name in "DHW" if name in self.axes]

    def per_axis(self, draw, for_rows):
        return [
            for_rows if name == "N" else draw(size) for name, size in zip(self.axes, self.shape, strict=True)
        ]


def cast_array(array, name):
    if name in INTEGERS and array.dtype.name not in ["bool", *INTEGERS]:
        limits = np.iinfo(name)
        wide = np.nan_to_num(array.astype(np.float64)).astype(np.longdouble)
        return np.clip(np.trunc(wide), limits.min, limits.max).astype(name)
    return array.astype(dtype_of(name))


def _space_to_depth(x, size, order):
    """On N, spatial axes, C."""
    rank, channels = x.shape.rank - 2, x.shape[-1]
    if rank == 2:
        deep = tf.nn.space_to_depth(x, size)
    else:
        split = [part for side in x.shape[1:-1] for part in (side // size, size)]
        moved = tf.transpose(
            tf.reshape(x, [x.shape[0], *split, channels]),
            [0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), 2 * rank + 1],
        )
        deep = tf.reshape(moved, [x.shape[0], *split[::2], -1])
    if order == "torch":
        deep = tf.gather(deep, np.arange(deep.shape[-1]).reshape(-1, channels).T.ravel(), axis=-1)
    return deep


def _on_named_axes(block, function):
    order = [block.axes.index("N"), *block.spatial, block.axes.index("C")]
    block.move(lambda x: tf.transpose(function(tf.transpose(x, order)), np.argsort(order)))


def _has_only_named_axes(block):
    return block.spatial and "C" in block.axes and "?" not in block.axes


def space_to_depth(block, rng):
    sizes = [b for b in range(2, 6) if all(block.shape[axis] % b == 0 for axis in block.spatial)]
    if not sizes or not _has_only_named_axes(block):
        return None
    size, order = rng.choice(sizes), rng.choice(["tensorflow", "torch"])
    _on_named_axes(block, lambda x: _space_to_depth(x, size, order))
    return {"block_size": size, "order": order}


def depth_to_space(block, rng):
    if not _has_only_named_axes(block):
        return None
    rank = len(block.spatial)
    sizes = [b for b in range(2, 6) if block.shape[block.axes.index("C")] % b**rank == 0]
    if not sizes:
        return None
    size, order = rng.choice(sizes), rng.choice(["tensorflow", "torch"])

    def spread(x):
        if rank == 2 and order == "tensorflow":
            return tf.nn.depth_to_space(x, size)
        shape = [x.shape[0], *[side * size for side in x.shape[1:-1]], x.shape[-1] // size**rank]
        sources = _space_to_depth(tf.reshape(tf.range(math.prod(shape)), shape), size, order)
        return tf.reshape(tf.gather(tf.reshape(x, [-1]), np.argsort(sources, axis=None)), shape)

    _on_named_axes(block, spread)
    return {"block_size": size, "order": order}


def space_to_batch(block, rng):
    if block.axes[0] != "N" or len(block.axes) < 2:
        return None
    sizes = [rng.randint(1, 3) for _ in range(rng.randint(1, min(3, len(block.axes) - 1)))]
    before = [rng.randint(0, 2) for _ in sizes]
    paddings = [
        [b, -(side + b) % size] for b, side, size in zip(before, block.shape[1:], sizes, strict=False)
    ]
    block.move(lambda x: tf.space_to_batch_nd(x, sizes, paddings))
    return {"block_shape": sizes, "paddings": paddings}


def batch_to_space(block, rng):
    sizes = [rng.choice([1, 2, 2, 5, 7]) for _ in range(rng.randint(1, 2))]
    if block.axes[0] != "N" or len(sizes) >= len(block.axes) or block.shape[0] % math.prod(sizes):
        return None
    crops = [[rng.randint(0, (size - 1) // 2), rng.randint(0, size // 2)] for size in sizes]
    block.move(lambda x: tf.batch_to_space(x, sizes, crops))
    return {"block_shape": sizes, "crops": crops}


def transpose(block, rng):
    order = given = rng.sample(range(len(block.axes)), len(block.axes))
    if _has_only_named_axes(block) and rng.random() < 0.5:
        last = "CN" if block.shape[block.axes.index("N")] > 8 else "NC"
        order, given = [*block.spatial, *map(block.axes.index, last)], "auto"
    block.move(lambda x: tf.transpose(x, order))
    block.axes = "".join(block.axes[axis] for axis in order)
    block.was_transposed = True
    return "".join(block.axes) if "?" not in block.axes and rng.random() < 0.3 else given


def reshape(block, rng):
    if block.was_transposed:
        return None
    rest, sizes = math.prod(block.shape[1:]), []
    for _ in range(rng.randint(0, 3)):
        sizes.append(rng.choice([d for d in range(1, min(rest, 40) + 1) if rest % d == 0]))
        rest //= sizes[-1]
    if (*sizes, rest) != block.shape[1:]:
        block.axes = "N" + SAMPLE_AXES[len(sizes) + 1]
    block.move(lambda x: tf.reshape(x, [-1, *sizes, rest]))
    return [-1, *sizes, rest]


def squeeze(block, rng):
    axes = [axis for axis, size in enumerate(block.shape) if size == 1 and block.axes[axis] != "N"]
    if not axes:
        return None
    axis = rng.choice(axes)
    block.move(lambda x: tf.squeeze(x, axis))
    block.axes = block.axes[:axis] + block.axes[axis + 1 :]
    return axis


def _insert_name(block, axis):
    name = "C" if axis == len(block.axes) and "C" not in block.axes else "?"
    block.axes = block.axes[:axis] + name + block.axes[axis:]


def expand_dims(block, rng):
    if len(block.axes) >= 5:
        return None
    axis = rng.randint(0, len(block.axes))
    block.move(lambda x: tf.expand_dims(x, axis))
    block.was_transposed |= axis == 0
    _insert_name(block, axis)
    return rng.choice([axis, axis - len(block.axes)])


def _constant(block, rng):
    name = block.array.dtype.name
    return rng.choice([0, 1] if name == "bool" else [0, 3, 100] if name in INTEGERS else [0, 0.1, -7.25])


def pad(block, rng):
    mode = rng.choice(["constant", "constant", "reflect", "symmetric"])
    less = {"constant": -3, "reflect": 1, "symmetric": 0}[mode]
    paddings = block.per_axis(lambda size: [rng.randint(0, min(3, size - less)) for _ in "ab"], [0, 0])
    arguments = {"paddings": paddings, "mode": mode}
    positions = np.arange(1, block.array.size + 1, dtype=np.int32).reshape(block.shape)
    if mode == "constant":
        arguments["value"] = _constant(block, rng)
    if mode == "constant" and rng.random() < 0.3:
        gaps = arguments["interior"] = block.per_axis(lambda _: rng.choice([0, 0, 1, 2]), 0)
        spread = np.zeros([s + (s - 1) * gap for s, gap in zip(block.shape, gaps, strict=True)], np.int32)
        spread[tuple(slice(None, None, gap + 1) for gap in gaps)] = positions
        positions = spread
    block.take(tf.pad(positions, paddings, mode).numpy(), arguments.get("value", 0))
    return arguments


def strided_slice(block, rng):
    def draw(size):
        while True:
            bounds = [rng.choice([None, rng.randint(-size - 2, size + 2)]) for _ in "ab"]
            part = slice(*bounds, rng.choice([None, 1, 1, 2, 3, -1, -2]))
            if range(size)[part]:
                return part

    parts = block.per_axis(draw, slice(None))
    block.move(lambda x: x[tuple(parts)])
    return {
        "begin": [p.start for p in parts],
        "end": [p.stop for p in parts],
        "strides": [p.step for p in parts],
    }


def reverse(block, rng):
    axes = [axis for axis, name in enumerate(block.axes) if name != "N" and rng.random() < 0.5]
    block.move(lambda x: tf.reverse(x, tf.constant(axes, tf.int32)))
    return axes or None


def tile(block, rng):
    multiples = block.per_axis(lambda _: rng.choice([1, 1, 2, 3]), 1)
    block.move(lambda x: tf.tile(x, multiples))
    return multiples


def normalize(block, rng):
    shape = [
        size if name == "C" and size <= 64 else 1 for name, size in zip(block.axes, block.shape, strict=True)
    ]
    mean, std = ([round(rng.uniform(low, 130), 3) for _ in range(math.prod(shape))] for low in (-5, 1))
    if rng.random() < 0.2:
        mean, std = [-1], [1]  # Integers from 257 on are ties in bfloat16.
    centered = block.array.astype(np.float32) - np.float32(mean).reshape(shape if len(mean) > 1 else 1)
    block.array = centered * (np.float32(1) / np.float32(std).reshape(shape if len(std) > 1 else 1))
    return {"mean": mean, "std": std}


def _with_constant(function):
    def transform(block, rng):
        if block.array.dtype.name in ("bool", "float64"):
            return None
        value = _constant(block, rng)
        block.array = function(block.array, np.array(value).astype(block.array.dtype))
        return value

    return transform


def clip(block, rng):
    if block.array.dtype.name in ("bool", "float64"):
        return None
    low, high = np.array([rng.randint(1, 40), rng.randint(40, 120)]).astype(block.array.dtype)
    block.array = np.where(block.array < low, low, np.where(block.array > high, high, block.array))
    return {"min": int(low), "max": int(high)}


def cast(block, rng):
    name = rng.choice([*DTYPES, "bfloat16", "bfloat16"])
    block.array = cast_array(block.array, name)
    return name


def quantize(block, rng):
    scale, zero_point, name = rng.choice([0.5, 0.017, 3]), rng.randint(0, 100), rng.choice(INTEGERS)
    levels = block.array.astype(np.float32) / np.float32(scale) + np.float32(zero_point)
    block.array = cast_array(np.rint(levels), name)
    return {"scale": scale, "zero_point": zero_point, "dtype": name}


def one_hot(block, rng):
    if block.array.dtype.name not in INTEGERS or len(block.axes) >= 5:
        return None
    depth = rng.randint(1, 9)
    block.array = tf.one_hot(block.array.astype(np.int64), depth, 0.9, 0.01).numpy()
    _insert_name(block, len(block.axes))
    return {"depth": depth, "on": 0.9, "off": 0.01, "strict": False}


TRANSFORMS = {
    "slice": strided_slice,
    "add": _with_constant(np.add),
    "multiply": _with_constant(np.multiply),
    **{
        function.__name__: function
        for function in (
            *(space_to_depth, depth_to_space, space_to_batch, batch_to_space, transpose, reshape, squeeze),
            *(expand_dims, pad, reverse, tile, normalize, clip, cast, quantize, one_hot),
        )
    },
}
