"""What `make install` and the package put on a machine."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import support
from machine import attempt, output

PIP = [sys.executable, "-m", "pip", "--quiet"]
JOB = """
import hashlib, infeedd
with infeedd.Daemon("config.yaml") as daemon:
    images = b"".join(batch["image"].tobytes() for batch in infeedd.Iterator("train", daemon.address))
print(infeedd.__file__, hashlib.sha256(images).hexdigest())
"""


def install(*settings):
    build = os.path.relpath(Path(support.PROGRAM).parent, support.ROOT)
    # The program under test is installed as it is, whatever flags it was built with.
    output("make", "-C", support.ROOT, f"BUILD={build}", f"--old-file={build}/infeedd", "install", *settings)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    install(f"PREFIX={path}", f"SYSCONFDIR={path}/etc")
    return path


@pytest.fixture(params=["wheel", "git"])
def client(request, tmp_path):
    """A folder that holds the installed client. Its dependencies are this environment's."""
    repository = tmp_path / "repository"
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__", ".*")
    shutil.copytree(support.ROOT / "client", repository / "client", ignore=leftovers)
    if request.param == "wheel":
        output(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository / "client")
        (source,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Client"]):
            output(*git, *step)
        source = f"git+{repository.as_uri()}#subdirectory=client"
    output(*PIP, "install", "--no-deps", "--target", tmp_path / "site", source)
    return tmp_path / "site"


def test_the_installed_program_and_client_run_the_main_job(prefix, client, tmp_path):
    files = {f"{i % 2}/{i}.jpg": support.encoded(support.picture(i, 300, 260)) for i in range(16)}
    source = support.folder(support.write_files(tmp_path / "photos", files))
    train = support.pipeline(source, support.TRAIN_TRANSFORMS, shuffle=True)
    with support.running(support.write_config(tmp_path, {"train": train})) as daemon:
        images = support.joined(support.read_all(daemon, "train"), "image")

    environment = {"PATH": str(prefix / "bin"), "PYTHONPATH": str(client)}
    module, digest = output(sys.executable, "-c", JOB, cwd=tmp_path, env=environment, stderr=None).split()
    assert Path(module).is_relative_to(client)
    assert digest == hashlib.sha256(images.tobytes()).hexdigest()

    def files_of(folder):
        paths = support.paths_in(folder, "infeedd/**/*.py*")
        return {path.relative_to(folder) for path in paths if path.suffix != ".pyc"}

    assert files_of(client) == files_of(support.ROOT / "client")


def test_destdir_stays_out_of_the_files_and_an_edited_configuration_is_kept(tmp_path):
    install(f"DESTDIR={tmp_path}", "PREFIX=/opt/feed")
    config = tmp_path / "etc/infeedd/infeedd.yaml"
    config.write_text("edited")
    install(f"DESTDIR={tmp_path}", "PREFIX=/opt/feed")
    assert config.read_text() == "edited"
    unit = (tmp_path / "opt/feed/lib/systemd/system/infeedd.service").read_text()
    command = "/opt/feed/bin/infeedd serve -c /etc/infeedd/infeedd.yaml --set on_missing_data=wait"
    assert f"\nExecStart={command}\n" in unit
    assert (tmp_path / "opt/feed/share/infeedd/proto/infeedd/v1/infeed.proto").exists()


def test_the_man_page_is_well_formed_and_names_every_command(prefix):
    page = attempt("man", "--warnings", "-l", prefix / "share/man/man1/infeedd.1", stderr=subprocess.PIPE)
    assert (page.returncode, page.stderr) == (0, "")
    commands = re.findall(r"^  (\w+)  ", support.run("--help").stdout, re.MULTILINE)
    assert commands
    assert set(commands) <= set(re.findall(r"^ +(\w+) ", page.stdout, re.MULTILINE))


def test_systemd_finds_the_unit_sound_and_confined(prefix):
    unit = prefix / "lib/systemd/system/infeedd.service"
    environment = {**os.environ, "MANPATH": str(prefix / "share/man")}
    assert output("systemd-analyze", "verify", unit, env=environment) == ""
    report = attempt("systemd-analyze", "security", "--offline=true", unit).stdout
    if "unrecognized option" in report:
        pytest.skip("scoring a unit file needs systemd 250")
    assert float(re.search(r"exposure level for infeedd.service: ([\d.]+)", report)[1]) <= 2.0


def test_the_package_installs_upgrades_and_purges_where_no_systemd_runs(machine, package):
    config = machine.path("/etc/infeedd/infeedd.yaml")
    enabled = machine.path("/etc/systemd/system/multi-user.target.wants/infeedd.service")
    machine.dpkg("--install", package)
    assert "nologin" in machine.output("getent", "passwd", "infeedd")
    assert "pipeline synthetic" in machine.output(
        "/usr/bin/infeedd", "check", "-c", "/etc/infeedd/infeedd.yaml"
    )
    assert enabled.is_symlink()

    config.write_text("edited")
    enabled.unlink()
    machine.dpkg("--install", package)
    assert not enabled.is_symlink()
    machine.dpkg("--remove", "infeedd")
    assert config.read_text() == "edited"
    machine.dpkg("--purge", "infeedd")
    assert not config.parent.exists()
