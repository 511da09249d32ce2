"""infeedd among real cluster programs."""

import os
import socket
import subprocess

import pytest

from fixtures import *  # noqa: F403


@pytest.fixture(scope="session")
def only_loopback():
    """For programs that must not be able to reach, or be reached from, anything else."""
    search = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True, env=search)
    if [line.split()[0] for line in links.splitlines()] != ["lo"]:
        pytest.skip(f"{socket.gethostname()} has a network; `make test-cluster` runs this without one")
