"""The same small samples in every format, with as many kinds of feature as each can hold."""

import gzip
import io
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from PIL import ExifTags, Image, ImageDraw

import tfrecords
import writers
from support import encoded, picture, write_files, write_tfrecord

COUNT = 11
CLASSES = ["ant", "bee", "cat"]
WORDS = ["<pad>", "<unk>", "a", *CLASSES]
IMAGE_FORMATS = ["JPEG", "JPEG", "PNG", "JPEG", "TIFF", "JPEG", "WEBP", "JPEG", "JPEG", "BMP", "GIF"]
POINTS = 3


def field(feature, *transforms):
    return {"from": feature, "transforms": list(transforms)}


# How each kind of feature starts as a field, unless a source says otherwise.
STARTS = {
    "image": field("image", "decode_image"),
    "label": field("label"),
    "name": field("name", "class_index"),
    "mask": field("mask", "decode_mask"),
    "bands": field("bands", {"decode_bands": {"dtype": "uint16", "channels": 4}}),
    "volume": field("volume", "decode_npy"),
    "raw": field("raw", {"decode_raw": {"dtype": "int16", "shape": [-1, 2]}}),
    "json": field("json", {"parse_json": "scores"}),
    "captions": field("caption"),
    "frames": field("frames"),
    "actions": field("actions"),
    "boxes": field("bbox", {"decode_boxes": {"format": "xywh", "unit": "pixels"}}),
    "classes": field("category_id"),
    "points": field("keypoints", {"decode_points": {"unit": "pixels", "flip_pairs": [[0, 1]]}}),
    "instances": field("segmentation", "decode_instances"),
}
FILES = ["image", "mask", "bands", "volume", "raw", "json"]


class Source(NamedTuple):
    keys: dict
    starts: dict


def starts(*kinds, **others):
    return {kind: STARTS[kind] for kind in kinds} | others


def saved(write, array, **options):
    buffer = io.BytesIO()
    write(buffer, array, **options)
    return buffer.getvalue()


def drawn(size, polygon):
    image = Image.new("L", size)
    ImageDraw.Draw(image).polygon(polygon, 1)
    return encoded(image, "PNG")


def sample(i):
    """The images are wide enough for the seek cache. Some samples have no objects."""
    rng = np.random.default_rng(i)
    width, height = size = 97 + 5 * i, 58 - 3 * i
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3 if i == 1 else 1
    options = {
        "JPEG": {"subsampling": i % 3, "progressive": i == 5, "exif": exif},
        "TIFF": {"compression": "tiff_lzw"},
    }
    boxes = [[4.5 + 20 * n, 2.0 + 3 * n, 30.0 + i, 15.0] for n in range((i + 1) % 4)]
    polygons = [[x, y, x + w, y, x + w / 2, y + h] for x, y, w, h in boxes]
    bands = rng.integers(0, 4000, (height, width, 4), np.uint16)
    frames = [picture(10 * i + n, 30 + i, 26) for n in range(2 + i % 4)]
    return {
        "image": encoded(picture(i, *size), IMAGE_FORMATS[i], **options.get(IMAGE_FORMATS[i], {})),
        "width": width,
        "height": height,
        "label": i % len(CLASSES),
        "name": CLASSES[i % len(CLASSES)].encode(),
        "mask": encoded(Image.fromarray(rng.integers(0, 3, (height, width), np.uint8)), "PNG"),
        "bands": saved(
            tifffile.imwrite, bands, photometric="minisblack", planarconfig="contig", compression="zlib",
            **({"tile": (16, 32)} if i % 2 else {"rowsperstrip": 8}),
        ),
        "volume": saved(np.save, rng.random((4 + i % 3, 6, 7), np.float32)),
        "raw": rng.bytes(4 + 4 * i),
        "json": json.dumps({"scores": [n / 4 for n in range(1 + i % 3)]}).encode(),
        "caption": [f"a {name} {i}".encode() for name in CLASSES[: 1 + i % 3]],
        "frames": [encoded(frame) for frame in frames],
        "actions": list(range(i, i + len(frames))),
        "bbox": boxes,
        "category_id": [1 + n for n in range(len(boxes))],
        "iscrowd": [int(n == 1) for n in range(len(boxes))],
        "keypoints": [[v for n in range(POINTS) for v in (x + 7 * n, y + n, 2.0)] for x, y, _, _ in boxes],
        "polygons": polygons,
        "segmentation": [drawn(size, polygon) for polygon in polygons],
    }  # fmt: skip


def overwritten(content, share):
    place = int(len(content) * share)
    return content[:place] + b"\xff\xd3" * 4 + content[place + 8 :]


def damage(samples):
    """Only some crops and clips reach what is overwritten."""
    samples[3]["image"] = samples[3]["image"][:-200]
    for i, feature in [(2, "image"), (7, "image"), (4, "bands"), (5, "mask")]:
        samples[i][feature] = overwritten(samples[i][feature], 0.8)
    samples[6]["frames"][2] = b"no image"
    samples[8]["mask"] = samples[0]["mask"]
    samples[9]["bbox"][0][2] = -5.0
    samples[10]["volume"] = samples[10]["volume"][:-4]


