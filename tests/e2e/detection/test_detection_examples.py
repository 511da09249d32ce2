"""The detectors' example files, and the code in docs/detection.md."""

import shutil

import numpy as np
import pytest
import yaml
from pycocotools.cocoeval import COCOeval

import infeedd
from coco_files import SIZES, write_coco
from manual import block_with
from scenes import rows_of
from support import ROOT, connect, read_all, run, running

BOXES = {"boxes": (100, 4), "classes": (100,)}
INFO = {"image_info": (4, 2)}
# An image's shape, and those of the other fields in training.
EXAMPLES = {
    "retinanet": ((640, 640, 3), BOXES | INFO),
    "mask_rcnn": ((512, 512, 12), BOXES | INFO | {"masks": (100, 112, 112)}),
    "detr": ((1333, 1333, 3), BOXES | {"padding_mask": (1333, 1333)}),
    "ssd": ((300, 300, 3), BOXES),
    "keypoints": ((1344, 1344, 3), INFO | {"boxes": (20, 4), "keypoints": (20, 17, 3)}),
}


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_coco(tmp_path)


def perfect_predictions(truth, batch):
    """Classes, scores, and boxes as xyxy in pixels of the image that the model sees."""
    classes, boxes = np.full((len(batch["_id"]), 4), -1), np.zeros((len(batch["_id"]), 4, 4))
    for row in np.flatnonzero(batch["_valid"]):
        image = truth.imgs[int(batch["image_id"][row])]
        original, _, scale, offset = batch["image_info"][row]
        assert (original.tolist(), offset.tolist()) == ([image["height"], image["width"]], [0, 0])
        for i, each in enumerate(truth.imgToAnns[image["id"]]):
            x, y, w, h = each["bbox"]
            classes[row, i] = each["category_id"]
            boxes[row, i] = np.tile(scale[::-1], 2) * [x, y, x + w, y + h]
    return classes, np.ones(classes.shape), boxes


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_loads_without_a_warning_trains_and_evaluates(tmp_path, truth, name):
    config = shutil.copy(ROOT / f"config/examples/{name}.yaml", tmp_path)
    overrides = {"pipelines.train.batch_size": len(SIZES), "pipelines.eval.batch_size": 3}
    checked = run("check", "-c", config, *(f"--set={key}={value}" for key, value in overrides.items()))
    assert (checked.returncode, checked.stderr) == (0, "")
    with running(config, overrides=overrides) as daemon:
        (batch,) = read_all(daemon, "train", epochs=1)
        evaluation = read_all(daemon, "eval")

    image_shape, shapes = EXAMPLES[name]
    for each in (batch, *evaluation):
        rows = len(each["_id"])
        assert each.pop("image").shape == (
            (*image_shape, rows) if name == "mask_rcnn" else (rows, *image_shape)
        )
    assert {field: array.shape[1:] for field, array in batch.items() if field[0] != "_"} == shapes
    counts = (batch["boxes"][..., 2] > 0).sum(1)
    without_crowds = np.minimum(batch["_id"], 3)
    assert counts.any()
    assert (counts <= without_crowds).all()
    if "classes" in batch:
        np.testing.assert_array_equal((batch["classes"] > 0).sum(1), counts)

    results = []
    for each in evaluation:
        predictions = perfect_predictions(truth, each)
        results += infeedd.detection.box_results(each, *predictions, format="xyxy", unit="pixels")
    scoring = COCOeval(truth, truth.loadRes(results), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def opening_pipeline():
    pipeline = yaml.safe_load(block_with("docs/detection.md", "format: coco").text)["pipelines"]["train"]
    return pipeline | {"batch_size": len(SIZES), "epochs": 1}


def read_pipeline(tmp_path, pipeline):
    config = tmp_path / "docs.yaml"
    config.write_text(yaml.safe_dump({"pipelines": {"train": pipeline}}, sort_keys=False))
    with running(config) as daemon, connect(daemon, "train") as batches:
        return rows_of(batches)


def test_the_opening_example_with_keypoints(tmp_path, truth):
    pipeline = opening_pipeline()
    pipeline["fields"] |= yaml.safe_load(block_with("docs/detection.md", "decode_points").text)
    rows = read_pipeline(tmp_path, pipeline)
    assert any(row["keypoints"].any() for row in rows)
    for row in rows:
        is_real = row["classes"] >= 0
        np.testing.assert_array_equal(row["boxes"][:, 0] >= 0, is_real)
        assert row["keypoints"].shape == (100, 17, 3)
        assert not row["keypoints"][~is_real].any()
        assert not row["masks"][~is_real].any()


def test_the_map_example(tmp_path, truth):
    (tmp_path / "flipping.py").write_text(block_with("docs/detection.md", "def flip_upside_down").text)
    pipeline = opening_pipeline()
    pipeline["fields"] = {name: pipeline["fields"][name] for name in ("image", "boxes")}
    plain = read_pipeline(tmp_path, pipeline)
    flipped = read_pipeline(tmp_path, pipeline | {"map": "flipping:flip_upside_down"})
    assert any((row["boxes"] >= 0).any() for row in plain)
    for before, after in zip(plain, flipped, strict=True):
        np.testing.assert_array_equal(after["image"], before["image"][::-1])
        top, left, bottom, right = before["boxes"].T
        wanted = np.where(before["boxes"] < 0, -1, np.c_[640 - bottom, left, 640 - top, right])
        np.testing.assert_array_equal(after["boxes"], wanted)


def test_the_scoring_example(tmp_path, truth):
    shutil.copy(ROOT / "config/examples/retinanet.yaml", tmp_path)

    def model(_images):
        classes, scores, boxes = perfect_predictions(truth, names["batch"])
        return classes, scores, boxes[..., [1, 0, 3, 2]]

    names = {"model": model}
    exec(block_with("docs/detection.md", "box_results").text, names)
    assert names["scoring"].stats[0] == pytest.approx(1)
