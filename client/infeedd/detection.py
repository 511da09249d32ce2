"""Maps a detector's predictions back to the original images, and writes them as COCO's results."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "box_results",
    "boxes_to_original",
    "keypoint_results",
    "mask_results",
    "mask_to_original",
    "points_to_original",
]

BoxFormat = Literal["xyxy", "yxyx", "xywh", "cxcywh"]
Unit = Literal["pixels", "fraction"]
Floats = NDArray[np.float64]
Result = dict[str, Any]


def boxes_to_original(
    boxes: ArrayLike, image_info: ArrayLike, *, format: BoxFormat, unit: Unit, unpadded: bool = False
) -> Floats:
    """One image's boxes, [n, 4], as xyxy in pixels of its original, and clipped to that.

    The keywords describe the given boxes, as those of `encode_boxes` do.
    """
    original = _read_info(image_info)[0]
    clipped: Floats = np.clip(_moved_boxes(boxes, image_info, format, unit, unpadded), 0, original)
    return clipped.reshape(-1, 4)


def points_to_original(points: ArrayLike, image_info: ArrayLike, *, unit: Unit = "pixels") -> Floats:
    """One image's points, [..., 2 or 3], in pixels of its original. A third number is kept as it is."""
    _, output, scale, offset = _read_info(image_info)
    moved = np.array(points, np.float64)
    if moved.shape[-1:] not in ((2,), (3,)):
        raise ValueError(f"points has the shape {moved.shape}, whose last size is not 2 or 3")
    moved[..., :2] = (moved[..., :2] * _extent(unit, output) + offset) / scale
    return moved


def mask_to_original(
    mask: ArrayLike, image_info: ArrayLike, *, box: ArrayLike | None = None, threshold: float = 0.5
) -> NDArray[np.bool_]:
    """One mask of any resolution, resized bilinearly to the original's size and compared with `threshold`.

    It covers the whole image that the model saw, padding included, or else `box`: xyxy in the original.
    """
    original, output, scale, offset = _read_info(image_info)
    values = _floats(mask, "mask", None, None)
    if box is None:
        start, end = offset / scale, (output + offset) / scale
    else:
        low, high = _floats(box, "box", 4).reshape(2, 2)
        start, end = np.where(scale < 0, high, low), np.where(scale < 0, low, high)
    result = np.zeros(original[::-1].astype(int), bool)
    if (start == end).any():
        return result
    covered = []
    for axis, xy in enumerate((1, 0)):
        shares = (np.arange(original[xy]) + 0.5 - start[xy]) / (end[xy] - start[xy])
        covered.append(np.flatnonzero((shares >= 0) & (shares < 1)))
        values = _interpolate(values, shares[covered[axis]], axis)
    result[np.ix_(*covered)] = values > threshold
    return result


def box_results(
    batch: Mapping[str, Any],
    classes: ArrayLike,
    scores: ArrayLike,
    boxes: ArrayLike,
    *,
    format: BoxFormat,
    unit: Unit,
    unpadded: bool = False,
) -> list[Result]:
    """COCO's results for boxes, [rows, n, 4]. `classes` and `scores` are [rows, n].

    The batch needs the fields `image_id` and `image_info`. Rows that are not `_valid` are left out, and so
    are predictions with a negative class.
    """
    given, results = _floats(boxes, "boxes", *np.shape(scores), 4), []
    for place, info, result in _predictions(batch, classes, scores):
        box = boxes_to_original([given[place]], info, format=format, unit=unit, unpadded=unpadded)[0]
        results.append(result | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]})
    return results


def keypoint_results(
    batch: Mapping[str, Any],
    classes: ArrayLike,
    scores: ArrayLike,
    points: ArrayLike,
    *,
    unit: Unit = "pixels",
) -> list[Result]:
    """As `box_results`, for points, [rows, n, k, 2 or 3]."""
    given, results = _floats(points, "points", *np.shape(scores), None, None), []
    for place, info, result in _predictions(batch, classes, scores):
        moved = points_to_original(given[place], info, unit=unit)
        triples = np.pad(moved, [(0, 0), (0, 3 - moved.shape[1])], constant_values=1)
        results.append(result | {"keypoints": triples.ravel().tolist()})
    return results


def mask_results(
    batch: Mapping[str, Any],
    classes: ArrayLike,
    scores: ArrayLike,
    masks: ArrayLike,
    *,
    boxes: ArrayLike | None = None,
    format: BoxFormat | None = None,
    unit: Unit | None = None,
    unpadded: bool = False,
    threshold: float = 0.5,
) -> list[Result]:
    """As `box_results`, for masks, [rows, n, h, w]. Each covers the whole image, or else its box."""
    given, results = np.asarray(masks), []
    _check_shape(given, "masks", *np.shape(scores), None, None)
    if (boxes is None) != (format is None) or (boxes is None) != (unit is None):
        raise ValueError("boxes, format and unit are given together or not at all")
    given_boxes = None if boxes is None else _floats(boxes, "boxes", *np.shape(scores), 4)
    for place, info, result in _predictions(batch, classes, scores):
        box = None
        if given_boxes is not None and format and unit:
            # Not clipped, since that would squeeze the mask.
            box = _moved_boxes([given_boxes[place]], info, format, unit, unpadded).ravel()
        mask = mask_to_original(given[place], info, box=box, threshold=threshold)
        results.append(result | {"segmentation": {"size": list(mask.shape), "counts": _run_lengths(mask)}})
    return results


