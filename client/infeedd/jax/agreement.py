"""Checks that a job's processes will see the same stream."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from infeedd import errors
from infeedd.jax.placement import current_mesh

_MESSAGE_BYTES = 4096
_LONGEST_ERROR = 300


def _gather(mesh: Any, facts: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """Every process's facts. Goes through the mesh, so that processes outside it need not take part."""
    row = np.frombuffer(json.dumps(facts).encode().ljust(_MESSAGE_BYTES), np.uint8)[None]
    rows = jax.make_array_from_callback(
        (mesh.size, _MESSAGE_BYTES), NamedSharding(mesh, PartitionSpec(mesh.axis_names)), lambda _: row
    )
    # The job may have set another mesh, which jit would insist on.
    with contextlib.nullcontext() if current_mesh() is None else jax.set_mesh(mesh):
        gathered = jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, PartitionSpec()))(rows)
    return {
        device.process_index: json.loads(text.tobytes())
        for device, text in zip(mesh.devices.flat, np.asarray(gathered.addressable_data(0)), strict=True)
    }


def _describe(name: str, by_process: dict[int, dict[str, Any]]) -> str | None:
    """How the processes differ in one fact. Those that do not know it are left out."""
    holders: dict[Any, list[int]] = {}
    for process, facts in sorted(by_process.items()):
        if facts.get(name) is not None:
            holders.setdefault(facts[name], []).append(process)
    if len(holders) <= 1:
        return None
    return f"{name} is " + " and ".join(f"{value!r} in processes {where}" for value, where in holders.items())


@contextlib.contextmanager
def agreeing(mesh: Any, facts: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """Compares `facts` after the block. A process whose block fails tells the others, so that none hangs."""
    if not mesh.is_multi_process:
        yield
        return
    try:
        yield
    except errors.Error as error:
        _gather(mesh, {"error": str(error)[:_LONGEST_ERROR]})
        raise
    ours = facts()
    by_process = _gather(mesh, ours)
    for process, theirs in sorted(by_process.items()):
        if "error" in theirs:
            raise errors.DisagreementError(f"process {process} could not open the stream: {theirs['error']}")
    if differences := [text for name in ours if (text := _describe(name, by_process))]:
        raise errors.DisagreementError(
            f"the processes disagree: {'; '.join(differences)}. Give every host the same YAML, data and state"
        )
