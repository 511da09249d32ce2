"""The package's unit under a real systemd."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import support
from support import wait_until

CONFIG = "/etc/infeedd/infeedd.yaml"
# Prints a batch's first id for each line that it is given.
TRAINER = """
import sys, infeedd
with infeedd.Iterator(sys.argv[1], transport="shm") as batches:
    for line in sys.stdin:
        print(next(batches)["_id"][0], flush=True)
"""
DIGEST = """
import sys, infeedd, support
print(support.digest(infeedd.Iterator(sys.argv[1], transport="shm", timeout=0)))
"""
FIRST_VALUE = """
import sys, infeedd
with infeedd.Iterator(sys.argv[1], timeout=0) as batches:
    print(next(batches)["image"][0])
"""


@pytest.fixture
def host(machine, package):
    machine.boot()
    machine.dpkg("--install", package)
    assert machine.systemctl("start") == 0, machine.log()
    return machine


def configure(host, pipelines, **settings):
    host.write(CONFIG, yaml.safe_dump({**settings, "pipelines": pipelines}))


def start_trainer(host, name):
    process = host.start(sys.executable, "-c", TRAINER, name, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def step():
        print(file=process.stdin, flush=True)
        return int(process.stdout.readline())

    return step


def may_connect(host, group):
    as_member = ["setpriv", "--reuid=nobody", "--regid=nogroup", f"--groups={group}"]
    return host.attempt(*as_member, "/usr/bin/infeedd", "status").returncode == 0


def test_installing_starts_it_confined_and_removing_stops_it(machine, package):
    machine.boot()
    machine.dpkg("--install", package)
    assert machine.show("ActiveState") == "active"
    assert machine.show("StatusText").startswith("Serving 0 streams")
    status = machine.output("cat", f"/proc/{machine.show('MainPID')}/status")
    user = machine.output("id", "-u", "infeedd").strip()
    support.assert_mentions(
        status, f"Uid:\t{user}\t", "Seccomp:\t2", "NoNewPrivs:\t1", "CapBnd:\t" + "0" * 16
    )
    assert machine.output("stat", "-c", "%U", "/var/cache/infeedd") == "infeedd\n"
    mounts = machine.output(
        "findmnt", "--task", machine.show("MainPID"), "--options", "ro", "--raw", "-o", "TARGET"
    )
    assert {"/", "/home", "/mnt"} <= set(mounts.split())
    assert start_trainer(machine, "synthetic")() == 0

    machine.dpkg("--remove", "infeedd")
    assert "stopping on SIGTERM" in machine.log()
    assert not machine.path("/run/infeedd/infeedd.sock").exists()


@pytest.mark.parametrize("folder", ["/home/someone/photos", "/mnt/photos"])
def test_io_uring_and_shared_memory_work_under_the_filter(host, folder, tmp_path):
    files = {f"{i % 2}/{i}.jpg": support.encoded(support.picture(i, 90, 70)) for i in range(20)}
    support.write_files(host.path(folder), files)
    host.output("chmod", "-R", "a+rX", folder)

    def pipelines(path):
        return {"train": support.pipeline(support.folder(path), support.TRAIN_TRANSFORMS)}

    metrics = support.free_port()
    with support.serving(pipelines(support.write_files(tmp_path, files)), metrics=metrics) as unconfined:
        expected = support.digest(support.read_all(unconfined, "train"))
        if 'io="uring"' not in support.http_get(metrics, "/metrics"):
            pytest.skip("io_uring does not work here even without the unit")

    configure(host, pipelines(folder), io="uring")
    assert host.systemctl("restart") == 0, host.log()
    assert "uring reads" in host.log().splitlines()[-1]
    helpers = f"PYTHONPATH={support.ROOT}/client:{support.ROOT}/tests/e2e"
    assert host.output("env", helpers, sys.executable, "-c", DIGEST, "train").strip() == expected


def test_python_workers_run_confined_follow_a_reload_and_end_with_the_service(host):
    # This interpreter may lie in a home folder that the service's user cannot enter.
    for folder, name in (sys.base_prefix, "python"), (Path(np.__file__).parents[1], "packages"):
        host.output("mount", "--mkdir", "--bind", "-o", "ro", folder, f"/mnt/{name}")
    host.override("Environment=LD_LIBRARY_PATH=/mnt/python/lib PYTHONPATH=/mnt/packages")

    def serve(number):
        host.write("/etc/infeedd/own.py", f"def f(label, rng): return {number}")
        assert host.systemctl("reload") == 0, host.log()

    def served():
        return host.attempt(sys.executable, "-c", FIRST_VALUE, "train").stdout.strip()

    def workers():
        return host.output("sh", "-c", f"cat /proc/{host.show('MainPID')}/task/*/children").split()

    assert host.systemctl("restart") == 0, host.log()
    pipelines = {"train": support.pipeline(support.synthetic(), [{"python": "own:f"}], feature="label")}
    configure(
        host, pipelines, python={"executable": f"/mnt/python/bin/{Path(sys.executable).resolve().name}"}
    )
    for number in 1, 2:
        wait_until(lambda: host.show("ActiveState") == "active")
        serve(number)
        wait_until(lambda number=number: served() == str(number))
    worker = workers()[-1]
    support.assert_mentions(host.output("cat", f"/proc/{worker}/status"), "Seccomp:\t2", "NoNewPrivs:\t1")
    assert host.systemctl("stop") == 0
    assert host.show("Result") == "success"
    assert not host.path(f"/proc/{worker}").exists()


def test_only_the_group_may_connect(host):
    assert may_connect(host, "infeedd")
    assert not may_connect(host, "users")

    configure(host, {"train": support.pipeline(support.synthetic())}, socket_group="users")
    host.override("SupplementaryGroups=users")
    assert host.systemctl("restart") == 0, host.log()
    assert may_connect(host, "users")
    assert not may_connect(host, "infeedd")


def test_reload_takes_a_good_file_and_fails_on_a_bad_one(host):
    process = host.show("MainPID")
    step = start_trainer(host, "synthetic")
    assert step() == 0
    configure(host, {"fresh": support.pipeline(support.synthetic())})
    assert host.systemctl("reload") == 0
    wait_until(lambda: "fresh" in host.output("/usr/bin/infeedd", "status"))

    configure(host, {"broken": support.pipeline(support.synthetic(), bach_size=4)})
    wait_until(lambda: host.show("ActiveState") == "active")
    assert host.systemctl("reload") != 0
    assert "bach_size" in host.log()
    assert (host.show("ActiveState"), host.show("MainPID")) == ("active", process)
    assert step() == 128
    assert start_trainer(host, "fresh")() == 0


def test_the_watchdog_replaces_a_hung_daemon_and_the_trainer_goes_on(host):
    host.override("WatchdogSec=3", "WatchdogSignal=SIGKILL")
    assert host.systemctl("restart") == 0
    pings = set()
    wait_until(lambda: pings.add(host.show("WatchdogTimestampMonotonic")) or len(pings) > 5)
    step = start_trainer(host, "synthetic")
    assert step() == 0
    assert host.show("NRestarts") == "0"
    folder = host.path("/run/infeedd").stat().st_ino

    host.output("sh", "-c", f"kill -STOP {host.show('MainPID')}")
    wait_until(lambda: (host.show("NRestarts"), host.show("ActiveState")) == ("1", "active"))
    assert [step() for _ in range(12)] == [128 * i for i in range(1, 13)]
    assert host.path("/run/infeedd").stat().st_ino == folder


def test_stop_is_clean_and_a_bad_file_is_not_retried(host):
    assert host.systemctl("stop") == 0
    assert [host.show(name) for name in ("ActiveState", "Result")] == ["inactive", "success"]

    host.write(CONFIG, "pipelines: [")
    assert host.systemctl("start") != 0
    assert [host.show(name) for name in ("SubState", "ExecMainStatus", "NRestarts")] == ["failed", "2", "0"]
