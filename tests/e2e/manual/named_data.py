"""Writes a small dataset wherever a pipeline of the manual looks for one, with what its fields read."""

import csv
import json

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from coco_files import write_coco
from image_files import tiff
from support import encoded, picture, write_files, write_tfrecord
from writers import tar

COUNT, WIDTH, HEIGHT = 16, 40, 30
JPEG = encoded(picture(0, WIDTH, HEIGHT))
JSON = {"size": {"width": 40}, "score": 0.5, "captions": ["a red bus"], "objects": [{"area": 12}]}
# For a feature that no decoder reads.
BY_NAME = {"txt": b"a red bus", "image/tags": [3, 1, 4]}


def steps_of(field):
    """(name, arguments) for each transform."""
    steps = field.get("transforms", [])
    return [(step, None) if isinstance(step, str) else next(iter(step.items())) for step in steps]


def stored_value(name, steps):
    """What a sample must hold for these transforms to take it."""
    match steps:
        case [("sample_frames", _), *rest]:
            return [stored_value(name, rest)] * 8
        case [("decode_image" | "python", _), *_]:
            return JPEG
        case [("decode_mask", _), *_]:
            return encoded(Image.new("L", (WIDTH, HEIGHT), 1), "PNG")
        case [("decode_bands", arguments), *_]:
            return tiff(np.ones((HEIGHT, WIDTH, arguments.get("channels", 1)), arguments["dtype"]).squeeze())
        case [("parse_json", _), *_]:
            return json.dumps(JSON).encode()
        case [("parse_int", _), *_]:
            return b"1"
        case [("class_index", _), *_]:
            return b"cat"
    return BY_NAME.get(name, 1)


def sample_for(fields):
    read = [(field.get("from", name), field) for name, field in fields.items() if "from_field" not in field]
    return {feature: stored_value(feature, steps_of(field)) for feature, field in read}


def new_file(directory, pattern, star=0):
    path = directory / pattern.replace("*", str(star))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def image_folder(directory, source, sample):
    extension = source.get("extensions", ["jpg"])[0]
    content = encoded(picture(0, WIDTH, HEIGHT), Image.registered_extensions()[f".{extension}"])
    write_files(directory / source["path"], {f"{i % 2}/{i}.{extension}": content for i in range(COUNT)})


def tfrecord(directory, source, sample):
    write_tfrecord(new_file(directory, source["path"]), [sample] * COUNT)


def webdataset(directory, source, sample, count=COUNT):
    stored_names = {new: old for old, new in source.get("rename", {}).items()}
    members = [
        (f"{i}.{stored_names.get(name, name)}", value if isinstance(value, bytes) else str(value).encode())
        for i in range(count)
        for name, value in sample.items()
    ]
    tar(new_file(directory, source["path"]), members)


def parquet(directory, source, sample):
    """As a Hugging Face repository has it."""
    row = {name: {"bytes": value, "path": ""} if value == JPEG else value for name, value in sample.items()}
    path = new_file(directory, f"{source['path']}/data/{source['split']}-00000-of-00001.parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row] * COUNT), path)


def files(directory, source, sample):
    for name, pattern in source["patterns"].items():
        for i in range(COUNT):
            new_file(directory, pattern, i).write_bytes(sample.get(name, JPEG))
    if "keys" in source:
        new_file(directory, source["keys"]).write_text("0\n1\n")


def table(directory, source, sample):
    columns = [name for name in sample if name not in source["files"]]
    with open(new_file(directory, source["path"]), "w", newline="") as file:
        rows = [[i, *(["cat", "dog"][i % 2] for _ in columns)] for i in range(COUNT)]
        rows = [["id", *columns], *rows]
        if "where" in source:
            rows = [
                [*row, cell]
                for row, cell in zip(rows, ["split", *["train", "val"] * (COUNT // 2)], strict=True)
            ]
        csv.writer(file).writerows(rows)
    patterns = {name: pattern.replace("{id}", "*") for name, pattern in source["files"].items()}
    files(directory, {"patterns": patterns}, sample)


def coco(directory, source, sample):
    write_coco(directory)


def yolo(directory, source, sample):
    labels = source["path"].replace("images", "labels")
    patterns = {"image": f"{source['path']}/*.jpg", "labels": f"{labels}/*.txt"}
    files(directory, {"patterns": patterns}, {"labels": b"0 0.5 0.5 0.2 0.2\n"})


def mixture(directory, source, sample):
    for member in source["sources"]:
        write_source(directory, member, {name: value for name, value in sample.items() if name != "source"})


WRITERS = {
    writer.__name__: writer
    for writer in (image_folder, tfrecord, webdataset, parquet, files, table, coco, yolo, mixture)
}


def write_source(directory, source, sample):
    """The source's paths must be relative."""
    WRITERS[source["format"]](directory, source, sample)
