"""`train` and `python` on Grain. Its steps release the GIL, so threads do as well as its processes."""

import os

import grain

import python_steps
from workloads import ROWS, Data, Figures, Workload, measure


def run(workload: Workload, data: Data, count: int) -> Figures:
    batches = (
        grain.MapDataset.source(data.files)
        .shuffle(seed=0)
        .repeat()
        .map(lambda path: python_steps.load(path, workload.function))
        .batch(ROWS, batch_fn=python_steps.collate)
        .to_iter_dataset(grain.ReadOptions(num_threads=len(os.sched_getaffinity(0)), prefetch_buffer_size=4))
    )
    return measure(iter(batches), count)
