"""Undoes the host's transposes and flattening on the device."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from infeedd.spec import TensorSpec


class _Field(NamedTuple):
    name: str
    block_shape: tuple[int, ...] | None
    """None if the array still has a batch axis."""
    permutation: tuple[int, ...]

    def restore(self, array: Any) -> Any:
        if self.block_shape is None:
            return array.transpose(self.permutation)
        # Block by block: reshaping the global array as one piece would scramble the rows.
        # By way of two axes, since a mesh with explicit axes refuses to merge and split in one step.
        blocks = array.reshape(len(array), -1).reshape(-1, *self.block_shape)
        blocks = blocks.transpose(0, *(axis + 1 for axis in self.permutation))
        return blocks.reshape(-1, *blocks.shape[2:])


@dataclass(frozen=True)
class Restore:
    """Makes a batch's arrays batch-first again, with SpaceToDepth kept. Call it inside `jit`.

    It compares by value and holds no array, so it can be an argument of a jitted function, and that of
    another iterator with the same layout causes no new trace.
    """

    fields: tuple[_Field, ...]

    @classmethod
    def of(cls, specs: Mapping[str, TensorSpec]) -> "Restore":
        return cls(
            tuple(
                _Field(name, None if "N" in spec.layout else spec.restore_shape, spec.restore_permutation)
                for name, spec in specs.items()
            )
        )

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **batch,
            **{field.name: field.restore(batch[field.name]) for field in self.fields if field.name in batch},
        }


jax.tree_util.register_static(Restore)
