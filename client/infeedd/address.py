"""Where a daemon is. The defaults must stay in step with the daemon's."""

import ipaddress
import os
import re
import socket
import urllib.parse
from dataclasses import dataclass

from infeedd.errors import InvalidArgumentError

SYSTEM_SOCKET = "/run/infeedd/infeedd.sock"


def default_address() -> str:
    """The address that an Iterator uses when it is given none."""
    if configured := os.environ.get("INFEEDD_ADDRESS"):
        return configured
    user = os.geteuid()
    if user == 0:
        return f"unix:{SYSTEM_SOCKET}"
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    own = f"{runtime}/infeedd/infeedd.sock" if runtime else f"/tmp/infeedd-{user}/infeedd.sock"
    only_system_exists = not os.path.exists(own) and os.path.exists(SYSTEM_SOCKET)
    return f"unix:{SYSTEM_SOCKET if only_system_exists else own}"


def _is_numeric(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Address:
    text: str
    grpc_target: str
    socket_path: str | None
    host_name: str | None = None
    """The name that TLS verifies, unless the host was given as a number."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes unix:PATH, a path with a slash, or host:port."""
        path = text.removeprefix("unix:")
        if path and (path != text or "/" in path) and not re.match(r"\w+://", path):
            # Absolute, so that a reconnect after a chdir finds the same socket.
            path = os.path.abspath(path)
            if "," in path:  # gRPC takes it for a list of addresses, even if it is quoted.
                raise InvalidArgumentError(f"bad address {text!r}: a socket's path cannot have a comma")
            return cls(text, "unix:" + urllib.parse.quote(os.fsencode(path)), path)
        host_port = re.fullmatch(r"([^/\s]+):([0-9]+)", text)
        if host_port and 0 < int(host_port[2]) < 65536:
            return cls(text, f"dns:///{text}", None, None if _is_numeric(host_port[1]) else host_port[1])
        raise InvalidArgumentError(
            f"bad address {text!r}: expected unix:PATH, a path with a slash, or host:port"
        )

    def resolve(self) -> list["Address"]:
        """An address for each daemon behind this one; none if its name does not resolve."""
        if self.host_name in (None, "localhost"):
            return [self]
        port = self.text.rpartition(":")[2]
        try:
            found = socket.getaddrinfo(self.host_name, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []
        ipv4 = sorted({f"{at[0]}:{port}" for family, *_, at in found if family == socket.AF_INET})
        ipv6 = sorted({f"[{at[0]}]:{port}" for family, *_, at in found if family == socket.AF_INET6})
        # A host with both families is one daemon, and gRPC finds out which of them it listens on.
        if len(ipv4) == len(ipv6) == 1:
            return [self]
        return [Address(at, f"dns:///{at}", None, self.host_name) for at in max(ipv4, ipv6, key=len)]
