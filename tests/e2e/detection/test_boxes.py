"""The forms that boxes come and go in, which of them stay, and what is refused."""

import numpy as np
import pytest
from PIL import Image

import infeedd
from coco_files import write_coco
from scenes import BOXES, DECODE, IMAGE, LABELS, PAD, check, read_rows, scene, write_scenes
from support import assert_mentions, encoded, pipeline

BLANK = encoded(Image.new("RGB", (200, 100)), "PNG")
# One box in each format, in pixels.
FORMS = {
    "xyxy": [20, 10, 120, 50],
    "yxyx": [10, 20, 50, 120],
    "xywh": [20, 10, 100, 40],
    "cxcywh": [70, 30, 100, 40],
}


def in_unit(form, unit, width=200, height=100):
    sides = [height, width] * 2 if form == "yxyx" else [width, height] * 2
    return (np.array(FORMS[form], float) / (sides if unit == "fraction" else 1)).tolist()


def boxes(*steps, **keys):
    return {**BOXES, "transforms": [DECODE, *steps], **keys}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes") / "scenes.tfrecord", map(scene, range(8)))


def test_every_format_and_unit_goes_in_and_out(tmp_path):
    kinds = {
        f"{form}_{unit}": {"format": form, "unit": unit} for form in FORMS for unit in ("pixels", "fraction")
    }
    record = {"image": BLANK, **{name: in_unit(*kind.values()) for name, kind in kinds.items()}}
    fields = {"image": {"transforms": ["decode_image", {"pad_to": [200, 250]}]}}
    for name, kind in kinds.items():
        fields[name] = {"follows": "image", "transforms": [{"decode_boxes": kind}, {"pad_to": 1}]}
        fields[f"to_{name}"] = boxes({"encode_boxes": kind}, {"pad_to": 1}, **{"from": "xyxy_pixels"})
    unpadded = {"encode_boxes": {"format": "cxcywh", "unit": "fraction", "unpadded": True}}
    fields["unpadded"] = boxes(unpadded, {"pad_to": 1}, **{"from": "xyxy_pixels"})
    (row,) = read_rows(write_scenes(tmp_path / "a.tfrecord", [record]), fields)
    for name, kind in kinds.items():
        np.testing.assert_allclose(row[name], [FORMS["xyxy"]], rtol=1e-6)
        np.testing.assert_allclose(row[f"to_{name}"], [in_unit(*kind.values(), 250, 200)], rtol=1e-6)
    np.testing.assert_allclose(row["unpadded"], [in_unit("cxcywh", "fraction")], rtol=1e-6)


