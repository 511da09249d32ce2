"""The rewritten convolution against the original. Small integers make every comparison exact."""

import itertools

import jax
import numpy as np
import pytest
import torch
import yaml

import infeedd
import support
from infeedd.convolution import recommend_layout, space_to_depth_convolution
from infeedd.torch import SpaceToDepthConv

ORDERS = ["tensorflow", "torch"]
STRIDES_AND_BLOCKS = [(2, 2), (3, 3), (4, 2), (4, 4), (6, 3)]


def integers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def folded(images, block, order):
    """SpaceToDepth of channels-last input, by its definition."""
    corners = itertools.product(range(block), repeat=images.ndim - 2)
    parts = [images[(slice(None), *(slice(at, None, block) for at in corner))] for corner in corners]
    return np.stack(parts, -1 if order == "torch" else -2).reshape(*parts[0].shape[:-1], -1)


def channels_first(images):
    return torch.from_numpy(images).movedim(-1, 1)


def output_and_gradients(layer, images):
    output = layer(images)
    weights = torch.from_numpy(integers(*output.shape))
    return output, *torch.autograd.grad(output, list(layer.parameters()), weights)


def assert_layers_agree(conv, size, block, order):
    with torch.no_grad():
        for parameter in conv.parameters():
            parameter.copy_(torch.from_numpy(integers(*parameter.shape)))
    images = integers(2, *size, conv.in_channels)
    expected = output_and_gradients(conv, channels_first(images))
    rewritten = SpaceToDepthConv(conv, block, order)
    actual = output_and_gradients(rewritten, channels_first(folded(images, block, order)))
    assert all(map(torch.equal, actual, expected)), rewritten


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("stride", "block"), STRIDES_AND_BLOCKS)
@pytest.mark.parametrize("rank", [2, 3])
def test_torch_output_and_gradients(rank, stride, block, order):
    kind = torch.nn.Conv2d if rank == 2 else torch.nn.Conv3d
    size = [block * n for n in (4, 5, 6)][:rank]
    for kernel, padding in itertools.product(range(1, 9), range(5)):
        kernels, paddings = (kernel, 9 - kernel, 3)[:rank], (padding, 4 - padding, 1)[:rank]
        conv = kind(3, 2, kernels, (stride, block, stride)[:rank], paddings, bias=kernel % 2)
        assert_layers_agree(conv, size, block, order)


def test_torch_groups_and_named_padding():
    assert_layers_agree(torch.nn.Conv2d(4, 6, 5, 2, "valid", groups=2), (12, 10), 2, "torch")


