"""The manual's Python for PyTorch, on the CPU."""

import collections
import contextlib

import pytest
import torch

import infeedd.torch
from block_kinds import python_for
from python_blocks import check_and_run


def classifier(conv1):
    layers = {"conv1": conv1, "pool": torch.nn.AdaptiveAvgPool2d(1), "flatten": torch.nn.Flatten()}
    return torch.nn.Sequential(collections.OrderedDict(layers))


@pytest.mark.parametrize("block", python_for("torch"), ids=str)
def test_it_runs(block, tmp_path):
    @contextlib.contextmanager
    def given():
        # The daemon sends SpaceToDepth's 12 channels. One block adapts a model for 3 to that.
        channels = 3 if "SpaceToDepthConv" in block.text else 12
        dataset = infeedd.torch.Dataset("train")
        yield {
            "device": "cpu",
            "dataset": dataset,
            "batch": list(dataset)[-1],
            "model": classifier(torch.nn.Conv2d(channels, 2, 7, stride=2, padding=3)),
            "criterion": torch.nn.CrossEntropyLoss(),
        }

    check_and_run(block, tmp_path, given)
