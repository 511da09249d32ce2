#!/usr/bin/env python3
"""Writes small, sound inputs for each fuzz target to start from, and a dictionary of the YAML's words.

usage: seeds.py FOLDER
"""

import gzip
import io
import itertools
import json
import re
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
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
    return [
        content,
        gzip.compress(content),
        support.write_tfrecord(scratch, sequence_examples()).read_bytes(),
    ]


def sequence_examples():
    steps = {
        "frames": {"bytes_list": {"value": [b"pixels"]}},
        "ids": {"int64_list": {"value": [-1]}},
        "boxes": {"float_list": {"value": [0.5, 1.0]}},
        "blank": {},
    }
    for length, context in (0, None), (1, {"feature": {"label": steps["ids"]}}), (3, None):
        lists = {"feature_list": {name: {"feature": [step] * length} for name, step in steps.items()}}
        yield support.tf.train.SequenceExample(context=context, feature_lists=lists).SerializeToString(
            deterministic=True
        )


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


def tensor_proto(_):
    for value in (np.ones((2, 3), "f4"), np.int64(-7), np.float16(2), [True, False], [b"a", b""]):
        yield support.tf.io.serialize_tensor(value).numpy()
        yield support.tf.make_tensor_proto(value).SerializeToString()


def json_path(_):
    text = b'{"a": [{"b": [1, 2.5]}, {"b": [3, 4]}], "c.d": ["x", "\\u00e9"], "e": NaN, "f": [], "g": true}'
    return [path + b"\n" + text for path in (b"a.b", b"a.1.b.0", b"c.d", b"e", b"f", b"g", b"")]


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
    image = [7, 0, 4, 4, 0, 1]
    words = [1, 1, 1, 1, 1, 511, 3, *image, 10, 20, 1, 0, int.from_bytes(b"data", "little")]
    all_words = [2, 0, 0, 1, 0, 0, 0, len(words), 1, *words, 1]
    yield bytes([len(by_format)]) + b"feedindx" + struct.pack(f"<{len(all_words)}Q", *all_words)


def coco(_):
    images = [{"id": 1, "file_name": "data", "width": 4, "height": 3}, {"id": "2", "file_name": "a\\data"}]
    first = {"id": 5, "image_id": 1, "category_id": 3}
    for rest in (
        {"bbox": [0, 1.5, 2, "1"], "iscrowd": True, "segmentation": [[0, 0, 1, 1, 2, 0]]},
        {"bbox": [np.nan, 0, -np.inf, 1], "area": 2, "segmentation": {"size": [3, 4], "counts": "<"}},
        {"keypoints": [1, 2, 2], "caption": 'a "b"', "image_id": 2.0},
    ):
        for count in 2, 17:
            data = {
                "images": images,
                "annotations": [first | rest] * count,
                "categories": [{"id": 3, "name": "é"}],
            }
            yield json.dumps(data).encode("utf-8-sig" if count == 2 else "utf-8")


def yolo(_):
    for description in (
        b"names: [a, b]",
        b"path: .\nnames:\n  1: a\n  0: b\nkpt_shape: [1, 3]",
        b"a\r\nb\r\n",
    ):
        for lines in (b"0 .5 .5 1 1\r\n\n1 0 0 1 0 1 1", b"\xef\xbb\xbf1.0 .5 .5 1 1 .2 .2 2\n"):
            yield description + b"\xff" + lines


def image(_):
    crop, small = bytes([130, 90, 140, 60]), support.picture(0, 9, 7)
    exif = Image.Exif()
    exif[0x112] = 6
    for mode, file_format in itertools.product(["RGB", "P", "1"], ["PNG", "BMP", "GIF", "WEBP"]):
        yield crop + support.encoded(small.convert(mode), file_format, exif=exif)
    yield from (crop + file for file in jpeg_files(20, 37, exif=exif, progressive=True))
    yield from (crop + file for file in jpeg_files(131, 37))


