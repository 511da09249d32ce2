"""The `detect` workloads with torchvision's v2 transforms. Pixels stay uint8 for as long as they can."""

import random
from pathlib import Path

import numpy as np
import torch
from pycocotools.coco import COCO
from torchvision import io, ops, tv_tensors
from torchvision.transforms import v2

from workloads import MEAN, STD, Workload

MAX_OBJECTS = 100
MASK_SIDE = 112
torch.set_num_threads(1)


def padded(objects: torch.Tensor) -> torch.Tensor:
    result = torch.full((MAX_OBJECTS, *objects.shape[1:]), -1, dtype=objects.dtype)
    result[: len(objects)] = objects[:MAX_OBJECTS]
    return result


class Scenes(torch.utils.data.Dataset):
    def __init__(
        self, annotations: Path, images: Path, most: int, scales: tuple[float, float], workload: Workload
    ) -> None:
        self.truth, self.images, self.workload = COCO(annotations), images, workload
        self.entries = self.truth.dataset["images"][:most]
        self.jitter = v2.ScaleJitter((workload.side,) * 2, scales, antialias=False)
        self.sanitize = v2.SanitizeBoundingBoxes()
        # Constants as long as a row avoid a slow broadcast along a short last axis.
        self.scale = 1 / torch.tensor(STD).repeat(workload.side * 2)
        self.shift = -torch.tensor(MEAN).repeat(workload.side * 2) * self.scale

    def __len__(self) -> int:
        return 1 << 20

    def lay_out(self, image: torch.Tensor) -> torch.Tensor:
        side, half = self.workload.side, self.workload.side // 2
        canvas = np.tile(np.rint(MEAN).astype(np.uint8), (side, side, 1))
        canvas[: image.shape[1], : image.shape[2]] = image.permute(1, 2, 0).numpy()
        pairs = canvas.reshape(half, 2, side * 3).view("V6").transpose(0, 2, 1).copy()
        rows = torch.from_numpy(pairs.view(np.uint8).reshape(half, -1)).float()
        return rows.mul_(self.scale).add_(self.shift).bfloat16().view(half, half, 12)

    def cropped_masks(self, objects: list[dict], boxes: torch.Tensor, *, flip: bool) -> torch.Tensor:
        """From the originals, which is cheaper than resizing whole masks with the image."""
        crops = [torch.zeros((0, MASK_SIDE, MASK_SIDE))]
        for each, box in zip(objects, boxes, strict=True):
            mask = torch.from_numpy(self.truth.annToMask(each).T).float()  # It is stored by columns.
            if flip:
                box[[0, 2]] = len(mask) - box[[2, 0]]
            crop = ops.roi_align(mask[None, None], [box[None, [1, 0, 3, 2]]], MASK_SIDE, 1, 1, aligned=True)[
                0
            ].mT
            crops.append(crop.flip(-1) if flip else crop)
        return torch.cat(crops)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        entry, side = self.entries[index % len(self.entries)], self.workload.side
        objects = [each for each in self.truth.imgToAnns[entry["id"]] if not each["iscrowd"]]
        image = io.decode_image(str(self.images / entry["file_name"]), "RGB")
        corners = ops.box_convert(
            torch.tensor([each["bbox"] for each in objects]).view(-1, 4), "xywh", "xyxy"
        )
        pair = image, tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=image.shape[1:])
        if flip := random.random() < 0.5:
            pair = tuple(map(v2.functional.horizontal_flip, pair))
        pair = self.jitter(pair)
        height, width = pair[0].shape[1:]
        top, left = (random.randint(0, max(size - side, 0)) for size in (height, width))
        pixels, boxes = (
            v2.functional.crop(each, top, left, min(height, side), min(width, side)) for each in pair
        )
        kept = self.sanitize({"boxes": boxes, "labels": torch.arange(len(objects))})
        boxes, objects = kept["boxes"].as_subclass(torch.Tensor), [objects[i] for i in kept["labels"]]
        result = {
            "image": self.lay_out(pixels),
            "boxes": padded(boxes),
            "classes": padded(torch.tensor([each["category_id"] for each in objects], dtype=torch.int32)),
        }
        if self.workload.masks:
            originals = (boxes + torch.tensor([left, top] * 2)) * (entry["width"] / width)
            result["masks"] = padded(self.cropped_masks(objects, originals, flip=flip))
        return result
