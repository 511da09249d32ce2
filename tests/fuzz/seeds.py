#!/usr/bin/env python3
"""Writes small, sound inputs for each fuzz target to start from, and a dictionary of the YAML's words.

usage: seeds.py FOLDER
"""

import gzip
import io
import itertools
import re
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import yaml
from array_record.python.array_record_module import ArrayRecordWriter
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from PIL import Image

import support
import writers
from infeedd.v1.infeed_pb2 import Open, ReadRequest, StreamRequest


def saved(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def tfrecord(scratch):
    examples = [{"image": b"pixels", "label": 300}, {"boxes": [0.5, 1.0], "ids": [-1, 2]}, b"raw"]
    content = support.write_tfrecord(scratch, examples).read_bytes()
    return [content, gzip.compress(content)]


def array_record(scratch):
    for method, (group, size) in itertools.product(
        ["uncompressed", "zstd", "brotli", "snappy"], [(1, 9), (2, 9), (2, 70_000)]
    ):
        if size > 9 and method == "uncompressed":
            continue
        writer = ArrayRecordWriter(str(scratch), f"group_size:{group},{method}")
        for i in range(3):
            writer.write(
                b"\x0a\x0c\x0a\x0a\x0a\x01a\x12\x05\x1a\x03\x0a\x01\x07" if size == 9 else bytes(size + i)
            )
        writer.close()
        content = scratch.read_bytes()
        yield b"".join(
            content[at : at + 65536].rstrip(b"\0") + b"<END>" for at in range(0, len(content), 65536)
        )


def npy(_):
    arrays = [np.arange(24).reshape(2, 3, 4).astype(kind) for kind in ("u1", "f4", "i8")]
    arrays += [np.asfortranarray(arrays[0]), np.zeros(3, bool)]
    return [saved(write, array) for array in arrays for write in (np.save, np.savez, np.savez_compressed)]


def webdataset(scratch):
    for tar_format in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        writers.tar(scratch, [("d/a.cls", b"1"), ("é.cls", b"2"), ("d/a.seg.png", b"abc")], format=tar_format)
        yield scratch.read_bytes()[:5120]


def index(_):
    name = int.from_bytes(b"a.cls", "little")
    by_format = [
        [0, 100, 4096],
        [64, 0, 200, 1, 900, 2],
        [128, 1, 4, 4],
        [512, 1, name, 1536, 1, name, 0, 3, 6],
    ]
    for number, words in enumerate(by_format):
        all_words = [1, 0, 0, 2, 0, 0, 0, len(words), *words, 1]
        yield bytes([number]) + b"feedindx" + struct.pack(f"<{len(all_words)}Q", *all_words)


def image(_):
    crop, small = bytes([130, 90, 140, 60]), support.picture(0, 9, 7)
    exif = Image.Exif()
    exif[0x112] = 6
    for mode, file_format in itertools.product(["RGB", "P", "1"], ["PNG", "BMP", "GIF", "WEBP"]):
        yield crop + support.encoded(small.convert(mode), file_format, exif=exif)
    yield from seek(None, width=20, exif=exif, progressive=True)


def seek(_, width=131, **options):
    for mode, sampling, optimize in itertools.product(["RGB", "L"], range(3), [False, True]):
        picture = support.picture(sampling, width, 37).convert(mode)
        jpeg = support.encoded(picture, subsampling=sampling, optimize=optimize, quality=40, **options)
        yield bytes([130, 90, 140, 60]) + jpeg


def config(_):
    yield from (path.read_bytes() for path in (support.ROOT / "config/examples").iterdir())
    source, crop = support.synthetic(size=(12, 12), classes=3), {"random_resized_crop": 8}
    for transforms in [
        [crop, "random_flip", {"normalize": "imagenet"}, {"cast": "bfloat16"}, {"space_to_depth": 2}],
        [{"resize": {"size": [5, 9], "method": "bicubic"}}, {"center_crop": 4}, {"transpose": "HWCN"}],
        [{"random_crop": 6}, {"rand_augment": "rand-m9-n2"}, {"color_jitter": {"hue": 0.1}}, "random_erase"],
        [{"pad": [[0, 0], [1, 1], [2, 0], [0, 1]]}, {"reshape": [4, -1, 4]}, {"tile": [1, 2, 1]}],
        [
            {"slice": {"begin": [0, 1, 1, 0], "end": [4, 9, 9, 2]}},
            {"space_to_batch": [2, 2]},
            {"reverse": [1]},
        ],
    ]:
        recipe = support.pipeline(source, transforms, batch_size=4, shuffle=True, cache={"decoded": "64KiB"})
        mixed = {"mix": {"classes": 3, "mixup": 1, "cutmix": 1}, "repeats": 2, "on_error": "mask"}
        for extra, label in (({}, {"transforms": [{"one_hot": 3}]}), (mixed, {})):
            recipe["fields"]["label"] = label
            yield yaml.safe_dump({"pipelines": {"p": recipe | extra}}, default_flow_style=True).encode()


def rpc(_):
    def event(kind, content=b""):
        return bytes([kind, len(content)]) + content

    def request(message):
        return event(0, message.SerializeToString())

    flow = (event(2) + event(3)) * 3
    release = StreamRequest(release_slots=[0], steps=[2], waited_nanoseconds=5)
    framed = struct.pack("<I", release.ByteSize()) + release.SerializeToString()
    for name in "ab":
        every = Open(
            pipeline=name, block_count=2, blocks=[1], batch_size=4, seed=1, epochs=2, first_position=3
        )
        yield b"\1" + request(ReadRequest(open=every, start_step=1, step_count=2)) + flow
        yield b"\0" + request(StreamRequest(open=every, steps=[0, 1])) + flow + event(4)
        for on_socket in (False, True):
            shared = Open(pipeline=name, shared_memory=True, continue_on_socket=on_socket, slot_count=2)
            first = request(StreamRequest(open=shared, steps=[0]))
            yield (
                b"\0" + first + event(1) + flow + (event(1, framed) if on_socket else request(release)) + flow
            )
    yield from (bytes([method]) + event(0) + flow for method in (2, 3, 4))
    for question in ({"list_services": ""}, {"file_containing_symbol": "infeedd.v1.Infeed"}):
        yield b"\5" + request(ServerReflectionRequest(**question)) + flow


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for target in (tfrecord, array_record, npy, webdataset, index, image, seek, config, rpc):
            seeds = target(Path(scratch, "file"))
            support.write_files(folder / target.__name__, {f"seed-{i}": seed for i, seed in enumerate(seeds)})
    helps = "".join(support.run("help", topic).stdout for topic in ("config", "sources", "transforms"))
    words = set(re.findall(r"^ *(\w+)", helps, re.MULTILINE))
    (folder / "config.dict").write_text("".join(f'"{word}: "\n' for word in sorted(words)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
