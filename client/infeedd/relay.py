"""Reads a pass through a fresh interpreter, for a forked process: gRPC does not survive a fork."""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Generator
from typing import Any

from infeedd import errors
from infeedd.reopenable import Reopenable
from infeedd.spec import Batch


def read_relayed(reopenable: Reopenable, position: int) -> Generator[Batch, None, None]:
    """Like `reopenable.read(position)`, warnings and errors included."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        # Ctrl-C is the trainer's to handle.
        start_new_session=True,
    ) as relay:
        assert relay.stdin
        assert relay.stdout
        try:
            pickle.dump((reopenable, position), relay.stdin)
            relay.stdin.flush()
            while (message := pickle.load(relay.stdout)) is not None:
                if isinstance(message, Warning):
                    warnings.warn(message, stacklevel=2)
                elif isinstance(message, Exception):
                    raise message
                else:
                    yield message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise errors.Error(f"the worker's relay process ended with status {relay.wait()}") from None
        finally:
            relay.kill()


def _send(message: Any) -> None:
    try:
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(0)


def _exit_with_reader() -> None:
    # A worker may be killed while this process waits for the daemon.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _serve() -> None:
    reopenable, position = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_reader, daemon=True).start()
    warnings.simplefilter("always", errors.StreamWarning)
    warnings.showwarning = lambda message, *_, **__: _send(message)
    try:
        for batch in reopenable.read(position):
            _send(batch)
    except errors.Error as error:
        _send(error)
    else:
        _send(None)


if __name__ == "__main__":
    _serve()
