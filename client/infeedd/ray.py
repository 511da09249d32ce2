"""infeedd on the nodes of a Ray cluster."""

import functools
import logging
import socket
import threading
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from infeedd.config_file import Config
from infeedd.daemon import Daemon
from infeedd.errors import DaemonError, InvalidArgumentError

__all__ = ["Daemons"]

_log = logging.getLogger("infeedd")

_WATCH_S = 0.2
_LONGEST_RETRY_S = 30.0
_STOP_TIMEOUT_S = 30.0
_SEND_MODULES = '\nSend your modules to the nodes with ray.init(runtime_env={"py_modules": [module]}).'


def _choose_address(host: str, port: int) -> str:
    is_ipv6 = ":" in host
    if not port:
        with socket.create_server((host, 0), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET) as probe:
            port = probe.getsockname()[1]
    return f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"


class _Supervisor:
    """An actor that restarts its daemon, as Ray restarts the actor. The daemon dies with it."""

    def __init__(self, config: Config, address: str, options: dict[str, Any]) -> None:
        self._start = functools.partial(Daemon, config, listen=address, **options)
        self._stopping = threading.Event()
        self._daemon: Daemon | None = None
        self._failure = self._try_to_start()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def failure(self) -> str | None:
        """Why the first start failed. An exception from a constructor would reach the driver as a crash."""
        return self._failure

    def stop(self) -> None:
        self._stopping.set()
        self._watcher.join()
        if self._daemon:
            self._daemon.close()

    def _try_to_start(self) -> str | None:
        try:
            self._daemon = self._start()
        except DaemonError as error:
            return str(error)
        return None

    def _watch(self) -> None:
        pause = _WATCH_S
        while not self._stopping.wait(pause):
            if self._daemon and self._daemon.returncode is not None:
                _log.warning("infeedd ended with status %d; starting it again", self._daemon.returncode)
                self._daemon.close()
                self._daemon = None
            if not self._daemon and (failure := self._try_to_start()):
                _log.error("%s", failure)
            pause = _WATCH_S if self._daemon else min(2 * pause, _LONGEST_RETRY_S)


class Daemons:
    """Starts a supervised daemon on each node, and returns once all are ready. Call `ray.init` first.

    The daemons stop when this object is closed or collected, or when the Ray job ends.

    Your functions run in each node's Ray environment. Ray sends the modules that `ray.init` names in its
    `runtime_env`, as `py_modules` or `working_dir`.

    Args:
        config: As for `infeedd.Daemon`; its paths are the nodes'. Unless the nodes are on loopback, it needs
            `tls` or `insecure: true`.
        resource: Only nodes that have this Ray resource get a daemon. None of it is used up.
        port: The same on every node. Default: a free one on each.
        num_cpus: What each daemon reserves from Ray, and then also its default number of threads.
        options: The other keywords of `infeedd.Daemon`, except `listen`.
    """

    def __init__(
        self, config: Config, *, resource: str = "CPU", port: int = 0, num_cpus: int = 0, **options: Any
    ) -> None:
        if "listen" in options:
            raise InvalidArgumentError("each daemon listens on its node's address; give port, not listen")
        if not ray.is_initialized():
            raise DaemonError("there is no Ray cluster to start daemons on; call ray.init first")
        if num_cpus:
            options.setdefault("threads", num_cpus)
        nodes = [
            node
            for node in ray.nodes()
            if node["Alive"]
            and node["Resources"].get(resource)
            and node["Resources"].get("CPU", 0) >= num_cpus
        ]
        if not nodes:
            cpus = f" and {num_cpus} CPUs" if num_cpus else ""
            raise DaemonError(f'no live Ray node has the resource "{resource}"{cpus}')

        self.node_ids: list[str] = [node["NodeID"] for node in nodes]
        places = [NodeAffinitySchedulingStrategy(node_id, soft=False) for node_id in self.node_ids]
        choose, supervisor = ray.remote(_choose_address), ray.remote(_Supervisor)
        self._actors: list[Any] = []
        try:
            # Chosen outside the actors, so that a restarted one comes back where clients look for it.
            self.addresses: list[str] = ray.get(
                [
                    choose.options(num_cpus=0, scheduling_strategy=place).remote(
                        node["NodeManagerAddress"], port
                    )
                    for node, place in zip(nodes, places, strict=True)
                ]
            )
            for address, place in zip(self.addresses, places, strict=True):
                placed = supervisor.options(num_cpus=num_cpus, scheduling_strategy=place, max_restarts=-1)
                self._actors.append(placed.remote(config, address, options))
            failures = ray.get([actor.failure.remote() for actor in self._actors])
            for address, failure in zip(self.addresses, failures, strict=True):
                if failure:
                    raise DaemonError(f"at {address}: {failure}")
        except BaseException as error:
            self.close()
            if isinstance(error, ray.exceptions.RayError):
                hint = _SEND_MODULES if "ModuleNotFoundError" in str(error) else ""
                raise DaemonError(f"Ray could not start the daemons: {error}{hint}") from error
            raise

    def close(self) -> None:
        """Stops the daemons and waits for them."""
        actors, self._actors = self._actors, []
        if actors and ray.is_initialized():
            stops = [actor.stop.remote() for actor in actors]
            ray.wait(stops, num_returns=len(stops), timeout=_STOP_TIMEOUT_S)
            for actor in actors:
                ray.kill(actor)

    def __enter__(self) -> "Daemons":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