def record_sources(root, samples):
    examples = [
        {key: value for key, value in each.items() if key != "polygons"}
        | {key: np.ravel(each[key]).tolist() for key in ("bbox", "keypoints")}
        | {key: [box[n] for box in each["bbox"]] for n, key in enumerate("xywh")}
        for each in samples
    ]
    kinds = starts(*STARTS, points=field("keypoints", {"decode_points": {"unit": "pixels", "count": POINTS}}))
    stacked = kinds | {"boxes": STARTS["boxes"] | {"from": list("xywh")}}
    plain = write_tfrecord(root / "records", examples).read_bytes()
    write_tfrecord(
        root / "sequences", [tfrecords.serialized(each, as_lists=["frames", "actions"]) for each in examples]
    )
    splits = [{"name": "train", "shardLengths": [str(len(samples))]}]
    info = {"name": "d", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    write_files(
        root,
        {
            "records.gz": gzip.compress(plain, 1),
            "tfds/d-train.tfrecord-00000-of-00001": plain,
            "tfds/dataset_info.json": json.dumps(info).encode(),
        },
    )
    writer = writers.ArrayRecordWriter(str(root / "array_record"), "group_size:2")
    for each in examples:
        writer.write(tfrecords.serialized(each))
    writer.close()
    for name in ("records", "records.gz", "sequences"):
        yield name, Source({"format": "tfrecord", "path": str(root / name)}, stacked)
    for name in ("tfds", "array_record"):
        yield name, Source({"format": name, "path": str(root / name)}, kinds)


def column_sources(root, samples):
    table = pa.Table.from_pylist(samples)
    pq.write_table(table, root / "snappy.parquet", row_group_size=4)
    pq.write_table(table, root / "zstd.parquet", compression="zstd", data_page_version="2.0")
    with pa.ipc.new_stream(root / "data.arrow", table.schema) as stream:
        stream.write_table(table, max_chunksize=4)
    for name in ("snappy.parquet", "zstd.parquet", "data.arrow"):
        yield name, Source({"format": name.split(".")[1], "path": str(root / name)}, STARTS)


def file_sources(root, samples):
    files = {f"{kind}/{i:02}.jpg": each[kind] for i, each in enumerate(samples) for kind in FILES}
    files |= {f"folder/{CLASSES[each['label']]}/{i}.jpg": each["image"] for i, each in enumerate(samples)}
    rows = [f"{i:02},{each['label']},{each['name'].decode()}" for i, each in enumerate(samples)]
    files["table.csv"] = "\n".join(["id,label,name", *rows]).encode()
    lists = ("label", "bbox", "category_id", "iscrowd", "keypoints")
    lines = [
        json.dumps({"id": f"{i:02}"} | {key: each[key] for key in lists}) for i, each in enumerate(samples)
    ]
    files["table.jsonl"] = "\n".join(lines).encode()
    write_files(root, files)
    members = [{kind: each[kind] for kind in FILES} | {"cls": b"%d" % each["label"]} for each in samples]
    writers.tar(root / "a.tar", [(f"{i}.{k}", v) for i, each in enumerate(members) for k, v in each.items()])

    yield "folder", Source({"format": "image_folder", "path": str(root / "folder")}, starts("image", "label"))
    patterns = {kind: str(root / kind / "*.jpg") for kind in FILES}
    yield "files", Source({"format": "files", "patterns": patterns}, starts(*FILES))
    tar = {"format": "webdataset", "path": str(root / "a.tar")}
    yield "webdataset", Source(tar, starts(*FILES, label=field("cls", "parse_int")))
    table = {"format": "table", "files": {kind: kind + "/{id}.jpg" for kind in FILES}}
    for name, kinds in {"table.csv": ["name"], "table.jsonl": ["boxes", "classes", "points"]}.items():
        yield name, Source(table | {"path": str(root / name)}, starts(*FILES, "label", *kinds))


def detection_sources(root, samples):
    images, annotations, files = [], [], {"yolo/classes.txt": "\n".join(CLASSES).encode()}
    for i, each in enumerate(samples):
        size = [each["width"], each["height"]]
        images.append({"id": i, "file_name": f"{i:02}.jpg", "width": size[0], "height": size[1]})
        lines = []
        for n, polygon in enumerate(each["polygons"]):
            lists = {key: each[key][n] for key in ("bbox", "category_id", "iscrowd", "keypoints")}
            runs = {"size": size[::-1], "counts": [900, 700, size[0] * size[1] - 1600]}
            annotations.append(
                lists | {"image_id": i, "segmentation": runs if lists["iscrowd"] else [polygon]}
            )
            lines.append(" ".join(map(str, [n, *np.divide(polygon, size * 3)])))
        files[f"yolo/images/{i:02}.jpg"] = each["image"]
        files[f"yolo/labels/{i:02}.txt"] = "\n".join(lines).encode()
    categories = [{"id": 1 + n, "name": name} for n, name in enumerate(CLASSES)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    write_files(root, files | {"coco.json": json.dumps(coco).encode()})

    keys = {"format": "coco", "path": str(root / "coco.json"), "images": str(root / "yolo/images")}
    yield "coco", Source(keys, starts("image", "boxes", "classes", "points", "instances"))
    boxes = field("bbox", {"decode_boxes": {"format": "cxcywh", "unit": "fraction"}})
    kinds = starts("image", "instances", boxes=boxes, classes=field("label"))
    yield "yolo", Source({"format": "yolo", "path": str(root / "yolo/images")}, kinds)


def decoded_sources(root, samples):
    np.save(root / "a.npy", np.stack([picture(i, 40, 30) for i in range(len(samples))]))
    yield "npy", Source({"format": "npy", "path": str(root / "a.npy")}, {"image": field("data")})
    keys = {"format": "synthetic", "count": len(samples), "size": [30, 40], "classes": len(CLASSES)}
    yield "synthetic", Source(keys, starts("label", image=field("image")))


def write_sources(root, damaged=False):
    """Each Source by a name."""
    root.mkdir()
    samples = [sample(i) for i in range(COUNT)]
    if damaged:
        damage(samples)
    groups = record_sources, column_sources, file_sources, detection_sources, decoded_sources
    return {name: source for group in groups for name, source in group(root, samples)}


def write_tokenizer(path):
    model = {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "<unk>"}
    path.write_text(json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model}))
    return path
