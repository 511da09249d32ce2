"""infeedd for PyTorch."""

from infeedd.convolution import recommend_layout, space_to_depth_convolution
from infeedd.torch.dataset import Dataset
from infeedd.torch.layers import SpaceToDepthConv

__all__ = ["Dataset", "SpaceToDepthConv", "recommend_layout", "space_to_depth_convolution"]
