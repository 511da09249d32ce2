import itertools

import numpy as np
import pytest
import tensorflow as tf

import infeedd
import support
import views
from infeedd.tensorflow import dataset

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

SOURCE = support.synthetic(count=44, size=(8, 12))
LAYOUT = [{"cast": "bfloat16"}, {"space_to_depth": 2}, {"transpose": "HWCN"}]


@pytest.fixture(scope="module")
def daemon():
    pipelines = {
        "eval": support.pipeline(SOURCE, LAYOUT),
        "train": support.pipeline(SOURCE, LAYOUT, shuffle=True, epochs="forever"),
        "plain": support.pipeline(SOURCE, LAYOUT[:-1]),
        "flat": support.pipeline(SOURCE, [*LAYOUT, "flatten"]),
    }
    with support.serving(pipelines | views.PIPELINES) as daemon:
        yield daemon


def digest(batches):
    return support.digest({name: np.asarray(batch[name]) for name in sorted(batch)} for batch in batches)


def test_shapes_are_static_and_every_loop_is_whole(daemon, transport):
    batches = dataset("eval", address=daemon.address, transport=transport)
    assert batches.element_spec == {
        "image": tf.TensorSpec((4, 6, 12, 8), tf.bfloat16),
        "_id": tf.TensorSpec((8,), tf.int64),
        "_valid": tf.TensorSpec((8,), tf.bool),
    }
    assert len(batches) == 6
    next(iter(batches))
    assert digest(batches) == digest(batches) == digest(support.read_all(daemon, "eval"))


def test_held_tensors_of_an_endless_stream_never_change(daemon):
    batches = dataset("train", address=daemon.address)
    assert batches.cardinality() == tf.data.INFINITE_CARDINALITY
    held = list(batches.take(40).prefetch(2))
    with support.connect(daemon, "train") as reference:
        assert digest(held) == digest(itertools.islice(reference, 40))


@pytest.mark.parametrize(("step", "batch_size"), [(2, 8), (2, 5), (6, 8), (9, 8)])
def test_a_resumed_dataset_has_what_is_left(daemon, step, batch_size):
    with support.connect(daemon, "eval") as batches:
        state = batches.get_state(step)
    for start in ({"state": state}, {"start_step": step}):
        resumed = dataset("eval", address=daemon.address, batch_size=batch_size, **start)
        rest = support.read_all(daemon, "eval", batch_size=batch_size, **start)
        assert len(resumed) == len(rest)
        assert [digest([batch]) for batch in resumed] == [digest([batch]) for batch in rest]


def test_each_replica_of_a_strategy_gets_its_block(daemon):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    batches = strategy.distribute_datasets_from_function(
        lambda context: dataset("eval", context, address=daemon.address)
    )
    steps = [strategy.experimental_local_results(batch) for batch in batches]
    for replica in range(2):
        blocks = support.read_all(daemon, "eval", shard=(replica, 2))
        assert digest(step[replica] for step in steps) == digest(blocks)

    @tf.function
    def count_valid():
        total = 0
        for batch in batches:
            counts = strategy.run(lambda block: tf.reduce_sum(tf.cast(block["_valid"], tf.int32)), (batch,))
            total += strategy.reduce("SUM", counts, axis=None)
        return total

    assert count_valid() == 44


def test_a_worker_reads_only_its_replicas_blocks(daemon):
    context = tf.distribute.InputContext(num_input_pipelines=2, input_pipeline_id=1, num_replicas_in_sync=4)
    batches = dataset("eval", context, address=daemon.address)
    blocks = [support.read_all(daemon, "eval", shard=(block, 4)) for block in (2, 3)]
    assert len(batches) == 12
    assert digest(batches) == digest(itertools.chain(*zip(*blocks, strict=True)))


@pytest.mark.parametrize("shard", [(0, 1), ([0, 1], 2)], ids=["one block", "stacked"])
@pytest.mark.parametrize("name", ["plain", "eval", "flat"])
def test_restore_undoes_the_layout(daemon, name, shard):
    batches = dataset(name, address=daemon.address, shard=shard)
    plain = support.read_all(daemon, "plain")
    for restore in (batches.restore, tf.function(batches.restore, jit_compile=True)):
        assert digest(map(restore, batches)) == digest(plain)
    assert batches.map(batches.restore).element_spec["image"].shape == (8, 4, 6, 12)
    assert batches.restore({"other": 1}) == {"other": 1}


@pytest.mark.parametrize("shard", [(0, 1), ([0, 1], 2)], ids=["one block", "stacked"])
@pytest.mark.parametrize("name", views.PIPELINES)
def test_restore_puts_views_after_the_rows(daemon, name, shard):
    batches = dataset(name, address=daemon.address, shard=shard)
    np.testing.assert_array_equal(batches.restore(next(iter(batches)))["image"], views.plain_images(daemon))


def test_each_replica_restores_its_block(daemon):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    batches = strategy.distribute_datasets_from_function(
        lambda context: dataset("eval", context, address=daemon.address)
    )
    restore = dataset("eval", address=daemon.address, shard=(0, 2)).restore
    step = tf.function(lambda batch: strategy.run(restore, (batch,)))
    blocks = strategy.experimental_local_results(step(next(iter(batches))))
    assert digest(blocks) == digest(support.read_all(daemon, "plain", shard=(each, 2))[0] for each in (0, 1))


def test_restore_refuses_a_block_of_another_size(daemon):
    restore = dataset("eval", tf.distribute.InputContext(1, 0, 2), address=daemon.address).restore
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        restore(next(iter(dataset("eval", address=daemon.address))))


def test_bad_arguments_raise_at_once(daemon):
    with pytest.raises(infeedd.NotFoundError):
        dataset("other", address=daemon.address)
    with pytest.raises(infeedd.InvalidArgumentError, match="not both"):
        dataset("eval", tf.distribute.InputContext(), address=daemon.address, shard=(0, 2))
    with pytest.raises(infeedd.InvalidArgumentError, match="evenly"):
        dataset("eval", tf.distribute.InputContext(2, 0, 3), address=daemon.address)


def test_an_error_in_the_stream_is_not_taken_for_its_end(tmp_path):
    support.write_files(tmp_path, {"a/broken.jpg": b"not an image"})
    broken = support.pipeline(support.folder(tmp_path), ["decode_image", {"resize": 8}])
    with support.serving({"p": broken}) as daemon, pytest.raises(tf.errors.UnknownError) as failure:
        list(dataset("p", address=daemon.address))
    support.assert_mentions(failure.value, "DataLossError", "broken.jpg")


def test_a_pipeline_with_a_tensorflow_type():
    built = infeedd.Pipeline(source=SOURCE, batch_size=8, fields={"image": [infeedd.ops.cast(tf.bfloat16)]})
    with infeedd.load(built) as expected:
        for batch, on_host in zip(dataset(built), expected, strict=True):
            assert batch["image"].dtype == tf.bfloat16
            np.testing.assert_array_equal(batch["image"], on_host["image"])
