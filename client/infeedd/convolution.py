"""A first convolution on SpaceToDepth input: its equivalent filter, and the transforms to ask for."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from infeedd.checks import whole
from infeedd.errors import InvalidArgumentError

Order = Literal["tensorflow", "torch"]
PerAxis = int | Sequence[int]
Padding = str | int | Sequence[int | Sequence[int]]
Pair = tuple[int, int]

_SPATIAL_AXES = {2: "HW", 3: "DHW"}
# The bound of TensorFlow's own SpaceToDepth pass.
_FEW_CHANNELS = 8
# Where `transpose: auto` changes its mind.
_FEW_ROWS = 8


class Convolution(NamedTuple):
    filter: Any
    stride: tuple[int, ...]
    padding: tuple[Pair, ...]
    """Zeros in front of and behind each spatial axis of the input. A negative number crops."""


class Recommendation(NamedTuple):
    block_size: int | None
    """None where SpaceToDepth does not apply."""
    layout: str
    transforms: list[dict[str, Any]]
    """The end of the field's `transforms`. Printed, it is valid YAML."""


def space_to_depth_convolution(
    filter: Any,  # noqa: A002
    *,
    stride: PerAxis,
    padding: Padding,
    input_size: PerAxis,
    block_size: int,
    order: Order = "tensorflow",
    filter_layout: str | None = None,
) -> Convolution:
    """The convolution that gives on SpaceToDepth input what this one gives on the plain input.

    The filter is only padded and rearranged, so gradients flow back to the original.

    Args:
        filter: A NumPy, JAX or PyTorch array, for an undilated convolution in 2-D or 3-D.
        stride: A number, or one for each spatial axis.
        padding: "SAME", "VALID", a number, or for each spatial axis a number or a (front, back) pair.
        input_size: The spatial size before SpaceToDepth.
        block_size, order: The arguments of the pipeline's `space_to_depth`.
        filter_layout: The filter's axes, which the result keeps. By default HWIO or DHWIO, and for
            PyTorch OIHW or OIDHW.
    """
    if order not in ("tensorflow", "torch"):
        raise InvalidArgumentError(f'order must be "tensorflow" or "torch", not {order!r}')
    spatial = _SPATIAL_AXES.get(len(filter.shape) - 2)
    if spatial is None:
        raise InvalidArgumentError(f"a filter has 4 or 5 axes, and this one has shape {tuple(filter.shape)}")
    layout = filter_layout or (f"OI{spatial}" if _is_torch(filter) else f"{spatial}IO")
    if sorted(layout) != sorted(f"{spatial}IO"):
        raise InvalidArgumentError(f"filter_layout must be some order of {spatial}IO, not {layout!r}")

    block = whole("block_size", block_size, least=2)
    kernels = [filter.shape[layout.index(axis)] for axis in spatial]
    strides = _per_axis("stride", stride, len(spatial))
    sizes = _per_axis("input_size", input_size, len(spatial))
    if any(number % block for number in (*strides, *sizes)):
        raise InvalidArgumentError(f"block_size {block} must divide stride {strides} and input_size {sizes}")

    filter_zeros = dict.fromkeys(layout, (0, 0))
    input_zeros = []
    paddings = _padding_pairs(padding, kernels, strides, sizes)
    for axis, kernel, step, size, (front, back) in zip(
        spatial, kernels, strides, sizes, paddings, strict=True
    ):
        outputs = (front + size + back - kernel) // step + 1
        if outputs < 1:
            raise InvalidArgumentError(
                f"on axis {axis}, kernel {kernel} exceeds the padded input of {front + size + back}"
            )
        # Grow the window at both ends, until it starts and stops on the edge of a block.
        lead = -front % block
        trail = -(lead + kernel) % block
        filter_zeros[axis] = (lead, trail)
        reach = (outputs - 1) * step + lead + kernel + trail
        input_zeros.append(((front + lead) // block, (reach - front - lead - size) // block))

    return Convolution(
        _fold_blocks(_pad(filter, list(filter_zeros.values())), layout, spatial, block, order),
        tuple(step // block for step in strides),
        tuple(input_zeros),
    )


def recommend_layout(
    *,
    kernel_size: PerAxis,
    stride: PerAxis,
    input_size: PerAxis,
    channels: int,
    rows_per_device: int,
    has_views: bool = False,
) -> Recommendation:
    """The block size and layout to configure for a model that starts with this convolution.

    These are rules of thumb from Google's TPU models. Their effect on a TPU has not been measured here.
    Give `input_size` as three numbers for a volume or a clip, and `has_views` for a field with `views`.
    """
    described = (input_size, kernel_size, stride)
    rank = next((len(value) for value in described if isinstance(value, Sequence)), 2)
    if rank not in _SPATIAL_AXES:
        raise InvalidArgumentError(f"a convolution has 2 or 3 spatial axes, not {rank}")
    common = math.gcd(*_per_axis("stride", stride, rank), *_per_axis("input_size", input_size, rank))
    # A block wider than the kernel would mostly be multiplied by zeros.
    widest = min(common, *_per_axis("kernel_size", kernel_size, rank))
    block = None
    if whole("channels", channels, least=1) <= _FEW_CHANNELS:
        block = next((size for size in range(widest, 1, -1) if common % size == 0), None)

    many_rows = whole("rows_per_device", rows_per_device, least=1) > _FEW_ROWS
    layout = ("V" if has_views else "") + _SPATIAL_AXES[rank] + ("CN" if many_rows else "NC")
    transforms: list[dict[str, Any]] = [{"space_to_depth": {"block_size": block}}] if block else []
    return Recommendation(block, layout, [*transforms, {"transpose": layout}])


def _spread(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, Iterable) else [value] * count
    if len(values) != count:
        raise InvalidArgumentError(f"{name} must be one number or {count}, not {value!r}")
    return values


def _per_axis(name: str, value: Any, count: int, least: int = 1) -> tuple[int, ...]:
    return tuple(whole(name, number, least) for number in _spread(name, value, count))


def _padding_pairs(
    padding: Padding, kernels: Sequence[int], strides: Sequence[int], sizes: Sequence[int]
) -> list[tuple[int, ...]]:
    if not isinstance(padding, str):
        return [_per_axis("padding", pair, 2, least=0) for pair in _spread("padding", padding, len(sizes))]
    if padding.upper() == "VALID":
        return [(0, 0)] * len(sizes)
    if padding.upper() != "SAME":
        raise InvalidArgumentError(f'padding must be "SAME", "VALID" or numbers, not {padding!r}')
    totals = [
        max(kernel - (size % step or step), 0)
        for kernel, step, size in zip(kernels, strides, sizes, strict=True)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def _fold_blocks(array: Any, layout: str, spatial: str, block: int, order: Order) -> Any:
    """SpaceToDepth into axis I. A small letter names the position within a block."""
    sizes = dict(zip(layout, array.shape, strict=True))
    for axis in spatial:
        sizes[axis] //= block
        sizes[axis.lower()] = block
    split = "".join(axis + axis.lower() if axis in spatial else axis for axis in layout)
    depth = f"I{spatial.lower()}" if order == "torch" else f"{spatial.lower()}I"
    permutation = [split.index(axis) for axis in layout.replace("I", depth)]

    array = array.reshape([sizes[axis] for axis in split])
    array = array.permute(permutation) if _is_torch(array) else array.transpose(permutation)
    sizes["I"] *= block ** len(spatial)
    return array.reshape([sizes[axis] for axis in layout])


def pad_tensor(tensor: Any, widths: Sequence[Pair]) -> Any:
    """Pads the last axes of a PyTorch tensor, which wants them listed backwards."""
    return sys.modules["torch"].nn.functional.pad(tensor, [n for pair in reversed(widths) for n in pair])


def _pad(array: Any, widths: Sequence[Pair]) -> Any:
    if _is_torch(array):
        return pad_tensor(array, widths)
    if isinstance(array, np.ndarray):
        return np.pad(array, widths)
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        return sys.modules["jax"].numpy.pad(array, widths)
    raise InvalidArgumentError(f"a filter is a NumPy, JAX or PyTorch array, not a {type(array).__name__}")


def _is_torch(array: Any) -> bool:
    # Whoever has a framework's array has imported that framework.
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)
