"""One JAX process with eight CPU devices."""

import gc
import os
import subprocess
import sys

os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="8")

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import infeedd.jax
from support import (
    ROOT,
    connect,
    encoded,
    folder,
    picture,
    pipeline,
    read_all,
    serving,
    synthetic,
    write_files,
)

LAYOUTS = {
    "nhwc": [],
    "hwcn": [{"transpose": "HWCN"}],
    "auto": [{"transpose": "auto"}],
    "flat": [{"transpose": "HWCN"}, "flatten"],
    "merged": [{"transpose": "NCHW"}, {"reshape": [-1, 4]}],
}
SHUFFLED = np.array(jax.devices())[[5, 0, 3, 6, 1, 7, 2, 4]].reshape(4, 2)
SHARDINGS = {
    "default": None,
    "one device": jax.sharding.SingleDeviceSharding(jax.devices()[3]),
    "replicas": NamedSharding(Mesh(SHUFFLED, ("data", "model")), PartitionSpec("data")),
    "two axes": NamedSharding(Mesh(SHUFFLED, ("a", "b")), PartitionSpec(("b", "a"), None)),
    "replicated": NamedSharding(Mesh(SHUFFLED, ("a", "b")), PartitionSpec()),
    "explicit": NamedSharding(
        Mesh(SHUFFLED, ("a", "b"), axis_types=(AxisType.Explicit,) * 2), PartitionSpec("a")
    ),
}


@pytest.fixture(scope="module")
def daemon():
    pipelines = {
        name: pipeline(synthetic(150, (8, 12)), [{"space_to_depth": 2}, *steps], batch_size=64, shuffle=True)
        for name, steps in LAYOUTS.items()
    }
    pipelines["endless"] = pipeline(synthetic(1000, (64, 64)), batch_size=64, epochs="forever")
    with serving(pipelines) as running:
        yield running


def iterator(daemon, name, sharding=None, **options):
    return infeedd.jax.Iterator(name, sharding, daemon.address, timeout=0, **options)


@pytest.mark.parametrize("sharding", SHARDINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_restored_global_batches_are_the_plain_ones(daemon, layout, sharding):
    with iterator(daemon, layout, SHARDINGS[sharding]) as batches:
        restore = jax.jit(batches.restore)
        for batch, expected in zip(batches, read_all(daemon, "nhwc"), strict=True):
            assert {name: array.sharding for name, array in batch.items()} == batches.shardings
            assert {name: array.shape for name, array in batch.items()} == batches.global_shapes
            for name, array in restore(batch).items():
                np.testing.assert_array_equal(array, expected[name])


def test_the_sharding_follows_the_batch_axis(daemon):
    for name, shape, spec, layout in [
        ("hwcn", (4, 6, 12, 64), PartitionSpec(None, None, None, "data"), "HWCN"),
        ("flat", (4, 4 * 6 * 12 * 16), PartitionSpec("data"), "B?"),
    ]:
        with iterator(daemon, name, SHARDINGS["replicas"]) as batches:
            assert (batches.global_shapes["image"], batches.shardings["image"].spec) == (shape, spec)
            assert batches.layouts["image"] == layout


def test_a_new_iterator_causes_no_new_trace(daemon):
    traces = []

    def total(batch, restore):
        traces.append(restore)
        return restore(batch)["image"].sum()

    for step in (jax.jit(total), jax.jit(total, static_argnums=1)):
        traces.clear()
        for _ in range(3):
            with iterator(daemon, "flat") as batches:
                step(next(batches), batches.restore)
        assert len(traces) == 1


@pytest.mark.parametrize("prefetch", [0, 1, 5])
def test_the_state_leaves_out_prefetched_batches(daemon, prefetch):
    with iterator(daemon, "nhwc", prefetch=prefetch) as batches:
        next(batches)
        state = batches.get_state()
        assert (state["position"], batches.step) == (64, 1)
        rest = [batch["_id"].tolist() for batch in batches]
        assert (len(rest), batches.get_state()["position"]) == (2, 150)
        with pytest.raises(infeedd.FinishedError):
            iter(batches)
        batches.set_state(state)
        assert [batch["_id"].tolist() for batch in batches] == rest
    with iterator(daemon, "nhwc", start_step=1) as batches:
        assert [batch["_id"].tolist() for batch in batches] == rest


def test_an_error_waits_for_the_batches_before_it(tmp_path):
    files = {f"{i:02}.png": encoded(picture(i, 8, 8), "PNG") for i in range(16)} | {"16.png": b"junk"}
    each = pipeline(folder(write_files(tmp_path, files)), ["decode_image", {"resize": 8}])
    with serving({"p": each}) as daemon, iterator(daemon, "p", prefetch=3) as batches:
        assert [int(next(batches)["_id"][0]) for _ in range(2)] == [0, 8]
        with pytest.raises(infeedd.DataLossError, match=r"16\.png"):
            next(batches)


def test_aliased_arrays_never_change_in_a_loop_that_never_blocks(daemon):
    with connect(daemon, "endless") as plain:
        expected = [next(plain)["image"].copy() for _ in range(60)]
    slow_total = jax.jit(
        lambda x: jax.lax.fori_loop(
            0, 30, lambda i, _: (x + i.astype(x.dtype) - 29).sum(dtype="uint32"), np.uint32(0)
        )
    )
    kept, totals = {}, []
    with iterator(daemon, "endless", SHARDINGS["one device"]) as batches:
        for step in range(60):
            image = next(batches)["image"]
            totals.append(slow_total(image))
            if step % 25 == 0:
                kept[step] = image
    gc.collect()
    assert [int(total) for total in totals] == [image.sum() for image in expected]
    for step, image in kept.items():
        np.testing.assert_array_equal(image, expected[step])


def test_a_loop_that_waits_for_its_steps_copies_nothing(daemon):
    with iterator(daemon, "endless") as batches:
        for _ in range(30):
            int(next(batches)["image"].sum())
        assert batches.copies == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"sharding": NamedSharding(Mesh(SHUFFLED, ("a", "b")), PartitionSpec("a", "b"))},
            "only the batch axis",
        ),
        ({"sharding": Mesh(SHUFFLED, ("a", "b"))}, "NamedSharding"),
        ({"batch_size": 12}, "12 rows does not divide among 8"),
        ({"shard": (0, 2)}, "leave it out"),
    ],
)
def test_bad_arguments_are_named(daemon, options, cause):
    with pytest.raises(infeedd.InvalidArgumentError, match=cause):
        iterator(daemon, "nhwc", **options)


def test_the_example_learns_and_resumes_exactly(tmp_path):
    def train(folder_name, steps):
        command = [
            sys.executable,
            ROOT / "examples/train_jax.py",
            tmp_path / folder_name,
            "--steps",
            str(steps),
        ]
        return subprocess.check_output(
            command, text=True, env={**os.environ, "JAX_NUM_CPU_DEVICES": "2"}
        ).splitlines()

    whole = train("whole", 100)
    assert train("parts", 50) == whole[:1]
    assert train("parts", 100) == ["resuming at step 50", whole[1]]
    assert int(whole[1].split()[-4]) >= 135
