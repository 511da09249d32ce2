"""The function of the `python` workload. Every contender runs it between the flip and the normalization."""

import numpy as np


def solarize(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Inverts the values above a random threshold."""
    return image ^ (image >= rng.integers(128, 256, dtype=np.uint8)) * np.uint8(255)


def nothing(image: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return image