def image_values(_):
    crop, small = bytes([130, 90, 140, 60]), support.picture(0, 21, 19)
    files = [b"P1 3 2 010\n1 1 0", b"P2 # a\n2 2\n999\n1 20 300 999", b"P3\r\n1 1\r\n7\r\n1 2 3\r\n"]
    files += [b"P6 1 2 65535\n" + bytes(range(12))]
    for mode, file_format in itertools.product(["1", "L", "I;16", "RGB"], ["PPM", "PNG"]):
        files.append(support.encoded(small.convert("L").convert(mode), file_format))
    for mode, compression in [
        ("1", "group4"),
        ("P", "packbits"),
        ("LA", "raw"),
        ("CMYK", "tiff_lzw"),
        ("YCbCr", "raw"),
        ("YCbCr", "jpeg"),
        ("YCbCr", "tiff_lzw"),
    ]:
        options = {"compression": compression, "strip_size": 200, "tiffinfo": {0x112: 6}}
        files.append(support.encoded(small.convert(mode), "TIFF", **options))
    values = np.arange(5 * 19 * 21).reshape(5, 19, 21)
    for dtype, planes, tile in itertools.product(["u2", "f4"], ["contig", "separate"], [None, (16, 16)]):
        array = values if planes == "separate" else values.transpose(1, 2, 0)
        options = {"photometric": "minisblack", "planarconfig": planes, "tile": tile, "metadata": None}
        files.append(saved(tifffile.imwrite, array.astype(dtype), compression="zlib", **options))
    files.append(saved(tifffile.imwrite, values[0].astype("u2"), bitspersample=12, bigtiff=True))
    return [bytes([use]) + crop + file for file in files for use in range(3)]


def jpeg_files(width, height, quality=40, **options):
    for mode, sampling, optimize in itertools.product(["RGB", "L"], range(3), [False, True]):
        picture = support.picture(sampling, width, height).convert(mode)
        yield support.encoded(picture, subsampling=sampling, optimize=optimize, quality=quality, **options)


def jpeg(_):
    """From one lane to several rounds of four, whole and cropped."""
    files = [*jpeg_files(9, 17), *jpeg_files(99, 24, 90), *jpeg_files(200, 180, 30)]
    files += [*jpeg_files(40, 40, restart_marker_blocks=3), *jpeg_files(140, 60, restart_marker_rows=4)]
    for number, file in enumerate(files):
        crop = (0, 65535) * 2 if number % 3 else (20000, 40000, 30000, 20000)
        yield struct.pack("<4HB", *crop, 8 + number % 7) + file


