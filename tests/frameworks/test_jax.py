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
import normalizing
import views
from infeedd.stream import Stream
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
    with serving(pipelines | views.PIPELINES | normalizing.PIPELINES) as running:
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


@pytest.mark.parametrize("sharding", ["default", "one device", "explicit"])
@pytest.mark.parametrize("name", views.PIPELINES)
def test_restore_puts_views_after_the_rows(daemon, name, sharding):
    with iterator(daemon, name, SHARDINGS[sharding]) as batches:
        restored = jax.jit(batches.restore)(next(batches))
        np.testing.assert_array_equal(restored["image"], views.plain_images(daemon))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("shape", [(8,), (4, 2)])
@pytest.mark.parametrize("layout", ["hwcn", "flat"])
def test_the_default_sharding_is_over_the_mesh_that_is_set(daemon, layout, shape, kind):
    mesh = Mesh(SHUFFLED.reshape(shape), ("a", "b")[: len(shape)], axis_types=(kind,) * len(shape))
    with jax.set_mesh(mesh), iterator(daemon, layout) as batches:
        weight = jax.device_put(np.uint8(1), NamedSharding(mesh, PartitionSpec()))
        images = jax.jit(lambda batch, w: batches.restore(batch)["image"] * w)(next(batches), weight)
        np.testing.assert_array_equal(images, read_all(daemon, "nhwc")[0]["image"])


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


def test_a_move_that_fails_never_joins_batches_from_two_places(daemon, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with iterator(daemon, "endless", prefetch=2, start_step=5) as batches:
        for move in lambda: batches.set_state(batches.get_state(10)), batches.reset:
            next(batches)
            before = batches.step
            with pytest.raises(infeedd.StateError):
                batches.set_state({**batches.get_state(0), "seed": 1})
            assert batches.step == before
            with monkeypatch.context() as patch:
                patch.setattr(Stream, "open", interrupt)
                with pytest.raises(KeyboardInterrupt):
                    move()
            step = batches.step
            assert step == (0 if move == batches.reset else 10)
            assert [int(next(batches)["_id"][0]) for _ in range(3)] == [64 * (step + i) for i in range(3)]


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


def restored_images(daemon, name, sharding, step, **options):
    with iterator(daemon, f"normalizing {name}", SHARDINGS[sharding], **options) as batches:
        images = [np.asarray(step(batch, batches.restore)) for batch in batches]
        return batches.element_spec["image"].dtype, [
            (each.dtype, each.shape, each.tobytes()) for each in images
        ]


def only_restore(batch, restore):
    return restore(batch)["image"]


@pytest.mark.parametrize("name", normalizing.SENT_AS_BYTES | normalizing.SENT_FINISHED)
def test_normalizing_on_the_device_gives_the_daemons_bits(daemon, name):
    for sharding in ("replicas", "explicit"):
        _, expected = restored_images(daemon, name, sharding, jax.jit(only_restore))
        sent, images = restored_images(
            daemon, name, sharding, jax.jit(only_restore), normalize_on_device=True
        )
        assert (sent == np.uint8) == (name in normalizing.SENT_AS_BYTES)
        assert images == expected


@pytest.mark.parametrize("name", ["in place", "nchw", "hwcn", "hwnc"])
def test_normalizing_on_the_device_is_not_merged_with_the_models_arithmetic(daemon, name):
    @jax.jit
    def going_on(batch, restore):
        image = only_restore(batch, restore).astype(np.float32)
        return jax.numpy.nan_to_num(jax.numpy.stack([image + 0.3, image * 1.7]))

    for step in (only_restore, going_on):
        _, expected = restored_images(daemon, name, "default", step)
        assert restored_images(daemon, name, "default", step, normalize_on_device=True)[1] == expected


def test_normalizing_on_the_device_needs_the_batch_as_it_came(daemon):
    with iterator(daemon, "normalizing nhwc", normalize_on_device=True) as batches:
        batch = next(batches)
        with pytest.raises(infeedd.InvalidArgumentError, match="_valid"):
            batches.restore({"image": batch["image"]})
        with pytest.raises(infeedd.InvalidArgumentError, match="Call it once"):
            batches.restore(batches.restore(batch))


def test_a_pipeline_with_a_jax_type():
    steps = [infeedd.ops.cast(jax.numpy.bfloat16)]
    built = infeedd.Pipeline(source=synthetic(count=16), batch_size=8, fields={"image": steps})
    with infeedd.jax.Iterator(built) as batches, infeedd.load(built) as expected:
        for batch, on_host in zip(batches, expected, strict=True):
            assert batch["image"].dtype == jax.numpy.bfloat16
            np.testing.assert_array_equal(batch["image"], on_host["image"])
