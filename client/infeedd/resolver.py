"""Which daemons an iterator's `address` stands for at the moment."""

import math
import os
import time
from collections.abc import Iterable

from infeedd.address import Address, default_address
from infeedd.errors import InvalidArgumentError

Addresses = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LOOKUP_INTERVAL_S = 5.0
# Of the caller's time, the most that a slow name server may take.
_LOOKUP_SHARE = 0.001


def listed(addresses: Addresses) -> list[str]:
    """A string is split at its commas. A path object or a list's item is one address, whatever it holds."""
    if isinstance(addresses, str):
        return [part.strip() for part in addresses.split(",")] if "," in addresses else [addresses]
    items = list(addresses) if isinstance(addresses, Iterable) else [addresses]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InvalidArgumentError(f"address must be an address or a list of one or more, not {addresses!r}")
    return [os.fspath(item) for item in items]


class Resolver:
    def __init__(self, addresses: Addresses | None) -> None:
        self._given = None if addresses is None else listed(addresses)
        self._known: dict[Address, list[Address]] = {}
        self._next_lookup = math.inf

    def __str__(self) -> str:
        return ",".join(self.texts())

    def look_up(self) -> list[Address]:
        """Every daemon. A name that does not resolve keeps its last answer."""
        addresses = [Address.parse(text) for text in self.texts()]
        self._known = {a: a.resolve() or self._known.get(a) or [a] for a in addresses}
        return list(dict.fromkeys(daemon for daemons in self._known.values() for daemon in daemons))

    def only_daemon(self) -> Address | None:
        """None if there are several."""
        start = time.monotonic()
        daemons = self.look_up()
        only = daemons[0] if len(daemons) == 1 else None
        now = time.monotonic()
        may_grow = only is not None and only.host_name not in (None, "localhost")
        self._next_lookup = (
            now + max(LOOKUP_INTERVAL_S, (now - start) / _LOOKUP_SHARE) if may_grow else math.inf
        )
        return only

    def has_grown(self) -> bool:
        """Whether the only daemon has got company, as a pool's first pod soon does. Rarely looks."""
        return time.monotonic() >= self._next_lookup and self.only_daemon() is None

    def texts(self) -> list[str]:
        # Looked up at each try: which default applies depends on which daemon has come up.
        return self._given or listed(default_address())
