"""Checks of what callers pass in."""

import operator
from typing import Any

from infeedd.errors import Error, InvalidArgumentError


def whole(
    name: str, value: Any, least: int, limit: int = 2**63, error: type[Error] = InvalidArgumentError
) -> int:
    # Not isinstance(int): frameworks and checkpoint libraries hand over NumPy scalars.
    if not hasattr(value, "__index__") or not least <= value < limit:
        most = f" to {limit - 1}" if limit != 2**63 else ""
        raise error(f"{name} must be a whole number from {least}{most}, not {value!r}")
    return operator.index(value)
