"""What the generated `ops`, `sources` and `keys` are made of."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

Step: TypeAlias = str | dict[str, Any]
"""A transform, as it stands in YAML."""
DType: TypeAlias = Any
"""A name such as "float32", or a NumPy, JAX, PyTorch or TensorFlow type."""
Path: TypeAlias = str | os.PathLike[str]
Ints: TypeAlias = int | Sequence[int]
OpenInts: TypeAlias = int | Sequence[int | None]
Pairs: TypeAlias = Sequence[Sequence[int]]
Numbers: TypeAlias = float | Sequence[float]
Texts: TypeAlias = str | int | Sequence[str | int]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name.removesuffix("_"): value for name, value in arguments.items() if value is not None}


def step(name: str, bare: str | None, arguments: dict[str, Any]) -> Step:
    keys = given(arguments)
    if not keys:
        return name
    return {name: keys[bare] if list(keys) == [bare] and bare else keys}


def source(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"format": name, **given(arguments)}


def python(function: str | Callable[..., Any], /, *, probability: float | None = None, **args: Any) -> Step:
    """Runs `function(value, rng, **args)` on each sample, in worker processes.

    Args:
        function: A function, or its name as "module:function".
        probability: The share of samples that it is applied to.
    """
    if callable(function) and args:
        function, args = functools.partial(function, **args), {}
    return step(
        "python", "function", {"function": function, "args": args or None, "probability": probability}
    )
