"""Starting daemons, writing data and describing pipelines."""

import contextlib
import hashlib
import importlib
import io
import itertools
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

import infeedd
from tfrecords import write_tfrecord  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.path.abspath(os.environ.get("INFEEDD_BIN") or ROOT / "build" / "infeedd")
# Only bounds a test that has already failed. On a busy machine, importing TensorFlow alone can take a minute.
PATIENCE_S = 180
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
TRAIN_TRANSFORMS = [
    "decode_image",
    {"random_resized_crop": {"size": [224, 224]}},
    "random_flip",
    {"normalize": {"mean": MEAN, "std": STD}},
    {"cast": "bfloat16"},
    {"space_to_depth": {"block_size": 2}},
    {"transpose": "HWCN"},
]


class _TensorFlow:
    """Imports it on first use. That takes seconds, and every pytest worker loads every test file."""

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest asks these of everything in a test file.
            raise AttributeError(name)
        return getattr(importlib.import_module("tensorflow"), name)


tf = _TensorFlow()


def pipeline(source, transforms=(), *, feature="image", batch_size=8, **settings):
    """A pipeline with one field, `image`, unless `fields` is given."""
    image = {"from": feature, **({"transforms": list(transforms)} if transforms else {})}
    return {"source": source, "batch_size": batch_size, "fields": {"image": image}, **settings}


def synthetic(count=40, size=(8, 8), classes=10):
    return {"format": "synthetic", "count": count, "size": list(size), "classes": classes}


def folder(path):
    return {"format": "image_folder", "path": str(path)}


def tfrecord(path):
    return {"format": "tfrecord", "path": str(path)}


def write_config(directory, pipelines, **settings):
    path = directory / "config.yaml"
    path.write_text(yaml.safe_dump({**settings, "pipelines": pipelines}, sort_keys=False))
    return path


@contextlib.contextmanager
def running(config, **options):
    """A daemon that must exit with status 0 on SIGTERM, which is also how sanitizers get their say."""
    with infeedd.Daemon(config, **options) as daemon:
        yield daemon
    assert daemon.returncode == 0


def serving(pipelines, **options):
    return running({"pipelines": pipelines}, **options)


@contextlib.contextmanager
def serving_by_hand(*arguments, ready_at, **options):
    """`infeedd serve` with exactly these arguments. The caller may stop it, or leave that to this."""
    with subprocess.Popen([PROGRAM, "serve", *map(str, arguments)], **options) as process:
        try:
            wait_until(lambda: accepts(ready_at) or process.poll() is not None)
            assert process.poll() is None
            yield process
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


def run(*arguments):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def run_check(directory, pipelines, *flags, **settings):
    return run("check", "-c", write_config(directory, pipelines, **settings), *flags)


@contextlib.contextmanager
def python(script, *arguments):
    """Another Python process, killed if it outlives the block."""
    command = [sys.executable, "-u", "-c", script, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def accepts(socket_path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(socket_path)) == 0


def free_port():
    """host:port on loopback that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        # In TIME_WAIT, the port is given to nobody else, but a server can still ask for it.
        listener.accept()[0].close()
        return f"127.0.0.1:{listener.getsockname()[1]}"


def wait_until(condition, pause=0.01):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)


def is_running(pid):
    """An orphan stays a zombie in a container whose first process reaps nothing, and does not count."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def is_asleep(pid):
    """Whether every thread of a process waits for something other than a CPU."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A thread has just ended.
        return all(
            "State:\tS" in path.read_text() for path in paths_in(Path(f"/proc/{pid}/task"), "*/status")
        )
    return False


def http_get(address, path):
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(f"http://{address}{path}", timeout=PATIENCE_S) as response:
        return response.read().decode()


def metric(address, name, **labels):
    """The sum of the series of that name that have these labels."""
    series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", http_get(address, "/metrics"), re.MULTILINE)
    values = [float(value) for have, value in series if all(f'{k}="{v}"' in have for k, v in labels.items())]
    assert values, f"no metric {name} with {labels}"
    return sum(values)


def connect(daemon, name, **options):
    """An iterator that reports a crashed daemon at once instead of waiting for it."""
    return infeedd.Iterator(name, daemon.address, timeout=0, **options)


def read_all(daemon, name, **options):
    with connect(daemon, name, **options) as batches:
        return list(batches)


def served_batches(recipe, **options):
    """All of one pipeline, from a daemon of its own."""
    with serving({"p": recipe}, **options) as daemon:
        return read_all(daemon, "p")


def take(batches, count):
    return list(itertools.islice(batches, count))


def joined(batches, field="_id"):
    return np.concatenate([batch[field] for batch in batches])


def valid_rows(batches, field="image"):
    return joined(batches, field)[joined(batches, "_valid")]


def valid_fields(batches):
    return {name: valid_rows(batches, name) for name in batches[0]}


def texts(rows):
    """Padded bytes as text. A cut inside a character fails."""
    return [texts(row) if row.ndim > 1 else row.tobytes().rstrip(b"\0").decode() for row in rows]


def digest(batches):
    total = hashlib.sha256()
    for batch in batches:
        for name, array in batch.items():
            total.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    assert total.digest() != hashlib.sha256().digest(), "no batches, and any two empty streams are equal"
    return total.hexdigest()


def assert_mentions(message, *facts):
    """A number must stand alone, so that it is not found inside a temporary path."""
    assert facts
    for fact in facts:
        pattern = rf"(?<![\w/-]){fact}(?![\w/])" if isinstance(fact, int) else re.escape(str(fact))
        assert re.search(pattern, str(message)), f"{fact!r} is not in: {message}"


def picture(seed, width, height):
    """Smooth colour under noise, so that both a shift and a wrong filter show."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(0, 256, (5, 6, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return Image.fromarray(np.clip(smooth + rng.normal(0, 20, smooth.shape), 0, 255).astype(np.uint8))


def encoded(image, file_format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def paths_in(directory, pattern):
    """Sorted, and never empty, since a loop over no files would pass."""
    paths = sorted(directory.glob(pattern))
    assert paths, f"nothing in {directory} matches {pattern}"
    return paths


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def write_pictures(directory, pictures):
    """A source that has them in their order."""
    files = {f"class/{i:03}.png": encoded(image, "PNG") for i, image in enumerate(pictures)}
    return folder(write_files(directory, files))


def imagenet_example(image_file, label):
    return {"image/encoded": image_file, "image/class/label": label, "image/format": b"JPEG"}
