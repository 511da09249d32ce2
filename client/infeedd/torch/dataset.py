"""A pipeline as an IterableDataset of whole batches."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

from infeedd import errors
from infeedd.checks import whole
from infeedd.passes import Passes
from infeedd.relay import read_relayed
from infeedd.roster import Addresses
from infeedd.torch.cursor import Cursor

TensorBatch = dict[str, torch.Tensor]


def _own_shard() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise errors.InvalidArgumentError(
            f"WORLD_SIZE is {os.environ['WORLD_SIZE']} but there is no process group, so every rank would "
            "get the same rows. Call init_process_group first, or pass shard=(rank, world_size)"
        )
    return 0, 1


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _is_spare_worker() -> bool:
    # The daemon has the threads, so one worker carries the whole stream. That also keeps its order.
    worker = torch.utils.data.get_worker_info()
    return worker is not None and worker.id > 0


class Dataset(torch.utils.data.IterableDataset):
    """This rank's rows of each global batch, as dicts of tensors. Takes `infeedd.Iterator`'s keywords.

    Loop over it directly, or give a DataLoader `batch_size=None`. Each loop reads a pipeline of one epoch
    from the start. With more epochs a loop goes on where the last one stopped, and starts over after the end.
    """

    def __init__(self, pipeline: str, address: Addresses | None = None, **options: Any) -> None:
        if options.get("shard") is None:
            options["shard"] = _own_shard()
        self._passes = Passes(pipeline, address=address, **options)
        self._cursor = Cursor(self._passes.start)
        self._home_pid = os.getpid()

        self.element_spec = self._passes.element_spec
        self.classes = self._passes.classes
        self.num_samples: int = self._passes.opened.sample_count
        self.batch_size: int = self._passes.opened.batch_size
        self.steps_per_epoch: int = self._passes.opened.steps_per_epoch

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A spawned process unpickles the dataset and may use gRPC; only a forked one keeps a stale pid.
        self.__dict__.update(state, _home_pid=os.getpid())

    def __len__(self) -> int:
        """The steps of the whole stream, which are the same on every rank."""
        if not self._passes.opened.epochs:
            raise TypeError("an endless pipeline has no length; see steps_per_epoch")
        return self._passes.opened.step_count

    def __iter__(self) -> Iterator[TensorBatch]:
        if _is_spare_worker():
            return iter(())
        cursor, opened = self._cursor, self._passes.opened
        if not cursor.pending:
            if cursor.finished and not opened.order.startswith("sequential"):
                warnings.warn(
                    "this loop repeats the last one's order and random transforms. To train for several "
                    "epochs, set the pipeline's epochs and take steps_per_epoch batches for each",
                    stacklevel=2,
                )
            cursor.move_to(0 if cursor.finished or opened.epochs == 1 else cursor.reached)
        return self._read()

    def state_dict(self, step: int | None = None) -> dict[str, Any]:
        """`Iterator.get_state`. Behind a loader that reads ahead, give the first step not yet trained on."""
        cursor = self._cursor
        if step is not None:
            return self._passes.state_at(
                cursor.start % self.batch_size + whole("step", step, 0) * self.batch_size
            )
        if cursor.pending:
            return self._passes.state_at(cursor.start)
        if cursor.read_by_worker and torch.utils.data.get_worker_info() is None:
            raise errors.StateError(
                "a DataLoader's worker reads ahead of training; call state_dict(step=n), "
                "where n is the first step not yet trained on"
            )
        return self._passes.state_at(cursor.reached)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop start at a checkpoint."""
        position = self._passes.position_in(state)
        if not _is_spare_worker():
            self._cursor.move_to(position)

    def restore(self, batch: Mapping[str, torch.Tensor], channels_first: bool = True) -> TensorBatch:
        """Undoes the host's transpose and flattening, on whichever device the batch is.

        Rows come first, stacked blocks are joined, and SpaceToDepth is kept. Images and volumes become NCHW
        and NCDHW, or without `channels_first` NHWC and NDHWC. Keys that are not fields pass through.
        """
        restored = dict(batch)
        for name, spec in self.element_spec.items():
            if name in batch:
                blocks = batch[name].reshape(-1, *spec.restore_shape)
                rows = blocks.permute(0, *(axis + 1 for axis in spec.restore_permutation)).flatten(0, 1)
                restored[name] = rows.movedim(-1, 1) if channels_first and rows.ndim >= 4 else rows
        return restored

    def _read(self) -> Iterator[TensorBatch]:
        cursor, passes = self._cursor, self._passes
        position = cursor.reached = cursor.start
        cursor.read_by_worker = torch.utils.data.get_worker_info() is not None
        cursor.pending = cursor.finished = False
        forked = os.getpid() != self._home_pid
        with contextlib.closing(
            read_relayed(passes, position) if forked else passes.read(position)
        ) as batches:
            for batch in batches:
                position += self.batch_size
                cursor.reached = position
                yield {name: _as_tensor(array) for name, array in batch.items()}
        cursor.finished = True
