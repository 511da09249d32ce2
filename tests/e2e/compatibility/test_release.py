"""Every build gives the batches of every release, and opens what they stored. See tests/release."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest

import releases
from releases import RELEASES
from support import PATIENCE_S, run, running

pytestmark = pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def each_recorded(name):
    cases = [(release, label, case) for release in RELEASES for label, case in release.recorded(name).items()]
    assert cases
    ids = [f"{release} {label}" for release, label, _ in cases]
    return pytest.mark.parametrize(("release", "label", "recorded"), cases, ids=ids)


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    """By release: this build, serving that release's pipelines."""
    with contextlib.ExitStack() as daemons:
        configs = {release: release.write_data(tmp_path_factory.mktemp("release")) for release in RELEASES}
        yield {release: daemons.enter_context(running(config)).address for release, config in configs.items()}


@each_recorded("batches")
def test_same_bytes_and_pipeline_hash(addresses, release, label, recorded):
    pipeline, options = release.reads()[label]
    assert releases.read(addresses[release], pipeline, **options) == recorded


@each_recorded("states")
def test_a_saved_state_goes_on_to_the_same_samples(addresses, release, label, recorded):
    assert releases.resume(addresses[release], label, recorded["state"]) == recorded["goes on to"]


def index_files(folder):
    """An index that is built again replaces the file, and so has another inode."""
    return {path: (path.stat().st_ino, path.read_bytes()) for path in folder.rglob(releases.INDEX_FILES)}


@each_release
def test_index_files_are_used_as_they_are(release, tmp_path):
    config = release.write_data(tmp_path)
    shutil.copytree(release.folder / "indexes", tmp_path, dirs_exist_ok=True)
    before = index_files(tmp_path)
    assert before
    with running(config, threads=1, cpu="scalar", io="pread") as daemon:
        assert releases.read_all(release, daemon.address) == release.recorded("batches")
    assert index_files(tmp_path) == before

    # The comparison above would have seen an index that was refused.
    for path in {path for index in before for path in index.parent.iterdir()}:
        path.touch()
    assert run("check", "-c", config).returncode == 0
    after = index_files(tmp_path)
    assert all(after[path] != before[path] for path in before)


@each_release
def test_the_released_client_reads_from_this_daemon(addresses, release):
    client = release.unpacked("client")
    output = subprocess.run(
        [sys.executable, releases.__file__, release.commit, addresses[release]],
        env={**os.environ, "PYTHONPATH": str(client)},
        stdout=subprocess.PIPE,
        timeout=PATIENCE_S,
        check=True,
    ).stdout
    assert json.loads(output) == {
        "client": str(client / "infeedd" / "__init__.py"),
        "batches": release.recorded("batches"),
    }
