"""What a dataset must know of torch_xla, which it never imports."""

import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Mapping
from typing import Any

from infeedd.errors import InvalidArgumentError
from infeedd.spec import TensorSpec


def _runtime() -> Any:
    return sys.modules.get("torch_xla.runtime")


def _is_spmd() -> bool:
    return bool(_runtime() and _runtime().is_spmd())


def refuse_several_ranks() -> None:
    """For a dataset without a shard. torch_xla's ranks need no process group, and get no WORLD_SIZE."""
    local = os.environ.get("PJRT_LOCAL_PROCESS_COUNT")
    if _is_spmd():
        several, shard = _runtime().process_count() > 1, "xr.process_index(), xr.process_count()"
    else:
        # Only launched ranks have the variable. Asking in their parent would start the runtime too early.
        several = local is not None and (local != "1" or (_runtime() and _runtime().world_size() > 1))
        shard = "xr.global_ordinal(), xr.world_size()"
    if several:
        raise InvalidArgumentError(
            "this torch_xla job has several ranks but no process group, so every rank would get the same "
            f"rows. Pass shard=({shard})"
        )


def warn_of_moved_batch_axis(specs: Mapping[str, TensorSpec]) -> None:
    moved = [f"{name} is {spec.layout}" for name, spec in specs.items() if spec.layout[:1] not in ("N", "B")]
    if moved and _is_spmd():
        warnings.warn(
            f"torch_xla's minibatch=True takes axis 0 for the batch, but {', '.join(moved)}. "
            "To use it, leave transpose and flatten out of the pipeline",
            stacklevel=3,
        )


def pass_to_trainer(error: BaseException) -> None:
    """Makes a ParallelLoader whose thread this is raise `error` in the training loop.

    When that thread fails, it closes its queue as it does at the end of the data. The loop then looks only
    for the errors of transfers, so this one is put among them. torch_xla has no public way to do so.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "_loader_worker":
            failures = getattr(frame.f_locals.get("self"), "_exception_queue", None)
            if failures is not None:
                failures.put(error)
