"""`train` on SPDL. A whole batch is one task. OpenCV decodes, at half the cost of SPDL's own decoder."""

import itertools
import os
import random

from spdl.pipeline import PipelineBuilder

import python_steps
from workloads import ROWS, Data, Figures, Workload, measure


def run(_: Workload, data: Data, count: int) -> Figures:
    files, threads = data.files, len(os.sched_getaffinity(0))
    pipeline = (
        PipelineBuilder()
        .add_source(random.choices(files, k=ROWS) for _ in itertools.count())
        .pipe(lambda paths: python_steps.collate([*map(python_steps.load, paths)]), concurrency=threads)
        .add_sink(2)
        .build(num_threads=threads)
    )
    with pipeline.auto_stop():
        return measure(iter(pipeline), count)
