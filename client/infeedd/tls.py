"""How to reach a daemon that has TLS."""

import os
from dataclasses import dataclass
from pathlib import Path

import grpc

from infeedd.errors import InvalidArgumentError

_File = str | os.PathLike[str] | None


def _read(path: _File) -> bytes | None:
    try:
        return None if path is None else Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read a TLS file: {error}") from None


@dataclass(frozen=True)
class Tls:
    """Paths of PEM files. They are read again at each reconnect."""

    ca: _File = None
    """The authority that signed the daemon's certificate. Default: gRPC's public roots."""
    certificate: _File = None
    key: _File = None
    """With `certificate`, the client's own identity, for a daemon that has `client_ca`."""
    server_name: str | None = None
    """The name in the daemon's certificate, if that is not the address's host."""

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise InvalidArgumentError("a client's TLS certificate and its key go together")

    @classmethod
    def from_environment(cls) -> "Tls | None":
        values = [
            os.environ.get(f"INFEEDD_TLS_{name}") or None
            for name in ("CA", "CERTIFICATE", "KEY", "SERVER_NAME")
        ]
        return cls(*values) if any(values) else None

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(_read(self.ca), _read(self.key), _read(self.certificate))
