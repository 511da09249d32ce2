"""The `yolo` source."""

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools import mask as coco_mask

import infeedd
from scenes import check, read_rows
from support import assert_mentions, digest, encoded, picture, pipeline, read_all, serving, write_files

PAD = {"transforms": [{"pad_to": {"size": 50, "value": -1}}]}
IMAGE = {"transforms": ["decode_image"]}
FIELDS = {"bbox": PAD, "label": PAD, "path": {"transforms": [{"pad_to": 40}]}}
DECODE = {"decode_boxes": {"format": "cxcywh", "unit": "fraction"}}
BOXES = {"from": "bbox", "follows": "image", "transforms": [DECODE, {"pad_to": 2}]}
PNG = encoded(picture(0, 40, 20), "PNG")
LINES = b"1 0.5 0.25 0.5 0.125\n0 0.75 0.5 0.25 1\n"
NAMES = b"names: [cat, dog]"


def write(directory, files, path="images", **keys):
    write_files(directory, files)
    return {
        "format": "yolo",
        "path": str(directory / path),
        **{k: str(directory / v) for k, v in keys.items()},
    }


def with_lines(directory, lines, description=NAMES):
    images = {"images/a.png": PNG, "images/b.png": PNG}
    return write(directory, {**images, "labels/b.txt": lines, "data.yaml": description})


def classes_of(daemon, name):
    with infeedd.Iterator(name, daemon.address) as batches:
        return batches.classes


def test_real_labels_equal_numpys(real_data):
    source = {"format": "yolo", "path": str(real_data / "yolo/images/train2017")}
    images = sorted((real_data / "yolo/images/train2017").iterdir())
    counts = []
    for row, image in zip(read_rows(source, FIELDS), images, strict=True):
        path = real_data / "yolo/labels/train2017" / f"{image.stem}.txt"
        lines = np.loadtxt(path, np.float32, ndmin=2) if path.exists() else np.zeros((0, 5))
        assert bytes(row["path"]).rstrip(b"\0").decode() == image.name
        assert row["label"][row["label"] >= 0].tolist() == lines[:, 0].tolist()
        assert np.array_equal(row["bbox"][: len(lines)], lines[:, 1:])
        counts.append(len(lines))
    assert counts.count(0) == 1
    with serving({"p": pipeline(source, fields=FIELDS)}) as daemon:
        names = yaml.safe_load((real_data / "yolo/config.yaml").read_text())["names"]
        assert classes_of(daemon, "p") == list(names.values())


def test_layouts_and_spellings_give_the_same_batches(tmp_path):
    def laid_out(name, images, texts, names, lines=LINES, **keys):
        files = {f"{images}/a.png": PNG, f"{images}/b.v2.PNG": PNG, f"{texts}/b.v2.txt": lines, **names}
        return name, pipeline(write(tmp_path / name, files, images, **keys), fields=FIELDS | {"image": IMAGE})

    usual, listed = {"data.yaml": NAMES}, b"\xef\xbb\xbfcat\r\ndog\r\n\r\n"
    pipelines = dict(
        [
            laid_out("plain", "images", "labels", usual),
            laid_out(
                "split", "images/val", "labels/val", {"a.YML": b"names: {1: dog, 0: cat}", "b.yaml": b"{{ a"}
            ),
            laid_out("roboflow", "valid/images", "valid/labels", usual),
            laid_out("twice", "images/x/images", "images/x/labels", {"images/x/classes.txt": listed}),
            laid_out("beside", "all", "all", {"all/classes.txt": b"cat\rdog\r"}),
            laid_out("given", "photos", "notes", {"obj.names": listed}, labels="notes", classes="obj.names"),
            laid_out("linked", "images/val", "labels/val", usual),
            laid_out("empty", "images", "labels", usual | {"labels/a.txt": b"\n"}),
            laid_out(
                "windows", "images", "labels", usual, b"\xef\xbb\xbf" + LINES.replace(b"\n", b" \r\n\r\n")
            ),
            laid_out("typed", "images", "labels", usual, b"\n 1.0\t.5  2.5e-1 0.5 0.125\r0 0.75 0.5 0.25 1"),
        ]
    )
    (tmp_path / "linked/images").rename(tmp_path / "disk")
    (tmp_path / "linked/images").symlink_to(tmp_path / "disk")
    with serving(pipelines) as daemon:
        (batch,) = read_all(daemon, "plain")
        assert batch["label"][:2, :3].tolist() == [[-1, -1, -1], [1, 0, -1]]
        assert batch["bbox"][1, :2].tolist() == [[0.5, 0.25, 0.5, 0.125], [0.75, 0.5, 0.25, 1]]
        for name in pipelines:
            assert digest(read_all(daemon, name)) == digest([batch]), name
            assert classes_of(daemon, name) == ["cat", "dog"], name


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_polygon_gives_a_box_and_a_mask(tmp_path):
    corners = np.array([[0.1, 0.2], [0.9, 0.15], [0.6, 0.85], [0.3, 0.5]])
    source = with_lines(tmp_path, " ".join(map(str, [1, *corners.flat])).encode())
    masks = {"from": "segmentation", "follows": "boxes", "transforms": ["decode_instances", {"pad_to": 2}]}
    image = {"transforms": ["decode_image", {"resize": [20, 40]}]}
    empty, row = read_rows(source, {"image": image, "boxes": BOXES, "masks": masks})
    assert not empty["masks"].any()
    np.testing.assert_allclose(row["boxes"][0], [4, 3, 36, 17], atol=1e-4)
    expected = coco_mask.decode(coco_mask.frPyObjects([(corners * [40, 20]).ravel().tolist()], 20, 40))
    assert np.array_equal(row["masks"][0], expected[..., 0])


