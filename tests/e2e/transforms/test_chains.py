"""Random chains of tensor transforms, fused by the daemon, against the same transforms one at a time."""

import copy
import os
import random
from collections import Counter

import numpy as np
import pytest

from references import DTYPES, FLOATS, SAMPLE_AXES, TRANSFORMS, Block, cast_array, dtype_of
from support import connect, pipeline, read_all, run_check, served_batches, serving

pytestmark = pytest.mark.xdist_group("tensorflow")
CHAINS = int(os.environ.get("INFEEDD_TEST_CHAINS", "400"))
LARGEST = 600_000


def random_elements(generator, name, shape):
    if name == "bool":
        return generator.random(shape) < 0.5
    values = generator.normal(0, 60, shape) if "float" in name else generator.integers(-3, 9, shape)
    bits = generator.integers(0, 256, (*shape, dtype_of(name).itemsize), np.uint8).view(dtype_of(name))[
        ..., 0
    ]
    mixed = np.where(generator.random(shape) < 0.3, bits, values.astype(dtype_of(name)))
    # Which NaN comes out of arithmetic is not defined.
    return np.where(np.isnan(mixed), np.zeros_like(mixed), mixed)


def random_case(seed):
    rng = random.Random(seed)
    shape = [
        rng.choice([1, 2, 3, 4, 4, 6, 6, 7, 8, 9, 12, 33]) for _ in range(rng.choice([0, 1, 2, 3, 3, 3, 4]))
    ]
    shape.insert(0, rng.choice([1, 7, 8, 130]))
    while np.prod(shape) > LARGEST / 4:
        shape[rng.randrange(1, len(shape))] = 2
    name = rng.choice([*DTYPES, "uint8", "uint8", "uint8", "float64"])
    data = random_elements(np.random.default_rng(seed), name, shape)
    block, steps = Block(data, "N" + SAMPLE_AXES[len(shape) - 1]), []
    length = rng.randint(1, 6)
    while len(steps) < length or block.array.dtype == np.float64:
        op = "cast" if len(steps) >= length else rng.choice([*TRANSFORMS, "transpose", "space_to_depth"])
        trial = copy.copy(block)
        arguments = TRANSFORMS[op](trial, rng)
        if arguments is not None and trial.array.size <= LARGEST:
            block = trial
            steps.append({op: arguments})
    if rng.random() < 0.1:
        block.array = block.array.ravel()
        steps.append({"flatten": None})
    return data, steps, block.array


def npy_pipeline(path, data, steps, **settings):
    np.save(path, data)
    return pipeline(
        {"format": "npy", "path": str(path)}, steps, feature="data", **{"batch_size": len(data), **settings}
    )


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chains")
    with np.errstate(all="ignore"):
        drawn = {f"seed{seed}": random_case(seed) for seed in range(CHAINS)}
    pipelines = {name: npy_pipeline(directory / f"{name}.npy", *case[:2]) for name, case in drawn.items()}
    return pipelines, {name: case[2] for name, case in drawn.items()}


@pytest.fixture(params=["scalar", "avx2", "avx512", "neon"])
def level(request, tmp_path):
    result = run_check(tmp_path, {}, "--cpu", request.param)
    if f"this CPU does not have {request.param}" in result.stderr:
        pytest.skip(f"this CPU has no {request.param}")
    return request.param