def test_records_with_no_object_one_and_several(tmp_path):
    """As Model Garden writes them: a list for each side, and none at all where they would be empty."""
    sides = {"ymin": [0.1, 0.5], "xmin": [0.1, 0.0], "ymax": [0.5, 1.02], "xmax": [0.6, 0.5]}
    lists = {**sides, "label": [7, 8], "text": [b"cat", b"horse"]}
    records = [{"image": BLANK, **{key: value[:n] for key, value in lists.items() if n}} for n in (0, 1, 2)]
    records.append({**records[2], "is_crowd": [1, 0]})
    decode = {"decode_boxes": {"format": "yxyx", "unit": "fraction"}}
    fields = {
        "image": {"transforms": ["decode_image"]},
        "boxes": {
            **BOXES,
            "from": list(sides),
            "transforms": [decode, {"keep_boxes": {"drop_if": "is_crowd"}}, PAD],
        },
        "labels": LABELS,
        "text": {"follows": "boxes", "transforms": [{"pad_to": [2, 5]}]},
        "count": {"from": "label", "follows": "boxes", "transforms": ["size_of"]},
    }
    rows = read_rows(write_scenes(tmp_path / "a.tfrecord", records), fields)
    assert [row["count"] for row in rows] == [0, 1, 2, 1]
    assert [row["labels"][:2].tolist() for row in rows] == [[-1, -1], [7, -1], [7, 8], [8, -1]]
    assert [row["text"][0].tobytes() for row in rows] == [b"\0" * 5, b"cat\0\0", b"cat\0\0", b"horse"]
    np.testing.assert_allclose(
        rows[2]["boxes"][:3], [[20, 10, 120, 50], [0, 50, 100, 100], [-1] * 4], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ([], [0, 1, 2]),
        ([{"keep_boxes": {"min_side": 2}}], [0, 2]),
        ([{"keep_boxes": {"min_side": 2.5}}], [0]),
        ([{"keep_boxes": {"min_visible": 0.25}}], [0, 1, 2]),
        ([{"keep_boxes": {"min_visible": 0.3}}], [1, 2]),
        ([{"pad_to": {"size": 2, "truncate": True}}], [0, 1]),
    ],
)
def test_followers_keep_what_the_boxes_keep(tmp_path, steps, kept):
    corners = [[20, 10, 60, 50], [60, 10, 61, 50], [70, 10, 72, 12], [0, 0, 50, 9], [80, 20, 80, 30]]
    record = {"image": BLANK, "bbox": np.ravel(corners).astype(float).tolist(), "label": list(range(5))}
    fields = {"image": {"transforms": ["decode_image", {"center_crop": 100}]}, "boxes": boxes(*steps, PAD)}
    (row,) = read_rows(write_scenes(tmp_path / "a.tfrecord", [record]), {**fields, "labels": LABELS})
    assert row["labels"].tolist() == kept + [-1] * (6 - len(kept))


BAD_OBJECTS = [
    ({"bbox": [1.0, 2.0, float("nan"), 4.0]}, ["box 0", "not finite"]),
    ({"bbox": [9.0, 2.0, 3.0, 4.0]}, ["box 0", "negative width", "format: xyxy"]),
    ({"bbox": [210.0, 2.0, 230.0, 4.0]}, ["wholly outside", "unit: pixels", "200x100"]),
    ({"bbox": [1.0, 2.0, 3.0]}, ["3 numbers"]),
    ({"label": [1, 2]}, ['field "labels"', "2 entries for 1 object"]),
    ({"label": None}, ['field "labels"', "0 entries for 1 object"]),
    ({"crowd": [0, 0]}, ["drop_if", '"crowd"']),
]


def test_bad_objects_are_bad_samples(tmp_path):
    good = {"image": BLANK, "bbox": [1.0, 2.0, 3.0, 4.0], "label": [1], "crowd": [0]}
    records = [good] + [{k: v for k, v in {**good, **bad}.items() if v} for bad, _ in BAD_OBJECTS]
    source = write_scenes(tmp_path / "a.tfrecord", records)
    fields = {"image": IMAGE, "boxes": boxes({"keep_boxes": {"drop_if": "crowd"}}, PAD), "labels": LABELS}
    lines = check(tmp_path, source, fields, "--data").stdout.splitlines()
    for number, (_, facts) in enumerate(BAD_OBJECTS, 1):
        (line,) = (line for line in lines if f"a.tfrecord, record {number}:" in line)
        assert_mentions(line, *facts)
    with pytest.warns(infeedd.StreamWarning, match="masked a bad sample"):
        assert [row["_id"] for row in read_rows(source, fields, on_error="mask", max_bad=1)] == [0]


def image(*steps):
    return {"transforms": ["decode_image", *steps, {"resize": 32}]}


def masks(*steps, follows="boxes"):
    return {"from": "mask", "follows": follows, "transforms": [*steps, {"pad_to": 6}]}


