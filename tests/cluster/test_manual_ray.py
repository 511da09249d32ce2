"""The manual's Python for Ray names a cluster's hosts, so it is checked and not run."""

import pytest

from block_kinds import python_for
from python_blocks import check_names


@pytest.mark.parametrize("block", python_for("ray"), ids=str)
def test_its_names_and_arguments_exist(block):
    check_names(block)