def config(_):
    yield from (path.read_bytes() for path in support.paths_in(support.ROOT / "config/examples", "*"))
    yield b"""pipelines: {p: {source: {format: synthetic, count: 4, size: 12}, batch_size: 2, fields: {
      base: {from: 'x;image', output: false, transforms: [{random_scale: {probability: 0.5}}, {pad_to: 9}]},
      crops: {from_field: base, views: 2, transforms: [{rand_augment: rand-p1},
        {one_of: {branches: [{resize: 4}, [{random_crop: {size: 4, foreground: mask}}]], weights: [1, 2]}}]},
      mask: {from: image, follows: crops, mask_of: crops, fill: 3, transforms: [{transpose: auto}]},
      own: {from: image, independent: true, transforms: [random_flip]},
      patches: {from: image, transforms: [{patchify: {patch: 2, max_patches: 7}}]},
      rows: {from_field: patches, transforms: [patch_rows]},
      item: {from: [label, label], transforms: [random_item]},
      pair: {from: [label, label]}}}}"""
    source, crop = support.synthetic(size=(12, 12), classes=3), {"random_resized_crop": 8}
    for transforms in [
        [crop, "random_flip", {"normalize": "imagenet"}, {"cast": "bfloat16"}, {"space_to_depth": 2}],
        [{"resize": {"size": [5, 9], "method": "bicubic"}}, {"center_crop": 4}, {"transpose": "HWCN"}],
        [{"random_resized_crop": {"size": 8, "sampler": "tensorflow", "method": "area"}}],
        [{"resize": {"size": 7, "method": "lanczos"}}, {"rand_augment": {"flavor": "tensorflow"}}],
        [{"random_crop": 6}, {"rand_augment": "rand-m9-n2"}, {"color_jitter": {"hue": 0.1}}, "random_erase"],
        ["grayscale", {"gaussian_blur": {"kernel": 9, "sigma": [0.1, 2]}}, {"solarize": 128}],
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


def remote(_):
    yield b'HTTP/1.1 206 OK\r\nETag: "a"\r\nContent-Range: bytes 0-0/9'
    yield b'HTTP/1.1 429 No\r\nRetry-After: 24 May 2013 00:00 GMT\r\nRateLimit: "resolvers";r=0;t=55\r\n'
    yield b'{"client_email": "a", "token_uri": "b", "private_key": "-----BEGIN PRIVATE KEY-----\\nAA=="}'
    yield b"http://user@127.0.0.1:1/a%20b?c=d"


def python_reply(_):
    """The number of arrays that are expected, and a reply."""

    def array(dtype, offset, *sizes):
        return struct.pack("=iiq10q", dtype, len(sizes), offset, *sizes, *[0] * (10 - len(sizes)))

    arrays = [array(1, 64, 8, 8, 3), array(11, 0, 5), array(6, 4032), array(9, 4096, 0, 4)]
    for chosen in [], arrays[:1], arrays:
        yield bytes([len(chosen)]) + struct.pack("=iiqQ", 0, len(chosen), 1000, 7) + b"".join(chosen)
    for status in 1, 2, 3:
        yield b"\1" + struct.pack("=iiqQ", status, 0, 0, 0) + b"raised ValueError"


def columns():
    image = {"bytes": bytes(range(256)) * 70, "path": "a.jpg"}
    names = {"huggingface": '{"info": {"features": {"n": {"_type": "ClassLabel", "names": ["a", "b"]}}}}'}
    lists = {"boxes": [[[1.0, 2.0]], [], None], "words": [["a", "bc"], None, [None]]}
    yield pa.table({"image": [image, None, {"path": "b"}], "n": [1, None, 3]}, metadata=names)
    yield pa.table(
        {"n": [1, 2, 2], "text": ["some words", "some more words", ""], "flag": [True, False, None], **lists}
    )


def parquet(path):
    encodings = {
        "n": "DELTA_BINARY_PACKED",
        "text": "DELTA_BYTE_ARRAY",
        "words.list.element": "DELTA_LENGTH_BYTE_ARRAY",
    }
    encodings["boxes.list.element.list.element"] = "BYTE_STREAM_SPLIT"
    for table in columns():
        for codec in ("none", "snappy", "zstd", "gzip", "lz4", "brotli"):
            for options in (
                {"data_page_version": "1.0", "write_page_checksum": True},
                {"data_page_version": "2.0", "use_dictionary": False, "column_encoding": encodings},
            ):
                pq.write_table(table, path, compression=codec, store_schema=False, **options)
                yield path.read_bytes()


def arrow(path):
    views = pa.table({"text": pa.array(["short", "longer than a view", None], pa.string_view())})
    for table in (*columns(), views):
        for writer in (pa.ipc.new_stream, pa.ipc.new_file):
            with writer(path, table.schema) as file:
                file.write_table(table, max_chunksize=2)
            yield path.read_bytes()


def table(_):
    tables = [
        b'Title\na,b,c\n007,1,"two\nlines, ""quoted"""\n\n8,2,NA\n',
        b"\xef\xbb\xbfA;B;\r\ntrue;1,5;\r\nfalse;2e3;\r\n",
        b"some file.jpg 3\rother.jpg 4 5\r",
        b'{"a": "x", "b": ["p q", "r"], "o": [{"k": [1, 2.5]}, {"k": [NaN]}]}\n{"a": null, "b": "p"}',
        b'{"a": 1, "b": [1, 2], "o": {"k": [[1, 2], [3, 4]], "t": true}}\n',
    ]
    return (bytes([choice]) + text for text in tables for choice in (0, 2, 4, 6, 10, 18))


def instance_mask(_):
    window = bytes([9, 12, 1, 2, 6, 7])
    yield window + b"[[1, 1.5, 9, 1, 9, 9], [-3, 2, 20, 4, 5, 30]]"
    yield window + b'{"fractions": [[0.1, 0.1, 0.9, 0.2, 0.5, 1.1]]}'
    yield window + b'{"size": [10, 13], "counts": [5, 20, 105]}'
    yield window + b'{"size": [10, 13], "counts": "5d0Y3"}'
    yield window + support.encoded(support.picture(0, 13, 10).convert("L"), "PNG")


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for target in (
            tfrecord,
            array_record,
            npy,
            tensor_proto,
            json_path,
            parquet,
            arrow,
            instance_mask,
            webdataset,
            coco,
            yolo,
            table,
            index,
            image,
            image_values,
            jpeg,
            config,
            remote,
            rpc,
            python_reply,
        ):
            seeds = list(target(Path(scratch, "file")))
            assert seeds, f"{target.__name__} has no seeds"
            support.write_files(folder / target.__name__, {f"seed-{i}": seed for i, seed in enumerate(seeds)})
    helps = "".join(support.run("help", topic).stdout for topic in ("config", "sources", "transforms"))
    words = set(re.findall(r"^ *(\w+)", helps, re.MULTILINE))
    assert "batch_size" in words
    (folder / "config.dict").write_text("".join(f'"{word}: "\n' for word in sorted(words)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
