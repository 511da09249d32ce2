"""The wheel on a system older than the one that built it. `make test-wheel` makes that system."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import support
import wheel_job
from machine import attempt, output

ROOT = Path(os.environ["BARE_SYSTEM"])
HOME = "/home/user"
NOBODY = 65534
ENTER = """
root=$1 authority=$2; shift 2
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
[ -z "$authority" ] || mount --bind "$authority" "$root/etc/ssl/certs/ca-certificates.crt"
exec chroot --userspec=65534:65534 "$root" /usr/bin/env -i PATH=/usr/bin:/bin HOME=/home/user "$@"
"""


def inside(*command, authority=""):
    return ["unshare", "--mount", "sh", "-ec", ENTER, "sh", ROOT, authority, *command]


@pytest.fixture(scope="module", autouse=True)
def _installed():
    home = ROOT / HOME.lstrip("/")
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    output(*inside("/opt/python/bin/python", "-m", "venv", HOME))
    for wanted in ("pip==22.0.2", "infeedd"):
        pip = [f"{HOME}/bin/python", "-m", "pip", "install", "--no-index", "--find-links", "/wheels"]
        output(*inside(*pip, wanted), timeout=300)


def test_the_system_is_old_and_bare():
    assert output(*inside("getconf", "GNU_LIBC_VERSION")) == "glibc 2.31\n"
    assert output(*inside("id", "-u")) == f"{NOBODY}\n"
    assert not [*ROOT.glob("usr/bin/*cc"), *ROOT.glob("usr/lib/*/libcurl*"), *ROOT.glob("usr/lib/*/libgrpc*")]


def test_building_here_prints_the_command_that_installs_what_is_missing():
    source = ROOT / HOME.lstrip("/") / "source"
    for folder in ("packaging", "tools"):
        shutil.copytree(support.ROOT / folder, source / folder)
    shutil.copy(support.ROOT / "pyproject.toml", source)
    result = attempt(*inside(f"{HOME}/bin/python", "-m", "pip", "install", "--no-index", f"{HOME}/source"))
    assert result.returncode != 0
    assert re.search(r"sudo apt-get install --yes gcc .* libgrpc-dev .* patchelf\n", result.stdout)


def test_the_command_runs():
    expected = output(os.environ["INFEEDD_BIN"], "--version")
    assert output(*inside(f"{HOME}/bin/infeedd", "--version")) == expected


def test_a_job_reads_from_a_server_only_if_the_host_trusts_it(tmp_path):
    with wheel_job.serving_photos(tmp_path) as job:
        command = [f"{HOME}/bin/python", "-c", wheel_job.SCRIPT, json.dumps(job.pipeline)]
        assert "certificate problem" in attempt(*inside(*command)).stdout
        (tmp_path / "authority.pem").write_bytes(job.authority)
        assert output(*inside(*command, authority=tmp_path / "authority.pem")) == f"{job.digest}\n"


def test_the_users_functions_run_in_the_users_python():
    support.write_files(ROOT / HOME.lstrip("/") / "job", wheel_job.FUNCTION_FILES)
    command = ["env", "--chdir", f"{HOME}/job", f"{HOME}/bin/python", "job.py"]
    assert output(*inside(*command)) == wheel_job.ALL_RAN
