"""The shuffle for buckets."""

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
    run,
    served_batches,
    serving,
    write_config,
)


def numbered(tmp_path, count, partitions, window, *, batch_size=24, **settings):
    """Samples of 4 KiB. `window` counts them."""
    np.save(tmp_path / f"{count}.npy", np.zeros((count, 4096), np.uint8))
    source = {"format": "npy", "path": str(tmp_path / f"{count}.npy")}
    shuffle = {"partitions": partitions, "window": window * 4200}
    steps = [{"random_crop": 2}]
    return pipeline(source, steps, feature="data", batch_size=batch_size, shuffle=shuffle, **settings)


def by_partition(batches, partitions):
    ids = np.stack([batch["_id"].reshape(partitions, -1) for batch in batches], 1).reshape(partitions, -1)
    return [row[row >= 0] for row in ids]


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("count", "partitions", "window"),
    [(4, 4, 1), (7, 1, 2), (103, 4, 7), (240, 12, 5), (1001, 3, 9999), (9001, 2, 2100)],
)
def test_a_partition_yields_the_same_samples_once_in_each_epoch(tmp_path, count, partitions, window, repeats):
    shares = [
        np.sort(ids.reshape(3, -1))
        for ids in by_partition(
            served_batches(numbered(tmp_path, count, partitions, window, epochs=3, repeats=repeats)),
            partitions,
        )
    ]
    assert all((epochs == epochs[0]).all() for epochs in shares)
    assert sorted(np.concatenate([epochs[0] for epochs in shares])) == sorted([*range(count)] * repeats)
    assert np.ptp([epochs.shape[1] for epochs in shares]) <= repeats


def test_a_window_is_a_few_runs_in_a_new_order_each_epoch(tmp_path):
    windows = by_partition(served_batches(numbered(tmp_path, 16 * 1024, 2, 2048, epochs=2)), 2)[0].reshape(
        8, 2048
    )
    runs = [set(window // 1024) for window in windows]
    assert [len(run) for run in runs] == [2] * 8
    assert runs[:4] != runs[4:]
    assert abs(np.corrcoef(windows[0], np.arange(2048))[0, 1]) < 0.1


def test_the_order_is_pinned(tmp_path):
    with (
        serving({"p": numbered(tmp_path, 9001, 2, 2100, batch_size=6, epochs="forever", seed=5)}) as daemon,
        connect(daemon, "p") as first,
        connect(daemon, "p", start_step=10**6) as later,
    ):
        assert first.get_state()["order"] == "partitions-v1-2-window-8820000"
        assert [next(first)["_id"].tolist(), next(later)["_id"].tolist()] == [
            [2323, 2752, 2358, 1920, 1611, 1348],
            [4201, 4425, 4375, 3455, 3313, 3497],
        ]


def test_it_resumes_on_any_number_of_hosts_and_with_another_batch_size(tmp_path):
    with serving({"p": numbered(tmp_path, 103, 4, 7, epochs=2)}) as daemon:
        whole = read_all(daemon, "p")
        with connect(daemon, "p", shard=(1, 4)) as batches:
            state = batches.get_state(3)
        for hosts in (1, 2, 3, 8):
            steps = zip(
                *(read_all(daemon, "p", shard=(i, hosts), state=state) for i in range(hosts)), strict=True
            )
            assert digest({name: joined(step, name) for name in step[0]} for step in steps) == digest(
                whole[3:]
            )
        resized = by_partition(read_all(daemon, "p", state=state, batch_size=20), 4)
        assert len(resized[0]) > 0
        assert all(map(np.array_equal, resized, by_partition(whole[3:], 4)))
        with pytest.raises(infeedd.InvalidArgumentError, match="4 partitions"):
            connect(daemon, "p", batch_size=10)


def test_drop_leaves_no_padding(tmp_path):
    assert (
        joined(
            served_batches(numbered(tmp_path, 23, 4, 3, batch_size=4, epochs=3, remainder="drop")), "_valid"
        ).tolist()
        == [True] * 60
    )


def test_a_state_from_another_window_is_refused(tmp_path):
    pipelines = {"a": numbered(tmp_path, 50, 2, 5), "b": numbered(tmp_path, 50, 2, 6)}
    with (
        serving(pipelines) as daemon,
        connect(daemon, "a") as batches,
        pytest.raises(infeedd.StateError, match="window"),
    ):
        connect(daemon, "b", state=batches.get_state())


@pytest.mark.parametrize(
    ("count", "shuffle", "cause"),
    [
        (50, {"partitions": 5, "window": "1MiB"}, "multiple of partitions"),
        (5, {"partitions": 6, "window": "1MiB"}, "too few"),
        (50, {"partitions": 2, "window": 1000}, "a size such as"),
        (50, {"partitions": 2}, "window"),
    ],
)
def test_a_shuffle_that_cannot_work_is_refused(tmp_path, count, shuffle, cause):
    config = write_config(tmp_path, {"p": {**numbered(tmp_path, count, 1, 1), "shuffle": shuffle}})
    assert_mentions(run("check", "-c", config).stderr, "config.yaml:", cause)
