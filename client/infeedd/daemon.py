"""A daemon that belongs to one Python process."""

import contextlib
import logging
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from infeedd.config import plain
from infeedd.config_file import Config, ConfigFile
from infeedd.errors import DaemonError, InvalidArgumentError
from infeedd.program import launch, private_daemons, progress

_log = logging.getLogger("infeedd")

_READY_POLL_S = 0.005
_WARNING_INTERVAL_S = 60.0
_STOP_TIMEOUT_S = 30.0
# What both the daemon and gRPC take.
_SOCKET_PATH = re.compile(rb"[^,?#%]{1,103}")


def _accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
        probe.connect(str(path))
        return True
    return False


def _stop(process: subprocess.Popen[bytes], owner: int, leftovers: contextlib.ExitStack) -> None:
    if os.getpid() != owner:
        return  # A forked child is exiting, and the daemon is still its parent's.
    with leftovers:
        process.terminate()
        try:
            process.wait(_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class _Log(threading.Thread):
    """Passes the daemon's stderr on to ours, but keeps what comes during start-up for the error."""

    def __init__(self, descriptor: int, reword: Callable[[str], str]) -> None:
        super().__init__(name="infeedd-log", daemon=True)
        self._descriptor, self._reword = descriptor, reword
        self.display = progress.Display()
        self._lock = threading.Lock()
        self._passing = False
        self.kept: list[str] = []
        self.start()

    def run(self) -> None:
        with open(self._descriptor, errors="backslashreplace") as lines:
            for line in map(self._reword, self.display.without_progress(lines)):
                with self._lock:
                    if self._passing:
                        progress.write(line)
                    else:
                        self.kept.append(line)

    def pass_on(self) -> None:
        with self._lock:
            self._passing = True
            self.display.clear()
            progress.write("".join(self.kept))


class Daemon:
    """Starts `infeedd serve` on a socket of its own, and returns once it is ready.

    The daemon stops when this object is closed or collected, or when this process ends in any way.
    An open Iterator on one of its addresses keeps it from being collected.

    Args:
        config: A YAML file, a Pipeline, or a dict. The last two's relative paths start at the current folder.
        threads, cpu, io: As the flags of those names.
        listen: Addresses to serve besides the private one.
        metrics: host:port for /metrics and /healthz.
        overrides: Values by dotted key, as for --set.
    """

    def __init__(
        self,
        config: Config,
        *,
        threads: int | None = None,
        cpu: str | None = None,
        io: str | None = None,
        listen: str | Iterable[str] = (),
        metrics: str = "off",
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        command = [launch.find_program(), "serve", "--exit-with-stdin", "--log-level", "warning"]
        for flag, value in {"--threads": threads, "--cpu": cpu, "--io": io, "--metrics": metrics}.items():
            if value is not None:
                command += [flag, str(value)]
        # Its clients are its owner's, who is done with them when it stops.
        for key, value in {"drain_timeout": 0, **(overrides or {})}.items():
            text = value if isinstance(value, str) else plain.to_flow(plain.to_plain(value, key=(key,)))
            command += ["--set", f"{key}={text}"]

        with contextlib.ExitStack() as leftovers:
            folder = Path(tempfile.mkdtemp(prefix="infeedd-"))
            leftovers.callback(shutil.rmtree, folder, ignore_errors=True)
            if not _SOCKET_PATH.fullmatch(bytes(folder / "s")):
                raise DaemonError(
                    f"the daemon's socket cannot lie in {folder.parent}; "
                    "set TMPDIR to a shorter path, or to one without any of , ? # %"
                )
            file = ConfigFile(config, folder)
            command += file.flags + file.serve_flags
            self.address = f"unix:{folder}/s"
            # The private socket comes last, so that the others are bound by the time it answers.
            for address in [*([listen] if isinstance(listen, str) else listen), self.address]:
                command += ["--listen", address]
                # The daemon judges its own addresses.
                with contextlib.suppress(InvalidArgumentError):
                    private_daemons.add(self, str(address))
            leftovers.callback(private_daemons.note_stopped, self.address)

            log_reader, log_writer = os.pipe()
            self._log = _Log(log_reader, file.reword)
            try:
                # A session of its own keeps the terminal's Ctrl-C, which the caller may handle, from it.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stderr=log_writer,
                    start_new_session=True,
                    env=launch.environment(),
                )
            except OSError as error:
                raise DaemonError(f"cannot run {command[0]}: {error.strerror}") from None
            finally:
                os.close(log_writer)
            leftovers.enter_context(self._process)
            self._stop = weakref.finalize(self, _stop, self._process, os.getpid(), leftovers.pop_all())

        self.pid = self._process.pid
        try:
            self._wait_until_ready(folder / "s")
        except BaseException:
            self.close()
            raise

    @property
    def returncode(self) -> int | None:
        """The daemon's exit status, or None while it runs."""
        return self._process.poll()

    def close(self) -> None:
        """Stops the daemon and waits for it."""
        self._stop()
        self._log.join(_STOP_TIMEOUT_S)

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_until_ready(self, socket_path: Path) -> None:
        # No deadline: indexing a large dataset may take any time, and a failure ends the process.
        start = warned = time.monotonic()
        while not _accepts(socket_path):
            if time.monotonic() - warned >= _WARNING_INTERVAL_S:
                warned = time.monotonic()
                _log.warning("infeedd is still opening its datasets after %.0f s", warned - start)
            if self.returncode is not None:
                self._log.join(_STOP_TIMEOUT_S)
                message = "".join(self._log.kept).rstrip()
                raise DaemonError(f"infeedd did not start (exit status {self.returncode}):\n{message}")
            time.sleep(_READY_POLL_S)
        self._log.pass_on()
