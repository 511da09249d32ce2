"""Client for infeedd: finished training batches as NumPy arrays."""

from infeedd.address import default_address
from infeedd.daemon import Daemon
from infeedd.errors import (
    AbortedError,
    ConnectError,
    DaemonError,
    DataLossError,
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

__version__ = "0.1.0"

__all__ = [
    "AbortedError",
    "Batch",
    "ConnectError",
    "Daemon",
    "DaemonError",
    "DataLossError",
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
    "UnavailableError",
    "default_address",
]
