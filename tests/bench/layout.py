#!/usr/bin/env python3
"""Times layout chains on one core beside memcpy, TensorFlow, XLA and NumPy, and prints a Markdown table.

usage: layout.py build/tests/bench/layout
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Before the frameworks size their thread pools.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", JAX_PLATFORMS="cpu")

import jax
import ml_dtypes
import numpy as np
import tensorflow as tf

from workloads import MEAN, STD

IMAGES = (224, 224, 3)
ROUNDS = 5


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    steps: list[Any]
    view: tuple[int, ...]
    """The peers do the chain as one transpose of this view, which is their fastest spelling."""
    order: tuple[int, ...]
    padding: int = 0


def space_to_depth(name: str, rows: int, layout: str, order: tuple[int, ...], padding: int = 0) -> Case:
    half = IMAGES[0] // 2 + padding
    steps = [
        {"pad": [[0, 0], [padding] * 2, [padding] * 2, [0, 0]]},
        {"space_to_depth": 2},
        {"transpose": layout},
    ]
    return Case(name, (rows, *IMAGES), steps, (rows, half, 2, half, 6), order, padding)


CASES = [
    space_to_depth("SpaceToDepth, HWCN, 128 rows", 128, "HWCN", (1, 3, 2, 4, 0)),
    space_to_depth("SpaceToDepth, NHWC, 128 rows", 128, "NHWC", (0, 1, 3, 2, 4)),
    space_to_depth("SpaceToDepth, HWNC, 8 rows", 8, "HWNC", (1, 3, 0, 2, 4)),
    space_to_depth("Pad to 230, SpaceToDepth, HWCN, 32 rows", 32, "HWCN", (1, 3, 2, 4, 0), padding=3),
    Case("NCHW, 128 rows", (128, *IMAGES), [{"transpose": "NCHW"}], (128, 224 * 224, 3), (0, 2, 1)),
    Case(
        "3-D SpaceToDepth, 2x128x128x128x1",
        (2, 128, 128, 128, 1),
        [{"space_to_depth": 2}],
        (128, 2, 64, 2, 64, 2),
        (0, 2, 4, 1, 3, 5),
    ),
]


def constants(case: Case) -> tuple[Any, Any]:
    # Full size, since broadcasting over three channels is slow.
    channels = case.shape[-1]
    mean, std = np.float32(MEAN[:channels]), np.float32(STD[:channels])
    return np.tile(mean, (*case.shape[1:-1], 1)), np.tile(1 / std, (*case.shape[1:-1], 1))


def margins(case: Case) -> list[list[int]]:
    return [[0, 0], [case.padding] * 2, [case.padding] * 2, [0, 0]]


def array_chain(library: Any, case: Case, x: Any) -> Any:
    if x.dtype == np.uint8:
        mean, scale = constants(case)
        x = ((x - mean) * scale).astype(ml_dtypes.bfloat16)
    if case.padding:
        x = library.pad(x, margins(case))
    return x.reshape(case.view).transpose(case.order)


def tensorflow_chain(case: Case, x: Any) -> Any:
    if x.dtype == tf.uint8:
        mean, scale = constants(case)
        x = tf.bitcast(tf.cast((tf.cast(x, tf.float32) - mean) * scale, tf.bfloat16), tf.int16)
    if case.padding:
        x = tf.pad(x, margins(case))
    return tf.transpose(tf.reshape(x, case.view), case.order)


def peers(case: Case, data: Any) -> list[Callable[[], object]]:
    tensor, array = tf.constant(data), jax.device_put(data)
    graph = tf.function(lambda x: tensorflow_chain(case, x))
    compiled = jax.jit(lambda x: array_chain(jax.numpy, case, x))
    return [
        lambda: graph(tensor),
        lambda: compiled(array).block_until_ready(),
        lambda: np.ascontiguousarray(array_chain(np, case, data)),
    ]


def median_ms(function: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e3


def ours(program: str, level: str, case: Case, dtype: str) -> str | None:
    """None if the CPU lacks the level."""
    channels = case.shape[-1]
    normalize = [{"normalize": {"mean": MEAN[:channels], "std": STD[:channels]}}, {"cast": "bfloat16"}]
    steps = (normalize if dtype == "uint8" else []) + case.steps
    command = [program, level, dtype, json.dumps(case.shape), json.dumps(steps)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if "does not have" in result.stderr:
        return None
    result.check_returncode()
    figures = json.loads(result.stdout)
    return f"{figures['ms']:.2f} ({figures['ms'] / figures['memcpy_ms']:.2f}x of {figures['memcpy_ms']:.2f})"


def main(program: str) -> None:
    levels = [level for level in ("avx2", "avx512", "neon") if ours(program, level, CASES[2], "uint8")]
    titles = [
        "Chain",
        "Types",
        *(f"{level} (against memcpy)" for level in levels),
        "TensorFlow",
        "XLA",
        "NumPy",
    ]
    print(
        "\nMilliseconds on one core.\n\n|", " | ".join(titles), "|\n|---|---|" + "---:|" * (len(titles) - 2)
    )
    for case in CASES:
        for dtype, types in (("uint8", "uint8 to bfloat16"), ("float32", "float32")):
            data = np.random.default_rng(0).integers(0, 256, case.shape, np.uint8).astype(dtype)
            cells = [ours(program, level, case, dtype) for level in levels]
            cells += [f"{median_ms(peer):.1f}" for peer in peers(case, data)]
            print("|", " | ".join([case.name, types, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
