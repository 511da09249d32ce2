"""`train` on DALI's CPU operators. It has no bfloat16, so the layout is that of the other Python loaders."""

import itertools
import os

import numpy as np
from nvidia.dali import fn, pipeline_def

import python_steps
from workloads import ROWS, SIDE, Data, Figures, Workload, measure


@pipeline_def(batch_size=ROWS, num_threads=len(os.sched_getaffinity(0)), device_id=None)
def crops(files: list[str]) -> object:
    jpegs, _ = fn.readers.file(files=files, random_shuffle=True, initial_fill=4 * ROWS)
    images = fn.decoders.image_random_crop(
        jpegs, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3], adjust_orientation=False
    )
    # A negative size flips.
    width = SIDE * (1 - 2.0 * fn.random.coin_flip())
    return fn.resize(images, resize_x=width, resize_y=SIDE, antialias=False)


def run(_: Workload, data: Data, count: int) -> Figures:
    pipeline = crops([str(path) for path in data.files])
    batches = (python_steps.lay_out(np.asarray(pipeline.run()[0].as_tensor())) for _ in itertools.count())
    return measure(batches, count)
