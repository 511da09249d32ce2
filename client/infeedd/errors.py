"""Everything the package raises or warns with."""

import re

import grpc


class Error(Exception):
    """The base of every error in this package."""


class NotFoundError(Error):
    """The daemon has no such pipeline."""


class InvalidArgumentError(Error, ValueError):
    """An argument is malformed, or does not fit the pipeline."""


class ResourceExhaustedError(Error):
    """The daemon's memory limit leaves no room for the stream."""


class DataLossError(Error):
    """A sample's content is bad."""


class AbortedError(Error):
    """Storage failed, or a file changed under the daemon."""


class UnavailableError(Error):
    """The daemon is not there, or is stopping."""

    silence = 0.0
    """For how many seconds it had already given no answer."""
    is_frozen = False
    """Whether the client gave up on it, and no connection failed."""


class ConnectError(UnavailableError):
    """No daemon answered before the timeout."""


class SharedMemoryError(Error):
    """The daemon's shared memory cannot be had from this process."""


class PipelineChangedError(Error):
    """After a reconnect, or on another daemon, the pipeline is not the one that the iterator started with."""


class DisagreementError(Error):
    """The processes of one job would not get the same batches."""


class StateError(Error):
    """A state is malformed, or belongs to another stream."""


class FinishedError(Error):
    """The iterator is closed, or a loop was started after its end."""


class DaemonError(Error):
    """A private daemon could not be started, or a Pipeline's check, preview or explain failed."""


class BadSample(Exception):  # noqa: N818
    """Raise it in your own function to say that the sample is bad, so that `on_error` applies."""


class StreamWarning(UserWarning):
    """Something the daemon wants the user to know about a batch."""


_BY_STATUS: dict[grpc.StatusCode, type[Error]] = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgumentError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhaustedError,
    grpc.StatusCode.DATA_LOSS: DataLossError,
    grpc.StatusCode.ABORTED: AbortedError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
    # A stopping server cancels the calls that it has no time to finish.
    grpc.StatusCode.CANCELLED: UnavailableError,
}


def without_own_modules(message: str) -> str:
    """The user has never seen the modules that hold pickled functions."""
    module = r"pickled_[0-9a-f]{12}:"
    # In the tables of check and explain, the types stay in their column.
    row = rf"(?m)^( +(?:python|map) ){module}([\w<>]+) +"
    return re.sub(module, "", re.sub(row, lambda found: f"{found[1] + found[2]:26} ", message))


def from_rpc(failure: grpc.RpcError) -> Error:
    code, details = failure.code(), without_own_modules(failure.details() or "")
    kind = _BY_STATUS.get(code)
    return kind(details) if kind else Error(f"{code.name}: {details}")
