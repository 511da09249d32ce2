"""The SSD, DETR and keypoint examples against torchvision's v2 transforms."""

from unittest import mock

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.ops import box_area
from torchvision.transforms import v2

from coco_files import write_coco
from draws import assert_same_distribution, drawn, drawn_geometry, explained_rows, move_of

COUNT = 1500
SIZE = (60, 80)
BOXES = [[4.0, 6.0, 30.0, 40.0], [50.0, 35.0, 75.0, 55.0]]


def given(transform, sample, *uniforms, option=0):
    """Fails if the transform wants more draws, as it does when it rejects these."""
    with (
        mock.patch.object(torch, "rand", side_effect=[torch.tensor(each) for each in uniforms]),
        mock.patch.object(torch, "randint", side_effect=[option]),
    ):
        return transform(sample)


def share(offset, room):
    """The uniform draws, x first, that are rounded down to that offset."""
    return np.minimum(np.add(offset, 0.5) / np.maximum(room, 1), 0.999999)[::-1].tolist()


def follow(step, sample, example):
    """Does what one step did, with torchvision."""
    name, before, after = step["name"], np.array(sample["image"].shape[1:]), np.array(step["shape"][:2])
    start = (move_of(step, "crop") or {"start": [0, 0]})["start"]
    if name == "random_flip" and step["moves"]:
        return v2.RandomHorizontalFlip(1)(sample)
    if name == "random_zoom_out" and step["draws"]:
        place = share(move_of(step, "pad")["before"], after - before)
        return given(v2.RandomZoomOut(p=1), sample, [0.0], [(drawn(step, "factor") - 1) / 3], place)
    if name == "random_iou_crop" and step["draws"]:
        crop = v2.RandomIoUCrop()
        sides = (((after + 0.5) / before - 0.3) / 0.7)[::-1].tolist()
        option = crop.options.index(drawn(step, "overlap"))
        return given(crop, sample, sides, share(start, before - after), option=option)
    if name == "random_crop":
        return {k: v if k == "labels" else v2.functional.crop(v, *start, *after) for k, v in sample.items()}
    if name == "resize" and example == "ssd":
        return v2.Resize((300, 300))(sample)
    if name == "resize":
        shorter = int(drawn(step, "shorter"))
        is_before_crop = example == "detr" and shorter in (400, 500, 600)
        return v2.Resize(shorter, max_size=None if is_before_crop else 1333)(sample)
    return sample


@pytest.mark.parametrize(
    ("example", "epochs", "wanted_steps"),
    [
        ("ssd", 12, {"random_zoom_out", "random_iou_crop"}),
        ("detr", 4, {"random_crop"}),
        ("keypoints", 2, set()),
    ],
)
def test_boxes_equal_torchvisions_given_the_same_draws(tmp_path, example, epochs, wanted_steps):
    truth, seen, dropped = write_coco(tmp_path), set(), 0
    for row, steps in explained_rows(tmp_path, example, epochs):
        image = truth.dataset["images"][row["_id"]]
        objects = [each for each in truth.imgToAnns[image["id"]] if not each["iscrowd"]]
        if not objects:
            assert (row["boxes"] <= 0).all()
            continue
        size = image["height"], image["width"]
        sample = {
            "image": tv_tensors.Image(torch.zeros((1, *size), dtype=torch.uint8)),
            "boxes": tv_tensors.BoundingBoxes(
                [each["bbox"] for each in objects], format="XYWH", canvas_size=size
            ),
            "labels": torch.tensor([each["category_id"] for each in objects]),
        }
        sample = v2.ConvertBoundingBoxFormat("XYXY")(sample)
        for step in steps:
            if step["name"] not in ("one_of", "pad_to"):
                sample = follow(step, sample, example)
                assert list(sample["image"].shape[1:]) == step["shape"][:2]
            seen |= {step["name"]} if step["moves"] else set()
        boxes = v2.ClampBoundingBoxes()(sample["boxes"])
        kept = box_area(boxes) > 0  # SanitizeBoundingBoxes cannot keep a side of less than a pixel.
        wanted, tolerance = tv_tensors.wrap(boxes[kept], like=boxes), 1e-3
        if example == "detr":
            height, width = wanted.canvas_size
            assert row["padding_mask"].sum() == row["padding_mask"][:height, :width].sum() == height * width
            wanted, tolerance = (
                v2.ConvertBoundingBoxFormat("CXCYWH")(wanted).numpy() / ([width, height] * 2),
                1e-6,
            )
        np.testing.assert_allclose(row["boxes"][: len(wanted)], wanted, atol=tolerance)
        assert (row["boxes"][len(wanted) :] <= 0).all()
        if "classes" in row:
            np.testing.assert_array_equal(row["classes"][: len(wanted)], sample["labels"][kept])
        dropped += len(objects) - len(wanted)
    assert seen >= {"random_flip", "resize", *wanted_steps}
    assert dropped or example != "ssd"


def sizes_and_offsets(directory, step):
    return drawn_geometry(directory, step, SIZE, BOXES, COUNT)[:, [1, 3]].reshape(COUNT, 4)


def parameters_of(transform):
    torch.manual_seed(0)
    inputs = [torch.zeros((3, *SIZE)), tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=SIZE)]
    return [transform.make_params(inputs) for _ in range(COUNT)]


def test_random_iou_crop_is_distributed_as_the_original(tmp_path):
    tries = 6  # The original takes long over its default of 40.
    theirs = [
        [crop["height"], crop["width"], crop["top"], crop["left"]] if crop else [*SIZE, 0, 0]
        for crop in parameters_of(v2.RandomIoUCrop(trials=tries))
    ]
    assert_same_distribution(
        sizes_and_offsets(tmp_path, {"random_iou_crop": {"boxes": "boxes", "tries": tries}}), theirs
    )


def test_random_zoom_out_is_distributed_as_the_original(tmp_path):
    paddings = [each["padding"] for each in parameters_of(v2.RandomZoomOut())]
    theirs = [
        [top + SIZE[0] + bottom, left + SIZE[1] + right, -top, -left] for left, top, right, bottom in paddings
    ]
    assert_same_distribution(sizes_and_offsets(tmp_path, {"random_zoom_out": {"probability": 1}}), theirs)
    is_whole = (sizes_and_offsets(tmp_path, "random_zoom_out")[:, :2] == SIZE).all(1)
    assert abs(is_whole.mean() - v2.RandomZoomOut().p) < 0.04
