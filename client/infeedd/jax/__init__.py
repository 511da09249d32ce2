"""Batches as global `jax.Array`s, and the device's half of the transforms."""

from infeedd.convolution import recommend_layout, space_to_depth_convolution
from infeedd.jax.iterator import Iterator
from infeedd.jax.restore import Restore

__all__ = ["Iterator", "Restore", "recommend_layout", "space_to_depth_convolution"]
