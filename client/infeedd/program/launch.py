"""Where the program is, and what it is started with."""

import os
import shutil
import sys
from pathlib import Path

from infeedd.errors import DaemonError


def find_program() -> str:
    # The wheel's program matches this client, and its environment need not be on the PATH.
    carried = Path(__file__).parents[2] / "infeedd_program" / "infeedd"
    name = os.environ.get("INFEEDD_BIN") or (str(carried) if carried.exists() else "infeedd")
    program = shutil.which(name)
    if program is None:
        raise DaemonError(
            f'cannot find the program "{name}": install the wheel that holds it, or build it with make, then '
            "put it on the PATH or set INFEEDD_BIN to its path"
        )
    return program


def environment() -> dict[str, str]:
    """For the program. Unlike flags, an older one does not refuse these."""
    # A file that names no interpreter gets the first python3, which should be the caller's.
    path = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return {**os.environ, "INFEEDD_PROGRESS": "json", "PATH": os.pathsep.join(path)}
