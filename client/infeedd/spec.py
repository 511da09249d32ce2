"""The shapes and types of a batch, and the arrays that they cut from its bytes."""

from dataclasses import dataclass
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


class BatchFormat:
    def __init__(self, opened: infeed_pb2.Opened, stacked_blocks: int | None) -> None:
        """`stacked_blocks` is the length of the leading axis of blocks, or None for no such axis."""
        lead_shape, lead_layout = ((), "") if stacked_blocks is None else ((stacked_blocks,), "B")
        self.specs = {
            field.name: TensorSpec(
                (*lead_shape, *field.shape),
                np.dtype(ml_dtypes.bfloat16 if field.dtype == "bfloat16" else field.dtype),
                lead_layout + field.layout,
            )
            for field in opened.fields
        }
        self._offsets = {field.name: field.offset for field in opened.fields}

    def view(self, data: Bytes) -> Batch:
        """Arrays that share `data`'s memory and keep it alive."""
        return {
            name: np.ndarray(spec.shape, spec.dtype, data, self._offsets[name])
            for name, spec in self.specs.items()
        }
