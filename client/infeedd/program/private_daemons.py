"""Finds this process's own daemons by address, so that a reader keeps its daemon running."""

import weakref
from collections.abc import Iterable
from typing import Any

from infeedd.address import Address

_running: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()
_stopped: set[str] = set()


def _key(address: str) -> str:
    return Address.parse(address).grpc_target


def add(daemon: object, address: str) -> None:
    _running[_key(address)] = daemon


def note_stopped(private_address: str) -> None:
    """Nothing listens on a private socket ever again."""
    _stopped.add(_key(private_address))


def have_all_stopped(addresses: Iterable[str]) -> bool:
    return all(_key(address) in _stopped for address in addresses)


class KeepAlive:
    """Holds the daemons at these addresses. A pickled copy holds none."""

    def __init__(self, addresses: Iterable[str] = ()) -> None:
        self._daemons = [_running.get(_key(address)) for address in addresses]

    def __reduce__(self) -> tuple[Any, ...]:
        return KeepAlive, ()
