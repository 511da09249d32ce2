"""Fixtures for every test folder."""

import os
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("support")

import infeedd  # noqa: E402
import support  # noqa: E402

os.environ["INFEEDD_BIN"] = support.PROGRAM
os.environ["PYTHONPATH"] = str(Path(infeedd.__file__).parents[1])
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
os.environ.pop("INFEEDD_ADDRESS", None)
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
# A test that forgets its own endpoint meets a closed port on loopback, never a cloud.
for name in ("STORAGE_EMULATOR_HOST", "AWS_ENDPOINT_URL", "GCE_METADATA_HOST"):
    os.environ[name] = "127.0.0.1:1"
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    os.environ["CACHE_DIRECTORY"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def socket_path():
    """Not under tmp_path, which can be too long for a Unix socket."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory) / "s"


@pytest.fixture(scope="session")
def own_mounts():
    """The start of a command whose mounts nobody else sees."""
    command = ["unshare", "--mount", *["--map-root-user"] * (os.getuid() != 0)]
    if subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("nothing can be mounted here")
    return command


@pytest.fixture(params=["shm", "grpc"])
def transport(request):
    return request.param


@pytest.fixture(scope="session")
def real_data():
    path = os.environ.get("INFEEDD_TEST_DATA")
    if not path:
        pytest.skip("INFEEDD_TEST_DATA does not name a folder of real files")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """24 JPEGs of many sizes and samplings, in two TFRecord files with ImageNet's keys."""
    sizes = [(61 + 23 * i, 330 - 11 * i) for i in range(24)]
    files = [support.encoded(support.picture(i, *size), subsampling=i % 3) for i, size in enumerate(sizes)]
    labels = [1 + i % 5 for i in range(24)]
    examples = list(map(support.imagenet_example, files, labels))
    directory = tmp_path_factory.mktemp("photos")
    support.write_tfrecord(directory / "train-0", examples[:10])
    support.write_tfrecord(directory / "train-1", examples[10:])
    return SimpleNamespace(files=files, labels=labels, source=support.tfrecord(directory / "train-*"))


@pytest.fixture(scope="session")
def real_photos(real_data, tmp_path_factory):
    files = [path.read_bytes() for path in support.paths_in(real_data, "imagenet256/*/*")]
    labels = list(range(1, len(files) + 1))
    path = tmp_path_factory.mktemp("real_photos") / "train-0"
    support.write_tfrecord(path, map(support.imagenet_example, files, labels))
    return SimpleNamespace(files=files, labels=labels, source=support.tfrecord(path))


@pytest.fixture(params=["photos", "real_photos"])
def any_photos(request):
    return request.getfixturevalue(request.param)