REFUSED = [
    ({"boxes": {**BOXES, "transforms": ["decode_boxes", PAD]}}, ['needs "format"', 'needs "unit"']),
    ({"boxes": boxes()}, ["length differs", "pad_to"]),
    ({"boxes": boxes(PAD, **{"from": "bboxes"})}, ['no feature "bboxes"']),
    ({"boxes": boxes("random_flip", PAD)}, ["random_flip", "list of objects"]),
    ({"boxes": boxes("keep_boxes", PAD)}, ["keep every box"]),
    ({"boxes": boxes(PAD, "encode_boxes")}, ["encode_boxes", "before"]),
    ({"boxes": boxes({"encode_boxes": {"unpadded": True}}, PAD)}, ["unit: fraction"]),
    ({"boxes": boxes({"pad_to": [6, 4]})}, ["one number"]),
    ({"labels": {**LABELS, "follows": "image"}}, ["follows the boxes"]),
    ({"more": boxes(PAD, follows="boxes")}, ["from_field"]),
    ({"m": masks("decode_instances", {"crop_to_boxes": 7}, follows="image")}, ["needs boxes"]),
    ({"m": masks({"crop_to_boxes": 7})}, ["crop_to_boxes"]),
    ({"m": {**masks("decode_instances"), "from": "label"}}, ["list of PNGs"]),
    ({"points": {"follows": "boxes", "transforms": [{"decode_points": "pixels"}, PAD]}}, ["`count`"]),
    ({"image": image({"random_iou_crop": "labels"})}, ["random_iou_crop", '"labels"']),
    ({"image": image({"random_crop": {"size": 9, "foreground": "boxes"}})}, ["mask", '"boxes"']),
    (
        {"image": {"transforms": [*IMAGE["transforms"], {"reverse": "W"}]}},
        ['"boxes"', "reverse", "random_flip"],
    ),
    (
        {
            "image": image({"rand_augment": "rand-m9"}),
            "i": {"from_field": "image", "transforms": ["image_info"]},
        },
        ["rand_augment"],
    ),
]


@pytest.mark.parametrize(("changes", "facts"), REFUSED)
def test_refusals(tmp_path, source, changes, facts):
    result = check(tmp_path, source, {"image": IMAGE, "boxes": BOXES, "labels": LABELS, **changes})
    assert result.returncode == 2, result.stdout
    assert_mentions(result.stderr, *facts)


def test_mix_is_refused_beside_boxes(tmp_path):
    record = {"image": BLANK, "bbox": [1.0, 2.0, 3.0, 4.0], "label": 1}
    source = write_scenes(tmp_path / "a.tfrecord", [record])
    result = check(
        tmp_path, source, {"image": IMAGE, "boxes": BOXES, "label": {}}, mix={"classes": 3, "cutmix": 1}
    )
    assert_mentions(result.stderr, "CutMix", '"boxes"')


