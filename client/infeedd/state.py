"""An iterator's checkpoint: a position, and what identifies the sequence that it points into."""

from collections.abc import Mapping
from typing import Any

from infeedd.checks import whole
from infeedd.errors import PipelineChangedError, StateError
from infeedd.v1 import infeed_pb2

VERSION = 1
FIXED_FOR_LIFE = ("dataset_fingerprint", "order", "seed", "batch_size", "epochs", "pipeline_hash")


def _identity(opened: infeed_pb2.Opened) -> dict[str, Any]:
    return {"seed": opened.seed, "order": opened.order, "dataset_fingerprint": opened.dataset_fingerprint}


def _entry(state: Mapping[str, Any], key: str) -> Any:
    if key not in state:
        raise StateError(f'the state has no "{key}"; it should come from get_state()')
    return state[key]


def _count(state: Mapping[str, Any], key: str) -> int:
    return whole(f'the state\'s "{key}"', _entry(state, key), 0, error=StateError)


def make_state(opened: infeed_pb2.Opened, position: int) -> dict[str, Any]:
    return {"version": VERSION, "position": position, **_identity(opened)}


def position_of(state: Mapping[str, Any]) -> int:
    """Checks what can be checked without a daemon, and returns the position."""
    if not isinstance(state, Mapping):
        raise StateError(f"a state is a dict from get_state(), not a {type(state).__name__}")
    version = _count(state, "version")
    if version != VERSION:
        raise StateError(f"the state has format version {version}, and this client reads version {VERSION}")
    return _count(state, "position")


def check_belongs(state: Mapping[str, Any], opened: infeed_pb2.Opened) -> None:
    differences = [
        f"{key} is {state[key]!r} in the state and {value!r} here"
        for key, value in _identity(opened).items()
        if _entry(state, key) != value
    ]
    if differences:
        raise StateError("the state belongs to another stream: " + "; ".join(differences))


def check_unchanged(before: infeed_pb2.Opened, now: infeed_pb2.Opened, pipeline: str, address: str) -> None:
    """Stricter than `check_belongs`, so that no reconnect and no other daemon switches recipes mid-run."""
    changes = [
        f"{name} was {getattr(before, name)!r} and is {getattr(now, name)!r}"
        for name in FIXED_FOR_LIFE
        if getattr(before, name) != getattr(now, name)
    ]
    if changes:
        raise PipelineChangedError(f'pipeline "{pipeline}" at {address} has changed: {"; ".join(changes)}')
