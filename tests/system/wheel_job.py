"""A user's first jobs, for each place where the wheel is installed: HTTPS reads, and their own functions."""

import contextlib
import hashlib
import tarfile
from typing import NamedTuple

import trustme

import support
from store import Store

SCRIPT = """
import hashlib, json, sys, infeedd
with infeedd.load({"pipelines": {"train": json.loads(sys.argv[1])}}) as batches:
    print(hashlib.sha256(b"".join(batch["image"].tobytes() for batch in batches)).hexdigest())
"""

_MODULE = """
import os, pathlib, ssl, sys, zlib  # The wheel has its own copies of the libraries behind the last two.

def invert(image, rng):
    assert pathlib.Path(sys.prefix) == pathlib.Path(os.environ["USERS_PREFIX"]), sys.prefix
    assert not [name for name in os.environ if name.startswith("LD_")]
    assert "infeedd_program" not in pathlib.Path("/proc/self/maps").read_text()
    return 255 - image
"""
_FILE = """
pipelines:
  train:
    source: {format: synthetic, count: 8, size: [8, 8]}
    batch_size: 8
    fields: {image: {transforms: [{python: "augment:invert"}]}}
"""
_JOB = """
import os, subprocess, sys, augment, infeedd
os.environ["USERS_PREFIX"] = sys.prefix

def images(config):
    with infeedd.load(config) as batches:
        return next(batches)["image"].copy()

def with_steps(*steps):
    source = infeedd.sources.synthetic(count=8, size=[8, 8])
    return infeedd.Pipeline(source=source, batch_size=8, fields={"image": list(steps)})

inverted = 255 - images(with_steps())
print("module", (images(with_steps(augment.invert)) == inverted).all())
halved = images(with_steps(lambda image, rng: augment.invert(image, rng) // 2))
print("lambda", (halved == inverted // 2).all())
print("file", (images("train.yaml") == inverted).all())
command = [f"{sys.prefix}/bin/infeedd", "check", "-c", "train.yaml"]
print("command", subprocess.call(command, stdout=subprocess.DEVNULL) == 0)
"""
FUNCTION_FILES = {"augment.py": _MODULE.encode(), "train.yaml": _FILE.encode(), "job.py": _JOB.encode()}
ALL_RAN = "module True\nlambda True\nfile True\ncommand True\n"
"""What job.py must print."""


class Job(NamedTuple):
    pipeline: dict
    authority: bytes
    """What the host must trust."""
    digest: str
    """What SCRIPT must print, from the program that was never in a wheel."""


def train(path):
    source = {"format": "webdataset", "path": str(path)}
    return support.pipeline(source, support.TRAIN_TRANSFORMS, feature="jpg", shuffle=True)


@contextlib.contextmanager
def serving_photos(folder):
    files = {f"{i}.jpg": support.encoded(support.picture(i, 300, 260)) for i in range(16)}
    support.write_files(folder, files)
    with tarfile.open(folder / "photos.tar", "w") as archive:
        for name in files:
            archive.add(folder / name, name)
    with support.serving({"train": train(folder / "photos.tar")}) as daemon:
        images = support.joined(support.read_all(daemon, "train"), "image")
    assert images.size == len(files) * 224 * 224 * 3
    authority = trustme.CA()
    with Store(folder, authority.issue_cert("127.0.0.1")) as store:
        digest = hashlib.sha256(images.tobytes()).hexdigest()
        yield Job(train(f"{store.url}/web/photos.tar"), authority.cert_pem.bytes(), digest)
