"""The manual's Python for TensorFlow, on two CPU devices."""

import contextlib

import pytest
import tensorflow as tf

from block_kinds import python_for
from python_blocks import check_and_run

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


def train_step(images, labels):
    assert (images.shape, labels.shape) == ((8, 112, 112, 12), (8,))


def given():
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    return contextlib.nullcontext({"strategy": strategy, "train_step": train_step})


@pytest.mark.parametrize("block", python_for("tensorflow"), ids=str)
def test_it_runs(block, tmp_path):
    check_and_run(block, tmp_path, given)
