"""`train`, `python` and `parquet` on PyTorch's DataLoader."""

import os

import numpy as np
import torch

import columns
import python_steps
from workloads import ROWS, Data, Figures, Workload, measure


class Photos(torch.utils.data.Dataset):
    def __init__(self, data: Data, function: str | None) -> None:
        self.files, self.function = data.files, function

    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, index: int) -> np.ndarray:
        return python_steps.load(self.files[index % len(self.files)], self.function)


class HuggingFacePhotos(torch.utils.data.Dataset):
    """`datasets` first copies the file into Arrow, which is not timed. OpenCV decodes faster than it."""

    def __init__(self, data: Data, writer: str) -> None:
        import datasets  # Here, so that the other workloads do not hold its memory.

        path, cache = str(columns.path_of(data, writer)), str(data.folder / "datasets-cache")
        rows = datasets.Dataset.from_parquet(path, cache_dir=cache)
        self.rows = rows.cast_column("image", datasets.Image(decode=False))

    def __len__(self) -> int:
        return 1 << 20

    def __getitems__(self, indices: list[int]) -> list[np.ndarray]:
        images = self.rows[[index % len(self.rows) for index in indices]]["image"]
        return [python_steps.prepare(np.frombuffer(image["bytes"], np.uint8)) for image in images]


def run(workload: Workload, data: Data, count: int) -> Figures:
    workers = len(os.sched_getaffinity(0))
    loader = torch.utils.data.DataLoader(
        HuggingFacePhotos(data, workload.writer) if workload.writer else Photos(data, workload.function),
        ROWS,
        shuffle=True,
        num_workers=workers,
        collate_fn=python_steps.collate,
    )
    return measure(iter(loader), count)
