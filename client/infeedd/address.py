"""Where a daemon is. The defaults must stay in step with the daemon's."""

import os
import re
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


@dataclass(frozen=True)
class Address:
    text: str
    grpc_target: str
    socket_path: str | None

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes unix:PATH, a path with a slash, or host:port."""
        path = text.removeprefix("unix:")
        if path and (path != text or "/" in path) and not re.match(r"\w+://", path):
            # Absolute, so that a reconnect after a chdir finds the same socket.
            path = os.path.abspath(path)
            return cls(text, "unix:" + urllib.parse.quote(os.fsencode(path)), path)
        host_port = re.fullmatch(r"[^/\s]+:([0-9]+)", text)
        if host_port and 0 < int(host_port[1]) < 65536:
            return cls(text, f"dns:///{text}", None)
        raise InvalidArgumentError(
            f"bad address {text!r}: expected unix:PATH, a path with a slash, or host:port"
        )
