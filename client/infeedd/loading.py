"""From a description to batches, in one call."""

from collections.abc import Mapping
from typing import Any

from infeedd import errors
from infeedd.address import Address
from infeedd.call import fetch_status
from infeedd.config_file import Config
from infeedd.daemon import Daemon
from infeedd.iterator import Iterator

_STATUS_TIMEOUT_S = 60.0


def _only_pipeline(daemon: Daemon) -> str:
    status = fetch_status(Address.parse(daemon.address), _STATUS_TIMEOUT_S)
    names: list[str] = [*status.pipelines, *(waiting.name for waiting in status.waiting_pipelines)]
    if len(names) != 1:
        raise errors.InvalidArgumentError(f"say which pipeline to load: {', '.join(names)}")
    return names[0]


def load(
    config: Config,
    name: str | None = None,
    *,
    threads: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Iterator:
    """Starts a private daemon, and returns an Iterator that stops it when it is closed or collected.

    Args:
        config: A Pipeline, a YAML file, or the file's content as a dict.
        name: Which pipeline, if there are several.
        threads, overrides: As for `Daemon`.
        options: The keywords of `Iterator`, such as `shard` and `state`.
    """
    if "address" in options:
        raise errors.InvalidArgumentError(
            "load starts its own daemon; to reach another, use infeedd.Iterator"
        )
    daemon = Daemon(config, threads=threads, overrides=overrides)
    try:
        batches = Iterator(_only_pipeline(daemon) if name is None else name, daemon.address, **options)
    except BaseException:
        daemon.close()
        raise
    batches.daemon = daemon
    return batches
