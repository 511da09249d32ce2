"""What preview, explain and check --data say about boxes, points and masks."""

import json
import re

import numpy as np
import pytest
from PIL import Image

import infeedd
from scenes import BOXES, DECODE, IMAGE, LABELS, MOST, PAD, PAD_ZEROS, check, read_rows, scene, write_scenes
from support import assert_mentions, encoded, pipeline, run, write_config

SIDE, GAP, GREY = 128, 4, 100
RED = np.array([255, 80, 80])  # the first object's colour
BLANK = encoded(Image.new("RGB", (SIDE, SIDE), (GREY,) * 3), "PNG")
ONE = {
    "image": BLANK,
    "bbox": [16.0, 40.0, 64.0, 100.0],
    "label": [3],
    "points": [50.0, 90.0, 2.0],
    "polygons": [b"[[24, 50, 44, 50, 44, 70, 24, 70]]"],
}
FLIPPED = {"transforms": ["decode_image", {"random_flip": {"probability": 1}}, {"resize": SIDE}]}


def command(directory, name, records, fields, *flags, **settings):
    recipe = pipeline(write_scenes(directory / "data", records), fields=fields, batch_size=1, **settings)
    result = run(name, "-c", write_config(directory, {"p": recipe}), "p", "-o", directory / "out.png", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout, np.asarray(Image.open(directory / "out.png")).astype(int)


def extent(pixels, colour):
    ys, xs = np.nonzero((pixels == colour).all(-1))
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@pytest.mark.parametrize(
    ("encoding", "cropping"),
    [([], []), ([{"encode_boxes": {"format": "cxcywh", "unit": "fraction"}}], [{"crop_to_boxes": 200}])],
)
def test_preview_draws_objects_where_the_image_went(tmp_path, encoding, cropping):
    points = {"decode_points": {"unit": "pixels", "count": 1, "flip_pairs": [[0, 0]]}}
    fields = {
        "image": FLIPPED,
        "boxes": {**BOXES, "transforms": [DECODE, *encoding, PAD]},
        "points": {"follows": "boxes", "transforms": [points, PAD]},
        "polygons": {"follows": "boxes", "transforms": ["decode_instances", *cropping, PAD_ZEROS]},
        "info": {"from_field": "image", "transforms": ["image_info"]},
    }
    text, sheet = command(tmp_path, "preview", [ONE], fields)
    assert "field image, with boxes, points, polygons" in text
    assert sheet.shape[1] == SIDE + 2 * GAP, "the lists are no pictures"
    tile = sheet[GAP : GAP + SIDE, GAP : GAP + SIDE]
    assert extent(tile[40:], RED) == [64, 0, 112, 60]
    assert extent(tile[43:97, 67:109], RED) == [76 - 67, 88 - 43, 80 - 67, 92 - 43]
    np.testing.assert_allclose(extent(tile, (RED + GREY) // 2), [84, 50, 104, 70], atol=1)


def test_preview_draws_each_views_own_boxes(tmp_path):
    image = {"views": 3, "transforms": ["decode_image", "random_flip", {"resize": SIDE}]}
    fields = {"image": image, "boxes": BOXES}
    _, sheet = command(tmp_path, "preview", [ONE], fields, seed=1)
    sent = read_rows(write_scenes(tmp_path / "data", [ONE]), fields, seed=1, batch_size=1)[0]["boxes"][:, 0]
    assert len(set(sent[:, 0])) == 2
    for view, (left, top, right, bottom) in enumerate(sent):
        tile = sheet[GAP : GAP + SIDE, GAP + view * (SIDE + GAP) :][:, :SIDE]
        assert extent(tile[int(top) :], RED) == [left, 0, right, bottom - top]


def test_preview_writes_the_class_above_the_box(tmp_path):
    fields = {"image": FLIPPED, "boxes": BOXES, "labels": LABELS}
    texts = {"from": "text", "follows": "boxes", "transforms": [{"pad_to": [MOST, 8]}]}
    number = command(tmp_path, "preview", [ONE], fields)[1]
    same, other = (
        command(tmp_path, "preview", [{**ONE, "text": [text]}], {**fields, "class_text": texts})[1]
        for text in (b"3", b"c\xffat")
    )
    assert (same == number).all()
    assert (other != number)[: GAP + 40].any()
    assert (other == number)[GAP + 40 :].all()


def steps_of(answer, name):
    return {s["name"]: s for field in answer["fields"] if field["name"] == name for s in field["steps"]}


def numbers(step):
    return [[entry["number"] for entry in step["objects"][key]] for key in ("kept", "dropped")]


def test_explain_says_which_step_dropped_each_object(tmp_path):
    boxes = [0, 0, 20, 20, 40, 40, 42, 80, 50, 50, 70, 70, 60, 60, 90, 90]
    record = {"image": BLANK, "bbox": list(map(float, boxes)), "label": [7, 8, 9, 10]}
    steps = [DECODE, {"keep_boxes": {"min_side": 4}}, {"pad_to": {"size": 1, "truncate": True}}]
    fields = {
        "image": {"transforms": ["decode_image", {"center_crop": 64}]},
        "boxes": {**BOXES, "transforms": steps},
        "labels": LABELS,
    }
    answer = json.loads(command(tmp_path, "explain", [record], fields, "--id", 0, "--json")[0])
    image, boxes = steps_of(answer, "image"), steps_of(answer, "boxes")
    assert numbers(image["decode_image"]) == [[0, 1, 2, 3], []]
    assert numbers(image["center_crop"]) == numbers(boxes["decode_boxes"]) == [[1, 2, 3], [0]]
    assert numbers(boxes["keep_boxes"]) == [[2, 3], [1]]
    assert numbers(boxes["pad_to"]) == [[2], [3]]
    assert not any("picture" in step for step in boxes.values())
    text, sheet = command(tmp_path, "explain", [record], fields, "--id", 0)
    assert_mentions(text, "drops #0 7", "keeps #2 9\n")
    assert extent(sheet, RED)[2] <= GAP + SIDE, "the first object is only in the first picture"


@pytest.mark.parametrize(
    "extra", [{"from_field": "boxes", "transforms": ["size_of"]}, {"from_field": "labels"}]
)
def test_a_field_that_starts_from_a_list_changes_no_picture_and_no_name(tmp_path, extra):
    fields = {"image": FLIPPED, "boxes": BOXES, "labels": LABELS}
    more = {"class_count": extra, **fields}
    assert (
        command(tmp_path, "preview", [ONE], more)[1] == command(tmp_path, "preview", [ONE], fields)[1]
    ).all()
    assert_mentions(command(tmp_path, "explain", [ONE], more, "--id", 0)[0], "keeps #0 3\n")


@pytest.mark.parametrize("fault", [{"label": [1, 2]}, {"bbox": [9.0, 9.0, 1.0, 1.0]}, {"image": b"none"}])
def test_explain_shows_a_bad_samples_steps(tmp_path, fault):
    fields = {"image": FLIPPED, "boxes": BOXES, "labels": LABELS}
    text, _ = command(tmp_path, "explain", [ONE, {**ONE, **fault}], fields, "--id", 1)
    assert_mentions(text, "bad sample 1", "field image")


def test_explain_takes_names_from_category_ids(tmp_path):
    (tmp_path / "a.png").write_bytes(BLANK)
    annotations = {
        "images": [{"id": 1, "file_name": "a.png", "width": SIDE, "height": SIDE}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 17, "bbox": [1, 2, 30, 40]}],
        "categories": [{"id": 3, "name": "dog"}, {"id": 17, "name": "cat"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(annotations))
    source = {"format": "coco", "path": str(tmp_path / "a.json"), "images": str(tmp_path)}
    boxes = {**BOXES, "transforms": [{"decode_boxes": {"format": "xywh", "unit": "pixels"}}, PAD]}
    for feature in ("label", "category_id"):
        fields = {"image": IMAGE, "boxes": boxes, "classes": {**LABELS, "from": feature}}
        report = infeedd.Pipeline(source=source, fields=fields, batch_size=1).explain(0)
        assert "keeps #0 cat" in report.text
        assert "<img" in report._repr_html_()


def test_check_counts_objects_and_what_is_cut_off(tmp_path):
    records = [scene(seed) for seed in range(40)]
    counts = np.array([len(record.get("label", [])) for record in records])
    cut = {"pad_to": {"size": 4, "value": -1, "truncate": True}}
    fields = {"image": IMAGE, "boxes": {**BOXES, "transforms": [DECODE, cut]}, "labels": LABELS}
    result = check(tmp_path, write_scenes(tmp_path / "data", records), fields, "--data")
    assert result.returncode == 0, result.stderr
    assert_mentions(
        result.stdout,
        f"{counts.sum()} objects; 0 to 6 in an image, {counts.mean():.1f} on average",
        f"{(counts == 0).sum()} images with none",
        f"boxes: pad_to cuts {(counts - 4).clip(0).sum()} objects off {(counts > 4).sum()} samples",
        "`size: 6` would have kept all",
        "field labels: from 0 to 5",
    )
    assert len(re.findall("pad_to cuts", result.stdout)) == 1
    assert "warning" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("box", "given", "advice"),
    [
        ([0.1, 0.2, 0.5, 0.9], "xyxy", "`unit: fraction`"),
        ([70.0, 60.0, 120.0, 110.0], "xywh", "they fit `format: xyxy`"),
        ([100.0, 100.0, 50.0, 50.0], "xywh", "they fit `format: cxcywh`"),
        ([10.0, 10.0, 400.0, 300.0], "xyxy", "images of another size"),
        ([50.0, 50.0, 0.2, 0.3], "xywh", "under a pixel"),
    ],
)
def test_check_doubts_the_format_or_the_unit(tmp_path, box, given, advice):
    boxes = {**BOXES, "transforms": [{"decode_boxes": {"format": given, "unit": "pixels"}}, PAD]}
    source = write_scenes(tmp_path / "data", [{"image": BLANK, "bbox": box}] * 3)
    recipe = infeedd.Pipeline(source=source, fields={"image": IMAGE, "boxes": boxes}, batch_size=1)
    assert_mentions(recipe.check(data=True).text, "warning: field boxes: 3 of 3 boxes", advice)
