"""Undoes the host's transposes and flattening on the device, and normalizes what was left to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from infeedd.spec import Normalization, TensorSpec, check_normalizable


class _Field(NamedTuple):
    name: str
    has_batch_axis: bool
    block_shape: tuple[int, ...]
    permutation: tuple[int, ...]
    normalization: Normalization | None

    @classmethod
    def of(cls, name: str, spec: TensorSpec) -> "_Field":
        has_batch_axis = "N" in spec.layout
        # Without the shape, streams with other batch sizes compare equal.
        shape = () if has_batch_axis and not spec.normalization else spec.restore_shape
        return cls(name, has_batch_axis, shape, spec.restore_permutation, spec.normalization)

    def restore(self, batch: Mapping[str, Any]) -> Any:
        rows = self._rows_first(batch[self.name])
        if not (normalization := self.normalization):
            return rows
        check_normalizable(self.name, batch, is_uint8=rows.dtype == np.uint8)
        mean, scale = normalization.constants(self.block_shape, self.permutation)
        values = ((jnp.asarray(rows, np.float32) - mean) * scale).astype(normalization.dtype)
        # The minimum changes only a NaN, which cannot occur. XLA cannot see through it, so it can neither
        # skip the rounding nor fuse the multiplication with the caller's next step.
        integer = np.dtype(f"u{normalization.dtype.itemsize}")
        bits = jnp.minimum(
            jax.lax.bitcast_convert_type(values, integer), integer.type(np.iinfo(integer).max - 1)
        )
        valid = jnp.expand_dims(batch["_valid"], range(1, rows.ndim))
        fill = np.frombuffer(normalization.fill, integer)[0]
        return jax.lax.bitcast_convert_type(jnp.where(valid, bits, fill), normalization.dtype)

    def _rows_first(self, array: Any) -> Any:
        if self.has_batch_axis:
            return array.transpose(self.permutation)
        # Block by block: reshaping the global array as one piece would scramble the rows.
        # By way of two axes, since a mesh with explicit axes refuses to merge and split in one step.
        blocks = array.reshape(len(array), -1).reshape(-1, *self.block_shape)
        blocks = blocks.transpose(0, *(axis + 1 for axis in self.permutation))
        return blocks.reshape(-1, *blocks.shape[2:])


@dataclass(frozen=True)
class Restore:
    """Makes a batch's arrays batch-first again, with SpaceToDepth kept. Call it inside `jit`.

    With `normalize_on_device`, it also does the pipeline's `normalize` and `cast`.

    It compares by value and holds no array, so it can be an argument of a jitted function, and that of
    another iterator with the same layout causes no new trace.
    """

    fields: tuple[_Field, ...]

    @classmethod
    def of(cls, specs: Mapping[str, TensorSpec]) -> "Restore":
        return cls(tuple(_Field.of(name, spec) for name, spec in specs.items()))

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **batch,
            **{field.name: field.restore(batch) for field in self.fields if field.name in batch},
        }


jax.tree_util.register_static(Restore)
