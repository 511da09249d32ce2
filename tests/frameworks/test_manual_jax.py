"""The manual's Python for JAX, on two CPU devices."""

import contextlib
import os

os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

import infeedd.jax
from block_kinds import python_for
from python_blocks import check_and_run


@contextlib.contextmanager
def given():
    params = {"conv1": jax.numpy.ones((7, 7, 3, 4))}
    with (
        infeedd.jax.Iterator("train") as batches,
        ocp.CheckpointManager(os.path.abspath("checkpoints")) as manager,
    ):
        yield {
            "jax": jax,
            "ocp": ocp,
            "manager": manager,
            "batches": batches,
            "params": params,
            "model": params,
            "state": params,
            "x": np.asarray(next(batches)["image"]),
        }


@pytest.mark.parametrize("block", python_for("jax"), ids=str)
def test_it_runs(block, tmp_path):
    check_and_run(block, tmp_path, given)
