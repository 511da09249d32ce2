"""infeedd.detection takes what the daemon made of the annotations back to the annotations."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from coco_files import write_coco
from infeedd import detection
from scenes import PAD, PAD_ZEROS
from support import pipeline, served_batches

FORMS = [
    {"format": box_format, "unit": unit, "unpadded": unpadded}
    for box_format in ("xyxy", "yxyx", "xywh", "cxcywh")
    for unit, unpadded in [("pixels", False), ("fraction", False), ("fraction", True)]
]
INFO = [[10, 20], [40, 40], [2, 2], [0, 0]]


def boxes_field(form):
    decode = {"decode_boxes": {"format": "xywh", "unit": "pixels"}}
    return {"from": "bbox", "follows": "image", "transforms": [decode, {"encode_boxes": form}, PAD]}


def follower(feature, *transforms):
    return {"from": feature, "follows": "boxes0", "transforms": list(transforms)}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The annotations of each row in turn, and one batch whose last rows are not valid."""
    directory = tmp_path_factory.mktemp("coco")
    truth = write_coco(directory)
    geometry = ["random_flip", {"random_flip": "H"}, {"random_zoom_out": [1, 1.3]}, {"resize": [290, 330]}]
    fields = {
        "image": {"transforms": ["decode_image", *geometry, {"pad_to": [320, 400]}]},
        "image_id": {},
        "image_info": {"from_field": "image", "transforms": [{"image_info": {"show_flips": True}}]},
        **{f"boxes{i}": boxes_field(form) for i, form in enumerate(FORMS)},
        "classes": follower("category_id", PAD),
        "points": follower("keypoints", {"decode_points": {"unit": "pixels", "count": 17}}, PAD_ZEROS),
        "masks": follower("segmentation", "decode_instances", PAD_ZEROS),
        "box_masks": follower("segmentation", "decode_instances", {"crop_to_boxes": 56}, PAD_ZEROS),
    }
    source = {
        "format": "coco",
        "path": str(directory / "annotations/instances_val2017.json"),
        "images": str(directory / "val2017"),
    }
    batches = served_batches(pipeline(source, fields=fields, batch_size=17, epochs=3))
    batch = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
    assert not batch["_valid"].all()
    assert len(np.unique(np.sign(batch["image_info"][batch["_valid"], 2]), axis=0)) == 4
    return truth, [each for i in batch["image_id"][batch["_valid"]] for each in truth.imgToAnns[i]], batch


def results_of(function, served, predictions, **keywords):
    _, wanted, batch = served
    results = function(
        batch, batch["classes"], np.full(batch["classes"].shape, 0.25), predictions, **keywords
    )
    assert [(r["image_id"], r["category_id"], r["score"]) for r in results] == [
        (each["image_id"], each["category_id"], 0.25) for each in wanted
    ]
    return zip(results, wanted, strict=True)


@pytest.mark.parametrize("number", range(len(FORMS)))
def test_boxes_in_every_form(served, number):
    for result, wanted in results_of(
        detection.box_results, served, served[2][f"boxes{number}"], **FORMS[number]
    ):
        np.testing.assert_allclose(result["bbox"], wanted["bbox"], atol=1e-3)


def test_points(served):
    points = served[2]["points"]
    for result, wanted in results_of(detection.keypoint_results, served, points):
        np.testing.assert_allclose(result["keypoints"], wanted["keypoints"], atol=1e-3)
    shares = points[..., :2] / [400, 320]
    for result, wanted in results_of(detection.keypoint_results, served, shares, unit="fraction"):
        triples = np.reshape(wanted["keypoints"], (-1, 3)) * [1, 1, 0.5]
        np.testing.assert_allclose(result["keypoints"], triples.ravel(), atol=1e-3)


def test_masks_of_the_whole_image(served):
    truth, _, batch = served
    for result, wanted in results_of(detection.mask_results, served, batch["masks"]):
        assert coco_mask.iou([result["segmentation"]], [truth.annToRLE(wanted)], [0]) > 0.98


def test_masks_inside_their_boxes(served):
    truth, _, batch = served
    keywords = {"boxes": batch["boxes0"], **FORMS[0]}
    for result, wanted in results_of(detection.mask_results, served, batch["box_masks"], **keywords):
        assert coco_mask.iou([result["segmentation"]], [truth.annToRLE(wanted)], [0]) > 0.9


def test_run_lengths_equal_pycocotools():
    shares = np.array([0, 0.001, 0.02, 0.5, 0.99, 1])[:, None, None]
    masks = np.random.default_rng(0).random((6, 70, 90)) < shares
    batch = {"_valid": [True], "image_id": [3], "image_info": [[[70, 90], [70, 90], [1, 1], [0, 0]]]}
    results = detection.mask_results(batch, [[1] * 6], [[1] * 6], masks[None])
    for result, mask in zip(results, masks, strict=True):
        wanted = coco_mask.encode(np.asfortranarray(mask, np.uint8))
        assert result["segmentation"] == {"size": [70, 90], "counts": wanted["counts"].decode()}


def test_a_box_is_clipped_but_its_mask_is_not_squeezed():
    keywords = {"format": "xyxy", "unit": "pixels"}
    assert detection.boxes_to_original([[-8, 4, 8, 30]], INFO, **keywords).tolist() == [[0, 2, 4, 10]]
    assert detection.boxes_to_original(np.zeros((0, 4)), INFO, **keywords).shape == (0, 4)
    wanted = np.zeros((10, 20), bool)
    wanted[2:, :4] = True
    np.testing.assert_array_equal(detection.mask_to_original([[0, 1]], INFO, box=[-4, 2, 4, 15]), wanted)
    flipped = [[10, 20], [40, 40], [2, -2], [0, -40]]
    np.testing.assert_array_equal(detection.mask_to_original([[1, 0]], flipped, box=[-4, 2, 4, 15]), wanted)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "xxyy"}, "format is 'xxyy'"),
        ({"unit": "percent"}, "unit is 'percent'"),
        ({"unpadded": True}, "unpadded is for"),
        ({"boxes": [0, 0, 1, 1]}, r"boxes has the shape \[4\], not \[any, 4\]"),
        ({"image_info": [INFO]}, "image_info has the shape"),
        ({"image_info": np.zeros((4, 2))}, "not _valid"),
        ({"image_info": [*INFO[:3], [3, 0]], "unit": "fraction", "unpadded": True}, "cropped"),
    ],
)
def test_refusals(changes, message):
    arguments = {"boxes": [[0, 0, 1, 1]], "image_info": INFO, "format": "xyxy", "unit": "pixels"}
    with pytest.raises(ValueError, match=message):
        detection.boxes_to_original(**arguments | changes)


def test_a_batch_without_ids_is_refused():
    with pytest.raises(ValueError, match="needs a field image_id"):
        detection.keypoint_results({"_valid": [True], "image_info": [INFO]}, [[1]], [[1]], [[[[0, 0]]]])
