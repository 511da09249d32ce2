"""Reads a release's pipelines. Recording and testing both use this, so they cannot differ in method."""

import contextlib
import gzip
import hashlib
import itertools
import json
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

import infeedd

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MAX_BATCHES = 12
INDEX_FILES = ".infeedd-*.index"
# An index file is valid only for data with the modification times that it was built from.
MODIFIED_S = 1_700_000_000
DESCRIPTION = [
    "pipeline_hash",
    "dataset_fingerprint",
    "order",
    "seed",
    "epochs",
    "batch_size",
    "sample_count",
    "epoch_size",
    "steps_per_epoch",
    "step_count",
]


@dataclass(frozen=True)
class Release:
    """A folder of tests/release that is named after a released commit."""

    commit: str

    def __str__(self):
        return self.commit

    @property
    def folder(self):
        return HERE / self.commit

    @cached_property
    def config(self):
        return yaml.safe_load((self.folder / "pipelines.yaml").read_text())

    def recorded(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def names(self, kind):
        return set((self.folder / "names" / f"{kind}.txt").read_text().splitlines())

    def unpacked(self, name):
        """A path in the commit's own tree, which release.mk unpacks and builds."""
        path = Path(os.environ.get("INFEEDD_RELEASES") or ROOT / "build-releases") / self.commit / name
        assert path.exists(), f"{path} is missing: run `make released-sources` or `make released-programs`"
        return path

    def write_data(self, folder):
        """Copies the inputs and the configuration to `folder`, and returns the configuration's path."""
        inputs = HERE / "inputs"
        for path in filter(Path.is_file, inputs.rglob("*")):
            copy, content = folder / path.relative_to(inputs), path.read_bytes()
            if copy.suffix == ".stored-gz":
                copy, content = copy.with_suffix(""), gzip.decompress(content)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            os.utime(copy, (MODIFIED_S, MODIFIED_S))
        config = folder / "pipelines.yaml"
        config.write_bytes((self.folder / config.name).read_bytes())
        return config

    def reads(self):
        """By a label: a pipeline, and Iterator's arguments."""
        return {
            f"{name} {json.dumps(options)}".removesuffix(" {}").replace('"', ""): (name, options)
            for name in self.config["pipelines"]
            for options in [{}, *self.config["x-reads"].get(name, [])]
        }


RELEASES = [Release(path.parent.name) for path in sorted(HERE.glob("*/pipelines.yaml"))]
assert RELEASES


def summarize(iterator, batches):
    """What the stream says of itself, and a digest for each field, so that a difference names its field."""
    summary = {name: getattr(iterator.opened, name) for name in DESCRIPTION}
    summary |= {"classes": " ".join(iterator.classes), "batches": len(batches)}
    summary["fields"] = " ".join(iterator.element_spec)
    summary["first ids"] = " ".join(map(str, batches[0]["_id"].ravel()[:16]))
    for name, spec in iterator.element_spec.items():
        digest = hashlib.sha256(b"".join(batch[name].tobytes() for batch in batches)).hexdigest()[:16]
        restore = f"{list(spec.restore_shape)} by {list(spec.restore_permutation)}"
        summary[f"field {name}"] = f"{digest} {spec.dtype}{list(spec.shape)} {spec.layout}, restore {restore}"
    return summary


def read(address, pipeline, **options):
    """A summary of the first batches. A stream that stops at a bad sample has fewer, and says so."""
    batches, ending = [], {"error": "DataLossError"}
    with infeedd.Iterator(pipeline, address, timeout=0, **options) as iterator:
        with contextlib.suppress(infeedd.DataLossError):
            batches.extend(itertools.islice(iterator, MAX_BATCHES))
            ending = {}
        return summarize(iterator, batches) | ending


def read_all(release, address):
    """Every read, over each transport in turn."""
    transports = itertools.cycle(["shm", "grpc"])
    # Much of a short read is spent waiting for its stream to open and close.
    with ThreadPoolExecutor(4) as threads:
        started = {
            label: threads.submit(read, address, name, transport=next(transports), **options)
            for label, (name, options) in release.reads().items()
        }
    return {label: future.result() for label, future in started.items()}


def resume(address, pipeline, state):
    """Where a state goes on to, with the batch size that it was saved with and with another."""
    return {
        "same batch size": read(address, pipeline, state=state),
        "batch size 12": read(address, pipeline, state=state, batch_size=12),
    }


# usage: releases.py COMMIT ADDRESS. Lets a test read with another version of the client.
if __name__ == "__main__":
    commit, address = sys.argv[1:]
    warnings.simplefilter("ignore", infeedd.StreamWarning)
    batches = read_all(Release(commit), address)
    json.dump({"client": infeedd.__file__, "batches": batches}, sys.stdout)
