"""Several JAX processes, joined by jax.distributed on loopback."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import infeedd
from support import PATIENCE_S, assert_mentions, free_port, pipeline, read_all, serving, synthetic

AUGMENT = [{"random_resized_crop": 8}, "random_flip", {"space_to_depth": 2}]


def training(steps, count=160):
    return pipeline(synthetic(count, (20, 20)), steps, batch_size=16, shuffle=True, epochs=4)


PIPELINES = {
    "train": training([*AUGMENT, {"transpose": "HWCN"}, "flatten"]),
    "plain": training(AUGMENT),
    "other data": training(AUGMENT, count=161),
    "eval": pipeline(synthetic(37), [{"transpose": "auto"}], batch_size=16),
    "tiny": pipeline(synthetic(3), batch_size=16),
}


@contextlib.contextmanager
def job(processes, **settings):
    """Whatever still runs at the block's end gets SIGKILL."""
    settings |= {"processes": processes, "coordinator": free_port()}
    with contextlib.ExitStack() as stack:
        trainers = []
        for process in range(processes):
            command = [
                sys.executable,
                Path(__file__).with_name("jax_trainer.py"),
                json.dumps({**settings, "process": process}),
            ]
            trainers.append(
                stack.enter_context(
                    subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
                )
            )
            stack.callback(trainers[-1].kill)
        yield trainers


def next_event(trainer):
    for line in trainer.stdout:
        if line.startswith("event "):
            return json.loads(line.removeprefix("event "))
    raise AssertionError(f"the trainer ended with status {trainer.wait(PATIENCE_S)}")


def expect(trainers, events):
    assert events
    for event in events:
        assert [next_event(trainer) for trainer in trainers] == [event] * len(trainers)


def test_a_run_survives_kills_and_changes_of_process_count(tmp_path, socket_path):
    config = {"pipelines": PIPELINES}
    settings = {"address": f"unix:{socket_path}", "checkpoints": str(tmp_path), "tasks": ["train"]}
    with infeedd.Daemon(config, listen=settings["address"]) as doomed:
        batches = read_all(doomed, "plain")
        sums = np.cumsum([batch["_id"].sum() for batch in batches])
        events = [
            {"step": step, "digest": hashlib.sha256(batch["image"].tobytes()).hexdigest(), "sum": sums[step]}
            for step, batch in enumerate(batches)
        ]
        # An epoch has 10 steps. The first save is at its edge, and the next two are inside the second.
        with job(2, **settings, pause_at=[2, 12], save_at=10) as trainers:
            expect(trainers, events[:2])
            os.kill(doomed.pid, signal.SIGKILL)
            for trainer in trainers:
                print(file=trainer.stdin, flush=True)
            doomed.close()
            with serving(PIPELINES, listen=settings["address"]):
                expect(trainers, events[2:12])
    with serving(PIPELINES, listen=settings["address"]):
        with job(1, **settings, pause_at=[14], save_at=13) as trainers:
            expect(trainers, events[10:14])
        with job(4, **settings, pause_at=[19], save_at=17) as trainers:
            expect(trainers, events[13:19])
        with job(2, **settings) as trainers:
            expect(trainers, events[17:])


def test_evaluation_gives_every_host_the_same_steps_and_each_sample_once():
    with serving(PIPELINES) as daemon, job(2, address=daemon.address, tasks=["evaluate"]) as trainers:
        expect(trainers, [{"steps": 3, "ids": list(range(37))}, {"steps": 1, "ids": [0, 1, 2]}])


def test_hosts_warn_if_partitions_are_a_multiple_of_the_hosts_but_not_of_the_blocks():
    pipelines = {
        f"{count} partitions": pipeline(
            synthetic(160), batch_size=16, shuffle={"partitions": count, "window": "1MiB"}
        )
        for count in (2, 4, 8)
    }
    with serving(pipelines) as daemon, job(2, address=daemon.address, tasks=["partitions"]) as trainers:
        expect(trainers, [{"warned": True}, {"warned": False}, {"warned": False}])


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """What each of two processes says when the second strays in one way."""
    strays = {
        "transforms": ["train", {}],
        "dataset": ["other data", {}],
        "position": ["plain", {"start_step": 3}],
        "seed": ["plain", {"seed": 5}],
        "missing": ["absent", {}],
        "nothing": ["plain", {}],
    }
    attempts = [[["plain", {}]] * len(strays), list(strays.values())]
    labelled = {}
    for process, name in enumerate(("ones", "twos")):
        path = tmp_path_factory.mktemp(name) / "labels.npy"
        np.save(path, np.full((32, 1), process + 1, np.int32))
        labelled[name] = pipeline({"format": "npy", "path": str(path)}, feature="data", batch_size=16)
        attempts[process].append([name, {}])
    for process, name in enumerate(("rising", "falling")):
        path = tmp_path_factory.mktemp(name) / "labels.parquet"
        pq.write_table(pa.table({"label": np.arange(32)[:: 1 - 2 * process]}), path, compression="none")
        labelled[name] = pipeline({"format": "parquet", "path": str(path)}, feature="label", batch_size=16)
        attempts[process].append([name, {}])
    with (
        serving(PIPELINES | labelled) as daemon,
        job(2, address=daemon.address, tasks=["disagree"], attempts=attempts) as trainers,
    ):
        return {
            name: [next_event(trainer)["error"] for trainer in trainers]
            for name in (*strays, "labels", "column")
        }


@pytest.mark.parametrize(
    ("stray", "facts"),
    [
        ("transforms", ["pipeline_hash"]),
        ("dataset", ["dataset_fingerprint"]),
        ("position", ["position is 0 in processes [0] and 48 in processes [1]"]),
        ("seed", ["seed is 0"]),
        ("labels", ["content_digest"]),
        ("column", ["the columns' values"]),
    ],
)
def test_a_host_that_differs_stops_every_host(complaints, stray, facts):
    assert complaints[stray]
    for complaint in complaints[stray]:
        assert_mentions(complaint, "DisagreementError", *facts)


def test_a_host_that_cannot_open_stops_the_others(complaints):
    assert_mentions(complaints["missing"][0], "process 1", "absent")
    assert_mentions(complaints["missing"][1], "NotFoundError")
    assert complaints["nothing"] == [None, None]
