"""`make test-upgrade`: a released daemon is replaced by this build under a running client."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

import releases
from releases import RELEASES
from support import PATIENCE_S, PROGRAM, ROOT, accepts, wait_until

pytestmark = [
    pytest.mark.parametrize("release", RELEASES, ids=str),
    pytest.mark.filterwarnings("ignore::infeedd.StreamWarning"),
]

# It reads more batches than a client asks for ahead, so that the last ones must come from the new daemon.
TRAINER = """
import itertools, json, sys, warnings
import infeedd, releases

address, transport, *names = sys.argv[1:]
warnings.simplefilter("ignore", infeedd.StreamWarning)

def start(name):
    iterator = infeedd.Iterator(name, address, epochs="forever", transport=transport, timeout=60)
    return iterator, iterator.opened, next(iterator)

def finish(iterator, opened, first):
    with iterator:
        summary = releases.summarize(iterator, [first, *itertools.islice(iterator, 39)])
    return {**summary, "reconnected": iterator.opened is not opened}

print(json.dumps({name: finish(*start(name)) for name in names}))
started = {name: start(name) for name in names}
print(infeedd.__file__)
input()
print(json.dumps({name: finish(*each) for name, each in started.items()}))
"""


@contextlib.contextmanager
def serve(program, config, socket_path):
    command = [program, "serve", "-c", config, "--listen", f"unix:{socket_path}", "--metrics", "off"]
    command += ["--set", "drain_timeout=0", "--set", f"cache_folder={config.parent / 'cache'}"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: accepts(socket_path) or process.poll() is not None)
            yield
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("client_version", ["released", "current"])
def test_a_running_client_goes_on_across_an_upgrade(
    release, client_version, transport, tmp_path, socket_path
):
    names = release.config["x-states"]
    client = release.unpacked("client") if client_version == "released" else ROOT / "client"
    config = release.write_data(tmp_path)
    with contextlib.ExitStack() as leftovers:
        with serve(release.unpacked("build/infeedd"), config, socket_path):
            trainer = leftovers.enter_context(
                subprocess.Popen(
                    [sys.executable, "-u", "-c", TRAINER, f"unix:{socket_path}", transport, *names],
                    env={**os.environ, "PYTHONPATH": f"{client}:{releases.HERE}"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            leftovers.callback(trainer.kill)
            undisturbed = json.loads(trainer.stdout.readline())
            assert trainer.stdout.readline() == f"{client}/infeedd/__init__.py\n"
        with serve(PROGRAM, config, socket_path):
            output, _ = trainer.communicate("\n", PATIENCE_S)
    assert list(undisturbed) == names
    assert json.loads(output) == {name: {**each, "reconnected": True} for name, each in undisturbed.items()}


def test_the_cache_folder_of_a_release_is_used_as_it_is(release, tmp_path, socket_path):
    def stored():
        files = [*tmp_path.glob("cache/**/index"), *tmp_path.glob("cache/**/*.unpacked")]
        return {path: (path.stat().st_ino, path.read_bytes()) for path in files}

    config = release.write_data(tmp_path)
    with serve(release.unpacked("build/infeedd"), config, socket_path):
        before = stored()
    assert {path.suffix for path in before} == {"", ".unpacked"}
    with serve(PROGRAM, config, socket_path):
        assert releases.read_all(release, f"unix:{socket_path}") == release.recorded("batches")
    assert stored() == before
