"""Client for infeedd: finished training batches as NumPy arrays."""

import importlib
from types import ModuleType

from infeedd.address import default_address
from infeedd.convolution import recommend_layout, space_to_depth_convolution
from infeedd.daemon import Daemon
from infeedd.errors import (
    AbortedError,
    ConnectError,
    DaemonError,
    DataLossError,
    DisagreementError,
    Error,
    FinishedError,
    InvalidArgumentError,
    NotFoundError,
    PipelineChangedError,
    ResourceExhaustedError,
    SharedMemoryError,
    StateError,
    StreamWarning,
    UnavailableError,
)
from infeedd.iterator import Iterator
from infeedd.spec import Batch, TensorSpec
from infeedd.tls import Tls

__version__ = "0.1.0"

__all__ = [
    "AbortedError",
    "Batch",
    "ConnectError",
    "Daemon",
    "DaemonError",
    "DataLossError",
    "DisagreementError",
    "Error",
    "FinishedError",
    "InvalidArgumentError",
    "Iterator",
    "NotFoundError",
    "PipelineChangedError",
    "ResourceExhaustedError",
    "SharedMemoryError",
    "StateError",
    "StreamWarning",
    "TensorSpec",
    "Tls",
    "UnavailableError",
    "default_address",
    "recommend_layout",
    "space_to_depth_convolution",
]


def __getattr__(name: str) -> ModuleType:
    """A framework is imported only when its module is used."""
    if name in ("jax", "ray", "tensorflow", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
