"""`train` on PyTorch's DataLoader."""

import os

import numpy as np
import torch

import python_steps
from workloads import ROWS, Data, Figures, Workload, measure


class Photos(torch.utils.data.Dataset):
    def __init__(self, data: Data) -> None:
        self.files = data.files

    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, index: int) -> np.ndarray:
        return python_steps.load(self.files[index % len(self.files)])


def run(_: Workload, data: Data, count: int) -> Figures:
    workers = len(os.sched_getaffinity(0))
    loader = torch.utils.data.DataLoader(
        Photos(data), ROWS, shuffle=True, num_workers=workers, collate_fn=python_steps.collate
    )
    return measure(iter(loader), count)