RAW = {"from": "bbox", "transforms": [{"pad_to": 24}]}
POINTS = {"decode_points": {"unit": "pixels", "count": 2}}
HIDDEN = {"from": "image", "output": False, "transforms": ["decode_image"]}
ALL = {**boxes(), "output": False}
LARGE = {"from_field": "all", "transforms": [{"keep_boxes": {"min_side": 5}}, PAD]}


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ({"image": image("random_flip"), "raw": RAW}, ['"raw" seems to hold boxes', "follows: image"]),
        (
            {"image": image("random_flip"), "raw": {**RAW, "transforms": [DECODE, PAD]}},
            ["seems to hold boxes"],
        ),
        ({"image": image("random_flip"), "raw": {**RAW, "mask_of": "none"}}, None),
        ({"image": IMAGE, "raw": RAW}, None),
        (
            {"image": IMAGE, "boxes": BOXES, "label": {"transforms": [PAD]}},
            ['"label" keeps', "follows: boxes"],
        ),
        (
            {"image": IMAGE, "boxes": BOXES, "m": masks("decode_instances", follows="image")},
            ["follows: boxes"],
        ),
        ({"image": IMAGE, "boxes": boxes({"keep_boxes": {"drop_if": "crwod"}}, PAD)}, ['"crwod"', "crowd"]),
        (
            {"image": image("random_flip"), "points": {"follows": "image", "transforms": [POINTS, PAD]}},
            ["flip_pairs"],
        ),
        ({"image": image("random_flip"), "boxes": BOXES, "labels": LABELS}, None),
        (
            {"image": IMAGE, "all": ALL, "boxes": LARGE, "labels": {**LABELS, "follows": "all"}},
            ['"labels" keeps the objects of "all"', "follows: boxes"],
        ),
        ({"image": IMAGE, "all": ALL, "boxes": LARGE, "labels": LABELS}, None),
        (
            {
                "image": IMAGE,
                "all": ALL,
                "boxes": {"from_field": "all", "transforms": [PAD]},
                "labels": {**LABELS, "follows": "all"},
            },
            None,
        ),
        (
            {"whole": HIDDEN, "image": image("random_flip"), "boxes": {**BOXES, "follows": "whole"}},
            ['"boxes" moves with "whole", which is not sent'],
        ),
        (
            {
                "whole": HIDDEN,
                "image": {"from_field": "whole", "transforms": [{"resize": 32}]},
                "boxes": {**BOXES, "follows": "whole"},
            },
            ['"boxes" moves with "whole", which is not sent'],
        ),
        (
            {
                "small": {**HIDDEN, **image("random_flip")},
                "image": {"from_field": "small", "transforms": [{"color_jitter": {"hue": 0.1}}]},
                "boxes": {**BOXES, "follows": "small"},
            },
            None,
        ),
    ],
)
def test_warnings(tmp_path, source, fields, facts):
    result = check(tmp_path, source, fields)
    assert result.returncode == 0, result.stderr
    if facts:
        assert_mentions(result.stderr, "warning", *facts)
    else:
        assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"from": "keypoints"}, "decode_points"),
        ({"from": "keypoints", "follows": "boxes"}, "decode_points"),
        ({"from": "bbox", "follows": "boxes"}, "decode_boxes"),
        ({"from": "keypoints", "mask_of": "none"}, None),
        ({"from": "area", "follows": "boxes"}, None),
    ],
)
def test_coordinates_without_a_decoder_get_a_warning(tmp_path, keys, advice):
    write_coco(tmp_path)
    source = {"format": "coco", "path": "annotations/instances_val2017.json", "images": "val2017"}
    decode = {"decode_boxes": {"format": "xywh", "unit": "pixels"}}
    fields = {"image": image("random_flip"), "more": {**keys, "transforms": [PAD]}}
    if "follows" in keys:
        fields["boxes"] = {**BOXES, "transforms": [decode, PAD]}
    result = check(tmp_path, source, fields)
    assert result.returncode == 0, result.stderr
    if advice:
        assert_mentions(result.stderr, '"more" seems to hold', advice)
    assert ("warning" in result.stderr) == bool(advice)


def test_functions_may_change_objects_but_not_their_number_or_the_images_size(source):
    def load(**fields):
        described = pipeline(source, fields={"image": IMAGE, "boxes": BOXES, "labels": LABELS, **fields})
        with infeedd.load(infeedd.Pipeline(**described)) as batches:
            return next(batches)

    moved = boxes(lambda corners, rng: corners + 1, {"encode_boxes": "xywh"}, PAD)
    sizes = {**masks(lambda files, rng: np.array([len(file) for file in files], np.int64))}
    plain, changed = load(), load(boxes=moved, sizes=sizes)
    np.testing.assert_allclose(changed["boxes"][3, :3, :2], plain["boxes"][3, :3, :2] + 1)
    assert changed["sizes"][3, :3].tolist() == [len(file) for file in scene(3)["mask"]]
    with pytest.raises(infeedd.Error, match="number of objects"):
        load(boxes=boxes(lambda corners, rng: corners[:1], PAD))
    with pytest.raises(infeedd.Error, match=r"changes the size.*`map`"):
        load(image=image(lambda pixels, rng: pixels[1:]))
