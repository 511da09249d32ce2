"""The shapes and types of a batch, and the arrays that they cut from its bytes."""

from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from infeedd.v1 import infeed_pb2

Batch = dict[str, NDArray[Any]]
Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: str
    """A letter for each axis: N, D, H, W, C, B for a list of blocks, or ? for one without a name."""
    restore_shape: tuple[int, ...] = field(default=(), repr=False, compare=False)
    restore_permutation: tuple[int, ...] = field(default=(), repr=False, compare=False)
    """One block, reshaped to `restore_shape` and transposed by this, is batch-first again."""


class BatchFormat:
    def __init__(self, opened: infeed_pb2.Opened, stacked_blocks: int | None) -> None:
        """`stacked_blocks` is the length of the leading axis of blocks, or None for no such axis."""
        lead_shape, lead_layout = ((), "") if stacked_blocks is None else ((stacked_blocks,), "B")
        self.specs = {
            each.name: TensorSpec(
                (*lead_shape, *each.shape),
                np.dtype(ml_dtypes.bfloat16 if each.dtype == "bfloat16" else each.dtype),
                lead_layout + each.layout,
                tuple(each.restore_shape),
                tuple(each.restore_permutation),
            )
            for each in opened.fields
        }
        self._offsets = {each.name: each.offset for each in opened.fields}

    def view(self, data: Bytes) -> Batch:
        """Arrays that share `data`'s memory and keep it alive."""
        return {
            name: np.ndarray(spec.shape, spec.dtype, data, self._offsets[name])
            for name, spec in self.specs.items()
        }