def assert_same_bits(actual, expected, context=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    bits = f"u{actual.dtype.itemsize}"
    with np.errstate(all="ignore"):
        differs = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    assert not differs.any(), f"{context}: {actual[differs][:5]} is not {expected[differs][:5]}"


def test_the_chains_use_every_transform(cases):
    steps = [step for each in cases[0].values() for step in each["fields"]["image"]["transforms"]]
    used = Counter(name for step in steps for name in step)
    assert all(used[name] >= 5 for name in [*TRANSFORMS, "flatten"]), used


def test_fused_chains_equal_their_steps(level, cases):
    pipelines, expected = cases
    with serving(pipelines, cpu=level) as daemon:
        for name, each in pipelines.items():
            with connect(daemon, name) as batches:
                assert_same_bits(next(batches)["image"], expected[name], f"{name}: {each}")


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_space_to_depth_of_wide_images(level, channels, tmp_path):
    """The random chains are seldom wide enough to interleave rows."""
    mean, std = (
        [123.675, 116.28, 103.53, 7.3, 201.1][:channels],
        [58.395, 57.12, 57.375, 3.3, 90.7][:channels],
    )
    pipelines, expected = {}, {}
    for rows, block, width in [(8, 2, 34), (3, 2, 1030), (2, 3, 57), (4, 4, 128)]:
        data = np.random.default_rng(width).integers(0, 256, (rows, 10, width, channels), np.uint8)
        floats = (data - np.float32(mean)) * (1 / np.float32(std))
        normalize = [{"normalize": {"mean": mean, "std": std}}, {"cast": "bfloat16"}]
        for kind, (source, steps, values) in enumerate(
            [(data, [], data), (floats, [], floats), (data, normalize, floats.astype(dtype_of("bfloat16")))]
        ):
            for layout, order in [("NHWC", (0, 1, 3, 2, 4, 5)), ("HWNC", (1, 3, 0, 2, 4, 5))]:
                margins = [[0, 0], [0, 2], [0, 0], [0, 0]] if block > 2 else [[0, 0]] * 4
                moved = np.pad(values, margins).reshape(rows, -1, block, width // block, block, channels)
                moved = moved.transpose(order)
                name = f"w{width}-{kind}-{layout.lower()}"
                chain = [*steps, {"pad": margins}, {"space_to_depth": block}, {"transpose": layout}]
                pipelines[name] = npy_pipeline(tmp_path / f"{name}.npy", source, chain)
                expected[name] = moved.reshape(*moved.shape[:3], -1)
    with serving(pipelines, cpu=level) as daemon:
        for name in pipelines:
            with connect(daemon, name) as batches:
                assert_same_bits(next(batches)["image"], expected[name], name)


def test_bfloat16_edges(level, tmp_path):
    edges = {
        0x3F808000: 0x3F80, 0x3F818000: 0x3F82, 0x7F7FFFFF: 0x7F80, 0x00018000: 0x0002,
        0x7FC00000: 0x7FC0, 0xFFFFFFFF: 0x7FC0, 0x7F800001: 0x7FC0, 0x80000000: 0x8000,
    }  # fmt: skip
    data = np.tile(np.uint32(list(edges)), (1, 9)).view(np.float32)
    assert served_batches(npy_pipeline(tmp_path / "a.npy", data, [{"cast": "bfloat16"}]), cpu=level)[0][
        "image"
    ].view(np.uint16).tolist() == [list(edges.values()) * 9]


def test_bytes_that_normalize_to_ties_round_to_even(level, tmp_path):
    data = np.arange(256, dtype=np.uint8).reshape(1, 256)
    steps = [{"normalize": {"mean": -200, "std": 1}}, {"cast": "bfloat16"}]
    with serving({"p": npy_pipeline(tmp_path / "a.npy", data, steps)}, cpu=level) as daemon:
        assert_same_bits(read_all(daemon, "p")[0]["image"], cast_array(data + np.float32(200), "bfloat16"))


@pytest.mark.parametrize("source", FLOATS[:2])
def test_every_16_bit_float_casts_to_every_type(tmp_path, source):
    data = np.arange(2**16, dtype=np.uint16).reshape(2, -1).view(dtype_of(source))
    pipelines = {name: npy_pipeline(tmp_path / "a.npy", data, [{"cast": name}]) for name in DTYPES}
    with serving(pipelines) as daemon, np.errstate(all="ignore"):
        for name in DTYPES:
            assert_same_bits(read_all(daemon, name)[0]["image"], cast_array(data, name), name)


@pytest.mark.parametrize("rows", [8, 32, 130])
def test_full_size_padded_blocks_with_padding_rows(level, tmp_path, rows):
    data = np.random.default_rng(0).integers(0, 256, (rows - 3, 224, 224, 3), np.uint8)
    paddings = [[0, 0], [3, 3], [3, 3], [0, 0]]
    steps = [{"normalize": {"mean": [1, 2, 3], "std": [3, 5, 7]}}, {"cast": "bfloat16"}, {"pad": paddings}]
    each = npy_pipeline(
        tmp_path / "a.npy", data, [*steps, {"space_to_depth": 2}, {"transpose": "auto"}], batch_size=rows
    )
    each["fields"]["image"]["fill"] = -9
    actual = served_batches(each, cpu=level)[0]["image"]
    normalized = ((data - np.float32([1, 2, 3])) * (1 / np.float32([3, 5, 7]))).astype(actual.dtype)
    whole = np.concatenate([np.pad(normalized, paddings), np.full((3, 230, 230, 3), -9, actual.dtype)])
    deep = whole.reshape(rows, 115, 2, 115, 2, 3).transpose(1, 3, 0, 2, 4, 5).reshape(115, 115, rows, 12)
    assert_same_bits(actual, deep.swapaxes(2, 3) if rows > 8 else deep)
