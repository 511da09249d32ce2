"""The `multi-crop` workload: DINOv2's ten views of each photo."""

import os
from pathlib import Path

import yaml

import infeedd
from workloads import IMAGE_KEY, Data, Figures, Workload, measure

ROWS = 16
EXAMPLE = Path(__file__).resolve().parents[2] / "config/examples/dinov2.yaml"


def with_infeedd(_workload: Workload, data: Data, count: int) -> Figures:
    pipeline = yaml.safe_load(EXAMPLE.read_text())["pipelines"]["train"]
    pipeline |= {"source": {"format": "tfrecord", "path": data.records}, "batch_size": ROWS, "cache": "off"}
    for field in pipeline["fields"].values():
        field["from"] = IMAGE_KEY
    with (
        infeedd.Daemon({"memory_limit": "4GiB", "pipelines": {"bench": pipeline}}) as daemon,
        infeedd.Iterator("bench", daemon.address, transport="shm", timeout=0) as batches,
    ):
        return measure(batches, count, rows=ROWS)


def with_dataloader(_workload: Workload, data: Data, count: int) -> Figures:
    import torch

    from torchvision_views import Views

    workers = len(os.sched_getaffinity(0))
    loader = torch.utils.data.DataLoader(Views(data.files), ROWS, shuffle=True, num_workers=workers)
    return measure(iter(loader), count, rows=ROWS)
