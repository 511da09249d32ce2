"""Which device holds which block of a batch."""

import collections
import math
import re
import warnings
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from infeedd.errors import InvalidArgumentError
from infeedd.spec import TensorSpec


def current_mesh() -> Any:
    """The mesh of `jax.set_mesh`, or None. The last JAX for Python 3.10 has no call that tells."""
    mesh = jax.sharding.get_mesh() if hasattr(jax.sharding, "get_mesh") else None
    return None if mesh is None or mesh.empty else mesh


def _as_named(sharding: Any) -> Any:
    if sharding is None:
        # A jitted function refuses arrays whose devices are in another order than its mesh's.
        if (mesh := current_mesh()) is not None:
            return NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        return NamedSharding(Mesh(jax.devices(), "batch"), PartitionSpec("batch"))
    if isinstance(sharding, jax.sharding.SingleDeviceSharding):
        return NamedSharding(Mesh(list(sharding.device_set), "batch"), PartitionSpec())
    if not isinstance(sharding, NamedSharding):
        raise InvalidArgumentError(
            f'sharding must be like NamedSharding(mesh, PartitionSpec("data")), not {sharding!r}'
        )
    if any(tuple(sharding.spec)[1:]):
        raise InvalidArgumentError(
            f"the sharding describes only the batch axis, wherever the layout has moved it, so give "
            f"a PartitionSpec with one entry, not {sharding.spec}"
        )
    return sharding


class Placement:
    def __init__(self, sharding: Any) -> None:
        sharding = _as_named(sharding)
        self.mesh = sharding.mesh
        self._over = sharding.spec[0] if sharding.spec else None
        self._memory_kind = sharding.memory_kind
        names = (self._over,) if isinstance(self._over, str) else self._over or ()
        self.block_count: int = math.prod(self.mesh.shape[name] for name in names)
        # Never from device or process ids: a mesh may order the devices in any way.
        held = self._sharding(0).addressable_devices_indices_map((self.block_count,))
        block_of = {device: index[0].start or 0 for device, index in held.items()}
        if not block_of:
            raise InvalidArgumentError("none of this process's devices is in the sharding's mesh")
        self.blocks: list[int] = sorted(set(block_of.values()))
        self._places = {device: self.blocks.index(block) for device, block in block_of.items()}

    def _sharding(self, axis: int) -> Any:
        return NamedSharding(
            self.mesh, PartitionSpec(*[None] * axis, self._over), memory_kind=self._memory_kind
        )

    def warn_of_split_partitions(self, order: str) -> None:
        """A host fetches all of a partition even if it holds only some of that partition's rows."""
        if not (named := re.match(r"partitions-v\d+-(\d+)", order)):
            return
        count = int(named[1])
        # Slices of the batch that lie within one block and one partition.
        slices = math.lcm(count, self.block_count)
        per_block, per_partition = slices // self.block_count, slices // count
        held = collections.Counter(
            (block * per_block + i) // per_partition for block in self.blocks for i in range(per_block)
        )
        if min(held.values()) < per_partition:
            warnings.warn(
                f"this process holds only a part of some of the shuffle's {count} partitions, so several "
                f"hosts fetch the same data. Make partitions a multiple of {self.block_count}, the number "
                "of devices along the batch axis",
                stacklevel=3,
            )

    def describe(self, stacked: TensorSpec) -> Any:
        """The global array of a field. Blocks without a batch axis cannot be joined, so they are stacked."""
        shape, axis = list(stacked.shape[1:]), stacked.layout.find("N") - 1
        if axis < 0:
            shape, axis = [1, *shape], 0
        shape[axis] *= self.block_count
        dtype = jax.dtypes.canonicalize_dtype(stacked.dtype)
        return jax.ShapeDtypeStruct(tuple(shape), dtype, sharding=self._sharding(axis))

    def put(self, blocks: Any, described: Any) -> Any:
        """Starts the transfers of this process's blocks."""
        shape = described.sharding.shard_shape(described.shape)
        shards = [blocks[place].reshape(shape) for place in self._places.values()]
        return jax.make_array_from_single_device_arrays(
            described.shape, described.sharding, jax.device_put(shards, list(self._places))
        )
