"""Repeated augmentation, Mixup and CutMix."""

import numpy as np
import pytest

import infeedd
from support import (
    assert_mentions,
    connect,
    digest,
    joined,
    pipeline,
    read_all,
    run_check,
    served_batches,
    serving,
    synthetic,
)

CLASSES = 7


def mixed(count=4001, size=(24, 32), batch_size=200, **mix):
    fields = {"image": {}, "label": {}}
    settings = {"mix": {"classes": CLASSES, **mix}} if mix else {}
    return pipeline(synthetic(count, size, CLASSES), batch_size=batch_size, fields=fields, **settings)


def own_shares(batches):
    """Neighbours have different labels, since the labels count up."""
    labels, ids = joined(batches, "label")[:4000], joined(batches)[:4000]
    return labels[np.arange(4000), ids % CLASSES]


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's statistic, at about the 0.1% level for 2,000 draws."""
    points = np.linspace(0, 1, 200)
    distance = np.abs(
        np.searchsorted(np.sort(ours), points) / len(ours)
        - np.searchsorted(np.sort(theirs), points) / len(theirs)
    )
    assert distance.max() < 0.045


def partners(rows):
    return rows.reshape(-1, 2, *rows.shape[1:])[:, ::-1].reshape(rows.shape)


@pytest.fixture(scope="module")
def daemon():
    pipelines = {
        "plain": mixed(),
        "mixup": mixed(mixup=0.8),
        "cutmix": mixed(cutmix=1),
        "both": mixed(mixup=0.8, cutmix=1, switch=0.25, smoothing=0.1),
        "repeats": pipeline(
            synthetic(37, (40, 40)), [{"random_resized_crop": 8}], shuffle=True, repeats=3, epochs=2
        ),
    }
    with serving(pipelines) as running:
        yield running


def test_mixup_blends_partners_by_a_beta_weight(daemon):
    batches, plain = read_all(daemon, "mixup"), joined(read_all(daemon, "plain"), "image")[:4000]
    share = own_shares(batches)
    weight = share[:, None, None, None]
    np.testing.assert_allclose(
        joined(batches, "image")[:4000], weight * plain + (1 - weight) * partners(plain), rtol=0, atol=0.5
    )
    np.testing.assert_array_equal(share, partners(share))
    assert_same_distribution(
        share[::2], np.round(np.random.default_rng(0).beta(0.8, 0.8, 200_000) * 256) / 256
    )


def test_cutmix_swaps_a_box_whose_area_is_the_weight(daemon):
    batches, plain = read_all(daemon, "cutmix"), joined(read_all(daemon, "plain"), "image")[:4000]
    images, share = joined(batches, "image")[:4000], own_shares(batches)
    swapped = (images != plain).any(-1)
    box = swapped.any(2)[:, :, None] & swapped.any(1)[:, None, :]
    np.testing.assert_array_equal(images, np.where(box[..., None], partners(plain), plain))
    np.testing.assert_allclose(share, 1 - box.mean((1, 2)), atol=1e-6)
    rng, area = np.random.default_rng(0), 1.0
    ratio = np.sqrt(1 - rng.beta(1, 1, 200_000))
    for size in (24, 32):
        center, half = rng.integers(0, size, len(ratio)), (size * ratio).astype(int) // 2
        area *= (np.clip(center + half, 0, size) - np.clip(center - half, 0, size)) / size
    assert_same_distribution(share[::2], (1 - area).astype(np.float32))


def test_smoothing_switch_and_a_row_without_a_partner(daemon):
    batches, plain = read_all(daemon, "both"), joined(read_all(daemon, "plain"), "image")
    images, labels = joined(batches, "image"), joined(batches, "label")
    assert (labels.dtype, labels.shape) == (np.float32, (4200, CLASSES))
    np.testing.assert_allclose(labels[:4001].sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(labels[4000], np.eye(CLASSES)[4000 % CLASSES] * 0.9 + 0.1 / CLASSES, atol=1e-7)
    np.testing.assert_array_equal(images[4000], plain[4000])
    assert not labels[4001:].any()
    is_cut = ((images == plain) | (images == partners(plain))).all((1, 2, 3))[:4000]
    assert 0.22 < is_cut.mean() < 0.3


def test_mixing_depends_on_neither_threads_nor_shards(daemon):
    whole = read_all(daemon, "both")
    parts = [read_all(daemon, "both", shard=(i, 4)) for i in range(4)]
    for field in ("image", "label"):
        np.testing.assert_array_equal(
            joined([part for step in zip(*parts, strict=True) for part in step], field), joined(whole, field)
        )
    for options in ({"threads": 1, "cpu": "scalar"}, {"threads": 16}):
        with serving({"p": mixed(mixup=0.8, cutmix=1, switch=0.25, smoothing=0.1)}, **options) as other:
            assert digest(read_all(other, "p")) == digest(whole)
    with pytest.raises(infeedd.InvalidArgumentError, match="rows in a block must be even, not 25"):
        connect(daemon, "both", shard=(0, 8))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"batch_size": 7}, "must be even"),
        ({"mix": {"classes": 7, "label": "cls"}}, 'no field "cls"'),
        ({"fields": {"image": {}, "label": {"transforms": [{"one_hot": 7}]}}}, "remove its one_hot"),
        ({"mix": {"classes": 7, "image": "label"}}, "uint8 HWC"),
    ],
)
def test_a_mix_that_cannot_work_is_refused(tmp_path, change, cause):
    assert_mentions(
        run_check(tmp_path, {"p": mixed(mixup=1) | change}).stderr,
        "config.yaml:",
        cause,
    )


def test_each_repeat_has_its_own_draws_and_other_neighbours(daemon):
    with connect(daemon, "repeats") as batches:
        assert (batches.num_samples, batches.steps_per_epoch) == (37, 14)
        taken = [next(batches) for _ in range(20)]
        state = batches.get_state()
        taken += batches
    ids, images = joined(taken)[:222], joined(taken, "image")[:222]
    assert np.bincount(ids[:111]).tolist() == np.bincount(ids[111:]).tolist() == [3] * 37
    assert len({image.tobytes() for image in images}) == 222
    assert (np.diff(ids[:111]) != 0).all()
    assert (state["order"], state["position"]) == ("shuffle-v1-repeats-3", 160)
    assert digest(read_all(daemon, "repeats", state=state)) == digest(taken[20:])


def test_the_order_of_repeats_is_pinned():
    assert joined(served_batches(pipeline(synthetic(19), repeats=2, batch_size=38))).tolist() == [
        *range(16),
        *range(1, 16),
        0,
        16,
        17,
        18,
        17,
        18,
        16,
    ]
