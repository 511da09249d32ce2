"""Turns the Python values in a configuration into those of YAML, and writes them."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from infeedd.errors import InvalidArgumentError

Key = tuple[str | int, ...]
"""The way from the top of a configuration to one value."""

_ARGS = (("python", "args"), ("map", "args"))
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# What every YAML reader takes for text without quotes.
_WORD = re.compile(
    r"(?!(y|n|yes|no|on|off|true|false|null|none|nan|inf|infinity)\Z)[a-z_/][\w./-]*", re.I | re.A
)


def key_text(key: Key) -> str:
    """As in fields.image.transforms[2]."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def _type_name(value: Any) -> str | None:
    """The name of a NumPy, JAX, PyTorch or TensorFlow type, without importing any but NumPy."""
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    value = getattr(value, "as_numpy_dtype", value)
    is_scalar_type = isinstance(value, type) and (
        issubclass(value, np.generic | int | float) or isinstance(getattr(value, "dtype", None), np.dtype)
    )
    if not is_scalar_type and not isinstance(value, np.dtype):
        return None
    dtype = np.dtype(value)
    # A big-endian type has the same name as ours. Spelt out, it is refused.
    return str(dtype.name if dtype.isnative else dtype.str)


def _plain_name(name: Any, key: Key) -> Any:
    """Text, except in a function's `args`, where a table may be keyed by numbers."""
    if isinstance(name, str) or not any(key[i : i + 2] in _ARGS for i in range(len(key))):
        return str(name)
    number = name.item() if isinstance(name, np.generic) else name
    if type(number) not in (int, float) or not math.isfinite(number):
        raise InvalidArgumentError(f"{key_text(key)}: a key must be text or a finite number, not {name!r}")
    return number


def to_plain(value: Any, on_function: Callable[[Any, Key], Any] | None = None, key: Key = ()) -> Any:
    """A copy that holds only dicts, lists, text, numbers, booleans and None."""
    if name := _type_name(value):
        return name
    if isinstance(value, Mapping):
        return {
            _plain_name(name, key): to_plain(item, on_function, (*key, str(name)))
            for name, item in value.items()
        }
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        return to_plain(value.tolist(), on_function, key)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Sequence):
        return [to_plain(item, on_function, (*key, index)) for index, item in enumerate(value)]
    if callable(value) and on_function:
        return on_function(value, key)
    raise InvalidArgumentError(f"{key_text(key)}: a configuration cannot hold a {type(value).__name__}")


def to_flow(plain: Any, newline: str = "") -> str:
    """YAML with brackets and quotes. JSON would lose numbers that are keys or infinite."""
    if isinstance(plain, dict) and plain:
        items = (f"{to_flow(name)}: {to_flow(item, newline)}" for name, item in plain.items())
        return "{" + newline + f", {newline}".join(items) + newline + "}"
    if isinstance(plain, list) and plain:
        return "[" + newline + f", {newline}".join(to_flow(item, newline) for item in plain) + newline + "]"
    if isinstance(plain, float):
        # YAML 1.1 wants a point in every float.
        return re.sub(r"^(-?\d+)e", r"\1.0e", re.sub("inf|nan", r".\g<0>", repr(plain)))
    # The surrogate pairs of ensure_ascii are no YAML.
    text = json.dumps(plain, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def keys_by_line(plain: Any, key: Key = ()) -> Iterator[Key]:
    """What stands on each line of `to_flow` with newlines."""
    yield key
    if isinstance(plain, dict | list) and plain:
        for part, item in plain.items() if isinstance(plain, dict) else enumerate(plain):
            yield from keys_by_line(item, (*key, part))
        yield key


def _on_one_line(plain: Any) -> str:
    if isinstance(plain, dict):
        return "{" + ", ".join(f"{_on_one_line(k)}: {_on_one_line(v)}" for k, v in plain.items()) + "}"
    if isinstance(plain, list):
        return "[" + ", ".join(map(_on_one_line, plain)) + "]"
    return plain if isinstance(plain, str) and _WORD.fullmatch(plain) else to_flow(plain)


def _lines(plain: dict[str, Any]) -> Iterator[str]:
    for name, value in plain.items():
        start = f"{_on_one_line(name)}:"
        if isinstance(value, dict) and any(isinstance(item, dict | list) for item in value.values()):
            yield start
            yield from (f"  {line}" for line in _lines(value))
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield start
            for item in value:
                is_step = isinstance(item, dict) and len(item) == 1
                yield f"  - {_on_one_line(item)[1:-1] if is_step else _on_one_line(item)}"
        else:
            yield f"{start} {_on_one_line(value)}"


def to_yaml(plain: dict[str, Any]) -> str:
    """As a person would write it."""
    return "".join(f"{line}\n" for line in _lines(plain))
