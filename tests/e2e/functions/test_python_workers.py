"""The processes that run users' functions: their number, their life, and what is shown of them."""

import json
import os
import re
import signal
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import infeedd
from python_steps import PYTHON, step, with_python, write_photos
from support import (
    assert_mentions,
    connect,
    free_port,
    http_get,
    is_running,
    joined,
    metric,
    pipeline,
    read_all,
    run,
    running,
    synthetic,
    wait_until,
    write_config,
)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Makes a pipeline whose steps get the numbers 0 to 11."""
    photos = write_photos(tmp_path_factory.mktemp("photos"))
    return lambda *steps, **settings: pipeline(photos, steps, feature="label", batch_size=12, **settings)


def pid_in(mark):
    wait_until(lambda: mark.exists() and mark.read_text())
    return int(mark.read_text())


def test_a_pipeline_without_functions_needs_no_python():
    with with_python({"p": pipeline(synthetic(), feature="label")}, {"executable": "/absent"}) as daemon:
        assert len(read_all(daemon, "p")) == 5
        assert "Python" not in run("status", "--address", daemon.address).stdout


def test_an_interpreter_needs_numpy_and_nothing_else(tmp_path, labels):
    (tmp_path / "own.py").write_text(
        "import infeedd\n"
        "def odd(number, rng):\n"
        "    if number % 2 == 0: raise infeedd.BadSample('even')\n"
        "    return number\n"
    )
    pipelines = {"p": labels({"python": "own:odd"}, on_error="mask", max_bad=1)}
    config = write_config(tmp_path, pipelines, python={"executable": "env/bin/python"})
    assert_mentions(run("check", "-c", config).stderr, "cannot start", "env/bin/python", "executable")

    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        assert_mentions(run("check", "-c", config).stderr, "own:odd needs NumPy in", "env/bin/python")
        for path in Path(np.__file__).parents[1].glob("numpy*"):
            (packages / path.name).symlink_to(path)
        with running(config) as daemon, pytest.warns(infeedd.StreamWarning, match="even"):
            assert joined(read_all(daemon, "p"), "_valid").tolist() == [False, True] * 6


@pytest.mark.parametrize(("threads", "workers", "most"), [(3, "auto", 3), (2, 8, 2), (4, 1, 1)])
def test_no_more_calls_run_than_threads_and_workers_allow(tmp_path, labels, threads, workers, most):
    pipelines = {"p": labels(step("company", folder=str(tmp_path)), epochs="forever")}
    with (
        with_python(pipelines, {"workers": workers}, threads=threads) as daemon,
        connect(daemon, "p") as batches,
    ):
        wait_until(lambda: next(batches)["image"].max() >= most)
        assert max(next(batches)["image"].max() for _ in range(3)) <= most


def test_libraries_start_no_threads(labels, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with with_python({"p": labels(step("thread_settings"))}) as daemon:
        assert joined(read_all(daemon, "p"), "image").tolist() == [1] * 12


def test_a_sample_is_tried_once_more_when_its_worker_dies(tmp_path, labels):
    masking = {"on_error": "mask", "max_bad": 1}
    pipelines = {how: labels(step("misbehave", how=how), **masking) for how in ("crash", "garble")}
    pipelines["once"] = labels(step("misbehave", how="crash once", mark=str(tmp_path / "mark")))
    metrics = free_port()
    with with_python(pipelines, metrics=metrics) as daemon:
        for how, fact in ("crash", "killed by signal 9"), ("garble", "a reply that makes no sense"):
            with pytest.raises(infeedd.InvalidArgumentError) as caught:
                read_all(daemon, how)
            assert_mentions(caught.value, "09/a.png", "user_functions:misbehave", "second try", fact)
        assert joined(read_all(daemon, "once"), "image")[:, 0].tolist() == list(range(12))
        assert metric(metrics, "infeedd_python_worker_deaths_total") == 5


@pytest.mark.parametrize(
    ("how", "limits", "fact"), [("crash", {}, "second try"), ("hang", {"timeout": 0.5}, "did not return")]
)
def test_a_worker_that_fails_at_the_start_counts_as_a_mistake(tmp_path, labels, how, limits, fact):
    pipelines = {"p": labels(step("misbehave", how=how, on=0))}
    config = write_config(tmp_path, pipelines, python=PYTHON | limits, listen=free_port())
    result = run("serve", "-c", config)
    assert result.returncode == 2
    assert_mentions(result.stderr, "user_functions:misbehave", fact)


def test_a_hang_ends_at_the_timeout(tmp_path, labels):
    pipelines = {
        "p": labels(step("misbehave", how="hang", mark=str(tmp_path / "pid"))),
        "q": labels(step("same")),
    }
    with with_python(pipelines, {"timeout": 1.5}) as daemon:
        with pytest.raises(infeedd.InvalidArgumentError) as caught:
            read_all(daemon, "p")
        assert_mentions(caught.value, "09/a.png", "user_functions:misbehave did not return within 1.5 s")
        assert not is_running(pid_in(tmp_path / "pid"))
        assert joined(read_all(daemon, "q"), "image").tolist() == list(range(12))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_hanging_worker_is_not_taken_for_storage_and_dies_with_the_daemon(tmp_path, labels, ending):
    pipelines = {"p": labels(step("misbehave", how="hang", mark=str(tmp_path / "pid")))}
    metrics = free_port()
    config = {"python": PYTHON | {"timeout": 1000}, "drain_timeout": 0, "pipelines": pipelines}
    with ThreadPoolExecutor(1) as pool, infeedd.Daemon(config, metrics=metrics) as daemon:
        reading = pool.submit(read_all, daemon, "p")
        worker = pid_in(tmp_path / "pid")
        if ending == signal.SIGTERM:
            wait_until(lambda: "Bound by cpu (python)" in http_get(metrics, "/"), pause=0.2)
            assert metric(metrics, "infeedd_stalled_reads") == 0
        os.kill(daemon.pid, ending)
        wait_until(lambda: not is_running(worker))
        assert isinstance(reading.exception(), infeedd.Error)
    assert daemon.returncode == (0 if ending == signal.SIGTERM else -ending)


def test_a_reload_takes_new_code_while_open_streams_keep_the_old(tmp_path, labels):
    def write_module(version):
        (tmp_path / "own.py").write_text(f"import os\ndef f(value, rng): return [{version}, os.getpid()]\n")

    write_module(1)
    metrics = free_port()
    pipelines = {"p": labels({"python": "own:f"}, epochs="forever")}
    config = write_config(tmp_path, pipelines, python={"executable": sys.executable, "workers": 1})
    with running(config, metrics=metrics) as daemon:
        with connect(daemon, "p") as old:
            _, old_worker = next(old)["image"][0]
            write_module(2)
            os.kill(daemon.pid, signal.SIGHUP)
            wait_until(lambda: metric(metrics, "infeedd_reloads_total") == 1)
            with connect(daemon, "p") as new:
                version, new_worker = next(new)["image"][0]
            assert version == 2
            assert all((next(old)["image"] == [1, old_worker]).all() for _ in range(20))
        wait_until(lambda: not is_running(old_worker))

        # One stream must never mix two versions.
        write_module(3)
        os.kill(new_worker, signal.SIGKILL)
        with pytest.raises(infeedd.InvalidArgumentError, match="the source of own:f has changed"):
            read_all(daemon, "p")


def test_results_count_against_the_memory_limit(labels):
    pipelines = {"p": labels(step("swell"), {"pad_to": {"size": 4, "truncate": True}})}
    with (
        with_python(pipelines, overrides={"memory_limit": "64MiB"}) as daemon,
        pytest.raises(infeedd.ResourceExhaustedError, match=r"09/a\.png.*memory_limit"),
    ):
        read_all(daemon, "p")
    with with_python(pipelines, overrides={"memory_limit": "256MiB"}) as daemon:
        assert joined(read_all(daemon, "p"), "image").shape == (12, 4)


def test_time_and_memory_are_shown(tmp_path, labels):
    pipelines = {"p": labels(step("slow", seconds=0.02), epochs="forever")}
    config, metrics = write_config(tmp_path, pipelines, python=PYTHON, threads=2), free_port()
    with running(config, metrics=metrics) as daemon, connect(daemon, "p") as batches:
        wait_until(lambda: next(batches) and "mostly wait for your functions" in http_get(metrics, "/"))
        shown = r"2 Python workers in \d+(\.\d+)? MiB, after .* of CPU time"
        assert re.search(shown, run("status", "--address", daemon.address).stdout)
        assert re.search(shown, http_get(metrics, "/"))
        assert metric(metrics, "infeedd_python_workers") == 2
        assert metric(metrics, "infeedd_python_resident_bytes") > 20 << 20
        used = metric(metrics, "infeedd_stage_seconds_total", stage="python")
        assert 0 < used < metric(metrics, "infeedd_python_wait_seconds_total")

    report = json.loads(run("bench", "-c", config, "p", "--seconds", 0.1, "--json").stdout)
    assert report["cpu_us_per_image"] > report["stage_us_per_image"]["python"] > 0
    assert report["python_resident_bytes"] > report["python_workers"] * 10 << 20 > 0
