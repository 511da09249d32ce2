"""An iterator's checkpoint: a position, and what identifies the sequence that it points into."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from infeedd.checks import whole
from infeedd.errors import PipelineChangedError, StateError
from infeedd.v1 import infeed_pb2

VERSION = 1
FIXED_FOR_LIFE = ("dataset_fingerprint", "order", "seed", "batch_size", "epochs", "pipeline_hash")
# A state has these only where the daemon knows them.
_CONTENT = ("content_digest", "file_hashes", "column_digests")
_ANY_DATASET = "any"
_HASH_DIGITS, _NAME_DIGITS, _UNKNOWN_CONTENT = 12, 8, "0000"
_MAX_FILES_NAMED = 5


def _identity(opened: infeed_pb2.Opened) -> dict[str, Any]:
    return {"seed": opened.seed, "order": opened.order, "dataset_fingerprint": opened.dataset_fingerprint}


def _entry(state: Mapping[str, Any], key: str) -> Any:
    if key not in state:
        raise StateError(f'the state has no "{key}"; it should come from get_state()')
    return state[key]


def _count(state: Mapping[str, Any], key: str) -> int:
    return whole(f'the state\'s "{key}"', _entry(state, key), 0, error=StateError)


def column_digests(opened: infeed_pb2.Opened) -> str:
    """As one string, so that a state has the same keys whichever columns its pipeline uses."""
    return urlencode(sorted((each.name, f"{each.digest:016x}") for each in opened.column_digests))


def make_state(opened: infeed_pb2.Opened, position: int) -> dict[str, Any]:
    values = (opened.content_digest, opened.file_hashes, column_digests(opened))
    content = {key: value for key, value in zip(_CONTENT, values, strict=True) if value}
    return {"version": VERSION, "position": position, **_identity(opened), **content}


def position_of(state: Mapping[str, Any]) -> int:
    """Checks what can be checked without a daemon, and returns the position."""
    if not isinstance(state, Mapping):
        raise StateError(f"a state is a dict from get_state(), not a {type(state).__name__}")
    version = _count(state, "version")
    if version != VERSION:
        raise StateError(f"the state has format version {version}, and this client reads version {VERSION}")
    return _count(state, "position")


def accept_changed_data(state: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a state that goes on at its position in whatever data the pipeline has now.

    If the number of samples has changed, so has the order: the rest of that epoch repeats some samples and
    misses others. The seed and the kind of order must still be the same.
    """
    position_of(state)
    return {**{key: state[key] for key in state if key not in _CONTENT}, "dataset_fingerprint": _ANY_DATASET}


def _by_name(hashes: str) -> list[tuple[str, str]]:
    each = (hashes[at : at + _HASH_DIGITS] for at in range(0, len(hashes), _HASH_DIGITS))
    return [(one[:_NAME_DIGITS], one[_NAME_DIGITS:]) for one in each]


def _changed_files(hashes: str, now: infeed_pb2.Opened) -> list[str]:
    if not hashes or not now.file_hashes:
        return []
    before = dict(_by_name(hashes))
    names = [
        repr(os.fsdecode(name))
        for name, (key, content) in zip(now.file_names, _by_name(now.file_hashes), strict=True)
        if key not in before or (before[key] != content and _UNKNOWN_CONTENT not in (before[key], content))
    ]
    more = f" and {len(names) - _MAX_FILES_NAMED} more" if len(names) > _MAX_FILES_NAMED else ""
    found = [f"new or changed files: {', '.join(names[:_MAX_FILES_NAMED])}{more}"] if names else []
    if len(hashes) != len(now.file_hashes):
        found.append(f"there were {len(hashes) // _HASH_DIGITS} files and are {len(now.file_names)}")
    return found


def _changed_columns(digests: str, now: infeed_pb2.Opened) -> list[str]:
    before = dict(parse_qsl(digests))
    return [name for name, digest in parse_qsl(column_digests(now)) if before.get(name, digest) != digest]


def _data_changes(before: Mapping[str, Any], now: infeed_pb2.Opened) -> list[str]:
    """How the data differs from that of the state `before`, and how to go on. Empty if it does not."""
    fingerprint, digest = _entry(before, "dataset_fingerprint"), before.get("content_digest")
    if fingerprint == _ANY_DATASET:
        return []
    if fingerprint != now.dataset_fingerprint:
        change = f"dataset_fingerprint was {fingerprint!r} and is {now.dataset_fingerprint!r}"
        if now.former_advice and fingerprint == now.former_fingerprint:
            return [change, now.former_advice]
    elif digest and now.content_digest and digest != now.content_digest:
        change = f"content_digest was {digest!r} and is {now.content_digest!r}"
    elif columns := _changed_columns(str(before.get("column_digests", "")), now):
        change = f"columns with changed values: {', '.join(map(repr, columns))}"
    else:
        return []
    return [
        change,
        *_changed_files(str(before.get("file_hashes", "")), now),
        "to go on with the changed data, open a new Iterator with state=infeedd.accept_changed_data(state)",
    ]


def check_belongs(state: Mapping[str, Any], opened: infeed_pb2.Opened) -> None:
    differences = [
        f"{key} is {state[key]!r} in the state and {getattr(opened, key)!r} here"
        for key in ("seed", "order")
        if _entry(state, key) != getattr(opened, key)
    ] + _data_changes(state, opened)
    if differences:
        raise StateError("the state belongs to another stream: " + "; ".join(differences))


def normalized_on_device(opened: infeed_pb2.Opened) -> list[str]:
    return [each.name for each in opened.fields if each.HasField("normalization")]


def check_same_types(before: infeed_pb2.Opened, now: infeed_pb2.Opened, pipeline: str, address: str) -> None:
    """Daemons of different versions can send the same pipeline in different types."""
    if (was := normalized_on_device(before)) != (is_now := normalized_on_device(now)):
        raise PipelineChangedError(
            f'pipeline "{pipeline}" at {address} has changed: the fields left to normalize_on_device were '
            f"{was} and are {is_now}. Run one version of infeedd everywhere, or leave that option out"
        )


def check_unchanged(before: infeed_pb2.Opened, now: infeed_pb2.Opened, pipeline: str, address: str) -> None:
    """Stricter than `check_belongs`, so that no reconnect and no other daemon switches recipes mid-run.

    Where only one of the two has a digest, the other is given it. Otherwise a daemon without one would let
    two that differ pass.
    """
    changes = [
        f"{name} was {getattr(before, name)!r} and is {getattr(now, name)!r}"
        for name in FIXED_FOR_LIFE
        if name != "dataset_fingerprint" and getattr(before, name) != getattr(now, name)
    ]
    data_changes = _data_changes(make_state(before, 0), now)
    if changes and not data_changes and _identity(before) == _identity(now):
        changes.append("to accept that, open a new Iterator with this one's state")
    if changes := changes + data_changes:
        raise PipelineChangedError(f'pipeline "{pipeline}" at {address} has changed: {"; ".join(changes)}')
    check_same_types(before, now, pipeline, address)
    known, other = (before, now) if before.content_digest else (now, before)
    if known.content_digest and not other.content_digest:
        other.content_digest, other.file_hashes = known.content_digest, known.file_hashes
