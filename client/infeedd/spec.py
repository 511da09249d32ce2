"""The shapes and types of a batch, and the arrays that they cut from its bytes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from infeedd.errors import InvalidArgumentError
from infeedd.v1 import infeed_pb2

Batch = dict[str, NDArray[Any]]
Bytes = NDArray[np.uint8]

_ALIGNMENT = 64
# A field is small up to this size, or up to this share of its batch.
_SMALL_BYTES = 64 << 10
_SMALL_SHARE = 1 / 32


def aligned_bytes(size: int) -> Bytes:
    storage = np.empty(size + _ALIGNMENT, np.uint8)
    start = -storage.ctypes.data % _ALIGNMENT
    return storage[start : start + size]


def _dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    import ml_dtypes  # It is slow to import, and many pipelines do not need it.

    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


@dataclass(frozen=True)
class Normalization:
    """The arithmetic that `normalize_on_device` leaves to the client, as infeed.proto describes it."""

    dtype: np.dtype[Any]
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    repeat: int
    fill: bytes

    @classmethod
    def of(cls, described: infeed_pb2.Field) -> "Normalization | None":
        if not described.HasField("normalization"):
            return None
        sent = described.normalization
        return cls(_dtype(sent.dtype), tuple(sent.mean), tuple(sent.scale), sent.repeat, sent.fill)

    def constants(self, shape: tuple[int, ...], permutation: tuple[int, ...]) -> list[NDArray[np.float32]]:
        """`mean` and `scale`, to broadcast against a block of `shape` once that is transposed."""
        count = len(self.mean)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        # No constant changes along an axis that skips whole periods, or lies within one repeat.
        sizes = [
            size if stride % (self.repeat * count) and self.repeat % (stride * size) else 1
            for size, stride in zip(shape, strides, strict=True)
        ]
        element = np.tensordot(strides, np.indices(sizes), 1).transpose(permutation)
        return [
            np.array(each, np.float32)[element // self.repeat % count] for each in (self.mean, self.scale)
        ]


def check_normalizable(name: str, batch: Mapping[str, Any], *, is_uint8: bool) -> None:
    if not is_uint8:
        raise InvalidArgumentError(
            f'with normalize_on_device, restore takes "{name}" as the uint8 that was received, not as '
            f"{batch[name].dtype}. Call it once, before anything else changes the field"
        )
    if "_valid" not in batch:
        raise InvalidArgumentError(
            f'with normalize_on_device, restore needs "_valid" beside "{name}", to know which rows to fill'
        )


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: str
    """A letter for each axis: N, V for views, D, H, W, C, B for a list of blocks, or ? for no name."""
    restore_shape: tuple[int, ...] = field(default=(), repr=False, compare=False)
    restore_permutation: tuple[int, ...] = field(default=(), repr=False, compare=False)
    """One block, reshaped to `restore_shape` and transposed by this, is batch-first again."""
    restore_layout: str = field(default="", repr=False, compare=False)
    """A letter for each axis of `restore_shape`. Empty from a daemon of version 0.1.0."""
    normalization: Normalization | None = field(default=None, repr=False)
    """Set if the field comes as uint8 because of `normalize_on_device`."""


class BatchFormat:
    def __init__(self, opened: infeed_pb2.Opened, stacked_blocks: int | None) -> None:
        """`stacked_blocks` is the length of the leading axis of blocks, or None for no such axis."""
        lead_shape, lead_layout = ((), "") if stacked_blocks is None else ((stacked_blocks,), "B")
        self.specs = {
            each.name: TensorSpec(
                (*lead_shape, *each.shape),
                _dtype(each.dtype),
                lead_layout + each.layout,
                tuple(each.restore_shape),
                tuple(each.restore_permutation),
                each.restore_layout,
                Normalization.of(each),
            )
            for each in opened.fields
        }
        self._offsets = {each.name: each.offset for each in opened.fields}
        sizes = {name: math.prod(spec.shape) * spec.dtype.itemsize for name, spec in self.specs.items()}
        limit = max(_SMALL_BYTES, _SMALL_SHARE * opened.batch_bytes)
        largest = max(sizes, key=sizes.__getitem__)
        self._small = {name: size for name, size in sizes.items() if size <= limit and name != largest}

    def view(self, data: Bytes) -> Batch:
        """Large fields share `data`'s memory and keep it alive. Small ones, which users collect, do not."""
        batch = {}
        for name, spec in self.specs.items():
            memory, offset = data, self._offsets[name]
            if (size := self._small.get(name)) is not None:
                memory = aligned_bytes(size)
                memory[:] = data[offset : offset + size]
                offset = 0
            batch[name] = np.ndarray(spec.shape, spec.dtype, memory, offset)
        return batch
