"""A model's first convolution, for input that the daemon has put through SpaceToDepth."""

from typing import Any

import torch

from infeedd.convolution import Order, pad_tensor, space_to_depth_convolution
from infeedd.errors import InvalidArgumentError


def _obstacle(conv: Any, block_size: int, order: Order) -> str | None:
    if type(conv).forward not in (torch.nn.Conv2d.forward, torch.nn.Conv3d.forward):
        return "it is not a plain Conv2d or Conv3d"
    if not isinstance(conv.weight, torch.nn.Parameter):
        return "its weight is computed"
    if conv.padding_mode != "zeros" or set(conv.dilation) != {1}:
        return "it must pad with zeros and have no dilation"
    if conv.groups > 1 and order != "torch":
        return 'only order="torch" keeps the channels of a group together'
    if block_size < 2 or any(step % block_size for step in conv.stride):
        return f"block_size {block_size} must be at least 2 and divide the stride"
    return None


class SpaceToDepthConv(torch.nn.Module):
    """Stands in for a Conv2d or Conv3d, and takes its input after SpaceToDepth, channels first.

    It holds the layer's own `weight` and `bias`, so checkpoints and optimizers fit either model.
    `block_size` and `order` are the arguments of the pipeline's `space_to_depth`.
    """

    def __init__(self, conv: torch.nn.Module, block_size: int, order: Order = "tensorflow") -> None:
        super().__init__()
        if obstacle := _obstacle(conv, block_size, order):
            raise InvalidArgumentError(f"cannot rewrite {conv} for SpaceToDepth: {obstacle}")
        self.weight = conv.weight
        self.register_parameter("bias", conv.bias)
        self.stride, self.padding, self.groups = conv.stride, conv.padding, conv.groups
        self.block_size, self.order = block_size, order

    def forward(self, folded: torch.Tensor) -> torch.Tensor:
        rank = len(self.stride)
        weight, stride, padding = space_to_depth_convolution(
            self.weight,
            stride=self.stride,
            padding=self.padding,
            input_size=[size * self.block_size for size in folded.shape[-rank:]],
            block_size=self.block_size,
            order=self.order,
        )
        convolve = torch.nn.functional.conv2d if rank == 2 else torch.nn.functional.conv3d
        # PyTorch's convolutions pad only evenly, and cannot crop.
        return convolve(pad_tensor(folded, padding), weight, self.bias, stride, groups=self.groups)

    def extra_repr(self) -> str:
        return (
            f"weight={tuple(self.weight.shape)}, stride={self.stride}, padding={self.padding}, "
            f"block_size={self.block_size}, order={self.order!r}"
        )
