"""The batches of one pipeline as global arrays."""

import collections
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from infeedd import errors
from infeedd.iterator import Iterator as HostIterator
from infeedd.jax.agreement import agreeing
from infeedd.jax.placement import Placement
from infeedd.jax.restore import Restore
from infeedd.pipeline import Pipeline
from infeedd.resolver import Addresses
from infeedd.state import column_digests, normalized_on_device


class Iterator:
    """Yields dicts of global `jax.Array`s. Every process of the mesh makes one, at the same point.

    Args:
        pipeline: A name under `pipelines` in the daemon's configuration, or a Pipeline.
        sharding: How the batch axis is split, such as `NamedSharding(mesh, PartitionSpec("data"))`.
            Default: over all axes of the mesh of `jax.set_mesh`, or else over `jax.devices()`.
        address: As for `infeedd.Iterator`.
        prefetch: How many batches are on their way to the devices beyond the one just yielded.
        options: The other keywords of `infeedd.Iterator`, except `shard`.
    """

    def __init__(
        self,
        pipeline: str | Pipeline,
        sharding: Any = None,
        address: Addresses | None = None,
        *,
        prefetch: int = 1,
        **options: Any,
    ) -> None:
        if "shard" in options:
            raise errors.InvalidArgumentError("shard follows from the sharding; leave it out")
        if prefetch < 0:
            raise errors.InvalidArgumentError(f"prefetch must be 0 or more, not {prefetch}")
        self._placement = placement = Placement(sharding)
        self._prefetch = prefetch
        self._ahead: collections.deque[dict[str, Any]] = collections.deque()
        self._failure: Exception | None = None
        self._finished = self._closed = False
        with agreeing(placement.mesh, self._facts):
            self._host = host = HostIterator(
                pipeline, address, shard=(placement.blocks, placement.block_count), **options
            )
        placement.warn_of_split_partitions(host.opened.order)

        self.element_spec = {name: placement.describe(spec) for name, spec in host.element_spec.items()}
        """A `jax.ShapeDtypeStruct` for each global array, with its sharding."""
        self.shardings = {name: spec.sharding for name, spec in self.element_spec.items()}
        self.global_shapes = {name: spec.shape for name, spec in self.element_spec.items()}
        self.layouts = {
            name: spec.layout[1:] if "N" in spec.layout else spec.layout
            for name, spec in host.element_spec.items()
        }
        self.restore = Restore.of(host.element_spec)
        self.num_samples, self.batch_size = host.num_samples, host.batch_size
        self.steps_per_epoch, self.classes = host.steps_per_epoch, host.classes

    @property
    def step(self) -> int:
        """The step that the next batch will be."""
        return self._host.step - len(self._ahead)

    @property
    def copies(self) -> int:
        return self._host.copies

    def __iter__(self) -> "Iterator":
        if self._finished:
            raise errors.FinishedError("the iterator has finished; call reset() to go through it again")
        return self

    def __next__(self) -> dict[str, Any]:
        if self._closed:
            raise errors.FinishedError("the iterator is closed")
        while len(self._ahead) <= self._prefetch and not self._failure:
            try:
                self._fetch()
            except (StopIteration, errors.Error) as failure:
                # The batches before it are still due.
                self._failure = failure.with_traceback(None)
        if self._ahead:
            return self._ahead.popleft()
        due, self._failure = self._failure, None
        self._finished = isinstance(due, StopIteration)
        raise due or StopIteration

    def get_state(self, step: int | None = None) -> dict[str, Any]:
        """The same on every process, and good for any number of them. Prefetched batches do not count."""
        return self._host.get_state(self.step if step is None else step)

    def set_state(self, state: Mapping[str, Any]) -> None:
        with agreeing(self._placement.mesh, self._facts):
            self._move(lambda: self._host.set_state(state))

    def reset(self) -> None:
        """Goes back to the stream's very first batch."""
        self._move(self._host.reset)

    def close(self) -> None:
        self._closed = True
        self._host.close()

    def __enter__(self) -> "Iterator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _facts(self) -> dict[str, Any]:
        return {
            **self._host.identity,
            "content_digest": self._host.opened.content_digest or None,
            "position": self.get_state()["position"],
            # As numbers, since the facts have little room.
            "the digest of the columns' values": zlib.crc32(column_digests(self._host.opened).encode()),
            "the number of fields left to normalize_on_device": len(normalized_on_device(self._host.opened)),
        }

    def _move(self, move_host: Callable[[], None]) -> None:
        before = self._host.get_state()["position"]
        try:
            move_host()
        except BaseException:
            # It may have moved, and only then have failed to reach the daemon.
            if self._host.get_state()["position"] != before:
                self._forget()
            raise
        self._forget()

    def _forget(self) -> None:
        self._ahead.clear()
        self._failure, self._finished = None, False

    def _fetch(self) -> None:
        before = self._host.get_state()
        batch = next(self._host)
        try:
            self._ahead.append(
                {name: self._placement.put(batch[name], spec) for name, spec in self.element_spec.items()}
            )
        except BaseException:
            # Ctrl-C, or a full device, must not cost the batch.
            self._host.set_state(before)
            raise
