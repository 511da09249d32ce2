"""What pip makes of the repository's root. wheel_on_bare_system.py tries it on an older system."""

import json
import os
import platform
import re
import shlex
import shutil
import sys
import sysconfig
import venv
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import support
import wheel_job
from machine import attempt, output

PIP = [sys.executable, "-m", "pip"]


def clone(folder, **added_lines):
    """The URL of a repository with the working tree's files."""
    for name in output("git", "-C", support.ROOT, "ls-files", "-z").split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(support.ROOT / name, folder / name)
    with (folder / "tools/packages.txt").open("a") as packages:
        packages.writelines(f"{group} {names}\n" for group, names in added_lines.items())
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        output(*git, *step)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A virtual environment with infeedd from a git URL. Its dependencies are this environment's."""
    folder = tmp_path_factory.mktemp("wheel")
    # This make takes the program under test as built, since compiling another would take minutes.
    program = Path(support.PROGRAM).resolve()
    make = [shutil.which("make"), f"BUILD={program.parent}", f"--old-file={program}"]
    make.append(f"--old-file={program.parent}/packages-wheel")
    (folder / "make").write_text(f'#!/bin/sh\nexec {shlex.join(make)} "$@"\n')
    (folder / "make").chmod(0o755)

    path = folder / "a venv"
    venv.create(path, symlinks=True)
    install = [*PIP, "--python", path / "bin/python", "install", "--no-deps", "--no-index"]
    settings = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(folder)}
    output(*install, clone(folder / "repository"), env=settings, timeout=300)
    (site_of(path) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return path


def site_of(environment):
    (site,) = environment.glob("lib/python*/site-packages")
    return site


@pytest.fixture(params=["host's glibc", "carried glibc"])
def variables(request):
    """The launcher takes the carried glibc when getconf does not vouch for the host's."""
    return {"PATH": "/usr/bin:/bin" if request.param == "host's glibc" else "/nowhere", "LANG": "C.UTF-8"}


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
def test_a_job_finds_the_program_and_the_hosts_certificates(
    environment, variables, bundle, own_mounts, tmp_path
):
    with wheel_job.serving_photos(tmp_path) as job:
        etc = support.write_files(tmp_path / "etc", {bundle: job.authority})
        with_etc = [*own_mounts, "sh", "-ec", 'mount --bind "$0" /etc; exec env -i "$@"', etc]
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [environment / "bin/python", "-c", wheel_job.SCRIPT, json.dumps(job.pipeline)]
        assert output(*with_etc, *settings, *command, cwd=tmp_path) == f"{job.digest}\n"


def test_the_users_functions_run_in_the_users_python(environment, variables, tmp_path):
    support.write_files(tmp_path, wheel_job.FUNCTION_FILES)
    assert output(environment / "bin/python", "job.py", env=variables, cwd=tmp_path) == wheel_job.ALL_RAN


def test_the_command_becomes_the_daemon_and_changes_only_the_path(
    environment, variables, monkeypatch, tmp_path
):
    monkeypatch.setattr(support, "PROGRAM", environment / "bin/infeedd")
    config = support.write_config(tmp_path, {"p": support.pipeline(support.synthetic())})
    socket = tmp_path / "socket"
    variables["PWD"] = str(tmp_path)
    arguments = ["-c", config, "--listen", f"unix:{socket}", "--metrics", "off"]
    # It must also end with status 0 on SIGTERM.
    with support.serving_by_hand(*arguments, ready_at=socket, env=variables, cwd=tmp_path) as daemon:
        process = Path(f"/proc/{daemon.pid}")
        assert (process / "comm").read_text() == "infeedd\n"
        expected = {**variables, "PATH": f"{environment}/bin:{variables['PATH']}"}
        assert set((process / "environ").read_text().split("\0")[:-1]) == {
            f"{name}={value}" for name, value in expected.items()
        }
        loaded = set(re.findall(r" (/.*\.so[.\d]*)$", (process / "maps").read_text(), re.MULTILINE))
    from_host = {path for path in loaded if not Path(path).is_relative_to(environment)}
    assert len(loaded) > 20
    if variables["PATH"] == "/nowhere":
        assert not from_host
    else:
        assert owners(Path(path).name for path in from_host) == {"libc6"}


def owners(libraries):
    """The packages that hold the system's libraries of these names."""
    folder = f"lib/{platform.machine()}-linux-gnu"
    paths = [f"{start}/{folder}/{name}" for name in libraries for start in ("", "/usr")]
    return set(
        re.findall(r"^([^:\s]+):\w+: /", attempt("dpkg-query", "--search", *paths).stdout, re.MULTILINE)
    )


def test_each_librarys_licence_is_carried(environment):
    (licences,) = site_of(environment).glob("infeedd-*.dist-info/licenses")
    packages = owners(path.name for path in site_of(environment).glob("infeedd_program/*/lib*"))
    assert {"libc6", "libcurl4"} <= packages
    for package in packages:
        assert (licences / package / "copyright").stat().st_size
        assert f"\n{package}: " in (licences / "SOURCES").read_text()
    assert (licences / "common-licenses/LGPL-2.1").exists()


def test_it_asks_for_what_the_client_alone_asks_for(environment, tmp_path):
    shutil.copytree(
        support.ROOT / "client", tmp_path / "client", ignore=shutil.ignore_patterns("build", ".*")
    )
    output(*PIP, "install", "--no-deps", "--target", tmp_path / "site", tmp_path / "client", timeout=300)
    assert not (tmp_path / "site/infeedd_program").exists()
    alone, whole = (
        Distribution.at(*site.glob("infeedd-*.dist-info"))
        for site in (tmp_path / "site", site_of(environment))
    )
    assert set(map(Requirement, whole.requires)) == set(map(Requirement, alone.requires))
    for key in ("Name", "Version", "Requires-Python"):
        assert whole.metadata[key] == alone.metadata[key]


def test_missing_system_packages_are_named_in_one_command(tmp_path):
    source = clone(tmp_path / "repository", build="libabsent-dev", wheel="absent-tool")
    result = attempt(*PIP, "install", "--no-deps", "--no-index", "--target", tmp_path / "site", source)
    assert result.returncode != 0
    assert "apt-get install --yes libabsent-dev absent-tool\n" in result.stdout
