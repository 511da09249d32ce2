"""The starters that `inspect` writes for datasets with objects."""

import json

import numpy as np
import pytest
from PIL import Image

from scenes import rows_of
from starters import one_epoch
from support import assert_mentions, encoded, read_all, run, running, write_files, write_tfrecord

PHOTO = encoded(Image.new("RGB", (80, 40), "grey"))
MASK = encoded(Image.new("L", (80, 40), 255), "PNG")
CORNERS = [[8, 4, 40, 20], [16, 8, 72, 36], [0, 0, 8, 8]]  # xyxy
FRACTIONS = np.array(CORNERS) / [80, 40, 80, 40]
ZOOM = 8  # the starter's, for this image


def starter(path, tmp_path):
    """Its text and each pipeline's rows. It must load without a warning."""
    result = run("inspect", path, "--yaml")
    assert result.returncode == 0, result.stderr
    (tmp_path / "starter.yaml").write_text(result.stdout)
    checked = run("check", "-c", tmp_path / "starter.yaml", "--data")
    assert checked.returncode == 0, checked.stderr
    assert "warning" not in result.stderr + checked.stdout + checked.stderr
    config = one_epoch(result.stdout)
    with running(config) as daemon:
        return result.stdout, {name: rows_of(read_all(daemon, name)) for name in config["pipelines"]}


def assert_boxes(rows, counts):
    assert len(rows) == len(counts)
    for row, count in zip(rows, counts, strict=True):
        np.testing.assert_allclose(row["boxes"][:count], np.array(CORNERS)[:count] * ZOOM, atol=0.01)
        assert (row["boxes"][count:] == -1).all()


def garden_record(count):
    sides = dict(zip(("xmin", "ymin", "xmax", "ymax"), FRACTIONS[:count].T.tolist(), strict=True))
    lists = {
        **{f"bbox/{side}": values for side, values in sides.items()},
        "class/label": [5] * count,
        "class/text": [b"cat"] * count,
        "is_crowd": [0] * count,
        "mask": [MASK] * count,
        "keypoint/x": [0.25, 0.5] * count,
        "keypoint/y": [0.5, 0.25] * count,
        "keypoint/visibility": [2, 1] * count,
        "keypoint/text": [b"nose", b"tail"] * count,
    }
    whole = {"image/encoded": PHOTO, "image/height": 40, "image/filename": b"a.jpg"}
    return whole | {f"image/object/{name}": values for name, values in lists.items() if values}


@pytest.mark.parametrize("counts", [[0, 1, 3, 2], [1, 0, 2], [1, 1], [2, 2], [0, 0, 0, 1]])
def test_records_with_a_list_for_each_side(tmp_path, counts):
    path = write_tfrecord(tmp_path / "val.record", map(garden_record, counts))
    text, served = starter(path, tmp_path)
    assert_boxes(served["val"], counts)
    for row, count in zip(served["val"], counts, strict=True):
        assert row["label"].tolist() == [5] * count + [-1] * (100 - count)
        assert row["masks"].all((1, 2)).sum() == count
        assert row["keypoints"][:count].tolist() == [[[160, 160, 2], [320, 80, 1]]] * count
        assert [bytes(name) for name in row["image/object/class/text"][:count]] == [b"cat"] * count
        assert row["image/height"] == 40
    unused = {line.split("not used: ")[1] for line in text.splitlines() if "not used" in line}
    assert unused == {"image/filename", "image/object/keypoint/text"}


def test_lists_of_strings_are_reported(tmp_path):
    path = write_tfrecord(tmp_path / "val.record", map(garden_record, [1, 3, 1]))
    assert_mentions(
        run("inspect", path).stdout, "a list of 1 to 3 texts, each of 3 bytes", "a list of 1 to 3 images"
    )


def test_records_as_tfds_writes_them(tmp_path):
    counts = [0, 1, 3]
    records = [
        {
            "image": PHOTO,
            "objects/bbox": FRACTIONS[:count, [1, 0, 3, 2]].ravel().tolist(),
            "objects/label": [7] * count,
        }
        for count in counts
    ]
    _, served = starter(write_tfrecord(tmp_path / "val.record", records), tmp_path)
    assert_boxes(served["val"], counts)
    assert [(row["label"] == 7).sum() for row in served["val"]] == counts


def test_boxes_beside_one_class_are_left_unused(tmp_path):
    records = [{**garden_record(1), "image/class/label": 0}] * 2
    text, served = starter(write_tfrecord(tmp_path / "val.record", records), tmp_path)
    assert "not used: image/object/bbox/xmin" in text
    assert (served["val"][0]["label"], "boxes" in served["val"][0]) == (0, False)


def coco_file(counts, **extra):
    annotations = [
        {
            "id": 10 * image + i,
            "image_id": image,
            "category_id": 9,
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            **extra,
        }
        for image, count in enumerate(counts)
        for i, (x0, y0, x1, y1) in enumerate(CORNERS[:count])
    ]
    images = [{"id": i, "file_name": f"{i}.jpg", "width": 80, "height": 40} for i in range(len(counts))]
    content = {"annotations": annotations, "images": images, "categories": [{"id": 9, "name": "cat"}]}
    return json.dumps(content).encode()


@pytest.mark.parametrize(
    ("file", "images", "given"),
    [
        ("annotations/instances_val2017.json", "val2017", "annotations/instances_val2017.json"),
        ("annotations/instances_val2017.json", "images/val2017", ""),
        ("val/_annotations.coco.json", "val", ""),
        ("val.json", "some/photos", ""),
    ],
)
def test_coco_files_find_their_images(tmp_path, file, images, given):
    files = {file: coco_file([0, 1, 3]), **{f"{images}/{i}.jpg": PHOTO for i in range(3)}}
    _, served = starter(write_files(tmp_path / "data", files) / given, tmp_path)
    assert_boxes(served["val"], [0, 1, 3])


def test_a_json_file_for_each_image_is_not_coco(tmp_path):
    note = json.dumps({"image": {"file_name": "0.jpg"}, "annotations": []}).encode()
    result = run("inspect", write_files(tmp_path, {"cat/0.jpg": PHOTO, "cat/0.json": note}))
    assert "image_folder: 1 sample" in result.stdout


def test_a_coco_file_without_its_images(tmp_path):
    result = run("inspect", write_files(tmp_path, {"a/b/val.json": coco_file([1])}) / "a/b/val.json")
    assert result.returncode != 0
    assert_mentions(result.stderr, "format: coco", "images: FOLDER")


@pytest.mark.parametrize(
    ("layout", "given"), [("{kind}/val", ""), ("{kind}/val", "images"), ("val/{kind}", "")]
)
def test_yolo_folders(tmp_path, layout, given):
    lines = [f"0 {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n" for a, b, c, d in FRACTIONS]
    files = {f"{layout.format(kind='images')}/{i}.jpg": PHOTO for i in range(3)}
    files |= {f"{layout.format(kind='labels')}/{i}.txt": "".join(lines[:i]).encode() for i in (1, 2)}
    text, served = starter(write_files(tmp_path / "data", files) / given, tmp_path)
    assert_boxes(served["val"], [0, 1, 2])
    assert "masks" not in served["val"][0]
    assert "No pipeline reads" not in text


def test_the_real_coco_folder(real_data, tmp_path):
    _, served = starter(real_data / "coco", tmp_path)
    assert list(served) == ["train", "train_captions", "train_keypoints"]
    assert any(row["masks"].any() for row in served["train"])
    assert any(row["keypoints"].any() for row in served["train_keypoints"])
    assert all(row["caption"].any() for row in served["train_captions"])