def lax_convolve(images, filters, stride, padding):
    spatial = "DHW"[5 - images.ndim :]
    axes = (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C")
    return jax.lax.conv_general_dilated(images, filters, stride, padding, dimension_numbers=axes)


@pytest.mark.parametrize(("stride", "block"), [(2, 2), (3, 3), (4, 2)])
@pytest.mark.parametrize("kernel", [(1, 2), (3, 4), (5, 5), (7, 6), (7, 3, 2)], ids=str)
def test_jax_output_and_gradient(kernel, stride, block):
    rank = len(kernel)
    size, strides = [block * n for n in (5, 4, 3)][:rank], (stride,) * rank
    images = integers(2, *size, 3)

    def both(filters, padding, order):
        def rewritten(filters):
            new = space_to_depth_convolution(
                filters, stride=stride, padding=padding, input_size=size, block_size=block, order=order
            )
            return lax_convolve(folded(images, block, order), *new)

        for convolve in (rewritten, lambda filters: lax_convolve(images, filters, strides, padding)):
            output, pull_back = jax.vjp(convolve, filters)
            yield output, *pull_back(integers(*output.shape))

    paddings = ["SAME", "VALID", [(3, 3)] * rank, [(0, 4), (5, 1), (2, 0)][:rank]]
    sweep = jax.jit(lambda filters: [list(both(filters, p, ORDERS[i % 2])) for i, p in enumerate(paddings)])
    for padding, (actual, expected) in zip(paddings, sweep(integers(*kernel, 3, 2)), strict=True):
        assert all(map(np.array_equal, actual, expected)), padding


def test_resnets_first_layer_in_any_library_and_layout():
    filters = integers(7, 7, 3, 64)
    resnet = {"stride": 2, "padding": 3, "input_size": 224, "block_size": 2}
    new = space_to_depth_convolution(filters, **resnet)
    assert (new.filter.shape, new.stride, new.padding) == ((4, 4, 12, 64), (1, 1), ((2, 1), (2, 1)))
    assert isinstance(new.filter, np.ndarray)

    for layout, permutation, convert in [
        ("OHWI", (3, 0, 1, 2), np.asarray),
        (None, (3, 2, 0, 1), torch.tensor),
    ]:
        moved = convert(filters.transpose(permutation))
        other = space_to_depth_convolution(moved, **resnet, filter_layout=layout)
        np.testing.assert_array_equal(other.filter, new.filter.transpose(permutation))


@pytest.mark.parametrize(
    ("change", "fact"),
    [
        ({"block_size": 0}, "block_size"),
        ({"stride": 3}, "must divide"),
        ({"input_size": (8, 9)}, "must divide"),
        ({"stride": (2, 2, 2)}, "stride"),
        ({"padding": "FULL"}, "FULL"),
        ({"padding": [(1, 2, 3), 0]}, "padding"),
        ({"padding": 0, "input_size": 2}, "exceeds"),
        ({"order": "jax"}, "order"),
        ({"filter_layout": "HWCN"}, "filter_layout"),
        ({"filter": np.zeros((3, 3, 3))}, "4 or 5 axes"),
    ],
)
def test_bad_descriptions_are_refused(change, fact):
    good = {"filter": np.zeros((3, 3, 3, 4)), "stride": 2, "padding": 1, "input_size": 8, "block_size": 2}
    with pytest.raises(infeedd.InvalidArgumentError, match=fact):
        space_to_depth_convolution(**good | change)


class Doubled(torch.nn.Conv2d):
    def forward(self, images):
        return 2 * super().forward(images)


@pytest.mark.parametrize(
    ("conv", "fact"),
    [
        (Doubled(3, 4, 3, 2), "plain"),
        (torch.nn.ConvTranspose2d(3, 4, 3, 2), "plain"),
        (torch.nn.utils.parametrizations.weight_norm(torch.nn.Conv2d(3, 4, 3, 2)), "computed"),
        (torch.nn.Conv2d(3, 4, 3, 2, dilation=2), "no dilation"),
        (torch.nn.Conv2d(3, 4, 3, 2, padding_mode="reflect"), "zeros"),
        (torch.nn.Conv2d(4, 4, 3, 2, groups=2), "of a group"),
        (torch.nn.Conv2d(3, 4, 3), "divide"),
    ],
)
def test_layers_that_would_change_are_refused(conv, fact):
    with pytest.raises(infeedd.InvalidArgumentError, match=fact):
        SpaceToDepthConv(conv, 2)


@pytest.mark.parametrize("bias", [True, False])
def test_a_checkpoint_loads_unchanged(bias):
    saved = torch.nn.Conv2d(3, 4, 7, 2, 3, bias=bias)
    layer = SpaceToDepthConv(torch.nn.Conv2d(3, 4, 7, 2, 3, bias=bias), 2)
    layer.load_state_dict(saved.state_dict(), strict=True)
    torch.testing.assert_close(layer.state_dict(), saved.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kernel", "stride", "size", "channels", "rows", "expected"),
    [
        (7, 2, 224, 3, 128, (2, "HWCN")),
        (7, 2, 224, 3, 8, (2, "HWNC")),
        (16, 16, 224, 3, 9, (16, "HWCN")),
        (3, 4, 224, 3, 9, (2, "HWCN")),
        (3, 1, 224, 3, 9, (None, "HWCN")),
        (3, 2, 299, 3, 9, (None, "HWCN")),
        (3, 2, 224, 64, 9, (None, "HWCN")),
        (3, 2, (16, 32, 32), 1, 2, (2, "DHWNC")),
    ],
)
def test_recommendations(kernel, stride, size, channels, rows, expected):
    advice = recommend_layout(
        kernel_size=kernel, stride=stride, input_size=size, channels=channels, rows_per_device=rows
    )
    assert (advice.block_size, advice.layout) == expected


@pytest.mark.parametrize(("size", "rows"), [((8, 12), 16), ((8, 12), 2), ((4, 8, 6), 16), ((4, 8, 6), 2)])
def test_the_daemon_takes_a_recommendation_and_the_layer_its_output(tmp_path, size, rows):
    samples = integers(rows, *size, 3)
    np.save(tmp_path / "samples.npy", samples)
    advice = recommend_layout(kernel_size=3, stride=2, input_size=size, channels=3, rows_per_device=rows)
    source = {"format": "npy", "path": str(tmp_path / "samples.npy")}
    pasted = yaml.safe_load(str(advice.transforms))
    with support.serving({"p": support.pipeline(source, pasted, feature="data", batch_size=rows)}) as daemon:
        dataset = infeedd.torch.Dataset("p", daemon.address)
        (batch,) = dataset

    assert dataset.element_spec["image"].layout == advice.layout
    conv = (torch.nn.Conv2d if len(size) == 2 else torch.nn.Conv3d)(3, 4, 3, 2, 1)
    actual = SpaceToDepthConv(conv, advice.block_size)(dataset.restore(batch)["image"])
    torch.testing.assert_close(actual, conv(channels_first(samples)))
