#!/usr/bin/env python3
"""Scores a pretrained DETR on COCO images, fed by config/examples/detr.yaml and by its own processor."""

import argparse
import contextlib
import io
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from transformers import AutoImageProcessor, DetrForObjectDetection

import infeedd

MODEL = "facebook/detr-resnet-50"
CONFIG = Path(__file__).resolve().parents[2] / "config/examples/detr.yaml"
TOLERANCE = 0.005
Results = list[dict[str, Any]]


def fed_by_processor(model: DetrForObjectDetection, truth: COCO, images: Path) -> Iterator[Results]:
    processor = AutoImageProcessor.from_pretrained(MODEL)
    for entry in truth.dataset["images"]:
        image = Image.open(images / entry["file_name"]).convert("RGB")
        outputs = model(**processor(images=image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, 0, [image.size[::-1]])
        # The helper in infeedd.detection clips its boxes, so these get the same help.
        corners = np.clip(found["boxes"].numpy(), 0, image.size * 2).tolist()
        yield [
            {
                "image_id": entry["id"],
                "category_id": label,
                "score": score,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
            }
            for label, score, (x0, y0, x1, y1) in zip(
                found["labels"].tolist(), found["scores"].tolist(), corners, strict=True
            )
        ]


def fed_by_infeedd(model: DetrForObjectDetection, annotations: Path, images: Path) -> Iterator[Results]:
    overrides = {
        f"pipelines.{name}.source.{key}": str(path)
        for name in ("train", "eval")
        for key, path in (("path", annotations), ("images", images))
    }
    with (
        infeedd.Daemon(CONFIG, overrides=overrides) as daemon,
        infeedd.Iterator("eval", daemon.address, batch_size=1) as batches,
    ):
        for batch in batches:
            # The processor does not pad a single image, and padding changes what the model computes.
            real = batch["padding_mask"][0]
            pixels = batch["image"][:, : real[:, 0].sum(), : real[0].sum()].astype(np.float32)
            outputs = model(torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous())
            scores, classes = outputs.logits.softmax(-1)[..., :-1].max(-1)
            yield infeedd.detection.box_results(
                batch,
                classes.numpy(),
                scores.numpy(),
                outputs.pred_boxes.numpy(),
                format="cxcywh",
                unit="fraction",
                unpadded=True,
            )


def mean_average_precision(truth: COCO, images: list[Results]) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(truth, truth.loadRes(list(itertools.chain(*images))), "bbox")
        scoring.params.imgIds = [entry["id"] for entry in truth.dataset["images"][: len(images)]]
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return float(scoring.stats[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with annotations/instances_SPLIT.json and SPLIT/")
    parser.add_argument("--split", default="train2017")
    parser.add_argument("--images", type=int, help="score only the first so many")
    arguments = parser.parse_args()
    annotations = arguments.coco.resolve() / f"annotations/instances_{arguments.split}.json"
    images = arguments.coco.resolve() / arguments.split
    if not annotations.is_file():
        parser.error(f"{annotations} is not a file")
    truth, model = COCO(annotations), DetrForObjectDetection.from_pretrained(MODEL).eval()
    feeds = {
        "infeedd": fed_by_infeedd(model, annotations, images),
        "its own processor": fed_by_processor(model, truth, images),
    }
    scores = []
    for name, feed in feeds.items():
        with torch.inference_mode():
            results = list(itertools.islice(feed, arguments.images))
        scores.append(mean_average_precision(truth, results))
        print(f"{MODEL} on {len(results)} images, fed by {name}: {scores[-1]:.4f} mAP", flush=True)
    if abs(scores[0] - scores[1]) > TOLERANCE:
        sys.exit(f"They differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
