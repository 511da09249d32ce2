"""usage: make record-release COMMIT=...

Records what a released commit's daemon and client do with tests/release/COMMIT/pipelines.yaml.
"""

import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import infeedd
import names
import python_names
import releases


def saved_state(address, pipeline):
    with infeedd.Iterator(pipeline, address, timeout=0) as iterator:
        next(iterator)
        state = iterator.get_state()
    return {"state": state, "goes on to": releases.resume(address, pipeline, state)}


def record_data(release, data):
    def write(name, content):
        (release.folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")

    config = release.write_data(data)
    with infeedd.Daemon(
        config, overrides={"cache_folder": str(data / "cache"), "log_level": "error"}
    ) as daemon:
        write("batches", releases.read_all(release, daemon.address))
        write("states", {name: saved_state(daemon.address, name) for name in release.config["x-states"]})
    for index in data.rglob(releases.INDEX_FILES):
        copy = release.folder / "indexes" / index.relative_to(data)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(index, copy)


def record_names(release):
    client = release.unpacked("client")
    lists = {kind: find() for kind, find in names.OF_THE_PROGRAM.items()}
    lists |= {"python": python_names.api(client), "import_paths": python_names.import_paths(client)}
    (release.folder / "names").mkdir(exist_ok=True)
    for kind, lines in lists.items():
        (release.folder / "names" / f"{kind}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    release = releases.Release(sys.argv[1])
    assert Path(infeedd.__file__).is_relative_to(release.unpacked("client")), (
        "this is not the released client"
    )
    warnings.simplefilter("ignore", infeedd.StreamWarning)
    with tempfile.TemporaryDirectory() as folder:
        record_data(release, Path(folder))
    record_names(release)
