"""infeedd.Daemon, and the demo that is built on it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import infeedd
from support import (
    PATIENCE_S,
    ROOT,
    assert_mentions,
    encoded,
    folder,
    is_running,
    picture,
    pipeline,
    python,
    served_batches,
    serving,
    synthetic,
    wait_until,
    write_config,
    write_files,
)


def demo(*arguments):
    command = [sys.executable, ROOT / "tools" / "demo.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def test_dict_paths_start_at_the_current_folder(tmp_path, monkeypatch):
    write_files(tmp_path, {"photos 📷/1.jpg": encoded(picture(0, 8, 8))})
    monkeypatch.chdir(tmp_path)
    assert (
        served_batches(pipeline(folder("photos 📷"), ["decode_image", {"center_crop": 4}]))[0]["_valid"].sum()
        == 1
    )


@pytest.mark.parametrize("name", ["a,b", "a#b", "long" * 25])
def test_a_temporary_folder_that_cannot_hold_a_socket_is_named(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    with pytest.raises(infeedd.DaemonError, match=f"{name}; set TMPDIR"):
        infeedd.Daemon({"pipelines": {}})
    assert not list((tmp_path / name).iterdir())


def test_a_socket_path_with_a_comma_is_refused(tmp_path, monkeypatch):
    (tmp_path / "a,b").mkdir()
    monkeypatch.chdir(tmp_path / "a,b")
    with pytest.raises(infeedd.InvalidArgumentError, match="cannot have a comma"):
        infeedd.Iterator("p", "unix:socket", timeout=1)


def test_has_its_own_session_and_leaves_nothing_behind():
    with serving({"p": pipeline(synthetic())}) as daemon:
        assert os.getsid(daemon.pid) == daemon.pid
    assert not is_running(daemon.pid)
    assert not Path(daemon.address.removeprefix("unix:")).parent.exists()


def test_dies_with_a_killed_parent(tmp_path):
    script = "import infeedd, sys; d = infeedd.Daemon(sys.argv[1]); print(d.pid, d.address); sys.stdin.read()"
    with python(script, write_config(tmp_path, {"p": pipeline(synthetic())})) as parent:
        pid, address = parent.stdout.readline().split()
        assert is_running(pid)
    wait_until(lambda: not is_running(pid))
    shutil.rmtree(Path(address.removeprefix("unix:")).parent)


def test_failure_to_start_carries_the_daemons_message():
    with pytest.raises(infeedd.DaemonError) as failure:
        infeedd.Daemon({"pipelines": {"p": pipeline(synthetic(), shufle=True)}})
    assert_mentions(failure.value, "shufle", "shuffle")


def test_missing_program(tmp_path, monkeypatch):
    monkeypatch.setenv("INFEEDD_BIN", str(tmp_path / "absent"))
    with pytest.raises(infeedd.DaemonError) as failure:
        infeedd.Daemon({})
    assert_mentions(failure.value, "absent", "INFEEDD_BIN")


def test_demo_prints_shapes_and_rate():
    result = demo()
    assert result.returncode == 0, result.stderr
    assert_mentions(result.stdout, "4 classes", "bfloat16", "(112, 112, 12, 128)", "images/s")


@pytest.mark.parametrize(
    "files", [{}, {"notes.txt": b""}, {"a/broken.jpg": b"?"}], ids=["absent", "empty", "broken"]
)
def test_demo_explains_a_bad_folder(tmp_path, files):
    result = demo(write_files(tmp_path / "holiday", files))
    assert result.returncode == 1
    assert_mentions(result.stderr, "holiday")
    assert "Traceback" not in result.stderr
