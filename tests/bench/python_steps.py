"""The steps of `train` for the loaders that leave them to Python, in the fastest form found for each."""

import math
import random
from pathlib import Path

import cv2
import numpy as np
import torch

import user_function
from workloads import MEAN, ROWS, SIDE, STD

cv2.setNumThreads(0)
torch.set_num_threads(1)
_RNG = np.random.default_rng()
_SCALE = 1 / torch.tensor(STD).repeat(4)[:, None].repeat(1, ROWS)
_SHIFT = -torch.tensor(MEAN).repeat(4)[:, None] * _SCALE


def draw_crop(height: int, width: int) -> tuple[slice, slice]:
    for _ in range(10):
        area, aspect = height * width * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            return slice(top, top + rows), slice(left, left + columns)
    return slice(None), slice(None)


def load(path: Path, function: str | None = None) -> np.ndarray:
    return prepare(np.fromfile(path, np.uint8), function)


def prepare(jpeg: np.ndarray, function: str | None = None) -> np.ndarray:
    pixels = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = cv2.resize(pixels[draw_crop(*pixels.shape[:2])], (SIDE, SIDE))
    pixels = cv2.flip(pixels, 1) if random.random() < 0.5 else pixels
    return getattr(user_function, function)(pixels, _RNG) if function else pixels


def lay_out(images: np.ndarray) -> torch.Tensor:
    """Transposes the bytes, and converts a row at a time so that the floats stay in the cache."""
    half = SIDE // 2
    out = torch.empty((half, half, 12, ROWS), dtype=torch.bfloat16)
    for y in range(half):
        row = torch.from_numpy(cv2.transpose(images[:, 2 * y : 2 * y + 2].reshape(ROWS, -1)))
        row = row.view(2, half, 6, ROWS).transpose(0, 1).reshape(half, 12, ROWS)
        out[y] = torch.addcmul(_SHIFT, row.float(), _SCALE)
    return out


def collate(images: list[np.ndarray]) -> torch.Tensor:
    return lay_out(np.stack(images))
