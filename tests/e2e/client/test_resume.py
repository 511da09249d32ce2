"""States, and reconnecting to a daemon that went away."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import infeedd
from support import (
    PATIENCE_S,
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    picture,
    pipeline,
    read_all,
    serving,
    synthetic,
    valid_rows,
    wait_until,
    write_files,
)


def recipe(count=44, transforms=("random_flip",), **changes):
    return pipeline(synthetic(count), transforms, **{"shuffle": True, "seed": 5, "epochs": 3, **changes})


@pytest.fixture(scope="module")
def daemon():
    pipelines = {
        "p": recipe(),
        "other-transforms": recipe(transforms=[{"cast": "float32"}]),
        "other-seed": recipe(seed=77),
        "other-order": recipe(shuffle=False),
        "other-data": recipe(count=45),
    }
    with serving(pipelines) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def whole(daemon):
    return read_all(daemon, "p")


def state_after(daemon, steps, **options):
    with connect(daemon, "p", **options) as batches:
        for _ in range(steps):
            next(batches)
    return json.loads(json.dumps(batches.get_state()))


def ids(batches):
    return valid_rows(batches, "_id").tolist()


@pytest.mark.parametrize("steps", [0, 3, 11, 16, 17])
def test_resume_is_exact(daemon, whole, steps):
    state = state_after(daemon, steps)
    assert state["position"] == min(8 * steps, 3 * 44)
    for start in ({"state": state}, {"start_step": steps}):
        assert digest(whole[:steps] + read_all(daemon, "p", **start)) == digest(whole)


def test_state_is_the_same_for_every_shard(daemon):
    assert state_after(daemon, 3, shard=(1, 4)) == state_after(daemon, 3)


def test_set_state_and_state_at_a_step(daemon, whole):
    with connect(daemon, "p", start_step=9) as batches:
        assert batches.get_state(step=2) == state_after(daemon, 2)
        batches.set_state(batches.get_state(step=2))
        assert batches.step == 2
        assert digest(batches) == digest(whole[2:])


def test_resume_twice_with_other_batch_sizes(daemon, whole):
    second = state_after(daemon, 2, state=state_after(daemon, 3), batch_size=7)
    assert second["position"] == 38
    rest = read_all(daemon, "p", state=second, batch_size=5)
    assert ids(rest) == ids(whole)[38:]
    assert (valid_rows(rest) == valid_rows(whole)[38:]).all()


def test_more_epochs_skip_nothing_after_a_padded_batch(daemon, whole):
    assert ids(read_all(daemon, "p", state=state_after(daemon, 6, epochs=1))) == ids(whole)[44:]


def test_other_transforms_are_allowed(daemon, whole):
    assert ids(read_all(daemon, "other-transforms", state=state_after(daemon, 3))) == ids(whole[3:])


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("other-seed", ["seed", 5, 77]),
        ("other-order", ["shuffle-v1", "sequential-v1"]),
        ("other-data", ["dataset"]),
    ],
)
def test_state_of_another_stream_is_refused(daemon, name, facts):
    with pytest.raises(infeedd.StateError) as refusal:
        connect(daemon, name, state=state_after(daemon, 1))
    assert_mentions(refusal.value, *facts)


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"position": -8}, {"position": "8"}, {"seed": 6}], ids=str
)
def test_refused_state_leaves_the_iterator_alone(daemon, whole, change):
    with connect(daemon, "p", start_step=4) as batches:
        with pytest.raises(infeedd.StateError, match=next(iter(change))):
            batches.set_state({**batches.get_state(step=0), **change})
        assert digest(batches) == digest(whole[4:])


def test_fingerprint_survives_a_move_but_not_a_rename(tmp_path):
    write_files(tmp_path / "here", {"a/1.jpg": encoded(picture(0, 8, 8))})
    for copy in ("moved", "renamed"):
        shutil.copytree(tmp_path / "here", tmp_path / copy)
    (tmp_path / "renamed/a/1.jpg").rename(tmp_path / "renamed/a/2.jpg")
    steps = ["decode_image", {"center_crop": 8}]
    with serving({path.name: pipeline(folder(path), steps) for path in tmp_path.iterdir()}) as daemon:
        with connect(daemon, "here") as batches:
            state = batches.get_state()
        assert ids(read_all(daemon, "moved", state=state)) == [0]
        with pytest.raises(infeedd.StateError, match="dataset"):
            connect(daemon, "renamed", state=state)


def test_no_daemon_names_the_address_and_the_cure(socket_path, caplog):
    with pytest.raises(infeedd.ConnectError) as failure:
        infeedd.Iterator("p", socket_path, timeout=0.3)
    assert_mentions(failure.value, socket_path, "infeedd serve")
    assert caplog.text.count("waiting") == 1


def test_client_waits_for_a_late_daemon(socket_path, whole, caplog):
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(infeedd.Iterator, "p", socket_path, timeout=PATIENCE_S)
        wait_until(lambda: str(socket_path) in caplog.text)
        with serving({"p": recipe()}, listen=f"unix:{socket_path}"), opening.result() as batches:
            assert digest(batches) == digest(whole)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)], ids=["term", "kill"]
)
def test_reconnect_goes_on_at_the_exact_batch(socket_path, daemon, transport, stop, status):
    options = {"batch_size": 2, "transport": transport}
    with infeedd.Daemon({"pipelines": {"p": recipe()}}, listen=f"unix:{socket_path}") as first:
        batches = infeedd.Iterator("p", socket_path, timeout=PATIENCE_S, **options)
        taken = [next(batches) for _ in range(3)]
        os.kill(first.pid, stop)
        wait_until(lambda: first.returncode == status)
    with serving({"p": recipe()}, listen=f"unix:{socket_path}"), batches:
        assert digest([*taken, *batches]) == digest(read_all(daemon, "p", **options))


def test_reconnect_refuses_a_changed_pipeline(socket_path):
    with serving({"p": recipe()}, listen=f"unix:{socket_path}"):
        batches = infeedd.Iterator("p", socket_path, batch_size=2, timeout=PATIENCE_S)
    changed = recipe(transforms=[{"random_flip": {"probability": 0.25}}])
    with (
        serving({"p": changed}, listen=f"unix:{socket_path}"),
        batches,
        pytest.raises(infeedd.PipelineChangedError, match="pipeline_hash"),
    ):
        list(batches)
