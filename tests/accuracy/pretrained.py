#!/usr/bin/env python3
"""Feeds pretrained models through pretrained.yaml and through their own preprocessing, and compares them."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import timm
import torch
import torchvision
import transformers
from PIL import Image

import infeedd

CONFIG = Path(__file__).with_suffix(".yaml")
LEAST_COSINE = 0.999


class Model(NamedTuple):
    preprocess: Callable[[Image.Image], torch.Tensor]
    run: Callable[[torch.Tensor], torch.Tensor]
    classifies: bool


def from_timm(name: str) -> Model:
    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    return Model(timm.data.create_transform(**timm.data.resolve_model_data_config(model)), model, True)


def processor_of(name: str) -> Callable[[Image.Image], torch.Tensor]:
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return lambda image: processor(images=image, return_tensors="pt").pixel_values[0]


def classifier(name: str) -> Model:
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    return Model(processor_of(name), lambda images: model(images).logits, True)


def embedder(name: str) -> Model:
    model = transformers.AutoModel.from_pretrained(name).eval()
    return Model(processor_of(name), lambda images: model(images).pooler_output, False)


MODELS = {
    "resnet50": ("timm/resnet50.a1_in1k", from_timm),
    "vit": ("google/vit-base-patch16-224", classifier),
    "dinov2": ("facebook/dinov2-small", embedder),
}


def compare(pipeline: str, address: str, folder: Path, count: int | None) -> bool:
    """Prints the result, and returns whether the two agree."""
    name, load = MODELS[pipeline]
    model = load(name)
    photos = torchvision.datasets.ImageFolder(folder, model.preprocess)
    count = min(count or len(photos), len(photos))
    ours, theirs, largest_difference = [], [], 0.0
    with infeedd.Iterator(pipeline, address) as batches, torch.inference_mode():
        for batch in batches:
            rows = batch["_valid"] & (batch["_id"] < count)
            if not rows.any():
                break
            fed = torch.from_numpy(batch["image"][rows])
            own = torch.stack([photos[number][0] for number in batch["_id"][rows]])
            largest_difference = max(largest_difference, float((fed - own).abs().max()))
            ours.append(model.run(fed))
            theirs.append(model.run(own))
    fed, own = torch.cat(ours), torch.cat(theirs)
    if model.classifies:
        agreeing = int((fed.argmax(1) == own.argmax(1)).sum())
        result = f"the same top-1 class for {agreeing} of {count} photos"
    else:
        cosines = torch.cosine_similarity(fed, own)
        agreeing = int((cosines >= LEAST_COSINE).sum())
        result = f"a cosine of {LEAST_COSINE} or more for {agreeing} of {count} photos"
        result += f", the lowest {cosines.min():.6f}"
    print(f"{name}: {result}; the inputs differ by up to {largest_difference:.2g}", flush=True)
    return agreeing == count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with a subfolder of JPEG files for each class")
    parser.add_argument("--count", type=int, help="compare only the first so many photos")
    arguments = parser.parse_args()
    if not arguments.photos.is_dir():
        parser.error(f"{arguments.photos} is not a folder")
    if arguments.count is not None and arguments.count < 1:
        parser.error("--count must be at least 1")
    overrides = {f"pipelines.{name}.source.path": str(arguments.photos.resolve()) for name in MODELS}
    with infeedd.Daemon(CONFIG, overrides=overrides) as daemon:
        failed = [
            name for name in MODELS if not compare(name, daemon.address, arguments.photos, arguments.count)
        ]
    if failed:
        sys.exit(f"The answers differ for {', '.join(failed)}.")


if __name__ == "__main__":
    main()
