"""Client for infeedd: finished training batches as NumPy arrays."""

import importlib
from types import ModuleType

from infeedd import detection as detection
from infeedd import ops as ops
from infeedd import renamed
from infeedd import sources as sources
from infeedd.address import default_address
from infeedd.config.keys import field
from infeedd.convolution import recommend_layout, space_to_depth_convolution
from infeedd.daemon import Daemon
from infeedd.errors import (
    AbortedError,
    BadSample,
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
from infeedd.loading import load
from infeedd.pipeline import Pipeline
from infeedd.program.report import Report
from infeedd.spec import Batch, TensorSpec
from infeedd.state import accept_changed_data
from infeedd.tls import Tls

__version__ = "0.1.0"

__all__ = [
    "AbortedError",
    "BadSample",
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
    "Pipeline",
    "PipelineChangedError",
    "Report",
    "ResourceExhaustedError",
    "SharedMemoryError",
    "StateError",
    "StreamWarning",
    "TensorSpec",
    "Tls",
    "UnavailableError",
    "accept_changed_data",
    "default_address",
    "field",
    "load",
    "recommend_layout",
    "space_to_depth_convolution",
]

renamed.add_aliases()


def __getattr__(name: str) -> ModuleType:
    """A framework is imported only when its module is used."""
    if name in ("jax", "ray", "tensorflow", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
