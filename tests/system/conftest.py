"""The program as an operator meets it: installed, supervised and scraped."""

import os
from pathlib import Path

import pytest

from fixtures import *  # noqa: F403

pytest.register_assert_rewrite("machine")

from machine import output, scratch_machine  # noqa: E402


@pytest.fixture(scope="session")
def package():
    version = output(os.environ["INFEEDD_BIN"], "--version").split()[1]
    architecture = output("dpkg", "--print-architecture").strip()
    path = Path(os.environ["INFEEDD_BIN"]).with_name(f"infeedd_{version}_{architecture}.deb")
    assert path.exists(), "run `make deb` first"
    return path


@pytest.fixture
def machine():
    with scratch_machine() as scratch:
        yield scratch
