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
from infeedd.pipeline import Pipeline
from infeedd.relay import read_relayed
from infeedd.reopenable import Reopenable
from infeedd.resolver import Addresses
from infeedd.spec import TensorSpec, check_normalizable
from infeedd.torch import xla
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
    xla.refuse_several_ranks()
    return 0, 1


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _normalize(
    name: str, rows: torch.Tensor, spec: TensorSpec, batch: Mapping[str, torch.Tensor]
) -> torch.Tensor:
    if not (normalization := spec.normalization):
        return rows
    check_normalizable(name, batch, is_uint8=rows.dtype == torch.uint8)
    constants = normalization.constants(spec.restore_shape, spec.restore_permutation)
    filler = np.frombuffer(bytearray(normalization.fill), normalization.dtype)
    # A blocking copy would wait for all the work that is queued on the device.
    mean, scale, fill = (_as_tensor(each).to(rows.device, non_blocking=True) for each in (*constants, filler))
    valid = batch["_valid"].to(rows.device, non_blocking=True).reshape(-1, *[1] * (rows.ndim - 1))
    return torch.where(valid, rows.float().sub_(mean).mul_(scale).to(fill.dtype), fill)


def _move_channels(rows: torch.Tensor, spec: TensorSpec) -> torch.Tensor:
    """Of each sample, or each of its views, if that has three axes or more."""
    views = spec.restore_layout.find("V")
    first = 1 if views < 0 else spec.restore_permutation.index(views) + 1
    return rows.movedim(-1, first) if rows.ndim - first >= 3 else rows


def _is_spare_worker() -> bool:
    # The daemon has the threads, so one worker carries the whole stream. That also keeps its order.
    worker = torch.utils.data.get_worker_info()
    return worker is not None and worker.id > 0


class Dataset(torch.utils.data.IterableDataset):
    """This rank's rows of each global batch, as dicts of tensors. Takes `infeedd.Iterator`'s keywords.

    Loop over it directly, or give a DataLoader `batch_size=None`. Each loop reads a pipeline of one epoch
    from the start. With more epochs a loop goes on where the last one stopped, and starts over after the end.
    """

    def __init__(self, pipeline: str | Pipeline, address: Addresses | None = None, **options: Any) -> None:
        if options.get("shard") is None:
            options["shard"] = _own_shard()
        self._reopenable = Reopenable(pipeline, address=address, **options)
        self._cursor = Cursor(self._reopenable.start)
        self._home_pid = os.getpid()

        self.element_spec = self._reopenable.element_spec
        self.classes = self._reopenable.classes
        self.num_samples: int = self._reopenable.opened.sample_count
        self.batch_size: int = self._reopenable.opened.batch_size
        self.steps_per_epoch: int = self._reopenable.opened.steps_per_epoch
        xla.warn_of_moved_batch_axis(self.element_spec)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_passes" in state:  # pickled by version 0.1.0
            state["_reopenable"] = state.pop("_passes")
        # A spawned process unpickles the dataset and may use gRPC; only a forked one keeps a stale pid.
        self.__dict__.update(state, _home_pid=os.getpid())

    def __len__(self) -> int:
        """The steps of the whole stream, which are the same on every rank."""
        if not self._reopenable.opened.epochs:
            raise TypeError("an endless pipeline has no length; see steps_per_epoch")
        return self._reopenable.opened.step_count

    def __iter__(self) -> Iterator[TensorBatch]:
        if _is_spare_worker():
            return iter(())
        cursor, opened = self._cursor, self._reopenable.opened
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
            return self._reopenable.state_at(
                cursor.start % self.batch_size + whole("step", step, 0) * self.batch_size
            )
        if cursor.pending:
            return self._reopenable.state_at(cursor.start)
        if cursor.read_by_worker and torch.utils.data.get_worker_info() is None:
            raise errors.StateError(
                "a DataLoader's worker reads ahead of training; call state_dict(step=n), "
                "where n is the first step not yet trained on"
            )
        return self._reopenable.state_at(cursor.reached)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop start at a checkpoint."""
        position = self._reopenable.position_in(state)
        if not _is_spare_worker():
            self._cursor.move_to(position)

    def check_finished(self) -> None:
        """Raises unless the latest loop read to the stream's end. For loaders that hide errors."""
        if self._cursor.pending or not self._cursor.finished:
            raise errors.Error(
                f"the loop ended before the data did, at step {self._cursor.reached // self.batch_size}. "
                "If a loader's thread or worker failed, its traceback is above"
            )

    def restore(self, batch: Mapping[str, torch.Tensor], channels_first: bool = True) -> TensorBatch:
        """Undoes the host's transpose and flattening, on whichever device the batch is.

        Rows come first, stacked blocks are joined, and SpaceToDepth is kept. Images and volumes become NCHW
        and NCDHW, or without `channels_first` NHWC and NDHWC. Views stay right after the rows, as in
        NVCHW. Keys that are not fields pass through. With `normalize_on_device`, it also does the
        pipeline's `normalize` and `cast`.
        """
        restored = dict(batch)
        for name, spec in self.element_spec.items():
            if name in batch:
                blocks = batch[name].reshape(-1, *spec.restore_shape)
                rows = blocks.permute(0, *(axis + 1 for axis in spec.restore_permutation)).flatten(0, 1)
                rows = _normalize(name, rows, spec, batch)
                restored[name] = _move_channels(rows, spec) if channels_first else rows
        return restored

    def _read(self) -> Iterator[TensorBatch]:
        cursor, reopenable = self._cursor, self._reopenable
        position = cursor.reached = cursor.start
        cursor.read_by_worker = torch.utils.data.get_worker_info() is not None
        cursor.pending = cursor.finished = False
        forked = os.getpid() != self._home_pid
        try:
            with contextlib.closing(
                read_relayed(reopenable, position) if forked else reopenable.read(position)
            ) as batches:
                for batch in batches:
                    position += self.batch_size
                    cursor.reached = position
                    yield {name: _as_tensor(array) for name, array in batch.items()}
        except Exception as error:
            xla.pass_to_trainer(error)
            raise
        cursor.finished = True
