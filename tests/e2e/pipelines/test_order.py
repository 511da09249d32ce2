"""Which sample is in which row."""

import itertools

import numpy as np
import pytest

import infeedd
from support import (
    assert_mentions,
    connect,
    encoded,
    folder,
    joined,
    picture,
    pipeline,
    read_all,
    served_batches,
    serving,
    synthetic,
    write_files,
)

GOLDEN = 0x9E3779B97F4A7C15
# Checkpoints depend on this order. A change to it needs a new name beside "shuffle-v1".
TEN_SAMPLES_SEED_0 = [8, 4, 2, 3, 0, 1, 9, 7, 6, 5, 0, 2, 5, 1, 8, 3, 9, 7, 4, 6]
SIZES = [1, 2, 10, 64, 65, 1000, 4097]


def mix(x):
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def shuffled(count, seed, epoch):
    """shuffle-v1: a Feistel network, applied again until it lands on a sample."""
    key = mix(mix(seed + GOLDEN) ^ mix(epoch + 2 * GOLDEN))
    half = next(bits for bits in itertools.count(3) if 4**bits >= count)
    mask = (1 << half) - 1

    def sample_at(x):
        while True:
            left, right = x >> half, x & mask
            for turn in range(1, 9):
                left, right = right, left ^ mix(key + turn * GOLDEN + (right << 8)) & mask
            x = left << half | right
            if x < count:
                return x

    return [sample_at(x) for x in range(count)]


@pytest.fixture(scope="module")
def daemon():
    augment = [{"random_resized_crop": {"size": 6}}, "random_flip"]
    pipelines = {
        **{f"n{count}": pipeline(synthetic(count, (2, 2)), shuffle=True) for count in SIZES},
        "padded": pipeline(synthetic(10), [{"add": 1}], batch_size=4),
        "dropped": pipeline(synthetic(10), batch_size=4, remainder="drop"),
        "augmented": pipeline(synthetic(37, (16, 16)), augment, batch_size=16, shuffle=True, epochs=2),
    }
    with serving(pipelines) as daemon:
        yield daemon


def test_shuffle_is_pinned(daemon):
    assert shuffled(10, 0, 0) + shuffled(10, 0, 1) == TEN_SAMPLES_SEED_0
    with connect(daemon, "n10", epochs=2, batch_size=5) as batches:
        assert batches.get_state()["order"] == "shuffle-v1"
        assert joined(batches).tolist() == TEN_SAMPLES_SEED_0


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_each_epoch_is_the_reference_permutation(daemon, count, seed):
    batches = read_all(daemon, f"n{count}", seed=seed, epochs=3, batch_size=count)
    assert [batch["_id"].tolist() for batch in batches] == [shuffled(count, seed, e) for e in range(3)]
    assert all(sorted(batch["_id"]) == list(range(count)) for batch in batches)


def test_far_step_is_computed_directly(daemon):
    with connect(daemon, "n10", epochs="forever", batch_size=10, start_step=10**12) as batches:
        assert next(batches)["_id"].tolist() == shuffled(10, 0, 10**12)


def test_neighbouring_seeds_share_no_epoch(daemon):
    epochs = [
        b["_id"] for seed in (0, 1) for b in read_all(daemon, "n64", seed=seed, epochs=2, batch_size=64)
    ]
    assert len({ids.tobytes() for ids in epochs}) == 4


def test_batches_cross_epochs_and_only_the_last_is_padded(daemon, transport):
    with connect(daemon, "padded", epochs=3, transport=transport) as iterator:
        assert (iterator.num_samples, iterator.batch_size, iterator.steps_per_epoch) == (10, 4, 3)
        assert iterator.get_state()["order"] == "sequential-v1"
        batches = list(iterator)
    assert joined(batches).tolist() == [*range(10)] * 3 + [-1, -1]
    assert joined(batches, "_valid").tolist() == [True] * 30 + [False] * 2
    assert (batches[0]["_id"].dtype, batches[0]["_valid"].dtype) == (np.int64, bool)
    assert not batches[-1]["image"][2:].any()


def test_remainder_is_dropped_once(daemon):
    with connect(daemon, "dropped", epochs=3) as batches:
        assert batches.steps_per_epoch == 2
        assert joined(batches).tolist() == ([*range(10)] * 3)[:28]


def test_dataset_smaller_than_a_batch(daemon):
    assert read_all(daemon, "dropped", batch_size=16) == []
    (last_block,) = read_all(daemon, "padded", batch_size=32, shard=(1, 2))
    assert last_block["_id"].tolist() == [-1] * 16


@pytest.mark.parametrize("count", [1, 2, 8])
def test_blocks_join_into_the_global_batch(daemon, count):
    whole = read_all(daemon, "augmented")
    shards = [read_all(daemon, "augmented", shard=(block, count)) for block in range(count)]
    assert len(whole) == 5
    for batch, *blocks in zip(whole, *shards, strict=True):
        for name in batch:
            np.testing.assert_array_equal(joined(blocks, name), batch[name], strict=True)


@pytest.mark.parametrize("blocks", [[5, 0, 6], [3]])
def test_list_of_blocks_adds_a_leading_axis(daemon, transport, blocks):
    with connect(daemon, "augmented", shard=(blocks, 8), transport=transport) as stacks:
        assert stacks.element_spec["image"] == infeedd.TensorSpec(
            (len(blocks), 2, 6, 6, 3), np.uint8, "BNHWC"
        )
        for stack, batch in zip(stacks, read_all(daemon, "augmented"), strict=True):
            for name, array in batch.items():
                np.testing.assert_array_equal(stack[name], array.reshape(8, 2, *array.shape[1:])[blocks])


def test_batch_must_divide_among_the_shards(daemon):
    with pytest.raises(infeedd.InvalidArgumentError) as refusal:
        connect(daemon, "augmented", shard=(0, 7))
    assert_mentions(refusal.value, 16, 7)


def test_class_sorted_data_comes_out_mixed(tmp_path):
    jpeg = encoded(picture(0, 8, 8))
    write_files(tmp_path, {f"{label}/{i}.jpg": jpeg for label in range(10) for i in range(200)})
    labels_only = pipeline(
        folder(tmp_path), batch_size=100, shuffle=True, fields={"label": {"from": "label"}}
    )
    labels = joined(served_batches(labels_only), "label")
    counts = np.array([np.bincount(batch, minlength=10) for batch in labels.reshape(20, 100)])
    # Chi-squared with 171 degrees of freedom, within four standard deviations.
    assert 97 < ((counts - 10) ** 2 / 10).sum() < 245
    assert 0.07 < np.mean(labels[1:] == labels[:-1]) < 0.13