def _check_shape(array: NDArray[Any], name: str, *sizes: int | None) -> None:
    if array.ndim != len(sizes) or any(a not in (None, b) for a, b in zip(sizes, array.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in sizes)
        raise ValueError(f"{name} has the shape {list(array.shape)}, not [{wanted}]")


def _floats(values: ArrayLike, name: str, *sizes: int | None) -> Floats:
    array = np.asarray(values, np.float64)
    _check_shape(array, name, *sizes)
    return array


def _read_info(image_info: ArrayLike) -> Floats:
    """Its four rows, with x first."""
    info = _floats(image_info, "image_info", 4, 2)
    if not info[2].all():
        raise ValueError("image_info has a scale of 0, as in a row that is not _valid")
    return info[:, ::-1]


def _extent(unit: Unit, output: Floats) -> Floats:
    if unit not in ("pixels", "fraction"):
        raise ValueError(f"unit is {unit!r}, not pixels or fraction")
    return output if unit == "fraction" else np.ones(2)


def _moved_boxes(
    boxes: ArrayLike, image_info: ArrayLike, format: BoxFormat, unit: Unit, unpadded: bool
) -> Floats:
    """[n, 2, 2]: the low and the high corner of each, in the original."""
    original, output, scale, offset = _read_info(image_info)
    pairs = _floats(boxes, "boxes", None, 4).reshape(-1, 2, 2)
    first, second = pairs[:, 0], pairs[:, 1]
    corners = {
        "xyxy": (first, second),
        "yxyx": (first[:, ::-1], second[:, ::-1]),
        "xywh": (first, first + second),
        "cxcywh": (first - second / 2, first + second / 2),
    }
    if format not in corners:
        raise ValueError(f"format is {format!r}, not one of {', '.join(corners)}")
    start, extent = np.zeros(2), _extent(unit, output)
    if unpadded:
        if unit != "fraction":
            raise ValueError('unpadded is for unit="fraction"')
        start, end = np.sort([-offset, original * scale - offset], axis=0)
        if (start < -0.5).any() or (end > output + 0.5).any():
            raise ValueError("the image was cropped, so image_info cannot tell where its padding starts")
        extent = end - start
    moved = (np.stack(corners[format], axis=1) * extent + start + offset) / scale
    return np.sort(moved, axis=1)


def _interpolate(values: Floats, shares: Floats, axis: int) -> Floats:
    """The values at those shares of the axis's length."""
    last = values.shape[axis] - 1
    places = np.clip(shares * (last + 1) - 0.5, 0, last)
    before = places.astype(int)
    weights = np.expand_dims(places - before, 1 - axis)
    mixed: Floats = (
        values.take(before, axis) * (1 - weights) + values.take(np.minimum(before + 1, last), axis) * weights
    )
    return mixed


def _predictions(
    batch: Mapping[str, Any], classes: ArrayLike, scores: ArrayLike
) -> Iterator[tuple[tuple[int, int], Floats, Result]]:
    """For each that counts: its row and number, its image's info, and what every kind of result holds."""
    for name in ("image_id", "image_info"):
        if name not in batch:
            raise ValueError(f"the batch needs a field {name}; it has {', '.join(batch)}")
    valid = np.asarray(batch["_valid"])
    ids, infos = np.asarray(batch["image_id"]), _floats(batch["image_info"], "image_info", len(valid), 4, 2)
    _check_shape(ids, "image_id", len(valid))
    values = _floats(scores, "scores", len(valid), None)
    numbers = _floats(classes, "classes", *values.shape)
    for row, each in np.argwhere(valid[:, None] & (numbers >= 0)).tolist():
        place = row, each
        result = {
            "image_id": int(ids[row]),
            "category_id": int(numbers[place]),
            "score": float(values[place]),
        }
        yield place, infos[row], result


def _run_lengths(mask: NDArray[np.bool_]) -> str:
    """COCO's text for a mask: its runs down the columns, as differences after the third, in base 32."""
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    runs = np.diff(edges, prepend=0, append=mask.size)
    runs[3:] = runs[3:] - runs[1:-2]
    letters = []
    for number in runs.tolist():
        rest = number
        while not -16 <= rest < 16:
            letters.append(48 + 32 + (rest & 31))
            rest >>= 5
        letters.append(48 + (rest & 31))
    return bytes(letters).decode()
