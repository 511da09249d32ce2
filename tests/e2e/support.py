"""Starting daemons, writing data and describing pipelines."""

import contextlib
import hashlib
import io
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

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.path.abspath(os.environ.get("INFEEDD_BIN") or ROOT / "build" / "infeedd")
# Only bounds a test that has already failed.
PATIENCE_S = 60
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


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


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


def joined(batches, field="_id"):
    return np.concatenate([batch[field] for batch in batches])


def valid_rows(batches, field="image"):
    return joined(batches, field)[joined(batches, "_valid")]


def digest(batches):
    total = hashlib.sha256()
    for batch in batches:
        for name, array in batch.items():
            total.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return total.hexdigest()


def assert_mentions(message, *facts):
    """A number must stand alone, so that it is not found inside a temporary path."""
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


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def write_tfrecord(path, examples):
    """Has TensorFlow write dicts of bytes, ints, floats or lists of them. Bytes alone are a raw record."""
    import tensorflow as tf  # Slow to import, and most test files never need it.

    with tf.io.TFRecordWriter(str(path)) as writer:
        for features in examples:
            if isinstance(features, bytes):
                writer.write(features)
                continue
            example = tf.train.Example()
            for key, value in features.items():
                values = value if isinstance(value, list) else [value]
                kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
                getattr(example.features.feature[key], kind).value.extend(values)
            writer.write(example.SerializeToString(deterministic=True))
    return path


def imagenet_example(image_file, label):
    return {"image/encoded": image_file, "image/class/label": label, "image/format": b"JPEG"}