@pytest.mark.parametrize(
    ("numbers", "points", "expected"),
    [(3, b"0.25 0.5 2 0 0 0", [[10, 10, 2], [0, 0, 0]]), (2, b"0.25 0.5 -1 -1", [[10, 10, 1], [0, 0, 0]])],
)
def test_a_pose_gives_keypoints(tmp_path, numbers, points, expected):
    source = with_lines(tmp_path, b"0 0.5 0.5 1 1 " + points, NAMES + b"\nkpt_shape: [2, %d]" % numbers)
    keypoints = {"follows": "boxes", "transforms": [{"decode_points": {"unit": "fraction"}}, {"pad_to": 2}]}
    _, row = read_rows(source, {"image": IMAGE, "boxes": BOXES, "keypoints": keypoints})
    assert row["keypoints"][0].tolist() == expected


BAD_LINES = {
    b"0 0.5 nan 0.1 0.1": '"nan" is not a finite number',
    b"0 0,5 0,5 0,1 0,1": '"0,5"',
    b"cat 0.5 0.5 0.1 0.1": '"cat"',
    b"0 0.5 0.5 -0.1 0.1": "negative width",
    b"0 0.5 0.5 0.1": "3 numbers",
    b"0 0.5 0.5 0.1 0.1 0.9": "confidence",
    b"0 0.5 0.5 0.1 0.1 0.5 0.5 2": "kpt_shape",
    b"0 0.5 0.5 0.1 0.1 0.5 0.5 2 0.5 0.5 2": "kpt_shape",
    b"0 20 10 4 4": "20 is not a fraction",
    b"2 0.5 0.5 0.1 0.1": "end at 1",
    b"-1 0.5 0.5 0.1 0.1": "whole number",
}


def test_a_bad_line_is_named_and_can_be_masked(tmp_path):
    pipelines = {}
    for i, line in enumerate(BAD_LINES):
        source = with_lines(tmp_path / str(i), LINES + b"\n" + line)
        pipelines[f"fail{i}"] = pipeline(source, fields=FIELDS, batch_size=2)
        pipelines[f"mask{i}"] = pipeline(source, fields=FIELDS, batch_size=2, on_error="mask", max_bad=0.9)
    with serving(pipelines) as daemon:
        for i, fact in enumerate(BAD_LINES.values()):
            with pytest.raises(infeedd.Error) as caught:
                read_all(daemon, f"fail{i}")
            assert_mentions(caught.value, "labels/b.txt: line 4", fact)
            with pytest.warns(Warning, match="line 4"):
                assert read_all(daemon, f"mask{i}")[0]["_valid"].tolist() == [True, False]


def test_label_files_without_an_image_are_reported(tmp_path):
    write_files(tmp_path, {"labels/c.txt": LINES, "labels/d.txt": LINES, "labels/classes.txt": b"cat\ndog"})
    result = check(tmp_path, with_lines(tmp_path, LINES), FIELDS)
    assert result.returncode == 0
    assert_mentions(result.stderr, "2 label files without an image", "labels/c.txt")


@pytest.mark.parametrize(
    ("files", "facts"),
    [
        ({"notes/a.txt": LINES}, ["labels/a.txt", 'no feature "bbox"']),
        ({"labels/a.txt": LINES.decode().encode("utf-16")}, ["labels/a.txt", "UTF-8"]),
        (
            {"labels/a.txt": LINES, "a.yaml": NAMES, "b.yaml": b"names: [dog, cat]"},
            ["a.yaml", "b.yaml", "classes:"],
        ),
        ({"labels/a.txt": LINES, "a.yaml": b"names: {1: cat, 2: dog}"}, ["a.yaml", "from 0 to 1"]),
        ({"labels/a.txt": LINES, "a.yaml": NAMES + b"\nkpt_shape: [1, 3]"}, ["line 1", "a.yaml needs 7"]),
    ],
)
def test_a_faulty_dataset_is_refused(tmp_path, files, facts):
    result = check(tmp_path, write(tmp_path / "set", {"images/a.png": PNG, **files}), FIELDS)
    assert result.returncode != 0
    assert_mentions(result.stderr, *facts)


@pytest.mark.parametrize(
    ("orientation", "arguments", "warns"),
    [(6, {}, True), (3, 1, True), (1, {}, False), (6, {"exif": True}, False), (6, {"exif": False}, False)],
)
def test_boxes_on_a_turned_photo_get_a_warning_until_exif_is_set(tmp_path, orientation, arguments, warns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = encoded(picture(0, 40, 20), exif=exif)
    source = write(tmp_path, {"images/a.png": PNG, "images/b.jpg": photo, "labels/b.txt": LINES})
    fields = {"image": {"transforms": [{"decode_image": arguments}, {"resize": 8}]}}
    assert "warning" not in check(tmp_path, source, fields).stderr
    result = check(tmp_path, source, {**fields, "boxes": BOXES})
    assert result.returncode == 0
    assert ("sample 1 has an EXIF orientation" in result.stderr) == warns
